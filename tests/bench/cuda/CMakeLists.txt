# The unit tests here need a toolkit but no GPU.
gt_unit_tests()

add_executable(every_kernel every_kernel.c)
target_link_libraries(every_kernel PRIVATE gt_bench)

target_compile_definitions(test_nvrtc PRIVATE SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/crowded.cu"
                           EXAMPLE="${PROJECT_SOURCE_DIR}/examples/bench/transpose.cu")
