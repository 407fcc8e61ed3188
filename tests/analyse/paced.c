// A Vulkan program built to have one bound on any device: `paced host|gpu|sync`. Each step is one
// dispatch and one wait, and the host then pauses for a multiple of the time that the two took.
// `paced pipelined` issues each step before it waits for the one before.
#include "pipelined.h"
#include "tool/devices/vulkan/vk.h"

#include <stdio.h>
#include <string.h>

extern const unsigned char spin_shader[];
extern const size_t spin_shader_size;

enum { STEP_COUNT = 12, GROUP_COUNT = 32, CPU_TURNS = 5000, GPU_TURNS = 400000 };

static int record_step(const struct gt_vk *vk, const struct gt_vk_pipeline *pipeline,
                       VkDescriptorSet set, double size, VkCommandBuffer *commands,
                       struct gt_error *error) {
    int status = gt_vk_begin(vk, 0, commands, error);
    if (status)
        return status;
    // Either makes a dispatch of size 1 last ten milliseconds or more.
    bool is_cpu = vk->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    uint32_t turns = (uint32_t)(size * (is_cpu ? CPU_TURNS : GPU_TURNS));
    gt_vk_barrier(vk, *commands);
    gt_vk_dispatch(vk, *commands, pipeline, set, &turns, GROUP_COUNT, 1, 1);
    return gt_vk_end(vk, *commands, error);
}

static int run_pipelined(const struct gt_vk *vk, const struct gt_vk_pipeline *pipeline,
                         VkDescriptorSet set, struct gt_error *error) {
    VkCommandBuffer commands[2] = {VK_NULL_HANDLE, VK_NULL_HANDLE};
    VkFence fences[2] = {vk->fence, VK_NULL_HANDLE};
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    int status =
        gt_vk_check(vk->CreateFence(vk->device, &info, NULL, &fences[1]), "a fence", error);
    int step = 0;
    for (; !status && begins_step(step); step++)
        status = record_step(vk, pipeline, set, 1, &commands[step % 2], error) ||
                 gt_vk_submit(vk, commands[step % 2], fences[step % 2], error) ||
                 (step && gt_vk_wait(vk, fences[(step - 1) % 2], error));
    if (!status && step)
        status = gt_vk_wait(vk, fences[(step - 1) % 2], error);
    vk->DestroyFence(vk->device, fences[1], NULL);
    return status;
}

static int run_steps(const struct gt_vk *vk, const struct gt_vk_pipeline *pipeline,
                     VkDescriptorSet set, double pause, struct gt_error *error) {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    // Steps must outlast a busy machine's stalls, but a long pause would read as idle time.
    int status = record_step(vk, pipeline, set, pause > 1 ? 0.4 : 5, &commands, error);
    for (int step = 0; step < STEP_COUNT && !status; step++) {
        uint64_t start_ns = gt_now_ns();
        status = gt_vk_run(vk, commands, error);
        // Beside steps with no pause, the long pauses of a busy machine would read as idle time.
        long pause_ns = (long)(pause * (double)(gt_now_ns() - start_ns));
        nanosleep(&(struct timespec){pause_ns / 1000000000, pause_ns % 1000000000}, NULL);
    }
    return status;
}

int main(int count, char **words) {
    const char *bound = count > 1 ? words[1] : "gpu";
    // Taking turns with the GPU, the host could hide all its time but for the wait, even where a
    // busy machine makes it begin that wait late.
    double pause = strcmp(bound, "host") == 0 ? 5 : strcmp(bound, "sync") == 0 ? 0.75 : 0;
    struct gt_vk_shader shader = {.name = "spin",
                                  .spirv = spin_shader,
                                  .spirv_bytes = spin_shader_size,
                                  .buffer_count = 1,
                                  .push_bytes = sizeof(uint32_t)};
    struct gt_vk vk;
    struct gt_vk_buffer values = {0};
    struct gt_vk_pipeline pipeline = {0};
    struct gt_error error;
    VkDescriptorSet set;
    bool is_open = gt_vk_open(&vk, NULL, &error) == 0;
    bool has_failed =
        !is_open || gt_vk_buffer_create(&vk, 64 * sizeof(float), GT_VK_ON_HOST, &values, &error) ||
        gt_vk_pipeline_create(&vk, &shader, &pipeline, &error) ||
        gt_vk_bind_buffers(&vk, &pipeline, &values, &set, &error) ||
        (strcmp(bound, "pipelined") == 0 ? run_pipelined(&vk, &pipeline, set, &error)
                                         : run_steps(&vk, &pipeline, set, pause, &error));
    if (has_failed)
        fprintf(stderr, "paced: %s\n", error.message);
    if (is_open) {
        gt_vk_pipeline_destroy(&vk, &pipeline);
        gt_vk_buffer_destroy(&vk, &values);
        gt_vk_close(&vk);
    }
    return has_failed;
}
