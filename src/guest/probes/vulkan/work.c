// The commands that give the GPU work.
#include "guest/probes/vulkan/timing.h"

// Returns NULL where memory ran out.
static inline struct work *append(struct commands *commands, enum gt_work_kind kind,
                                  uint32_t subject, uint64_t size_bytes) {
    if (!HAS_ROOM(&commands->works, 1)) {
        commands->now.is_uncounted = true;
        return NULL;
    }
    struct work *work = &commands->works.items[commands->works.count++];
    *work = (struct work){.subject = subject,
                          .label = inner_label(&commands->labels, 0),
                          .start_timestamp = NO_TIMESTAMP,
                          .end_timestamp = NO_TIMESTAMP,
                          .kind = kind,
                          .closed_labels = (uint16_t)commands->now.closed_labels,
                          .size_bytes = size_bytes,
                          .stack = wants_timestamps(commands) ? gt_take_launch_stack() : 0};
    return work;
}

static inline struct work *begin(struct commands *commands, struct work *work) {
    struct contents *now = &commands->now;
    if (work && work->kind != GT_WORK_PASS)
        now->is_suspended = false; // or the program could not have recorded this
    if (work && wants_timestamps(commands) && !now->is_suspended)
        gt_layer_start_timestamp(commands, work);
    else if (work && commands->works.count == 1 && gt_wants_bounds() && !now->is_suspended)
        gt_layer_start_bound(commands);
    else
        close_work(commands);
    now->is_drained = now->will_stall_front_end = false;
    return work;
}

static inline void end(struct commands *commands, struct work *work) {
    if (work && work->start_timestamp < LOST_TIMESTAMP)
        commands->now.open_work = (uint32_t)(work - commands->works.items);
}

// ---- Dispatches ----

static VKAPI_ATTR void VKAPI_CALL CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point,
                                                  VkPipeline pipeline) {
    struct commands *commands = commands_of(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE && pipeline != commands->now.bound) {
        commands->now.bound = pipeline;
        commands->now.kernel.id = 0;
    }
    commands->device->next.CmdBindPipeline(handle, point, pipeline);
}

static VKAPI_ATTR void VKAPI_CALL CmdBindShadersEXT(VkCommandBuffer handle, uint32_t count,
                                                    const VkShaderStageFlagBits *stages,
                                                    const VkShaderEXT *shaders) {
    struct commands *commands = commands_of(handle);
    for (uint32_t i = 0; i < count; i++)
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT) {
            commands->now.bound = VK_NULL_HANDLE;
            commands->now.kernel.id = 0;
        }
    commands->device->next.CmdBindShadersEXT(handle, count, stages, shaders);
}

static inline struct work *append_dispatch(struct commands *commands, uint32_t x, uint32_t y,
                                           uint32_t z) {
    struct contents *now = &commands->now;
    if (!now->kernel.id)
        now->kernel = gt_layer_bound_kernel(commands);
    now->dispatch_count++;
    struct work *work = append(commands, GT_WORK_KERNEL, now->kernel.id, 0);
    if (work) {
        if (commands->bindings)
            work->bound_bytes = gt_layer_bound_bytes(commands);
        work->grid[0] = x;
        work->grid[1] = y;
        work->grid[2] = z;
        memcpy(work->block, now->kernel.block, sizeof work->block);
        // llama.cpp wraps each dispatch in "PIPELINE (x,y,z)". The label around that is the op.
        if (now->label_stem_hash && now->label_stem_hash == now->kernel.name_hash)
            work->label = inner_label(&commands->labels, 1);
    }
    return work;
}

// Defines the hook for a command that is one piece of work. `appending` may use `commands`.
#define WORK(name, appending, parameters, arguments)                                               \
    static VKAPI_ATTR void VKAPI_CALL name parameters {                                            \
        struct commands *commands = commands_of(handle);                                           \
        struct work *work = begin(commands, appending);                                            \
        commands->device->next.name arguments;                                                     \
        end(commands, work);                                                                       \
    }

#define TRANSFER(name, kind, size_bytes, parameters, arguments)                                    \
    WORK(name, append(commands, kind, NAME_ID("vk" #name), size_bytes), parameters, arguments)

// clang-format off
WORK(CmdDispatch, append_dispatch(commands, x, y, z),
     (VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z), (handle, x, y, z))
WORK(CmdDispatchBase, append_dispatch(commands, x, y, z),
     (VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
      uint32_t y, uint32_t z),
     (handle, base_x, base_y, base_z, x, y, z))
WORK(CmdDispatchIndirect, append_dispatch(commands, 0, 0, 0),
     (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset), (handle, buffer, offset))
// clang-format on

// ---- Copies and fills. The sizes of images are not known here. ----

static uint64_t size_of_regions(const VkBufferCopy *regions, uint32_t count) {
    uint64_t size_bytes = 0;
    while (count--)
        size_bytes += regions[count].size;
    return size_bytes;
}

static uint64_t size_of_copy(const VkCopyBufferInfo2 *info) {
    uint64_t size_bytes = 0;
    for (uint32_t i = 0; i < info->regionCount; i++)
        size_bytes += info->pRegions[i].size;
    return size_bytes;
}

// clang-format off
TRANSFER(CmdCopyBuffer, GT_WORK_COPY, size_of_regions(regions, count),
         (VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count,
          const VkBufferCopy *regions),
         (handle, from, to, count, regions))
TRANSFER(CmdUpdateBuffer, GT_WORK_COPY, size,
         (VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size,
          const void *data),
         (handle, to, offset, size, data))
TRANSFER(CmdCopyImage, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to,
          VkImageLayout to_layout, uint32_t count, const VkImageCopy *regions),
         (handle, from, from_layout, to, to_layout, count, regions))
TRANSFER(CmdCopyBufferToImage, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, VkBuffer from, VkImage to, VkImageLayout layout, uint32_t count,
          const VkBufferImageCopy *regions),
         (handle, from, to, layout, count, regions))
TRANSFER(CmdCopyImageToBuffer, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, VkImage from, VkImageLayout layout, VkBuffer to, uint32_t count,
          const VkBufferImageCopy *regions),
         (handle, from, layout, to, count, regions))
TRANSFER(CmdBlitImage, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to,
          VkImageLayout to_layout, uint32_t count, const VkImageBlit *regions, VkFilter filter),
         (handle, from, from_layout, to, to_layout, count, regions, filter))
TRANSFER(CmdResolveImage, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to,
          VkImageLayout to_layout, uint32_t count, const VkImageResolve *regions),
         (handle, from, from_layout, to, to_layout, count, regions))
TRANSFER(CmdCopyBuffer2, GT_WORK_COPY, size_of_copy(info),
         (VkCommandBuffer handle, const VkCopyBufferInfo2 *info), (handle, info))
TRANSFER(CmdCopyImage2, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, const VkCopyImageInfo2 *info), (handle, info))
TRANSFER(CmdCopyBufferToImage2, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, const VkCopyBufferToImageInfo2 *info), (handle, info))
TRANSFER(CmdCopyImageToBuffer2, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, const VkCopyImageToBufferInfo2 *info), (handle, info))
TRANSFER(CmdBlitImage2, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, const VkBlitImageInfo2 *info), (handle, info))
TRANSFER(CmdResolveImage2, GT_WORK_COPY, 0,
         (VkCommandBuffer handle, const VkResolveImageInfo2 *info), (handle, info))
TRANSFER(CmdFillBuffer, GT_WORK_FILL, size == VK_WHOLE_SIZE ? 0 : size,
         (VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size,
          uint32_t word),
         (handle, to, offset, size, word))
TRANSFER(CmdClearColorImage, GT_WORK_FILL, 0,
         (VkCommandBuffer handle, VkImage to, VkImageLayout layout, const VkClearColorValue *value,
          uint32_t count, const VkImageSubresourceRange *ranges),
         (handle, to, layout, value, count, ranges))
TRANSFER(CmdClearDepthStencilImage, GT_WORK_FILL, 0,
         (VkCommandBuffer handle, VkImage to, VkImageLayout layout,
          const VkClearDepthStencilValue *value, uint32_t count,
          const VkImageSubresourceRange *ranges),
         (handle, to, layout, value, count, ranges))
// clang-format on

// ---- Render passes are timed whole, from outside, where multiview cannot multiply a query ----

static void begin_pass(struct commands *commands, uint32_t name, VkRenderingFlags flags) {
    struct contents *now = &commands->now;
    if (flags & VK_RENDERING_SUSPENDING_BIT && !(flags & VK_RENDERING_RESUMING_BIT)) {
        close_work(commands);
        gt_layer_copy_timestamps(
            commands); // the last chance, should the command buffer end suspended
    }
    now->is_suspended = flags & (VK_RENDERING_SUSPENDING_BIT | VK_RENDERING_RESUMING_BIT);
    now->open_pass = NO_TIMESTAMP;
    if (!(flags & VK_RENDERING_RESUMING_BIT) &&
        begin(commands, append(commands, GT_WORK_PASS, name, 0)))
        now->open_pass = commands->works.count - 1;
    now->is_suspended = flags & VK_RENDERING_SUSPENDING_BIT;
}

static void end_pass(struct commands *commands) {
    uint32_t pass = commands->now.open_pass;
    end(commands, pass == NO_TIMESTAMP ? NULL : &commands->works.items[pass]);
    commands->now.open_pass = NO_TIMESTAMP;
}

// Each defines the hook for a command with one thing to do, which may use `commands`.
#define FIRST(name, action, parameters, arguments)                                                 \
    static VKAPI_ATTR void VKAPI_CALL name parameters {                                            \
        struct commands *commands = commands_of(handle);                                           \
        action;                                                                                    \
        commands->device->next.name arguments;                                                     \
    }

#define THEN(name, action, parameters, arguments)                                                  \
    static VKAPI_ATTR void VKAPI_CALL name parameters {                                            \
        struct commands *commands = commands_of(handle);                                           \
        commands->device->next.name arguments;                                                     \
        action;                                                                                    \
    }

// clang-format off
FIRST(CmdBeginRenderPass, begin_pass(commands, NAME_ID("render pass"), 0),
      (VkCommandBuffer handle, const VkRenderPassBeginInfo *info, VkSubpassContents contents),
      (handle, info, contents))
FIRST(CmdBeginRenderPass2, begin_pass(commands, NAME_ID("render pass"), 0),
      (VkCommandBuffer handle, const VkRenderPassBeginInfo *info,
       const VkSubpassBeginInfo *subpass),
      (handle, info, subpass))
FIRST(CmdBeginRendering, begin_pass(commands, NAME_ID("render pass"), info->flags),
      (VkCommandBuffer handle, const VkRenderingInfo *info), (handle, info))
THEN(CmdEndRenderPass, end_pass(commands), (VkCommandBuffer handle), (handle))
THEN(CmdEndRenderPass2, end_pass(commands),
     (VkCommandBuffer handle, const VkSubpassEndInfo *info), (handle, info))
THEN(CmdEndRendering, end_pass(commands), (VkCommandBuffer handle), (handle))
// clang-format on

// ---- Commands whose time must not be charged to a piece of work ----

// clang-format off
FIRST(CmdWaitEvents, leave_gap(commands),
      (VkCommandBuffer handle, uint32_t count, const VkEvent *events, VkPipelineStageFlags from,
       VkPipelineStageFlags to, uint32_t memory_count, const VkMemoryBarrier *memory,
       uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
       const VkImageMemoryBarrier *images),
      (handle, count, events, from, to, memory_count, memory, buffer_count, buffers, image_count,
       images))
FIRST(CmdWaitEvents2, leave_gap(commands),
      (VkCommandBuffer handle, uint32_t count, const VkEvent *events,
       const VkDependencyInfo *infos),
      (handle, count, events, infos))
FIRST(CmdCopyQueryPoolResults, leave_gap(commands),
      (VkCommandBuffer handle, VkQueryPool pool, uint32_t first, uint32_t count, VkBuffer to,
       VkDeviceSize offset, VkDeviceSize stride, VkQueryResultFlags flags),
      (handle, pool, first, count, to, offset, stride, flags))
// clang-format on

// ---- The commands of extensions.h ----

static void note_uncounted(struct commands *commands, const char *name) {
    leave_gap(commands);
    commands->now.is_uncounted = true;
    commands->now.uncounted_command = name;
}

#define COPY(name, ...) TRANSFER(name, GT_WORK_COPY, 0, __VA_ARGS__)
#define PASS(name, ...) TRANSFER(name, GT_WORK_PASS, 0, __VA_ARGS__)
#define UNCOUNTED(name, ...) FIRST(name, note_uncounted(commands, "vk" #name), __VA_ARGS__)
#define GAP(name, ...) FIRST(name, leave_gap(commands), __VA_ARGS__)
#define BEGINS_VIDEO(name, ...)                                                                    \
    FIRST(name, begin_pass(commands, NAME_ID("video coding"), 0), __VA_ARGS__)
#define ENDS_PASS(name, ...) THEN(name, end_pass(commands), __VA_ARGS__)
#define DEFINE_HOOK(name, treatment, widths) treatment(name, TAKES_##widths)
#define LIST_HOOK(name, treatment, widths) {#name, (PFN_vkVoidFunction)(name)},

GT_LAYER_EXTENSION_COMMANDS(DEFINE_HOOK)

const struct hook gt_layer_extension_hooks[] = {GT_LAYER_EXTENSION_COMMANDS(LIST_HOOK){NULL, NULL}};

// ---- Barriers ----

static void note_barrier(struct commands *commands, VkPipelineStageFlags2 waits_for) {
    if (commands->now.open_work == NO_TIMESTAMP)
        return;
    bool drains =
        commands->works.items[commands->now.open_work].kind == GT_WORK_KERNEL &&
        waits_for & (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    gt_layer_timestamp_before_barrier(commands, drains);
    commands->now.is_drained |= drains;
}

static void note_barrier2(struct commands *commands, const VkDependencyInfo *info) {
    for (uint32_t i = 0; i < info->memoryBarrierCount; i++)
        note_barrier(commands, info->pMemoryBarriers[i].srcStageMask);
    for (uint32_t i = 0; i < info->bufferMemoryBarrierCount; i++)
        note_barrier(commands, info->pBufferMemoryBarriers[i].srcStageMask);
    for (uint32_t i = 0; i < info->imageMemoryBarrierCount; i++)
        note_barrier(commands, info->pImageMemoryBarriers[i].srcStageMask);
}

// clang-format off
FIRST(CmdPipelineBarrier, note_barrier(commands, from),
      (VkCommandBuffer handle, VkPipelineStageFlags from, VkPipelineStageFlags to,
       VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memory,
       uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
       const VkImageMemoryBarrier *images),
      (handle, from, to, flags, memory_count, memory, buffer_count, buffers, image_count, images))
FIRST(CmdPipelineBarrier2, note_barrier2(commands, info),
      (VkCommandBuffer handle, const VkDependencyInfo *info), (handle, info))
// clang-format on

// ---- What the host may poll to see that a command buffer has finished ----

static void note_event(struct commands *commands, VkEvent event) {
    gt_layer_write_late_timestamp(commands); // setting or resetting one may wait for the open work
    commands->now.last_event = (struct signal){SIGNAL_EVENT, (uint64_t)event, 0};
}

static void note_query(struct commands *commands, VkQueryPool pool, uint32_t query) {
    close_work(commands);
    commands->now.last_query = (struct signal){SIGNAL_QUERY, (uint64_t)pool, query};
}

// clang-format off
FIRST(CmdSetEvent, note_event(commands, event),
      (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags stages), (handle, event, stages))
FIRST(CmdSetEvent2, note_event(commands, event),
      (VkCommandBuffer handle, VkEvent event, const VkDependencyInfo *info), (handle, event, info))
FIRST(CmdResetEvent, gt_layer_write_late_timestamp(commands),
      (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags stages), (handle, event, stages))
FIRST(CmdResetEvent2, gt_layer_write_late_timestamp(commands),
      (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags2 stages),
      (handle, event, stages))
FIRST(CmdWriteTimestamp, note_query(commands, pool, query),
      (VkCommandBuffer handle, VkPipelineStageFlagBits stage, VkQueryPool pool, uint32_t query),
      (handle, stage, pool, query))
FIRST(CmdWriteTimestamp2, note_query(commands, pool, query),
      (VkCommandBuffer handle, VkPipelineStageFlags2 stage, VkQueryPool pool, uint32_t query),
      (handle, stage, pool, query))
FIRST(CmdEndQuery, note_query(commands, pool, query),
      (VkCommandBuffer handle, VkQueryPool pool, uint32_t query), (handle, pool, query))

const struct hook gt_layer_work_hooks[] = {
    HOOK(CmdBindPipeline), HOOK(CmdBindShadersEXT), HOOK(CmdDispatch), HOOK(CmdDispatchBase),
    HOOK(CmdDispatchIndirect), HOOK(CmdCopyBuffer), HOOK(CmdUpdateBuffer), HOOK(CmdCopyImage),
    HOOK(CmdCopyBufferToImage), HOOK(CmdCopyImageToBuffer), HOOK(CmdBlitImage),
    HOOK(CmdResolveImage), HOOK(CmdCopyBuffer2), HOOK(CmdCopyImage2), HOOK(CmdCopyBufferToImage2),
    HOOK(CmdCopyImageToBuffer2), HOOK(CmdBlitImage2), HOOK(CmdResolveImage2), HOOK(CmdFillBuffer),
    HOOK(CmdClearColorImage), HOOK(CmdClearDepthStencilImage), HOOK(CmdBeginRenderPass),
    HOOK(CmdBeginRenderPass2), HOOK(CmdBeginRendering), HOOK(CmdEndRenderPass),
    HOOK(CmdEndRenderPass2), HOOK(CmdEndRendering), HOOK(CmdWaitEvents), HOOK(CmdWaitEvents2),
    HOOK(CmdCopyQueryPoolResults), HOOK(CmdSetEvent), HOOK(CmdSetEvent2), HOOK(CmdWriteTimestamp),
    HOOK(CmdWriteTimestamp2), HOOK(CmdEndQuery), HOOK(CmdResetEvent), HOOK(CmdResetEvent2),
    HOOK(CmdPipelineBarrier), HOOK(CmdPipelineBarrier2), {NULL, NULL}};
// clang-format on
