// What the stand-in driver tells the stand-in CUPTI. Both are test doubles: they show that the
// probe's logic is right, not that it works on a GPU.
#pragma once

#include <stdint.h>

struct standin_work {
    const char *kernel; // NULL for a copy or fill
    uint64_t start_ns, end_ns, size_bytes;
    uint32_t correlation, device, stream, graph;
    int is_fill;
    const void *executable; // the launched graph
};

struct standin_logged { // a kernel, in the file STANDIN_PM_LOG
    uint64_t start_ns, end_ns, is_tick;
};

struct standin_tool {
    void (*on_call)(uint32_t correlation);
    void (*on_work)(const struct standin_work *work);
    void (*on_context_asked)(void); // as cuCtxGetCurrent returns
};

enum { STANDIN_REGISTERS = 16 };

// As CUPTI does, this waits for all the GPU's work and counts calls from 1 again. It ends the
// program where a stream is being captured, or where the tool goes while another thread is
// launching.
void standin_set_tool(const struct standin_tool *tool);
