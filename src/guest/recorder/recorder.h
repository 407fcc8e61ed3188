// What a probe calls. Everything here is thread-safe, keeps errno, and cannot fail: what cannot be
// stored is counted as lost. The counters always run; records are kept only while recording.
#pragma once

#include "guest/recorder/live.h"
#include "shared/base/attributes.h"
#include "shared/base/clock.h"
#include "shared/format/records.h"

#include <stdatomic.h>
#include <stdbool.h>

#define GT_EXPORT __attribute__((visibility("default")))

// ---- What is wanted ----

enum gt_want {
    GT_WANT_RECORDS = 1,     // there is a recording
    GT_WANT_TIMES = 2,       // time the work that is issued now
    GT_WANT_TIMES_LATER = 4, // timing is on or may come on: instrument work that can be replayed
    GT_WANT_SAMPLES = 8,     // sample program counters while timing
    GT_WANT_INFERENCE = 16,  // the program learns of completions in ways that others may wait on
    GT_WANT_BOUNDS = 32,     // see gt_wants_bounds
    GT_WANT_ROOFLINE = 64,
};

extern _Atomic unsigned gt_wanted; // relaxed: it guards no other data

static inline bool gt_wants(unsigned want) {
    return atomic_load_explicit(&gt_wanted, memory_order_relaxed) & want;
}

// Whether to record a GT_REC_BOUND for the work that is issued now, which is not timed.
static inline bool gt_wants_bounds(void) {
    unsigned wanted = atomic_load_explicit(&gt_wanted, memory_order_relaxed);
    return (wanted & (GT_WANT_BOUNDS | GT_WANT_TIMES)) == GT_WANT_BOUNDS;
}

// Call at a probe's first sight of its API. The recording begins here, so that a process which
// never touches the GPU leaves no file. Cheap to repeat.
void gt_recorder_start(void);

// The folder for a probe's side files, which the packer reads; NULL where there is none.
const char *gt_recorder_folder(void);

// ---- Definitions: these take a lock, so keep what they return ----

uint32_t gt_new_id(void);

// The id of a text, equal for equal texts; 0 for NULL or "". A text seen before takes no lock.
// Ids stay valid in a forked child and in every later capture, for the first 16 MB of texts.
uint32_t gt_string(const char *text);

// The same for a literal, looked up once. `cache` is a zeroed static.
static inline uint32_t gt_literal(_Atomic uint32_t *cache, const char *text) {
    uint32_t string = atomic_load_explicit(cache, memory_order_relaxed);
    if (__builtin_expect(!string, 0))
        atomic_store_explicit(cache, string = gt_string(text), memory_order_relaxed);
    return string;
}

// Definitions are kept even with no recording, since a capture may start later.
void gt_define(enum gt_record_type type, const void *fields, size_t field_count);
#define GT_DEFINE(type, record) gt_define(type, record, GT_FIELD_COUNT(*(record)))

// One line for the report, with the cause and the fix. Repeats of a text are dropped.
void gt_note(enum gt_note_kind kind, const char *format, ...) GT_PRINTF(2, 3);

// One "gputally: ..." line on the program's stderr, for what cannot wait for a report.
void gt_warn(const char *format, ...) GT_PRINTF(1, 2);

// A probe loses records only for want of memory.
void gt_count_loss(enum gt_loss kind, uint64_t amount);

// Counts a submission whose dispatches are known only from their spans, as in a conditional graph
// node. The trace has them; the API's counters do not.
void gt_count_late(void);

// Adds host time that the probe spent on its own work, such as collecting GPU times.
void gt_count_cost(enum gt_api api, uint64_t duration_ns);

// ---- Stacks: each is an id for a record's `stack`, or 0 ----

uint32_t gt_take_launch_stack(void);

// For work that is issued now. Only timed work pays for one.
static inline uint32_t gt_launch_stack(void) {
    return gt_wants(GT_WANT_TIMES) ? gt_take_launch_stack() : 0;
}

// For work that is put into a graph or a command buffer, which may run while timing is on.
static inline uint32_t gt_encoding_stack(void) {
    return gt_wants(GT_WANT_TIMES | GT_WANT_TIMES_LATER) ? gt_take_launch_stack() : 0;
}

// Take a ticket on asking the GPU for times, and return it once they are recorded or counted as
// lost. A capture that has ended stays open until the tickets from before its end are back.
uint8_t gt_times_ticket_take(void);
void gt_times_ticket_return(uint8_t ticket);

// ---- Events: no lock, and no clock reading unless one is needed ----

// Appends any event. Fields after `field_count` are left out, and read as 0.
void gt_emit(enum gt_record_type type, const void *fields, size_t field_count);
#define GT_EMIT(type, record) gt_emit(type, record, GT_FIELD_COUNT(*(record)))

void gt_settle_sleeps(void);
void gt_begin_asked_capture(void);

static inline bool gt_capture_is_asked(void) {
    return atomic_load_explicit(&gt_control_of(gt_live())->state, memory_order_relaxed) ==
           GT_CONTROL_ASKED;
}

// Call before the first of any commands whose timing is settled as they are encoded, with no lock
// of the probe's held. It may begin a capture.
static inline void gt_before_encoding(void) {
    if (__builtin_expect(gt_capture_is_asked(), 0))
        gt_begin_asked_capture();
}

// Whether gt_before_submit has anything to do.
static inline bool gt_submit_is_awaited(void) {
    return __builtin_expect(gt_wants(GT_WANT_INFERENCE) || gt_capture_is_asked(), 0);
}

// Call as a submission begins, before asking what is wanted, with no lock of the probe's held. It
// records the thread's inferred wait (inferred.h), which may end a round, and may begin a capture.
static inline void gt_before_submit(void) {
    if (__builtin_expect(gt_wants(GT_WANT_INFERENCE), 0))
        gt_settle_sleeps();
    gt_before_encoding();
}

// Counts and records a call that has returned with success. Its work follows as GT_REC_WORK events.
// Without GT_CALL_HOST_TIMED leave time_ns 0: the recorder orders the call without a clock reading.
void gt_record_call(const struct gt_rec_call *call, uint64_t dispatch_count);

// One such event, for a kernel whose id tells its shape (shapes.h).
void gt_record_kernel_work(uint32_t kernel, uint32_t label);

// gt_record_call for a call whose whole work is one kernel. This is the hottest path.
void gt_record_launch(const struct gt_rec_call *call, uint32_t kernel);

// Around a call that may block. Set name, flags and queue; `begin` fills in the time and the stack.
// Flags may still change before `end`, which counts the wait point and may end a round, and so
// start or stop a capture. Hold no lock of the probe's then: the probe's hooks may be called.
void gt_wait_begin(struct gt_rec_wait *wait);
void gt_wait_end(struct gt_rec_wait *wait);

// Closes a wait that turned out to be none, such as a failed call, without counting it.
void gt_wait_cancel(struct gt_rec_wait *wait);

// Records a poll that is a wait point (shared/waits/poll.h). `first_miss_ns` is when the stall
// began, or 0 where there was none. Hold no lock of the probe's.
void gt_wait_polled_as(unsigned flags, uint32_t name, uint32_t queue, uint64_t first_miss_ns);

static inline void gt_wait_polled(uint32_t name, uint32_t queue, uint64_t first_miss_ns) {
    gt_wait_polled_as(0, name, queue, first_miss_ns);
}

// Named ranges on the host. One that --step-marker matches also marks a step, unless it lies in
// another that did. That may call the probe's hooks, so hold no lock of the probe's.
void gt_range_push(const char *name);
void gt_range_pop(void);
uint64_t gt_range_start_within(const char *name, uint64_t outer_id); // 0 where none is around it
void gt_range_stop(uint64_t id);
bool gt_range_is_in_step(uint64_t id); // it marked a step, or lies in a range that did

static inline uint64_t gt_range_start(const char *name) {
    return gt_range_start_within(name, 0);
}

// Around a driver call that allocates memory or loads code. `name` is the API function's string.
static inline uint64_t gt_driver_range_begin(void) {
    return gt_wants(GT_WANT_RECORDS) ? gt_now_ns() : 0;
}

void gt_driver_range_end(uint64_t start_ns, enum gt_range_kind kind, uint32_t name);

// After a call that has allocated memory; the recorder fills in the time and the stack. `handle` is
// the address or object, which no other live allocation has. `owner` is what frees it by ending.
void gt_record_owned_allocation(struct gt_rec_allocation allocation, const void *owner);

static inline void gt_record_allocation(struct gt_rec_allocation allocation) {
    gt_record_owned_allocation(allocation, NULL);
}

// Before the call that releases it, after which another thread may get the same handle.
void gt_record_release(uint64_t handle);
void gt_record_owner_end(const void *owner);

// The program may hold memory that the probe did not see it take.
void gt_record_missed_allocations(void);

// For a probe that foresees the wait which will end this round. Where the next round is to be
// timed, this calls `prepare` now, with the capture lock held. Hold no lock of the probe's.
void gt_before_timed_round(void (*prepare)(void));

// For a label that is no host range: marks a step as a range of that name would, and returns
// whether it did.
bool gt_mark_step_at(const char *label);

// For a label that takes effect later, as in a command buffer. Only a match sets `step_name`.
bool gt_is_step_marker(const char *label, uint32_t *step_name);

// Marks a step from inside a submit, with the name that gt_is_step_marker gave.
void gt_mark_step_in_submit(uint32_t step_name);
