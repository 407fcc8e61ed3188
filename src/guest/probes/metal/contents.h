// What a command buffer holds while it is being encoded. Metal lets one thread at a time use a
// command buffer and its one open encoder, so the contents need no lock.
#pragma once

#include "guest/probes/metal/samples.h"

#include <stdatomic.h>

enum { GT_METAL_GROUP_LIMIT = 32, GT_METAL_SHARED_LIMIT = 32, GT_METAL_BINDING_LIMIT = 31 };

struct gt_metal_dispatch {
    uint32_t kernel, label;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes; // dynamic threadgroup memory
    uint32_t stack;
    uint64_t bound_bytes; // as in gt_rec_work
};

static inline struct gt_metal_dispatch gt_metal_dispatch_of(const struct gt_metal_size *grid,
                                                            const struct gt_metal_size *block) {
    return (struct gt_metal_dispatch){
        .grid = {(uint32_t)grid->width, (uint32_t)grid->height, (uint32_t)grid->depth},
        .block = {(uint32_t)block->width, (uint32_t)block->height, (uint32_t)block->depth}};
}

static inline uint64_t gt_metal_groups_for(uint64_t threads, uint64_t group_threads) {
    return group_threads ? (threads + group_threads - 1) / group_threads : 0;
}

// The threadgroups that hold all those threads.
static inline struct gt_metal_size gt_metal_grid_for(const struct gt_metal_size *all,
                                                     const struct gt_metal_size *block) {
    return (struct gt_metal_size){gt_metal_groups_for(all->width, block->width),
                                  gt_metal_groups_for(all->height, block->height),
                                  gt_metal_groups_for(all->depth, block->depth)};
}

struct gt_metal_binding { // the buffer at one index, kept only for a roofline
    id buffer;            // not retained, and never sent a message
    uint64_t buffer_bytes, offset;
};

struct gt_metal_passes { // the encoders that are being timed, and what those need until they end
    struct gt_metal_slot *first, *last;
    id fence; // between split encoders, or nil
    bool is_fence_updated;
};

struct gt_metal_shared { // the threadgroup memory at one index
    uint32_t size_bytes;
    uint32_t kernel; // that was first dispatched with it, or 0
};

struct gt_metal_contents {
    _Atomic id encoder; // the open one; other threads read it to check a recent slot
    id device;
    uint32_t queue, kernel;
    struct gt_metal_dispatch *dispatches;
    size_t count, capacity;
    uint64_t unstored_count, uncounted_count;
    uint32_t groups[GT_METAL_GROUP_LIMIT];
    size_t group_depth, group_depth_outside_encoder;
    size_t
        marker_depth; // of the group that marked a step, which is open while group_depth is no less
    id last_event;
    uint64_t last_event_value;
    unsigned gputrace_number; // of the Xcode capture that was running when it was made, or 0
    bool has_commands;        // an encoder of any kind, an event or a drawable
    bool has_replay;          // of an indirect command buffer
    // Of the open encoder.
    size_t encoder_first; // its first dispatch
    bool is_encoder_timed, is_encoder_deferred, has_encoder_uncounted;
    struct gt_metal_shared shared[GT_METAL_SHARED_LIMIT];
    size_t shared_count;
    struct gt_metal_binding bindings[GT_METAL_BINDING_LIMIT];
    size_t binding_count;
    bool has_other_resources; // textures, or what an argument buffer points to
    struct gt_metal_passes passes;
    struct gt_metal_contents *next_spare;
};

// Empty contents for a new buffer, or NULL where memory has run out.
struct gt_metal_contents *gt_metal_contents_begin(id buffer);
struct gt_metal_contents *gt_metal_contents_of_buffer(id buffer);
void gt_metal_contents_end(id buffer);

// gt_metal_contents_end in two steps, between which the buffer may be freed and its address reused.
// The contents are NULL for an unknown buffer.
struct gt_metal_contents *gt_metal_contents_detach(id buffer);
void gt_metal_contents_recycle(struct gt_metal_contents *contents);

void gt_metal_contents_open_encoder(struct gt_metal_contents *contents, id encoder);
void gt_metal_contents_close_encoder(struct gt_metal_contents *contents);

// Where the open encoder's whole work is one dispatch, that one's position, from 1; or 0.
size_t gt_metal_contents_sole_dispatch(const struct gt_metal_contents *contents);

// The contents of recent encoders, by a hash of their address. Contents are reused and never freed,
// so a stale pointer is safe to check. A store's release publishes new contents to a load's
// acquire.
enum { GT_METAL_RECENT_BITS = 10 };
extern struct gt_metal_contents *_Atomic gt_metal_recent_contents[1 << GT_METAL_RECENT_BITS];

static inline struct gt_metal_contents *_Atomic *gt_metal_recent_slot(id encoder) {
    return &gt_metal_recent_contents[(uintptr_t)encoder * 0x9e3779b97f4a7c15U >>
                                     (64 - GT_METAL_RECENT_BITS)];
}

__attribute__((cold)) struct gt_metal_contents *gt_metal_contents_look_up(id encoder);

// NULL for an unknown encoder. Takes no lock unless another encoder has taken this one's slot.
static inline struct gt_metal_contents *gt_metal_contents_of_encoder(id encoder) {
    struct gt_metal_contents *recent =
        atomic_load_explicit(gt_metal_recent_slot(encoder), memory_order_acquire);
    return recent && atomic_load_explicit(&recent->encoder, memory_order_relaxed) == encoder
               ? recent
               : gt_metal_contents_look_up(encoder);
}

void gt_metal_contents_push_group(struct gt_metal_contents *contents, id name);
void gt_metal_contents_pop_group(struct gt_metal_contents *contents);

static inline uint32_t gt_metal_contents_label(const struct gt_metal_contents *contents) {
    size_t depth = contents->group_depth;
    if (!depth)
        return 0;
    return contents->groups[(depth < GT_METAL_GROUP_LIMIT ? depth : GT_METAL_GROUP_LIMIT) - 1];
}

// In encoders.c: hooks a new compute encoder of a buffer whose contents these are, or NULL.
id gt_metal_encoder_made(struct gt_metal_contents *contents, id encoder);
bool gt_metal_sees_every_dispatch(void);

// In bindings.c, for a roofline: hooks an encoder's bindings; and gives what its next dispatch can
// reach, or 0 where that is unknown.
void gt_metal_watch_bindings(id encoder);
uint64_t gt_metal_bound_bytes(const struct gt_metal_contents *contents);
