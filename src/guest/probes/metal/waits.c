// Syncs, shared-event waits and polls. docs/reference/counters.md has the rules that this follows.
#include "guest/probes/metal/commits.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/objects.h"
#include "guest/recorder/completions.h"
#include "shared/waits/poll.h"

struct commit {
    id buffer, event; // only ever compared
    uint64_t value;
    uint32_t queue;
    bool is_pending;        // no wait point has yet seen it finish
    bool is_synced;         // a later sync on its queue has probably waited for it
    uint64_t first_miss_ns; // when a poll first found it unfinished, or 0
    unsigned miss_count;    // since the thread's last commit
    bool is_due;            // a poll in passing has found it finished
};

// `latest` is this thread's latest commit. `previous` is an earlier one that it polled, found
// unfinished and left running: mlx-lm does that with each token, and reads it after issuing the
// next. Without `previous`, a token that finished between the two polls would have no wait point.
static _Thread_local struct commit latest, previous;

static _Thread_local struct {
    id event;
    uint64_t value;
} awaited; // the last signal that a wait point saw

static _Thread_local uint64_t timed_out_ns; // when a wait began that has so far only timed out

void gt_metal_work_committed(id buffer, uint32_t queue, id event, uint64_t value) {
    if (latest.is_pending && latest.first_miss_ns && latest.event)
        previous = latest;
    previous.first_miss_ns = previous.miss_count = 0; // the thread went on working: no stall
    latest = (struct commit){buffer, event, value, queue, .is_pending = true};
    awaited.event = NULL;
    timed_out_ns = 0;
}

bool gt_metal_has_pending_event(void) {
    return latest.is_pending && latest.event;
}

static void note_signal_seen(id event, uint64_t value) {
    awaited.event = event;
    awaited.value = value;
    latest.is_pending &= event != latest.event || value < latest.value;
    previous.is_pending &= event != previous.event || value < previous.value;
}

// Returns whether the poll found a pending commit finished. Only the committing thread tracks a
// commit, so a completion handler's poll is no wait point; nor is ggml's check of each buffer after
// its sync.
static bool polled(struct commit *commit, const char *name, bool is_finished) {
    if (!commit->is_pending)
        return false;
    if (is_finished) {
        commit->is_pending = false;
        bool is_covered = commit->is_synced && !commit->first_miss_ns;
        struct gt_poll_result poll = gt_poll_classify(is_covered ? GT_POLL_OTHER : GT_POLL_LATEST,
                                                      NULL, commit->first_miss_ns);
        if (poll.is_wait_point)
            gt_wait_polled_as(commit == &previous ? GT_WAIT_LATE : 0, gt_string(name),
                              commit->queue, poll.stall_start_ns);
    } else {
        commit->miss_count++;
        if (!commit->first_miss_ns)
            commit->first_miss_ns = gt_now_ns();
    }
    return is_finished;
}

static void polled_event(struct commit *commit, id event, uint64_t value) {
    if (event == commit->event && polled(commit, "signaledValue", value >= commit->value))
        note_signal_seen(event, commit->value);
}

// While MLX issues a token it polls the one before at each layer's cache, and so finds it finished
// at a place that depends on the GPU's speed. The wait point is kept for the token's end, so that
// rounds are whole tokens.
static void polled_previous(id event, uint64_t value) {
    bool is_in_passing = !latest.event && previous.miss_count < GT_SPIN_MISSES;
    if (event == previous.event && value >= previous.value && (is_in_passing || previous.is_due)) {
        previous.is_due = true;
        previous.first_miss_ns = 0;
        if (is_in_passing)
            return;
    }
    polled_event(&previous, event, value);
}

void gt_metal_settle_polls(void) {
    if (previous.is_due && previous.is_pending && latest.event)
        polled_event(&previous, previous.event, previous.value);
}

// Tokens' wait points keep the tokens' order, even where the GPU has caught up in between.
static void settle_before(id event) {
    if (event == latest.event)
        gt_metal_settle_polls();
}

GT_METAL_HOOK(wait_until_completed, WAIT_UNTIL_COMPLETED, REQUIRED, (), ()) {
    static _Atomic uint32_t name;
    struct gt_rec_wait wait = {.name = gt_literal(&name, "waitUntilCompleted"),
                               .flags = GT_WAIT_SYNC | GT_WAIT_STALLED,
                               .queue = gt_metal_queue_id(GT_GET(self, QUEUE))};
    uint64_t correlation_id = gt_metal_sync_begin(self);
    gt_wait_begin(&wait);
    real(self, command);
    gt_metal_sync_end(self, (uint32_t)wait.queue, correlation_id);
    latest.is_pending &= self != latest.buffer;
    previous.is_pending &= wait.queue != previous.queue;
    if (wait.queue == latest.queue) {
        latest.is_synced = true;
        latest.first_miss_ns = 0;
    }
    gt_wait_end(&wait);
}

GT_METAL_HOOK_RETURNING(uint64_t, status, STATUS, REQUIRED, (), ()) {
    uint64_t now = real(self, command);
    if (!latest.queue)
        gt_signal_polled((uintptr_t)self, now >= GT_METAL_STATUS_COMPLETED, 0);
    if (self == latest.buffer)
        polled(&latest, "status", now >= GT_METAL_STATUS_COMPLETED);
    return now;
}

void gt_metal_watch_waits(id buffer) {
    static struct gt_metal_hook *const hooks[] = {&wait_until_completed, &status, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    gt_metal_hook_class(&kind, buffer);
}

// MLX polls this first, and waits only where the work is unfinished.
GT_METAL_HOOK_RETURNING(uint64_t, signaled_value, SIGNALED_VALUE, REQUIRED, (), ()) {
    uint64_t value = real(self, command);
    if (!latest.queue)
        gt_signal_polled((uintptr_t)self, true, value);
    settle_before(self);
    polled_event(&latest, self, value);
    polled_previous(self, value);
    return value;
}

GT_METAL_HOOK_RETURNING(BOOL, wait_until_signaled, WAIT_UNTIL_SIGNALED, OPTIONAL,
                        (, uint64_t value, uint64_t timeout_ms), (, value, timeout_ms)) {
    static _Atomic uint32_t name;
    settle_before(self);
    bool is_finished = GT_SEND(self, SIGNALED_VALUE, 0) >= value;
    if (is_finished && self == awaited.event && value <= awaited.value)
        return real(self, command, value, timeout_ms);
    if (!is_finished && !timed_out_ns)
        timed_out_ns = gt_now_ns();
    uint32_t queue = self == latest.event     ? latest.queue
                     : self == previous.event ? previous.queue
                                              : 0;
    bool is_late = previous.is_pending && self == previous.event &&
                   (self != latest.event || value < latest.value);
    unsigned flags = is_late ? GT_WAIT_LATE : 0;
    struct gt_rec_wait wait = {.name = gt_literal(&name, "waitUntilSignaledValue"),
                               .flags = flags | (timed_out_ns ? GT_WAIT_STALLED : 0),
                               .queue = queue};
    if (timeout_ms)
        gt_wait_begin(&wait);
    BOOL has_signaled = real(self, command, value, timeout_ms);
    if (!has_signaled) {
        if (timeout_ms)
            gt_wait_cancel(&wait);
        return has_signaled;
    }
    uint64_t first_miss_ns = timed_out_ns;
    timed_out_ns = 0;
    note_signal_seen(self, value);
    if (timeout_ms)
        gt_wait_end(&wait);
    else
        gt_wait_polled_as(flags, (uint32_t)wait.name, queue, first_miss_ns);
    return has_signaled;
}

id gt_metal_event_made(id event) {
    static struct gt_metal_hook *const hooks[] = {&signaled_value, &wait_until_signaled, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    id *const known[] = {&awaited.event, &latest.event, &previous.event};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (*known[i] == event) // a new event at an old one's address
            *known[i] = NULL;
    gt_metal_watch_listeners(event);
    return gt_metal_hook_class(&kind, event);
}
