// The stages of gt_steps_find, in the order in which they run. Private to this folder.
#pragma once

#include "tool/analyse/steps/loop.h"
#include "tool/analyse/steps/steps.h"

// What is known of a kind only while steps are found.
struct gt_kind_traits {
    struct gt_span example;
    bool is_interlude; // it comes singly among another kind's long runs, as prefill does
    bool is_in_loop;   // it belongs to the most frequent loop
};

struct gt_finder {
    struct gt_sequence sequence; // of every thread
    struct gt_steps *steps;
    struct gt_kind_traits kinds[GT_KIND_LIMIT];
};

static inline struct gt_span gt_span_of_step(const struct gt_sequence *sequence,
                                             const struct gt_step *step) {
    return gt_span_of_calls(sequence, step->first_call, step->end_call);
}

// GT_NONE for a step with no dispatch.
static inline uint32_t gt_last_dispatching_call(const struct gt_sequence *sequence,
                                                const struct gt_step *step) {
    struct gt_span span = gt_span_of_step(sequence, step);
    span.end -= gt_span_length(span) && gt_is_wait(sequence, span.end - 1);
    return gt_span_length(span) ? gt_call_of_item(sequence, span.end - 1) : GT_NONE;
}

// Steps from the process's own marks, with their host times. A last one that nothing ends has
// end_ns GT_UNKNOWN.
void gt_cut_at_marks(struct gt_finder *finder);

// Steps from a framework's marks or from the work itself; failing both, the run as one step.
void gt_cut_unmarked(struct gt_finder *finder);

// The passes that a framework has marked with ranges of its own.
struct gt_passes {
    const char *marker;  // NULL where there are none
    bool may_be_partial; // the framework also marks parts of a pass, or many passes, that way
    struct gt_spans spans;
    GT_VEC(struct gt_mark) marks; // of each; their names are 0 where all have the same
};

void gt_find_passes(struct gt_sequence *sequence, struct gt_passes *passes);

// What a mark calls its step's kind, in a new string, and the phase where it tells that.
char *gt_label_of_mark(const char *name, enum gt_phase *phase);

enum gt_phase gt_phase_of_ggml_pass(const struct gt_sequence *sequence, struct gt_span span);

void gt_sort_into_kinds(struct gt_finder *finder);
void gt_name_kinds(struct gt_finder *finder);

// Gives steps the times that no mark gave them, and takes idle time out of them.
void gt_time_steps(struct gt_finder *finder);
void gt_bound_steps(const struct gt_process *process, struct gt_steps *steps);

// Moves the steps' host times so that idle time lies between them. Returns whether it moved any.
bool gt_take_pauses(struct gt_finder *finder);

// The end of the last long pause that leads up to a kernel's first launch, among the calls that
// begin with a step's. `loading_ns` gets the sum of such pauses.
int64_t gt_loading_end_ns(const struct gt_sequence *sequence, const struct gt_step *step,
                          uint32_t end_call, int64_t least_ns, int64_t *loading_ns);

// Sets is_whole, is_steady and the numbers.
void gt_find_steady(struct gt_finder *finder);
