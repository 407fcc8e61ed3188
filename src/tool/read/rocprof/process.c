#include "tool/read/rocprof/process.h"

#include "tool/model/build.h"
#include "tool/read/common/decimal.h"

struct gt_rocprof_process gt_rocprof_begin(struct gt_trace *trace) {
    struct gt_rocprof_process process = {.log = gt_log_begin(trace)};
    process.log.api = GT_API_HIP;
    return process;
}

bool gt_rocprof_has_events(const struct gt_rocprof_process *process) {
    return process->log.process->works.count || process->log.has_calls;
}

void gt_rocprof_free(struct gt_rocprof_process *process) {
    gt_log_free(&process->log);
    GT_VEC_FREE(&process->hsa_calls);
    GT_VEC_FREE(&process->agents);
    gt_map_free(&process->agent_of_id);
}

void gt_rocprof_add_agent(struct gt_rocprof_process *process, const int64_t *fields, gt_str name) {
    GT_PUSH(&process->agents,
            (struct gt_device){.name = name,
                               .unit_count = gt_small_count(fields[GT_ROCPROF_UNIT_COUNT]),
                               .warp_size = gt_small_count(fields[GT_ROCPROF_WAVE_SIZE])});
    gt_number_device(GT_LAST(&process->agents), fields[GT_ROCPROF_AGENT_NUMBER]);
    *gt_map_at(&process->agent_of_id, (uint64_t)fields[GT_ROCPROF_AGENT]) = process->agents.count;
}

// Times count from the machine's start, so a zero is one that was not taken.
static struct gt_logged_span span_of(const int64_t *fields) {
    int64_t start_ns = fields[GT_ROCPROF_START];
    return gt_span_between(start_ns ? start_ns : GT_UNKNOWN, fields[GT_ROCPROF_END]);
}

// Work that no traced call issued has the id 0.
static int64_t correlation_of(const int64_t *fields) {
    return fields[GT_ROCPROF_CORRELATION] ? fields[GT_ROCPROF_CORRELATION] : GT_UNKNOWN;
}

// Stream 0 is both the default one and any that is not known. Then only the hardware's queue is
// left, which streams share.
static uint32_t queue_of(struct gt_gpu_log *log, const int64_t *fields, int64_t agent) {
    if (fields[GT_ROCPROF_STREAM] > 0)
        return gt_log_queue(log, agent, "stream", fields[GT_ROCPROF_STREAM]);
    int64_t id = fields[GT_ROCPROF_QUEUE];
    uint32_t queue = gt_log_queue(log, agent, id == GT_UNKNOWN ? "copies" : "queue", id);
    log->process->queues.items[queue].is_unordered = true;
    return queue;
}

int64_t gt_rocprof_registers(const int64_t *fields) {
    return (int64_t)gt_small_count(fields[GT_ROCPROF_REGISTERS]) +
           gt_small_count(fields[GT_ROCPROF_ACCUMULATORS]);
}

void gt_rocprof_add_dispatch(struct gt_rocprof_process *process, const int64_t *fields,
                             gt_str name) {
    struct gt_gpu_log *log = &process->log;
    struct gt_work_site site = {.kind = GT_WORK_KERNEL,
                                .queue = queue_of(log, fields, fields[GT_ROCPROF_AGENT])};
    site.kernel =
        gt_log_kernel(log, (struct gt_logged_kernel){name, site.queue, gt_rocprof_registers(fields),
                                                     fields[GT_ROCPROF_SHARED_BYTES],
                                                     fields[GT_ROCPROF_SCRATCH_BYTES]});
    for (int axis = 0; axis < 3; axis++) {
        uint64_t block = site.block[axis] = gt_small_count(fields[GT_ROCPROF_BLOCK + axis]);
        uint64_t threads = gt_small_count(fields[GT_ROCPROF_GRID + axis]);
        site.grid[axis] = block ? (uint32_t)((threads + block - 1) / block) : 0;
    }
    gt_log_add_work(log, &site, span_of(fields), correlation_of(fields));
}

void gt_rocprof_add_copy(struct gt_rocprof_process *process, const int64_t *fields,
                         int64_t direction) {
    static const char *const names[] = {"Memcpy", "Memcpy HtoH", "Memcpy HtoD", "Memcpy DtoH",
                                        "Memcpy DtoD"};
    if (direction == GT_ROCPROF_HOST_TO_HOST)
        return; // no GPU takes part
    bool is_known = direction > 0 && (size_t)direction < GT_COUNT_OF(names);
    int64_t agent =
        fields[direction == GT_ROCPROF_DEVICE_TO_HOST ? GT_ROCPROF_SOURCE_AGENT : GT_ROCPROF_AGENT];
    struct gt_work_site site = {
        .kind = GT_WORK_COPY,
        .kernel = GT_NONE,
        .name = gt_trace_text(process->log.trace, names[is_known ? direction : 0]),
        .queue = queue_of(&process->log, fields, agent),
        .size_bytes = (uint64_t)GT_MAX(fields[GT_ROCPROF_BYTES], 0)};
    gt_log_add_work(&process->log, &site, span_of(fields), correlation_of(fields));
}

void gt_rocprof_add_call(struct gt_rocprof_process *process, const int64_t *fields, gt_str name) {
    gt_log_add_call(&process->log, name, fields[GT_ROCPROF_THREAD], span_of(fields),
                    correlation_of(fields));
}

void gt_rocprof_add_hsa_call(struct gt_rocprof_process *process, const int64_t *fields,
                             const char *name) {
    if (gt_hsa_may_submit(name) && correlation_of(fields) != GT_UNKNOWN)
        GT_PUSH(&process->hsa_calls,
                (struct gt_hsa_call){fields[GT_ROCPROF_START],
                                     gt_log_thread(&process->log, fields[GT_ROCPROF_THREAD]),
                                     gt_narrow_correlation(correlation_of(fields))});
}

// A mark has no length.
void gt_rocprof_add_marker(struct gt_rocprof_process *process, const int64_t *fields, gt_str name) {
    if (fields[GT_ROCPROF_END] != fields[GT_ROCPROF_START])
        gt_log_add_range(&process->log, name, GT_RANGE_USER, fields[GT_ROCPROF_THREAD],
                         span_of(fields));
}

static void describe_devices(struct gt_rocprof_process *process) {
    struct gt_gpu_log *log = &process->log;
    for (size_t i = 0; i < log->device_ids.count; i++) {
        int64_t id = log->device_ids.items[i];
        uint64_t place = gt_map_get(&process->agent_of_id, (uint64_t)id);
        struct gt_device *device = &log->process->devices.items[i];
        *device = place ? process->agents.items[place - 1]
                        : (struct gt_device){.name = gt_trace_text(log->trace, "an AMD GPU")};
        if (!process->has_handles)
            gt_number_device(device, id < 0 ? ~id : id);
    }
}

bool gt_rocprof_finish(struct gt_rocprof_process *process, const char *file_name,
                       bool is_cut_short) {
    struct gt_gpu_log *log = &process->log;
    if (!gt_rocprof_has_events(process)) {
        gt_trace_remove_process(log->trace, log->process);
        return false;
    }
    describe_devices(process);
    log->process->rank = gt_rank_in_name(file_name);
    char *name = gt_log_name(log, file_name, process->is_one_of_several);
    gt_hsa_pass_work_up(&process->hsa_calls, log);
    // With only the compiler's API traced, there are calls and no launches.
    log->has_calls &= !log->process->works.count || log->process->calls.count;
    gt_log_finish(log, name, is_cut_short,
                  "give its kernel trace too, or profile again with --kernel-trace");
    // Copies are traced apart from kernels, so alone they do not show that there were none.
    bool has_only_copies = !log->has_calls && !log->process->kernels.count;
    if (has_only_copies) {
        log->process->totals[GT_DISPATCHES] = GT_UNKNOWN;
        log->process->lacks_kernels = true;
    }
    if (!log->has_calls && !is_cut_short)
        gt_trace_note(
            log->trace, GT_NOTE_INFO,
            "%s comes with no %s; profile with --runtime-trace, and give all of its files", name,
            has_only_copies ? "kernels or HIP calls, so the GPU may have worked where it seems idle"
                            : "HIP calls, so commits and waits are unknown");
    free(name);
    return true;
}
