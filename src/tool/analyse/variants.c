// Splits a kernel whose launches differ severalfold in time, so that no mean hides that.
#include "tool/analyse/stages.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// The slowest shape of a variant takes less than this many times as long as its quickest.
static const double WIDEST_RATIO = 4;

struct shape_key {
    uint32_t kernel;         // among the report's
    uint32_t specialisation; // from 1, among the kernels of one name on a device
    uint32_t grid[3], block[3], dynamic_shared_bytes;
};

struct shape {
    struct shape_key key;
    int64_t count, timed_count, estimated_count, total_ns, min_ns, max_ns;
    uint32_t number;  // in the order of discovery
    uint32_t variant; // an index plus one, or 0
};

struct shapes {
    struct shape *items;
    size_t count, capacity;
    struct gt_intern keys;
};

uint32_t *gt_number_specialisations(const struct gt_process *process) {
    uint32_t *numbers = gt_alloc(process->kernels.count, sizeof *numbers);
    struct gt_map counts = {0};
    GT_EACH (kernel, &process->kernels)
        numbers[kernel - process->kernels.items] =
            (uint32_t)++ * gt_map_at(&counts, (uint64_t)kernel->device << 32 | kernel->name);
    gt_map_free(&counts);
    return numbers;
}

// Returns each site's shape, as its number plus one; 0 for what is no kernel.
static uint32_t *place_sites(const struct gt_report *report, const struct gt_analysis *analysis,
                             struct shapes *shapes) {
    const struct gt_process *process = analysis->result->process;
    uint32_t *places = gt_alloc(process->work_sites.entries.count, sizeof *places);
    uint32_t *specialisations = gt_number_specialisations(process);
    for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        if (site->kind != GT_WORK_KERNEL || !analysis->tally_of_site[i])
            continue;
        struct shape_key key = {.kernel =
                                    (uint32_t)(analysis->tally_of_site[i] - report->kernels.items),
                                .specialisation = specialisations[site->kernel],
                                .dynamic_shared_bytes = site->dynamic_shared_bytes};
        memcpy(key.grid, site->grid, sizeof key.grid);
        memcpy(key.block, site->block, sizeof key.block);
        uint32_t number = gt_intern(&shapes->keys, &key, sizeof key);
        if (number == shapes->count)
            GT_PUSH(shapes, (struct shape){.key = key, .min_ns = INT64_MAX, .number = number});
        places[i] = number + 1;
    }
    free(specialisations);
    return places;
}

static void add_launches(const struct gt_analysis *analysis, const uint32_t *places,
                         struct shapes *shapes) {
    const struct gt_process *process = analysis->result->process;
    size_t end = gt_first_work(process, analysis->scope.end_call);
    for (size_t i = gt_first_work(process, analysis->scope.first_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        if (!places[work->site])
            continue;
        struct shape *shape = &shapes->items[places[work->site] - 1];
        shape->count++;
        if (!gt_work_is_timed(work))
            continue;
        shape->timed_count++;
        shape->estimated_count += gt_work_is_estimated(work);
        shape->total_ns = gt_sum_ns(shape->total_ns, work->duration_ns);
        shape->min_ns = GT_MIN(shape->min_ns, (int64_t)work->duration_ns);
        shape->max_ns = GT_MAX(shape->max_ns, (int64_t)work->duration_ns);
    }
}

// The mean less the longest launch, which may have been the first or preempted. 0 where untimed.
static double usual_ns(const struct shape *shape) {
    if (shape->timed_count > 1)
        return fmax((double)(shape->total_ns - shape->max_ns) / (double)(shape->timed_count - 1),
                    1);
    return shape->timed_count ? fmax((double)shape->total_ns, 1) : 0;
}

static int compare_shapes(const void *first, const void *second) {
    const struct shape *a = first, *b = second;
    return a->key.kernel != b->key.kernel ? GT_ORDER(a->key.kernel, b->key.kernel)
           : usual_ns(a) != usual_ns(b)   ? GT_ORDER(usual_ns(b), usual_ns(a))
                                          : GT_ORDER(a->number, b->number);
}

// Where the variant that begins at `first` ends: at the widest gap that is well below its start.
static struct shape *end_of_variant(struct shape *first, struct shape *end) {
    if (usual_ns(first) < WIDEST_RATIO * usual_ns(end - 1))
        return end;
    struct shape *best = end;
    double widest = 0;
    for (struct shape *next = first + 1;
         next < end && usual_ns(first) < WIDEST_RATIO * usual_ns(next - 1); next++) {
        double gap = usual_ns(next - 1) / usual_ns(next);
        if (usual_ns(first) >= 2 * usual_ns(next) && gap > widest) {
            widest = gap;
            best = next;
        }
    }
    return best;
}

void gt_append_sizes(char **name, const char *word, const uint32_t sizes[3]) {
    gt_append(name, "%s%s %" PRIu32, *name ? ", " : "", word, sizes[0]);
    for (int axis = 1; axis < (sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1); axis++)
        gt_append(name, "x%" PRIu32, sizes[axis]);
}

// Names a shape by as little as tells it from those of its kernel's other variants.
static char *name_shape(const struct shape *shape, const struct shape *first,
                        const struct shape *end) {
    const struct shape_key *key = &shape->key;
    bool needs_block = false, needs_shared = false, needs_specialisation = false;
    for (const struct shape *other = first; other < end; other++) {
        if (other->variant == shape->variant ||
            memcmp(other->key.grid, key->grid, sizeof key->grid) != 0)
            continue;
        if (other->key.specialisation != key->specialisation)
            needs_specialisation = true;
        else if (memcmp(other->key.block, key->block, sizeof key->block) != 0)
            needs_block = true;
        else
            needs_shared = true;
    }
    char *name = NULL;
    if (key->grid[0])
        gt_append_sizes(&name, "grid", key->grid);
    if (needs_block)
        gt_append_sizes(&name, "block", key->block);
    if (needs_shared)
        gt_append(&name, "%s%" PRIu32 " B shared", name ? ", " : "", key->dynamic_shared_bytes);
    if (needs_specialisation || !name)
        gt_append(&name, "%sspecialisation %" PRIu32, name ? ", " : "", key->specialisation);
    return name;
}

static void sum_variant(const struct gt_report *report, struct gt_tally *variant,
                        const struct shape *first, const struct shape *end) {
    uint32_t number = (uint32_t)(variant - report->variants.items) + 1;
    const struct shape *heaviest = NULL;
    size_t shape_count = 0;
    for (const struct shape *shape = first; shape < end; shape++) {
        if (shape->variant != number || !shape->count)
            continue;
        shape_count++;
        heaviest = heaviest && heaviest->total_ns >= shape->total_ns ? heaviest : shape;
        variant->count += shape->count;
        variant->timed_count += shape->timed_count;
        variant->estimated_count += shape->estimated_count;
        variant->total_ns = gt_sum_ns(variant->total_ns, shape->total_ns);
        variant->min_ns = GT_MIN(variant->min_ns, shape->min_ns);
        variant->max_ns = GT_MAX(variant->max_ns, shape->max_ns);
    }
    variant->name = heaviest ? name_shape(heaviest, first, end) : NULL;
    if (shape_count > 1)
        gt_append(&variant->name, " and %zu more", shape_count - 1);
    variant->short_name = gt_strdup(variant->name);
    gt_average_tally(variant, (double)report->kernel_ns);
}

static void add_variant(struct gt_report *report, struct gt_tally *kernel, struct shape *first,
                        struct shape *end) {
    GT_PUSH(&report->variants, gt_blank_tally(GT_WORK_KERNEL, kernel->symbol));
    GT_LAST(&report->variants)->parent = kernel;
    kernel->variant_count++;
    for (struct shape *shape = first; shape < end; shape++)
        shape->variant = (uint32_t)report->variants.count;
}

// Takes one kernel's shapes, the slowest first. Those never timed are a variant of their own.
static void split_kernel(struct gt_report *report, struct shape *first, struct shape *end) {
    struct gt_tally *kernel = &report->kernels.items[first->key.kernel];
    struct shape *untimed = first;
    while (untimed < end && untimed->timed_count)
        untimed++;
    if (untimed == first || end_of_variant(first, untimed) == untimed)
        return;
    for (struct shape *from = first, *to; from < untimed; from = to)
        add_variant(report, kernel, from, to = end_of_variant(from, untimed));
    bool has_untimed = false;
    for (const struct shape *shape = untimed; shape < end; shape++)
        has_untimed |= shape->count > 0;
    if (has_untimed)
        add_variant(report, kernel, untimed, end);
    for (size_t i = report->variants.count - kernel->variant_count; i < report->variants.count; i++)
        sum_variant(report, &report->variants.items[i], first, end);
}

void gt_find_variants(struct gt_report *report, struct gt_analysis *analyses) {
    struct shapes shapes = {0};
    struct gt_analysis *analyses_end = analyses + report->processes.count;
    for (struct gt_analysis *analysis = analyses; analysis < analyses_end; analysis++)
        analysis->variant_of_site = place_sites(report, analysis, &shapes);
    for (struct gt_analysis *analysis = analyses;
         shapes.count > report->kernels.count && analysis < analyses_end; analysis++)
        add_launches(analysis, analysis->variant_of_site, &shapes);
    GT_SORT(&shapes, compare_shapes);
    for (size_t first = 0, end = 0; first < shapes.count; first = end) {
        while (end < shapes.count && shapes.items[end].key.kernel == shapes.items[first].key.kernel)
            end++;
        split_kernel(report, &shapes.items[first], &shapes.items[end]);
    }
    for (size_t i = report->variants.count; i-- > 0;)
        report->kernels.items[report->variants.items[i].parent - report->kernels.items].variants =
            &report->variants.items[i];

    // Until here the sites have held their shapes.
    uint32_t *variant_of_shape = gt_alloc(shapes.count + 1, sizeof *variant_of_shape);
    GT_EACH (shape, &shapes)
        variant_of_shape[shape->number + 1] = shape->variant;
    for (struct gt_analysis *analysis = analyses; analysis < analyses_end; analysis++)
        gt_renumber_sites(analysis, analysis->variant_of_site, variant_of_shape);
    free(variant_of_shape);
    gt_intern_free(&shapes.keys);
    GT_VEC_FREE(&shapes);
}
