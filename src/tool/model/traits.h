// What each kind of trace and each GPU API can tell, so that no analysis asks which it has.
#pragma once

#include "shared/format/records.h"

#include <stdbool.h>

// Each importer describes its own.
struct gt_source {
    const char *name;  // as JSON spells it
    const char *title; // for a trace that names no program
    bool has_probe;    // gputally recorded it, so timing may have been off, and has a known cost
    const char *why_no_work;         // the likeliest cause of an empty trace, and its cure
    const char *why_no_resource_use; // where the format lacks spills; or NULL
};

extern const struct gt_source gt_native_source; // that of a new trace

struct gt_api_traits {
    const char *name;
    const char *graph_name; // its way to replay launches; NULL where work is batched anyway

    bool encodes_each_commit; // afresh, unless it is a replay; and the GPU starts on none of it
                              // before

    bool has_streams;      // queues whose launches end in their order
    bool has_early_starts; // a kernel may start under its predecessor, and idle until that ends

    // Times arrive in the driver's own time. Otherwise a wait collects those of its work.
    bool has_buffered_times;
    // What timing adds to a dispatch inside the driver, where a probe cannot measure it: the least
    // and the most that was seen, over programs and machines. 0 where a probe measures it.
    int64_t least_timing_cost_ns, most_timing_cost_ns;

    bool has_cubins;                 // so spills, occupancy, lines and samples can be known
    const char *why_no_resource_use; // of a kernel with neither registers nor statistics; or NULL
};

// Those of an unknown API tell nothing.
const struct gt_api_traits *gt_traits_of(enum gt_api api);

static inline const char *gt_api_name(enum gt_api api) {
    return gt_traits_of(api)->name;
}
