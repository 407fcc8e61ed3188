// Sorts each kernel's dispatches by their shape, and holds each shape against the ceilings.
#include "tool/analyse/roofline_stages.h"

#include "shared/base/hash.h"

#include <inttypes.h>
#include <string.h>

// Nsight Compute's rules draw the same two lines: a roof limits a kernel from the first share on,
// and tuning has nothing more to give from the second.
static const double LIMITING_SHARE = 0.6, ROOF_SHARE = 0.8;

// A range of bytes that is wider than this is given by its upper end.
static const double WIDEST_RANGE = 0.1;

// Counters give a kernel one figure where it spans this many samples, and shares no more than this
// of its time with others. Otherwise they give the range that is certain.
static const double FEWEST_SAMPLES = 2.5, MOST_SHARED = 0.35;

enum {
    BRIEF_NS = 5000,  // a dispatch this short is mostly latency, whatever its grid
    FEWEST_UNITS = 4, // stands for the multiprocessors of a device that does not tell
    LARGEST_CACHE_BYTES = 256 << 20, // likewise for its cache; an MI300X has this much
};

struct shape_key {       // it has no padding
    int64_t bound_bytes; // tells apart the problems that share a grid
    int64_t flops;       // likewise, for grouped products with one name
    uint32_t kernel;     // among the report's
    gt_str device, problem;
    uint32_t grid[3], block[3];
    uint32_t specialisation;
};

struct evidence { // that of its sites' demands
    enum gt_roof_basis basis;
    double count, least_bytes, most_bytes;
};

struct draft {
    struct gt_shape shape;
    struct shape_key key;
    uint32_t number; // in the order of discovery
    double block_count, unit_count, cache_bytes, flops;
    enum gt_peak peak;
    struct evidence evidence;
    struct gt_dispatches all, in_steps;
};

struct drafts {
    struct draft *items;
    size_t count, capacity;
    struct gt_intern keys;
};

const char *gt_bottleneck_name(enum gt_bottleneck bottleneck) {
    static const char *const names[GT_BOTTLENECK_COUNT] = {NULL, "memory", "arithmetic", "latency",
                                                           "too few blocks"};
    return names[bottleneck];
}

struct gt_shown gt_show_roof_share(const struct gt_roofline *roofline) {
    return gt_show_share(roofline->is_share_bound ? ceil(roofline->share * 1000) / 1000
                                                  : roofline->share);
}

bool gt_is_near_roof(const struct gt_roofline *roofline) {
    return roofline->share >= ROOF_SHARE;
}

static uint32_t place_site(const struct gt_report *report, const struct gt_process *process,
                           const struct gt_work_site *site, const struct gt_tally *kernel,
                           uint32_t specialisation, struct drafts *drafts) {
    static const struct gt_device no_device;
    uint32_t index = process->kernels.items[site->kernel].device;
    const struct gt_device *device =
        index < process->devices.count ? &process->devices.items[index] : &no_device;
    const struct gt_demand *demand = gt_demand_of(process, site);
    struct shape_key key = {
        .bound_bytes = demand && demand->basis == GT_ROOF_BASIS_BINDINGS ? demand->most_bytes : 0,
        .flops = demand ? demand->flops : GT_UNKNOWN,
        .kernel = (uint32_t)(kernel - report->kernels.items),
        .specialisation = specialisation,
        .device = device->name,
        .problem = demand ? demand->problem : 0};
    memcpy(key.grid, site->grid, sizeof key.grid);
    memcpy(key.block, site->block, sizeof key.block);
    uint32_t number = gt_intern(&drafts->keys, &key, sizeof key);
    if (number == drafts->count)
        GT_PUSH(drafts,
                (struct draft){
                    .shape = {.kernel = kernel, .ceilings = device->ceilings},
                    .key = key,
                    .number = number,
                    .block_count = site->grid[0] ? gt_blocks_of(site) : NAN,
                    .unit_count = device->unit_count ? device->unit_count : FEWEST_UNITS,
                    .cache_bytes = device->cache_bytes ? device->cache_bytes : LARGEST_CACHE_BYTES,
                    .flops = demand && demand->flops != GT_UNKNOWN ? (double)demand->flops : NAN,
                    .peak = demand ? (enum gt_peak)demand->peak : GT_PEAK_NONE});
    return number + 1;
}

static void add_dispatches(const struct gt_analysis *analysis, struct drafts *drafts) {
    const struct gt_process *process = analysis->result->process;
    size_t end = gt_first_work(process, analysis->scope.end_call);
    for (size_t i = gt_first_work(process, analysis->scope.first_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        if (!analysis->shape_of_site[work->site])
            continue;
        struct draft *draft = &drafts->items[analysis->shape_of_site[work->site] - 1];
        const struct gt_demand *demand = gt_demand_of(process, gt_site_of_work(process, work));
        gt_count_dispatch(&draft->all, work);
        draft->shape.estimated_count += gt_work_is_estimated(work);
        if (!demand)
            continue;
        struct evidence *evidence = &draft->evidence;
        evidence->basis = (enum gt_roof_basis)demand->basis;
        evidence->count++;
        evidence->least_bytes += (double)demand->least_bytes;
        evidence->most_bytes += (double)demand->most_bytes;
    }
    GT_EACH_CHOSEN_STEP (step, analysis->result) {
        if (!(analysis->has_focus ? step->is_steady : step->is_whole))
            continue;
        end = gt_first_work(process, step->end_call);
        for (size_t i = gt_first_work(process, step->first_call); i < end; i++) {
            uint32_t number = analysis->shape_of_site[process->works.items[i].site];
            if (number)
                gt_count_dispatch(&drafts->items[number - 1].in_steps, &process->works.items[i]);
        }
    }
}

// NAN where the amount or the ceiling is unknown.
static double least_time_ns(double amount, double ceiling_per_ns) {
    return ceiling_per_ns > 0 ? amount / ceiling_per_ns : NAN;
}

static enum gt_bottleneck bottleneck_of(const struct draft *draft, double memory_ns,
                                        double arithmetic_ns) {
    const struct gt_shape *shape = &draft->shape;
    if (isnan(shape->roofline.share))
        return GT_BOTTLENECK_UNKNOWN;
    if (shape->roofline.share >= LIMITING_SHARE)
        return isnan(memory_ns) || arithmetic_ns > memory_ns ? GT_BOTTLENECK_ARITHMETIC
                                                             : GT_BOTTLENECK_MEMORY;
    if (shape->mean_ns < BRIEF_NS)
        return GT_BOTTLENECK_LATENCY;
    // A grid that leaves only a few multiprocessors idle could still reach the roof.
    if (draft->block_count < ROOF_SHARE * draft->unit_count)
        return GT_BOTTLENECK_BLOCKS;
    // Far from one roof, it may still be at the other.
    return isnan(memory_ns + arithmetic_ns) ? GT_BOTTLENECK_UNKNOWN : GT_BOTTLENECK_LATENCY;
}

static void set_bytes(struct gt_shape *shape, double least_bytes, double most_bytes) {
    struct gt_roofline *roofline = &shape->roofline;
    roofline->is_bound = least_bytes < (1 - WIDEST_RANGE) * most_bytes;
    roofline->bytes = roofline->is_bound ? most_bytes : (least_bytes + most_bytes) / 2;
    shape->least_bytes = roofline->is_bound ? least_bytes : roofline->bytes;
    shape->step_bytes = roofline->bytes;
}

static void set_counted(struct draft *draft, const struct gt_counted *counted) {
    struct gt_shape *shape = &draft->shape;
    double sampled_ns = counted->time_ns / counted->count;
    shape->sampled_count = (int64_t)counted->count;
    shape->has_any_size = !draft->key.problem;
    double scale = gt_size_ratio(shape, shape->mean_ns, sampled_ns) / counted->count;
    double likely_bytes = counted->amounts[GT_PM_BYTES] * scale;
    set_bytes(shape, counted->least_bytes * scale, counted->most_bytes * scale);
    shape->step_bytes = likely_bytes;
    if (shape->roofline.is_bound && (sampled_ns < FEWEST_SAMPLES * counted->interval_ns ||
                                     counted->shared_ns > MOST_SHARED * counted->time_ns))
        return;
    set_bytes(shape, likely_bytes, likely_bytes);
    shape->roofline.tensor_activity = fmin(counted->amounts[GT_PM_TENSOR] / counted->time_ns, 1);
    shape->roofline.instruction_activity =
        fmin(counted->amounts[GT_PM_INSTRUCTIONS] / counted->time_ns, 1);
}

static void judge(struct draft *draft, enum gt_roof_basis basis) {
    struct gt_shape *shape = &draft->shape;
    struct gt_roofline *roofline = &shape->roofline;
    roofline->basis = basis;
    roofline->coverage = 1; // the dispatches that were sampled stand for the rest
    roofline->flops = draft->flops;

    double memory_ns = least_time_ns(roofline->bytes, shape->ceilings.bytes_per_ns);
    double arithmetic_ns = least_time_ns(draft->flops, shape->ceilings.flops_per_ns[draft->peak]);
    if (isnan(arithmetic_ns)) // activity also counts padding, so a shape's FLOPs come first
        arithmetic_ns =
            fmax(roofline->tensor_activity, roofline->instruction_activity) * shape->mean_ns;
    shape->exceeds_roof = memory_ns > GT_CEILING_SLACK * shape->mean_ns;
    memory_ns = shape->exceeds_roof ? NAN : memory_ns;
    arithmetic_ns = arithmetic_ns > GT_CEILING_SLACK * shape->mean_ns ? NAN : arithmetic_ns;
    shape->floor_ns = fmax(memory_ns, arithmetic_ns);
    shape->floor_ns = shape->floor_ns > shape->mean_ns ? shape->mean_ns : shape->floor_ns;

    if (!(shape->exceeds_roof && roofline->is_bound))
        roofline->bytes_per_ns = roofline->bytes / shape->mean_ns;
    roofline->flops_per_ns = roofline->flops / shape->mean_ns;
    roofline->share = shape->floor_ns / shape->mean_ns;
    if (shape->step_bytes < roofline->bytes)
        shape->floor_ns = fmin(
            fmax(least_time_ns(shape->step_bytes, shape->ceilings.bytes_per_ns), arithmetic_ns),
            shape->mean_ns);
    roofline->is_share_bound =
        roofline->is_bound && !isnan(memory_ns) && !(arithmetic_ns > memory_ns);
    roofline->bottleneck = bottleneck_of(draft, memory_ns, arithmetic_ns);

    // A shape's operands may have been left in the cache by earlier kernels.
    double cached_bytes =
        basis == GT_ROOF_BASIS_SHAPES ? fmin(draft->cache_bytes, shape->least_bytes) : 0;
    double sure_bytes = shape->least_bytes - cached_bytes;
    double sure_ns = fmax(memory_ns * sure_bytes / roofline->bytes, arithmetic_ns);
    roofline->is_at_roof = sure_ns >= ROOF_SHARE * shape->mean_ns;
    roofline->is_share_bound |= roofline->bottleneck == GT_BOTTLENECK_MEMORY &&
                                !roofline->is_at_roof &&
                                cached_bytes > WIDEST_RANGE * roofline->bytes;
}

static char *name_of(const struct gt_trace *trace, const struct shape_key *key) {
    char *name = NULL;
    if (key->problem)
        return gt_strdup(gt_text_of(trace, key->problem));
    if (key->grid[0])
        gt_append_sizes(&name, "grid", key->grid);
    return name ? name : gt_strdup("grid unknown");
}

static void finish(const struct gt_trace *trace, struct draft *draft,
                   const struct gt_counted *counted, double steps_ns, double all_ns) {
    struct gt_shape *shape = &draft->shape;
    const struct gt_dispatches *timed =
        draft->in_steps.timed_count ? &draft->in_steps : &draft->all;
    shape->name = name_of(trace, &draft->key);
    shape->count = (int64_t)draft->all.count;
    shape->mean_ns = timed->time_ns > 0 ? timed->time_ns / timed->timed_count : NAN;
    shape->time_share = isnan(shape->mean_ns) ? NAN
                        : steps_ns > 0        ? draft->in_steps.time_ns / steps_ns
                                              : draft->all.time_ns / all_ns;
    shape->roofline = gt_blank_roofline();
    shape->floor_ns = shape->least_bytes = shape->step_bytes = NAN;
    const struct evidence *evidence = &draft->evidence;
    if (counted->time_ns > 0) {
        set_counted(draft, counted);
        judge(draft, GT_ROOF_BASIS_COUNTERS);
    } else if (evidence->count) {
        set_bytes(shape, evidence->least_bytes / evidence->count,
                  evidence->most_bytes / evidence->count);
        judge(draft, evidence->basis);
    }
}

// Forms that only an autotuner tried, outside the steps, do not lengthen the chosen one's name.
static uint64_t hash_of_row(const struct draft *draft) {
    return gt_hash_bytes(draft->shape.name, strlen(draft->shape.name),
                         2 * (uint64_t)draft->key.kernel + (draft->in_steps.count > 0));
}

// Compiled forms of a kernel can share a grid, as Triton's do for strides of 1 and for others.
static void tell_specialisations_apart(struct drafts *drafts) {
    struct gt_map sole = {0}; // a row's specialisation, or GT_NONE where it has several
    GT_EACH (draft, drafts) {
        if (!draft->all.count)
            continue;
        uint64_t *found = gt_map_at(&sole, hash_of_row(draft));
        *found =
            *found && *found != draft->key.specialisation ? GT_NONE : draft->key.specialisation;
    }
    GT_EACH (draft, drafts)
        if (draft->all.count && gt_map_get(&sole, hash_of_row(draft)) == GT_NONE)
            gt_append(&draft->shape.name, ", specialisation %" PRIu32, draft->key.specialisation);
    gt_map_free(&sole);
}

// By time; where there is none, by bytes and then by count.
static int compare_drafts(const void *first, const void *second) {
    const struct draft *a = first, *b = second;
    double a_bytes = fmax(a->shape.roofline.bytes * a->all.count, 0);
    double b_bytes = fmax(b->shape.roofline.bytes * b->all.count, 0);
    return a->in_steps.time_ns != b->in_steps.time_ns
               ? GT_ORDER(b->in_steps.time_ns, a->in_steps.time_ns)
           : a->all.time_ns != b->all.time_ns ? GT_ORDER(b->all.time_ns, a->all.time_ns)
           : a_bytes != b_bytes               ? GT_ORDER(b_bytes, a_bytes)
           : a->all.count != b->all.count     ? GT_ORDER(b->all.count, a->all.count)
                                              : GT_ORDER(a->number, b->number);
}

void gt_find_shapes(struct gt_report *report, struct gt_analysis *analyses) {
    struct drafts drafts = {0};
    struct gt_analysis *analyses_end = analyses + report->processes.count;
    GT_RESERVE(&drafts, 1);
    for (struct gt_analysis *analysis = analyses; analysis < analyses_end; analysis++) {
        const struct gt_process *process = analysis->result->process;
        analysis->shape_of_site = gt_alloc(process->work_sites.entries.count, sizeof(uint32_t));
        uint32_t *specialisations = gt_number_specialisations(process);
        for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
            const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
            if (site->kind == GT_WORK_KERNEL && analysis->tally_of_site[i])
                analysis->shape_of_site[i] =
                    place_site(report, process, site, analysis->tally_of_site[i],
                               specialisations[site->kernel], &drafts);
        }
        free(specialisations);
        add_dispatches(analysis, &drafts);
    }
    double steps_ns = 0, all_ns = 0;
    GT_EACH (draft, &drafts) {
        steps_ns += draft->in_steps.time_ns;
        all_ns += draft->all.time_ns;
    }
    struct gt_counted *counted = gt_alloc(drafts.count + 1, sizeof *counted);
    for (struct gt_analysis *analysis = analyses; analysis < analyses_end; analysis++)
        gt_share_pm_samples(analysis, analysis->shape_of_site, drafts.count + 1, counted);
    GT_EACH (draft, &drafts)
        if (draft->all.count)
            finish(report->trace, draft, &counted[draft->number + 1], steps_ns, all_ns);
    free(counted);
    tell_specialisations_apart(&drafts);
    GT_SORT(&drafts, compare_drafts);

    // Until here the sites have held their drafts.
    uint32_t *shape_of_draft = gt_alloc(drafts.count + 1, sizeof *shape_of_draft);
    GT_EACH (draft, &drafts) {
        if (!draft->all.count)
            continue;
        GT_PUSH(&report->shapes, draft->shape);
        shape_of_draft[draft->number + 1] = (uint32_t)report->shapes.count;
    }
    for (struct gt_analysis *analysis = analyses; analysis < analyses_end; analysis++)
        gt_renumber_sites(analysis, analysis->shape_of_site, shape_of_draft);
    free(shape_of_draft);
    gt_intern_free(&drafts.keys);
    GT_VEC_FREE(&drafts);
}
