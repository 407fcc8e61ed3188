#include "tool/show/page/series.h"

#include <math.h>

enum { POINT_BYTES = 24, LEAST_POINTS = 48, KEPT_OF_A_RUN = 3 };

// Too many points are thinned to the lowest, the highest and the last of each run, so no peak goes.
// An unknown value is a run by itself, and the point after it stays.
static void choose_points(const struct gt_series *series, struct gt_point_range range, size_t limit,
                          struct gt_series *kept) {
    const struct gt_point *points = series->points.items;
    size_t count = range.end - range.first;
    size_t run = count <= limit ? 1 : count * KEPT_OF_A_RUN / limit + 1;
    for (size_t first = range.first, end; first < range.end; first = end) {
        size_t low = first, high = first, last = GT_MIN(first + run, range.end) - 1;
        for (end = first + 1; end <= last && !isnan(points[first].value + points[end].value);)
            end++;
        for (size_t i = first; i < end; i++) {
            low = points[i].value < points[low].value ? i : low;
            high = points[i].value > points[high].value ? i : high;
        }
        for (size_t i = first; i < end; i++)
            if (i == range.first || i == low || i == high || i + 1 == end ||
                isnan(points[i - 1].value))
                GT_PUSH(&kept->points, points[i]);
    }
}

// Each time is the difference from the one before.
static size_t put_series(struct gt_json *json, const struct gt_view *view,
                         const struct gt_series *series, size_t limit) {
    struct gt_point_range range = gt_points_in_view(view, series);
    struct gt_series kept = {0};
    choose_points(series, range, limit, &kept);
    size_t count = kept.points.count;
    if (!count)
        return 0;
    gt_json_begin_object(json, NULL);
    gt_json_string(json, "name", series->name);
    gt_json_string(json, "unit", gt_unit_name(series->unit));
    gt_json_bool(json, "thinned", count < range.end - range.first);
    int64_t end_ns = GT_MIN(view->end_ns, view->process->end_ns), previous_ns = 0;
    gt_json_int(json, "end_ns",
                gt_timeline_time(view, GT_MAX(end_ns, GT_LAST(&kept.points)->time_ns)));
    gt_json_begin_array(json, "times");
    GT_EACH (point, &kept.points) {
        int64_t time_ns = gt_timeline_time(view, GT_MAX(point->time_ns, view->start_ns));
        gt_json_int(json, NULL, time_ns - previous_ns);
        previous_ns = time_ns;
    }
    gt_json_end_array(json);
    gt_json_begin_array(json, "values");
    GT_EACH (point, &kept.points) {
        if (gt_is_whole_number(point->value))
            gt_json_int(json, NULL, (int64_t)point->value);
        else
            gt_json_double(json, NULL, point->value);
    }
    gt_json_end_array(json);
    gt_json_end_object(json);
    gt_series_free(&kept);
    return count * POINT_BYTES;
}

size_t gt_json_series(struct gt_json *json, const struct gt_timeline *timeline, size_t room_bytes) {
    size_t series_count = 0, used_bytes = 0;
    GT_EACH (view, &timeline->views)
        series_count += view->series_count;
    size_t limit =
        GT_MAX(room_bytes / 10 / POINT_BYTES / GT_MAX(series_count, 1U), (size_t)LEAST_POINTS);
    gt_json_begin_array(json, "series");
    GT_EACH (view, &timeline->views) {
        gt_json_begin_array(json, NULL);
        for (size_t i = 0; i < view->series_count; i++)
            used_bytes += put_series(json, view, &view->series[i], limit);
        gt_json_end_array(json);
    }
    gt_json_end_array(json);
    return used_bytes;
}
