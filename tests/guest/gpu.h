// One GPU API in four calls. Any failure ends the program with status 1.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LAUNCH_LIMIT = 64 };

struct callback {
    void (*run)(void *data);
    void *data;
};

void gpu_open(void);
void gpu_close(void);

// Chooses the API's other callback: CUDA's stream callback, or Metal's event listener.
extern bool gpu_uses_other_callback;

extern uint64_t gpu_kernel_ns; // on the stand-in for CUDA

// One commit of one kernel, then the callbacks in order, where the API has callbacks. Launches are
// numbered from 1.
void gpu_launch(size_t number, const struct callback *callbacks, size_t callback_count);

bool gpu_poll(size_t number);
void gpu_wait(size_t number);

void must(bool holds, const char *what);
