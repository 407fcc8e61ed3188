// Object names and labels, from VK_EXT_debug_utils and the older VK_EXT_debug_marker. The loader
// offers the first whatever the driver has, so there may be nothing below to pass a call to.
#include "guest/probes/vulkan/timing.h"
#include "guest/recorder/config.h"
#include "guest/recorder/file.h"
#include "guest/recorder/string_table.h"

static void name_queue(VkQueue handle, const char *name) {
    struct queue *queue = queue_of(handle);
    if (!queue || !name || !*name)
        return;
    queue->id = queue->id ? queue->id : gt_new_id();
    struct gt_rec_queue record = {queue->id, queue->device->id, gt_string(name)};
    GT_DEFINE(GT_REC_QUEUE, &record);
}

static void name_object(struct device *device, VkObjectType type, uint64_t object,
                        const char *name) {
    if (type == VK_OBJECT_TYPE_PIPELINE)
        gt_layer_name_pipeline(device, object, name);
    else if (type == VK_OBJECT_TYPE_SHADER_MODULE)
        gt_layer_name_module(device, object, name);
    else if (type == VK_OBJECT_TYPE_QUEUE)
        name_queue((VkQueue)(uintptr_t)object, name);
}

static VKAPI_ATTR VkResult VKAPI_CALL
SetDebugUtilsObjectNameEXT(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info) {
    struct device *device = device_of(handle);
    name_object(device, info->objectType, info->objectHandle, info->pObjectName);
    PFN_vkSetDebugUtilsObjectNameEXT next = device->next.SetDebugUtilsObjectNameEXT;
    return next ? next(handle, info) : VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL
DebugMarkerSetObjectNameEXT(VkDevice handle, const VkDebugMarkerObjectNameInfoEXT *info) {
    struct device *device = device_of(handle);
    // The two enums agree on the core types.
    name_object(device, (VkObjectType)info->objectType, info->object, info->pObjectName);
    PFN_vkDebugMarkerSetObjectNameEXT next = device->next.DebugMarkerSetObjectNameEXT;
    return next ? next(handle, info) : VK_SUCCESS;
}

// ---- In a command buffer, a label names work. A step marker takes effect at each submission. ----

static bool marks_step(struct commands *commands, const char *name) {
    struct contents *now = &commands->now;
    uint32_t step_name;
    if (now->marker_depth || !gt_is_step_marker(name, &step_name))
        return false;
    if (!now->step_mark_count++)
        now->step_name = step_name;
    return true;
}

static struct commands *insert_label(VkCommandBuffer handle, const char *name) {
    struct commands *commands = commands_of(handle);
    marks_step(commands, name);
    return commands;
}

// A program may label every dispatch, and the recorder's table costs three cache misses where this
// costs one. An entry is the upper half of the text's hash, and its id.
static uint32_t label_id(struct device *device, const char *name, size_t length) {
    // An id holds only in its generation of the file, once the recorder's table is full.
    uint64_t hash = gt_hash_bytes(name, length, gt_file_generation);
    uint64_t tag = hash & ~(uint64_t)UINT32_MAX;
    _Atomic uint64_t *entry = &device->recent_labels[hash % RECENT_LABEL_COUNT];
    uint64_t held = atomic_load_explicit(entry, memory_order_relaxed); // it guards no other data
    if (!held || (held ^ tag) >> 32)
        atomic_store_explicit(entry, held = tag | gt_transient_string(name), memory_order_relaxed);
    return (uint32_t)held;
}

// Not inlined, so that a hook saves no registers for it while nothing is timed.
__attribute__((noinline)) static void read_label(struct commands *commands, const char *name) {
    if (marks_step(commands, name))
        commands->now.marker_depth = commands->labels.depth + 1;
    size_t length = name && wants_timestamps(commands) ? strlen(name) : 0; // needed only for times
    const char *bracket = length && name[length - 1] == ')' ? strchr(name, '(') : NULL;
    commands->now.label_stem_hash = bracket && bracket > name && bracket[-1] == ' '
                                        ? (uint32_t)gt_hash_bytes(name, bracket - 1 - name, 0)
                                        : 0;
    push_label(&commands->labels, length ? label_id(commands->device, name, length) : 0);
}

static inline struct commands *begin_label(VkCommandBuffer handle, const char *name) {
    struct commands *commands = commands_of(handle);
    if (__builtin_expect(gt_config.step_marker || wants_timestamps(commands), 0)) {
        read_label(commands, name);
    } else {
        commands->now.label_stem_hash = 0;
        push_label(&commands->labels, 0);
    }
    return commands;
}

static inline struct commands *end_label(VkCommandBuffer handle) {
    struct commands *commands = commands_of(handle);
    commands->now.label_stem_hash = 0;
    if (commands->labels.depth == commands->now.marker_depth)
        commands->now.marker_depth = 0;
    if (commands->labels.depth)
        commands->labels.depth--;
    else
        commands->now.closed_labels++;
    return commands;
}

// ---- On a queue, a label is a range of the host's time ----

static struct device *begin_range(VkQueue handle, const char *name) {
    struct queue *queue = queue_of(handle);
    if (queue && queue->range_depth < LABEL_DEPTH_LIMIT)
        queue->ranges[queue->range_depth] =
            gt_range_start_within(name ? name : "", inner_range(queue));
    if (queue)
        queue->range_depth++;
    return device_of(handle);
}

static struct device *end_range(VkQueue handle) {
    struct queue *queue = queue_of(handle);
    if (queue && queue->range_depth && --queue->range_depth < LABEL_DEPTH_LIMIT)
        gt_range_stop(queue->ranges[queue->range_depth]);
    return device_of(handle);
}

static struct device *insert_mark(VkQueue handle, const char *name) {
    const struct queue *queue = queue_of(handle);
    if (!queue || !gt_range_is_in_step(inner_range(queue)))
        gt_mark_step_at(name);
    return device_of(handle);
}

#define LABEL(name, noting, parameters, arguments)                                                 \
    static VKAPI_ATTR void VKAPI_CALL name parameters {                                            \
        PFN_vk##name next = (noting)->next.name;                                                   \
        if (next)                                                                                  \
            next arguments;                                                                        \
    }

// clang-format off
LABEL(CmdBeginDebugUtilsLabelEXT, begin_label(handle, label->pLabelName)->device,
      (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), (handle, label))
LABEL(CmdInsertDebugUtilsLabelEXT, insert_label(handle, label->pLabelName)->device,
      (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), (handle, label))
LABEL(CmdEndDebugUtilsLabelEXT, end_label(handle)->device, (VkCommandBuffer handle), (handle))
LABEL(CmdDebugMarkerBeginEXT, begin_label(handle, marker->pMarkerName)->device,
      (VkCommandBuffer handle, const VkDebugMarkerMarkerInfoEXT *marker), (handle, marker))
LABEL(CmdDebugMarkerInsertEXT, insert_label(handle, marker->pMarkerName)->device,
      (VkCommandBuffer handle, const VkDebugMarkerMarkerInfoEXT *marker), (handle, marker))
LABEL(CmdDebugMarkerEndEXT, end_label(handle)->device, (VkCommandBuffer handle), (handle))
LABEL(QueueBeginDebugUtilsLabelEXT, begin_range(handle, label->pLabelName),
      (VkQueue handle, const VkDebugUtilsLabelEXT *label), (handle, label))
LABEL(QueueInsertDebugUtilsLabelEXT, insert_mark(handle, label->pLabelName),
      (VkQueue handle, const VkDebugUtilsLabelEXT *label), (handle, label))
LABEL(QueueEndDebugUtilsLabelEXT, end_range(handle), (VkQueue handle), (handle))

const struct hook gt_layer_label_hooks[] = {
    HOOK(SetDebugUtilsObjectNameEXT), HOOK(DebugMarkerSetObjectNameEXT),
    HOOK(CmdBeginDebugUtilsLabelEXT), HOOK(CmdInsertDebugUtilsLabelEXT),
    HOOK(CmdEndDebugUtilsLabelEXT), HOOK(CmdDebugMarkerBeginEXT), HOOK(CmdDebugMarkerInsertEXT),
    HOOK(CmdDebugMarkerEndEXT), HOOK(QueueBeginDebugUtilsLabelEXT),
    HOOK(QueueInsertDebugUtilsLabelEXT), HOOK(QueueEndDebugUtilsLabelEXT), {NULL, NULL}};
// clang-format on
