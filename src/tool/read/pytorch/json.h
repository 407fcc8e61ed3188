// Streams a PyTorch profiler file as events, whatever its layout and key order.
#pragma once

#include "tool/base/vec.h"
#include "tool/read/common/input.h"

enum gt_pytorch_category {
    GT_PYTORCH_UNSTATED,
    GT_PYTORCH_UNUSED,
    GT_PYTORCH_SESSION, // the profiler's own span
    GT_PYTORCH_BACKWARD_LINK,
    GT_PYTORCH_OPERATOR,
    GT_PYTORCH_ANNOTATION,
    GT_PYTORCH_PYTHON,
    GT_PYTORCH_CALL,
    GT_PYTORCH_KERNEL,
    GT_PYTORCH_COPY,
    GT_PYTORCH_FILL,
};

// The numbers that are read, each GT_UNKNOWN where absent or unreadable.
enum gt_pytorch_field {
    GT_PYTORCH_START_NS,
    GT_PYTORCH_DURATION_NS,
    GT_PYTORCH_PID,
    GT_PYTORCH_TID,
    GT_PYTORCH_FLOW,
    GT_PYTORCH_CORRELATION,
    GT_PYTORCH_DEVICE,
    GT_PYTORCH_STREAM,
    GT_PYTORCH_BYTES,
    GT_PYTORCH_REGISTERS,
    GT_PYTORCH_SHARED_BYTES,
    GT_PYTORCH_RANK, // this and the next are added by a tool that merged several traces
    GT_PYTORCH_OWN_PID,
    GT_PYTORCH_DEVICE_TYPE, // this and the next three are a [memory] event's
    GT_PYTORCH_ADDRESS,
    GT_PYTORCH_ALLOCATED_BYTES,
    GT_PYTORCH_RESERVED_BYTES,
    GT_PYTORCH_GRID,                        // three
    GT_PYTORCH_BLOCK = GT_PYTORCH_GRID + 3, // three
    GT_PYTORCH_FIELD_COUNT = GT_PYTORCH_BLOCK + 3,
};

// The arguments that are read as text, each empty where absent.
enum gt_pytorch_argument {
    GT_PYTORCH_CALL_FROM,
    GT_PYTORCH_CALL_STACK,
    GT_PYTORCH_HIERARCHY,
    // Lists, with a comma after each value and a semicolon after each inner list: "2,3,;;".
    GT_PYTORCH_DIMENSIONS,
    GT_PYTORCH_STRIDES,
    GT_PYTORCH_TYPES,
    GT_PYTORCH_ARGUMENT_COUNT,
};

struct gt_pytorch_text {
    char *items; // followed by a NUL
    size_t count, capacity;
};

struct gt_pytorch_event {
    char phase; // 'X' for a span and 'M' for metadata
    enum gt_pytorch_category category;
    struct gt_pytorch_text name,
        given_name;                    // the second is what metadata calls a thread or process
    struct gt_pytorch_text rank_label; // what a tool that merged several traces put before the pid
    struct gt_pytorch_text arguments[GT_PYTORCH_ARGUMENT_COUNT]; // an empty one may have no NUL
    int64_t fields[GT_PYTORCH_FIELD_COUNT];
};

enum gt_pytorch_property {
    GT_PYTORCH_ID,
    GT_PYTORCH_MAJOR,
    GT_PYTORCH_MINOR,
    GT_PYTORCH_UNIT_COUNT,
    GT_PYTORCH_WARP_SIZE,
    GT_PYTORCH_UNIT_THREADS,
    GT_PYTORCH_UNIT_REGISTERS,
    GT_PYTORCH_BLOCK_REGISTERS,
    GT_PYTORCH_UNIT_SHARED_BYTES,
    GT_PYTORCH_PROPERTY_COUNT,
};

struct gt_pytorch_device {
    char name[128];
    int64_t properties[GT_PYTORCH_PROPERTY_COUNT]; // 0 where absent
};

// What the file says beside its events.
struct gt_pytorch_header {
    int64_t base_ns, rank, world_size;
    char host[256];
    GT_VEC(struct gt_pytorch_device) devices;
    bool is_cut_short;
    uint64_t harmless_faults, lossy_faults; // places where it was not valid JSON
};

typedef void gt_pytorch_sink(void *context, const struct gt_pytorch_event *event);

// Returns -ENOEXEC for JSON of another kind, and names that kind. The caller frees
// header->devices, after a failure too.
int gt_pytorch_parse(struct gt_input *input, gt_pytorch_sink *sink, void *context,
                     struct gt_pytorch_header *header, struct gt_error *error);
