#include "tool/doctor/api.h"

#ifdef GT_HAVE_METAL
#include "tool/bench/builtin.h"
#include "tool/devices/metal/mtl.h"
#include "tool/launch/environment.h"
#include "tool/model/build.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define GROUP_NAME "doctor_step"
enum { GROUP_COUNT = 2, GROUP_THREADS = 32 };

extern const unsigned char gt_doctor_metal_source[];

static void check_shaders(struct gt_doctor *doctor) {
    struct gt_bench_device *device;
    struct gt_error error;
    unsigned compiled_count, left_count;
    if (gt_metal_device_open(NULL, &device, &error) ||
        gt_builtin_compile_all(device, &compiled_count, &left_count, &error))
        gt_doctor_add_check(doctor, "shaders", GT_HEALTH_FAILED, GT_DOCTOR_REPORT_FIX, "%s",
                            error.message);
    else if (left_count)
        gt_doctor_add_check(doctor, "shaders", GT_HEALTH_OK, NULL,
                            "%u kernels of `bench` compile; %u need SIMD-group matrices, which "
                            "this GPU lacks",
                            compiled_count, left_count);
    else
        gt_doctor_add_check(doctor, "shaders", GT_HEALTH_OK, NULL,
                            "all %u kernels of `bench` compile", compiled_count);
    gt_device_close(device);
}

static bool examine(struct gt_doctor *doctor) {
    struct gt_mtl mtl;
    struct gt_error error;
    int status = gt_mtl_open(&mtl, &error);
    if (status)
        gt_doctor_add_check(
            doctor, "device", status == -ENODEV ? GT_HEALTH_ABSENT : GT_HEALTH_FAILED,
            "a sandbox or virtual machine may hide the GPU; try outside it", "%s", error.message);
    else
        gt_doctor_add_check(doctor, "device", GT_HEALTH_OK, NULL, "%s", mtl.device_name);
    gt_mtl_close(&mtl);
    if (!status)
        check_shaders(doctor);
    return !status;
}

static int run_steps(struct gt_mtl *mtl, id pipeline, const struct gt_mtl_memory *counter,
                     struct gt_error *error) {
    int status = 0;
    for (int step = 0; !status && step < GT_DOCTOR_STEPS; step++) {
        gt_mtl_begin(mtl, GROUP_NAME);
        gt_mtl_bind(mtl, 0, counter);
        for (int i = 0; i < GT_DOCTOR_DISPATCHES; i++)
            gt_mtl_dispatch(mtl, pipeline, GROUP_COUNT, GROUP_THREADS);
        status = gt_mtl_commit_and_wait(mtl, error);
    }
    if (!status)
        status = gt_mtl_sync(mtl, error);
    if (!status && *(const uint32_t *)counter->data != GT_DOCTOR_DISPATCH_COUNT)
        status = gt_fail(error, EIO, "the GPU gave a wrong result");
    return status;
}

static int work(struct gt_error *error) {
    struct gt_mtl mtl;
    struct gt_mtl_memory counter;
    id pipeline;
    int status = gt_mtl_open(&mtl, error);
    if (!status)
        status = gt_mtl_compile(&mtl, (const char *)gt_doctor_metal_source, error);
    if (!status)
        status = gt_mtl_pipeline(&mtl, GT_DOCTOR_KERNEL, &pipeline, error);
    if (!status)
        status = gt_mtl_memory(&mtl, sizeof(uint32_t), &counter, error);
    if (!status)
        status = run_steps(&mtl, pipeline, &counter, error);
    gt_mtl_close(&mtl);
    return status;
}

static void check_hooks(struct gt_doctor *doctor, const struct gt_trace *trace) {
    const char *problem = NULL;
    GT_EACH (note, &trace->notes)
        if (note->kind == GT_NOTE_INCOMPLETE)
            problem = gt_text_of(trace, note->text);
    gt_doctor_add_check(doctor, "hooks", problem ? GT_HEALTH_FAILED : GT_HEALTH_OK,
                        GT_DOCTOR_REPORT_FIX, "%s",
                        problem ? problem : "every method is there, with its signature");
}

static void check_share(struct gt_doctor *doctor, const char *name, int count, const char *what) {
    gt_doctor_add_check(
        doctor, name, count == GT_DOCTOR_DISPATCH_COUNT ? GT_HEALTH_OK : GT_HEALTH_FAILED,
        GT_DOCTOR_REPORT_FIX, "%d of %d dispatches have %s", count, GT_DOCTOR_DISPATCH_COUNT, what);
}

static void check_dispatches(struct gt_doctor *doctor, const struct gt_trace *trace,
                             const struct gt_process *process) {
    int sized_count = 0, limited_count = 0, grouped_count = 0;
    GT_EACH (work, &process->works) {
        const struct gt_work_site *site = gt_site_of_work(process, work);
        if (site->kind != GT_WORK_KERNEL)
            continue;
        const int64_t *facts = process->kernels.items[site->kernel].facts;
        sized_count += site->grid[0] == GROUP_COUNT && site->block[0] == GROUP_THREADS &&
                       site->grid[2] == 1 && site->block[2] == 1;
        limited_count += facts[GT_FACT_MAX_THREADS] >= GROUP_THREADS &&
                         facts[GT_FACT_SIMD_WIDTH] > 0 && facts[GT_FACT_SHARED_BYTES] == 0;
        grouped_count += !strcmp(gt_text_of(trace, site->label), GROUP_NAME);
    }
    check_share(doctor, "sizes", sized_count, "their launch size");
    check_share(doctor, "limits", limited_count, "their pipeline's limits");
    check_share(doctor, "groups", grouped_count, "their debug group");
}

// Each step has one encoder. Returns whether any was timed.
static bool check_encoders(struct gt_doctor *doctor, const struct gt_process *process) {
    int timed_count = 0;
    GT_EACH (work, &process->works)
        timed_count += gt_site_of_work(process, work)->kind == GT_WORK_PASS &&
                       gt_work_is_timed(work) && !gt_doctor_is_misplaced(process, work);
    if (timed_count)
        gt_doctor_add_check(doctor, "encoders",
                            timed_count == GT_DOCTOR_STEPS ? GT_HEALTH_OK : GT_HEALTH_LIMITED,
                            "trust the times of command buffers more",
                            "%d of %d encoders were timed", timed_count, GT_DOCTOR_STEPS);
    else
        gt_doctor_add_check(doctor, "encoders", GT_HEALTH_ABSENT, NULL,
                            "no timestamp counters were read, so only command buffers are timed");
    return timed_count;
}

// The workload binds its counter once an encoder, and fails unless every dispatch added to it. So
// that it ends well shows that the binding and the order were carried into the new encoders.
static void check_split(struct gt_doctor *doctor) {
    enum { OVERLAP_SLACK_NS = 1000 };
    struct gt_launch launch = {.splits_encoders = true};
    struct gt_trace *trace = gt_doctor_record(doctor, &gt_doctor_metal, "split", &launch);
    if (!trace)
        return;
    const struct gt_process *process = trace->processes.items[0];
    int timed_count = 0, overlap_count = 0;
    int64_t end_ns = 0;
    GT_EACH (work, &process->works) {
        if (gt_site_of_work(process, work)->kind != GT_WORK_KERNEL || !gt_work_is_timed(work) ||
            gt_doctor_is_misplaced(process, work))
            continue;
        timed_count++;
        overlap_count += work->start_ns + OVERLAP_SLACK_NS < end_ns;
        end_ns = gt_work_end_ns(work);
    }
    const char *cause = GT_DOCTOR_REPORT_FIX;
    GT_EACH (note, &trace->notes)
        if (strstr(gt_text_of(trace, note->text), "not split"))
            cause = gt_text_of(trace, note->text);
    if (timed_count < GT_DOCTOR_DISPATCH_COUNT)
        gt_doctor_add_check(doctor, "split", GT_HEALTH_LIMITED, cause,
                            "--split-encoders timed %d of %d dispatches", timed_count,
                            GT_DOCTOR_DISPATCH_COUNT);
    else if (overlap_count)
        gt_doctor_add_check(doctor, "split", GT_HEALTH_LIMITED,
                            "take each kernel's time as an upper bound, and please report this",
                            "%d of the kernels' times overlap the one before", overlap_count);
    else
        gt_doctor_add_check(doctor, "split", GT_HEALTH_OK, NULL,
                            "--split-encoders timed every dispatch, and the result was the same");
    gt_trace_free(trace);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

// With captures enabled Metal wraps all its objects, so this also shows that none counts twice.
static void check_capture(struct gt_doctor *doctor, const char *path) {
    struct gt_launch launch = {.capture = "2", .gputrace = path};
    struct gt_trace *trace = gt_doctor_record(doctor, &gt_doctor_metal, "gputrace", &launch);
    if (!trace)
        return;
    int64_t count = trace->processes.items[0]->totals[GT_DISPATCHES];
    if (count != GT_DOCTOR_DISPATCH_COUNT)
        gt_doctor_add_check(doctor, "gputrace", GT_HEALTH_FAILED, GT_DOCTOR_REPORT_FIX,
                            "under the capture layer, %" PRId64 " of %d dispatches were counted",
                            count, GT_DOCTOR_DISPATCH_COUNT);
    else if (access(path, F_OK) != 0)
        gt_doctor_add_check(
            doctor, "gputrace", GT_HEALTH_LIMITED,
            "run `gputally record --gputrace -- gputally doctor --workload metal` to "
            "see why",
            "Metal made no Xcode capture");
    else
        gt_doctor_add_check(doctor, "gputrace", GT_HEALTH_OK, NULL,
                            "one step was captured for Xcode, and the counts were the same");
    gt_trace_free(trace);
}

static void check_variants(struct gt_doctor *doctor) {
    const struct gt_doctor_api *api = &gt_doctor_metal_variants;
    struct gt_trace *trace = gt_doctor_record(doctor, api, "variants", &(struct gt_launch){0});
    if (!trace)
        return;
    api->check_more(doctor, trace);
    gt_trace_free(trace);
}

static void check_more(struct gt_doctor *doctor, const struct gt_trace *trace) {
    check_hooks(doctor, trace);
    check_dispatches(doctor, trace, trace->processes.items[0]);
    check_variants(doctor);
    if (check_encoders(doctor, trace->processes.items[0]))
        check_split(doctor);
    else
        gt_doctor_add_check(doctor, "split", GT_HEALTH_ABSENT, NULL,
                            "--split-encoders needs timestamp counters");
    struct gt_error error;
    char *folder = gt_temporary_folder(&error);
    if (!folder) {
        gt_doctor_add_check(doctor, "gputrace", GT_HEALTH_FAILED, NULL, "%s", error.message);
        return;
    }
    char *path = gt_format("%s/doctor.gputrace", folder);
    check_capture(doctor, path);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS); // a capture is a tree of files
    free(path);
    free(folder);
}

const struct gt_doctor_api gt_doctor_metal = {
    .name = "metal",
    .examine = examine,
    .work = work,
    .check_more = check_more,
    .second = &gt_doctor_metal_variants,
    .commits_per_step = 1,
    .times_only_commits = true,
    .unseen_fix = "macOS ignored DYLD_INSERT_LIBRARIES; use a gputally that is not signed with the "
                  "hardened runtime",
    .untimed_fix = "Metal gave no times for its command buffers, as in some virtual machines",
};

#else

// On other systems there is nothing to install, so no check is added.
static bool examine(struct gt_doctor *doctor) {
    (void)doctor;
    return false;
}

const struct gt_doctor_api gt_doctor_metal = {.name = "metal", .examine = examine};

#endif
