// A window of a run as one sequence of items: each dispatch, and the wait that ends each round.
// Where a source cannot tell dispatches, its passes and batches stand in for them.
#pragma once

#include "tool/model/model.h"

enum gt_key_kind {
    GT_BY_NAME,  // the same kernel
    GT_BY_SHAPE, // the same kernel with as many blocks, to a power of two
    GT_KEY_KIND_COUNT,
};

struct gt_span { // of items
    uint32_t first, end;
};

// From `call` to the next anchor's, every work is an item and nothing else is.
struct gt_anchor {
    uint32_t call, first_item;
};

struct gt_sequence {
    const struct gt_trace *trace;
    const struct gt_process *process;
    struct gt_call_range calls;
    uint32_t site_count;

    // Below site_count a work site. From there on a wait, told from others by its call, its caller
    // and the first and last kernel of its round.
    GT_VEC(uint32_t) items;
    GT_VEC(struct gt_anchor) anchors; // by call; far fewer than the calls, as a rule

    // For each work site.
    uint32_t *keys[GT_KEY_KIND_COUNT]; // below site_count; GT_NONE where it is no dispatch
    bool has_grids;
    bool has_races;    // threads each commit a part of a round, in any order, as ggml's do on Metal
    float *log_blocks; // 0 where unknown

    int32_t *bag; // a count for each key, all 0 between uses
};

// Only `thread`'s calls and waits give items; GT_NONE takes every thread's.
void gt_sequence_init(struct gt_sequence *sequence, const struct gt_trace *trace,
                      const struct gt_process *process, struct gt_call_range calls,
                      uint32_t thread);
void gt_sequence_free(struct gt_sequence *sequence);

static inline uint32_t gt_span_length(struct gt_span span) {
    return span.end - span.first;
}

static inline bool gt_is_wait(const struct gt_sequence *sequence, uint32_t at) {
    return sequence->items.items[at] >= sequence->site_count;
}

// GT_NONE for a wait.
static inline uint32_t gt_key_at(const struct gt_sequence *sequence, enum gt_key_kind by,
                                 uint32_t at) {
    return gt_is_wait(sequence, at) ? GT_NONE : sequence->keys[by][sequence->items.items[at]];
}

// A kernel's name or a wait's identity, in one numbering.
static inline uint32_t gt_symbol_at(const struct gt_sequence *sequence, uint32_t at) {
    return gt_is_wait(sequence, at) ? sequence->items.items[at]
                                    : gt_key_at(sequence, GT_BY_NAME, at);
}

struct gt_span gt_span_of_calls(const struct gt_sequence *sequence, uint32_t first, uint32_t end);

// A dispatch's symbol.
const char *gt_name_at(const struct gt_sequence *sequence, uint32_t at);

// The call that issued a dispatch, or the last one before a wait.
uint32_t gt_call_of_item(const struct gt_sequence *sequence, uint32_t at);

uint32_t gt_dispatches_in(const struct gt_sequence *sequence, struct gt_span span);

// Equal for spans with the same rounds; 0 for one with no wait.
uint64_t gt_hash_of_waits(const struct gt_sequence *sequence, struct gt_span span);

struct gt_overlap {
    int64_t size, shared; // dispatches in a span, and those of them that the bag held too
};

// Puts a span's dispatches into the bag (sign 1) or takes them out (sign -1).
struct gt_overlap gt_bag_add(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span span,
                             int sign);

// Matches a span against the bag, and leaves that as it was.
struct gt_overlap gt_bag_match(struct gt_sequence *sequence, enum gt_key_kind by,
                               struct gt_span span);

// The share of `span`'s dispatches that `other` has too, in any order.
double gt_share_within(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span span,
                       struct gt_span other);

// From 0 for nothing in common to 1 for the same dispatches.
double gt_similarity(struct gt_sequence *sequence, enum gt_key_kind by, struct gt_span a,
                     struct gt_span b);

// The share of a span that lies in runs of kernels which it has had `times` times already.
double gt_repeated_share(const struct gt_sequence *sequence, struct gt_span span, unsigned times);

// Whether a span repeats a run of kernels, as a pass through a model repeats its layers.
static inline bool gt_has_layers(const struct gt_sequence *sequence, struct gt_span span) {
    return gt_repeated_share(sequence, span, 1) >= 0.3;
}

// Whether one replayed graph is half of the span or more.
bool gt_has_graph(const struct gt_sequence *sequence, struct gt_span span);

static inline bool gt_is_model(const struct gt_sequence *sequence, struct gt_span span) {
    return gt_has_graph(sequence, span) || gt_has_layers(sequence, span);
}
