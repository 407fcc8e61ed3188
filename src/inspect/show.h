// An inspection as text for a terminal and as JSON.
#pragma once

#include "inspect/inspect.h"

#include <stdio.h>

// Keeps the kernels that `text` names exactly or, where there are none, those that it is part of.
// Fails, leaving the inspection alone, where that would be none.
int gt_inspection_select(struct gt_inspection *inspection, const char *text,
                         struct gt_error *error);

// A row for each kernel, and then what stands out.
void gt_print_kernels(FILE *out, const struct gt_inspection *inspection);

// The figures and the source of the first few kernels. `source_folder` is as for gt_listing_of.
void gt_print_sources(FILE *out, const struct gt_inspection *inspection, const char *source_folder);

void gt_write_kernels_json(FILE *out, const struct gt_inspection *inspection, bool with_sources,
                           const char *source_folder);

// ---- Shared by those ----

// New strings in a new array: each kernel's short name, as tables show it.
char **gt_kernel_labels(const struct gt_inspection *inspection);
void gt_kernel_labels_free(const struct gt_inspection *inspection, char **labels);

struct gt_shown gt_show_architecture(const struct gt_inspected *kernel); // sm_90a
struct gt_shown gt_show_occupancy(const struct gt_occupancy *occupancy); // 50% (registers)
struct gt_shown gt_show_spills(const struct gt_inspected *kernel);       // 278, 64 B, none
void gt_print_kernel_notes(FILE *out, const struct gt_inspection *inspection);
