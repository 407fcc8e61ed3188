#include "tool/analyse/fingerprint.h"

#include <math.h>

uint64_t gt_shape_key(const struct gt_trace *trace, const struct gt_process *process,
                      const struct gt_work_site *site) {
    const struct gt_kernel *kernel = &process->kernels.items[site->kernel];
    uint32_t hash = trace->strings.entries.items[gt_given_name(kernel)].hash;
    return (hash ^ (uint32_t)kernel->identity) + ((uint64_t)ceil(log2(gt_blocks_of(site))) << 32);
}

const struct gt_step *gt_typical_step(const struct gt_steps *steps, const struct gt_step *like) {
    const struct gt_step *best = like;
    double least = INFINITY;
    GT_EACH (step, steps) {
        double distance = fabs(step->log_blocks - steps->kinds.items[like->kind].log_blocks) +
                          (step->is_whole && step != GT_LAST(steps) ? 0 : 1000) +
                          (step->oddity ? 2000 : 0);
        if (step->kind == like->kind && distance <= least) {
            best = step;
            least = distance;
        }
    }
    return best;
}

struct gt_map gt_fingerprint_of(const struct gt_trace *trace, const struct gt_process *process,
                                const struct gt_step *step) {
    struct gt_map fingerprint = {0};
    size_t end = gt_first_work(process, step->end_call);
    for (size_t i = gt_first_work(process, step->first_call); i < end; i++) {
        const struct gt_work_site *site = gt_site_of_work(process, &process->works.items[i]);
        if (site->kind == GT_WORK_KERNEL)
            ++*gt_map_at(&fingerprint, gt_shape_key(trace, process, site));
    }
    return fingerprint;
}

bool gt_fingerprint_has_grids(const struct gt_map *fingerprint) {
    for (size_t i = 0; i < fingerprint->capacity; i++)
        if (fingerprint->slots[i].used && fingerprint->slots[i].key >> 32)
            return true;
    return false;
}

double gt_shape_share_within(const struct gt_map *part, const struct gt_map *whole) {
    uint64_t shared = 0, size = 0;
    for (size_t i = 0; i < part->capacity; i++) {
        const struct gt_map_slot *slot = &part->slots[i];
        size += slot->used ? slot->value : 0;
        shared += slot->used ? GT_MIN(slot->value, gt_map_get(whole, slot->key)) : 0;
    }
    return size ? (double)shared / (double)size : 1;
}

double gt_shape_similarity(const struct gt_map *a, const struct gt_map *b) {
    return fmin(gt_shape_share_within(a, b), gt_shape_share_within(b, a));
}

static struct gt_map by_kernel(const struct gt_map *fingerprint) {
    struct gt_map kernels = {0};
    for (size_t i = 0; i < fingerprint->capacity; i++)
        if (fingerprint->slots[i].used)
            *gt_map_at(&kernels, (uint32_t)fingerprint->slots[i].key) +=
                fingerprint->slots[i].value;
    return kernels;
}

double gt_kernel_similarity(const struct gt_map *a, const struct gt_map *b) {
    struct gt_map a_kernels = by_kernel(a), b_kernels = by_kernel(b);
    double share = gt_shape_similarity(&a_kernels, &b_kernels);
    gt_map_free(&a_kernels);
    gt_map_free(&b_kernels);
    return share;
}
