// A 4-bit matrix product for CUDA, compute capability 8.0 and later. Link with -lgputally_qmm.
//
//     y[m,n] = sum over k of x[m,k] * (code[n,k] * scale[n,k/group] + bias[n,k/group])
//
// A weight is rounded at most once to the 16-bit type, and sums are kept in f32. In bf16, a scale
// must be below 2^43, and a weight or a result below 2^-78 loses precision. Every array is
// row-major, contiguous and in device memory. Calls use the thread's current CUDA context, only
// enqueue work on `stream` (a CUstream or cudaStream_t), allocate no device memory, may be captured
// in a graph, and are safe from any thread. They return zero or a negative errno.
#ifndef GPUTALLY_QMM_H
#define GPUTALLY_QMM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum gputally_qmm_type { GPUTALLY_QMM_F16 = 1, GPUTALLY_QMM_BF16 = 2 };

enum gputally_qmm_flags {
    // Use the kernels for compute capability 8.0, whatever the device.
    GPUTALLY_QMM_PORTABLE = 1,
    // On Hopper a call starts, and prefetches its weights, while the kernel before it in the stream
    // is still running. That changes no result. This turns it off, as for timing a kernel alone.
    GPUTALLY_QMM_NO_OVERLAP = 2,
};

struct gputally_qmm_weights {
    uint32_t size;  // sizeof(struct gputally_qmm_weights)
    uint32_t type;  // a gputally_qmm_type, of x, y, scales and biases alike
    uint32_t n, k;  // each below 2^31, and k a multiple of the group
    uint32_t group; // 32, 64 or 128
    void *packed;   // gputally_qmm_packed_bytes() bytes, aligned to 16
};

// The size of `packed`, or 0 where the shape is not valid.
size_t gputally_qmm_packed_bytes(const struct gputally_qmm_weights *weights);

// Fills `packed` from MLX's layout: codes as u32 [n, k/8] with the first in the low nibble, and
// scales and biases as [n, k/group]. The packed form may change between versions: do not store it.
int gputally_qmm_pack(const struct gputally_qmm_weights *weights, const void *codes,
                      const void *scales, const void *biases, void *stream);

// y [m, n] from x [m, k], which is aligned to 16 bytes.
int gputally_qmm(const struct gputally_qmm_weights *weights, const void *x, void *y, uint32_t m,
                 uint32_t flags, void *stream);

// Why this thread's latest failed call failed.
const char *gputally_qmm_error(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
