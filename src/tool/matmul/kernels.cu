// The kernels' entry points, named as launch.c looks them up.
#include "tool/matmul/gemv.cuh"
#include "tool/matmul/mma.cuh"
#include "tool/matmul/tilings.h"

// A thread block for each packed block.
extern "C" __global__ void __launch_bounds__(256)
    qmm_pack(gt_qmm_matrix matrix, const uint32_t *codes, const uint16_t *scales,
             const uint16_t *biases, uint8_t *packed) {
    const uint32_t strip = blockIdx.x / matrix.column_blocks;
    const uint32_t column_block = blockIdx.x % matrix.column_blocks, index = threadIdx.x;
    auto *words =
        reinterpret_cast<uint32_t *>(packed + gt_qmm_block_offset(&matrix, strip, column_block));
    words[index] = gt_qmm_code_word(&matrix, codes, strip, column_block, index);
    if (GT_QMM_CODE_BYTES + index * 4 < matrix.block_bytes)
        words[GT_QMM_CODE_BYTES / 4 + index] =
            gt_qmm_factor_word(&matrix, scales, biases, strip, column_block, index);
}

#define GEMV_ENTRY(T, warps)                                                                       \
    extern "C" __global__ void __launch_bounds__(32 * warps + PREFETCH_THREADS)                    \
        qmm_gemv_##T##_w##warps(const __grid_constant__ gt_qmm_arguments arguments) {              \
        gemv_kernel<T, warps>{arguments}.run();                                                    \
    }
#define GEMV_ENTRIES(...) GEMV_ENTRY(f16, __VA_ARGS__) GEMV_ENTRY(bf16, __VA_ARGS__)
GT_QMM_GEMV_TILINGS(GEMV_ENTRIES)

#define MMA_ENTRY(T, m, strips, warps, teams, stages)                                              \
    extern "C" __global__ void __launch_bounds__(32 * warps * teams)                               \
        qmm_mma_##T##_m##m##_##strips##x##warps##x##teams##_s##stages(                             \
            const __grid_constant__ gt_qmm_arguments arguments) {                                  \
        mma_kernel<T, m, strips, warps, teams, stages>{arguments}.run();                           \
    }
#define MMA_ENTRIES(...) MMA_ENTRY(f16, __VA_ARGS__) MMA_ENTRY(bf16, __VA_ARGS__)
GT_QMM_MMA_TILINGS(MMA_ENTRIES)

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "tool/matmul/wgmma.cuh"

#define WGMMA_ENTRY(T, m, warpgroups, resident)                                                    \
    extern "C" __global__ void __launch_bounds__(                                                  \
        warpgroups * 128 + GT_QMM_PRODUCER_THREADS(m, warpgroups), resident)                       \
        qmm_wgmma_##T##_m##m##_w##warpgroups(const __grid_constant__ gt_qmm_arguments arguments,   \
                                             const __grid_constant__ tensor_map x_map,             \
                                             const __grid_constant__ tensor_map y_map) {           \
        run_wgmma<T, m, warpgroups>(arguments, x_map, y_map);                                      \
    }
#define WGMMA_ENTRIES(...) WGMMA_ENTRY(f16, __VA_ARGS__) WGMMA_ENTRY(bf16, __VA_ARGS__)
GT_QMM_WGMMA_TILINGS(WGMMA_ENTRIES)
#endif
