#include "tool/show/tables/tables.h"

#include "tool/model/stacks.h"
#include "tool/show/tables/run_id.h"
#include "tool/show/tables/schema.h"

struct run {
    FILE *out;
    const struct gt_kernel_index *kernel_index;
    const struct gt_view *view;
    const struct gt_trace *trace;
    const struct gt_process *process;
    struct gt_run_id id;
    bool *uses_stack; // for each of the trace's, which other processes share
};

static const char *text_of(const struct run *run, gt_str text) {
    return text ? gt_text_of(run->trace, text) : NULL;
}

static int64_t unless_zero(uint32_t number) {
    return number ? (int64_t)number : GT_UNKNOWN;
}

static struct gt_row event_row(struct run *run, enum gt_slice_kind kind, size_t index,
                               const struct gt_step *step) {
    struct gt_row row = {.run_id = run->id.text,
                         .start_ns = GT_UNKNOWN,
                         .duration_ns = GT_UNKNOWN,
                         .step_index = step ? step - run->view->steps->items : GT_UNKNOWN};
    gt_slice_details_of(run->kernel_index, run->view,
                        &(struct gt_slice){.kind = kind, .index = (uint32_t)index}, &row.details);
    row.details.step = step ? unless_zero(step->number) : GT_UNKNOWN;
    row.details.step_kind = step ? run->view->steps->kinds.items[step->kind].name : NULL;
    gt_stack stack = row.details.stack;
    run->uses_stack[stack] = true;
    row.stack_id = unless_zero(stack);
    row.function = text_of(run, gt_place_of(run->trace, stack)->function);
    row.module = text_of(run, gt_facts_of(run->trace, stack)->module_path);
    return row;
}

static void set_times(const struct run *run, struct gt_row *row, int64_t start_ns,
                      int64_t duration_ns) {
    row->start_ns = start_ns == GT_UNKNOWN ? GT_UNKNOWN : gt_timeline_time(run->view, start_ns);
    row->duration_ns = duration_ns;
}

static void set_span(const struct run *run, struct gt_row *row, int64_t start_ns, int64_t end_ns) {
    bool is_known = start_ns != GT_UNKNOWN && end_ns != GT_UNKNOWN;
    set_times(run, row, start_ns, is_known ? end_ns - start_ns : GT_UNKNOWN);
}

static int64_t tid_of(const struct run *run, uint32_t thread) {
    return thread < run->process->threads.count ? run->process->threads.items[thread].tid
                                                : GT_UNKNOWN;
}

static void set_queue(const struct run *run, struct gt_row *row, char *const *titles,
                      uint32_t queue) {
    const struct gt_process *process = run->process;
    uint32_t device = gt_device_of_queue(process, queue);
    bool has_device = device < process->devices.count;
    row->queue = queue < process->queues.count ? titles[queue] : NULL;
    row->device = has_device ? text_of(run, process->devices.items[device].name) : NULL;
    row->device_index = has_device ? (int64_t)device : GT_UNKNOWN;
    row->device_number = gt_queue_device_number(run->view, queue);
}

static void put_work(struct run *run, char *const *queue_titles) {
    struct gt_batch *batch = gt_batch_open(run->out, "work", gt_work_fields);
    for (size_t i = 0; i < run->process->works.count && !ferror(run->out); i++) {
        const struct gt_work *work = &run->process->works.items[i];
        const struct gt_work_site *site = gt_site_of_work(run->process, work);
        struct gt_row row =
            event_row(run, GT_SLICE_WORK, i, gt_step_holding(run->view->steps, work->call));
        row.name = row.details.full_name ? row.details.full_name : row.details.name;
        row.gpu_ns = GT_UNKNOWN;
        if (gt_work_is_timed(work)) {
            struct gt_work raw = gt_raw_work(run->process, i);
            set_times(run, &row, raw.start_ns, (int64_t)raw.duration_ns);
            row.gpu_ns = (int64_t)work->duration_ns;
        }
        row.is_estimated = gt_work_is_estimated(work);
        set_queue(run, &row, queue_titles, site->queue);
        for (int axis = 0; axis < 3; axis++) {
            row.grid[axis] = unless_zero(site->grid[axis]);
            row.block[axis] = unless_zero(site->block[axis]);
        }
        gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

static void put_calls(struct run *run) {
    struct gt_batch *batch = gt_batch_open(run->out, "calls", gt_call_fields);
    for (size_t i = 0; i < run->process->calls.count && !ferror(run->out); i++) {
        const struct gt_call *call = &run->process->calls.items[i];
        const struct gt_call_site *site = gt_site_of_call(run->process, call);
        if (site->kind == GT_CALL_UNSEEN)
            continue;
        struct gt_row row = event_row(run, GT_SLICE_CALL, i, gt_step_holding(run->view->steps, i));
        if (gt_call_is_drawn(call))
            set_times(run, &row, call->start_ns, (int64_t)call->duration_ns);
        row.thread = tid_of(run, site->thread);
        row.is_replay = call->flags & GT_CALL_GRAPH;
        gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

// A step's waits are those that its counters count, which at a boundary a time cannot tell.
static void put_waits(struct run *run, char *const *queue_titles) {
    struct gt_batch *batch = gt_batch_open(run->out, "waits", gt_wait_fields);
    const struct gt_steps *steps = run->view->steps;
    for (size_t i = 0, next = 0; i < run->process->waits.count; i++) {
        const struct gt_wait *wait = &run->process->waits.items[i];
        while (next < steps->count && steps->items[next].end_wait <= i)
            next++;
        const struct gt_step *step =
            next < steps->count && steps->items[next].first_wait <= i ? &steps->items[next] : NULL;
        struct gt_row row = event_row(run, GT_SLICE_WAIT, i, step);
        set_times(run, &row, wait->start_ns, wait->duration_ns);
        row.thread = tid_of(run, wait->thread);
        set_queue(run, &row, queue_titles, wait->queue);
        gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

static void put_ranges(struct run *run) {
    struct gt_batch *batch = gt_batch_open(run->out, "ranges", gt_range_fields);
    for (size_t i = 0; i < run->process->ranges.count; i++) {
        struct gt_range range = gt_range_of(run->process, &run->process->ranges.items[i]);
        struct gt_row row =
            event_row(run, GT_SLICE_RANGE, i, gt_step_at(run->view->steps, range.start_ns));
        set_times(run, &row, range.start_ns, range.duration_ns);
        row.thread = tid_of(run, range.thread);
        gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

static void put_steps(struct run *run) {
    struct gt_batch *batch = gt_batch_open(run->out, "steps", gt_step_fields);
    const struct gt_steps *steps = run->view->steps;
    for (size_t i = 0; i < steps->count; i++) {
        const struct gt_step *step = &steps->items[i];
        struct gt_row row = event_row(run, GT_SLICE_STEP, i, step);
        set_span(run, &row, step->start_ns, step->end_ns);
        row.phase = gt_phase_name(steps->kinds.items[step->kind].phase);
        row.is_whole = step->is_whole;
        row.is_steady = step->is_steady;
        row.is_timed = step->is_timed;
        row.wall_ns = step->wall_ns;
        row.busy_ns = step->busy_ns;
        row.gpu_bound_ns = step->gpu_bound_ns;
        gt_step_count(run->process, step, row.counters);
        gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

static void put_stacks(struct run *run) {
    static const char *const kinds[GT_FRAME_KIND_COUNT] = {"python", "native", "collection",
                                                           "label"};
    for (gt_stack stack = (gt_stack)gt_stack_count(run->trace); stack-- > 1;)
        run->uses_stack[gt_frame_of(run->trace, stack)->parent] |= run->uses_stack[stack];
    struct gt_batch *batch = gt_batch_open(run->out, "stacks", gt_stack_fields);
    for (gt_stack stack = 1; stack < gt_stack_count(run->trace); stack++) {
        const struct gt_frame *frame = gt_frame_of(run->trace, stack);
        const struct gt_stack_facts *facts = gt_facts_of(run->trace, stack);
        struct gt_row row = {
            .run_id = run->id.text,
            .stack_id = stack,
            .parent_id = unless_zero(frame->parent),
            .depth = facts->depth,
            .details = {.category = frame->kind < GT_FRAME_KIND_COUNT ? kinds[frame->kind] : NULL,
                        .file = text_of(run, frame->file),
                        .line = unless_zero(frame->line)},
            .function = text_of(run, frame->function),
            .module = text_of(run, facts->module_path),
            .module_class = text_of(run, gt_frame_of(run->trace, facts->module)->module_class),
            .is_framework = frame->is_framework,
            .activity = gt_activity_name(facts->activity),
        };
        if (run->uses_stack[stack])
            gt_batch_add(batch, &row);
    }
    gt_batch_close(batch);
}

static void put_tags(const struct run *run, const struct gt_tag *tags, size_t count) {
    struct gt_batch *batch = gt_batch_open(run->out, "tags", gt_tag_fields);
    for (size_t i = 0; i < count; i++)
        gt_batch_add(batch, &(struct gt_row){.run_id = run->id.text, .tag = tags[i]});
    gt_batch_close(batch);
}

// The one that was given the most dispatches; or NULL.
static const struct gt_device *main_device(const struct gt_process_report *result) {
    const struct gt_gpu *most = NULL;
    GT_EACH (gpu, &result->run.gpus)
        most = !most || gpu->dispatches > most->dispatches ? gpu : most;
    uint32_t device = most ? most->device : 0;
    return device < result->process->devices.count ? &result->process->devices.items[device] : NULL;
}

static int64_t unix_time_ns(const struct gt_process *process, int64_t time_ns) {
    int64_t sum_ns;
    bool is_known = time_ns != GT_UNKNOWN && process->unix_offset_ns != GT_UNKNOWN &&
                    !__builtin_add_overflow(time_ns, process->unix_offset_ns, &sum_ns);
    return is_known ? sum_ns : GT_UNKNOWN;
}

static void put_run(const struct run *run, const struct gt_report *report,
                    const struct gt_process_report *result, const char *job_id) {
    const struct gt_process *process = run->process;
    const struct gt_device *device = main_device(result);
    int64_t started_ns = unix_time_ns(process, process->start_ns);
    struct gt_row row = {
        .run_id = run->id.text,
        .job_id = job_id,
        .is_main = result == report->main,
        .host = text_of(run, process->host),
        .pid = process->pid,
        .rank = process->rank,
        .program = text_of(run, process->program),
        .command = text_of(run, run->trace->command),
        .exit_status = run->trace->exit_status,
        .source = run->trace->source->name,
        .api = device && device->api ? gt_api_name(device->api) : NULL,
        .device = device ? text_of(run, device->name) : NULL,
        .started_at_us = started_ns == GT_UNKNOWN ? GT_UNKNOWN : started_ns / 1000,
        .origin_unix_ns = unix_time_ns(process, run->view->origin_ns),
        .is_complete = report->is_complete,
        .timed_dispatches = result->timed_dispatches,
        .kernel_ns = result->kernel_ns,
        .busy_ns = result->busy_ns,
        .bound = gt_bound_name(result->run.verdict.bound),
        .version = GT_VERSION,
    };
    set_span(run, &row, process->start_ns, process->end_ns);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        row.counters[counter] = result->counters[counter];
    struct gt_batch *batch = gt_batch_open(run->out, "runs", gt_run_fields);
    gt_batch_add(batch, &row);
    gt_batch_close(batch);
}

static void put_events(struct run *run) {
    GT_VEC(char *) queue_titles = {0};
    GT_RESERVE(&queue_titles, run->process->queues.count);
    for (uint32_t queue = 0; queue < run->process->queues.count; queue++)
        GT_PUSH(&queue_titles, gt_queue_title(run->view, queue));
    run->uses_stack = gt_alloc(gt_stack_count(run->trace), sizeof *run->uses_stack);
    put_work(run, queue_titles.items);
    put_calls(run);
    put_waits(run, queue_titles.items);
    put_ranges(run);
    put_steps(run);
    put_stacks(run);
    free(run->uses_stack);
    GT_EACH (title, &queue_titles)
        free(*title);
    GT_VEC_FREE(&queue_titles);
}

// A trace with no process has no run, and its tables still have their columns.
static void put_empty_tables(FILE *out) {
    static const struct {
        const char *name;
        const struct gt_field *fields;
    } tables[] = {{"work", gt_work_fields},  {"calls", gt_call_fields},
                  {"waits", gt_wait_fields}, {"ranges", gt_range_fields},
                  {"steps", gt_step_fields}, {"stacks", gt_stack_fields},
                  {"tags", gt_tag_fields},   {"runs", gt_run_fields}};
    for (size_t i = 0; i < GT_COUNT_OF(tables); i++)
        gt_batch_close(gt_batch_open(out, tables[i].name, tables[i].fields));
}

void gt_write_tables(FILE *out, const struct gt_report *report, const struct gt_tag *tags,
                     size_t tag_count) {
    struct gt_timeline timeline;
    struct gt_kernel_index kernel_index;
    gt_timeline_init(&timeline, report);
    gt_kernel_index_init(&kernel_index, report);
    struct gt_run_id job_id = {0};
    for (size_t i = 0; i < timeline.views.count; i++) {
        const struct gt_view *view = &timeline.views.items[i];
        struct run run = {.out = out,
                          .kernel_index = &kernel_index,
                          .view = view,
                          .trace = report->trace,
                          .process = view->process,
                          .id = gt_run_id_of(report->trace, view->process)};
        job_id = i ? job_id : run.id;
        put_events(&run);
        put_tags(&run, tags, tag_count);
        put_run(&run, report, &report->processes.items[i], job_id.text);
    }
    if (!timeline.views.count)
        put_empty_tables(out);
    gt_kernel_index_free(&kernel_index);
    gt_timeline_free(&timeline);
}
