#include "tool/show/page/step_chart.h"

#include <math.h>

enum { BAR_LIMIT = 300 };

static bool has_times(const struct gt_step *step) {
    return step->wall_ns != GT_UNKNOWN && step->start_ns != GT_UNKNOWN;
}

static bool is_representative(const struct gt_step *step) {
    return has_times(step) && step->is_whole && step->is_timed;
}

static int64_t timeline_end_of(const struct gt_view *view, const struct gt_step *step) {
    return gt_timeline_time(view, GT_MAX(step->start_ns, GT_MAX(step->end_ns, step->finish_ns)));
}

// `place` counts from 1 among the steps of its kind, or is GT_UNKNOWN.
static void put_step(struct gt_json *json, const char *key, const struct gt_view *view,
                     const struct gt_step *step, int64_t place) {
    if (!step) {
        gt_json_null(json, key);
        return;
    }
    int64_t counters[GT_COUNTER_COUNT];
    gt_step_count(view->process, step, counters);
    gt_json_begin_object(json, key);
    gt_json_int(json, "index", step - view->steps->items);
    gt_json_int(json, "number", step->number ? step->number : GT_UNKNOWN);
    gt_json_int(json, "kind", step->kind);
    gt_json_int(json, "place", place);
    gt_json_int(json, "start_ns", gt_timeline_time(view, step->start_ns));
    gt_json_int(json, "end_ns", timeline_end_of(view, step));
    gt_json_int(json, "wall_ns", step->wall_ns);
    gt_json_int(json, "dispatches", counters[GT_DISPATCHES]);
    gt_json_int(json, "waits", counters[GT_WAITS]);
    gt_json_end_object(json);
}

void gt_json_step_numbers(struct gt_json *json, const struct gt_view *view, size_t first,
                          size_t end) {
    const struct gt_step *steps = view->steps->items;
    while (first < end && !steps[first].number)
        first++;
    while (first < end && !steps[end - 1].number)
        end--;
    gt_json_int(json, "first_step", first < end ? steps[first].number : GT_UNKNOWN);
    gt_json_int(json, "last_step", first < end ? steps[end - 1].number : GT_UNKNOWN);
}

struct member {
    const struct gt_step *step;
    int64_t place;
};

// The steps of one bar that are of one kind, and all whole or all not.
typedef GT_VEC(struct member) step_group;

static int compare_walls(const void *first, const void *second) {
    const struct member *a = first, *b = second;
    return a->step->wall_ns != b->step->wall_ns ? GT_ORDER(a->step->wall_ns, b->step->wall_ns)
                                                : GT_ORDER(b->place, a->place);
}

// A group of several steps gives the times of its median one, so that the parts are of a real step,
// and the slowest, so that no spike is hidden.
static void put_group(struct gt_json *json, const struct gt_view *view, step_group *group) {
    GT_SORT(group, compare_walls);
    const struct gt_step *median = group->items[(group->count - 1) / 2].step;
    gt_json_begin_object(json, NULL);
    gt_json_int(json, "count", (int64_t)group->count);
    gt_json_bool(json, "whole", median->is_whole);
    gt_json_int(json, "wall_ns", median->wall_ns);
    gt_json_int(json, "busy_ns", median->busy_ns);
    put_step(json, "slowest", view, GT_LAST(group)->step, GT_LAST(group)->place);
    gt_json_end_object(json);
    GT_VEC_FREE(group);
}

// `places` counts the steps of each kind so far.
static void put_bar(struct gt_json *json, const struct gt_view *view, size_t first, size_t end,
                    int64_t places[GT_KIND_LIMIT]) {
    step_group groups[2 * GT_KIND_LIMIT] = {0};
    for (size_t i = first; i < end; i++) {
        const struct gt_step *step = &view->steps->items[i];
        struct member member = {step, ++places[step->kind]};
        if (has_times(step))
            GT_PUSH(&groups[step->kind + (step->is_whole ? 0 : GT_KIND_LIMIT)], member);
    }
    gt_json_begin_object(json, NULL);
    gt_json_step_numbers(json, view, first, end);
    gt_json_begin_array(json, "groups");
    for (size_t i = 0; i < GT_COUNT_OF(groups); i++)
        if (groups[i].count)
            put_group(json, view, &groups[i]);
    gt_json_end_array(json);
    gt_json_end_object(json);
}

void gt_json_step_bars(struct gt_json *json, const struct gt_view *view) {
    size_t steps_per_bar = (view->end_step - view->first_step + BAR_LIMIT - 1) / BAR_LIMIT;
    int64_t places[GT_KIND_LIMIT] = {0};
    for (size_t i = 0; i < view->first_step; i++)
        places[view->steps->items[i].kind]++;
    gt_json_begin_array(json, "bars");
    for (size_t first = view->first_step; first < view->end_step; first += steps_per_bar)
        put_bar(json, view, first, GT_MIN(first + steps_per_bar, view->end_step), places);
    gt_json_end_array(json);
}

void gt_json_slowest_steps(struct gt_json *json, const struct gt_view *view,
                           const struct gt_run *run) {
    gt_json_begin_array(json, "slowest");
    GT_EACH (slow, &run->slowest)
        put_step(json, NULL, view, slow->step, (int64_t)slow->place);
    gt_json_end_array(json);
}

// Among the steps of a kind, or the steady ones where `kind` is NULL.
static const struct gt_step *find_typical(const struct gt_view *view, const struct gt_kind *kind,
                                          double median_ns) {
    const struct gt_step *best = NULL;
    double least_ns = INFINITY;
    for (size_t i = view->first_step; i < view->end_step; i++) {
        const struct gt_step *step = &view->steps->items[i];
        if (!is_representative(step) ||
            (kind ? &view->steps->kinds.items[step->kind] != kind : !step->is_steady))
            continue;
        // The view opens on this step and those after it, so the last few are penalised.
        double distance_ns =
            fabs((double)step->wall_ns - median_ns) + (i + 3 > view->end_step ? median_ns / 20 : 0);
        if (distance_ns < least_ns) {
            least_ns = distance_ns;
            best = step;
        }
    }
    return best;
}

struct gt_time_range gt_json_typical_steps(struct gt_json *json, const struct gt_view *view,
                                           const struct gt_process_report *result,
                                           const struct gt_kind *opening) {
    const struct gt_step *shown = find_typical(view, NULL, result->summary.wall_ns.median);
    put_step(json, "typical", view, shown, GT_UNKNOWN);
    gt_json_begin_array(json, "typical_of_kind");
    const struct gt_kind_report *kind;
    for (size_t i = 0; (kind = gt_kind_at(result, i)); i++) { // as the report lists them
        const struct gt_step *step = find_typical(view, kind->kind, kind->summary.wall_ns.median);
        put_step(json, NULL, view, step, GT_UNKNOWN);
        shown = step && kind->kind == opening ? step : shown;
    }
    gt_json_end_array(json);
    if (!shown)
        return (struct gt_time_range){0};
    int64_t start_ns = gt_timeline_time(view, shown->start_ns),
            end_ns = timeline_end_of(view, shown);
    return (struct gt_time_range){start_ns - (end_ns - start_ns) / 4,
                                  end_ns + (end_ns - start_ns) * 2};
}

struct gt_time_range gt_json_steady_span(struct gt_json *json, const struct gt_view *view) {
    const struct gt_step *steps = view->steps->items;
    size_t first = view->first_step, end = view->end_step;
    while (first < end && !is_representative(&steps[first]))
        first++;
    while (first < end && !is_representative(&steps[end - 1]))
        end--;
    if (first == end) {
        gt_json_null(json, "steady_span");
        return (struct gt_time_range){0};
    }
    struct gt_time_range span = {gt_timeline_time(view, steps[first].start_ns),
                                 timeline_end_of(view, &steps[end - 1])};
    gt_json_begin_array(json, "steady_span");
    gt_json_int(json, NULL, span.start_ns);
    gt_json_int(json, NULL, span.end_ns);
    gt_json_end_array(json);
    return span;
}
