#include "guest/recorder/inferred.h"

#include "guest/recorder/events.h"
#include "guest/recorder/live.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/steps.h"
#include "guest/recorder/writer.h"

#include <errno.h>

enum {
    MERGE_GAP_NS = 1000000,    // sleeps this close together are stages of one wait
    IDLE_SLEEP_NS = 10000000,  // a relay that sleeps this long has passed its news on
    UNEXPLAINED_LIMIT = 4,     // fewer in a row may be a host that happened to be slow
    INCIDENTAL_WAIT_COUNT = 2, // as at start-up and at the end
};

static _Atomic bool are_sleeps_watched;

void gt_sleeps_watched(void) {
    are_sleeps_watched = true;
}

// ---- In the hooks ----

// NULL unless the thread has given the GPU work.
static struct gt_writer *submitter(void) {
    struct gt_writer *writer = gt_writer_peek();
    return writer && writer->serial ? writer : NULL;
}

static bool is_covered(const struct gt_writer *writer) {
    return writer->inference.covered_serial == writer->serial;
}

static void cover(struct gt_writer *writer) {
    writer->inference.covered_serial = writer->serial;
    writer->inference.unexplained_count = 0;
    writer->inference.was_held_back = false;
}

// Where the thread has waited on this object before, it unwinds now, while the GPU is busy.
void gt_sleep_begin(struct gt_sleep *sleep) {
    sleep->start_ns = gt_now_ns();
    struct gt_writer *writer = submitter();
    sleep->has_stack = writer && writer->inference.last_object == sleep->object &&
                       !is_covered(writer) && !writer->inference.wait.name &&
                       gt_wants(GT_WANT_RECORDS);
    if (sleep->has_stack)
        gt_stack_take(&writer->inference.stack);
}

static void note(struct gt_noted_sleep *noted, const struct gt_sleep *sleep) {
    *noted = noted->name ? *noted : (struct gt_noted_sleep){sleep->name, sleep->start_ns, 0};
    noted->end_ns = gt_now_ns();
}

static void note_wait(struct gt_writer *writer, const struct gt_sleep *sleep, bool has_stalled) {
    struct gt_inference *inference = &writer->inference;
    note(&inference->wait, sleep);
    inference->has_stalled = has_stalled || inference->was_held_back;
    inference->last_object = sleep->object;
    if (!sleep->has_stack)
        inference->stack.native.count = 0;
    if (!sleep->has_stack && gt_wants(GT_WANT_RECORDS))
        gt_stack_take(&inference->stack);
    cover(writer);
}

// Returns whether the sleep was the thread's own wait for the GPU.
static bool infer(struct gt_writer *writer, const struct gt_sleep *sleep,
                  struct gt_completion cause) {
    struct gt_inference *inference = &writer->inference;
    // A thread that fell asleep after the completion was waiting for something else, such as a
    // lock.
    bool has_stalled = sleep->start_ns < cause.time_ns;
    bool is_latest = cause.serial >= writer->serial;
    // A semaphore is asked whether or not it is ready, as a fence is, so it counts either way.
    if (!cause.is_counted && !is_covered(writer) &&
        (sleep->kind == GT_SLEEP_SEMAPHORE || (has_stalled && is_latest))) {
        note_wait(writer, sleep, has_stalled);
        return true;
    }
    if (!has_stalled)
        return false;
    bool is_held_back = !cause.is_counted && !is_latest && !is_covered(writer);
    inference->was_held_back |= is_held_back;
    struct gt_noted_sleep *last = inference->wait.name ? &inference->wait : &inference->stall;
    if (last->name ? sleep->start_ns < last->end_ns + MERGE_GAP_NS
                   : cause.is_counted || is_held_back)
        note(last, sleep);
    return true;
}

// Sleeps that time out and are tried again make one.
static uint64_t first_try_ns(struct gt_inference *inference, const struct gt_sleep *sleep,
                             bool was_woken) {
    if (inference->retried_object != sleep->object)
        inference->first_try_ns = sleep->start_ns;
    inference->retried_object = was_woken ? NULL : sleep->object;
    return inference->first_try_ns;
}

void gt_sleep_end(const struct gt_sleep *sleep, bool was_woken) {
    struct gt_writer *writer = submitter();
    struct gt_sleep whole = *sleep;
    if (writer)
        whole.start_ns = first_try_ns(&writer->inference, sleep, was_woken);
    if (!gt_wants(GT_WANT_INFERENCE) || (!was_woken && sleep->kind == GT_SLEEP_SEMAPHORE))
        return;
    int saved_errno = errno;
    struct gt_completion cause = gt_completion_behind(sleep->object, sleep->kind, sleep->start_ns);
    if (cause.number)
        gt_completion_relay(writer && infer(writer, &whole, cause) ? 0 : cause.number);
    else if (gt_now_ns() - sleep->start_ns > IDLE_SLEEP_NS)
        gt_completion_relay(0);
    errno = saved_errno;
}

// ---- Afterwards ----

static void record_stall(struct gt_writer *writer, struct gt_noted_sleep stall) {
    struct gt_rec_range range = {stall.start_ns, 0, gt_string(stall.name), GT_RANGE_STALL, 0};
    gt_writer_append(writer, GT_REC_RANGE_BEGIN, &range, GT_FIELD_COUNT(range));
    gt_writer_append(writer, GT_REC_RANGE_END, &stall.end_ns, 1);
    gt_epoch_bump();
}

static void record_wait(struct gt_writer *writer, struct gt_noted_sleep noted) {
    const struct gt_inference *inference = &writer->inference;
    struct gt_rec_wait wait = {
        .time_ns = noted.start_ns,
        .name = gt_string(noted.name),
        .flags = GT_WAIT_INFERRED | (inference->has_stalled ? GT_WAIT_STALLED : 0),
        .stack = inference->stack.native.count ? gt_stack_id(&inference->stack) : 0,
        .duration_ns = noted.end_ns - noted.start_ns};
    gt_wait_record(writer, &wait);
}

bool gt_inferred_record(struct gt_writer *writer) {
    if (!writer)
        return false;
    struct gt_noted_sleep stall = writer->inference.stall, wait = writer->inference.wait;
    writer->inference.stall.name = writer->inference.wait.name = NULL;
    if (stall.name)
        record_stall(writer, stall);
    if (wait.name)
        record_wait(writer, wait);
    return wait.name;
}

bool gt_inferred_yield(struct gt_writer *writer, uint64_t start_ns) {
    struct gt_inference *inference = &writer->inference;
    if (inference->stall.end_ns > start_ns)
        inference->stall.name = NULL;
    if (inference->wait.end_ns > start_ns)
        inference->wait.name = NULL;
    gt_inferred_record(writer);
    bool was_held_back = inference->was_held_back;
    cover(writer);
    if (!writer->serial)
        gt_completion_awaited();
    return was_held_back;
}

void gt_latest_work_signals(void) {
    struct gt_writer *writer = submitter();
    if (writer)
        writer->inference.signalling_serial = writer->serial;
}

// A thread that resumes after each completion, with no wait to show for it, has likely been waiting
// in some other way. The flag follows the run as it goes, so that it is right after a kill.
// Returns whether the thread has just resumed so.
static bool judge_completion(struct gt_writer *writer) {
    struct gt_inference *inference = &writer->inference;
    uint64_t serial = gt_completed_serial();
    if (serial == inference->judged_serial)
        return false;
    inference->judged_serial = serial;
    bool is_unexplained =
        serial >= writer->serial && !is_covered(writer) &&
        (gt_announced_serial() < writer->serial || inference->signalling_serial == writer->serial);
    inference->unexplained_count = is_unexplained ? inference->unexplained_count + 1 : 0;
    if (inference->unexplained_count > inference->most_unexplained)
        inference->most_unexplained = inference->unexplained_count;
    bool is_unknown = 2 * inference->most_unexplained > ++inference->judged_count &&
                      inference->most_unexplained >= (are_sleeps_watched ? UNEXPLAINED_LIMIT : 1);
    if (is_unknown && !inference->is_unknown)
        gt_live()->flags |= GT_RECORDING_WAITS_UNKNOWN;
    else if (inference->is_unknown && !is_unknown)
        gt_live()->flags &= ~(uint32_t)GT_RECORDING_WAITS_UNKNOWN;
    inference->is_unknown = is_unknown;
    return is_unexplained;
}

void gt_inferred_settle(void) {
    const struct gt_writer *writer = gt_wants(GT_WANT_INFERENCE) ? submitter() : NULL;
    if (writer && (writer->inference.wait.name || writer->inference.stall.name) &&
        gt_inferred_record(gt_writer_get()))
        gt_steps_after_wait(0);
}

// It is not counted, since the host may only have been slow; the reader keeps it where the run's
// waits prove to be unknown. Nor is its start known.
static void end_unseen_wait(struct gt_writer *writer) {
    static _Atomic uint32_t name;
    struct gt_rec_wait wait = {.time_ns = gt_writer_now_ns(writer),
                               .name = gt_literal(&name, "an unseen wait"),
                               .flags = GT_WAIT_INFERRED | GT_WAIT_POLLED};
    gt_writer_append(writer, GT_REC_WAIT, &wait, GT_FIELD_COUNT(wait));
    gt_epoch_bump();
    gt_steps_after_unseen_wait();
}

void gt_settle_sleeps(void) {
    struct gt_writer *writer = submitter();
    if (!writer)
        return;
    writer->inference.retried_object = NULL;
    if (judge_completion(writer) && gt_steps_take_unseen_wait())
        end_unseen_wait(gt_writer_get());
    gt_inferred_settle();
}

void gt_inferred_end(void) {
    gt_inferred_record(gt_writer_peek());
    if (gt_has_unseen_callbacks() && gt_live_counter(GT_WAIT_POINTS) <= INCIDENTAL_WAIT_COUNT)
        gt_live()->flags |= GT_RECORDING_WAITS_UNKNOWN;
}
