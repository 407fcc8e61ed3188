# The tests' recorders share these objects. Only probes.c, the list of probes, differs among them.
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/src/guest/python/*.c)
list(FILTER sources EXCLUDE REGEX "/probes\\.c$")
add_library(gt_recorder OBJECT ${sources} ${PROJECT_SOURCE_DIR}/src/shared/base/parse.c
            ${PROJECT_SOURCE_DIR}/src/shared/base/pattern.c ${PROJECT_SOURCE_DIR}/src/shared/ring/survey.c)
set_target_properties(gt_recorder PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(gt_recorder PRIVATE Threads::Threads)
target_sources(gputally_library PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/probes.c
                                        $<TARGET_OBJECTS:gt_recorder>)

if(NOT APPLE)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(gputally_library PRIVATE "LINKER:--version-script=${exports}")
  # Lazy binding saves the vector registers on the caller's stack, which may be a small one.
  target_link_options(gputally_library PRIVATE LINKER:-z,now)
  set_property(TARGET gputally_library APPEND PROPERTY LINK_DEPENDS ${exports})
endif()
