#include "tool/show/timeline/walk.h"

#include "tool/base/map.h"
#include "tool/base/sort.h"

// Trying every lane would take quadratic time where thousands of slices overlap.
enum { SEARCHED_LANES = 32 };

struct lane {
    GT_VEC(int64_t) open_ends_ns; // the outermost first
};

struct track_lanes {
    GT_VEC(struct lane) lanes;
    size_t next_spare; // the lanes that are not searched are used round-robin
};

struct label_run {
    int64_t start_ns, end_ns;
    const struct gt_step *step;
    uint32_t first_work;
    gt_str label;
};

struct gt_walk {
    const struct gt_view *view;
    enum gt_call_placing placing;
    size_t first_work;
    uint32_t *work_order; // by start, counting from first_work
    GT_VEC(struct label_run) label_runs;

    // A cursor for each kind of slice, and the slice that it is at.
    size_t at[GT_SLICE_KIND_COUNT], end[GT_SLICE_KIND_COUNT];
    struct gt_slice heads[GT_SLICE_KIND_COUNT];

    struct gt_map track_numbers; // each plus one
    GT_VEC(struct track_lanes) tracks;
};

static void find_label_runs(struct gt_walk *walk) {
    const struct gt_process *process = walk->view->process;
    struct gt_map open_runs = {0}; // by queue, the run's index plus one
    for (size_t i = 0; i < walk->end[GT_SLICE_WORK]; i++) {
        uint32_t index = (uint32_t)walk->first_work + walk->work_order[i];
        const struct gt_work *work = &process->works.items[index];
        const struct gt_work_site *site = gt_site_of_work(process, work);
        if (!gt_work_is_timed(work) || site->kind == GT_WORK_BATCH ||
            (!site->label && !walk->label_runs.count))
            continue;
        uint64_t *open = gt_map_at(&open_runs, site->queue);
        struct label_run *run = *open ? &walk->label_runs.items[*open - 1] : NULL;
        const struct gt_step *step = gt_step_holding(walk->view->steps, work->call);
        if (!site->label) {
            *open = 0;
        } else if (run && run->label == site->label && run->step == step) {
            run->end_ns = GT_MAX(run->end_ns, gt_work_end_ns(work));
        } else {
            GT_PUSH(&walk->label_runs, (struct label_run){work->start_ns, gt_work_end_ns(work),
                                                          step, index, site->label});
            *open = walk->label_runs.count;
        }
    }
    gt_map_free(&open_runs);
}

static bool fill(struct gt_slice *slice, size_t index, int64_t start_ns, int64_t duration_ns,
                 enum gt_track_kind track, uint32_t owner) {
    slice->index = (uint32_t)index;
    slice->start_ns = start_ns;
    slice->duration_ns = GT_MIN(GT_MAX(duration_ns, 0), GT_DURATION_MAX_NS);
    slice->track = (struct gt_track){track, owner};
    return start_ns != GT_UNKNOWN;
}

static bool read_step(const struct gt_view *view, size_t index, struct gt_slice *slice) {
    const struct gt_step *step = &view->steps->items[index];
    return view->steps->source != GT_STEPS_RUN && step->wall_ns != GT_UNKNOWN &&
           step->start_ns != GT_UNKNOWN && step->end_ns != GT_UNKNOWN &&
           fill(slice, index, step->start_ns, step->end_ns - step->start_ns, GT_TRACK_STEPS,
                GT_NONE);
}

static bool read_work(const struct gt_process *process, size_t index, struct gt_slice *slice) {
    struct gt_work work = gt_raw_work(process, index);
    const struct gt_work_site *site = gt_site_of_work(process, &work);
    return fill(slice, index, work.start_ns, (int64_t)work.duration_ns,
                site->kind == GT_WORK_BATCH ? GT_TRACK_BATCHES : GT_TRACK_WORK, site->queue);
}

// Reads the item at a cursor. Returns false for one that has no place on the timeline.
static bool read_item(const struct gt_walk *walk, size_t at, struct gt_slice *slice) {
    const struct gt_view *view = walk->view;
    const struct gt_process *process = view->process;
    enum gt_track_kind calls_track =
        walk->placing == GT_CALLS_APART ? GT_TRACK_CALLS : GT_TRACK_RANGES;
    switch (slice->kind) {
    case GT_SLICE_STEP:
        return read_step(view, at, slice);
    case GT_SLICE_RANGE: {
        struct gt_range range = gt_range_of(process, &process->ranges.items[at]);
        return fill(slice, at, range.start_ns, range.duration_ns, GT_TRACK_RANGES, range.thread) &&
               range.start_ns < view->end_ns &&
               (range.start_ns >= view->start_ns ||
                range.start_ns + slice->duration_ns > view->start_ns);
    }
    case GT_SLICE_CALL: {
        const struct gt_call *call = &process->calls.items[at];
        return gt_call_is_drawn(call) && fill(slice, at, call->start_ns, (int64_t)call->duration_ns,
                                              calls_track, gt_site_of_call(process, call)->thread);
    }
    case GT_SLICE_WAIT: {
        const struct gt_wait *wait = &process->waits.items[at];
        return gt_wait_is_drawn(wait) &&
               fill(slice, at, wait->start_ns, wait->duration_ns, calls_track, wait->thread);
    }
    case GT_SLICE_LABEL: {
        const struct label_run *run = &walk->label_runs.items[at];
        return fill(slice, run->first_work, run->start_ns, run->end_ns - run->start_ns,
                    GT_TRACK_LABELS,
                    gt_site_of_work(process, &process->works.items[run->first_work])->queue);
    }
    default:
        return read_work(process, walk->first_work + walk->work_order[at], slice);
    }
}

static void seek(struct gt_walk *walk, int kind) {
    walk->heads[kind].kind = kind;
    while (walk->at[kind] < walk->end[kind] && !read_item(walk, walk->at[kind], &walk->heads[kind]))
        walk->at[kind]++;
}

static uint32_t *order_works(const struct gt_process *process, size_t first, size_t count) {
    if (!process->leads_ns)
        return gt_order_by_leading_time(process->works.items + first, count,
                                        sizeof(struct gt_work));
    int64_t *starts_ns = gt_alloc(count, sizeof *starts_ns);
    for (size_t i = 0; i < count; i++)
        starts_ns[i] = gt_raw_work(process, first + i).start_ns;
    uint32_t *order = gt_order_by_leading_time(starts_ns, count, sizeof *starts_ns);
    free(starts_ns);
    return order;
}

struct gt_walk *gt_walk_new(const struct gt_view *view, enum gt_call_placing placing) {
    const struct gt_process *process = view->process;
    struct gt_walk *walk = gt_alloc(1, sizeof *walk);
    *walk = (struct gt_walk){.view = view,
                             .placing = placing,
                             .first_work = gt_first_work(process, view->first_call),
                             .at = {[GT_SLICE_STEP] = view->first_step,
                                    [GT_SLICE_CALL] = view->first_call,
                                    [GT_SLICE_WAIT] = view->first_wait},
                             .end = {[GT_SLICE_STEP] = view->end_step,
                                     [GT_SLICE_RANGE] = process->ranges.count,
                                     [GT_SLICE_CALL] = view->end_call,
                                     [GT_SLICE_WAIT] = view->end_wait}};
    size_t work_count = gt_first_work(process, view->end_call) - walk->first_work;
    if (work_count) {
        walk->end[GT_SLICE_WORK] = work_count;
        walk->work_order = order_works(process, walk->first_work, work_count);
        find_label_runs(walk);
        walk->end[GT_SLICE_LABEL] = walk->label_runs.count;
    }
    for (int kind = 0; kind < GT_SLICE_KIND_COUNT; kind++)
        seek(walk, kind);
    return walk;
}

// Work that happens to lie within other work is not part of it, so only the host's slices nest.
static bool enter(struct lane *lane, struct gt_slice *slice) {
    int64_t end_ns = slice->start_ns + slice->duration_ns;
    while (lane->open_ends_ns.count && *GT_LAST(&lane->open_ends_ns) <= slice->start_ns)
        lane->open_ends_ns.count--;
    if (lane->open_ends_ns.count &&
        (gt_track_is_on_gpu(&slice->track) || *GT_LAST(&lane->open_ends_ns) < end_ns))
        return false;
    slice->depth = (uint32_t)lane->open_ends_ns.count;
    GT_PUSH(&lane->open_ends_ns, end_ns);
    return true;
}

static size_t choose_lane(struct track_lanes *track, struct gt_slice *slice) {
    size_t count = track->lanes.count;
    for (size_t lane = 0; lane < GT_MIN(count, SEARCHED_LANES); lane++)
        if (enter(&track->lanes.items[lane], slice))
            return lane;
    for (size_t tries = 0; count > SEARCHED_LANES && tries < SEARCHED_LANES; tries++) {
        size_t lane = SEARCHED_LANES + track->next_spare++ % (count - SEARCHED_LANES);
        if (enter(&track->lanes.items[lane], slice))
            return lane;
    }
    GT_PUSH(&track->lanes, (struct lane){0});
    enter(GT_LAST(&track->lanes), slice);
    return count;
}

static void place(struct gt_walk *walk, struct gt_slice *slice) {
    uint64_t *number =
        gt_map_at(&walk->track_numbers, (uint64_t)slice->track.kind << 32 | slice->track.owner);
    if (!*number) {
        GT_PUSH(&walk->tracks, (struct track_lanes){0});
        *number = walk->tracks.count;
    }
    slice->track_number = (uint32_t)*number - 1;
    slice->lane = (uint32_t)choose_lane(&walk->tracks.items[slice->track_number], slice);
}

// The host comes before the GPU, so that a launch precedes work that starts in the same instant.
static bool precedes(const struct gt_slice *later_kind, const struct gt_slice *earlier_kind) {
    if (later_kind->start_ns != earlier_kind->start_ns)
        return later_kind->start_ns < earlier_kind->start_ns;
    return !gt_track_is_on_gpu(&later_kind->track) &&
           later_kind->duration_ns > earlier_kind->duration_ns;
}

bool gt_walk_next(struct gt_walk *walk, struct gt_slice *slice) {
    const struct gt_slice *first = NULL;
    for (int kind = 0; kind < GT_SLICE_KIND_COUNT; kind++)
        if (walk->at[kind] < walk->end[kind] && (!first || precedes(&walk->heads[kind], first)))
            first = &walk->heads[kind];
    if (!first)
        return false;
    *slice = *first;
    walk->at[slice->kind]++;
    seek(walk, slice->kind);
    slice->start_ns = gt_timeline_time(walk->view, slice->start_ns);
    place(walk, slice);
    return true;
}

void gt_walk_free(struct gt_walk *walk) {
    GT_EACH (track, &walk->tracks) {
        GT_EACH (lane, &track->lanes)
            GT_VEC_FREE(&lane->open_ends_ns);
        GT_VEC_FREE(&track->lanes);
    }
    GT_VEC_FREE(&walk->tracks);
    GT_VEC_FREE(&walk->label_runs);
    gt_map_free(&walk->track_numbers);
    free(walk->work_order);
    free(walk);
}
