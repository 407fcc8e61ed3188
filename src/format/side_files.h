// How a probe's side files, such as cubins, become more definitions of a process image. This
// happens when a recording is packed, or when its unfinished folder is read.
#pragma once

#include "format/records.h"

struct gt_defined_kernel {
    const char *name;
    uint64_t module; // 0 where unknown
};

struct gt_sampled_place {
    uint64_t module;
    const char *function;
    uint64_t offset;
};

struct gt_side_files {
    const char *folder; // the recording's, which all its processes share
    uint32_t pid;
    const struct gt_defined_kernel *kernels; // those that this image defined
    size_t kernel_count;
    const struct gt_sampled_place *places; // each once
    size_t place_count;

    void *context;
    uint64_t (*string)(void *context, const char *text); // its id; 0 for NULL or ""
    // `text` is the record's bytes, or NULL.
    void (*define)(void *context, enum gt_record_type type, const void *fields, size_t field_count,
                   const char *text);
};

// Defines MODULE_KERNEL, INSTRUCTION, SOURCE_FILE and NOTE records. src/binary supplies it.
void gt_side_files_describe(const struct gt_side_files *side_files);
