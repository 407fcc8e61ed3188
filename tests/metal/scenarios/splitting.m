// Encoders whose dispatches lean on what came before them. Meant for the trait `logged`.
#include "scenario.h"

static Memory *named(const char *label) {
    Memory *memory = [[default_device() newBufferWithLength:256 options:0] autorelease];
    [memory setLabel:string("%s", label)];
    return memory;
}

static void run(Encoder *encoder, NSUInteger width) {
    [encoder dispatchThreadgroups:(MTLSize){width, 2, 3} threadsPerThreadgroup:(MTLSize){4, 5, 6}];
}

static void bind_one_by_one(Encoder *encoder) {
    uint32_t word = 0x11223344;
    [encoder setBuffer:named("a") offset:16 atIndex:0];
    [encoder setBuffer:named("b") offset:32 attributeStride:8 atIndex:1];
    [encoder setBytes:&word length:sizeof word atIndex:2];
    word = 0x55667788; // Metal has taken a copy
    [encoder setBytes:&word length:sizeof word attributeStride:4 atIndex:3];
    word = 0;
    [encoder setVisibleFunctionTable:named("visible") atBufferIndex:4];
    [encoder setIntersectionFunctionTable:named("intersection") atBufferIndex:5];
    [encoder setAccelerationStructure:named("structure") atBufferIndex:6];
    [encoder setTexture:named("texture") atIndex:0];
    [encoder setSamplerState:named("sampler") atIndex:0];
    [encoder setSamplerState:named("clamped") lodMinClamp:0.5f lodMaxClamp:2.5f atIndex:1];
    [encoder setThreadgroupMemoryLength:64 atIndex:1];
    [encoder setImageblockWidth:8 height:4];
    [encoder setStageInRegion:(MTLRegion){{7, 0, 0}, {1, 1, 9}}];
    [encoder useResource:named("resident") usage:1];
    [encoder useHeap:named("heap")];
}

static void bind_in_ranges(Encoder *encoder) {
    id pair[] = {named("x"), named("y")};
    NSUInteger offsets[] = {48, 64}, strides[] = {12, 20};
    float least[] = {1, 2}, most[] = {3, 4};
    [encoder setBuffers:pair offsets:offsets withRange:(NSRange){7, 2}];
    [encoder setBuffers:pair offsets:offsets attributeStrides:strides withRange:(NSRange){9, 2}];
    [encoder setVisibleFunctionTables:pair withBufferRange:(NSRange){11, 2}];
    [encoder setIntersectionFunctionTables:pair withBufferRange:(NSRange){13, 2}];
    [encoder setTextures:pair withRange:(NSRange){1, 2}];
    [encoder setSamplerStates:pair withRange:(NSRange){2, 2}];
    [encoder setSamplerStates:pair lodMinClamps:least lodMaxClamps:most withRange:(NSRange){4, 2}];
    [encoder useResources:pair count:2 usage:1];
    [encoder useResources:pair count:1 usage:2];
    [encoder useHeaps:pair count:2];
}

static void rebind(Encoder *encoder) {
    [encoder setBufferOffset:80 atIndex:0];
    [encoder setBufferOffset:96 attributeStride:24 atIndex:1];
    [encoder setBufferOffset:112 atIndex:1];
    [encoder setBufferOffset:128 atIndex:7];
    [encoder setBuffer:named("c") offset:0 atIndex:7]; // the offset before is gone with its buffer
    [encoder setBuffer:named("d") offset:0 atIndex:2];
    [encoder setBuffer:nil offset:0 atIndex:8];
    [encoder setTexture:nil atIndex:0];
    [encoder setStageInRegionWithIndirectBuffer:named("region") indirectBufferOffset:4];
}

// Six dispatches. The objects go with their pool before the encoder ends.
static void encode_with_every_binding(Encoder *encoder, Device *device) {
    Pipeline *first = pipeline_of(device, "first"), *second = pipeline_of(device, "second");
    void *pool = objc_autoreleasePoolPush();
    [encoder pushDebugGroup:string("outer")];
    [encoder setComputePipelineState:first];
    bind_one_by_one(encoder);
    [encoder pushDebugGroup:string("inner")];
    run(encoder, 1);
    bind_in_ranges(encoder);
    [encoder insertDebugSignpost:string("here")];
    run(encoder, 2);
    [encoder popDebugGroup];
    [encoder memoryBarrierWithScope:1];
    rebind(encoder);
    run(encoder, 3);
    [encoder setComputePipelineState:second];
    [encoder dispatchThreads:(MTLSize){100, 7, 1} threadsPerThreadgroup:(MTLSize){32, 1, 1}];
    id written = named("written");
    [encoder memoryBarrierWithResources:&written count:1];
    [encoder dispatchThreadgroupsWithIndirectBuffer:named("sizes")
                               indirectBufferOffset:8
                              threadsPerThreadgroup:(MTLSize){2, 3, 4}];
    [encoder popDebugGroup];
    run(encoder, 6);
    objc_autoreleasePoolPop(pool);
}

static Encoder *concurrent_encoder(Buffer *buffer, const char *label) {
    Encoder *encoder = [buffer computeCommandEncoderWithDispatchType:MTLDispatchTypeConcurrent];
    [encoder setLabel:string("%s", label)];
    require([encoder dispatchType] == MTLDispatchTypeConcurrent && [encoder label] &&
                [encoder device] == [buffer device],
            "the encoder is as asked");
    return encoder;
}

// Three buffers of 2, 6 and 2 dispatches that only fences order. As in MLX, a wait comes last.
static void bindings(int count) {
    Device *device = default_device();
    Queue *queue = queue_of(device);
    Fence *before = nil;
    Buffer *buffer = nil;
    for (int i = 0; i < 3; i++) {
        buffer = [queue commandBufferWithUnretainedReferences];
        Encoder *encoder = concurrent_encoder(buffer, i == 1 ? "middle" : "end");
        Fence *after = [[device newFence] autorelease];
        if (after)
            [encoder updateFence:after];
        if (i == 1)
            encode_with_every_binding(encoder, device);
        else
            dispatch(encoder, pipeline_of(device, "plain"), 2);
        if (before)
            [encoder waitForFence:before];
        [encoder endEncoding];
        [buffer commit];
        before = after;
    }
    [buffer waitUntilCompleted];
}

// An encoder of three dispatches with a call that cannot be carried, and one of two without.
static void private_state(int count) {
    Device *device = default_device();
    Buffer *buffer = [queue_of(device) commandBuffer];
    Encoder *encoder = concurrent_encoder(buffer, "private");
    [encoder setBuffer:named("a") offset:0 atIndex:0];
    dispatch(encoder, pipeline_of(device, "whole"), 1);
    [encoder memoryBarrierWithScope:1];
    [encoder setPrivateMode:7];
    [encoder setBuffer:named("b") offset:0 atIndex:1];
    run(encoder, 2);
    run(encoder, 3);
    [encoder endEncoding];
    encoder = concurrent_encoder(buffer, "public");
    dispatch(encoder, pipeline_of(device, "parted"), 2);
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// Each token is one encoder of three dispatches, which begins with a debug group.
static void marked_inside(int token_count) {
    Queue *queue = queue_of(default_device());
    Pipeline *pipeline = pipeline_of([queue device], "plain");
    while (token_count--) {
        Buffer *buffer = [queue commandBuffer];
        Encoder *encoder = [buffer computeCommandEncoder];
        [encoder pushDebugGroup:string("token")];
        dispatch(encoder, pipeline, 3);
        [encoder popDebugGroup];
        [encoder endEncoding];
        commit_and_wait(buffer);
    }
}

// Each token has `plain` four times in one encoder, and then once alone, and `last` alone.
static void partly_alone(int token_count) {
    Queue *queue = queue_of(default_device());
    Pipeline *plain = pipeline_of([queue device], "plain");
    Pipeline *last = pipeline_of([queue device], "last");
    while (token_count--) {
        [encoded(queue, plain, 4) commit];
        [encoded(queue, plain, 1) commit];
        commit_and_wait(encoded(queue, last, 1));
    }
}

const struct scenario splitting_scenarios[] = {
    {"bindings", bindings},           {"private_state", private_state},

    {"marked_inside", marked_inside}, {"partly_alone", partly_alone},   {NULL, NULL},
};
