add_executable(benchmark_api api.c measure.c)
target_link_libraries(benchmark_api PRIVATE gputally_library gt_base)

# The probes' side of the recorder is not exported, so this one holds a recorder of its own.
add_executable(benchmark_recorder recorder.c measure.c)
target_link_libraries(benchmark_recorder PRIVATE gt_scripted_recorder gt_base)
