// The kernel for compute capability 8.0 and later: cp.async, ldmatrix and mma.sync.
//
// A block is TEAMS teams of WARPS warps, and a warp takes STRIPS strips. Teams interleave along the
// columns, each through its own ring of stages, and add their sums at the end. With one warp a team
// nothing waits for anything but its own loads, which suits a few rows of x.
#pragma once

#include "tool/matmul/fragment.cuh"

// Copies 16 bytes, or writes zeros where `wanted` is false.
DEVICE void copy_async(uint32_t to, const void *from, bool wanted = true) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(wanted ? 16 : 0)
                 : "memory");
}

template <class T, int TILE_M, int STRIPS, int WARPS, int TEAMS, int STAGES> struct mma_kernel {
    static constexpr int FRAGMENTS = TILE_M / 8, TILE_STRIPS = STRIPS * WARPS;
    static_assert(GT_QMM_PANEL_STRIPS % STRIPS == 0, "a warp's strips are one contiguous run");

    const gt_qmm_arguments &arguments;
    const gt_qmm_matrix &matrix = arguments.matrix;
    const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32 % WARPS;
    const uint32_t team = threadIdx.x / 32 / WARPS;
    const uint32_t first_strip = blockIdx.x * TILE_STRIPS + warp * STRIPS;
    const uint32_t first_m = blockIdx.z * TILE_M;
    const uint32_t rows = min(arguments.m - first_m, uint32_t(TILE_M));
    const uint32_t warp_bytes = STRIPS * matrix.block_bytes;
    const uint32_t first_row = warp * 2 + lane / 16; // of x, that this thread copies
    const block_reader reader{warp * warp_bytes, matrix.group_shift, lane};
    float sums[STRIPS][FRAGMENTS * 4] = {};

    // This thread's next copies. A warp with no strips of its own reads the last ones again.
    uint32_t next_column = team * GT_QMM_BLOCK_COLUMNS + lane % 16 * 8;
    const uint16_t *next_x = arguments.x + size_t(first_m + first_row) * matrix.k + next_column;
    const uint8_t *next_weights =
        arguments.packed + lane * 16 +
        gt_qmm_block_offset(&matrix, min(first_strip, matrix.panels *GT_QMM_PANEL_STRIPS - STRIPS),
                            team);

    __device__ __forceinline__ void request(uint32_t stage) {
        const bool wanted = next_column < matrix.column_blocks * GT_QMM_BLOCK_COLUMNS;
        const uint32_t weights = stage + warp * warp_bytes + lane * 16;
#pragma unroll
        for (int at = 0; at < STRIPS * (GT_QMM_CODE_BYTES + 4 * GT_QMM_GROUP_BYTES); at += 512)
            if (wanted && (at < STRIPS * GT_QMM_CODE_BYTES || at + lane * 16 < warp_bytes))
                copy_async(weights + at, next_weights + at);
        const uint32_t x =
            stage + WARPS * warp_bytes + first_row * GT_QMM_X_PITCH_BYTES + lane % 16 * 16;
        const bool inside = next_column < matrix.k;
        const uint16_t *from = inside ? next_x : arguments.x;
#pragma unroll
        for (int row = 0; row < TILE_M; row += WARPS * 2, from += size_t(WARPS * 2) * matrix.k)
            if (wanted && first_row + row < rows)
                copy_async(x + row * GT_QMM_X_PITCH_BYTES, from, inside);
        asm volatile("cp.async.commit_group;" ::: "memory");
        next_column += TEAMS * GT_QMM_BLOCK_COLUMNS;
        next_x += TEAMS * GT_QMM_BLOCK_COLUMNS;
        next_weights += TEAMS * GT_QMM_PANEL_STRIPS * matrix.block_bytes;
    }

    // Adds 32 columns. Rows past the end of x repeat its last, and are never stored.
    __device__ __forceinline__ void multiply_columns(const uint8_t *x,
                                                     const uint32_t (&weights)[STRIPS][2][4]) {
#pragma unroll
        for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
            const uint32_t row = min(fragment * 8 + lane % 8, rows - 1);
            uint32_t b[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                         : "r"(shared_address(x) + row * GT_QMM_X_PITCH_BYTES + lane / 8 * 16)
                         : "memory");
#pragma unroll
            for (int i = 0; i < 2 * STRIPS; i++)
                mma<T>(sums[i % STRIPS] + fragment * 4, weights[i % STRIPS][i / STRIPS],
                       b[i / STRIPS * 2], b[i / STRIPS * 2 + 1]);
        }
    }

    __device__ __forceinline__ void multiply(const uint8_t *stage) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            packed_half packed[STRIPS];
#pragma unroll
            for (int strip = 0; strip < STRIPS; strip++)
                packed[strip] = reader.load_half(stage + strip * matrix.block_bytes, half);
#pragma unroll
            for (int step = 0; step < 4; step += 2) {
                uint32_t weights[STRIPS][2][4];
#pragma unroll
                for (int i = 0; i < 2 * STRIPS; i++)
                    expand<T>(packed[i / 2], step + i % 2, weights[i / 2][i % 2]);
                multiply_columns(stage + WARPS * warp_bytes + half * 128 + step * 32, weights);
            }
        }
    }

    __device__ __forceinline__ void finish(float4 *partials) const {
        constexpr int ITEMS = TILE_STRIPS * FRAGMENTS;
        if (TEAMS > 1)
            __syncthreads(); // the partial sums take the stages' place
#pragma unroll
        for (int i = 0; i < STRIPS * FRAGMENTS; i++) {
            const float4 fragment = fragment_at(sums[i / FRAGMENTS] + i % FRAGMENTS * 4, T::GAIN);
            if (TEAMS > 1)
                partials[(team * ITEMS + warp * STRIPS * FRAGMENTS + i) * 32 + lane] = fragment;
            else
                store_fragment<T>(arguments, first_strip + i / FRAGMENTS,
                                  first_m + i % FRAGMENTS * 8, lane, fragment);
        }
        if (TEAMS == 1)
            return;
        __syncthreads();
        for (uint32_t item = threadIdx.x / 32; item < ITEMS; item += WARPS * TEAMS)
            store_fragment<T>(arguments, blockIdx.x * TILE_STRIPS + item / FRAGMENTS,
                              first_m + item % FRAGMENTS * 8, lane,
                              add_partials(partials + item * 32 + lane, TEAMS, ITEMS * 32));
    }

    __device__ __forceinline__ void run() {
        uint8_t *shared = shared_memory(16);
        const uint32_t stage_bytes = arguments.stage_bytes, last = (STAGES - 1) * stage_bytes;
        const uint8_t *ring = shared + team * STAGES * stage_bytes;

#pragma unroll
        for (int i = 0; i < STAGES - 1; i++)
            request(shared_address(ring) + i * stage_bytes);
#pragma unroll 1
        for (uint32_t done = 0, current = 0, spare = last; done < matrix.column_blocks;
             done += TEAMS) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            // This iteration's stage is now full, and the previous one's is free.
            if (WARPS == 1)
                __syncwarp();
            else
                __syncthreads();
            request(shared_address(ring) + spare);
            if (done + team < matrix.column_blocks)
                multiply(ring + current);
            spare = current;
            current = current == last ? 0 : current + stage_bytes;
        }
        finish(reinterpret_cast<float4 *>(shared));
    }
};
