// The calls that a program has made on a compute encoder, kept to be sent later.
#pragma once

#include "shared/metal/objc.h"

enum gt_metal_role {
    // State, which holds until a command of the same role and index replaces it.
    GT_METAL_PIPELINE,
    GT_METAL_BUFFER, // or whatever else has a buffer's index: bytes, function tables, structures
    GT_METAL_OFFSET, // a new buffer replaces it too
    GT_METAL_STRIDE, // an offset with a stride, which a plain offset leaves in place
    GT_METAL_TEXTURE,
    GT_METAL_SAMPLER,
    GT_METAL_SHARED_BYTES,
    GT_METAL_IMAGEBLOCK,
    GT_METAL_STAGE_IN,
    GT_METAL_USE, // its index is the usage, and each object has its own
    // The rest.
    GT_METAL_PUSH,
    GT_METAL_POP,
    GT_METAL_SIGNPOST,
    GT_METAL_DISPATCH,
    GT_METAL_EXECUTE, // of an indirect command buffer
    GT_METAL_BARRIER,
    GT_METAL_WAIT,
    GT_METAL_UPDATE,
};

struct gt_metal_command {
    enum gt_selector selector;
    enum gt_metal_role role;
    uint64_t index;
    size_t object_count; // of the first words, which are objects
    size_t copied_bytes; // what the first word points to, and the program may overwrite
    uintptr_t words[4];  // the arguments that go in integer registers
    union {              // the others
        struct gt_metal_size sizes[2];
        struct gt_metal_region region;
        float clamps[2];
    };
    size_t first_dispatch;              // how many its command buffer held before it
    struct gt_metal_command *next_live; // for whoever replays it
};

struct gt_metal_commands {
    struct gt_metal_command *items;
    size_t count, capacity;
};

// Retains its objects and copies its bytes. Returns false where memory has run out.
bool gt_metal_commands_add(struct gt_metal_commands *commands,
                           const struct gt_metal_command *command);

void gt_metal_command_send(const struct gt_metal_command *command, id encoder);
void gt_metal_commands_send(const struct gt_metal_commands *commands, id encoder);
void gt_metal_commands_free(struct gt_metal_commands *commands);
