#include "tool/show/timeline/timeline.h"

#include <inttypes.h>
#include <string.h>

// Native traces from one machine share its monotonic clock, which is exact where the calendar
// may have been adjusted between their starts. Offsets this far apart mean a restart, though.
static const int64_t restart_gap_ns = 1000000000;

static int64_t difference(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b); // a damaged trace may hold any offset
}

// The offset from a view's clock to the first view's clock.
static int64_t clock_offset_of(const struct gt_timeline *timeline, const struct gt_view *view) {
    int64_t base_ns = timeline->views.items[0].process->unix_offset_ns;
    int64_t offset_ns = view->process->unix_offset_ns;
    if (base_ns == GT_UNKNOWN || offset_ns == GT_UNKNOWN)
        return 0;
    for (const struct gt_view *other = timeline->views.items; other != view; other++) {
        int64_t apart_ns = difference(offset_ns, other->process->unix_offset_ns);
        if (view->trace->source->has_probe && other->process->host == view->process->host &&
            apart_ns > -restart_gap_ns && apart_ns < restart_gap_ns)
            return difference(other->process->unix_offset_ns, base_ns);
    }
    return difference(offset_ns, base_ns);
}

static void share_clock(struct gt_timeline *timeline) {
    int64_t earliest_ns = INT64_MAX;
    GT_EACH (view, &timeline->views) {
        view->origin_ns = difference(0, clock_offset_of(timeline, view));
        if (view->process->start_ns != GT_UNKNOWN)
            earliest_ns = GT_MIN(earliest_ns, difference(view->process->start_ns, view->origin_ns));
    }
    if (earliest_ns == INT64_MAX)
        return;
    GT_EACH (view, &timeline->views)
        view->origin_ns = difference(view->origin_ns, difference(0, earliest_ns));
}

void gt_timeline_init(struct gt_timeline *timeline, const struct gt_report *report) {
    *timeline = (struct gt_timeline){.report = report};
    GT_EACH (part, &report->processes) {
        struct gt_view view = {.trace = report->trace,
                               .process = part->process,
                               .steps = &part->steps,
                               .series = part->series.items,
                               .series_count = part->series.count,
                               .end_step = part->steps.count,
                               .end_call = part->process->calls.count,
                               .end_wait = part->process->waits.count,
                               .start_ns = INT64_MIN,
                               .end_ns = INT64_MAX};
        if (report->has_chosen_steps)
            gt_view_keep_steps(&view, part->first_step, part->end_step);
        GT_PUSH(&timeline->views, view);
    }
    share_clock(timeline);
}

void gt_view_keep_steps(struct gt_view *view, size_t first_step, size_t end_step) {
    view->first_step = first_step;
    view->end_step = GT_MAX(first_step, end_step);
    view->first_call = view->end_call = view->first_wait = view->end_wait = 0;
    view->start_ns = view->end_ns = INT64_MIN;
    if (first_step >= end_step)
        return;
    const struct gt_step *first = &view->steps->items[first_step];
    const struct gt_step *last = &view->steps->items[end_step - 1];
    view->first_call = first->first_call;
    view->end_call = last->end_call;
    view->first_wait = first->first_wait;
    view->end_wait = last->end_wait;
    view->start_ns = first->start_ns;
    view->end_ns = last->end_ns;
}

void gt_timeline_free(struct gt_timeline *timeline) {
    GT_VEC_FREE(&timeline->views);
}

int64_t gt_timeline_time(const struct gt_view *view, int64_t time_ns) {
    // The bound leaves room to add any duration.
    return GT_MIN(GT_MAX(difference(time_ns, view->origin_ns), 0), INT64_MAX / 4);
}

struct gt_point_range gt_points_in_view(const struct gt_view *view,
                                        const struct gt_series *series) {
    struct gt_point_range range = {0};
    for (; range.end < series->points.count && view->start_ns < view->end_ns &&
           series->points.items[range.end].time_ns < view->end_ns;
         range.end++)
        if (series->points.items[range.end].time_ns <= view->start_ns)
            range.first = range.end;
    return range;
}

const struct gt_step *gt_step_at(const struct gt_steps *steps, int64_t time_ns) {
    size_t low = 0;
    for (size_t high = steps->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (steps->items[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && time_ns <= steps->items[low - 1].end_ns ? &steps->items[low - 1] : NULL;
}

char *gt_process_title(const struct gt_view *view) {
    const struct gt_process *process = view->process;
    const char *program = process->program ? gt_text_of(view->trace, process->program) : "process";
    if (process->rank != GT_UNKNOWN)
        return gt_format("rank %" PRId64 ": %s", process->rank, program);
    return gt_strdup(program);
}

char *gt_thread_title(const struct gt_view *view, uint32_t thread) {
    if (thread >= view->process->threads.count)
        return gt_strdup("host");
    const struct gt_thread *known = &view->process->threads.items[thread];
    if (known->name)
        return gt_strdup(gt_text_of(view->trace, known->name));
    return known->tid == GT_UNKNOWN ? gt_strdup("host") : gt_format("thread %" PRId64, known->tid);
}

char *gt_queue_title(const struct gt_view *view, uint32_t queue) {
    if (queue >= view->process->queues.count)
        return gt_strdup("queue");
    gt_str name = view->process->queues.items[queue].name;
    return name ? gt_strdup(gt_text_of(view->trace, name)) : gt_format("queue %" PRIu32, queue);
}

const char *gt_queue_device(const struct gt_view *view, uint32_t queue) {
    const struct gt_process *process = view->process;
    uint32_t device = gt_device_of_queue(process, queue);
    return device < process->devices.count
               ? gt_text_of(view->trace, process->devices.items[device].name)
               : "";
}

static bool has_numbered_gpus(const struct gt_trace *trace) {
    GT_EACH (process, &trace->processes)
        GT_EACH (device, &(*process)->devices)
            if (device->number)
                return true;
    return false;
}

int64_t gt_queue_device_number(const struct gt_view *view, uint32_t queue) {
    const struct gt_process *process = view->process;
    uint32_t device = gt_device_of_queue(process, queue);
    return device < process->devices.count ? gt_device_number(process, device) : GT_UNKNOWN;
}

char *gt_queue_device_title(const struct gt_view *view, uint32_t queue) {
    const char *name = gt_queue_device(view, queue);
    int64_t number = gt_queue_device_number(view, queue);
    if (number == GT_UNKNOWN || !has_numbered_gpus(view->trace))
        return gt_strdup(name);
    char *title = gt_format("GPU %" PRId64, number);
    if (*name && strcmp(name, title) != 0)
        gt_append(&title, " (%s)", name);
    return title;
}
