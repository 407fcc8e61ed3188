#include "probe/metal/commits.h"

#include "probe/metal/contents.h"
#include "probe/metal/encoder_times.h"
#include "probe/metal/gputrace.h"
#include "probe/metal/hook.h"
#include "probe/metal/objects.h"

#include <unistd.h>

enum { PATIENCE_NS = 1000000000 }; // for work that is still running at the end

static _Atomic uint64_t link_count, owed_count;

struct completion { // a block
    struct gt_block head;
    uint64_t link;
    uint32_t queue, name;
    struct gt_metal_passes passes;
};

static uint64_t nanoseconds(double seconds) {
    return seconds > 0 ? (uint64_t)(seconds * 1e9 + 0.5) : 0;
}

// On one of Metal's threads. Its times are on the mach clock, which is the host's.
static void completed(struct completion *completion, id buffer) {
    gt_metal_depth++;
    uint64_t start_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_START));
    uint64_t end_ns = nanoseconds(gt_objc_get_double(buffer, GT_SEL_GPU_END));
    struct gt_rec_span span = {.link = completion->link,
                               .start = start_ns,
                               .duration = end_ns - start_ns,
                               .kind = GT_WORK_BATCH,
                               .subject = completion->name,
                               .queue = completion->queue};
    if (start_ns && end_ns >= start_ns)
        gt_emit(GT_REC_SPAN, &span, GT_FIELDS_THROUGH(struct gt_rec_span, queue));
    else if (start_ns || end_ns) // both are 0 for a buffer that gave the GPU nothing to do
        gt_count_loss(GT_LOSS_BAD_TIMES, 1);
    gt_metal_passes_record(&completion->passes, completion->link, completion->queue);
    gt_metal_passes_release(&completion->passes);
    owed_count--;
    gt_metal_depth--;
}

// Returns the link that the times will quote, or 0 where there will be none.
static uint64_t ask_for_times(id buffer, uint32_t queue, struct gt_metal_contents *contents) {
    static const struct gt_block_descriptor descriptor = {0, sizeof(struct completion)};
    // Adding a handler to a committed buffer aborts; a second commit should fail on its own terms.
    if (!gt_objc_sender(buffer, GT_SEL_ON_COMPLETION) ||
        GT_SEND(buffer, STATUS, 0) >= GT_METAL_STATUS_COMMITTED)
        return 0;
    void *pool = gt_objc_pool_begin();
    const char *label = gt_objc_text(GT_GET(buffer, LABEL));
    struct completion completion = {{_NSConcreteStackBlock, 0, 0, (IMP)completed, &descriptor},
                                    ++link_count,
                                    queue,
                                    gt_string(label ? label : "command buffer"),
                                    {0}};
    gt_objc_pool_end(pool);
    if (contents) {
        completion.passes = contents->passes;
        contents->passes.count = 0;
    }
    owed_count++;
    GT_SEND(buffer, ON_COMPLETION, GT_ARG(&completion));
    return completion.link;
}

static uint64_t dispatch_count_of(const struct gt_metal_contents *contents) {
    return contents ? contents->count + contents->unstored_count : 0;
}

static void record_work(const struct gt_metal_contents *contents) {
    if (!contents || contents->uncounted_count) {
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
        gt_note(GT_NOTE_INCOMPLETE, "%s",
                contents
                    ? "the dispatches inside Metal's indirect command buffers cannot be counted"
                    : "a command buffer was made before gputally attached, so its dispatches "
                      "are not counted; attach before the first Metal call");
    }
    if (!contents)
        return;
    if (contents->unstored_count)
        gt_count_loss(GT_LOSS_RECORDS, contents->unstored_count);
    gt_metal_gputrace_count(contents->gputrace_number, dispatch_count_of(contents));
    for (size_t i = 0; i < contents->count && gt_wants(GT_WANT_RECORDS); i++) {
        const struct gt_metal_dispatch *one = &contents->dispatches[i];
        struct gt_rec_work work = {.subject = one->kernel,
                                   .label = one->label,
                                   .shape = {{one->grid[0], one->grid[1], one->grid[2]},
                                             {one->block[0], one->block[1], one->block[2]},
                                             0}};
        GT_EMIT(GT_REC_WORK, &work);
    }
}

static struct gt_rec_call call_since(uint64_t start_ns, uint32_t name, uint32_t queue) {
    return (struct gt_rec_call){.time_ns = start_ns,
                                .name = name,
                                .kind = GT_CALL_COMMIT,
                                .flags = start_ns ? GT_CALL_HOST_TIMED : 0,
                                .queue = queue,
                                .duration_ns = start_ns ? gt_now_ns() - start_ns : 0};
}

void gt_metal_commit(gt_metal_commit_method real, id buffer, SEL command) {
    static _Atomic uint32_t name;
    struct gt_metal_contents *contents = gt_metal_contents_of_buffer(buffer);
    uint32_t queue = contents ? contents->queue : gt_metal_queue_id(GT_GET(buffer, QUEUE));
    bool is_timed = gt_wants(GT_WANT_TIMES) || (contents && contents->passes.count);
    uint64_t link = is_timed ? ask_for_times(buffer, queue, contents) : 0;
    uint64_t start_ns = is_timed ? gt_now_ns() : 0;
    real(buffer, command);
    struct gt_rec_call call = call_since(start_ns, gt_literal(&name, "commit"), queue);
    call.link = link;
    call.flags |= link ? GT_CALL_GPU_TIMED : 0;
    gt_record_call(&call, dispatch_count_of(contents));
    record_work(contents);
    gt_metal_work_committed(buffer, queue, contents ? contents->last_event : NULL,
                            contents ? contents->last_event_value : 0);
    gt_metal_contents_end(buffer);
}

void gt_metal_committed_4(id queue, const id *buffers, size_t count, uint64_t start_ns) {
    static _Atomic uint32_t name;
    struct gt_rec_call call =
        call_since(start_ns, gt_literal(&name, "commit:count:"), gt_metal_queue_id(queue));
    uint64_t dispatch_count = 0;
    for (size_t i = 0; i < count; i++)
        dispatch_count += dispatch_count_of(gt_metal_contents_of_buffer(buffers[i]));
    gt_record_call(&call, dispatch_count);
    for (size_t i = 0; i < count; i++) {
        record_work(gt_metal_contents_of_buffer(buffers[i]));
        gt_metal_contents_end(buffers[i]);
    }
    gt_metal_work_committed(NULL, (uint32_t)call.queue, NULL, 0);
    if (start_ns)
        gt_note(GT_NOTE_NO_TIMES, "work on Metal 4 queues is counted but not timed; for its times, "
                                  "record a Metal System Trace and pass that to gputally report");
}

void gt_metal_flush(bool may_wait) {
    for (uint64_t deadline_ns = gt_now_ns() + PATIENCE_NS;
         may_wait && owed_count && gt_now_ns() < deadline_ns;)
        usleep(200);
}

void gt_metal_forked(void) {
    owed_count = 0;
}
