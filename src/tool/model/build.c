#include "tool/model/build.h"

#include "tool/model/stacks.h"

#include <string.h>

struct gt_trace *gt_trace_new(void) {
    struct gt_trace *trace = gt_alloc(1, sizeof *trace);
    trace->source = &gt_native_source;
    trace->exit_status = GT_UNKNOWN;
    gt_trace_text(trace, "");
    gt_trace_add_frame(trace, &(struct gt_frame){0});
    return trace;
}

void gt_process_free(struct gt_process *process) {
    GT_VEC_FREE(&process->threads);
    GT_VEC_FREE(&process->devices);
    GT_VEC_FREE(&process->queues);
    GT_VEC_FREE(&process->kernels);
    GT_VEC_FREE(&process->statistics);
    gt_intern_free(&process->work_sites);
    gt_intern_free(&process->call_sites);
    gt_intern_free(&process->range_sites);
    gt_intern_free(&process->demands);
    GT_VEC_FREE(&process->calls);
    GT_VEC_FREE(&process->works);
    GT_VEC_FREE(&process->waits);
    GT_VEC_FREE(&process->ranges);
    GT_VEC_FREE(&process->marks);
    GT_VEC_FREE(&process->captures);
    GT_VEC_FREE(&process->host_samples);
    GT_VEC_FREE(&process->bounds);
    GT_VEC_FREE(&process->pm_samples);
    GT_VEC_FREE(&process->allocations);
    free(process->leads_ns);
    if (process->earlier)
        gt_totals_free(process->earlier);
    free(process->earlier);
    GT_VEC_FREE(&process->instructions);
    GT_VEC_FREE(&process->samples);
    GT_VEC_FREE(&process->source_files);
    free(process);
}

void gt_trace_free(struct gt_trace *trace) {
    if (!trace)
        return;
    GT_EACH (process, &trace->processes)
        gt_process_free(*process);
    GT_VEC_FREE(&trace->processes);
    GT_VEC_FREE(&trace->notes);
    GT_VEC_FREE(&trace->neighbours);
    gt_intern_free(&trace->strings);
    gt_intern_free(&trace->frames);
    GT_VEC_FREE(&trace->stack_facts);
    gt_map_free(&trace->file_of_ending);
    free(trace);
}

gt_str gt_trace_text(struct gt_trace *trace, const char *text) {
    return gt_intern(&trace->strings, text, strlen(text));
}

gt_str gt_trace_text_sized(struct gt_trace *trace, const char *text, size_t size_bytes) {
    return size_bytes ? gt_intern(&trace->strings, text, strnlen(text, size_bytes)) : 0;
}

void gt_trace_note(struct gt_trace *trace, enum gt_note_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = gt_vformat(format, arguments);
    va_end(arguments);
    gt_str text = gt_trace_text(trace, line);
    free(line);
    if (trace->notes.count > GT_NOTE_LIMIT) {
        GT_LAST(&trace->notes)->kind = GT_MAX(GT_LAST(&trace->notes)->kind, kind);
        return;
    }
    GT_EACH (note, &trace->notes)
        if (note->text == text)
            return;
    if (trace->notes.count == GT_NOTE_LIMIT)
        text = gt_trace_text(trace, "there are more warnings, which are left out");
    GT_PUSH(&trace->notes, (struct gt_note){kind, text});
}

struct gt_process *gt_trace_add_process(struct gt_trace *trace) {
    struct gt_process *process = gt_alloc(1, sizeof *process);
    process->pid = process->rank = process->start_ns = process->end_ns = GT_UNKNOWN;
    process->file = GT_NONE;
    process->unix_offset_ns = process->profiler_ns = GT_UNKNOWN;
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        process->totals[counter] = GT_UNKNOWN;
    GT_PUSH(&trace->processes, process);
    return process;
}

void gt_trace_remove_process(struct gt_trace *trace, struct gt_process *process) {
    size_t kept = 0;
    GT_EACH (each, &trace->processes)
        if (*each != process)
            trace->processes.items[kept++] = *each;
    trace->processes.count = kept;
    gt_process_free(process);
}

static uint32_t last_index(size_t count) {
    if (count >= GT_NONE)
        gt_out_of_memory();
    return (uint32_t)count - 1;
}

static uint64_t stored_duration(int64_t duration_ns) {
    return duration_ns < 0 ? 0 : (uint64_t)GT_MIN(duration_ns, GT_DURATION_MAX_NS);
}

uint32_t gt_process_add_kernel(struct gt_process *process, gt_str name, uint32_t device) {
    struct gt_kernel kernel = {.name = name, .device = device};
    for (int fact = 0; fact < GT_FACT_COUNT; fact++)
        kernel.facts[fact] = GT_UNKNOWN;
    GT_PUSH(&process->kernels, kernel);
    return last_index(process->kernels.count);
}

// Most calls are like the one before, which spares the lookup.
static uint32_t call_site_number(struct gt_process *process, const struct gt_call_site *site) {
    const struct gt_call *latest = process->calls.count ? GT_LAST(&process->calls) : NULL;
    return latest && memcmp(gt_site_of_call(process, latest), site, sizeof *site) == 0
               ? latest->site
               : gt_intern(&process->call_sites, site, sizeof *site);
}

uint32_t gt_process_add_call(struct gt_process *process, const struct gt_call_site *site,
                             int64_t start_ns, int64_t duration_ns, unsigned flags) {
    struct gt_call call = {.start_ns = start_ns,
                           .duration_ns = stored_duration(duration_ns),
                           .flags = flags,
                           .site = call_site_number(process, site)};
    GT_PUSH(&process->calls, call);
    return last_index(process->calls.count);
}

uint32_t gt_process_add_work(struct gt_process *process, const struct gt_work_site *site,
                             uint32_t call, int64_t start_ns, int64_t duration_ns) {
    struct gt_work work = {.start_ns = start_ns,
                           .duration_ns = stored_duration(duration_ns),
                           .site = gt_intern(&process->work_sites, site, sizeof *site),
                           .call = call};
    GT_PUSH(&process->works, work);
    return last_index(process->works.count);
}

void gt_process_add_range(struct gt_process *process, struct gt_range range) {
    GT_PUSH(&process->ranges, (struct gt_stored_range){.site = GT_NONE});
    gt_process_set_range(process, GT_LAST(&process->ranges), range);
}

void gt_process_set_range(struct gt_process *process, struct gt_stored_range *stored,
                          struct gt_range range) {
    int64_t duration_ns = (int64_t)stored_duration(range.duration_ns);
    struct gt_range_site site = {range.thread, range.name, range.kind, range.stack,
                                 (uint32_t)(duration_ns / GT_SECOND_NS)};
    stored->start_ns = range.start_ns;
    stored->rest_ns = range.duration_ns == GT_UNKNOWN ? -1 : (int32_t)(duration_ns % GT_SECOND_NS);
    if (stored->site == GT_NONE ||
        memcmp(gt_intern_data(&process->range_sites, stored->site), &site, sizeof site) != 0)
        stored->site = gt_intern(&process->range_sites, &site, sizeof site);
}

void gt_process_count_totals(struct gt_process *process) {
    int64_t *totals = memset(process->totals, 0, sizeof process->totals);
    GT_EACH (work, &process->works)
        totals[GT_DISPATCHES] += gt_site_of_work(process, work)->kind == GT_WORK_KERNEL;
    GT_EACH (call, &process->calls)
        totals[GT_COMMITS] += gt_site_of_call(process, call)->kind == GT_CALL_COMMIT;
    GT_EACH (wait, &process->waits) {
        totals[GT_SYNCS] += (wait->flags & GT_WAIT_SYNC) != 0;
        totals[GT_WAITS] += (wait->flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) != 0;
    }
    totals[GT_WAIT_POINTS] = (int64_t)process->waits.count;
}
