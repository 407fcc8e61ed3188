# libgputally_qmm, and the same code as a part of the command.
if(NOT GT_HAVE_CUDA OR NOT CUDAToolkit_FOUND OR CUDAToolkit_VERSION VERSION_LESS 12.4)
  return()
endif()

# gt_embed_fatbin(TARGET SYMBOL FILE [NVCC_OPTION...]): FILE's kernels for sm_80 and sm_90a, with PTX
# for later chips.
function(gt_embed_fatbin target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(matmul ${PROJECT_SOURCE_DIR}/src/tool/matmul)
  file(GLOB headers CONFIGURE_DEPENDS ${matmul}/*.cuh ${CMAKE_CURRENT_SOURCE_DIR}/cuda/*.cuh)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  gt_nvcc(${fatbin} "${file};${headers};${matmul}/layout.h;${matmul}/tilings.h"
          -fatbin -std=c++17 -I${PROJECT_SOURCE_DIR}/src -Xfatbin=-compress-all
          -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_80,code=compute_80
          -gencode=arch=compute_90a,code=sm_90a ${ARGN} ${file})
  gt_embed(${target} ${symbol} ${fatbin})
endfunction()

gt_part(qmm gt_base gt_cuda_headers Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(gt_qmm PROPERTIES C_VISIBILITY_PRESET hidden)
gt_embed_fatbin(gt_qmm gt_qmm_kernels kernels.cu)

add_library(gputally_qmm SHARED $<TARGET_OBJECTS:gt_qmm> ../base/error.c)
set_target_properties(gputally_qmm PROPERTIES SOVERSION 1 C_VISIBILITY_PRESET hidden)
target_link_libraries(gputally_qmm PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
