# The recorder with a scripted probe in place of the real ones, as one program.
file(GLOB recorder_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/recorder/*.c)
add_library(gt_scripted_recorder OBJECT ${recorder_sources} ${PROJECT_SOURCE_DIR}/src/base/parse.c
            scripted_probe.c)
target_compile_definitions(gt_scripted_recorder PRIVATE GT_HAVE_SCRIPTED_PROBE)
target_link_libraries(gt_scripted_recorder PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(gt_scripted_recorder PROPERTIES C_VISIBILITY_PRESET hidden
                      EXPORT_COMPILE_COMMANDS OFF)

add_executable(scripted scripted.c)
target_link_libraries(scripted PRIVATE gt_scripted_recorder)
