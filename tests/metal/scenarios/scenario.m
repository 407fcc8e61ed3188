#include "scenario.h"
#include "play.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static Pipeline *delivered;
static bool has_delivered; // guards `delivered`

Device *default_device(void) {
    return [MTLCreateSystemDefaultDevice() autorelease];
}

Queue *queue_of(Device *device) {
    return [[device newCommandQueue] autorelease];
}

Event *event_of(Device *device) {
    return [[device newSharedEvent] autorelease];
}

Resource *function_of(Device *device, const char *name) {
    NSString *source = string("kernel void %s() {}", name);
    Library *library = [[device newLibraryWithSource:source options:nil error:NULL] autorelease];
    return [[library newFunctionWithName:string("%s", name)] autorelease];
}

Pipeline *pipeline_of(Device *device, const char *name) {
    return [[device newComputePipelineStateWithFunction:function_of(device, name)
                                                  error:NULL] autorelease];
}

void dispatch(EncoderBase *encoder, Pipeline *pipeline, int count) {
    [encoder setComputePipelineState:pipeline];
    while (count--)
        [encoder dispatchThreadgroups:ONE threadsPerThreadgroup:ONE];
}

Buffer *encoded(Queue *queue, Pipeline *pipeline, int count) {
    Buffer *buffer = [queue commandBuffer];
    Encoder *encoder = [buffer computeCommandEncoder];
    dispatch(encoder, pipeline, count);
    [encoder endEncoding];
    return buffer;
}

void commit_and_wait(Buffer *buffer) {
    [buffer commit];
    [buffer waitUntilCompleted];
}

static void deliver(Block *block, id pipeline, id second, id third) {
    *(Pipeline **)block->captured = [pipeline retain];
    STORE(has_delivered, true);
}

id pipeline_handler(void) {
    static Block block;
    block = block_of(deliver, &delivered);
    STORE(has_delivered, false);
    return (id)&block;
}

id await_pipeline(void) {
    while (!LOAD(has_delivered))
        sched_yield();
    return [delivered autorelease];
}

static const struct scenario *find(const char *name, size_t length) {
    static const struct scenario *const lists[] = {
        framework_scenarios, work_scenarios,      wait_scenarios,    metal4_scenarios,
        misuse_scenarios,    splitting_scenarios, variant_scenarios, memory_scenarios,
        callback_scenarios,  replay_scenarios};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const struct scenario *scenario = lists[i]; scenario->name; scenario++)
            if (strlen(scenario->name) == length && !strncmp(scenario->name, name, length))
                return scenario;
    return NULL;
}

void play(const char *word) {
    size_t length = strcspn(word, "=");
    const struct scenario *scenario = find(word, length);
    require(scenario, "no scenario has that name");
    void *pool = objc_autoreleasePoolPush();
    scenario->play(word[length] ? atoi(word + length + 1) : 1);
    objc_autoreleasePoolPop(pool);
}
