#include "guest/probes/metal/commits.h"

#include "guest/probes/common/shapes.h"
#include "guest/probes/metal/contents.h"
#include "guest/probes/metal/encoder_times.h"
#include "guest/probes/metal/gputrace.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/objects.h"
#include "guest/recorder/completions.h"
#include "shared/metal/names.h"

#include <pthread.h>
#include <unistd.h>

enum { TIMEOUT_NS = 1000000000 }; // for work that is still running at the end

static _Atomic uint64_t last_correlation_id, pending_count;

enum detail {
    COUNTED,
    BOUNDED, // between captures: only how long the GPU took
    TIMED,
};

struct commit {
    enum detail detail;
    uint32_t queue;
    uint64_t start_ns;       // unless it is only counted; a bound finds its call by this
    uint64_t correlation_id; // once its spans are sure to come
};

struct completion { // laid out as an Objective-C block
    struct gt_block head;
    struct commit commit;
    uint32_t name;
    bool has_dispatches;
    struct gt_metal_passes passes;
    uint8_t ticket;
};

static uint64_t nanoseconds(double seconds) {
    return seconds > 0 ? (uint64_t)(seconds * 1e9 + 0.5) : 0;
}

// `buffer`, or in Metal 4 the commit's feedback, has times on the mach clock, which is the host's.
static void record_batch(const struct completion *completion, id buffer) {
    uint64_t start_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_START));
    uint64_t end_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_END));
    struct gt_rec_span span = {.correlation_id = completion->commit.correlation_id,
                               .start = start_ns,
                               .duration = end_ns - start_ns,
                               .kind = GT_WORK_BATCH,
                               .subject = completion->name,
                               .queue = completion->commit.queue};
    if (start_ns && end_ns >= start_ns)
        gt_emit(GT_REC_SPAN, &span, GT_FIELDS_THROUGH(struct gt_rec_span, queue));
    else if (start_ns || end_ns)
        gt_count_loss(GT_LOSS_BAD_TIMES, 1);
    else if (completion->has_dispatches) // both are 0 too where the GPU had nothing to do
        gt_note(GT_NOTE_NO_TIMES, "Metal gave no times for a command buffer; it may have failed, "
                                  "or the GPU may be a virtual machine's");
}

// A queue's buffers may overlap, so each is charged only from the end of the one before.
static void record_bound(const struct completion *completion, id buffer) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t latest_queue, latest_start_ns, latest_end_ns;
    const struct commit *commit = &completion->commit;
    uint64_t start_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_START));
    uint64_t end_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_END));
    if (start_ns ? end_ns < start_ns : end_ns || completion->has_dispatches)
        return;
    pthread_mutex_lock(&lock);
    bool overlaps =
        commit->queue == latest_queue && start_ns >= latest_start_ns && start_ns < latest_end_ns;
    uint64_t from_ns = overlaps ? latest_end_ns : start_ns;
    latest_queue = commit->queue;
    latest_start_ns = start_ns;
    latest_end_ns = end_ns = end_ns > from_ns ? end_ns : from_ns;
    pthread_mutex_unlock(&lock);
    struct gt_rec_bound bound = {commit->start_ns, end_ns - from_ns, commit->queue, 1, true};
    GT_EMIT(GT_REC_BOUND, &bound);
}

// On one of Metal's threads.
static void completed(struct completion *completion, id buffer) {
    const struct commit *commit = &completion->commit;
    gt_metal_depth++;
    (commit->detail == BOUNDED ? record_bound : record_batch)(completion, buffer);
    gt_metal_passes_record(&completion->passes, commit->correlation_id, commit->queue);
    gt_metal_passes_release(&completion->passes);
    gt_times_ticket_return(completion->ticket);
    pending_count--;
    gt_metal_depth--;
}

static uint64_t dispatch_count_of(const struct gt_metal_contents *contents) {
    return contents ? contents->count + contents->unstored_count : 0;
}

static uint64_t dispatch_count_in(const id *buffers, size_t count) {
    uint64_t dispatch_count = 0;
    for (size_t i = 0; i < count; i++)
        dispatch_count += dispatch_count_of(gt_metal_contents_of_buffer(buffers[i]));
    return dispatch_count;
}

static uint32_t name_of(id buffer) {
    uint32_t label = gt_metal_text_id(buffer, GT_SEL_LABEL);
    return label ? label : gt_string(GT_UNLABELLED_BATCH);
}

static enum detail wanted_detail(void) {
    return gt_wants(GT_WANT_TIMES) ? TIMED : gt_wants_bounds() ? BOUNDED : COUNTED;
}

static struct commit begin_commit(uint32_t queue, enum detail detail) {
    return (struct commit){detail, queue, .start_ns = detail == COUNTED ? 0 : gt_now_ns()};
}

// One that gets no handler has no bound.
static struct commit begin_unwatched(uint32_t queue) {
    return begin_commit(queue, gt_wants(GT_WANT_TIMES) ? TIMED : COUNTED);
}

// A block to hand to Metal, which must call it once. `buffer` gives it its name.
static struct completion new_completion(struct commit *commit, id buffer, bool has_dispatches) {
    static const struct gt_block_descriptor descriptor = {0, sizeof(struct completion)};
    pending_count++;
    if (commit->detail == TIMED)
        commit->correlation_id = ++last_correlation_id;
    return (struct completion){{_NSConcreteStackBlock, 0, 0, (IMP)completed, &descriptor},
                               *commit,
                               commit->detail == TIMED ? name_of(buffer) : 0,
                               has_dispatches,
                               .ticket = gt_times_ticket_take()};
}

static void add_handler(struct commit *commit, id buffer, struct gt_metal_contents *contents) {
    // Adding a handler to a committed buffer aborts; a second commit should fail on its own terms.
    if (commit->detail == COUNTED || !gt_objc_sender(buffer, GT_SEL_ON_COMPLETION) ||
        GT_SEND(buffer, STATUS, 0) >= GT_METAL_STATUS_COMMITTED)
        return;
    struct completion completion = new_completion(commit, buffer, dispatch_count_of(contents));
    if (contents) {
        completion.passes = contents->passes;
        contents->passes = (struct gt_metal_passes){0};
    }
    GT_SEND(buffer, ON_COMPLETION, GT_ARG(&completion));
}

// Commits Metal 4 buffers with a feedback handler, or returns false.
static bool commit_4_with_feedback(struct commit *commit, id queue, const id *buffers,
                                   size_t count) {
    if (commit->detail == COUNTED || !count || !gt_objc_sender(queue, GT_SEL_COMMIT_4_WITH_OPTIONS))
        return false;
    id options = GT_GET(objc_getClass("MTL4CommitOptions"), NEW);
    bool has_feedback = gt_objc_sender(options, GT_SEL_ON_FEEDBACK);
    if (has_feedback) {
        struct completion completion =
            new_completion(commit, buffers[0], dispatch_count_in(buffers, count));
        GT_SEND(options, ON_FEEDBACK, GT_ARG(&completion));
        GT_SEND(queue, COMMIT_4_WITH_OPTIONS, GT_ARG(buffers), count, GT_ARG(options));
    }
    GT_SEND(options, RELEASE, 0);
    return has_feedback;
}

static void record_dispatch(const struct gt_metal_dispatch *one) {
    struct gt_rec_shape shape = {{one->grid[0], one->grid[1], one->grid[2]},
                                 {one->block[0], one->block[1], one->block[2]},
                                 one->shared_bytes};
    uint32_t shaped = gt_kernel_in_shape(one->kernel, &shape, 0);
    if (shaped && !one->stack && !one->bound_bytes) {
        gt_record_kernel_work(shaped, one->label);
        return;
    }
    struct gt_rec_work work = {.subject = shaped ? shaped : one->kernel,
                               .label = one->label,
                               .shape = shape,
                               .stack = one->stack,
                               .bound_bytes = one->bound_bytes};
    gt_emit(GT_REC_WORK, &work,
            GT_FIELDS_THROUGH(struct gt_rec_work, stack) + (work.bound_bytes != 0));
}

static void record_work(const struct gt_metal_contents *contents) {
    if (!contents || contents->uncounted_count) {
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
        gt_note(GT_NOTE_INCOMPLETE, "%s",
                contents
                    ? "the dispatches inside Metal's indirect command buffers cannot be counted "
                      "where the GPU may write or choose them"
                    : "a command buffer was made before gputally attached, so its dispatches "
                      "are not counted; attach before the first Metal call");
    }
    if (!contents)
        return;
    if (contents->unstored_count)
        gt_count_loss(GT_LOSS_RECORDS, contents->unstored_count);
    gt_metal_gputrace_count(contents->gputrace_number, dispatch_count_of(contents));
    for (size_t i = 0; i < contents->count && gt_wants(GT_WANT_RECORDS); i++)
        record_dispatch(&contents->dispatches[i]);
}

// For a commit that has just returned.
static struct gt_rec_call call_of(const struct commit *commit, uint32_t name, bool is_replay) {
    bool is_timed = commit->detail == TIMED;
    return (struct gt_rec_call){.time_ns = commit->start_ns,
                                .name = name,
                                .kind = GT_CALL_COMMIT,
                                .flags = (is_timed ? GT_CALL_HOST_TIMED : 0) |
                                         (commit->correlation_id ? GT_CALL_GPU_TIMED : 0) |
                                         (is_replay ? GT_CALL_GRAPH : 0),
                                .queue = commit->queue,
                                .duration_ns = is_timed ? gt_now_ns() - commit->start_ns : 0,
                                .correlation_id = commit->correlation_id};
}

static uint32_t commit_name(void) {
    static _Atomic uint32_t name;
    return gt_literal(&name, "commit");
}

// MLX commits an empty buffer each time that it is held back, so their number follows the GPU's
// speed. One counts only where its thread goes on to wait for it, as a way to drain the queue.
static _Thread_local struct {
    id buffer; // the thread's latest, where that was empty; only ever compared
    struct gt_rec_call call;
} empty;

static void commit_empty(gt_metal_commit_method real, id buffer, SEL command, uint32_t queue) {
    struct commit commit = begin_unwatched(queue);
    gt_metal_expect(buffer, NULL, 0, gt_serial_for_no_work());
    real(buffer, command);
    empty.buffer = buffer;
    empty.call = call_of(&commit, commit_name(), false);
    gt_metal_work_committed(buffer, queue, NULL, 0);
}

uint64_t gt_metal_sync_begin(id buffer) {
    if (buffer != empty.buffer)
        return 0;
    empty.buffer = NULL;
    if (empty.call.time_ns) {
        empty.call.correlation_id = ++last_correlation_id;
        empty.call.flags |= GT_CALL_GPU_TIMED;
    }
    gt_record_call(&empty.call, 0);
    return empty.call.correlation_id;
}

void gt_metal_sync_end(id buffer, uint32_t queue, uint64_t correlation_id) {
    if (correlation_id)
        record_batch(
            &(struct completion){.commit = {TIMED, queue, 0, correlation_id}, name_of(buffer)},
            buffer);
}

void gt_metal_commit(gt_metal_commit_method real, id buffer, SEL command) {
    // Its own handler may free the buffer before the commit has returned.
    struct gt_metal_contents *contents = gt_metal_contents_detach(buffer);
    uint32_t queue = contents ? contents->queue : gt_metal_queue_id(GT_GET(buffer, QUEUE));
    empty.buffer = NULL;
    if (contents && !contents->has_commands && gt_metal_sees_every_command()) {
        gt_metal_contents_recycle(contents);
        commit_empty(real, buffer, command, queue);
        return;
    }
    bool has_passes = contents && contents->passes.first; // from while timing was on
    struct commit commit = begin_commit(queue, has_passes ? TIMED : wanted_detail());
    add_handler(&commit, buffer, contents);
    id event = contents ? contents->last_event : NULL;
    uint64_t value = contents ? contents->last_event_value : 0;
    gt_metal_expect(buffer, event, value, gt_latest_serial() + 1);
    real(buffer, command);
    struct gt_rec_call call = call_of(&commit, commit_name(), contents && contents->has_replay);
    gt_record_call(&call, dispatch_count_of(contents));
    record_work(contents);
    if (event)
        gt_latest_work_signals();
    gt_metal_work_committed(buffer, queue, event, value);
    gt_metal_contents_recycle(contents);
}

static void record_commit_4(const struct commit *commit, const id *buffers, size_t count) {
    static _Atomic uint32_t name;
    bool is_replay = false;
    for (size_t i = 0; i < count; i++) {
        const struct gt_metal_contents *contents = gt_metal_contents_of_buffer(buffers[i]);
        is_replay |= contents && contents->has_replay;
    }
    struct gt_rec_call call = call_of(commit, gt_literal(&name, "commit:count:"), is_replay);
    uint64_t dispatch_count = dispatch_count_in(buffers, count);
    gt_record_call(&call, dispatch_count);
    for (size_t i = 0; i < count; i++) {
        record_work(gt_metal_contents_of_buffer(buffers[i]));
        gt_metal_contents_end(buffers[i]);
    }
    gt_metal_work_committed(NULL, commit->queue, NULL, 0);
    if (commit->detail == TIMED && dispatch_count && !commit->correlation_id)
        gt_note(GT_NOTE_NO_TIMES,
                "Metal 4 commits with options are counted but not timed; for their times, "
                "record a Metal System Trace and pass that to gputally report");
}

void gt_metal_commit_4(gt_metal_commit_4_method real, id queue, SEL command, const id *buffers,
                       uint64_t count) {
    struct commit commit = begin_commit(gt_metal_queue_id(queue), wanted_detail());
    if (!commit_4_with_feedback(&commit, queue, buffers, count))
        real(queue, command, buffers, count);
    record_commit_4(&commit, buffers, count);
}

void gt_metal_commit_4_with_options(gt_metal_commit_4_options_method real, id queue, SEL command,
                                    const id *buffers, uint64_t count, id options) {
    struct commit commit = begin_unwatched(gt_metal_queue_id(queue));
    real(queue, command, buffers, count, options);
    record_commit_4(&commit, buffers, count);
}

void gt_metal_flush(bool may_wait) {
    for (uint64_t deadline_ns = gt_now_ns() + TIMEOUT_NS;
         may_wait && pending_count && gt_now_ns() < deadline_ns;)
        usleep(200);
}

void gt_metal_forked(void) {
    pending_count = 0;
}
