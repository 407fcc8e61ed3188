#include "tool/read/native/assemble.h"

#include "shared/base/hash.h"
#include "tool/model/allocations.h"
#include "tool/model/demand.h"
#include "tool/model/implied_stacks.h"
#include "tool/model/namesakes.h"
#include "tool/read/native/intervals.h"
#include "tool/read/native/work.h"

#include <inttypes.h>

struct assembler {
    struct gt_sink sink;
    struct gt_trace *trace;
    size_t first_process;
    bool is_damaged;                   // records of any process may be missing
    GT_VEC(struct gt_note) idle_notes; // of processes with no GPU work

    struct gt_process_info info;
    struct gt_definitions definitions;
    struct gt_work_joiner joiner;
    struct gt_intervals intervals;
    struct gt_map sample_indexes;
    struct gt_memory_events memory_events;

    uint64_t tid;
    uint32_t thread; // GT_NONE until it has an event
    int64_t latest_ns;
    bool is_past_end; // the thread has reached events that are not the capture's
};

static struct assembler *assembler_of(struct gt_sink *sink) {
    return (struct assembler *)sink;
}

static int64_t known_time(uint64_t time_ns) {
    return time_ns && time_ns <= GT_TIME_MAX_NS ? (int64_t)time_ns : GT_UNKNOWN;
}

static void take_run(struct gt_sink *sink, const struct gt_run_info *run) {
    struct gt_trace *trace = assembler_of(sink)->trace;
    if (!trace->command)
        trace->command = gt_trace_text(trace, run->command);
    if (trace->exit_status <= 0 && run->status != GT_UNKNOWN) // any rank's failure wins
        trace->exit_status = run->status;
}

static void take_note(struct gt_sink *sink, enum gt_note_kind kind, const char *text) {
    gt_trace_note(assembler_of(sink)->trace, kind, "%s", text);
    assembler_of(sink)->is_damaged |= kind == GT_NOTE_INCOMPLETE;
}

static void reset_thread(struct assembler *assembler, uint64_t tid) {
    assembler->tid = tid;
    assembler->thread = assembler->joiner.call = GT_NONE;
    assembler->is_past_end = false;
    assembler->latest_ns = GT_MAX(known_time(assembler->info.start_ns), 0);
}

static void begin_process(struct gt_sink *sink, const struct gt_process_info *info) {
    struct assembler *assembler = assembler_of(sink);
    struct gt_trace *trace = assembler->trace;
    struct gt_process *process = gt_trace_add_process(trace);
    process->pid = info->pid || !(info->flags & GT_RECORDING_RECENT)
                       ? (int64_t)gt_clamp_u32(info->pid)
                       : GT_UNKNOWN;
    if (info->rank_from_one)
        process->rank = gt_clamp_u32(info->rank_from_one - 1);
    process->host = gt_trace_text(trace, info->host);
    process->program = gt_trace_text(trace, info->program);
    process->start_ns = known_time(info->start_ns);
    process->end_ns = known_time(info->end_ns);
    if (process->start_ns != GT_UNKNOWN && known_time(info->start_unix_ns) != GT_UNKNOWN)
        process->unix_offset_ns = (int64_t)info->start_unix_ns - process->start_ns;
    process->is_count_only = info->flags & GT_RECORDING_COUNT_ONLY;
    process->counts_late = info->flags & GT_RECORDING_COUNTS_LATE;
    process->is_excerpt = info->flags & GT_RECORDING_EXCERPT;
    process->is_recent = info->flags & GT_RECORDING_RECENT;
    process->goes_on = info->exit_reason == GT_EXIT_REASON_RUNNING;
    process->loss_causes = (uint32_t)info->flags >> GT_RECORDING_CAUSE_SHIFT;
    for (int loss = 0; loss < GT_LOSS_KIND_COUNT; loss++)
        process->losses[loss] = gt_clamp_amount(info->losses[loss]);

    assembler->info = *info;
    assembler->definitions = (struct gt_definitions){.trace = trace, .process = process};
    assembler->joiner = (struct gt_work_joiner){.definitions = &assembler->definitions};
    assembler->intervals = (struct gt_intervals){.definitions = &assembler->definitions};
    reset_thread(assembler, 0);
}

static bool lost_records(const struct assembler *assembler) {
    return assembler->info.losses[GT_LOSS_RECORDS] != 0;
}

static void begin_thread(struct gt_sink *sink, uint64_t tid) {
    struct assembler *assembler = assembler_of(sink);
    bool is_gap = tid == assembler->tid;
    // A capture may begin or end during another thread's wait, which is then no sign of a hang.
    const struct gt_process *process = assembler->definitions.process;
    bool is_capture = process->is_excerpt && !process->is_recent;
    gt_intervals_end_thread(&assembler->intervals, is_gap || lost_records(assembler) || is_capture);
    int64_t latest_ns = assembler->latest_ns;
    reset_thread(assembler, tid);
    if (is_gap)
        assembler->latest_ns = latest_ns;
}

static uint32_t current_thread(struct assembler *assembler) {
    if (assembler->thread == GT_NONE)
        assembler->thread = gt_thread_of_id(&assembler->definitions, assembler->tid);
    return assembler->thread;
}

// An event's first field is its time. An untimed event is placed just after its thread's previous
// one.
static int64_t time_of(struct assembler *assembler, const struct gt_wide_record *wide) {
    if (wide->field_count && known_time(wide->fields[0]) != GT_UNKNOWN)
        assembler->latest_ns = (int64_t)wide->fields[0];
    return assembler->latest_ns;
}

static void take_sample(struct assembler *assembler, const struct gt_wide_record *wide) {
    struct gt_process *process = assembler->definitions.process;
    GT_WIDE_AS(gt_rec_sample, record, wide);
    uint64_t *place = gt_map_at(&assembler->sample_indexes,
                                gt_hash_bytes(&record, offsetof(struct gt_rec_sample, count), 0));
    if (!*place) {
        GT_PUSH(&process->samples,
                (struct gt_sample){
                    .module = record.module,
                    .function = gt_string_of_id(&assembler->definitions, record.function),
                    .reason = gt_string_of_id(&assembler->definitions, record.reason),
                    .offset = gt_clamp_u32(record.offset)});
        *place = process->samples.count;
    }
    process->samples.items[*place - 1].count += gt_clamp_u32(record.count);
}

static void take_host_sample(struct assembler *assembler, const struct gt_wide_record *wide) {
    struct gt_definitions *definitions = &assembler->definitions;
    GT_WIDE_AS(gt_rec_host_sample, record, wide);
    struct gt_host_sample sample = {time_of(assembler, wide),
                                    gt_thread_of_id(definitions, record.tid),
                                    gt_stack_of_id(definitions, record.stack)};
    GT_PUSH(&definitions->process->host_samples, sample);
}

static void take_allocation(struct assembler *assembler, const struct gt_wide_record *wide) {
    struct gt_definitions *definitions = &assembler->definitions;
    GT_WIDE_AS(gt_rec_allocation, record, wide);
    if (record.role >= GT_MEMORY_MISSED || known_time(record.time_ns) == GT_UNKNOWN) {
        definitions->process->lacks_allocations = true;
        return;
    }
    bool is_device = record.kind == GT_MEMORY_DEVICE;
    struct gt_allocation allocation = {
        .start_ns = (int64_t)record.time_ns,
        .size_bytes = gt_clamp_amount(record.size_bytes),
        .kind = is_device ? GT_MEMORY_DEVICE : GT_MEMORY_HOST,
        .role = (enum gt_memory_role)record.role,
        .device = is_device ? gt_device_of_id(definitions, record.device) : GT_NONE,
        .name = gt_string_of_id(definitions, record.name),
        .stack = gt_stack_of_id(definitions, record.stack)};
    GT_PUSH(&assembler->memory_events, (struct gt_memory_event){allocation, record.handle});
}

static void take_bound(struct assembler *assembler, const struct gt_wide_record *wide) {
    struct gt_definitions *definitions = &assembler->definitions;
    GT_WIDE_AS(gt_rec_bound, record, wide);
    if (known_time(record.time_ns) == GT_UNKNOWN || record.duration_ns > GT_DURATION_MAX_NS)
        return;
    struct gt_gpu_bound bound = {(int64_t)record.time_ns, (int64_t)record.duration_ns,
                                 gt_queue_of_id(definitions, record.queue),
                                 gt_clamp_u32(record.commit_count), record.is_exact};
    GT_PUSH(&definitions->process->bounds, bound);
}

// Work shares its call's fate. What closes the capture has the time of its end.
static bool is_overrun(struct assembler *assembler, const struct gt_wide_record *wide) {
    if (wide->type == GT_REC_WORK)
        return assembler->is_past_end;
    if (wide->type < GT_REC_CALL || wide->type == GT_REC_SPAN || wide->type == GT_REC_SAMPLE ||
        wide->type == GT_REC_BOUND)
        return false;
    uint64_t time_ns = (uint64_t)time_of(assembler, wide), end_ns = assembler->info.end_ns;
    GT_WIDE_AS(gt_rec_step, step, wide);
    bool closes = wide->type == GT_REC_CAPTURE || (wide->type == GT_REC_STEP && step.is_end);
    return assembler->is_past_end = end_ns && time_ns >= end_ns + closes;
}

static void take_record(struct gt_sink *sink, const struct gt_wide_record *wide) {
    struct assembler *assembler = assembler_of(sink);
    if (assembler->info.flags & GT_RECORDING_OVERRUN && is_overrun(assembler, wide))
        return;
    if (wide->type == GT_REC_CALL) {
        GT_WIDE_AS(gt_rec_call, call, wide);
        gt_join_call(&assembler->joiner, &call, current_thread(assembler),
                     time_of(assembler, wide));
    } else if (wide->type == GT_REC_WORK) {
        GT_WIDE_AS(gt_rec_work, work, wide);
        gt_join_work(&assembler->joiner, &work, current_thread(assembler), assembler->latest_ns);
    } else if (wide->type == GT_REC_SPAN) {
        GT_WIDE_AS(gt_rec_span, span, wide);
        gt_join_span(&assembler->joiner, &span);
    } else if (wide->type >= GT_REC_WAIT_BEGIN && wide->type <= GT_REC_CAPTURE) {
        gt_intervals_take(&assembler->intervals, wide, current_thread(assembler),
                          time_of(assembler, wide));
    } else if (wide->type == GT_REC_SAMPLE) {
        take_sample(assembler, wide);
    } else if (wide->type == GT_REC_HOST_SAMPLE) {
        take_host_sample(assembler, wide);
    } else if (wide->type == GT_REC_ALLOCATION) {
        take_allocation(assembler, wide);
    } else if (wide->type == GT_REC_BOUND) {
        take_bound(assembler, wide);
    } else {
        gt_definitions_take(&assembler->definitions, wide);
    }
}

static bool has_gpu_work(const struct gt_process *process) {
    bool has_work = process->calls.count || process->waits.count || process->samples.count;
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        has_work |= process->totals[counter] > 0;
    for (int loss = 0; loss < GT_LOSS_KIND_COUNT; loss++)
        has_work |= process->losses[loss] > 0;
    return has_work;
}

// An unseen wait is a guess, which stands only where the run's waits are otherwise unknown.
static void drop_unseen_waits(struct gt_process *process) {
    enum { UNSEEN = GT_WAIT_INFERRED | GT_WAIT_POLLED };
    size_t count = 0;
    GT_EACH (wait, &process->waits)
        if ((wait->flags & UNSEEN) != UNSEEN)
            process->waits.items[count++] = *wait;
    process->waits.count = count;
}

// The kernels in a ring's totals, where the header's counters lack some.
static int64_t count_dropped_kernels(struct assembler *assembler) {
    const struct gt_process *process = assembler->definitions.process;
    if (!process->earlier || !process->counts_late)
        return 0;
    if (process->earlier->run.flags & GT_TOTALS_EARLY)
        gt_trace_note(assembler->trace, GT_NOTE_INCOMPLETE,
                      "the ring dropped some graphs of process %" PRId64
                      " before their times came, so the kernels of their loops are not counted; "
                      "give --keep more",
                      process->pid);
    int64_t count = 0;
    GT_EACH (work, &process->earlier->works)
        if (work->sums.kind == GT_WORK_KERNEL)
            count = gt_clamp_amount((uint64_t)count + work->sums.count);
    return count;
}

// The header's counters are the totals, unless the events show more.
static void set_totals(struct assembler *assembler) {
    struct gt_process *process = assembler->definitions.process;
    const uint64_t *counted = assembler->info.counters;
    if (!(assembler->info.flags & GT_RECORDING_WAITS_UNKNOWN))
        drop_unseen_waits(process);
    gt_process_count_totals(process);
    int64_t *totals = process->totals;
    GT_EACH (wait, &process->waits) {
        if (!(wait->flags & GT_WAIT_UNFINISHED))
            continue;
        totals[GT_SYNCS] -= (wait->flags & GT_WAIT_SYNC) != 0;
        totals[GT_WAITS] -= (wait->flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) != 0;
        totals[GT_WAIT_POINTS]--;
    }
    int64_t dropped_count = count_dropped_kernels(assembler);
    totals[GT_DISPATCHES] += dropped_count;
    int64_t extra_count = GT_MIN(totals[GT_DISPATCHES] - gt_clamp_amount(counted[GT_DISPATCHES]),
                                 assembler->joiner.extra_kernel_count + dropped_count);
    if (extra_count > 0)
        gt_trace_note(assembler->trace, GT_NOTE_INFO,
                      "the GPU ran %s kernel%s that no call of process %" PRId64
                      " declared, as a graph's loops do; they count as dispatches",
                      gt_show_count(extra_count).text, gt_plural(extra_count), process->pid);
    // Each thread may have counted one call that it has not yet recorded.
    int64_t missing_count = gt_clamp_amount(counted[GT_COMMITS]) - totals[GT_COMMITS];
    if (missing_count > (int64_t)process->threads.count && !lost_records(assembler) &&
        !process->is_excerpt && assembler->info.exit_reason != GT_EXIT_REASON_RUNNING)
        gt_trace_note(assembler->trace, GT_NOTE_INCOMPLETE,
                      "the trace lacks %s of the commits that process %" PRId64
                      " counted, so steps and kernels are short; the totals are whole",
                      gt_show_count(missing_count).text, process->pid);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        totals[counter] = GT_MAX(totals[counter], gt_clamp_amount(counted[counter]));
    if (assembler->info.flags & GT_RECORDING_WAITS_UNKNOWN) {
        totals[GT_WAITS] = totals[GT_WAIT_POINTS] = GT_UNKNOWN;
        gt_trace_note(assembler->trace, GT_NOTE_INFO,
                      "waits are unknown: a callback or another thread tells process %" PRId64
                      " that work has completed, in a way that cannot be seen, such as a pipe or "
                      "a spin; a condition variable, semaphore or futex can be",
                      process->pid);
    }
}

// Stopping a busy program always interrupts something. A wait that began within this time of the
// end is not a hang, and work that recent had no time to be collected.
#define IN_FLIGHT_NS INT64_C(1000000000)

static void drop_interrupted_waits(struct gt_process *process) {
    size_t kept = 0;
    GT_EACH (wait, &process->waits)
        if (!(wait->flags & GT_WAIT_UNFINISHED) || wait->duration_ns > IN_FLIGHT_NS)
            process->waits.items[kept++] = *wait;
    process->waits.count = kept;
}

static void expect_no_more_times(struct gt_process *process) {
    GT_EACH (work, &process->works)
        if (!gt_work_is_timed(work))
            process->calls.items[work->call].flags &= ~GT_CALL_GPU_TIMED;
}

// Decides whether a process that never ran its exit hook has a complete trace. It does if it was
// not killed, and has no pending GPU times and no unfinished wait.
static void set_ending(struct assembler *assembler, struct gt_pending_work pending) {
    struct gt_process *process = assembler->definitions.process;
    uint64_t exit_reason = assembler->info.exit_reason;
    bool has_ended = assembler->info.flags & GT_RECORDING_ENDED;
    if (has_ended && exit_reason == GT_EXIT_REASON_RUNNING && process->is_recent)
        expect_no_more_times(process); // it was cut from a live recording, which had more to come
    if (has_ended)
        return;
    if (exit_reason == GT_EXIT_REASON_INTERRUPTED)
        drop_interrupted_waits(process);
    if (exit_reason == GT_EXIT_REASON_INTERRUPTED && pending.count &&
        process->end_ns - pending.first_call_ns <= IN_FLIGHT_NS) {
        gt_trace_note(assembler->trace, GT_NOTE_INFO,
                      "a signal stopped process %" PRId64 " with work in flight, so its last %s "
                      "kernels and copies are counted and not timed",
                      process->pid, gt_show_count(pending.count).text);
        pending.count = 0;
        expect_no_more_times(process);
    }
    process->is_running = exit_reason == GT_EXIT_REASON_RUNNING;
    process->was_cut_short = pending.count || (exit_reason != GT_EXIT_REASON_EXITED &&
                                               exit_reason != GT_EXIT_REASON_INTERRUPTED);
    GT_EACH (wait, &process->waits)
        process->was_cut_short |= (wait->flags & GT_WAIT_UNFINISHED) != 0;
}

static void add_note(struct gt_trace *trace, const struct gt_note *note) {
    gt_trace_note(trace, note->kind, "%s", gt_text_of(trace, note->text));
}

static void end_process(struct gt_sink *sink) {
    struct assembler *assembler = assembler_of(sink);
    struct gt_process *process = assembler->definitions.process;
    begin_thread(sink, ~assembler->tid);
    struct gt_pending_work pending = gt_join_finish(&assembler->joiner);
    gt_intervals_finish(&assembler->intervals);
    gt_map_free(&assembler->sample_indexes);
    gt_process_add_allocations(process, &assembler->memory_events);
    process->lacks_allocations |= lost_records(assembler);
    gt_process_finish(process);
    gt_process_imply_stacks(assembler->trace, process);
    gt_process_drop_pools(process);
    set_totals(assembler);
    set_ending(assembler, pending);
    GT_EACH (note, &assembler->definitions.notes) {
        int64_t status = assembler->trace->exit_status;
        if (note->kind == GT_NOTE_FAILED_CALL) { // programs recover from many
            if (status && status != GT_UNKNOWN)
                add_note(assembler->trace, &(struct gt_note){GT_NOTE_INFO, note->text});
        } else if (has_gpu_work(process) || note->kind == GT_NOTE_INCOMPLETE) {
            add_note(assembler->trace, note);
        } else {
            GT_PUSH(&assembler->idle_notes, *note);
        }
    }
    gt_definitions_finish(&assembler->definitions);
}

struct gt_sink *gt_assembler_new(struct gt_trace *trace) {
    struct assembler *assembler = gt_alloc(1, sizeof *assembler);
    assembler->sink = (struct gt_sink){take_run,     take_note,   begin_process,
                                       begin_thread, take_record, end_process};
    assembler->trace = trace;
    assembler->first_process = trace->processes.count;
    return &assembler->sink;
}

// If no process used the GPU, those with marks or ranges are kept, since those and the notes are
// all there is to show.
void gt_assembler_finish(struct gt_sink *sink) {
    struct assembler *assembler = assembler_of(sink);
    struct gt_trace *trace = assembler->trace;
    struct gt_process **processes = trace->processes.items;
    size_t count = trace->processes.count, kept = assembler->first_process;
    bool any_has_work = false, any_was_cut_short = false;
    for (size_t i = kept; i < count; i++) {
        processes[i]->lacks_allocations |= assembler->is_damaged;
        any_has_work |= has_gpu_work(processes[i]);
        any_was_cut_short |= processes[i]->was_cut_short;
    }
    for (size_t i = kept; i < count; i++) {
        struct gt_process *process = processes[i];
        bool has_marks = process->marks.count || process->ranges.count;
        if (has_gpu_work(process) || (!any_has_work && has_marks))
            processes[kept++] = process;
        else
            gt_process_free(process);
    }
    trace->processes.count = kept;
    gt_trace_tell_namesakes_apart(trace);
    if (!any_has_work) {
        GT_EACH (note, &assembler->idle_notes)
            add_note(trace, note);
        if (any_was_cut_short)
            gt_trace_note(trace, GT_NOTE_INCOMPLETE,
                          "the recording ends before the program had handed the GPU any work");
    }
    GT_VEC_FREE(&assembler->idle_notes);
    GT_VEC_FREE(&assembler->memory_events);
    free(assembler);
}
