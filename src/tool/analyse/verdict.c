#include "tool/analyse/stages.h"

#include <math.h>

enum { COMPARED_STEPS = 3 };

const char *gt_bound_name(enum gt_bound bound) {
    static const char *const names[] = {NULL, "host", "gpu", "sync", "mixed"};
    return names[bound];
}

const char *gt_bound_label(enum gt_bound bound) {
    static const char *const words[] = {"No verdict", "Host-bound", "GPU-bound", "Sync-bound",
                                        "Mixed"};
    return words[bound];
}

const char *gt_part_name(enum gt_part part) {
    static const char *const names[] = {"busy", "gaps", "launch", "host", "refill"};
    return names[part];
}

const char *gt_part_label(enum gt_part part) {
    static const char *const words[] = {
        "GPU busy", "GPU idle between queued kernels", "GPU idle, host in launch calls",
        "GPU idle, host in other code", "GPU idle, refilling after a wait"};
    return words[part];
}

const char *gt_suggestion_name(enum gt_suggestion_kind kind) {
    static const char *const names[] = {"wait",   "fuse", "batch",      "host",
                                        "kernel", "copy", "allocation", "loading"};
    return names[kind];
}

const char *gt_cost_basis_name(enum gt_cost_basis basis) {
    static const char *const names[] = {NULL, "compared", "measured", "estimated", "at_most"};
    return names[basis];
}

// A verdict rests on the middle half of the timed steps by wall time, so that a stall does not
// colour it. Without the kernels, no step shows when the GPU was idle.
static void find_middle(struct gt_selection *selection) {
    size_t count = 0;
    double *walls_ns = gt_alloc(selection->summary->timed_count, sizeof *walls_ns);
    GT_EACH_CHOSEN_STEP (step, selection->result)
        if (step->is_timed && gt_is_selected(selection, step))
            walls_ns[count++] = (double)step->wall_ns;
    bool is_known = gt_distribution_of(walls_ns, count).median >= 1 &&
                    !selection->result->process->lacks_kernels;
    selection->low_ns = is_known ? walls_ns[(count + 1) / 4] : NAN;
    selection->high_ns = is_known ? walls_ns[count - 1 - (count + 1) / 4] : NAN;
    free(walls_ns);
}

static void add_if_middle(struct gt_selection *selection, const struct gt_step *step,
                          const struct gt_split *split) {
    double wall_ns = (double)step->wall_ns, median_ns = selection->summary->wall_ns.median;
    if (!gt_is_selected(selection, step) ||
        !(wall_ns >= selection->low_ns && wall_ns <= selection->high_ns))
        return;
    gt_split_add(&selection->split, split);
    if (!selection->median_step ||
        fabs(wall_ns - median_ns) <= fabs((double)selection->median_step->wall_ns - median_ns))
        selection->median_step = step;
}

static bool is_stall(const struct gt_selection *selection, const struct gt_step *step) {
    enum { STALL_FACTOR = 3 };
    return (double)step->wall_ns > STALL_FACTOR * selection->summary->wall_ns.median;
}

// Timed steps stand for the untimed ones, but a capture may have been taken because of a stall. So
// a timed stall stands only for as many as the untimed steps' own times show.
static void weigh_stalls(struct gt_selection *selection) {
    double stalls = 0, timed_stalls = 0;
    GT_EACH_SELECTED (at, selection) {
        stalls += is_stall(selection, at.step);
        timed_stalls += at.step->is_timed && is_stall(selection, at.step);
    }
    double count = (double)selection->count, timed = (double)selection->summary->timed_count;
    selection->usual_weight = selection->stall_weight = 1;
    if (timed_stalls > 0 && timed_stalls < timed) {
        selection->stall_weight = stalls / timed_stalls * timed / count;
        selection->usual_weight = (count - stalls) / (timed - timed_stalls) * timed / count;
    }
}

static void split_steps(struct gt_analysis *analysis, struct gt_sweep *sweep) {
    const struct gt_process_report *result = analysis->result;
    struct gt_split split = {0};
    gt_sweep_rewind(sweep);
    GT_EACH_CHOSEN_STEP (step, result) {
        struct gt_selection *kind = &analysis->kinds[step->kind];
        if (!step->is_timed)
            continue;
        gt_split_clear(&split);
        gt_sweep_split(sweep, step->finish_ns - step->wall_ns, step->finish_ns, &split);
        add_if_middle(&analysis->steady, step, &split);
        add_if_middle(kind, step, &split);
        if (gt_is_selected(&analysis->steady, step))
            gt_split_add(&analysis->steady.whole_split, &split);
        GT_EACH (slow, &result->run.slowest)
            if (slow->step == step)
                gt_split_add(&analysis->slow_splits[slow - result->run.slowest.items], &split);
        if (!gt_is_selected(kind, step))
            continue;
        if (kind->summary->timed_count < kind->count)
            gt_split_scale(&split, is_stall(kind, step) ? kind->stall_weight : kind->usual_weight);
        gt_split_add(&kind->whole_split, &split);
    }
    gt_split_free(&split);
}

// The median step is busy for the median busy time, and idle for the reasons that the middle steps
// are.
static void scale_parts(struct gt_selection *selection) {
    struct gt_verdict *verdict = selection->verdict;
    const struct gt_step_summary *summary = selection->summary;
    const struct gt_split *split = &selection->split;
    int64_t *parts_ns = verdict->parts_ns, idle_ns = split->wall_ns - split->parts_ns[GT_PART_BUSY];
    verdict->wall_ns = gt_whole_ns(summary->wall_ns.median);
    parts_ns[GT_PART_BUSY] = idle_ns ? gt_whole_ns(summary->busy_ns.median) : verdict->wall_ns;
    int64_t left_ns = verdict->wall_ns - parts_ns[GT_PART_BUSY];
    selection->idle_scale = (double)left_ns / (double)GT_MAX(idle_ns, 1);
    int largest = GT_PART_BUSY;
    for (int part = GT_PART_BUSY + 1; part < GT_PART_COUNT; part++) {
        parts_ns[part] = gt_whole_ns((double)split->parts_ns[part] * selection->idle_scale);
        left_ns -= parts_ns[part];
        if (parts_ns[part] > parts_ns[largest])
            largest = part;
    }
    parts_ns[largest] += left_ns; // what rounding left over
}

struct shares {
    double gpu, host, sync;
};

// `spared_ns` is taken off the idle time that the host causes.
static struct shares shares_of(const struct gt_verdict *verdict, int64_t spared_ns) {
    const int64_t *parts_ns = verdict->parts_ns;
    double gpu_ns = (double)(parts_ns[GT_PART_BUSY] + parts_ns[GT_PART_GAPS]);
    double host_ns = (double)(parts_ns[GT_PART_LAUNCH] + parts_ns[GT_PART_HOST]);
    double sync_ns = (double)parts_ns[GT_PART_REFILL];
    double kept = fmax(1 - (double)spared_ns / fmax(host_ns + sync_ns, 1), 0);
    double wall_ns = fmax(gpu_ns + kept * (host_ns + sync_ns), 1);
    return (struct shares){gpu_ns / wall_ns, kept * host_ns / wall_ns, kept * sync_ns / wall_ns};
}

static enum gt_bound bound_of(struct shares shares) {
    if (shares.gpu >= 2.0 / 3)
        return GT_BOUND_GPU;
    if (shares.sync >= 1.0 / 3 && shares.sync >= shares.host)
        return GT_BOUND_SYNC;
    return shares.host >= 0.5 ? GT_BOUND_HOST : GT_BOUND_MIXED;
}

// What a reader must know so as not to misread the bound; or "".
static const char *find_caveat(const struct gt_process_report *result,
                               const struct gt_verdict *verdict) {
    double busiest = 0;
    GT_EACH (gpu, &result->run.gpus)
        busiest = fmax(busiest, gpu->busy_share);
    if (result->steps.pauses_between && result->run.idle_ns > 0)
        return " The pauses between steps count as idle; if the host works in them, it is the "
               "limit.";
    if (result->steps.pauses_between && verdict->bound == GT_BOUND_HOST)
        return " If it waits for requests between steps, that time is idle instead.";
    if (verdict->bound == GT_BOUND_GPU && result->run.gpus.count > 1 && busiest < 2.0 / 3)
        return " But that is any of the GPUs: they take turns, and each idles for much of the "
               "time.";
    if (verdict->bound == GT_BOUND_GPU)
        return verdict->parts_ns[GT_PART_GAPS] > verdict->wall_ns / 4
                   ? " Much of that is gaps: its kernels are very short, wait on one another, or "
                     "share it with other programs."
                   : "";
    if (result->counters[GT_WAITS] == GT_UNKNOWN)
        return " The trace has no waits, so what they cost counts as the host's.";
    if (verdict->profiler_high_ns > verdict->wall_ns / 10 &&
        verdict->profiler_basis != GT_COST_AT_MOST &&
        bound_of(shares_of(verdict, verdict->profiler_high_ns)) == GT_BOUND_GPU)
        return " Less gputally's own cost it may be GPU-bound; compare with the time from "
               "`gputally stat`.";
    return "";
}

static void name_bound(const struct gt_process_report *result, struct gt_verdict *verdict) {
    struct shares shares = shares_of(verdict, 0);
    verdict->bound = bound_of(shares);
    verdict->is_unseen[GT_PART_LAUNCH] = result->counters[GT_COMMITS] == GT_UNKNOWN;
    verdict->is_unseen[GT_PART_REFILL] = result->counters[GT_WAITS] == GT_UNKNOWN;
    const char *unit = result->steps.source == GT_STEPS_RUN || verdict == &result->run.verdict
                           ? "the run"
                           : "a step";
    const char *caveat = find_caveat(result, verdict);
    if (verdict->bound == GT_BOUND_GPU)
        verdict->summary =
            gt_format("The GPU has work for %.0f%% of %s.%s", 100 * shares.gpu, unit, caveat);
    else if (verdict->bound == GT_BOUND_SYNC)
        verdict->summary =
            gt_format("The GPU idles for %.0f%% of %s because the host stops to wait for it.%s",
                      100 * shares.sync, unit, caveat);
    else if (verdict->bound == GT_BOUND_HOST)
        verdict->summary =
            gt_format("The GPU idles for %.0f%% of %s because the host is slow to give it work.%s",
                      100 * shares.host, unit, caveat);
    else
        verdict->summary =
            gt_format("The GPU takes %.0f%% of %s, the host %.0f%% and waits %.0f%%.%s",
                      100 * shares.gpu, unit, 100 * shares.host, 100 * shares.sync, caveat);
}

static size_t timed_works(const struct gt_process *process, size_t first_call, size_t end_call) {
    size_t count = 0, end = gt_first_work(process, end_call);
    for (size_t i = gt_first_work(process, first_call); i < end; i++)
        count += gt_work_is_timed(&process->works.items[i]);
    return count;
}

static void set_overhead(struct gt_verdict *verdict, enum gt_cost_basis basis, double likely_ns,
                         double low_ns, double high_ns) {
    verdict->profiler_basis = basis;
    verdict->profiler_ns = gt_whole_ns(likely_ns);
    verdict->profiler_low_ns = gt_whole_ns(low_ns);
    verdict->profiler_high_ns = gt_whole_ns(high_ns);
}

static void find_overhead(const struct gt_selection *selection, size_t timed_work_count) {
    const struct gt_process *process = selection->result->process;
    const struct gt_api_traits *api = gt_process_traits(process);
    const struct gt_distribution *timed = &selection->summary->wall_ns,
                                 *untimed = &selection->summary->untimed_wall_ns;
    struct gt_verdict *verdict = selection->verdict;
    double in_step = (double)timed_works(process, selection->median_step->first_call,
                                         selection->median_step->end_call);
    // The probe cannot time what the driver does for it. A busy GPU hides that cost.
    double idle_ns = (double)(verdict->wall_ns - verdict->parts_ns[GT_PART_BUSY]);
    double least_ns = fmin(in_step * (double)api->least_timing_cost_ns, idle_ns);
    double most_ns = fmin(in_step * (double)api->most_timing_cost_ns, idle_ns);
    // With no waits, an untimed step's wall time is only the host's, and cannot be compared.
    if (timed->count >= COMPARED_STEPS && untimed->count >= COMPARED_STEPS &&
        selection->summary->median[GT_WAIT_POINTS] > 0) {
        // Such a driver keeps a part of its cost in the untimed steps too.
        double high_ns =
            fmax(fmin(timed->median_high - untimed->median_low, timed->median), most_ns);
        if (timed->median_low > untimed->median_high)
            set_overhead(verdict, GT_COST_COMPARED, timed->median - untimed->median,
                         timed->median_low - untimed->median_high, high_ns);
        else if (timed->median_high > untimed->median_low)
            set_overhead(verdict, GT_COST_AT_MOST, high_ns, 0, high_ns);
        // Otherwise the timed steps were the faster, so something else changed between them.
    } else if (api->most_timing_cost_ns) {
        bool is_hidden = bound_of(shares_of(verdict, 0)) == GT_BOUND_GPU;
        set_overhead(verdict, GT_COST_ESTIMATED, sqrt(least_ns * most_ns), is_hidden ? 0 : least_ns,
                     most_ns);
    } else if (process->profiler_ns != GT_UNKNOWN) {
        double share = in_step / (double)timed_work_count;
        double own_ns = fmin((double)process->profiler_ns * share, (double)verdict->wall_ns);
        set_overhead(verdict, GT_COST_MEASURED, own_ns, own_ns, NAN);
    }
}

void gt_give_no_verdict(struct gt_verdict *verdict, const char *reason) {
    set_overhead(verdict, GT_COST_UNKNOWN, NAN, NAN, NAN);
    verdict->wall_ns = GT_UNKNOWN;
    for (int part = 0; part < GT_PART_COUNT; part++)
        verdict->parts_ns[part] = GT_UNKNOWN;
    verdict->summary = gt_strdup(reason);
}

static const char *why_no_verdict(const struct gt_process_report *result, const char *otherwise) {
    if (!result->steps.count && result->process->earlier)
        return "Only the totals of its steps were kept.";
    if (result->process->lacks_kernels)
        return "The trace lacks the kernels, so when the GPU was idle is unknown.";
    if (!result->steps.count)
        return "The GPU was given no work.";
    if (result->process->is_count_only)
        return "This run was counted, not timed; `gputally record` times it.";
    if (result->busy_ns != GT_UNKNOWN)
        return otherwise;
    return result->summary.gpu_bound_ns.count
               ? "Only whole steps were timed; a capture times their kernels."
               : "There are no GPU times.";
}

static void give_no_verdict(const struct gt_process_report *result, struct gt_verdict *verdict,
                            const char *otherwise) {
    gt_give_no_verdict(verdict, why_no_verdict(result, otherwise));
}

static void judge_steps(const struct gt_trace *trace, struct gt_selection *selection,
                        size_t timed_work_count) {
    if (!selection->median_step) {
        give_no_verdict(selection->result, selection->verdict, "No whole steady step was timed.");
        return;
    }
    scale_parts(selection);
    set_overhead(selection->verdict, GT_COST_UNKNOWN, NAN, NAN, NAN);
    if (trace->source->has_probe)
        find_overhead(selection, timed_work_count);
    name_bound(selection->result, selection->verdict);
}

// Sums every kind's steps, slow ones included. A kind that was never timed must be a small part.
static void judge_run(struct gt_analysis *analysis) {
    struct gt_run *run = &analysis->result->run;
    struct gt_verdict *verdict = &run->verdict;
    double untimed_ns = 0, costs_ns[3] = {0};
    GT_EACH_KIND (kind, analysis) {
        if (!kind->summary || !gt_is_in_run(analysis, kind))
            continue;
        double weight = gt_run_weight(kind);
        if (!kind->median_step) {
            untimed_ns += (double)kind->count * kind->summary->wall_ns.mean;
            continue;
        }
        run->is_scaled |= weight > 1;
        for (int part = 0; part < GT_PART_COUNT; part++) {
            int64_t part_ns = gt_whole_ns(weight * (double)kind->whole_split.parts_ns[part]);
            verdict->parts_ns[part] = gt_sum_ns(verdict->parts_ns[part], part_ns);
            verdict->wall_ns = gt_sum_ns(verdict->wall_ns, part_ns);
        }
        const int64_t own_ns[] = {kind->verdict->profiler_ns, kind->verdict->profiler_low_ns,
                                  kind->verdict->profiler_high_ns};
        for (int i = 0; i < 3; i++)
            costs_ns[i] += own_ns[i] == GT_UNKNOWN ? NAN : (double)own_ns[i] * (double)kind->count;
        verdict->profiler_basis = GT_MAX(verdict->profiler_basis, kind->verdict->profiler_basis);
    }
    if (verdict->wall_ns < 1 || !(4 * untimed_ns <= (double)verdict->wall_ns)) {
        give_no_verdict(analysis->result, verdict,
                        "Kinds of step that take much of the run were not timed.");
        return;
    }
    set_overhead(verdict, isnan(costs_ns[0]) ? GT_COST_UNKNOWN : verdict->profiler_basis,
                 costs_ns[0], costs_ns[1], costs_ns[2]);
    name_bound(analysis->result, verdict);
}

void gt_find_verdicts(const struct gt_trace *trace, struct gt_analysis *analysis,
                      struct gt_sweep *sweep) {
    const struct gt_process *process = analysis->result->process;
    find_middle(&analysis->steady);
    GT_EACH_KIND (kind, analysis)
        if (kind->summary)
            find_middle(kind);
    GT_EACH_KIND (kind, analysis)
        if (kind->summary)
            weigh_stalls(kind);
    split_steps(analysis, sweep);
    size_t timed_work_count = timed_works(process, 0, process->calls.count);
    judge_steps(trace, &analysis->steady, timed_work_count);
    GT_EACH_KIND (kind, analysis)
        if (kind->summary)
            judge_steps(trace, kind, timed_work_count);
    judge_run(analysis);
}
