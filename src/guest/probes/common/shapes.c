#include "guest/probes/common/shapes.h"

#include "guest/probes/common/table.h"
#include "guest/recorder/recorder.h"

#include <pthread.h>

// Definitions are kept for good, and a server's grids vary without end.
enum { SHAPE_LIMIT = 8192, NODE_LIMIT = 65536 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table by_id; // `id` is the name, `flags` the device, `number` the module
static struct gt_handle_table by_shape, by_node; // keyed as shape_cache is
static struct gt_id_cache shape_cache;

void gt_define_shaped_kernel(const struct gt_rec_kernel *record) {
    GT_DEFINE(GT_REC_KERNEL, record);
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_add(&by_id, record->id);
    if (entry)
        *entry = (struct gt_handle_entry){.key = record->id,
                                          .number = record->module,
                                          .id = (uint32_t)record->name,
                                          .flags = (uint32_t)record->device};
    pthread_mutex_unlock(&lock);
}

__attribute__((cold, noinline)) static uint32_t
learn_shape(uint64_t key, uint32_t kernel, const struct gt_rec_shape *shape, uint32_t stack) {
    struct gt_handle_table *table = stack ? &by_node : &by_shape;
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_find(table, key);
    const struct gt_handle_entry *base =
        !entry && kernel && table->count < (stack ? NODE_LIMIT : SHAPE_LIMIT)
            ? gt_handle_find(&by_id, kernel)
            : NULL;
    if (base && (entry = gt_handle_add(table, key))) {
        // The name, device and module are for readers that know nothing of a base.
        struct gt_rec_kernel record = {.id = entry->id = gt_new_id(),
                                       .name = base->id,
                                       .device = base->flags,
                                       .module = base->number,
                                       .base = kernel,
                                       .shape = *shape,
                                       .stack = stack};
        GT_DEFINE(GT_REC_KERNEL, &record);
    }
    uint32_t id = entry ? entry->id : 0;
    if (id && !stack)
        gt_id_cache_put(&shape_cache, key, id);
    pthread_mutex_unlock(&lock);
    return id;
}

uint32_t gt_kernel_in_shape(uint32_t kernel, const struct gt_rec_shape *shape, uint32_t stack) {
    uint64_t key = gt_shape_key(kernel, shape, stack);
    uint32_t id = gt_id_cache_get(&shape_cache, key);
    return id ? id : learn_shape(key, kernel, shape, stack);
}
