// The stages that fill a report, in the order in which they run. Private to analyse/.
#pragma once

#include "tool/analyse/profile.h"
#include "tool/analyse/split.h"

// Steps that are summed up together: the steady ones, or the whole ones of a kind.
struct gt_selection {
    struct gt_process_report *result;
    uint32_t kind;  // GT_NONE for the steady steps
    bool has_whole; // otherwise warm-up stands in for them
    struct gt_step_summary *summary;
    struct gt_verdict *verdict;

    // The timed steps around the median, and what turns their idle times into the median step's.
    double low_ns, high_ns, idle_scale;
    struct gt_split split;
    const struct gt_step *median_step; // NULL where no step was timed

    struct gt_split whole_split; // of all its timed steps; in a kind, each times one of these
    double usual_weight, stall_weight;
    size_t count; // of the steps that it holds
    struct gt_step_tallies *kernels, *other_work, *variants;
    struct gt_map wait_counts; // by GT_WAIT_KEY
};

// One process while its report is made.
struct gt_analysis {
    struct gt_process_report *result;
    struct gt_step scope;            // the calls and waits that the report covers
    bool is_whole_run, has_focus;    // no steps were chosen; a kind was
    const struct gt_totals *earlier; // the process's, where they count; never NULL
    struct gt_whereabouts *hosts;
    struct gt_selection steady;
    struct gt_selection *kinds; // by a step's kind; one with no chosen step has no summary
    struct gt_step_tallies steady_kernels, steady_other_work, steady_variants;
    struct gt_split *slow_splits;    // for each of the run's slowest steps
    struct gt_tally **tally_of_site; // NULL for work that ran only outside the chosen steps
    uint32_t *variant_of_site;       // an index among the report's variants plus one, or 0
    uint32_t *shape_of_site;         // the same among its shapes; NULL where it has none
};

static inline bool gt_is_member(const struct gt_selection *selection, const struct gt_step *step) {
    return selection->kind == GT_NONE ? step->number != 0 : step->kind == selection->kind;
}

static inline bool gt_is_selected(const struct gt_selection *selection,
                                  const struct gt_step *step) {
    return gt_is_member(selection, step) &&
           (!selection->has_whole ||
            (selection->kind == GT_NONE ? step->is_steady : step->is_whole));
}

struct gt_selected {
    const struct gt_step *step;
    size_t number; // as a report gives it: its own, or its place among its kind's chosen steps
    size_t passed_count;
};

static inline bool gt_next_selected(const struct gt_selection *selection, struct gt_selected *at) {
    const struct gt_process_report *result = selection->result;
    while (result->first_step + at->passed_count < result->end_step) {
        at->step = &result->steps.items[result->first_step + at->passed_count++];
        at->number = selection->kind == GT_NONE ? at->step->number
                                                : at->number + gt_is_member(selection, at->step);
        if (gt_is_selected(selection, at->step))
            return true;
    }
    return false;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared
#define GT_EACH_SELECTED(at, selection)                                                            \
    for (struct gt_selected at = {0}; gt_next_selected(selection, &at);)

#define GT_EACH_CHOSEN_STEP(step, result)                                                          \
    for (struct gt_step *step =                                                                    \
             (result)->steps.count ? &(result)->steps.items[(result)->first_step] : NULL;          \
         step && step != (result)->steps.items + (result)->end_step; step++)

#define GT_EACH_KIND(selection, analysis)                                                          \
    for (struct gt_selection *selection = (analysis)->kinds;                                       \
         selection != (analysis)->kinds + (analysis)->result->steps.kinds.count; selection++)
// NOLINTEND(bugprone-macro-parentheses)

// A kind with nothing but warm-up is start-up, unless there is no other.
static inline bool gt_is_in_run(const struct gt_analysis *analysis,
                                const struct gt_selection *kind) {
    return kind->has_whole || !analysis->steady.has_whole;
}

// How many of a kind's steps each timed one stands for in the run; 0 where none was timed.
static inline double gt_run_weight(const struct gt_selection *kind) {
    return kind->median_step ? (double)kind->count / (double)kind->summary->timed_count : 0;
}

// On Metal a kernel has a time only where it is alone in its encoder. Whether so many dispatches
// were timed only within their batch that a sum over them and the timed ones is unknown.
static inline bool gt_hides_too_many(int64_t timed_count, int64_t hidden_count) {
    enum { LEAST_TIMED_FOR_EACH_HIDDEN = 19 };
    return timed_count < LEAST_TIMED_FOR_EACH_HIDDEN * hidden_count;
}

// For each process.
void gt_summarise(const struct gt_trace *trace, struct gt_analysis *analysis,
                  struct gt_sweep *sweep);
void gt_account_for_run(struct gt_analysis *analysis, const struct gt_sweep *sweep);
void gt_find_slowest(struct gt_analysis *analysis);
void gt_find_verdicts(const struct gt_trace *trace, struct gt_analysis *analysis,
                      struct gt_sweep *sweep);
void gt_find_hang(const struct gt_trace *trace, struct gt_process_report *result);
void gt_follow_memory(const struct gt_trace *trace, struct gt_analysis *analysis);
void gt_free_memory(struct gt_process_report *result);

// For a process with earlier totals: once its steps are found, and after all other stages.
void gt_recall_steps(const struct gt_trace *trace, struct gt_process_report *result);
void gt_add_earlier_steps(const struct gt_trace *trace, struct gt_analysis *analysis);

// For the whole run. `analyses` has one entry for each of the report's processes.
void gt_choose_main(struct gt_report *report);
void gt_tally_work(struct gt_report *report, struct gt_analysis *analyses);
// For each of a process's kernels, its number from 1 among those of its name on its device.
uint32_t *gt_number_specialisations(const struct gt_process *process);
void gt_find_variants(struct gt_report *report, struct gt_analysis *analyses);
void gt_tally_steps(struct gt_report *report, struct gt_analysis *analyses);
void gt_make_roofline(struct gt_report *report, struct gt_analysis *analyses, bool lists_shapes);
void gt_tally_waits(struct gt_report *report, struct gt_analysis *analyses);
void gt_group_work(struct gt_report *report, const struct gt_analysis *analyses);
void gt_make_profile(struct gt_report *report, const struct gt_analysis *analyses);
void gt_fold_profile(const struct gt_trace *trace, struct gt_profile *profile,
                     bool has_launch_stacks);
void gt_profile_free(struct gt_profile *profile);
void gt_suggest(const struct gt_report *report, const struct gt_analysis *main);
void gt_explain_slowest(const struct gt_report *report, const struct gt_analysis *main);
void gt_collect_warnings(struct gt_report *report);

struct gt_step_summary gt_blank_summary(void);
void gt_give_no_verdict(struct gt_verdict *verdict, const char *reason);
int gt_order_kinds(const void *first, const void *second); // as a report ranks them
void gt_book_other_time(struct gt_process_report *result); // once the run's other times are in

// The longest time with no call and no wait in it, between two times.
int64_t gt_longest_quiet_ns(const struct gt_process *process, int64_t from_ns, int64_t to_ns);

// A tally of nothing; and its mean and share, once its sums are in.
struct gt_tally gt_blank_tally(enum gt_work_kind kind, gt_str symbol);
void gt_average_tally(struct gt_tally *tally, double whole_ns);

// Appends "grid 32x8", after a comma unless `name` is NULL.
void gt_append_sizes(char **name, const char *word, const uint32_t sizes[3]);

// Replaces each number that a process's sites hold, from 1, with its entry in `new_numbers`.
static inline void gt_renumber_sites(const struct gt_analysis *analysis, uint32_t *number_of_site,
                                     const uint32_t *new_numbers) {
    for (size_t i = 0; i < analysis->result->process->work_sites.entries.count; i++)
        number_of_site[i] = new_numbers[number_of_site[i]];
}

// A kernel's short name, or any other work's own.
const char *gt_short_name_of(const struct gt_report *report, gt_str symbol);

// A sum to which what is unknown adds nothing; GT_UNKNOWN only where both are.
static inline int64_t gt_sum_known(int64_t a, int64_t b) {
    return a == GT_UNKNOWN ? b : b == GT_UNKNOWN ? a : gt_sum_ns(a, b);
}
