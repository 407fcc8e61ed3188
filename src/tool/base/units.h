// Formats numbers for people. Each result is returned by value, for use inside one expression:
//     printf("%s\n", gt_show_duration(wall_ns).text);
#pragma once

#include "shared/base/unknown.h"

#include <stdbool.h>

#define GT_SECOND_NS INT64_C(1000000000)

struct gt_shown {
    char text[32];
};

struct gt_shown gt_show_duration(int64_t duration_ns);  // 412 ns, 7.60 µs, 16.2 ms, 1.50 s
struct gt_shown gt_show_count(int64_t count);           // 204,158
struct gt_shown gt_show_size(int64_t size_bytes);       // 288 B, 4.00 KiB, 26.1 MiB
struct gt_shown gt_show_share(double fraction);         // 68.1%
struct gt_shown gt_show_bandwidth(double bytes_per_ns); // 3.02 TB/s; "unknown" for NAN
struct gt_shown gt_show_flop_rate(double flops_per_ns); // 798 TFLOP/s; likewise
struct gt_shown gt_show_flops(double flops);            // 1.50 GFLOP; likewise

// Puts "≤" before a figure that is known and is an upper bound.
struct gt_shown gt_show_at_most(struct gt_shown figure, bool is_bound);

// Puts "~" before a figure that is known and estimated.
struct gt_shown gt_show_estimate(struct gt_shown figure, bool is_estimated);

// "" for one of something and "s" otherwise.
const char *gt_plural(int64_t count);
