#include "guest/probes/metal/split.h"

#include "guest/probes/metal/encoder_times.h"
#include "guest/recorder/config.h"
#include "guest/recorder/recorder.h"

struct splitter {
    struct gt_metal_contents *contents;
    id buffer, encoder;            // the second is the open one, and is retained
    struct gt_metal_command *live; // the state and open debug groups, in the order of their setting
    size_t work_count, position;   // in the open encoder: how much, and its last dispatch
    size_t left_count;             // of the work that is still to be sent
    bool is_stuck;                 // so the rest stays in the open encoder
};

void gt_metal_note_unsplit(const char *cause) {
    if (gt_config.splits_encoders && gt_wants(GT_WANT_TIMES))
        gt_note(GT_NOTE_INFO, "some Metal encoders were not split, and ran as written: %s", cause);
}

id gt_metal_split_later(struct gt_metal_contents *contents, id buffer, id descriptor, id encoder) {
    if (!gt_config.splits_encoders || !contents || !encoder)
        return encoder;
    // A debug group inside the encoder may yet begin a timed step.
    if (!gt_wants(gt_config.step_marker ? GT_WANT_TIMES_LATER : GT_WANT_TIMES))
        return encoder;
    const char *cause = gt_metal_why_untimed(contents, descriptor);
    id proxy = cause ? NULL : gt_metal_proxy(contents, buffer, encoder);
    if (!proxy)
        gt_metal_note_unsplit(cause ? cause : "gputally could not make a proxy for their class");
    return proxy ? proxy : encoder;
}

static bool replaces(const struct gt_metal_command *new, const struct gt_metal_command *old) {
    if (new->role == GT_METAL_PUSH || new->index != old->index)
        return false;
    if (old->role == GT_METAL_OFFSET || old->role == GT_METAL_STRIDE)
        return new->role == old->role || new->role == GT_METAL_BUFFER;
    return new->role == old->role && (new->role != GT_METAL_USE || new->words[0] == old->words[0]);
}

static void keep_live(struct splitter *splitter, struct gt_metal_command *command) {
    struct gt_metal_command **link = &splitter->live;
    while (*link)
        if (replaces(command, *link))
            *link = (*link)->next_live;
        else
            link = &(*link)->next_live;
    command->next_live = NULL;
    *link = command;
}

static void close_group(struct splitter *splitter) {
    struct gt_metal_command **innermost = NULL;
    for (struct gt_metal_command **link = &splitter->live; *link; link = &(*link)->next_live)
        if ((*link)->role == GT_METAL_PUSH)
            innermost = link;
    if (innermost)
        *innermost = (*innermost)->next_live;
}

// The fence orders resources that Metal does not track, as barriers did, and keeps one kernel's
// time out of another's.
static void end_encoder(struct splitter *splitter) {
    struct gt_metal_passes *passes = &splitter->contents->passes;
    if (splitter->work_count) {
        GT_SEND(splitter->encoder, UPDATE_FENCE, GT_ARG(passes->fence));
        passes->is_fence_updated = true;
    }
    gt_metal_pass_end(splitter->contents, splitter->encoder,
                      splitter->work_count == 1 ? splitter->position : 0);
    GT_SEND(splitter->encoder, END_ENCODING, 0);
    GT_SEND(splitter->encoder, RELEASE, 0);
    splitter->work_count = 0;
}

static void wait_for_last_encoder(const struct splitter *splitter) {
    const struct gt_metal_passes *passes = &splitter->contents->passes;
    if (passes->is_fence_updated)
        GT_SEND(splitter->encoder, WAIT_FOR_FENCE, GT_ARG(passes->fence));
}

static void get_stuck(struct splitter *splitter, const char *cause) {
    splitter->is_stuck = true;
    gt_metal_note_unsplit(cause);
}

static void begin_encoder(struct splitter *splitter, struct gt_metal_slot *slot, uint64_t type) {
    id encoder = gt_metal_pass_begin(splitter->contents, slot, splitter->buffer, NULL, type);
    if (!encoder) {
        get_stuck(splitter, "Metal refused another encoder with timestamp counters");
        encoder = (id)GT_SEND(splitter->buffer, ENCODER_OF_TYPE, type);
    }
    if (!encoder)
        gt_warn("Metal refused a new encoder, so some dispatches did not run; record without "
                "--split-encoders");
    splitter->encoder = GT_GET(encoder, RETAIN);
}

// Goes on in a new encoder, in the same state.
static void cut(struct splitter *splitter) {
    struct gt_metal_slot *slot = gt_metal_slot_take(splitter->contents->device);
    if (!slot) {
        get_stuck(splitter, "more dispatches were in flight than there are sample slots");
        return;
    }
    void *pool = gt_objc_pool_begin();
    uint64_t type = GT_SEND(splitter->encoder, DISPATCH_TYPE, 0);
    id label = GT_GET(GT_GET(splitter->encoder, LABEL), RETAIN);
    for (const struct gt_metal_command *live = splitter->live; live; live = live->next_live)
        if (live->role == GT_METAL_PUSH)
            GT_SEND(splitter->encoder, POP_GROUP, 0);
    end_encoder(splitter);
    begin_encoder(splitter, slot, type);
    if (label)
        GT_SEND(splitter->encoder, SET_LABEL, GT_ARG(label));
    GT_SEND(label, RELEASE, 0);
    wait_for_last_encoder(splitter);
    for (const struct gt_metal_command *live = splitter->live; live; live = live->next_live)
        gt_metal_command_send(live, splitter->encoder);
    gt_objc_pool_end(pool);
}

static size_t dispatch_count_of(const struct gt_metal_contents *contents,
                                const struct gt_metal_commands *commands, size_t i) {
    return (i + 1 < commands->count ? commands->items[i + 1].first_dispatch : contents->count) -
           commands->items[i].first_dispatch;
}

// How many encoders a command takes. A range of an indirect command buffer takes one for each of
// its commands where they are all dispatches, and otherwise one in all.
static size_t part_count_of(const struct gt_metal_command *command, size_t dispatch_count) {
    if (command->role != GT_METAL_EXECUTE)
        return dispatch_count;
    bool is_divisible =
        command->selector == GT_SEL_EXECUTE_RANGE && dispatch_count == command->words[2];
    return is_divisible ? dispatch_count : 1;
}

// 0 where the encoder must stay whole.
static size_t count_parts(const struct gt_metal_contents *contents,
                          const struct gt_metal_commands *commands) {
    size_t part_count = 0;
    bool has_empty = false, has_indirect = false;
    for (size_t i = 0; i < commands->count; i++) {
        const struct gt_metal_command *command = &commands->items[i];
        size_t more = part_count_of(command, dispatch_count_of(contents, commands, i));
        has_empty |= command->role == GT_METAL_DISPATCH && !more;
        has_indirect |= command->role == GT_METAL_EXECUTE;
        part_count += more;
    }
    if (!has_empty || !has_indirect)
        return part_count;
    // tinygrad's do, and without them it crashes an M1 or M2.
    gt_metal_note_unsplit("their empty dispatches may be what keeps an indirect command buffer's "
                          "pipelines resident");
    return 0;
}

static void send_role(const struct gt_metal_commands *commands, enum gt_metal_role role,
                      id encoder) {
    for (size_t i = 0; i < commands->count; i++)
        if (commands->items[i].role == role)
            gt_metal_command_send(&commands->items[i], encoder);
}

// Of a command that executes a range, whose two words follow the buffer.
static void send_range(const struct splitter *splitter, struct gt_metal_command command,
                       size_t first, size_t count) {
    command.words[1] += first;
    command.words[2] = count;
    gt_metal_command_send(&command, splitter->encoder);
}

static void send_parts(struct splitter *splitter, const struct gt_metal_command *command,
                       size_t dispatch_count) {
    size_t part_count = part_count_of(command, dispatch_count);
    for (size_t i = 0, count = 1; i < part_count; i += count) {
        count = splitter->is_stuck ? part_count - i : 1;
        if (i && splitter->work_count) // the range's own barriers may not reach back across the cut
            GT_SEND(splitter->encoder, BARRIER, GT_METAL_SCOPE_BUFFERS_AND_TEXTURES);
        if (part_count > 1)
            send_range(splitter, *command, i, count);
        else
            gt_metal_command_send(command, splitter->encoder);
        splitter->position = dispatch_count == part_count ? command->first_dispatch + i + 1 : 0;
        splitter->work_count += count;
        splitter->left_count -= count;
        if (splitter->left_count && !splitter->is_stuck)
            cut(splitter);
    }
}

static void replay(struct splitter *splitter, struct gt_metal_commands *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        struct gt_metal_command *command = &commands->items[i];
        enum gt_metal_role role = command->role;
        size_t dispatch_count = dispatch_count_of(splitter->contents, commands, i);
        if (role == GT_METAL_WAIT || role == GT_METAL_UPDATE ||
            (role == GT_METAL_BARRIER && !splitter->work_count))
            continue;
        if (part_count_of(command, dispatch_count))
            send_parts(splitter, command, dispatch_count);
        else
            gt_metal_command_send(command, splitter->encoder);
        if (role <= GT_METAL_PUSH)
            keep_live(splitter, command);
        else if (role == GT_METAL_POP)
            close_group(splitter);
    }
}

static bool has_fence(struct gt_metal_contents *contents) {
    if (!contents->passes.fence)
        contents->passes.fence = GT_GET(contents->device, NEW_FENCE);
    if (!contents->passes.fence)
        gt_metal_note_unsplit("Metal refused a fence to keep their parts in order");
    return contents->passes.fence;
}

void gt_metal_split(struct gt_metal_contents *contents, id buffer, id encoder,
                    struct gt_metal_commands *commands) {
    size_t part_count = contents->unstored_count ? 0 : count_parts(contents, commands);
    if (!part_count || !gt_wants(GT_WANT_TIMES) || !has_fence(contents)) {
        gt_metal_commands_send(commands, encoder);
        gt_metal_pass_end(contents, encoder, gt_metal_contents_sole_dispatch(contents));
        GT_SEND(encoder, END_ENCODING, 0);
        return;
    }
    struct splitter splitter = {contents, buffer, .encoder = GT_GET(encoder, RETAIN),
                                .left_count = part_count};
    if (contents->is_encoder_timed)
        wait_for_last_encoder(&splitter);
    else
        cut(&splitter);
    if (!splitter.is_stuck)
        gt_note(GT_NOTE_INFO,
                "the timed work was serialised by --split-encoders: each kernel ran alone, in an "
                "encoder of its own, so take the time of a step from a run without it");
    // The program's waits come before all of its work, and its updates after.
    send_role(commands, GT_METAL_WAIT, splitter.encoder);
    replay(&splitter, commands);
    send_role(commands, GT_METAL_UPDATE, splitter.encoder);
    end_encoder(&splitter);
}
