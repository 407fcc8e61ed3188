# With no Objective-C language enabled, CMake gives .m files to the C compiler, which knows them.
file(GLOB sources CONFIGURE_DEPENDS *.m)
add_library(standin_metal SHARED ${sources})
target_link_libraries(standin_metal PUBLIC objc BlocksRuntime Threads::Threads PRIVATE -Wl,-Bsymbolic)
target_compile_options(standin_metal PRIVATE -Wno-unused-parameter) # Metal fixes the signatures

# The runtime's headers are in GCC's own folder, which clang-tidy cannot take as a whole.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
                OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${headers}/objc ${CMAKE_CURRENT_BINARY_DIR}/include/objc SYMBOLIC)
target_include_directories(standin_metal SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)
