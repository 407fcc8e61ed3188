// The kernel for one or two rows of x, on every chip. A block's WARPS warps interleave along the
// columns of one strip. It is all streaming, so each lane loads just what it will use: its first
// share straight to registers, and each later one through shared memory, while it multiplies the
// one before. In registers, that second share would halve the blocks that fit.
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

// The same through shared memory, where only 16 bytes at a time can go past L1.
template <class Data> DEVICE void copy_own(Data *to, const void *from) {
    const uint32_t address = shared_address(to);
    if constexpr (sizeof(Data) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                     "n"(sizeof(Data))
                     : "memory");
}

template <class T> DEVICE float widen(uint32_t pair, bool high) {
    if constexpr (T::BRAIN)
        return __uint_as_float(high ? pair & 0xffff0000 : pair << 16);
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16_t(high ? pair >> 16 : pair)));
    return value;
}

template <class T, int WARPS> struct gemv_kernel {
    struct share {
        uint4 codes[2];
        uint2 factors;
        uint32_t x[4];
    };

    struct staged_shares {
        uint4 codes[2][WARPS * 32];
        uint2 factors[WARPS * 32];
        uint32_t x[4][WARPS * 32];
    };

    const gt_qmm_arguments &arguments;
    const gt_qmm_matrix &matrix = arguments.matrix;
    const uint32_t lane = threadIdx.x % 32, warp = kept_uniform(threadIdx.x / 32);
    const uint16_t *x_row =
        arguments.x + size_t(min(lane / 4 % 2, arguments.m - 1)) * matrix.k + lane % 4 * 2;
    float sums[4] = {};

    uint32_t column = threadIdx.x / 8 * 32;
    const uint8_t *codes =
        arguments.packed + gt_qmm_block_offset(&matrix, blockIdx.x, threadIdx.x / 32) + lane * 16;
    const uint8_t *factors = codes - lane * 16 + GT_QMM_CODE_BYTES +
                             (lane % 4 >> matrix.group_shift) * GT_QMM_GROUP_BYTES + lane / 4 * 8;

    // Columns past the end have zero factors, so any of x will do for them.
    __device__ __forceinline__ const uint32_t *x_pairs() const {
        return reinterpret_cast<const uint32_t *>(x_row + min(column, matrix.k - 32));
    }

    __device__ __forceinline__ share load_first() const {
        share first = {{stream_codes(codes), stream_codes(codes + GT_QMM_CODE_BYTES / 2)},
                       LOAD_INPUT(reinterpret_cast<const uint2 *>(factors))};
#pragma unroll
        for (int i = 0; i < 4; i++)
            first.x[i] = LOAD_INPUT(x_pairs() + i * 4);
        return first;
    }

    __device__ __forceinline__ void stage_next(staged_shares &to) {
        column += WARPS * GT_QMM_BLOCK_COLUMNS;
        codes += WARPS * GT_QMM_PANEL_STRIPS * matrix.block_bytes;
        factors += WARPS * GT_QMM_PANEL_STRIPS * matrix.block_bytes;
        copy_own(&to.codes[0][threadIdx.x], codes);
        copy_own(&to.codes[1][threadIdx.x], codes + GT_QMM_CODE_BYTES / 2);
        copy_own(&to.factors[threadIdx.x], factors);
#pragma unroll
        for (int i = 0; i < 4; i++)
            copy_own(&to.x[i][threadIdx.x], x_pairs() + i * 4);
    }

    DEVICE share take_next(const staged_shares &from) {
        const uint32_t i = threadIdx.x;
        asm volatile("cp.async.wait_all;" ::: "memory");
        return {{from.codes[0][i], from.codes[1][i]},
                from.factors[i],
                {from.x[0][i], from.x[1][i], from.x[2][i], from.x[3][i]}};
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

    __device__ __forceinline__ void multiply(const share &from) {
        const uint32_t ones[] = {T::ONE, T::ONE, T::ONE, T::ONE};
        float x_sums[4] = {}, own[4];
        mma<T>(x_sums, ones, from.x[0], from.x[1]);
        mma<T>(x_sums, ones, from.x[2], from.x[3]);
#pragma unroll
        for (int i = 0; i < 4; i++)
            own[i] = -T::MAGIC_VALUE * x_sums[i];
#pragma unroll
        for (int group = 0; group < 4; group++) {
            const uint4 words = from.codes[group / 2];
            float products[4] = {};
            multiply_group(products, group % 2 ? words.z : words.x, group % 2 ? words.w : words.y,
                           from.x);
            const float is_own = lane % 4 == group; // a factor, because a test would branch
#pragma unroll
            for (int i = 0; i < 4; i++)
                own[i] = fmaf(products[i], is_own, own[i]);
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] = fmaf(own[i], widen<T>(from.factors.x, i / 2),
                           fmaf(x_sums[i], widen<T>(from.factors.y, i / 2), sums[i]));
    }

    __device__ __forceinline__ void accumulate() {
        __shared__ staged_shares next;
        share current = load_first();
#pragma unroll 1
        for (uint32_t block = warp + WARPS;; block += WARPS) {
            if (block < matrix.column_blocks)
                stage_next(next);
            multiply(current);
            if (block >= matrix.column_blocks)
                return;
            current = take_next(next);
        }
    }

    __device__ __forceinline__ void finish() {
        __shared__ float4 partials[WARPS][32];
        partials[warp][lane] = fragment_at(sums);
        asm volatile("bar.sync 1, %0;" ::"n"(WARPS * 32)
                     : "memory"); // without the prefetching warp
        if (warp > 0)
            return;
        const float4 total = add_partials(&partials[0][lane], WARPS, 32);
        float values[] = {total.x, total.y, total.z, total.w};
#pragma unroll
        for (int i = 0; i < 8; i++)
            values[i % 4] += __shfl_xor_sync(~0u, values[i % 4], 1 << i / 4);
        store_fragment<T>(arguments, blockIdx.x, 0, lane, fragment_at(values));
    }

    // For one more warp, which a launch adds where kernels overlap.
    __device__ __forceinline__ void prefetch_weights() const {
        prefetch(arguments, arguments.packed + gt_qmm_block_offset(&matrix, blockIdx.x, 0),
                 matrix.column_blocks,
                 {arguments.prefetch_step, matrix.block_bytes,
                  GT_QMM_PANEL_STRIPS * matrix.block_bytes});
    }

    __device__ __forceinline__ void run() {
        if (PREFETCH_THREADS && threadIdx.x == WARPS * 32)
            prefetch_weights();
        if (PREFETCH_THREADS && warp == WARPS)
            return;
        wait_for_previous_kernel();
        let_next_kernel_start();
        if (warp < matrix.column_blocks)
            accumulate();
        finish();
    }
};
