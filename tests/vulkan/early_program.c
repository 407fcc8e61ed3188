// Makes one submission on the device that its library opened.
#include "early_library.h"

int main(void) {
    const struct gt_vk *vk = early_vulkan();
    return !vk || vk->QueueSubmit(vk->queues[0].handle, 0, NULL, VK_NULL_HANDLE) ||
           vk->DeviceWaitIdle(vk->device);
}
