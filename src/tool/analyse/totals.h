// Sums a stretch of a process's run into totals (tool/model/totals.h), and adds totals together.
#pragma once

#include "tool/analyse/steps/steps.h"

// Where a stretch ends. It holds the calls that began before that, and the waits that ended by
// then.
struct gt_cut {
    int64_t time_ns;
    size_t step_count;
    bool is_at_step; // or else the last of those steps goes on after it
};

// The first such place from a time on, which is a step's start wherever the clock can tell that.
struct gt_cut gt_cut_from(const struct gt_process *process, const struct gt_steps *steps,
                          int64_t time_ns);

// The last step's start that leaves so many steps, which is one or more, after it; or zeroed.
struct gt_cut gt_cut_leaving(const struct gt_process *process, const struct gt_steps *steps,
                             size_t step_count);

// The process's events up to the cut, with its earlier totals.
struct gt_totals gt_totals_up_to(struct gt_trace *trace, const struct gt_process *process,
                                 struct gt_steps *steps, struct gt_cut cut);

// Both are of one trace. Kinds that both have keep the names and fingerprints of `totals`.
void gt_totals_add(struct gt_trace *trace, struct gt_totals *totals, const struct gt_totals *other);

// What a kind is known by. Its label need not be a string of the trace.
struct gt_kind_look {
    const char *label;
    enum gt_phase phase;
    bool is_marked;
    const struct gt_map *fingerprint;
};

struct gt_kind_look gt_look_of_total(const struct gt_trace *trace,
                                     const struct gt_kind_total *kind);

// The index of the one that is the same kind as `wanted`, or GT_NONE.
uint32_t gt_find_same_kind(const struct gt_kind_look *looks, size_t count,
                           struct gt_kind_look wanted);

// The same among totals, or NULL.
const struct gt_kind_total *gt_find_total(const struct gt_trace *trace,
                                          const struct gt_totals *totals,
                                          struct gt_kind_look wanted);

// Whether a row's steps are odd ones of a kind that has `count` steps. Only the whole run tells, so
// totals keep them in a row of their own.
bool gt_is_odd_total(const struct gt_trace *trace, const struct gt_kind_total *total,
                     struct gt_kind_look usual, uint64_t count, bool ends_in_loop);

// The row of which a row's steps are odd ones, or NULL.
const struct gt_kind_total *gt_usual_total(const struct gt_trace *trace,
                                           const struct gt_totals *totals,
                                           const struct gt_kind_total *total, bool ends_in_loop);

void gt_kind_total_add(struct gt_rec_kind_total *sums, const struct gt_rec_kind_total *part);
