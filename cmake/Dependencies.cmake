# Libraries for the command, and headers for the GPU APIs. GPU libraries are loaded at run time.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(yajl REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)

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
  message(NOTICE "gputally: no Vulkan headers or glslc found, so the Vulkan parts are left out")
endif()

if(GPUTALLY_CUDA AND NOT APPLE)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  find_path(GT_CUPTI_INCLUDE cupti.h
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
endif()
if(CUDAToolkit_FOUND AND GT_CUPTI_INCLUDE)
  set(GT_HAVE_CUDA ON)
  add_library(gt_cuda_headers INTERFACE)
  target_include_directories(gt_cuda_headers SYSTEM
                             INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${GT_CUPTI_INCLUDE})
elseif(NOT APPLE)
  message(NOTICE "gputally: no CUDA toolkit (12 or later) found, so the CUDA parts are left out")
endif()
