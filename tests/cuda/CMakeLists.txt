if(NOT GT_HAVE_CUDA)
  return()
endif()

# -Bsymbolic, as in the real driver: the addresses that it hands out are its own functions'.
foreach(driver standin standin_old)
  add_library(${driver} SHARED standin_driver.c standin_callbacks.c standin_graphs.c
              standin_memory.c standin_pm_log.c)
  set_target_properties(${driver} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${driver})
  target_link_libraries(${driver} PRIVATE gt_cuda_headers Threads::Threads -Wl,-Bsymbolic)
endforeach()
target_compile_definitions(standin_old PRIVATE STANDIN_OLD_DRIVER)

add_library(standin_cupti MODULE standin_cupti.c standin_pm.c)
set_target_properties(standin_cupti PROPERTIES OUTPUT_NAME cupti
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/standin)
target_link_libraries(standin_cupti PRIVATE gt_pm_headers standin Threads::Threads)

# The driver is linked by path, not as a target, so that LD_LIBRARY_PATH alone chooses one.
foreach(binding dynamic lazy now)
  add_executable(cuda_${binding} driver_program.c)
  target_link_libraries(cuda_${binding} PRIVATE gt_cuda_headers gputally_library Threads::Threads
                        ${CMAKE_DL_LIBS})
  if(NOT binding STREQUAL dynamic)
    add_dependencies(cuda_${binding} standin)
    target_compile_definitions(cuda_${binding} PRIVATE LINKED)
    target_link_libraries(cuda_${binding} PRIVATE -L$<TARGET_FILE_DIR:standin> -lcuda
                          -Wl,-z,relro,-z,${binding})
  endif()
endforeach()
set_target_properties(cuda_now PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # cuda_lazy's are the same
add_dependencies(cuda_dynamic standin standin_cupti)

add_executable(cuda_captures captures_program.c)
target_link_libraries(cuda_captures PRIVATE gt_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

add_executable(cuda_hidden hidden_program.c)
target_link_libraries(cuda_hidden PRIVATE gt_cuda_headers ${CMAKE_DL_LIBS})

add_library(standin_loader MODULE standin_loader.c)
add_library(standin_nvml MODULE standin_nvml.c)
target_link_libraries(standin_loader PRIVATE ${CMAKE_DL_LIBS} -Wl,-Bsymbolic)

add_executable(opens_library opens_library.c)
target_link_libraries(opens_library PRIVATE ${CMAKE_DL_LIBS})

foreach(binding dynamic linked)
  add_library(early_${binding} SHARED early_library.c)
  target_link_libraries(early_${binding} PRIVATE gt_cuda_headers ${CMAKE_DL_LIBS})
  add_executable(cuda_early_${binding} early_program.c)
  target_link_libraries(cuda_early_${binding} PRIVATE early_${binding})
endforeach()
target_compile_definitions(early_linked PRIVATE LINKED)
target_link_libraries(early_linked PRIVATE standin)

add_executable(forking_lookups forking_lookups.c)
target_link_libraries(forking_lookups PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(lookups lookups.c)
set_target_properties(lookups PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(lookups PRIVATE ${CMAKE_DL_LIBS})

gt_cuda_program(cuda_runtime_static runtime_program.cu -cudart static)
gt_cuda_program(cuda_runtime_shared runtime_program.cu -cudart shared --default-stream per-thread
                -Xlinker -rpath=${CUDAToolkit_LIBRARY_DIR})
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
  gt_cuda_program(cuda_looping_graph looping_graph.cu)
  gt_cuda_program(cuda_overlap overlap.cu -gencode arch=compute_90,code=[sm_90,compute_90])
endif()
