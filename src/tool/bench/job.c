#include "tool/bench/job.h"

#include "shared/base/clock.h"
#include "tool/base/terminal.h"
#include "tool/base/units.h"

#include <math.h>
#include <string.h>

struct gt_job *gt_job_new(struct gt_bench_device *device, const struct gt_job_options *options) {
    struct gt_job *job = gt_alloc(1, sizeof *job);
    *job = (struct gt_job){
        .device = device,
        .options = *options,
        .start_ns = gt_now_ns(),
        .random_state = options->seed,
        .roofline = {NAN, {NAN, NAN}},
        .lowest_megahertz = GT_UNKNOWN,
        .highest_megahertz = GT_UNKNOWN,
    };
    return job;
}

static void destroy_batches(struct gt_job *job) {
    GT_EACH (variant, &job->variants)
        for (int timing = 0; job->device->functions && timing < GT_TIMING_COUNT; timing++)
            job->device->functions->batch_destroy(job->device, &(*variant)->series[timing].batch);
}

void gt_job_retire(struct gt_job *job) {
    struct gt_bench_device *description = gt_alloc(1, sizeof *description);
    *description = *job->device;
    description->functions = NULL;
    destroy_batches(job);
    gt_device_close(job->device);
    job->device = description;
}

void gt_job_free(struct gt_job *job) {
    if (!job)
        return;
    destroy_batches(job);
    GT_EACH (variant, &job->variants) {
        for (int timing = 0; timing < GT_TIMING_COUNT; timing++)
            GT_VEC_FREE(&(*variant)->series[timing].call_ns);
        GT_VEC_FREE(&(*variant)->cpu_ns);
        GT_VEC_FREE(&(*variant)->settings);
        free((*variant)->reason);
        free(*variant);
    }
    for (size_t i = job->cleanups.count; i-- > 0;)
        job->cleanups.items[i].release(job->cleanups.items[i].object);
    if (job->device->functions)
        gt_device_close(job->device);
    else
        free(job->device);
    GT_VEC_FREE(&job->variants);
    GT_VEC_FREE(&job->parameters);
    GT_VEC_FREE(&job->traces);
    GT_VEC_FREE(&job->cleanups);
    GT_VEC_FREE(&job->warnings);
    free(job);
}

void *gt_job_defer(struct gt_job *job, void (*release)(void *), void *object) {
    GT_PUSH(&job->cleanups, (struct gt_cleanup){release, object});
    return object;
}

void *gt_job_keep(struct gt_job *job, void *block) {
    return gt_job_defer(job, free, block);
}

bool gt_job_wants(const struct gt_job *job, const char *name) {
    for (const char *const *only = job->options.only; only && *only; only++)
        if (strcmp(*only, name) == 0)
            return true;
    return !job->options.only;
}

struct gt_variant *gt_job_add(struct gt_job *job, const char *name) {
    if (!gt_job_wants(job, name))
        return NULL;
    struct gt_variant *variant = gt_alloc(1, sizeof *variant);
    variant->name = gt_job_keep(job, gt_strdup(name));
    variant->tolerance = variant->flops = variant->bytes = NAN;
    variant->repack_ns = variant->worst_error = variant->first_ns = variant->busy_cores = NAN;
    variant->resources =
        (struct gt_kernel_resources){GT_UNKNOWN, GT_UNKNOWN, GT_UNKNOWN, GT_UNKNOWN};
    GT_PUSH(&job->variants, variant);
    return variant;
}

void gt_job_describe(struct gt_job *job, const char *key, const char *text, int64_t number) {
    GT_PUSH(&job->parameters, (struct gt_job_parameter){key, text, number});
}

void gt_job_warn(struct gt_job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *warning = gt_job_keep(job, gt_vformat(format, arguments));
    va_end(arguments);
    GT_EACH (earlier, &job->warnings)
        if (strcmp(*earlier, warning) == 0)
            return;
    GT_PUSH(&job->warnings, warning);
}

void gt_variant_drop(struct gt_variant *variant, enum gt_variant_status status, const char *format,
                     ...) {
    va_list arguments;
    va_start(arguments, format);
    free(variant->reason);
    variant->reason = gt_vformat(format, arguments);
    va_end(arguments);
    variant->status = status;
    if (status == GT_VARIANT_WRONG) // the error of the elements that passed would mislead
        variant->worst_error = NAN;
    for (int timing = 0; timing < GT_TIMING_COUNT; timing++)
        variant->series[timing].call_ns.count = 0;
}

bool gt_variant_has_timing(const struct gt_job *job, const struct gt_variant *variant,
                           enum gt_timing timing) {
    if (timing == GT_TIMING_WALL || job->options.is_untimed)
        return timing == GT_TIMING_WALL;
    return job->device->backend != GT_BACKEND_HOST ||
           (timing == GT_TIMING_HOT && variant->call.last_gpu_ns);
}

static double time_limit_ns(const struct gt_job *job) {
    return (job->options.time_limit_s > 0 ? job->options.time_limit_s : GT_DEFAULT_TIME_LIMIT_S) *
           1e9;
}

double gt_job_time_left_ns(const struct gt_job *job) {
    return time_limit_ns(job) - (double)(gt_now_ns() - job->start_ns);
}

double gt_job_sampling_time_left_ns(const struct gt_job *job) {
    return gt_job_time_left_ns(job) -
           (job->device->is_cpu ? fmin(time_limit_ns(job) / 10, 2e9) : 0);
}

void gt_job_progress(const struct gt_job *job, const char *activity) {
    if (job->options.shows_progress)
        gt_progress(activity, GT_MIN(gt_now_ns() - job->start_ns, (uint64_t)time_limit_ns(job)),
                    (uint64_t)time_limit_ns(job));
}
