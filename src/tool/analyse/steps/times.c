// When each step starts and ends, on the host and on the GPU.
#include "tool/analyse/steps/stages.h"

enum { LEAST_START_UP_NS = 5000000 };

static int64_t wait_end_ns(const struct gt_process *process, size_t index) {
    return process->waits.items[index].start_ns + process->waits.items[index].duration_ns;
}

// Gives a step the host times that no mark gave it. Returns whether both are true times.
static bool bound_on_host(const struct gt_process *process, enum gt_step_source source,
                          const struct gt_step *before, struct gt_step *step) {
    bool is_known = true;
    if (source != GT_STEPS_MARKS) {
        const struct gt_call *first = &process->calls.items[step->first_call];
        // A run's one step starts with its work; a loop's starts as the last one's wait returns.
        bool follows_wait =
            step->first_wait && (source != GT_STEPS_RUN || !gt_call_has_time(process, first)) &&
            (!step->first_call ||
             process->waits.items[step->first_wait - 1].start_ns >= first[-1].start_ns);
        if (!follows_wait && source != GT_STEPS_RUN && before &&
            before->end_call == step->first_call && gt_call_has_time(process, first)) {
            step->start_ns = before->end_ns;
        } else {
            step->start_ns =
                follows_wait ? GT_MIN(wait_end_ns(process, step->first_wait - 1), first->start_ns)
                             : first->start_ns;
        }
        bool resumes = !step->first_call && gt_begins_between_steps(process);
        if (resumes)
            step->start_ns = GT_MIN((int64_t)process->earlier->run.until_ns, step->start_ns);
        is_known = resumes || follows_wait || gt_call_has_time(process, first);
    } else if (step->end_ns != GT_UNKNOWN) {
        return true;
    }
    step->end_ns = step->end_wait > step->first_wait ? wait_end_ns(process, step->end_wait - 1)
                                                     : step->start_ns;
    if (step->end_call > step->first_call) {
        const struct gt_call *last = &process->calls.items[step->end_call - 1];
        step->end_ns = GT_MAX(step->end_ns, last->start_ns + (int64_t)last->duration_ns);
        is_known &= gt_call_has_time(process, last) ||
                    (step->end_wait > step->first_wait &&
                     process->waits.items[step->end_wait - 1].start_ns >= last->start_ns);
    }
    return is_known;
}

struct gpu_extent {
    int64_t start_ns, end_ns;
    bool is_timed;
    bool has_work, ends_untimed; // the latter is of its last call that should have had times
};

// A step counts as timed when nearly all its calls were, so that a few lost times do not void it.
static struct gpu_extent extent_on_gpu(const struct gt_process *process, uint32_t first_call,
                                       uint32_t end_call, int64_t until_ns) {
    struct gpu_extent extent = {.start_ns = INT64_MAX, .end_ns = INT64_MIN};
    size_t working = 0, timed = 0;
    for (size_t call = first_call;
         call < end_call && process->calls.items[call].start_ns <= until_ns; call++) {
        bool is_timed = false, is_due = false;
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
            const struct gt_work *work = &process->works.items[i];
            uint32_t kind = gt_site_of_work(process, work)->kind;
            is_due |= kind != GT_WORK_COPY && kind != GT_WORK_FILL;
            if (!gt_work_is_timed(work))
                continue;
            is_timed = true;
            extent.start_ns = GT_MIN(extent.start_ns, work->start_ns);
            extent.end_ns = GT_MAX(extent.end_ns, gt_work_end_ns(work));
        }
        working += is_due || is_timed;
        timed += is_timed;
        extent.ends_untimed = !is_timed && (is_due || extent.ends_untimed);
    }
    extent.has_work = working;
    extent.is_timed = timed && 10 * timed >= 9 * working;
    return extent;
}

int64_t gt_loading_end_ns(const struct gt_sequence *sequence, const struct gt_step *step,
                          uint32_t end_call, int64_t least_ns, int64_t *loading_ns) {
    bool *is_seen = gt_alloc(sequence->site_count, sizeof *is_seen);
    int64_t before_ns = step->start_ns, loaded_ns = step->start_ns;
    *loading_ns = 0;
    for (uint32_t i = sequence->calls.first; i < end_call; i++) {
        const struct gt_call *call = &sequence->process->calls.items[i];
        int64_t end_ns = call->start_ns + (int64_t)call->duration_ns;
        struct gt_span span = gt_span_of_calls(sequence, i, i + 1);
        for (uint32_t at = span.first; at < span.end && !gt_is_wait(sequence, at); at++) {
            uint32_t key = gt_key_at(sequence, GT_BY_NAME, at);
            if (!is_seen[key] && (call->flags & GT_CALL_HOST_TIMED) &&
                end_ns - before_ns >= least_ns) {
                *loading_ns += end_ns - before_ns;
                loaded_ns = end_ns;
            }
            is_seen[key] = true;
            before_ns = GT_MAX(before_ns, end_ns);
        }
    }
    free(is_seen);
    return loaded_ns;
}

// With no steps to set it apart from, a run's time would be mostly its libraries' loading.
static int64_t skip_start_up(const struct gt_sequence *sequence, struct gt_step *run) {
    int64_t first_ns = run->start_ns, loading_ns;
    int64_t least_ns = GT_MAX((run->end_ns - first_ns) / 50, (int64_t)LEAST_START_UP_NS);
    uint32_t middle = run->first_call + (run->end_call - run->first_call) / 2;
    run->start_ns =
        GT_MIN(gt_loading_end_ns(sequence, run, middle, least_ns, &loading_ns), run->end_ns);
    return run->start_ns - first_ns;
}

// A timed step's first work on the queue of its longest. A copy on another queue may have begun
// long before, beside earlier work.
static const struct gt_work *first_on_main_queue(const struct gt_process *process,
                                                 const struct gt_step *step) {
    const struct gt_work *start = &process->works.items[gt_first_work(process, step->first_call)];
    const struct gt_work *end = process->works.items + gt_first_work(process, step->end_call);
    const struct gt_work *longest = start;
    for (const struct gt_work *work = start; work < end; work++)
        if (gt_work_is_timed(work) &&
            (!gt_work_is_timed(longest) || work->duration_ns > longest->duration_ns))
            longest = work;
    const struct gt_work *first = longest;
    for (const struct gt_work *work = start; work < end; work++)
        if (gt_work_is_timed(work) && work->start_ns < first->start_ns &&
            gt_site_of_work(process, work)->queue == gt_site_of_work(process, longest)->queue)
            first = work;
    return first;
}

// Whether a step's first work was held up by the step before: no wait came between them, and it
// stayed queued for longer than the host had taken to issue it.
static bool was_held_up(const struct gt_process *process, const struct gt_step *step,
                        const struct gt_work *first) {
    const struct gt_call *calls = process->calls.items, *call = &calls[first->call];
    int64_t issued_ns = call->start_ns + (int64_t)call->duration_ns;
    return step->first_call &&
           gt_wait_from(process, calls[step->first_call - 1].start_ns) ==
               gt_wait_from(process, call->start_ns) &&
           first->start_ns - issued_ns > issued_ns - step->start_ns;
}

// A timed step's start, less the time that it took to switch timing on.
static int64_t timed_start_ns(const struct gt_process *process, const struct gt_step *step) {
    const struct gt_capture *captures = process->captures.items;
    size_t low = 0;
    for (size_t high = process->captures.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (captures[middle].start_ns <= process->calls.items[step->first_call].start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? GT_MAX(step->start_ns, captures[low - 1].start_ns) : step->start_ns;
}

// When the untimed work before a timed step was over, which is not idle time of that step's. A step
// that leaves its work in flight follows one that did so too, and for as long; but the GPU was done
// with that one by the time that it began this.
static int64_t untimed_end_ns(const struct gt_process *process, const struct gt_step *step,
                              struct gpu_extent gpu) {
    const struct gt_work *first = first_on_main_queue(process, step);
    int64_t in_flight_ns = GT_MAX(gpu.end_ns - step->end_ns, 0);
    int64_t end_ns = timed_start_ns(process, step) + in_flight_ns;
    // Where the host is a step ahead, a stall before this work began was for the earlier step,
    // which may have been a longer one.
    bool is_ahead = 2 * in_flight_ns > gpu.end_ns - first->start_ns;
    for (uint32_t i = step->first_wait; is_ahead && i < step->end_wait; i++) {
        const struct gt_wait *wait = &process->waits.items[i];
        if ((wait->flags & GT_WAIT_STALLED) && wait->start_ns < first->start_ns)
            end_ns += GT_MIN(wait->duration_ns, first->start_ns - wait->start_ns);
    }
    return was_held_up(process, step, first) ? first->start_ns : GT_MIN(end_ns, first->start_ns);
}

static void find_walls(const struct gt_process *process, struct gt_steps *steps, uint32_t call) {
    const struct gt_step *before = NULL;
    bool follows_untimed = process->is_excerpt;
    GT_EACH (step, steps) {
        bool is_known = step->wall_ns != GT_UNKNOWN;
        int64_t begin_ns = before ? GT_MAX(step->start_ns, before->finish_ns) : step->start_ns;
        // Work that is left from before the step is not its own.
        struct gpu_extent left = extent_on_gpu(process, call, step->first_call, INT64_MAX);
        struct gpu_extent gpu = extent_on_gpu(process, step->first_call, step->end_call,
                                              step->precedes_idle ? step->end_ns : INT64_MAX);
        begin_ns = GT_MAX(begin_ns, GT_MIN(left.end_ns, gpu.start_ns));
        follows_untimed = left.has_work ? left.ends_untimed : follows_untimed;
        if (gpu.is_timed && follows_untimed && !step->follows_idle)
            begin_ns = GT_MAX(begin_ns, untimed_end_ns(process, step, gpu));
        else if (gpu.is_timed && !(before && before->is_timed) && gpu.start_ns > step->end_ns)
            begin_ns = GT_MAX(begin_ns, gpu.start_ns); // the GPU may have had others' work
        step->finish_ns = GT_MAX(GT_MAX(step->end_ns, gpu.end_ns), begin_ns);
        // An untimed step has only the host's bounds. Starting it where the GPU finished a timed
        // one would leave it next to no time.
        int64_t wall_ns = gpu.ends_untimed && !gpu.is_timed ? step->end_ns - step->start_ns
                                                            : step->finish_ns - begin_ns;
        step->wall_ns = is_known ? wall_ns : GT_UNKNOWN;
        step->is_timed = gpu.is_timed && is_known;
        follows_untimed = gpu.has_work ? gpu.ends_untimed && !gpu.is_timed : follows_untimed;
        before = step;
        call = step->end_call;
    }
}

void gt_time_steps(struct gt_finder *finder) {
    const struct gt_process *process = finder->sequence.process;
    struct gt_steps *steps = finder->steps;
    GT_EACH (step, steps) {
        step->wall_ns =
            bound_on_host(process, steps->source, step == steps->items ? NULL : step - 1, step)
                ? 0
                : GT_UNKNOWN;
        step->busy_ns = GT_UNKNOWN;
        if (steps->source == GT_STEPS_RUN)
            steps->start_up_ns = skip_start_up(&finder->sequence, step);
        if (step != steps->items) {
            step->start_ns = GT_MAX(step->start_ns, step[-1].end_ns);
            step->end_ns = GT_MAX(step->end_ns, step->start_ns);
        } else if (gt_begins_at_step(process)) {
            step->start_ns = GT_MAX(
                step->start_ns, GT_MIN((int64_t)process->earlier->run.idle_until_ns, step->end_ns));
        }
    }
    find_walls(process, steps, finder->sequence.calls.first);
    if (gt_take_pauses(finder))
        find_walls(process, steps, finder->sequence.calls.first);
}
