// The file of totals beside a ring's recording (shared/format/segments.h), and its records.
#pragma once

#include "tool/read/native/definitions.h"

struct gt_totals_file {
    char *data; // NULL where there is none
    size_t size_bytes;
    struct gt_rec_totals run; // its first record, which may be changed before it is given
};

void gt_totals_file_load(const char *recording, struct gt_totals_file *file);
void gt_totals_file_give(const struct gt_totals_file *file, struct gt_sink *sink);

// Replaces the file. It also gets the trace's notes of what is missing, which must outlast their
// processes' files.
int gt_totals_file_save(const char *recording, const struct gt_trace *trace,
                        const struct gt_totals *totals);

// Takes any of the records into the process's `earlier`.
void gt_totals_take(struct gt_definitions *definitions, const struct gt_wide_record *wide);

// Once the process's kernels are all defined.
void gt_totals_find_kernels(struct gt_process *process);
