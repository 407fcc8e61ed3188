#include "guest/probes/vulkan/timing.h"

#include <unistd.h>

enum {
    HELPER_LIMIT = 256, // for one command buffer
    OVERDUE_NS = 5000000,
    FLUSH_LIMIT_NS = 2000000000,
    FLUSH_PAUSE_US = 200,
};

// What a readback slot holds until the GPU writes it.
static const uint64_t NOT_WRITTEN = UINT64_MAX;

// The devices that have had timed work. Take this lock before a device's.
static pthread_mutex_t watched_lock = PTHREAD_MUTEX_INITIALIZER;
static struct device *watched;
static _Atomic bool is_driver_gone;

static const struct block *readback_of(const struct execution *execution, uint32_t segment) {
    return execution->helper ? execution->readbacks[segment]
                             : execution->commands->segments.items[segment].readback;
}

// The GPU may write a timestamp in halves. So until it is known to be done, a half that still looks
// unwritten means "not yet".
static bool read_readback(const struct block *readback, uint32_t count, bool is_done,
                          uint64_t *ticks) {
    while (count--) {
        uint64_t value = ticks[count] = readback->results[count];
        if (is_done ? value == NOT_WRITTEN
                    : (uint32_t)value == UINT32_MAX || value >> 32 == UINT32_MAX)
            return false;
    }
    return true;
}

// Fills device->ticks, from the end, so that unfinished work shows at once.
static bool read_timestamps(struct device *device, const struct execution *execution,
                            bool is_done) {
    const struct commands *commands = execution->commands;
    if (!HAS_ROOM(&device->ticks, commands->segments.count * BLOCK_TIMESTAMPS))
        return false;
    for (uint32_t i = commands->segments.count; i--;) {
        const struct segment *segment = &commands->segments.items[i];
        const struct block *readback = readback_of(execution, i);
        uint64_t *ticks = device->ticks.items + (size_t)i * BLOCK_TIMESTAMPS;
        if (readback ? !read_readback(readback, segment->count, is_done, ticks)
                     : device->next.GetQueryPoolResults(
                           device->handle, segment->queries->pool, segment->queries->first_query,
                           segment->count, segment->count * sizeof *ticks, ticks, sizeof *ticks,
                           VK_QUERY_RESULT_64_BIT))
            return false;
    }
    return true;
}

static uint64_t timed_work_count(const struct commands *commands) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < commands->works.count; i++)
        count += commands->works.items[i].end_timestamp < LOST_TIMESTAMP;
    return count;
}

static void record_spans(struct device *device, const struct execution *execution) {
    const struct work *works = execution->commands->works.items;
    const uint64_t *ticks = device->ticks.items;
    uint32_t first = 0, end = execution->commands->works.count;
    while (first < end && works[first].end_timestamp >= LOST_TIMESTAMP)
        first++;
    while (first < end && works[end - 1].end_timestamp >= LOST_TIMESTAMP)
        end--;
    if (first == end)
        return;
    struct timebase base =
        gt_layer_timebase(device, execution->commands->family, ticks[works[first].start_timestamp],
                          ticks[works[end - 1].end_timestamp], execution->submit_ns, gt_now_ns());
    struct gt_rec_span span = {.correlation_id = execution->correlation_id};
    for (uint32_t i = first; i < end; i++) {
        if (works[i].end_timestamp >= LOST_TIMESTAMP)
            continue;
        span.position = execution->first_position + i;
        if (!gt_layer_place_span(&base, ticks[works[i].start_timestamp],
                                 ticks[works[i].end_timestamp], &span)) {
            gt_count_loss(GT_LOSS_BAD_TIMES, 1);
            continue;
        }
        double time_ns = (double)span.duration * (span.clock ? base.tick_ns : 1);
        if (works[i].weight_ns) {
            i += gt_layer_share_time(device, works + i, end - i, &span, time_ns) - 1;
            continue;
        }
        gt_emit(GT_REC_SPAN, &span, GT_FIELDS_THROUGH(struct gt_rec_span, clock));
        if (device->serialises_at_timestamps)
            gt_layer_update_typical_time(device, &works[i], time_ns);
    }
}

static void record_bound(const struct device *device, const struct execution *execution) {
    const struct commands *commands = execution->commands;
    uint64_t mask = UINT64_MAX >> (64 - commands->family->timestamp_bits);
    uint64_t first = device->ticks.items[commands->now.first_timestamp];
    uint64_t last = device->ticks.items[commands->now.last_timestamp];
    struct gt_rec_bound bound = execution->bound;
    bound.duration_ns = (uint64_t)((double)((last - first) & mask) * device->tick_ns);
    if (first && last && ((last - first) & mask) <= mask / 2)
        GT_EMIT(GT_REC_BOUND, &bound);
}

static void dequeue(struct execution *execution) {
    struct queue *queue = execution->queue;
    struct execution *before = NULL, **next = &queue->first;
    for (; *next != execution; next = &before->next_in_queue)
        before = *next;
    *next = execution->next_in_queue;
    if (queue->last == execution)
        queue->last = before;
    execution->queue = NULL;
    execution->finished_waits = queue->device->finished_waits;
    queue->device->pending_count--;
    gt_times_ticket_return(execution->ticket);
}

// Records an execution's spans and dequeues it. Returns false where its results are not ready; with
// `is_done` they are then counted as lost instead.
static bool finish(struct device *device, struct execution *execution, bool is_done) {
    bool is_read = read_timestamps(device, execution, is_done);
    if (!is_read && !is_done)
        return false;
    bool is_valid = is_read && !execution->is_invalid;
    if (is_valid && execution->bound.time_ns)
        record_bound(device, execution);
    else if (is_valid)
        record_spans(device, execution);
    else if (!execution->bound.time_ns)
        gt_count_loss(GT_LOSS_GPU_TIMES, timed_work_count(execution->commands));
    dequeue(execution);
    return true;
}

static void collect_locked(struct device *device, bool is_done) {
    for (struct queue *queue = device->queues; queue; queue = queue->next_of_device)
        while (queue->first && finish(device, queue->first, is_done))
            continue;
}

void gt_layer_collect_while_idle(struct device *device) {
    if (!atomic_load_explicit(&device->pending_count, memory_order_relaxed))
        return;
    GT_ENSURE_STACK(gt_layer_collect_while_idle, (device));
    pthread_mutex_lock(&device->lock);
    collect_locked(device, false);
    pthread_mutex_unlock(&device->lock);
}

void gt_layer_collect(struct device *device) {
    if (!atomic_load_explicit(&device->pending_count, memory_order_relaxed))
        return;
    uint64_t start_ns = gt_now_ns();
    gt_layer_collect_while_idle(device);
    atomic_store_explicit(&device->collected_ns, start_ns, memory_order_relaxed);
    gt_count_cost(GT_API_VULKAN, gt_now_ns() - start_ns);
}

void gt_layer_collect_if_overdue(struct device *device, uint64_t now_ns) {
    if (now_ns - atomic_load_explicit(&device->collected_ns, memory_order_relaxed) > OVERDUE_NS)
        gt_layer_collect(device);
}

// An exit from a signal handler may find the lock held by its own thread.
static bool lock_before(pthread_mutex_t *lock, uint64_t deadline_ns) {
    while (pthread_mutex_trylock(lock) != 0) {
        if (gt_now_ns() >= deadline_ns)
            return false;
        usleep(FLUSH_PAUSE_US);
    }
    return true;
}

// Returns whether times may still be due.
static bool collect_watched(bool gives_up, uint64_t deadline_ns) {
    if (is_driver_gone || !lock_before(&watched_lock, deadline_ns))
        return !is_driver_gone;
    bool is_pending = false;
    for (struct device *device = watched; device && !is_driver_gone;
         device = device->next_watched) {
        if (lock_before(&device->lock, deadline_ns)) {
            collect_locked(device, gives_up);
            pthread_mutex_unlock(&device->lock);
        } else if (gives_up && device->pending_count) {
            gt_count_loss(GT_LOSS_UNKNOWN_AMOUNT, 1);
        }
        is_pending |= device->pending_count != 0;
    }
    pthread_mutex_unlock(&watched_lock);
    return is_pending;
}

void gt_layer_flush(bool may_wait) {
    uint64_t deadline_ns = may_wait ? gt_now_ns() + FLUSH_LIMIT_NS : 0;
    while (collect_watched(false, deadline_ns) && gt_now_ns() < deadline_ns)
        usleep(FLUSH_PAUSE_US);
}

// Registered after the driver and the other layers were loaded, so it runs before they shut down.
static void flush_at_exit(void) {
    gt_layer_flush(true);
    collect_watched(true, gt_now_ns() + FLUSH_LIMIT_NS);
    is_driver_gone = true;
}

static void watch(struct device *device) {
    pthread_mutex_lock(&watched_lock);
    if (!device->is_watched) {
        device->next_watched = watched;
        watched = device;
        device->is_watched = true;
        atexit(flush_at_exit);
    }
    pthread_mutex_unlock(&watched_lock);
}

void gt_layer_results_close(struct device *device) {
    pthread_mutex_lock(&watched_lock);
    for (struct device **next = &watched; *next; next = &(*next)->next_watched)
        if (*next == device) {
            *next = device->next_watched;
            break;
        }
    pthread_mutex_unlock(&watched_lock);
    for (uint32_t i = 0; i < device->family_count; i++)
        if (device->families[i].helper_pool)
            device->next.DestroyCommandPool(device->handle, device->families[i].helper_pool, NULL);
    free(device->ticks.items);
}

void gt_layer_results_forked(void) {
    pthread_mutex_init(&watched_lock, NULL);
    watched = NULL;
}

static void free_execution(struct device *device, struct execution *execution) {
    const struct commands *commands = execution->commands;
    if (execution->helper)
        device->next.FreeCommandBuffers(device->handle, commands->family->helper_pool, 1,
                                        &execution->helper);
    for (uint32_t i = 0; is_simultaneous(commands) && i < commands->segments.count; i++)
        gt_layer_release_block(device, execution->readbacks[i]);
    free(execution);
}

static bool record_helper(struct device *device, struct execution *execution) {
    const struct commands *commands = execution->commands;
    struct family *family = commands->family;
    VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, 0,
                                         (uint32_t)(family - device->families)};
    VkCommandPool pool = family->helper_pool;
    if (!device->adopt ||
        (!pool && device->next.CreateCommandPool(device->handle, &pool_info, NULL, &pool)))
        return false;
    family->helper_pool = pool;
    VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                              pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    // Its timestamps can arrive, and it can be used again, just before it has formally completed.
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    if (device->next.AllocateCommandBuffers(device->handle, &allocation, &execution->helper) ||
        device->adopt(device->handle, execution->helper) ||
        device->next.BeginCommandBuffer(execution->helper, &begin))
        return false;
    for (uint32_t i = 0; i < commands->segments.count; i++) {
        const struct segment *segment = &commands->segments.items[i];
        if (!(execution->readbacks[i] = gt_layer_acquire_block(device, true)))
            return false;
        gt_layer_record_copy(device, execution->helper, segment->queries, 0, segment->count,
                             execution->readbacks[i]);
    }
    return !device->next.EndCommandBuffer(execution->helper);
}

static struct execution *add_execution(struct device *device, struct commands *commands) {
    size_t readback_count = is_simultaneous(commands) ? commands->segments.count : 0;
    struct execution *execution =
        calloc(1, sizeof *execution + readback_count * sizeof(struct block *));
    if (!execution)
        return NULL;
    execution->commands = commands;
    if (readback_count && !record_helper(device, execution)) {
        free_execution(device, execution);
        return NULL;
    }
    execution->next_of_commands = commands->executions;
    return commands->executions = execution;
}

// Invalidates the command buffer's unfinished executions on other queues. Returns whether there
// were any.
static bool invalidate_others(struct device *device, const struct commands *commands,
                              const struct queue *queue) {
    bool is_shared = false;
    for (struct execution *other = commands->executions; other; other = other->next_of_commands)
        if (other->queue && other->queue != queue && !finish(device, other, false))
            is_shared = other->is_invalid = true;
    return is_shared;
}

// A helper is best used again only after the program has waited: validation cannot know that the
// layer saw its copy arrive, and would call the next copy a hazard.
static struct execution *execution_with_helper(struct device *device, struct commands *commands) {
    struct execution *idle = NULL;
    uint32_t count = 0;
    if (commands->now.is_suspended)
        return NULL;
    for (struct execution *next = commands->executions; next; next = next->next_of_commands) {
        if (!next->queue && next->finished_waits != device->finished_waits)
            return next;
        idle = next->queue ? idle : next;
        count++;
    }
    return count < HELPER_LIMIT ? add_execution(device, commands) : idle;
}

static void clear_timestamps(const struct device *device, const struct commands *commands,
                             const struct execution *execution) {
    for (uint32_t i = 0; i < commands->segments.count; i++) {
        const struct segment *segment = &commands->segments.items[i];
        const struct block *readback = execution ? readback_of(execution, i) : segment->readback;
        for (uint32_t timestamp = 0; readback && timestamp < segment->count; timestamp++)
            readback->results[timestamp] = NOT_WRITTEN;
        if (!readback)
            device->next.ResetQueryPool(device->handle, segment->queries->pool,
                                        segment->queries->first_query, segment->count);
    }
}

bool gt_layer_expect(struct commands *commands, struct queue *queue, uint64_t correlation_id,
                     const struct gt_rec_bound *bound, uint64_t first_position,
                     VkCommandBuffer *helper) {
    struct device *device = commands->device;
    if (correlation_id && !device->is_watched)
        watch(device);
    pthread_mutex_lock(&device->lock);
    struct execution *execution = commands->executions;
    bool is_shared = false;
    if (is_simultaneous(commands)) {
        is_shared = invalidate_others(device, commands, queue);
        execution = correlation_id && helper ? execution_with_helper(device, commands) : NULL;
    } else {
        if (execution && execution->queue) // it may be submitted again only once it is done
            finish(device, execution, true);
        execution = !correlation_id ? NULL
                    : execution     ? execution
                                    : add_execution(device, commands);
    }
    if (execution || !is_simultaneous(commands))
        clear_timestamps(device, commands, execution);
    if (execution) {
        execution->queue = queue;
        execution->correlation_id = correlation_id;
        execution->first_position = first_position;
        execution->submit_ns = bound ? bound->time_ns : gt_now_ns();
        execution->bound = bound ? *bound : (struct gt_rec_bound){0};
        execution->is_invalid = is_shared;
        execution->next_in_queue = NULL;
        *(queue->last ? &queue->last->next_in_queue : &queue->first) = execution;
        queue->last = execution;
        device->pending_count++;
        execution->ticket = gt_times_ticket_take();
        if (helper)
            *helper = execution->helper;
    } else if (correlation_id && !bound) {
        gt_count_loss(GT_LOSS_GPU_TIMES, timed_work_count(commands));
    }
    pthread_mutex_unlock(&device->lock);
    return execution;
}

void gt_layer_cancel(struct queue *queue, uint64_t correlation_id) {
    pthread_mutex_lock(&queue->device->lock);
    while (queue->last && queue->last->correlation_id == correlation_id)
        dequeue(queue->last);
    pthread_mutex_unlock(&queue->device->lock);
}

void gt_layer_retire(struct commands *commands) {
    struct device *device = commands->device;
    pthread_mutex_lock(&device->lock);
    for (struct execution *execution; (execution = commands->executions);) {
        commands->executions = execution->next_of_commands;
        if (execution->queue)
            finish(device, execution, true);
        free_execution(device, execution);
    }
    for (uint32_t i = 0; i < commands->segments.count; i++) {
        const struct segment *segment = &commands->segments.items[i];
        gt_layer_release_block(device, segment->is_borrowed ? segment->readback : segment->queries);
    }
    commands->segments.count = 0;
    pthread_mutex_unlock(&device->lock);
}
