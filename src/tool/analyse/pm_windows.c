#include "tool/analyse/pm_windows.h"

#include <math.h>
#include <string.h>

// The sampler and the program each turn the GPU's time into the host's, and differ a little. So a
// window is moved to where its activity lies deepest within work: first whole, and then in
// pieces, since the difference drifts.
enum { REACH_NS = 1000000, STEP_NS = 1000, FINE_REACH_NS = 2500, TICK_NS = 125 };
enum { EDGE_NS = 1000, RAMP_NS = 2 * EDGE_NS };
enum { MARGIN_NS = 2 * REACH_NS, SPAN_LIMIT = 1500, PIECE_SAMPLES = 2500 };
enum { LEAST_SURE_NS = REACH_NS / 2 };

// Beyond these a file is damaged. They bound the time and memory that it can take.
enum { LONGEST_WINDOW_NS = 100000000, WINDOW_LIMIT = 128, OVERLAP_LIMIT = 1 << 23 };
enum { SPANS_PER_SAMPLE_LIMIT = 64 };

// The clocks mostly agree, and a loop fits nearly as well one turn later. So a further shift must
// fit this much better, and even the next one a little.
static const double FAR_GAIN = 0.02, NEAR_GAIN = 1e-4;

// With more of its instructions than this outside all work, a window saw another process.
static const double MOST_FOREIGN = 0.03;

struct span {
    int64_t start_ns, end_ns;
    uint32_t work;
    bool follows_untimed;
};

struct window {
    struct gt_pm_sample *samples;
    size_t count;
    GT_VEC(struct span) spans; // by start
    int64_t origin_ns;
    size_t tick_count;
    int *doubts;  // for each tick, the gaps in timing that could be shifted onto it
    double *sums; // of its activity in ticks with no doubt, before each tick from the origin
    double bytes, instructions;
};

static int64_t end_of(const struct gt_pm_sample *sample) {
    return sample->time_ns + sample->duration_ns;
}

static int compare_spans(const void *a, const void *b) {
    return GT_ORDER(((const struct span *)a)->start_ns, ((const struct span *)b)->start_ns);
}

static uint32_t device_of(const struct gt_process *process, const struct gt_work *work) {
    uint32_t queue = gt_site_of_work(process, work)->queue;
    return queue < process->queues.count ? process->queues.items[queue].device : GT_NONE;
}

static void find_spans(const struct gt_process *process, struct window *window) {
    int64_t start_ns = window->origin_ns - MARGIN_NS;
    int64_t end_ns = end_of(&window->samples[window->count - 1]) + MARGIN_NS;
    bool follows_untimed = false;
    GT_EACH (work, &process->works) {
        if (gt_work_is_timed(work) && work->start_ns < end_ns && gt_work_end_ns(work) > start_ns &&
            device_of(process, work) == window->samples->device)
            GT_PUSH(&window->spans,
                    (struct span){work->start_ns, gt_work_end_ns(work),
                                  (uint32_t)(work - process->works.items), follows_untimed});
        follows_untimed = !gt_work_is_timed(work);
    }
    GT_SORT(&window->spans, compare_spans);
}

static size_t tick_of(const struct window *window, int64_t time_ns) {
    int64_t tick = (time_ns - window->origin_ns) / TICK_NS;
    return (size_t)GT_MIN(GT_MAX(tick, 0), (int64_t)window->tick_count);
}

static void doubt_gap(struct window *window, int64_t start_ns, int64_t end_ns) {
    window->doubts[tick_of(window, GT_MIN(start_ns, end_ns) - REACH_NS)]++;
    window->doubts[tick_of(window, GT_MAX(start_ns, end_ns) + REACH_NS)]--;
}

// Kernels outside a capture have activity but no spans, and would draw the window off the timed
// ones. So what lies near them has no say. Returns whether enough is left to place the window by.
static bool find_doubts(const struct gt_process *process, struct window *window) {
    int *doubts = window->doubts = gt_alloc(window->tick_count + 1, sizeof *doubts);
    int64_t timed_until_ns = 0;
    bool is_in_gap = process->is_excerpt;
    GT_EACH (work, &process->works) {
        if (device_of(process, work) != window->samples->device)
            continue;
        if (!gt_work_is_timed(work)) {
            is_in_gap |= gt_site_of_work(process, work)->kind == GT_WORK_KERNEL;
            continue;
        }
        if (is_in_gap)
            doubt_gap(window, timed_until_ns, work->start_ns);
        is_in_gap = false;
        timed_until_ns = gt_work_end_ns(work);
    }
    if (is_in_gap || process->is_excerpt)
        doubt_gap(window, timed_until_ns, GT_TIME_MAX_NS);
    size_t sure_count = 0;
    for (size_t tick = 0; tick < window->tick_count; tick++) {
        sure_count += !doubts[tick];
        doubts[tick + 1] += doubts[tick];
    }
    return sure_count >= GT_MIN(window->tick_count, (size_t)LEAST_SURE_NS / TICK_NS);
}

static void sum_ticks(struct window *window) {
    double *sums = window->sums = gt_alloc(window->tick_count + 1, sizeof *sums);
    const struct gt_pm_sample *sample = window->samples, *last = sample + window->count - 1;
    for (size_t tick = 0; tick < window->tick_count; tick++) {
        while (sample < last && tick_of(window, end_of(sample)) <= tick)
            sample++;
        double activity = sample->dram_bytes / fmax(window->bytes, 1) +
                          sample->instructions / window->instructions;
        sums[tick + 1] = sums[tick] + (window->doubts[tick] ? 0 : activity);
    }
}

struct part { // of a window: some ticks, and the spans that a shift can bring onto them
    size_t first_tick, end_tick;
    const struct span *first, *end;
};

static double activity_in(const struct window *window, const struct part *part, int64_t start_ns,
                          int64_t end_ns) {
    size_t first = GT_MAX(tick_of(window, start_ns), part->first_tick);
    size_t end = GT_MIN(tick_of(window, end_ns), part->end_tick);
    return first < end ? window->sums[end] - window->sums[first] : 0;
}

// The activity within spans. That which is away from their edges counts twice, since a kernel takes
// a while to start and to end: it tells the shift even where kernels follow with no gap.
static double fit_of(const struct window *window, const struct part *part, int64_t shift_ns) {
    double fit = 0;
    for (const struct span *span = part->first; span < part->end; span++) {
        int64_t start_ns = span->start_ns - shift_ns, end_ns = span->end_ns - shift_ns;
        fit += activity_in(window, part, start_ns, end_ns) +
               activity_in(window, part, start_ns + EDGE_NS, end_ns - EDGE_NS);
    }
    return fit;
}

static int64_t best_shift(const struct window *window, int64_t start_ns, int64_t end_ns,
                          int64_t near_ns, int64_t reach_ns, int64_t step_ns) {
    const struct span *spans = window->spans.items, *spans_end = spans + window->spans.count;
    struct part part = {tick_of(window, start_ns), tick_of(window, end_ns), spans, spans};
    while (part.first < spans_end && part.first->end_ns < start_ns + near_ns - reach_ns)
        part.first++;
    for (part.end = part.first; part.end < spans_end && part.end - part.first < 4 * SPAN_LIMIT &&
                                part.end->start_ns < end_ns + near_ns + reach_ns;)
        part.end++;
    int64_t best_ns = near_ns;
    double best_fit = fit_of(window, &part, near_ns);
    for (int64_t away_ns = step_ns; away_ns <= reach_ns; away_ns += step_ns) {
        for (int64_t side = -1; side <= 1; side += 2) {
            int64_t shift_ns = near_ns + side * away_ns;
            double fit = fit_of(window, &part, shift_ns);
            bool is_beside = llabs(shift_ns - best_ns) <= FINE_REACH_NS;
            if (fit > best_fit * (1 + (is_beside ? NEAR_GAIN : FAR_GAIN))) {
                best_fit = fit;
                best_ns = shift_ns;
            }
        }
    }
    return best_ns;
}

static void align(struct window *window) {
    struct gt_pm_sample *samples = window->samples;
    sum_ticks(window);
    int64_t lead_end_ns =
        window->spans.count > SPAN_LIMIT
            ? GT_MAX(window->spans.items[SPAN_LIMIT].start_ns, samples->time_ns + REACH_NS)
            : end_of(&samples[window->count - 1]);
    int64_t shift_ns = best_shift(window, samples->time_ns, lead_end_ns, 0, REACH_NS, STEP_NS);
    size_t piece_count = GT_MAX(window->count / PIECE_SAMPLES, 1U);
    for (size_t piece = 0; piece < piece_count; piece++) {
        size_t first = piece * window->count / piece_count;
        size_t end = (piece + 1) * window->count / piece_count;
        shift_ns = best_shift(window, samples[first].time_ns, end_of(&samples[end - 1]), shift_ns,
                              FINE_REACH_NS, TICK_NS);
        for (size_t i = first; i < end; i++)
            samples[i].time_ns += shift_ns;
    }
}

// The part of a span's time up to `time_ns` in which it is at its full rate, were that to rise and
// fall evenly over RAMP_NS.
static double ramped_ns(const struct span *span, int64_t time_ns) {
    double length_ns = (double)(span->end_ns - span->start_ns);
    double ramp_ns = fmin(RAMP_NS, length_ns / 2);
    double past_ns = fmin(fmax((double)(time_ns - span->start_ns), 0), length_ns);
    double rising_ns = fmin(past_ns, ramp_ns), falling_ns = fmax(past_ns - length_ns + ramp_ns, 0);
    return past_ns - rising_ns + (rising_ns * rising_ns - falling_ns * falling_ns) / (2 * ramp_ns);
}

// Returns the instructions that fall between two works, with no untimed one to account for them.
static double add_overlaps(const struct window *window, struct gt_pm_layout *layout) {
    const struct span *spans = window->spans.items;
    GT_VEC(size_t) running = {0};
    size_t next = 0;
    double foreign = 0;
    for (const struct gt_pm_sample *sample = window->samples;
         sample < window->samples + window->count; sample++) {
        for (; next < window->spans.count && spans[next].start_ns < end_of(sample); next++)
            GT_PUSH(&running, next);
        size_t kept = 0;
        GT_EACH (index, &running) {
            const struct span *span = &spans[*index];
            int64_t overlap_ns =
                GT_MIN(span->end_ns, end_of(sample)) - GT_MAX(span->start_ns, sample->time_ns);
            if (overlap_ns <= 0 || layout->overlaps.count >= OVERLAP_LIMIT)
                continue;
            GT_PUSH(
                &layout->overlaps,
                (struct gt_pm_overlap){
                    (uint32_t)layout->samples.count, span->work, (float)overlap_ns,
                    (float)(ramped_ns(span, end_of(sample)) - ramped_ns(span, sample->time_ns))});
            running.items[kept++] = *index;
        }
        running.count = kept;
        if (!kept && next && next < window->spans.count && !spans[next].follows_untimed)
            foreign += sample->instructions;
        GT_PUSH(&layout->samples, *sample);
    }
    GT_VEC_FREE(&running);
    return foreign;
}

static void add_window(struct window *window, struct gt_pm_layout *layout) {
    size_t sample_count = layout->samples.count, overlap_count = layout->overlaps.count;
    layout->window_count++;
    if (add_overlaps(window, layout) > MOST_FOREIGN * window->instructions) {
        layout->samples.count = sample_count;
        layout->overlaps.count = overlap_count;
        layout->foreign_count++;
        return;
    }
    GT_EACH (span, &window->spans)
        if (span->start_ns >= window->samples->time_ns &&
            span->end_ns <= end_of(&window->samples[window->count - 1]))
            GT_PUSH(&layout->whole_works, span->work);
}

static void lay_out_window(const struct gt_process *process, const struct gt_pm_sample *samples,
                           size_t count, struct gt_pm_layout *layout) {
    struct window window = {.count = count, .origin_ns = samples->time_ns};
    window.samples = memcpy(gt_alloc(count, sizeof *samples), samples, count * sizeof *samples);
    window.tick_count = (size_t)(end_of(&samples[count - 1]) - window.origin_ns) / TICK_NS;
    for (size_t i = 0; i < count; i++) {
        window.bytes += samples[i].dram_bytes;
        window.instructions += samples[i].instructions;
    }
    find_spans(process, &window);
    if (window.spans.count && window.spans.count <= SPANS_PER_SAMPLE_LIMIT * count &&
        window.instructions > 0 && find_doubts(process, &window)) {
        align(&window);
        add_window(&window, layout);
    }
    free(window.samples);
    free(window.doubts);
    free(window.sums);
    GT_VEC_FREE(&window.spans);
}

static bool continues(const struct gt_pm_sample *first, const struct gt_pm_sample *next) {
    return next->device == first->device && next->time_ns > next[-1].time_ns &&
           end_of(next) > end_of(next - 1) && next->time_ns - end_of(next - 1) < STEP_NS &&
           end_of(next) - first->time_ns <= LONGEST_WINDOW_NS;
}

void gt_pm_lay_out(const struct gt_process *process, struct gt_pm_layout *layout) {
    const struct gt_pm_sample *samples = process->pm_samples.items;
    *layout = (struct gt_pm_layout){0};
    for (size_t first = 0, end, count = 0;
         first < process->pm_samples.count && count < WINDOW_LIMIT; first = end, count++) {
        for (end = first + 1;
             end < process->pm_samples.count && continues(&samples[first], &samples[end]); end++)
            continue;
        lay_out_window(process, &samples[first], end - first, layout);
    }
}

void gt_pm_layout_free(struct gt_pm_layout *layout) {
    GT_VEC_FREE(&layout->samples);
    GT_VEC_FREE(&layout->overlaps);
    GT_VEC_FREE(&layout->whole_works);
}
