// The kernel for one or two rows of x, on every chip. It is all streaming, so weights go straight
// to registers, and a block's WARPS warps interleave along the columns of its STRIPS strips.
//
// Codes are multiplied as they are, and scaled afterwards: for each 32 columns,
//
//     sum of x * (code * scale + bias) = scale * (sum of x * (MAGIC + code) - MAGIC * sum of x)
//                                      + bias * sum of x
//
// The instruction's 8 columns hold 4 such groups of each row of x. A lane's results are then all
// of one group, so it loads and applies just one scale and bias for each 128 columns.
#pragma once

#include "tool/matmul/overlap.cuh"

// Past L1, since nothing reads the weights twice.
DEVICE uint4 stream_codes(const uint8_t *from) {
    uint4 value;
    asm volatile(LOAD_INPUT_PTX ".L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : "l"(from));
    return value;
}

template <class T> DEVICE float widen(uint32_t pair, bool high) {
    if constexpr (T::BRAIN)
        return __uint_as_float(high ? pair & 0xffff0000 : pair << 16);
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16_t(high ? pair >> 16 : pair)));
    return value;
}

template <class T, int STRIPS, int WARPS, int DEPTH> struct gemv_kernel {
    static_assert(GT_QMM_PANEL_STRIPS % STRIPS == 0, "a block's strips are one contiguous run");

    struct loaded {
        uint4 codes[STRIPS][2];
        uint2 factors[STRIPS];
        uint32_t x[4];
    };

    const gt_qmm_arguments &arguments;
    const gt_qmm_matrix &matrix = arguments.matrix;
    const uint32_t lane = threadIdx.x % 32, warp = kept_uniform(threadIdx.x / 32);
    const uint16_t *x_row =
        arguments.x + size_t(min(lane / 4 % 2, arguments.m - 1)) * matrix.k + lane % 4 * 2;
    float sums[STRIPS][4] = {};

    uint32_t next_column = threadIdx.x / 8 * 32;
    const uint8_t *next_codes = arguments.packed +
                                gt_qmm_block_offset(&matrix, blockIdx.x *STRIPS, threadIdx.x / 32) +
                                lane * 16;
    const uint8_t *next_factors = next_codes - lane * 16 + GT_QMM_CODE_BYTES +
                                  (lane % 4 >> matrix.group_shift) * GT_QMM_GROUP_BYTES +
                                  lane / 4 * 8;

    __device__ __forceinline__ void request(loaded &to) {
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++) {
            const uint32_t offset = strip * matrix.block_bytes;
            to.codes[strip][0] = stream_codes(next_codes + offset);
            to.codes[strip][1] = stream_codes(next_codes + offset + GT_QMM_CODE_BYTES / 2);
            to.factors[strip] = LOAD_INPUT(reinterpret_cast<const uint2 *>(next_factors + offset));
        }
        // Columns past the end have zero factors, so any of x will do for them.
        const uint32_t *x =
            reinterpret_cast<const uint32_t *>(x_row + min(next_column, matrix.k - 32));
#pragma unroll
        for (int i = 0; i < 4; i++)
            to.x[i] = LOAD_INPUT(x + i * 4);
        next_column += WARPS * GT_QMM_BLOCK_COLUMNS;
        next_codes += WARPS * GT_QMM_PANEL_STRIPS * matrix.block_bytes;
        next_factors += WARPS * GT_QMM_PANEL_STRIPS * matrix.block_bytes;
    }

    DEVICE void multiply_group(float (&products)[4], uint32_t first, uint32_t second,
                               const uint32_t (&x)[4]) {
#pragma unroll
        for (int step = 0; step < 2; step++) {
            uint32_t operand[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                operand[i] = mask_and_set((step ? second : first) >> i * 4, 0x000f000f, T::MAGIC);
            mma<T>(products, operand, x[step * 2], x[step * 2 + 1]);
        }
    }

    __device__ __forceinline__ void multiply(const loaded &from) {
        const uint32_t ones[] = {T::ONE, T::ONE, T::ONE, T::ONE};
        float x_sums[4] = {};
        mma<T>(x_sums, ones, from.x[0], from.x[1]);
        mma<T>(x_sums, ones, from.x[2], from.x[3]);
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++) {
            const uint2 factors = from.factors[strip];
            float own[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                own[i] = -T::MAGIC_VALUE * x_sums[i];
#pragma unroll
            for (int group = 0; group < 4; group++) {
                const uint4 codes = from.codes[strip][group / 2];
                float products[4] = {};
                multiply_group(products, group % 2 ? codes.z : codes.x,
                               group % 2 ? codes.w : codes.y, from.x);
                const float is_own = lane % 4 == group; // a factor, because a test would branch
#pragma unroll
                for (int i = 0; i < 4; i++)
                    own[i] = fmaf(products[i], is_own, own[i]);
            }
#pragma unroll
            for (int i = 0; i < 4; i++)
                sums[strip][i] = fmaf(own[i], widen<T>(factors.x, i / 2),
                                      fmaf(x_sums[i], widen<T>(factors.y, i / 2), sums[strip][i]));
        }
    }

    __device__ __forceinline__ void finish() {
        __shared__ float4 partials[STRIPS][WARPS][32];
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++)
            partials[strip][warp][lane] = fragment_at(sums[strip]);
        asm volatile("bar.sync 1, %0;" ::"n"(WARPS * 32)
                     : "memory"); // without the prefetching warp
        if (warp >= STRIPS)
            return;
        const float4 total = add_partials(&partials[warp][0][lane], WARPS, 32);
        float values[] = {total.x, total.y, total.z, total.w};
#pragma unroll
        for (int i = 0; i < 8; i++)
            values[i % 4] += __shfl_xor_sync(~0u, values[i % 4], 1 << i / 4);
        store_fragment<T>(arguments, blockIdx.x * STRIPS + warp, 0, lane, fragment_at(values));
    }

    // For one more warp, which a launch adds where kernels overlap.
    __device__ __forceinline__ void prefetch_weights() const {
        prefetch(arguments, arguments.packed + gt_qmm_block_offset(&matrix, blockIdx.x * STRIPS, 0),
                 matrix.column_blocks,
                 {arguments.prefetch_step, STRIPS * matrix.block_bytes,
                  GT_QMM_PANEL_STRIPS * matrix.block_bytes});
    }

    __device__ __forceinline__ void run() {
        if (PREFETCH_THREADS && threadIdx.x == WARPS * 32)
            prefetch_weights();
        if (PREFETCH_THREADS && warp == WARPS)
            return;
        wait_for_previous_kernel();
        let_next_kernel_start();
        loaded ring[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (warp + i * WARPS < matrix.column_blocks)
                request(ring[i]);
#pragma unroll 1
        for (uint32_t block = warp; block < matrix.column_blocks; block += DEPTH * WARPS)
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                if (i == 0 || block + i * WARPS < matrix.column_blocks)
                    multiply(ring[i]);
                if (block + (i + DEPTH) * WARPS < matrix.column_blocks)
                    request(ring[i]);
            }
        finish();
    }
};
