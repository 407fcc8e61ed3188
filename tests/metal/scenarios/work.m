// Ways to make pipelines, encode work and commit it.
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static Buffer *encoded_alone(const char *kernel, int count) {
    Device *device = default_device();
    return encoded(queue_of(device), pipeline_of(device, kernel), count);
}

static void plain(int count) {
    commit_and_wait(encoded_alone("plain", count));
}

static void unawaited(int count) {
    [encoded_alone("plain", count) commit];
}

static void killed(int count) {
    plain(count);
    raise(SIGKILL);
}

static void abandoned(int count) {
    Queue *queue = queue_of(default_device());
    Pipeline *dropped = pipeline_of([queue device], "dropped");
    while (count--) {
        void *pool = objc_autoreleasePoolPush();
        encoded(queue, dropped, 3);
        objc_autoreleasePoolPop(pool);
    }
    commit_and_wait(encoded(queue, pipeline_of([queue device], "kept"), 2));
}

static MTLComputePipelineDescriptor *described(Device *device, const char *name) {
    MTLComputePipelineDescriptor *descriptor = [[MTLComputePipelineDescriptor new] autorelease];
    [descriptor setComputeFunction:function_of(device, name)];
    return descriptor;
}

static void every_pipeline(int count) {
    Device *device = default_device();
    Buffer *buffer = [queue_of(device) commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    NSError *error = nil;
    id broken = function_of(device, "broken");
    id made = [device newComputePipelineStateWithFunction:broken error:&error];
    require(![made autorelease], "it fails");
    puts([[error localizedDescription] UTF8String]);
    [device newComputePipelineStateWithFunction:broken completionHandler:pipeline_handler()];
    require(!await_pipeline(), "it fails later too");

    made = [device newComputePipelineStateWithFunction:function_of(device, "reflected")
                                               options:1
                                            reflection:NULL
                                                 error:NULL];
    dispatch(encoder, [made autorelease], 1);
    made = [device newComputePipelineStateWithDescriptor:described(device, "described")
                                                 options:0
                                              reflection:NULL
                                                   error:NULL];
    dispatch(encoder, [made autorelease], 2);
    [device newComputePipelineStateWithFunction:function_of(device, "later")
                              completionHandler:pipeline_handler()];
    dispatch(encoder, await_pipeline(), 3);
    [device newComputePipelineStateWithFunction:function_of(device, "cached")
                                        options:0
                              completionHandler:pipeline_handler()];
    dispatch(encoder, await_pipeline(), 4);
    [device newComputePipelineStateWithDescriptor:described(device, "described_later")
                                          options:0
                                completionHandler:pipeline_handler()];
    dispatch(encoder, await_pipeline(), 5);
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// Pipelines from a private method, as MPS makes them. Each may have the address of the one before,
// which the GPU's thread or a hook let go of.
static void private_pipelines(int count) {
    Device *device = default_device();
    Queue *queue = queue_of(device);
    for (int i = 0; i < 3 * count; i++) {
        void *pool = objc_autoreleasePoolPush();
        Resource *function = function_of(device, "hidden");
        Pipeline *pipeline = i % 3 ? [[Pipeline newWithFunction:function device:device] autorelease]
                                   : pipeline_of(device, "public");
        if (i % 3 == 1)
            [pipeline setLabel:string("labelled")];
        commit_and_wait(encoded(queue, pipeline, 1));
        finish_gpu_work();
        objc_autoreleasePoolPop(pool);
    }
}

static void every_queue(int count) {
    id observer;
    NSArray *devices = [MTLCopyAllDevicesWithObserver(&observer, nil) autorelease];
    [observer release];
    Device *device = [devices objectAtIndex:0];
    Queue *sized = [[device newCommandQueueWithMaxCommandBufferCount:4] autorelease];
    Queue *other = [[device newCommandQueueWithDescriptor:nil] autorelease];
    Pipeline *pipeline = pipeline_of(device, "plain");
    [other setLabel:string("uploads")];
    commit_and_wait(encoded(sized, pipeline, 1));
    Buffer *buffer = [other commandBufferWithDescriptor:nil];
    Encoder *encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline, 2);
    [encoder endEncoding];
    commit_and_wait(buffer);
}

static void indirect(int count) {
    Device *device = default_device();
    Buffer *buffer = [queue_of(device) commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    [encoder setComputePipelineState:pipeline_of(device, "sparse")];
    while (count--)
        [encoder dispatchThreadgroupsWithIndirectBuffer:[[device newBufferWithLength:28
                                                                             options:0] autorelease]
                                   indirectBufferOffset:16
                                  threadsPerThreadgroup:(MTLSize){8, 4, 2}];
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// Each kernel is named for the group that it is in.
static void groups(int depth) {
    Device *device = default_device();
    Buffer *buffer = encoded(queue_of(device), pipeline_of(device, "none"), 1);
    [buffer pushDebugGroup:string("outer")];
    Encoder *encoder = [buffer computeCommandEncoder];
    for (int i = 0; i < depth; i++)
        [encoder pushDebugGroup:string("inner")];
    dispatch(encoder, pipeline_of(device, "inner"), 2);
    for (int i = 0; i < depth; i++)
        [encoder popDebugGroup];
    dispatch(encoder, pipeline_of(device, "outer"), 1);
    [encoder pushDebugGroup:string("left open")];
    [encoder endEncoding];
    encoder = [buffer computeCommandEncoder];
    [encoder popDebugGroup]; // one too many, which leaves the buffer's groups alone
    dispatch(encoder, pipeline_of(device, "outer"), 1);
    [encoder endEncoding];
    [buffer popDebugGroup];
    encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline_of(device, "none"), 1);
    [encoder endEncoding];
    commit_and_wait(buffer);
}

// Tokens of two rounds each, which only their debug group tells apart.
static void marked(int token_count) {
    Queue *queue = queue_of(default_device());
    Pipeline *pipeline = pipeline_of([queue device], "half");
    for (int half = 0; half < 2 * token_count; half++) {
        Buffer *buffer = [queue commandBuffer];
        if (half % 2 == 0) {
            [buffer pushDebugGroup:string("token %d", half / 2 + 1)];
            [buffer popDebugGroup];
        }
        Encoder *encoder = [buffer computeCommandEncoder];
        dispatch(encoder, pipeline, 2);
        [encoder endEncoding];
        commit_and_wait(buffer);
    }
}

// Encoders of 1, 2, ... dispatches, all open at once in buffers of their own.
static void interleaved(int count) {
    Queue *queue = queue_of(default_device());
    NSArray *buffers = [[NSArray new] autorelease], *encoders = [[NSArray new] autorelease];
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "k%d", i + 1);
        [buffers addObject:[queue commandBuffer]];
        [encoders addObject:[(Buffer *)[buffers objectAtIndex:i] computeCommandEncoder]];
        dispatch([encoders objectAtIndex:i], pipeline_of([queue device], name), 0);
    }
    for (int round = 0; round < count; round++)
        for (int i = round; i < count; i++)
            [[encoders objectAtIndex:i] dispatchThreadgroups:ONE threadsPerThreadgroup:ONE];
    for (int i = 0; i < count; i++) {
        [[encoders objectAtIndex:i] endEncoding];
        commit_and_wait([buffers objectAtIndex:i]);
    }
}

static void release_buffer(Block *block, id buffer, id second, id third) {
    [buffer release];
}

// Each buffer belongs to its handler, so it may be gone before its commit has returned.
static void *commit_and_forget(void *given) {
    Pipeline *pipeline = given;
    Queue *queue = [[pipeline device] newCommandQueue];
    for (int i = 0; i < 300; i++) {
        void *pool = objc_autoreleasePoolPush();
        Buffer *buffer = [encoded(queue, pipeline, 3) retain];
        objc_autoreleasePoolPop(pool);
        Block handler = block_of(release_buffer, NULL);
        [buffer addCompletedHandler:(id)&handler];
        [buffer commit];
    }
    [queue release];
    return NULL;
}

static void threads(int count) {
    Pipeline *pipeline = pipeline_of(default_device(), "plain");
    pthread_t workers[count];
    for (int i = 0; i < count; i++)
        require(!pthread_create(&workers[i], NULL, commit_and_forget, pipeline), "no thread");
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
    finish_gpu_work();
}

static void many_encoders(int count) {
    Device *device = default_device();
    Pipeline *pipeline = pipeline_of(device, "plain");
    Buffer *buffer = [queue_of(device) commandBuffer];
    while (count--) {
        void *pool = objc_autoreleasePoolPush();
        Encoder *encoder = [buffer computeCommandEncoder];
        dispatch(encoder, pipeline, 1);
        [encoder endEncoding];
        objc_autoreleasePoolPop(pool);
    }
    commit_and_wait(buffer);
}

// `count` encoders with a dispatch, and then as many with none.
static void empty_encoders(int count) {
    Queue *queue = queue_of(default_device());
    Pipeline *pipeline = pipeline_of([queue device], "plain");
    for (int i = 0; i < 2 * count; i++) {
        void *pool = objc_autoreleasePoolPush();
        commit_and_wait(encoded(queue, pipeline, i < count));
        objc_autoreleasePoolPop(pool);
    }
}

// One encoder with a bare descriptor, and one with which the program samples for itself.
static void own_samples(int count) {
    Device *device = default_device();
    MTLCounterSampleBufferDescriptor *wish = [[MTLCounterSampleBufferDescriptor new] autorelease];
    [wish setCounterSet:[[device counterSets] objectAtIndex:1]];
    [wish setSampleCount:2];
    Samples *samples = [[device newCounterSampleBufferWithDescriptor:wish error:NULL] autorelease];
    MTLComputePassDescriptor *pass = [[MTLComputePassDescriptor new] autorelease];
    Attachment *attachment = [[pass sampleBufferAttachments] objectAtIndexedSubscript:0];
    [pass setDispatchType:MTLDispatchTypeConcurrent];
    Buffer *buffer = [queue_of(device) commandBuffer];
    for (int i = 0; i < 2; i++) {
        Encoder *encoder = [buffer computeCommandEncoderWithDescriptor:pass];
        require([encoder dispatchType] == MTLDispatchTypeConcurrent, "the encoder is as asked");
        require(i || ![attachment sampleBuffer], "the program's descriptor is left alone");
        [encoder setLabel:string("%s", i ? "own" : "bare")];
        dispatch(encoder, pipeline_of(device, "plain"), i ? 3 : 1);
        [encoder endEncoding];
        [attachment setSampleBuffer:samples];
        [attachment setEndOfEncoderSampleIndex:1];
    }
    commit_and_wait(buffer);
    const uint64_t *ticks = [[samples resolveCounterRange:(NSRange){0, 2}] bytes];
    printf("%lu\n", (unsigned long)(ticks[1] - ticks[0]));
}

// Works on each layer's device from the inside out, so that the classes of all are hooked.
static void every_layer(int count) {
    NSArray *devices = [MTLCopyAllDevices() autorelease];
    for (NSUInteger i = [devices count]; i-- > 0;) {
        Device *device = [devices objectAtIndex:i];
        commit_and_wait(encoded(queue_of(device), pipeline_of(device, "plain"), count));
    }
}

// These two are one program, with room between them for a late attach.
static Buffer *early_buffer;
static Pipeline *early_pipeline;
static Queue4 *early_queue_4;

static void prepare(int count) {
    Device *device = default_device();
    early_pipeline = [pipeline_of(device, "early") retain];
    early_buffer = [encoded(queue_of(device), early_pipeline, count) retain];
    early_queue_4 = [device newMTL4CommandQueue];
}

static void resume(int count) {
    commit_and_wait([early_buffer autorelease]);
    commit_and_wait(encoded([early_buffer commandQueue], [early_pipeline autorelease], count));
    [[early_queue_4 autorelease] commit:NULL count:0];
    finish_gpu_work();
}

static void objects(int count) {
    finish_gpu_work();
    printf("%ld\n", live_object_count());
}

const struct scenario work_scenarios[] = {
    {"plain", plain},
    {"unawaited", unawaited},
    {"killed", killed},
    {"abandoned", abandoned},
    {"every_pipeline", every_pipeline},
    {"private_pipelines", private_pipelines},
    {"every_queue", every_queue},
    {"indirect", indirect},
    {"groups", groups},
    {"marked", marked},
    {"interleaved", interleaved},
    {"threads", threads},
    {"many_encoders", many_encoders},
    {"empty_encoders", empty_encoders},
    {"own_samples", own_samples},
    {"every_layer", every_layer},
    {"prepare", prepare},
    {"resume", resume},
    {"objects", objects},
    {NULL, NULL},
};
