// One file for each GPU API defines a gt_doctor_api, and doctor.c lists them.
#pragma once

#include "tool/doctor/doctor.h"
#include "tool/launch/launch.h"

// Every workload runs one kernel with this name, in GT_DOCTOR_STEPS steps. Each step is
// GT_DOCTOR_DISPATCHES dispatches and then one wait point that is not a sync. One sync follows
// them.
#define GT_DOCTOR_KERNEL "doctor_count"
enum { GT_DOCTOR_STEPS = 4, GT_DOCTOR_DISPATCHES = 3 };
enum { GT_DOCTOR_DISPATCH_COUNT = GT_DOCTOR_STEPS * GT_DOCTOR_DISPATCHES };

#define GT_DOCTOR_REPORT_FIX "this is a fault in gputally or the driver; please report it"

struct gt_doctor_api {
    const char *name; // its section, and the word for --workload

    // Adds checks of the driver, devices and tools. Returns whether the workload can run.
    bool (*examine)(struct gt_doctor *doctor);

    // Runs the workload, and fails unless the GPU's own result is right.
    int (*work)(struct gt_error *error);

    // Adds checks of what only this API's trace shows. May be NULL.
    void (*check_more)(struct gt_doctor *doctor, const struct gt_trace *trace);

    // Another workload, of which only the name, `work`, `check_more` and `unseen_fix` are used.
    const struct gt_doctor_api *second;

    unsigned commits_per_step;
    bool times_only_commits; // each as a whole, and not the dispatches in it
    const char *unseen_fix;  // where the workload ran and nothing was seen
    const char *untimed_fix; // where times are missing and the probe did not say why
};

extern const struct gt_doctor_api gt_doctor_cuda, gt_doctor_vulkan, gt_doctor_metal,
    gt_doctor_metal_variants;

// `fix` may be NULL.
void gt_doctor_add_check(struct gt_doctor *doctor, const char *name, enum gt_health health,
                         const char *fix, const char *format, ...) GT_PRINTF(5, 6);

// Adds a check that an installed file is readable, and returns whether it is.
bool gt_doctor_check_installed(struct gt_doctor *doctor, const char *name,
                               const char *relative_path);

// Records the API's workload with the given settings, and returns a trace that has a process.
// Otherwise it adds a failed check with that name, and returns NULL.
struct gt_trace *gt_doctor_record(struct gt_doctor *doctor, const struct gt_doctor_api *api,
                                  const char *name, const struct gt_launch *settings);

// Whether timed work starts before the call that issued it, or ends after the last wait.
bool gt_doctor_is_misplaced(const struct gt_process *process, const struct gt_work *work);

// Records the API's workload, and adds a check for each thing that the trace should show.
void gt_doctor_self_test(struct gt_doctor *doctor, const struct gt_doctor_api *api);
