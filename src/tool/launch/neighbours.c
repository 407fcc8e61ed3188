#include "tool/launch/neighbours.h"

#include "tool/base/units.h"
#include "tool/base/vec.h"
#include "tool/read/native/folder.h"

#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

// The pause between polls doubles, so that a short run is seen and a long one costs little.
enum { FIRST_PAUSE_NS = 25000000, LONGEST_PAUSE_NS = 800000000, NS_PER_S = 1000000000 };
enum { LISTED_LIMIT = 128, TENANT_LIMIT = 4096 };

struct listed { // nvmlProcessInfo_t
    unsigned pid;
    uint64_t unused[2];
};

struct tenant { // a process with a CUDA context on a GPU
    unsigned gpu, pid;
    uint64_t first_poll, last_poll;
};

struct gt_neighbour_watch {
    int (*start)(void), (*finish)(void), (*count_gpus)(unsigned *), (*find_gpu)(unsigned, void **);
    int (*list)(void *, unsigned *, struct listed *);
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopping;
    bool is_stopped;
    unsigned gpu_count;
    GT_VEC(struct tenant) tenants; // the thread's until it is joined
};

static void add_sighting(struct gt_neighbour_watch *watch, struct tenant seen) {
    GT_EACH (tenant, &watch->tenants) {
        if (tenant->gpu == seen.gpu && tenant->pid == seen.pid) {
            tenant->last_poll = seen.last_poll;
            return;
        }
    }
    if (watch->tenants.count < TENANT_LIMIT)
        GT_PUSH(&watch->tenants, seen);
}

static void poll_gpu(struct gt_neighbour_watch *watch, unsigned gpu, uint64_t poll) {
    struct listed processes[LISTED_LIMIT];
    unsigned count = LISTED_LIMIT;
    void *device;
    if (watch->find_gpu(gpu, &device) != 0 || watch->list(device, &count, processes) != 0)
        return;
    for (unsigned i = 0; i < count; i++)
        add_sighting(watch, (struct tenant){gpu, processes[i].pid, poll, poll});
}

// Returns whether to go on.
static bool pause_for(struct gt_neighbour_watch *watch, long pause_ns) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + pause_ns) / NS_PER_S;
    until.tv_nsec = (until.tv_nsec + pause_ns) % NS_PER_S;
    pthread_mutex_lock(&watch->lock);
    while (!watch->is_stopped &&
           pthread_cond_timedwait(&watch->stopping, &watch->lock, &until) == 0)
        continue;
    bool goes_on = !watch->is_stopped;
    pthread_mutex_unlock(&watch->lock);
    return goes_on;
}

static void *watch_gpus(void *context) {
    struct gt_neighbour_watch *watch = context;
    if (watch->start() != 0)
        return NULL;
    watch->count_gpus(&watch->gpu_count);
    long pause_ns = FIRST_PAUSE_NS;
    for (uint64_t poll = 0; !poll || pause_for(watch, pause_ns); poll++) {
        for (unsigned gpu = 0; gpu < watch->gpu_count; gpu++)
            poll_gpu(watch, gpu, poll);
        pause_ns = GT_MIN(2 * pause_ns, LONGEST_PAUSE_NS);
    }
    watch->finish();
    return NULL;
}

struct gt_neighbour_watch *gt_neighbours_watch(void) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!nvml)
        return NULL;
    struct gt_neighbour_watch *watch = gt_alloc(1, sizeof *watch);
    *watch = (struct gt_neighbour_watch){
        .start = dlsym(nvml, "nvmlInit_v2"),
        .finish = dlsym(nvml, "nvmlShutdown"),
        .count_gpus = dlsym(nvml, "nvmlDeviceGetCount_v2"),
        .find_gpu = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"),
        .list = dlsym(nvml, "nvmlDeviceGetComputeRunningProcesses_v3"),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stopping = PTHREAD_COND_INITIALIZER,
    };
    // `list` is the newest of them. The thread inherits the launcher's blocked signals.
    if (watch->list && pthread_create(&watch->thread, NULL, watch_gpus, watch) == 0)
        return watch;
    free(watch);
    return NULL;
}

void gt_neighbours_stop(struct gt_neighbour_watch *watch) {
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->is_stopped = true;
    pthread_cond_signal(&watch->stopping);
    pthread_mutex_unlock(&watch->lock);
    pthread_join(watch->thread, NULL);
}

void gt_neighbours_free(struct gt_neighbour_watch *watch) {
    if (watch)
        GT_VEC_FREE(&watch->tenants);
    free(watch);
}

// In a container the driver may give the host's pids. The run's processes are then those that came
// after the start, if no more came than it has.
static bool *find_own(const struct gt_neighbour_watch *watch, const char *folder) {
    struct gt_folder_entries recorded;
    gt_folder_list(folder, &recorded, NULL);
    bool *is_own = gt_alloc(watch->tenants.count, sizeof *is_own), knows_pids = false;
    size_t newcomer_count = 0;
    for (size_t i = 0; i < watch->tenants.count; i++) {
        GT_EACH (entry, &recorded.list)
            is_own[i] |= entry->info.pid == watch->tenants.items[i].pid;
        knows_pids |= is_own[i];
        newcomer_count += watch->tenants.items[i].first_poll > 0;
    }
    for (size_t i = 0; !knows_pids && i < watch->tenants.count; i++)
        is_own[i] = watch->tenants.items[i].first_poll > 0 && newcomer_count <= recorded.list.count;
    gt_folder_entries_free(&recorded);
    return is_own;
}

static bool is_beside_own(const struct gt_neighbour_watch *watch, const bool *is_own,
                          const struct tenant *other) {
    for (size_t i = 0; i < watch->tenants.count; i++) {
        const struct tenant *own = &watch->tenants.items[i];
        if (is_own[i] && own->gpu == other->gpu && own->first_poll <= other->last_poll &&
            other->first_poll <= own->last_poll)
            return true;
    }
    return false;
}

void gt_neighbours_note(const struct gt_neighbour_watch *watch, const char *folder,
                        struct gt_sink *sink) {
    if (!watch || !watch->tenants.count)
        return;
    bool *is_own = find_own(watch, folder);
    for (unsigned gpu = 0; gpu < watch->gpu_count; gpu++) {
        unsigned count = 0;
        for (size_t i = 0; i < watch->tenants.count; i++) {
            const struct tenant *tenant = &watch->tenants.items[i];
            count += tenant->gpu == gpu && !is_own[i] && is_beside_own(watch, is_own, tenant);
        }
        if (count)
            gt_sink_note(sink, GT_NOTE_INFO,
                         "GPU %u was shared with %u other process%s, whose work shows here as idle "
                         "time or longer kernels, and costs samples; nvidia-smi lists them",
                         gpu, count, count == 1 ? "" : "es");
    }
    free(is_own);
}
