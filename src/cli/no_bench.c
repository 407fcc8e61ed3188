// Stands in until src/bench has its code.
#include "bench/compare.h"

#include <errno.h>

bool gt_bench_is_results(const char *path) {
    (void)path;
    return false;
}

int gt_bench_compare(const char *path_a, const char *path_b, bool as_json, FILE *out,
                     struct gt_error *error) {
    (void)path_a, (void)path_b, (void)as_json, (void)out;
    return gt_fail(error, ENOSYS, "this build has no benchmarks");
}
