#include "tool/bench/cuda/tuned.h"

#include "tool/bench/cuda/backend.h"

struct tuned_variant {
    const struct gt_tuned_operands *operands;
    struct gt_qmm_plan plan;
    bool forces_plan;
    uint32_t flags;
};

struct repack {
    const struct gt_tuned_operands *operands;
    struct gt_buffer *codes, *scales, *biases;
};

static struct gputally_qmm_weights weights_for(const struct gt_tuned_operands *operands,
                                               uint32_t copy) {
    struct gputally_qmm_weights weights = operands->weights;
    weights.packed = gt_cuda_address(operands->packed, copy);
    return weights;
}

static int relay(int status, struct gt_error *error) {
    return status ? gt_fail(error, -status, "%s", gputally_qmm_error()) : 0;
}

static int call_repack(void *context, uint32_t copy, void *stream, struct gt_error *error) {
    const struct repack *repack = context;
    struct gputally_qmm_weights weights = weights_for(repack->operands, copy);
    return relay(gputally_qmm_pack(&weights, repack->codes->handle, repack->scales->handle,
                                   repack->biases->handle, stream),
                 error);
}

static int call_tuned(void *context, uint32_t copy, void *stream, struct gt_error *error) {
    const struct tuned_variant *row = context;
    const struct gt_tuned_operands *operands = row->operands;
    struct gputally_qmm_weights weights = weights_for(operands, copy);
    uint32_t m = operands->problem->shape.m;
    if (row->forces_plan)
        return gt_qmm_launch(&row->plan, &weights, operands->x->handle, operands->y->handle, m,
                             stream, error);
    return relay(
        gputally_qmm(&weights, operands->x->handle, operands->y->handle, m, row->flags, stream),
        error);
}

// Packs every copy, and times doing it once.
static int pack(struct gt_bench_device *device, struct gt_tuned_operands *operands,
                struct gt_error *error) {
    const struct gt_qmm_problem *problem = operands->problem;
    size_t count = (size_t)problem->shape.n * problem->shape.k,
           factor_bytes = count / problem->shape.group * 2;
    struct repack repack = {.operands = operands};
    int status =
        gt_buffer_create(device, count / 2, GT_ONE_COPY, problem->codes, &repack.codes, error);
    if (!status)
        status = gt_buffer_create(device, factor_bytes, GT_ONE_COPY, problem->scales,
                                  &repack.scales, error);
    if (!status)
        status = gt_buffer_create(device, factor_bytes, GT_ONE_COPY, problem->biases,
                                  &repack.biases, error);
    if (!status)
        status = gt_buffer_create(device, gputally_qmm_packed_bytes(&operands->weights),
                                  GT_COLD_COPIES, NULL, &operands->packed, error);
    for (uint32_t copy = 0; !status && copy < operands->packed->copies; copy++)
        status = call_repack(&repack, copy, device->stream, error);
    struct gt_bench_call call = {.function = call_repack, .context = &repack};
    return status
               ? status
               : gt_batch_run_once(
                     device, (struct gt_batch){.call = &call, .timing = GT_TIMING_HOT, .calls = 1},
                     &operands->repack_ns, error);
}

int gt_tuned_prepare(struct gt_job *job, const struct gt_qmm_shape *shape,
                     struct gt_tuned_operands **operands, struct gt_error *error) {
    struct gt_tuned_operands *made = *operands = gt_job_keep(job, gt_alloc(1, sizeof **operands));
    made->problem = gt_qmm_problem_new(job, shape, shape->type);
    made->weights = (struct gputally_qmm_weights){
        .size = sizeof made->weights,
        .type = shape->type == GT_F16 ? GPUTALLY_QMM_F16 : GPUTALLY_QMM_BF16,
        .n = shape->n,
        .k = shape->k,
        .group = shape->group,
    };
    int status = gt_buffer_create(job->device, (size_t)shape->m * shape->k * 2, GT_ONE_COPY,
                                  made->problem->x, &made->x, error);
    return status ? status
                  : gt_buffer_create(job->device, (size_t)shape->m * shape->n * 2, GT_ONE_COPY,
                                     NULL, &made->y, error);
}

static int read_resources(const struct tuned_variant *row, struct gt_kernel_resources *resources,
                          struct gt_error *error) {
    const struct gt_qmm_shape *shape = &row->operands->problem->shape;
    struct gt_qmm_arguments arguments = {
        .matrix = gt_qmm_matrix_of(shape->n, shape->k, shape->group), .m = shape->m};
    struct gt_qmm_chip chip;
    CUfunction function;
    int status = gt_qmm_chip(row->flags, &chip, error);
    if (status)
        return status;
    struct gt_qmm_plan plan =
        row->forces_plan ? row->plan : gt_qmm_choose(&chip, &arguments.matrix, shape->m);
    status = gt_qmm_function(plan.tiling, row->operands->weights.type, &function, error);
    if (status)
        return status;
    *resources = gt_cuda_resources(function);
    resources->shared_bytes += gt_qmm_lay_out(&plan, &arguments);
    return 0;
}

int gt_tuned_add(struct gt_job *job, const char *name, struct gt_tuned_operands *operands,
                 const struct gt_qmm_plan *plan, uint32_t flags, struct gt_error *error) {
    const struct gt_qmm_shape *shape = &operands->problem->shape;
    double weight_bytes = (double)shape->n * shape->k * (0.5 + 4.0 / shape->group);
    struct gt_variant *variant =
        gt_qmm_add_variant(job, name, operands->problem, operands->y, weight_bytes);
    if (!variant)
        return 0;
    variant->arithmetic = GT_ARITHMETIC_MATRIX;
    variant->precision =
        shape->type == GT_F16 ? "packed 4-bit, f16, f32 sums" : "packed 4-bit, bf16, f32 sums";
    if (job->device->lacks_matrix) {
        gt_variant_drop(variant, GT_VARIANT_SKIPPED, "%s", job->device->lacks_matrix);
        return 0;
    }
    struct tuned_variant *row = gt_job_keep(job, gt_alloc(1, sizeof *row));
    *row = (struct tuned_variant){operands, plan ? *plan : (struct gt_qmm_plan){0}, plan != NULL,
                                  flags};
    variant->call = (struct gt_bench_call){.function = call_tuned, .context = row};
    int status = 0;
    if (!operands->packed) {
        status = pack(job->device, operands, error);
        variant->repack_ns = operands->repack_ns;
    }
    return status ? status : read_resources(row, &variant->resources, error);
}

int gt_tuned_add_rows(struct gt_job *job, const struct gt_qmm_shape *shape,
                      struct gt_error *error) {
    static const struct {
        const char *name;
        uint32_t flags;
    } rows[] = {
        {"tuned", 0},
        {"tuned-serial", GPUTALLY_QMM_NO_OVERLAP},
        {"tuned-sm80", GPUTALLY_QMM_PORTABLE},
    };
    // Except on Hopper, the flags change nothing.
    size_t count = job->device->compute_capability == 90 ? GT_COUNT_OF(rows) : 1;
    bool is_wanted = gt_job_wants(job, "cublas");
    for (size_t i = 0; i < count; i++)
        is_wanted |= gt_job_wants(job, rows[i].name);
    if (!is_wanted)
        return 0;
    struct gt_tuned_operands *operands;
    int status = gt_tuned_prepare(job, shape, &operands, error);
    if (!status)
        gt_tuned_add_cublas(job, operands);
    for (size_t i = 0; !status && i < count; i++)
        status = gt_tuned_add(job, rows[i].name, operands, NULL, rows[i].flags, error);
    return status;
}
