// Loops that learn of completions from their handlers, as MLX's scheduler and Dawn do.
#include "scenario.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t completed_count;

static void count_completion(Block *block, id buffer, id second, id third) {
    pthread_mutex_lock(&lock);
    ADD(completed_count, 1);
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
}

static void do_nothing(Block *block, id buffer, id second, id third) {}

static void sleep_until_completed(uint64_t count) {
    pthread_mutex_lock(&lock);
    while (LOAD(completed_count) < count)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

// Both make the next buffer as soon as they have committed one.
static struct {
    Queue *queue;
    Buffer *buffer;
    uint64_t counted;
} stream;

static void open_stream(void) {
    stream.queue = queue_of(default_device());
    stream.buffer = [[stream.queue commandBuffer] retain];
    stream.counted = LOAD(completed_count);
}

static void commit(bool is_counted) {
    Block handler = block_of(is_counted ? count_completion : do_nothing, NULL);
    stream.counted += is_counted;
    [stream.buffer addCompletedHandler:(id)&handler];
    [stream.buffer commit];
    [stream.buffer release];
    stream.buffer = [[stream.queue commandBuffer] retain];
}

static void close_stream(void) {
    [stream.buffer release];
    finish_gpu_work();
}

// ---- MLX with too many buffers in flight: commits an empty one, and sleeps for one to finish ----

enum { BUFFERS_PER_TOKEN = 6, NODES_PER_BUFFER = 40, MOST_IN_FLIGHT = 2, LAYER_SIZE = 3 };

// Each layer polls the token before, which wrote its cache.
static Event *evaluate(Pipeline *embed, Pipeline **layer, Event *before, int *empty_count) {
    Event *event = event_of([stream.queue device]);
    for (int i = 0; i < BUFFERS_PER_TOKEN; i++) {
        Encoder *encoder = [stream.buffer computeCommandEncoder];
        [before signaledValue];
        for (int node = i * NODES_PER_BUFFER; node < (i + 1) * NODES_PER_BUFFER; node++)
            dispatch(encoder, node ? layer[node % LAYER_SIZE] : embed, 1);
        [encoder endEncoding];
        commit(true);
        if (stream.counted - LOAD(completed_count) > MOST_IN_FLIGHT) {
            commit(false);
            ++*empty_count;
            sleep_until_completed(stream.counted - MOST_IN_FLIGHT);
        }
    }
    [stream.buffer encodeSignalEvent:event value:1];
    commit(false);
    return event;
}

static void read_token(Event *event) {
    if ([event signaledValue] < 1)
        [event waitUntilSignaledValue:1 timeoutMS:UINT64_MAX];
}

// Reads each token after issuing the next, by when it has long finished. Prints its empty commits.
static void run_mlx(int token_count, bool lets_gpu_catch_up) {
    open_stream();
    Device *device = [stream.queue device];
    Pipeline *embed = pipeline_of(device, "embed");
    Pipeline *layer[LAYER_SIZE] = {pipeline_of(device, "norm"), pipeline_of(device, "mat_vec"),
                                   pipeline_of(device, "rope")};
    int empty_count = 0;
    Event *event = evaluate(embed, layer, nil, &empty_count);
    while (--token_count) {
        if (lets_gpu_catch_up && token_count == 5)
            finish_gpu_work();
        bool is_ready = [event signaledValue] >= 1;
        Event *next = evaluate(embed, layer, event, &empty_count);
        if (!is_ready && token_count % 3) // the read may find its array detached, and not poll
            read_token(event);
        event = next;
    }
    read_token(event);
    close_stream();
    printf("%d\n", empty_count);
}

static void mlx_throttled(int token_count) {
    run_mlx(token_count, false);
}

static void mlx_catching_up(int token_count) {
    run_mlx(token_count, true);
}

// One buffer for each thing but compute work that a buffer can hold, and one with nothing.
static void other_commands(int count) {
    open_stream();
    for (int i = 0; i < 13; i++) {
        Buffer *buffer = stream.buffer;
        EncoderBase *encoder = i == 0   ? [buffer blitCommandEncoder]
                               : i == 1 ? [buffer blitCommandEncoderWithDescriptor:nil]
                               : i == 2 ? [buffer renderCommandEncoderWithDescriptor:nil]
                               : i == 3 ? [buffer parallelRenderCommandEncoderWithDescriptor:nil]
                               : i == 4 ? [buffer resourceStateCommandEncoder]
                               : i == 5 ? [buffer resourceStateCommandEncoderWithDescriptor:nil]
                               : i == 6 ? [buffer accelerationStructureCommandEncoder]
                               : i == 7
                                   ? [buffer accelerationStructureCommandEncoderWithDescriptor:nil]
                                   : nil;
        [encoder endEncoding];
        if (i == 8)
            [buffer encodeWaitForEvent:event_of([buffer device]) value:0];
        else if (i == 9)
            [buffer presentDrawable:nil];
        else if (i == 10)
            [buffer presentDrawable:nil atTime:0.5];
        else if (i == 11)
            [buffer presentDrawable:nil afterMinimumDuration:0.5];
        commit(false);
    }
    close_stream();
}

// ---- gpu.cpp on Dawn: one name for all kernels, one dispatch a buffer, and a wait after each ----

enum { SHADER_COUNT = 3 };

static Pipeline *dawn_pipeline(Device *device, int shader) {
    NSString *source = string("kernel void dawn_entry_point() { shader_%d(); }", shader);
    Library *library = [[device newLibraryWithSource:source options:nil error:NULL] autorelease];
    MTLComputePipelineDescriptor *descriptor = [[MTLComputePipelineDescriptor new] autorelease];
    [descriptor
        setComputeFunction:[[library newFunctionWithName:string("dawn_entry_point")] autorelease]];
    return [[device newComputePipelineStateWithDescriptor:descriptor
                                                  options:0
                                               reflection:NULL
                                                    error:NULL] autorelease];
}

static void dawn_loop(int step_count, void (*await)(uint64_t)) {
    open_stream();
    Event *event = event_of([stream.queue device]);
    Pipeline *pipelines[SHADER_COUNT];
    for (int i = 0; i < SHADER_COUNT; i++)
        pipelines[i] = dawn_pipeline([stream.queue device], i);
    for (int i = 0; i < step_count * SHADER_COUNT; i++) {
        Encoder *encoder = [stream.buffer computeCommandEncoder];
        [encoder setThreadgroupMemoryLength:1024 * (i % SHADER_COUNT) atIndex:0];
        dispatch(encoder, pipelines[i % SHADER_COUNT], 1);
        [encoder endEncoding];
        [stream.buffer encodeSignalEvent:event value:(uint64_t)i + 1];
        commit(true);
        await(stream.counted);
    }
    close_stream();
}

// gpu.cpp never sleeps on the condition that Dawn notifies. It looks at memory, again and again.
static void spin_until_completed(uint64_t count) {
    while (LOAD(completed_count) < count)
        usleep(100);
}

static void gpu_cpp(int step_count) {
    dawn_loop(step_count, spin_until_completed);
}

const struct scenario callback_scenarios[] = {
    {"mlx_throttled", mlx_throttled},
    {"mlx_catching_up", mlx_catching_up},
    {"other_commands", other_commands},
    {"gpu_cpp", gpu_cpp},
    {NULL, NULL},
};
