// The header that holds this process's counters, losses and control area. It is plain memory until
// the recorder starts, and then the recording's first page, or a page of its own where there is
// none.
#pragma once

#include "guest/recorder/hot.h"
#include "shared/format/control.h"

// Replaced only as the recorder starts and in a forked child. Every thread that counts has seen the
// start finish.
extern struct gt_recording_header *_Atomic gt_live_header;

static inline struct gt_recording_header *gt_live(void) {
    return atomic_load_explicit(&gt_live_header, memory_order_acquire);
}

// Returns the new count.
static inline uint64_t gt_live_count(enum gt_counter counter, uint64_t amount) {
    return atomic_fetch_add_explicit(&gt_live()->counters[counter], amount, memory_order_relaxed) +
           amount;
}

static inline uint64_t gt_live_counter(enum gt_counter counter) {
    return atomic_load_explicit(&gt_live()->counters[counter], memory_order_relaxed);
}

static inline void gt_live_lose(enum gt_loss kind, uint64_t amount) {
    atomic_fetch_add_explicit(&gt_live()->losses[kind], amount, memory_order_relaxed);
}

static inline void gt_live_blame(enum gt_loss_cause cause) {
    gt_live()->flags |= 1U << (GT_RECORDING_CAUSE_SHIFT + cause);
}

// Fills a zeroed header with this process's identity and the current time.
void gt_header_init(struct gt_recording_header *header, uint32_t flags);

// Makes a filled-in mapping of GT_LIVE_BYTES the live header.
void gt_live_adopt(struct gt_recording_header *header);

// Gives a process with no recording a header that `gputally capture` can find.
void gt_live_share(void);

void gt_live_forked(void);
