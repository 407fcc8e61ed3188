#include "scenario.h"

#include <stdio.h>

enum { ADDRESS = 0x10000 };

static MTLComputePipelineDescriptor *described(Device *device, const char *name) {
    MTLComputePipelineDescriptor *descriptor = [[MTLComputePipelineDescriptor new] autorelease];
    [descriptor setComputeFunctionDescriptor:function_of(device, name)];
    return descriptor;
}

static MTLComputePipelineDescriptor *specialized(Device *device, const char *name) {
    MTLComputePipelineDescriptor *descriptor = [[MTLComputePipelineDescriptor new] autorelease];
    MTLComputePipelineDescriptor *function = [[MTLComputePipelineDescriptor new] autorelease];
    [function setFunctionDescriptor:function_of(device, name)];
    [descriptor setComputeFunctionDescriptor:function];
    return descriptor;
}

static void compile_four(Device *device, Pipeline *pipelines[4]) {
    Compiler *compiler = [[device newCompilerWithDescriptor:nil error:NULL] autorelease];
    pipelines[0] = [[compiler newComputePipelineStateWithDescriptor:described(device, "groups")
                                                compilerTaskOptions:nil
                                                              error:NULL] autorelease];
    pipelines[1] = [[compiler newComputePipelineStateWithDescriptor:specialized(device, "threads")
                                           dynamicLinkingDescriptor:nil
                                                compilerTaskOptions:nil
                                                              error:NULL] autorelease];
    [[compiler newComputePipelineStateWithDescriptor:described(device, "indirect_groups")
                                 compilerTaskOptions:nil
                                   completionHandler:pipeline_handler()] release];
    pipelines[2] = await_pipeline();
    [[compiler newComputePipelineStateWithDescriptor:described(device, "indirect_threads")
                            dynamicLinkingDescriptor:nil
                                 compilerTaskOptions:nil
                                   completionHandler:pipeline_handler()] release];
    pipelines[3] = await_pipeline();
}

static void encode_two(Buffer4 *const buffers[2], Pipeline *pipelines[4]) {
    [buffers[0] beginCommandBufferWithAllocator:nil];
    [buffers[0] pushDebugGroup:string("direct")];
    Encoder4 *encoder = [buffers[0] computeCommandEncoder];
    dispatch(encoder, pipelines[0], 2);
    [encoder setComputePipelineState:pipelines[1]];
    [encoder dispatchThreads:(MTLSize){65, 1, 1} threadsPerThreadgroup:(MTLSize){32, 1, 1}];
    [encoder endEncoding];
    [buffers[0] popDebugGroup];
    [buffers[0] endCommandBuffer];

    [buffers[1] beginCommandBufferWithAllocator:nil options:nil];
    encoder = [buffers[1] computeCommandEncoder];
    [encoder setComputePipelineState:pipelines[2]];
    [encoder dispatchThreadgroupsWithIndirectBuffer:ADDRESS threadsPerThreadgroup:ONE];
    [encoder setComputePipelineState:pipelines[3]];
    [encoder dispatchThreadsWithIndirectBuffer:ADDRESS];
    [encoder endEncoding];
    [buffers[1] endCommandBuffer];
}

static void print_feedback(Block *block, id feedback, id second, id third) {
    puts([feedback GPUEndTime] > [feedback GPUStartTime] ? "feedback" : "no times");
}

// Each token reuses two command buffers, commits both at once, and looks before it waits.
static void decode(int token_count, bool wants_feedback) {
    Device *device = default_device();
    Queue4 *queue = wants_feedback ? [device newMTL4CommandQueueWithDescriptor:nil error:NULL]
                                   : [device newMTL4CommandQueue];
    Buffer4 *buffers[2] = {[[device newCommandBuffer] autorelease],
                           [[device newCommandBuffer] autorelease]};
    Event *event = event_of(device);
    Pipeline *pipelines[4];
    compile_four(device, pipelines);
    encode_two(buffers, pipelines); // never committed
    for (uint64_t token = 1; token <= (uint64_t)token_count; token++) {
        encode_two(buffers, pipelines);
        if (wants_feedback) {
            MTL4CommitOptions *options = [[MTL4CommitOptions new] autorelease];
            Block handler = block_of(print_feedback, NULL);
            [options addFeedbackHandler:(id)&handler];
            [queue commit:buffers count:2 options:options];
        } else {
            [queue commit:buffers count:2];
        }
        [queue signalEvent:event value:token];
        if ([event signaledValue] < token)
            [event waitUntilSignaledValue:token timeoutMS:UINT64_MAX];
    }
    finish_gpu_work();
    [queue release];
}

static void metal4(int token_count) {
    decode(token_count, false);
}

static void metal4_feedback(int token_count) {
    decode(token_count, true);
}

static void metal4_indirect_commands(int count) {
    Device *device = default_device();
    Buffer4 *buffer = [[device newCommandBuffer] autorelease];
    [buffer beginCommandBufferWithAllocator:nil];
    Encoder4 *encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline_of(device, "plain"), 1);
    [encoder executeCommandsInBuffer:nil indirectBuffer:ADDRESS];
    [encoder endEncoding];
    [buffer endCommandBuffer];
    [(Queue4 *)[[device newMTL4CommandQueue] autorelease] commit:&buffer count:1];
    finish_gpu_work();
}

const struct scenario metal4_scenarios[] = {
    {"metal4", metal4},
    {"metal4_feedback", metal4_feedback},
    {"metal4_indirect_commands", metal4_indirect_commands},
    {NULL, NULL},
};
