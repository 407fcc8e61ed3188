// What the scenarios share. All objects that these return are autoreleased.
#pragma once

#include "metal/standin/metal.h"

#define ONE ((MTLSize){1, 1, 1})

struct scenario {
    const char *name;
    void (*play)(int count);
};

// Each ends in a scenario with no name.
extern const struct scenario framework_scenarios[], work_scenarios[], wait_scenarios[],
    metal4_scenarios[], misuse_scenarios[], splitting_scenarios[], variant_scenarios[],
    memory_scenarios[], callback_scenarios[], replay_scenarios[];

Device *default_device(void);
Queue *queue_of(Device *device);
Event *event_of(Device *device);
Resource *function_of(Device *device, const char *name);
Pipeline *pipeline_of(Device *device, const char *name);

// `count` dispatches of one thread.
void dispatch(EncoderBase *encoder, Pipeline *pipeline, int count);

// A command buffer with one ended encoder of those.
Buffer *encoded(Queue *queue, Pipeline *pipeline, int count);

void commit_and_wait(Buffer *buffer);

// A handler for the methods that make a pipeline, a function or a library later. `await_pipeline`
// gives what it was given.
id pipeline_handler(void);
id await_pipeline(void);
