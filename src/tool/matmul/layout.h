// The packed weights, and what the host tells a kernel. Shared by C and CUDA.
//
// A *block* is 16 rows by 128 columns, laid out as the A operand of a matrix instruction:
//
//     codes    [2 halves][32 lanes][4 steps of 16 columns]   u32, 8 codes each
//     factors  [128 / group][8 row pairs]                    {two scales, two biases}
//
// A *strip* is 16 rows and a *panel* four strips. Memory holds [panel][column block][strip], so a
// warpgroup streams one contiguous run. Rows and columns past the edge have zero factors.
//
// The instruction's rows r and r + 8 hold the matrix's rows 2r and 2r + 1. A thread's results are
// then neighbours in y, and go out from registers in whole sectors.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GT_QMM_SHARED static __host__ __device__ __forceinline__
#else
#define GT_QMM_SHARED static inline
#endif

enum {
    GT_QMM_STRIP_ROWS = 16,
    GT_QMM_PANEL_STRIPS = 4,
    GT_QMM_PANEL_ROWS = 64,
    GT_QMM_BLOCK_COLUMNS = 128,
    GT_QMM_CODE_BYTES = 1024,
    GT_QMM_GROUP_BYTES = 64,     // one group's factors for a strip
    GT_QMM_FRAGMENT_BYTES = 512, // a warp's f32 sums for a strip by 8 rows of x
    GT_QMM_X_PITCH_BYTES = 272,  // mma: a row of x in shared memory, padded against bank conflicts
    GT_QMM_SWIZZLE_BYTES = 1024, // wgmma: the period of x's pattern in shared memory
    GT_QMM_MAX_STAGES = 16,      // wgmma
    GT_QMM_TALL_TILE = 96,    // wgmma: from these rows on, stages are shallow and y has an outbox
    GT_QMM_PAIRED_TILE = 128, // wgmma: the rows of the tile that a pair of blocks can halve
};

// wgmma: one warp copies and one prefetches. Large tiles bring a whole warpgroup for that, which
// lends the others its registers.
#define GT_QMM_PRODUCER_THREADS(tile_m, warpgroups) ((tile_m) * (warpgroups) > 256 ? 128 : 64)

struct gt_qmm_matrix {
    uint32_t n, k;
    uint32_t group_shift; // the group is 32 << group_shift
    uint32_t panels, column_blocks, block_bytes;
};

struct gt_qmm_arguments {
    struct gt_qmm_matrix matrix;
    const uint8_t *packed;
    const uint16_t *x;
    uint16_t *y;
    uint32_t m;
    uint32_t stage_bytes;
    uint32_t prefetch_blocks, prefetch_step; // column blocks to prefetch, and how many at a time
    // wgmma only
    uint32_t handover_block;    // on reaching which, a block lets the next kernel start
    uint32_t prefetch_delay_ns; // from a block's start
    uint32_t x_rows; // that are copied; a taller tile reads on into sums that are never stored
    uint32_t stages;
    uint32_t depth_shift;                 // a stage is 1 << depth_shift column blocks deep
    uint32_t block_panels, longer_blocks; // each block's panels; the first blocks take one more
    uint32_t has_pairs;    // whether an odd block starts at the last panel of the one before
    uint32_t rounds;       // passes over x in which a block takes them
    uint32_t team_shift;   // 1 << team_shift warpgroups take turns at one panel
    uint32_t splits;       // blocks in a cluster, which share the columns
    uint32_t split_blocks; // column blocks for each of them
    uint32_t has_outbox;   // whether y goes out through the copy engine
};

GT_QMM_SHARED uint32_t gt_qmm_ceil_div(uint32_t value, uint32_t divisor) {
    return (value + divisor - 1) / divisor;
}

GT_QMM_SHARED struct gt_qmm_matrix gt_qmm_matrix_of(uint32_t n, uint32_t k, uint32_t group) {
    struct gt_qmm_matrix matrix;
    matrix.n = n;
    matrix.k = k;
    matrix.group_shift = group / 64;
    matrix.panels = gt_qmm_ceil_div(n, GT_QMM_PANEL_ROWS);
    matrix.column_blocks = gt_qmm_ceil_div(k, GT_QMM_BLOCK_COLUMNS);
    matrix.block_bytes = GT_QMM_CODE_BYTES + GT_QMM_BLOCK_COLUMNS / group * GT_QMM_GROUP_BYTES;
    return matrix;
}

// wgmma: how many slices of 64 columns one copy of x takes. It is the whole stage where it can be,
// since each copy costs its thread about as long as a small tile takes to multiply a slice.
GT_QMM_SHARED uint32_t gt_qmm_x_slices(const struct gt_qmm_arguments *arguments) {
    return arguments->matrix.k % 64 ? 1 : 2 << arguments->depth_shift;
}

GT_QMM_SHARED size_t gt_qmm_block_offset(const struct gt_qmm_matrix *matrix, uint32_t strip,
                                         uint32_t column_block) {
    size_t run = (size_t)(strip / GT_QMM_PANEL_STRIPS) * matrix->column_blocks + column_block;
    return (run * GT_QMM_PANEL_STRIPS + strip % GT_QMM_PANEL_STRIPS) * matrix->block_bytes;
}

// Word `index` of a block's codes. Nibbles i and i + 4 are the operand's register i, so a shift
// and a mask leave a pair of codes in the two halves of a word.
GT_QMM_SHARED uint32_t gt_qmm_code_word(const struct gt_qmm_matrix *matrix, const uint32_t *codes,
                                        uint32_t strip, uint32_t column_block, uint32_t index) {
    uint32_t lane = index / 4 % 32, step = index / 128 * 4 + index % 4, word = 0;
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t row = strip * GT_QMM_STRIP_ROWS + lane / 4 * 2 + i % 2;
        uint32_t column =
            column_block * GT_QMM_BLOCK_COLUMNS + step * 16 + i / 2 * 8 + lane % 4 * 2;
        if (row >= matrix->n || column >= matrix->k)
            continue;
        uint32_t pair = codes[(size_t)row * (matrix->k / 8) + column / 8] >> column % 8 * 4;
        word |= ((pair & 0xf) | (pair & 0xf0) << 12) << i * 4;
    }
    return word;
}

// Word `index` of a block's factors.
GT_QMM_SHARED uint32_t gt_qmm_factor_word(const struct gt_qmm_matrix *matrix,
                                          const uint16_t *scales, const uint16_t *biases,
                                          uint32_t strip, uint32_t column_block, uint32_t index) {
    const uint16_t *factors = index % 2 ? biases : scales;
    uint32_t groups = matrix->k / 32 >> matrix->group_shift, word = 0;
    uint32_t group = (column_block * 4 >> matrix->group_shift) + index / 16;
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t row = strip * GT_QMM_STRIP_ROWS + index / 2 % 8 * 2 + i;
        if (row < matrix->n && group < groups)
            word |= (uint32_t)factors[(size_t)row * groups + group] << i * 16;
    }
    return word;
}
