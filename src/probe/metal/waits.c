// Syncs, shared-event waits and polls. docs/counters.md has the rules that this follows.
#include "probe/metal/hook.h"
#include "probe/metal/objects.h"

static _Thread_local struct {
    id buffer, event; // of this thread's latest commit; only ever compared
    uint64_t value;
    uint32_t queue;
    bool is_pending;        // no wait point has yet seen that commit finish
    uint64_t first_miss_ns; // when a poll first found it unfinished, or 0
} latest;

static _Thread_local struct {
    id event;
    uint64_t value;
} awaited; // the last signal that a wait point saw

static _Thread_local uint64_t timed_out_ns; // when a wait began that has so far only timed out

void gt_metal_work_committed(id buffer, uint32_t queue, id event, uint64_t value) {
    latest = (__typeof__(latest)){buffer, event, value, queue, true, 0};
    awaited.event = NULL;
    timed_out_ns = 0;
}

static bool is_latest_signal(id event, uint64_t value) {
    return event == latest.event && value >= latest.value;
}

static void note_signal_seen(id event, uint64_t value) {
    awaited.event = event;
    awaited.value = value;
    latest.is_pending &= !is_latest_signal(event, value);
}

// Only a look at the thread's own latest work is a wait point, and not a completion handler's.
static bool polled_latest(const char *name, bool is_finished) {
    if (!latest.is_pending)
        return false;
    if (is_finished) {
        latest.is_pending = false;
        gt_wait_polled(gt_string(name), latest.queue, latest.first_miss_ns);
    } else if (!latest.first_miss_ns) {
        latest.first_miss_ns = gt_now_ns();
    }
    return is_finished;
}

GT_METAL_HOOK(wait_until_completed, WAIT_UNTIL_COMPLETED, REQUIRED, (), ()) {
    static _Atomic uint32_t name;
    struct gt_rec_wait wait = {.name = gt_literal(&name, "waitUntilCompleted"),
                               .flags = GT_WAIT_SYNC | GT_WAIT_STALLED,
                               .queue = gt_metal_queue_id(GT_GET(self, QUEUE))};
    gt_wait_begin(&wait);
    real(self, command);
    latest.is_pending &= self != latest.buffer;
    gt_wait_end(&wait);
}

GT_METAL_HOOK_GIVING(uint64_t, status, STATUS, REQUIRED, (), ()) {
    uint64_t now = real(self, command);
    if (self == latest.buffer)
        polled_latest("status", now >= GT_METAL_STATUS_COMPLETED);
    return now;
}

void gt_metal_watch_waits(id buffer) {
    static struct gt_metal_hook *const hooks[] = {&wait_until_completed, &status, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    gt_metal_adopt(&kind, buffer);
}

// MLX looks at this first, and waits only where the work is unfinished.
GT_METAL_HOOK_GIVING(uint64_t, signaled_value, SIGNALED_VALUE, REQUIRED, (), ()) {
    uint64_t value = real(self, command);
    if (self == latest.event && polled_latest("signaledValue", value >= latest.value))
        note_signal_seen(self, latest.value);
    return value;
}

GT_METAL_HOOK_GIVING(BOOL, wait_until_signaled, WAIT_UNTIL_SIGNALED, OPTIONAL,
                     (, uint64_t value, uint64_t timeout_ms), (, value, timeout_ms)) {
    static _Atomic uint32_t name;
    bool is_finished = GT_SEND(self, SIGNALED_VALUE, 0) >= value;
    if (is_finished && self == awaited.event && value <= awaited.value)
        return real(self, command, value, timeout_ms);
    if (!is_finished && !timed_out_ns)
        timed_out_ns = gt_now_ns();
    struct gt_rec_wait wait = {.name = gt_literal(&name, "waitUntilSignaledValue"),
                               .flags = timed_out_ns ? GT_WAIT_STALLED : 0,
                               .queue = self == latest.event ? latest.queue : 0};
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
        gt_wait_polled((uint32_t)wait.name, (uint32_t)wait.queue, first_miss_ns);
    return has_signaled;
}

id gt_metal_event_made(id event) {
    static struct gt_metal_hook *const hooks[] = {&signaled_value, &wait_until_signaled, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    if (event == awaited.event) // a new event at an old one's address
        awaited.event = NULL;
    return gt_metal_adopt(&kind, event);
}
