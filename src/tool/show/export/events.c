#include "tool/show/export/events.h"

#include "tool/base/terminal.h"
#include "tool/show/export/backlog.h"

#include <inttypes.h>
#include <math.h>

enum { SLICES_BETWEEN_CHECKS = 1 << 14, BACKLOG_COUNTER = GT_WAIT_POINTS };

struct open_lane {
    struct gt_event_lane declared;
    GT_VEC(int64_t) open_ends_ns;
};

struct emitter {
    FILE *out;
    const struct gt_event_sink *sink;
    void *writer;
    struct gt_kernel_index kernel_index;
    struct gt_map used_pids;
    uint64_t last_id;
    struct gt_export_counts counts;
    GT_VEC(struct gt_event_flow) flows;

    // For the process being written.
    const struct gt_view *view;
    uint64_t flow_base;
    struct gt_map lane_indexes; // by track and lane, each plus one
    struct gt_map used_tids;
    GT_VEC(struct open_lane) lanes;
    struct gt_event_counter counters[BACKLOG_COUNTER + 1];
    struct gt_backlog backlog;
};

// Ranks on different machines may share a pid, and a viewer would merge them.
static void declare_process(struct emitter *emitter) {
    const struct gt_process *process = emitter->view->process;
    int64_t pid = process->pid > 0 && process->pid < INT32_MAX / 2 ? process->pid : 1;
    while (gt_map_find(&emitter->used_pids, (uint64_t)pid))
        pid++;
    gt_map_at(&emitter->used_pids, (uint64_t)pid);
    char *title = gt_process_title(emitter->view);
    char *name = pid == process->pid || process->pid == GT_UNKNOWN
                     ? gt_strdup(title)
                     : gt_format("%s (pid %" PRId64 ")", title, process->pid);
    emitter->sink->process(emitter->writer,
                           &(struct gt_event_process){++emitter->last_id, (int32_t)pid, name});
    free(name);
    free(title);
}

static char *name_of_track(const struct gt_view *view, const struct gt_track *track) {
    if (track->kind == GT_TRACK_STEPS)
        return gt_strdup("steps");
    if (!gt_track_is_on_gpu(track))
        return gt_thread_title(view, track->owner);
    char *device = gt_queue_device_title(view, track->owner);
    char *queue = gt_queue_title(view, track->owner);
    char *name = gt_format("%s: %s%s", *device ? device : "GPU", queue,
                           track->kind == GT_TRACK_LABELS    ? " labels"
                           : track->kind == GT_TRACK_BATCHES ? " batches"
                                                             : "");
    free(queue);
    free(device);
    return name;
}

// Steps, then threads, then queues; an owner's tracks and lanes stay together.
static int32_t rank_of(const struct gt_slice *slice) {
    uint32_t group = gt_track_is_on_gpu(&slice->track) ? 2 : slice->track.kind != GT_TRACK_STEPS;
    return (int32_t)(group << 28 | GT_MIN(slice->track.owner, 0x3fffU) << 14 |
                     (uint32_t)slice->track.kind << 11 | GT_MIN(slice->lane, 0x7ffU));
}

static int64_t claim_tid(struct emitter *emitter, const struct gt_slice *slice) {
    const struct gt_process *process = emitter->view->process;
    if (slice->track.kind != GT_TRACK_RANGES || slice->lane ||
        slice->track.owner >= process->threads.count)
        return GT_UNKNOWN;
    int64_t tid = process->threads.items[slice->track.owner].tid;
    if (tid <= 0 || tid >= INT32_MAX / 2 || gt_map_find(&emitter->used_tids, (uint64_t)tid))
        return GT_UNKNOWN;
    gt_map_at(&emitter->used_tids, (uint64_t)tid);
    return tid;
}

static struct open_lane *lane_of(struct emitter *emitter, const struct gt_slice *slice) {
    uint64_t *place =
        gt_map_at(&emitter->lane_indexes, (uint64_t)slice->track_number << 32 | slice->lane);
    if (!*place) {
        char *name = name_of_track(emitter->view, &slice->track);
        struct gt_event_lane lane = {++emitter->last_id, claim_tid(emitter, slice), rank_of(slice),
                                     name};
        emitter->sink->lane(emitter->writer, &lane);
        free(name);
        lane.name = NULL;
        GT_PUSH(&emitter->lanes, (struct open_lane){.declared = lane});
        *place = emitter->lanes.count;
    }
    return &emitter->lanes.items[*place - 1];
}

static void close_slices(struct emitter *emitter, struct open_lane *lane, size_t depth) {
    for (; lane->open_ends_ns.count > depth; lane->open_ends_ns.count--)
        if (emitter->sink->end)
            emitter->sink->end(emitter->writer, &lane->declared, *GT_LAST(&lane->open_ends_ns));
}

static void set_counter(struct emitter *emitter, size_t which, int64_t time_ns, int64_t value) {
    static const char *const names[] = {"dispatches per step", "commits per step", "syncs per step",
                                        "waits per step", "work queued or running"};
    _Static_assert(GT_COUNT_OF(names) == BACKLOG_COUNTER + 1, "a name for each counter");
    struct gt_event_counter *counter = &emitter->counters[which];
    if (!counter->id) {
        *counter = (struct gt_event_counter){++emitter->last_id, (int32_t)(3 << 28 | which),
                                             names[which], GT_UNIT_COUNT};
        if (emitter->sink->counter)
            emitter->sink->counter(emitter->writer, counter);
    }
    emitter->sink->value(emitter->writer, counter, time_ns, (double)value);
}

static void emit_series(struct emitter *emitter, size_t index) {
    const struct gt_view *view = emitter->view;
    const struct gt_series *series = &view->series[index];
    struct gt_point_range range = gt_points_in_view(view, series);
    struct gt_event_counter counter = {++emitter->last_id, (int32_t)(4 << 28 | index), series->name,
                                       series->unit};
    if (range.first < range.end && emitter->sink->counter)
        emitter->sink->counter(emitter->writer, &counter);
    for (size_t i = range.first; i < range.end && !ferror(emitter->out); i++) {
        const struct gt_point *point = &series->points.items[i];
        emitter->sink->value(emitter->writer, &counter,
                             gt_timeline_time(view, GT_MAX(point->time_ns, view->start_ns)),
                             isnan(point->value) ? 0 : point->value); // the formats have no gaps
    }
}

static void count_step(struct emitter *emitter, const struct gt_slice *slice) {
    int64_t counters[GT_COUNTER_COUNT];
    gt_step_count(emitter->view->process, &emitter->view->steps->items[slice->index], counters);
    for (size_t counter = 0; counter < BACKLOG_COUNTER; counter++)
        if (counters[counter] != GT_UNKNOWN)
            set_counter(emitter, counter, slice->start_ns, counters[counter]);
}

static void retire_work(struct emitter *emitter, int64_t until_ns) {
    for (int64_t time_ns; gt_backlog_retire(&emitter->backlog, until_ns, &time_ns);)
        set_counter(emitter, BACKLOG_COUNTER, time_ns, emitter->backlog.count);
}

static void add_flow(struct emitter *emitter, size_t index, bool at_launch) {
    const struct gt_process *process = emitter->view->process;
    const struct gt_work *work = &process->works.items[index];
    const struct gt_call *call = &process->calls.items[work->call];
    if (gt_work_is_timed(work) && gt_call_is_drawn(call))
        GT_PUSH(&emitter->flows,
                (struct gt_event_flow){
                    emitter->flow_base + index,
                    at_launch == (call->start_ns <= gt_raw_work(process, index).start_ns)});
}

static void find_flows(struct emitter *emitter, const struct gt_slice *slice) {
    const struct gt_process *process = emitter->view->process;
    emitter->flows.count = 0;
    if (slice->kind == GT_SLICE_WORK)
        add_flow(emitter, slice->index, false);
    if (slice->kind == GT_SLICE_CALL)
        for (size_t work = gt_first_work(process, slice->index);
             work < gt_first_work(process, slice->index + 1); work++)
            add_flow(emitter, work, true);
}

static void add_arguments(struct gt_event_slice *event, const struct gt_slice_details *details) {
    const struct gt_event_argument all[] = {
        {"kernel", details->full_name, GT_UNKNOWN},
        {"label", details->label, GT_UNKNOWN},
        {"grid", details->grid, GT_UNKNOWN},
        {"block", details->block, GT_UNKNOWN},
        {"dynamic_shared_bytes", NULL, details->dynamic_shared_bytes},
        {"size_bytes", NULL, details->size_bytes},
        {"state", details->state, GT_UNKNOWN},
        {"caller", details->caller, GT_UNKNOWN},
        {"file", details->file, GT_UNKNOWN},
        {"line", NULL, details->line},
        {"step", NULL, details->step},
        {"step_kind", details->step_kind, GT_UNKNOWN},
        {"launch", NULL, details->launch},
        {"work_count", NULL, details->work_count},
    };
    _Static_assert(sizeof all <= sizeof event->arguments, "all of them fit");
    for (size_t i = 0; i < GT_COUNT_OF(all); i++)
        if (all[i].text || all[i].number != GT_UNKNOWN)
            event->arguments[event->argument_count++] = all[i];
}

static void emit_slice(struct emitter *emitter, const struct gt_slice *slice) {
    struct open_lane *lane = lane_of(emitter, slice);
    close_slices(emitter, lane, slice->depth);
    GT_PUSH(&lane->open_ends_ns, slice->start_ns + slice->duration_ns);

    struct gt_slice_details details;
    gt_slice_details_of(&emitter->kernel_index, emitter->view, slice, &details);
    find_flows(emitter, slice);
    struct gt_event_slice event = {.slice = slice,
                                   .lane = &lane->declared,
                                   .category = details.category,
                                   .name = details.name,
                                   .flows = emitter->flows.items,
                                   .flow_count = emitter->flows.count};
    add_arguments(&event, &details);
    emitter->sink->begin(emitter->writer, &event);

    retire_work(emitter, slice->start_ns);
    if (gt_backlog_admit(&emitter->backlog, emitter->view, slice))
        set_counter(emitter, BACKLOG_COUNTER, slice->start_ns, emitter->backlog.count);
    if (slice->kind == GT_SLICE_STEP)
        count_step(emitter, slice);
    else if (slice->kind != GT_SLICE_LABEL)
        emitter->counts.written++;
}

static void finish_process(struct emitter *emitter) {
    retire_work(emitter, INT64_MAX);
    GT_EACH (lane, &emitter->lanes) {
        close_slices(emitter, lane, 0);
        GT_VEC_FREE(&lane->open_ends_ns);
    }
    GT_VEC_FREE(&emitter->lanes);
    gt_map_free(&emitter->lane_indexes);
    gt_map_free(&emitter->used_tids);
    gt_backlog_free(&emitter->backlog);
    for (size_t i = 0; i < GT_COUNT_OF(emitter->counters); i++)
        emitter->counters[i].id = 0;
}

static void emit_process(struct emitter *emitter, const struct gt_view *view) {
    const struct gt_process *process = view->process;
    emitter->view = view;
    declare_process(emitter);
    struct gt_walk *walk = gt_walk_new(view, GT_CALLS_INSIDE_RANGES);
    struct gt_slice slice;
    for (size_t done = 0; gt_walk_next(walk, &slice); done++) {
        emit_slice(emitter, &slice);
        if (done % SLICES_BETWEEN_CHECKS == 0 && ferror(emitter->out))
            break;
        if (slice.kind == GT_SLICE_WORK && done % 1024 < 2)
            gt_progress("exporting", slice.index, process->works.count);
    }
    gt_walk_free(walk);
    finish_process(emitter);
    for (size_t i = 0; i < view->series_count; i++)
        emit_series(emitter, i);
    emitter->flow_base += process->works.count;
    for (size_t work = gt_first_work(process, view->first_call);
         work < gt_first_work(process, view->end_call); work++)
        emitter->counts.untimed += !gt_work_is_timed(&process->works.items[work]);
}

struct gt_export_counts gt_emit_events(FILE *out, const struct gt_report *report,
                                       const struct gt_event_sink *sink, void *writer) {
    struct emitter emitter = {.out = out, .sink = sink, .writer = writer, .flow_base = 1};
    struct gt_timeline timeline;
    gt_timeline_init(&timeline, report);
    gt_kernel_index_init(&emitter.kernel_index, report);
    GT_EACH (view, &timeline.views)
        emit_process(&emitter, view);
    gt_progress_end();
    gt_kernel_index_free(&emitter.kernel_index);
    gt_map_free(&emitter.used_pids);
    GT_VEC_FREE(&emitter.flows);
    gt_timeline_free(&timeline);
    return emitter.counts;
}
