#include "analyse/likeness.h"

#include "base/hash.h"

static bool is_dispatch(const struct gt_process *process, const struct gt_work_site *site) {
    return site->kind == GT_WORK_KERNEL ||
           (process->totals[GT_DISPATCHES] == GT_UNKNOWN && site->kind >= GT_WORK_BATCH);
}

void gt_comparer_init(struct gt_comparer *comparer, const struct gt_process *process) {
    size_t count = process->work_sites.entries.count;
    *comparer = (struct gt_comparer){
        .process = process,
        .thread = GT_NONE,
        .keys = {gt_alloc(count, sizeof(uint32_t)), gt_alloc(count, sizeof(uint32_t))},
        .unmatched = gt_alloc(count, sizeof(int64_t)),
    };
    struct gt_intern names = {0}, shapes = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        uint32_t shape[] = {gt_name_of_site(process, site), site->grid[0], site->grid[1],
                            site->grid[2]};
        bool counts = is_dispatch(process, site);
        comparer->keys[GT_BY_NAME][i] = counts ? gt_intern(&names, shape, sizeof *shape) : GT_NONE;
        comparer->keys[GT_BY_SHAPE][i] = counts ? gt_intern(&shapes, shape, sizeof shape) : GT_NONE;
    }
    gt_intern_free(&names);
    gt_intern_free(&shapes);
}

void gt_comparer_free(struct gt_comparer *comparer) {
    free(comparer->keys[GT_BY_NAME]);
    free(comparer->keys[GT_BY_SHAPE]);
    free(comparer->unmatched);
}

struct gt_overlap gt_comparer_shift(struct gt_comparer *comparer, enum gt_likeness_key by,
                                    struct gt_stretch stretch, int sign) {
    struct gt_overlap overlap = {0};
    size_t end = gt_first_work(comparer->process, stretch.end_call);
    for (size_t i = gt_first_work(comparer->process, stretch.first_call); i < end; i++) {
        uint32_t key = gt_comparer_key(comparer, by, i);
        if (key == GT_NONE)
            continue;
        overlap.size++;
        overlap.shared += comparer->unmatched[key] > 0;
        comparer->unmatched[key] += sign;
    }
    return overlap;
}

struct gt_overlap gt_comparer_try(struct gt_comparer *comparer, enum gt_likeness_key by,
                                  struct gt_stretch stretch) {
    struct gt_overlap overlap = gt_comparer_shift(comparer, by, stretch, -1);
    gt_comparer_shift(comparer, by, stretch, 1);
    return overlap;
}

struct gt_overlap gt_comparer_overlap(struct gt_comparer *comparer, enum gt_likeness_key by,
                                      struct gt_stretch held, struct gt_stretch stretch) {
    gt_comparer_shift(comparer, by, held, 1);
    struct gt_overlap overlap = gt_comparer_try(comparer, by, stretch);
    gt_comparer_shift(comparer, by, held, -1);
    return overlap;
}

struct gt_fingerprint gt_fingerprint_of(const struct gt_comparer *comparer,
                                        struct gt_stretch stretch) {
    struct gt_fingerprint print = {.first_key = GT_NONE, .last_key = GT_NONE, .last_call = GT_NONE};
    size_t end = gt_first_work(comparer->process, stretch.end_call);
    for (size_t i = gt_first_work(comparer->process, stretch.first_call); i < end; i++) {
        uint32_t key = gt_comparer_key(comparer, GT_BY_NAME, i);
        if (key == GT_NONE)
            continue;
        if (!print.size++)
            print.first_key = key;
        print.last_key = key;
        print.last_call = comparer->process->works.items[i].call;
        print.hash = gt_hash_u64(print.hash + key + 1);
    }
    return print;
}
