#include "guest/recorder/timing.h"

#include "guest/recorder/config.h"
#include "guest/recorder/probes.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/writer.h"

#define LOCK_TIMEOUT_NS UINT64_C(5000000000)

GT_HOT_DATA _Atomic unsigned gt_wanted;

static _Atomic bool is_capture_locked; // sequentially consistent; see steps.c
static unsigned reasons;
static _Atomic uint64_t on_since_ns; // 0 while timing is off
static bool was_ever_on, is_disabled;

// A ticket is the index of the count that holds it. Returning one publishes its spans to the thread
// that then finds the count at zero.
static _Atomic uint8_t current_ticket;
static _Atomic int64_t ticket_counts[2];

bool gt_capture_trylock(void) {
    return !atomic_exchange(&is_capture_locked, true);
}

bool gt_capture_timedlock(void) {
    for (uint64_t start_ns = gt_now_ns(); !gt_capture_trylock();) {
        if (gt_now_ns() - start_ns > LOCK_TIMEOUT_NS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
}

void gt_capture_lock(void) {
    while (!gt_capture_timedlock())
        continue;
}

void gt_capture_unlock(void) {
    is_capture_locked = false;
}

void gt_timing_reset(bool is_first_step_timed) {
    bool has_file = gt_config.folder || gt_config_has_schedule();
    unsigned wanted = gt_wanted & GT_WANT_TIMES_LATER;
    if (has_file)
        wanted |= GT_WANT_RECORDS;
    if ((has_file || gt_config.is_on_demand) && !gt_config.is_count_only)
        wanted |= GT_WANT_TIMES_LATER;
    if (has_file && !gt_config.is_count_only)
        wanted |= GT_WANT_BOUNDS;
    if (is_first_step_timed)
        wanted |= GT_WANT_TIMES;
    if (gt_config.wants_samples)
        wanted |= GT_WANT_SAMPLES;
    if (gt_config.wants_roofline)
        wanted |= GT_WANT_ROOFLINE;
    gt_wanted = wanted;
    reasons = is_first_step_timed ? GT_TIMING_SCHEDULE : 0;
    was_ever_on = is_first_step_timed;
    is_disabled = false;
    on_since_ns = 0;
    ticket_counts[0] = ticket_counts[1] = 0;
    is_capture_locked = false;
}

void gt_timing_disable(void) {
    gt_wanted &= ~(unsigned)(GT_WANT_RECORDS | GT_WANT_TIMES | GT_WANT_BOUNDS);
    reasons = 0;
    is_disabled = true;
}

static void emit_state(struct gt_writer *writer, uint64_t time_ns, bool is_on) {
    struct gt_rec_capture capture = {.time_ns = time_ns};
    if (is_on)
        capture.flags = GT_CAPTURE_ON | (gt_wants(GT_WANT_SAMPLES) ? GT_CAPTURE_SAMPLED : 0);
    gt_writer_append(writer, GT_REC_CAPTURE, &capture, GT_FIELD_COUNT(capture));
}

static void record_state(uint64_t time_ns, bool is_on) {
    struct gt_writer *writer = gt_writer_get();
    time_ns = time_ns ? time_ns : gt_writer_now_ns(writer);
    on_since_ns = is_on ? time_ns : 0;
    emit_state(writer, time_ns, is_on);
    gt_epoch_bump();
}

void gt_timing_repeat(void) {
    struct gt_writer *writer = gt_writer_get();
    uint64_t time_ns = on_since_ns;
    if (time_ns)
        emit_state(writer, time_ns, true);
}

void gt_timing_begin(void) {
    if (gt_wants(GT_WANT_TIMES))
        record_state(0, true);
}

void gt_timing_add(enum gt_timing_reason reason) {
    if (is_disabled && reason == GT_TIMING_SCHEDULE)
        return;
    bool was_on = reasons;
    reasons |= reason;
    was_ever_on = true;
    if (!was_on) {
        gt_wanted |= GT_WANT_TIMES | GT_WANT_TIMES_LATER;
        gt_probes_timing_changed(true);
    }
    if (!was_on || reason == GT_TIMING_CAPTURE) // a capture's own file needs the record too
        record_state(0, true);
}

void gt_timing_remove(enum gt_timing_reason reason, uint64_t time_ns) {
    bool was_on = reasons;
    reasons &= ~(unsigned)reason;
    if (!was_on || reasons)
        return;
    gt_wanted &= ~(unsigned)GT_WANT_TIMES;
    record_state(time_ns, false);
    gt_probes_timing_changed(false);
}

bool gt_timing_has(enum gt_timing_reason reason) {
    return reasons & reason;
}

bool gt_timing_was_ever_on(void) {
    return was_ever_on;
}

uint8_t gt_times_ticket_take(void) {
    uint8_t ticket = current_ticket;
    ticket_counts[ticket]++;
    return ticket;
}

void gt_times_ticket_return(uint8_t ticket) {
    ticket_counts[ticket]--;
}

void gt_times_cut(void) {
    current_ticket ^= 1;
}

bool gt_times_are_due(void) {
    return ticket_counts[current_ticket ^ 1] > 0;
}
