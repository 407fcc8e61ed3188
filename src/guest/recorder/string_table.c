// The table of strings. Lookups take no lock: entries are never moved or freed.
#include "guest/recorder/string_table.h"

#include "guest/recorder/config.h"
#include "guest/recorder/definitions.h"
#include "guest/recorder/file.h"
#include "guest/recorder/lock.h"
#include "guest/recorder/recorder.h"
#include "shared/base/hash.h"

#include <stdlib.h>

enum { BUCKET_COUNT = 1 << 14, ENTRY_OVERHEAD_BYTES = 80 };
enum { RECENT_SET_COUNT = 1 << 11, RECENT_WAY_COUNT = 4 };

struct entry {
    const struct entry *next;
    const struct gt_definition *definition;
    uint64_t hash;
};

// Stored with release once the entry is whole, and loaded with acquire.
static const struct entry *_Atomic buckets[BUCKET_COUNT];

static _Atomic size_t permanent_room_bytes = 16 << 20, transient_room_bytes = 2 << 20;

// A ring is to take the same memory all its life, which names that come once would use up slowly.
static _Atomic size_t ring_event_room_bytes = 128 << 10;

// Once its room is used up, a string is written to the current file only, and its id is cached
// here. Relaxed: `check` is the key xor the id, so a slot that is half written matches nothing.
static struct recent { _Atomic uint64_t check, id; } recents[RECENT_SET_COUNT][RECENT_WAY_COUNT];

static uint64_t recent_key(uint64_t hash) {
    return hash ^ gt_hash_u64(gt_file_generation);
}

static uint32_t find_recent(uint64_t hash) {
    const struct recent *set = recents[hash % RECENT_SET_COUNT];
    uint64_t key = recent_key(hash);
    for (int way = 0; way < RECENT_WAY_COUNT; way++) {
        uint64_t id = atomic_load_explicit(&set[way].id, memory_order_relaxed);
        if ((atomic_load_explicit(&set[way].check, memory_order_relaxed) ^ id) == key)
            return (uint32_t)id;
    }
    return 0;
}

static uint32_t find(const char *text, size_t size_bytes, uint64_t hash) {
    const struct entry *entry =
        atomic_load_explicit(&buckets[hash % BUCKET_COUNT], memory_order_acquire);
    for (; entry; entry = entry->next)
        if (entry->hash == hash && entry->definition->size_bytes == size_bytes &&
            memcmp(gt_definition_bytes(entry->definition), text, size_bytes) == 0)
            return (uint32_t)entry->definition->fields[0];
    return 0;
}

// Ids rise, so the lowest in a set is the oldest.
static uint32_t add_recent(const char *text, size_t size_bytes, uint64_t hash) {
    struct recent *set = recents[hash % RECENT_SET_COUNT], *oldest = set;
    for (int way = 1; way < RECENT_WAY_COUNT; way++)
        oldest = set[way].id < oldest->id ? &set[way] : oldest;
    struct gt_rec_string string = {gt_new_id()};
    gt_definition_write(GT_REC_STRING, &string, 1, text, size_bytes);
    oldest->id = string.id;
    oldest->check = recent_key(hash) ^ string.id;
    return (uint32_t)string.id;
}

static bool fits(size_t size_bytes, const _Atomic size_t *room_bytes) {
    return size_bytes + ENTRY_OVERHEAD_BYTES <=
           atomic_load_explicit(room_bytes, memory_order_relaxed);
}

static uint32_t add(const char *text, size_t size_bytes, uint64_t hash,
                    _Atomic size_t *room_bytes) {
    struct entry *entry = fits(size_bytes, room_bytes) ? malloc(sizeof *entry) : NULL;
    if (!entry)
        return add_recent(text, size_bytes, hash);
    *room_bytes -= size_bytes + ENTRY_OVERHEAD_BYTES;
    struct gt_rec_string string = {gt_new_id()};
    *entry = (struct entry){buckets[hash % BUCKET_COUNT],
                            gt_definition_keep(GT_REC_STRING, &string, 1, text, size_bytes), hash};
    if (entry->definition)
        atomic_store_explicit(&buckets[hash % BUCKET_COUNT], entry, memory_order_release);
    else
        free(entry);
    return (uint32_t)string.id;
}

static uint32_t id_of(const char *text, size_t max_bytes, _Atomic size_t *room_bytes) {
    if (!text || !*text || !max_bytes)
        return 0;
    size_t size_bytes =
        strnlen(text, max_bytes < GT_TEXT_MAX_BYTES ? max_bytes : GT_TEXT_MAX_BYTES);
    uint64_t hash = gt_hash_bytes(text, size_bytes, 0);
    uint32_t id = find(text, size_bytes, hash);
    if (!id && !fits(size_bytes, room_bytes))
        id = find_recent(hash);
    if (id)
        return id;
    gt_lock();
    id = find(text, size_bytes, hash);
    if (!id)
        id = add(text, size_bytes, hash, room_bytes);
    gt_unlock();
    return id;
}

uint32_t gt_string(const char *text) {
    return id_of(text, SIZE_MAX, &permanent_room_bytes);
}

uint32_t gt_transient_string(const char *text) {
    return id_of(text, SIZE_MAX, &transient_room_bytes);
}

uint32_t gt_transient_prefix(const char *text, size_t max_bytes) {
    return id_of(text, max_bytes, &transient_room_bytes);
}

uint32_t gt_event_name(const char *text, size_t max_bytes) {
    return id_of(text, max_bytes,
                 gt_config.keep_bytes ? &ring_event_room_bytes : &transient_room_bytes);
}
