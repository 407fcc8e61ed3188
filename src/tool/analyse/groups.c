// GPU time by the range, operator or debug label in which the work was issued.
#include "tool/analyse/stages.h"
#include "tool/model/names.h"

#include <math.h>
#include <string.h>

// Up to this many ranges may differ only by a number, as "layer 0" to "layer 3", and stay apart.
enum { NUMBERED_LIMIT = 4 };

struct sum {
    int64_t count, total_ns;
    double steps_ns, run_ns; // in the main process's timed steps: the steady ones, and all kinds
    bool has_estimate;
};

struct open_ranges { // on one thread, the innermost last
    struct gt_range *items;
    size_t count, capacity;
};

// Visits a process's calls in order.
struct walk {
    const struct gt_analysis *analysis;
    size_t step, end_step;
};

static const struct gt_step *timed_step_of(struct walk *walk, size_t call) {
    const struct gt_step *steps = walk->analysis->result->steps.items;
    while (walk->step < walk->end_step && steps[walk->step].end_call <= call)
        walk->step++;
    return walk->step < walk->end_step && steps[walk->step].first_call <= call &&
                   steps[walk->step].is_timed
               ? &steps[walk->step]
               : NULL;
}

static void add_work(struct walk *walk, struct sum *sum, const struct gt_work *work,
                     bool adds_time) {
    if (!sum->count++)
        sum->total_ns = GT_UNKNOWN;
    if (!adds_time)
        return;
    sum->total_ns = gt_sum_known(sum->total_ns, work->duration_ns);
    sum->has_estimate |= gt_work_is_estimated(work);
    const struct gt_step *step = timed_step_of(walk, work->call);
    if (step && gt_is_selected(&walk->analysis->steady, step))
        sum->steps_ns += (double)work->duration_ns;
    if (step && step->is_whole)
        sum->run_ns +=
            (double)work->duration_ns * gt_run_weight(&walk->analysis->kinds[step->kind]);
}

static void add_call(struct walk *walk, struct sum *sum, size_t call) {
    const struct gt_process *process = walk->analysis->result->process;
    bool has_batch = gt_has_timed_batch(process, call);
    for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
        const struct gt_work *work = &process->works.items[i];
        add_work(walk, sum, work, gt_adds_time(process, work, has_batch));
    }
}

static const struct gt_range *innermost(struct open_ranges *open, int64_t time_ns) {
    while (open->count && GT_LAST(open)->start_ns + GT_LAST(open)->duration_ns < time_ns)
        open->count--;
    return open->count ? GT_LAST(open) : NULL;
}

static void sum_ranges(struct walk *walk, enum gt_range_kind kind, struct sum *sums) {
    const struct gt_analysis *analysis = walk->analysis;
    const struct gt_process *process = analysis->result->process;
    size_t thread_count = process->threads.count, next = 0;
    struct open_ranges *open = gt_alloc(thread_count, sizeof *open);
    for (size_t i = analysis->scope.first_call;
         process->ranges.count && i < analysis->scope.end_call; i++) {
        const struct gt_call *call = &process->calls.items[i];
        for (;
             next < process->ranges.count && process->ranges.items[next].start_ns <= call->start_ns;
             next++) {
            struct gt_range range = gt_range_of(process, &process->ranges.items[next]);
            if (range.kind != kind || range.thread >= thread_count)
                continue;
            innermost(&open[range.thread], range.start_ns);
            GT_PUSH(&open[range.thread], range);
        }
        uint32_t thread = gt_site_of_call(process, call)->thread;
        const struct gt_range *range =
            thread < thread_count ? innermost(&open[thread], call->start_ns) : NULL;
        if (range)
            add_call(walk, &sums[range->name], i);
    }
    for (size_t i = 0; i < thread_count; i++)
        GT_VEC_FREE(&open[i]);
    free(open);
}

// Labels lie inside command buffers, so a batch has none. `all` gets every call's time.
static void sum_labels(struct walk *walk, struct sum *sums, struct sum *all) {
    const struct gt_analysis *analysis = walk->analysis;
    const struct gt_process *process = analysis->result->process;
    for (size_t call = analysis->scope.first_call; call < analysis->scope.end_call; call++) {
        add_call(walk, all, call);
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
            const struct gt_work *work = &process->works.items[i];
            gt_str label = gt_site_of_work(process, work)->label;
            if (label)
                add_work(walk, &sums[label], work, gt_work_is_timed(work));
        }
    }
}

// How many of the names in use share each one's stem.
static uint32_t *count_stem_counts(const struct gt_trace *trace, const struct sum *sums) {
    size_t count = trace->strings.entries.count;
    struct gt_intern stems = {0};
    uint32_t *stem_of = gt_alloc(count, sizeof *stem_of), *uses = gt_alloc(count, sizeof *uses);
    for (gt_str text = 1; text < count; text++) {
        const char *name = gt_text_of(trace, text);
        if (sums[text].count)
            uses[stem_of[text] = gt_intern(&stems, name, gt_unnumbered_length(name))]++;
    }
    for (gt_str text = 1; text < count; text++)
        stem_of[text] = uses[stem_of[text]];
    gt_intern_free(&stems);
    free(uses);
    return stem_of;
}

static int compare_groups(const void *first, const void *second) {
    const struct gt_group *a = first, *b = second;
    return a->total_ns != b->total_ns ? GT_ORDER(b->total_ns, a->total_ns)
           : a->count != b->count     ? GT_ORDER(b->count, a->count)
                                      : strcmp(a->name, b->name);
}

static void fold_into_groups(struct gt_report *report, enum gt_group_kind kind,
                             const struct sum *sums, struct sum all) {
    const struct gt_trace *trace = report->trace;
    uint32_t *stem_counts = count_stem_counts(trace, sums);
    struct gt_intern names = {0};
    for (gt_str text = 1; text < trace->strings.entries.count; text++) {
        if (!sums[text].count)
            continue;
        const char *whole = gt_text_of(trace, text);
        char *name = kind == GT_BY_LABEL ? gt_label_operation(whole) : gt_strdup(whole);
        if (kind == GT_BY_RANGE && stem_counts[text] > NUMBERED_LIMIT)
            name[gt_unnumbered_length(name)] = '\0';
        uint32_t place = gt_intern(&names, name, strlen(name));
        if (place == report->groups[kind].count)
            GT_PUSH(&report->groups[kind], (struct gt_group){.name = name, .total_ns = GT_UNKNOWN});
        else
            free(name);
        struct gt_group *group = &report->groups[kind].items[place];
        group->count += sums[text].count;
        // A range or an operator holds whole calls, whose totals are measured.
        group->is_estimated |= kind == GT_BY_LABEL && sums[text].has_estimate;
        group->total_ns = gt_sum_known(group->total_ns, sums[text].total_ns);
        group->share =
            group->total_ns == GT_UNKNOWN ? NAN : (double)group->total_ns / (double)all.total_ns;
        group->step_share += sums[text].steps_ns / all.steps_ns;
        group->ranked_share += sums[text].run_ns / all.run_ns;
    }
    GT_EACH (group, &report->groups[kind]) {
        if (group->total_ns == GT_UNKNOWN)
            group->step_share = NAN;
        if (report->ranking != GT_RANK_BY_RUN || group->total_ns == GT_UNKNOWN)
            group->ranked_share =
                report->ranking == GT_RANK_BY_STEP ? group->step_share : group->share;
        group->step_ns = gt_whole_ns(group->step_share * all.steps_ns /
                                     (double)report->main->summary.timed_count);
    }
    GT_SORT(&report->groups[kind], compare_groups);
    gt_intern_free(&names);
    free(stem_counts);
}

void gt_group_work(struct gt_report *report, const struct gt_analysis *analyses) {
    size_t text_count = report->trace->strings.entries.count;
    struct sum all = {0};
    // Labels come first, for the sum of all work.
    for (int kind = GT_GROUP_KIND_COUNT; kind-- > 0;) {
        struct sum *sums = gt_alloc(text_count, sizeof *sums);
        for (size_t i = 0; i < report->processes.count; i++) {
            const struct gt_process_report *result = analyses[i].result;
            struct walk walk = {&analyses[i], result->first_step,
                                result == report->main ? result->end_step : 0};
            if (kind == GT_BY_LABEL)
                sum_labels(&walk, sums, &all);
            else
                sum_ranges(&walk, kind == GT_BY_RANGE ? GT_RANGE_USER : GT_RANGE_OPERATOR, sums);
        }
        fold_into_groups(report, (enum gt_group_kind)kind, sums, all);
        free(sums);
    }
}
