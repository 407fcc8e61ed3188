// CUPTI's PM sampling of one GPU, which needs no context on it and sees every process's work. It
// never touches the clocks. Each function that fails gives the cause and the fix.
#pragma once

#include "shared/format/records.h"
#include "tool/base/error.h"
#include "tool/base/vec.h"

struct gt_pm_device;

struct gt_pm_samples {
    struct gt_rec_pm_sample *items;
    size_t count, capacity;
};

// Call once, first.
int gt_pm_load(const char *cupti_path, struct gt_error *error);

int gt_pm_open(const uint8_t uuid[16], struct gt_pm_device **device, struct gt_error *error);
void gt_pm_close(struct gt_pm_device *device); // takes NULL too

// The longest window that its buffers hold.
uint64_t gt_pm_capacity_ns(const struct gt_pm_device *device);

// Each window takes all three in turn. After an overflow, -EOVERFLOW, the device must be reopened.
int gt_pm_start(struct gt_pm_device *device, struct gt_error *error);
int gt_pm_stop(struct gt_pm_device *device, struct gt_error *error);
int gt_pm_decode(struct gt_pm_device *device, struct gt_pm_samples *samples,
                 struct gt_error *error);
