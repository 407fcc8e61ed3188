#pragma once

#include <stddef.h>

struct subject {
    const char *name;
    void (*run)(size_t count);
    size_t count; // for one sample
};

// Takes turns among the subjects, and prints each one's median time beside a clock reading's.
void measure(const struct subject *subjects, size_t subject_count);
