#include "tool/analyse/stages.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

// Stands in as the main process of a trace that has none.
static const struct gt_process no_process = {.pid = GT_UNKNOWN,
                                             .rank = GT_UNKNOWN,
                                             .start_ns = GT_UNKNOWN,
                                             .end_ns = GT_UNKNOWN,
                                             .unix_offset_ns = GT_UNKNOWN,
                                             .profiler_ns = GT_UNKNOWN};

int64_t gt_whole_ns(double time_ns) {
    return isnan(time_ns) ? GT_UNKNOWN : llround(fmax(fmin(time_ns, 0x1p62), -0x1p62));
}

static void list_processes(struct gt_report *report) {
    GT_EACH (each, &report->trace->processes) {
        GT_PUSH(&report->processes, (struct gt_process_report){.process = *each});
        // Insertion keeps the trace's order among equals. As unsigned, an unknown rank is last.
        for (struct gt_process_report *at = GT_LAST(&report->processes);
             at != report->processes.items &&
             (uint64_t)at[-1].process->rank > (uint64_t)(*each)->rank;
             at--) {
            at->process = at[-1].process;
            at[-1].process = *each;
        }
    }
    if (!report->processes.count)
        GT_PUSH(&report->processes, (struct gt_process_report){.process = &no_process});
}

static int focus_on_kind(struct gt_report *report, const char *name, struct gt_error *error) {
    static const struct gt_steps none;
    const struct gt_steps *fullest = &none;
    bool is_found = false;
    GT_EACH (result, &report->processes) {
        result->focus = gt_steps_focus(&result->steps, name);
        is_found |= result->focus != NULL;
        fullest = result->steps.count > fullest->count ? &result->steps : fullest;
    }
    if (is_found)
        return 0;
    gt_fail(error, EINVAL, "no one kind of step is called '%s'", name);
    GT_EACH (kind, &fullest->kinds)
        if (error)
            gt_fail(error, EINVAL, "%s%s '%.60s'", error->message,
                    kind == fullest->kinds.items ? "; choose from" : ",", kind->name);
    return -EINVAL;
}

static int find_steps(struct gt_report *report, struct gt_report_options options,
                      struct gt_error *error) {
    size_t most = 0;
    GT_EACH (result, &report->processes) {
        gt_steps_find(report->trace, result->process, NULL, &result->steps);
        if (result->process->earlier)
            gt_recall_steps(report->trace, result);
    }
    if (options.kind && focus_on_kind(report, options.kind, error))
        return -EINVAL;
    GT_EACH (result, &report->processes) {
        const struct gt_steps *steps = &result->steps;
        size_t last = GT_MIN(options.last_step, steps->numbered_count);
        result->first_step = options.first_step ? gt_step_numbered(steps, options.first_step) : 0;
        result->end_step = !options.first_step ? steps->count
                           : last              ? gt_step_numbered(steps, last) + 1
                                               : 0;
        result->end_step = GT_MAX(result->end_step, result->first_step);
        most = GT_MAX(most, steps->numbered_count);
    }
    if (options.first_step > most)
        return gt_fail(error, EINVAL, "there is no step %" PRIu64 ": the trace has %zu step%s",
                       options.first_step, most, gt_plural((int64_t)most));
    return 0;
}

static void set_scope(const struct gt_report *report, struct gt_analysis *analysis) {
    struct gt_process_report *result = analysis->result;
    const struct gt_process *process = result->process;
    static const struct gt_totals none;
    analysis->is_whole_run = !report->has_chosen_steps;
    analysis->earlier = analysis->is_whole_run && process->earlier ? process->earlier : &none;
    if (analysis->is_whole_run) {
        analysis->scope.end_call = (uint32_t)process->calls.count;
        analysis->scope.end_wait = (uint32_t)process->waits.count;
        memcpy(result->counters, process->totals, sizeof result->counters);
        return;
    }
    if (result->first_step < result->end_step) {
        analysis->scope = result->steps.items[result->first_step];
        analysis->scope.end_call = result->steps.items[result->end_step - 1].end_call;
        analysis->scope.end_wait = result->steps.items[result->end_step - 1].end_wait;
    }
    gt_step_count(process, &analysis->scope, result->counters);
}

static void add_up(struct gt_report *report) {
    report->kernel_ns = report->busy_ns = report->timed_dispatches = GT_UNKNOWN;
    report->shows_no_work = true;
    bool lacks_kernels = false;
    GT_EACH (result, &report->processes) {
        // A sum with an unknown part is unknown; a time is the sum of what was timed.
        for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
            int64_t *sum = &report->counters[counter], part = result->counters[counter];
            *sum = *sum == GT_UNKNOWN || part == GT_UNKNOWN ? GT_UNKNOWN : gt_sum_ns(*sum, part);
        }
        report->timed_dispatches = gt_sum_known(report->timed_dispatches, result->timed_dispatches);
        report->kernel_ns = gt_sum_known(report->kernel_ns, result->kernel_ns);
        report->busy_ns = gt_sum_known(report->busy_ns, result->busy_ns);
        const struct gt_process *process = result->process;
        report->shows_no_work &= !process->calls.count && process->totals[GT_COMMITS] <= 0 &&
                                 process->totals[GT_DISPATCHES] <= 0;
        lacks_kernels |= process->lacks_kernels;
    }
    report->is_empty = report->shows_no_work && !lacks_kernels;
}

static void inspect_kernels(struct gt_report *report) {
    const struct gt_inspection *inspection = &report->inspection;
    gt_inspect_trace(report->trace, &report->inspection);
    struct gt_intern symbols = {0}; // numbered as the report's kernels are
    GT_EACH (tally, &report->kernels) {
        const char *symbol = gt_text_of(report->trace, tally->symbol);
        gt_intern(&symbols, symbol, strlen(symbol));
    }
    report->tally_of_inspected = gt_alloc(inspection->kernels.count, sizeof(uint32_t));
    for (size_t i = 0; i < inspection->kernels.count; i++) {
        const char *symbol = inspection->kernels.items[i].symbol;
        uint32_t place = gt_intern(&symbols, symbol, strlen(symbol));
        report->tally_of_inspected[i] = place < report->kernels.count ? place : GT_NONE;
    }
    gt_intern_free(&symbols);

    struct gt_kernel_flag flags[GT_FLAG_LIMIT];
    for (size_t i = 0, count = gt_kernel_flags(inspection, flags); i < count; i++) {
        uint32_t place = report->tally_of_inspected[flags[i].kernel - inspection->kernels.items];
        const struct gt_tally *tally = place == GT_NONE ? NULL : &report->kernels.items[place];
        GT_PUSH(&report->flags, (struct gt_report_flag){flags[i], tally});
    }
}

static void free_selection(struct gt_selection *selection) {
    gt_split_free(&selection->split);
    gt_split_free(&selection->whole_split);
    gt_map_free(&selection->wait_counts);
}

static void free_analysis(struct gt_analysis *analysis) {
    free_selection(&analysis->steady);
    GT_EACH_KIND (kind, analysis)
        free_selection(kind);
    for (size_t i = 0; i < analysis->result->run.slowest.count; i++)
        gt_split_free(&analysis->slow_splits[i]);
    GT_VEC_FREE(&analysis->steady_kernels);
    GT_VEC_FREE(&analysis->steady_other_work);
    GT_VEC_FREE(&analysis->steady_variants);
    gt_whereabouts_free(analysis->hosts);
    free(analysis->variant_of_site);
    free(analysis->shape_of_site);
    free(analysis->kinds);
    free(analysis->slow_splits);
    free(analysis->tally_of_site);
}

static void analyse(struct gt_report *report, struct gt_report_options options) {
    struct gt_analysis *analyses = gt_alloc(report->processes.count, sizeof *analyses);
    for (size_t i = 0; i < report->processes.count; i++) {
        struct gt_sweep sweep;
        analyses[i].result = &report->processes.items[i];
        analyses[i].has_focus = options.kind != NULL;
        set_scope(report, &analyses[i]);
        analyses[i].hosts = gt_whereabouts_new(report->trace, analyses[i].result->process);
        gt_sweep_init(&sweep, report->trace, analyses[i].hosts);
        gt_summarise(report->trace, &analyses[i], &sweep);
        gt_account_for_run(&analyses[i], &sweep);
        gt_find_slowest(&analyses[i]);
        gt_find_verdicts(report->trace, &analyses[i], &sweep);
        gt_sweep_free(&sweep);
        gt_find_hang(report->trace, analyses[i].result);
        gt_follow_memory(report->trace, &analyses[i]);
    }
    add_up(report);
    gt_choose_main(report);
    report->focus = report->main->focus;
    gt_tally_work(report, analyses);
    gt_find_variants(report, analyses);
    gt_tally_steps(report, analyses);
    gt_make_roofline(report, analyses, options.lists_shapes);
    inspect_kernels(report);
    gt_tally_waits(report, analyses);
    gt_group_work(report, analyses);
    gt_make_profile(report, analyses);
    gt_suggest(report, &analyses[report->main - report->processes.items]);
    gt_explain_slowest(report, &analyses[report->main - report->processes.items]);
    gt_collect_warnings(report);
    for (size_t i = 0; i < report->processes.count; i++)
        if (analyses[i].earlier == analyses[i].result->process->earlier)
            gt_add_earlier_steps(report->trace, &analyses[i]);
    report->busy_ns = GT_UNKNOWN;
    GT_EACH (result, &report->processes)
        report->busy_ns = gt_sum_known(report->busy_ns, result->busy_ns);
    for (size_t i = 0; i < report->processes.count; i++)
        free_analysis(&analyses[i]);
    free(analyses);
}

int gt_report_new(const struct gt_trace *trace, const struct gt_report_options *options,
                  struct gt_report **report, struct gt_error *error) {
    *report = gt_alloc(1, sizeof **report);
    (*report)->trace = trace;
    (*report)->has_chosen_steps = options && options->first_step;
    list_processes(*report);
    struct gt_report_options chosen = options ? *options : (struct gt_report_options){0};
    int status = find_steps(*report, chosen, error);
    if (status) {
        gt_report_free(*report);
        *report = NULL;
        return status;
    }
    analyse(*report, chosen);
    // The blank process stays in the table's memory, as `main`, but is not one of the run's.
    (*report)->processes.count = trace->processes.count;
    return 0;
}

static void free_verdict(struct gt_verdict *verdict) {
    free(verdict->summary);
    free(verdict->at_roof);
    for (size_t i = 0; i < verdict->suggestion_count; i++) {
        free(verdict->suggestions[i].title);
        free(verdict->suggestions[i].evidence);
    }
}

static void free_process_report(struct gt_process_report *result) {
    gt_free_memory(result);
    gt_steps_free(&result->steps);
    free(result->summary.floor.summary);
    free_verdict(&result->verdict);
    free_verdict(&result->run.verdict);
    GT_EACH (kind, &result->kinds) {
        free(kind->summary.floor.summary);
        free_verdict(&kind->verdict);
        GT_VEC_FREE(&kind->kernels);
        GT_VEC_FREE(&kind->other_work);
        GT_VEC_FREE(&kind->variants);
    }
    GT_VEC_FREE(&result->kinds);
    GT_EACH (kind, &result->dropped_kinds) {
        free_verdict(&kind->verdict);
        free(kind->kind->name);
        free(kind->kind->label);
        free((struct gt_kind *)kind->kind);
    }
    GT_VEC_FREE(&result->dropped_kinds);
    GT_EACH (slow, &result->run.slowest)
        free(slow->cause);
    GT_VEC_FREE(&result->run.slowest);
    GT_VEC_FREE(&result->run.gpus);
    GT_VEC_FREE(&result->unfinished_waits);
    GT_EACH (pending, &result->pending)
        free(pending->short_name);
    GT_VEC_FREE(&result->pending);
    GT_EACH (series, &result->series)
        gt_series_free(series);
    GT_VEC_FREE(&result->series);
}

static void free_tallies(struct gt_tally *tallies, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(tallies[i].name);
        free(tallies[i].short_name);
    }
    free(tallies);
}

void gt_report_free(struct gt_report *report) {
    if (!report)
        return;
    for (size_t i = 0; i < GT_MAX(report->processes.count, 1U); i++)
        free_process_report(&report->processes.items[i]);
    GT_VEC_FREE(&report->processes);
    GT_EACH (warning, &report->warnings)
        free(warning->text);
    GT_VEC_FREE(&report->warnings);
    free_tallies(report->kernels.items, report->kernels.count);
    free_tallies(report->other_work.items, report->other_work.count);
    free_tallies(report->variants.items, report->variants.count);
    for (int kind = 0; kind < GT_GROUP_KIND_COUNT; kind++) {
        GT_EACH (group, &report->groups[kind])
            free(group->name);
        GT_VEC_FREE(&report->groups[kind]);
    }
    GT_EACH (shape, &report->shapes)
        free(shape->name);
    GT_VEC_FREE(&report->shapes);
    GT_VEC_FREE(&report->ranked_kernels);
    GT_VEC_FREE(&report->ranked_other_work);
    GT_VEC_FREE(&report->waits);
    gt_profile_free(report->profile);
    gt_inspection_free(&report->inspection);
    free(report->tally_of_inspected);
    GT_VEC_FREE(&report->flags);
    free(report->straggler_evidence);
    free(report);
}
