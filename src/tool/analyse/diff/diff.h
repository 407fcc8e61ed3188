// What changed from one run, or set of runs, to another. Steps compare only with steps of their
// own kind and size, so a change of traffic is no change of speed. What is not known is NAN.
#pragma once

#include "tool/analyse/profile.h"

#include <math.h>

enum { GT_A, GT_B, GT_SIDE_COUNT };

enum gt_outcome {
    GT_OUTCOME_UNKNOWN, // a time is missing, or the steps do not compare
    GT_OUTCOME_SAME,    // within the noise
    GT_OUTCOME_FASTER,
    GT_OUTCOME_SLOWER,
    GT_OUTCOME_ADDED, // the last two are for kernels, code and kinds
    GT_OUTCOME_REMOVED,
};

struct gt_kernel_change {
    const struct gt_tally *a, *b; // one is NULL where the kernel was added or removed
    const char *short_name;
    enum gt_outcome outcome;
    double a_count, b_count;     // a step
    int64_t a_ns, b_ns;          // a step; 0 where absent, GT_UNKNOWN where not timed
    double bytes[GT_SIDE_COUNT]; // in a mean step of each side's first run; NAN where absent too
};

struct gt_kernel_changes {
    struct gt_kernel_change *items; // the largest change of time first
    size_t count, capacity;
};

enum gt_code_view { GT_CODE_LINES, GT_CODE_MODULES, GT_CODE_VIEW_COUNT };

struct gt_code_place {
    const struct gt_trace *trace; // NULL where the side never came there
    gt_stack stack;               // one of those that it stands for
};

// A line with its activity, or the modules at one path.
struct gt_code_change {
    uint32_t number; // the same in each kind
    struct gt_code_place places[GT_SIDE_COUNT];
    struct gt_amounts amounts[GT_SIDE_COUNT]; // in a mean step
    double gpu_change_ns, host_change_ns;     // B's less A's; 0 where that is within the noise
    enum gt_outcome outcome;
    bool has_other_waits;
    bool has_changed; // in its time or its counts
};

struct gt_code_changes {
    struct gt_code_change *items; // those that changed first, by how much
    size_t count, capacity;
};

// B's, or else A's.
static inline struct gt_code_place gt_latest_place(const struct gt_code_change *change) {
    return change->places[change->places[GT_B].trace ? GT_B : GT_A];
}

static inline enum gt_activity gt_code_activity(const struct gt_code_change *line) {
    struct gt_code_place place = gt_latest_place(line);
    return gt_facts_of(place.trace, place.stack)->activity;
}

static inline double gt_sure_change_ns(const struct gt_code_change *change) {
    return change->gpu_change_ns + change->host_change_ns;
}

// One side's time per step, at a mix of kinds and sizes that is the same for both sides.
struct gt_step_time {
    size_t step_count; // that it rests on
    double median_ns, mean_ns, busy_ns;
    double fast_ns;         // under which the fastest tenth of the steps lie
    double low_ns, high_ns; // median_ns's 95% interval
};

struct gt_time_change {
    enum gt_outcome outcome;
    struct gt_step_time sides[GT_SIDE_COUNT];
    double speedup;                   // A's median_ns over B's
    double speedup_low, speedup_high; // what the noise between steps, or between runs, allows
    double threshold;                 // the least change, as a share, that counts
    bool has_run_spread;              // the noise is that between runs
};

// Why a kind is left out of the overall figure. Those that have times go from the least unfair.
enum gt_exclusion {
    GT_INCLUDED,
    GT_ONE_SIDE_ONLY,
    GT_FEW_STEPS,    // one or two on a side, against many on the other
    GT_OTHER_SIZES,  // no size of it ran on both sides
    GT_WARM_UP_ONLY, // a side has no whole step of it
    GT_NO_TIMES,
};

struct gt_kind_side {
    const struct gt_kind_report *kind;  // in the first run that has it; NULL where none does
    size_t step_count;                  // in all the side's runs
    double step_share, time_share;      // of the side's steps, and of their time
    int64_t counters[GT_COUNTER_COUNT]; // medians, at the size that the sides share most
};

struct gt_kind_change {
    char *name; // unique in the diff: A's name for it, unless only B has it or knows its phase
    struct gt_kind_side sides[GT_SIDE_COUNT];
    enum gt_exclusion exclusion;
    double weight;     // its share of the steps in the fixed mix
    size_t size_count; // the sizes that both sides ran; 0 where they share none
    double size_ratio; // B's blocks over A's, in the kernels that both run
    struct gt_time_change time;
    struct gt_kernel_changes kernels;
    struct gt_code_changes code[GT_CODE_VIEW_COUNT];
};

struct gt_mix_change {
    bool has_changed;
    double moved_share; // of the steps, which would have to be of another kind for equal mixes
    double speedup; // what the mix alone does to the time per step; above 1 where B's is lighter
};

struct gt_runs { // of one side; at least one
    const struct gt_report *const *items;
    size_t count;
};

struct gt_diff {
    const struct gt_report *a, *b; // each side's first run that has work
    size_t places[GT_SIDE_COUNT];  // of those two among their sides' runs
    size_t run_counts[GT_SIDE_COUNT];
    bool is_complete;   // every run is
    bool is_related;    // the sides have a kernel in common
    char *summary;      // a few sentences
    char *code_summary; // the lines behind that; or NULL

    struct gt_time_change time; // over the kinds that are included
    struct gt_mix_change mix;
    GT_VEC(struct gt_kind_change) kinds;             // by their share of the time
    struct gt_kernel_changes kernels;                // in a step of the most frequent loop
    struct gt_code_changes code[GT_CODE_VIEW_COUNT]; // at the fixed mix
    GT_VEC(char *) warnings; // about the comparison; each report has its own
};

// The reports must outlive the diff. Of one that has a focus, only those kinds are compared.
// `threshold` is a share, or NAN for one that suits the runs.
struct gt_diff *gt_diff_new(struct gt_runs a, struct gt_runs b, double threshold);
void gt_diff_free(struct gt_diff *diff);

// Finds the kind that either side calls `name`, or else the only one whose name holds it. Sets
// `kinds`, A's runs first, to what it is in each run, or to NULL. Fails unless both sides have it.
int gt_diff_find_kind(struct gt_runs a, struct gt_runs b, const char *name,
                      const struct gt_kind **kinds, struct gt_error *error);

// As JSON spells them; NULL for GT_OUTCOME_UNKNOWN and GT_INCLUDED.
const char *gt_outcome_name(enum gt_outcome outcome);
const char *gt_exclusion_name(enum gt_exclusion exclusion);

// The outcome's name, or "more" or "fewer" where the kernel's count moved: one that runs more often
// takes more of a step without being any slower.
const char *gt_kernel_change_word(const struct gt_kernel_change *change);

const char *gt_code_change_word(const struct gt_code_change *change);

// Of the innermost module there; or NULL.
const char *gt_code_class(struct gt_code_place place);

// At its latest place: "model.py:83", "garbage collection", "layers.*.mlp". A new string.
char *gt_code_name(const struct gt_code_change *change, enum gt_code_view view);

// By more than a cache's growth over a few steps would explain; false where either is unknown.
bool gt_bytes_differ(double a, double b);

// A side's bytes in a mean step of the kind.
static inline double gt_kind_bytes(const struct gt_kind_change *kind, int side) {
    const struct gt_kind_report *own = kind->sides[side].kind;
    return own && own->summary.floor.basis ? own->summary.floor.bytes : NAN;
}

// Whether its kernels and counters compare, as they do even in warm-up.
bool gt_is_like_for_like(const struct gt_kind_change *kind);

// Waits depend on timing, and are left out. So is a counter that varies by itself, where each
// side's median is a count that the other side reaches too.
bool gt_has_same_counts(const struct gt_kind_change *kind);
