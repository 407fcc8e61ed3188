// Creating, resetting and freeing command pools and command buffers.
#include "guest/probes/vulkan/timing.h"

#include <sched.h>

enum { RECENT_KERNEL_COUNT = 64 };

struct pool {
    struct entry entry;
    struct family *family;
    bool is_protected;
    struct commands *first;
    // Spares a dispatch the table's lock. The program records from a pool on one thread at a time.
    struct recent_kernel {
        VkPipeline handle;
        uint64_t changes; // the device's pipeline_changes when it was looked up
        struct kernel kernel;
    } kernels[RECENT_KERNEL_COUNT][2]; // in pairs: two of a model's pipelines often hash alike
};

struct commands *_Atomic gt_layer_recent_commands[RECENT_COMMANDS_COUNT];

// Freed structs are kept for new command buffers, so that a stale recent entry is safe to read.
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct commands *spare_commands;

void gt_layer_commands_forked(void) {
    pthread_mutex_init(&spare_lock, NULL);
}

struct commands *gt_layer_find_commands(VkCommandBuffer handle) {
    struct commands *commands = gt_layer_find(OBJECT_COMMANDS, NULL, (uintptr_t)handle);
    atomic_store_explicit(recent_slot_of(handle), commands, memory_order_release);
    return commands;
}

static struct commands *take_spare(void) {
    pthread_mutex_lock(&spare_lock);
    struct commands *commands = spare_commands;
    if (commands)
        spare_commands = commands->next_in_pool;
    pthread_mutex_unlock(&spare_lock);
    return commands ? commands : calloc(1, sizeof *commands);
}

static void give_spare(struct commands *commands) {
    atomic_store_explicit(&commands->recent_key, 0, memory_order_relaxed);
    free(commands->works.items);
    free(commands->segments.items);
    memset(&commands->works, 0, sizeof commands->works);
    memset(&commands->segments, 0, sizeof commands->segments);
    pthread_mutex_lock(&spare_lock);
    commands->next_in_pool = spare_commands;
    spare_commands = commands;
    pthread_mutex_unlock(&spare_lock);
}

static bool is_current(const struct recent_kernel *recent, VkPipeline handle, uint64_t changes) {
    return recent->handle == handle && recent->changes == changes && recent->kernel.id;
}

struct kernel gt_layer_bound_kernel(struct commands *commands) {
    struct device *device = commands->device;
    VkPipeline handle = commands->now.bound;
    struct recent_kernel *pair =
        commands->pool->kernels[quick_hash((uint64_t)handle) % RECENT_KERNEL_COUNT];
    uint64_t changes = atomic_load_explicit(&device->pipeline_changes, memory_order_relaxed);
    if (is_current(&pair[0], handle, changes))
        return pair[0].kernel;
    if (is_current(&pair[1], handle, changes))
        return pair[1].kernel;
    pair[1] = pair[0];
    pair[0] = (struct recent_kernel){handle, changes, gt_layer_kernel_of(device, handle)};
    return pair[0].kernel;
}

static void clear(struct commands *commands) {
    // Pairs with the release in submit.c, after which the contents are no longer read.
    while (atomic_load_explicit(&commands->readers, memory_order_acquire))
        sched_yield();
    if (commands->segments.count)
        gt_layer_retire(commands);
    if (commands->bindings)
        gt_layer_forget_bindings(commands);
    commands->works.count = commands->labels.depth = 0;
    commands->now = (struct contents){.open_work = NO_TIMESTAMP,
                                      .late_timestamp = NO_TIMESTAMP,
                                      .first_timestamp = NO_TIMESTAMP,
                                      .last_timestamp = NO_TIMESTAMP,
                                      .open_segment = NO_TIMESTAMP,
                                      .open_pass = NO_TIMESTAMP};
}

static void release(struct commands *commands) {
    if (!commands)
        return;
    clear(commands);
    gt_layer_remove(OBJECT_COMMANDS, NULL, (uintptr_t)commands->handle);
    *(commands->previous_in_pool ? &commands->previous_in_pool->next_in_pool
                                 : &commands->pool->first) = commands->next_in_pool;
    if (commands->next_in_pool)
        commands->next_in_pool->previous_in_pool = commands->previous_in_pool;
    give_spare(commands);
}

void gt_layer_release_pool(struct entry *entry) {
    struct pool *pool = (struct pool *)entry;
    for (struct commands *commands = pool ? pool->first : NULL, *next; commands; commands = next) {
        next = commands->next_in_pool;
        release(commands);
    }
    free(pool);
}

static VKAPI_ATTR VkResult VKAPI_CALL CreateCommandPool(VkDevice handle,
                                                        const VkCommandPoolCreateInfo *info,
                                                        const VkAllocationCallbacks *allocator,
                                                        VkCommandPool *created) {
    struct device *device = device_of(handle);
    struct pool *pool = calloc(1, sizeof *pool);
    VkResult result = pool ? device->next.CreateCommandPool(handle, info, allocator, created)
                           : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result != VK_SUCCESS) {
        free(pool);
        return result;
    }
    // One more family than the device has, with no timestamps, stands for any that it lacks.
    uint32_t family = info->queueFamilyIndex;
    pool->family = &device->families[family < device->family_count ? family : device->family_count];
    pool->is_protected = info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT;
    gt_layer_insert(&pool->entry, OBJECT_POOL, device, (uint64_t)*created);
    return result;
}

static VKAPI_ATTR void VKAPI_CALL DestroyCommandPool(VkDevice handle, VkCommandPool pool,
                                                     const VkAllocationCallbacks *allocator) {
    struct device *device = device_of(handle);
    gt_layer_release_pool(gt_layer_remove(OBJECT_POOL, device, (uint64_t)pool));
    device->next.DestroyCommandPool(handle, pool, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL ResetCommandPool(VkDevice handle, VkCommandPool reset,
                                                       VkCommandPoolResetFlags flags) {
    struct device *device = device_of(handle);
    const struct pool *pool = gt_layer_find(OBJECT_POOL, device, (uint64_t)reset);
    for (struct commands *next = pool ? pool->first : NULL; next; next = next->next_in_pool)
        clear(next);
    return device->next.ResetCommandPool(handle, reset, flags);
}

static VKAPI_ATTR void VKAPI_CALL FreeCommandBuffers(VkDevice handle, VkCommandPool pool,
                                                     uint32_t count,
                                                     const VkCommandBuffer *handles) {
    for (uint32_t i = 0; i < count; i++)
        release(gt_layer_find(OBJECT_COMMANDS, NULL, (uintptr_t)handles[i]));
    device_of(handle)->next.FreeCommandBuffers(handle, pool, count, handles);
}

// Every hook relies on finding its command buffer, so one that cannot be tracked is not handed out.
static VKAPI_ATTR VkResult VKAPI_CALL AllocateCommandBuffers(
    VkDevice handle, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *handles) {
    struct device *device = device_of(handle);
    struct pool *pool = gt_layer_find(OBJECT_POOL, device, (uint64_t)info->commandPool);
    VkResult result = device->next.AllocateCommandBuffers(handle, info, handles);
    for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; i++) {
        struct commands *commands = pool ? take_spare() : NULL;
        if (!commands) {
            FreeCommandBuffers(handle, info->commandPool, info->commandBufferCount, handles);
            memset(handles, 0, info->commandBufferCount * sizeof(VkCommandBuffer));
            return VK_ERROR_OUT_OF_HOST_MEMORY;
        }
        commands->handle = handles[i];
        commands->device = device;
        commands->family = pool->family;
        commands->pool = pool;
        commands->is_secondary = info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY;
        commands->is_protected = pool->is_protected;
        atomic_store_explicit(&commands->recent_key, (uintptr_t)handles[i], memory_order_relaxed);
        commands->previous_in_pool = NULL;
        commands->next_in_pool = pool->first;
        if (pool->first)
            pool->first->previous_in_pool = commands;
        pool->first = commands;
        clear(commands);
        gt_layer_insert(&commands->entry, OBJECT_COMMANDS, NULL, (uintptr_t)handles[i]);
    }
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL BeginCommandBuffer(VkCommandBuffer handle,
                                                         const VkCommandBufferBeginInfo *info) {
    struct commands *commands = commands_of(handle);
    gt_before_encoding();
    clear(commands);
    commands->now.usage = info->flags;
    return commands->device->next.BeginCommandBuffer(handle, info);
}

static VKAPI_ATTR VkResult VKAPI_CALL EndCommandBuffer(VkCommandBuffer handle) {
    struct commands *commands = commands_of(handle);
    if (commands->segments.count) {
        gt_layer_end_commands(commands);
        gt_layer_copy_timestamps(commands);
        if (commands->now.times_work)
            gt_count_cost(GT_API_VULKAN,
                          commands->now.timestamp_cost_ns * (commands->works.count + 1));
    }
    return commands->device->next.EndCommandBuffer(handle);
}

static VKAPI_ATTR VkResult VKAPI_CALL ResetCommandBuffer(VkCommandBuffer handle,
                                                         VkCommandBufferResetFlags flags) {
    struct commands *commands = commands_of(handle);
    clear(commands);
    return commands->device->next.ResetCommandBuffer(handle, flags);
}

static void take_contents(struct commands *commands, const struct commands *secondary) {
    struct contents *now = &commands->now;
    uint32_t first_work = commands->works.count;
    now->dispatch_count += secondary->now.dispatch_count;
    if (!now->step_mark_count)
        now->step_name = secondary->now.step_name;
    now->step_mark_count += now->marker_depth ? 0 : secondary->now.step_mark_count;
    now->is_uncounted |= secondary->now.is_uncounted;
    if (secondary->now.uncounted_command)
        now->uncounted_command = secondary->now.uncounted_command;
    now->is_suspended |= secondary->now.is_suspended;
    if (secondary->now.last_event.kind)
        now->last_event = secondary->now.last_event;
    if (secondary->now.last_query.kind)
        now->last_query = secondary->now.last_query;
    if (!HAS_ROOM(&commands->works, secondary->works.count)) {
        now->is_uncounted = true;
        return;
    }
    for (uint32_t i = 0; i < secondary->works.count; i++) {
        struct work work = secondary->works.items[i];
        work.label = work.label ? work.label : inner_label(&commands->labels, 0);
        work.closed_labels = (uint16_t)now->closed_labels;
        commands->works.items[commands->works.count++] = work;
    }
    gt_layer_inherit_timestamps(commands, secondary, first_work);
}

// The call is split after each secondary that has timestamps, so that they are copied before it
// runs again.
static VKAPI_ATTR void VKAPI_CALL CmdExecuteCommands(VkCommandBuffer handle, uint32_t count,
                                                     const VkCommandBuffer *secondaries) {
    struct commands *commands = commands_of(handle);
    leave_gap(commands);
    for (uint32_t i = 0, first = 0; i < count; i++) {
        const struct commands *secondary =
            gt_layer_find(OBJECT_COMMANDS, NULL, (uintptr_t)secondaries[i]);
        if (secondary && secondary->now.is_suspended && !commands->now.is_suspended)
            gt_layer_copy_timestamps(commands);
        if (i + 1 == count || (secondary && secondary->segments.count)) {
            commands->device->next.CmdExecuteCommands(handle, i + 1 - first, secondaries + first);
            first = i + 1;
        }
        if (secondary)
            take_contents(commands, secondary);
    }
}

const struct hook gt_layer_command_hooks[] = {
    HOOK(CreateCommandPool),  HOOK(DestroyCommandPool),
    HOOK(ResetCommandPool),   HOOK(AllocateCommandBuffers),
    HOOK(FreeCommandBuffers), HOOK(BeginCommandBuffer),
    HOOK(EndCommandBuffer),   HOOK(ResetCommandBuffer),
    HOOK(CmdExecuteCommands), {NULL, NULL}};
