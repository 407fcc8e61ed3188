// The one model of a run. Readers and importers fill it (tool/model/build.h); every analysis and
// output reads it. Times are nanoseconds on the process's host clock, and what is not known is
// GT_UNKNOWN. References between tables are indexes, GT_NONE where there is none.
#pragma once

#include "shared/format/records.h"
#include "tool/base/intern.h"
#include "tool/base/map.h"
#include "tool/base/units.h"
#include "tool/model/totals.h"
#include "tool/model/traits.h"

#include <stdbool.h>

#define GT_NONE UINT32_MAX

// A finished process keeps within these, so that sums and differences of its times cannot overflow.
#define GT_TIME_MAX_NS (INT64_C(1) << 61)           // either side of zero
#define GT_DURATION_MAX_NS ((INT64_C(1) << 48) - 1) // each; about three days
#define GT_DURATION_SUM_MAX_NS (INT64_C(1) << 55)   // of its calls, works, waits or ranges

typedef uint32_t gt_str; // a text in the trace's table; 0 is ""

typedef uint32_t gt_stack; // a frame in the trace's table, with all that called it; 0 is none

// It has no padding, so that it can be hashed. What is not known is 0.
struct gt_frame {
    gt_stack parent;
    uint32_t kind;         // gt_frame_kind
    gt_str function, file; // readable; a native frame with no line has its library for a file
    uint32_t line;
    gt_str module_class, module_name; // as in gt_rec_stack
    uint32_t is_framework;            // its code is neither the user's nor the model's
};

// What a host does, beyond the line that it is on.
enum gt_activity {
    GT_ACTIVITY_CODE,
    GT_ACTIVITY_COLLECTION,
    GT_ACTIVITY_DATA_LOADING,
    GT_ACTIVITY_COMPILING,
    GT_ACTIVITY_COUNT,
};

// What follows from all of a stack's frames; see tool/model/stacks.h.
struct gt_stack_facts {
    gt_stack place;     // the frame that a user would look for
    gt_stack module;    // the frame that entered the innermost module; or 0
    gt_str module_path; // "model.layers.3.mlp"; "" for the outermost
    gt_str model;       // the outermost module's class
    enum gt_activity activity;
    uint32_t depth;
};

struct gt_thread {
    int64_t tid;
    gt_str name;
};

// The kinds of arithmetic whose peak rates are measured.
enum gt_peak { GT_PEAK_NONE, GT_PEAK_F32, GT_PEAK_MATRIX, GT_PEAK_COUNT };

struct gt_ceilings { // as in gt_rec_ceilings; 0 where not measured
    double bytes_per_ns, flops_per_ns[GT_PEAK_COUNT];
    int64_t measured_unix_s;
    bool is_borrowed; // from this machine's device of the same name, since the trace had none
};

struct gt_device {
    enum gt_api api;
    gt_str name;
    bool has_number; // another profiler's file gave it one; see gt_device_number
    uint32_t number;
    // As in gt_rec_device; 0 where unknown.
    uint32_t architecture, unit_count, warp_size, max_threads, max_blocks, registers;
    uint32_t shared_bytes, reserved_shared_bytes;
    uint32_t cache_bytes; // the whole device's last level
    struct gt_ceilings ceilings;
};

struct gt_queue {
    uint32_t device;
    gt_str name;
    bool is_unordered; // it may stand for several streams, so its work may end in any order
};

// One compiled kernel. Several may share a name; reports group them by it.
struct gt_kernel {
    gt_str name; // as the source gave it, mangled or not
    uint32_t device;
    uint64_t module, identity; // as in gt_rec_kernel
    gt_str shared_name; // the source's name, where `name` adds the identity's digits to it; or 0
    int64_t facts[GT_FACT_COUNT];
};

struct gt_statistic { // a GT_FACT_OTHER
    uint32_t kernel;
    gt_str name;
    int64_t value;
};

// The evidence for a kernel's bytes, from the weakest to the best.
enum gt_roof_basis {
    GT_ROOF_BASIS_NONE,
    GT_ROOF_BASIS_BINDINGS,
    GT_ROOF_BASIS_SHAPES,
    GT_ROOF_BASIS_COUNTERS,
    GT_ROOF_BASIS_COUNT,
};

// What one dispatch moves and computes; see tool/model/demand.h. It has no padding, so that it can
// be hashed.
struct gt_demand {
    int64_t least_bytes, most_bytes;
    int64_t flops;  // or GT_UNKNOWN
    uint32_t basis; // gt_roof_basis
    uint32_t peak;  // the gt_peak that bounds its arithmetic
    gt_str problem; // "4096x1024x2816 bf16"; or 0
    uint32_t unused;
};

// All that pieces of work have in common, stored once. It has no padding, so that it can be hashed.
struct gt_work_site {
    uint32_t kind;   // gt_work_kind
    uint32_t kernel; // for GT_WORK_KERNEL
    gt_str name;     // for the other kinds
    gt_str label;    // the debug label around it in its command buffer
    uint32_t queue;
    uint32_t grid[3], block[3], dynamic_shared_bytes; // 0 where unknown
    gt_stack stack;  // where it was launched, or put into its graph or command buffer
    uint32_t demand; // a number among the process's demands plus one; or 0
    uint64_t size_bytes;
};

// One execution on the GPU. It and gt_call take 24 bytes each, which is what bounds a report's
// memory. A kernel that started under its predecessor has only the time from that one's end, which
// is what it adds to the stream; gt_raw_work has its whole span.
struct gt_work {
    int64_t start_ns; // GT_UNKNOWN where it was not timed
    uint64_t duration_ns : 48;
    uint64_t estimate : 2; // gt_estimate flags; they mean nothing where it was not timed
    uint32_t site, call;
};

struct gt_call_site {
    uint32_t kind; // gt_call_kind
    uint32_t thread;
    gt_str name;
    gt_stack stack;
};

struct gt_call {
    int64_t start_ns; // without GT_CALL_HOST_TIMED, good only for ordering
    uint64_t duration_ns : 48, flags : 16;
    uint32_t site, first_work;
};

struct gt_wait { // a wait point
    int64_t start_ns, duration_ns;
    uint32_t flags; // gt_wait_flag
    uint32_t thread, queue;
    gt_str name;
    gt_str caller; // the nearest function outside the GPU runtime, readable; or the operator
    gt_stack stack;
};

struct gt_range { // as gt_range_of gives it
    int64_t start_ns, duration_ns;
    uint32_t thread;
    gt_str name;
    enum gt_range_kind kind;
    gt_stack stack; // a driver's range's
};

// All that ranges have in common, stored once. Few last a second, so whole seconds are here too.
// It has no padding, so that it can be hashed.
struct gt_range_site {
    uint32_t thread;
    gt_str name;
    uint32_t kind; // gt_range_kind
    gt_stack stack;
    uint32_t duration_s;
};

// It takes 16 bytes, since an import may have several for each dispatch.
struct gt_stored_range {
    int64_t start_ns;
    int32_t rest_ns; // of its duration; negative where a reader has yet to find its end
    uint32_t site;
};

struct gt_host_sample { // where a thread was, in a stretch with no GPU call
    int64_t time_ns;
    uint32_t thread;
    gt_stack stack;
};

struct gt_gpu_bound { // as in gt_rec_bound
    int64_t time_ns, duration_ns;
    uint32_t queue, commit_count;
    bool is_exact;
};

struct gt_pm_sample { // as in gt_rec_pm_sample
    int64_t time_ns;
    int32_t duration_ns;
    uint32_t device;
    double dram_bytes;
    float tensor, instructions; // shares of the peak
};

// One may be older than its process, where that is a capture.
struct gt_allocation {
    int64_t start_ns, end_ns; // the end is GT_UNKNOWN where it was never released
    int64_t size_bytes;
    enum gt_memory_kind kind;
    enum gt_memory_role role;
    uint32_t device;
    gt_str name; // the API function
    gt_stack stack;
};

struct gt_mark { // the start of a step
    int64_t start_ns;
    int64_t end_ns; // GT_UNKNOWN where only the next mark ends it
    gt_str name;    // of its kind of step; 0 where it has none
};

struct gt_capture { // a stretch in which timing was on
    int64_t start_ns, end_ns;
    bool is_sampled; // its times are disturbed by program-counter sampling
};

struct gt_instruction {
    uint64_t module;
    gt_str function, file, text;
    uint32_t offset, line;
    bool is_spill;
};

struct gt_sample {
    uint64_t module, count;
    gt_str function, reason;
    uint32_t offset;
};

struct gt_source_file {
    gt_str path;
    uint64_t size_bytes, hash;
};

struct gt_process {
    int64_t pid, rank; // rank is GT_UNKNOWN outside a distributed job
    gt_str host, program;
    uint32_t file; // which of those that were loaded it came from
    int64_t start_ns, end_ns;
    int64_t unix_offset_ns; // added to a time, gives the calendar's
    bool is_count_only;     // no times were asked for
    bool counts_late;       // some dispatches show only in their times
    bool is_excerpt;        // the events are one capture cut from a longer run
    bool is_recent;         // an excerpt that is the last part of its run, and no capture
    bool was_cut_short;     // killed, or still running
    bool is_running;        // it was, when its recording was read
    bool goes_on;           // after its events, whether or not they are a whole trace
    bool lacks_allocations; // some were lost or not seen, so no figure of memory is known
    bool lacks_kernels;     // they were not traced, so the GPU may have worked where it seems idle

    // The whole run's counters. They exceed the events' where records were lost or left out.
    // GT_UNKNOWN where the source cannot tell, and then no step knows that counter either.
    int64_t totals[GT_COUNTER_COUNT];
    uint64_t losses[GT_LOSS_KIND_COUNT];
    uint32_t loss_causes;      // of lost records: a bit for each gt_loss_cause; 0 where unknown
    int64_t profiler_ns;       // host time that the probes measured in their own work
    struct gt_totals *earlier; // of what a ring dropped before these events; or NULL

    GT_VEC(struct gt_thread) threads;
    GT_VEC(struct gt_device) devices;
    GT_VEC(struct gt_queue) queues;
    GT_VEC(struct gt_kernel) kernels;
    GT_VEC(struct gt_statistic) statistics;
    struct gt_intern work_sites, call_sites, range_sites, demands;

    GT_VEC(struct gt_call) calls;          // by start
    GT_VEC(struct gt_work) works;          // by call, and within a call in the order of issue
    GT_VEC(struct gt_wait) waits;          // by start
    GT_VEC(struct gt_stored_range) ranges; // by start, the outer one first
    GT_VEC(struct gt_mark) marks;          // by start
    GT_VEC(struct gt_capture) captures;
    GT_VEC(struct gt_host_sample) host_samples; // by time
    GT_VEC(struct gt_allocation) allocations;   // by start
    GT_VEC(struct gt_gpu_bound) bounds;         // by time
    GT_VEC(struct gt_pm_sample) pm_samples;     // by time
    uint32_t *leads_ns; // how long before its start_ns each work began; NULL where none did
    size_t lead_count;

    GT_VEC(struct gt_instruction) instructions;
    GT_VEC(struct gt_sample) samples;
    GT_VEC(struct gt_source_file) source_files;
};

struct gt_note {
    enum gt_note_kind kind;
    gt_str text;
};

struct gt_neighbour { // another program's use of the GPU during the trace
    int64_t pid, interval_count, busy_ns;
    gt_str name;
};

struct gt_trace {
    const struct gt_source *source;
    gt_str command;
    int64_t exit_status;   // 128 + the signal where one ended the program
    bool has_several_runs; // its processes are not those of one job
    struct gt_intern strings;
    struct gt_intern frames;                   // a parent comes before what it called
    GT_VEC(struct gt_stack_facts) stack_facts; // for each of them
    struct gt_map file_of_ending;              // tells namesakes apart, for gt_frame_location
    GT_VEC(struct gt_process *) processes;
    GT_VEC(struct gt_note) notes;
    GT_VEC(struct gt_neighbour) neighbours;
};

static inline const char *gt_text_of(const struct gt_trace *trace, gt_str text) {
    return gt_intern_data(&trace->strings, text);
}

static inline const struct gt_work_site *gt_site_of_work(const struct gt_process *process,
                                                         const struct gt_work *work) {
    return gt_intern_data(&process->work_sites, work->site);
}

static inline const struct gt_call_site *gt_site_of_call(const struct gt_process *process,
                                                         const struct gt_call *call) {
    return gt_intern_data(&process->call_sites, call->site);
}

static inline struct gt_range gt_range_of(const struct gt_process *process,
                                          const struct gt_stored_range *stored) {
    const struct gt_range_site *site = gt_intern_data(&process->range_sites, stored->site);
    int64_t duration_ns =
        stored->rest_ns < 0 ? GT_UNKNOWN : site->duration_s * GT_SECOND_NS + stored->rest_ns;
    return (struct gt_range){
        stored->start_ns, duration_ns, site->thread, site->name, (enum gt_range_kind)site->kind,
        site->stack};
}

// The kernel's name, or that of the copy, fill, batch or pass.
static inline gt_str gt_name_of_site(const struct gt_process *process,
                                     const struct gt_work_site *site) {
    return site->kind == GT_WORK_KERNEL ? process->kernels.items[site->kernel].name : site->name;
}

static inline gt_str gt_given_name(const struct gt_kernel *kernel) {
    return kernel->shared_name ? kernel->shared_name : kernel->name;
}

static inline gt_str gt_name_of_total(const struct gt_process *process,
                                      const struct gt_work_total *work) {
    return work->kernel == GT_NONE ? (gt_str)work->sums.name
                                   : process->kernels.items[work->kernel].name;
}

// One of its waits, with no time.
static inline struct gt_wait gt_wait_of_total(const struct gt_wait_total *total) {
    return (struct gt_wait){.name = (gt_str)total->sums.name,
                            .caller = (gt_str)total->sums.caller,
                            .stack = total->stack};
}

// Whether steps came before the process's events, so that its first ones are no warm-up.
static inline bool gt_resumes_steps(const struct gt_process *process) {
    return process->earlier ? process->earlier->kinds.count : process->is_recent;
}

static inline bool gt_begins_at_step(const struct gt_process *process) {
    return process->earlier && process->earlier->run.flags & GT_TOTALS_AT_STEP;
}

static inline bool gt_follows_marks(const struct gt_process *process) {
    return process->earlier && process->earlier->run.flags & GT_TOTALS_MARKED;
}

static inline bool gt_begins_between_steps(const struct gt_process *process) {
    return gt_begins_at_step(process) && gt_resumes_steps(process);
}

// Call `index` issued the works from gt_first_work(index) up to gt_first_work(index + 1).
static inline size_t gt_first_work(const struct gt_process *process, size_t index) {
    return index < process->calls.count ? process->calls.items[index].first_work
                                        : process->works.count;
}

static inline bool gt_is_driver_range(enum gt_range_kind kind) {
    return kind == GT_RANGE_ALLOCATION || kind == GT_RANGE_LOADING || kind == GT_RANGE_STALL;
}

static inline bool gt_work_is_timed(const struct gt_work *work) {
    return work->start_ns != GT_UNKNOWN;
}

static inline bool gt_work_is_estimated(const struct gt_work *work) {
    return work->estimate && gt_work_is_timed(work);
}

static inline int64_t gt_work_end_ns(const struct gt_work *work) {
    return work->start_ns + (int64_t)work->duration_ns;
}

// An untimed call's start is only the latest time that its thread had seen.
static inline bool gt_call_has_time(const struct gt_process *process, const struct gt_call *call) {
    return call->flags & GT_CALL_HOST_TIMED ||
           gt_site_of_call(process, call)->kind == GT_CALL_UNSEEN;
}

// In its grid; 1 where that is unknown.
static inline double gt_blocks_of(const struct gt_work_site *site) {
    return (double)GT_MAX(site->grid[0], 1U) * GT_MAX(site->grid[1], 1U) *
           GT_MAX(site->grid[2], 1U);
}

struct gt_call_range {
    uint32_t first, end;
};

// The first call that starts at or after a time, and the first such wait and range.
uint32_t gt_call_from(const struct gt_process *process, int64_t time_ns);
uint32_t gt_wait_from(const struct gt_process *process, int64_t time_ns);
uint32_t gt_range_from(const struct gt_process *process, int64_t time_ns);

// A work with the span that the source gave, for timelines and exports.
static inline struct gt_work gt_raw_work(const struct gt_process *process, size_t index) {
    struct gt_work work = process->works.items[index];
    if (index < process->lead_count) {
        work.start_ns -= process->leads_ns[index];
        work.duration_ns += process->leads_ns[index];
    }
    return work;
}

// "dispatches", "commits" and so on, as JSON and budgets spell them.
const char *gt_counter_name(enum gt_counter counter);

// Such as "a full disk and --max-size", for a set of gt_loss_cause bits. The caller frees it.
char *gt_loss_causes_text(uint32_t causes);

// GT_NONE where the queue is unknown.
static inline uint32_t gt_device_of_queue(const struct gt_process *process, uint32_t queue) {
    return queue < process->queues.count ? process->queues.items[queue].device : GT_NONE;
}

// What a reader knows a device by: its number in an imported file, or else its index.
uint32_t gt_device_number(const struct gt_process *process, uint32_t device);

// Those of the process's first device.
const struct gt_api_traits *gt_process_traits(const struct gt_process *process);

_Static_assert(sizeof(struct gt_work) == 24 && sizeof(struct gt_call) == 24, "see gt_work");
_Static_assert(sizeof(struct gt_stored_range) == 16, "see gt_stored_range");
_Static_assert(sizeof(struct gt_work_site) == 64, "a site has no padding");
