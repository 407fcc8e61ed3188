add_library(simulation STATIC simulation.c)
target_link_libraries(simulation PUBLIC gt_analyse)
gt_unit_tests(simulation)

if(GT_HAVE_VULKAN)
  add_executable(paced paced.c)
  target_link_libraries(paced PRIVATE gt_vk)
  gt_embed_shader(paced spin_shader spin.comp)
endif()
