// Commits, and the times of command buffers.
#pragma once

#include "shared/metal/objc.h"

typedef void (*gt_metal_commit_method)(id, SEL);

// Commits a command buffer through `real`, and records it.
void gt_metal_commit(gt_metal_commit_method real, id buffer, SEL command);

// Around waitUntilCompleted, which makes an empty buffer's commit count. The first returns the
// correlation id that the second takes.
uint64_t gt_metal_sync_begin(id buffer);
void gt_metal_sync_end(id buffer, uint32_t queue, uint64_t correlation_id);

// Commits Metal 4 buffers, with a feedback handler or else through `real`, and records them.
typedef void (*gt_metal_commit_4_method)(id, SEL, const id *, uint64_t);
void gt_metal_commit_4(gt_metal_commit_4_method real, id queue, SEL command, const id *buffers,
                       uint64_t count);

// The same with the program's own options. Those may be used again, so they get no handler.
typedef void (*gt_metal_commit_4_options_method)(id, SEL, const id *, uint64_t, id);
void gt_metal_commit_4_with_options(gt_metal_commit_4_options_method real, id queue, SEL command,
                                    const id *buffers, uint64_t count, id options);

// As in gt_probe.
void gt_metal_flush(bool may_wait);
void gt_metal_forked(void);
