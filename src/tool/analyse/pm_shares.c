// Shares each sample of the hardware counters among the kernels that ran in it.
#include "tool/analyse/pm_windows.h"
#include "tool/analyse/roofline_stages.h"

// A sample is shared by each work's time in it and its group's rate. The rates come from the round
// before, so that a kernel which reads nothing gets nothing of its neighbours' bytes.
enum { ROUND_COUNT = 24 };

enum { WINDOW_GAP_NS = 10000 }; // within a window, samples are closer than this

struct group {
    double rate, weight, amount;
};

struct sharing {
    const struct gt_process *process;
    const struct gt_pm_layout *layout;
    const uint32_t *group_of_site;
    size_t group_count;
    bool *is_whole; // for each work
};

static uint32_t group_of(const struct sharing *sharing, uint32_t work) {
    return sharing->group_of_site[sharing->process->works.items[work].site];
}

// The end of the overlaps that are of one sample.
static const struct gt_pm_overlap *end_of_sample(const struct gt_pm_layout *layout,
                                                 const struct gt_pm_overlap *first) {
    const struct gt_pm_overlap *end = first;
    while (end <= GT_LAST(&layout->overlaps) && end->sample == first->sample)
        end++;
    return end;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the names are being declared
#define EACH_SAMPLE(first, end, layout)                                                            \
    for (const struct gt_pm_overlap *first = (layout)->overlaps.items,                             \
                                    *end = end_of_sample(layout, first);                           \
         first < end; first = end, end = end_of_sample(layout, first))
// NOLINTEND(bugprone-macro-parentheses)

static double amount_in(const struct gt_pm_sample *sample, enum gt_pm_measure measure) {
    return measure == GT_PM_BYTES    ? sample->dram_bytes
           : measure == GT_PM_TENSOR ? (double)sample->tensor * sample->duration_ns
                                     : (double)sample->instructions * sample->duration_ns;
}

static void share_once(const struct sharing *sharing, enum gt_pm_measure measure,
                       struct group *groups, struct gt_counted *counted) {
    EACH_SAMPLE(first, end, sharing->layout) {
        double total = 0;
        for (const struct gt_pm_overlap *overlap = first; overlap < end; overlap++)
            total += groups[group_of(sharing, overlap->work)].rate * overlap->weight;
        double amount = amount_in(&sharing->layout->samples.items[first->sample], measure);
        for (const struct gt_pm_overlap *overlap = first; overlap < end; overlap++) {
            uint32_t group = group_of(sharing, overlap->work);
            double part = total > 0 ? amount * groups[group].rate * overlap->weight / total : 0;
            groups[group].weight += overlap->weight;
            groups[group].amount += part;
            if (counted && sharing->is_whole[overlap->work])
                counted[group].amounts[measure] += part;
        }
    }
}

static void share(const struct sharing *sharing, enum gt_pm_measure measure,
                  struct gt_counted *counted) {
    struct group *groups = gt_alloc(sharing->group_count, sizeof *groups);
    for (int round = 1; round <= ROUND_COUNT; round++) {
        for (struct group *group = groups; group < groups + sharing->group_count; group++)
            *group = (struct group){.rate = group->weight > 0 ? group->amount / group->weight : 1};
        share_once(sharing, measure, groups, round == ROUND_COUNT ? counted : NULL);
    }
    free(groups);
}

// A sample that only one group ran in is that group's for certain.
static void add_limits(const struct sharing *sharing, struct gt_counted *counted) {
    EACH_SAMPLE(first, end, sharing->layout) {
        const struct gt_pm_sample *sample = &sharing->layout->samples.items[first->sample];
        double total_ns = 0;
        bool is_shared = false;
        for (const struct gt_pm_overlap *overlap = first; overlap < end; overlap++) {
            total_ns += overlap->ns;
            is_shared |= group_of(sharing, overlap->work) != group_of(sharing, first->work);
        }
        for (const struct gt_pm_overlap *overlap = first; overlap < end; overlap++) {
            if (!sharing->is_whole[overlap->work])
                continue;
            struct gt_counted *sum = &counted[group_of(sharing, overlap->work)];
            double own_bytes = sample->dram_bytes * overlap->ns / total_ns;
            sum->least_bytes += is_shared ? 0 : own_bytes;
            sum->most_bytes += is_shared ? sample->dram_bytes : own_bytes;
            sum->shared_ns += is_shared ? overlap->ns : 0;
            sum->interval_ns = fmax(sum->interval_ns, sample->duration_ns);
        }
    }
}

static void add_track(const struct gt_pm_layout *layout, enum gt_pm_measure measure,
                      struct gt_process_report *result) {
    static const char *const names[GT_PM_MEASURE_COUNT] = {"sampled DRAM", "sampled tensor cores",
                                                           "sampled instructions"};
    bool is_bytes = measure == GT_PM_BYTES;
    struct gt_series series = {.name = gt_strdup(names[measure]),
                               .unit = is_bytes ? GT_UNIT_BYTES_PER_S : GT_UNIT_FRACTION};
    GT_EACH (sample, &layout->samples) {
        double rate = amount_in(sample, measure) / sample->duration_ns;
        int64_t end_ns = sample->time_ns + sample->duration_ns;
        int64_t latest_ns = series.points.count ? GT_LAST(&series.points)->time_ns : INT64_MIN;
        gt_series_add(&series, GT_MAX(sample->time_ns, latest_ns),
                      is_bytes ? round(rate) * 1e9 : round(rate * 1000) / 1000);
        if (sample == GT_LAST(&layout->samples) || sample[1].time_ns > end_ns + WINDOW_GAP_NS)
            gt_series_add(&series, GT_MAX(end_ns, latest_ns), NAN);
    }
    GT_PUSH(&result->series, series);
}

void gt_share_pm_samples(const struct gt_analysis *analysis, const uint32_t *group_of_site,
                         size_t group_count, struct gt_counted *counted) {
    const struct gt_process *process = analysis->result->process;
    struct gt_pm_layout layout;
    gt_pm_lay_out(process, &layout);
    analysis->result->pm_window_count = layout.window_count;
    analysis->result->foreign_window_count = layout.foreign_count;
    if (layout.overlaps.count) {
        struct sharing sharing = {process, &layout, group_of_site, group_count,
                                  gt_alloc(process->works.count, sizeof(bool))};
        GT_EACH (work, &layout.whole_works) {
            struct gt_counted *sum = &counted[group_of(&sharing, *work)];
            sharing.is_whole[*work] = true;
            sum->count++;
            sum->time_ns += (double)process->works.items[*work].duration_ns;
        }
        add_limits(&sharing, counted);
        for (int measure = 0; measure < GT_PM_MEASURE_COUNT; measure++) {
            share(&sharing, (enum gt_pm_measure)measure, counted);
            add_track(&layout, (enum gt_pm_measure)measure, analysis->result);
        }
        free(sharing.is_whole);
    }
    gt_pm_layout_free(&layout);
}
