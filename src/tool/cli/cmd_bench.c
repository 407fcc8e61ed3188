#include "shared/base/parse.h"
#include "tool/base/file.h"
#include "tool/base/terminal.h"
#include "tool/bench/results.h"
#include "tool/bench/workloads/fusion.h"
#include "tool/bench/workloads/qmm.h"
#include "tool/cli/command.h"
#include "tool/cli/files.h"
#include "tool/cli/kernel_options.h"
#include "tool/show/page/bench.h"

#include <errno.h>
#include <string.h>

enum { FUSION_CALLS = 100, FUSION_SIDE = 4096, MAX_TIME_LIMIT_S = 1000000 };

// The command line, at one of its sizes.
struct bench_request {
    const struct gt_arguments *arguments;
    char *const *operands; // after the benchmark's name
    size_t operand_count;
    enum gt_backend backend;
    struct gt_job_options options;
    GT_VEC(const char *) only;
    struct gt_qmm_shape shape;
    uint32_t side;
    size_t size_index;
    struct gt_user_benchmark user;
};

static int parse_count(const char *what, const char *text, uint64_t least, uint64_t most,
                       uint64_t *value, struct gt_error *error) {
    if (!text || (gt_parse_count(text, value) && *value >= least && *value <= most))
        return 0;
    return gt_fail(error, EINVAL, "%s is a whole number from %llu to %llu, not '%s'", what,
                   (unsigned long long)least, (unsigned long long)most, text);
}

static int parse_size(const char *what, const char *text, uint32_t *size, struct gt_error *error) {
    uint64_t value = *size;
    int status = parse_count(what, text, 1, INT32_MAX, &value, error);
    *size = value;
    return status;
}

static int parse_qmm(struct bench_request *request, struct gt_error *error) {
    struct gt_qmm_shape *shape = &request->shape;
    const char *type = gt_option(request->arguments, "type"), *given[4] = {0};
    *shape = (struct gt_qmm_shape){.m = 64, .n = 4096, .k = 4096, .group = 32, .type = GT_BF16};
    if (request->operand_count != 0 && request->operand_count != 3 && request->operand_count != 4)
        return gt_fail(error, EINVAL, "give all of M N K, and then perhaps ITERS");
    if (type && !(gt_number_type_named(type, &shape->type) &&
                  (shape->type == GT_F16 || shape->type == GT_BF16)))
        return gt_fail(error, EINVAL, "--type is bf16 or f16, not '%s'", type);
    memcpy(given, request->operands, request->operand_count * sizeof *given);
    if (parse_size("M", given[0], &shape->m, error) ||
        parse_size("N", given[1], &shape->n, error) ||
        parse_size("K", given[2], &shape->k, error) ||
        parse_count("ITERS", given[3], 1, GT_MAX_ITERATIONS, &request->options.iterations, error) ||
        parse_size("--group", gt_option(request->arguments, "group"), &shape->group, error))
        return -EINVAL;
    return gt_qmm_check_shape(shape, NULL, error);
}

static int parse_fusion(struct bench_request *request, struct gt_error *error) {
    request->side = FUSION_SIDE;
    if (!request->options.iterations)
        request->options.iterations = FUSION_CALLS;
    if (request->operand_count)
        return gt_fail(error, EINVAL, "fusion takes no operands; its size is --size");
    return parse_size("--size", gt_option(request->arguments, "size"), &request->side, error);
}

static int parse_kernel(struct bench_request *request, struct gt_error *error) {
    return gt_parse_kernel_options(request->arguments, request->size_index, &request->user,
                                   &request->backend, error);
}

static int set_up_qmm(struct gt_job *job, struct bench_request *request, struct gt_error *error) {
    return gt_qmm_set_up(job, &request->shape, error);
}

static int set_up_fusion(struct gt_job *job, struct bench_request *request,
                         struct gt_error *error) {
    return gt_fusion_set_up(job, request->side, error);
}

static int set_up_kernel(struct gt_job *job, struct bench_request *request,
                         struct gt_error *error) {
    return gt_user_set_up(job, &request->user, error);
}

static void record_fusion(struct gt_job *job, const struct bench_request *request) {
    if (!gt_option(request->arguments, "no-traces"))
        gt_fusion_record(job, request->side, gt_option(request->arguments, "device"),
                         gt_option(request->arguments, "traces"));
}

static const struct benchmark {
    const char *name; // an option whose help begins "NAME: " belongs to this benchmark alone
    int (*parse)(struct bench_request *request, struct gt_error *error);
    int (*set_up)(struct gt_job *job, struct bench_request *request, struct gt_error *error);
    void (*follow_up)(struct gt_job *job, const struct bench_request *request);
} benchmarks[] = {
    {"qmm", parse_qmm, set_up_qmm, NULL},
    {"fusion", parse_fusion, set_up_fusion, record_fusion},
    {"kernel", parse_kernel, set_up_kernel, NULL},
};

static const struct benchmark *benchmark_named(const char *name, size_t length) {
    for (size_t i = 0; i < GT_COUNT_OF(benchmarks); i++)
        if (strlen(benchmarks[i].name) == length && strncmp(benchmarks[i].name, name, length) == 0)
            return &benchmarks[i];
    return NULL;
}

static bool is_stdout(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static int parse_common(struct bench_request *request, const struct benchmark *benchmark,
                        struct gt_error *error) {
    const struct gt_arguments *arguments = request->arguments;
    struct gt_job_options *options = &request->options;
    GT_EACH (given, &arguments->options) {
        const struct benchmark *owner =
            benchmark_named(given->option->help, strcspn(given->option->help, ":"));
        if (owner && owner != benchmark)
            return gt_fail(error, EINVAL, "--%s is for bench %s", given->option->name, owner->name);
        if (strcmp(given->option->name, "only") == 0)
            GT_PUSH(&request->only, given->value);
    }
    if (request->only.count)
        GT_PUSH(&request->only, NULL);
    const char *backend = gt_option(arguments, "backend"),
               *limit = gt_option(arguments, "time-limit"),
               *page_path = gt_option(arguments, "html");
    while (backend && strcmp(backend, gt_backend_name(request->backend)) != 0)
        if (++request->backend == GT_BACKEND_HOST)
            return gt_fail(error, EINVAL, "--backend is auto, cuda, vulkan or metal, not '%s'",
                           backend);
    *options = (struct gt_job_options){.warmups = GT_DEFAULT_WARMUPS,
                                       .only = request->only.items,
                                       .shows_progress = true,
                                       .is_plain = gt_option(arguments, "plain")};
    if (limit && !(gt_user_parse_number(limit, &options->time_limit_s) &&
                   options->time_limit_s > 0 && options->time_limit_s <= MAX_TIME_LIMIT_S))
        return gt_fail(error, EINVAL, "--time-limit is seconds, above 0 and up to %d, not '%s'",
                       MAX_TIME_LIMIT_S, limit);
    if (options->is_plain && (gt_option(arguments, "json") || page_path))
        return gt_fail(error, EINVAL, "--plain measures nothing, so it has no --json or --html");
    if (gt_option(arguments, "json") && is_stdout(page_path))
        return gt_fail(error, EINVAL, "--json and --html - cannot both go to stdout");
    if (parse_count("--iterations", gt_option(arguments, "iterations"), 1, GT_MAX_ITERATIONS,
                    &options->iterations, error) ||
        parse_count("--warmups", gt_option(arguments, "warmups"), 0, GT_MAX_ITERATIONS,
                    &options->warmups, error))
        return -EINVAL;
    return parse_count("--seed", gt_option(arguments, "seed"), 0, UINT64_MAX, &options->seed,
                       error);
}

static int check_only(const struct gt_job *job, struct gt_error *error) {
    for (const char *const *name = job->options.only; name && *name; name++) {
        bool is_known = false;
        GT_EACH (variant, &job->variants)
            is_known |= strcmp((*variant)->name, *name) == 0;
        if (!is_known)
            return gt_fail(
                error, EINVAL,
                "there is no variant named '%s' on this device; a run without --only lists them",
                *name);
    }
    return 0;
}

typedef GT_VEC(struct gt_job *) job_list;

static bool has_text(const struct gt_arguments *arguments) {
    return !gt_option(arguments, "plain") && !gt_option(arguments, "json") &&
           !is_stdout(gt_option(arguments, "html"));
}

// Adds the job to `jobs` where it ran, wrong variants or not. Returns an exit status.
static int run_request(struct bench_request *request, const struct benchmark *benchmark,
                       job_list *jobs) {
    struct gt_error error;
    struct gt_bench_device *device;
    if (gt_device_open(request->backend, gt_option(request->arguments, "device"), &device, &error))
        return gt_input_error(&error);
    struct gt_job *job = gt_job_new(device, &request->options);
    bool is_plain = job->options.is_plain;
    if (is_plain) // one copy of each buffer, whose edges a sanitizer can see
        device->max_batch_calls = 1;
    if (jobs->count)
        job->roofline = (*GT_LAST(jobs))->roofline;
    int status = benchmark->set_up(job, request, &error) || check_only(job, &error)
                     ? -EINVAL
                     : (is_plain ? gt_job_run_plainly : gt_job_run)(job, &error);
    if (!status && !is_plain && benchmark->follow_up)
        benchmark->follow_up(job, request);
    gt_progress_end();
    if (status) {
        if (job->size.name)
            gt_fail(&error, 0, "at %s=%s: %s", job->size.name, job->size.text, error.message);
        gt_say("%s", error.message);
        if (jobs->count)
            gt_job_warn(*GT_LAST(jobs), "the sweep stopped %s", error.message);
        gt_job_free(job);
        return status == -EIO ? GT_EXIT_FAILED : GT_EXIT_BAD_INPUT;
    }
    if (has_text(request->arguments)) {
        fputs(jobs->count ? "\n" : "", stdout);
        gt_job_print(job, stdout);
        fflush(stdout);
    }
    if (job->size.name)
        gt_job_retire(job);
    GT_PUSH(jobs, job);
    return GT_EXIT_OK;
}

static bool may_write_page(const struct bench_request *request) {
    const struct gt_user_benchmark *user = &request->user;
    GT_VEC(char *) inputs = {0};
    for (uint32_t i = 0; i < user->argument_count; i++)
        if (user->arguments[i].path)
            GT_PUSH(&inputs, (char *)user->arguments[i].path);
    GT_EACH (variant, &user->variants)
        GT_PUSH(&inputs, (char *)variant->path);
    bool may_write = gt_option_may_write_page(request->arguments, "html",
                                              (struct gt_paths){inputs.items, inputs.count});
    GT_VEC_FREE(&inputs);
    return may_write;
}

static int write_page(const char *path, const struct gt_job *const *jobs, size_t count,
                      struct gt_error *error) {
    struct gt_output page;
    int status = gt_output_open(&page, path, GT_MODE_SHARED, error);
    if (status)
        return status;
    gt_begin_bench_page(page.stream);
    gt_jobs_write_json(jobs, count, page.stream);
    gt_end_bench_page(page.stream);
    return gt_output_commit(&page, error);
}

static int conclude(const struct gt_arguments *arguments, const job_list *list) {
    const struct gt_job *const *jobs = (const struct gt_job *const *)list->items;
    const char *page_path = gt_option(arguments, "html");
    struct gt_error error;
    if (gt_option(arguments, "json"))
        gt_jobs_write_json(jobs, list->count, stdout);
    if (has_text(arguments) && list->count > 1)
        gt_jobs_print_fastest(jobs, list->count, stdout);
    if (page_path && write_page(page_path, jobs, list->count, &error))
        return gt_input_error(&error);
    bool has_run = false;
    for (size_t i = 0; i < list->count; i++) {
        if (gt_job_count(jobs[i], GT_VARIANT_WRONG))
            return GT_EXIT_FAILED;
        has_run |= gt_job_count(jobs[i], GT_VARIANT_SKIPPED) < jobs[i]->variants.count;
    }
    if (!has_run)
        gt_say("nothing was run: %s", jobs[0]->variants.items[0]->reason);
    return has_run ? GT_EXIT_OK : GT_EXIT_INCOMPLETE;
}

static int run(const struct gt_arguments *arguments) {
    const char *name = arguments->operands.count ? arguments->operands.items[0] : "";
    const struct benchmark *benchmark = benchmark_named(name, strlen(name));
    if (!benchmark)
        return gt_usage_error(arguments, "name a benchmark: qmm, fusion or kernel");
    // Every size is read before any is run, so that a mistake shows at once.
    GT_VEC(struct bench_request) requests = {0};
    struct gt_error error;
    int status = GT_EXIT_OK;
    for (bool has_more = true; !status && has_more;) {
        size_t index = requests.count;
        GT_PUSH(&requests, (struct bench_request){.arguments = arguments,
                                                  .operands = arguments->operands.items + 1,
                                                  .operand_count = arguments->operands.count - 1,
                                                  .size_index = index});
        struct bench_request *request = GT_LAST(&requests);
        if (parse_common(request, benchmark, &error) || benchmark->parse(request, &error))
            status =
                index ? gt_usage_error(arguments, "with %s=%s: %s", requests.items->user.size.name,
                                       requests.items->user.swept_size->values.items[index],
                                       error.message)
                      : gt_usage_error(arguments, "%s", error.message);
        has_more = request->user.size.name && !request->user.size.is_last;
    }
    if (!status && !may_write_page(requests.items)) // every size reads the same files
        status = GT_EXIT_BAD_INPUT;
    job_list jobs = {0};
    for (size_t i = 0; !status && i < requests.count; i++)
        status = run_request(&requests.items[i], benchmark, &jobs);
    int verdict = jobs.count ? conclude(arguments, &jobs) : GT_EXIT_OK;
    GT_EACH (job, &jobs)
        gt_job_free(*job);
    GT_EACH (request, &requests) {
        gt_user_free(&request->user);
        GT_VEC_FREE(&request->only);
    }
    GT_VEC_FREE(&jobs);
    GT_VEC_FREE(&requests);
    return status ? status : verdict;
}

static const struct gt_option options[] = {
    {"backend", 0, "NAME", "cuda, vulkan or metal (default: the first that has a device)"},
    {"device", 0, "N", "which device: its number, or a part of its name"},
    {"json", 0, NULL, "print JSON, which gputally diff can compare"},
    {"html", 0, "FILE", "also write one page that plots the variants; - is stdout"},
    {"iterations", 0, "N", "time N calls each way, instead of sampling until settled"},
    {"warmups", 0, "N", "untimed calls first (default 10)"},
    {"time-limit", 0, "SECONDS", "keep within this time (default 60)"},
    {"only", 0, "VARIANT", "run just this variant; may be repeated"},
    {"seed", 0, "N", "of the random data (default 0)"},
    {"plain", 0, NULL, "only make waited calls, for a profiler to watch"},
    {"group", 0, "G", "qmm: weights that share a scale: 32 (default), 64 or 128"},
    {"type", 0, "TYPE", "qmm: bf16 (default) or f16, for the rows after the ladder"},
    {"size", 0, "N", "fusion: N x N floats (default 4096)"},
    {"traces", 0, "FOLDER", "fusion: where its two traces go (default: here)"},
    {"no-traces", 0, NULL, "fusion: record none"},
    {"arg", 0, "SPEC",
     "kernel: the next parameter: in|out|inout:TYPE:COUNT[:FILL], in:@FILE.npy or TYPE=VALUE"},
    {"variant", 0, "SPEC",
     "kernel: 'NAME [file= entry= grid= block= shared= constant= define= -DMACRO]'"},
    {"define", 'D', "MACRO=VALUE,...", "kernel: a macro; each value makes a variant"},
    {"constant", 0, "ID=VALUE,...", "kernel: a specialisation or function constant, by id or name"},
    {"grid", 0, "XxYxZ", "kernel: blocks or workgroups to launch; may be a formula, such as N/BX"},
    {"block", 0, "XxYxZ,...", "kernel: threads in each"},
    {"sizes", 0, "NAME=SIZE,...", "kernel: run at each size; formulas may use NAME"},
    {"flops", 0, "N", "kernel: operations in one call"},
    {"bytes", 0, "N", "kernel: bytes that one call must move (default: its buffers)"},
    {"matrix", 0, NULL, "kernel: hold --flops to the ceiling of 16-bit matrix instructions"},
    {"tolerance", 0, "ERROR", "kernel: the largest relative error that passes"},
    {0},
};

const struct gt_command gt_command_bench = {
    .name = "bench",
    .usage = "(qmm [M N K [ITERS]] | fusion | kernel FILE...) [OPTION...]",
    .summary = "Check and time kernels: a 4-bit matmul, fusion, or your own",
    .details =
        "qmm multiplies M x K activations by N x K 4-bit weights (default 64 4096 4096), from one "
        "thread an element up to a tuned kernel beside cuBLAS, or on Metal one on MLX's layout. "
        "fusion runs one formula as seven "
        "kernels and as one. kernel takes your CUDA (.cu), GLSL (.comp), SPIR-V (.spv) or Metal "
        "(.metal); its first variant is the reference. Lists of macros, constants and blocks make "
        "a sweep of every combination, ranked by time.\n\n"
        "Every variant is checked before it is timed. A wrong one gets no time, and the status is "
        "1.",
    .options = options,
    .run = run,
};
