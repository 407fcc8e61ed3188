// Reports and diffs, as text for a terminal and as JSON.
#pragma once

#include "analyse/diff.h"
#include "base/json.h"

enum { GT_DEFAULT_TOP = 8 };

// One screen, with at most `top` rows in each table.
void gt_print_report(FILE *out, const struct gt_report *report, size_t top);

// The counters and steps alone, for `stat`.
void gt_print_summary(FILE *out, const struct gt_report *report);

// `a_name` and `b_name` are the traces' paths.
void gt_print_diff(FILE *out, const struct gt_diff *diff, const char *a_name, const char *b_name,
                   size_t top);

// Each writes one object, as the member `key` or, where that is NULL, as a value.
void gt_json_report(struct gt_json *json, const char *key, const struct gt_report *report);
void gt_json_diff(struct gt_json *json, const char *key, const struct gt_diff *diff);

// Each writes a whole JSON document.
void gt_write_report_json(FILE *out, const struct gt_report *report);
void gt_write_diff_json(FILE *out, const struct gt_diff *diff);
