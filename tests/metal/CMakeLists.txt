# The real Metal probe, `doctor`, `bench` and demo on stand-in classes. The library and command that
# hold them are laid out as an installation of their own, in tests/metal of the build folder.
include(Standins.cmake)
if(NOT GT_HAVE_METAL_STANDINS)
  message(STATUS "gputally: the stand-in Metal classes need gobjc and libblocksruntime-dev")
  return()
endif()
add_subdirectory(standin)

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB probe CONFIGURE_DEPENDS ${src}/guest/probes/metal/*.c ${src}/shared/metal/*.c)
file(GLOB common CONFIGURE_DEPENDS ${src}/guest/probes/common/*.c)

add_library(metal_recorder OBJECT ${common} ${src}/guest/recorder/probes.c)
target_compile_definitions(metal_recorder PRIVATE GT_HAVE_METAL_PROBE GT_HAVE_SLEEP_PROBE)
set_target_properties(metal_recorder PROPERTIES C_VISIBILITY_PRESET hidden
                      EXPORT_COMPILE_COMMANDS OFF)

add_library(metal_library SHARED ${probe} $<TARGET_OBJECTS:gt_recorder>)
set_target_properties(metal_library PROPERTIES OUTPUT_NAME gputally SOVERSION 1
                      C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
target_link_libraries(metal_library PRIVATE metal_recorder standin_metal ${CMAKE_DL_LIBS})

add_custom_command(TARGET metal_library POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   $<TARGET_FILE:gputally_preload> lib/$<TARGET_FILE_NAME:gputally_preload>)

file(GLOB mtl CONFIGURE_DEPENDS ${src}/tool/devices/metal/*.c)
add_library(metal_mtl STATIC ${mtl} ${src}/shared/metal/objc.c)
target_link_libraries(metal_mtl PUBLIC gt_base standin_metal)

# The Metal back end of `bench`, and the files that choose one, in place of those in gt_parts.
add_library(metal_bench OBJECT ${src}/tool/bench/choose.c ${src}/tool/bench/workloads/user.c)
target_link_libraries(metal_bench PUBLIC gt_bench)
gt_bench_add_metal(metal_bench metal_mtl)

# The linker takes these files of tool/doctor before those in gt_parts, which are empty off a Mac.
add_executable(metal_command $<TARGET_OBJECTS:gputally> ${src}/tool/doctor/metal.c
               ${src}/tool/doctor/metal_variants.c)
set_target_properties(metal_command PROPERTIES OUTPUT_NAME gputally
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
target_compile_definitions(metal_command PRIVATE GT_HAVE_METAL)
target_link_libraries(metal_command PRIVATE gt_commands metal_bench metal_mtl gt_parts)
gt_embed(metal_command gt_doctor_metal_source ${src}/tool/doctor/count.metal)
add_dependencies(metal_command metal_library)

add_executable(metal_demo ${PROJECT_SOURCE_DIR}/examples/demo/metal_demo.c)
target_link_libraries(metal_demo PRIVATE metal_mtl)
gt_embed(metal_demo demo_decoder ${PROJECT_SOURCE_DIR}/examples/demo/decoder.metal)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.m)
add_library(metal_scenarios SHARED ${scenarios})
target_link_libraries(metal_scenarios PUBLIC standin_metal)
target_compile_options(metal_scenarios PRIVATE -Wno-unused-parameter) # the table fixes them

add_executable(metal_unmodified unmodified.c)
target_link_libraries(metal_unmodified PRIVATE metal_scenarios)

add_executable(metal_attached attached.c)
target_link_libraries(metal_attached PRIVATE metal_library metal_scenarios)

gt_unit_tests(metal_mtl)
target_sources(test_metal_bench PRIVATE ${src}/tool/bench/library/api.c)
target_link_libraries(test_metal_bench PRIVATE metal_bench)
target_sources(test_signatures PRIVATE ${src}/guest/probes/metal/signature.c)
set_tests_properties(test_signatures test_metal_bench PROPERTIES
                     ENVIRONMENT LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/leaks.supp)
