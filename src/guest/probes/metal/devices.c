// Devices, and the ids of devices and queues.
#include "guest/probes/common/table.h"
#include "guest/probes/metal/gputrace.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/indirect.h"
#include "guest/probes/metal/objects.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table ids;
static _Atomic id first_device;

static uint32_t id_of(id object, bool *is_new) {
    pthread_mutex_lock(&lock);
    uint32_t number = gt_handle_id(&ids, (uintptr_t)object, gt_new_id, is_new);
    pthread_mutex_unlock(&lock);
    return number;
}

uint32_t gt_metal_text_id(id object, enum gt_selector getter) {
    void *pool = gt_objc_pool_begin();
    uint32_t text = gt_string(gt_objc_text((id)gt_objc_send(object, getter, (uintptr_t[3]){0})));
    gt_objc_pool_end(pool);
    return text;
}

uint32_t gt_metal_device_id(id device) {
    bool is_new;
    uint32_t number = id_of(device, &is_new);
    if (is_new) {
        struct gt_rec_device record = {
            .id = number, .api = GT_API_METAL, .name = gt_metal_text_id(device, GT_SEL_NAME)};
        GT_DEFINE(GT_REC_DEVICE, &record);
    }
    return number;
}

uint32_t gt_metal_queue_id(id queue) {
    static _Atomic unsigned queue_count;
    bool is_new;
    uint32_t number = id_of(queue, &is_new);
    if (is_new) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "queue %u", ++queue_count);
        uint32_t label = gt_metal_text_id(queue, GT_SEL_LABEL);
        struct gt_rec_queue record = {number, gt_metal_device_id(GT_GET(queue, DEVICE)),
                                      label ? label : gt_string(numbered)};
        GT_DEFINE(GT_REC_QUEUE, &record);
    }
    return number;
}

// A new queue may have the address of one that is gone.
static id fresh(id queue) {
    pthread_mutex_lock(&lock);
    gt_handle_remove(&ids, (uintptr_t)queue);
    pthread_mutex_unlock(&lock);
    return queue;
}

GT_METAL_HOOK_RETURNING(id, new_queue, NEW_QUEUE, REQUIRED, (), ()) {
    return gt_metal_queue_made(fresh(real(self, command)));
}

GT_METAL_HOOK_RETURNING(id, new_sized_queue, NEW_QUEUE_OF_SIZE, REQUIRED, (, uint64_t size),
                        (, size)) {
    return gt_metal_queue_made(fresh(real(self, command, size)));
}

GT_METAL_HOOK_RETURNING(id, new_described_queue, NEW_QUEUE_DESCRIBED, OPTIONAL, (, id how),
                        (, how)) {
    return gt_metal_queue_made(fresh(real(self, command, how)));
}

GT_METAL_HOOK_RETURNING(id, new_queue_4, NEW_QUEUE_4, OPTIONAL, (), ()) {
    return gt_metal_queue_4_made(fresh(real(self, command)));
}

GT_METAL_HOOK_RETURNING(id, new_described_queue_4, NEW_QUEUE_4_DESCRIBED, OPTIONAL,
                        (, id how, id *error), (, how, error)) {
    return gt_metal_queue_4_made(fresh(real(self, command, how, error)));
}

GT_METAL_HOOK_RETURNING(id, new_buffer_4, NEW_BUFFER_4, OPTIONAL, (), ()) {
    return gt_metal_buffer_4_made(real(self, command));
}

GT_METAL_HOOK_RETURNING(id, new_event, NEW_EVENT, REQUIRED, (), ()) {
    return gt_metal_event_made(real(self, command));
}

GT_METAL_HOOK_RETURNING(id, open_event, NEW_EVENT_FROM_HANDLE, OPTIONAL, (, id handle),
                        (, handle)) {
    return gt_metal_event_made(real(self, command, handle));
}

id gt_metal_device_seen(id device) {
    static struct gt_metal_hook *const hooks[] = {
        &new_queue,    &new_sized_queue, &new_described_queue, &new_queue_4, &new_described_queue_4,
        &new_buffer_4, &new_event,       &open_event,          NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    if (!device)
        return device;
    gt_recorder_start();
    gt_metal_hook_class(&kind, device);
    gt_metal_watch_pipelines(device);
    gt_metal_watch_libraries(device);
    gt_metal_watch_memory(device);
    gt_metal_watch_indirect(device);
    id none = NULL;
    if (atomic_compare_exchange_strong(&first_device, &none, device))
        gt_metal_gputrace_device_ready();
    return device;
}

id gt_metal_first_device(void) {
    return first_device;
}
