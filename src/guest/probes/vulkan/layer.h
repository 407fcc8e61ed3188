// The layer's view of the program's Vulkan objects.
//
// Recording a command buffer builds a list of its work. Submitting it writes that list to the
// trace. timing.h adds the GPU times.
#pragma once

#include "guest/probes/vulkan/extensions.h"
#include "guest/probes/vulkan/functions.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/spare_stack.h"
#include "shared/base/hash.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

// Programs and drivers may be newer than the headers.
#ifndef VK_EXT_shader_object
VK_DEFINE_NON_DISPATCHABLE_HANDLE(VkShaderEXT)
typedef void(VKAPI_PTR *PFN_vkCmdBindShadersEXT)(VkCommandBuffer, uint32_t,
                                                 const VkShaderStageFlagBits *,
                                                 const VkShaderEXT *);
#endif

// ---- Hooks ----

struct hook {
    const char *name; // without "vk"; it also serves KHR and EXT aliases. NULL ends a table.
    PFN_vkVoidFunction function;
};

// A table's entry for the function called `name` in this file, checked against Vulkan's prototype.
#define HOOK(name)                                                                                 \
    { #name, (PFN_vkVoidFunction)(1 ? (name) : (PFN_vk##name)0) }

extern const struct hook gt_layer_device_hooks[], gt_layer_pipeline_hooks[],
    gt_layer_command_hooks[], gt_layer_work_hooks[], gt_layer_extension_hooks[],
    gt_layer_label_hooks[], gt_layer_submit_hooks[], gt_layer_wait_hooks[], gt_layer_memory_hooks[],
    gt_layer_descriptor_hooks[], gt_layer_binding_hooks[];

// The string id of a literal.
#define NAME_ID(text)                                                                              \
    __extension__({                                                                                \
        static _Atomic uint32_t cached_id;                                                         \
        gt_literal(&cached_id, text);                                                              \
    })

static inline const void *find_in_chain(const void *chain, VkStructureType type) {
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

// ---- Growable arrays, which report a lack of memory rather than exit ----

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        uint32_t count, capacity;                                                                  \
    }

bool gt_layer_grow(void *items_address, uint32_t *capacity, size_t needed, size_t item_size);

#define HAS_ROOM(array, extra)                                                                     \
    ((size_t)(array)->count + (extra) <= (array)->capacity ||                                      \
     gt_layer_grow(&(array)->items, &(array)->capacity, (size_t)(array)->count + (extra),          \
                   sizeof *(array)->items))

// ---- The table of objects. Each object's struct begins with its entry. ----

enum object_kind {
    OBJECT_INSTANCE, // this and the next are keyed by the loader's dispatch table
    OBJECT_DEVICE,
    OBJECT_QUEUE,
    OBJECT_POOL,
    OBJECT_COMMANDS,
    OBJECT_MODULE,
    OBJECT_PIPELINE,
    OBJECT_SPARE_KERNEL, // a destroyed pipeline's kernel id, keyed by its code and name
    OBJECT_SEEN_FENCE,
    OBJECT_SEEN_SEMAPHORE,
    OBJECT_TIMELINE,
    OBJECT_BUFFER, // this and the rest are kept only for a roofline; see descriptors.h
    OBJECT_SET_LAYOUT,
    OBJECT_PIPELINE_LAYOUT,
    OBJECT_SET_POOL,
    OBJECT_SET,
    OBJECT_TEMPLATE,
};

struct entry {
    struct entry *next;
    uint64_t handle;
    const void *owner; // the device, where handles are unique only within one; or NULL
    enum object_kind kind;
};

void gt_layer_insert(struct entry *entry, enum object_kind kind, const void *owner,
                     uint64_t handle);
void *gt_layer_find(enum object_kind kind, const void *owner, uint64_t handle);
void *gt_layer_remove(enum object_kind kind, const void *owner, uint64_t handle);

// For an object that another thread may destroy. The caller unlocks `*lock`, even after NULL.
void *gt_layer_find_locked(enum object_kind kind, const void *owner, uint64_t handle,
                           pthread_mutex_t **lock);

// Removes every object that `owner` has, and hands each to `release`.
void gt_layer_remove_owned(const void *owner, void (*release)(struct entry *));
void gt_layer_table_forked(void);

// An instance shares this with its physical devices, and a device with its queues and command
// buffers.
static inline uint64_t dispatch_key(const void *handle) {
    return *(const uintptr_t *)handle;
}

// ---- Instances, devices and queues ----

#define FUNCTION_MEMBER(name) PFN_vk##name name;

// Expands a TAKES_ macro of extensions.h into two arguments.
#define WITH_SIGNATURE(macro, ...) macro(__VA_ARGS__)
#define POINTER_MEMBER(name, parameters, arguments)                                                \
    void(VKAPI_PTR * name) parameters; /* NOLINT(bugprone-macro-parentheses): a declaration */
#define EXTENSION_MEMBER(name, treatment, widths)                                                  \
    WITH_SIGNATURE(POINTER_MEMBER, name, TAKES_##widths)

// Those whose polls have rules of their own; see webgpu.c.
enum runtime { RUNTIME_OTHER, RUNTIME_DAWN, RUNTIME_WGPU };

struct instance {
    struct entry entry;
    VkInstance handle;
    uint32_t api_version;
    enum runtime runtime;
    bool owns_labels; // the program makes them only because the launcher asked
    PFN_vkGetInstanceProcAddr next_find;
    struct {
        GT_LAYER_INSTANCE_FUNCTIONS(FUNCTION_MEMBER)
    } next;
};

enum { LABEL_DEPTH_LIMIT = 32 };

struct labels {
    uint32_t depth; // may pass the limit, and then the deeper ones are not kept
    uint32_t names[LABEL_DEPTH_LIMIT];
};

static inline void push_label(struct labels *labels, uint32_t name) {
    if (labels->depth < LABEL_DEPTH_LIMIT)
        labels->names[labels->depth] = name;
    labels->depth++;
}

// The innermost label once `closed` of them have ended, or 0.
static inline uint32_t inner_label(const struct labels *labels, uint32_t closed) {
    uint32_t depth = labels->depth > closed ? labels->depth - closed : 0;
    return depth ? labels->names[(depth < LABEL_DEPTH_LIMIT ? depth : LABEL_DEPTH_LIMIT) - 1] : 0;
}

// Something that a submission makes ready, and that the host can ask about.
enum signal_kind { SIGNAL_NONE, SIGNAL_FENCE, SIGNAL_SEMAPHORE, SIGNAL_EVENT, SIGNAL_QUERY };

struct signal {
    enum signal_kind kind;
    uint64_t handle;
    uint64_t value; // of a timeline semaphore; or a query's index
};

struct family {
    uint32_t timestamp_bits; // 0 where its work cannot be timed
    bool can_copy_queries;   // and reset them; a queue that only transfers cannot
    struct clock *clock;
    VkCommandPool helper_pool;
};

struct queue {
    struct entry entry;
    struct device *device;
    struct queue *next_of_device;
    uint32_t family, index;
    uint32_t id;                    // 0 until its first use
    struct execution *first, *last; // whose times are still to come; under the device's lock
    struct labels open_labels;      // begun in command buffers that were submitted earlier
    uint32_t range_depth;
    uint64_t ranges[LABEL_DEPTH_LIMIT];
};

// The id of the innermost range that is open on a queue; or 0.
static inline uint64_t inner_range(const struct queue *queue) {
    uint32_t depth =
        queue->range_depth < LABEL_DEPTH_LIMIT ? queue->range_depth : LABEL_DEPTH_LIMIT;
    return depth ? queue->ranges[depth - 1] : 0;
}

enum { TYPICAL_TIME_COUNT = 4096, RECENT_LABEL_COUNT = 4096 };

struct typical_time { // see groups.c
    _Atomic uint64_t tagged_ns;
    struct time_range {
        uint32_t least_ns, most_ns;
    } range; // under the device's lock
};

// A piece with a late timestamp has it at one end or at both.
enum late_ends { LATE_START = 1, LATE_END = 2, LATE_BOTH = LATE_START | LATE_END };

struct late_timestamps {                                             // see late.c
    uint32_t error_scores[LATE_BOTH + 1], backoff_count, good_count; // under the device's lock
    _Atomic uint64_t resumes_at; // a value of timed_buffer_count; it guards no other data
};

struct device {
    struct entry entry;
    VkDevice handle;
    uint32_t id;
    struct {
        GT_LAYER_DEVICE_FUNCTIONS(FUNCTION_MEMBER)
        GT_LAYER_DEBUG_FUNCTIONS(FUNCTION_MEMBER)
        GT_LAYER_EXTENSION_COMMANDS(EXTENSION_MEMBER)
        GT_LAYER_BINDING_COMMANDS(EXTENSION_MEMBER)
    } next;
    PFN_vkGetDeviceProcAddr next_find;
    PFN_vkSetDeviceLoaderData adopt; // makes a command buffer of the layer's own dispatchable

    VkPhysicalDeviceMemoryProperties memory;
    bool has_unified_memory;
    double tick_ns;
    bool has_statistics, has_calibration, has_host_domain, isolates_work;
    enum runtime runtime;
    _Atomic bool has_event_loop;   // relaxed: only a hint to take the lock
    bool serialises_at_timestamps; // as NVIDIA's GPUs do; see groups.c
    // A barrier, or a bottom-of-pipe timestamp, stalls the GPU's front end and so all later
    // commands. Vulkan does not promise that; with NVIDIA's own driver it is so, and a top-of-pipe
    // timestamp costs a third as much.
    bool stalls_front_end;
    bool reads_queries; // the host may reset and read queries itself, and that never blocks
    // Goes up when a pipeline is renamed or destroyed. Relaxed: the program orders either before a
    // use.
    _Atomic uint64_t pipeline_changes;
    struct typical_time typical_times[TYPICAL_TIME_COUNT];
    _Atomic uint64_t timed_buffer_count;                // see groups.c
    _Atomic uint64_t recent_labels[RECENT_LABEL_COUNT]; // see labels.c
    struct late_timestamps late;
    uint32_t family_count;
    struct family *families;

    // Guards what follows, the queues' executions, the clocks, the helper pools, and pipelines'
    // names. It is never held across a call that can wait for the GPU.
    pthread_mutex_t lock;
    uint32_t unknown_kernel;
    struct signal latest_signal; // kept only for Dawn and wgpu
    struct queue *queues;
    struct query_chunk *chunks;
    struct block *free_blocks;
    struct clock *clocks;
    ARRAY(uint64_t) ticks;           // of the execution that is being read
    _Atomic uint32_t pending_count;  // of executions; read without the lock only as a hint
    _Atomic uint64_t collected_ns;   // likewise
    _Atomic uint32_t finished_waits; // relaxed: only ever compared with an earlier value
    _Atomic bool is_watched; // by results.c, which sets it and `next_watched` under its own lock
    struct device *next_watched;
};

static inline struct device *device_of(const void *handle) {
    return gt_layer_find(OBJECT_DEVICE, NULL, dispatch_key(handle));
}

static inline struct instance *instance_of(const void *handle) {
    return gt_layer_find(OBJECT_INSTANCE, NULL, dispatch_key(handle));
}

// NULL only where memory ran out when the program asked for the queue.
static inline struct queue *queue_of(VkQueue handle) {
    return gt_layer_find(OBJECT_QUEUE, NULL, (uintptr_t)handle);
}

// The loader's link of the given kind in a create-info chain, which a layer may change.
void *gt_layer_loader_link(const void *chain, VkStructureType type, VkLayerFunction function);

VKAPI_ATTR VkResult VKAPI_CALL gt_layer_create_device(VkPhysicalDevice physical,
                                                      const VkDeviceCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDevice *handle);

// Defines the queue in the trace at its first use, so that idle queues stay out of it.
uint32_t gt_layer_queue_id(struct queue *queue);

// ---- Pipelines ----

struct kernel {
    uint32_t id, block[3];
    uint32_t name_hash;
};

// The kernel that a compute pipeline runs, or one called "unknown pipeline".
struct kernel gt_layer_kernel_of(struct device *device, VkPipeline handle);
void gt_layer_name_pipeline(struct device *device, uint64_t handle, const char *name);
void gt_layer_name_module(struct device *device, uint64_t handle, const char *name);
void gt_layer_release_shader_object(struct entry *entry);
void gt_layer_record_statistics(const struct device *device, VkPipeline handle, uint32_t kernel);

// ---- Command buffers ----

enum {
    NO_TIMESTAMP = INT32_MAX,
    LOST_TIMESTAMP = NO_TIMESTAMP - 1, // one was needed, but no query slot was left
};

struct work {
    uint32_t subject, label, stack; // as in gt_rec_work
    uint32_t start_timestamp, end_timestamp;
    uint8_t kind, estimate;
    bool starts_late;       // see late.c
    uint16_t closed_labels; // how many labels from earlier command buffers have ended
    uint16_t weight_ns;     // its typical time, where it may be grouped or timed late; otherwise 0
    uint32_t grid[3], block[3];
    uint64_t size_bytes, bound_bytes; // as in gt_rec_work
};

// What a command buffer holds, and forgets when it is reset.
struct contents {
    VkCommandBufferUsageFlags usage;
    VkPipeline bound;
    struct kernel kernel; // of `bound`, once it has been dispatched
    uint32_t dispatch_count, step_mark_count;
    uint32_t step_name;            // that of its first step marker
    uint32_t marker_depth;         // of the open label that marks a step; or 0
    const char *uncounted_command; // one that runs kernels which the list lacks; or NULL
    bool is_uncounted;             // it holds work that the list lacks
    uint32_t closed_labels;
    uint32_t label_stem_hash; // of the inner label, where it reads "STEM (...)"; otherwise 0
    struct signal last_event, last_query;
    uint32_t open_work;    // index of the work that has no end timestamp yet; or NO_TIMESTAMP
    bool is_drained;       // a barrier waits for the open work
    uint32_t joined_count; // how many works before the open one are in its group
    bool may_group;
    bool will_stall_front_end;  // a timestamp follows the open work; see late.c
    uint32_t late_timestamp;    // reserved and still to be written; or NO_TIMESTAMP
    uint32_t open_segment;      // index of the one being filled; NO_TIMESTAMP before the first
    uint64_t timestamp_cost_ns; // host time to record one
    uint32_t open_pass;         // index among the works; NO_TIMESTAMP outside a render pass
    bool times_work;            // it has timestamps for pieces of work
    uint32_t first_timestamp, last_timestamp; // around all its work; or NO_TIMESTAMP
    bool is_suspended; // nothing may be added until a render pass has resumed and ended
};

struct commands {
    struct entry entry;
    _Atomic uintptr_t recent_key; // the handle, or 0 once it is freed
    VkCommandBuffer handle;
    struct device *device;
    struct family *family;
    struct pool *pool;
    struct commands *previous_in_pool, *next_in_pool;
    bool is_secondary, is_protected;

    // Submit calls that are still reading it. The GPU may finish, and another thread may reset the
    // command buffer, before the driver's submit has returned to the layer.
    _Atomic uint32_t readers;

    struct contents now;
    struct labels labels;
    ARRAY(struct work) works;
    ARRAY(struct segment) segments;
    struct execution *executions;
    struct bindings *bindings; // NULL until it binds a descriptor for a roofline
};

static inline uint32_t quick_hash(uint64_t handle) {
    return (uint32_t)(handle * 0x9e3779b97f4a7c15U >> 48);
}

enum { RECENT_COMMANDS_COUNT = 256 };
extern struct commands *_Atomic gt_layer_recent_commands[RECENT_COMMANDS_COUNT];

static inline struct commands *_Atomic *recent_slot_of(VkCommandBuffer handle) {
    return &gt_layer_recent_commands[quick_hash((uintptr_t)handle) % RECENT_COMMANDS_COUNT];
}

// Looks in the table, and fills the recent slot.
__attribute__((cold)) struct commands *gt_layer_find_commands(VkCommandBuffer handle);

// Every command starts here, so it takes no lock where it can. The acquire pairs with the release
// in gt_layer_find_commands, for a thread that reads the key of a struct which is not its own.
static inline struct commands *commands_of(VkCommandBuffer handle) {
    struct commands *commands = atomic_load_explicit(recent_slot_of(handle), memory_order_acquire);
    if (commands &&
        atomic_load_explicit(&commands->recent_key, memory_order_relaxed) == (uintptr_t)handle)
        return commands;
    return gt_layer_find_commands(handle);
}

struct kernel gt_layer_bound_kernel(struct commands *commands);
void gt_layer_commands_forked(void);
void gt_layer_release_pool(struct entry *entry);

// ---- Descriptors ----

// What the next dispatch can reach, or 0 where that is unknown. It needs `commands->bindings`.
uint64_t gt_layer_bound_bytes(const struct commands *commands);
void gt_layer_forget_bindings(struct commands *commands);
void gt_layer_release_descriptor_object(struct entry *entry);

// ---- Waits ----

// Tell this thread's polls what it submitted last: first the submission, then each signal.
void gt_layer_submitted(uint32_t queue, bool has_work);
void gt_layer_will_signal(struct device *device, struct signal signal);

// Call before a submission that will signal a timeline semaphore: an event loop may see the value
// before the submit returns.
void gt_layer_expect_value(struct queue *queue, VkSemaphore semaphore, uint64_t value,
                           bool has_dispatches);
void gt_layer_release_timeline(struct entry *entry);

// Counts a spin on older work, whose end shows only when the thread makes another call.
// Hold no lock.
void gt_layer_end_spin(void);
void gt_layer_drop_busy_spin(void);
void gt_layer_waits_forked(void);
