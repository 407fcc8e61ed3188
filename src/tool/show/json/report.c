// The JSON of a report. Its keys are a contract: add to them, and never change one.
#include "tool/show/json/report.h"

#include "tool/show/json/memory.h"
#include "tool/show/json/profile.h"
#include "tool/show/json/roofline.h"

// `--steps` lists any others, and `export` all of them.
enum { SCHEMA = 1, LISTED_STEP_LIMIT = 1000 };

static void put_text(struct gt_json *json, const char *key, const struct gt_trace *trace,
                     gt_str text) {
    gt_json_string(json, key, text ? gt_text_of(trace, text) : NULL);
}

static void put_size(struct gt_json *json, const char *key, size_t count) {
    gt_json_int(json, key, (int64_t)count);
}

// Steps and rounds count from 1, so 0 is none.
static void put_number(struct gt_json *json, const char *key, size_t number) {
    gt_json_int(json, key, number ? (int64_t)number : GT_UNKNOWN);
}

static void put_counter_members(struct gt_json *json, const int64_t counters[GT_COUNTER_COUNT]) {
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        gt_json_int(json, gt_counter_name((enum gt_counter)counter), counters[counter]);
}

static void put_counters(struct gt_json *json, const char *key,
                         const int64_t counters[GT_COUNTER_COUNT]) {
    gt_json_begin_object(json, key);
    put_counter_members(json, counters);
    gt_json_end_object(json);
}

static void put_gpu(struct gt_json *json, int64_t timed_dispatches, int64_t kernel_ns,
                    int64_t busy_ns) {
    gt_json_begin_object(json, "gpu");
    gt_json_int(json, "timed_dispatches", timed_dispatches);
    gt_json_int(json, "kernel_ns", kernel_ns);
    gt_json_int(json, "busy_ns", busy_ns);
    gt_json_end_object(json);
}

static void put_distribution(struct gt_json *json, const char *key,
                             const struct gt_distribution *times_ns) {
    gt_json_begin_object(json, key);
    put_size(json, "count", times_ns->count);
    gt_json_int(json, "min_ns", gt_whole_ns(times_ns->min));
    gt_json_int(json, "median_ns", gt_whole_ns(times_ns->median));
    gt_json_int(json, "median_low_ns", gt_whole_ns(times_ns->median_low));
    gt_json_int(json, "median_high_ns", gt_whole_ns(times_ns->median_high));
    gt_json_int(json, "mean_ns", gt_whole_ns(times_ns->mean));
    gt_json_int(json, "p95_ns", gt_whole_ns(times_ns->p95));
    gt_json_int(json, "p99_ns", gt_whole_ns(times_ns->p99));
    gt_json_int(json, "max_ns", gt_whole_ns(times_ns->max));
    gt_json_end_object(json);
}

static void put_step_list(struct gt_json *json, const struct gt_process_report *result) {
    gt_json_bool(json, "list_is_whole",
                 result->summary.count <= LISTED_STEP_LIMIT && !result->summary.dropped_count);
    gt_json_begin_array(json, "list");
    for (size_t i = result->first_step, listed = 0;
         i < result->end_step && listed < LISTED_STEP_LIMIT; i++) {
        const struct gt_step *step = &result->steps.items[i];
        if (!step->number)
            continue;
        listed++;
        int64_t counters[GT_COUNTER_COUNT];
        gt_step_count(result->process, step, counters);
        gt_json_begin_object(json, NULL);
        put_number(json, "step", step->number);
        gt_json_string(json, "kind", result->steps.kinds.items[step->kind].name);
        put_number(json, "first_round", step->first_round);
        put_number(json, "last_round", step->last_round);
        gt_json_bool(json, "steady", step->is_steady);
        gt_json_bool(json, "timed", step->is_timed);
        put_counter_members(json, counters);
        gt_json_int(json, "wall_ns", step->wall_ns);
        gt_json_int(json, "busy_ns", step->busy_ns);
        gt_json_int(json, "gpu_bound_ns", step->gpu_bound_ns);
        gt_json_bool(json, "gpu_bound_exact", step->is_bound_exact);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_verdict_members(struct gt_json *json, const struct gt_trace *trace,
                                const struct gt_verdict *verdict, bool in_full) {
    gt_json_string(json, "bound", gt_bound_name(verdict->bound));
    gt_json_string(json, "summary", verdict->summary);
    gt_json_int(json, "wall_ns", verdict->wall_ns);
    gt_json_begin_object(json, "parts");
    for (int part = 0; part < GT_PART_COUNT; part++) {
        char key[32];
        snprintf(key, sizeof key, "%s_ns", gt_part_name((enum gt_part)part));
        gt_json_int(json, key, verdict->parts_ns[part]);
    }
    gt_json_end_object(json);
    gt_json_int(json, "profiler_ns", verdict->profiler_ns);
    gt_json_int(json, "profiler_low_ns", verdict->profiler_low_ns);
    gt_json_int(json, "profiler_high_ns", verdict->profiler_high_ns);
    gt_json_string(json, "profiler_basis", gt_cost_basis_name(verdict->profiler_basis));
    if (in_full) {
        gt_json_string(json, "at_roof", verdict->at_roof);
        gt_json_begin_array(json, "changes");
        for (size_t i = 0; i < verdict->suggestion_count; i++) {
            gt_json_begin_object(json, NULL);
            gt_json_string(json, "kind", gt_suggestion_name(verdict->suggestions[i].kind));
            gt_json_string(json, "title", verdict->suggestions[i].title);
            gt_json_string(json, "evidence", verdict->suggestions[i].evidence);
            gt_json_string(json, "kernel", verdict->suggestions[i].kernel);
            gt_json_place(json, trace, verdict->suggestions[i].stack);
            gt_json_string(
                json, "activity",
                gt_activity_name(gt_facts_of(trace, verdict->suggestions[i].stack)->activity));
            gt_json_int(json, "saving_ns", verdict->suggestions[i].saving_ns);
            gt_json_end_object(json);
        }
        gt_json_end_array(json);
    }
}

static void put_verdict(struct gt_json *json, const struct gt_trace *trace,
                        const struct gt_verdict *verdict, bool in_full) {
    gt_json_begin_object(json, "verdict");
    put_verdict_members(json, trace, verdict, in_full);
    gt_json_end_object(json);
}

static void put_median(struct gt_json *json, const struct gt_step_summary *summary) {
    gt_json_begin_object(json, "median");
    put_counter_members(json, summary->median);
    gt_json_int(json, "wall_ns", gt_whole_ns(summary->wall_ns.median));
    gt_json_int(json, "busy_ns", gt_whole_ns(summary->busy_ns.median));
    gt_json_int(json, "kernel_ns", gt_whole_ns(summary->kernel_ns.median));
    gt_json_end_object(json);
}

static void put_step_figures(struct gt_json *json, const struct gt_step_tally *row) {
    gt_json_double(json, "count_per_step", row->count_per_step);
    gt_json_int(json, "most_per_step", row->most_per_step);
    gt_json_int(json, "step_ns", row->step_ns);
    gt_json_bool(json, "estimated", row->tally->estimated_count > 0);
    gt_json_double(json, "share", row->share);
}

static void put_step_variants(struct gt_json *json, const struct gt_tally *kernel,
                              const struct gt_step_tallies *variants) {
    gt_json_begin_array(json, "variants");
    for (size_t i = 0; kernel->variant_count && i < variants->count; i++) {
        if (variants->items[i].tally->parent != kernel)
            continue;
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "name", variants->items[i].tally->name);
        put_step_figures(json, &variants->items[i]);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_step_tallies(struct gt_json *json, const char *key,
                             const struct gt_step_tallies *rows,
                             const struct gt_step_tallies *variants) {
    gt_json_begin_array(json, key);
    GT_EACH (row, rows) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "name", row->tally->name);
        gt_json_string(json, "short_name", row->tally->short_name);
        put_step_figures(json, row);
        if (row->roofline.basis) {
            gt_json_roofline(json, &row->roofline);
            gt_json_int(json, "step_bytes", gt_whole_ns(row->step_bytes));
        }
        if (variants)
            put_step_variants(json, row->tally, variants);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_bound(struct gt_json *json, const struct gt_step_summary *summary) {
    put_distribution(json, "gpu_bound", &summary->gpu_bound_ns);
    gt_json_bool(json, "gpu_bound_exact", summary->is_bound_exact);
}

static void put_step_counts(struct gt_json *json, const struct gt_step_summary *summary) {
    put_size(json, "count", summary->count + summary->dropped_count);
    put_size(json, "steady_count", summary->steady_count + summary->dropped_steady_count);
    put_size(json, "timed_count", summary->timed_count);
    put_size(json, "dropped_count", summary->dropped_count);
}

static void put_kinds(struct gt_json *json, const struct gt_trace *trace,
                      const struct gt_process_report *result, bool in_full) {
    gt_json_begin_array(json, "kinds");
    const struct gt_kind_report *kind;
    for (size_t i = 0; (kind = gt_kind_at(result, i)); i++) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "name", kind->kind->name);
        gt_json_string(json, "phase", gt_phase_name(kind->kind->phase));
        put_step_counts(json, &kind->summary);
        gt_json_int(json, "wall_ns", kind->wall_ns);
        gt_json_int(json, "gpu_ns", kind->gpu_ns);
        put_median(json, &kind->summary);
        put_counters(json, "least", kind->summary.least);
        put_counters(json, "worst", kind->summary.worst);
        put_distribution(json, "wall", &kind->summary.wall_ns);
        put_distribution(json, "untimed_wall", &kind->summary.untimed_wall_ns);
        put_bound(json, &kind->summary);
        gt_json_floor(json, &kind->summary.floor);
        put_verdict(json, trace, &kind->verdict, in_full);
        if (in_full) {
            put_step_tallies(json, "kernels", &kind->kernels, &kind->variants);
            put_step_tallies(json, "other_work", &kind->other_work, NULL);
        }
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_slowest(struct gt_json *json, const struct gt_trace *trace,
                        const struct gt_process_report *result) {
    gt_json_begin_array(json, "slowest");
    GT_EACH (slow, &result->run.slowest) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "kind", result->steps.kinds.items[slow->step->kind].name);
        put_number(json, "step", slow->step->number);
        put_number(json, "step_in_kind", slow->place);
        gt_json_bool(json, "timed", slow->step->is_timed);
        gt_json_int(json, "wall_ns", slow->step->wall_ns);
        gt_json_int(json, "median_ns", slow->median_ns);
        gt_json_string(json, "cause", slow->cause);
        gt_json_place(json, trace, slow->stack);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_run(struct gt_json *json, const struct gt_report *report,
                    const struct gt_process_report *result, bool in_full) {
    const struct gt_run *run = &result->run;
    gt_json_begin_object(json, "run");
    put_verdict_members(json, report->trace, &run->verdict, in_full);
    gt_json_bool(json, "estimated", run->is_scaled);
    gt_json_int(json, "total_ns", run->wall_ns);
    gt_json_int(json, "start_up_ns", run->start_up_ns);
    gt_json_int(json, "idle_ns", run->idle_ns);
    gt_json_int(json, "other_ns", run->other_ns);
    put_distribution(json, "time_to_first_token", &run->first_token_ns);
    put_distribution(json, "time_between_tokens", &run->between_tokens_ns);
    gt_json_begin_array(json, "gpus");
    GT_EACH (gpu, &run->gpus) {
        gt_json_begin_object(json, NULL);
        gt_json_int(json, "device", gpu->device);
        gt_json_int(json, "number", gt_device_number(result->process, gpu->device));
        put_text(json, "name", report->trace, result->process->devices.items[gpu->device].name);
        gt_json_int(json, "dispatches", gpu->dispatches);
        gt_json_int(json, "busy_ns", gpu->busy_ns);
        gt_json_double(json, "busy_share", gpu->busy_share);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
    gt_json_end_object(json);
}

static void put_steps(struct gt_json *json, const struct gt_trace *trace,
                      const struct gt_process_report *result, bool in_full) {
    const struct gt_step_summary *summary = &result->summary;
    gt_json_begin_object(json, "steps");
    put_step_counts(json, summary);
    gt_json_string(json, "source", gt_step_source_name(result->steps.source));
    put_median(json, summary);
    gt_json_begin_object(json, "p95");
    gt_json_int(json, "wall_ns", gt_whole_ns(summary->wall_ns.p95));
    gt_json_int(json, "busy_ns", gt_whole_ns(summary->busy_ns.p95));
    gt_json_int(json, "kernel_ns", gt_whole_ns(summary->kernel_ns.p95));
    gt_json_end_object(json);
    put_counters(json, "worst", summary->worst);
    put_kinds(json, trace, result, in_full);
    gt_json_double(json, "coverage", result->run.coverage);
    if (in_full) {
        gt_json_string(json, "marker", result->steps.marker);
        gt_json_string(json, "other_reading", result->steps.doubt);
        put_slowest(json, trace, result);
        gt_json_begin_object(json, "worst_step");
        for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
            put_number(json, gt_counter_name((enum gt_counter)counter),
                       summary->worst_step[counter]);
        gt_json_end_object(json);
        put_distribution(json, "wall", &summary->wall_ns);
        put_distribution(json, "untimed_wall", &summary->untimed_wall_ns);
        put_bound(json, summary);
        gt_json_floor(json, &summary->floor);
        gt_json_int(json, "round_count",
                    result->process->totals[GT_WAIT_POINTS] == GT_UNKNOWN
                        ? GT_UNKNOWN
                        : (int64_t)result->steps.round_count);
        put_number(json, "rounds_per_step", result->steps.rounds_per_step);
        gt_json_int(json, "start_up_ns",
                    result->steps.start_up_ns ? result->steps.start_up_ns : GT_UNKNOWN);
        gt_json_int(json, "apart_dispatches", summary->apart_dispatches);
        put_step_list(json, result);
    }
    gt_json_end_object(json);
}

static void put_tally_figures(struct gt_json *json, const struct gt_tally *tally) {
    gt_json_int(json, "count", tally->count);
    gt_json_int(json, "timed_count", tally->timed_count);
    gt_json_bool(json, "estimated", tally->estimated_count > 0);
    gt_json_int(json, "estimated_count", tally->estimated_count);
    gt_json_int(json, "total_ns", tally->total_ns);
    gt_json_int(json, "mean_ns", tally->mean_ns);
    gt_json_int(json, "min_ns", tally->min_ns);
    gt_json_int(json, "max_ns", tally->max_ns);
    gt_json_double(json, "share", tally->share);
    gt_json_double(json, "count_per_step", tally->count_per_step);
    gt_json_int(json, "most_per_step", tally->most_per_step);
    gt_json_int(json, "step_ns", tally->step_ns);
    gt_json_double(json, "step_share", tally->step_share);
    gt_json_double(json, "run_count", tally->run_count);
    gt_json_int(json, "run_ns", tally->run_ns);
    gt_json_double(json, "run_share", tally->run_share);
    gt_json_double(json, "ranked_share", tally->ranked_share);
    gt_json_string(json, "mostly_in", tally->main_kind ? tally->main_kind->name : NULL);
}

static void put_variants(struct gt_json *json, const struct gt_tally *kernel) {
    gt_json_begin_array(json, "variants");
    for (size_t i = 0; i < kernel->variant_count; i++) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "name", kernel->variants[i].name);
        put_tally_figures(json, &kernel->variants[i]);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_tallies(struct gt_json *json, const char *key, const struct gt_report *report,
                        const struct gt_tally *tallies, size_t count) {
    gt_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        const struct gt_tally *tally = &tallies[i];
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "name", tally->name);
        if (tally->kind == GT_WORK_KERNEL) {
            gt_json_string(json, "short_name", tally->short_name);
            put_text(json, "symbol", report->trace, tally->symbol);
            put_text(json, "shared_name", report->trace, tally->shared_name);
        } else {
            gt_json_string(json, "kind", gt_work_kind_name(tally->kind));
            gt_json_int(json, "size_bytes", tally->size_bytes);
        }
        put_tally_figures(json, tally);
        gt_json_origin(json, report, tally);
        if (tally->kind == GT_WORK_KERNEL) {
            gt_json_roofline(json, &tally->roofline);
            put_variants(json, tally);
        }
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_groups(struct gt_json *json, const struct gt_report *report) {
    static const char *const keys[GT_GROUP_KIND_COUNT] = {"ranges", "operators", "labels"};
    for (int kind = 0; kind < GT_GROUP_KIND_COUNT; kind++) {
        gt_json_begin_array(json, keys[kind]);
        GT_EACH (group, &report->groups[kind]) {
            gt_json_begin_object(json, NULL);
            gt_json_string(json, "name", group->name);
            gt_json_int(json, "count", group->count);
            gt_json_int(json, "total_ns", group->total_ns);
            gt_json_bool(json, "estimated", group->is_estimated);
            gt_json_double(json, "share", group->share);
            gt_json_int(json, "step_ns", group->step_ns);
            gt_json_double(json, "step_share", group->step_share);
            gt_json_double(json, "ranked_share", group->ranked_share);
            gt_json_end_object(json);
        }
        gt_json_end_array(json);
    }
}

static void put_stalls(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_object(json, "inferred_stalls");
    gt_json_int(json, "count", report->stall_count);
    gt_json_int(json, "total_ns", report->stall_ns);
    gt_json_end_object(json);
}

static void put_waits(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_array(json, "waits");
    GT_EACH (wait, &report->waits) {
        gt_json_begin_object(json, NULL);
        put_text(json, "name", report->trace, wait->name);
        put_text(json, "caller", report->trace, wait->caller);
        gt_json_place(json, report->trace, wait->stack);
        gt_json_int(json, "count", wait->count);
        gt_json_int(json, "stalled_count", wait->stalled_count);
        gt_json_int(json, "total_ns", wait->total_ns);
        gt_json_double(json, "count_per_step", wait->count_per_step);
        gt_json_int(json, "refill_ns", wait->refill_ns);
        gt_json_bool(json, "inferred", wait->is_inferred);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_flags(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_array(json, "flags");
    GT_EACH (each, &report->flags) {
        gt_json_begin_object(json, NULL);
        gt_json_string(json, "kind", gt_flag_name(each->flag.kind));
        gt_json_string(json, "kernel", each->flag.kernel->name);
        gt_json_string(json, "text", each->flag.text);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_identity(struct gt_json *json, const struct gt_trace *trace,
                         const struct gt_process *process) {
    gt_json_int(json, "pid", process->pid);
    gt_json_int(json, "rank", process->rank);
    put_text(json, "host", trace, process->host);
}

static void put_unfinished(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_object(json, "unfinished");
    gt_json_begin_array(json, "waits");
    GT_EACH (result, &report->processes) {
        GT_EACH (wait, &result->unfinished_waits) {
            gt_json_begin_object(json, NULL);
            gt_json_int(json, "pid", result->process->pid);
            put_text(json, "name", report->trace, (*wait)->name);
            put_text(json, "caller", report->trace, (*wait)->caller);
            gt_json_place(json, report->trace, (*wait)->stack);
            gt_json_end_object(json);
        }
    }
    gt_json_end_array(json);
    gt_json_begin_array(json, "work");
    GT_EACH (result, &report->processes) {
        const struct gt_process *process = result->process;
        GT_EACH (pending, &result->pending) {
            gt_json_begin_object(json, NULL);
            gt_json_int(json, "pid", process->pid);
            gt_json_string(json, "short_name", pending->short_name);
            put_text(json, "symbol", report->trace, pending->symbol);
            put_text(json, "queue", report->trace,
                     pending->queue < process->queues.count
                         ? process->queues.items[pending->queue].name
                         : 0);
            gt_json_int(json, "count", pending->count);
            gt_json_end_object(json);
        }
    }
    gt_json_end_array(json);
    gt_json_end_object(json);
}

static void put_process(struct gt_json *json, const struct gt_report *report,
                        const struct gt_process_report *result) {
    const struct gt_process *process = result->process;
    gt_json_begin_object(json, NULL);
    put_identity(json, report->trace, process);
    put_text(json, "program", report->trace, process->program);
    gt_json_bool(json, "main", result == report->main);
    gt_json_bool(json, "cut_short", process->was_cut_short);
    gt_json_bool(json, "excerpt", process->is_excerpt);
    gt_json_begin_array(json, "devices");
    GT_EACH (device, &process->devices) {
        gt_json_begin_object(json, NULL);
        gt_json_int(json, "number",
                    gt_device_number(process, (uint32_t)(device - process->devices.items)));
        put_text(json, "name", report->trace, device->name);
        gt_json_string(json, "api", device->api ? gt_api_name(device->api) : NULL);
        gt_json_ceilings(json, &device->ceilings);
        int64_t busy_ns = GT_UNKNOWN;
        GT_EACH (gpu, &result->run.gpus)
            busy_ns = gpu->device == device - process->devices.items ? gpu->busy_ns : busy_ns;
        gt_json_int(json, "busy_ns", busy_ns);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
    put_counters(json, "counters", result->counters);
    put_gpu(json, result->timed_dispatches, result->kernel_ns, result->busy_ns);
    put_steps(json, report->trace, result, false);
    gt_json_int(json, "collective_ns", result->collective_ns);
    put_verdict(json, report->trace, &result->verdict, false);
    put_run(json, report, result, false);
    gt_json_memory(json, report->trace, result, false);
    gt_json_end_object(json);
}

static void put_processes(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_array(json, "processes");
    GT_EACH (result, &report->processes)
        put_process(json, report, result);
    gt_json_end_array(json);
    if (report->straggler) {
        gt_json_begin_object(json, "straggler");
        put_identity(json, report->trace, report->straggler->process);
        gt_json_string(json, "evidence", report->straggler_evidence);
        gt_json_end_object(json);
    } else {
        gt_json_null(json, "straggler");
    }
    gt_json_begin_array(json, "neighbours");
    GT_EACH (neighbour, &report->trace->neighbours) {
        gt_json_begin_object(json, NULL);
        gt_json_int(json, "pid", neighbour->pid);
        put_text(json, "name", report->trace, neighbour->name);
        gt_json_int(json, "interval_count", neighbour->interval_count);
        gt_json_int(json, "busy_ns", neighbour->busy_ns);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_losses(struct gt_json *json, const struct gt_report *report) {
    static const char *const keys[GT_LOSS_KIND_COUNT] = {
        "records", "gpu_times", "bad_times", "drops_of_unknown_size", "uncounted_submissions",
        "samples"};
    gt_json_begin_object(json, "lost");
    for (int kind = 0; kind < GT_LOSS_KIND_COUNT; kind++)
        gt_json_int(json, keys[kind], report->losses[kind]);
    gt_json_end_object(json);
}

void gt_json_report(struct gt_json *json, const char *key, const struct gt_report *report) {
    gt_json_begin_object(json, key);
    gt_json_int(json, "schema", SCHEMA);
    gt_json_bool(json, "complete", report->is_complete);
    bool is_excerpt = false;
    GT_EACH (result, &report->processes)
        is_excerpt |= result->process->is_excerpt;
    gt_json_bool(json, "excerpt", is_excerpt);
    gt_json_begin_array(json, "warnings");
    GT_EACH (warning, &report->warnings)
        gt_json_string(json, NULL, warning->text);
    gt_json_end_array(json);
    gt_json_string(json, "source", report->trace->source->name);
    put_text(json, "command", report->trace, report->trace->command);
    gt_json_int(json, "exit_status", report->trace->exit_status);
    put_counters(json, "counters", report->counters);
    put_gpu(json, report->timed_dispatches, report->kernel_ns, report->busy_ns);
    put_steps(json, report->trace, report->main, true);
    static const char *const rankings[] = {
        [GT_RANK_BY_TOTAL] = "total", [GT_RANK_BY_STEP] = "step", [GT_RANK_BY_RUN] = "run"};
    gt_json_string(json, "ranking", rankings[report->ranking]);
    put_tallies(json, "kernels", report, report->kernels.items, report->kernels.count);
    put_tallies(json, "other_work", report, report->other_work.items, report->other_work.count);
    gt_json_shapes(json, report);
    put_verdict(json, report->trace, &report->main->verdict, true);
    put_run(json, report, report->main, true);
    put_flags(json, report);
    put_groups(json, report);
    gt_json_profile(json, report);
    put_waits(json, report);
    put_stalls(json, report);
    gt_json_memory(json, report->trace, gt_fullest_process(report), true);
    put_unfinished(json, report);
    put_losses(json, report);
    put_processes(json, report);
    gt_json_end_object(json);
}

void gt_write_report_json(FILE *out, const struct gt_report *report) {
    struct gt_json *json = gt_json_open(out, true);
    gt_json_report(json, NULL, report);
    gt_json_close(json);
}
