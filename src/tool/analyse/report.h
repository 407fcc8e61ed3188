// Everything that gputally says about a trace. Outputs and budgets read this and compute nothing.
// What is not known is GT_UNKNOWN, or NAN for a double.
#pragma once

#include "tool/analyse/inspect/inspect.h"
#include "tool/analyse/roofline.h"
#include "tool/analyse/series.h"
#include "tool/analyse/steps/steps.h"
#include "tool/analyse/verdict.h"
#include "tool/base/error.h"
#include "tool/base/stats.h"

// All executions of one kernel, or of one kind of copy, fill, batch or pass.
struct gt_tally {
    enum gt_work_kind kind;
    gt_str symbol;           // as the source gave it: what gt_name_of_site returns
    gt_str shared_name;      // as in gt_kernel
    char *name, *short_name; // demangled and whole; for tables
    int64_t count, timed_count;
    int64_t estimated_count;                   // of those that were timed
    int64_t total_ns, mean_ns, min_ns, max_ns; // of those that were timed
    int64_t size_bytes;                        // moved by copies and fills
    double share; // of kernel_ns for a kernel, and of all work's time for the rest

    // In the main process's steady steps. The times come from those that were timed.
    double count_per_step; // the mean
    int64_t most_per_step; // in the worst one
    int64_t step_ns;       // the mean
    double step_error_ns;  // that mean's standard error
    double step_share;     // of a step's kernel time, or of its other work's

    // In the main process's steps of every kind, which leaves start-up out. Where only some steps
    // were timed, they stand for the others.
    int64_t run_ns;
    double run_count;
    double run_share;
    const struct gt_kind *main_kind; // in which it takes longest; NULL where it ran in no step

    // What every table ranks by and shows; see gt_ranking.
    int64_t ranked_ns;
    double ranked_share;

    struct gt_roofline roofline; // a kernel's
    double step_bytes;           // as step_ns is its time

    // A kernel whose launch shapes or specialisations differ severalfold in time has variants,
    // the slowest first, which add up to it. A variant's names say what sets it apart.
    const struct gt_tally *variants, *parent;
    size_t variant_count;
};

// What one tally does in a step of one kind, as in gt_tally.
struct gt_step_tally {
    const struct gt_tally *tally;
    double count_per_step;
    int64_t most_per_step, step_ns;
    double step_error_ns, share;
    struct gt_roofline roofline;
    double step_bytes, floor_ns; // the second is the least that step_ns could be
};

struct gt_step_tallies {
    struct gt_step_tally *items; // by time, then by count
    size_t count, capacity;
};

enum gt_group_kind { GT_BY_RANGE, GT_BY_OPERATOR, GT_BY_LABEL, GT_GROUP_KIND_COUNT };

// The work issued inside the ranges, operators or debug labels of one name. The innermost counts.
struct gt_group {
    char *name;
    int64_t count, total_ns; // pieces of work, and the time of those that were timed
    double share;            // of all work's time
    int64_t step_ns;         // in the main process's steady steps, as for a tally
    double step_share;
    double ranked_share; // as for a tally
    bool is_estimated;   // some of its time is
};

// The wait points of one API function, caller and line.
struct gt_wait_tally {
    gt_str name, caller; // the caller is 0 where unknown
    gt_stack stack;      // of one of them
    int64_t count, stalled_count, total_ns;
    double count_per_step; // in the main process's steady steps
    int64_t refill_ns;     // its share of the verdict's GT_PART_REFILL
    bool is_inferred;
};

// The steady ones among the chosen steps, or the whole ones of a kind. Where there are none, the
// others stand in for them.
struct gt_step_summary {
    size_t count, steady_count, timed_count;
    // More, of which a ring has left only totals. They are in `worst`, `least` and what is apart.
    size_t dropped_count, dropped_steady_count;
    int64_t median[GT_COUNTER_COUNT], worst[GT_COUNTER_COUNT];
    int64_t least[GT_COUNTER_COUNT];
    // The first step that reaches `worst`, by its number or its place in its kind; or 0.
    size_t worst_step[GT_COUNTER_COUNT];
    // wall_ns is over the timed steps where there are any; untimed_wall_ns is then over the rest.
    struct gt_distribution wall_ns, untimed_wall_ns, busy_ns, kernel_ns;
    struct gt_distribution gpu_bound_ns; // of the untimed steps that have one; see gt_step
    bool is_bound_exact;                 // in all of those
    int64_t apart_dispatches;            // outside every steady step
    struct gt_floor floor;
};

struct gt_kind_report {
    const struct gt_kind *kind;
    struct gt_step_summary summary;
    // Sums over its steps. Of a warm-up step's time only the GPU's counts; the rest is start-up.
    int64_t wall_ns, gpu_ns; // gpu_ns is of those that were timed
    struct gt_verdict verdict;
    struct gt_step_tallies kernels, other_work, variants;
};

struct gt_slow_step {
    const struct gt_step *step;
    size_t place;      // among the steps of its kind, from 1
    int64_t median_ns; // of its kind
    char *cause;       // what set it apart from that median
    gt_stack stack;    // where that was; or 0
};

struct gt_gpu {
    uint32_t device;
    int64_t dispatches, busy_ns;
    double busy_share; // of the timed steps' wall time
};

// Where a process's time went. Start-up, the kinds, idle and other time add up to wall_ns.
struct gt_run {
    int64_t wall_ns, start_up_ns, idle_ns, other_ns;
    int64_t warm_up_ns; // the GPU's time in warm-up steps, which is a part of their kinds'
    // From the first step to the last, the share of the GPU's time that lies in some step, and of
    // the dispatches.
    double coverage, dispatch_coverage;
    struct gt_verdict verdict; // on the steps of all kinds together; its times are sums
    bool is_scaled;            // timed steps stand for untimed ones in that
    struct gt_distribution first_token_ns, between_tokens_ns; // empty without prefill and decode
    GT_VEC(struct gt_slow_step) slowest;                      // by wall time
    GT_VEC(struct gt_gpu) gpus;                               // those that had work
};

// Work that was submitted and is not known to have finished, in the order of issue.
struct gt_pending {
    gt_str symbol;
    char *short_name;
    uint32_t queue;
    int64_t count;
};

struct gt_process_report {
    const struct gt_process *process;
    const char *focus;           // what its kinds that were asked for are called, or NULL
    struct gt_steps steps;       // all of them, whatever --steps chose
    size_t first_step, end_step; // the chosen ones, as indexes
    struct gt_step_summary summary;
    GT_VEC(struct gt_kind_report) kinds;         // those with a chosen step, by time
    GT_VEC(struct gt_kind_report) dropped_kinds; // those of which a ring has left only totals
    bool may_be_miscounted; // a ring has dropped some steps, and they were unlike or few at a time
    struct gt_run run;

    int64_t counters[GT_COUNTER_COUNT];
    int64_t timed_dispatches, kernel_ns, busy_ns;
    size_t pm_window_count, foreign_window_count; // the latter held other processes' work
    int64_t collective_ns; // a steady step's mean time in NCCL's or RCCL's kernels
    struct gt_verdict verdict;
    struct gt_memory *memory; // memory.h; NULL where no allocation was seen
    GT_VEC(struct gt_series) series;

    // Both are empty unless the process was cut short or hung.
    GT_VEC(const struct gt_wait *) unfinished_waits;
    GT_VEC(struct gt_pending) pending;
};

struct gt_report_flag { // something wrong with a hot kernel
    struct gt_kernel_flag flag;
    const struct gt_tally *tally; // NULL where the kernel ran outside the chosen steps
};

struct gt_warning {
    enum gt_note_kind kind;
    char *text;
};

// What the report leads with: its verdict, and the time by which its tables rank.
enum gt_ranking {
    GT_RANK_BY_TOTAL, // the whole trace, where there are no timed steps
    GT_RANK_BY_STEP,  // the median steady step
    GT_RANK_BY_RUN,   // the steps of all kinds, where that step does not show where the time goes
};

struct gt_report {
    const struct gt_trace *trace; // which must outlive the report
    bool is_complete;             // nothing at all was lost
    bool has_whole_counts;        // at worst, times or samples were lost
    bool is_empty;                // the GPU was given no work
    bool shows_no_work;           // it is empty, or the trace cannot tell what work there was
    bool has_chosen_steps;        // every figure covers only the steps that were asked for
    enum gt_ranking ranking;
    const char *focus; // the main process's
    GT_VEC(struct gt_warning) warnings;
    int64_t losses[GT_LOSS_KIND_COUNT];

    // Summed over the processes.
    int64_t counters[GT_COUNTER_COUNT];
    int64_t timed_dispatches, kernel_ns, busy_ns;

    GT_VEC(struct gt_tally) kernels;    // by time, then by count
    GT_VEC(struct gt_tally) other_work; // likewise
    // The same two, by ranked_ns.
    GT_VEC(const struct gt_tally *) ranked_kernels;
    GT_VEC(const struct gt_tally *) ranked_other_work;
    GT_VEC(struct gt_tally) variants; // of all kernels
    GT_VEC(struct gt_shape) shapes;   // by time; empty unless there is evidence, or on request
    bool has_evidence;                // of some kernel's bytes
    GT_VEC(struct gt_group) groups[GT_GROUP_KIND_COUNT];
    GT_VEC(struct gt_wait_tally) waits; // by time
    struct gt_profile *profile;         // profile.h; never NULL
    int64_t stall_count, stall_ns;      // of GT_RANGE_STALL

    struct gt_inspection inspection; // of every kernel that ran
    uint32_t *tally_of_inspected;    // for each of its kernels, an index in `kernels` or GT_NONE
    GT_VEC(struct gt_report_flag) flags; // the hottest first

    GT_VEC(struct gt_process_report) processes; // by rank, and otherwise as in the trace
    // The process whose steps and verdict stand for the run: the straggler, or else the one with
    // the most work. Never NULL: for a trace with no process it is a blank with no steps.
    const struct gt_process_report *main;
    const struct gt_process_report *straggler; // NULL where none stands out
    char *straggler_evidence;
};

// A zeroed struct asks for the defaults.
struct gt_report_options {
    uint64_t first_step, last_step; // from 1; 0 for the whole run
    // A kind's name, or a part of only one's. Its steps become the numbered and steady ones.
    const char *kind;
    bool lists_shapes; // even where there is no evidence of their bytes
};

// `options` may be NULL. Fails only where the trace lacks the chosen steps or kind.
int gt_report_new(const struct gt_trace *trace, const struct gt_report_options *options,
                  struct gt_report **report, struct gt_error *error);
void gt_report_free(struct gt_report *report);

// The kinds of both lists, by time; NULL past the last.
const struct gt_kind_report *gt_kind_at(const struct gt_process_report *result, size_t index);

// "kernel", "copy" and so on, as JSON spells them.
const char *gt_work_kind_name(enum gt_work_kind kind);

// A figure of a distribution in whole nanoseconds; GT_UNKNOWN for NAN.
int64_t gt_whole_ns(double time_ns);
