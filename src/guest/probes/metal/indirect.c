#include "guest/probes/metal/indirect.h"

#include "guest/probes/common/table.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/objects.h"

#include <pthread.h>
#include <stdlib.h>

struct item {
    struct gt_metal_size grid, block;
    uint32_t kernel;
    bool is_dispatch;
    uint32_t shared_bytes[GT_METAL_SHARED_LIMIT];
};

struct list {
    uint64_t count;
    bool inherits_pipeline;
    struct item items[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table by_buffer;  // its list, until the GPU may write it
static struct gt_handle_table by_command; // its buffer, with its index as the id

// With the lock held. NULL where the range is not known.
static struct list *list_of(id commands, struct gt_metal_range range) {
    const struct gt_handle_entry *entry =
        commands ? gt_handle_find(&by_buffer, (uintptr_t)commands) : NULL;
    struct list *list = entry ? entry->pointer : NULL;
    return list && range.location <= list->count && range.length <= list->count - range.location
               ? list
               : NULL;
}

static void forget_buffer(id commands) {
    pthread_mutex_lock(&lock);
    struct list *list = list_of(commands, (struct gt_metal_range){0});
    if (list)
        gt_handle_remove(&by_buffer, (uintptr_t)commands);
    pthread_mutex_unlock(&lock);
    free(list);
}

// ---- Commands ----

// Takes the lock, and gives the command's item, or one that nothing reads.
static struct item *lock_item(id command) {
    static struct item unread;
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(&by_command, (uintptr_t)command);
    struct list *list =
        entry ? list_of(entry->pointer, (struct gt_metal_range){entry->id, 1}) : NULL;
    return list ? &list->items[entry->id] : &unread;
}

static void write_dispatch(id command, struct gt_metal_size grid, struct gt_metal_size block) {
    struct item *item = lock_item(command);
    item->grid = grid;
    item->block = block;
    item->is_dispatch = true;
    pthread_mutex_unlock(&lock);
}

GT_METAL_HOOK(set_pipeline, SET_PIPELINE, DETAIL, (, id pipeline), (, pipeline)) {
    real(self, command, pipeline);
    uint32_t kernel = gt_metal_kernel_id(pipeline);
    lock_item(self)->kernel = kernel;
    pthread_mutex_unlock(&lock);
}

GT_METAL_HOOK(set_shared, SET_SHARED_BYTES, DETAIL, (, uint64_t size_bytes, uint64_t index),
              (, size_bytes, index)) {
    real(self, command, size_bytes, index);
    if (index >= GT_METAL_SHARED_LIMIT)
        return;
    lock_item(self)->shared_bytes[index] = (uint32_t)size_bytes;
    pthread_mutex_unlock(&lock);
}

GT_METAL_HOOK(groups, CONCURRENT_GROUPS, DETAIL,
              (, struct gt_metal_size grid, struct gt_metal_size block), (, grid, block)) {
    real(self, command, grid, block);
    write_dispatch(self, grid, block);
}

GT_METAL_HOOK(threads, CONCURRENT_THREADS, DETAIL,
              (, struct gt_metal_size all, struct gt_metal_size block), (, all, block)) {
    real(self, command, all, block);
    write_dispatch(self, gt_metal_grid_for(&all, &block), block);
}

GT_METAL_HOOK(reset, RESET, DETAIL, (), ()) {
    real(self, command);
    *lock_item(self) = (struct item){0};
    pthread_mutex_unlock(&lock);
}

static void forget_command(id command) {
    pthread_mutex_lock(&lock);
    gt_handle_remove(&by_command, (uintptr_t)command);
    pthread_mutex_unlock(&lock);
}

GT_METAL_DEALLOC_HOOK(command_dealloc, forget_command)

// ---- Buffers ----

GT_METAL_HOOK_RETURNING(id, command_at, COMMAND_AT, DETAIL, (, uint64_t index), (, index)) {
    static struct gt_metal_hook *const hooks[] = {
        &set_pipeline, &set_shared, &groups, &threads, &reset, &command_dealloc, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    id made = gt_metal_hook_class(&kind, real(self, command, index));
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = made ? gt_handle_add(&by_command, (uintptr_t)made) : NULL;
    if (entry) {
        entry->pointer = self;
        entry->id = (uint32_t)index;
    }
    pthread_mutex_unlock(&lock);
    if (!entry || kind.has_gaps)
        forget_buffer(self);
    return made;
}

GT_METAL_HOOK(reset_range, RESET_RANGE, DETAIL, (, struct gt_metal_range range), (, range)) {
    real(self, command, range);
    pthread_mutex_lock(&lock);
    struct list *list = list_of(self, range);
    for (uint64_t i = 0; list && i < range.length; i++)
        list->items[range.location + i] = (struct item){0};
    pthread_mutex_unlock(&lock);
}

// A kernel that is given this can write the buffer.
GT_METAL_HOOK_RETURNING(uint64_t, resource_id, RESOURCE_ID, DETAIL, (), ()) {
    forget_buffer(self);
    return real(self, command);
}

GT_METAL_DEALLOC_HOOK(buffer_dealloc, forget_buffer)

GT_METAL_HOOK_RETURNING(id, new_buffer, NEW_INDIRECT, DETAIL,
                        (, id how, uint64_t count, uint64_t options), (, how, count, options)) {
    static struct gt_metal_hook *const hooks[] = {&command_at, &reset_range, &resource_id,
                                                  &buffer_dealloc, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    id commands = gt_metal_hook_class(&kind, real(self, command, how, count, options));
    if (!commands || kind.has_gaps || count > UINT32_MAX)
        return commands;
    struct list *list = calloc(1, sizeof *list + count * sizeof *list->items);
    if (!list)
        return commands;
    list->count = count;
    list->inherits_pipeline = GT_IS_YES(GT_SEND(how, INHERITS_PIPELINE, 0));
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_add(&by_buffer, (uintptr_t)commands);
    if (entry)
        entry->pointer = list;
    else
        free(list);
    pthread_mutex_unlock(&lock);
    return commands;
}

void gt_metal_watch_indirect(id device) {
    static struct gt_metal_hook *const hooks[] = {&new_buffer, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    gt_metal_hook_class(&kind, device);
}

// ---- What the GPU rewrites, at a time that the host does not know ----

#define REWRITE_HOOK(name, selector)                                                               \
    GT_METAL_HOOK(name, selector, DETAIL, (, id commands, struct gt_metal_range range),            \
                  (, commands, range)) {                                                           \
        real(self, command, commands, range);                                                      \
        forget_buffer(commands);                                                                   \
    }
REWRITE_HOOK(reset_later, RESET_COMMANDS)
REWRITE_HOOK(optimize, OPTIMIZE_COMMANDS)

GT_METAL_HOOK(copy, COPY_COMMANDS, DETAIL,
              (, id from, struct gt_metal_range range, id to, uint64_t index),
              (, from, range, to, index)) {
    real(self, command, from, range, to, index);
    forget_buffer(to);
}

id gt_metal_watch_rewrites(id encoder) {
    static struct gt_metal_hook *const hooks[] = {&reset_later, &optimize, &copy, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    return gt_metal_hook_class(&kind, encoder);
}

// ---- Reading ----

// A command that the host left empty may be one for a kernel to fill.
bool gt_metal_indirect_is_known(id commands, struct gt_metal_range range) {
    pthread_mutex_lock(&lock);
    const struct list *list = list_of(commands, range);
    bool is_known = list;
    for (uint64_t i = 0; is_known && i < range.length; i++) {
        const struct item *item = &list->items[range.location + i];
        is_known = item->is_dispatch && (item->kernel || list->inherits_pipeline);
    }
    pthread_mutex_unlock(&lock);
    return is_known;
}

struct gt_metal_dispatch gt_metal_indirect_dispatch(id commands, uint64_t index) {
    struct gt_metal_dispatch dispatch = {0};
    pthread_mutex_lock(&lock);
    const struct list *list = list_of(commands, (struct gt_metal_range){index, 1});
    if (list) {
        const struct item *item = &list->items[index];
        dispatch = gt_metal_dispatch_of(&item->grid, &item->block);
        dispatch.kernel = list->inherits_pipeline ? 0 : item->kernel;
        for (size_t i = 0; i < GT_METAL_SHARED_LIMIT; i++)
            dispatch.shared_bytes += item->shared_bytes[i];
    }
    pthread_mutex_unlock(&lock);
    return dispatch;
}
