#include "guest/recorder/segments.h"

#include "guest/recorder/allocations.h"
#include "guest/recorder/definitions.h"
#include "guest/recorder/lock.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/ring.h"
#include "guest/recorder/spare_stack.h"
#include "guest/recorder/timing.h"
#include "guest/recorder/writer.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#define NEVER UINT64_MAX
#define RETRY_NS UINT64_C(1000000000)

static struct {
    uint64_t segment_bytes; // 0 where the file has no segments
    uint64_t state_bytes;   // what the current segment took to repeat the state
    uint64_t keep_ns;
    bool is_held, is_changing;
} segments;

// Relaxed: the lock guards what they stand for.
static _Atomic uint64_t due_ns = NEVER, ring_bytes;

static void set_due(void) {
    bool is_timed = segments.keep_ns && !segments.is_held;
    due_ns = is_timed ? gt_now_ns() + segments.keep_ns / GT_SEGMENTS_IN_DURATION : NEVER;
}

static bool open_next(void) {
    if (gt_file_begin_segment() != 0)
        return false;
    gt_definitions_begin_segment();
    return true;
}

void gt_segments_begin(uint64_t keep_bytes, uint64_t keep_ns) {
    gt_segments_end();
    ring_bytes = keep_bytes;
    segments.keep_ns = keep_ns;
    segments.segment_bytes = GT_SEGMENT_BYTES;
    struct gt_ring_limits limits = {.keep_bytes = keep_bytes, .keep_ns = keep_ns};
    if (keep_bytes && open_next())
        segments.segment_bytes = gt_ring_trim(gt_file_path(), limits, true).segment_bytes;
    set_due();
}

void gt_segments_end(void) {
    memset(&segments, 0, sizeof segments);
    ring_bytes = 0;
    due_ns = NEVER;
}

void gt_segments_hold(bool is_on) {
    segments.is_held = is_on;
    set_due();
    gt_segments_note_growth(1);
}

bool gt_segments_are_ring(void) {
    return ring_bytes;
}

// Every thread takes a chunk in each segment, which must leave room for more than that.
uint64_t gt_segments_note_growth(uint64_t thread_count) {
    uint64_t least_bytes = (thread_count + 1) * GT_CHUNK_ALIGN_BYTES;
    uint64_t limit_bytes =
        segments.segment_bytes > least_bytes ? segments.segment_bytes : least_bytes;
    if (segments.segment_bytes && !segments.is_held && !segments.is_changing &&
        gt_file_size_bytes() > limit_bytes + segments.state_bytes) {
        due_ns = 0;
        gt_epoch_bump();
    }
    return ring_bytes ? segments.segment_bytes / (4 * thread_count) : NEVER;
}

// Returns whether this thread has begun the segment. `path` gets the recording's.
static bool change(uint64_t now_ns, char path[PATH_MAX]) {
    gt_lock();
    bool is_due = now_ns >= due_ns && !segments.is_changing;
    bool has_begun = is_due && open_next();
    if (has_begun) {
        segments.is_changing = true;
        snprintf(path, PATH_MAX, "%s", gt_file_path());
        set_due();
    } else if (is_due) {
        due_ns = now_ns + RETRY_NS;
    }
    gt_unlock();
    return has_begun;
}

static void settle(const char *path) {
    gt_lock();
    struct gt_ring_limits limits = {.keep_bytes = ring_bytes, .keep_ns = segments.keep_ns};
    uint64_t size_bytes = gt_file_size_bytes();
    gt_unlock();
    struct gt_ring_state ring = {.segment_bytes = GT_SEGMENT_BYTES};
    if (limits.keep_bytes)
        ring = gt_ring_trim(path, limits, false);
    gt_lock();
    if (segments.is_changing) { // or else the file has closed meanwhile
        enum { FIRST_CHUNKS_BYTES = 2 * GT_CHUNK_ALIGN_BYTES };
        segments.segment_bytes = ring.segment_bytes;
        segments.state_bytes =
            size_bytes > FIRST_CHUNKS_BYTES ? size_bytes - FIRST_CHUNKS_BYTES : 0;
        gt_writers_detach(ring.first_number);
    }
    segments.is_changing = false;
    gt_unlock();
}

// Not inlined, so that its buffer is no part of the frame that checks for room.
__attribute__((noinline)) static void begin_next(uint64_t now_ns) {
    char path[PATH_MAX];
    if (!gt_allocations_trylock()) // this very thread may be recording one
        return;
    bool has_begun = change(now_ns, path);
    if (has_begun) {
        gt_epoch_bump();
        gt_timing_repeat();
        gt_allocations_replay_locked();
    }
    gt_allocations_unlock();
    if (has_begun)
        settle(path);
}

void gt_segments_follow(uint64_t now_ns) {
    if (now_ns < atomic_load_explicit(&due_ns, memory_order_relaxed))
        return;
    GT_ENSURE_STACK(gt_segments_follow, (now_ns));
    int saved_errno = errno;
    begin_next(now_ns);
    errno = saved_errno;
}
