add_executable(bench_callback callback.c)
target_link_libraries(bench_callback PRIVATE gputally_bench)

if(TARGET gputally_qmm AND TARGET CUDA::cudart)
  add_executable(bench_linear_layer linear_layer.c)
  target_link_libraries(bench_linear_layer PRIVATE gputally_bench gputally_qmm CUDA::cudart)
endif()
