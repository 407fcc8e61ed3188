// The part of a run that a timeline shows, with all processes on one clock.
#pragma once

#include "tool/analyse/report.h"

// One process's share of a timeline.
struct gt_view {
    const struct gt_trace *trace;
    const struct gt_process *process;
    const struct gt_steps *steps;
    const struct gt_series *series;
    size_t series_count;
    size_t first_step, end_step;
    size_t first_call, end_call; // work belongs to the view that holds its call
    size_t first_wait, end_wait;
    int64_t start_ns, end_ns; // on the process's clock; ranges that reach into this span belong
    int64_t origin_ns;        // the process's time at which the timeline's clock reads 0
};

struct gt_time_range { // on the timeline's clock
    int64_t start_ns, end_ns;
};

struct gt_timeline {
    const struct gt_report *report; // which must outlive the timeline
    GT_VEC(struct gt_view) views;   // one for each of the report's processes, in that order
};

// Shows what the report covers: its chosen steps, or else the whole run.
void gt_timeline_init(struct gt_timeline *timeline, const struct gt_report *report);

// Shows only these of the view's steps, given as indexes.
void gt_view_keep_steps(struct gt_view *view, size_t first_step, size_t end_step);

void gt_timeline_free(struct gt_timeline *timeline);

// A time of the view's process on the timeline's clock, which starts with the first process.
int64_t gt_timeline_time(const struct gt_view *view, int64_t time_ns);

struct gt_point_range {
    size_t first, end;
};

// The points of a series whose values hold at some time in the view.
struct gt_point_range gt_points_in_view(const struct gt_view *view, const struct gt_series *series);

// The step that holds a host time, or NULL.
const struct gt_step *gt_step_at(const struct gt_steps *steps, int64_t time_ns);

// Each returns a new string, never empty: "rank 1: python", "thread 4411", "stream 7".
char *gt_process_title(const struct gt_view *view);
char *gt_thread_title(const struct gt_view *view, uint32_t thread);
char *gt_queue_title(const struct gt_view *view, uint32_t queue);

// The name of a queue's device; "" where it is not known.
const char *gt_queue_device(const struct gt_view *view, uint32_t queue);
int64_t gt_queue_device_number(const struct gt_view *view, uint32_t queue); // or GT_UNKNOWN

// A new string: that name or, where an import has more than a GPU 0, "GPU 7 (NAME)".
char *gt_queue_device_title(const struct gt_view *view, uint32_t queue);
