#include "guest/probes/vulkan/timing.h"

static bool is_read_by_host(const struct commands *commands) {
    return commands->device->reads_queries && !commands->is_secondary && !is_simultaneous(commands);
}

static bool has_timestamps(const struct commands *commands) {
    const struct family *family = commands->family;
    return family->timestamp_bits && !commands->is_protected &&
           (family->can_copy_queries || is_read_by_host(commands));
}

static bool can_write_timestamps(const struct commands *commands) {
    if (has_timestamps(commands))
        return true;
    static atomic_flag is_noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_noted))
        gt_note(GT_NOTE_NO_TIMES, "some Vulkan work is counted but not timed: it is protected, or "
                                  "runs on a device group or a queue with no usable timestamps");
    return false;
}

static bool open_segment(struct commands *commands) {
    struct device *device = commands->device;
    bool is_read = is_read_by_host(commands);
    bool is_copied = !is_read && !commands->is_secondary && !is_simultaneous(commands);
    pthread_mutex_lock(&device->lock);
    struct block *block =
        HAS_ROOM(&commands->segments, 1) ? gt_layer_acquire_block(device, is_copied) : NULL;
    pthread_mutex_unlock(&device->lock);
    if (!block)
        return false;
    commands->now.open_segment = commands->segments.count;
    commands->segments.items[commands->segments.count++] =
        (struct segment){.queries = block, .readback = is_copied ? block : NULL};
    if (!is_read)
        device->next.CmdResetQueryPool(commands->handle, block->pool, block->first_query,
                                       BLOCK_TIMESTAMPS);
    return true;
}

uint32_t gt_layer_reserve_timestamp(struct commands *commands) {
    struct contents *now = &commands->now;
    bool is_full = now->open_segment == NO_TIMESTAMP ||
                   commands->segments.items[now->open_segment].count == BLOCK_TIMESTAMPS;
    if (is_full && !open_segment(commands))
        return LOST_TIMESTAMP;
    return now->open_segment * BLOCK_TIMESTAMPS +
           commands->segments.items[now->open_segment].count++;
}

static uint32_t write_timestamp(struct commands *commands, uint32_t timestamp,
                                VkPipelineStageFlagBits stage) {
    if (timestamp >= LOST_TIMESTAMP)
        return timestamp;
    const struct block *queries = commands->segments.items[timestamp / BLOCK_TIMESTAMPS].queries;
    uint32_t slot = timestamp % BLOCK_TIMESTAMPS;
    bool samples_cost = slot == 1 && commands->now.times_work; // once a block
    uint64_t start_ns = samples_cost ? gt_now_ns() : 0;
    commands->device->next.CmdWriteTimestamp(commands->handle, stage, queries->pool,
                                             queries->first_query + slot);
    if (start_ns)
        commands->now.timestamp_cost_ns = gt_now_ns() - start_ns;
    return timestamp;
}

void gt_layer_write_late_timestamp(struct commands *commands) {
    write_timestamp(commands, commands->now.late_timestamp, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT);
    commands->now.late_timestamp = NO_TIMESTAMP;
}

static void isolate(const struct commands *commands) {
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    if (commands->device->isolates_work)
        commands->device->next.CmdPipelineBarrier(commands->handle, all, all, 0, 0, NULL, 0, NULL,
                                                  0, NULL);
}

// A timestamp must not be taken before earlier work has finished, or that work would be charged to
// whatever follows. Where the queue is drained already, the cheaper top-of-pipe stage is enough.
static uint32_t write_timestamp_now(struct commands *commands, bool is_drained) {
    gt_layer_write_late_timestamp(commands);
    return write_timestamp(commands, gt_layer_reserve_timestamp(commands),
                           is_drained && commands->device->stalls_front_end
                               ? VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT
                               : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
}

static uint32_t end_open_work(struct commands *commands, uint32_t end_timestamp) {
    struct contents *now = &commands->now;
    for (uint32_t i = now->open_work - now->joined_count; i <= now->open_work; i++)
        commands->works.items[i].end_timestamp = end_timestamp;
    now->open_work = NO_TIMESTAMP;
    now->joined_count = 0;
    return end_timestamp;
}

uint32_t gt_layer_end_timestamp(struct commands *commands) {
    return end_open_work(commands, write_timestamp_now(commands, commands->now.is_drained));
}

void gt_layer_start_timestamp(struct commands *commands, struct work *work) {
    struct contents *now = &commands->now;
    if (!can_write_timestamps(commands))
        return;
    if (!now->times_work)
        now->may_group = gt_layer_may_group(commands);
    now->times_work = true;
    if (now->may_group && now->open_work != NO_TIMESTAMP && !now->is_drained &&
        gt_layer_join_group(commands, work))
        return;
    uint32_t last_timestamp;
    work->starts_late = now->open_work != NO_TIMESTAMP && gt_layer_may_time_late(commands, work);
    if (work->starts_late) {
        for (uint32_t i = now->open_work - now->joined_count; i <= now->open_work; i++)
            commands->works.items[i].estimate |= GT_ESTIMATE_LATE;
        work->estimate = GT_ESTIMATE_LATE;
        last_timestamp = now->late_timestamp =
            end_open_work(commands, gt_layer_reserve_timestamp(commands));
    } else {
        last_timestamp = close_work(commands);
    }
    // The timestamp that ended the last command buffer has drained the queue.
    bool is_first = !commands->is_secondary && commands->works.count == 1;
    work->start_timestamp =
        last_timestamp < LOST_TIMESTAMP ? last_timestamp : write_timestamp_now(commands, is_first);
    if (work->start_timestamp == LOST_TIMESTAMP)
        work->end_timestamp = LOST_TIMESTAMP;
    if (is_first)
        now->first_timestamp = work->start_timestamp;
    isolate(commands);
}

void gt_layer_start_bound(struct commands *commands) {
    if (!commands->is_secondary && has_timestamps(commands))
        commands->now.first_timestamp = write_timestamp_now(commands, true);
}

void gt_layer_end_commands(struct commands *commands) {
    struct contents *now = &commands->now;
    close_work(commands);
    if (now->first_timestamp >= LOST_TIMESTAMP || now->is_suspended)
        return;
    now->last_timestamp = now->times_work
                              ? commands->works.items[commands->works.count - 1].end_timestamp
                              : write_timestamp_now(commands, false);
}

void gt_layer_record_copy(const struct device *device, VkCommandBuffer into,
                          const struct block *queries, uint32_t first, uint32_t count,
                          const struct block *readback) {
    device->next.CmdCopyQueryPoolResults(
        into, queries->pool, queries->first_query + first, count, readback->buffer,
        (readback->first_query + first) * sizeof(uint64_t), sizeof(uint64_t),
        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
}

static void copy_segment(const struct commands *commands, struct segment *segment) {
    if (segment->readback && segment->count > segment->copied_count)
        gt_layer_record_copy(commands->device, commands->handle, segment->queries,
                             segment->copied_count, segment->count - segment->copied_count,
                             segment->readback);
    segment->copied_count = segment->count;
}

void gt_layer_copy_timestamps(struct commands *commands) {
    for (uint32_t i = 0; i < commands->segments.count; i++)
        copy_segment(commands, &commands->segments.items[i]);
}

// A helper copies only at the end, by when a second run of a secondary has overwritten the first.
static void lose_earlier_execution(struct commands *commands, const struct commands *secondary,
                                   uint32_t work_count) {
    uint32_t first = commands->segments.count;
    while (first &&
           commands->segments.items[first - 1].queries != secondary->segments.items[0].queries)
        first--;
    if (!first--)
        return;
    for (struct work *work = commands->works.items; work < commands->works.items + work_count;
         work++)
        if (work->end_timestamp / BLOCK_TIMESTAMPS - first < secondary->segments.count)
            work->end_timestamp = LOST_TIMESTAMP;
}

static bool borrow_segments(struct commands *commands, const struct commands *secondary) {
    struct device *device = commands->device;
    // Nothing may come between the parts of a suspended render pass; and a secondary that runs
    // another would need readback blocks for each of its own segments.
    if (secondary->now.is_suspended || commands->is_secondary ||
        !HAS_ROOM(&commands->segments, secondary->segments.count))
        return false;
    for (uint32_t i = 0; i < secondary->segments.count; i++) {
        struct segment segment = {.queries = secondary->segments.items[i].queries,
                                  .count = secondary->segments.items[i].count,
                                  .is_borrowed = true};
        if (!is_simultaneous(commands)) {
            pthread_mutex_lock(&device->lock);
            segment.readback = gt_layer_acquire_block(device, true);
            pthread_mutex_unlock(&device->lock);
            if (!segment.readback)
                return false;
        }
        copy_segment(commands, &segment);
        commands->segments.items[commands->segments.count++] = segment;
    }
    return true;
}

void gt_layer_inherit_timestamps(struct commands *commands, const struct commands *secondary,
                                 uint32_t first_work) {
    if (!secondary->segments.count)
        return;
    if (is_simultaneous(commands))
        lose_earlier_execution(commands, secondary, first_work);
    uint32_t offset = commands->segments.count * BLOCK_TIMESTAMPS;
    bool is_wanted = wants_timestamps(commands),
         is_taken = is_wanted && borrow_segments(commands, secondary);
    commands->now.times_work |= is_wanted;
    for (uint32_t i = first_work; i < commands->works.count; i++) {
        struct work *work = &commands->works.items[i];
        if (work->end_timestamp >= LOST_TIMESTAMP)
            continue;
        work->start_timestamp += offset;
        work->end_timestamp = is_taken    ? work->end_timestamp + offset
                              : is_wanted ? LOST_TIMESTAMP
                                          : NO_TIMESTAMP;
    }
}
