// How large a ring's segments (shared/format/segments.h) grow, and which of them are due to be
// dropped. The processes of a run share the limits through their folder alone.
#pragma once

#include "shared/format/segments.h"

// The size of a segment where nothing is dropped, and the least in a ring.
enum { GT_SEGMENT_BYTES = 8 << 20, GT_SEGMENT_MIN_BYTES = 128 << 10 };

// A ring of a duration begins a segment this many times in it.
enum { GT_SEGMENTS_IN_DURATION = 8 };

struct gt_ring_limits {
    uint64_t keep_bytes, keep_ns; // the second may be 0
    uint64_t backlog_bytes;       // beyond those, for what the launcher has yet to fold
};

// A segment; or with the number 0, the own file of an ended process that has no segment left.
struct gt_ring_file {
    char name[64];
    struct gt_segment_name parsed;
    uint64_t size_bytes, end_ns;
    uint64_t taken_bytes; // on the disk, which is far less where its age ended a segment
    bool has_ended;       // its process
    bool is_last;         // of its process. If that has ended, the size includes its own file's.
    bool is_excess;       // it is due for the ring's size, and not only for its age
    bool is_held;         // it is due, and the launcher has chosen to keep it for now
};

struct gt_ring_survey {
    struct gt_ring_file *items; // by end; the caller frees them
    size_t count, capacity;
    size_t due_count, open_count; // the first, and the last
    uint64_t lasting_bytes;       // of the files that are not among them
    uint64_t segment_bytes;       // for one that begins now
};

// It takes no lock. A folder that cannot be read counts as empty.
void gt_ring_survey(const char *folder, struct gt_ring_limits limits,
                    struct gt_ring_survey *survey);

static inline bool gt_ring_file_is_of(const struct gt_ring_file *file, const char *stem,
                                      size_t stem_length) {
    return file->parsed.stem_length == stem_length && memcmp(file->name, stem, stem_length) == 0;
}
