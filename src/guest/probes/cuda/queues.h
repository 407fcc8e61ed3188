// The trace's ids for devices and streams.
#pragma once

#include "guest/recorder/hot.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

uint32_t gt_cuda_device_id(CUdevice device);

// `stream` is explicit (gt_cuda_hook_stream), and a call on it has just succeeded or is about to be
// made: the driver is asked about it.
uint32_t gt_cuda_queue_of_stream(CUstream stream);

// For CUPTI's records, whose stream numbers are the driver's.
uint32_t gt_cuda_queue_of_number(CUdevice device, uint32_t stream_number);

extern _Atomic int gt_cuda_open_capture_count; // on any stream

static inline bool gt_cuda_has_open_capture(void) {
    return atomic_load_explicit(&gt_cuda_open_capture_count, memory_order_relaxed) > 0;
}

bool gt_cuda_ask_if_capturing(CUstream stream);

// Whether work put on `stream` goes into a graph instead of running. Streams join a capture through
// events, so only the driver knows. The count spares every launch that question while none is open.
static inline bool gt_cuda_is_capturing(CUstream stream) {
    return GT_UNLIKELY(gt_cuda_has_open_capture()) && gt_cuda_ask_if_capturing(stream);
}

// Passes on the result of a call that begins a stream capture.
CUresult gt_cuda_capture_began(CUresult result);

// Whether it is the legacy stream, in a program that has used blocking ones. Whatever is put in it,
// even an event, then makes their later work wait for all their earlier work.
bool gt_cuda_joins_other_streams(CUstream stream);

bool gt_cuda_has_streams(void); // the program has used some

// Whether any stream of the current device has unfinished work.
bool gt_cuda_device_is_busy(void);

// Call before and after a context ends, and its streams with it.
void gt_cuda_forget_streams(void);
