#pragma once

#include <stddef.h>
#include <stdint.h>

// As gt_string, for a text that a program makes up, such as a debug label. A server may have a
// new one for each request, so these get only a small share of the table.
uint32_t gt_transient_string(const char *text);

// The same for no more than the first `max_bytes` of a text.
uint32_t gt_transient_prefix(const char *text, size_t max_bytes);

// The same where the id goes into one event at once, as a range's name does. A ring keeps few.
uint32_t gt_event_name(const char *text, size_t max_bytes);
