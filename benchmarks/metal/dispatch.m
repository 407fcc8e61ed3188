// Encodes and commits dispatches on the stand-in Metal classes, on the given number of threads, and
// prints what one costs its thread: nanoseconds of encoding, and then of encoding and committing.
#include "metal/scenarios/scenario.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BUFFER_COUNT = 200, DISPATCHES_PER_BUFFER = 250, KERNEL_COUNT = 16, THREAD_LIMIT = 16 };

struct worker {
    pthread_t thread;
    Queue *queue;
    Pipeline *pipelines[KERNEL_COUNT];
    double encoding_ns, whole_ns;
};

// Not the wall clock, since the threads, with the stand-in GPU's, may outnumber the cores.
static double thread_time_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// As in a decoder, each dispatch has another pipeline than the one before.
static void issue_buffer(struct worker *worker) {
    double start_ns = thread_time_ns();
    void *pool = objc_autoreleasePoolPush();
    Buffer *buffer = [worker->queue commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    double encoding_start_ns = thread_time_ns();
    for (NSUInteger i = 0; i < DISPATCHES_PER_BUFFER; i++) {
        [encoder setComputePipelineState:worker->pipelines[i % KERNEL_COUNT]];
        [encoder dispatchThreadgroups:(MTLSize){1 + i % 7 * 100, 1, 1}
                threadsPerThreadgroup:(MTLSize){64, 1, 1}];
    }
    worker->encoding_ns += thread_time_ns() - encoding_start_ns;
    [encoder endEncoding];
    [buffer commit];
    objc_autoreleasePoolPop(pool);
    worker->whole_ns += thread_time_ns() - start_ns;
}

static void *work(void *given) {
    struct worker *worker = given;
    issue_buffer(worker); // installs the hooks
    worker->encoding_ns = worker->whole_ns = 0;
    for (int i = 0; i < BUFFER_COUNT; i++)
        issue_buffer(worker);
    return NULL;
}

int main(int count, char **words) {
    static struct worker workers[THREAD_LIMIT];
    int thread_count = count == 2 ? atoi(words[1]) : 1;
    require(thread_count > 0 && thread_count <= THREAD_LIMIT, "there are 1 to 16 threads");
    void *pool = objc_autoreleasePoolPush();
    Queue *queue = queue_of(default_device());
    for (int i = 0; i < thread_count; i++) {
        workers[i].queue = queue;
        for (int j = 0; j < KERNEL_COUNT; j++)
            workers[i].pipelines[j] = pipeline_of([queue device], [string("k%d", j) bytes]);
    }
    for (int i = 0; i < thread_count; i++)
        require(!pthread_create(&workers[i].thread, NULL, work, &workers[i]), "no thread");
    double encoding_ns = 0, whole_ns = 0;
    for (int i = 0; i < thread_count; i++) {
        pthread_join(workers[i].thread, NULL);
        encoding_ns += workers[i].encoding_ns;
        whole_ns += workers[i].whole_ns;
    }
    double dispatch_count = (double)thread_count * BUFFER_COUNT * DISPATCHES_PER_BUFFER;
    printf("%.2f %.2f\n", encoding_ns / dispatch_count, whole_ns / dispatch_count);
    finish_gpu_work();
    objc_autoreleasePoolPop(pool);
    return 0;
}
