#include "tool/base/sort.h"

#include "tool/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { ITEM_LIMIT_BYTES = 64 };

struct sorter {
    const char *items;
    size_t item_size;
    uint32_t *order, *spare;
};

static int64_t time_of(const struct sorter *sorter, uint32_t index) {
    int64_t time;
    memcpy(&time, sorter->items + index * sorter->item_size, sizeof time);
    return time;
}

static void merge_sort(const struct sorter *sorter, size_t first, size_t end) {
    if (end - first < 2)
        return;
    uint32_t *order = sorter->order;
    size_t middle = first + (end - first) / 2;
    merge_sort(sorter, first, middle);
    merge_sort(sorter, middle, end);
    // Only the overlap of the two halves has to move.
    int64_t right_time = time_of(sorter, order[middle]);
    size_t to = middle;
    while (to > first && time_of(sorter, order[to - 1]) > right_time)
        to--;
    size_t left = 0, left_count = middle - to, right = middle;
    memcpy(sorter->spare, order + to, left_count * sizeof *order);
    while (left < left_count) {
        if (right < end && time_of(sorter, order[right]) < time_of(sorter, sorter->spare[left]))
            order[to++] = order[right++];
        else
            order[to++] = sorter->spare[left++];
    }
}

uint32_t *gt_order_by_leading_time(const void *items, size_t count, size_t item_size) {
    struct sorter sorter = {items, item_size, gt_alloc(count, sizeof(uint32_t)),
                            gt_alloc(count / 2, sizeof(uint32_t))};
    for (size_t i = 0; i < count; i++)
        sorter.order[i] = (uint32_t)i;
    merge_sort(&sorter, 0, count);
    free(sorter.spare);
    return sorter.order;
}

void gt_permute(void *items, size_t count, size_t item_size, uint32_t *destinations) {
    char held[ITEM_LIMIT_BYTES], *bytes = items;
    for (size_t i = 0; i < count; i++) {
        while (destinations[i] != i) {
            uint32_t place = destinations[i];
            memcpy(held, bytes + place * item_size, item_size);
            memcpy(bytes + place * item_size, bytes + i * item_size, item_size);
            memcpy(bytes + i * item_size, held, item_size);
            destinations[i] = destinations[place];
            destinations[place] = place;
        }
    }
}

size_t gt_count_below(const uint32_t *values, size_t count, uint32_t value) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void gt_sort_by_leading_time(void *items, size_t count, size_t item_size) {
    uint32_t *order = gt_order_by_leading_time(items, count, item_size);
    char held[ITEM_LIMIT_BYTES], *bytes = items;
    // Each cycle is followed backwards, as gt_permute would need a second table: the inverse.
    for (size_t first = 0; first < count; first++) {
        if (order[first] == first)
            continue;
        memcpy(held, bytes + first * item_size, item_size);
        for (size_t to = first, from; order[to] != to; to = from) {
            from = order[to];
            memcpy(bytes + to * item_size, from == first ? held : bytes + from * item_size,
                   item_size);
            order[to] = (uint32_t)to;
        }
    }
    free(order);
}
