#include "guest/recorder/steps.h"

#include "guest/recorder/config.h"
#include "guest/recorder/interval.h"
#include "guest/recorder/live.h"
#include "guest/recorder/period.h"
#include "guest/recorder/probes.h"
#include "guest/recorder/process.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/remote.h"
#include "guest/recorder/spare_stack.h"
#include "guest/recorder/string_table.h"
#include "guest/recorder/timing.h"
#include "guest/recorder/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static _Atomic uint64_t round_count, mark_count, dispatches_in_rounds;
static _Atomic uint64_t unseen_round_count, dispatches_in_unseen_rounds;

// Step boundaries that the capture lock's holder has yet to handle. Sequentially consistent, so
// that a thread which fails to get the lock and a holder which releases it cannot both miss one.
static _Atomic uint64_t pending_step_count;

static bool has_printed_path; // under the capture lock

// With a step marker set, only marks count, so that the rounds of loading and warm-up are not taken
// for steps.
static bool counts_marks(void) {
    return mark_count || gt_config.step_marker;
}

static uint64_t current_step(void) {
    return counts_marks() ? mark_count : (round_count ? round_count : unseen_round_count) + 1;
}

static bool is_in_range(uint64_t step) {
    return step && step >= gt_config.first_step && step <= gt_config.last_step;
}

static bool is_timed(uint64_t step) {
    if (!gt_config_has_schedule())
        return gt_config.folder && !gt_config.is_count_only && !gt_config.is_on_demand;
    return is_in_range(step) || gt_interval_has(step) ||
           (step && gt_config.every && step % gt_config.every == 0);
}

void gt_steps_reset(void) {
    round_count = mark_count = dispatches_in_rounds = pending_step_count = 0;
    unseen_round_count = dispatches_in_unseen_rounds = 0;
    has_printed_path = false;
    gt_period_reset();
    gt_interval_reset();
    gt_timing_reset(is_timed(current_step()));
}

// Prints the trace's path, once. Under a launcher, the launcher does that.
static void print_path(void) {
    if (!has_printed_path && gt_process_own_trace())
        gt_warn("the capture is in %s", gt_process_own_trace());
    has_printed_path = true;
}

// Returns whether timing came on.
static bool follow_schedule(uint64_t time_ns) {
    gt_interval_follow(current_step(), counts_marks());
    bool is_wanted = is_timed(current_step());
    if (is_wanted == gt_timing_has(GT_TIMING_SCHEDULE))
        return false;
    if (is_wanted) {
        gt_timing_add(GT_TIMING_SCHEDULE);
        return true;
    }
    gt_timing_remove(GT_TIMING_SCHEDULE, time_ns);
    gt_probes_flush(false); // waiting would drain a loop that issues its next step ahead
    if (gt_timing_was_ever_on() && current_step() > gt_config.last_step)
        print_path();
    return false;
}

// Handles a step boundary; `mark_ns` is its mark's time, or 0 for a round. Returns whether timing
// or a capture began.
static bool cross_boundary(uint64_t mark_ns) {
    if (!gt_config_has_schedule() && !gt_remote_is_wanted())
        return false;
    GT_ENSURE_STACK(cross_boundary, (mark_ns));
    int saved_errno = errno;
    bool has_begun = false;
    pending_step_count++;
    while (pending_step_count && gt_capture_trylock()) {
        uint64_t step_count = atomic_exchange(&pending_step_count, 0);
        if (step_count) {
            has_begun |= follow_schedule(mark_ns);
            if (!gt_wants(GT_WANT_TIMES) &&
                (is_timed(current_step() + 1) || is_timed(current_step() + 2)))
                gt_probes_timing_nears();
            has_begun |= gt_remote_follow(step_count, mark_ns,
                                          counts_marks() ? 0 : gt_period_round_count(round_count));
        }
        gt_capture_unlock();
    }
    errno = saved_errno;
    return has_begun;
}

void gt_steps_after_wait(uint64_t stack) {
    uint64_t before = dispatches_in_rounds, dispatches = gt_live_counter(GT_DISPATCHES);
    if (dispatches <= before ||
        !atomic_compare_exchange_strong(&dispatches_in_rounds, &before, dispatches))
        return;
    gt_period_note_round(++round_count, dispatches - before, stack);
    if (!counts_marks())
        cross_boundary(0);
}

// With no marks, an idle program meets no boundary until its next request's first round is over.
void gt_begin_asked_capture(void) {
    GT_ENSURE_STACK(gt_begin_asked_capture, ());
    bool is_in_round = round_count && gt_live_counter(GT_DISPATCHES) > dispatches_in_rounds;
    if (counts_marks() || (is_in_round && !gt_remote_has_waited()) || !gt_capture_trylock())
        return;
    int saved_errno = errno;
    gt_remote_follow(0, 0, gt_period_round_count(round_count));
    gt_capture_unlock();
    errno = saved_errno;
}

bool gt_steps_take_unseen_wait(void) {
    uint64_t dispatches = gt_live_counter(GT_DISPATCHES);
    return !round_count && atomic_exchange(&dispatches_in_unseen_rounds, dispatches) != dispatches;
}

void gt_steps_after_unseen_wait(void) {
    unseen_round_count++;
    if (!counts_marks())
        cross_boundary(0);
}

void gt_before_timed_round(void (*prepare)(void)) {
    if (counts_marks() || !is_timed(current_step() + 1) ||
        gt_live_counter(GT_DISPATCHES) <= dispatches_in_rounds || !gt_capture_trylock())
        return;
    int saved_errno = errno;
    prepare();
    gt_capture_unlock();
    errno = saved_errno;
}

static void emit_mark(struct gt_rec_step step) {
    gt_emit(GT_REC_STEP, &step,
            step.name ? GT_FIELD_COUNT(step) : GT_FIELDS_THROUGH(struct gt_rec_step, is_end));
    gt_epoch_bump();
}

// Returns the step's start. What it costs to start or stop timing falls outside the timed steps.
static uint64_t begin_step(void) {
    struct gt_writer *writer = gt_writer_get();
    gt_inferred_record(writer);
    uint64_t time_ns = gt_writer_now_ns(writer);
    mark_count++;
    return cross_boundary(time_ns) ? gt_writer_now_ns(writer) : time_ns;
}

void gt_mark_step(const char *name, size_t length) {
    struct gt_rec_step step = {.time_ns = begin_step()};
    // The step may have begun a new file, and a transient id is sure to hold only in the current.
    if (length && gt_wants(GT_WANT_RECORDS))
        step.name = gt_event_name(name, length);
    emit_mark(step);
}

void gt_mark_step_in_submit(uint32_t step_name) {
    if (!gt_writer_is_in_marker())
        emit_mark((struct gt_rec_step){.time_ns = begin_step(), .name = step_name});
}

void gt_mark_step_end(void) {
    emit_mark((struct gt_rec_step){.time_ns = gt_writer_now_ns(gt_writer_get()), .is_end = true});
}

static void report_missing_steps(uint64_t asked, uint64_t count, bool is_partly_timed) {
    char text[512];
    const char *unit = counts_marks() ? "marked step" : "round";
    if (gt_config.step_marker && !count)
        snprintf(text, sizeof text,
                 "step %" PRIu64 " never came: the program had 0 steps, since no range or label "
                 "matches the step marker; check the name, or leave it out to count rounds",
                 asked);
    else
        snprintf(text, sizeof text,
                 "step %" PRIu64 " never came: the program had %" PRIu64 " %s%s; %s", asked, count,
                 unit, count == 1 ? "" : "s",
                 is_partly_timed ? "the capture ends there"
                 : count         ? "ask for an earlier one"
                                 : "no GPU work was seen");
    gt_note(is_partly_timed ? GT_NOTE_INFO : GT_NOTE_NO_TIMES, "%s", text);
    if (!gt_config.folder)
        gt_warn("%s", text);
}

// Rounds with unseen ends still count where a wait point came only at the end.
static uint64_t final_round_count(uint64_t dispatches) {
    uint64_t seen = round_count + (dispatches > dispatches_in_rounds);
    uint64_t unseen = unseen_round_count + (dispatches > dispatches_in_unseen_rounds);
    return seen > unseen ? seen : unseen;
}

void gt_steps_end(void) {
    uint64_t dispatches = gt_live_counter(GT_DISPATCHES);
    if (!gt_config_has_schedule() || (gt_config.folder && !dispatches))
        return;
    uint64_t count = counts_marks() ? mark_count : final_round_count(dispatches);
    uint64_t first = gt_config.first_step ? gt_config.first_step : gt_config.every;
    if (!first)
        gt_interval_end();
    if (count < first) {
        report_missing_steps(first, count, false);
        if (gt_process_own_trace())
            gt_warn("the counts are in %s", gt_process_own_trace());
        return;
    }
    if (count < gt_config.last_step)
        report_missing_steps(gt_config.last_step, count, true);
    print_path();
}
