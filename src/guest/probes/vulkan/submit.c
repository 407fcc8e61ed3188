// A submission is one call in the trace, followed by the work of all its command buffers.
#include "guest/probes/vulkan/timing.h"
#include "guest/recorder/events.h"

enum { INLINE_PARTS = 16 };

// Keeps the layer's correlation ids apart from those of the other probes in the process.
static const uint64_t CORRELATION_TAG = (uint64_t)GT_API_VULKAN << 56;

struct part {
    struct commands *commands;
    bool may_have_helper;
    VkCommandBuffer helper; // to be submitted straight after it
};

struct submission {
    struct queue *queue;
    struct part *parts, inline_parts[INLINE_PARTS];
    uint32_t part_count, helper_count;
    uint64_t dispatch_count;
    struct gt_rec_call call;
    bool is_timing;
    uint64_t entry_ns, correlation_id;
};

// Returns false where the layer lacks the memory to follow this submission.
static bool open_submission(struct submission *submission, VkQueue handle, size_t part_count,
                            uint32_t name) {
    gt_layer_end_spin();
    submission->queue = queue_of(handle);
    submission->part_count = submission->helper_count = 0;
    submission->dispatch_count = 0;
    submission->call = (struct gt_rec_call){.name = name, .kind = GT_CALL_COMMIT};
    submission->parts = !submission->queue           ? NULL
                        : part_count <= INLINE_PARTS ? submission->inline_parts
                                                     : calloc(part_count, sizeof(struct part));
    if (!submission->parts)
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
    return submission->parts;
}

static void add_part(struct submission *submission, VkCommandBuffer handle, bool may_have_helper) {
    struct commands *commands = commands_of(handle);
    // Relaxed: the driver's submit orders it before anything that could lead to a reset.
    atomic_fetch_add_explicit(&commands->readers, 1, memory_order_relaxed);
    submission->dispatch_count += commands->now.dispatch_count;
    submission->parts[submission->part_count++] = (struct part){commands, may_have_helper, NULL};
}

// One call cannot be split between steps, so it marks at most one.
static void mark_step(const struct submission *submission) {
    if (gt_range_is_in_step(inner_range(submission->queue)))
        return;
    uint64_t mark_count = 0;
    uint32_t step_name = 0;
    for (uint32_t i = 0; i < submission->part_count; i++) {
        const struct contents *contents = &submission->parts[i].commands->now;
        step_name = mark_count ? step_name : contents->step_name;
        mark_count += contents->step_mark_count;
    }
    if (mark_count > 1)
        gt_note(GT_NOTE_INFO, "a Vulkan submission holds several step markers and counts as one "
                              "step; submit each step by itself to tell them apart");
    if (mark_count)
        gt_mark_step_in_submit(step_name);
}

static bool can_be_bounded(const struct submission *submission) {
    for (uint32_t i = 0; i < submission->part_count; i++) {
        const struct commands *commands = submission->parts[i].commands;
        if (commands->now.is_uncounted ||
            (commands->works.count && commands->now.last_timestamp >= LOST_TIMESTAMP))
            return false;
    }
    return true;
}

static void prepare(struct submission *submission) {
    static _Atomic uint64_t last_correlation_id; // relaxed: ids need only differ
    struct gt_rec_call *call = &submission->call;
    mark_step(submission);
    call->queue = gt_layer_queue_id(submission->queue);
    call->stack = gt_launch_stack();
    submission->is_timing = gt_wants(GT_WANT_TIMES);
    submission->entry_ns = submission->is_timing ? gt_now_ns() : 0;
    bool is_bounded = !submission->is_timing && gt_wants_bounds() && can_be_bounded(submission);
    struct gt_rec_bound bound = {.time_ns = is_bounded ? gt_now_ns() : 0,
                                 .queue = call->queue,
                                 .commit_count = 1,
                                 .is_exact = true};
    uint64_t position = 1;
    submission->correlation_id = 0;
    for (struct part *part = submission->parts; part < submission->parts + submission->part_count;
         position += part++->commands->works.count) {
        if (!part->commands->segments.count)
            continue;
        bool is_wanted = is_bounded ? part->commands->works.count != 0
                                    : submission->is_timing && part->commands->now.times_work;
        if (is_wanted && !submission->correlation_id)
            submission->correlation_id =
                CORRELATION_TAG |
                (atomic_fetch_add_explicit(&last_correlation_id, 1, memory_order_relaxed) + 1);
        if (gt_layer_expect(part->commands, submission->queue,
                            is_wanted ? submission->correlation_id : 0, is_bounded ? &bound : NULL,
                            position, part->may_have_helper ? &part->helper : NULL) &&
            !is_bounded) {
            call->flags |= GT_CALL_GPU_TIMED;
            call->correlation_id = submission->correlation_id;
        }
        bound.commit_count = 0;
        submission->helper_count += part->helper != NULL;
    }
    if (gt_wants(GT_WANT_RECORDS)) {
        call->flags |= GT_CALL_HOST_TIMED;
        call->time_ns = gt_now_ns();
    }
}

static inline struct gt_rec_work record_of(const struct work *work, const struct labels *outer) {
    return (struct gt_rec_work){
        .subject = work->subject,
        .kind = work->kind,
        .label = work->label ? work->label : inner_label(outer, work->closed_labels),
        .size_bytes = work->size_bytes,
        .shape = {.grid = {work->grid[0], work->grid[1], work->grid[2]},
                  .block = {work->block[0], work->block[1], work->block[2]}},
        .estimate = work->estimate,
        .stack = work->stack,
        .bound_bytes = work->bound_bytes};
}

static void record_works(const struct submission *submission, const struct commands *commands) {
    const struct labels *outer = &submission->queue->open_labels;
    // Records of one length pack best, so all have this field where any may.
    bool has_estimates = submission->is_timing && commands->device->serialises_at_timestamps;
    struct gt_writer *writer = gt_writer_of_work();
    uint64_t lost_count = 0;
    for (uint32_t i = 0, count = commands->works.count; i < count; i++) {
        const struct work *work = &commands->works.items[i];
        lost_count += work->end_timestamp == LOST_TIMESTAMP;
        if (!has_estimates && !work->stack && !work->bound_bytes) {
            gt_record_shaped_work(writer, record_of(work, outer));
            continue;
        }
        struct gt_rec_work record = record_of(work, outer);
        gt_emit(GT_REC_WORK, &record,
                record.bound_bytes ? GT_FIELDS_THROUGH(struct gt_rec_work, bound_bytes)
                : record.stack     ? GT_FIELDS_THROUGH(struct gt_rec_work, stack)
                                   : GT_FIELDS_THROUGH(struct gt_rec_work, estimate));
    }
    if (lost_count && submission->is_timing)
        gt_count_loss(GT_LOSS_GPU_TIMES, lost_count);
}

static void carry_labels(struct labels *open, const struct commands *commands) {
    open->depth -=
        commands->now.closed_labels < open->depth ? commands->now.closed_labels : open->depth;
    for (uint32_t depth = commands->labels.depth; depth--;)
        push_label(open, inner_label(&commands->labels, depth));
}

static void record(const struct submission *submission) {
    const struct part *parts = submission->parts, *end = parts + submission->part_count;
    bool is_uncounted = false, has_work = false;
    for (const struct part *part = parts; part < end; part++) {
        is_uncounted |= part->commands->now.is_uncounted;
        has_work |= part->commands->works.count || part->commands->now.is_uncounted;
        if (part->commands->now.uncounted_command)
            gt_note(GT_NOTE_INCOMPLETE, "the kernels that %s runs are neither counted nor timed",
                    part->commands->now.uncounted_command);
    }
    gt_record_call(&submission->call, submission->dispatch_count);
    if (is_uncounted)
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
    gt_layer_submitted((uint32_t)submission->call.queue, has_work);
    for (const struct part *part = parts; part < end; part++) {
        if (submission->is_timing || gt_wants(GT_WANT_RECORDS)) // grids tell kinds of step apart
            record_works(submission, part->commands);
        carry_labels(&submission->queue->open_labels, part->commands);
        gt_layer_will_signal(submission->queue->device, part->commands->now.last_event);
        gt_layer_will_signal(submission->queue->device, part->commands->now.last_query);
    }
}

static void close_submission(struct submission *submission, VkResult result, VkFence fence) {
    struct gt_rec_call *call = &submission->call;
    call->duration_ns = call->time_ns ? gt_now_ns() - call->time_ns : 0;
    if (result == VK_SUCCESS) {
        record(submission);
        if (fence)
            gt_layer_will_signal(submission->queue->device,
                                 (struct signal){SIGNAL_FENCE, (uint64_t)fence, 0});
    } else if (submission->correlation_id) {
        gt_layer_cancel(submission->queue, submission->correlation_id);
    }
    for (uint32_t i = 0; i < submission->part_count; i++) // pairs with the acquire in commands.c
        atomic_fetch_sub_explicit(&submission->parts[i].commands->readers, 1, memory_order_release);
    if (submission->parts != submission->inline_parts)
        free(submission->parts);
    if (submission->entry_ns)
        gt_count_cost(GT_API_VULKAN, gt_now_ns() - submission->entry_ns - call->duration_ns);
    gt_layer_collect_if_overdue(submission->queue->device, call->time_ns);
}

// Room for a copy of the batches, followed by their command buffers with the helpers among them.
static void *room_for_helpers(const struct submission *submission, size_t batches_bytes,
                              size_t part_bytes) {
    if (!submission->helper_count)
        return NULL;
    return malloc(batches_bytes + (submission->part_count + submission->helper_count) * part_bytes);
}

static VkSubmitInfo *add_helpers(const struct submission *submission, const VkSubmitInfo *batches,
                                 uint32_t count) {
    VkSubmitInfo *changed =
        room_for_helpers(submission, count * sizeof *batches, sizeof(VkCommandBuffer));
    if (!changed)
        return NULL;
    VkCommandBuffer *next = (VkCommandBuffer *)(changed + count);
    const struct part *part = submission->parts;
    for (uint32_t i = 0; i < count; i++) {
        changed[i] = batches[i];
        changed[i].pCommandBuffers = next;
        for (uint32_t j = 0; j < batches[i].commandBufferCount; j++, part++) {
            *next++ = batches[i].pCommandBuffers[j];
            if (part->helper)
                *next++ = part->helper;
        }
        changed[i].commandBufferCount = (uint32_t)(next - changed[i].pCommandBuffers);
    }
    return changed;
}

static VkSubmitInfo2 *add_helpers2(const struct submission *submission,
                                   const VkSubmitInfo2 *batches, uint32_t count) {
    VkSubmitInfo2 *changed =
        room_for_helpers(submission, count * sizeof *batches, sizeof(VkCommandBufferSubmitInfo));
    if (!changed)
        return NULL;
    VkCommandBufferSubmitInfo *next = (VkCommandBufferSubmitInfo *)(changed + count);
    const struct part *part = submission->parts;
    for (uint32_t i = 0; i < count; i++) {
        changed[i] = batches[i];
        changed[i].pCommandBufferInfos = next;
        for (uint32_t j = 0; j < batches[i].commandBufferInfoCount; j++, part++) {
            *next++ = batches[i].pCommandBufferInfos[j];
            if (part->helper)
                *next++ = (VkCommandBufferSubmitInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                                                      .commandBuffer = part->helper};
        }
        changed[i].commandBufferInfoCount = (uint32_t)(next - changed[i].pCommandBufferInfos);
    }
    return changed;
}

// What to do with each timeline semaphore that a submission signals. A binary semaphore's value is
// 0, or is ignored. Either way the host cannot ask about it.
typedef void signal_visitor(const struct submission *, VkSemaphore, uint64_t value);

static void expect_value(const struct submission *submission, VkSemaphore semaphore,
                         uint64_t value) {
    if (value)
        gt_layer_expect_value(submission->queue, semaphore, value, submission->dispatch_count);
}

static void will_signal(const struct submission *submission, VkSemaphore semaphore,
                        uint64_t value) {
    if (value)
        gt_layer_will_signal(submission->queue->device,
                             (struct signal){SIGNAL_SEMAPHORE, (uint64_t)semaphore, value});
}

static void visit_signals(const struct submission *submission, const VkSubmitInfo *batches,
                          uint32_t count, signal_visitor *visit) {
    for (uint32_t i = 0; i < count; i++) {
        const VkTimelineSemaphoreSubmitInfo *values =
            find_in_chain(batches[i].pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        for (uint32_t j = 0;
             values && values->pSignalSemaphoreValues && j < values->signalSemaphoreValueCount &&
             j < batches[i].signalSemaphoreCount;
             j++)
            visit(submission, batches[i].pSignalSemaphores[j], values->pSignalSemaphoreValues[j]);
    }
}

static void visit_signals2(const struct submission *submission, const VkSubmitInfo2 *batches,
                           uint32_t count, signal_visitor *visit) {
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < batches[i].signalSemaphoreInfoCount; j++)
            visit(submission, batches[i].pSignalSemaphoreInfos[j].semaphore,
                  batches[i].pSignalSemaphoreInfos[j].value);
}

static VKAPI_ATTR VkResult VKAPI_CALL QueueSubmit(VkQueue handle, uint32_t count,
                                                  const VkSubmitInfo *batches, VkFence fence) {
    GT_ENSURE_STACK(QueueSubmit, (handle, count, batches, fence));
    gt_before_submit();
    struct submission submission;
    size_t part_count = 0;
    for (uint32_t i = 0; i < count; i++)
        part_count += batches[i].commandBufferCount;
    if (!open_submission(&submission, handle, part_count, NAME_ID("vkQueueSubmit")))
        return device_of(handle)->next.QueueSubmit(handle, count, batches, fence);
    for (uint32_t i = 0; i < count; i++) {
        // This struct has an entry for each command buffer, so none can be added.
        bool is_fixed = find_in_chain(batches[i].pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
        for (uint32_t j = 0; j < batches[i].commandBufferCount; j++)
            add_part(&submission, batches[i].pCommandBuffers[j], !is_fixed);
    }
    prepare(&submission);
    visit_signals(&submission, batches, count, expect_value);
    VkSubmitInfo *changed = add_helpers(&submission, batches, count);
    VkResult result = submission.queue->device->next.QueueSubmit(
        handle, count, changed ? changed : batches, fence);
    free(changed);
    close_submission(&submission, result, fence);
    if (result == VK_SUCCESS)
        visit_signals(&submission, batches, count, will_signal);
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL QueueSubmit2(VkQueue handle, uint32_t count,
                                                   const VkSubmitInfo2 *batches, VkFence fence) {
    GT_ENSURE_STACK(QueueSubmit2, (handle, count, batches, fence));
    gt_before_submit();
    struct submission submission;
    size_t part_count = 0;
    for (uint32_t i = 0; i < count; i++)
        part_count += batches[i].commandBufferInfoCount;
    if (!open_submission(&submission, handle, part_count, NAME_ID("vkQueueSubmit2")))
        return device_of(handle)->next.QueueSubmit2(handle, count, batches, fence);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < batches[i].commandBufferInfoCount; j++)
            add_part(&submission, batches[i].pCommandBufferInfos[j].commandBuffer, true);
    prepare(&submission);
    visit_signals2(&submission, batches, count, expect_value);
    VkSubmitInfo2 *changed = add_helpers2(&submission, batches, count);
    VkResult result = submission.queue->device->next.QueueSubmit2(
        handle, count, changed ? changed : batches, fence);
    free(changed);
    close_submission(&submission, result, fence);
    if (result == VK_SUCCESS)
        visit_signals2(&submission, batches, count, will_signal);
    return result;
}

const struct hook gt_layer_submit_hooks[] = {HOOK(QueueSubmit), HOOK(QueueSubmit2), {NULL, NULL}};
