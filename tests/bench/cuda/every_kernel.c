// Checks every built-in CUDA kernel against float64 at ragged shapes, and times nothing. The 4-bit
// kernel runs in each of its tilings, whichever the library would choose. Made to run under
// compute-sanitizer: each buffer has one copy, of its exact size.
//
// Usage: every_kernel [DIGITS [PATTERN]], to pick shapes by number and variants by a regular
// expression.
#include "shared/base/clock.h"
#include "tool/base/terminal.h"
#include "tool/bench/cuda/tuned.h"
#include "tool/bench/results.h"
#include "tool/bench/workloads/fusion.h"

#include <regex.h>
#include <string.h>

// Most Ks leave a part of a block. The longer ones wrap the rings of stages.
static const struct gt_qmm_shape shapes[] = {
    {2, 47, 4512, 32, GT_BF16}, {23, 136, 1216, 32, GT_F16}, {2, 13, 192, 64, GT_F16},
    {7, 13, 192, 64, GT_BF16},  {1, 1, 32, 32, GT_BF16},     {263, 130, 640, 128, GT_BF16},
};

static int add_plan(struct gt_job *job, struct gt_tuned_operands *operands, struct gt_qmm_plan plan,
                    struct gt_error *error) {
    char name[128];
    snprintf(name, sizeof name, "%s, %u splits, %u teams%s",
             plan.tiling->names[operands->problem->type == GT_BF16], plan.splits,
             1U << plan.team_shift, plan.has_pairs ? ", a pair" : "");
    return gt_tuned_add(job, name, operands, &plan, 0, error);
}

// One block, or a pair, that takes every panel in rounds; then clusters, one of them with teams.
static int add_wgmma_plans(struct gt_job *job, struct gt_tuned_operands *operands,
                           struct gt_qmm_plan plan, struct gt_error *error) {
    const struct gt_qmm_shape *shape = &operands->problem->shape;
    const struct gt_qmm_matrix matrix = gt_qmm_matrix_of(shape->n, shape->k, shape->group);
    const uint32_t warpgroups = plan.tiling->tile_strips / GT_QMM_PANEL_STRIPS;
    const bool is_short = plan.tiling->tile_m < GT_QMM_TALL_TILE;
    plan.blocks = plan.splits = 1;
    plan.stages = 2;
    plan.depth_shift = is_short && matrix.column_blocks % 2 == 0;
    if (add_plan(job, operands, plan, error))
        return -1;
    struct gt_qmm_plan pair = plan;
    pair.blocks = 2;
    pair.has_pairs = true;
    if (plan.tiling->tile_m == GT_QMM_PAIRED_TILE && add_plan(job, operands, pair, error))
        return -1;
    plan.blocks = gt_qmm_ceil_div(matrix.panels, warpgroups);
    plan.splits = warpgroups == 1 ? 8 : 3;
    if (add_plan(job, operands, plan, error))
        return -1;
    if (!is_short || warpgroups == 1)
        return 0;
    plan.blocks = gt_qmm_ceil_div(matrix.panels, warpgroups / 2);
    plan.splits = 2;
    plan.team_shift = 1;
    plan.stages = 4;
    plan.depth_shift = 0;
    return add_plan(job, operands, plan, error);
}

static int add_tilings(struct gt_job *job, const struct gt_qmm_shape *shape,
                       struct gt_error *error) {
    struct gt_tuned_operands *operands;
    struct gt_qmm_chip chip;
    if (gt_qmm_chip(0, &chip, error) || gt_tuned_prepare(job, shape, &operands, error))
        return -1;
    int status = 0;
    for (const struct gt_qmm_tiling *tiling = gt_qmm_tilings;
         !status && tiling < gt_qmm_tilings + gt_qmm_tiling_count; tiling++) {
        struct gt_qmm_plan plan = {.tiling = tiling};
        if (chip.can_overlap && tiling->family != GT_QMM_MMA) {
            plan.overlaps = true;
            plan.prefetch_blocks = 64;
            plan.prefetch_step = 2;
            plan.prefetch_delay_ns = shape->type == GT_BF16 ? 200 : 0;
        }
        if (tiling->family != GT_QMM_WGMMA)
            status = add_plan(job, operands, plan, error);
        else if (chip.has_wgmma)
            status = add_wgmma_plans(job, operands, plan, error);
    }
    return status;
}

static int set_up(struct gt_job *job, const char *picked, struct gt_error *error) {
    static const char *const ladder[] = {"per-element", "tiled", "matrix-1",
                                         "matrix-4",    "tuned", NULL};
    int status = gt_fusion_set_up(job, 23, error);
    for (size_t i = 0; !status && i < GT_COUNT_OF(shapes); i++) {
        if (picked && !strchr(picked, '0' + (int)i))
            continue;
        job->options.only = ladder;
        status = gt_qmm_set_up(job, &shapes[i], error);
        job->options.only = NULL;
        status = status ? status : add_tilings(job, &shapes[i], error);
    }
    return status;
}

// Names each variant before it runs, so that a hang shows where it is.
static int check_all(struct gt_job *job, const regex_t *pattern, struct gt_error *error) {
    GT_EACH (each, &job->variants) {
        struct gt_variant *variant = *each;
        if (regexec(pattern, variant->name, 0, NULL, 0) != 0)
            continue;
        printf("%6.2f s  %s\n", (double)(gt_now_ns() - job->start_ns) / 1e9, variant->name);
        fflush(stdout);
        if (gt_job_check_variant(job, variant, error))
            return -1;
        if (variant->reason)
            printf("          %s\n", variant->reason);
    }
    size_t wrong_count = gt_job_count(job, GT_VARIANT_WRONG);
    printf("%zu right, %zu wrong\n", gt_job_count(job, GT_VARIANT_OK), wrong_count);
    return wrong_count ? gt_fail(error, 1, "some kernels are wrong") : 0;
}

int main(int argc, char **argv) {
    struct gt_error error;
    struct gt_bench_device *device;
    regex_t pattern;
    if (regcomp(&pattern, argc > 2 ? argv[2] : ".", REG_EXTENDED | REG_NOSUB)) {
        gt_say("the pattern is not a regular expression");
        return 2;
    }
    if (gt_device_open(GT_BACKEND_CUDA, NULL, &device, &error)) {
        gt_say("%s", error.message);
        regfree(&pattern);
        return 2;
    }
    device->max_batch_calls = 1;
    struct gt_job *job = gt_job_new(device, &(struct gt_job_options){.is_untimed = true});
    int status = set_up(job, argc > 1 ? argv[1] : NULL, &error);
    if (!status)
        status = check_all(job, &pattern, &error);
    if (status)
        gt_say("%s", error.message);
    gt_job_free(job);
    regfree(&pattern);
    return status != 0;
}
