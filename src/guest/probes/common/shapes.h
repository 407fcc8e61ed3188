// Ids for a kernel in one shape, so that a launch records one number.
#pragma once

#include "shared/format/records.h"

// Defines a kernel whose shapes may then be given ids.
void gt_define_shaped_kernel(const struct gt_rec_kernel *record);

// `stack` is that of a graph's node, or 0. There is a limit to these ids, past which it returns 0.
uint32_t gt_kernel_in_shape(uint32_t kernel, const struct gt_rec_shape *shape, uint32_t stack);

static inline uint64_t gt_folded_product(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Every launch waits for this, so the products are independent, and run side by side. The constants
// keep each factor large, and differ so that no two fields can change places. `owner` is a stack or
// a handle.
static inline uint64_t gt_shape_key(uint32_t kernel, const struct gt_rec_shape *shape,
                                    uint64_t owner) {
    const uint64_t *grid = shape->grid, *block = shape->block;
    uint64_t first = gt_folded_product((grid[0] << 32 | grid[1]) ^ 0x9e3779b97f4a7c15U,
                                       (grid[2] << 32 | block[0]) ^ 0xbf58476d1ce4e5b9U);
    uint64_t second =
        gt_folded_product((block[1] << 32 | block[2]) ^ 0x94d049bb133111ebU,
                          (shape->dynamic_shared_bytes << 32 | kernel) ^ 0xd6e8feb86659fd93U);
    return ((first ^ second) + owner * 0xff51afd7ed558ccdU) | 1;
}
