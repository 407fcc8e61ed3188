// Cuts a process's run into steps, which are passes of its main loop, and sorts them into kinds.
// Only the order and the grids of the work decide, so a counted run gets the same as a timed one.
#pragma once

#include "tool/model/model.h"

enum gt_step_source {
    GT_STEPS_NONE,   // the process gave the GPU no work, or a ring has dropped every step
    GT_STEPS_MARKS,  // the program marked them
    GT_STEPS_ROUNDS, // they were found, and are whole rounds
    GT_STEPS_RUN,    // nothing repeats, so the run, less any warm-up, stands as one step
    GT_STEPS_WORK,   // they were found, and need not end in a wait
};

enum gt_phase { GT_PHASE_UNKNOWN, GT_PHASE_PREFILL, GT_PHASE_DECODE };

enum { GT_KIND_LIMIT = 48 };

// With no other sign of a new request, only a pause as long as the first is idle. Setting a request
// up takes no longer than the second.
enum { GT_LONG_PAUSE_NS = 500000000, GT_SET_UP_NS = 20000000 };

// Steps that do the same work at about the same size.
struct gt_kind {
    char *name;  // unique in its process: "prefill", "decode grid=8"
    char *label; // the name less what tells it from the same work at other sizes: "decode"
    enum gt_phase phase;
    size_t count;
    double log_blocks; // the mean of its steps'
    bool is_in_focus;
};

// Steps are in order and never overlap. Start-up, idle time and teardown lie outside them.
struct gt_step {
    int64_t start_ns, end_ns; // on the host
    int64_t mark_ns;          // when its mark or its framework's range began; or GT_UNKNOWN
    // A step is over once both the host and the GPU are done with it, and its wall time begins no
    // earlier than the end of all earlier work. So a host that runs ahead does not look fast.
    int64_t finish_ns, wall_ns; // wall_ns is GT_UNKNOWN where a bound has no time
    int64_t busy_ns;            // the GPU's share of wall_ns; GT_UNKNOWN unless is_timed
    // For an untimed step, the most that its commits took on the GPU; or GT_UNKNOWN. No verdict or
    // budget reads it. Unless is_bound_exact it may hold idle time, and be over wall_ns.
    int64_t gpu_bound_ns;

    uint32_t first_call, end_call; // its works run from gt_first_work of the one to the other's
    uint32_t first_wait, end_wait;
    uint32_t first_round, last_round; // from 1, as --capture counts them where there are no marks

    // As users count, from 1: among the marked steps, or else those of the most frequent loop.
    // 0 for any other.
    uint32_t number;
    gt_str mark;      // the name of its mark, where that says what kind it is; or 0
    float log_blocks; // its size: the mean log2 of its dispatches' blocks; 0 without grids
    uint8_t kind;
    uint8_t oddity; // 0 unless it joined its kind for being rare; then the same for steps alike

    bool is_whole : 1;          // neither warm-up nor cut short, so it stands for its kind
    bool is_steady : 1;         // it is whole and in the most frequent loop
    bool is_timed : 1;          // the GPU's times are known for its work
    bool is_bound_exact : 1;    // whole graphs or command buffers on one queue gave gpu_bound_ns
    bool follows_idle : 1;      // the program had nothing to do before it
    bool precedes_idle : 1;     // or after it; what it does only then takes none of its time
    bool gives_first_token : 1; // it is a prefill that ends a prompt
    bool may_hold_idle : 1;     // it ends in a pause that is more likely a stall
    bool lends_wait : 1;        // its first wait point counts for the step before
    bool comes_first : 1;       // steps like it came before any loop's
    bool borrows_wait : 1;      // the next step lends it one
};

struct gt_steps {
    struct gt_step *items;
    size_t count, capacity;
    GT_VEC(struct gt_kind) kinds;
    enum gt_step_source source;
    char *loop_name;           // what the kinds of the most frequent loop are called
    const char *marker;        // the pattern of the framework's marks that bound the steps, or NULL
    char *doubt;               // another reading that fits the work as well, or NULL
    size_t numbered_count;     // the highest number
    size_t round_count;        // in the whole run
    size_t rounds_per_step;    // for GT_STEPS_ROUNDS
    int64_t start_up_ns;       // for GT_STEPS_RUN: the loading that its time leaves out
    bool ends_in_loop;         // so steps that come first and come again open each request
    bool batches_continuously; // decode changes its size with no prefill between
    bool pauses_between; // most steps follow a pause, which may be the host's work or idle time
};

// Fills all but busy_ns, which a report adds (tool/analyse/report.h). `window` is the calls to look
// at, or NULL for all; the steps inside a window are those that the whole run has there.
void gt_steps_find(const struct gt_trace *trace, const struct gt_process *process,
                   const struct gt_call_range *window, struct gt_steps *steps);
void gt_steps_free(struct gt_steps *steps);

// Makes the steps that a user means by `wanted` the only numbered and steady ones: those of one
// kind, or of one label at all its sizes. Returns what they are called, or NULL where none fit.
const char *gt_steps_focus(struct gt_steps *steps, const char *wanted);

static inline size_t gt_kinds_in_focus(const struct gt_steps *steps) {
    size_t count = 0;
    GT_EACH (kind, &steps->kinds)
        count += kind->is_in_focus;
    return count;
}

// Fewer iterations do not tell where a loop's steps begin, or tell them from layers.
enum { GT_LOOP_MIN_COUNT = 4 };

static inline bool gt_steps_are_few(const struct gt_steps *steps) {
    return steps->source == GT_STEPS_RUN ||
           (steps->source != GT_STEPS_MARKS && !steps->marker && steps->count < GT_LOOP_MIN_COUNT);
}

// A last step that is not whole was cut short; any other is warm-up.
static inline bool gt_is_warm_up(const struct gt_steps *steps, const struct gt_step *step) {
    return !step->is_whole && step != GT_LAST(steps);
}

// From when a reading must begin to hold all of a step, with its mark.
int64_t gt_step_opening_ns(const struct gt_process *process, const struct gt_step *step);

// Whether it was issued while timing was on, and its times have not come.
bool gt_step_awaits_times(const struct gt_process *process, const struct gt_step *step);

// The step that holds a call, or NULL.
const struct gt_step *gt_step_holding(const struct gt_steps *steps, size_t call);

// The index of the first step whose number is at least `number`, or the count.
size_t gt_step_numbered(const struct gt_steps *steps, size_t number);

// GT_UNKNOWN for a counter that the source cannot tell. Takes time in proportion to the step.
void gt_step_count(const struct gt_process *process, const struct gt_step *step,
                   int64_t counters[GT_COUNTER_COUNT]);

// As JSON spells them. A phase that is not known is NULL.
const char *gt_step_source_name(enum gt_step_source source);
const char *gt_phase_name(enum gt_phase phase);
