#include "tool/read/native/window.h"

#include "tool/base/map.h"
#include "tool/base/units.h"
#include "tool/base/vec.h"

#include <inttypes.h>

// A busy program is always in some wait. Only one that has lasted this long is a hang.
#define HANG_NS UINT64_C(1000000000)

struct cutter {
    struct gt_sink sink, *next;
    struct gt_window window;
    struct gt_process_info info;
    uint64_t run_start_ns;
    bool is_empty, has_note;
    bool is_open_ended; // the process went on after the window

    bool is_inside;               // the thread's latest event, whose fate its work shares
    struct gt_rec_wait open_wait; // held back until it is known to end; or zeroed
    uint64_t first_correlation_id, last_correlation_id;

    // What was so as the window began.
    struct gt_rec_capture timing;
    struct gt_map allocation_of_handle; // an index plus one
    GT_VEC(struct gt_rec_allocation) allocations;
};

static struct cutter *cutter_of(struct gt_sink *sink) {
    return (struct cutter *)sink;
}

static bool holds(const struct cutter *cutter, uint64_t time_ns) {
    return time_ns >= cutter->window.since_ns && time_ns < cutter->window.until_ns;
}

static void give(struct cutter *cutter, enum gt_record_type type, const void *fields,
                 size_t size_bytes) {
    struct gt_wide_record wide = {type, size_bytes / sizeof(uint64_t), fields, NULL, 0};
    cutter->next->record(cutter->next, &wide);
}

static void begin_process(struct gt_sink *sink, const struct gt_process_info *given) {
    struct cutter *cutter = cutter_of(sink);
    struct gt_window *window = &cutter->window;
    struct gt_process_info *info = &cutter->info;
    *info = *given;
    cutter->run_start_ns = info->start_ns;
    cutter->is_open_ended = info->exit_reason == GT_EXIT_REASON_RUNNING ||
                            (window->until_ns && window->until_ns < info->end_ns);
    if (cutter->is_open_ended && window->until_ns) {
        info->flags |= GT_RECORDING_ENDED;
        info->end_ns = info->end_ns ? GT_MIN(info->end_ns, window->until_ns) : window->until_ns;
    }
    if (cutter->is_open_ended || !window->until_ns)
        window->until_ns = cutter->is_open_ended ? info->end_ns : UINT64_MAX;
    cutter->is_empty = window->since_ns >= (info->end_ns ? info->end_ns : INT64_MAX);
    uint64_t start_ns = cutter->is_empty ? info->end_ns : window->since_ns;
    if (start_ns > info->start_ns) {
        info->start_unix_ns += start_ns - info->start_ns;
        info->start_ns = start_ns;
    }
    info->flags |= GT_RECORDING_EXCERPT | (window->is_capture ? 0 : GT_RECORDING_RECENT);
    cutter->next->begin_process(cutter->next, info);
}

static void note_extent(struct cutter *cutter) {
    const struct gt_process_info *info = &cutter->info;
    if (cutter->window.is_capture || cutter->window.follows_totals ||
        (info->start_ns == cutter->run_start_ns && !cutter->is_empty))
        return;
    struct gt_shown left_out = gt_show_duration((int64_t)(info->start_ns - cutter->run_start_ns));
    char *part =
        info->end_ns
            ? gt_format("last %s", gt_show_duration((int64_t)(info->end_ns - info->start_ns)).text)
            : gt_strdup("last part");
    char *text =
        cutter->is_empty
            ? gt_strdup("only the totals are left of processes that ended before the part that "
                        "this covers")
            : gt_format("this covers the %s of process %" PRIu64 ", and not the %s before; the "
                        "totals count the whole run",
                        part, info->pid, left_out.text);
    struct gt_wide_record wide = {GT_REC_NOTE, 1, &(uint64_t){GT_NOTE_INFO}, (const uint8_t *)text,
                                  strlen(text)};
    cutter->next->record(cutter->next, &wide);
    free(text);
    free(part);
}

static void give_earlier_state(struct cutter *cutter) {
    if (cutter->timing.flags) {
        cutter->timing.time_ns = cutter->info.start_ns;
        give(cutter, GT_REC_CAPTURE, &cutter->timing, sizeof cutter->timing);
    }
    GT_EACH (allocation, &cutter->allocations)
        if (allocation->size_bytes || allocation->role == GT_MEMORY_MISSED)
            give(cutter, GT_REC_ALLOCATION, allocation, sizeof *allocation);
    cutter->timing.flags = cutter->allocations.count = 0;
    gt_map_free(&cutter->allocation_of_handle);
}

static void give_marks(struct cutter *cutter) {
    struct gt_window *window = &cutter->window;
    for (size_t i = 0; i < window->mark_count; i++)
        give(cutter, GT_REC_STEP, &window->marks[i], sizeof *window->marks);
    if (window->mark_count)
        give(cutter, GT_REC_STEP, (uint64_t[]){window->until_ns, true}, 2 * sizeof(uint64_t));
    window->mark_count = 0;
}

// A source ends its threads by naming thread 0, before the spans.
static void begin_thread(struct gt_sink *sink, uint64_t tid) {
    struct cutter *cutter = cutter_of(sink);
    uint64_t wait_ns = cutter->open_wait.time_ns, until_ns = cutter->window.until_ns;
    if (wait_ns && wait_ns < until_ns && (!cutter->is_open_ended || until_ns - wait_ns > HANG_NS))
        give(cutter, GT_REC_WAIT_BEGIN, &cutter->open_wait, sizeof cutter->open_wait);
    if (!tid) {
        give_earlier_state(cutter);
        give_marks(cutter);
    }
    if (!cutter->has_note)
        note_extent(cutter);
    cutter->has_note = true;
    cutter->open_wait = (struct gt_rec_wait){0};
    cutter->is_inside = false;
    cutter->next->thread(cutter->next, tid);
}

static void keep_allocation(struct cutter *cutter, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_allocation, allocation, wide);
    uint64_t *place = gt_map_at(&cutter->allocation_of_handle, allocation.handle);
    if (!*place) {
        GT_PUSH(&cutter->allocations, allocation);
        *place = cutter->allocations.count;
    } else if (allocation.time_ns >= cutter->allocations.items[*place - 1].time_ns) {
        cutter->allocations.items[*place - 1] = allocation;
    }
}

static void end_wait(struct cutter *cutter, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_wait, wait, wide);
    struct gt_rec_wait *open = &cutter->open_wait;
    if (wait.flags & GT_WAIT_INFERRED ||
        (wait.flags & GT_WAIT_POLLED && wait.time_ns > open->time_ns))
        return; // it had no beginning
    if (open->time_ns && holds(cutter, wait.time_ns))
        give(cutter, GT_REC_WAIT_BEGIN, open, offsetof(struct gt_rec_wait, duration_ns));
    *open = (struct gt_rec_wait){0};
}

static bool ends_inside(const struct cutter *cutter, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_wait, wait, wide);
    return wait.time_ns + wait.duration_ns > cutter->window.since_ns &&
           wait.time_ns < cutter->window.until_ns;
}

static void note_call(struct cutter *cutter, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_call, call, wide);
    if (!call.correlation_id)
        return;
    cutter->first_correlation_id = GT_MIN(cutter->first_correlation_id, call.correlation_id);
    cutter->last_correlation_id = GT_MAX(cutter->last_correlation_id, call.correlation_id);
}

// It may let another call's span through, which the assembler then drops.
static bool holds_span(const struct cutter *cutter, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_span, span, wide);
    if (!span.correlation_id)
        return !span.clock && holds(cutter, span.start);
    return span.correlation_id >= cutter->first_correlation_id &&
           span.correlation_id <= cutter->last_correlation_id;
}

// Returns whether the record goes on as it is.
static bool sift(struct cutter *cutter, const struct gt_wide_record *wide) {
    uint64_t time_ns = wide->field_count ? wide->fields[0] : 0;
    bool is_earlier = time_ns < cutter->window.since_ns, is_inside = holds(cutter, time_ns);
    switch (wide->type) {
    case GT_REC_COST: // it is the whole run's
        return cutter->window.is_capture;
    case GT_REC_CALL:
        if (is_inside)
            note_call(cutter, wide);
        return cutter->is_inside = is_inside;
    case GT_REC_SPAN:
        return holds_span(cutter, wide);
    case GT_REC_SAMPLE:
        return true;
    case GT_REC_WAIT_BEGIN:
        gt_wide_copy(wide, &cutter->open_wait, sizeof cutter->open_wait);
        return false;
    case GT_REC_WAIT:
        end_wait(cutter, wide);
        return cutter->window.follows_totals ? ends_inside(cutter, wide) : is_inside;
    case GT_REC_STEP:
        if (time_ns == cutter->window.until_ns) // it ends the window's last step
            give(cutter, GT_REC_STEP, (uint64_t[]){time_ns, true}, 2 * sizeof(uint64_t));
        return is_inside;
    case GT_REC_CAPTURE:
        if (is_earlier && time_ns >= cutter->timing.time_ns)
            gt_wide_copy(wide, &cutter->timing, sizeof cutter->timing);
        return is_inside;
    case GT_REC_ALLOCATION:
        if (is_earlier)
            keep_allocation(cutter, wide);
        return is_inside;
    case GT_REC_RANGE_BEGIN:
    case GT_REC_RANGE_END:
    case GT_REC_HOST_SAMPLE:
    case GT_REC_BOUND:
        return is_inside;
    default:
        return wide->type < GT_REC_CALL || cutter->is_inside;
    }
}

static void take_record(struct gt_sink *sink, const struct gt_wide_record *wide) {
    if (sift(cutter_of(sink), wide))
        cutter_of(sink)->next->record(cutter_of(sink)->next, wide);
}

static void end_process(struct gt_sink *sink) {
    cutter_of(sink)->next->end_process(cutter_of(sink)->next);
}

struct gt_sink *gt_window_new(struct gt_window window, struct gt_sink *next) {
    struct cutter *cutter = gt_alloc(1, sizeof *cutter);
    cutter->sink = (struct gt_sink){.begin_process = begin_process,
                                    .thread = begin_thread,
                                    .record = take_record,
                                    .end_process = end_process};
    cutter->next = next;
    cutter->window = window;
    cutter->first_correlation_id = UINT64_MAX;
    return &cutter->sink;
}

void gt_window_free(struct gt_sink *sink) {
    gt_map_free(&cutter_of(sink)->allocation_of_handle);
    GT_VEC_FREE(&cutter_of(sink)->allocations);
    free(sink);
}
