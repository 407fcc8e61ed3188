// A round that comes at a steady distance from its like marks a loop, and the longest such distance
// is the step. Rounds are alike by the place of their wait, and again by their dispatches too.
#include "guest/recorder/period.h"

#include "shared/base/hash.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { SLOT_COUNT = 256, PERIOD_MAX_COUNT = 512 };
enum { SIMILAR_MIN_COUNT = 4 }; // unequal gaps are often near each other by chance

// After one odd step, a loop takes four periods to be steady again.
enum { MEMORY_PERIOD_COUNT = 5 };

// Relaxed: where two threads end rounds at once, the guess is only worse.
static struct slot {
    _Atomic uint64_t key, round, gap;
    _Atomic uint64_t similar_count; // of its latest gaps, each near the one before
} slots[SLOT_COUNT];
static _Atomic uint64_t period, period_round;

#define LOAD(value) atomic_load_explicit(&(value), memory_order_relaxed)
#define STORE(value, to) atomic_store_explicit(&(value), to, memory_order_relaxed)

uint64_t gt_period_round_count(uint64_t round) {
    uint64_t count = LOAD(period);
    return count && round - LOAD(period_round) <= MEMORY_PERIOD_COUNT * count ? count : 1;
}

static void note(uint64_t round, uint64_t key) {
    struct slot *slot = &slots[key % SLOT_COUNT];
    if (LOAD(slot->key) != key && LOAD(slot->round) + PERIOD_MAX_COUNT > round && LOAD(slot->key))
        slot = &slots[(key >> 32) % SLOT_COUNT];
    uint64_t gap = LOAD(slot->key) == key ? round - LOAD(slot->round) : 0, last = LOAD(slot->gap);
    STORE(slot->key, key);
    STORE(slot->round, round);
    STORE(slot->gap, gap);
    uint64_t longer = gap > last ? gap : last, shorter = gap + last - longer;
    bool is_similar = shorter && 4 * longer <= 5 * shorter + 4 && longer <= PERIOD_MAX_COUNT;
    uint64_t similar_count = is_similar ? LOAD(slot->similar_count) + 1 : 0;
    STORE(slot->similar_count, similar_count);
    bool is_steady = is_similar && (gap == last || similar_count >= SIMILAR_MIN_COUNT);
    if (is_steady && longer >= gt_period_round_count(round)) {
        STORE(period, longer);
        STORE(period_round, round);
    }
}

void gt_period_note_round(uint64_t round, uint64_t dispatch_count, uint64_t stack) {
    uint64_t place = gt_hash_u64(stack + 1);
    note(round, place);
    note(round, gt_hash_u64(place ^ dispatch_count));
}

void gt_period_reset(void) {
    for (int i = 0; i < SLOT_COUNT; i++)
        STORE(slots[i].key, 0);
    STORE(period, 0);
}
