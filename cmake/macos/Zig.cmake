# The toolchain that scripts/cross-macos lays out in GT_SDK: zig as the compiler and linker, with
# stubs in place of the libraries. Nothing of the host's is looked at but its programs.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22.0.0) # macOS 13
set(CMAKE_SYSTEM_PROCESSOR arm64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GT_SDK)

set(CMAKE_C_COMPILER ${GT_SDK}/bin/cc)
set(CMAKE_AR ${GT_SDK}/bin/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${GT_SDK}/bin/ranlib CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL ${GT_SDK}/bin/install_name_tool CACHE FILEPATH "") # needed to install only

set(CMAKE_FIND_ROOT_PATH ${GT_SDK})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PATH} "$ENV{PATH}:${GT_SDK}/bin") # for sw_vers
set(ENV{PKG_CONFIG_LIBDIR} ${GT_SDK}/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")

set(GT_HAVE_THREAD_SANITIZER OFF CACHE INTERNAL "") # asking would make zig build one, for minutes
