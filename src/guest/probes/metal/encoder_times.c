#include "guest/probes/metal/encoder_times.h"

#include "guest/probes/metal/gputrace_schedule.h"
#include "guest/probes/metal/objects.h"
#include "guest/recorder/recorder.h"
#include "shared/metal/names.h"

static id first_attachment(id descriptor) {
    return (id)GT_SEND(GT_GET(descriptor, ATTACHMENTS), ATTACHMENT_AT, 0);
}

static bool has_own_samples(id descriptor) {
    void *pool = gt_objc_pool_begin();
    bool has_samples = GT_GET(first_attachment(descriptor), SAMPLE_BUFFER);
    gt_objc_pool_end(pool);
    return has_samples;
}

const char *gt_metal_why_untimed(const struct gt_metal_contents *contents, id descriptor) {
    if (gt_metal_scheduled_path || contents->gputrace_number)
        return "an Xcode capture should hold the program's own commands and no others";
    if (descriptor && has_own_samples(descriptor))
        return "the program samples their counters itself";
    return gt_metal_why_no_samples(contents->device);
}

static id new_sampling_descriptor(id given, uint64_t dispatch_type,
                                  const struct gt_metal_slot *slot) {
    void *pool = gt_objc_pool_begin();
    id descriptor =
        given ? GT_GET(given, COPY) : GT_GET(objc_getClass("MTLComputePassDescriptor"), NEW);
    if (!given)
        GT_SEND(descriptor, SET_DISPATCH_TYPE, dispatch_type);
    id attachment = first_attachment(descriptor);
    GT_SEND(attachment, SET_SAMPLE_BUFFER, GT_ARG(slot->samples));
    GT_SEND(attachment, SET_START_SAMPLE, slot->first_sample);
    GT_SEND(attachment, SET_END_SAMPLE, slot->first_sample + 1);
    gt_objc_pool_end(pool);
    return descriptor;
}

id gt_metal_pass_begin(struct gt_metal_contents *contents, struct gt_metal_slot *slot, id buffer,
                       id descriptor, uint64_t dispatch_type) {
    id own = new_sampling_descriptor(descriptor, dispatch_type, slot);
    // Outside any pool of ours, since the encoder is autoreleased and is the caller's.
    id encoder = own ? (id)GT_SEND(buffer, ENCODER_DESCRIBED, GT_ARG(own)) : NULL;
    GT_SEND(own, RELEASE, 0);
    if (!encoder) {
        gt_metal_slots_release(slot);
        return NULL;
    }
    struct gt_metal_passes *passes = &contents->passes;
    *(passes->last ? &passes->last->next : &passes->first) = slot;
    passes->last = slot;
    contents->is_encoder_timed = true;
    return encoder;
}

id gt_metal_timed_encoder(struct gt_metal_contents *contents, id buffer, id descriptor,
                          uint64_t dispatch_type) {
    if (!contents || !gt_wants(GT_WANT_TIMES) || gt_metal_why_untimed(contents, descriptor))
        return NULL;
    struct gt_metal_slot *slot = gt_metal_slot_take(contents->device);
    if (!slot)
        gt_note(GT_NOTE_INFO, "some Metal encoders had no sample slot, and are timed only as a "
                              "part of their command buffer");
    return slot ? gt_metal_pass_begin(contents, slot, buffer, descriptor, dispatch_type) : NULL;
}

void gt_metal_pass_end(struct gt_metal_contents *contents, id encoder, size_t position) {
    if (!contents->is_encoder_timed)
        return;
    contents->is_encoder_timed = false;
    struct gt_metal_slot *slot = contents->passes.last;
    // Where a dispatch can go unseen, the encoder may hold more than the one.
    if (position && position <= contents->count && !contents->unstored_count &&
        gt_metal_sees_every_dispatch()) {
        slot->position = (uint32_t)position;
        slot->subject = contents->dispatches[position - 1].kernel;
        return;
    }
    uint32_t label = gt_metal_text_id(encoder, GT_SEL_LABEL);
    slot->subject = label ? label : gt_string(GT_UNLABELLED_PASS);
}

void gt_metal_passes_record(const struct gt_metal_passes *passes, uint64_t correlation_id,
                            uint32_t queue) {
    struct gt_metal_clocks clocks;
    if (!passes->first || !gt_metal_clocks_read(passes->first, &clocks))
        return;
    gt_metal_slots_resolve(passes->first);
    for (struct gt_metal_slot *slot = passes->first; slot; slot = slot->next) {
        struct gt_rec_span span = {.correlation_id = correlation_id,
                                   .position = slot->position,
                                   .kind = slot->position ? GT_WORK_KERNEL : GT_WORK_PASS,
                                   .subject = slot->subject,
                                   .queue = queue};
        if (gt_metal_slot_read(slot, &clocks, &span.start, &span.duration))
            gt_emit(GT_REC_SPAN, &span, GT_FIELDS_THROUGH(struct gt_rec_span, queue));
    }
}

void gt_metal_passes_release(struct gt_metal_passes *passes) {
    gt_metal_slots_release(passes->first);
    GT_SEND(passes->fence, RELEASE, 0);
    *passes = (struct gt_metal_passes){0};
}
