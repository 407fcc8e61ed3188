// Finds the program's descendants that use a GPU out of the probes' reach, as after `env -i`.
// Nothing of ours runs in them, so the launcher looks at them from outside, now and then.
#pragma once

#include "tool/base/map.h"
#include "tool/base/vec.h"

#include <stdint.h>
#include <sys/types.h>

struct gt_strays {
    GT_VEC(char *) warnings; // one for each stray, up to a limit
    struct gt_map known;     // what the last look made of each process
    uint64_t due_ns;
};

// Looks, if that is due. Returns the milliseconds until the next look.
unsigned gt_strays_watch(struct gt_strays *strays);

void gt_strays_free(struct gt_strays *strays);
