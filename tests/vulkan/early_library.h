#pragma once

#include "vk/vk.h"

// NULL where it could not be opened.
const struct gt_vk *early_vulkan(void);
