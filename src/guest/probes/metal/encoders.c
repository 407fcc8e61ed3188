// Compute encoders, of Metal 3 and 4. Dispatches are only noted here; they count at the commit.
#include "guest/probes/metal/contents.h"
#include "guest/probes/metal/encoder_times.h"
#include "guest/probes/metal/hook.h"
#include "guest/probes/metal/indirect.h"
#include "guest/probes/metal/objects.h"
#include "guest/recorder/config.h"

#include <stdlib.h>

static const struct gt_metal_size unknown = {0, 0, 0};

__attribute__((cold)) static bool make_room(struct gt_metal_contents *contents) {
    size_t capacity = contents->capacity * 2 + 64;
    struct gt_metal_dispatch *more = realloc(contents->dispatches, capacity * sizeof *more);
    if (more) {
        contents->dispatches = more;
        contents->capacity = capacity;
    }
    return more;
}

// A length stays set for the rest of the encoder, and ggml never clears one. Metal does not tell
// which kernels use it, so it counts for the one that it was set for.
static uint32_t shared_bytes_of_kernel(struct gt_metal_contents *contents) {
    uint32_t sum_bytes = 0;
    for (size_t i = 0; i < contents->shared_count; i++) {
        struct gt_metal_shared *shared = &contents->shared[i];
        if (!shared->kernel)
            shared->kernel = contents->kernel;
        sum_bytes += shared->kernel == contents->kernel ? shared->size_bytes : 0;
    }
    return sum_bytes;
}

// Where the dispatch has no kernel, it takes the encoder's.
static inline void add_dispatch(struct gt_metal_contents *contents,
                                struct gt_metal_dispatch dispatch) {
    if (contents->count == contents->capacity && !make_room(contents)) {
        contents->unstored_count++;
        return;
    }
    if (!dispatch.kernel && !contents->kernel) // its pipeline was set unseen
        contents->kernel = gt_metal_kernel_id(NULL);
    dispatch.kernel = dispatch.kernel ? dispatch.kernel : contents->kernel;
    dispatch.label = gt_metal_contents_label(contents);
    dispatch.stack = gt_launch_stack();
    contents->dispatches[contents->count++] = dispatch;
}

// Metal runs nothing for an empty grid. On an M1 or M2, tinygrad encodes one for each pipeline.
static void note_dispatch(id encoder, const struct gt_metal_size *grid,
                          const struct gt_metal_size *block) {
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(encoder);
    if (!contents) // its buffer is unknown too, which the commit reports
        return;
    if (grid != &unknown && !(grid->width && grid->height && grid->depth))
        return;
    struct gt_metal_dispatch dispatch = gt_metal_dispatch_of(grid, block);
    dispatch.shared_bytes = shared_bytes_of_kernel(contents);
    dispatch.bound_bytes = contents->binding_count ? gt_metal_bound_bytes(contents) : 0;
    add_dispatch(contents, dispatch);
}

static void note_uncounted(id encoder) {
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(encoder);
    if (contents) {
        contents->uncounted_count++;
        contents->has_encoder_uncounted = true;
    }
}

GT_METAL_HOT_HOOK(set_pipeline, SET_PIPELINE, REQUIRED, (, id pipeline), (, pipeline)) {
    real(self, command, pipeline);
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(self);
    if (contents)
        contents->kernel = gt_metal_kernel_id(pipeline);
}

GT_METAL_HOT_HOOK(set_shared, SET_SHARED_BYTES, DETAIL, (, uint64_t size_bytes, uint64_t index),
                  (, size_bytes, index)) {
    real(self, command, size_bytes, index);
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(self);
    if (!contents || index >= GT_METAL_SHARED_LIMIT)
        return;
    while (contents->shared_count <= index)
        contents->shared[contents->shared_count++] = (struct gt_metal_shared){0};
    contents->shared[index] = (struct gt_metal_shared){(uint32_t)size_bytes, 0};
}

GT_METAL_HOT_HOOK(groups, DISPATCH_GROUPS, REQUIRED,
                  (, struct gt_metal_size grid, struct gt_metal_size block), (, grid, block)) {
    real(self, command, grid, block);
    note_dispatch(self, &grid, &block);
}

GT_METAL_HOT_HOOK(threads, DISPATCH_THREADS, REQUIRED,
                  (, struct gt_metal_size all, struct gt_metal_size block), (, all, block)) {
    real(self, command, all, block);
    struct gt_metal_size grid = gt_metal_grid_for(&all, &block);
    note_dispatch(self, &grid, &block);
}

GT_METAL_HOOK(indirect, DISPATCH_INDIRECT, OPTIONAL,
              (, id sizes, uint64_t offset, struct gt_metal_size block), (, sizes, offset, block)) {
    real(self, command, sizes, offset, block);
    note_dispatch(self, &unknown, &block);
}

GT_METAL_HOOK(indirect_4, DISPATCH_INDIRECT_4, OPTIONAL,
              (, uint64_t address, struct gt_metal_size block), (, address, block)) {
    real(self, command, address, block);
    note_dispatch(self, &unknown, &block);
}

GT_METAL_HOOK(threads_indirect_4, DISPATCH_THREADS_INDIRECT_4, OPTIONAL, (, uint64_t address),
              (, address)) {
    real(self, command, address);
    note_dispatch(self, &unknown, &unknown);
}

GT_METAL_HOOK(execute, EXECUTE_RANGE, OPTIONAL, (, id commands, struct gt_metal_range range),
              (, commands, range)) {
    real(self, command, commands, range);
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(self);
    if (!contents || !gt_metal_indirect_is_known(commands, range)) {
        note_uncounted(self);
        return;
    }
    contents->has_replay = true;
    for (uint64_t i = 0; i < range.length; i++) {
        struct gt_metal_dispatch one = gt_metal_indirect_dispatch(commands, range.location + i);
        if (one.grid[0] && one.grid[1] && one.grid[2])
            add_dispatch(contents, one);
    }
}

// Here the GPU reads the range from memory.
GT_METAL_HOOK(execute_indirect, EXECUTE_INDIRECT, OPTIONAL,
              (, id commands, id range, uint64_t offset), (, commands, range, offset)) {
    real(self, command, commands, range, offset);
    note_uncounted(self);
}

GT_METAL_HOOK(execute_indirect_4, EXECUTE_INDIRECT_4, OPTIONAL, (, id commands, uint64_t address),
              (, commands, address)) {
    real(self, command, commands, address);
    note_uncounted(self);
}

GT_METAL_HOOK(push_group, PUSH_GROUP, OPTIONAL, (, id name), (, name)) {
    real(self, command, name);
    gt_metal_contents_push_group(gt_metal_contents_of_encoder(self), name);
}

GT_METAL_HOOK(pop_group, POP_GROUP, OPTIONAL, (), ()) {
    real(self, command);
    gt_metal_contents_pop_group(gt_metal_contents_of_encoder(self));
}

GT_METAL_HOOK(end_encoding, END_ENCODING, REQUIRED, (), ()) {
    struct gt_metal_contents *contents = gt_metal_contents_of_encoder(self);
    if (contents && !contents->is_encoder_deferred) {
        gt_metal_pass_end(contents, self, gt_metal_contents_sole_dispatch(contents));
        gt_metal_contents_close_encoder(contents);
    }
    real(self, command);
}

static struct gt_metal_hook *const hooks[] = {&set_pipeline,
                                              &set_shared,
                                              &groups,
                                              &threads,
                                              &indirect,
                                              &indirect_4,
                                              &threads_indirect_4,
                                              &execute,
                                              &execute_indirect,
                                              &execute_indirect_4,
                                              &push_group,
                                              &pop_group,
                                              &end_encoding,
                                              NULL};
static struct gt_metal_kind kind = {.hooks = hooks};

id gt_metal_encoder_made(struct gt_metal_contents *contents, id encoder) {
    if (contents && encoder)
        gt_metal_contents_open_encoder(contents, encoder);
    if (gt_config.wants_roofline)
        gt_metal_watch_bindings(encoder);
    return gt_metal_hook_class(&kind, encoder);
}

bool gt_metal_sees_every_dispatch(void) {
    return !kind.has_gaps;
}
