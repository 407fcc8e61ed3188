# Sets GT_HAVE_METAL_STANDINS where the C compiler can build the stand-in classes. The answer is not
# cached, since gobjc may be installed after the first configuration.
if(APPLE)
  return() # a Mac has the real ones
endif()
execute_process(COMMAND ${CMAKE_C_COMPILER} -fsyntax-only -w standin/foundation.m
                WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} RESULT_VARIABLE status ERROR_QUIET)
if(status EQUAL 0)
  set(GT_HAVE_METAL_STANDINS ON)
endif()
