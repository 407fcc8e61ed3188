# What runs inside the user's program.
add_library(gputally_library SHARED)
set_target_properties(gputally_library PROPERTIES
                      OUTPUT_NAME gputally SOVERSION 1 C_VISIBILITY_PRESET hidden)
target_link_libraries(gputally_library PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The driver keeps pointers into the library, so it must outlive any dlclose. macOS has no such
# option, and never unloads a library with a thread-local variable, as the Metal probe has.
if(NOT APPLE)
  target_link_options(gputally_library PRIVATE -Wl,-z,nodelete)
endif()

gt_subfolders()

# Every launch runs these two. Vectorised, their pairs of stores read constants from another page,
# and a call through the PLT takes one more line of code.
if(NOT APPLE)
  set_source_files_properties(recorder/events.c probes/cuda/launches.c
    DIRECTORY . recorder PROPERTIES COMPILE_OPTIONS "-fno-tree-slp-vectorize;-fno-plt")
endif()
