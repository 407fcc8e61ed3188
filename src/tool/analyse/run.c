// Accounts for all of a process's time, and for its GPUs and its tokens.
#include "tool/analyse/stages.h"

#include <math.h>

const struct gt_kind_report *gt_kind_at(const struct gt_process_report *result, size_t index) {
    size_t kept = 0, dropped = 0;
    const struct gt_kind_report *kind = NULL;
    while (kept + dropped <= index) {
        bool has_kept = kept < result->kinds.count;
        if (dropped < result->dropped_kinds.count &&
            (!has_kept ||
             result->dropped_kinds.items[dropped].wall_ns > result->kinds.items[kept].wall_ns))
            kind = &result->dropped_kinds.items[dropped++];
        else if (has_kept)
            kind = &result->kinds.items[kept++];
        else
            return NULL;
    }
    return kind;
}

void gt_book_other_time(struct gt_process_report *result) {
    struct gt_run *run = &result->run;
    int64_t booked_ns = gt_sum_ns(run->start_up_ns, run->idle_ns);
    const struct gt_kind_report *kind;
    for (size_t i = 0; (kind = gt_kind_at(result, i)); i++)
        booked_ns = gt_sum_ns(booked_ns, GT_MAX(kind->wall_ns, 0));
    // Timed steps are measured on the GPU and the others on the host, so their sum can overshoot.
    run->wall_ns = GT_MAX(run->wall_ns, booked_ns);
    run->other_ns = run->wall_ns - booked_ns;
}

int64_t gt_longest_quiet_ns(const struct gt_process *process, int64_t from_ns, int64_t to_ns) {
    size_t call = gt_call_from(process, from_ns), wait = gt_wait_from(process, from_ns);
    int64_t longest_ns = 0;
    while (from_ns < to_ns) {
        int64_t call_ns = call < process->calls.count ? process->calls.items[call].start_ns : to_ns;
        int64_t wait_ns = wait < process->waits.count ? process->waits.items[wait].start_ns : to_ns;
        int64_t next_ns = GT_MIN(GT_MIN(call_ns, wait_ns), to_ns);
        longest_ns = GT_MAX(longest_ns, next_ns - from_ns);
        if (next_ns < to_ns)
            next_ns += call_ns <= wait_ns ? (int64_t)process->calls.items[call++].duration_ns
                                          : process->waits.items[wait++].duration_ns;
        from_ns = GT_MAX(from_ns, next_ns);
    }
    return longest_ns;
}

// A pause before the first step or after the last. Where the trace's edge cuts it, it may be far
// longer than it shows, so a shorter one counts.
static int64_t edge_idle_ns(const struct gt_process_report *result, int64_t from_ns, int64_t to_ns,
                            bool is_cut) {
    int64_t quiet_ns = gt_longest_quiet_ns(result->process, from_ns, to_ns);
    bool is_short = quiet_ns < (is_cut ? GT_SET_UP_NS : GT_LONG_PAUSE_NS) ||
                    (double)quiet_ns < 4 * result->summary.wall_ns.min;
    return is_short ? 0 : quiet_ns;
}

static void add_up_time(struct gt_analysis *analysis, bool is_whole_run) {
    struct gt_process_report *result = analysis->result;
    const struct gt_process *process = result->process;
    const struct gt_step *first = &result->steps.items[result->first_step];
    struct gt_run *run = &result->run;
    int64_t begin_ns =
        first->wall_ns == GT_UNKNOWN ? first->finish_ns : first->finish_ns - first->wall_ns;
    int64_t start_ns = is_whole_run ? GT_MIN(process->start_ns, begin_ns) : begin_ns;
    int64_t finish_ns = result->steps.items[result->end_step - 1].finish_ns;
    run->wall_ns = (is_whole_run ? GT_MAX(process->end_ns, finish_ns) : finish_ns) - start_ns;
    run->start_up_ns = gt_resumes_steps(process) ? 0 : begin_ns - start_ns;
    run->idle_ns = 0;
    GT_EACH_CHOSEN_STEP (step, result) {
        if (gt_is_warm_up(&result->steps, step) && step->wall_ns != GT_UNKNOWN &&
            step->finish_ns > begin_ns)
            run->start_up_ns += step->wall_ns - GT_MAX(step->busy_ns, 0);
        run->warm_up_ns += gt_is_warm_up(&result->steps, step) ? GT_MAX(step->busy_ns, 0) : 0;
        if (step->follows_idle && step != first)
            run->idle_ns += GT_MAX(step->start_ns - step[-1].finish_ns, 0);
    }
    // What follows the last step of a program that never waited for work is its teardown.
    bool may_end_idle = process->goes_on || (process->is_excerpt && !process->earlier) ||
                        run->idle_ns || analysis->earlier->run.idle_ns;
    if (is_whole_run && may_end_idle)
        run->idle_ns += edge_idle_ns(result, finish_ns, process->end_ns, process->goes_on);
    if (is_whole_run && gt_resumes_steps(process))
        run->idle_ns += edge_idle_ns(result, start_ns, begin_ns, true);
    gt_book_other_time(result);
}

struct work_sum {
    double time_ns, dispatches;
};

static void add_calls(const struct gt_process *process, uint32_t first, uint32_t end,
                      struct work_sum *sum) {
    for (uint32_t call = first; call < end; call++) {
        bool has_batch = gt_has_timed_batch(process, call);
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
            const struct gt_work *work = &process->works.items[i];
            sum->time_ns += gt_adds_time(process, work, has_batch) ? (double)work->duration_ns : 0;
            sum->dispatches += gt_site_of_work(process, work)->kind == GT_WORK_KERNEL;
        }
    }
}

static void find_coverage(struct gt_process_report *result) {
    struct work_sum inside = {0}, between = {0};
    GT_EACH_CHOSEN_STEP (step, result)
        if (step != &result->steps.items[result->first_step])
            add_calls(result->process, step[-1].end_call, step->first_call, &between);
    // Most runs have nothing between their steps, which spares a pass over them.
    if (between.time_ns > 0 || between.dispatches > 0)
        GT_EACH_CHOSEN_STEP (step, result)
            add_calls(result->process, step->first_call, step->end_call, &inside);
    result->run.coverage = result->busy_ns == GT_UNKNOWN ? NAN
                           : between.time_ns > 0
                               ? inside.time_ns / (inside.time_ns + between.time_ns)
                               : 1;
    result->run.dispatch_coverage =
        result->counters[GT_DISPATCHES] == GT_UNKNOWN ? NAN
        : between.dispatches > 0 ? inside.dispatches / (inside.dispatches + between.dispatches)
                                 : 1;
}

static uint32_t device_of(const struct gt_process *process, const struct gt_work_site *site) {
    return site->queue < process->queues.count ? process->queues.items[site->queue].device
           : site->kind == GT_WORK_KERNEL      ? process->kernels.items[site->kernel].device
                                               : GT_NONE;
}

static void list_gpus(struct gt_analysis *analysis, const struct gt_sweep *sweep) {
    struct gt_process_report *result = analysis->result;
    const struct gt_process *process = result->process;
    struct use {
        int64_t count, dispatches, busy_ns, in_steps_ns, until_ns;
    } *uses = gt_alloc(process->devices.count, sizeof *uses);
    const struct gt_step *step = NULL;
    for (size_t place = 0; place < process->works.count; place++) {
        const struct gt_work *work =
            &process->works.items[sweep->order ? sweep->order[place] : place];
        const struct gt_work_site *site = gt_site_of_work(process, work);
        uint32_t device = device_of(process, site);
        if (device >= process->devices.count || work->call < analysis->scope.first_call ||
            work->call >= analysis->scope.end_call)
            continue;
        struct use *use = &uses[device];
        use->until_ns = use->count++ ? use->until_ns : INT64_MIN;
        use->dispatches += site->kind == GT_WORK_KERNEL;
        if (!gt_work_is_timed(work) || gt_work_end_ns(work) <= use->until_ns)
            continue;
        int64_t busy_ns = gt_work_end_ns(work) - GT_MAX(work->start_ns, use->until_ns);
        use->until_ns = gt_work_end_ns(work);
        use->busy_ns += busy_ns;
        if (!step || work->call < step->first_call || work->call >= step->end_call)
            step = gt_step_holding(&result->steps, work->call);
        use->in_steps_ns += step && step->is_timed && step->is_whole ? busy_ns : 0;
    }
    double wall_ns = 0;
    GT_EACH_CHOSEN_STEP (each, result)
        wall_ns += each->is_timed && each->is_whole ? (double)each->wall_ns : 0;
    for (uint32_t device = 0; device < process->devices.count; device++) {
        const struct use *use = &uses[device];
        bool is_timed = use->until_ns > INT64_MIN;
        if (use->count)
            GT_PUSH(
                &result->run.gpus,
                (struct gt_gpu){
                    device,
                    result->counters[GT_DISPATCHES] == GT_UNKNOWN ? GT_UNKNOWN : use->dispatches,
                    is_timed ? use->busy_ns : GT_UNKNOWN,
                    is_timed && wall_ns > 0 ? fmin((double)use->in_steps_ns / wall_ns, 1) : NAN});
    }
    free(uses);
}

// Where requests take turns, prefills in a row that each give a token are chunks of one prompt, or
// a benchmark's prompts.
static bool may_be_chunk(const struct gt_steps *steps, const struct gt_step *step) {
    return step->gives_first_token && !steps->marker && !steps->batches_continuously &&
           ((step > steps->items && step[-1].gives_first_token && !step->follows_idle) ||
            (step < GT_LAST(steps) && step[1].gives_first_token && !step[1].follows_idle));
}

// A first token takes a run of prefill steps, and the first decode step too where none of those
// gives it. A server that batches makes its other requests wait through them.
static void time_tokens(struct gt_process_report *result) {
    const struct gt_steps *steps = &result->steps;
    GT_VEC(double) firsts_ns = {0};
    GT_VEC(double) betweens_ns = {0};
    // The time in prefill since the last first token, and since the last decode step; or NAN.
    double prompt_ns = 0, held_ns = 0;
    bool is_serving = false;
    GT_EACH_CHOSEN_STEP (step, result) {
        double wall_ns =
            step->is_whole && step->wall_ns != GT_UNKNOWN ? (double)step->wall_ns : NAN;
        enum gt_phase phase = steps->kinds.items[step->kind].phase;
        is_serving &= !step->follows_idle;
        prompt_ns = step->follows_idle ? 0 : prompt_ns;
        bool is_first = step->gives_first_token || (phase == GT_PHASE_DECODE && prompt_ns != 0);
        prompt_ns += is_first || phase == GT_PHASE_PREFILL ? wall_ns : 0;
        if (is_first && !isnan(prompt_ns) && !may_be_chunk(steps, step))
            GT_PUSH(&firsts_ns, prompt_ns);
        prompt_ns = is_first ? 0 : prompt_ns;
        held_ns += phase == GT_PHASE_PREFILL ? wall_ns : 0;
        if (phase != GT_PHASE_DECODE)
            continue;
        wall_ns += is_serving && steps->batches_continuously ? held_ns : 0;
        if (!is_first && !isnan(wall_ns))
            GT_PUSH(&betweens_ns, wall_ns);
        held_ns = 0;
        is_serving = true;
    }
    result->run.first_token_ns = gt_distribution_of(firsts_ns.items, firsts_ns.count);
    result->run.between_tokens_ns = gt_distribution_of(betweens_ns.items, betweens_ns.count);
    GT_VEC_FREE(&firsts_ns);
    GT_VEC_FREE(&betweens_ns);
}

void gt_account_for_run(struct gt_analysis *analysis, const struct gt_sweep *sweep) {
    struct gt_process_report *result = analysis->result;
    struct gt_run *run = &result->run;
    run->wall_ns = run->start_up_ns = run->idle_ns = run->other_ns = GT_UNKNOWN;
    run->coverage = run->dispatch_coverage = NAN;
    time_tokens(result);
    list_gpus(analysis, sweep);
    if (result->first_step == result->end_step)
        return;
    add_up_time(analysis, analysis->is_whole_run);
    find_coverage(result);
}
