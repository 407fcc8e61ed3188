// A long recording goes on in segments: files beside the process's own, with chunks and no header.
//
//     4242-0000a1b2.gtraw                             the header, lasting definitions, first events
//     4242-0000a1b2.gtraw.00000001-0000000000f3a1b2   a segment: its number, and when it began
//     4242-0000a1b2.gtraw.totals                      records that sum up what a ring has dropped
//
// Each begins by repeating the state that its events need: the live allocations, the clocks, the
// threads' names and whether timing is on. So a reader may start at any segment, and a ring drops
// its oldest by unlinking it, which leaves it whole for a reader that has it open.
//
// A thread that ends gives the rest of its chunk to the next that begins, so a segment's chunks
// start at multiples of GT_SEGMENT_ALIGN_BYTES.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GT_SEGMENT_NAME_FORMAT "%s.%08x-%016llx" // of the recording's path, the number and the time

#define GT_TOTALS_SUFFIX ".totals"

// A header and totals that stand for all the ended processes whose files a ring has dropped.
#define GT_ENDED_RECORDING "ended.gtraw"

// Locked by a launcher that folds the ring. It holds 8 bytes: by how much the ring may pass its
// size before a process drops segments itself.
#define GT_BACKLOG_FILE "backlog"

// Other threads may add to a segment for a moment after the next has begun.
#define GT_HANDOVER_NS UINT64_C(1000000)

enum { GT_SEGMENT_ALIGN_BYTES = 64, GT_SEGMENT_TAIL_LENGTH = 26 };

struct gt_segment_name {
    size_t stem_length; // of the recording's own name
    uint32_t number;    // from 1
    uint64_t start_ns;
};

static inline bool gt_segment_name_parse(const char *name, struct gt_segment_name *parsed) {
    static const char digits[] = "0123456789abcdef";
    size_t length = strlen(name);
    if (length <= GT_SEGMENT_TAIL_LENGTH)
        return false;
    const char *tail = name + length - GT_SEGMENT_TAIL_LENGTH;
    if (*tail != '.' || strspn(tail + 1, digits) != 8 || tail[9] != '-' ||
        strspn(tail + 10, digits) != 16)
        return false;
    *parsed = (struct gt_segment_name){(size_t)(tail - name), (uint32_t)strtoul(tail + 1, NULL, 16),
                                       strtoull(tail + 10, NULL, 16)};
    return parsed->number;
}
