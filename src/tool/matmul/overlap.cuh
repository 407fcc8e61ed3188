// Programmatic dependent launch, on Hopper: a kernel starts while the one before it still runs, and
// keeps memory busy through the gap between them. Until it has waited it only prefetches into L2,
// which is coherent, so the kernel before may even be writing the weights.
#pragma once

#include "tool/matmul/fragment.cuh"

// What the kernel before may write cannot be loaded as read-only: the assembler is free to move
// such loads ahead of the wait.
#if __CUDA_ARCH__ >= 900
#define ON_HOPPER(...) asm volatile(__VA_ARGS__)
#define LOAD_INPUT __ldca
#define LOAD_INPUT_PTX "ld.global"
constexpr int PREFETCH_THREADS = 32;
#else
#define ON_HOPPER(...)
#define LOAD_INPUT __ldg
#define LOAD_INPUT_PTX "ld.global.nc"
constexpr int PREFETCH_THREADS = 0;
#endif

DEVICE void wait_for_previous_kernel() {
    ON_HOPPER("griddepcontrol.wait;" ::: "memory");
}

// Call it only after that wait. At most two kernels then overlap, and each spreads evenly.
DEVICE void let_next_kernel_start() {
    ON_HOPPER("griddepcontrol.launch_dependents;" ::: "memory");
}

// The part of the weights that one step of prefetch() asks for.
struct byte_runs {
    uint32_t count, bytes;
    size_t pitch_bytes;
};

// Keeps two steps in flight. Asked for at once, they would fill the queues to memory, and the loads
// and stores of the running kernel would wait behind them. For one thread of a warp of its own.
DEVICE void prefetch(const gt_qmm_arguments &arguments, const uint8_t *from, uint32_t blocks,
                     byte_runs runs) {
    const uint32_t step = arguments.prefetch_step;
    const uint32_t step_bytes = step * GT_QMM_PANEL_STRIPS * arguments.matrix.block_bytes;
    [[maybe_unused]] const size_t last_word = (runs.count - 1) * runs.pitch_bytes + runs.bytes - 4;
#pragma unroll 1
    for (uint32_t block = 0; block + step <= min(blocks, arguments.prefetch_blocks);
         block += step, from += step_bytes) {
        if (block >= 2 * step) {
            uint32_t word = 0;
            ON_HOPPER("ld.relaxed.gpu.global.u32 %0, [%1];"
                      : "=r"(word)
                      : "l"(from - 2 * step_bytes + last_word)
                      : "memory");
            if (word == 1) // any use of the word waits for it
                __nanosleep(0);
        }
#pragma unroll 1
        for (uint32_t i = 0; i < runs.count; i++)
            ON_HOPPER(
                "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + i * runs.pitch_bytes),
                "r"(runs.bytes)
                : "memory");
    }
}
