#include "tool/launch/strays.h"

#include "shared/apis/libraries.h"
#include "shared/base/clock.h"
#include "shared/base/hash.h"
#include "shared/format/settings.h"
#include "tool/base/processes.h"
#include "tool/launch/helpers.h"

#include <unistd.h>

// A GPU's driver takes about as long to start as the longest pause. Within these bounds, the looks
// take one percent of a core.
enum { LEAST_PAUSE_MS = 20, MOST_PAUSE_MS = 100, PAUSE_PER_COST = 100 };
enum { WARNING_LIMIT = 4, DEPTH_LIMIT = 64 };

// Any other value is the hash of an environment with which the process proved to have the probes.
enum { UNSEEN, UNRELATED, DESCENDANT, REPORTED };

#ifdef __APPLE__
#define LAUNCHED_LIBRARY GT_LIBRARY_NAME
#else
#define LAUNCHED_LIBRARY GT_PRELOAD_NAME // a program may link the other one itself
#endif

struct libraries {
    const char *api;
    bool has_probes;
};

static void see_mapping(void *context, const char *path, bool is_written_start) {
    (void)is_written_start;
    struct libraries *libraries = context;
    const struct gt_gpu_library *library = gt_gpu_library_at(path);
    if (library && library->has_probe)
        libraries->api = library->api;
    libraries->has_probes |= strstr(path, "/" LAUNCHED_LIBRARY) != NULL;
}

// UNSEEN where an ancestor has just ended, so that it is asked again.
static uint64_t kinship_of(pid_t pid) {
    if (gt_pids_hold(gt_helpers(), pid)) // it may have the launcher's own GPU libraries
        return UNRELATED;
    struct gt_pid_status status = {.parent = pid};
    for (int depth = 0; depth < DEPTH_LIMIT; depth++) {
        if (!gt_pid_status(status.parent, &status))
            return UNSEEN;
        if (status.parent == getpid())
            return DESCENDANT;
        if (status.parent <= 1)
            break;
    }
    return UNRELATED;
}

static void warn(struct gt_strays *strays, pid_t pid, const char *api, const char *variable) {
    struct gt_pid_status status;
    gt_pid_status(pid, &status);
    if (strays->warnings.count < WARNING_LIMIT)
        GT_PUSH(&strays->warnings,
                gt_format("process %d%s%s%s loaded %s and was started without %s, as by 'env -i', "
                          "so its work is missing; pass it " GT_ENV_PRELOAD " and " GT_ENV_FOLDER,
                          (int)pid, *status.name ? " (" : "", status.name, *status.name ? ")" : "",
                          api, variable));
}

// The environment is cheap to read, but a program that sets its title overwrites it. The mappings
// settle the matter.
static uint64_t examine(struct gt_strays *strays, pid_t pid, uint64_t known) {
    size_t size_bytes;
    char *environment = gt_pid_environment(pid, &size_bytes);
    bool names_folder =
        memmem(environment, size_bytes, GT_ENV_FOLDER "=", strlen(GT_ENV_FOLDER "="));
    bool preloads = memmem(environment, size_bytes, LAUNCHED_LIBRARY, strlen(LAUNCHED_LIBRARY));
    uint64_t hash = gt_hash_bytes(environment, size_bytes, 0) | UINT64_C(1) << 63;
    free(environment);
    if ((preloads && names_folder) || hash == known)
        return hash;
    struct libraries libraries = {0};
    gt_pid_visit_mappings(pid, see_mapping, &libraries);
    if (libraries.has_probes && !preloads)
        return size_bytes ? hash : DESCENDANT; // it reads as empty during an exec
    if (!libraries.api)
        return DESCENDANT;
    warn(strays, pid, libraries.api, libraries.has_probes ? GT_ENV_FOLDER : GT_ENV_PRELOAD);
    return REPORTED;
}

static void look(struct gt_strays *strays) {
    struct gt_pids pids = gt_own_and_other_pids();
    struct gt_map known = {0};
    GT_EACH (pid, &pids) {
        uint64_t state = gt_map_get(&strays->known, (uint64_t)*pid);
        if (state == UNSEEN)
            state = kinship_of(*pid);
        if (state != UNSEEN && state != UNRELATED && state != REPORTED)
            state = examine(strays, *pid, state);
        *gt_map_at(&known, (uint64_t)*pid) = state;
    }
    gt_map_free(&strays->known);
    strays->known = known;
    GT_VEC_FREE(&pids);
}

unsigned gt_strays_watch(struct gt_strays *strays) {
    enum { MS = 1000000 };
    uint64_t now_ns = gt_now_ns();
    if (now_ns >= strays->due_ns) {
        uint64_t before_ns = gt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        look(strays);
        uint64_t pause_ms =
            (gt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_COST / MS;
        strays->due_ns = now_ns + GT_MIN(GT_MAX(pause_ms, LEAST_PAUSE_MS), MOST_PAUSE_MS) * MS;
    }
    return (unsigned)((strays->due_ns - now_ns + MS - 1) / MS);
}

void gt_strays_free(struct gt_strays *strays) {
    GT_EACH (warning, &strays->warnings)
        free(*warning);
    GT_VEC_FREE(&strays->warnings);
    gt_map_free(&strays->known);
}
