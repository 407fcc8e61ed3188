// Tells idle time, in which a server has nothing to do, from a stall, which makes a step slow.
#include "tool/analyse/steps/stages.h"
#include "tool/base/stats.h"

#include <math.h>

// In mid-decode, a pause must be longer to be idle.
static const int64_t LONG_PAUSE_IN_DECODE_NS = 5000000000;

enum { BUSY_REQUESTS = 8 };

struct pause {
    int64_t start_ns, end_ns;
    bool hides_launches; // untimed ones, which may lie anywhere in it
    bool opens_request;
};

// The program is not idle while the GPU still works for it.
static int64_t drained_ns(const struct gt_process *process, uint32_t call) {
    size_t end = gt_first_work(process, call + 1);
    const struct gt_work *work = &process->works.items[end - 1];
    return gt_work_is_timed(work) ? gt_work_end_ns(work) : process->calls.items[call].start_ns;
}

struct activity {
    int64_t start_ns, end_ns;
    const struct gt_call *call; // NULL for a wait
};

// The earlier of the next call and the next wait, of which one must be left.
static struct activity take_next(const struct gt_process *process, uint32_t *call,
                                 uint32_t end_call, uint32_t *wait, uint32_t end_wait) {
    const struct gt_call *calls = process->calls.items;
    const struct gt_wait *waits = process->waits.items;
    if (*call < end_call && (*wait >= end_wait || calls[*call].start_ns <= waits[*wait].start_ns)) {
        const struct gt_call *made = &calls[(*call)++];
        return (struct activity){made->start_ns, made->start_ns + (int64_t)made->duration_ns, made};
    }
    const struct gt_wait *made = &waits[(*wait)++];
    return (struct activity){made->start_ns, made->start_ns + made->duration_ns, NULL};
}

// The longest time with no call and no wait, from one step's last dispatch to the next one's first.
// The last request may be cleaned up before the pause, so in a prefill's first quarter it may also
// follow any wait.
static struct pause find_pause(const struct gt_finder *finder, const struct gt_step *step) {
    const struct gt_sequence *sequence = &finder->sequence;
    const struct gt_process *process = sequence->process;
    struct gt_span next = gt_span_of_step(sequence, step);
    uint32_t call = gt_last_dispatching_call(sequence, step - 1);
    struct pause longest = {0};
    if (call == GT_NONE || !gt_span_length(next))
        return longest;
    uint32_t head = finder->kinds[step->kind].is_interlude ? gt_span_length(next) / 4 : 0;
    uint32_t first = gt_call_of_item(sequence, next.first),
             last = gt_call_of_item(sequence, next.first + head);
    uint32_t wait = gt_wait_from(process, process->calls.items[call].start_ns);
    struct pause open = {.start_ns = drained_ns(process, call)};
    for (bool follows_wait = false;
         call <= last || (open.hides_launches && wait < step->end_wait);) {
        bool may_be_idle =
            open.hides_launches ? call > step->first_call : call <= first || follows_wait;
        struct activity held = take_next(process, &call, last + 1, &wait, step->end_wait);
        open.end_ns = held.start_ns;
        if (may_be_idle && open.end_ns - open.start_ns > longest.end_ns - longest.start_ns)
            longest = open;
        open.start_ns = GT_MAX(open.start_ns, held.end_ns);
        open.hides_launches = held.call && !gt_call_has_time(process, held.call);
        follows_wait = !held.call;
    }
    return longest;
}

// What the quicker steps take, which hold no pause.
static double quick_wall_ns(const struct gt_steps *steps) {
    GT_VEC(double) walls_ns = {0};
    for (size_t i = 0; i < steps->count; i += 1 + steps->count / 1000)
        if (steps->items[i].wall_ns != GT_UNKNOWN)
            GT_PUSH(&walls_ns, (double)steps->items[i].wall_ns);
    gt_distribution_of(walls_ns.items, walls_ns.count);
    double wall_ns = gt_quantile(walls_ns.items, walls_ns.count, 0.1);
    GT_VEC_FREE(&walls_ns);
    return wall_ns;
}

// A prefill does, and so does any interlude with which the run begins, such as a text encoder.
static bool opens_request(const struct gt_finder *finder, const struct gt_step *step) {
    return finder->steps->kinds.items[step->kind].phase == GT_PHASE_PREFILL ||
           (finder->kinds[step->kind].is_interlude && step->kind == finder->steps->items->kind);
}

// The pause before a step, if it is long beside a step and the trace covers it; or an empty one.
static struct pause notable_pause(const struct gt_finder *finder, const struct gt_step *step,
                                  double quick_ns) {
    const struct gt_steps *steps = finder->steps;
    struct pause pause = find_pause(finder, step);
    pause.opens_request = opens_request(finder, step) && !pause.hides_launches;
    double least_ns = pause.opens_request ? fmin(4 * quick_ns, GT_SET_UP_NS) : 4 * quick_ns;
    bool has_hole = steps->source == GT_STEPS_MARKS && step[-1].end_ns < step->start_ns;
    return (double)(pause.end_ns - pause.start_ns) > least_ns && !has_hole ? pause
                                                                           : (struct pause){0};
}

// A request that arrives in a stall is served right after it. In a busy server few requests follow
// a pause, and stalls with one cause are about equally long, which the gaps between arrivals are
// not.
static bool pauses_are_stalls(const struct gt_finder *finder, double quick_ns) {
    const struct gt_steps *steps = finder->steps;
    GT_VEC(double) pauses_ns = {0};
    size_t request_count = 0, alike = 0;
    for (const struct gt_step *step = steps->items + 1; step < steps->items + steps->count;
         step++) {
        if (!opens_request(finder, step) || opens_request(finder, step - 1))
            continue;
        request_count++;
        struct pause pause = notable_pause(finder, step, quick_ns);
        if (pause.opens_request && pause.end_ns - pause.start_ns < GT_LONG_PAUSE_NS)
            GT_PUSH(&pauses_ns, (double)(pause.end_ns - pause.start_ns));
    }
    double median_ns = gt_distribution_of(pauses_ns.items, pauses_ns.count).median;
    GT_EACH (pause_ns, &pauses_ns)
        alike += *pause_ns < 1.5 * median_ns && 1.5 * *pause_ns > median_ns;
    size_t count = pauses_ns.count;
    GT_VEC_FREE(&pauses_ns);
    return request_count >= BUSY_REQUESTS && 3 * count < 2 * request_count &&
           3 * alike >= 2 * count;
}

// A batch that is larger than the smallest has requests that go on after the prefill.
static bool has_requests_in_flight(const struct gt_steps *steps, const struct gt_step *step) {
    const struct gt_kind *before = &steps->kinds.items[step[-1].kind];
    GT_EACH (kind, &steps->kinds)
        if (steps->batches_continuously && before->phase == GT_PHASE_DECODE &&
            kind->phase == GT_PHASE_DECODE && kind->log_blocks < before->log_blocks)
            return true;
    return before->phase == GT_PHASE_PREFILL;
}

// A server may collect its last token only as it shuts down. Returns whether that step was cut.
static bool end_before_idle(const struct gt_finder *finder, double quick_ns) {
    const struct gt_process *process = finder->sequence.process;
    struct gt_step *step = GT_LAST(finder->steps);
    uint32_t call = gt_last_dispatching_call(&finder->sequence, step);
    if (call == GT_NONE || !gt_call_has_time(process, &process->calls.items[call]))
        return false;
    double least_ns = fmax(4 * quick_ns, GT_LONG_PAUSE_NS);
    uint32_t wait = gt_wait_from(process, process->calls.items[call].start_ns);
    for (int64_t busy_ns = drained_ns(process, call);
         call < step->end_call || wait < step->end_wait;) {
        struct activity held = take_next(process, &call, step->end_call, &wait, step->end_wait);
        if ((double)(held.start_ns - busy_ns) > least_ns) {
            step->end_ns = GT_MAX(GT_MIN(step->end_ns, busy_ns), step->start_ns);
            return step->precedes_idle = true;
        }
        busy_ns = GT_MAX(busy_ns, held.end_ns);
    }
    return false;
}

bool gt_take_pauses(struct gt_finder *finder) {
    struct gt_steps *steps = finder->steps;
    double quick_ns = quick_wall_ns(steps);
    bool has_moved = false, are_stalls = pauses_are_stalls(finder, quick_ns);
    size_t unsure_count = 0;
    for (struct gt_step *step = steps->items + 1; step < steps->items + steps->count; step++) {
        struct pause pause = notable_pause(finder, step, quick_ns);
        int64_t pause_ns = pause.end_ns - pause.start_ns;
        enum gt_phase phase = steps->kinds.items[step->kind].phase;
        if (!pause_ns)
            continue;
        unsure_count += phase == GT_PHASE_UNKNOWN && !pause.opens_request;
        step->follows_idle =
            pause_ns >= (phase == GT_PHASE_DECODE ? LONG_PAUSE_IN_DECODE_NS : GT_LONG_PAUSE_NS) ||
            (pause.opens_request && !are_stalls && !has_requests_in_flight(steps, step));
        if (step->follows_idle) {
            step[-1].precedes_idle = true;
            step[-1].end_ns = GT_MAX(GT_MIN(step[-1].end_ns, pause.start_ns), step[-1].start_ns);
            step->wall_ns = pause.hides_launches ? GT_UNKNOWN : step->wall_ns;
        } else if (pause.opens_request && steps->source != GT_STEPS_MARKS) {
            // The request did not cause the stall; it came during it.
            step[-1].end_ns = GT_MAX(step[-1].end_ns, pause.end_ns);
            step[-1].may_hold_idle = !has_requests_in_flight(steps, step);
        } else {
            continue;
        }
        step->start_ns = steps->source == GT_STEPS_MARKS ? GT_MAX(step->start_ns, pause.end_ns)
                                                         : GT_MAX(step[-1].end_ns, pause.end_ns);
        step->end_ns = GT_MAX(step->end_ns, step->start_ns);
        has_moved = true;
    }
    steps->pauses_between = 2 * unsure_count > steps->count;
    if (steps->count > 1 && steps->source != GT_STEPS_MARKS)
        has_moved |= end_before_idle(finder, quick_ns);
    return has_moved;
}
