#include "tool/capture/part.h"

#include "tool/model/build.h"
#include "tool/read/native/assemble.h"
#include "tool/read/native/raw.h"

#include <math.h>
#include <unistd.h>

enum {
    PEER_MIN_COUNT = 5,      // fewer give no usual time
    PEER_REACH_COUNT = 128,  // of steps on either side, since times drift as a KV cache grows
    EXCESS_MIN_NS = 1000000, // less is the scheduler's jitter
    EDGE_STEP_COUNT = 2,     // the first may be partial, and pay for switching timing on
};

static void give(const char *path, struct gt_window window, struct gt_sink *sink) {
    struct gt_process_info info;
    int descriptor = gt_raw_open(path, NULL);
    if (descriptor < 0)
        return;
    struct gt_raw_options options = {.window = window};
    int result = gt_raw_read_header(descriptor, path, &info, NULL);
    if (result == 0 && gt_raw_process_is_running(&info))
        options.exit_reason = GT_EXIT_REASON_RUNNING;
    if (result == 0)
        gt_raw_read(descriptor, path, &options, sink, NULL);
    close(descriptor);
}

void gt_capture_part_read(const char *path, struct gt_window window, struct gt_sink *copy,
                          struct gt_capture_part *part) {
    *part = (struct gt_capture_part){.trace = gt_trace_new()};
    struct gt_sink *assembler = gt_assembler_new(part->trace);
    struct gt_tee tee = gt_tee_of(assembler, copy);
    give(path, window, copy ? &tee.sink : assembler);
    gt_assembler_finish(assembler);
    if (!part->trace->processes.count || !part->trace->processes.items[0]->works.count)
        return;
    part->process = part->trace->processes.items[0];
    gt_steps_find(part->trace, part->process, NULL, &part->steps);
}

void gt_capture_part_free(struct gt_capture_part *part) {
    gt_steps_free(&part->steps);
    gt_trace_free(part->trace);
}

const struct gt_step *gt_capture_part_step(const struct gt_capture_part *part, uint64_t number) {
    GT_EACH (step, &part->steps)
        if (step->number == number)
            return step;
    return NULL;
}

uint64_t gt_capture_part_since_ns(const struct gt_capture_part *part, const struct gt_step *step) {
    return (uint64_t)gt_step_opening_ns(part->process, step);
}

uint64_t gt_capture_part_until_ns(const struct gt_capture_part *part, const struct gt_step *step) {
    const struct gt_process *process = part->process;
    if (part->steps.source == GT_STEPS_MARKS)
        return (uint64_t)step->end_ns;
    int64_t until_ns = step->end_ns;
    if (step->end_wait > step->first_wait) // a poll may take no time
        until_ns = GT_MAX(until_ns, process->waits.items[step->end_wait - 1].start_ns + 1);
    if (step->end_call > step->first_call)
        until_ns = GT_MAX(until_ns, process->calls.items[step->end_call - 1].start_ns + 1);
    if (step->end_call < process->calls.count)
        until_ns = GT_MIN(until_ns, process->calls.items[step->end_call].start_ns);
    return (uint64_t)until_ns;
}

static size_t work_count_of(const struct gt_capture_part *part, const struct gt_step *step) {
    return gt_first_work(part->process, step->end_call) -
           gt_first_work(part->process, step->first_call);
}

// Prompts of all lengths make one kind, so the kind alone does not say that the work is the same.
static bool is_peer(const struct gt_capture_part *part, const struct gt_step *a,
                    const struct gt_step *b) {
    size_t first = work_count_of(part, a), second = work_count_of(part, b);
    return a != b && a->kind == b->kind && fabsf(a->log_blocks - b->log_blocks) < 0.25F &&
           4 * GT_MAX(first, second) <= 5 * GT_MIN(first, second);
}

// The end of a request is followed by the wait for the next, however short that is.
static int64_t own_time_ns(const struct gt_capture_part *part, const struct gt_step *step) {
    bool ends_request = step == GT_LAST(&part->steps) || step[1].kind != step->kind;
    if (!ends_request || step->wall_ns == GT_UNKNOWN)
        return step->wall_ns;
    if (step->end_wait == step->first_wait)
        return GT_UNKNOWN;
    const struct gt_wait *wait = &part->process->waits.items[step->end_wait - 1];
    return GT_MIN(step->wall_ns, wait->start_ns + wait->duration_ns - step->start_ns);
}

static int compare_times(const void *first, const void *second) {
    return GT_ORDER(*(const int64_t *)first, *(const int64_t *)second);
}

static int64_t usual_time_ns(const struct gt_capture_part *part, size_t index) {
    const struct gt_step *steps = part->steps.items;
    int64_t times_ns[2 * PEER_REACH_COUNT];
    size_t count = 0, end = GT_MIN(index + PEER_REACH_COUNT, part->steps.count - 1);
    for (size_t i = index - GT_MIN(index, PEER_REACH_COUNT); i < end; i++)
        if (steps[i].wall_ns != GT_UNKNOWN && is_peer(part, &steps[index], &steps[i]))
            times_ns[count++] = steps[i].wall_ns;
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    return count < PEER_MIN_COUNT ? GT_UNKNOWN : times_ns[count / 2];
}

struct gt_capture_outlier gt_capture_part_find_slow(const struct gt_capture_part *part,
                                                    double factor, bool is_idle) {
    for (size_t i = EDGE_STEP_COUNT; i + !is_idle < part->steps.count; i++) {
        struct gt_capture_outlier found = {&part->steps.items[i], 0, 0};
        found.wall_ns = own_time_ns(part, found.step);
        found.usual_ns = found.wall_ns > EXCESS_MIN_NS ? usual_time_ns(part, i) : GT_UNKNOWN;
        if (found.usual_ns != GT_UNKNOWN && found.wall_ns - found.usual_ns > EXCESS_MIN_NS &&
            (double)found.wall_ns > factor * (double)found.usual_ns)
            return found;
    }
    return (struct gt_capture_outlier){0};
}
