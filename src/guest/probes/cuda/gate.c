#include "guest/probes/cuda/gate.h"

#include "guest/probes/cuda/hook.h"

#include <unistd.h>

// In case CUPTI waits for a thread that is held, such as one of its own.
#define HOLD_LIMIT_NS UINT64_C(6000000000)

enum { PAUSE_US = 100 };

// Both are sequentially consistent: either a thread that enters sees the gate closed, or the one
// that closed it sees the count.
GT_HOT_DATA _Atomic unsigned gt_cuda_gate;
static _Atomic unsigned call_count;

void gt_cuda_gate_enter(void) {
    uint64_t deadline_ns = 0;
    for (call_count++; gt_cuda_gate & GT_CUDA_GATE_CLOSED; call_count++) {
        deadline_ns = deadline_ns ? deadline_ns : gt_now_ns() + HOLD_LIMIT_NS;
        if (gt_now_ns() >= deadline_ns)
            break;
        call_count--;
        usleep(PAUSE_US);
    }
    gt_cuda_thread.is_in_gate = true;
}

void gt_cuda_gate_leave(void) {
    gt_cuda_thread.is_in_gate = false;
    call_count--;
}

void gt_cuda_gate_count(bool is_on) {
    if (is_on)
        gt_cuda_gate |= GT_CUDA_GATE_COUNTS;
    else
        gt_cuda_gate &= ~(unsigned)GT_CUDA_GATE_COUNTS;
}

bool gt_cuda_gate_close(void) {
    return !(atomic_fetch_or(&gt_cuda_gate, GT_CUDA_GATE_CLOSED) & GT_CUDA_GATE_CLOSED);
}

void gt_cuda_gate_open(void) {
    gt_cuda_gate &= ~(unsigned)GT_CUDA_GATE_CLOSED;
}

bool gt_cuda_gate_is_empty(void) {
    return call_count == gt_cuda_thread.is_in_gate;
}
