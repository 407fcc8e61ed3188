// Decides which steps of a window are new and finished, and counts them.
#include "tool/analyse/live/stages.h"
#include "tool/analyse/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// A step is counted this long after its end, when the next has begun if it is going to.
#define SETTLE_NS (GT_SECOND_NS / 4)
// The longest wait for a timed step's times, or for a last step of a new kind to go on.
#define PATIENCE_NS (5 * GT_SECOND_NS)

enum { FIRST_WINDOW_WORKS = 1000000, MOST_WINDOW_WORKS = 4000000 };
enum { CONTEXT_STEPS = 64, LEAST_CONTEXT_STEPS = 6, CONTEXT_WORKS = 50000, OPENING_WORKS = 500000 };

int64_t gt_bucket_edge_ns(int bucket) {
    static const int64_t first_decade_ns[] = {100000, 150000, 200000, 300000, 500000, 700000};
    int64_t edge_ns = first_decade_ns[bucket % (int)GT_COUNT_OF(first_decade_ns)];
    for (int decade = bucket / (int)GT_COUNT_OF(first_decade_ns); decade > 0; decade--)
        edge_ns *= 10;
    return edge_ns;
}

void gt_live_count(struct gt_live *live, const int64_t counters[GT_COUNTER_COUNT], int64_t now_ns) {
    if (!live->readings.count || memcmp(live->counters, counters, sizeof live->counters) != 0)
        live->changed_ns = now_ns;
    live->now_ns = now_ns;
    memcpy(live->counters, counters, sizeof live->counters);
    gt_live_note_counters(live);
}

// A wait that begins with the last work is known to be stuck only a second later.
static bool is_behind(const struct gt_live *live) {
    return live->read_ns < live->changed_ns + (live->has_unsettled ? PATIENCE_NS + SETTLE_NS
                                                                   : GT_SECOND_NS + SETTLE_NS);
}

// Memory can change, and a wait begin, with no change in the counters.
bool gt_live_wants_window(const struct gt_live *live) {
    return live->has_recording && (is_behind(live) || live->now_ns - live->read_ns >= GT_RECENT_NS);
}

static double unread_works(const struct gt_live *live) {
    return (double)live->counters[GT_DISPATCHES] - (double)live->read_dispatches;
}

bool gt_live_has_backlog(const struct gt_live *live) {
    return unread_works(live) > FIRST_WINDOW_WORKS / 2.0;
}

int64_t gt_live_window_start_ns(const struct gt_live *live) {
    int64_t last_ns = live->read_ns ? live->read_ns : live->start_ns;
    double unread = unread_works(live);
    double most = live->read_ns ? MOST_WINDOW_WORKS : FIRST_WINDOW_WORKS;
    if (unread <= most)
        return live->context_ns;
    double per_ns = fmax(unread / (double)(live->now_ns - last_ns),
                         live->per_second[GT_DISPATCHES] / (double)GT_SECOND_NS);
    return live->now_ns - (int64_t)(most / per_ns);
}

// Windows number their calls differently, and untimed calls share their times.
static void remember_end(struct gt_live *live, const struct gt_process *process,
                         const struct gt_step *step) {
    live->counted_ns = step->end_call ? process->calls.items[step->end_call - 1].start_ns : 0;
    live->counted_calls = step->end_call - gt_call_from(process, live->counted_ns);
    live->steps_until_ns = GT_MAX(live->steps_until_ns, step->start_ns + 1);
}

// The finder may cut a loop a little differently in another window, so a step is known by its
// middle. One with no work has only its time.
static bool is_new(const struct gt_live *live, const struct gt_process *process,
                   const struct gt_step *step) {
    size_t first = gt_first_work(process, step->first_call);
    size_t end = gt_first_work(process, step->end_call);
    if (first == end)
        return step->start_ns >= live->steps_until_ns;
    size_t call = GT_MIN(gt_call_from(process, live->counted_ns) + (size_t)live->counted_calls,
                         gt_call_from(process, live->counted_ns + 1));
    return (first + end) / 2 >= gt_first_work(process, call);
}

// The last step may be only a beginning. The finder can tell where it has others of its kind.
static bool is_settled(const struct gt_live *live, const struct gt_process_report *result,
                       const struct gt_step *step) {
    bool is_last = step == GT_LAST(&result->steps);
    bool is_doubtful = gt_step_awaits_times(result->process, step) ||
                       (is_last && result->steps.kinds.items[step->kind].count == 1);
    int64_t end_ns = is_last ? GT_MAX(step->finish_ns, live->changed_ns) : step->finish_ns;
    return (!is_last || step->is_whole) &&
           live->now_ns - end_ns >= (is_doubtful ? PATIENCE_NS : SETTLE_NS);
}

static void count_step(struct gt_live *live, const struct gt_process *process,
                       const struct gt_step *step, uint8_t row) {
    struct gt_live_kind *kind = &live->kinds[row];
    int64_t counters[GT_COUNTER_COUNT];
    gt_step_count(process, step, counters);
    struct gt_live_event event = {.end_ns = step->finish_ns,
                                  .wall_ns = step->wall_ns,
                                  .busy_ns = step->busy_ns,
                                  .dispatches = (uint32_t)counters[GT_DISPATCHES],
                                  .wait_points = (uint32_t)counters[GT_WAIT_POINTS],
                                  .row = row,
                                  .basis = GT_BASIS_TIMED};
    if (!step->is_timed && step->gpu_bound_ns != GT_UNKNOWN && step->wall_ns != GT_UNKNOWN) {
        event.busy_ns = GT_MIN(step->gpu_bound_ns, step->wall_ns);
        event.basis = step->is_bound_exact ? GT_BASIS_TIMED : GT_BASIS_BOUND;
    }
    gt_live_note(&live->step_events, &kind->row, event);
    if (event.wall_ns == GT_UNKNOWN)
        return;
    int bucket = 0;
    while (bucket < GT_BUCKET_COUNT && event.wall_ns > gt_bucket_edge_ns(bucket))
        bucket++;
    kind->buckets[bucket]++;
    if (event.busy_ns != GT_UNKNOWN) {
        kind->busy_ns[event.basis] += event.busy_ns;
        kind->covered_ns[event.basis] += event.wall_ns;
    }
}

// `next` is the first step that is not counted yet.
static void choose_context(struct gt_live *live, const struct gt_process_report *result,
                           size_t next) {
    const struct gt_step *steps = result->steps.items;
    size_t first = next, end_work = gt_first_work(result->process, steps[next - 1].end_call);
    while (first && next - first < CONTEXT_STEPS &&
           (next - first < LEAST_CONTEXT_STEPS ||
            end_work - gt_first_work(result->process, steps[first].first_call) < CONTEXT_WORKS))
        first--;
    if (first)
        live->context_ns = GT_MAX(live->context_ns, steps[first].start_ns);
}

// That a kind opens the run, and then each request, is evidence that later windows lack.
static bool may_learn_phases(const struct gt_process_report *result) {
    const struct gt_steps *steps = &result->steps;
    return steps->kinds.count > 1 && !steps->kinds.items[steps->items->kind].phase &&
           result->process->works.count < OPENING_WORKS;
}

static void add_steps(struct gt_live *live, const struct gt_report *report, bool is_cut) {
    const struct gt_process_report *result = report->main;
    const struct gt_steps *steps = &result->steps;
    int rows[GT_KIND_LIMIT] = {0}; // each plus one
    struct gt_map known_sites = {0};
    int64_t until_ns = live->now_ns - SETTLE_NS;
    size_t next = is_cut; // the first step of a window may lack its beginning
    for (; next < steps->count; next++) {
        const struct gt_step *step = &steps->items[next];
        if (!is_new(live, result->process, step))
            continue;
        if (!is_settled(live, result, step)) {
            until_ns = step == GT_LAST(steps) ? until_ns : GT_MIN(until_ns, step->finish_ns);
            live->has_unsettled = true;
            break;
        }
        if (!rows[step->kind])
            rows[step->kind] = 1 + gt_live_match_kind(live, report->trace, result, step);
        count_step(live, result->process, step, (uint8_t)(rows[step->kind] - 1));
        gt_live_tally_step(&live->capture, report->trace, result->process, step, &known_sites);
        remember_end(live, result->process, step);
    }
    live->recent_until_ns = until_ns;
    if (next && next <= steps->count && (is_cut || !may_learn_phases(result)))
        choose_context(live, result, next);
    gt_map_free(&known_sites);
}

// Work in which no steps are found must not pile up either.
static void bound_context(struct gt_live *live, const struct gt_process *process) {
    if (process->works.count > FIRST_WINDOW_WORKS) {
        uint32_t call = process->works.items[process->works.count - FIRST_WINDOW_WORKS].call;
        live->context_ns = GT_MAX(live->context_ns, process->calls.items[call].start_ns);
    }
}

static void take_space(struct gt_live *live, const struct gt_memory_space *space, bool is_host) {
    struct gt_live_memory *found = NULL;
    GT_EACH (memory, &live->memory)
        found = memory->device == space->device && memory->is_host == is_host ? memory : found;
    if (!found) {
        GT_PUSH(&live->memory, (struct gt_live_memory){space->device, is_host, 0, 0});
        found = GT_LAST(&live->memory);
    }
    found->bytes = space->end_bytes;
    found->peak_bytes = GT_MAX(found->peak_bytes, space->peak_bytes);
}

static void take_memory(struct gt_live *live, const struct gt_memory *memory) {
    if (memory && !memory->is_known)
        live->memory.count = 0;
    GT_EACH (space, &live->memory)
        space->bytes = 0;
    if (!memory || !memory->is_known)
        return;
    GT_EACH (space, &memory->gpus)
        take_space(live, space, false);
    if (memory->host.peak_bytes > 0)
        take_space(live, &memory->host, true);
}

void gt_live_add(struct gt_live *live, const struct gt_report *report) {
    const struct gt_process_report *result = report->main;
    const struct gt_process *process = result->process;
    int64_t from_ns = process->start_ns;
    bool is_cut = from_ns > live->start_ns;
    if (!live->read_ns || (is_cut && from_ns > live->recent_until_ns)) {
        live->missed_ns += live->read_ns ? from_ns - live->recent_until_ns : 0;
        live->step_events.since_ns = live->wait_events.since_ns =
            is_cut || !process->calls.count ? from_ns : process->calls.items->start_ns;
    }
    if (!live->read_ns)
        gt_live_recall_counters(live, process);
    live->read_ns = live->now_ns;
    live->read_dispatches = live->counters[GT_DISPATCHES];
    live->context_ns = is_cut ? from_ns : 0;
    live->has_unsettled = false;
    live->recent_until_ns = live->now_ns - SETTLE_NS;
    if (result->steps.source != GT_STEPS_RUN)
        add_steps(live, report, is_cut);
    bound_context(live, process);
    gt_live_add_waits(live, report->trace, process, live->now_ns - SETTLE_NS);
    take_memory(live, result->memory);
    if (process->devices.count)
        snprintf(live->device, sizeof live->device, "%s",
                 gt_text_of(report->trace, process->devices.items->name));
}

void gt_live_summarise(struct gt_live *live) {
    if (live->read_ns >= live->changed_ns &&
        !live->has_unsettled) // nothing has happened since the last window
        live->recent_until_ns = GT_MAX(live->recent_until_ns, live->now_ns - SETTLE_NS);
    gt_live_sum_recent(live);
    gt_live_rank_kernels(&live->capture);
}

void gt_live_add_capture(struct gt_live *live, const struct gt_trace *trace,
                         const struct gt_process_report *result) {
    struct gt_map known_sites = {0};
    live->capture.is_open = false;
    GT_EACH (step, &result->steps)
        gt_live_tally_step(&live->capture, trace, result->process, step, &known_sites);
    gt_map_free(&known_sites);
    gt_live_rank_kernels(&live->capture);
}

void gt_live_free(struct gt_live *live) {
    for (size_t i = 0; i < GT_LIVE_KIND_LIMIT; i++)
        gt_live_kind_free(&live->kinds[i]);
    for (size_t i = 0; i < GT_LIVE_WAIT_LIMIT; i++)
        gt_live_wait_free(&live->waits[i]);
    gt_live_capture_free(&live->capture);
    GT_VEC_FREE(&live->memory);
    GT_VEC_FREE(&live->step_events);
    GT_VEC_FREE(&live->wait_events);
    GT_VEC_FREE(&live->readings);
}
