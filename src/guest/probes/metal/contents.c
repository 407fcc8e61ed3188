#include "guest/probes/metal/contents.h"

#include "guest/probes/common/table.h"
#include "guest/probes/metal/encoder_times.h"
#include "guest/probes/metal/gputrace.h"
#include "guest/recorder/recorder.h"

#include <pthread.h>
#include <stdlib.h>

struct gt_metal_contents *_Atomic gt_metal_recent_contents[1 << GT_METAL_RECENT_BITS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table by_buffer, by_encoder;
static struct gt_metal_contents *spare;

static struct gt_metal_contents *find(const struct gt_handle_table *table, id object) {
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(table, (uintptr_t)object);
    struct gt_metal_contents *contents = entry ? entry->pointer : NULL;
    pthread_mutex_unlock(&lock);
    return contents;
}

struct gt_metal_contents *gt_metal_contents_of_buffer(id buffer) {
    return find(&by_buffer, buffer);
}

struct gt_metal_contents *gt_metal_contents_detach(id buffer) {
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(&by_buffer, (uintptr_t)buffer);
    struct gt_metal_contents *contents = entry ? entry->pointer : NULL;
    gt_handle_remove(&by_buffer, (uintptr_t)buffer);
    pthread_mutex_unlock(&lock);
    return contents;
}

void gt_metal_contents_recycle(struct gt_metal_contents *contents) {
    if (!contents)
        return;
    gt_metal_contents_close_encoder(contents);
    gt_metal_passes_release(&contents->passes);
    pthread_mutex_lock(&lock);
    contents->next_spare = spare;
    spare = contents;
    pthread_mutex_unlock(&lock);
}

void gt_metal_contents_end(id buffer) {
    gt_metal_contents_recycle(gt_metal_contents_detach(buffer));
}

struct gt_metal_contents *gt_metal_contents_begin(id buffer) {
    gt_metal_contents_end(buffer); // a Metal 4 buffer is begun again and again
    pthread_mutex_lock(&lock);
    if (!spare)
        spare = calloc(1, sizeof *spare);
    struct gt_handle_entry *entry = spare ? gt_handle_add(&by_buffer, (uintptr_t)buffer) : NULL;
    struct gt_metal_contents *contents = entry ? spare : NULL;
    if (contents) {
        entry->pointer = contents;
        spare = contents->next_spare;
    }
    pthread_mutex_unlock(&lock);
    if (contents) {
        contents->count = contents->unstored_count = contents->uncounted_count = 0;
        contents->group_depth = 0;
        contents->has_commands = contents->has_replay = false;
        contents->device = contents->last_event = NULL;
        contents->gputrace_number = gt_metal_gputrace_number();
    }
    return contents;
}

void gt_metal_contents_open_encoder(struct gt_metal_contents *contents, id encoder) {
    contents->kernel = 0;
    contents->has_commands = true;
    contents->encoder_first = contents->count;
    contents->has_encoder_uncounted = false;
    contents->shared_count = contents->binding_count = 0;
    contents->has_other_resources = false;
    contents->group_depth_outside_encoder = contents->group_depth;
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_add(&by_encoder, (uintptr_t)encoder);
    if (entry) {
        entry->pointer = contents;
        contents->encoder = encoder;
    }
    pthread_mutex_unlock(&lock);
    atomic_store_explicit(gt_metal_recent_slot(encoder), contents, memory_order_release);
}

void gt_metal_contents_close_encoder(struct gt_metal_contents *contents) {
    id encoder = atomic_exchange(&contents->encoder, NULL);
    contents->is_encoder_timed = contents->is_encoder_deferred = false;
    if (!encoder)
        return;
    contents->group_depth = contents->group_depth_outside_encoder;
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(&by_encoder, (uintptr_t)encoder);
    if (entry && entry->pointer == contents)
        gt_handle_remove(&by_encoder, (uintptr_t)encoder);
    pthread_mutex_unlock(&lock);
}

size_t gt_metal_contents_sole_dispatch(const struct gt_metal_contents *contents) {
    bool is_sole =
        contents->count == contents->encoder_first + 1 && !contents->has_encoder_uncounted;
    return is_sole ? contents->count : 0;
}

struct gt_metal_contents *gt_metal_contents_look_up(id encoder) {
    struct gt_metal_contents *contents = find(&by_encoder, encoder);
    if (contents)
        atomic_store_explicit(gt_metal_recent_slot(encoder), contents, memory_order_release);
    return contents;
}

void gt_metal_contents_push_group(struct gt_metal_contents *contents, id name) {
    void *pool = gt_objc_pool_begin();
    const char *text = gt_objc_text(name);
    if (!contents)
        gt_mark_step_at(text);
    else if (!contents->marker_depth || contents->marker_depth > contents->group_depth)
        contents->marker_depth = gt_mark_step_at(text) ? contents->group_depth + 1 : 0;
    if (contents && contents->group_depth++ < GT_METAL_GROUP_LIMIT)
        contents->groups[contents->group_depth - 1] = gt_string(text);
    gt_objc_pool_end(pool);
}

// An extra pop on an encoder does not close a group of its command buffer.
void gt_metal_contents_pop_group(struct gt_metal_contents *contents) {
    if (contents &&
        contents->group_depth > (contents->encoder ? contents->group_depth_outside_encoder : 0))
        contents->group_depth--;
}
