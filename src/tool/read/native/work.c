#include "tool/read/native/work.h"

#include "tool/base/text.h"
#include "tool/model/matmul_kernels.h"

// Clocks disagree by far less. Work that starts this long before its call has a bad timestamp.
#define SKEW_MAX_NS INT64_C(10000000000)

enum { CALL_FLAGS = GT_CALL_HOST_TIMED | GT_CALL_GPU_TIMED | GT_CALL_GRAPH };

// A later release's kinds of work keep the GPU busy, but are neither dispatches nor copies.
static uint32_t work_kind(uint64_t kind) {
    return kind <= GT_WORK_PASS ? (uint32_t)kind : GT_WORK_PASS;
}

void gt_join_call(struct gt_work_joiner *joiner, const struct gt_rec_call *call, uint32_t thread,
                  int64_t time_ns) {
    if (joiner->takes_spans)
        return;
    struct gt_process *process = joiner->definitions->process;
    struct gt_call_site site = {.kind = call->kind <= GT_CALL_UNSEEN ? (uint32_t)call->kind
                                                                     : GT_CALL_TRANSFER,
                                .thread = thread,
                                .name = gt_string_of_id(joiner->definitions, call->name),
                                .stack = gt_stack_of_id(joiner->definitions, call->stack)};
    unsigned flags = call->flags & CALL_FLAGS;
    if ((uint64_t)time_ns != call->time_ns || call->duration_ns > GT_DURATION_MAX_NS)
        flags &= ~GT_CALL_HOST_TIMED;
    int64_t duration_ns = flags & GT_CALL_HOST_TIMED ? (int64_t)call->duration_ns : 0;
    joiner->call = gt_process_add_call(process, &site, time_ns, duration_ns, flags);
    joiner->stack = site.stack;
    joiner->queue = gt_queue_of_id(joiner->definitions, call->queue);
    GT_LAST(&process->calls)->first_work = (uint32_t)process->works.count;
    if (call->correlation_id)
        gt_correlations_add(&joiner->correlations, call->correlation_id, joiner->call);
    else
        joiner->has_untimed_commits |= call->kind == GT_CALL_COMMIT;
}

static void set_subject(struct gt_definitions *definitions, struct gt_work_site *site,
                        uint64_t subject) {
    bool is_kernel = site->kind == GT_WORK_KERNEL;
    site->kernel = is_kernel ? gt_kernel_of_id(definitions, subject) : GT_NONE;
    site->name = is_kernel ? 0 : gt_string_of_id(definitions, subject);
}

static void set_shape(struct gt_work_site *site, const struct gt_rec_shape *shape) {
    for (int axis = 0; axis < 3; axis++) {
        if (shape->grid[axis])
            site->grid[axis] = gt_clamp_u32(shape->grid[axis]);
        if (shape->block[axis])
            site->block[axis] = gt_clamp_u32(shape->block[axis]);
    }
    if (shape->dynamic_shared_bytes || shape->block[0])
        site->dynamic_shared_bytes = gt_clamp_u32(shape->dynamic_shared_bytes);
}

void gt_join_work(struct gt_work_joiner *joiner, const struct gt_rec_work *work, uint32_t thread,
                  int64_t time_ns) {
    if (joiner->takes_spans)
        return;
    if (joiner->call == GT_NONE)
        gt_join_call(joiner, &(struct gt_rec_call){.kind = GT_CALL_UNSEEN}, thread, time_ns);
    struct gt_work_site site = {.kind = work_kind(work->kind),
                                .label = gt_string_of_id(joiner->definitions, work->label),
                                .queue = joiner->queue,
                                .size_bytes = gt_clamp_amount(work->size_bytes)};
    set_subject(joiner->definitions, &site, work->subject);
    const struct gt_launch_form *form = gt_form_of_kernel_id(joiner->definitions, work->subject);
    set_shape(&site, form ? &form->shape : &work->shape);
    site.stack =
        gt_stack_of_id(joiner->definitions, form && form->stack ? form->stack : work->stack);
    site.stack = site.stack ? site.stack : joiner->stack;
    struct gt_process *process = joiner->definitions->process;
    if (work->bound_bytes)
        gt_site_set_bindings(process, &site, work->bound_bytes);
    gt_process_add_work(process, &site, joiner->call, GT_UNKNOWN, 0);
    GT_LAST(&process->works)->estimate = work->estimate & (GT_ESTIMATE_SHARE | GT_ESTIMATE_LATE);
    if (work->matmul)
        GT_PUSH(&joiner->matmul_works, (struct gt_matmul_work){work->matmul, work->matmul_part,
                                                               (uint32_t)process->works.count - 1,
                                                               GT_LAST(&process->works)->site});
}

static size_t declared_end(const struct gt_work_joiner *joiner, uint32_t call) {
    const struct gt_process *process = joiner->definitions->process;
    return call + 1 < process->calls.count ? process->calls.items[call + 1].first_work
                                           : joiner->declared_count;
}

static uint32_t find_work(struct gt_work_joiner *joiner, const struct gt_rec_span *span,
                          uint32_t call) {
    struct gt_process *process = joiner->definitions->process;
    struct gt_match_query query = {.call = call,
                                   .first_work = process->calls.items[call].first_work,
                                   .end_work = declared_end(joiner, call),
                                   .kind = work_kind(span->kind)};
    if (span->position) {
        if (span->position > query.end_work - query.first_work)
            return GT_NONE;
        size_t index = query.first_work + span->position - 1;
        return gt_work_has_span(&process->works.items[index]) ? GT_NONE : (uint32_t)index;
    }
    if (span->subject) {
        struct gt_work_site site = {.kind = query.kind};
        set_subject(joiner->definitions, &site, span->subject);
        query.name = gt_name_of_site(process, &site);
    }
    return gt_matcher_find(&joiner->matcher, process, &query);
}

static bool find_times(struct gt_work_joiner *joiner, const struct gt_rec_span *span, uint32_t call,
                       int64_t *start_ns, int64_t *duration_ns) {
    const struct gt_process *process = joiner->definitions->process;
    int64_t near_ns = call != GT_NONE ? process->calls.items[call].start_ns
                                      : GT_MAX(joiner->latest_span_ns, process->start_ns);
    if (!span->start || span->duration > INT64_MAX)
        return false;
    if (span->clock) {
        struct gt_clock *clock = gt_clock_of_id(joiner->definitions, span->clock);
        if (!clock || !gt_clock_convert(clock, span->start, span->duration, GT_MAX(near_ns, 0),
                                        start_ns, duration_ns))
            return false;
    } else {
        *start_ns = (int64_t)span->start;
        *duration_ns = (int64_t)span->duration;
    }
    int64_t earliest_ns = GT_MAX(call != GT_NONE ? near_ns : process->start_ns, 0) - SKEW_MAX_NS;
    if (*start_ns < earliest_ns || *start_ns > GT_TIME_MAX_NS || *duration_ns < 0 ||
        *duration_ns > GT_DURATION_MAX_NS ||
        (near_ns > 0 && *start_ns - near_ns > GT_DURATION_MAX_NS))
        return false;
    joiner->latest_span_ns = *start_ns;
    return true;
}

static void apply_span(struct gt_definitions *definitions, struct gt_work_site *site,
                       const struct gt_rec_span *span) {
    bool changes_kind = span->kind && work_kind(span->kind) != site->kind;
    if (changes_kind)
        site->kind = work_kind(span->kind);
    if (changes_kind || span->subject || (site->kind == GT_WORK_KERNEL && site->kernel == GT_NONE))
        set_subject(definitions, site, span->subject);
    if (span->queue)
        site->queue = gt_queue_of_id(definitions, span->queue);
    if (span->size_bytes)
        site->size_bytes = gt_clamp_amount(span->size_bytes);
    set_shape(site, &span->shape);
}

static void add_extra_work(struct gt_work_joiner *joiner, const struct gt_rec_span *span,
                           uint32_t call, int64_t start_ns, int64_t duration_ns) {
    struct gt_process *process = joiner->definitions->process;
    struct gt_work_site site = {.kernel = GT_NONE, .queue = GT_NONE};
    if (call != GT_NONE && process->calls.items[call].first_work < declared_end(joiner, call)) {
        const struct gt_work *first = &process->works.items[process->calls.items[call].first_work];
        site.queue = gt_site_of_work(process, first)->queue;
    }
    if (call != GT_NONE)
        site.stack = gt_site_of_call(process, &process->calls.items[call])->stack;
    apply_span(joiner->definitions, &site, span);
    joiner->extra_kernel_count += site.kind == GT_WORK_KERNEL;
    if (call != GT_NONE || start_ns != GT_UNKNOWN) // with neither, it cannot be ordered
        gt_process_add_work(process, &site, call, start_ns, duration_ns);
}

// In a graph that was instantiated before CUPTI started, a copy node may be reported as a kernel of
// the driver's, such as memcpy32_post. It is no dispatch.
static bool is_named_as_copy(struct gt_definitions *definitions, const struct gt_rec_span *span) {
    if (span->kind != GT_WORK_KERNEL || !span->subject)
        return false;
    uint32_t kernel = gt_kernel_of_id(definitions, span->subject);
    gt_str name = definitions->process->kernels.items[kernel].name;
    return gt_text_starts_with(gt_text_of(definitions->trace, name), "memcpy");
}

void gt_join_span(struct gt_work_joiner *joiner, const struct gt_rec_span *span) {
    struct gt_process *process = joiner->definitions->process;
    if (!joiner->takes_spans)
        joiner->declared_count = process->works.count;
    joiner->takes_spans = true;
    uint32_t call = gt_correlations_find(&joiner->correlations, span->correlation_id);
    // A span with an unknown correlation id was issued before the capture, or while timing was
    // being switched on. Its work is counted already, so it is dropped.
    if (call == GT_NONE && span->correlation_id &&
        (process->is_excerpt || joiner->has_untimed_commits))
        return;
    int64_t start_ns, duration_ns;
    if (!find_times(joiner, span, call, &start_ns, &duration_ns)) {
        process->losses[GT_LOSS_BAD_TIMES]++;
        start_ns = GT_UNKNOWN;
        duration_ns = GT_WORK_BAD_SPAN;
    }
    uint32_t index = call == GT_NONE ? GT_NONE : find_work(joiner, span, call);
    static const struct gt_rec_span as_copy = {.kind = GT_WORK_COPY};
    if (index == GT_NONE && call != GT_NONE && is_named_as_copy(joiner->definitions, span)) {
        index = find_work(joiner, &as_copy, call);
        span = index == GT_NONE ? span : &as_copy;
    }
    if (index == GT_NONE) {
        add_extra_work(joiner, span, call, start_ns, duration_ns);
        return;
    }
    struct gt_work *work = &process->works.items[index];
    const struct gt_work_site *declared = gt_site_of_work(process, work);
    struct gt_work_site site = *declared;
    apply_span(joiner->definitions, &site, span);
    if (memcmp(&site, declared, sizeof site) != 0)
        work->site = gt_intern(&process->work_sites, &site, sizeof site);
    work->start_ns = start_ns;
    work->duration_ns = (uint64_t)duration_ns;
}

// A group is defined before the one that names it, so ids fall along the list.
static void list_groups(const struct gt_definitions *definitions, uint64_t id,
                        struct gt_matmuls *groups) {
    groups->count = 0;
    for (const struct gt_rec_matmul *group; (group = gt_matmul_of_id(definitions, id));
         id = group->next_group < id ? group->next_group : 0)
        GT_PUSH(groups, *group);
}

// Spans are matched by name, so in a graph's parallel branches two launches may swap theirs.
static bool has_other_span(const struct gt_process *process, const struct gt_matmul_work *each) {
    const struct gt_work_site *declared = gt_intern_data(&process->work_sites, each->declared_site);
    const struct gt_work_site *site = gt_site_of_work(process, &process->works.items[each->work]);
    return declared->grid[0] && memcmp(declared->grid, site->grid, sizeof site->grid) != 0;
}

// A call whose first kernel is not in the trace is left unknown.
static void give_matmuls(struct gt_work_joiner *joiner) {
    struct gt_definitions *definitions = joiner->definitions;
    struct gt_matmuls groups = {0};
    struct gt_launched works = {0};
    bool is_doubtful = false;
    GT_EACH (each, &joiner->matmul_works) {
        is_doubtful |= has_other_span(definitions->process, each);
        GT_PUSH(&works, &definitions->process->works.items[each->work]);
        if (each != GT_LAST(&joiner->matmul_works) && each[1].matmul == each->matmul &&
            each[1].part == each->part + 1)
            continue;
        list_groups(definitions, each->matmul, &groups);
        if (groups.count && each->part <= works.count && !is_doubtful)
            gt_give_matmul(definitions->trace, definitions->process, &groups, &works);
        works.count = 0;
        is_doubtful = false;
    }
    GT_VEC_FREE(&groups);
    GT_VEC_FREE(&works);
    GT_VEC_FREE(&joiner->matmul_works);
}

struct gt_pending_work gt_join_finish(struct gt_work_joiner *joiner) {
    struct gt_process *process = joiner->definitions->process;
    gt_correlations_free(&joiner->correlations);
    gt_matcher_free(&joiner->matcher);
    struct gt_pending_work pending = {.first_call_ns = INT64_MAX};
    // A call that was timed as a whole has no pending kernel times. Such whole-call spans are at
    // the end of the work table.
    bool *is_covered = gt_alloc(process->calls.count, sizeof *is_covered);
    for (size_t i = process->works.count; i-- > 0;) {
        struct gt_work *work = &process->works.items[i];
        if (work->call == GT_NONE)
            continue;
        const struct gt_call *call = &process->calls.items[work->call];
        if (gt_work_is_timed(work)) {
            is_covered[work->call] |= gt_site_of_work(process, work)->kind >= GT_WORK_BATCH;
        } else if (gt_work_has_span(work)) {
            work->duration_ns = 0;
        } else if (call->flags & GT_CALL_GPU_TIMED && !is_covered[work->call]) {
            pending.count++;
            pending.first_call_ns = GT_MIN(pending.first_call_ns, call->start_ns);
        }
    }
    free(is_covered);
    give_matmuls(joiner);
    return pending;
}
