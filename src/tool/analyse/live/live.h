// What is known of a running process, gathered from reports on overlapping windows of its
// recording. Each step and wait counts once, and the memory taken has a fixed bound.
// What is not known is GT_UNKNOWN, or NAN for a double.
#pragma once

#include "tool/analyse/report.h"
#include "tool/base/map.h"

#define GT_RECENT_NS (10 * GT_SECOND_NS) // what "recent" covers

enum {
    GT_LIVE_KIND_LIMIT = 24, // with the last, "other", which takes what finds no room
    GT_LIVE_WAIT_LIMIT = 32, // likewise
    GT_LIVE_KERNEL_LIMIT = 20,
    GT_BUCKET_COUNT = 36,
    GT_HISTORY_SLOTS = 40,
};

// The upper edge of a histogram's bucket: 1, 1.5, 2, 3, 5 and 7 in each decade from 100 µs.
int64_t gt_bucket_edge_ns(int bucket);

enum gt_basis { GT_BASIS_TIMED, GT_BASIS_BOUND, GT_BASIS_COUNT };

// The GPU's share of some steps' time.
struct gt_gpu_share {
    double share;
    bool is_bound;     // it is at most this
    bool is_estimated; // some of the steps stand for the others
};

// Some steps or waits of the recent window.
struct gt_recent {
    int64_t count;
    double per_second, time_share;
    struct gt_distribution wall_ns;
    int64_t dispatches, wait_points; // a step's medians
    struct gt_gpu_share gpu;
    int64_t history_ns[GT_HISTORY_SLOTS]; // the longest in each part of the window; 0 for none
};

// What a kind of step and a place of waiting share. One whose name is NULL is unused.
struct gt_live_row {
    char *name;
    int64_t count, total_ns; // since the watcher began; the time is of those that have one
    int64_t last_ns;
    struct gt_recent recent;
};

struct gt_live_kind {
    struct gt_live_row row;
    enum gt_phase phase;
    int64_t buckets[GT_BUCKET_COUNT + 1]; // of steps with a time; the last has no upper edge
    int64_t busy_ns[GT_BASIS_COUNT], covered_ns[GT_BASIS_COUNT]; // and those steps' wall time

    // How it is recognised in the next window.
    char *label;
    bool is_marked;
    struct gt_map shapes; // its fingerprint
};

struct gt_live_wait {
    struct gt_live_row row; // its name is the API function
    char *place;            // "decode.py:31 in sample"; or ""
};

struct gt_live_kernel {
    char *name, *short_name;
    int64_t count, total_ns;
    double share; // of all timed work
    bool is_estimated;
};

// The latest run of timed steps, or the recent part of one that goes on.
struct gt_live_capture {
    int64_t step_count, start_ns, end_ns;
    GT_VEC(struct gt_live_kernel) hot; // the hottest first

    bool is_open, is_stale; // the last step was one of its; `hot` lacks some of them
    int64_t total_ns;
    struct gt_intern symbols;
    GT_VEC(struct gt_live_kernel) sums; // for each of those, with no names
};

struct gt_live_memory {
    uint32_t device; // GT_NONE where unknown
    bool is_host;
    int64_t bytes, peak_bytes;
};

struct gt_live_event { // a step or a wait
    int64_t end_ns, wall_ns, busy_ns;
    uint32_t dispatches, wait_points;
    uint8_t row, basis;
};

struct gt_live_events {
    struct gt_live_event *items;
    size_t count, capacity;
    int64_t since_ns; // it holds all that ended later
};

struct gt_live_reading {
    int64_t time_ns, counters[GT_COUNTER_COUNT];
};

// A zeroed struct, with what its owner fills in, is one of which nothing is known yet.
struct gt_live {
    // Filled in by its owner.
    int64_t pid, rank, start_ns;
    char program[256];
    bool has_recording; // otherwise there are only counters
    int64_t losses[GT_LOSS_KIND_COUNT];
    struct gt_error error; // why its recording cannot be read; or empty

    int64_t now_ns, counters[GT_COUNTER_COUNT];
    double per_second[GT_COUNTER_COUNT];
    struct gt_live_kind kinds[GT_LIVE_KIND_LIMIT];
    struct gt_live_wait waits[GT_LIVE_WAIT_LIMIT];
    struct gt_recent steps; // of all kinds
    int64_t recent_ns;      // how long the recent window is so far
    int64_t missed_ns;      // of the run, between windows that did not meet
    struct gt_live_capture capture;
    GT_VEC(struct gt_live_memory) memory;
    char device[64];          // the first one's name
    int64_t waiting_since_ns; // the start of a wait that has lasted a second and goes on; or 0

    // Private.
    int64_t context_ns, read_dispatches;
    int64_t counted_ns,
        counted_calls;           // the last counted call's time, and its place among its equals
    int64_t read_ns, changed_ns; // the last window's time, and that of the last new work
    int64_t steps_until_ns, waits_until_ns, recent_until_ns;
    bool has_unsettled;
    struct gt_live_events step_events, wait_events;
    GT_VEC(struct gt_live_reading) readings;
};

// All the processes that are watched.
struct gt_watched {
    GT_VEC(struct gt_live *) processes; // by rank, and then by id
    size_t unstarted_count;             // have gputally inside, and have not used the GPU
    size_t unwatched_count;             // are beyond the limit
};

// A sample is gt_live_count, then gt_live_add where a window was read, then gt_live_summarise.
void gt_live_count(struct gt_live *live, const int64_t counters[GT_COUNTER_COUNT], int64_t now_ns);

// Whether a window read now could hold anything new.
bool gt_live_wants_window(const struct gt_live *live);

// Whether so much is new that to put it off would only make the window large.
bool gt_live_has_backlog(const struct gt_live *live);

// Where it should begin: some way before the new steps, for the finder's sake, unless that is too
// much to hold. 0 for the whole run.
int64_t gt_live_window_start_ns(const struct gt_live *live);

// Takes what is new in the report's main process.
void gt_live_add(struct gt_live *live, const struct gt_report *report);
void gt_live_summarise(struct gt_live *live);

// Takes only the hot kernels, from a capture of the process.
void gt_live_add_capture(struct gt_live *live, const struct gt_trace *trace,
                         const struct gt_process_report *result);

void gt_live_free(struct gt_live *live); // but not the struct

// The rows in use, by their share of recent time and then by their total. Each returns how many.
size_t gt_live_rank_kinds(const struct gt_live *live,
                          const struct gt_live_kind *ranked[GT_LIVE_KIND_LIMIT]);
size_t gt_live_rank_waits(const struct gt_live *live,
                          const struct gt_live_wait *ranked[GT_LIVE_WAIT_LIMIT]);

// Sums the counters, and returns the process with the most dispatches; or NULL.
const struct gt_live *gt_watched_sum(const struct gt_watched *watched,
                                     int64_t counters[GT_COUNTER_COUNT]);
