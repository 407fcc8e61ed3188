// Times every plausible plan of the 4-bit kernel for each shape, beside cuBLAS and the plan that
// the library chooses. Usage: qmm_tune M N K [M N K]...
#include "shared/base/parse.h"
#include "tool/base/terminal.h"
#include "tool/bench/cuda/tuned.h"
#include "tool/bench/results.h"
#include "tool/matmul/search.h"

enum { CALLS = 80, STATUS_SKIPPED = 77 };

struct tuner {
    struct gt_job *job;
    struct gt_tuned_operands *operands;
    struct gt_qmm_chip chip, portable_chip;
    struct gt_qmm_arguments problem;
    struct gt_error error;
};

static int add_plan(struct tuner *tuner, char *name, const struct gt_qmm_plan *plan) {
    return gt_tuned_add(tuner->job, gt_job_keep(tuner->job, name), tuner->operands, plan, 0,
                        &tuner->error);
}

static int add_portable_plans(struct tuner *tuner) {
    uint32_t m = tuner->problem.m;
    struct gt_qmm_plan chosen = gt_qmm_choose(&tuner->portable_chip, &tuner->problem.matrix, m);
    int status = 0;
    for (const struct gt_qmm_tiling *tiling = gt_qmm_tilings;
         !status && tiling->family != GT_QMM_WGMMA; tiling++) {
        if (tiling->tile_m >= 2 * GT_MAX(m, 8) || tiling->tile_m * 2 < GT_MIN(m, 64) ||
            (tiling->family == GT_QMM_GEMV && m > tiling->tile_m))
            continue;
        struct gt_qmm_plan plan = {.tiling = tiling};
        const char *mark = tiling == chosen.tiling ? " (chosen for sm_80)" : "";
        if (gt_qmm_lay_out(&plan, &tuner->problem) <= tuner->chip.shared_bytes)
            status = add_plan(tuner, gt_format("%s%s", tiling->names[1], mark), &plan);
    }
    return status;
}

static int add_wgmma_plans(struct tuner *tuner) {
    struct gt_qmm_plan plans[GT_QMM_MAX_PLANS];
    uint32_t count = gt_qmm_list_plans(&tuner->chip, &tuner->problem, plans);
    int status = 0;
    for (const struct gt_qmm_plan *plan = plans; !status && plan < plans + count; plan++) {
        char *name =
            gt_format("%s, %u x %u blocks%s, %u teams%s, estimate %.1f us", plan->tiling->names[1],
                      plan->blocks, plan->splits, plan->has_pairs ? " in pairs" : "",
                      1U << plan->team_shift, plan->leaves_room ? ", leaves room" : "",
                      gt_qmm_estimate_ns(&tuner->chip, &tuner->problem, plan) / 1000);
        status = add_plan(tuner, name, plan);
    }
    return status;
}

static int tune(struct tuner *tuner, const struct gt_qmm_shape *shape) {
    tuner->problem = (struct gt_qmm_arguments){
        .matrix = gt_qmm_matrix_of(shape->n, shape->k, shape->group), .m = shape->m};
    if (gt_qmm_check_shape(shape, tuner->job->device, &tuner->error) ||
        gt_qmm_chip(0, &tuner->chip, &tuner->error) ||
        gt_qmm_chip(GPUTALLY_QMM_PORTABLE, &tuner->portable_chip, &tuner->error) ||
        gt_tuned_prepare(tuner->job, shape, &tuner->operands, &tuner->error))
        return 2;
    tuner->job->title =
        gt_job_keep(tuner->job, gt_format("plans for %u x %u x %u", shape->m, shape->n, shape->k));
    gt_tuned_add_cublas(tuner->job, tuner->operands);
    int status = gt_tuned_add(tuner->job, "tuned", tuner->operands, NULL, 0, &tuner->error);
    if (!status)
        status = add_portable_plans(tuner);
    if (!status && tuner->chip.has_wgmma)
        status = add_wgmma_plans(tuner);
    if (status || gt_job_run(tuner->job, &tuner->error))
        return 2;
    gt_job_print(tuner->job, stdout);
    return gt_job_count(tuner->job, GT_VARIANT_WRONG) > 0;
}

static bool parse_size(const char *text, uint32_t *size) {
    uint64_t value = 0;
    bool is_valid = text && gt_parse_count(text, &value) && value > 0 && value <= INT32_MAX;
    *size = value;
    return is_valid;
}

int main(int argc, char **argv) {
    int status = 0;
    for (int i = 1; !status && (i == 1 || i < argc); i += 3) {
        struct gt_qmm_shape shape = {.group = 32, .type = GT_BF16};
        if (!parse_size(argv[i], &shape.m) || !parse_size(argv[i + 1], &shape.n) ||
            !parse_size(argv[i + 2], &shape.k)) {
            gt_say("usage: qmm_tune M N K [M N K]...");
            return 2;
        }
        struct tuner tuner = {0};
        struct gt_bench_device *device;
        if (gt_device_open(GT_BACKEND_CUDA, NULL, &device, &tuner.error)) {
            gt_say("skipped: %s", tuner.error.message);
            return STATUS_SKIPPED;
        }
        tuner.job = gt_job_new(device, &(struct gt_job_options){.iterations = CALLS, .warmups = 2});
        status = tune(&tuner, &shape);
        if (status == 2)
            gt_say("%s", tuner.error.message);
        gt_job_free(tuner.job);
    }
    return status;
}
