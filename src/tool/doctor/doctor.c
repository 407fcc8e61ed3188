#include "shared/format/settings.h"
#include "tool/base/file.h"
#include "tool/base/terminal.h"
#include "tool/doctor/api.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct gt_doctor_api *const apis[] = {&gt_doctor_cuda, &gt_doctor_vulkan,
                                                   &gt_doctor_metal};

void gt_doctor_add_check(struct gt_doctor *doctor, const char *name, enum gt_health health,
                         const char *fix, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    GT_PUSH(&doctor->checks,
            (struct gt_doctor_check){doctor->section, name, health, gt_vformat(format, arguments),
                                     fix && health != GT_HEALTH_OK ? gt_strdup(fix) : NULL});
    va_end(arguments);
}

bool gt_doctor_check_installed(struct gt_doctor *doctor, const char *name,
                               const char *relative_path) {
    char *path = gt_installed_path(relative_path);
    int problem = access(path, R_OK) ? errno : 0;
    gt_doctor_add_check(doctor, name, problem ? GT_HEALTH_FAILED : GT_HEALTH_OK,
                        "build or install gputally again, and keep its bin/ and lib/ side by side",
                        "%s%s%s", path, problem ? ": " : "", problem ? strerror(problem) : "");
    free(path);
    return !problem;
}

void gt_doctor_run(struct gt_doctor *doctor) {
    *doctor = (struct gt_doctor){.section = "gputally"};
    gt_doctor_add_check(doctor, "version", GT_HEALTH_OK, NULL, GT_VERSION);
    bool has_library = gt_doctor_check_installed(doctor, "library", GT_LIBRARY_PATH);
    for (size_t i = 0; i < GT_COUNT_OF(apis); i++) {
        gt_progress("trying each GPU API", i, GT_COUNT_OF(apis));
        doctor->section = apis[i]->name;
        if (apis[i]->examine(doctor) && has_library)
            gt_doctor_self_test(doctor, apis[i]);
    }
    gt_progress_end();
}

void gt_doctor_free(struct gt_doctor *doctor) {
    GT_EACH (check, &doctor->checks) {
        free(check->detail);
        free(check->fix);
    }
    GT_VEC_FREE(&doctor->checks);
}

bool gt_doctor_passed(const struct gt_doctor *doctor) {
    GT_EACH (check, &doctor->checks)
        if (check->health == GT_HEALTH_FAILED)
            return false;
    return doctor->working_count > 0;
}

int gt_doctor_run_workload(const char *api_name, struct gt_error *error) {
    for (size_t i = 0; i < GT_COUNT_OF(apis); i++)
        for (const struct gt_doctor_api *api = apis[i]; api; api = api->second)
            if (!strcmp(api_name, api->name) && api->work)
                return api->work(error);
    return gt_fail(error, EINVAL, "this build has no workload for \"%s\"", api_name);
}
