// Calls, work and waits: the paths that a program meets at every launch.
#include "guest/recorder/events.h"

#include "guest/recorder/live.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/stacks.h"
#include "guest/recorder/steps.h"
#include "guest/recorder/writer.h"

enum { IDLE_WAITS_WITH_STACKS = 16 };

void gt_emit(enum gt_record_type type, const void *fields, size_t field_count) {
    gt_writer_append(type == GT_REC_WORK ? gt_writer_of_work() : gt_writer_get(), type, fields,
                     field_count);
}

void gt_record_kernel_work(uint32_t kernel, uint32_t label) {
    struct gt_writer *writer = gt_writer_of_work();
    if (!gt_writer_reserve(writer, GT_REC_WORK, 1))
        return;
    const uint64_t fields[] = {kernel, GT_WORK_KERNEL, label};
    struct gt_stream *stream = &writer->stream;
    gt_stream_publish(stream, gt_codec_put(&stream->codec, stream->at, GT_REC_WORK, fields,
                                           GT_FIELDS_THROUGH(struct gt_rec_work, label), NULL, 0));
}

enum { UNTIMED_FIELD_COUNT = GT_FIELDS_THROUGH(struct gt_rec_call, queue) };

__attribute__((noinline)) static uint8_t *put_any_call(struct gt_writer *writer,
                                                       const struct gt_rec_call *call) {
    struct gt_rec_call placed = *call;
    if (!placed.time_ns)
        placed.time_ns = writer->order_ns;
    else if (placed.time_ns + placed.duration_ns > writer->order_ns)
        writer->order_ns = placed.time_ns + placed.duration_ns;
    size_t field_count = call->stack ? GT_FIELD_COUNT(placed)
                         : call->correlation_id || call->duration_ns
                             ? GT_FIELDS_THROUGH(struct gt_rec_call, correlation_id)
                             : (size_t)UNTIMED_FIELD_COUNT;
    return gt_codec_put(&writer->stream.codec, writer->stream.at, GT_REC_CALL, &placed, field_count,
                        NULL, 0);
}

// An untimed call is mostly the same as the one before, and then all its differences are zero.
static inline uint8_t *put_call(struct gt_writer *writer, const struct gt_rec_call *call) {
    const struct gt_rec_call *last = (const void *)writer->stream.codec.previous[GT_REC_CALL];
    if (call->time_ns | call->duration_ns | call->correlation_id | call->stack |
        (last->time_ns ^ writer->order_ns) | (last->name ^ call->name) | (last->kind ^ call->kind) |
        (last->flags ^ call->flags) | (last->queue ^ call->queue))
        return put_any_call(writer, call);
    uint8_t *at = writer->stream.at;
    at[0] = GT_REC_CALL;
    at[1] = UNTIMED_FIELD_COUNT;
    return (uint8_t *)memset(at + 2, 0, UNTIMED_FIELD_COUNT) + UNTIMED_FIELD_COUNT;
}

static inline void count_commit(struct gt_writer *writer) {
    uint64_t serial = gt_live_count(GT_COMMITS, 1);
    if (writer)
        writer->serial = serial + atomic_load_explicit(&gt_no_work_count, memory_order_relaxed);
}

void gt_record_call(const struct gt_rec_call *call, uint64_t dispatch_count) {
    struct gt_writer *writer = gt_writer_get();
    if (dispatch_count)
        gt_live_count(GT_DISPATCHES, dispatch_count);
    if (call->kind == GT_CALL_COMMIT)
        count_commit(writer);
    if (gt_writer_reserve(writer, GT_REC_CALL, 1))
        gt_stream_publish(&writer->stream, put_call(writer, call));
}

GT_HOT void gt_record_launch(const struct gt_rec_call *call, uint32_t kernel) {
    struct gt_writer *writer = gt_writer_get();
    gt_live_count(GT_DISPATCHES, 1);
    count_commit(writer);
    if (!gt_writer_reserve(writer, GT_REC_CALL, 2))
        return;
    uint64_t subject = kernel;
    uint8_t *at = put_call(writer, call);
    gt_stream_publish(&writer->stream,
                      gt_codec_put(&writer->stream.codec, at, GT_REC_WORK, &subject, 1, NULL, 0));
}

// Unwinding is slow, so of many waits with no dispatch between them only the first few get a native
// stack.
static uint32_t stack_of_wait(struct gt_writer *writer) {
    if (!writer || !gt_wants(GT_WANT_RECORDS))
        return 0;
    uint64_t dispatches = gt_live_counter(GT_DISPATCHES);
    if (dispatches != writer->dispatches_at_wait)
        writer->idle_wait_count = 0;
    writer->dispatches_at_wait = dispatches;
    return writer->idle_wait_count++ < IDLE_WAITS_WITH_STACKS ? gt_stack_here()
                                                              : gt_python_stack_here();
}

void gt_wait_begin(struct gt_rec_wait *wait) {
    struct gt_writer *writer = gt_writer_get();
    gt_inferred_record(writer);
    wait->time_ns = gt_writer_now_ns(writer);
    wait->stack = stack_of_wait(writer);
    gt_writer_append(writer, GT_REC_WAIT_BEGIN, wait, GT_FIELDS_THROUGH(struct gt_rec_wait, stack));
    gt_epoch_bump();
}

void gt_wait_record(struct gt_writer *writer, const struct gt_rec_wait *wait) {
    // In this order no reading shows more syncs than waits, or more waits than wait points.
    gt_live_count(GT_WAIT_POINTS, 1);
    if (wait->flags & GT_WAIT_STALLED)
        gt_live_count(GT_WAITS, 1);
    if (wait->flags & GT_WAIT_SYNC)
        gt_live_count(GT_SYNCS, 1);
    gt_writer_append(writer, GT_REC_WAIT, wait, GT_FIELD_COUNT(*wait));
    gt_epoch_bump();
}

static void finish_wait(struct gt_writer *writer, struct gt_rec_wait *wait) {
    if (wait->flags & GT_WAIT_SYNC)
        wait->flags |= GT_WAIT_STALLED;
    if (writer && gt_inferred_yield(writer, wait->time_ns))
        wait->flags |= GT_WAIT_STALLED;
    gt_wait_record(writer, wait);
    gt_steps_after_wait(wait->stack);
}

void gt_wait_end(struct gt_rec_wait *wait) {
    struct gt_writer *writer = gt_writer_get();
    wait->duration_ns = gt_writer_now_ns(writer) - wait->time_ns;
    finish_wait(writer, wait);
}

void gt_wait_cancel(struct gt_rec_wait *wait) {
    wait->flags = GT_WAIT_CANCELLED;
    gt_writer_append(gt_writer_get(), GT_REC_WAIT, wait,
                     GT_FIELDS_THROUGH(struct gt_rec_wait, flags));
}

void gt_wait_polled_as(unsigned flags, uint32_t name, uint32_t queue, uint64_t first_miss_ns) {
    struct gt_writer *writer = gt_writer_get();
    uint64_t end_ns = gt_writer_now_ns(writer);
    struct gt_rec_wait wait = {
        .time_ns = first_miss_ns && first_miss_ns < end_ns ? first_miss_ns : end_ns,
        .name = name,
        .flags = flags | GT_WAIT_POLLED | (first_miss_ns ? GT_WAIT_STALLED : 0),
        .queue = queue,
        .stack = stack_of_wait(writer),
    };
    wait.duration_ns = end_ns - wait.time_ns;
    finish_wait(writer, &wait);
}
