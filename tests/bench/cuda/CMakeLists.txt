# The unit tests here need a toolkit but no GPU.
gt_unit_tests()

add_executable(every_kernel every_kernel.c)
target_link_libraries(every_kernel PRIVATE gt_bench)
