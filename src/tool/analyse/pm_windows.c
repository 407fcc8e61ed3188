#include "tool/analyse/pm_windows.h"

#include "tool/analyse/pm_align.h"

#include <math.h>
#include <string.h>

enum { RAMP_NS = 2 * GT_PM_EDGE_NS, MARGIN_NS = 2 * GT_PM_REACH_NS };
enum { BREAK_NS = 1000 }; // a gap this long between samples ends a window

// Beyond these a file is damaged. They bound the time and memory that it can take.
enum { LONGEST_WINDOW_NS = 100000000, WINDOW_LIMIT = 128, OVERLAP_LIMIT = 1 << 23 };
enum { SPANS_PER_SAMPLE_LIMIT = 64 };

// With more of its instructions than this outside all work, a window saw another process.
static const double MOST_FOREIGN = 0.03;

static int compare_spans(const void *a, const void *b) {
    return GT_ORDER(((const struct gt_pm_span *)a)->start_ns,
                    ((const struct gt_pm_span *)b)->start_ns);
}

static void find_spans(const struct gt_process *process, struct gt_pm_window *window) {
    int64_t start_ns = window->samples->time_ns - MARGIN_NS;
    int64_t end_ns = gt_pm_end_ns(&window->samples[window->count - 1]) + MARGIN_NS;
    bool follows_untimed = false;
    GT_EACH (work, &process->works) {
        if (gt_work_is_timed(work) && work->start_ns < end_ns && gt_work_end_ns(work) > start_ns &&
            gt_pm_device_of(process, work) == window->samples->device)
            GT_PUSH(&window->spans,
                    (struct gt_pm_span){work->start_ns, gt_work_end_ns(work),
                                        (uint32_t)(work - process->works.items), follows_untimed});
        follows_untimed = !gt_work_is_timed(work);
    }
    GT_SORT(&window->spans, compare_spans);
}

// The part of a span's time up to `time_ns` in which it is at its full rate, were that to rise and
// fall evenly over RAMP_NS.
static double ramped_ns(const struct gt_pm_span *span, int64_t time_ns) {
    double length_ns = (double)(span->end_ns - span->start_ns);
    double ramp_ns = fmin(RAMP_NS, length_ns / 2);
    double past_ns = fmin(fmax((double)(time_ns - span->start_ns), 0), length_ns);
    double rising_ns = fmin(past_ns, ramp_ns), falling_ns = fmax(past_ns - length_ns + ramp_ns, 0);
    return past_ns - rising_ns + (rising_ns * rising_ns - falling_ns * falling_ns) / (2 * ramp_ns);
}

// Returns the instructions that fall between two works, with no untimed one to account for them.
static double add_overlaps(const struct gt_pm_window *window, struct gt_pm_layout *layout) {
    const struct gt_pm_span *spans = window->spans.items;
    GT_VEC(size_t) running = {0};
    size_t next = 0;
    double foreign = 0;
    for (const struct gt_pm_sample *sample = window->samples;
         sample < window->samples + window->count; sample++) {
        for (; next < window->spans.count && spans[next].start_ns < gt_pm_end_ns(sample); next++)
            GT_PUSH(&running, next);
        size_t kept = 0;
        GT_EACH (index, &running) {
            const struct gt_pm_span *span = &spans[*index];
            int64_t overlap_ns = GT_MIN(span->end_ns, gt_pm_end_ns(sample)) -
                                 GT_MAX(span->start_ns, sample->time_ns);
            if (overlap_ns <= 0 || layout->overlaps.count >= OVERLAP_LIMIT)
                continue;
            GT_PUSH(&layout->overlaps,
                    (struct gt_pm_overlap){(uint32_t)layout->samples.count, span->work,
                                           (float)overlap_ns,
                                           (float)(ramped_ns(span, gt_pm_end_ns(sample)) -
                                                   ramped_ns(span, sample->time_ns))});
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

static void add_window(struct gt_pm_window *window, struct gt_pm_layout *layout) {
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
            span->end_ns <= gt_pm_end_ns(&window->samples[window->count - 1]))
            GT_PUSH(&layout->whole_works, span->work);
}

static void lay_out_window(const struct gt_process *process, const struct gt_pm_sample *samples,
                           size_t count, struct gt_pm_layout *layout) {
    struct gt_pm_window window = {.count = count};
    window.samples = memcpy(gt_alloc(count, sizeof *samples), samples, count * sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        window.bytes += samples[i].dram_bytes;
        window.instructions += samples[i].instructions;
    }
    find_spans(process, &window);
    if (window.spans.count && window.spans.count <= SPANS_PER_SAMPLE_LIMIT * count &&
        window.instructions > 0 && gt_pm_align(process, &window))
        add_window(&window, layout);
    free(window.samples);
    GT_VEC_FREE(&window.spans);
}

static bool continues(const struct gt_pm_sample *first, const struct gt_pm_sample *next) {
    return next->device == first->device && next->time_ns > next[-1].time_ns &&
           gt_pm_end_ns(next) > gt_pm_end_ns(next - 1) &&
           next->time_ns - gt_pm_end_ns(next - 1) < BREAK_NS &&
           gt_pm_end_ns(next) - first->time_ns <= LONGEST_WINDOW_NS;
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
