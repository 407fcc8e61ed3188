// Which kernel runs a product, and how. Plain arithmetic: nothing here needs a GPU.
#pragma once

#include "tool/matmul/layout.h"

#include <stdbool.h>

enum gt_qmm_family { GT_QMM_GEMV, GT_QMM_MMA, GT_QMM_WGMMA };

struct gt_qmm_tiling {
    enum gt_qmm_family family;
    const char *names[2]; // of the kernel for f16 and for bf16
    uint32_t tile_m, tile_strips, threads;
    uint32_t teams, stages; // mma only
    uint32_t most_resident; // wgmma only: blocks that a multiprocessor's registers hold
};

extern const struct gt_qmm_tiling gt_qmm_tilings[]; // in order of family
extern const uint32_t gt_qmm_tiling_count;

struct gt_qmm_chip {
    uint32_t multiprocessors;
    uint32_t shared_bytes; // the most that a block may ask for at launch
    bool has_wgmma, can_overlap;
    double bytes_per_ns; // of its memory, at most
};

// gt_qmm_arguments explains the members that it shares.
struct gt_qmm_plan {
    const struct gt_qmm_tiling *tiling;
    bool overlaps; // starts before the kernel ahead of it has ended
    uint32_t prefetch_blocks, prefetch_step;
    // wgmma only
    uint32_t handover_block, prefetch_delay_ns;
    uint32_t blocks; // that share the panels
    uint32_t splits, team_shift, stages, depth_shift;
    bool has_pairs;
    bool leaves_room; // for the next kernel's blocks, beside its own
};

// The panels that a plan deals out to its blocks. One that a pair halves counts for each.
static inline uint32_t gt_qmm_dealt_panels(const struct gt_qmm_plan *plan,
                                           const struct gt_qmm_matrix *matrix) {
    return matrix->panels + (plan->has_pairs ? plan->blocks / 2 : 0);
}

struct gt_qmm_plan gt_qmm_choose(const struct gt_qmm_chip *chip, const struct gt_qmm_matrix *matrix,
                                 uint32_t m);

// Completes `arguments`, whose matrix, m and y are set. Returns the shared memory to ask for.
uint32_t gt_qmm_lay_out(const struct gt_qmm_plan *plan, struct gt_qmm_arguments *arguments);
