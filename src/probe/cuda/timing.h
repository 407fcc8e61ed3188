// GPU times from CUPTI: starting it, switching it with each capture, and collecting from it.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// The program has started CUDA.
void gt_cuda_timing_prepare(void);

// The program wants CUPTI for itself.
void gt_cuda_timing_yield(void);

// As in gt_probe.
void gt_cuda_timing_changed(bool is_on);
void gt_cuda_timing_flush(bool may_wait);
void gt_cuda_timing_forked(void);

extern _Atomic uint64_t gt_cuda_recent_link; // relaxed: any recent value serves

// CUPTI's correlation ids wrap at 32 bits; a link is the nearest 64-bit number that ends in one.
static inline uint64_t gt_cuda_link(uint32_t correlation) {
    if (!correlation)
        return 0;
    uint64_t recent = atomic_load_explicit(&gt_cuda_recent_link, memory_order_relaxed);
    int32_t ahead = (int32_t)(correlation - (uint32_t)recent);
    uint64_t link = recent + (uint64_t)(int64_t)ahead;
    if (ahead > 1 << 24)
        atomic_store_explicit(&gt_cuda_recent_link, link, memory_order_relaxed);
    return link;
}
