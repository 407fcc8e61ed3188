#include "tool/model/model.h"

#include <string.h>

const char *gt_counter_name(enum gt_counter counter) {
    static const char *const names[GT_COUNTER_COUNT] = {"dispatches", "commits", "syncs", "waits",
                                                        "wait_points"};
    return names[counter];
}

uint32_t gt_device_number(const struct gt_process *process, uint32_t device) {
    return device < process->devices.count && process->devices.items[device].has_number
               ? process->devices.items[device].number
               : device;
}

const struct gt_api_traits *gt_process_traits(const struct gt_process *process) {
    return gt_traits_of(process->devices.count ? process->devices.items->api : GT_API_UNKNOWN);
}

static uint32_t first_from(const void *items, size_t count, size_t item_size, int64_t time_ns) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int64_t start_ns;
        memcpy(&start_ns, (const char *)items + middle * item_size, sizeof start_ns);
        if (start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

uint32_t gt_call_from(const struct gt_process *process, int64_t time_ns) {
    return first_from(process->calls.items, process->calls.count, sizeof(struct gt_call), time_ns);
}

uint32_t gt_wait_from(const struct gt_process *process, int64_t time_ns) {
    return first_from(process->waits.items, process->waits.count, sizeof(struct gt_wait), time_ns);
}

uint32_t gt_range_from(const struct gt_process *process, int64_t time_ns) {
    return first_from(process->ranges.items, process->ranges.count, sizeof *process->ranges.items,
                      time_ns);
}
