#include "inside.h"

// The same encoder on a Metal that lacks one method, or only forwards it.
@interface LackingEncoder : EncoderBase
@end

@interface RetypedEncoder : Encoder
@end

void add_dispatch(EncoderBase *encoder, MTLSize grid, MTLSize group) {
    require(encoder->_commands, "an encoder is not used after its end");
    require(encoder->_pipeline, "a dispatch needs a pipeline");
    NSUInteger threads = group.width * group.height * group.depth;
    require(threads && threads <= 1024, "a threadgroup has from 1 to 1024 threads");
    if (is_logged())
        log_dispatch(encoder, grid, group);
    add_command(encoder->_commands,
                (struct command){DISPATCH, encoder->_pipeline, encoder->_memory, 0});
}

static Class with_traits(Class class) {
    if (class != objc_getClass("Encoder"))
        return class;
    if (has_trait("missing") || has_trait("forwarded"))
        return objc_getClass("LackingEncoder");
    if (!has_trait("retyped"))
        return class;
    SEL selector = @selector(dispatchThreads:threadsPerThreadgroup:);
    Class retyped = objc_getClass("RetypedEncoder");
    class_addMethod(retyped, selector, class_getMethodImplementation(class, selector),
                    "v40@0:8{?=III}16{?=III}28");
    return retyped;
}

static void add_sample(EncoderBase *encoder, bool is_end) {
    Attachment *attachment = [encoder->_pass sampleBufferAttachments];
    Samples *samples = [attachment sampleBuffer];
    if (!samples)
        return;
    NSUInteger index =
        is_end ? [attachment endOfEncoderSampleIndex] : [attachment startOfEncoderSampleIndex];
    require(index < samples->_length / sizeof(uint64_t), "a sample's index is within its buffer");
    add_command(encoder->_commands, (struct command){SAMPLE, samples, nil, index});
}

id begin_encoder(Class class, Commands *commands, MTLComputePassDescriptor *pass) {
    require(!commands->_isEncoding, "a command buffer has one open encoder");
    commands->_isEncoding = true;
    EncoderBase *encoder = new_resource(with_traits(class), commands);
    encoder->_commands = commands;
    encoder->_pass = [pass copy];
    encoder->_firstCommand = commands->_count;
    add_sample(encoder, false);
    return [encoder autorelease];
}

@implementation EncoderBase
- (NSUInteger)dispatchType {
    return [_pass dispatchType];
}
- (void)setComputePipelineState:(Pipeline *)pipeline {
    _pipeline = pipeline;
}
- (void)dispatchThreadgroups:(MTLSize)grid threadsPerThreadgroup:(MTLSize)group {
    if (!grid.width && !group.width) // tinygrad's way to make a pipeline resident
        return;
    require(grid.width && grid.height && grid.depth, "a grid is not empty");
    add_dispatch(self, grid, group);
    attach_launch(self, grid, group);
}
- (void)executeCommandsInBuffer:(id)commands withRange:(NSRange)range {
    add_indirect_dispatches(self, commands, range);
}
- (void)sampleCountersInBuffer:(id)samples atSampleIndex:(NSUInteger)index withBarrier:(BOOL)waits {
    require(false, "counters are not sampled inside an encoder");
}
// An encoder with no work is dropped, and its samples keep what they held.
- (void)endEncoding {
    require(_commands, "an encoder ends once");
    void *pool = objc_autoreleasePoolPush();
    if (_commands->_count > _firstCommand &&
        _commands->_items[_commands->_count - 1].kind == SAMPLE)
        [_commands->_items[--_commands->_count].subject release];
    else
        add_sample(self, true);
    end_state(self);
    objc_autoreleasePoolPop(pool);
    _commands->_isEncoding = false;
    _commands = nil;
}
- (void)dealloc {
    require(!_commands, "an encoder is ended before it is released");
    [_pass release];
    [super dealloc];
}
@end

@implementation Encoder
- (void)dispatchThreads:(MTLSize)threads threadsPerThreadgroup:(MTLSize)group {
    require(threads.width && threads.height && threads.depth, "a grid is not empty");
    add_dispatch(self, threads, group);
}
- (void)dispatchThreadgroupsWithIndirectBuffer:(Memory *)sizes
                          indirectBufferOffset:(NSUInteger)offset
                         threadsPerThreadgroup:(MTLSize)group {
    require(offset + 3 * sizeof(uint32_t) <= sizes->_length, "sizes are within their buffer");
    add_dispatch(self, (MTLSize){offset, 0, 0}, group);
}
- (void)executeCommandsInBuffer:(id)commands
                 indirectBuffer:(Memory *)range
           indirectBufferOffset:(NSUInteger)offset {
    require(offset + 2 * sizeof(uint32_t) <= range->_length, "a range is within its buffer");
}
@end

@implementation LackingEncoder
- (BOOL)respondsToSelector:(SEL)selector {
    return sel_isEqual(selector, @selector(dispatchThreads:threadsPerThreadgroup:))
               ? has_trait("forwarded")
               : [super respondsToSelector:selector];
}
@end

@implementation RetypedEncoder
@end
