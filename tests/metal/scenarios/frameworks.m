// Decoding loops that make their Metal calls in the order that real programs do. A token is
// 14 kernels: one embed, four layers of norm, mat_vec and rope, and one argmax.
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

enum { KERNEL_COUNT = 5, NODE_COUNT = 14 };

static const struct kernel {
    const char *name;
    MTLSize size, group;
    bool counts_threads; // the size is in threads, not threadgroups
} kernels[KERNEL_COUNT] = {
    {"embed", {4096, 1, 1}, {256, 1, 1}, true},  {"norm", {1, 1, 1}, {1024, 1, 1}, false},
    {"mat_vec", {512, 3, 2}, {32, 2, 1}, false}, {"rope", {100, 33, 1}, {32, 8, 1}, true},
    {"argmax", {1, 1, 1}, {512, 1, 1}, false},
};

static Pipeline *pipelines[KERNEL_COUNT];

static void load_model(Device *device) {
    for (int i = 0; i < KERNEL_COUNT; i++)
        pipelines[i] = pipeline_of(device, kernels[i].name);
}

static void encode_node(Encoder *encoder, int node) {
    int index = node == 0 ? 0 : node == NODE_COUNT - 1 ? KERNEL_COUNT - 1 : 1 + (node - 1) % 3;
    const struct kernel *kernel = &kernels[index];
    [encoder setComputePipelineState:pipelines[index]];
    if (kernel->counts_threads)
        [encoder dispatchThreads:kernel->size threadsPerThreadgroup:kernel->group];
    else
        [encoder dispatchThreadgroups:kernel->size threadsPerThreadgroup:kernel->group];
}

// ---- MLX: commits every few kernels, makes the next buffer at once, and waits on an event ----

enum { MLX_NODES_PER_BUFFER = 5 };

struct stream {
    Device *device;
    Queue *queue;
    Buffer *buffer;
};

static void check_for_error(Block *block, id buffer, id second, id third) {
    require([buffer status] == STATUS_COMPLETED, "a handler runs after the work");
}

static void mlx_commit(struct stream *stream) {
    Block handler = block_of(check_for_error, NULL);
    [stream->buffer addCompletedHandler:(id)&handler];
    [stream->buffer commit];
    [stream->buffer release];
    stream->buffer = [[stream->queue commandBufferWithUnretainedReferences] retain];
}

static struct stream mlx_open(void) {
    Device *device = [[MTLCopyAllDevices() autorelease] objectAtIndex:0];
    Queue *queue = queue_of(device);
    load_model(device);
    return (struct stream){device, queue, [[queue commandBufferWithUnretainedReferences] retain]};
}

// Returns a new event that reaches 1 when the token is ready.
static Event *mlx_evaluate(struct stream *stream, int token) {
    void *pool = objc_autoreleasePoolPush();
    Event *event = [stream->device newSharedEvent];
    for (int node = 0; node < NODE_COUNT;) {
        [stream->buffer setLabel:string("token %d", token)];
        Encoder *encoder =
            [stream->buffer computeCommandEncoderWithDispatchType:MTLDispatchTypeConcurrent];
        require([encoder dispatchType] == MTLDispatchTypeConcurrent, "the encoder is as asked");
        for (int i = 0; i < MLX_NODES_PER_BUFFER && node < NODE_COUNT; i++)
            encode_node(encoder, node++);
        [encoder endEncoding];
        if (node == NODE_COUNT)
            [stream->buffer encodeSignalEvent:event value:1];
        mlx_commit(stream);
    }
    objc_autoreleasePoolPop(pool);
    return event;
}

static void mlx_read(Event *event) {
    if ([event signaledValue] < 1)
        [event waitUntilSignaledValue:1 timeoutMS:UINT64_MAX];
    [event release];
}

static void mlx_synchronize_and_close(struct stream *stream) {
    Buffer *last = [[stream->buffer retain] autorelease];
    mlx_commit(stream);
    [last waitUntilCompleted];
    [stream->buffer release];
}

static void mlx(int token_count) {
    struct stream stream = mlx_open();
    for (int token = 1; token <= token_count; token++)
        mlx_read(mlx_evaluate(&stream, token));
    mlx_synchronize_and_close(&stream);
}

enum pace { AS_THE_GPU_GOES, FINISHES_MEANWHILE, SOMETIMES_KEEPS_UP };

// As mlx-lm does: issues the next token, whose input is this one, and only then reads this one.
static void mlx_ahead_with(int token_count, enum pace pace, bool reads_last) {
    struct stream stream = mlx_open();
    Event *event = mlx_evaluate(&stream, 1);
    for (int token = 2; token <= token_count; token++) {
        if (pace == SOMETIMES_KEEPS_UP && token % 3 == 0)
            finish_gpu_work();
        bool is_available = [event signaledValue] >= 1;
        if (pace == FINISHES_MEANWHILE)
            finish_gpu_work();
        Event *next = mlx_evaluate(&stream, token);
        if (is_available)
            [event release];
        else
            mlx_read(event);
        event = next;
    }
    if (reads_last)
        mlx_read(event);
    else
        [event release];
    mlx_synchronize_and_close(&stream);
}

static void mlx_ahead(int token_count) {
    mlx_ahead_with(token_count, AS_THE_GPU_GOES, true);
}

static void mlx_just_ahead(int token_count) {
    mlx_ahead_with(token_count, FINISHES_MEANWHILE, true);
}

static void mlx_unread(int token_count) {
    mlx_ahead_with(token_count, AS_THE_GPU_GOES, false);
}

static void mlx_uneven(int token_count) {
    mlx_ahead_with(token_count, SOMETIMES_KEEPS_UP, false);
}

// ---- ggml: enqueues a graph's buffers in order, and encodes them on several threads ----

enum { GGML_PART_COUNT = 3, GGML_NODES_PER_PART = 5 };

struct part {
    Buffer *buffer;
    int first_node;
    pthread_t thread;
};

static void *ggml_encode(void *given) {
    const struct part *part = given;
    void *pool = objc_autoreleasePoolPush();
    Encoder *encoder =
        [part->buffer computeCommandEncoderWithDispatchType:MTLDispatchTypeConcurrent];
    int end = part->first_node + GGML_NODES_PER_PART;
    for (int node = part->first_node; node < end && node < NODE_COUNT; node++) {
        [encoder pushDebugGroup:string("%s", node % 13 ? "layers" : "ends")];
        encode_node(encoder, node);
        [encoder popDebugGroup];
    }
    [encoder endEncoding];
    [part->buffer commit];
    objc_autoreleasePoolPop(pool);
    return NULL;
}

static void ggml_compute(Queue *queue, int token) {
    struct part parts[GGML_PART_COUNT];
    for (int i = 0; i < GGML_PART_COUNT; i++) {
        parts[i].buffer = [queue commandBufferWithUnretainedReferences];
        parts[i].first_node = i * GGML_NODES_PER_PART;
        [parts[i].buffer setLabel:string("token %d", token)];
        [parts[i].buffer enqueue];
    }
    ggml_encode(&parts[0]);
    for (int i = 1; i < GGML_PART_COUNT; i++)
        require(!pthread_create(&parts[i].thread, NULL, ggml_encode, &parts[i]), "no thread");
    for (int i = 1; i < GGML_PART_COUNT; i++)
        pthread_join(parts[i].thread, NULL);
    [parts[GGML_PART_COUNT - 1].buffer waitUntilCompleted];
    for (int i = 0; i < GGML_PART_COUNT; i++)
        require([parts[i].buffer status] == STATUS_COMPLETED, "buffers run in their order");
}

static void ggml(int token_count) {
    Queue *queue = queue_of(default_device());
    load_model([queue device]);
    for (int token = 1; token <= token_count; token++) {
        void *pool = objc_autoreleasePoolPush();
        ggml_compute(queue, token);
        objc_autoreleasePoolPop(pool);
    }
}

// ---- PyTorch: reaches Metal through MPS's command buffer, which replaces the one inside it ----

@interface MPSCommandBuffer : NSObject {
  @public
    Buffer *_root;
}
@end

@implementation MPSCommandBuffer
- (Encoder *)computeCommandEncoder {
    return [_root computeCommandEncoder];
}
- (void)commit {
    [_root commit];
}
- (void)commitAndContinue {
    [_root commit];
    _root = [[_root commandQueue] commandBuffer];
}
- (void)waitUntilCompleted {
    [_root waitUntilCompleted];
}
@end

static void pytorch_forward(Queue *queue) {
    MPSCommandBuffer *buffer = [[MPSCommandBuffer new] autorelease];
    buffer->_root = [queue commandBuffer];
    for (int node = 0; node < NODE_COUNT;) {
        Encoder *encoder = [buffer computeCommandEncoder];
        require([encoder dispatchType] == MTLDispatchTypeSerial, "the encoder is as asked");
        [encoder setLabel:string("%s", node ? "coalesced" : "graph")];
        for (int end = node ? node + 4 : 2; node < end; node++)
            encode_node(encoder, node);
        [encoder endEncoding];
        if (node == 6)
            [buffer commitAndContinue];
    }
    [buffer commit];
    [buffer waitUntilCompleted];
}

static void pytorch(int token_count) {
    Queue *queue = queue_of([[MTLCopyAllDevices() autorelease] objectAtIndex:0]);
    load_model([queue device]);
    while (token_count--) {
        void *pool = objc_autoreleasePoolPush();
        pytorch_forward(queue);
        objc_autoreleasePoolPop(pool);
    }
}

// ---- gpt-oss: an encoder for each kernel, and one commit for a whole token ----

enum { GPT_OSS_NODE_COUNT = 42, GPT_OSS_ENCODING_US = 5000 };

static void gpt_oss(int token_count) {
    Queue *queue = queue_of(default_device());
    load_model([queue device]);
    while (token_count--) {
        void *pool = objc_autoreleasePoolPush();
        Buffer *buffer = [queue commandBuffer];
        for (int node = 0; node < GPT_OSS_NODE_COUNT; node++) {
            Encoder *encoder = [buffer computeCommandEncoder];
            encode_node(encoder, node < NODE_COUNT ? node : 1 + node % 3);
            [encoder endEncoding];
        }
        usleep(GPT_OSS_ENCODING_US);
        commit_and_wait(buffer);
        objc_autoreleasePoolPop(pool);
    }
}

// A prompt's own kernel, and then ggml's tokens.
static void prompted(int token_count) {
    Queue *queue = queue_of(default_device());
    commit_and_wait(encoded(queue, pipeline_of([queue device], "mat_mat"), 20));
    ggml(token_count);
}

const struct scenario framework_scenarios[] = {
    {"mlx", mlx},
    {"mlx_ahead", mlx_ahead},
    {"mlx_just_ahead", mlx_just_ahead},
    {"ggml", ggml},
    {"pytorch", pytorch},
    {"mlx_unread", mlx_unread},
    {"mlx_uneven", mlx_uneven},
    {"gpt_oss", gpt_oss},
    {"prompted", prompted},
    {NULL, NULL},
};
