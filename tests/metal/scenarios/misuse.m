// Each breaks one of Metal's rules, to show that the stand-in would catch a probe which did.
#include "scenario.h"

static void late_handler(int count) {
    Buffer *buffer = [queue_of(default_device()) commandBuffer];
    [buffer commit];
    [buffer addCompletedHandler:pipeline_handler()];
}

static void second_commit(int count) {
    Buffer *buffer = [queue_of(default_device()) commandBuffer];
    [buffer commit];
    [buffer commit];
}

static void sample_inside(int count) {
    Encoder *encoder = [[queue_of(default_device()) commandBuffer] computeCommandEncoder];
    [encoder sampleCountersInBuffer:nil atSampleIndex:0 withBarrier:YES];
}

// The program's own capture, into own.gputrace, which it leaves running.
static void start_capture(int count) {
    MTLCaptureDescriptor *descriptor = [[MTLCaptureDescriptor new] autorelease];
    [descriptor setCaptureObject:default_device()];
    [descriptor setDestination:2];
    [descriptor setOutputURL:[NSURL fileURLWithPath:string("own.gputrace")]];
    require([[MTLCaptureManager sharedCaptureManager] startCaptureWithDescriptor:descriptor
                                                                           error:NULL],
            "the capture starts");
}

static void stop_capture(int count) {
    [[MTLCaptureManager sharedCaptureManager] stopCapture];
}

const struct scenario misuse_scenarios[] = {
    {"late_handler", late_handler},   {"second_commit", second_commit},
    {"sample_inside", sample_inside}, {"start_capture", start_capture},
    {"stop_capture", stop_capture},   {NULL, NULL},
};
