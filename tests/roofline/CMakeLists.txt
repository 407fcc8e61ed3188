if(GT_HAVE_VULKAN)
  add_executable(vulkan_bindings vulkan_bindings.c)
  target_link_libraries(vulkan_bindings PRIVATE gt_vk)
  gt_embed_shader(vulkan_bindings pair_shader pair.comp)
  gt_embed_shader(vulkan_bindings address_shader pair.comp -DBY_ADDRESS --target-env=vulkan1.2)

  add_executable(vulkan_binding_threads vulkan_binding_threads.c)
  target_link_libraries(vulkan_binding_threads PRIVATE gt_vk Threads::Threads)
  gt_embed_shader(vulkan_binding_threads threads_shader pair.comp)
endif()

if(GT_HAVE_CUDA)
  add_executable(pm_program pm_program.c)
  target_link_libraries(pm_program PRIVATE gt_cuda_headers ${CMAKE_DL_LIBS})
  add_dependencies(pm_program cuda_dynamic)

  gt_cuda_program(known_sizes known_sizes.cu)

  foreach(version 12 13)
    add_library(standin_cublas${version} SHARED standin_cublas.c)
    set_target_properties(standin_cublas${version} PROPERTIES OUTPUT_NAME cublas SOVERSION ${version}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cublas${version})
    target_compile_definitions(standin_cublas${version} PRIVATE VERSION=${version})
    target_link_libraries(standin_cublas${version} PRIVATE gt_cuda_headers ${CMAKE_DL_LIBS})
  endforeach()

  add_library(cublas_scenarios SHARED cublas_scenarios.c)
  set_target_properties(cublas_scenarios PROPERTIES OUTPUT_NAME blas_scenarios)
  target_compile_definitions(cublas_scenarios PRIVATE OLDER_CUBLAS="$<TARGET_FILE:standin_cublas12>")
  target_link_libraries(cublas_scenarios PRIVATE gt_cuda_headers standin_cublas13 ${CMAKE_DL_LIBS})
  add_dependencies(cublas_scenarios standin_cublas12 cuda_dynamic)

  add_executable(cublas_linked cublas_program.c)
  target_link_libraries(cublas_linked PRIVATE cublas_scenarios)
  add_executable(cublas_opened cublas_program.c)
  target_compile_definitions(cublas_opened PRIVATE SCENARIOS="$<TARGET_FILE:cublas_scenarios>")
  target_link_libraries(cublas_opened PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(cublas_opened cublas_scenarios)
endif()
