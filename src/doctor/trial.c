// Holds the trace of a workload to what the workload is known to do.
#include "base/file.h"
#include "doctor/api.h"
#include "format/settings.h"
#include "launch/launch.h"
#include "model/build.h"

#include <inttypes.h>
#include <string.h>

enum {
    TIMEOUT_S = 60,
    CLOCK_SLACK_NS = 1000000,
    DISPATCH_COUNT = GT_DOCTOR_STEPS * GT_DOCTOR_DISPATCHES,
};

static const char report_fix[] = "this is a fault in gputally or the driver; please report it";

struct sighting {
    int64_t named_count, timed_count, misplaced_count, kernel_ns, registers;
};

// Work must start after the call that issued it, and be over when the last wait is.
static bool is_misplaced(const struct gt_process *process, const struct gt_work *work) {
    const struct gt_wait *last = process->waits.count ? GT_LAST(&process->waits) : NULL;
    return work->start_ns < process->calls.items[work->call].start_ns - CLOCK_SLACK_NS ||
           (last && gt_work_end_ns(work) > last->start_ns + last->duration_ns + CLOCK_SLACK_NS);
}

static struct sighting sight(const struct gt_trace *trace, const struct gt_process *process) {
    struct sighting seen = {.registers = GT_UNKNOWN};
    GT_EACH (work, &process->works) {
        const struct gt_work_site *site = gt_site_of_work(process, work);
        if (site->kind != GT_WORK_KERNEL)
            continue;
        seen.named_count +=
            !strcmp(gt_text_of(trace, gt_name_of_site(process, site)), GT_DOCTOR_KERNEL);
        seen.registers = process->kernels.items[site->kernel].facts[GT_FACT_REGISTERS];
        if (gt_work_is_timed(work)) {
            seen.timed_count++;
            seen.kernel_ns += (int64_t)work->duration_ns;
            seen.misplaced_count += is_misplaced(process, work);
        }
    }
    return seen;
}

static void check_counts(struct gt_checkup *checkup, const struct gt_doctor_api *api,
                         const int64_t *totals) {
    const struct {
        enum gt_counter counter;
        int64_t expected;
    } counts[] = {{GT_DISPATCHES, DISPATCH_COUNT},
                  {GT_COMMITS, GT_DOCTOR_STEPS * api->commits_per_step},
                  {GT_SYNCS, 1},
                  {GT_WAIT_POINTS, GT_DOCTOR_STEPS + 1}};
    for (size_t i = 0; i < GT_COUNT_OF(counts); i++)
        if (totals[counts[i].counter] != counts[i].expected) {
            gt_checkup_add(checkup, "counts", GT_HEALTH_FAILED, report_fix,
                           "%s: saw %s, and the test program makes %" PRId64,
                           gt_counter_name(counts[i].counter),
                           gt_show_count(totals[counts[i].counter]).text, counts[i].expected);
            return;
        }
    checkup->working_count++;
    gt_checkup_add(checkup, "counts", GT_HEALTH_OK, NULL,
                   "a test program's %d dispatches, %" PRId64 " commits, 1 sync and %d wait points",
                   DISPATCH_COUNT, totals[GT_COMMITS], GT_DOCTOR_STEPS + 1);
}

static void check_times(struct gt_checkup *checkup, const struct gt_doctor_api *api,
                        const struct gt_trace *trace, const struct sighting *seen) {
    const char *explanation = NULL;
    GT_EACH (note, &trace->notes)
        if (note->kind == GT_NOTE_NO_TIMES)
            explanation = gt_text_of(trace, note->text);
    if (seen->timed_count < DISPATCH_COUNT) {
        gt_checkup_add(checkup, "times", explanation ? GT_HEALTH_LIMITED : GT_HEALTH_FAILED,
                       explanation ? explanation : api->untimed_fix,
                       "%" PRId64 " of %d dispatches were timed", seen->timed_count,
                       DISPATCH_COUNT);
        return;
    }
    gt_checkup_add(checkup, "times", GT_HEALTH_OK, NULL, "every dispatch was timed; %s in all",
                   gt_show_duration(seen->kernel_ns).text);
    if (seen->misplaced_count)
        gt_checkup_add(
            checkup, "clocks", GT_HEALTH_LIMITED,
            "trust durations, but not the gaps between host and GPU; a newer driver may help",
            "%" PRId64 " dispatches seem to run before their launch or after their wait",
            seen->misplaced_count);
    else
        gt_checkup_add(checkup, "clocks", GT_HEALTH_OK, NULL,
                       "the GPU's times fall between the launches and the waits");
}

static void check_trace(struct gt_checkup *checkup, const struct gt_doctor_api *api,
                        const struct gt_trace *trace) {
    const struct gt_process *process = trace->processes.items[0];
    struct sighting seen = sight(trace, process);
    check_counts(checkup, api, process->totals);
    gt_checkup_add(checkup, "names",
                   seen.named_count == DISPATCH_COUNT ? GT_HEALTH_OK : GT_HEALTH_FAILED, report_fix,
                   "%" PRId64 " of %d dispatches have their kernel's name", seen.named_count,
                   DISPATCH_COUNT);
    check_times(checkup, api, trace, &seen);
    if (seen.registers == GT_UNKNOWN)
        gt_checkup_add(checkup, "registers", GT_HEALTH_ABSENT, NULL,
                       "the driver does not tell them, so `gputally kernels` shows only shapes");
    else
        gt_checkup_add(checkup, "registers", GT_HEALTH_OK, NULL,
                       "the driver says that the test kernel uses %" PRId64, seen.registers);
}

// The user's own triggers would time only a part of the workload.
static void clear_settings(void) {
    static const char *const names[] = {GT_ENV_COUNT_ONLY, GT_ENV_CAPTURE,  GT_ENV_EVERY,
                                        GT_ENV_ON_DEMAND,  GT_ENV_HOTSPOTS, GT_ENV_GPUTRACE,
                                        GT_ENV_MAX_SIZE};
    for (size_t i = 0; i < GT_COUNT_OF(names); i++)
        unsetenv(names[i]);
}

void gt_checkup_try(struct gt_checkup *checkup, const struct gt_doctor_api *api) {
    char *program[] = {gt_own_path(), "doctor", "--workload", (char *)api->name, NULL};
    struct gt_launch launch = {.program = program,
                               .is_quiet = true,
                               .program_output = GT_OUTPUT_DISCARDED,
                               .timeout_s = TIMEOUT_S};
    struct gt_trace *trace = NULL;
    struct gt_launch_result result;
    struct gt_error error;
    clear_settings();
    char *by_hand = gt_format("run `gputally doctor --workload %s` to see why", api->name);
    if (gt_launch_to_trace(&launch, &trace, &result, &error) < 0)
        gt_checkup_add(checkup, "recording", GT_HEALTH_FAILED, NULL, "%s", error.message);
    else if (result.has_timed_out)
        gt_checkup_add(checkup, "recording", GT_HEALTH_FAILED, by_hand,
                       "the test program did not end in %d s", TIMEOUT_S);
    else if (result.status)
        gt_checkup_add(checkup, "recording", GT_HEALTH_FAILED, by_hand,
                       "the test program ended with status %d", result.status);
    else if (!result.has_work || !trace->processes.count)
        gt_checkup_add(checkup, "recording", GT_HEALTH_FAILED, api->unseen_fix,
                       "the test program ran, but none of its GPU work was seen");
    else
        check_trace(checkup, api, trace);
    if (trace)
        gt_trace_free(trace);
    free(by_hand);
    free(program[0]);
}
