gt_unit_tests(gputally_library)

if(GT_HAVE_VULKAN)
  add_executable(api_vulkan vulkan.c)
  target_link_libraries(api_vulkan PRIVATE gt_vk gputally_library)
  gt_embed_shader(api_vulkan api_matmul matmul.comp)
endif()
