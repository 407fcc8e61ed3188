#include "tool/base/memory.h"
#include "tool/devices/choice.h"
#include "tool/devices/vulkan/vk.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SANITIZE_ADDRESS__
#include <link.h>
#include <stdio.h>
#endif

#ifdef __APPLE__
#define LOADER_NAME "libvulkan.1.dylib"
#define LOADER_PACKAGE "Homebrew's vulkan-loader, and put its folder in DYLD_LIBRARY_PATH"
#else
#define LOADER_NAME "libvulkan.so.1"
#define LOADER_PACKAGE "libvulkan1"
#endif

enum { MAX_EXTENSIONS = 64, MAX_FAMILIES = 16, QUEUES_PER_FAMILY = 2 };

int gt_vk_check(VkResult result, const char *what, struct gt_error *error) {
    static const char *const errors[] = {"OUT_OF_HOST_MEMORY",
                                         "OUT_OF_DEVICE_MEMORY",
                                         "INITIALIZATION_FAILED",
                                         "DEVICE_LOST",
                                         "MEMORY_MAP_FAILED",
                                         "LAYER_NOT_PRESENT",
                                         "EXTENSION_NOT_PRESENT",
                                         "FEATURE_NOT_PRESENT",
                                         "INCOMPATIBLE_DRIVER",
                                         "TOO_MANY_OBJECTS",
                                         "FORMAT_NOT_SUPPORTED",
                                         "FRAGMENTED_POOL",
                                         "UNKNOWN"};
    if (result == VK_SUCCESS)
        return 0;
    if (result < 0 && -result <= (int)GT_COUNT_OF(errors))
        return gt_fail(error, result >= VK_ERROR_OUT_OF_DEVICE_MEMORY ? ENOMEM : EIO,
                       "%s failed: VK_ERROR_%s", what, errors[-result - 1]);
    return gt_fail(error, EIO, "%s failed: VkResult %d", what, (int)result);
}

static bool lists(const VkExtensionProperties *extensions, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(extensions[i].extensionName, name))
            return true;
    return false;
}

bool gt_vk_has_extension(const struct gt_vk *vk, VkPhysicalDevice physical, const char *name) {
    uint32_t count = 0;
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    VkExtensionProperties *extensions = gt_alloc(count + 1, sizeof *extensions);
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, extensions);
    bool found = lists(extensions, count, name);
    free(extensions);
    return found;
}

void gt_vk_name(const struct gt_vk *vk, VkObjectType type, uint64_t handle, const char *name) {
    VkDebugUtilsObjectNameInfoEXT info = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL,
                                          type, handle, name};
    if (name && vk->SetDebugUtilsObjectNameEXT)
        vk->SetDebugUtilsObjectNameEXT(vk->device, &info);
}

static int create_instance(struct gt_vk *vk, const struct gt_vk_options *options,
                           struct gt_error *error) {
    VkExtensionProperties present[MAX_EXTENSIONS];
    uint32_t present_count = MAX_EXTENSIONS;
    if (GT_VK_FIND_IN_INSTANCE(vk, vkEnumerateInstanceExtensionProperties)(NULL, &present_count,
                                                                           present) < 0)
        present_count = 0;
    const char *extensions[2];
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = options->application,
                                     .pEngineName = options->engine, .apiVersion = vk->api_version};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application,
                                 .ppEnabledExtensionNames = extensions};
    if (lists(present, present_count, VK_EXT_DEBUG_UTILS_EXTENSION_NAME))
        extensions[info.enabledExtensionCount++] = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
#ifdef __APPLE__ // MoltenVK is listed only for programs that ask
    if (lists(present, present_count, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
        extensions[info.enabledExtensionCount++] = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    }
#endif
    VkInstance instance;
    VkResult result = GT_VK_FIND_IN_INSTANCE(vk, vkCreateInstance)(&info, NULL, &instance);
    if (result == VK_SUCCESS)
        vk->instance = instance;
    return result == VK_ERROR_INCOMPATIBLE_DRIVER ? 0
                                                  : gt_vk_check(result, "vkCreateInstance", error);
}

static int rank_of(const struct gt_vk *vk, VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties;
    vk->GetPhysicalDeviceProperties(physical, &properties);
    return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                                         : 1;
}

static void list_devices(struct gt_vk *vk) {
#define LOAD(name) vk->name = GT_VK_FIND_IN_INSTANCE(vk, vk##name);
    GT_VK_INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
    VkPhysicalDevice found[GT_VK_MAX_DEVICES];
    uint32_t count = GT_VK_MAX_DEVICES;
    if (vk->EnumeratePhysicalDevices(vk->instance, &count, found) < 0)
        return;
    for (int rank = 0; rank < 3; rank++)
        for (uint32_t i = 0; i < count; i++)
            if (rank_of(vk, found[i]) == rank)
                vk->devices[vk->device_count++] = found[i];
}

int gt_vk_open_instance(struct gt_vk *vk, const struct gt_vk_options *options,
                        struct gt_error *error) {
    *vk = (struct gt_vk){.api_version =
                             options->api_version ? options->api_version : VK_API_VERSION_1_3};
    vk->loader = dlopen(LOADER_NAME, RTLD_NOW | RTLD_LOCAL);
    if (vk->loader)
        *(void **)&vk->GetInstanceProcAddr = dlsym(vk->loader, "vkGetInstanceProcAddr");
    int status = vk->GetInstanceProcAddr
                     ? create_instance(vk, options, error)
                     : gt_fail(error, ENOENT,
                               "no Vulkan loader (" LOADER_NAME ") found; install " LOADER_PACKAGE);
    if (vk->GetInstanceProcAddr && vk->instance)
        list_devices(vk);
    if (!status && !vk->device_count)
        status = gt_fail(error, ENODEV,
                         "no Vulkan device found; install your GPU's Vulkan driver, or "
                         "mesa-vulkan-drivers to run on the CPU");
    if (status)
        gt_vk_close(vk);
    return status;
}

static int choose_device(struct gt_vk *vk, const char *wanted, struct gt_error *error) {
    enum gt_device_fit best = GT_DEVICE_UNFIT;
    for (uint32_t i = 0; i < vk->device_count; i++) {
        vk->GetPhysicalDeviceProperties(vk->devices[i], &vk->properties);
        enum gt_device_fit fit = gt_device_fit(wanted, i, vk->properties.deviceName);
        if (fit > best) {
            best = fit;
            vk->physical = vk->devices[i];
        }
    }
    if (!best)
        return gt_fail(error, ENODEV, "no Vulkan device matches '%s'; `gputally doctor` lists them",
                       wanted);
    vk->GetPhysicalDeviceProperties(vk->physical, &vk->properties);
    vk->api_version = GT_MIN(vk->api_version, vk->properties.apiVersion);
    vk->GetPhysicalDeviceMemoryProperties(vk->physical, &vk->memory);
    return 0;
}

// Returns the chain to create the device with.
static void *find_features(struct gt_vk *vk, void *chain) {
    if (vk->api_version < VK_API_VERSION_1_1)
        return NULL;
    if (vk->api_version >= VK_API_VERSION_1_3) {
        vk->features13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
        vk->features13.pNext = chain;
        chain = &vk->features13;
    }
    if (vk->api_version >= VK_API_VERSION_1_2) {
        vk->features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
        vk->features12.pNext = chain;
        vk->features11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
        vk->features11.pNext = &vk->features12;
        chain = &vk->features11;
    }
    vk->features.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    vk->features.pNext = chain;
    vk->GetPhysicalDeviceFeatures2(vk->physical, &vk->features);
    // These slow kernels down, or serve only capture tools.
    vk->features.features.robustBufferAccess = vk->features13.robustImageAccess = VK_FALSE;
    vk->features12.bufferDeviceAddressCaptureReplay = VK_FALSE;
    vk->features11.protectedMemory = VK_FALSE;
    return &vk->features;
}

// Fills in vk->queues but for their handles. Returns how many families they come from.
static uint32_t choose_queues(struct gt_vk *vk, bool every_queue, VkDeviceQueueCreateInfo *infos) {
    static const float priorities[QUEUES_PER_FAMILY] = {1, 1};
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t family_count = MAX_FAMILIES, first = 0, info_count = 0;
    vk->GetPhysicalDeviceQueueFamilyProperties(vk->physical, &family_count, families);
    while (first < family_count && !(families[first].queueFlags & VK_QUEUE_COMPUTE_BIT))
        first++;
    for (uint32_t i = 0; first < family_count && i < (every_queue ? family_count : 1); i++) {
        uint32_t family = (first + i) % family_count;
        const VkQueueFamilyProperties *found = &families[family];
        uint32_t count = every_queue ? GT_MIN(found->queueCount, QUEUES_PER_FAMILY) : 1;
        if (!(found->queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT)) ||
            vk->queue_count + count > GT_VK_MAX_QUEUES)
            continue;
        infos[info_count++] = (VkDeviceQueueCreateInfo){
            VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, family, count, priorities};
        while (count--)
            vk->queues[vk->queue_count++] =
                (struct gt_vk_queue){.family = family,
                                     .timestamp_bits = found->timestampValidBits,
                                     .flags = found->queueFlags};
    }
    return info_count;
}

static int open_queues(struct gt_vk *vk, struct gt_error *error) {
    for (uint32_t i = 0, index = 0; i < vk->queue_count; i++) {
        struct gt_vk_queue *queue = &vk->queues[i];
        index = i && queue[-1].family == queue->family ? index + 1 : 0;
        vk->GetDeviceQueue(vk->device, queue->family, index, &queue->handle);
        VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                        VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                        queue->family};
        VkResult result = vk->CreateCommandPool(vk->device, &info, NULL, &queue->pool);
        if (result != VK_SUCCESS)
            return gt_vk_check(result, "vkCreateCommandPool", error);
    }
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    return gt_vk_check(vk->CreateFence(vk->device, &info, NULL, &vk->fence), "vkCreateFence",
                       error);
}

static int create_device(struct gt_vk *vk, const struct gt_vk_options *options,
                         struct gt_error *error) {
    VkDeviceQueueCreateInfo queues[MAX_FAMILIES];
    const char *extensions[MAX_EXTENSIONS + 1];
    VkDeviceCreateInfo info = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, find_features(vk, options->features),
        .queueCreateInfoCount = choose_queues(vk, options->every_queue, queues),
        .pQueueCreateInfos = queues, .ppEnabledExtensionNames = extensions};
    if (!vk->queue_count)
        return gt_fail(error, ENODEV, "%s has no compute queue", vk->properties.deviceName);
    for (const char *const *name = options->extensions; name && *name; name++)
        if (info.enabledExtensionCount < MAX_EXTENSIONS &&
            gt_vk_has_extension(vk, vk->physical, *name))
            extensions[info.enabledExtensionCount++] = *name;
    if (gt_vk_has_extension(vk, vk->physical, "VK_KHR_portability_subset")) // then required
        extensions[info.enabledExtensionCount++] = "VK_KHR_portability_subset";

    VkDevice device;
    VkResult result = vk->CreateDevice(vk->physical, &info, NULL, &device);
    if (result != VK_SUCCESS)
        return gt_vk_check(result, "vkCreateDevice", error);
    vk->device = device;
#define LOAD(name) vk->name = GT_VK_FIND(vk, vk##name);
    GT_VK_DEVICE_FUNCTIONS(LOAD)
#undef LOAD
    return open_queues(vk, error);
}

int gt_vk_open(struct gt_vk *vk, const struct gt_vk_options *options, struct gt_error *error) {
    static const struct gt_vk_options defaults;
    options = options ? options : &defaults;
    int status = gt_vk_open_instance(vk, options, error);
    if (!status)
        status = choose_device(vk, options->device, error);
    if (!status)
        status = create_device(vk, options, error);
    if (status)
        gt_vk_close(vk);
    return status;
}

#ifdef __SANITIZE_ADDRESS__
static int collect_path(struct dl_phdr_info *library, size_t size, void *paths) {
    (void)size;
    return fprintf(paths, "%s%c", library->dlpi_name, 0) < 0;
}

// What a driver or layer keeps in its globals looks leaked once the loader has unloaded it.
static void keep_libraries_loaded(void) {
    char *paths = NULL;
    size_t size_bytes = 0;
    FILE *stream = open_memstream(&paths, &size_bytes);
    if (!stream)
        return;
    dl_iterate_phdr(collect_path, stream);
    fclose(stream);
    for (const char *path = paths; path < paths + size_bytes; path += strlen(path) + 1)
        dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    free(paths);
}
#else
static void keep_libraries_loaded(void) {}
#endif

void gt_vk_close(struct gt_vk *vk) {
    keep_libraries_loaded();
    if (vk->device) {
        for (uint32_t i = 0; i < vk->queue_count; i++)
            vk->DestroyCommandPool(vk->device, vk->queues[i].pool, NULL);
        vk->DestroyFence(vk->device, vk->fence, NULL);
        vk->DestroyDevice(vk->device, NULL);
    }
    if (vk->instance)
        vk->DestroyInstance(vk->instance, NULL);
    if (vk->loader)
        dlclose(vk->loader);
    *vk = (struct gt_vk){0};
}
