// Devices and their queues. Where times may be wanted, a device gets the extensions that timing
// uses.
#include "guest/probes/vulkan/timing.h"
#include "shared/vulkan/manifest.h"

#include <stdio.h>

enum { ADDED_EXTENSION_LIMIT = 3, VENDOR_NVIDIA = 0x10de };

struct physical {
    VkPhysicalDevice handle;
    const struct instance *instance;
    VkPhysicalDeviceProperties properties;
    VkExtensionProperties *extensions;
    uint32_t extension_count;
};

// The program's create-info with the layer's additions, and what the device then has.
struct request {
    VkDeviceCreateInfo info;
    const char **names;
    VkPhysicalDeviceHostQueryResetFeatures reset;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
    bool has_host_reset, has_statistics, has_calibration;
};

static void inspect_physical(struct physical *physical) {
    const struct instance *instance = physical->instance;
    uint32_t count = 0;
    instance->next.GetPhysicalDeviceProperties(physical->handle, &physical->properties);
    instance->next.EnumerateDeviceExtensionProperties(physical->handle, NULL, &count, NULL);
    physical->extensions = calloc(count + 1, sizeof *physical->extensions);
    if (physical->extensions && instance->next.EnumerateDeviceExtensionProperties(
                                    physical->handle, NULL, &count, physical->extensions) >= 0)
        physical->extension_count = count;
}

static bool offers(const struct physical *physical, const char *name) {
    for (uint32_t i = 0; physical->extensions && i < physical->extension_count; i++)
        if (!strcmp(physical->extensions[i].extensionName, name))
            return true;
    return false;
}

static bool enable(struct request *request, const struct physical *physical, const char *name) {
    for (uint32_t i = 0; i < request->info.enabledExtensionCount; i++)
        if (request->names[i] && !strcmp(request->names[i], name))
            return true;
    if (!offers(physical, name))
        return false;
    request->names[request->info.enabledExtensionCount++] = name;
    return true;
}

static void add_feature(struct request *request, void *feature, VkStructureType type) {
    memcpy(feature, &(VkBaseInStructure){type, request->info.pNext}, sizeof(VkBaseInStructure));
    request->info.pNext = feature;
}

// The program's own feature structs may lie in read-only memory, so where one of them turns a
// feature off, it stays off.
static void add_features(struct request *request, const struct physical *physical) {
    const void *chain = request->info.pNext;
    const VkPhysicalDeviceVulkan12Features *core =
        find_in_chain(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    VkStructureType type = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES;
    const VkPhysicalDeviceHostQueryResetFeatures *reset = find_in_chain(chain, type);
    if (core || reset) {
        request->has_host_reset = core ? core->hostQueryReset : reset->hostQueryReset;
    } else if (enable(request, physical, VK_EXT_HOST_QUERY_RESET_EXTENSION_NAME)) {
        request->reset.hostQueryReset = VK_TRUE;
        request->has_host_reset = true;
        add_feature(request, &request->reset, type);
    }

    type = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR;
    const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *statistics =
        find_in_chain(chain, type);
    request->has_statistics =
        (!statistics || statistics->pipelineExecutableInfo) &&
        enable(request, physical, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    if (request->has_statistics && !statistics) {
        request->statistics.pipelineExecutableInfo = VK_TRUE;
        add_feature(request, &request->statistics, type);
    }
}

static void add_extensions(struct request *request, const struct physical *physical) {
    uint32_t count = request->info.enabledExtensionCount;
    request->names = calloc(count + ADDED_EXTENSION_LIMIT, sizeof *request->names);
    if (!request->names)
        return;
    for (uint32_t i = 0; i < count; i++)
        request->names[i] = request->info.ppEnabledExtensionNames[i];
    request->info.ppEnabledExtensionNames = request->names;
    request->has_calibration = enable(request, physical, "VK_EXT_calibrated_timestamps") ||
                               enable(request, physical, "VK_KHR_calibrated_timestamps");
    add_features(request, physical);
}

// An extension's name comes first: drivers also hand out core functions that are newer than the
// version which the program asked for, and those it would be an error to call.
static PFN_vkVoidFunction find_next(const struct device *device, const char *name) {
    char alias[96];
    size_t length = strlen(name);
    bool is_ext = !strcmp(name + length - 3, "EXT");
    snprintf(alias, sizeof alias, "%.*sKHR", (int)length - (is_ext ? 3 : 0), name);
    PFN_vkVoidFunction found = device->next_find(device->handle, alias);
    snprintf(alias, sizeof alias, "%sEXT", name);
    found = found ? found : device->next_find(device->handle, alias);
    return found ? found : device->next_find(device->handle, name);
}

static void load_functions(struct device *device, const struct instance *instance) {
#define LOAD(name) device->next.name = (PFN_vk##name)find_next(device, "vk" #name);
    GT_LAYER_DEVICE_FUNCTIONS(LOAD)
    GT_LAYER_DEBUG_FUNCTIONS(LOAD)
#undef LOAD
#define LOAD(name, treatment, widths)                                                              \
    device->next.name = (__typeof__(device->next.name))find_next(device, "vk" #name);
    GT_LAYER_EXTENSION_COMMANDS(LOAD)
    GT_LAYER_BINDING_COMMANDS(LOAD)
#undef LOAD
#define LOAD(name)                                                                                 \
    if (!device->next.name)                                                                        \
        device->next.name = (PFN_vk##name)instance->next_find(instance->handle, "vk" #name);
    GT_LAYER_DEBUG_FUNCTIONS(LOAD)
#undef LOAD
    if (!instance->owns_labels)
        return;
        // A plain run would give the driver no labels, and each costs it time.
#define DROP(name) device->next.name = NULL;
    GT_LAYER_LABEL_FUNCTIONS(DROP)
#undef DROP
}

static bool has_host_domain(const struct physical *physical) {
    VkTimeDomainEXT domains[8];
    uint32_t count = sizeof domains / sizeof *domains;
    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list =
        physical->instance->next.GetPhysicalDeviceCalibrateableTimeDomainsEXT;
    if (!list || !offers(physical, "VK_EXT_calibrated_timestamps") ||
        list(physical->handle, &count, domains) < 0)
        return false;
    while (count--)
        if (domains[count] == VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT)
            return true;
    return false;
}

static bool find_families(struct device *device, const struct physical *physical) {
    PFN_vkGetPhysicalDeviceQueueFamilyProperties list =
        physical->instance->next.GetPhysicalDeviceQueueFamilyProperties;
    list(physical->handle, &device->family_count, NULL);
    VkQueueFamilyProperties *found = calloc(device->family_count + 1, sizeof *found);
    device->families = found ? calloc(device->family_count + 1, sizeof *device->families) : NULL;
    if (device->families)
        list(physical->handle, &device->family_count, found);
    for (uint32_t i = 0; device->families && i < device->family_count; i++) {
        VkQueueFlags flags = found[i].queueFlags;
        device->families[i].can_copy_queries =
            flags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT);
        if (device->families[i].can_copy_queries || flags & VK_QUEUE_TRANSFER_BIT)
            device->families[i].timestamp_bits = found[i].timestampValidBits;
    }
    free(found);
    return device->families;
}

// Mesa's NVK drives the same GPUs. A Vulkan 1.0 instance has the extension that instance.c adds.
static bool is_nvidias_own_driver(const struct physical *physical) {
    const struct instance *instance = physical->instance;
    VkPhysicalDeviceDriverProperties driver = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &driver};
    PFN_vkGetPhysicalDeviceProperties2 get = instance->api_version >= VK_API_VERSION_1_1
                                                 ? instance->next.GetPhysicalDeviceProperties2
                                                 : instance->next.GetPhysicalDeviceProperties2KHR;
    if (get && offers(physical, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME))
        get(physical->handle, &all);
    return driver.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

static void choose_methods(struct device *device, const struct physical *physical,
                           const struct request *request) {
    const char *isolate = getenv(GT_ENV_VULKAN_ISOLATE);
    device->isolates_work = isolate && !strcmp(isolate, "1");
    if (isolate && *isolate && !device->isolates_work && strcmp(isolate, "0") != 0)
        gt_warn(GT_ENV_VULKAN_ISOLATE " takes 0 or 1, so it is ignored");
    device->serialises_at_timestamps = physical->properties.vendorID == VENDOR_NVIDIA;
    device->stalls_front_end = device->serialises_at_timestamps && is_nvidias_own_driver(physical);
    device->runtime = physical->instance->runtime;
    device->tick_ns = physical->properties.limits.timestampPeriod;
    device->has_statistics =
        request->has_statistics && device->next.GetPipelineExecutableStatisticsKHR;
    device->has_calibration = request->has_calibration && device->next.GetCalibratedTimestampsEXT;
    device->has_host_domain = device->has_calibration && has_host_domain(physical);
    // Lavapipe's vkGetQueryPoolResults drains the device, even when it is told not to wait.
    device->reads_queries = request->has_host_reset && device->next.ResetQueryPool &&
                            physical->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
    physical->instance->next.GetPhysicalDeviceMemoryProperties(physical->handle, &device->memory);
    device->has_unified_memory =
        physical->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;

    // Each GPU of a group would write the same query, on a clock of its own.
    const VkDeviceGroupDeviceCreateInfo *group =
        find_in_chain(request->info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    for (uint32_t i = 0; group && group->physicalDeviceCount > 1 && i < device->family_count; i++)
        device->families[i].timestamp_bits = 0;
}

static void define_device(struct device *device, const struct physical *physical) {
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV units = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    VkPhysicalDeviceSubgroupProperties subgroup = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
        .pNext = offers(physical, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME) ? &units : NULL};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &subgroup};
    if (physical->instance->api_version >= VK_API_VERSION_1_1 &&
        physical->properties.apiVersion >= VK_API_VERSION_1_1)
        physical->instance->next.GetPhysicalDeviceProperties2(physical->handle, &all);
    device->id = gt_new_id();
    struct gt_rec_device record = {.id = device->id,
                                   .api = GT_API_VULKAN,
                                   .name = gt_string(physical->properties.deviceName),
                                   .unit_count = units.shaderSMCount,
                                   .warp_size = subgroup.subgroupSize,
                                   .max_threads = units.shaderWarpsPerSM * subgroup.subgroupSize};
    GT_DEFINE(GT_REC_DEVICE, &record);
}

// Tries the layer's additions, and then without them: they must never be why a program fails.
static VkResult create_below(const struct physical *physical, VkLayerDeviceCreateInfo *link,
                             struct request *request, const VkAllocationCallbacks *allocator,
                             VkDevice *handle) {
    VkLayerDeviceLink *own = link->u.pLayerInfo;
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)own->pfnNextGetInstanceProcAddr(
        physical->instance->handle, "vkCreateDevice");
    const struct request plain = *request;
    if (gt_wants(GT_WANT_TIMES_LATER)) {
        add_extensions(request, physical);
        link->u.pLayerInfo = own->pNext;
        VkResult result = create(physical->handle, &request->info, allocator, handle);
        free(request->names);
        if (result != VK_ERROR_EXTENSION_NOT_PRESENT && result != VK_ERROR_FEATURE_NOT_PRESENT)
            return result;
        *request = plain;
    }
    link->u.pLayerInfo = own->pNext;
    return create(physical->handle, &request->info, allocator, handle);
}

VKAPI_ATTR VkResult VKAPI_CALL gt_layer_create_device(VkPhysicalDevice physical_handle,
                                                      const VkDeviceCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDevice *handle) {
    VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = gt_layer_loader_link(info->pNext, type, VK_LAYER_LINK_INFO);
    VkLayerDeviceCreateInfo *callback =
        gt_layer_loader_link(info->pNext, type, VK_LOADER_DATA_CALLBACK);
    struct physical physical = {.handle = physical_handle,
                                .instance = instance_of(physical_handle)};
    if (!link || !physical.instance)
        return VK_ERROR_INITIALIZATION_FAILED;
    struct device *device = calloc(1, sizeof *device);
    if (!device || !find_families(device, &physical)) {
        free(device);
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    gt_recorder_start();
    inspect_physical(&physical);
    device->next_find = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    device->adopt = callback ? callback->u.pfnSetDeviceLoaderData : NULL;
    struct request request = {.info = *info};
    VkResult result = create_below(&physical, link, &request, allocator, handle);
    if (result == VK_SUCCESS) {
        device->handle = *handle;
        pthread_mutex_init(&device->lock, NULL);
        load_functions(device, physical.instance);
        choose_methods(device, &physical, &request);
        define_device(device, &physical);
        gt_layer_insert(&device->entry, OBJECT_DEVICE, NULL, dispatch_key(*handle));
    } else {
        free(device->families);
        free(device);
    }
    free(physical.extensions);
    return result;
}

static void release_owned(struct entry *entry) {
    if (entry->kind == OBJECT_POOL)
        gt_layer_release_pool(entry);
    else if (entry->kind == OBJECT_SEEN_FENCE || entry->kind == OBJECT_SEEN_SEMAPHORE)
        free(entry);
    else if (entry->kind == OBJECT_TIMELINE)
        gt_layer_release_timeline(entry);
    else if (entry->kind >= OBJECT_BUFFER)
        gt_layer_release_descriptor_object(entry);
    else
        gt_layer_release_shader_object(entry);
}

static VKAPI_ATTR void VKAPI_CALL DestroyDevice(VkDevice handle,
                                                const VkAllocationCallbacks *allocator) {
    struct device *device =
        handle ? gt_layer_remove(OBJECT_DEVICE, NULL, dispatch_key(handle)) : NULL;
    if (!device)
        return;
    gt_record_owner_end(device);
    gt_layer_remove_owned(device, release_owned);
    gt_layer_results_close(device);
    gt_layer_clocks_close(device);
    gt_layer_blocks_close(device);
    for (struct queue *queue; (queue = device->queues); free(queue)) {
        device->queues = queue->next_of_device;
        gt_layer_remove(OBJECT_QUEUE, NULL, queue->entry.handle);
    }
    device->next.DestroyDevice(handle, allocator);
    pthread_mutex_destroy(&device->lock);
    free(device->families);
    free(device);
}

static void add_queue(struct device *device, VkQueue handle, uint32_t family, uint32_t index) {
    pthread_mutex_lock(&device->lock);
    struct queue *queue = handle && !queue_of(handle) ? calloc(1, sizeof *queue) : NULL;
    if (queue) {
        *queue = (struct queue){
            .device = device, .next_of_device = device->queues, .family = family, .index = index};
        device->queues = queue;
        gt_layer_insert(&queue->entry, OBJECT_QUEUE, NULL, (uintptr_t)handle);
    }
    pthread_mutex_unlock(&device->lock);
}

uint32_t gt_layer_queue_id(struct queue *queue) {
    if (!queue->id) { // the program uses a queue from one thread at a time
        char name[32];
        snprintf(name, sizeof name, "queue %u.%u", queue->family, queue->index);
        queue->id = gt_new_id();
        struct gt_rec_queue record = {queue->id, queue->device->id, gt_string(name)};
        GT_DEFINE(GT_REC_QUEUE, &record);
    }
    return queue->id;
}

static VKAPI_ATTR void VKAPI_CALL GetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index,
                                                 VkQueue *queue) {
    struct device *device = device_of(handle);
    device->next.GetDeviceQueue(handle, family, index, queue);
    add_queue(device, *queue, family, index);
}

static VKAPI_ATTR void VKAPI_CALL GetDeviceQueue2(VkDevice handle, const VkDeviceQueueInfo2 *info,
                                                  VkQueue *queue) {
    struct device *device = device_of(handle);
    device->next.GetDeviceQueue2(handle, info, queue);
    add_queue(device, *queue, info->queueFamilyIndex, info->queueIndex);
}

const struct hook gt_layer_device_hooks[] = {
    HOOK(DestroyDevice), HOOK(GetDeviceQueue), HOOK(GetDeviceQueue2), {NULL, NULL}};
