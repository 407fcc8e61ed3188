// The layer's entry point, and how the loader finds its hooks.
#include "guest/probes/vulkan/layer.h"
#include "guest/recorder/config.h"
#include "shared/vulkan/manifest.h"

void *gt_layer_loader_link(const void *chain, VkStructureType type, VkLayerFunction function) {
    const VkLayerInstanceCreateInfo *link = find_in_chain(chain, type); // a device's begins alike
    while (link && link->function != function)
        link = find_in_chain(link->pNext, type);
    return (void *)link;
}

// The device extensions that the layer adds need this one on Vulkan 1.0. The loader itself supplies
// it where a driver does not. Returns a list to free, or NULL where `info` was left alone.
static const char **add_properties2(VkInstanceCreateInfo *info) {
    const char *wanted = VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (!strcmp(info->ppEnabledExtensionNames[i], wanted))
            return NULL;
    const char **names = calloc(info->enabledExtensionCount + 1, sizeof *names);
    if (!names)
        return NULL;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        names[i] = info->ppEnabledExtensionNames[i];
    names[info->enabledExtensionCount++] = wanted;
    info->ppEnabledExtensionNames = names;
    return names;
}

static enum runtime runtime_of(const char *engine) {
    if (engine && !strcmp(engine, "Dawn"))
        return RUNTIME_DAWN;
    return engine && !strcmp(engine, "wgpu-hal") ? RUNTIME_WGPU : RUNTIME_OTHER;
}

static bool owns_labels_of(const char *application) {
    return application && !strcmp(application, "ggml-vulkan") && getenv(GT_ENV_OWNS_GGML_NAMES);
}

static VKAPI_ATTR VkResult VKAPI_CALL CreateInstance(const VkInstanceCreateInfo *info,
                                                     const VkAllocationCallbacks *allocator,
                                                     VkInstance *handle) {
    VkLayerInstanceCreateInfo *link = gt_layer_loader_link(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    struct instance *instance = calloc(1, sizeof *instance);
    if (!instance)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    instance->next_find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const VkApplicationInfo *application = info->pApplicationInfo;
    instance->api_version = application ? application->apiVersion : 0;
    instance->runtime = runtime_of(application ? application->pEngineName : NULL);
    instance->owns_labels = application && owns_labels_of(application->pApplicationName);

    VkInstanceCreateInfo changed = *info;
    const char **names =
        instance->api_version < VK_API_VERSION_1_1 ? add_properties2(&changed) : NULL;
    VkResult result = ((PFN_vkCreateInstance)instance->next_find(NULL, "vkCreateInstance"))(
        &changed, allocator, handle);
    free(names);
    if (result != VK_SUCCESS) {
        free(instance);
        return result;
    }
    instance->handle = *handle;
#define LOAD(name) instance->next.name = (PFN_vk##name)instance->next_find(*handle, "vk" #name);
    GT_LAYER_INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
    gt_layer_insert(&instance->entry, OBJECT_INSTANCE, NULL, dispatch_key(*handle));
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL DestroyInstance(VkInstance handle,
                                                  const VkAllocationCallbacks *allocator) {
    struct instance *instance =
        handle ? gt_layer_remove(OBJECT_INSTANCE, NULL, dispatch_key(handle)) : NULL;
    if (instance)
        instance->next.DestroyInstance(handle, allocator);
    free(instance);
}

static PFN_vkVoidFunction find_hook(const struct hook *hook, const char *name) {
    for (; hook->name && !strncmp(name, "vk", 2); hook++) {
        size_t length = strlen(hook->name);
        if (!strncmp(name + 2, hook->name, length) &&
            (!name[2 + length] || !strcmp(name + 2 + length, "KHR") ||
             !strcmp(name + 2 + length, "EXT")))
            return hook->function;
    }
    return NULL;
}

// A function that does not exist below the layer must not seem to exist above it.
static PFN_vkVoidFunction hook_or_next(const char *name, PFN_vkVoidFunction next) {
    static const struct hook *const tables[] = {gt_layer_device_hooks,  gt_layer_pipeline_hooks,
                                                gt_layer_command_hooks, gt_layer_work_hooks,
                                                gt_layer_label_hooks,   gt_layer_submit_hooks,
                                                gt_layer_wait_hooks,    gt_layer_extension_hooks,
                                                gt_layer_memory_hooks,  NULL};
    for (const struct hook *const *table = tables; next && *table; table++) {
        PFN_vkVoidFunction hook = find_hook(*table, name);
        if (hook)
            return hook;
    }
    // Without a roofline, the program's descriptor calls go straight to the driver.
    if (!next || !gt_config.wants_roofline)
        return next;
    PFN_vkVoidFunction hook = find_hook(gt_layer_descriptor_hooks, name);
    hook = hook ? hook : find_hook(gt_layer_binding_hooks, name);
    return hook ? hook : next;
}

// A device offers an extension's command only where the program has enabled the extension.
static void note_if_unknown_dispatch(const char *name) {
    static const char *const verbs[] = {"Dispatch", "Launch", "Execute", "Submit"};
    bool is_command = !strncmp(name, "vkCmd", 5) || !strncmp(name, "vkQueue", 7);
    for (size_t i = 0; is_command && i < sizeof verbs / sizeof *verbs; i++)
        if (strstr(name, verbs[i]))
            gt_note(GT_NOTE_INCOMPLETE,
                    "the program has enabled %.100s, which is newer than this gputally; any work "
                    "that it runs is neither counted nor timed",
                    name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL GetDeviceProcAddr(VkDevice handle,
                                                                  const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)GetDeviceProcAddr;
    struct device *device = handle ? device_of(handle) : NULL;
    PFN_vkVoidFunction next = device ? device->next_find(handle, name) : NULL;
    PFN_vkVoidFunction found = hook_or_next(name, next);
    if (next && found == next)
        note_if_unknown_dispatch(name);
    return found;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL GetInstanceProcAddr(VkInstance handle,
                                                                    const char *name) {
    static const struct hook hooks[] = {
        HOOK(GetInstanceProcAddr),
        HOOK(GetDeviceProcAddr),
        HOOK(CreateInstance),
        HOOK(DestroyInstance),
        {"CreateDevice", (PFN_vkVoidFunction)gt_layer_create_device},
        {NULL, NULL}};
    PFN_vkVoidFunction hook = find_hook(hooks, name);
    if (hook)
        return hook;
    // Loaders look up the debug-utils functions here, even those that take a command buffer.
    struct instance *instance = handle ? instance_of(handle) : NULL;
    return instance ? hook_or_next(name, instance->next_find(handle, name)) : NULL;
}

GT_EXPORT VKAPI_ATTR VkResult VKAPI_CALL
gputally_vulkan_negotiate(VkNegotiateLayerInterface *interface);

VKAPI_ATTR VkResult VKAPI_CALL gputally_vulkan_negotiate(VkNegotiateLayerInterface *interface) {
    if (interface->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
