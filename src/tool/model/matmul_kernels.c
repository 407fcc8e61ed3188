#include "tool/model/matmul_kernels.h"

#include <string.h>

// A kernel with less than this share of a product's time is not taken to have done all of it.
static const double NEARLY_ALL = 0.9;

static bool has_word(const char *name, const char *const *words) {
    while (*words && !strstr(name, *words))
        words++;
    return *words;
}

// It casts, copies or fills an operand, or sums the parts of a split product.
static bool is_helper(const char *name) {
    if (strcasestr(name, "gemm"))
        return strstr(name, "execute_split_k_kernel");
    return has_word(name,
                    (const char *[]){"at::native::", "educe", "PostGSU", "Cijk_S_", "epilogue",
                                     "scal_kernel", "memset", "fillBuffer", NULL});
}

// Only a kernel's name tells that it rounds f32 for the matrix units, which are far faster.
static bool uses_tf32(const char *name) {
    return has_word(name, (const char *[]){"tf32", "tensorop", "s1688", "nvjet", NULL});
}

static gt_str name_of(const struct gt_process *process, const struct gt_work *work) {
    return gt_name_of_site(process, gt_site_of_work(process, work));
}

// The product goes to the longest kernel, in equal parts where that was launched several times.
void gt_give_matmul(struct gt_trace *trace, struct gt_process *process,
                    const struct gt_matmuls *groups, struct gt_launched *works) {
    const struct gt_work *longest = NULL;
    size_t kept_count = 0;
    GT_EACH (work, works) {
        if (gt_site_of_work(process, *work)->kind != GT_WORK_KERNEL ||
            is_helper(gt_text_of(trace, name_of(process, *work))))
            continue;
        longest = !longest || (*work)->duration_ns > longest->duration_ns ? *work : longest;
        works->items[kept_count++] = *work;
    }
    works->count = kept_count;
    if (!longest)
        return;
    gt_str name = name_of(process, longest);
    double all_ns = 0, own_ns = 0;
    uint32_t part_count = 0;
    bool is_timed = true;
    GT_EACH (work, works) {
        is_timed &= gt_work_is_timed(*work);
        all_ns += (double)(*work)->duration_ns;
        own_ns += name_of(process, *work) == name ? (double)(*work)->duration_ns : 0;
        part_count += name_of(process, *work) == name;
    }
    if (part_count < works->count && (!is_timed || own_ns < NEARLY_ALL * all_ns))
        return;
    GT_EACH (work, works) {
        if (name_of(process, *work) != name)
            continue;
        struct gt_work_site site = *gt_site_of_work(process, *work);
        gt_site_set_matmul(trace, process, &site, groups, part_count,
                           uses_tf32(gt_text_of(trace, name)));
        (*work)->site = gt_intern(&process->work_sites, &site, sizeof site);
    }
}
