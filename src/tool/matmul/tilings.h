// Every tiling that is compiled, for each type. benchmarks/qmm/tune.c times them all.
#pragma once

// clang-format off

// X(warps), from the most to the fewest
#define GT_QMM_GEMV_TILINGS(X) X(16) X(8) X(4)

// X(rows of x, strips a warp, warps a team, teams, stages), from the smallest tile to the largest.
// Each fits the 99 KiB of shared memory that the smallest chips allow.
#define GT_QMM_MMA_TILINGS(X) \
    X(8, 2, 1, 8, 2) X(16, 2, 1, 4, 3) X(16, 2, 2, 2, 3) X(32, 2, 2, 2, 3) X(64, 2, 4, 1, 2)

// X(rows of x, warpgroups, blocks that a multiprocessor's registers hold)
#define GT_QMM_WGMMA_TILINGS(X) \
    X(8, 1, 4)   X(8, 2, 2)   X(8, 4, 2) \
    X(16, 1, 4)  X(16, 2, 2)  X(16, 4, 2) \
    X(32, 1, 4)  X(32, 2, 2)  X(32, 4, 1) \
    X(64, 1, 2)  X(64, 2, 2)  X(64, 4, 1) \
    X(96, 1, 2)  X(96, 2, 1)  X(96, 4, 1) \
    X(128, 1, 2) X(128, 2, 1) X(128, 4, 1)

// clang-format on
