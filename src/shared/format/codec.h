// How records are stored in a chunk.
//
//     record = type:u8  count:u8  field:varint * (count & 0x7f)  [size:varint  bytes]
//
// The bytes are present where count has its top bit set. Each field is the zigzag difference from
// the same field of the chunk's previous record of that type, so a steady stream takes about a byte
// a field and any chunk can be read alone. A reader can step over a type that it does not know.
#pragma once

#include "shared/format/records.h"

#include <stdbool.h>
#include <string.h>

enum {
    GT_VARINT_MAX_BYTES = 10,
    GT_REC_HAS_BYTES = 0x80,
    GT_REC_MAX_BYTES = 2 + (GT_REC_FIELD_LIMIT + 1) * GT_VARINT_MAX_BYTES, // before its own bytes
};

// Zeroed at the start of each chunk.
struct gt_codec {
    uint64_t previous[GT_REC_TYPE_LIMIT][GT_REC_FIELD_LIMIT];
};

struct gt_record {
    unsigned type, field_count;
    uint64_t fields[GT_REC_FIELD_LIMIT]; // 0 from field_count on
    const uint8_t *bytes;                // inside the chunk; NULL where it has none
    size_t size_bytes;
};

static inline uint8_t *gt_varint_put(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

// Returns what follows the number, or NULL where it is cut short or too long.
static inline const uint8_t *gt_varint_get(const uint8_t *at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80)
            return at;
    }
    return NULL;
}

// Returns what follows a size and that many bytes, or NULL where they are cut short.
static inline const uint8_t *gt_bytes_get(const uint8_t *at, const uint8_t *end,
                                          const uint8_t **bytes, size_t *size_bytes) {
    uint64_t size;
    at = gt_varint_get(at, end, &size);
    if (!at || size > (uint64_t)(end - at))
        return NULL;
    *bytes = at;
    *size_bytes = size;
    return at + size;
}

// Folds a signed difference so that small ones of either sign are small.
static inline uint64_t gt_zigzag(uint64_t change) {
    return change << 1 ^ (0 - (change >> 63));
}

static inline uint64_t gt_unzigzag(uint64_t folded) {
    return folded >> 1 ^ (0 - (folded & 1));
}

static inline uint8_t *gt_field_put(uint8_t *to, uint64_t *previous, const void *fields, size_t i) {
    uint64_t value;
    memcpy(&value, (const uint64_t *)fields + i, sizeof value);
    uint64_t change = value - previous[i];
    previous[i] = value;
    return gt_varint_put(to, gt_zigzag(change));
}

// `to` must have room for GT_REC_MAX_BYTES + size_bytes. Returns the end of the record.
static inline uint8_t *gt_codec_put(struct gt_codec *codec, uint8_t *to, unsigned type,
                                    const void *fields, size_t field_count, const void *bytes,
                                    size_t size_bytes) {
    uint64_t *previous = codec->previous[type];
    *to++ = (uint8_t)type;
    *to++ = (uint8_t)(field_count | (bytes ? GT_REC_HAS_BYTES : 0));
    for (size_t i = 0; i < field_count; i++)
        to = gt_field_put(to, previous, fields, i);
    if (!bytes)
        return to;
    to = gt_varint_put(to, size_bytes);
    return (uint8_t *)memcpy(to, bytes, size_bytes) + size_bytes;
}

// The same bytes for a work record that ends at its block, in straight-line code.
static inline uint8_t *gt_codec_put_shaped_work(struct gt_codec *codec, uint8_t *to,
                                                const struct gt_rec_work *work) {
    enum { FIELD_COUNT = GT_FIELDS_THROUGH(struct gt_rec_work, shape.block[2]) };
    *to++ = GT_REC_WORK;
    *to++ = FIELD_COUNT;
#pragma GCC unroll 16
    for (size_t i = 0; i < FIELD_COUNT; i++)
        to = gt_field_put(to, codec->previous[GT_REC_WORK], work, i);
    return to;
}

// Returns what follows the record, or NULL where it is damaged. Fields and types beyond this
// release's limits are stepped over.
static inline const uint8_t *gt_codec_get(struct gt_codec *codec, const uint8_t *at,
                                          const uint8_t *end, struct gt_record *record) {
    if (end - at < 2)
        return NULL;
    unsigned stored_count = at[1] & 0x7fU;
    bool has_bytes = at[1] & GT_REC_HAS_BYTES;
    *record = (struct gt_record){.type = at[0]};
    at += 2;
    for (unsigned i = 0; i < stored_count; i++) {
        uint64_t zigzag;
        at = gt_varint_get(at, end, &zigzag);
        if (!at)
            return NULL;
        if (record->type < GT_REC_TYPE_LIMIT && i < GT_REC_FIELD_LIMIT)
            record->fields[record->field_count++] = codec->previous[record->type][i] +=
                gt_unzigzag(zigzag);
    }
    return has_bytes ? gt_bytes_get(at, end, &record->bytes, &record->size_bytes) : at;
}
