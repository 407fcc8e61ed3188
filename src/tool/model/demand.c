#include "tool/model/demand.h"

#include "tool/model/build.h"

#include <inttypes.h>

// A thread that reads a whole row of a large matrix stays below this. A kernel that is bound to
// more has been given a pool or a table, and touches only a part of it.
static const double MOST_THREAD_BYTES = 64 << 10;

// No dispatch comes near it, so a figure beyond it is from a damaged file.
static const double MOST_AMOUNT = 0x1p56;

static const struct element {
    const char *name;
    double least_bytes, most_bytes;
    enum gt_peak peak;
} elements[GT_ELEMENT_COUNT] = {
    [GT_ELEMENT_UNKNOWN] = {"?", 0.5, 8, GT_PEAK_NONE},
    [GT_ELEMENT_F64] = {"f64", 8, 8, GT_PEAK_NONE},
    [GT_ELEMENT_F32] = {"f32", 4, 4, GT_PEAK_F32},
    [GT_ELEMENT_TF32] = {"tf32", 4, 4, GT_PEAK_NONE},
    [GT_ELEMENT_F16] = {"f16", 2, 2, GT_PEAK_MATRIX},
    [GT_ELEMENT_BF16] = {"bf16", 2, 2, GT_PEAK_MATRIX},
    [GT_ELEMENT_F8] = {"f8", 1, 1, GT_PEAK_NONE},
    [GT_ELEMENT_I32] = {"i32", 4, 4, GT_PEAK_NONE},
    [GT_ELEMENT_I8] = {"i8", 1, 1, GT_PEAK_NONE},
    [GT_ELEMENT_F4] = {"f4", 0.5, 0.5, GT_PEAK_NONE},
    [GT_ELEMENT_C64] = {"c64", 8, 8, GT_PEAK_F32},
    [GT_ELEMENT_C128] = {"c128", 16, 16, GT_PEAK_NONE},
};

static const struct element *element_of(uint64_t type) {
    return &elements[type < GT_ELEMENT_COUNT ? type : GT_ELEMENT_UNKNOWN];
}

static void set_demand(struct gt_process *process, struct gt_work_site *site,
                       struct gt_demand demand) {
    if (site->kind == GT_WORK_KERNEL)
        site->demand = gt_intern(&process->demands, &demand, sizeof demand) + 1;
}

void gt_site_set_bindings(struct gt_process *process, struct gt_work_site *site,
                          uint64_t bound_bytes) {
    double threads = gt_blocks_of(site) * site->block[0] * site->block[1] * site->block[2];
    bool is_pool =
        site->grid[0] && threads > 0 && (double)bound_bytes > MOST_THREAD_BYTES * threads;
    if (bound_bytes && !is_pool && (double)bound_bytes < MOST_AMOUNT)
        set_demand(process, site,
                   (struct gt_demand){.most_bytes = (int64_t)bound_bytes,
                                      .flops = GT_UNKNOWN,
                                      .basis = GT_ROOF_BASIS_BINDINGS});
}

// A program that passes offsets itself binds the very same bytes whatever the size of the work. Two
// sizes prove nothing, since a product and its transpose have them; nor do several kernels' sizes.
void gt_process_drop_pools(struct gt_process *process) {
    if (!process->demands.entries.count)
        return;
    enum { POOL_SIZES = 3 };
    struct sizes {
        double block_counts[POOL_SIZES];
        size_t count;
        bool has_kernel_with_two;
    } *all = gt_alloc(process->demands.entries.count, sizeof *all);
    struct gt_map size_of_kernel = {0};
    for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        const struct gt_demand *demand = gt_demand_of(process, site);
        if (!demand || demand->basis != GT_ROOF_BASIS_BINDINGS || !site->grid[0] ||
            site->kind != GT_WORK_KERNEL)
            continue;
        struct sizes *sizes = &all[site->demand - 1];
        double block_count = gt_blocks_of(site);
        size_t at = 0;
        while (at < sizes->count && sizes->block_counts[at] != block_count)
            at++;
        if (at == sizes->count && at < POOL_SIZES)
            sizes->block_counts[sizes->count++] = block_count;
        uint64_t *latest = gt_map_at(&size_of_kernel, (uint64_t)site->demand << 32 | site->kernel);
        sizes->has_kernel_with_two |= *latest && *latest != at + 1;
        *latest = at + 1;
    }
    for (size_t i = 0; i < process->demands.entries.count; i++)
        if (all[i].count == POOL_SIZES && all[i].has_kernel_with_two)
            ((struct gt_demand *)process->demands.entries.items[i].data)->basis =
                GT_ROOF_BASIS_NONE;
    gt_map_free(&size_of_kernel);
    free(all);
}

static gt_str describe(struct gt_trace *trace, const struct gt_matmuls *groups,
                       const struct element *a, const struct element *b, uint32_t part_count) {
    const struct gt_rec_matmul *first = groups->items;
    char *text = NULL;
    if (part_count > 1)
        gt_append(&text, "1/%" PRIu32 " of ", part_count);
    if (groups->count > 1)
        gt_append(&text, "%zu groups, first ", groups->count);
    if (first->batch > 1)
        gt_append(&text, "%" PRIu64 " x ", first->batch);
    gt_append(&text, "%" PRIu64 "x%" PRIu64 "x%" PRIu64 " %s", first->m, first->n, first->k,
              a->name);
    if (b != a)
        gt_append(&text, "/%s", b->name);
    gt_str problem = gt_trace_text(trace, text);
    free(text);
    return problem;
}

void gt_site_set_matmul(struct gt_trace *trace, struct gt_process *process,
                        struct gt_work_site *site, const struct gt_matmuls *groups,
                        uint32_t part_count, bool uses_tf32) {
    const struct element *types[] = {element_of(groups->items->a_type),
                                     element_of(groups->items->b_type),
                                     element_of(groups->items->result_type)};
    if (uses_tf32 && types[0] == &elements[GT_ELEMENT_F32])
        types[0] = types[1] = &elements[GT_ELEMENT_TF32];
    bool is_complex =
        types[0] == &elements[GT_ELEMENT_C64] || types[0] == &elements[GT_ELEMENT_C128];
    double flops = 0, least_bytes = 0, most_bytes = 0;
    GT_EACH (matmul, groups) {
        double batch = (double)GT_MAX(matmul->batch, 1U), m = (double)matmul->m;
        double n = (double)matmul->n, k = (double)matmul->k;
        const double counts[] = {m * k * (matmul->flags & GT_MATMUL_SHARES_A ? 1 : batch),
                                 k * n * (matmul->flags & GT_MATMUL_SHARES_B ? 1 : batch),
                                 m * n * batch + (double)matmul->addend_count};
        flops += (is_complex ? 8 : 2) * batch * m * n * k;
        for (size_t i = 0; i < GT_COUNT_OF(counts); i++) {
            least_bytes += counts[i] * types[i]->least_bytes;
            most_bytes += counts[i] * types[i]->most_bytes;
        }
    }
    if (!(flops > 0 && flops < MOST_AMOUNT && most_bytes < MOST_AMOUNT))
        return;
    bool has_peak = types[0]->peak == types[1]->peak && !(uses_tf32 && is_complex);
    struct gt_demand demand = {.least_bytes = (int64_t)least_bytes / part_count,
                               .most_bytes = (int64_t)most_bytes / part_count,
                               .flops = (int64_t)flops / part_count,
                               .basis = GT_ROOF_BASIS_SHAPES,
                               .peak = has_peak ? types[0]->peak : GT_PEAK_NONE,
                               .problem = describe(trace, groups, types[0], types[1], part_count)};
    set_demand(process, site, demand);
}

struct gt_ceilings gt_ceilings_from(const struct gt_rec_ceilings *record) {
    return (struct gt_ceilings){
        .bytes_per_ns = (double)record->bytes_per_s / 1e9,
        .flops_per_ns = {[GT_PEAK_F32] = (double)record->f32_flops_per_s / 1e9,
                         [GT_PEAK_MATRIX] = (double)record->matrix_flops_per_s / 1e9},
        .measured_unix_s = (int64_t)GT_MIN(record->measured_unix_s, UINT32_MAX)};
}

const char *gt_roof_basis_name(enum gt_roof_basis basis) {
    static const char *const names[GT_ROOF_BASIS_COUNT] = {NULL, "bindings", "shapes", "counters"};
    return names[basis];
}
