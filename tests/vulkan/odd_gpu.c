// A test double: a layer that gives lavapipe the traits named in ODD_GPU, for one device.
//
//     discrete      calls itself a GPU, and its queries can be read without blocking
//     ticks         with `discrete`: a tick takes 2.5 ns, counted from another origin
//     narrow        with `ticks`: timestamps have 32 valid bits, and wrap soon after the first
//     uncalibrated  no calibrated timestamps
//     short_times   with `uncalibrated`: is NVIDIA's, and all work seems to take microseconds
//     modelled      with `discrete` and `uncalibrated`: is NVIDIA's, with the times of front_end.h
//     chains        with `modelled`: only a timestamp makes the front end wait at a barrier
//     lags          with `modelled`: every timestamp waits for the kernels before it
//     drags         with `modelled`: a late timestamp holds up the kernel before it
//     mesa          with `modelled`: the GPU is NVIDIA's, and the driver is NVK
//     no_timestamps no timestamps at all
//     queues        two queues that compute, and a family whose one queue only transfers
//     few_queries   only one query pool can be made
//     statistics    pipeline statistics, named as NVIDIA's driver names them
//     refuses       with `statistics`: no device can be made that enables them
//     markers       VK_EXT_debug_marker
//     interrupts    with `discrete`: SIGUSR1 arrives while queries are read
//     idle          runs nothing; see idle_gpu.h
//     call_counts   prints how many barriers, timestamps, submissions and label calls reached it
//
// Each command named in ODD_GPU_COMMANDS, with a comma after it, exists and only prints its
// arguments.
#include "front_end.h"
#include "idle_gpu.h"
#include "shared/base/clock.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

enum { QUEUE_COUNT = 3, POOL_LIMIT = 80, EXTENSION_LIMIT = 512, WRAP_AFTER_NS = 20000000 };
enum { MODELLED_LIMIT = 8192, VENDOR_NVIDIA = 0x10de, DRIVER_NVK = 24 };

static VkInstance instance;
static VkDevice device;
static PFN_vkGetInstanceProcAddr find_in_instance;
static PFN_vkGetDeviceProcAddr find_in_device;
static atomic_uint barrier_count, timestamp_count, submit_count, label_count;
static struct front_end model;

// Once the instance exists, the loader answers a lookup with the top of the chain.
static PFN_vkGetPhysicalDeviceProperties properties_below;
static PFN_vkGetPhysicalDeviceProperties2 properties2_below;
static PFN_vkGetPhysicalDeviceMemoryProperties memory_below;
static PFN_vkGetPhysicalDeviceQueueFamilyProperties families_below;
static PFN_vkEnumerateDeviceExtensionProperties extensions_below;

#define IN_INSTANCE(name) ((PFN_##name)find_in_instance(instance, #name))
#define BELOW(name) ((PFN_##name)find_in_device(device, #name))

static bool has(const char *trait) {
    const char *traits = getenv("ODD_GPU");
    return traits && strstr(traits, trait);
}

// ---- What the device says of itself ----

static void change_properties(VkPhysicalDeviceProperties *properties) {
    if (has("discrete"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (has("integrated"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (has("short_times") || has("modelled"))
        properties->vendorID = VENDOR_NVIDIA;
    if (has("short_times"))
        properties->limits.timestampPeriod = 1e-5F;
    if (has("ticks"))
        properties->limits.timestampPeriod = 2.5F;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                        VkPhysicalDeviceProperties *properties) {
    properties_below(physical, properties);
    change_properties(properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical,
                                         VkPhysicalDeviceProperties2 *all) {
    properties2_below(physical, all);
    change_properties(&all->properties);
    for (VkBaseOutStructure *link = all->pNext; link; link = link->pNext)
        if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES &&
            all->properties.vendorID == VENDOR_NVIDIA)
            ((VkPhysicalDeviceDriverProperties *)link)->driverID =
                has("mesa") ? DRIVER_NVK : VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                              VkPhysicalDeviceMemoryProperties *memory) {
    memory_below(physical, memory);
    if (!has("host_heap"))
        return;
    memory->memoryTypes[memory->memoryTypeCount++] =
        (VkMemoryType){VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, memory->memoryHeapCount};
    memory->memoryHeaps[memory->memoryHeapCount++] = (VkMemoryHeap){1 << 30, 0};
}

static VkResult AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = has("host_heap") ? 0 : info->memoryTypeIndex;
    return BELOW(vkAllocateMemory)(handle, &real, allocator, memory);
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                   VkQueueFamilyProperties *families) {
    uint32_t one = 1, total = has("queues") ? 2 : 1;
    *count = families && *count < total ? *count : total;
    for (uint32_t i = 0; families && i < *count; i++) {
        families_below(physical, &one, &families[i]);
        families[i].timestampValidBits = has("no_timestamps") ? 0 : has("narrow") || i ? 32 : 64;
        families[i].queueCount = total - i;
        families[i].queueFlags = i ? VK_QUEUE_TRANSFER_BIT : families[i].queueFlags;
    }
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *listed) {
    static VkExtensionProperties all[EXTENSION_LIMIT + 2];
    uint32_t found = EXTENSION_LIMIT, kept = 0;
    extensions_below(physical, layer, &found, all);
    for (uint32_t i = 0; i < found; i++)
        if (!has("uncalibrated") || !strstr(all[i].extensionName, "calibrated"))
            all[kept++] = all[i];
    if (has("statistics"))
        all[kept++] = (VkExtensionProperties){"VK_KHR_pipeline_executable_properties", 1};
    if (has("markers"))
        all[kept++] = (VkExtensionProperties){"VK_EXT_debug_marker", 4};
    *count = listed && *count < kept ? *count : kept;
    if (listed)
        memcpy(listed, all, *count * sizeof *all);
    return VK_SUCCESS;
}

// ---- Queues, which all lead to the driver's one ----

static struct fake_queue {
    const void *dispatch; // the loader's
} queues[QUEUE_COUNT];
static VkQueue real_queue;

static void GetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
    BELOW(vkGetDeviceQueue)(handle, 0, 0, &real_queue);
    struct fake_queue *fake = &queues[2 * family + index];
    memcpy(&fake->dispatch, handle, sizeof fake->dispatch);
    *queue = has("queues") ? (VkQueue)fake : real_queue;
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches,
                            VkFence fence) {
    (void)queue;
    submit_count++;
    return BELOW(vkQueueSubmit)(real_queue, count, batches, fence);
}

static VkResult QueueWaitIdle(VkQueue queue) {
    (void)queue;
    return BELOW(vkQueueWaitIdle)(real_queue);
}

static VkResult CreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    VkCommandPoolCreateInfo changed = *info;
    changed.queueFamilyIndex = 0;
    return BELOW(vkCreateCommandPool)(handle, &changed, allocator, pool);
}

// ---- Queries. Each timestamp is also copied to mapped memory, and read from there. ----

static struct shadow {
    VkQueryPool pool;
    VkBuffer buffer;
    VkDeviceMemory memory;
    volatile uint64_t *timestamps;
} shadows[POOL_LIMIT];
static uint32_t pool_count;
static uint64_t origin_ns;
static uint64_t modelled_ns[MODELLED_LIMIT]; // for the queries of one pool

static uint64_t ticks_at(uint64_t time_ns) {
    if (!has("ticks"))
        return time_ns;
    uint64_t ticks = (UINT64_C(77) << 32) + (uint64_t)((int64_t)(time_ns - origin_ns) * 2 / 5);
    return has("narrow") ? (uint32_t)ticks : ticks;
}

static struct shadow *shadow_of(VkQueryPool pool) {
    for (uint32_t i = pool_count; i--;)
        if (shadows[i].pool == pool && shadows[i].timestamps)
            return &shadows[i];
    return NULL;
}

static VkResult CreateQueryPool(VkDevice handle, const VkQueryPoolCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkQueryPool *pool) {
    if (pool_count == (has("few_queries") ? 1 : POOL_LIMIT))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    struct shadow *shadow = &shadows[pool_count++];
    VkResult result = BELOW(vkCreateQueryPool)(handle, info, allocator, pool);
    if (result != VK_SUCCESS || !has("discrete"))
        return result;
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = info->queryCount * sizeof(uint64_t),
                                 .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, buffer.size, 0};
    shadow->pool = *pool;
    origin_ns = origin_ns ? origin_ns : gt_now_ns() + WRAP_AFTER_NS;
    BELOW(vkCreateBuffer)(handle, &buffer, NULL, &shadow->buffer);
    BELOW(vkAllocateMemory)(handle, &memory, NULL, &shadow->memory);
    BELOW(vkBindBufferMemory)(handle, shadow->buffer, shadow->memory, 0);
    return BELOW(vkMapMemory)(handle, shadow->memory, 0, VK_WHOLE_SIZE, 0,
                              (void **)&shadow->timestamps);
}

static void DestroyQueryPool(VkDevice handle, VkQueryPool pool,
                             const VkAllocationCallbacks *allocator) {
    struct shadow *shadow = shadow_of(pool);
    if (shadow) {
        BELOW(vkDestroyBuffer)(handle, shadow->buffer, NULL);
        BELOW(vkFreeMemory)(handle, shadow->memory, NULL);
        shadow->timestamps = NULL;
    }
    BELOW(vkDestroyQueryPool)(handle, pool, allocator);
}

static void CmdWriteTimestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage,
                              VkQueryPool pool, uint32_t query) {
    const struct shadow *shadow = shadow_of(pool);
    PFN_vkCmdCopyQueryPoolResults copy = BELOW(vkCmdCopyQueryPoolResults);
    timestamp_count++;
    if (has("drags") && model.follows_dispatch && !model.has_barrier &&
        stage == VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT)
        model.back_ns += (uint64_t)2 * MODEL_BLOCK_NS;
    if (has("modelled"))
        modelled_ns[query % MODELLED_LIMIT] =
            model_timestamp(&model, stage == VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT && !has("lags"));
    BELOW(vkCmdWriteTimestamp)(commands, stage, pool, query);
    if (shadow)
        copy(commands, pool, query, 1, shadow->buffer, query * sizeof(uint64_t), sizeof(uint64_t),
             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
}

static void ResetQueryPool(VkDevice handle, VkQueryPool pool, uint32_t first, uint32_t count) {
    const struct shadow *shadow = shadow_of(pool);
    for (uint32_t i = 0; shadow && i < count; i++)
        shadow->timestamps[first + i] = 0;
    PFN_vkResetQueryPool core = BELOW(vkResetQueryPool);
    (core ? core : BELOW(vkResetQueryPoolEXT))(handle, pool, first, count);
}

static VkResult GetQueryPoolResults(VkDevice handle, VkQueryPool pool, uint32_t first,
                                    uint32_t count, size_t size_bytes, void *data,
                                    VkDeviceSize stride, VkQueryResultFlags flags) {
    const struct shadow *shadow = shadow_of(pool);
    if (!shadow || flags != VK_QUERY_RESULT_64_BIT)
        return BELOW(vkGetQueryPoolResults)(handle, pool, first, count, size_bytes, data, stride,
                                            flags);
    if (has("interrupts"))
        raise(SIGUSR1);
    for (uint32_t i = 0; i < count; i++) {
        if (!shadow->timestamps[first + i])
            return VK_NOT_READY;
        ((uint64_t *)data)[i] = has("modelled") ? modelled_ns[(first + i) % MODELLED_LIMIT]
                                                : ticks_at(shadow->timestamps[first + i]);
    }
    return VK_SUCCESS;
}

static VkResult GetCalibratedTimestampsEXT(VkDevice handle, uint32_t count,
                                           const VkCalibratedTimestampInfoEXT *domains,
                                           uint64_t *readings, uint64_t *deviation_ns) {
    (void)handle;
    uint64_t now_ns = gt_now_ns();
    for (uint32_t i = 0; i < count; i++)
        readings[i] =
            domains[i].timeDomain == VK_TIME_DOMAIN_DEVICE_EXT ? ticks_at(now_ns) : now_ns;
    *deviation_ns = 3;
    return VK_SUCCESS;
}

static void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                               VkPipelineStageFlags to, VkDependencyFlags flags,
                               uint32_t memory_count, const VkMemoryBarrier *memory,
                               uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                               uint32_t image_count, const VkImageMemoryBarrier *images) {
    PFN_vkCmdPipelineBarrier below = BELOW(vkCmdPipelineBarrier);
    barrier_count++;
    if (has("modelled"))
        model.has_barrier = true;
    below(commands, from, to, flags, memory_count, memory, buffer_count, buffers, image_count,
          images);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (has("modelled"))
        model_dispatch(&model, x, has("chains"));
    BELOW(vkCmdDispatch)(commands, x, y, z);
}

static void CmdResetEvent(VkCommandBuffer commands, VkEvent event, VkPipelineStageFlags stages) {
    if (has("modelled"))
        model_event(&model);
    BELOW(vkCmdResetEvent)(commands, event, stages);
}

// ---- Statistics and markers ----

static VkResult GetPipelineExecutablePropertiesKHR(VkDevice handle, const VkPipelineInfoKHR *info,
                                                   uint32_t *count,
                                                   VkPipelineExecutablePropertiesKHR *properties) {
    (void)handle, (void)info, (void)properties;
    *count = 1;
    return VK_SUCCESS;
}

static VkResult GetPipelineExecutableStatisticsKHR(VkDevice handle,
                                                   const VkPipelineExecutableInfoKHR *info,
                                                   uint32_t *count,
                                                   VkPipelineExecutableStatisticKHR *statistics) {
    static const struct {
        const char *name;
        uint64_t value;
    } all[] = {{"Register Count", 40},
               {"Binary Size", 1280},
               {"Local Memory Size", (UINT64_C(1) << 36) + 48},
               {"Shared Memory Size", 512}};
    (void)handle, (void)info;
    *count = sizeof all / sizeof *all;
    for (uint32_t i = 0; statistics && i < *count; i++) {
        snprintf(statistics[i].name, sizeof statistics[i].name, "%s", all[i].name);
        statistics[i].format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
        statistics[i].value.u64 = all[i].value;
    }
    return VK_SUCCESS;
}

static VkResult DebugMarkerSetObjectNameEXT(VkDevice handle,
                                            const VkDebugMarkerObjectNameInfoEXT *info) {
    (void)handle, (void)info;
    return VK_SUCCESS;
}

static void CmdDebugMarkerBeginEXT(VkCommandBuffer commands,
                                   const VkDebugMarkerMarkerInfoEXT *info) {
    (void)commands, (void)info;
}

static void CmdDebugMarkerEndEXT(VkCommandBuffer commands) {
    (void)commands;
}

static void CmdBeginDebugUtilsLabelEXT(VkCommandBuffer commands,
                                       const VkDebugUtilsLabelEXT *label) {
    (void)commands, (void)label;
    label_count++;
}

static void CmdEndDebugUtilsLabelEXT(VkCommandBuffer commands) {
    (void)commands;
    label_count++;
}

// Every Vulkan argument takes one register or stack slot, so this stands for any command.
static void print_arguments(VkCommandBuffer commands, uint64_t a, uint64_t b, uint64_t c,
                            uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h, uint64_t i,
                            uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n) {
    (void)commands;
    const uint64_t all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n};
    fputs("arguments", stdout);
    for (size_t at = 0; at < sizeof all / sizeof *all; at++)
        printf(" %" PRIu64, all[at]);
    putchar('\n');
}

static bool is_stood_in_for(const char *name) {
    const char *at = getenv("ODD_GPU_COMMANDS");
    while (at && (at = strstr(at, name)))
        if (*(at += strlen(name)) == ',')
            return true;
    return false;
}

// ---- The layer itself ----

static void *loader_link(const void *chain, VkStructureType type) {
    const VkLayerInstanceCreateInfo *link = chain;
    while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
        link = link->pNext;
    return (void *)link;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *handle) {
    VkLayerInstanceCreateInfo *link =
        loader_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    find_in_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    instance = NULL;
    VkResult result = IN_INSTANCE(vkCreateInstance)(info, allocator, handle);
    instance = *handle;
    properties_below = IN_INSTANCE(vkGetPhysicalDeviceProperties);
    properties2_below = IN_INSTANCE(vkGetPhysicalDeviceProperties2);
    memory_below = IN_INSTANCE(vkGetPhysicalDeviceMemoryProperties);
    families_below = IN_INSTANCE(vkGetPhysicalDeviceQueueFamilyProperties);
    extensions_below = IN_INSTANCE(vkEnumerateDeviceExtensionProperties);
    return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *handle) {
    VkLayerDeviceCreateInfo *link =
        loader_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    find_in_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkDeviceQueueCreateInfo queue = info->pQueueCreateInfos[0];
    VkDeviceCreateInfo changed = *info;
    changed.queueCreateInfoCount = queue.queueCount = 1;
    changed.pQueueCreateInfos = &queue;
    const VkBaseInStructure *first =
        info->pNext; // where gputally puts a feature that lavapipe lacks
    if (first->sType ==
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR &&
        has("statistics") && !has("refuses"))
        changed.pNext = first->pNext;
    VkResult result = IN_INSTANCE(vkCreateDevice)(physical, &changed, allocator, handle);
    device = *handle;
    return result;
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (has("call_counts"))
        printf("barriers %u\ntimestamps %u\nsubmissions %u\nlabels %u\n", barrier_count,
               timestamp_count, submit_count, label_count);
    BELOW(vkDestroyDevice)(handle, allocator);
}

#define OFFER(function)                                                                            \
    if (!strcmp(name, "vk" #function))                                                             \
        return (PFN_vkVoidFunction)(1 ? (function) : (PFN_vk##function)0);

// clang-format off
static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    if (has("idle") && idle_function(name))
        return idle_function(name);
    if (strstr(name, "PipelineExecutable") && !has("statistics"))
        return find_in_device(handle, name);
    if (is_stood_in_for(name))
        return (PFN_vkVoidFunction)print_arguments;
    OFFER(GetDeviceProcAddr) OFFER(DestroyDevice) OFFER(GetDeviceQueue) OFFER(QueueSubmit)
    OFFER(QueueWaitIdle) OFFER(CreateCommandPool) OFFER(CreateQueryPool) OFFER(DestroyQueryPool)
    OFFER(CmdWriteTimestamp) OFFER(ResetQueryPool) OFFER(GetQueryPoolResults)
    OFFER(GetCalibratedTimestampsEXT) OFFER(CmdPipelineBarrier) OFFER(DebugMarkerSetObjectNameEXT)
    OFFER(GetPipelineExecutablePropertiesKHR) OFFER(GetPipelineExecutableStatisticsKHR)
    OFFER(CmdDebugMarkerBeginEXT) OFFER(CmdDebugMarkerEndEXT) OFFER(CmdDispatch)
    OFFER(CmdResetEvent) OFFER(AllocateMemory)
    if (has("call_counts")) {
        OFFER(CmdBeginDebugUtilsLabelEXT) OFFER(CmdEndDebugUtilsLabelEXT)
    }
    if (!strcmp(name, "vkResetQueryPoolEXT") && find_in_device(handle, name))
        return (PFN_vkVoidFunction)ResetQueryPool;
    return find_in_device(handle, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
    OFFER(GetInstanceProcAddr) OFFER(CreateInstance) OFFER(CreateDevice)
    OFFER(GetPhysicalDeviceProperties) OFFER(GetPhysicalDeviceQueueFamilyProperties)
    OFFER(EnumerateDeviceExtensionProperties) OFFER(DebugMarkerSetObjectNameEXT)
    OFFER(GetPhysicalDeviceProperties2) OFFER(GetPhysicalDeviceMemoryProperties)
    return find_in_instance(handle, name);
}
// clang-format on

VkResult odd_gpu_negotiate(VkNegotiateLayerInterface *interface);

VkResult odd_gpu_negotiate(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
