#include "tool/analyse/pm_align.h"

#include <math.h>

enum { STEP_NS = 1000, FINE_REACH_NS = 2500, TICK_NS = 125 };
enum { SPAN_LIMIT = 1500, PIECE_SAMPLES = 2500, LEAST_SURE_NS = GT_PM_REACH_NS / 2 };

// The clocks mostly agree, and a loop fits nearly as well one turn later. So a further shift must
// fit this much better, and even the next one a little.
static const double FAR_GAIN = 0.02, NEAR_GAIN = 1e-4;

struct ticks { // of a window, from where it began before any shift
    const struct gt_pm_window *window;
    int64_t origin_ns;
    size_t count;
    int *doubts;  // for each tick, the gaps in timing that could be shifted onto it
    double *sums; // of the activity in ticks with no doubt, before each tick
};

static size_t tick_of(const struct ticks *ticks, int64_t time_ns) {
    int64_t tick = (time_ns - ticks->origin_ns) / TICK_NS;
    return (size_t)GT_MIN(GT_MAX(tick, 0), (int64_t)ticks->count);
}

static void doubt_gap(struct ticks *ticks, int64_t start_ns, int64_t end_ns) {
    ticks->doubts[tick_of(ticks, GT_MIN(start_ns, end_ns) - GT_PM_REACH_NS)]++;
    ticks->doubts[tick_of(ticks, GT_MAX(start_ns, end_ns) + GT_PM_REACH_NS)]--;
}

// Kernels outside a capture have activity but no spans, and would draw the window off the timed
// ones. So what lies near them has no say. Returns whether enough is left to place the window by.
static bool find_doubts(const struct gt_process *process, struct ticks *ticks) {
    const struct gt_pm_window *window = ticks->window;
    int *doubts = ticks->doubts = gt_alloc(ticks->count + 1, sizeof *doubts);
    int64_t timed_until_ns = 0;
    bool is_in_gap = process->is_excerpt;
    GT_EACH (work, &process->works) {
        if (gt_pm_device_of(process, work) != window->samples->device)
            continue;
        if (!gt_work_is_timed(work)) {
            is_in_gap |= gt_site_of_work(process, work)->kind == GT_WORK_KERNEL;
            continue;
        }
        if (is_in_gap)
            doubt_gap(ticks, timed_until_ns, work->start_ns);
        is_in_gap = false;
        timed_until_ns = gt_work_end_ns(work);
    }
    if (is_in_gap || process->is_excerpt)
        doubt_gap(ticks, timed_until_ns, GT_TIME_MAX_NS);
    size_t sure_count = 0;
    for (size_t tick = 0; tick < ticks->count; tick++) {
        sure_count += !doubts[tick];
        doubts[tick + 1] += doubts[tick];
    }
    return sure_count >= GT_MIN(ticks->count, (size_t)LEAST_SURE_NS / TICK_NS);
}

static void sum_ticks(struct ticks *ticks) {
    const struct gt_pm_window *window = ticks->window;
    double *sums = ticks->sums = gt_alloc(ticks->count + 1, sizeof *sums);
    const struct gt_pm_sample *sample = window->samples, *last = sample + window->count - 1;
    for (size_t tick = 0; tick < ticks->count; tick++) {
        while (sample < last && tick_of(ticks, gt_pm_end_ns(sample)) <= tick)
            sample++;
        double activity = sample->dram_bytes / fmax(window->bytes, 1) +
                          sample->instructions / window->instructions;
        sums[tick + 1] = sums[tick] + (ticks->doubts[tick] ? 0 : activity);
    }
}

struct part { // of a window: some ticks, and the spans that a shift can bring onto them
    size_t first_tick, end_tick;
    const struct gt_pm_span *first, *end;
};

static double activity_in(const struct ticks *ticks, const struct part *part, int64_t start_ns,
                          int64_t end_ns) {
    size_t first = GT_MAX(tick_of(ticks, start_ns), part->first_tick);
    size_t end = GT_MIN(tick_of(ticks, end_ns), part->end_tick);
    return first < end ? ticks->sums[end] - ticks->sums[first] : 0;
}

// The activity within spans. That which is away from their edges counts twice, since a kernel takes
// a while to start and to end: it tells the shift even where kernels follow with no gap.
static double fit_of(const struct ticks *ticks, const struct part *part, int64_t shift_ns) {
    double fit = 0;
    for (const struct gt_pm_span *span = part->first; span < part->end; span++) {
        int64_t start_ns = span->start_ns - shift_ns, end_ns = span->end_ns - shift_ns;
        fit += activity_in(ticks, part, start_ns, end_ns) +
               activity_in(ticks, part, start_ns + GT_PM_EDGE_NS, end_ns - GT_PM_EDGE_NS);
    }
    return fit;
}

static int64_t best_shift(const struct ticks *ticks, int64_t start_ns, int64_t end_ns,
                          int64_t near_ns, int64_t reach_ns, int64_t step_ns) {
    const struct gt_pm_window *window = ticks->window;
    const struct gt_pm_span *spans = window->spans.items, *spans_end = spans + window->spans.count;
    struct part part = {tick_of(ticks, start_ns), tick_of(ticks, end_ns), spans, spans};
    while (part.first < spans_end && part.first->end_ns < start_ns + near_ns - reach_ns)
        part.first++;
    for (part.end = part.first; part.end < spans_end && part.end - part.first < 4 * SPAN_LIMIT &&
                                part.end->start_ns < end_ns + near_ns + reach_ns;)
        part.end++;
    int64_t best_ns = near_ns;
    double best_fit = fit_of(ticks, &part, near_ns);
    for (int64_t away_ns = step_ns; away_ns <= reach_ns; away_ns += step_ns) {
        for (int64_t side = -1; side <= 1; side += 2) {
            int64_t shift_ns = near_ns + side * away_ns;
            double fit = fit_of(ticks, &part, shift_ns);
            bool is_beside = llabs(shift_ns - best_ns) <= FINE_REACH_NS;
            if (fit > best_fit * (1 + (is_beside ? NEAR_GAIN : FAR_GAIN))) {
                best_fit = fit;
                best_ns = shift_ns;
            }
        }
    }
    return best_ns;
}

static void shift_samples(const struct ticks *ticks) {
    const struct gt_pm_window *window = ticks->window;
    struct gt_pm_sample *samples = window->samples;
    int64_t lead_end_ns =
        window->spans.count > SPAN_LIMIT
            ? GT_MAX(window->spans.items[SPAN_LIMIT].start_ns, samples->time_ns + GT_PM_REACH_NS)
            : gt_pm_end_ns(&samples[window->count - 1]);
    int64_t shift_ns = best_shift(ticks, samples->time_ns, lead_end_ns, 0, GT_PM_REACH_NS, STEP_NS);
    size_t piece_count = GT_MAX(window->count / PIECE_SAMPLES, 1U);
    for (size_t piece = 0; piece < piece_count; piece++) {
        size_t first = piece * window->count / piece_count;
        size_t end = (piece + 1) * window->count / piece_count;
        shift_ns = best_shift(ticks, samples[first].time_ns, gt_pm_end_ns(&samples[end - 1]),
                              shift_ns, FINE_REACH_NS, TICK_NS);
        for (size_t i = first; i < end; i++)
            samples[i].time_ns += shift_ns;
    }
}

bool gt_pm_align(const struct gt_process *process, struct gt_pm_window *window) {
    struct ticks ticks = {.window = window, .origin_ns = window->samples->time_ns};
    ticks.count =
        (size_t)(gt_pm_end_ns(&window->samples[window->count - 1]) - ticks.origin_ns) / TICK_NS;
    bool is_placed = find_doubts(process, &ticks);
    if (is_placed) {
        sum_ticks(&ticks);
        shift_samples(&ticks);
    }
    free(ticks.doubts);
    free(ticks.sums);
    return is_placed;
}
