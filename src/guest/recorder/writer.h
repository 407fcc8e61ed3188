// What each thread needs to append events with no lock, and to order them with no clock reading.
#pragma once

#include "guest/recorder/file.h"
#include "guest/recorder/hot.h"
#include "guest/recorder/inferred.h"

#include <pthread.h>

struct gt_writer {
    uint64_t epoch;
    uint64_t order_ns; // the time given to untimed calls: after all events up to `epoch`
    uint64_t serial;   // of the thread's latest work (completions.h), or 0
    struct gt_stream stream;
    uint64_t generation;    // of the file, at the last refresh
    uint64_t dropped_count; // records dropped since a chunk was last allocated
    uint64_t tid;
    char name[64];                      // as last written
    uint32_t range_depth, marker_depth; // the second is 0 outside the range that marks a step
    uint64_t dispatches_at_wait, idle_wait_count;
    struct gt_inference inference;
    struct gt_writer *next, **previous_next;
};

// Goes up after each wait point, mark and change of file or timing. A thread that finds it changed
// reads the clock, and looks at the file again; the bump's release pairs with that load's acquire.
extern _Atomic uint64_t gt_epoch;

static inline void gt_epoch_bump(void) {
    atomic_fetch_add_explicit(&gt_epoch, 1, memory_order_release);
}

// A key and not a thread-local variable: a library that may be loaded late cannot count on static
// TLS, and before glibc 2.39 dynamic TLS takes its slow path at each access after some dlopen
// calls.
extern pthread_key_t gt_writer_key;
extern _Atomic bool gt_writer_has_key; // release and acquire publish the key

// This thread's writer, not refreshed; NULL before its first event.
static inline struct gt_writer *gt_writer_peek(void) {
    return atomic_load_explicit(&gt_writer_has_key, memory_order_acquire)
               ? pthread_getspecific(gt_writer_key)
               : NULL;
}

// Whether this thread is inside a range that marked a step.
static inline bool gt_writer_is_in_marker(void) {
    const struct gt_writer *writer = gt_writer_peek();
    return writer && writer->marker_depth;
}

GT_COLD struct gt_writer *gt_writer_refresh(struct gt_writer *writer);

// This thread's writer, up to date, with the recorder started. NULL only where memory has run out.
static inline struct gt_writer *gt_writer_get(void) {
    struct gt_writer *writer = gt_writer_peek();
    if (GT_UNLIKELY(!writer ||
                    writer->epoch != atomic_load_explicit(&gt_epoch, memory_order_acquire)))
        return gt_writer_refresh(writer);
    return writer;
}

// The time for an event of this thread: later than its untimed calls so far, and earlier than those
// to come, however coarse the clock.
uint64_t gt_writer_now_ns(struct gt_writer *writer);

GT_COLD bool gt_writer_refill(struct gt_writer *writer, enum gt_record_type type,
                              unsigned record_count);

// Makes room for records, the first of which has this type. Returns false where there is no
// recording, or where they are lost, which it counts.
static inline bool gt_writer_reserve(struct gt_writer *writer, enum gt_record_type type,
                                     unsigned record_count) {
    if (GT_UNLIKELY(!writer ||
                    !gt_stream_has_room(&writer->stream, (size_t)record_count * GT_REC_MAX_BYTES)))
        return gt_writer_refill(writer, type, record_count) && writer;
    return true;
}

void gt_writer_append(struct gt_writer *writer, enum gt_record_type type, const void *fields,
                      size_t field_count);

// Writes this thread's name again if it has changed.
void gt_writer_rename(void);

// Gives the unused blocks of this thread's chunk, and of the definitions', back to the disk. A
// later record takes a new chunk.
void gt_writer_release_room(void);

// Lets go of the chunks in segments that have been dropped. Call with the lock held.
void gt_writers_detach(uint32_t first_segment);

void gt_writers_set_up(void);
void gt_writers_forked(void);
