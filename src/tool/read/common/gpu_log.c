#include "tool/read/common/gpu_log.h"

#include "shared/base/hash.h"
#include "tool/base/sort.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/common/blame.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct gt_gpu_log gt_log_begin(struct gt_trace *trace) {
    return (struct gt_gpu_log){.trace = trace, .process = gt_trace_add_process(trace)};
}

void gt_log_free(struct gt_gpu_log *log) {
    GT_VEC_FREE(&log->device_ids);
    GT_VEC_FREE(&log->sites);
    GT_VEC_FREE(&log->is_polling);
    gt_map_free(&log->threads);
    gt_map_free(&log->devices);
    gt_map_free(&log->site_of_key);
    gt_intern_free(&log->queue_keys);
    gt_intern_free(&log->kernel_keys);
}

uint32_t gt_log_thread(struct gt_gpu_log *log, int64_t tid) {
    uint64_t *slot = gt_map_at(&log->threads, (uint64_t)tid);
    if (!*slot) {
        GT_PUSH(&log->process->threads, (struct gt_thread){.tid = tid});
        GT_PUSH(&log->is_polling, false);
        *slot = log->process->threads.count;
    }
    return (uint32_t)*slot - 1;
}

uint32_t gt_log_device(struct gt_gpu_log *log, int64_t id) {
    uint64_t *slot = gt_map_at(&log->devices, (uint64_t)id);
    if (!*slot) {
        GT_PUSH(&log->process->devices, (struct gt_device){0});
        gt_number_device(GT_LAST(&log->process->devices), id);
        GT_PUSH(&log->device_ids, id);
        *slot = log->process->devices.count;
    }
    return (uint32_t)*slot - 1;
}

// "stream 7", or the noun alone.
static gt_str numbered(struct gt_trace *trace, const char *noun, int64_t id) {
    char *text = id == GT_UNKNOWN ? gt_strdup(noun) : gt_format("%s %" PRId64, noun, id);
    gt_str name = gt_trace_text(trace, text);
    free(text);
    return name;
}

uint32_t gt_log_queue(struct gt_gpu_log *log, int64_t device_id, const char *noun, int64_t id) {
    int64_t key[] = {device_id, gt_trace_text(log->trace, noun), id};
    uint32_t index = gt_intern(&log->queue_keys, key, sizeof key);
    if (index == log->process->queues.count) {
        struct gt_queue queue = {.device = gt_log_device(log, device_id),
                                 .name = numbered(log->trace, noun, id)};
        GT_PUSH(&log->process->queues, queue);
    }
    return index;
}

gt_str gt_kernel_name_of_symbol(struct gt_trace *trace, const char *symbol) {
    size_t suffix_length = gt_text_ends_with(symbol, ".kd") ? strlen(".kd") : 0;
    return gt_trace_text_sized(trace, symbol, strlen(symbol) - suffix_length);
}

uint32_t gt_log_kernel(struct gt_gpu_log *log, struct gt_logged_kernel kernel) {
    struct gt_process *process = log->process;
    uint32_t device = process->queues.items[kernel.queue].device;
    int64_t key[] = {kernel.name, device, kernel.registers, kernel.shared_bytes,
                     kernel.local_bytes};
    uint32_t index = gt_intern(&log->kernel_keys, key, sizeof key);
    if (index == process->kernels.count) {
        gt_process_add_kernel(process, kernel.name, device);
        int64_t *facts = GT_LAST(&process->kernels)->facts;
        facts[GT_FACT_REGISTERS] = gt_kernel_fact(kernel.registers, 1);
        facts[GT_FACT_SHARED_BYTES] = gt_kernel_fact(kernel.shared_bytes, 0);
        facts[GT_FACT_LOCAL_BYTES] = gt_kernel_fact(kernel.local_bytes, 0);
    }
    return index;
}

struct gt_logged_span gt_span_between(int64_t start_ns, int64_t end_ns) {
    struct gt_logged_span span = {.start_ns = start_ns};
    if (start_ns == GT_UNKNOWN || end_ns == GT_UNKNOWN ||
        __builtin_sub_overflow(end_ns, start_ns, &span.duration_ns))
        span.duration_ns = GT_UNKNOWN;
    return span;
}

uint32_t gt_narrow_correlation(int64_t correlation) {
    if (correlation == GT_UNKNOWN)
        return GT_NONE;
    uint64_t high = (uint64_t)correlation >> 32;
    return (uint32_t)correlation + (high ? (uint32_t)gt_hash_u64(high) : 0);
}

void gt_log_add_work(struct gt_gpu_log *log, const struct gt_work_site *site,
                     struct gt_logged_span span, int64_t correlation) {
    bool is_timed = gt_span_is_sound(span);
    log->process->losses[GT_LOSS_BAD_TIMES] += !is_timed;
    gt_process_add_work(log->process, site, gt_narrow_correlation(correlation),
                        is_timed ? span.start_ns : GT_UNKNOWN, is_timed ? span.duration_ns : 0);
}

static uint32_t site_of(struct gt_gpu_log *log, uint32_t thread, gt_str name) {
    uint64_t *slot = gt_map_at(&log->site_of_key, (uint64_t)thread << 32 | name);
    if (!*slot) {
        GT_PUSH(&log->sites, (struct gt_api_site){
                                 thread, name, gt_call_meaning_of(gt_text_of(log->trace, name))});
        *slot = log->sites.count;
    }
    return (uint32_t)*slot - 1;
}

void gt_log_add_call(struct gt_gpu_log *log, gt_str name, int64_t tid, struct gt_logged_span span,
                     int64_t correlation) {
    struct gt_process *process = log->process;
    uint32_t thread = gt_log_thread(log, tid), site = site_of(log, thread, name);
    struct gt_call_meaning meaning = log->sites.items[site].meaning;
    if (!gt_span_is_sound((struct gt_logged_span){span.start_ns, 0})) {
        log->untimed_calls += meaning.role != GT_ROLE_OTHER;
        return;
    }
    log->has_calls = true;
    if (process->start_ns == GT_UNKNOWN || span.start_ns < process->start_ns)
        process->start_ns = span.start_ns;
    // Most calls of a trace may be inert. All that one can do is to end a spin.
    bool was_polling = log->is_polling.items[thread];
    log->is_polling.items[thread] = meaning.role == GT_ROLE_POLL;
    if (meaning.is_inert && !was_polling)
        return;
    struct gt_call call = {.start_ns = span.start_ns,
                           .duration_ns = gt_span_is_sound(span) ? (uint64_t)span.duration_ns : 0,
                           .site = site,
                           .first_work = gt_narrow_correlation(correlation)};
    GT_PUSH(&process->calls, call);
}

void gt_log_add_range(struct gt_gpu_log *log, gt_str name, enum gt_range_kind kind, int64_t tid,
                      struct gt_logged_span span) {
    if (!gt_span_is_sound(span))
        return;
    struct gt_range range = {.start_ns = span.start_ns,
                             .duration_ns = span.duration_ns,
                             .thread = gt_log_thread(log, tid),
                             .name = name,
                             .kind = kind};
    if (gt_text_starts_with(gt_text_of(log->trace, name), GT_STEP_PREFIX))
        GT_PUSH(&log->process->marks,
                (struct gt_mark){span.start_ns, span.start_ns + span.duration_ns, 0});
    else
        gt_process_add_range(log->process, range);
}

// CUPTI gives a zero for a time that it failed to take.
static void drop_zero_times(struct gt_process *process) {
    if (process->start_ns < GT_SECOND_NS)
        return;
    GT_EACH (work, &process->works) {
        if (gt_work_is_timed(work) && work->start_ns <= 0) {
            *work =
                (struct gt_work){.start_ns = GT_UNKNOWN, .site = work->site, .call = work->call};
            process->losses[GT_LOSS_BAD_TIMES]++;
        }
    }
}

// JSON and tables give the GPUs' indexes, which must not depend on which of them worked first.
static void order_devices(struct gt_gpu_log *log) {
    struct gt_process *process = log->process;
    size_t count = log->device_ids.count;
    if (count < 2)
        return;
    int64_t *ids = log->device_ids.items, *numbers = gt_alloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = ids[i] < 0 ? ~ids[i] : ids[i];
    uint32_t *order = gt_order_by_leading_time(numbers, count, sizeof *numbers);
    uint32_t *places = gt_alloc(count, sizeof *places);
    memcpy(numbers, ids, count * sizeof *ids);
    for (uint32_t place = 0; place < count; place++) {
        places[order[place]] = place;
        ids[place] = numbers[order[place]];
        *gt_map_at(&log->devices, (uint64_t)ids[place]) = place + 1;
    }
    GT_EACH (queue, &process->queues)
        queue->device = places[queue->device];
    GT_EACH (kernel, &process->kernels)
        kernel->device = places[kernel->device];
    struct gt_device *devices = gt_alloc(count, sizeof *devices);
    for (size_t i = 0; i < count; i++)
        devices[places[i]] = process->devices.items[i];
    memcpy(process->devices.items, devices, count * sizeof *devices);
    free(devices);
    free(places);
    free(order);
    free(numbers);
}

void gt_log_join(struct gt_gpu_log *log) {
    struct gt_process *process = log->process;
    order_devices(log);
    GT_EACH (site, &log->sites) {
        log->has_known_launches |=
            site->meaning.role == GT_ROLE_LAUNCH || site->meaning.role == GT_ROLE_GRAPH_LAUNCH;
        log->api = log->api ? log->api : site->meaning.api;
    }
    for (size_t i = 0; i < process->devices.count; i++) {
        struct gt_device *device = &process->devices.items[i];
        device->api = log->api;
        if (!device->name)
            device->name = numbered(log->trace, "GPU", log->device_ids.items[i]);
    }
    drop_zero_times(process);
    log->join = gt_join_calls(log->trace, process, log->sites.items);
    gt_process_finish(process);
}

static void forget_counters(struct gt_process *process, enum gt_counter first) {
    for (int counter = (int)first; counter < GT_COUNTER_COUNT; counter++)
        process->totals[counter] = GT_UNKNOWN;
}

static bool has_whole_graphs(const struct gt_process *process) {
    GT_EACH (work, &process->works)
        if (gt_site_of_work(process, work)->kind == GT_WORK_BATCH)
            return true;
    return false;
}

void gt_log_count(struct gt_gpu_log *log, const char *name) {
    struct gt_process *process = log->process;
    gt_process_count_totals(process);
    log->lacks_kernels = log->join.late_launches && !process->totals[GT_DISPATCHES];
    log->has_whole_graphs = has_whole_graphs(process);
    if (log->lacks_kernels || log->has_whole_graphs)
        process->totals[GT_DISPATCHES] = GT_UNKNOWN;
    if (!log->has_calls && process->works.count)
        forget_counters(process, GT_COMMITS);
    log->has_unknown_runtime = log->has_calls && !log->api && !log->has_known_launches;
    if (log->lacks_waits) {
        forget_counters(process, GT_SYNCS);
    } else if (log->has_unknown_runtime) {
        // Such a device may log its work in a form of its own too.
        forget_counters(process, process->works.count ? GT_SYNCS : GT_DISPATCHES);
        gt_trace_note(log->trace, GT_NOTE_INFO,
                      "%s has the calls of a runtime that gputally does not know, %s are unknown",
                      name,
                      process->works.count ? "so its waits"
                                           : "and no GPU work that it can read, so its counters");
    }
    process->lacks_kernels = process->totals[GT_DISPATCHES] == GT_UNKNOWN && !log->has_whole_graphs;
    if (process->start_ns != GT_UNKNOWN) {
        process->end_ns = GT_MAX(process->end_ns, process->start_ns);
        GT_PUSH(&process->captures, (struct gt_capture){process->start_ns, process->end_ns, false});
    }
}

void gt_log_note_gaps(const struct gt_gpu_log *log, const char *name, const char *advice) {
    struct gt_trace *trace = log->trace;
    struct gt_join_result join = log->join;
    if (log->lacks_kernels && !log->has_whole_graphs)
        gt_trace_note(trace, GT_NOTE_INCOMPLETE, "%s has launches but no kernels; %s", name,
                      advice);
    else if (join.lost_launches)
        gt_trace_note(trace, GT_NOTE_INCOMPLETE,
                      "%s lacks the kernels of %s of its launches, so dispatches are short; the "
                      "profiler lost them, so profile fewer steps",
                      name, gt_show_count(join.lost_launches + join.late_launches).text);
    else if (join.late_launches)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "%s ends before the last %s of its launches ran; they count as commits only",
                      name, gt_show_count(join.late_launches).text);
    if (join.launches_block)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "every launch in %s returns only after its kernel, as under "
                      "CUDA_LAUNCH_BLOCKING=1, and so counts as a wait; unset that to measure",
                      name);
    if (join.unlaunched_kernels && log->has_calls)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "%s lacks the launch of %s of its kernels; they count as dispatches only",
                      name, gt_show_count(join.unlaunched_kernels).text);
}

char *gt_log_name(const struct gt_gpu_log *log, const char *file_name, bool is_one_of_several) {
    if (!is_one_of_several)
        return gt_strdup(file_name);
    return log->process->pid == GT_UNKNOWN
               ? gt_format("a process in %s", file_name)
               : gt_format("process %" PRId64 " in %s", log->process->pid, file_name);
}

void gt_log_finish(struct gt_gpu_log *log, const char *name, bool is_cut_short,
                   const char *advice) {
    gt_log_join(log);
    gt_blame_waits(log->trace, log->process, NULL, 0);
    gt_log_count(log, name);
    if (log->untimed_calls)
        gt_note_damaged_events(log->trace, name);
    if (!is_cut_short)
        gt_log_note_gaps(log, name, advice);
}

void gt_note_cut_short(struct gt_trace *trace, const char *name, const char *damage) {
    gt_trace_note(trace, GT_NOTE_INCOMPLETE,
                  "%s %s, so it gives only what it holds; copy or export it again", name,
                  damage ? damage : "is cut short");
}

void gt_note_damaged_events(struct gt_trace *trace, const char *name) {
    gt_trace_note(trace, GT_NOTE_INCOMPLETE,
                  "%s has damaged events, which are left out; copy or export it again", name);
}

void gt_note_whole_graphs(struct gt_trace *trace, const char *name, const char *advice) {
    gt_trace_note(trace, GT_NOTE_INFO,
                  "%s has graphs that were timed whole, so their kernels and the count of "
                  "dispatches are unknown; %s",
                  name, advice);
}

int64_t gt_rank_in_name(const char *path) {
    const char *slash = strrchr(path, '/'), *rank = strcasestr(slash ? slash : path, "rank");
    if (!rank)
        return GT_UNKNOWN;
    rank += strlen("rank");
    rank += *rank == '-' || *rank == '_';
    return isdigit((unsigned char)*rank) ? strtoll(rank, NULL, 10) : GT_UNKNOWN;
}
