// Two maps keyed by the driver's handles. Zeroed ones are empty, and no key is 0.
#pragma once

#include "shared/base/hash.h"

#include <stdatomic.h>
#include <stdbool.h>

// ---- A map that grows. The caller locks it. ----

struct gt_handle_entry {
    uint64_t key;
    union {
        void *pointer;
        uint64_t number;
    };
    uint32_t id, flags;
};

struct gt_handle_table {
    struct gt_handle_entry *entries;
    size_t count, capacity;
};

// Entries move at the next addition or removal.
struct gt_handle_entry *gt_handle_find(const struct gt_handle_table *table, uint64_t key);
struct gt_handle_entry *gt_handle_add(struct gt_handle_table *table,
                                      uint64_t key); // NULL: no memory
void gt_handle_remove(struct gt_handle_table *table, uint64_t key);

// The id under `key`, made with `new_id` where there was none; 0 where memory has run out.
uint32_t gt_handle_id(struct gt_handle_table *table, uint64_t key, uint32_t (*new_id)(void),
                      bool *is_new);

// ---- A cache of ids that is read with no lock. The caller locks the writers. ----

enum { GT_ID_CACHE_SLOTS = 4096, GT_ID_CACHE_PROBES = 4 };

struct gt_id_cache {
    struct {
        _Atomic uint64_t key;
        _Atomic uint32_t id;
    } slots[GT_ID_CACHE_SLOTS];
};

static inline size_t gt_id_cache_slot(uint64_t key, size_t probe) {
    return ((key * 0x9e3779b97f4a7c15U >> 40) + probe) % GT_ID_CACHE_SLOTS;
}

// Returns 0 where the key is absent.
static inline uint32_t gt_id_cache_get(struct gt_id_cache *cache, uint64_t key) {
    for (size_t probe = 0; probe < GT_ID_CACHE_PROBES; probe++) {
        size_t at = gt_id_cache_slot(key, probe);
        if (__builtin_expect(cache->slots[at].key != key, 0))
            continue;
        // A writer clears the key before it changes the id, so a second look proves the pair.
        uint32_t found = cache->slots[at].id;
        return cache->slots[at].key == key ? found : 0;
    }
    return 0;
}

void gt_id_cache_put(struct gt_id_cache *cache, uint64_t key, uint32_t id);
void gt_id_cache_remove(struct gt_id_cache *cache, uint64_t key);
void gt_id_cache_clear(struct gt_id_cache *cache);
