// Says why a run showed no GPU work.
#pragma once

#include "format/records.h"

#include <stdbool.h>

struct gt_empty_run {
    const char *path; // of the program
    int status;
    bool opened_gpu; // some process began a recording
};

// The likeliest cause and its fix, as a new string. `kind` says whether work may have been missed.
char *gt_diagnose_empty_run(const struct gt_empty_run *run, enum gt_note_kind *kind);
