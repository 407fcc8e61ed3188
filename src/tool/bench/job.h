// A benchmark: variants of one computation on one device, and what was found out about each.
// A workload fills a job in, gt_job_run checks and times it, and results.h shows it.
#pragma once

#include "tool/base/stats.h"
#include "tool/bench/device.h"
#include "tool/bench/numbers.h"

enum { GT_DEFAULT_TIME_LIMIT_S = 60, GT_DEFAULT_WARMUPS = 10, GT_MAX_ITERATIONS = 10000000 };

// The arithmetic whose peak rate bounds a variant.
enum gt_arithmetic { GT_ARITHMETIC_F32, GT_ARITHMETIC_MATRIX, GT_ARITHMETIC_COUNT };

enum gt_variant_status {
    GT_VARIANT_UNCHECKED, // there is nothing to compare with, or not yet
    GT_VARIANT_OK,
    GT_VARIANT_WRONG,
    GT_VARIANT_SKIPPED,
};

// A buffer that is set before each check, and perhaps compared after it.
struct gt_checked_buffer {
    const char *name;
    const struct gt_buffer *buffer;
    const void *initial; // NULL for poison
    // NULL for an input. Where its values are NULL, the first variant's output becomes them.
    struct gt_expected *expected;
    size_t element_bytes; // of an input, or a buffer with guards
};

struct gt_samples {
    struct gt_batch batch;
    GT_VEC(double) call_ns; // a sample for each batch, in order
    double cost_ns;         // the host time that one more sample takes
    struct gt_distribution summary;
    bool has_converged;
};

struct gt_job_parameter {
    const char *key, *text; // `text` is NULL for a number
    int64_t number;
};

struct gt_variant {
    const char *name;
    const char *family; // in a sweep, the same pointer for each combination of one variant's lists
    GT_VEC(struct gt_job_parameter) settings; // its values from those lists
    const char *precision;                    // in words; may be NULL
    struct gt_bench_call call;
    struct gt_bench_call redirected_call; // Vulkan: only for checks, as in spirv/redirect.h
    struct gt_checked_buffer checked[GT_MAX_ARGUMENTS];
    uint32_t checked_count;
    double tolerance;    // NAN for that of each output's type
    double flops, bytes; // the least that a call needs; NAN where unknown
    enum gt_arithmetic arithmetic;
    struct gt_kernel_resources resources;
    double repack_ns; // one-time work that the times leave out, or NAN

    enum gt_variant_status status;
    char *reason; // why it is wrong or skipped
    bool is_reference;
    uint64_t adopted_mask; // a bit for each checked buffer whose expected values are its output
    double worst_error;    // NAN if unchecked, or wrong for any reason but its error
    double first_ns;       // the time of the call that was checked
    GT_VEC(double) cpu_ns; // on a CPU driver: what all threads spent on each waited call
    double busy_cores;     // their median over the headline time; or NAN
    struct gt_samples series[GT_TIMING_COUNT];
};

struct gt_job_options {
    uint64_t iterations; // calls for each timing; 0 to sample until the estimates converge
    uint64_t warmups;
    double time_limit_s; // 0 for the default, which also gives up early on noisy estimates
    uint64_t seed;
    const char *const *only; // the names of the variants to run, ending in NULL; NULL for all
    bool shows_progress;
    bool
        is_plain; // for gt_job_run_plainly: buffers have no guards, so a sanitizer sees their edges
    bool is_untimed; // only plain calls, with no graph or GPU timer: a tool may trip over those
};

// Which of a sweep's sizes a job is at. The texts outlast the job.
struct gt_job_size {
    const char *name, *text; // NULL where there is only one
    double value;
    bool is_last;
};

struct gt_bench_roofline {
    double bytes_per_ns, flops_per_ns[GT_ARITHMETIC_COUNT]; // NAN where not measured
};

struct gt_job {
    const char *benchmark, *title;
    struct gt_bench_device *device; // closed with the job
    struct gt_job_options options;
    struct gt_job_size size;
    bool is_sweep;
    uint64_t start_ns, random_state;
    GT_VEC(struct gt_variant *) variants;
    GT_VEC(struct gt_job_parameter) parameters; // what must match for two runs to be comparable
    GT_VEC(struct gt_job_parameter) traces;     // a variant's name, and the path of its trace
    GT_VEC(struct gt_cleanup {
        void (*release)(void *);
        void *object;
    })
    cleanups;

    struct gt_bench_roofline roofline; // what is known before the run is not measured again
    int64_t lowest_megahertz, highest_megahertz; // or GT_UNKNOWN
    const char *slowdown;                        // as the device reported it, or NULL
    double drift;                                // shared by every variant, or 0
    bool ran_out_of_time;
    GT_VEC(const char *) warnings;
};

struct gt_job *gt_job_new(struct gt_bench_device *device, const struct gt_job_options *options);
void gt_job_free(struct gt_job *job); // accepts NULL

// Closes the device and keeps the results, to make room for the next job.
void gt_job_retire(struct gt_job *job);

// Each returns what it is given, and releases it with the job, before the device closes.
void *gt_job_defer(struct gt_job *job, void (*release)(void *), void *object);
void *gt_job_keep(struct gt_job *job, void *block);

bool gt_job_wants(const struct gt_job *job, const char *name);

// NULL where the options leave the variant out.
struct gt_variant *gt_job_add(struct gt_job *job, const char *name);

void gt_job_describe(struct gt_job *job, const char *key, const char *text, int64_t number);
void gt_job_warn(struct gt_job *job, const char *format, ...) GT_PRINTF(2, 3);
void gt_variant_drop(struct gt_variant *variant, enum gt_variant_status status, const char *format,
                     ...) GT_PRINTF(3, 4);

static inline bool gt_variant_is_live(const struct gt_variant *variant) {
    return variant->status <= GT_VARIANT_OK;
}

bool gt_variant_has_timing(const struct gt_job *job, const struct gt_variant *variant,
                           enum gt_timing timing);
double gt_job_time_left_ns(const struct gt_job *job);

// The same, less what is set aside to check again and to measure the ceilings.
double gt_job_sampling_time_left_ns(const struct gt_job *job);

void gt_job_progress(const struct gt_job *job, const char *activity);

// A wrong variant is no failure: it is in the results. -EIO means that a variant broke the device.
int gt_job_run(struct gt_job *job, struct gt_error *error);

// Calls each variant and waits for it, with no timing, for use under a profiler.
int gt_job_run_plainly(struct gt_job *job, struct gt_error *error);

// The steps of gt_job_run.
int gt_job_check_variant(struct gt_job *job, struct gt_variant *variant, struct gt_error *error);
int gt_job_measure_roofline(struct gt_job *job, struct gt_error *error);
int gt_job_sample(struct gt_job *job, struct gt_error *error);
