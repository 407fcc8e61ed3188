// What a command buffer can hold beside compute encoders and signals. None of it is counted, but it
// shows that the buffer is not empty.
#include "guest/probes/metal/contents.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/indirect.h"
#include "guest/probes/metal/objects.h"

static void notice(id buffer) {
    struct gt_metal_contents *contents = gt_metal_contents_of_buffer(buffer);
    if (contents)
        contents->has_commands = true;
}

#define ENCODER(name, selector, parameters, arguments)                                             \
    GT_METAL_NOTICE_HOOK(name, selector, DETAIL, notice, id, return, parameters, arguments)
#define COMMAND(name, selector, parameters, arguments)                                             \
    GT_METAL_NOTICE_HOOK(name, selector, DETAIL, notice, void, , parameters, arguments)

GT_METAL_HOOK_RETURNING(id, blit, BLIT_ENCODER, DETAIL, (), ()) {
    notice(self);
    return gt_metal_watch_rewrites(real(self, command));
}

GT_METAL_HOOK_RETURNING(id, described_blit, BLIT_ENCODER_DESCRIBED, DETAIL, (, id how), (, how)) {
    notice(self);
    return gt_metal_watch_rewrites(real(self, command, how));
}

ENCODER(render, RENDER_ENCODER, (, id how), (, how))
ENCODER(parallel, PARALLEL_ENCODER, (, id how), (, how))
ENCODER(state, STATE_ENCODER, (), ())
ENCODER(described_state, STATE_ENCODER_DESCRIBED, (, id how), (, how))
ENCODER(structure, STRUCTURE_ENCODER, (), ())
ENCODER(described_structure, STRUCTURE_ENCODER_DESCRIBED, (, id how), (, how))
COMMAND(wait_for_event, WAIT_FOR_EVENT, (, id event, uint64_t value), (, event, value))
COMMAND(present, PRESENT, (, id drawable), (, drawable))
COMMAND(present_at, PRESENT_AT, (, id drawable, double seconds), (, drawable, seconds))
COMMAND(present_after, PRESENT_AFTER, (, id drawable, double seconds), (, drawable, seconds))

static struct gt_metal_hook *const hooks[] = {
    &blit,      &described_blit,      &render,         &parallel, &state,      &described_state,
    &structure, &described_structure, &wait_for_event, &present,  &present_at, &present_after,
    NULL};
static struct gt_metal_kind kind = {.hooks = hooks};

void gt_metal_watch_other_commands(id buffer) {
    gt_metal_hook_class(&kind, buffer);
}

bool gt_metal_sees_every_command(void) {
    return !kind.has_gaps;
}
