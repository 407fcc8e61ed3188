// One process's totals, and the statistics of its steps.
#include "tool/analyse/stages.h"
#include "tool/model/names.h"

#include <string.h>

static void total_up(struct gt_analysis *analysis, const struct gt_sweep *sweep) {
    struct gt_process_report *result = analysis->result;
    const struct gt_process *process = result->process;
    size_t first = gt_first_work(process, analysis->scope.first_call);
    size_t end = gt_first_work(process, analysis->scope.end_call);
    bool has_times = false;
    result->kernel_ns = GT_UNKNOWN;
    for (size_t i = first; i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        has_times |= gt_work_is_timed(work);
        if (gt_work_is_timed(work) && gt_site_of_work(process, work)->kind == GT_WORK_KERNEL) {
            result->timed_dispatches++;
            result->kernel_ns = gt_sum_known(result->kernel_ns, work->duration_ns);
        }
    }
    GT_EACH (work, &analysis->earlier->works) {
        if (work->sums.kind == GT_WORK_KERNEL && work->sums.timed_count) {
            result->timed_dispatches =
                gt_sum_ns(result->timed_dispatches, (int64_t)work->sums.timed_count);
            result->kernel_ns = gt_sum_known(result->kernel_ns, (int64_t)work->sums.total_ns);
        }
    }
    result->busy_ns = has_times ? gt_sweep_union_ns(sweep, first, end) : GT_UNKNOWN;
    if (result->counters[GT_DISPATCHES] == GT_UNKNOWN && !result->timed_dispatches)
        result->timed_dispatches = GT_UNKNOWN;
}

static int compare_counts(const void *a, const void *b) {
    return GT_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void count_steps(struct gt_selection *selection) {
    const struct gt_process_report *result = selection->result;
    struct gt_step_summary *summary = selection->summary;
    uint32_t *samples = gt_alloc(summary->count, GT_COUNTER_COUNT * sizeof *samples);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        summary->median[counter] = summary->worst[counter] = summary->least[counter] = GT_UNKNOWN;
    GT_EACH_SELECTED (at, selection) {
        int64_t counters[GT_COUNTER_COUNT];
        gt_step_count(result->process, at.step, counters);
        for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
            samples[counter * summary->count + selection->count] = (uint32_t)counters[counter];
            if (counters[counter] > summary->worst[counter]) {
                summary->worst[counter] = counters[counter];
                summary->worst_step[counter] = at.number;
            }
        }
        summary->apart_dispatches -= GT_MAX(counters[GT_DISPATCHES], 0);
        selection->count++;
    }
    // The median is a count that some step had, never halfway between two.
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
        uint32_t *counts = samples + counter * summary->count;
        if (summary->worst[counter] == GT_UNKNOWN)
            continue;
        qsort(counts, selection->count, sizeof *counts, compare_counts);
        summary->least[counter] = counts[0];
        summary->median[counter] = counts[(selection->count - 1) / 2];
    }
    free(samples);
}

// The time of a step's kernels; where `wanted` is given, of those that it names.
static double kernel_time_ns(const struct gt_process *process, const struct gt_step *step,
                             const bool *wanted) {
    double sum_ns = 0;
    size_t end = gt_first_work(process, step->end_call);
    for (size_t i = gt_first_work(process, step->first_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        const struct gt_work_site *site = gt_site_of_work(process, work);
        if (site->kind == GT_WORK_KERNEL && gt_work_is_timed(work) &&
            (!wanted || wanted[site->kernel]))
            sum_ns += (double)work->duration_ns;
    }
    return sum_ns;
}

static bool hides_kernels(const struct gt_process *process, const struct gt_step *step) {
    int64_t timed_count = 0, hidden_count = 0;
    for (size_t call = step->first_call; call < step->end_call; call++) {
        int64_t untimed_count = 0;
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
            const struct gt_work *work = &process->works.items[i];
            if (gt_site_of_work(process, work)->kind == GT_WORK_KERNEL)
                ++*(gt_work_is_timed(work) ? &timed_count : &untimed_count);
        }
        hidden_count += untimed_count && gt_has_timed_batch(process, call) ? untimed_count : 0;
    }
    return gt_hides_too_many(timed_count, hidden_count);
}

enum figure { WALL, UNTIMED_WALL, BUSY, KERNELS };

static struct gt_distribution distribution_of(const struct gt_selection *selection,
                                              enum figure figure, const bool *wanted) {
    const struct gt_process_report *result = selection->result;
    double *samples = gt_alloc(selection->count, sizeof *samples);
    size_t used = 0;
    GT_EACH_CHOSEN_STEP (step, result) {
        if (!gt_is_selected(selection, step) || step->wall_ns == GT_UNKNOWN ||
            step->is_timed == (figure == UNTIMED_WALL))
            continue;
        if (figure != KERNELS)
            samples[used++] = (double)(figure == BUSY ? step->busy_ns : step->wall_ns);
        else if (result->kernel_ns != GT_UNKNOWN && !hides_kernels(result->process, step))
            samples[used++] = kernel_time_ns(result->process, step, wanted);
    }
    struct gt_distribution distribution = gt_distribution_of(samples, used);
    free(samples);
    return distribution;
}

static void summarise_bounds(const struct gt_selection *selection) {
    double *samples = gt_alloc(selection->count, sizeof *samples);
    size_t used = 0, exact_count = 0;
    GT_EACH_CHOSEN_STEP (step, selection->result) {
        if (gt_is_selected(selection, step) && step->gpu_bound_ns != GT_UNKNOWN) {
            samples[used++] = (double)step->gpu_bound_ns;
            exact_count += step->is_bound_exact;
        }
    }
    selection->summary->gpu_bound_ns = gt_distribution_of(samples, used);
    selection->summary->is_bound_exact = used && exact_count == used;
    free(samples);
}

static void time_collectives(const struct gt_trace *trace, const struct gt_analysis *analysis) {
    const struct gt_process *process = analysis->result->process;
    bool *is_collective = gt_alloc(process->kernels.count, sizeof *is_collective), has_any = false;
    for (size_t i = 0; i < process->kernels.count; i++) {
        const char *name = gt_text_of(trace, process->kernels.items[i].name);
        has_any |= is_collective[i] = gt_is_collective(name);
    }
    analysis->result->collective_ns =
        has_any ? gt_whole_ns(distribution_of(&analysis->steady, KERNELS, is_collective).mean)
                : GT_UNKNOWN;
    free(is_collective);
}

struct gt_step_summary gt_blank_summary(void) {
    struct gt_step_summary summary = {.apart_dispatches = GT_UNKNOWN};
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        summary.median[counter] = summary.worst[counter] = summary.least[counter] = GT_UNKNOWN;
    summary.wall_ns = summary.untimed_wall_ns = summary.busy_ns = summary.kernel_ns =
        summary.gpu_bound_ns = gt_distribution_of(NULL, 0);
    return summary;
}

static void summarise(struct gt_selection *selection) {
    struct gt_step_summary *summary = selection->summary;
    GT_EACH_CHOSEN_STEP (step, selection->result)
        summary->count += gt_is_member(selection, step);
    selection->has_whole = true;
    GT_EACH_CHOSEN_STEP (step, selection->result)
        summary->steady_count += gt_is_selected(selection, step);
    selection->has_whole = summary->steady_count > 0;
    count_steps(selection);
    summarise_bounds(selection);

    summary->wall_ns = distribution_of(selection, WALL, NULL);
    summary->untimed_wall_ns = distribution_of(selection, UNTIMED_WALL, NULL);
    summary->busy_ns = distribution_of(selection, BUSY, NULL);
    summary->kernel_ns = distribution_of(selection, KERNELS, NULL);
    summary->timed_count = summary->wall_ns.count;
    if (!summary->timed_count) {
        summary->wall_ns = summary->untimed_wall_ns;
        summary->untimed_wall_ns = summary->busy_ns; // empty
    }
}

int gt_order_kinds(const void *first, const void *second) {
    const struct gt_kind_report *a = first, *b = second;
    return a->wall_ns != b->wall_ns           ? GT_ORDER(b->wall_ns, a->wall_ns)
           : a->kind->count != b->kind->count ? GT_ORDER(b->kind->count, a->kind->count)
                                              : strcmp(a->kind->name, b->kind->name);
}

static void list_kinds(struct gt_analysis *analysis) {
    struct gt_process_report *result = analysis->result;
    struct gt_kind_report kinds[GT_KIND_LIMIT] = {0};
    GT_EACH_CHOSEN_STEP (step, result) {
        struct gt_kind_report *kind = &kinds[step->kind];
        if (!kind->kind)
            *kind = (struct gt_kind_report){.kind = &result->steps.kinds.items[step->kind],
                                            .wall_ns = GT_UNKNOWN,
                                            .gpu_ns = GT_UNKNOWN};
        kind->wall_ns = gt_sum_known(
            kind->wall_ns, gt_is_warm_up(&result->steps, step) ? step->busy_ns : step->wall_ns);
        kind->gpu_ns = gt_sum_known(kind->gpu_ns, step->busy_ns);
    }
    for (size_t i = 0; i < GT_KIND_LIMIT; i++)
        if (kinds[i].kind)
            GT_PUSH(&result->kinds, kinds[i]);
    GT_SORT(&result->kinds, gt_order_kinds);
    analysis->kinds = gt_alloc(result->steps.kinds.count, sizeof *analysis->kinds);
    GT_EACH (kind, &result->kinds) {
        uint32_t index = (uint32_t)(kind->kind - result->steps.kinds.items);
        analysis->kinds[index] = (struct gt_selection){.result = result,
                                                       .kind = index,
                                                       .summary = &kind->summary,
                                                       .verdict = &kind->verdict,
                                                       .kernels = &kind->kernels,
                                                       .other_work = &kind->other_work,
                                                       .variants = &kind->variants};
        summarise(&analysis->kinds[index]);
        kind->summary.apart_dispatches = GT_UNKNOWN;
    }
}

void gt_find_busy_times(struct gt_sweep *sweep, struct gt_steps *steps) {
    GT_EACH (step, steps)
        if (step->is_timed)
            step->busy_ns =
                gt_sweep_busy_ns(sweep, step->finish_ns - step->wall_ns, step->finish_ns);
}

void gt_summarise(const struct gt_trace *trace, struct gt_analysis *analysis,
                  struct gt_sweep *sweep) {
    struct gt_process_report *result = analysis->result;
    total_up(analysis, sweep);
    gt_find_busy_times(sweep, &result->steps);
    analysis->steady = (struct gt_selection){.result = result,
                                             .kind = GT_NONE,
                                             .summary = &result->summary,
                                             .verdict = &result->verdict,
                                             .kernels = &analysis->steady_kernels,
                                             .other_work = &analysis->steady_other_work,
                                             .variants = &analysis->steady_variants};
    int64_t scope[GT_COUNTER_COUNT];
    gt_step_count(result->process, &analysis->scope, scope);
    result->summary.apart_dispatches = scope[GT_DISPATCHES];
    summarise(&analysis->steady);
    list_kinds(analysis);
    time_collectives(trace, analysis);
}
