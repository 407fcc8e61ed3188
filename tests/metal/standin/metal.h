// A test double for Metal, on GNU's Objective-C runtime. It aborts where Metal's documented rules
// are broken. It is no evidence about Apple's classes or hardware.
//
// Source that names its file with #line, as `bench` does, is compiled and run on the CPU: see
// shaders/shaders.h. Other source is only searched for the names of kernels.
//
// Its GPU is a thread, on which a dispatch takes DISPATCH_NS and a command buffer BUFFER_NS more.
// MTL_DEBUG_LAYER and MTL_CAPTURE_ENABLED wrap the device in layers, as on a Mac. STANDIN_METAL
// lists traits:
//
//   slow          the GPU works only while a thread is blocked on it
//   heavy         a dispatch takes 20 times as long, so that a busy machine's host keeps up
//   instant       a commit returns when its work is done
//   unsampled     the device has no timestamp counters
//   constless     setConstantValue:type:atIndex: has another signature
//   fenceless     fences are refused
//   one_sampler   a second buffer of samples is refused
//   two_passes    a command buffer refuses a third encoder that has samples
//   logged        each dispatch prints its encoder's state, and which others must finish before it
//   untimed       command buffers report times of zero
//   reversed      command buffers end before they start
//   idle          kernels compute nothing
//   faulty        command buffers end with an error
//   matrixless    the device has no SIMD-group matrices
//   headless      there is no device
//   unlisted      there is a default device, but the list of all devices is empty
//   disk_full     captures are refused
//   missing, forwarded, retyped
//                 dispatchThreads:threadsPerThreadgroup: is absent, is answered for with no method,
//                 or has another signature
#pragma once

#include "foundation.h"

enum { DISPATCH_NS = 20000, BUFFER_NS = 7000 };
enum { MTLDispatchTypeSerial, MTLDispatchTypeConcurrent };
enum { STATUS_NEW, STATUS_ENQUEUED, STATUS_COMMITTED, STATUS_COMPLETED = 4 };

typedef struct {
    NSUInteger width, height, depth;
} MTLSize;

typedef struct {
    MTLSize origin, size;
} MTLRegion;

@class Device, Queue, Commands;

// What has a name, a label or a device.
@interface Resource : NSObject {
  @public
    NSString *_name, *_label;
    Device *_device;
}
@property(retain) NSString *name;
@property(retain) NSString *label;
- (Device *)device;
@end

// ---- Code and memory ----

@interface Memory : Resource {
  @public
    void *_contents;
    NSUInteger _length;
    bool _isBorrowed;
}
- (void *)contents;
- (NSUInteger)length;
@end

// Serves as its own descriptor. The device rounds its size up to whole pages of 16 KiB.
@interface Heap : Resource {
    NSUInteger _size;
}
@property NSUInteger size;
- (Memory *)newBufferWithLength:(NSUInteger)length options:(NSUInteger)options;
@end

@interface MTLFunctionConstantValues : NSObject {
  @public
    struct shader_value *_items; // those set one at a time, by index
    NSUInteger _count;
}
- (void)setConstantValue:(const void *)value type:(NSUInteger)type atIndex:(NSUInteger)index;
- (void)setConstantValues:(const void *)values type:(NSUInteger)type withRange:(NSRange)range;
- (void)setConstantValue:(const void *)value type:(NSUInteger)type withName:(NSString *)name;
- (void)reset;
- (id)copyWithZone:(void *)zone;
@end

// Serves too as the descriptors of Metal 4 that name a function in a library, or specialise one.
@interface MTLFunctionDescriptor : Resource {
    id _constantValues, _library, _functionDescriptor;
}
@property(retain) id library;
@property(retain) id functionDescriptor;
- (id)constantValues;
- (void)setConstantValues:(MTLFunctionConstantValues *)constants; // takes a copy
@end

// Serves too as Metal 4's descriptor of a library.
@interface MTLCompileOptions : NSObject {
    id _preprocessorMacros, _source, _options;
}
@property(retain) id preprocessorMacros;
@property(retain) id source;
@property(retain) id options;
@end

@interface Library : Resource
- (Resource *)newFunctionWithName:(NSString *)name
                   constantValues:(id)constants
                            error:(NSError **)error;
- (void)newFunctionWithName:(NSString *)name
             constantValues:(id)constants
          completionHandler:(id)block;
- (Resource *)newFunctionWithDescriptor:(MTLFunctionDescriptor *)descriptor error:(NSError **)error;
- (void)newFunctionWithDescriptor:(MTLFunctionDescriptor *)descriptor completionHandler:(id)block;
- (Resource *)newFunctionWithName:(NSString *)name;
@end

// Serves Metal 3 and 4. In Metal 4 the function is a descriptor with a name, or wraps one.
@interface MTLComputePipelineDescriptor : NSObject {
    id _computeFunction, _computeFunctionDescriptor, _functionDescriptor;
}
@property(retain) id computeFunction;
@property(retain) id computeFunctionDescriptor;
@property(retain) id functionDescriptor;
@end

// Its limits follow from its function's name, so that tests can tell pipelines apart.
@interface Pipeline : Resource {
  @public
    char _function[64];
}
+ (id)newWithFunction:(Resource *)function device:(Device *)device;
- (NSUInteger)maxTotalThreadsPerThreadgroup;
- (NSUInteger)threadExecutionWidth;
- (NSUInteger)staticThreadgroupMemoryLength;
@end

// ---- Counter sampling ----

@interface MTLCounterSampleBufferDescriptor : NSObject {
    id _counterSet;
    NSUInteger _sampleCount, _storageMode;
}
@property(retain) id counterSet;
@property NSUInteger sampleCount;
@property NSUInteger storageMode;
@end

@interface Samples : Memory
- (NSData *)resolveCounterRange:(NSRange)range;
@end

@interface Attachment : NSObject {
    Samples *_sampleBuffer;
    NSUInteger _startOfEncoderSampleIndex, _endOfEncoderSampleIndex;
}
@property(retain) Samples *sampleBuffer;
@property NSUInteger startOfEncoderSampleIndex;
@property NSUInteger endOfEncoderSampleIndex;
- (Attachment *)objectAtIndexedSubscript:(NSUInteger)index; // it is its own array of one
@end

@interface MTLComputePassDescriptor : NSObject {
    Attachment *_attachment;
    NSUInteger _dispatchType;
}
@property NSUInteger dispatchType;
- (Attachment *)sampleBufferAttachments;
- (id)copy;
@end

// ---- Encoding ----

@interface Event : Resource {
  @public
    uint64_t _value;
    id _listeners[2]; // for the next signal, whatever its value
    NSUInteger _listenerCount;
}
- (void)notifyListener:(id)listener atValue:(uint64_t)value block:(id)block;
- (uint64_t)signaledValue;
- (BOOL)waitUntilSignaledValue:(uint64_t)value timeoutMS:(uint64_t)milliseconds;
@end

// Most methods of an encoder are inherited, as they are on a Mac.
@interface EncoderBase : Resource {
  @public
    Commands *_commands; // nil once it has ended
    Pipeline *_pipeline;
    Memory *_memory;
    MTLComputePassDescriptor *_pass;
    NSUInteger _firstCommand;
    struct encoder_state *_state; // made at its first use
}
- (NSUInteger)dispatchType;
- (void)setComputePipelineState:(Pipeline *)pipeline;
- (void)dispatchThreadgroups:(MTLSize)grid threadsPerThreadgroup:(MTLSize)group;
- (void)executeCommandsInBuffer:(id)commands withRange:(NSRange)range;
- (void)sampleCountersInBuffer:(id)samples atSampleIndex:(NSUInteger)index withBarrier:(BOOL)waits;
- (void)endEncoding;
@end

@interface Fence : Resource {
  @public
    struct dispatch_set *_finished; // once it is updated
}
@end

// Any object can serve as a texture, a sampler, a table or a structure. The log shows its label.
@interface EncoderBase (State)
- (void)setBuffer:(Memory *)memory offset:(NSUInteger)offset atIndex:(NSUInteger)index;
- (void)setBuffer:(Memory *)memory
             offset:(NSUInteger)offset
    attributeStride:(NSUInteger)stride
            atIndex:(NSUInteger)index;
- (void)setBuffers:(const id *)memories
           offsets:(const NSUInteger *)offsets
         withRange:(NSRange)range;
- (void)setBuffers:(const id *)memories
             offsets:(const NSUInteger *)offsets
    attributeStrides:(const NSUInteger *)strides
           withRange:(NSRange)range;
- (void)setBufferOffset:(NSUInteger)offset atIndex:(NSUInteger)index;
- (void)setBufferOffset:(NSUInteger)offset
        attributeStride:(NSUInteger)stride
                atIndex:(NSUInteger)index;
- (void)setBytes:(const void *)bytes length:(NSUInteger)length atIndex:(NSUInteger)index;
- (void)setBytes:(const void *)bytes
             length:(NSUInteger)length
    attributeStride:(NSUInteger)stride
            atIndex:(NSUInteger)index;
- (void)setVisibleFunctionTable:(id)table atBufferIndex:(NSUInteger)index;
- (void)setVisibleFunctionTables:(const id *)tables withBufferRange:(NSRange)range;
- (void)setIntersectionFunctionTable:(id)table atBufferIndex:(NSUInteger)index;
- (void)setIntersectionFunctionTables:(const id *)tables withBufferRange:(NSRange)range;
- (void)setAccelerationStructure:(id)structure atBufferIndex:(NSUInteger)index;
- (void)setTexture:(id)texture atIndex:(NSUInteger)index;
- (void)setTextures:(const id *)textures withRange:(NSRange)range;
- (void)setSamplerState:(id)sampler atIndex:(NSUInteger)index;
- (void)setSamplerStates:(const id *)samplers withRange:(NSRange)range;
- (void)setSamplerState:(id)sampler
            lodMinClamp:(float)least
            lodMaxClamp:(float)most
                atIndex:(NSUInteger)index;
- (void)setSamplerStates:(const id *)samplers
            lodMinClamps:(const float *)least
            lodMaxClamps:(const float *)most
               withRange:(NSRange)range;
- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index;
- (void)setImageblockWidth:(NSUInteger)width height:(NSUInteger)height;
- (void)setStageInRegion:(MTLRegion)region;
- (void)setStageInRegionWithIndirectBuffer:(Memory *)region indirectBufferOffset:(NSUInteger)offset;
- (void)useResource:(id)resource usage:(NSUInteger)usage;
- (void)useResources:(const id *)resources count:(NSUInteger)count usage:(NSUInteger)usage;
- (void)useHeap:(id)heap;
- (void)useHeaps:(const id *)heaps count:(NSUInteger)count;
- (void)pushDebugGroup:(NSString *)name;
- (void)popDebugGroup;
- (void)insertDebugSignpost:(NSString *)text;
- (void)setPrivateMode:(NSUInteger)mode; // not Metal's: state that gputally cannot know of
@end

// As on Apple's GPUs, a wait holds back the whole encoder, and an update follows the whole of it.
@interface EncoderBase (Ordering)
- (void)waitForFence:(Fence *)fence;
- (void)updateFence:(Fence *)fence;
- (void)memoryBarrierWithScope:(NSUInteger)scope;
- (void)memoryBarrierWithResources:(const id *)resources count:(NSUInteger)count;
@end

@interface Encoder : EncoderBase
- (void)dispatchThreads:(MTLSize)threads threadsPerThreadgroup:(MTLSize)group;
- (void)dispatchThreadgroupsWithIndirectBuffer:(Memory *)sizes
                          indirectBufferOffset:(NSUInteger)offset
                         threadsPerThreadgroup:(MTLSize)group;
- (void)executeCommandsInBuffer:(id)commands
                 indirectBuffer:(Memory *)range
           indirectBufferOffset:(NSUInteger)offset;
@end

typedef struct {
    uint64_t value;
} MTLResourceID;

struct indirect_item {
    Pipeline *pipeline;
    MTLSize grid, group;
};

@interface MTLIndirectCommandBufferDescriptor : NSObject {
    BOOL _inheritPipelineState;
    NSUInteger _commandTypes;
}
@property NSUInteger commandTypes;
@property BOOL inheritPipelineState;
@end

// A new object each time that it is asked for.
@interface IndirectCommand : NSObject {
  @public
    struct indirect_item *_item;
}
- (void)setComputePipelineState:(Pipeline *)pipeline;
- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index;
- (void)concurrentDispatchThreadgroups:(MTLSize)grid threadsPerThreadgroup:(MTLSize)group;
- (void)concurrentDispatchThreads:(MTLSize)threads threadsPerThreadgroup:(MTLSize)group;
- (void)reset;
@end

@interface IndirectCommands : Resource {
  @public
    struct indirect_item *_items;
    NSUInteger _count;
    bool _inheritsPipeline;
}
- (IndirectCommand *)indirectComputeCommandAtIndex:(NSUInteger)index;
- (void)resetWithRange:(NSRange)range;
- (MTLResourceID)gpuResourceID;
@end

// These change nothing.
@interface EncoderBase (Rewriting)
- (void)resetCommandsInBuffer:(id)commands withRange:(NSRange)range;
- (void)optimizeIndirectCommandBuffer:(id)commands withRange:(NSRange)range;
- (void)copyIndirectCommandBuffer:(id)from
                      sourceRange:(NSRange)range
                      destination:(id)to
                 destinationIndex:(NSUInteger)index;
@end

struct command {
    enum { DISPATCH, SAMPLE, SIGNAL } kind;
    id subject; // a pipeline, samples or an event
    Memory *memory;
    uint64_t value;
};

// What the command buffers of Metal 3 and 4 share.
@interface Commands : Resource {
  @public
    struct command *_items;
    NSUInteger _count, _capacity;
    bool _isEncoding;
    unsigned _captureNumber; // of the capture that was running when it was begun, or 0
}
- (void)pushDebugGroup:(NSString *)name;
- (void)popDebugGroup;
@end

@interface Buffer : Commands {
  @public
    Queue *_queue;
    Buffer *_next; // in the GPU's line
    NSUInteger _status;
    uint64_t _hasRunHandlers;
    char *_fault; // of a shader
    uint64_t _startNs, _endNs;
    id _handlers[8];
    NSUInteger _handlerCount, _sampledCount;
}
- (Queue *)commandQueue;
- (Encoder *)computeCommandEncoder;
- (Encoder *)computeCommandEncoderWithDispatchType:(NSUInteger)type;
- (Encoder *)computeCommandEncoderWithDescriptor:(MTLComputePassDescriptor *)pass;
- (void)encodeSignalEvent:(Event *)event value:(uint64_t)value;
- (void)encodeWaitForEvent:(Event *)event value:(uint64_t)value; // for one that has been signalled
- (EncoderBase *)blitCommandEncoder; // this and the other kinds encode nothing
- (EncoderBase *)blitCommandEncoderWithDescriptor:(id)pass;
- (EncoderBase *)renderCommandEncoderWithDescriptor:(id)pass;
- (EncoderBase *)parallelRenderCommandEncoderWithDescriptor:(id)pass;
- (EncoderBase *)resourceStateCommandEncoder;
- (EncoderBase *)resourceStateCommandEncoderWithDescriptor:(id)pass;
- (EncoderBase *)accelerationStructureCommandEncoder;
- (EncoderBase *)accelerationStructureCommandEncoderWithDescriptor:(id)pass;
- (void)presentDrawable:(id)drawable;
- (void)presentDrawable:(id)drawable atTime:(double)seconds;
- (void)presentDrawable:(id)drawable afterMinimumDuration:(double)seconds;
- (void)addCompletedHandler:(id)block;
- (void)enqueue;
- (void)commit;
- (void)waitUntilCompleted;
- (NSUInteger)status;
- (NSError *)error;
- (double)GPUStartTime;
- (double)GPUEndTime;
@end

@interface Queue : Resource
- (Buffer *)commandBuffer;
- (Buffer *)commandBufferWithUnretainedReferences;
- (Buffer *)commandBufferWithDescriptor:(id)descriptor;
@end

// ---- Metal 4 ----

@interface Encoder4 : EncoderBase
- (void)dispatchThreads:(MTLSize)threads threadsPerThreadgroup:(MTLSize)group;
- (void)dispatchThreadgroupsWithIndirectBuffer:(uint64_t)address
                         threadsPerThreadgroup:(MTLSize)group;
- (void)dispatchThreadsWithIndirectBuffer:(uint64_t)address;
- (void)executeCommandsInBuffer:(id)commands indirectBuffer:(uint64_t)address;
@end

@interface Buffer4 : Commands {
  @public
    enum { UNBEGUN, BEGUN, ENDED } _stage;
}
- (void)beginCommandBufferWithAllocator:(id)allocator;
- (void)beginCommandBufferWithAllocator:(id)allocator options:(id)options;
- (Encoder4 *)computeCommandEncoder;
- (void)endCommandBuffer;
@end

@interface MTL4CommitOptions : NSObject {
  @public
    id _handler;
}
- (void)addFeedbackHandler:(id)block;
@end

@interface Queue4 : Resource
- (void)commit:(Buffer4 *const *)buffers count:(NSUInteger)count;
- (void)commit:(Buffer4 *const *)buffers count:(NSUInteger)count options:(MTL4CommitOptions *)how;
- (void)signalEvent:(Event *)event value:(uint64_t)value;
@end

@interface Compiler : Resource
- (Library *)newLibraryWithDescriptor:(MTLCompileOptions *)descriptor error:(NSError **)error;
- (id)newLibraryWithDescriptor:(MTLCompileOptions *)descriptor completionHandler:(id)block;
- (id)newComputePipelineStateWithDescriptor:(id)descriptor
                        compilerTaskOptions:(id)options
                                      error:(NSError **)error;
- (id)newComputePipelineStateWithDescriptor:(id)descriptor
                   dynamicLinkingDescriptor:(id)linking
                        compilerTaskOptions:(id)options
                                      error:(NSError **)error;
- (id)newComputePipelineStateWithDescriptor:(id)descriptor
                        compilerTaskOptions:(id)options
                          completionHandler:(id)block;
- (id)newComputePipelineStateWithDescriptor:(id)descriptor
                   dynamicLinkingDescriptor:(id)linking
                        compilerTaskOptions:(id)options
                          completionHandler:(id)block;
@end

// ---- Devices ----

// What a layer hands straight on to the device that it wraps.
@interface DeviceBase : Resource
- (Library *)newLibraryWithSource:(NSString *)source options:(id)options error:(NSError **)error;
- (Memory *)newBufferWithLength:(NSUInteger)length options:(NSUInteger)options;
- (Memory *)newBufferWithBytes:(const void *)bytes
                        length:(NSUInteger)length
                       options:(NSUInteger)options;
- (Memory *)newBufferWithBytesNoCopy:(void *)bytes
                              length:(NSUInteger)length
                             options:(NSUInteger)options
                         deallocator:(id)block;
- (Heap *)newHeapWithDescriptor:(Heap *)descriptor;
- (NSUInteger)currentAllocatedSize; // all that it has ever handed out
- (Fence *)newFence;
- (Event *)newSharedEvent;
- (Event *)newSharedEventWithHandle:(id)handle;
- (id)newComputePipelineStateWithFunction:(id)function error:(NSError **)error;
- (id)newComputePipelineStateWithFunction:(id)function
                                  options:(NSUInteger)options
                               reflection:(id *)reflection
                                    error:(NSError **)error;
- (id)newComputePipelineStateWithDescriptor:(id)descriptor
                                    options:(NSUInteger)options
                                 reflection:(id *)reflection
                                      error:(NSError **)error;
- (void)newComputePipelineStateWithFunction:(id)function completionHandler:(id)block;
- (void)newComputePipelineStateWithFunction:(id)function
                                    options:(NSUInteger)options
                          completionHandler:(id)block;
- (void)newComputePipelineStateWithDescriptor:(id)descriptor
                                      options:(NSUInteger)options
                            completionHandler:(id)block;
- (uint64_t)recommendedMaxWorkingSetSize;
- (NSUInteger)maxBufferLength;
- (NSUInteger)maxThreadgroupMemoryLength;
- (BOOL)supportsFamily:(long)family;
- (BOOL)supportsCounterSampling:(NSUInteger)point;
- (NSArray *)counterSets;
- (Samples *)newCounterSampleBufferWithDescriptor:(MTLCounterSampleBufferDescriptor *)descriptor
                                            error:(NSError **)error;
- (void)sampleTimestamps:(uint64_t *)hostNs gpuTimestamp:(uint64_t *)ticks;
@end

// A file, a bundle or data is its own source, and the default library has a kernel `built_in`.
@interface DeviceBase (Libraries)
- (void)newLibraryWithSource:(NSString *)source options:(id)options completionHandler:(id)block;
- (Library *)newLibraryWithData:(id)data error:(NSError **)error;
- (Library *)newLibraryWithURL:(id)place error:(NSError **)error;
- (Library *)newLibraryWithFile:(id)path error:(NSError **)error;
- (Library *)newDefaultLibraryWithBundle:(id)bundle error:(NSError **)error;
- (Library *)newDefaultLibrary;
@end

@interface DeviceBase (Indirect)
- (IndirectCommands *)newIndirectCommandBufferWithDescriptor:(id)descriptor
                                             maxCommandCount:(NSUInteger)count
                                                     options:(NSUInteger)options;
@end

@interface Device : DeviceBase
- (Queue *)newCommandQueue;
- (Queue *)newCommandQueueWithMaxCommandBufferCount:(NSUInteger)count;
- (Queue *)newCommandQueueWithDescriptor:(id)descriptor;
- (Queue4 *)newMTL4CommandQueue;
- (Queue4 *)newMTL4CommandQueueWithDescriptor:(id)descriptor error:(NSError **)error;
- (Buffer4 *)newCommandBuffer;
- (Compiler *)newCompilerWithDescriptor:(id)descriptor error:(NSError **)error;
@end

Device *MTLCreateSystemDefaultDevice(void);
NSArray *MTLCopyAllDevices(void); // after the first, the devices that its layers wrap
NSArray *MTLCopyAllDevicesWithObserver(id *observer, id block);

// ---- Captures: a folder whose file `dispatches` has "LABEL: KERNEL" for each dispatch ----

@interface MTLCaptureDescriptor : NSObject {
    id _captureObject;
    long _destination;
    NSURL *_outputURL;
}
@property(retain) id captureObject;
@property long destination;
@property(retain) NSURL *outputURL;
@end

@interface MTLCaptureManager : NSObject
+ (MTLCaptureManager *)sharedCaptureManager;
- (BOOL)supportsDestination:(long)destination;
- (BOOL)startCaptureWithDescriptor:(MTLCaptureDescriptor *)descriptor error:(NSError **)error;
- (void)stopCapture;
@end

// Not Metal's: lets all committed work finish, in a way that no probe can see.
void finish_gpu_work(void);
