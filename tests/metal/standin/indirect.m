// Indirect command buffers that the host writes.
#include "inside.h"

#include <stdlib.h>

@implementation DeviceBase (Indirect)
- (IndirectCommands *)newIndirectCommandBufferWithDescriptor:(id)descriptor
                                             maxCommandCount:(NSUInteger)count
                                                     options:(NSUInteger)options {
    IndirectCommands *commands = new_resource(objc_getClass("IndirectCommands"), self);
    commands->_items = calloc(count, sizeof *commands->_items);
    require(commands->_items, "out of memory");
    commands->_count = count;
    commands->_inheritsPipeline = [descriptor inheritPipelineState];
    return commands;
}
@end

@implementation MTLIndirectCommandBufferDescriptor
@synthesize commandTypes = _commandTypes;
@synthesize inheritPipelineState = _inheritPipelineState;
@end

@implementation IndirectCommands
- (IndirectCommand *)indirectComputeCommandAtIndex:(NSUInteger)index {
    require(index < _count, "a command is within its buffer");
    IndirectCommand *command = [IndirectCommand new];
    command->_item = &_items[index];
    return [command autorelease];
}
- (void)resetWithRange:(NSRange)range {
    require(range.location + range.length <= _count, "a range is within its commands");
    for (NSUInteger i = 0; i < range.length; i++)
        _items[range.location + i] = (struct indirect_item){0};
}
- (MTLResourceID)gpuResourceID {
    return (MTLResourceID){(uintptr_t)self};
}
- (void)dealloc {
    free(_items);
    [super dealloc];
}
@end

@implementation IndirectCommand
- (void)setComputePipelineState:(Pipeline *)pipeline {
    _item->pipeline = pipeline;
}
- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index {
    require(index < INDEX_COUNT, "an index is within its table");
}
- (void)concurrentDispatchThreadgroups:(MTLSize)grid threadsPerThreadgroup:(MTLSize)group {
    _item->grid = grid;
    _item->group = group;
}
- (void)concurrentDispatchThreads:(MTLSize)threads threadsPerThreadgroup:(MTLSize)group {
    [self concurrentDispatchThreadgroups:threads threadsPerThreadgroup:group];
}
- (void)reset {
    *_item = (struct indirect_item){0};
}
@end

@implementation EncoderBase (Rewriting)
- (void)resetCommandsInBuffer:(id)commands withRange:(NSRange)range {
}
- (void)optimizeIndirectCommandBuffer:(id)commands withRange:(NSRange)range {
}
- (void)copyIndirectCommandBuffer:(id)from
                      sourceRange:(NSRange)range
                      destination:(id)to
                 destinationIndex:(NSUInteger)index {
}
@end

void add_indirect_dispatches(EncoderBase *encoder, IndirectCommands *commands, NSRange range) {
    require(range.location + range.length <= commands->_count, "a range is within its commands");
    Pipeline *own = encoder->_pipeline;
    for (NSUInteger i = 0; i < range.length; i++) {
        const struct indirect_item *item = &commands->_items[range.location + i];
        encoder->_pipeline = commands->_inheritsPipeline ? own : item->pipeline;
        if (item->grid.width)
            add_dispatch(encoder, item->grid, item->group);
    }
    encoder->_pipeline = own;
}
