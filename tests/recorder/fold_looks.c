// Looks at a ring once for each line of its input, as the launcher's child does.
// After each look it prints how many files that dropped, and how many readings it took.
//
//     fold_looks FOLDER KEEP
#include "shared/base/parse.h"
#include "tool/fold/fold.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

int main(int count, char **arguments) {
    struct gt_ring_limits limits = {0};
    if (count != 3 || !gt_parse_keep(arguments[2], &limits.keep_bytes, &limits.keep_ns))
        return 2;
    struct gt_fold_link link = {0};
    struct gt_fold *fold = gt_fold_new(arguments[1], limits, &link);
    for (char line[8]; fgets(line, sizeof line, stdin);) {
        int result = gt_fold_due(fold);
        printf("%d %" PRIu64 "\n", result, atomic_exchange(&link.reading_count, 0));
        fflush(stdout);
    }
    gt_fold_free(fold);
    return 0;
}
