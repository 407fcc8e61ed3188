# Libraries for the command, and headers for the GPU APIs. GPU libraries are loaded at run time.
find_package(Threads REQUIRED)

# lack(NAME DEBIAN FEDORA HOMEBREW): notes a missing dependency, with its packages.
macro(lack name debian fedora homebrew)
  string(APPEND lacked " ${name}")
  string(APPEND lacked_debian " ${debian}")
  string(APPEND lacked_fedora " ${fedora}")
  string(APPEND lacked_homebrew " ${homebrew}")
endmacro()

# need(PREFIX MODULE DEBIAN FEDORA HOMEBREW): finds a library, as the target PkgConfig::PREFIX.
macro(need prefix module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT ${prefix}_FOUND)
    lack(${module} ${ARGN})
  endif()
endmacro()

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  lack(pkg-config pkg-config pkgconf pkgconf)
endif()
need(zstd libzstd libzstd-dev libzstd-devel zstd)
need(lz4 liblz4 liblz4-dev lz4-devel lz4)
need(zlib zlib zlib1g-dev zlib-devel zlib)
need(yajl yajl libyajl-dev yajl-devel yajl)
need(expat expat libexpat1-dev expat-devel expat)
need(sqlite sqlite3 libsqlite3-dev sqlite-devel sqlite)
need(microhttpd libmicrohttpd libmicrohttpd-dev libmicrohttpd-devel libmicrohttpd)
if(GPUTALLY_ELF AND NOT APPLE)
  need(elf libelf libelf-dev elfutils-libelf-devel libelf)
  # It gives native stacks their lines. A Mac's programs have no use for it.
  need(dw libdw libdw-dev elfutils-devel elfutils)
else()
  set(dw_FOUND OFF)
endif()
if(GPUTALLY_TESTS)
  need(cmocka cmocka libcmocka-dev libcmocka-devel cmocka)
endif()
if(lacked)
  message(FATAL_ERROR "gputally: the build needs${lacked}. Run one of:\n"
          "  apt install${lacked_debian}\n  dnf install${lacked_fedora}\n"
          "  brew install${lacked_homebrew}")
endif()

# Whatever reads ELF links gt_elf, and asks GT_HAVE_ELF: a variable here, and 0 or 1 in C.
add_library(gt_elf INTERFACE)
if(GPUTALLY_ELF AND APPLE)
  pkg_check_modules(elf QUIET IMPORTED_TARGET libelf)
endif()
if(GPUTALLY_ELF AND elf_FOUND)
  set(GT_HAVE_ELF ON)
  target_link_libraries(gt_elf INTERFACE PkgConfig::elf)
elseif(GPUTALLY_ELF)
  message(NOTICE "gputally: no libelf found, so this build does not read CUDA binaries")
endif()
target_compile_definitions(gt_elf INTERFACE GT_HAVE_ELF=$<BOOL:${GT_HAVE_ELF}>)

# yajl's release gives its own folder as the include path, which only a system-wide install hides.
find_path(GT_YAJL_INCLUDE yajl/yajl_parse.h HINTS ${yajl_PREFIX}/include REQUIRED)
target_include_directories(PkgConfig::yajl INTERFACE ${GT_YAJL_INCLUDE})

find_path(GT_VULKAN_INCLUDE vulkan/vk_layer.h HINTS $ENV{VULKAN_SDK}/include)
find_program(GT_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
if(GPUTALLY_VULKAN AND GT_VULKAN_INCLUDE AND GT_GLSLC)
  set(GT_HAVE_VULKAN ON)
  add_library(gt_vulkan_headers INTERFACE)
  target_include_directories(gt_vulkan_headers SYSTEM INTERFACE ${GT_VULKAN_INCLUDE})
elseif(GPUTALLY_VULKAN)
  message(NOTICE "gputally: no Vulkan headers or glslc found, so the Vulkan parts are left out; "
                 "on Debian they are libvulkan-dev and glslc")
endif()

if(NOT GPUTALLY_CUDA OR APPLE)
  return()
endif()
# The probe needs only headers: a toolkit's, or else those of NVIDIA's wheels, which pip fetches.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(GT_CUPTI_INCLUDE cupti.h
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
endif()
find_path(GT_CUDA_WHEELS nvidia/cu13/include/cupti.h)
if(CUDAToolkit_FOUND AND GT_CUPTI_INCLUDE)
  set(cuda_includes ${CUDAToolkit_INCLUDE_DIRS} ${GT_CUPTI_INCLUDE})
elseif(GT_CUDA_WHEELS)
  set(cuda_includes ${GT_CUDA_WHEELS}/nvidia/cu13/include)
elseif(SKBUILD AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64") # pip would hide a notice
  message(FATAL_ERROR "gputally: CUDA's headers are missing. Install the nvidia-* packages that "
          "pyproject.toml requires, or leave CUDA out with -Ccmake.define.GPUTALLY_CUDA=OFF")
else()
  message(NOTICE "gputally: no CUDA toolkit (12 or later) found, so the CUDA parts are left out; "
                 "`pip install .` needs none")
  return()
endif()
set(GT_HAVE_CUDA ON)
add_library(gt_cuda_headers INTERFACE)
target_include_directories(gt_cuda_headers SYSTEM INTERFACE ${cuda_includes})

# cupti_profiler_host.h is C, but includes C++'s <string>. So C is given an empty one.
file(CONFIGURE OUTPUT cuda-in-c/string CONTENT "")
add_library(gt_pm_headers INTERFACE)
target_link_libraries(gt_pm_headers INTERFACE gt_cuda_headers)
target_include_directories(gt_pm_headers SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/cuda-in-c)
