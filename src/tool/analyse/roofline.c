// Sums the shapes up for each kernel and each kind of step.
#include "tool/analyse/roofline_stages.h"

// A share of the roof, or a limit, speaks for a kernel where it holds for this much of its time.
static const double MOST_OF_IT = 0.5, NEARLY_ALL = 0.9;

// What a step's floor leaves out goes unsaid where it keeps this much.
static const double ALL = 0.995;

struct mean { // an unknown value adds nothing
    double sum, weight;
};

struct sum {
    enum gt_roof_basis basis;
    bool is_bound, is_share_bound;
    double count, time_ns, known_ns;
    struct mean bytes, flops, floor_ns;                                  // by count
    struct mean bytes_per_ns, flops_per_ns, share, tensor, instructions; // by time
    double limited_ns[GT_BOTTLENECK_COUNT], at_roof_ns;
    struct mean step_bytes; // by count
    bool is_step_bound;
    double excess_bytes; // of the shapes that exceed the memory roof
};

static void weigh(struct mean *mean, double value, double weight) {
    if (isnan(value))
        return;
    mean->sum += value * weight;
    mean->weight += weight;
}

static double total_of(struct mean mean) {
    return mean.weight > 0 ? mean.sum : NAN;
}

static double value_of(struct mean mean) {
    return total_of(mean) / mean.weight;
}

static void add_shape(struct sum *sum, const struct gt_shape *shape, double count, double time_ns,
                      double size_ratio) {
    const struct gt_roofline *roofline = &shape->roofline;
    sum->count += count;
    sum->time_ns += time_ns;
    if (!roofline->basis)
        return;
    sum->basis = sum->basis ? GT_MIN(sum->basis, roofline->basis) : roofline->basis;
    sum->is_bound |= roofline->is_bound;
    sum->is_share_bound |= roofline->is_share_bound;
    sum->known_ns += time_ns;
    sum->is_step_bound |= roofline->is_bound && roofline->basis != GT_ROOF_BASIS_COUNTERS;
    weigh(&sum->bytes, roofline->bytes * size_ratio, count);
    weigh(&sum->step_bytes, shape->step_bytes * size_ratio, count);
    weigh(&sum->tensor, roofline->tensor_activity, time_ns);
    weigh(&sum->instructions, roofline->instruction_activity, time_ns);
    weigh(&sum->flops, roofline->flops, count);
    weigh(&sum->floor_ns, shape->floor_ns * size_ratio, count);
    weigh(&sum->bytes_per_ns, roofline->bytes_per_ns, time_ns);
    weigh(&sum->flops_per_ns, roofline->flops_per_ns, time_ns);
    weigh(&sum->share, roofline->share, time_ns);
    sum->limited_ns[roofline->bottleneck] += time_ns;
    sum->at_roof_ns += roofline->is_at_roof ? time_ns : 0;
    sum->excess_bytes += shape->exceeds_roof ? shape->step_bytes * count : 0;
}

static struct gt_roofline roofline_of(const struct sum *sum) {
    struct gt_roofline roofline = {.basis = sum->basis,
                                   .coverage = sum->bytes.weight / sum->count,
                                   .bytes = value_of(sum->bytes),
                                   .flops = value_of(sum->flops),
                                   .bytes_per_ns = value_of(sum->bytes_per_ns),
                                   .flops_per_ns = value_of(sum->flops_per_ns),
                                   .share = NAN,
                                   .tensor_activity = value_of(sum->tensor),
                                   .instruction_activity = value_of(sum->instructions),
                                   .is_bound = sum->is_bound};
    if (!(sum->share.weight > MOST_OF_IT * sum->time_ns))
        return roofline;
    roofline.share = fmin(value_of(sum->share), 1);
    roofline.is_share_bound = sum->is_share_bound;
    roofline.is_at_roof = sum->at_roof_ns >= NEARLY_ALL * sum->time_ns;
    for (int bottleneck = 0; bottleneck < GT_BOTTLENECK_COUNT; bottleneck++)
        if (sum->limited_ns[bottleneck] > MOST_OF_IT * sum->time_ns)
            roofline.bottleneck = (enum gt_bottleneck)bottleneck;
    return roofline;
}

static size_t kernel_of(const struct gt_report *report, const struct gt_tally *kernel) {
    return (size_t)(kernel - report->kernels.items);
}

static void sum_kernels(struct gt_report *report) {
    struct sum *sums = gt_alloc(report->kernels.count, sizeof *sums);
    // Rates are those of the steps, for a kernel that ran in any.
    bool *is_in_steps = gt_alloc(report->kernels.count, sizeof *is_in_steps);
    GT_EACH (shape, &report->shapes)
        is_in_steps[kernel_of(report, shape->kernel)] |= shape->time_share > 0;
    GT_EACH (shape, &report->shapes) {
        size_t kernel = kernel_of(report, shape->kernel);
        double time =
            is_in_steps[kernel] ? shape->time_share : (double)shape->count * shape->mean_ns;
        add_shape(&sums[kernel], shape, (double)shape->count, fmax(time, 0), 1);
    }
    free(is_in_steps);
    GT_EACH (kernel, &report->kernels) {
        kernel->roofline = roofline_of(&sums[kernel_of(report, kernel)]);
        report->has_evidence |= kernel->roofline.basis != GT_ROOF_BASIS_NONE;
    }
    free(sums);
}

// Returns what each site did in the selection's steps.
static struct gt_dispatches *count_sites(const struct gt_process *process,
                                         const struct gt_selection *selection) {
    struct gt_dispatches *sites = gt_alloc(process->work_sites.entries.count, sizeof *sites);
    GT_EACH_SELECTED (at, selection) {
        size_t end = gt_first_work(process, at.step->end_call);
        for (size_t i = gt_first_work(process, at.step->first_call); i < end; i++)
            gt_count_dispatch(&sites[process->works.items[i].site], &process->works.items[i]);
    }
    return sites;
}

static double size_ratio_of(const struct gt_shape *shape, const struct gt_dispatches *site) {
    return gt_size_ratio(shape, site->time_ns / site->timed_count, shape->mean_ns);
}

static void find_worst_step(const struct gt_report *report, const struct gt_analysis *analysis,
                            const struct gt_selection *selection,
                            const struct gt_dispatches *sites) {
    const struct gt_process *process = analysis->result->process;
    struct gt_floor *floor = &selection->summary->floor;
    GT_EACH_SELECTED (at, selection) {
        double bytes = 0;
        size_t end = gt_first_work(process, at.step->end_call);
        for (size_t i = gt_first_work(process, at.step->first_call); i < end; i++) {
            uint32_t site = process->works.items[i].site;
            const struct gt_shape *shape = gt_shape_of(report, analysis, site);
            bytes += shape ? fmax(shape->step_bytes * size_ratio_of(shape, &sites[site]), 0) : 0;
        }
        if (gt_whole_ns(bytes) > floor->most_bytes) {
            floor->most_bytes = gt_whole_ns(bytes);
            floor->worst_step = at.number;
        }
    }
}

static void append_least_time(char **text, const struct gt_floor *floor, double excess_bytes,
                              double wall_ns) {
    struct gt_shown least = gt_show_duration(gt_whole_ns(floor->floor_ns));
    if (floor->is_bound && excess_bytes > (1 - ALL) * floor->bytes)
        gt_append(text, "; the %s that can have come from memory take %s at best",
                  gt_show_size(gt_whole_ns(floor->bytes - excess_bytes)).text, least.text);
    else
        gt_append(text, "%s takes %s at best", floor->is_bound ? "; that much" : ", which",
                  least.text);
    if (!isnan(wall_ns))
        gt_append(text, "; it takes %s", gt_show_duration(gt_whole_ns(wall_ns)).text);
}

double gt_floor_coverage(const struct gt_floor *floor) {
    return isnan(floor->time_coverage) ? floor->coverage : floor->time_coverage;
}

static char *word_floor(const struct gt_floor *floor, double excess_bytes, double wall_ns) {
    char *text = gt_format("moves %s%s", floor->is_bound ? "at most " : "",
                           gt_show_size(gt_whole_ns(floor->bytes)).text);
    if (!isnan(floor->flops))
        gt_append(&text, " and does %s", gt_show_flops(floor->flops).text);
    if (!isnan(floor->floor_ns))
        append_least_time(&text, floor, excess_bytes, wall_ns);
    double coverage = gt_floor_coverage(floor);
    if (coverage < ALL)
        gt_append(&text, " (leaving out %s of its %s, with no evidence)",
                  gt_show_share(1 - coverage).text,
                  isnan(floor->time_coverage) ? "dispatches" : "kernel time");
    return text;
}

static void set_floor(struct gt_step_summary *summary, const struct sum *sum, double step_count,
                      double floor_ns) {
    struct gt_floor *floor = &summary->floor;
    if (!sum->basis)
        return;
    floor->basis = sum->basis;
    floor->is_bound = sum->is_step_bound;
    floor->bytes = total_of(sum->step_bytes) / step_count;
    floor->flops = total_of(sum->flops) / step_count;
    floor->coverage = sum->bytes.weight / sum->count;
    floor->time_coverage = sum->known_ns / sum->time_ns;
    // Kernels with no times of their own are held to the ceilings only here.
    double wall_ns = summary->wall_ns.median;
    double taken_ns = fmin(summary->busy_ns.mean, summary->wall_ns.mean);
    floor->floor_ns = floor_ns > GT_CEILING_SLACK * taken_ns ? NAN
                      : floor_ns > wall_ns                   ? wall_ns
                                                             : floor_ns;
    floor->summary = word_floor(floor, sum->excess_bytes / step_count, wall_ns);
}

static void sum_steps(const struct gt_report *report, const struct gt_analysis *analysis,
                      const struct gt_selection *selection) {
    const struct gt_process *process = analysis->result->process;
    struct gt_dispatches *sites = count_sites(process, selection);
    find_worst_step(report, analysis, selection, sites);
    struct sum *sums = gt_alloc(report->kernels.count, sizeof *sums), whole = {0};
    // GPUs work side by side, so the floor is that of the one with most to do.
    struct mean *floors_ns = gt_alloc(process->devices.count + 1, sizeof *floors_ns);
    for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
        const struct gt_shape *shape = sites[i].count ? gt_shape_of(report, analysis, i) : NULL;
        if (!shape)
            continue;
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        size_t device = GT_MIN(process->kernels.items[site->kernel].device, process->devices.count);
        double ratio = size_ratio_of(shape, &sites[i]);
        add_shape(&sums[kernel_of(report, shape->kernel)], shape, sites[i].count, sites[i].time_ns,
                  ratio);
        add_shape(&whole, shape, sites[i].count, sites[i].time_ns, ratio);
        weigh(&floors_ns[device], shape->floor_ns * ratio, sites[i].count);
    }
    double step_count = (double)selection->count, floor_ns = NAN;
    for (size_t device = 0; device <= process->devices.count; device++)
        floor_ns = fmax(floor_ns, total_of(floors_ns[device]) / step_count);
    set_floor(selection->summary, &whole, step_count, floor_ns);
    GT_EACH (row, selection->kernels) {
        const struct sum *sum = &sums[kernel_of(report, row->tally)];
        row->roofline = roofline_of(sum);
        row->step_bytes = total_of(sum->step_bytes) / step_count;
        row->floor_ns = total_of(sum->floor_ns) / step_count;
        if (selection->kind == GT_NONE)
            report->kernels.items[kernel_of(report, row->tally)].step_bytes = row->step_bytes;
    }
    free(floors_ns);
    free(sums);
    free(sites);
}

void gt_make_roofline(struct gt_report *report, struct gt_analysis *analyses, bool lists_shapes) {
    GT_EACH (result, &report->processes)
        lists_shapes |= result->process->demands.entries.count || result->process->pm_samples.count;
    if (!lists_shapes)
        return;
    gt_find_shapes(report, analyses);
    sum_kernels(report);
    for (size_t i = 0; report->has_evidence && i < report->processes.count; i++) {
        sum_steps(report, &analyses[i], &analyses[i].steady);
        GT_EACH_KIND (kind, &analyses[i])
            if (kind->summary)
                sum_steps(report, &analyses[i], kind);
        gt_follow_traffic(report, &analyses[i]);
    }
}
