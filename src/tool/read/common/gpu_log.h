// One process, as profilers built on CUPTI or ROCm's tracer log it: host calls, and GPU work that
// quotes their correlation ids. Add those in any order, and then finish. Any number may be
// GT_UNKNOWN.
#pragma once

#include "tool/read/common/join.h"

#define GT_STEP_PREFIX "ProfilerStep#"
#define GT_CALENDAR_LEAST_NS INT64_C(1000000000000000000) // in 2001; no uptime is that long

// The `begin` function fills it. An importer may push ranges and marks onto `process` itself.
struct gt_gpu_log {
    struct gt_trace *trace;
    struct gt_process *process;
    enum gt_api api;                  // from the calls' names, unless the importer knows it
    GT_VEC(int64_t) device_ids;       // the profiler's, for each of the process's devices
    GT_VEC(struct gt_api_site) sites; // of the calls
    GT_VEC(bool) is_polling;          // for each thread
    struct gt_map threads, devices, site_of_key; // each to an index plus one
    struct gt_intern queue_keys, kernel_keys;    // numbered as the process's are
    bool lacks_waits; // set by an importer whose profiler leaves out some calls that block
    bool has_calls, has_known_launches, has_unknown_runtime, lacks_kernels;
    bool has_whole_graphs; // timed as one piece, so that dispatches are unknown
    int64_t untimed_calls;
    struct gt_join_result join;
};

struct gt_logged_kernel {
    gt_str name;
    uint32_t queue;
    int64_t registers, shared_bytes, local_bytes;
};

// A number from a file as one of a kernel's facts.
static inline int64_t gt_kernel_fact(int64_t value, int64_t least) {
    return value >= least && value <= UINT32_MAX ? value : GT_UNKNOWN;
}

// The shared memory that CUDA keeps for itself in each block, by compute capability.
static inline uint32_t gt_reserved_shared_bytes(uint32_t major) {
    return major >= 8 ? 1024 : 0;
}

// Gives a device the file's number for it, or none where that cannot be one.
static inline void gt_number_device(struct gt_device *device, int64_t number) {
    device->has_number = number >= 0 && number < GT_NONE;
    device->number = device->has_number ? (uint32_t)number : 0;
}

// Less the ".kd" that ends the symbol of an AMD kernel's descriptor.
gt_str gt_kernel_name_of_symbol(struct gt_trace *trace, const char *symbol);

// Adds a process to the trace. Freeing the log leaves it there.
struct gt_gpu_log gt_log_begin(struct gt_trace *trace);
void gt_log_free(struct gt_gpu_log *log);

// Each returns an index in the process's table, and adds the item where it is new.
uint32_t gt_log_thread(struct gt_gpu_log *log, int64_t tid);
uint32_t gt_log_device(struct gt_gpu_log *log, int64_t id);
uint32_t gt_log_queue(struct gt_gpu_log *log, int64_t device_id, const char *noun, int64_t id);
uint32_t gt_log_kernel(struct gt_gpu_log *log, struct gt_logged_kernel kernel);

struct gt_logged_span {
    int64_t start_ns, duration_ns;
};

// The duration is unknown where either time is, or where it cannot be computed.
struct gt_logged_span gt_span_between(int64_t start_ns, int64_t end_ns);

static inline bool gt_span_is_sound(struct gt_logged_span span) {
    return span.start_ns >= -GT_TIME_MAX_NS && span.start_ns <= GT_TIME_MAX_NS &&
           span.duration_ns >= 0 && span.duration_ns <= GT_DURATION_MAX_NS;
}

// As the log keeps it. Profilers count their ids up from 1, so 32 bits tell them apart and keep
// their order.
uint32_t gt_narrow_correlation(int64_t correlation);

// A copy is named as in "Memcpy DtoH (Device -> Pageable)", which tells whether its call blocks.
void gt_log_add_work(struct gt_gpu_log *log, const struct gt_work_site *site,
                     struct gt_logged_span span, int64_t correlation);
void gt_log_add_call(struct gt_gpu_log *log, gt_str name, int64_t tid, struct gt_logged_span span,
                     int64_t correlation);

// PyTorch's step markers become marks, whichever profiler carried them.
void gt_log_add_range(struct gt_gpu_log *log, gt_str name, enum gt_range_kind kind, int64_t tid,
                      struct gt_logged_span span);

// Finishing has three stages, for an importer that adds to the process between them.
// The first puts the devices in the order of their ids (a negative one goes by its complement),
// names those that have no name, and leaves the process finished.
void gt_log_join(struct gt_gpu_log *log);
// `name` is what notes call the log; see gt_log_name.
void gt_log_count(struct gt_gpu_log *log, const char *name);
// `advice` is for a trace that has launches and no kernels.
void gt_log_note_gaps(const struct gt_gpu_log *log, const char *name, const char *advice);

// A new string: the file's name or, where it holds several processes, "process 51 in NAME". What a
// note says of one process, such as a count, is not true of the whole file.
char *gt_log_name(const struct gt_gpu_log *log, const char *file_name, bool is_one_of_several);

// All three, with the callers of waits. In a file that `is_cut_short`, gaps need no further note.
void gt_log_finish(struct gt_gpu_log *log, const char *name, bool is_cut_short, const char *advice);

// `damage` completes "NAME ...", and may be NULL for "is cut short".
void gt_note_cut_short(struct gt_trace *trace, const char *name, const char *damage);
void gt_note_damaged_events(struct gt_trace *trace, const char *name);
void gt_note_whole_graphs(struct gt_trace *trace, const char *name, const char *advice);

// The 3 of "rank3.json" or "trace-rank-3.sqlite"; GT_UNKNOWN for a name with none.
int64_t gt_rank_in_name(const char *path);
