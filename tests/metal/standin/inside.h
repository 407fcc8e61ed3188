// What the stand-in's files share. These are functions, so that no hook sees them.
#pragma once

#include "metal.h"

// A new object of the device's.
id new_resource(Class class, Resource *owner);

void add_command(Commands *commands, struct command command);
void add_dispatch(EncoderBase *encoder, MTLSize grid, MTLSize group);
void add_indirect_dispatches(EncoderBase *encoder, IndirectCommands *commands, NSRange range);
id begin_encoder(Class class, Commands *commands, MTLComputePassDescriptor *pass);

// What is bound at one index. Bytes are an NSData.
struct binding {
    id object; // retained
    NSUInteger offset, stride;
    float clamps[2];
};

enum { INDEX_COUNT = 31 };

struct encoder_state {
    struct binding buffers[INDEX_COUNT], textures[INDEX_COUNT], samplers[INDEX_COUNT];
    NSUInteger shared_bytes[INDEX_COUNT], imageblock[2], private_mode;
    char stage_in[64];
    NSArray *uses, *signposts; // of texts; the second since the last dispatch
    char groups[256];
    struct encoder_log *log;
};

struct encoder_state *state_of(EncoderBase *encoder);
void end_state(EncoderBase *encoder);

// Under the trait `logged`. An encoder's dispatches are printed at its end.
bool is_logged(void);
const char *label_of(Resource *resource);
void log_dispatch(EncoderBase *encoder, MTLSize grid, MTLSize group);
void end_log(struct encoder_log *log);

// Gives the object to the block on another thread, and releases it there.
void deliver_later(id object, id block);

// Makes a pipeline on another thread, and gives it to the block there.
void compile_later(Resource *function, Resource *owner, id block);

// Shaders that really run. Each of the last four does nothing for any other function or pipeline.
void add_constant_value(MTLFunctionConstantValues *values, const void *value, NSUInteger type,
                        NSUInteger index);
Library *new_shader_library(Resource *owner, NSString *source, NSError **error);
Pipeline *new_shader_pipeline(Resource *function);
id reflection_of(Pipeline *pipeline);
void attach_launch(EncoderBase *encoder, MTLSize groups, MTLSize threads); // to its last dispatch
bool run_shader(Pipeline *pipeline, Buffer *buffer);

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
