#include "tool/read/pytorch/cycles.h"

#include "tool/model/build.h"

#include <string.h>

// For each item of a cycle's tables, its index in the process's.
struct index_maps {
    uint32_t *threads, *devices, *queues, *kernels;
};

bool gt_is_other_cycle(const struct gt_process *process, const struct gt_process *cycle) {
    if (cycle->pid == GT_UNKNOWN || cycle->pid != process->pid || cycle->rank != process->rank ||
        cycle->host != process->host || cycle->unix_offset_ns != process->unix_offset_ns)
        return false;
    GT_EACH (capture, &process->captures)
        if (cycle->start_ns <= capture->end_ns && capture->start_ns <= cycle->end_ns)
            return false;
    return true;
}

// Sets `index` to that of the first item for which `is_same` holds, adding `item` where none does.
#define FIND_OR_ADD(index, vec, item, is_same)                                                     \
    do {                                                                                           \
        for ((index) = 0; (index) < (vec)->count; (index)++) {                                     \
            const __typeof__(item) *other = &(vec)->items[index];                                  \
            if (is_same)                                                                           \
                break;                                                                             \
        }                                                                                          \
        if ((index) == (vec)->count)                                                               \
            GT_PUSH(vec, item);                                                                    \
    } while (false)

static struct index_maps merge_tables(struct gt_process *process, const struct gt_process *cycle) {
    struct index_maps maps = {gt_alloc(cycle->threads.count, sizeof(uint32_t)),
                              gt_alloc(cycle->devices.count, sizeof(uint32_t)),
                              gt_alloc(cycle->queues.count, sizeof(uint32_t)),
                              gt_alloc(cycle->kernels.count, sizeof(uint32_t))};
    for (size_t i = 0; i < cycle->threads.count; i++) {
        struct gt_thread thread = cycle->threads.items[i];
        FIND_OR_ADD(maps.threads[i], &process->threads, thread, other->tid == thread.tid);
    }
    for (size_t i = 0; i < cycle->devices.count; i++) {
        struct gt_device device = cycle->devices.items[i];
        FIND_OR_ADD(maps.devices[i], &process->devices, device,
                    other->has_number == device.has_number && other->number == device.number);
    }
    for (size_t i = 0; i < cycle->queues.count; i++) {
        struct gt_queue queue = cycle->queues.items[i];
        queue.device = maps.devices[queue.device];
        FIND_OR_ADD(maps.queues[i], &process->queues, queue,
                    other->device == queue.device && other->name == queue.name);
    }
    for (size_t i = 0; i < cycle->kernels.count; i++) {
        struct gt_kernel kernel = cycle->kernels.items[i];
        kernel.device = maps.devices[kernel.device];
        FIND_OR_ADD(maps.kernels[i], &process->kernels, kernel,
                    other->name == kernel.name && other->device == kernel.device &&
                        memcmp(other->facts, kernel.facts, sizeof kernel.facts) == 0);
    }
    return maps;
}

static uint32_t moved(const uint32_t *maps, uint32_t index) {
    return index == GT_NONE ? GT_NONE : maps[index];
}

static void add_events(struct gt_process *process, const struct gt_process *cycle,
                       const struct index_maps *maps) {
    uint32_t first_call = (uint32_t)process->calls.count;
    GT_EACH (call, &cycle->calls) {
        struct gt_call_site site = *gt_site_of_call(cycle, call);
        site.thread = moved(maps->threads, site.thread);
        gt_process_add_call(process, &site, call->start_ns, call->duration_ns, call->flags);
    }
    for (size_t i = 0; i < cycle->works.count; i++) {
        struct gt_work work = gt_raw_work(cycle, i);
        struct gt_work_site site = *gt_site_of_work(cycle, &work);
        site.kernel = moved(maps->kernels, site.kernel);
        site.queue = moved(maps->queues, site.queue);
        gt_process_add_work(process, &site, first_call + work.call, work.start_ns,
                            work.duration_ns);
    }
    GT_EACH (wait, &cycle->waits) {
        GT_PUSH(&process->waits, *wait);
        GT_LAST(&process->waits)->thread = moved(maps->threads, wait->thread);
    }
    GT_EACH (stored, &cycle->ranges) {
        struct gt_range range = gt_range_of(cycle, stored);
        range.thread = moved(maps->threads, range.thread);
        gt_process_add_range(process, range);
    }
    GT_EACH (sample, &cycle->host_samples) {
        GT_PUSH(&process->host_samples, *sample);
        GT_LAST(&process->host_samples)->thread = moved(maps->threads, sample->thread);
    }
    GT_EACH (mark, &cycle->marks)
        GT_PUSH(&process->marks, *mark);
    GT_EACH (capture, &cycle->captures)
        GT_PUSH(&process->captures, *capture);
}

void gt_add_cycle(struct gt_process *process, const struct gt_process *cycle) {
    struct index_maps maps = merge_tables(process, cycle);
    add_events(process, cycle, &maps);
    free(maps.threads);
    free(maps.devices);
    free(maps.queues);
    free(maps.kernels);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
        int64_t *total = &process->totals[counter], more = cycle->totals[counter];
        *total = *total == GT_UNKNOWN || more == GT_UNKNOWN ? GT_UNKNOWN : *total + more;
    }
    process->lacks_kernels |= cycle->lacks_kernels;
    for (int loss = 0; loss < GT_LOSS_KIND_COUNT; loss++)
        process->losses[loss] += cycle->losses[loss];
}
