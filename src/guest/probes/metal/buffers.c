// Command queues and command buffers, of Metal 3 and 4.
#include "guest/probes/metal/commits.h"
#include "guest/probes/metal/contents.h"
#include "guest/probes/metal/encoder_times.h"
#include "guest/probes/metal/gputrace_schedule.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/indirect.h"
#include "guest/probes/metal/objects.h"
#include "guest/probes/metal/split.h"
#include "guest/recorder/completions.h"

// MLX and Dawn make each buffer ahead, so an encoder is the first sign that a sleep has ended a
// round.
static struct gt_metal_contents *before_encoder(id buffer) {
    gt_before_submit();
    gt_metal_settle_polls();
    return gt_metal_contents_of_buffer(buffer);
}

static id encoder_made(struct gt_metal_contents *contents, id buffer, id descriptor, id encoder) {
    return gt_metal_encoder_made(contents,
                                 gt_metal_split_later(contents, buffer, descriptor, encoder));
}

GT_METAL_HOOK_RETURNING(id, encoder, ENCODER, REQUIRED, (), ()) {
    struct gt_metal_contents *contents = before_encoder(self);
    id timed = gt_metal_timed_encoder(contents, self, NULL, GT_METAL_DISPATCH_SERIAL);
    return encoder_made(contents, self, NULL, timed ? timed : real(self, command));
}

GT_METAL_HOOK_RETURNING(id, typed_encoder, ENCODER_OF_TYPE, REQUIRED, (, uint64_t type), (, type)) {
    struct gt_metal_contents *contents = before_encoder(self);
    id timed = gt_metal_timed_encoder(contents, self, NULL, type);
    return encoder_made(contents, self, NULL, timed ? timed : real(self, command, type));
}

GT_METAL_HOOK_RETURNING(id, described_encoder, ENCODER_DESCRIBED, OPTIONAL, (, id how), (, how)) {
    struct gt_metal_contents *contents = before_encoder(self);
    id timed = how ? gt_metal_timed_encoder(contents, self, how, 0) : NULL;
    return encoder_made(contents, self, how, timed ? timed : real(self, command, how));
}

GT_METAL_HOOK(push_group, PUSH_GROUP, OPTIONAL, (, id name), (, name)) {
    real(self, command, name);
    gt_metal_contents_push_group(gt_metal_contents_of_buffer(self), name);
}

GT_METAL_HOOK(pop_group, POP_GROUP, OPTIONAL, (), ()) {
    real(self, command);
    gt_metal_contents_pop_group(gt_metal_contents_of_buffer(self));
}

GT_METAL_HOOK(signal_event, SIGNAL_EVENT, REQUIRED, (, id event, uint64_t value),
              (, event, value)) {
    real(self, command, event, value);
    struct gt_metal_contents *contents = gt_metal_contents_of_buffer(self);
    if (contents) {
        contents->has_commands = true;
        contents->last_event = event;
        contents->last_event_value = value;
    }
}

GT_METAL_HOOK(commit, COMMIT, REQUIRED, (), ()) {
    gt_before_submit();
    gt_metal_commit(real, self, command);
}

// One that was never committed gives back its contents, and the sample slots in them.
GT_METAL_DEALLOC_HOOK(dealloc, gt_metal_contents_end)

static id buffer_made(id queue, id buffer) {
    static struct gt_metal_hook *const hooks[] = {&encoder,    &typed_encoder, &described_encoder,
                                                  &push_group, &pop_group,     &signal_event,
                                                  &commit,     &dealloc,       NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    struct gt_metal_contents *contents = buffer ? gt_metal_contents_begin(buffer) : NULL;
    if (contents) {
        contents->queue = gt_metal_queue_id(queue);
        contents->device = GT_GET(queue, DEVICE);
    }
    gt_metal_watch_other_commands(buffer);
    gt_metal_watch_waits(buffer);
    gt_metal_watch_handlers(buffer);
    return gt_metal_hook_class(&kind, buffer);
}

// Metal captures only buffers that were made during the capture, and MLX makes a round's first one
// between the last commit of the round before and the wait that ends it.
static void before_buffer(void) {
    gt_before_submit();
    if (gt_metal_scheduled_path && gt_metal_has_pending_event())
        gt_before_timed_round(gt_metal_schedule_start);
}

GT_METAL_HOOK_RETURNING(id, new_buffer, BUFFER, REQUIRED, (), ()) {
    before_buffer();
    return buffer_made(self, real(self, command));
}

GT_METAL_HOOK_RETURNING(id, new_unretained_buffer, BUFFER_UNRETAINED, REQUIRED, (), ()) {
    before_buffer();
    return buffer_made(self, real(self, command));
}

GT_METAL_HOOK_RETURNING(id, new_described_buffer, BUFFER_DESCRIBED, OPTIONAL, (, id how), (, how)) {
    before_buffer();
    return buffer_made(self, real(self, command, how));
}

id gt_metal_queue_made(id queue) {
    static struct gt_metal_hook *const hooks[] = {&new_buffer, &new_unretained_buffer,
                                                  &new_described_buffer, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    return gt_metal_hook_class(&kind, queue);
}

// ---- Metal 4: the device makes the buffers, which are reused, and the queue commits them ----

GT_METAL_HOOK(begin_4, BEGIN_4, REQUIRED, (, id allocator), (, allocator)) {
    real(self, command, allocator);
    gt_metal_contents_begin(self);
}

GT_METAL_HOOK(begin_4_with_options, BEGIN_4_WITH_OPTIONS, OPTIONAL, (, id allocator, id options),
              (, allocator, options)) {
    real(self, command, allocator, options);
    gt_metal_contents_begin(self);
}

GT_METAL_HOOK_RETURNING(id, encoder_4, ENCODER, REQUIRED, (), ()) {
    gt_metal_note_unsplit("they are Metal 4's, which take no timestamps at their ends");
    return gt_metal_encoder_made(gt_metal_contents_of_buffer(self),
                                 gt_metal_watch_rewrites(real(self, command)));
}

id gt_metal_buffer_4_made(id buffer) {
    static struct gt_metal_hook *const hooks[] = {
        &begin_4, &begin_4_with_options, &encoder_4, &push_group, &pop_group, &dealloc, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    return gt_metal_hook_class(&kind, buffer);
}

GT_METAL_HOOK(commit_4, COMMIT_4, REQUIRED, (, const id *buffers, uint64_t count),
              (, buffers, count)) {
    gt_before_submit();
    gt_metal_commit_4(real, self, command, buffers, count);
}

GT_METAL_HOOK(commit_4_with_options, COMMIT_4_WITH_OPTIONS, OPTIONAL,
              (, const id *buffers, uint64_t count, id options), (, buffers, count, options)) {
    gt_before_submit();
    gt_metal_commit_4_with_options(real, self, command, buffers, count, options);
}

GT_METAL_HOOK(signal_event_4, SIGNAL_EVENT_4, REQUIRED, (, id event, uint64_t value),
              (, event, value)) {
    gt_metal_expect(NULL, event, value, gt_latest_serial());
    real(self, command, event, value);
    gt_metal_work_committed(NULL, gt_metal_queue_id(self), event, value);
}

id gt_metal_queue_4_made(id queue) {
    static struct gt_metal_hook *const hooks[] = {&commit_4, &commit_4_with_options,
                                                  &signal_event_4, NULL};
    static struct gt_metal_kind kind = {.hooks = hooks};
    return gt_metal_hook_class(&kind, queue);
}
