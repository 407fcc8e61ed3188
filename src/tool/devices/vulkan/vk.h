// Vulkan compute in a few calls, for the command's side, the examples and the tests. The loader is
// opened at run time. For anything more, call the functions in gt_vk or look one up with
// GT_VK_FIND.
//
// Functions that return int give 0, or a negative errno with the reason in `error`, which may be
// NULL. Each gt_vk_*_destroy accepts a zeroed or half-made object.
#pragma once

#include "tool/base/error.h"
#include "tool/devices/vulkan/functions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

enum { GT_VK_MAX_DEVICES = 32, GT_VK_MAX_QUEUES = 16, GT_VK_MAX_BUFFERS = 16 };

// ---- The instance and one device ----

// Zeroed, these ask for the best device with every core feature that it has but robust access.
struct gt_vk_options {
    const char *device;            // its number among gt_vk.devices, or a part of its name
    uint32_t api_version;          // 0: the newest that these headers know. With 1.0, no features.
    const char *const *extensions; // of the device, ending in NULL; each is enabled where present
    void *features;   // a chain of extension feature structs: filled in, and enabled as supported
    bool every_queue; // up to two queues of every family that can compute or copy
    const char *application, *engine; // the instance's names for them, or NULL
};

struct gt_vk_queue {
    VkQueue handle;
    uint32_t family, timestamp_bits;
    VkQueueFlags flags;
    VkCommandPool pool; // its command buffers can be reset one by one
};

struct gt_vk {
    void *loader;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    VkInstance instance;
    VkPhysicalDevice devices[GT_VK_MAX_DEVICES]; // best first: real GPUs before software
    uint32_t device_count;

    VkPhysicalDevice physical;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t api_version;               // the lower of the instance's and the device's
    VkPhysicalDeviceFeatures2 features; // those enabled; zeros where the version lacks the struct
    VkPhysicalDeviceVulkan11Features features11;
    VkPhysicalDeviceVulkan12Features features12;
    VkPhysicalDeviceVulkan13Features features13;

    VkDevice device;
    struct gt_vk_queue queues[GT_VK_MAX_QUEUES]; // the first computes; the calls below use it
    uint32_t queue_count;
    VkFence fence; // gt_vk_run's

#define GT_VK_MEMBER(name) PFN_vk##name name;
    GT_VK_INSTANCE_FUNCTIONS(GT_VK_MEMBER)
    GT_VK_DEVICE_FUNCTIONS(GT_VK_MEMBER)
#undef GT_VK_MEMBER
};

// Any other function of the device, or NULL: GT_VK_FIND(vk, vkQueueSubmit2)(queue, ...).
#define GT_VK_FIND(vk, name) ((PFN_##name)(vk)->GetDeviceProcAddr((vk)->device, #name))
#define GT_VK_FIND_IN_INSTANCE(vk, name)                                                           \
    ((PFN_##name)(vk)->GetInstanceProcAddr((vk)->instance, #name))

// `options` may be NULL. Gives -ENOENT with no loader and -ENODEV with no device, and on failure
// leaves nothing to close.
int gt_vk_open(struct gt_vk *vk, const struct gt_vk_options *options, struct gt_error *error);

// The same as far as `devices`, with no device chosen or made.
int gt_vk_open_instance(struct gt_vk *vk, const struct gt_vk_options *options,
                        struct gt_error *error);

// Does not wait: the device must be idle.
void gt_vk_close(struct gt_vk *vk);

bool gt_vk_has_extension(const struct gt_vk *vk, VkPhysicalDevice physical, const char *name);

// 0 for VK_SUCCESS; otherwise fails with "`what` failed: VK_ERROR_...".
int gt_vk_check(VkResult result, const char *what, struct gt_error *error);

// Does nothing where the instance lacks VK_EXT_debug_utils, or `name` is NULL.
void gt_vk_name(const struct gt_vk *vk, VkObjectType type, uint64_t handle, const char *name);

// ---- Buffers ----

enum gt_vk_place { GT_VK_ON_DEVICE, GT_VK_ON_HOST };

// For storage, uniforms, copies and indirect dispatch.
struct gt_vk_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    size_t size_bytes;
    size_t bound_bytes; // how much of it a kernel sees; 0 for all
    void *data;         // mapped and coherent for GT_VK_ON_HOST; otherwise NULL
};

int gt_vk_buffer_create(const struct gt_vk *vk, size_t size_bytes, enum gt_vk_place place,
                        struct gt_vk_buffer *buffer, struct gt_error *error);
void gt_vk_buffer_destroy(const struct gt_vk *vk, struct gt_vk_buffer *buffer);

// Each copies the buffer's first `size_bytes` through a host buffer of its own, and waits.
int gt_vk_upload(const struct gt_vk *vk, const struct gt_vk_buffer *to, const void *data,
                 size_t size_bytes, struct gt_error *error);
int gt_vk_download(const struct gt_vk *vk, const struct gt_vk_buffer *from, void *data,
                   size_t size_bytes, struct gt_error *error);

// ---- Pipelines ----

struct gt_vk_shader {
    const char *name; // the pipeline's debug name, or NULL
    const void *spirv;
    size_t spirv_bytes;
    uint32_t buffer_count;     // storage buffers at bindings 0, 1, ... of set 0
    uint32_t push_bytes;       // of push constants
    const uint32_t *constants; // specialisation constants 0, 1, ...
    uint32_t constant_count;
    uint32_t subgroup_size; // required where not 0, and then subgroups are full
    const char *entry;      // NULL for "main"
    VkPipelineCreateFlags flags;
    const char *module_name; // the shader module's debug name, or NULL
    uint32_t uniform_mask;   // a bit for each binding that is a uniform buffer instead
};

struct gt_vk_pipeline {
    VkPipeline handle;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool sets;
    uint32_t buffer_count, push_bytes, uniform_mask;
};

int gt_vk_pipeline_create(const struct gt_vk *vk, const struct gt_vk_shader *shader,
                          struct gt_vk_pipeline *pipeline, struct gt_error *error);
void gt_vk_pipeline_destroy(const struct gt_vk *vk, struct gt_vk_pipeline *pipeline);

// A set of the pipeline's `buffer_count` buffers. It lasts as long as the pipeline, which has room
// for 1024.
int gt_vk_bind_buffers(const struct gt_vk *vk, const struct gt_vk_pipeline *pipeline,
                       const struct gt_vk_buffer *buffers, VkDescriptorSet *set,
                       struct gt_error *error);

// ---- Commands ----

// Begins a primary command buffer, first allocating it where `*commands` is VK_NULL_HANDLE. It
// lasts until gt_vk_free or gt_vk_close.
int gt_vk_begin(const struct gt_vk *vk, VkCommandBufferUsageFlags usage, VkCommandBuffer *commands,
                struct gt_error *error);
int gt_vk_end(const struct gt_vk *vk, VkCommandBuffer commands, struct gt_error *error);
void gt_vk_free(const struct gt_vk *vk, VkCommandBuffer commands);

void gt_vk_bind(const struct gt_vk *vk, VkCommandBuffer commands,
                const struct gt_vk_pipeline *pipeline, VkDescriptorSet set, const void *push);

// Binds, then dispatches.
void gt_vk_dispatch(const struct gt_vk *vk, VkCommandBuffer commands,
                    const struct gt_vk_pipeline *pipeline, VkDescriptorSet set, const void *push,
                    uint32_t x, uint32_t y, uint32_t z);

// Later kernels, copies and the host see what earlier kernels and copies wrote.
void gt_vk_barrier(const struct gt_vk *vk, VkCommandBuffer commands);

void gt_vk_label_begin(const struct gt_vk *vk, VkCommandBuffer commands, const char *name);
void gt_vk_label_end(const struct gt_vk *vk, VkCommandBuffer commands);

// `fence` may be VK_NULL_HANDLE.
int gt_vk_submit(const struct gt_vk *vk, VkCommandBuffer commands, VkFence fence,
                 struct gt_error *error);

// Waits for a fence, and resets it.
int gt_vk_wait(const struct gt_vk *vk, VkFence fence, struct gt_error *error);

// Submits an ended command buffer and waits for it.
int gt_vk_run(const struct gt_vk *vk, VkCommandBuffer commands, struct gt_error *error);

// ---- Timestamps ----

struct gt_vk_timer {
    VkQueryPool pool;
    uint32_t count;
};

// Gives -ENOTSUP where the queue has no timestamps.
int gt_vk_timer_create(const struct gt_vk *vk, uint32_t count, struct gt_vk_timer *timer,
                       struct gt_error *error);
void gt_vk_timer_destroy(const struct gt_vk *vk, struct gt_vk_timer *timer);

// Record this before the timestamps, each time they run.
void gt_vk_timer_reset(const struct gt_vk *vk, VkCommandBuffer commands,
                       const struct gt_vk_timer *timer);

// Takes the time at which all earlier commands have finished. It does not hold back later ones.
void gt_vk_timer_write(const struct gt_vk *vk, VkCommandBuffer commands,
                       const struct gt_vk_timer *timer, uint32_t index);

// Waits for timestamps 0 to count - 1, and gives each as nanoseconds after the first.
int gt_vk_timer_read(const struct gt_vk *vk, const struct gt_vk_timer *timer, uint32_t count,
                     double *times_ns, struct gt_error *error);
