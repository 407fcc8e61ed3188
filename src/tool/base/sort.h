// Orders large tables with four to six bytes of extra memory an item.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The indexes of `items` in stable order of the int64_t that each item begins with. Nearly sorted
// input takes linear time.
uint32_t *gt_order_by_leading_time(const void *items, size_t count, size_t item_size);

// Moves item i to destinations[i]. Leaves `destinations` counting from 0. Items take at most 64
// bytes.
void gt_permute(void *items, size_t count, size_t item_size, uint32_t *destinations);

// Sorts such items in place, in that order.
void gt_sort_by_leading_time(void *items, size_t count, size_t item_size);

// How many of the sorted `values` are less than `value`.
size_t gt_count_below(const uint32_t *values, size_t count, uint32_t value);
