// Timestamp counters. A device allows few sample buffers, of at most 32 KiB each, so all encoders
// share them, and each takes a slot of two samples until its command buffer has completed.
#pragma once

#include "shared/metal/objc.h"

struct gt_metal_slot {
    struct gt_metal_slot *next; // in its holder's list
    uint32_t subject, position; // its holder's too, as in gt_rec_span
    id samples;                 // a counter sample buffer
    uint32_t first_sample;
    uint64_t ticks[2];   // as last resolved
    uint64_t last_ticks; // the latest start that was read from it
    struct gt_metal_sampler *sampler;
};

// Why the device's encoders cannot be sampled, or NULL.
const char *gt_metal_why_no_samples(id device);

// NULL where none is left.
struct gt_metal_slot *gt_metal_slot_take(id device);

// Gives back a list of one device's slots.
void gt_metal_slots_release(struct gt_metal_slot *first);

struct gt_metal_clocks {
    uint64_t host_ns, ticks;
    double tick_ns;
};

// Reads the clocks of the slot's device. Returns false where they cannot be related.
bool gt_metal_clocks_read(const struct gt_metal_slot *slot, struct gt_metal_clocks *clocks);

// Fetches the samples of a list of slots, whose command buffer has completed.
void gt_metal_slots_resolve(struct gt_metal_slot *first);

// A resolved slot's times, with `clocks` read since its buffer completed. Returns false where it
// has none.
bool gt_metal_slot_read(struct gt_metal_slot *slot, const struct gt_metal_clocks *clocks,
                        uint64_t *start_ns, uint64_t *duration_ns);
