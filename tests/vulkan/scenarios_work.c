// Kinds of work, and ways to record and submit it.
#include "scenario.h"

#include <stdio.h>
#include <string.h>

static void mixed(struct scene *scene) {
    VkCommandBuffer commands = begin(scene, ONCE);
    dispatch(scene, commands, &scene->light);
    dispatch(scene, commands, &scene->heavy);
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
}

// The first round has the driver compile whatever it put off.
static void warmed(struct scene *scene) {
    for (uint32_t i = 0; i < (scene->number ? scene->number : 6); i++)
        mixed(scene);
}

// Three dispatches that may overlap, and then one more, in each of ten rounds. With NUMBER 1 the
// third is heavy. With 2 the first two are long enough for odd_gpu's short_times not to read 0.
static void overlapping(struct scene *scene) {
    bool is_longer = scene->number == 2;
    struct kernel apart = make_kernel(scene, (struct gt_vk_shader){.name = "apart",
                                                                   .constants = (uint32_t[]){32},
                                                                   .constant_count = is_longer});
    apart.rounds = is_longer ? scene->heavy.rounds : 0;
    for (int round = 0; round < 10; round++) {
        VkCommandBuffer commands = begin(scene, ONCE);
        for (int i = 0; i < 2; i++)
            gt_vk_dispatch(&scene->vk, commands, &apart.pipeline, apart.set, &apart.rounds, 1, 1,
                           1);
        dispatch(scene, commands, scene->number ? &scene->heavy : &scene->light);
        dispatch(scene, commands, &scene->light);
        run(scene, end(scene, commands));
    }
    gt_vk_pipeline_destroy(&scene->vk, &apart.pipeline);
}

// NUMBER rounds of short kernels between barriers, with two that overlap, one that is long and one
// that an event waits for.
static void series(struct scene *scene) {
    static const struct {
        const char *name;
        uint32_t rounds, block_count, count;
    } pieces[] = {{"first", 400, 2, 1},  {"tiny", 0, 1, 1},         {"medium", 800, 3, 1},
                  {"pair", 1200, 4, 2},  {"small", 400, 2, 1},      {"awaited", 800, 3, 1},
                  {"long", 6000, 16, 1}, {"after_long", 800, 3, 1}, {"last", 400, 2, 1}};
    enum { PIECE_COUNT = sizeof pieces / sizeof *pieces };
    const struct gt_vk *vk = &scene->vk;
    VkEvent event = make_event(scene);
    PFN_vkCmdResetEvent reset = GT_VK_FIND(vk, vkCmdResetEvent);
    struct kernel kernels[PIECE_COUNT];
    for (size_t i = 0; i < PIECE_COUNT; i++)
        kernels[i] = make_kernel(scene, (struct gt_vk_shader){.name = pieces[i].name});
    for (uint32_t round = 0; round < scene->number; round++) {
        VkCommandBuffer commands = begin(scene, ONCE);
        for (size_t i = 0; i < PIECE_COUNT; i++) {
            for (uint32_t j = 0; j < pieces[i].count; j++)
                gt_vk_dispatch(&scene->vk, commands, &kernels[i].pipeline, kernels[i].set,
                               &pieces[i].rounds, pieces[i].block_count, 1, 1);
            if (strcmp(pieces[i].name, "awaited") == 0)
                reset(commands, event, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
            gt_vk_barrier(&scene->vk, commands);
        }
        run(scene, end(scene, commands));
    }
    for (size_t i = 0; i < PIECE_COUNT; i++)
        gt_vk_pipeline_destroy(&scene->vk, &kernels[i].pipeline);
    GT_VK_FIND(vk, vkDestroyEvent)(vk->device, event, NULL);
}

static void unsubmitted(struct scene *scene) {
    one_dispatch(scene, REUSABLE);
    VkCommandBuffer commands = begin(scene, REUSABLE);
    dispatch(scene, commands, &scene->heavy);
    MUST(scene->vk.ResetCommandBuffer(commands, 0));
    MUST(gt_vk_begin(&scene->vk, ONCE, &commands, NULL));
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
}

static void long_buffer(struct scene *scene) {
    VkCommandBuffer commands = begin(scene, ONCE);
    for (int i = 0; i < 100; i++)
        dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
}

static void indirect(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    struct kernel based =
        make_kernel(scene, (struct gt_vk_shader){.name = "based",
                                                 .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT});
    memcpy(scene->spare.data, (uint32_t[]){2, 1, 1}, 3 * sizeof(uint32_t));
    VkCommandBuffer commands = begin(scene, ONCE);
    gt_vk_bind(vk, commands, &scene->light.pipeline, scene->light.set, &scene->light.rounds);
    vk->CmdDispatchIndirect(commands, scene->spare.handle, 0);
    gt_vk_barrier(vk, commands);
    gt_vk_bind(vk, commands, &based.pipeline, based.set, &based.rounds);
    GT_VK_FIND(vk, vkCmdDispatchBase)(commands, 0, 0, 0, 3, 2, 1);
    gt_vk_barrier(vk, commands);
    run(scene, end(scene, commands));
    gt_vk_pipeline_destroy(vk, &based.pipeline);
}

static void copies(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkBuffer from = scene->counter.handle, to = scene->spare.handle;
    VkCommandBuffer commands = begin(scene, ONCE);
    vk->CmdFillBuffer(commands, to, 0, 256, 7);
    vk->CmdUpdateBuffer(commands, to, 256, 8, (uint32_t[]){1, 2});
    vk->CmdCopyBuffer(commands, from, to, 2, (VkBufferCopy[]){{0, 512, 100}, {0, 1024, 28}});
    VkBufferCopy2 region = {VK_STRUCTURE_TYPE_BUFFER_COPY_2, NULL, 0, 2048, 64};
    VkCopyBufferInfo2 info = {VK_STRUCTURE_TYPE_COPY_BUFFER_INFO_2, NULL, from, to, 1, &region};
    GT_VK_FIND(vk, vkCmdCopyBuffer2)(commands, &info);
    run(scene, end(scene, commands));
}

struct image {
    VkImage handle;
    VkDeviceMemory memory;
};

static struct image make_image(const struct gt_vk *vk, VkCommandBuffer commands) {
    struct image image;
    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = VK_FORMAT_R8G8B8A8_UNORM,
                              .extent = {8, 8, 1},
                              .mipLevels = 1,
                              .arrayLayers = 1,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    MUST(GT_VK_FIND(vk, vkCreateImage)(vk->device, &info, NULL, &image.handle));
    GT_VK_FIND(vk, vkGetImageMemoryRequirements)(vk->device, image.handle, &needs);
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                   __builtin_ctz(needs.memoryTypeBits)};
    MUST(vk->AllocateMemory(vk->device, &memory, NULL, &image.memory));
    MUST(GT_VK_FIND(vk, vkBindImageMemory)(vk->device, image.handle, image.memory, 0));
    VkImageMemoryBarrier barrier = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                    .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                    .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image.handle,
                                    .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vk->CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                           VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
    return image;
}

static void images(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
    VkImageSubresourceLayers layers = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    VkImageSubresourceRange range = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    VkImageBlit blit = {layers, {{0, 0, 0}, {8, 8, 1}}, layers, {{0, 0, 0}, {8, 8, 1}}};
    VkBufferImageCopy region = {.imageSubresource = layers, .imageExtent = {8, 8, 1}};
    VkCommandBuffer commands = begin(scene, ONCE);
    struct image pair[] = {make_image(vk, commands), make_image(vk, commands)};
    GT_VK_FIND(vk, vkCmdClearColorImage)
    (commands, pair[0].handle, layout, &(VkClearColorValue){{1, 0, 0, 0}}, 1, &range);
    gt_vk_barrier(vk, commands);
    GT_VK_FIND(vk, vkCmdBlitImage)
    (commands, pair[0].handle, layout, pair[1].handle, layout, 1, &blit, VK_FILTER_NEAREST);
    gt_vk_barrier(vk, commands);
    GT_VK_FIND(vk, vkCmdCopyImageToBuffer)
    (commands, pair[1].handle, layout, scene->spare.handle, 1, &region);
    gt_vk_barrier(vk, commands);
    run(scene, end(scene, commands));
    MUST(*(const uint32_t *)scene->spare.data != 0xff);
    for (int i = 0; i < 2; i++) {
        GT_VK_FIND(vk, vkDestroyImage)(vk->device, pair[i].handle, NULL);
        vk->FreeMemory(vk->device, pair[i].memory, NULL);
    }
}

static void pass(struct scene *scene, VkCommandBuffer commands, VkRenderingFlags flags) {
    VkRenderingInfo info = {VK_STRUCTURE_TYPE_RENDERING_INFO, .flags = flags,
                            .renderArea = {{0, 0}, {8, 8}}, .layerCount = 1, .viewMask = 3};
    GT_VK_FIND(&scene->vk, vkCmdBeginRendering)(commands, &info);
    GT_VK_FIND(&scene->vk, vkCmdEndRendering)(commands);
}

// A multiview pass, and then one that is suspended from one command buffer to the next.
static void passes(struct scene *scene) {
    VkCommandBuffer pair[] = {begin(scene, ONCE), begin(scene, ONCE)};
    pass(scene, pair[0], 0);
    dispatch(scene, pair[0], &scene->light);
    pass(scene, pair[0], VK_RENDERING_SUSPENDING_BIT);
    end(scene, pair[0]);
    pass(scene, pair[1], VK_RENDERING_RESUMING_BIT);
    dispatch(scene, pair[1], &scene->light);
    end(scene, pair[1]);
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 2,
                         .pCommandBuffers = pair};
    MUST(scene->vk.QueueSubmit(scene->vk.queues[0].handle, 1, &info, scene->vk.fence));
    MUST(gt_vk_wait(&scene->vk, scene->vk.fence, NULL));
}

static VkCommandBuffer light_and_heavy(struct scene *scene, VkCommandBufferLevel level,
                                       VkCommandBufferUsageFlags usage) {
    VkCommandBuffer commands = begin_in(scene, scene->vk.queues[0].pool, level, usage);
    dispatch(scene, commands, &scene->light);
    dispatch(scene, commands, &scene->heavy);
    return end(scene, commands);
}

static void resubmitted(struct scene *scene) {
    VkCommandBuffer commands = light_and_heavy(scene, VK_COMMAND_BUFFER_LEVEL_PRIMARY, REUSABLE);
    for (int i = 0; i < 5; i++)
        run(scene, commands);
}

// Four runs are pending at once, two of them in one batch. Then all that happens again.
static void simultaneous(struct scene *scene) {
    VkCommandBuffer commands =
        light_and_heavy(scene, VK_COMMAND_BUFFER_LEVEL_PRIMARY, SIMULTANEOUS);
    VkSubmitInfo twice = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 2,
                          .pCommandBuffers = (VkCommandBuffer[]){commands, commands}};
    for (int i = 0; i < 2; i++) {
        submit_gated(scene, commands, VK_NULL_HANDLE, 0);
        submit(scene, commands, VK_NULL_HANDLE);
        MUST(scene->vk.QueueSubmit(scene->vk.queues[0].handle, 1, &twice, scene->vk.fence));
        open_gate(scene);
        MUST(gt_vk_wait(&scene->vk, scene->vk.fence, NULL));
    }
}

static void run_secondary_twice(struct scene *scene, VkCommandBufferUsageFlags usage) {
    VkCommandBuffer inner = light_and_heavy(scene, VK_COMMAND_BUFFER_LEVEL_SECONDARY, SIMULTANEOUS);
    VkCommandBuffer commands = begin(scene, usage);
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(&scene->vk, commands, "around");
    scene->vk.CmdExecuteCommands(commands, 2, (VkCommandBuffer[]){inner, inner});
    gt_vk_label_end(&scene->vk, commands);
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
    run(scene, commands);
}

static void secondaries(struct scene *scene) {
    run_secondary_twice(scene, REUSABLE);
}

static void secondaries_in_simultaneous(struct scene *scene) {
    run_secondary_twice(scene, SIMULTANEOUS);
}

// One call with two batches, the second of two command buffers.
static void submit_with(struct scene *scene, PFN_vkQueueSubmit2 function) {
    VkCommandBufferSubmitInfo parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = (VkCommandBufferSubmitInfo){
            VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
            .commandBuffer = one_dispatch(scene, i == 1 ? SIMULTANEOUS : ONCE)};
    VkSubmitInfo2 batches[2];
    for (uint32_t i = 0; i < 2; i++)
        batches[i] =
            (VkSubmitInfo2){VK_STRUCTURE_TYPE_SUBMIT_INFO_2, .commandBufferInfoCount = i + 1,
                            .pCommandBufferInfos = parts + i};
    MUST(function(scene->vk.queues[0].handle, 2, batches, scene->vk.fence));
    MUST(gt_vk_wait(&scene->vk, scene->vk.fence, NULL));
}

static void submit2(struct scene *scene) {
    submit_with(scene, GT_VK_FIND(&scene->vk, vkQueueSubmit2));
}

static void submit2_khr(struct scene *scene) {
    MUST(GT_VK_FIND(&scene->vk, vkCmdTraceRaysKHR) != NULL); // hooked, but not enabled
    submit_with(scene, GT_VK_FIND(&scene->vk, vkQueueSubmit2KHR));
}

static void names(struct scene *scene) {
    struct gt_vk_shader shaders[] = {
        {.name = NULL},
        {.constants = (uint32_t[]){16}, .constant_count = 1},
        {.module_name = "from_module"},
        {.name = "own_name", .module_name = "from_module"},
        {.name = "quote\" \x1b[31m \xff"},
        {.name = "first_name"},
    };
    enum { COUNT = sizeof shaders / sizeof *shaders };
    struct kernel kernels[COUNT];
    VkCommandBuffer commands = begin(scene, ONCE);
    for (int i = 0; i < COUNT; i++) {
        kernels[i] = make_kernel(scene, shaders[i]);
        dispatch(scene, commands, &kernels[i]);
    }
    gt_vk_name(&scene->vk, VK_OBJECT_TYPE_PIPELINE, (uint64_t)kernels[COUNT - 1].pipeline.handle,
               "later_name");
    run(scene, end(scene, commands));
    for (int i = 0; i < COUNT; i++)
        gt_vk_pipeline_destroy(&scene->vk, &kernels[i].pipeline);
}

// Three pipelines called "twin", of which two are alike. NUMBER 1 makes them in the other order.
static void twins(struct scene *scene) {
    struct kernel kernels[3];
    VkCommandBuffer commands = begin(scene, ONCE);
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t width = i == (scene->number ? 2 : 0) ? 16 : 8;
        kernels[i] = make_kernel(
            scene, (struct gt_vk_shader){.name = "twin", .constants = &width, .constant_count = 1});
        dispatch(scene, commands, &kernels[i]);
    }
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
    for (int i = 0; i < 3; i++)
        gt_vk_pipeline_destroy(&scene->vk, &kernels[i].pipeline);
}

// Only for a GPU that runs nothing: the kernel reads past its buffer.
static void spills(struct scene *scene) {
    extern const unsigned char spill_shader[];
    extern const size_t spill_shader_size;
    struct kernel kernel = make_kernel(
        scene, (struct gt_vk_shader){"spills", spill_shader, .spirv_bytes = spill_shader_size});
    VkCommandBuffer commands = begin(scene, ONCE);
    dispatch(scene, commands, &kernel);
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
    gt_vk_pipeline_destroy(&scene->vk, &kernel.pipeline);
}

static void markers(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkDebugMarkerObjectNameInfoEXT name = {VK_STRUCTURE_TYPE_DEBUG_MARKER_OBJECT_NAME_INFO_EXT,
                                           NULL, VK_DEBUG_REPORT_OBJECT_TYPE_PIPELINE_EXT,
                                           (uint64_t)scene->light.pipeline.handle, "marked"};
    VkDebugMarkerMarkerInfoEXT marker = {VK_STRUCTURE_TYPE_DEBUG_MARKER_MARKER_INFO_EXT,
                                         .pMarkerName = "marker"};
    MUST(GT_VK_FIND(vk, vkDebugMarkerSetObjectNameEXT)(vk->device, &name));
    VkCommandBuffer commands = begin(scene, ONCE);
    GT_VK_FIND(vk, vkCmdDebugMarkerBeginEXT)(commands, &marker);
    dispatch(scene, commands, &scene->light);
    GT_VK_FIND(vk, vkCmdDebugMarkerEndEXT)(commands);
    run(scene, end(scene, commands));
}

// "outer" lasts from one command buffer into the next.
static void labels(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkCommandBuffer commands = begin(scene, ONCE);
    gt_vk_label_begin(vk, commands, "outer");
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(vk, commands, "inner");
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(vk, commands, "light (1,1,1)");
    dispatch(scene, commands, &scene->light);
    gt_vk_label_end(vk, commands);
    gt_vk_label_end(vk, commands);
    run(scene, end(scene, commands));
    commands = begin(scene, ONCE);
    dispatch(scene, commands, &scene->light);
    gt_vk_label_end(vk, commands);
    dispatch(scene, commands, &scene->light);
    run(scene, end(scene, commands));
}

// Labels that hold no work of their own, outlast their command buffer, or are long.
static void odd_labels(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    char long_name[301] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    VkCommandBuffer commands = begin(scene, ONCE);
    gt_vk_label_begin(vk, commands, "op");
    gt_vk_label_begin(vk, commands, "empty");
    gt_vk_label_end(vk, commands);
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(vk, commands, "heavy (1,1,1)");
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(vk, commands, long_name);
    dispatch(scene, commands, &scene->light);
    gt_vk_label_begin(vk, commands, "left open");
    run(scene, end(scene, commands));
    commands = begin(scene, ONCE);
    dispatch(scene, commands, &scene->light);
    for (int i = 0; i < 4; i++)
        gt_vk_label_end(vk, commands);
    run(scene, end(scene, commands));
}

// Four frames, each of two rounds.
static void queue_labels(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkDebugUtilsLabelEXT label = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = "frame"};
    for (int i = 0; i < 4; i++) {
        GT_VK_FIND_IN_INSTANCE(vk, vkQueueBeginDebugUtilsLabelEXT)(vk->queues[0].handle, &label);
        run(scene, one_dispatch(scene, ONCE));
        run(scene, one_dispatch(scene, ONCE));
        GT_VK_FIND_IN_INSTANCE(vk, vkQueueEndDebugUtilsLabelEXT)(vk->queues[0].handle);
    }
}

// Two steps that labels on the queue mark, then two that labels in a command buffer do.
static void nested_markers(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkDebugUtilsLabelEXT label = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                  .pLabelName = "pass on queue"};
    for (int step = 0; step < 4; step++) {
        int queue_depth = step < 2 ? 2 : 0;
        for (int i = 0; i < queue_depth; i++)
            GT_VK_FIND_IN_INSTANCE(vk, vkQueueBeginDebugUtilsLabelEXT)
        (vk->queues[0].handle, &label);
        VkCommandBuffer commands = begin(scene, ONCE);
        gt_vk_label_begin(vk, commands, "pass outer");
        gt_vk_label_begin(vk, commands, "pass inner");
        dispatch(scene, commands, &scene->light);
        gt_vk_label_end(vk, commands);
        gt_vk_label_end(vk, commands);
        run(scene, end(scene, commands));
        for (int i = 0; i < queue_depth; i++)
            GT_VK_FIND_IN_INSTANCE(vk, vkQueueEndDebugUtilsLabelEXT)(vk->queues[0].handle);
    }
}

// A fill on every queue, and a dispatch on each that can compute.
static void queues(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    for (const struct gt_vk_queue *queue = vk->queues; queue < vk->queues + vk->queue_count;
         queue++) {
        VkCommandBuffer commands =
            begin_in(scene, queue->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, ONCE);
        vk->CmdFillBuffer(commands, scene->spare.handle, 0, 256, 7);
        if (queue->flags & VK_QUEUE_COMPUTE_BIT)
            dispatch(scene, commands, &scene->light);
        end(scene, commands);
        VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                             .pCommandBuffers = &commands};
        MUST(vk->QueueSubmit(queue->handle, 1, &info, VK_NULL_HANDLE));
        MUST(vk->QueueWaitIdle(queue->handle));
    }
    printf("queues %u\n", vk->queue_count);
}

// One command buffer is pending on two queues, which would write the same queries.
static void shared_by_queues(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkCommandBuffer commands = begin(scene, SIMULTANEOUS);
    dispatch(scene, commands, &scene->light);
    submit_gated(scene, end(scene, commands), VK_NULL_HANDLE, 0);
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    MUST(vk->QueueSubmit(vk->queues[1].handle, 1, &info, VK_NULL_HANDLE));
    open_gate(scene);
    MUST(vk->DeviceWaitIdle(vk->device));
}

// So many command buffers at once that the layer's query slots run out. Then they come back.
static void exhausting(struct scene *scene) {
    VkCommandBuffer first = one_dispatch(scene, ONCE), last = first;
    for (uint32_t i = 0; i < scene->number; i++)
        last = one_dispatch(scene, ONCE);
    run(scene, first);
    run(scene, last);
    MUST(scene->vk.ResetCommandPool(scene->vk.device, scene->vk.queues[0].pool, 0));
    run(scene, one_dispatch(scene, ONCE));
}

static VkPhysicalDeviceSynchronization2Features synchronization2 = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES};

const struct scenario work_scenarios[] = {
    {"mixed", .run = mixed},
    {"warmed", .run = warmed},
    {"vulkan_1_0", mixed, {.api_version = VK_API_VERSION_1_0}},
    {"overlapping", .run = overlapping},
    {"series", .run = series},
    {"unsubmitted", .run = unsubmitted},
    {"long_buffer", .run = long_buffer},
    {"indirect", .run = indirect},
    {"copies", .run = copies},
    {"images", .run = images},
    {"passes", .run = passes},
    {"resubmitted", .run = resubmitted},
    {"simultaneous", .run = simultaneous},
    {"secondaries", .run = secondaries},
    {"secondaries_in_simultaneous", .run = secondaries_in_simultaneous},
    {"submit2", .run = submit2},
    {"submit2_khr",
     submit2_khr,
     {.api_version = VK_API_VERSION_1_2,
      .extensions = (const char *const[]){"VK_KHR_synchronization2", NULL},
      .features = &synchronization2}},
    {"names", .run = names},
    {"twins", .run = twins},
    {"spills", .run = spills},
    {"markers", markers, {.extensions = (const char *const[]){"VK_EXT_debug_marker", NULL}}},
    {"labels", .run = labels},
    {"ggml_labels", labels, {.application = "ggml-vulkan"}},
    {"odd_labels", .run = odd_labels},
    {"queue_labels", .run = queue_labels},
    {"nested_markers", .run = nested_markers},
    {"queues", queues, {.every_queue = true}},
    {"shared_by_queues", shared_by_queues, {.every_queue = true}},
    {"exhausting", .run = exhausting},
    {.name = NULL},
};
