// Indirect command buffers.
#include "scenario.h"

enum { KERNEL_COUNT = 3, COMMAND_COUNT = 6 };

static IndirectCommands *commands_of(Device *device, NSUInteger count, bool inherits_pipeline) {
    MTLIndirectCommandBufferDescriptor *how =
        [[MTLIndirectCommandBufferDescriptor new] autorelease];
    [how setInheritPipelineState:inherits_pipeline];
    return [[device newIndirectCommandBufferWithDescriptor:how maxCommandCount:count
                                                   options:0] autorelease];
}

static void write_dispatch(IndirectCommands *commands, NSUInteger index, Pipeline *pipeline,
                           NSUInteger width) {
    IndirectCommand *command = [commands indirectComputeCommandAtIndex:index];
    if (pipeline)
        [command setComputePipelineState:pipeline];
    [command concurrentDispatchThreadgroups:(MTLSize){width, 1, 1} threadsPerThreadgroup:ONE];
}

static void execute(Queue *queue, IndirectCommands *commands, NSRange range) {
    Buffer *buffer = [queue commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline_of([queue device], "inherited"), 0);
    [encoder executeCommandsInBuffer:commands withRange:range];
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// As tinygrad's JIT does: writes the commands once, and widens one grid for each token. On an M1 or
// M2 it also names each pipeline in an empty dispatch.
static void tinygrad_with(int token_count, bool names_pipelines) {
    static const char *const names[KERNEL_COUNT] = {"norm", "attend", "mat_vec"};
    Queue *queue = queue_of(default_device());
    IndirectCommands *commands = commands_of([queue device], COMMAND_COUNT, false);
    Pipeline *pipelines[KERNEL_COUNT];
    for (int i = 0; i < KERNEL_COUNT; i++)
        pipelines[i] = pipeline_of([queue device], names[i]);
    for (int i = 0; i < COMMAND_COUNT; i++)
        write_dispatch(commands, i, pipelines[i % KERNEL_COUNT], 1);
    for (int token = 1; token <= token_count; token++) {
        write_dispatch(commands, 1, nil, token);
        Buffer *buffer = [queue commandBuffer];
        Encoder *encoder = [buffer computeCommandEncoder];
        [encoder useResource:commands usage:1];
        for (int i = 0; names_pipelines && i < KERNEL_COUNT; i++) {
            [encoder setComputePipelineState:pipelines[i]];
            [encoder dispatchThreadgroups:(MTLSize){0} threadsPerThreadgroup:(MTLSize){0}];
        }
        [encoder executeCommandsInBuffer:commands withRange:(NSRange){0, COMMAND_COUNT}];
        [encoder endEncoding];
        commit_and_wait(buffer);
    }
}

static void tinygrad(int token_count) {
    tinygrad_with(token_count, false);
}

static void tinygrad_on_m1(int token_count) {
    tinygrad_with(token_count, true);
}

// The last three of four commands, of which one has an empty grid; then an inherited pipeline.
static void every_command(int count) {
    Queue *queue = queue_of(default_device());
    IndirectCommands *commands = commands_of([queue device], 4, false);
    Pipeline *pipeline = pipeline_of([queue device], "own");
    write_dispatch(commands, 1, pipeline, 7);
    write_dispatch(commands, 2, pipeline, 0);
    IndirectCommand *last = [commands indirectComputeCommandAtIndex:3];
    [last setComputePipelineState:pipeline];
    [last setThreadgroupMemoryLength:64 atIndex:0];
    [last setThreadgroupMemoryLength:32 atIndex:2];
    [last concurrentDispatchThreads:(MTLSize){100, 1, 1} threadsPerThreadgroup:(MTLSize){32, 1, 1}];
    execute(queue, commands, (NSRange){1, 3});
    commands = commands_of([queue device], 1, true);
    write_dispatch(commands, 0, nil, 5);
    execute(queue, commands, (NSRange){0, 1});
}

// One plain dispatch, and two commands that the host cannot vouch for. The count chooses why.
static void unknown_commands(int count) {
    Queue *queue = queue_of(default_device());
    Device *device = [queue device];
    Pipeline *pipeline = pipeline_of(device, "plain");
    IndirectCommands *commands = commands_of(device, 2, false);
    NSRange all = {0, 2};
    for (int i = 0; i < (count == 1 ? 1 : 2); i++)
        write_dispatch(commands, i, pipeline, 1);
    Buffer *buffer = encoded(queue, pipeline, 1);
    EncoderBase *blit = [buffer blitCommandEncoder];
    if (count == 2)
        [commands resetWithRange:(NSRange){1, 1}];
    else if (count == 3)
        [[commands indirectComputeCommandAtIndex:0] reset];
    else if (count == 4)
        [commands gpuResourceID];
    else if (count == 5)
        [blit resetCommandsInBuffer:commands withRange:all];
    else if (count == 6)
        [blit optimizeIndirectCommandBuffer:commands withRange:all];
    else if (count == 7)
        [blit copyIndirectCommandBuffer:commands_of(device, 2, false)
                            sourceRange:all
                            destination:commands
                       destinationIndex:0];
    [blit endEncoding];
    Encoder *encoder = [buffer computeCommandEncoder];
    if (count == 8)
        [encoder executeCommandsInBuffer:commands
                          indirectBuffer:[[device newBufferWithLength:8 options:0] autorelease]
                    indirectBufferOffset:0];
    else
        [encoder executeCommandsInBuffer:commands withRange:all];
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// One encoder: a dispatch, a command that the host did not write, and more dispatches.
static void mixed_commands(int count) {
    Device *device = default_device();
    Buffer *buffer = [queue_of(device) commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline_of(device, "first"), 1);
    [encoder executeCommandsInBuffer:commands_of(device, 1, false) withRange:(NSRange){0, 1}];
    dispatch(encoder, pipeline_of(device, "second"), count);
    [encoder endEncoding];
    commit_and_wait(buffer);
}

const struct scenario replay_scenarios[] = {
    {"tinygrad", tinygrad},
    {"tinygrad_on_m1", tinygrad_on_m1},
    {"every_command", every_command},
    {"unknown_commands", unknown_commands},
    {"mixed_commands", mixed_commands},
    {NULL, NULL},
};
