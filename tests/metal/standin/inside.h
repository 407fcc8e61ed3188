// What the stand-in's files share. These are functions, so that no hook sees them.
#pragma once

#include "metal.h"

// A new object of the device's.
id new_resource(Class class, Resource *owner);

void add_command(Commands *commands, struct command command);
void add_dispatch(EncoderBase *encoder, MTLSize group);
id begin_encoder(Class class, Commands *commands, MTLComputePassDescriptor *pass);

// Makes a pipeline on another thread, and gives it to the block there.
void compile_later(Resource *function, Resource *owner, id block);

uint64_t gpu_ticks_at(uint64_t host_ns);
void gpu_enqueue(Buffer *buffer);
void gpu_commit(Buffer *buffer);

// Blocks until `*value` is at least `least`. Returns false at the timeout.
bool gpu_await(uint64_t *value, uint64_t least, uint64_t timeout_ms);

unsigned capture_number(void);
void capture_commands(Commands *commands);

// The device inside the layers that the environment asks for.
Device *with_layers(Device *device);
Device *inside_layer(Device *device); // nil for the device itself
