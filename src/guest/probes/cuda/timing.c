#include "guest/probes/cuda/timing.h"

#include "guest/probes/cuda/activity.h"
#include "guest/probes/cuda/correlation.h"
#include "guest/probes/cuda/cupti_callbacks.h"
#include "guest/probes/cuda/cupti_detach.h"
#include "guest/probes/cuda/cupti_library.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/inspect.h"
#include "guest/probes/cuda/queues.h"
#include "guest/recorder/config.h"
#include "guest/recorder/helper.h"
#include "shared/cuda/cupti_path.h"
#include "shared/format/settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    COLLECT_PERIOD_US = 100000,
    TIMEOUT_NS = 1000000000,         // for work that is still running at a flush
    SAFE_WITH_GRAPH_COPIES = 130500, // the oldest CUPTI that is known to be
    IDLE_POLL_US = 100,
    DETACH_TRY_LIMIT = 3,
};

// Attaching and detaching take about 20 ms together, and staying costs about a tenth of the time.
#define SHORT_GAP_NS UINT64_C(500000000)
#define QUIET_NS UINT64_C(2000000000) // with no capture, after which they have stopped coming

// CUPTI waits for all the GPU's work as it attaches or detaches, for ever if that needs a further
// launch. So the probe waits first, and only this long.
#define ATTACH_LIMIT_NS UINT64_C(5000000000)
#define DETACH_LIMIT_NS UINT64_C(250000000)

static _Atomic enum { UNSTARTED, RUNNING, DETACHED, STOPPED, ABANDONED } state;

GT_HOT_DATA _Atomic unsigned gt_cuda_switch_count;
GT_HOT_DATA _Atomic bool gt_cuda_timing_is_due;
_Atomic bool gt_cuda_records_are_on;

// Orders starting, switching, collecting and stopping. CUPTI's callbacks never take it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_timing;
static _Atomic bool has_graph_copies; // or is expected to have

// A graph stays instrumented once CUPTI's records are off, and each launch then writes its end
// times over those of the last recorded one. So the records linger until a timed graph's times are
// read. The reader drops the spans that this adds, since their calls have no correlation id.
static _Atomic bool has_timed_graph, is_lingering;
static unsigned lingering_launch_count;

// From a capture's end CUPTI is leaving, with its records still on, until a launch detaches it.
static _Atomic bool is_leaving;
static bool is_between_captures; // one has ended, and no other is near
static bool keeps_records; // it had not left when the next came near; off, graphs would go stale
static bool has_short_gaps, has_tried_leaving;
static uint64_t capture_end_ns, leaving_since_ns;

static _Atomic bool is_fragile; // the program is on XLA, and CUPTI is an older one

bool gt_cuda_samples(void) {
    return gt_wants(GT_WANT_SAMPLES) && !is_fragile;
}

static void enter(void) {
    gt_cuda_thread.depth++;
    pthread_mutex_lock(&lock);
}

static void leave(void) {
    pthread_mutex_unlock(&lock);
    gt_cuda_thread.depth--;
}

// Once CUPTI 13.0 has had copy records on, a graph that holds copies can fault on the GPU, as XLA's
// do. Flushing only between launches or on an idle stream does not help. Turning the records off
// before the graph's first launch makes it rarer; under XLA they must never come on.
static bool has_xla(void) {
    // JAX starts CUDA to check its version, when it has loaded only the first of these.
    static const char *const libraries[] = {"cuda_plugin_extension", "xla_cuda_plugin",
                                            "pjrt_c_api_gpu"};
    struct gt_cupti_search search;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        search.prefix = libraries[i];
        if (dl_iterate_phdr(gt_cupti_match_loaded, &search))
            return true;
    }
    return false;
}

bool gt_cuda_times_copies(void) {
    return !has_graph_copies || gt_cupti_version >= SAFE_WITH_GRAPH_COPIES;
}

static void switch_copy_records(bool is_on) {
    bool is_safe = gt_cuda_times_copies();
    CUptiResult (*set)(CUpti_ActivityKind) = is_on && is_safe ? gt_cupti.enable : gt_cupti.disable;
    set(CUPTI_ACTIVITY_KIND_MEMCPY);
    set(CUPTI_ACTIVITY_KIND_MEMCPY2);
    if (is_on && !is_safe)
        gt_note(GT_NOTE_INFO,
                "copies are not timed under XLA, or once a CUDA graph holds any, since this CUPTI "
                "(version %u) can then crash the program; set " GT_ENV_CUPTI
                " to CUPTI 13.5 or later to time them",
                gt_cupti_version);
}

static bool switch_records(bool is_on) {
    CUptiResult (*set)(CUpti_ActivityKind) = is_on ? gt_cupti.enable : gt_cupti.disable;
    gt_cuda_switch_count++;
    CUptiResult result = set(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    bool has_switched = !is_on || gt_cupti_check(result);
    if (has_switched) {
        set(CUPTI_ACTIVITY_KIND_MEMSET);
        switch_copy_records(is_on);
        gt_cuda_records_are_on = is_on;
    }
    gt_cuda_switch_count++;
    return has_switched;
}

static void stop_lingering(void) {
    has_timed_graph = is_lingering = false;
    switch_records(false);
}

static void stop_lingering_if_read(void) {
    if (is_lingering && !is_leaving && !keeps_records && !gt_cuda_marked_buffers_are_pending() &&
        !gt_cuda_has_open_capture())
        stop_lingering();
}

static bool switch_records_or_linger(bool is_on) {
    if (is_on)
        return atomic_exchange(&is_lingering, false) || switch_records(true);
    if (!has_timed_graph && !is_leaving)
        return switch_records(false);
    is_lingering = true;
    lingering_launch_count = 0;
    gt_cuda_buffers_mark();
    gt_cupti.flush(0);
    stop_lingering_if_read();
    return true;
}

static void switch_timing(bool is_on) {
    bool samples = gt_cuda_samples();
    if (is_on == is_timing || (!samples && !switch_records_or_linger(is_on)))
        return;
    is_timing = is_on;
    if (samples && is_on)
        gt_cuda_window_open();
    gt_cupti_watch_work(is_on);
    if (samples)
        gt_cuda_sampling_changed(is_on);
}

static void note_staying(const char *obstacle) {
    gt_note(GT_NOTE_INFO, "CUPTI stays attached after a capture, and slows launches: %s", obstacle);
}

static bool may_leave(void) {
    if (gt_cupti_never_detaches())
        return false;
    const char *obstacle = gt_cupti_detach_obstacle();
    if (obstacle)
        note_staying(obstacle);
    return !obstacle;
}

static void set_leaving(bool leaves) {
    gt_cuda_timing_is_due = is_leaving = leaves;
    has_tried_leaving |= leaves;
    leaving_since_ns = gt_now_ns();
}

static void capture_nears(void) {
    if (is_between_captures)
        has_short_gaps = gt_now_ns() - capture_end_ns < SHORT_GAP_NS && !gt_cupti_always_detaches();
    is_between_captures = false;
    keeps_records |= is_leaving && !has_short_gaps;
    set_leaving(false);
}

static void capture_ends(void) {
    is_between_captures = true;
    has_tried_leaving = keeps_records = false;
    capture_end_ns = gt_now_ns();
    set_leaving(!has_short_gaps && may_leave());
}

// Leaves after all where frequent captures have stopped. The records then come on again, so that
// stale graphs are mended as they are launched.
static void reconsider_leaving(void) {
    if (is_leaving && gt_cupti_has_stale_graphs() && gt_now_ns() - leaving_since_ns > QUIET_NS) {
        set_leaving(false);
        note_staying("a graph that ran between frequent captures has not run since");
    } else if (is_between_captures && !has_tried_leaving && !gt_cuda_has_open_capture() &&
               gt_now_ns() - capture_end_ns > QUIET_NS) {
        has_tried_leaving = true;
        if (may_leave() && (is_lingering || switch_records(true))) {
            is_lingering = true;
            set_leaving(true);
        }
    }
}

static void collect(bool may_wait) {
    uint64_t deadline_ns = gt_now_ns() + TIMEOUT_NS;
    gt_cupti.flush(0);
    while (may_wait && gt_cuda_buffers_are_pending() && gt_now_ns() < deadline_ns) {
        usleep(1000);
        gt_cupti.flush(0);
    }
    if (gt_cuda_samples())
        gt_cuda_sampling_collect();
}

// CUPTI's own thread returns only full buffers; this one fetches the rest before a kill can.
static void collector_thread(void) {
    do {
        enter();
        if (state == RUNNING && (is_timing || gt_cuda_buffers_are_pending()))
            collect(false);
        if (state == RUNNING) {
            reconsider_leaving();
            stop_lingering_if_read();
        }
        leave();
    } while (gt_helper_sleep(COLLECT_PERIOD_US) && (state == RUNNING || state == DETACHED));
}

static void stop(void) {
    set_leaving(false);
    gt_cuda_gate_count(false);
    collect(true);
    switch_timing(false);
    if (is_lingering)
        stop_lingering();
    if (gt_cuda_samples())
        switch_records(false);
    gt_cuda_force_flush();
    gt_cupti_stop_watching();
    state = STOPPED;
}

// For an exit from a signal handler, whose thread may hold the probe's lock or one of CUPTI's: only
// waits for the collector thread to fetch the last times.
static void abandon(void) {
    uint64_t deadline_ns = gt_now_ns() + TIMEOUT_NS;
    while (gt_cuda_buffers_are_pending() && gt_now_ns() < deadline_ns)
        usleep(1000);
    gt_cupti_stop_watching();
    state = ABANDONED;
}

static void stop_at_exit(void) {
    if (state == DETACHED)
        state = STOPPED;
    if (state == RUNNING && gt_cuda_thread.depth)
        abandon();
    if (state != RUNNING)
        return;
    enter();
    if (state == RUNNING)
        stop();
    leave();
}

static bool subscribe(void) {
    if (!gt_cupti_subscribe())
        return false;
    // Once sampling is set up, CUPTI refuses to start the records; so they stay on beside it.
    if (!gt_cupti_check(
            gt_cupti.register_buffers(gt_cuda_buffer_requested, gt_cuda_buffer_completed)) ||
        (gt_cuda_samples() && !switch_records(true))) {
        gt_cupti_unsubscribe();
        return false;
    }
    gt_cupti_watch_resources();
    gt_cuda_gate_count(!gt_cupti_detach_obstacle());
    state = RUNNING;
    return true;
}

static void start(void) {
    is_fragile = gt_cupti_version < SAFE_WITH_GRAPH_COPIES && has_xla();
    if (is_fragile)
        has_graph_copies = true;
    if (!subscribe())
        return;
    if (gt_wants(GT_WANT_SAMPLES) && is_fragile) // its set-up alone makes the same graphs fault
        gt_note(GT_NOTE_INFO,
                "no hot spots: sampling with this CUPTI (version %u) can crash a program on XLA; "
                "set " GT_ENV_CUPTI " to CUPTI 13.5 or later to try it",
                gt_cupti_version);
    gt_helper_start("gputally", collector_thread);
    atexit(stop_at_exit); // later than the runtime's and CUPTI's own handlers, so it runs first
}

static void restart(void) {
    gt_cuda_correlation_restart();
    subscribe();
}

static bool await_idle_gpu(void) {
    for (uint64_t start_ns = gt_now_ns(); gt_cuda_device_is_busy(); usleep(IDLE_POLL_US)) {
        if (gt_now_ns() - start_ns > ATTACH_LIMIT_NS) {
            gt_note(GT_NOTE_NO_TIMES,
                    "CUPTI cannot attach while a kernel runs on and on, so CUDA work is counted "
                    "but not timed; use --capture or --every, with no " GT_ENV_DETACH);
            return false;
        }
    }
    return true;
}

// CUPTI's wait for the GPU would spoil an open stream capture, so then a later launch attaches it.
static void attach(void) {
    static _Atomic uint32_t name;
    bool is_first = state == UNSTARTED;
    uint64_t start_ns = gt_driver_range_begin();
    if (is_first && !gt_cupti_version && !gt_cupti_load()) {
        state = STOPPED;
        return;
    }
    bool has_closed = gt_cuda_gate_close();
    bool is_idle = await_idle_gpu();
    gt_cuda_timing_is_due = gt_cuda_has_open_capture();
    if (!gt_cuda_timing_is_due) {
        state = STOPPED;
        if (is_idle)
            (is_first ? start : restart)();
    }
    if (has_closed)
        gt_cuda_gate_open();
    if (start_ns && state == RUNNING && gt_cuda_has_streams())
        gt_driver_range_end(start_ns, GT_RANGE_LOADING, gt_literal(&name, "cuptiSubscribe"));
}

static bool is_ready_to_detach(void) {
    if (!gt_cuda_gate_is_empty() || gt_cuda_device_is_busy())
        return false;
    gt_cuda_timing_flush(false);
    return !gt_cuda_buffers_are_pending();
}

static void finalize(uint64_t start_ns) {
    static _Atomic uint32_t name;
    gt_cuda_force_flush();
    if (!gt_cupti_detach(gt_cupti_subscriber)) {
        gt_cupti_forbid_detach("it refused to detach");
        return;
    }
    state = DETACHED;
    gt_cupti_stop_watching();
    has_timed_graph = is_lingering = gt_cuda_records_are_on = false;
    gt_cuda_gate_count(false);
    set_leaving(false);
    if (gt_wants(GT_WANT_RECORDS))
        gt_driver_range_end(start_ns, GT_RANGE_LOADING, gt_literal(&name, "cuptiFinalize"));
}

// The lock is not held while the other threads leave the driver, since they may need it to.
static void detach(void) {
    static unsigned failure_count; // in a row
    if (gt_cupti_has_stale_graphs() || !gt_cuda_gate_close())
        return;
    uint64_t start_ns = gt_now_ns();
    bool is_ready = false;
    while (is_leaving && !gt_cupti_detach_obstacle() && !(is_ready = is_ready_to_detach()) &&
           gt_now_ns() - start_ns < DETACH_LIMIT_NS)
        usleep(IDLE_POLL_US);
    enter();
    if (state == RUNNING && is_leaving) {
        failure_count = is_ready ? 0 : failure_count + 1;
        if (failure_count == DETACH_TRY_LIMIT)
            gt_cupti_forbid_detach("the GPU was never idle for it to detach");
        if (is_ready && !gt_cuda_has_open_capture() && !gt_cupti_has_stale_graphs() &&
            !gt_cupti_detach_obstacle())
            finalize(start_ns);
        if (state == RUNNING && (!may_leave() || !is_ready)) {
            set_leaving(false);
            has_tried_leaving = gt_cupti_detach_obstacle();
            capture_end_ns = gt_now_ns();
        }
    }
    leave();
    gt_cuda_gate_open();
}

static _Atomic bool was_yielded;

static void note_yield(void) {
    gt_note(GT_NOTE_NO_TIMES, "the program took CUPTI for its own profiler, so CUDA work from then "
                              "on is counted but not timed; turn that profiler off for GPU times");
}

static void follow_recorder(bool is_capture_near) {
    enter();
    bool is_wanted = gt_wants(GT_WANT_TIMES);
    if (is_wanted || is_capture_near)
        capture_nears();
    else if (is_timing)
        capture_ends();
    else
        gt_cuda_timing_is_due = is_leaving;
    if ((state == UNSTARTED || state == DETACHED) && (is_wanted || is_capture_near))
        attach();
    if (state == RUNNING) {
        switch_timing(is_wanted);
        stop_lingering_if_read();
    } else if (is_wanted && was_yielded) {
        note_yield();
    }
    leave();
}

void gt_cuda_timing_prepare(void) {
    // A capture by step numbers needs CUPTI from the start, to see the modules load. One by the
    // clock or on demand may be far off, and CUPTI would slow the program until then.
    follow_recorder(gt_wants(GT_WANT_TIMES_LATER) &&
                    (gt_cuda_samples() || gt_config.first_step || gt_config.every));
}

void gt_cuda_timing_changed(bool is_on) {
    (void)is_on; // read again under the lock, in case changes race
    if (gt_cuda_driver_has_started() && state != ABANDONED)
        follow_recorder(false);
}

// Attaching drains the GPU's queue, which a loop that runs ahead has refilled by the timed step.
void gt_cuda_timing_nears(void) {
    if (gt_cuda_driver_has_started() && state != ABANDONED)
        follow_recorder(true);
}

void gt_cuda_timing_catch_up(void) {
    if (gt_cuda_has_open_capture() || state == ABANDONED)
        return;
    if (is_leaving)
        detach();
    else
        follow_recorder(false);
}

void gt_cuda_timing_flush(bool may_wait) {
    if (state != RUNNING)
        return;
    enter();
    if (state == RUNNING)
        collect(may_wait);
    leave();
}

void gt_cuda_graph_has_copies(void) {
    if (has_graph_copies)
        return;
    enter();
    has_graph_copies = true;
    if (state == RUNNING && !gt_cuda_times_copies() &&
        (is_timing || is_lingering || gt_cuda_samples()))
        switch_copy_records(true);
    leave();
}

void gt_cuda_graph_launched(bool is_timed) {
    if (is_timed)
        has_timed_graph = true;
    if (!is_lingering || state != RUNNING)
        return;
    enter();
    // Ever less often, since each flush makes CUPTI begin a new buffer, and it has only so many.
    unsigned count = ++lingering_launch_count;
    if (state == RUNNING && !(count & (count - 1)))
        gt_cupti.flush(0);
    if (state == RUNNING)
        stop_lingering_if_read();
    leave();
}

void gt_cuda_timing_yield(void) {
    if (was_yielded)
        return;
    enter();
    if (state == RUNNING) {
        bool was_timing = is_timing;
        stop();
        gt_cupti_unsubscribe();
        if (was_timing)
            note_yield();
    }
    state = STOPPED;
    was_yielded = true;
    leave();
}

void gt_cuda_timing_forked(void) {
    pthread_mutex_init(&lock, NULL);
    if (state == RUNNING || state == DETACHED)
        state = STOPPED; // CUDA does not work in a child of a process that has started it
}
