#include "tool/model/namesakes.h"

#include "shared/base/hash.h"
#include "tool/base/map.h"
#include "tool/base/text.h"
#include "tool/model/build.h"

#include <inttypes.h>

static void add_id(struct gt_trace *trace, struct gt_kernel *kernel) {
    char *name = gt_format("%s_%08" PRIx32, gt_text_of(trace, kernel->name),
                           gt_identity_digits(kernel->identity));
    kernel->shared_name = kernel->name;
    kernel->name = gt_trace_text(trace, name);
    free(name);
}

void gt_trace_tell_namesakes_apart(struct gt_trace *trace) {
    struct gt_map first_identities = {0}, shared = {0}; // by name
    GT_EACH (process, &trace->processes) {
        GT_EACH (kernel, &(*process)->kernels) {
            uint64_t *first =
                kernel->identity ? gt_map_at(&first_identities, gt_given_name(kernel)) : NULL;
            if (first && !*first)
                *first = kernel->identity;
            else if (first && *first != kernel->identity)
                *gt_map_at(&shared, gt_given_name(kernel)) = true;
        }
    }
    GT_EACH (process, &trace->processes)
        GT_EACH (kernel, &(*process)->kernels)
            if (kernel->identity && !kernel->shared_name && gt_map_find(&shared, kernel->name))
                add_id(trace, kernel);
    gt_map_free(&first_identities);
    gt_map_free(&shared);
}
