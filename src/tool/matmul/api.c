// The public functions: they check what callers pass, and leave the work to launch.c.
#include "tool/matmul/launch.h"

#include <errno.h>
#include <string.h>

static _Thread_local struct gt_error last_error;

const char *gputally_qmm_error(void) {
    return last_error.message;
}

static uint64_t block_count(const struct gt_qmm_matrix *matrix) {
    return (uint64_t)matrix->panels * GT_QMM_PANEL_STRIPS * matrix->column_blocks;
}

static int check_shape(const struct gputally_qmm_weights *weights, struct gt_qmm_matrix *matrix) {
    *matrix = (struct gt_qmm_matrix){0};
    if (!weights || weights->size < sizeof *weights)
        return gt_fail(&last_error, EINVAL, "set weights.size to the size of the struct");
    if (weights->type != GPUTALLY_QMM_F16 && weights->type != GPUTALLY_QMM_BF16)
        return gt_fail(&last_error, EINVAL, "the type is GPUTALLY_QMM_F16 or GPUTALLY_QMM_BF16");
    if (weights->group != 32 && weights->group != 64 && weights->group != 128)
        return gt_fail(&last_error, EINVAL, "the group is 32, 64 or 128, not %u", weights->group);
    if (weights->n == 0 || weights->n > INT32_MAX || weights->k == 0 || weights->k > INT32_MAX)
        return gt_fail(&last_error, EINVAL, "n and k are from 1 to %d", INT32_MAX);
    if (weights->k % weights->group)
        return gt_fail(&last_error, EINVAL, "k (%u) is not a multiple of the group (%u)",
                       weights->k, weights->group);
    *matrix = gt_qmm_matrix_of(weights->n, weights->k, weights->group);
    if (block_count(matrix) > INT32_MAX)
        return gt_fail(&last_error, EINVAL, "%u x %u weights are more than a device holds",
                       weights->n, weights->k);
    return 0;
}

static int check_pointer(const void *pointer, const char *name, unsigned alignment_bytes) {
    if (pointer && (uintptr_t)pointer % alignment_bytes == 0)
        return 0;
    return gt_fail(&last_error, EINVAL, "%s needs device memory aligned to %u bytes", name,
                   alignment_bytes);
}

size_t gputally_qmm_packed_bytes(const struct gputally_qmm_weights *weights) {
    struct gt_qmm_matrix matrix;
    return check_shape(weights, &matrix) ? 0 : block_count(&matrix) * matrix.block_bytes;
}

int gputally_qmm_pack(const struct gputally_qmm_weights *weights, const void *codes,
                      const void *scales, const void *biases, void *stream) {
    struct gt_qmm_matrix matrix;
    if (check_shape(weights, &matrix) || check_pointer(weights->packed, "packed", 16) ||
        check_pointer(codes, "codes", 4) || check_pointer(scales, "scales", 2) ||
        check_pointer(biases, "biases", 2))
        return -EINVAL;
    return gt_qmm_launch_pack(weights, codes, scales, biases, stream, &last_error);
}

// The search for a plan takes longer than a launch, and a model has few shapes.
static const struct gt_qmm_plan *plan_for(const struct gt_qmm_chip *chip,
                                          const struct gt_qmm_matrix *matrix, uint32_t m) {
    enum { KEPT_PLANS = 32 };
    static _Thread_local struct kept_plan {
        uint32_t key[8];
        struct gt_qmm_plan plan;
    } kept[KEPT_PLANS];
    static _Thread_local uint32_t oldest;
    const uint32_t key[] = {m,
                            matrix->n,
                            matrix->k,
                            matrix->group_shift,
                            chip->multiprocessors,
                            chip->shared_bytes,
                            chip->has_wgmma,
                            chip->can_overlap};
    for (const struct kept_plan *each = kept; each < kept + KEPT_PLANS; each++)
        if (memcmp(each->key, key, sizeof key) == 0)
            return &each->plan;
    struct kept_plan *made = &kept[oldest++ % KEPT_PLANS];
    memcpy(made->key, key, sizeof key);
    made->plan = gt_qmm_choose(chip, matrix, m);
    return &made->plan;
}

int gputally_qmm(const struct gputally_qmm_weights *weights, const void *x, void *y, uint32_t m,
                 uint32_t flags, void *stream) {
    struct gt_qmm_matrix matrix;
    if (check_shape(weights, &matrix))
        return -EINVAL;
    if (flags & ~(uint32_t)(GPUTALLY_QMM_PORTABLE | GPUTALLY_QMM_NO_OVERLAP))
        return gt_fail(&last_error, EINVAL, "unknown flags %#x", flags);
    if (m > INT32_MAX)
        return gt_fail(&last_error, EINVAL, "m is at most %d", INT32_MAX);
    if (m == 0)
        return 0;
    if (check_pointer(weights->packed, "packed", 16) || check_pointer(x, "x", 16) ||
        check_pointer(y, "y", 2))
        return -EINVAL;
    struct gt_qmm_chip chip;
    int status = gt_qmm_chip(flags, &chip, &last_error);
    if (status)
        return status;
    return gt_qmm_launch(plan_for(&chip, &matrix, m), weights, x, y, m, stream, &last_error);
}
