// Indirect command buffers. Metal has no getter for their commands, so those are noted as the host
// writes them. tinygrad's JIT replays every kernel from one.
#pragma once

#include "guest/probes/metal/contents.h"

// Hooks the method that makes them; and those with which an encoder has the GPU rewrite them.
void gt_metal_watch_indirect(id device);
id gt_metal_watch_rewrites(id encoder);

// Whether the host wrote a dispatch to each command of the range, and the GPU cannot have since.
bool gt_metal_indirect_is_known(id commands, struct gt_metal_range range);

// The kernel, shape and threadgroup memory of one such command. The kernel is 0 where it is the
// encoder's.
struct gt_metal_dispatch gt_metal_indirect_dispatch(id commands, uint64_t index);
