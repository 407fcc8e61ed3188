# The recorder with a scripted probe in place of the real ones, as one program.
set(recorder ${PROJECT_SOURCE_DIR}/src/guest/recorder)

# gt_scripted(PROGRAM OPTIONS SOURCE...): the options are for the compiler and the linker.
function(gt_scripted program options)
  set(library gt_${program}_recorder)
  add_library(${library} OBJECT ${recorder}/probes.c scripted_probe.c ${ARGN})
  target_compile_definitions(${library} PRIVATE GT_HAVE_SCRIPTED_PROBE)
  target_compile_options(${library} PUBLIC ${options})
  target_link_options(${library} PUBLIC ${options})
  target_link_libraries(${library} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES C_VISIBILITY_PRESET hidden)
  add_executable(${program} scripted.c)
  target_link_libraries(${program} PRIVATE ${library})
endfunction()

gt_scripted(scripted "")
target_sources(gt_scripted_recorder INTERFACE $<TARGET_OBJECTS:gt_recorder>)
gt_unit_tests()

add_executable(fold_looks fold_looks.c)
target_link_libraries(fold_looks PRIVATE gt_parts)

if(NOT APPLE)
  add_library(folding_faults SHARED folding_faults.c)
  target_compile_options(folding_faults PRIVATE -fno-sanitize=all) # it loads before their runtime
  target_link_options(folding_faults PRIVATE -fno-sanitize=all)
endif()

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_compiles("int main(void) { return 0; }" GT_HAVE_THREAD_SANITIZER)
if(GT_HAVE_THREAD_SANITIZER AND NOT GPUTALLY_SANITIZE)
  get_target_property(sources gt_recorder SOURCES)
  gt_scripted(scripted_tsan -fsanitize=thread ${sources})
  set_target_properties(scripted_tsan gt_scripted_tsan_recorder
                        PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
