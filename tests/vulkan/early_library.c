// Opens Vulkan from its constructor, which runs before that of a preloaded library.
#include "early_library.h"

static struct gt_vk vk;
static int status;

__attribute__((constructor)) static void start(void) {
    status = gt_vk_open(&vk, NULL, NULL);
}

const struct gt_vk *early_vulkan(void) {
    return status ? NULL : &vk;
}
