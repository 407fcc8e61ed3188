// Every selector that gputally sends or hooks, with its signature, as Apple's metal-cpp headers
// for Xcode 26 give them.
//
// A signature is the result and then the arguments: v nothing, @ an object or block, Q a 64-bit
// integer or enum, B a BOOL, d a double, f a float, ^ a pointer, : a selector, {QQQ} an MTLSize and
// {QQ} an NSRange.
#pragma once

#include <stdint.h>

// clang-format off
#define GT_SELECTORS(X)                                                                            \
    /* Foundation */                                                                               \
    X(NEW, "new", "@")                                                                             \
    X(COPY, "copy", "@")                                                                           \
    X(RETAIN, "retain", "@")                                                                       \
    X(RELEASE, "release", "v")                                                                     \
    X(DEALLOC, "dealloc", "v")                                                                     \
    X(RESPONDS, "respondsToSelector:", "B:")                                                       \
    X(AUTORELEASE, "autorelease", "@")                                                             \
    X(COPY_WITH_ZONE, "copyWithZone:", "@^")                                                       \
    X(CONFORMS, "conformsToProtocol:", "B@")                                                       \
    X(FORWARDING_TARGET, "forwardingTargetForSelector:", "@:")                                     \
    X(DESCRIPTION, "description", "@")                                                             \
    X(COUNT, "count", "Q")                                                                         \
    X(OBJECT_AT, "objectAtIndex:", "@Q")                                                           \
    X(UTF8, "UTF8String", "^")                                                                     \
    X(STRING_WITH_UTF8, "stringWithUTF8String:", "@^")                                             \
    X(FILE_URL, "fileURLWithPath:", "@@")                                                          \
    X(ERROR_TEXT, "localizedDescription", "@")                                                     \
    X(BYTES, "bytes", "^")                                                                         \
    X(LENGTH, "length", "Q")                                                                       \
    /* Most Metal objects */                                                                       \
    X(NAME, "name", "@")                                                                           \
    X(LABEL, "label", "@")                                                                         \
    X(SET_LABEL, "setLabel:", "v@")                                                                \
    X(DEVICE, "device", "@")                                                                       \
    /* MTLDevice */                                                                                \
    X(NEW_QUEUE, "newCommandQueue", "@")                                                           \
    X(NEW_QUEUE_OF_SIZE, "newCommandQueueWithMaxCommandBufferCount:", "@Q")                        \
    X(NEW_QUEUE_DESCRIBED, "newCommandQueueWithDescriptor:", "@@")                                 \
    X(NEW_EVENT, "newSharedEvent", "@")                                                            \
    X(NEW_EVENT_FROM_HANDLE, "newSharedEventWithHandle:", "@@")                                    \
    X(PIPELINE, "newComputePipelineStateWithFunction:error:", "@@^")                               \
    X(PIPELINE_REFLECTED, "newComputePipelineStateWithFunction:options:reflection:error:", "@@Q^^")\
    X(PIPELINE_DESCRIBED, "newComputePipelineStateWithDescriptor:options:reflection:error:", "@@Q^^") \
    X(PIPELINE_LATER, "newComputePipelineStateWithFunction:completionHandler:", "v@@")             \
    X(PIPELINE_REFLECTED_LATER, "newComputePipelineStateWithFunction:options:completionHandler:", "v@Q@") \
    X(PIPELINE_DESCRIBED_LATER, "newComputePipelineStateWithDescriptor:options:completionHandler:", "v@Q@") \
    X(SUPPORTS_FAMILY, "supportsFamily:", "BQ")                                                    \
    X(SUPPORTS_SAMPLING, "supportsCounterSampling:", "BQ")                                         \
    X(COUNTER_SETS, "counterSets", "@")                                                            \
    X(NEW_SAMPLE_BUFFER, "newCounterSampleBufferWithDescriptor:error:", "@@^")                     \
    X(SAMPLE_CLOCKS, "sampleTimestamps:gpuTimestamp:", "v^^")                                      \
    X(NEW_LIBRARY, "newLibraryWithSource:options:error:", "@@@^")                                  \
    X(NEW_MEMORY, "newBufferWithLength:options:", "@QQ")                                           \
    X(NEW_MEMORY_FILLED, "newBufferWithBytes:length:options:", "@^QQ")                             \
    X(NEW_MEMORY_WRAPPED, "newBufferWithBytesNoCopy:length:options:deallocator:", "@^QQ@")         \
    X(NEW_HEAP, "newHeapWithDescriptor:", "@@")                                                    \
    X(SIZE, "size", "Q")                                                                           \
    X(ALLOCATED_BYTES, "currentAllocatedSize", "Q")                                                \
    X(NEW_FENCE, "newFence", "@")                                                                  \
    X(NEW_LIBRARY_LATER, "newLibraryWithSource:options:completionHandler:", "v@@@")                \
    X(NEW_LIBRARY_FROM_DATA, "newLibraryWithData:error:", "@@^")                                   \
    X(NEW_LIBRARY_FROM_URL, "newLibraryWithURL:error:", "@@^")                                     \
    X(NEW_LIBRARY_FROM_FILE, "newLibraryWithFile:error:", "@@^")                                   \
    X(NEW_DEFAULT_LIBRARY, "newDefaultLibrary", "@")                                               \
    X(NEW_BUNDLE_LIBRARY, "newDefaultLibraryWithBundle:error:", "@@^")                             \
    /* Libraries, pipelines and their descriptors */                                               \
    X(NEW_FUNCTION, "newFunctionWithName:", "@@")                                                  \
    X(NEW_FUNCTION_SPECIALIZED, "newFunctionWithName:constantValues:error:", "@@@^")               \
    X(NEW_FUNCTION_LATER, "newFunctionWithName:constantValues:completionHandler:", "v@@@")         \
    X(NEW_FUNCTION_DESCRIBED, "newFunctionWithDescriptor:error:", "@@^")                           \
    X(NEW_FUNCTION_DESCRIBED_LATER, "newFunctionWithDescriptor:completionHandler:", "v@@")         \
    X(MACROS, "preprocessorMacros", "@")                                                           \
    X(CONSTANTS, "constantValues", "@")                                                            \
    X(SET_CONSTANT, "setConstantValue:type:atIndex:", "v^QQ")                                      \
    X(SET_CONSTANTS, "setConstantValues:type:withRange:", "v^Q{QQ}")                               \
    X(SET_NAMED_CONSTANT, "setConstantValue:type:withName:", "v^Q@")                               \
    X(RESET, "reset", "v")                                                                         \
    X(FUNCTION, "computeFunction", "@")                                                            \
    X(MAX_THREADS, "maxTotalThreadsPerThreadgroup", "Q")                                           \
    X(SIMD_WIDTH, "threadExecutionWidth", "Q")                                                     \
    X(SHARED_BYTES, "staticThreadgroupMemoryLength", "Q")                                          \
    X(CONTENTS, "contents", "^")                                                                   \
    /* Limits and reflection, for `bench` */                                                       \
    X(WORKING_SET_BYTES, "recommendedMaxWorkingSetSize", "Q")                                      \
    X(MAX_MEMORY_BYTES, "maxBufferLength", "Q")                                                    \
    X(MAX_SHARED_BYTES, "maxThreadgroupMemoryLength", "Q")                                         \
    X(FUNCTION_NAMES, "functionNames", "@")                                                        \
    X(FUNCTION_TYPE, "functionType", "Q")                                                          \
    X(FUNCTION_CONSTANTS, "functionConstantsDictionary", "@")                                      \
    X(ALL_VALUES, "allValues", "@")                                                                \
    X(BINDINGS, "bindings", "@")                                                                   \
    X(INDEX, "index", "Q")                                                                         \
    X(TYPE, "type", "Q")                                                                           \
    X(ACCESS, "access", "Q")                                                                       \
    X(IS_REQUIRED, "required", "B")                                                                \
    X(IS_USED, "isUsed", "B")                                                                      \
    X(ELEMENT_BYTES, "bufferDataSize", "Q")                                                        \
    /* MTLCommandQueue */                                                                          \
    X(BUFFER, "commandBuffer", "@")                                                                \
    X(BUFFER_UNRETAINED, "commandBufferWithUnretainedReferences", "@")                             \
    X(BUFFER_DESCRIBED, "commandBufferWithDescriptor:", "@@")                                      \
    /* MTLCommandBuffer */                                                                         \
    X(QUEUE, "commandQueue", "@")                                                                  \
    X(ENCODER, "computeCommandEncoder", "@")                                                       \
    X(ENCODER_OF_TYPE, "computeCommandEncoderWithDispatchType:", "@Q")                             \
    X(ENCODER_DESCRIBED, "computeCommandEncoderWithDescriptor:", "@@")                             \
    X(SIGNAL_EVENT, "encodeSignalEvent:value:", "v@Q")                                             \
    X(WAIT_FOR_EVENT, "encodeWaitForEvent:value:", "v@Q")                                          \
    X(BLIT_ENCODER, "blitCommandEncoder", "@")                                                     \
    X(BLIT_ENCODER_DESCRIBED, "blitCommandEncoderWithDescriptor:", "@@")                           \
    X(RENDER_ENCODER, "renderCommandEncoderWithDescriptor:", "@@")                                 \
    X(PARALLEL_ENCODER, "parallelRenderCommandEncoderWithDescriptor:", "@@")                       \
    X(STATE_ENCODER, "resourceStateCommandEncoder", "@")                                           \
    X(STATE_ENCODER_DESCRIBED, "resourceStateCommandEncoderWithDescriptor:", "@@")                 \
    X(STRUCTURE_ENCODER, "accelerationStructureCommandEncoder", "@")                               \
    X(STRUCTURE_ENCODER_DESCRIBED, "accelerationStructureCommandEncoderWithDescriptor:", "@@")     \
    X(PRESENT, "presentDrawable:", "v@")                                                           \
    X(PRESENT_AT, "presentDrawable:atTime:", "v@d")                                                \
    X(PRESENT_AFTER, "presentDrawable:afterMinimumDuration:", "v@d")                               \
    X(ON_COMPLETION, "addCompletedHandler:", "v@")                                                 \
    X(COMMIT, "commit", "v")                                                                       \
    X(WAIT_UNTIL_COMPLETED, "waitUntilCompleted", "v")                                             \
    X(STATUS, "status", "Q")                                                                       \
    X(ERROR, "error", "@")                                                                         \
    X(GPU_START, "GPUStartTime", "d")                                                              \
    X(GPU_END, "GPUEndTime", "d")                                                                  \
    X(PUSH_GROUP, "pushDebugGroup:", "v@")                                                         \
    X(POP_GROUP, "popDebugGroup", "v")                                                             \
    /* MTLComputeCommandEncoder, which has the debug groups too */                                 \
    X(SET_PIPELINE, "setComputePipelineState:", "v@")                                              \
    X(SET_MEMORY, "setBuffer:offset:atIndex:", "v@QQ")                                             \
    X(DISPATCH_GROUPS, "dispatchThreadgroups:threadsPerThreadgroup:", "v{QQQ}{QQQ}")               \
    X(DISPATCH_THREADS, "dispatchThreads:threadsPerThreadgroup:", "v{QQQ}{QQQ}")                   \
    X(DISPATCH_INDIRECT, "dispatchThreadgroupsWithIndirectBuffer:indirectBufferOffset:threadsPerThreadgroup:", "v@Q{QQQ}") \
    X(EXECUTE_RANGE, "executeCommandsInBuffer:withRange:", "v@{QQ}")                               \
    X(EXECUTE_INDIRECT, "executeCommandsInBuffer:indirectBuffer:indirectBufferOffset:", "v@@Q")    \
    X(DISPATCH_TYPE, "dispatchType", "Q")                                                          \
    X(SET_MEMORY_STRIDED, "setBuffer:offset:attributeStride:atIndex:", "v@QQQ")                    \
    X(SET_MEMORIES, "setBuffers:offsets:withRange:", "v^^{QQ}")                                    \
    X(SET_MEMORIES_STRIDED, "setBuffers:offsets:attributeStrides:withRange:", "v^^^{QQ}")          \
    X(SET_OFFSET, "setBufferOffset:atIndex:", "vQQ")                                               \
    X(SET_OFFSET_STRIDED, "setBufferOffset:attributeStride:atIndex:", "vQQQ")                      \
    X(SET_BYTES, "setBytes:length:atIndex:", "v^QQ")                                               \
    X(SET_BYTES_STRIDED, "setBytes:length:attributeStride:atIndex:", "v^QQQ")                      \
    X(SET_VISIBLE_TABLE, "setVisibleFunctionTable:atBufferIndex:", "v@Q")                          \
    X(SET_VISIBLE_TABLES, "setVisibleFunctionTables:withBufferRange:", "v^{QQ}")                   \
    X(SET_INTERSECTION_TABLE, "setIntersectionFunctionTable:atBufferIndex:", "v@Q")                \
    X(SET_INTERSECTION_TABLES, "setIntersectionFunctionTables:withBufferRange:", "v^{QQ}")         \
    X(SET_STRUCTURE, "setAccelerationStructure:atBufferIndex:", "v@Q")                             \
    X(SET_TEXTURE, "setTexture:atIndex:", "v@Q")                                                   \
    X(SET_TEXTURES, "setTextures:withRange:", "v^{QQ}")                                            \
    X(SET_SAMPLER, "setSamplerState:atIndex:", "v@Q")                                              \
    X(SET_SAMPLERS, "setSamplerStates:withRange:", "v^{QQ}")                                       \
    X(SET_SAMPLER_CLAMPED, "setSamplerState:lodMinClamp:lodMaxClamp:atIndex:", "v@ffQ")            \
    X(SET_SAMPLERS_CLAMPED, "setSamplerStates:lodMinClamps:lodMaxClamps:withRange:", "v^^^{QQ}")   \
    X(SET_SHARED_BYTES, "setThreadgroupMemoryLength:atIndex:", "vQQ")                              \
    X(SET_IMAGEBLOCK, "setImageblockWidth:height:", "vQQ")                                         \
    X(SET_STAGE_IN, "setStageInRegion:", "v{{QQQ}{QQQ}}")                                          \
    X(SET_STAGE_IN_INDIRECT, "setStageInRegionWithIndirectBuffer:indirectBufferOffset:", "v@Q")    \
    X(USE_RESOURCE, "useResource:usage:", "v@Q")                                                   \
    X(USE_RESOURCES, "useResources:count:usage:", "v^QQ")                                          \
    X(USE_HEAP, "useHeap:", "v@")                                                                  \
    X(USE_HEAPS, "useHeaps:count:", "v^Q")                                                         \
    X(UPDATE_FENCE, "updateFence:", "v@")                                                          \
    X(WAIT_FOR_FENCE, "waitForFence:", "v@")                                                       \
    X(BARRIER, "memoryBarrierWithScope:", "vQ")                                                    \
    X(BARRIER_ON_RESOURCES, "memoryBarrierWithResources:count:", "v^Q")                            \
    X(SIGNPOST, "insertDebugSignpost:", "v@")                                                      \
    X(END_ENCODING, "endEncoding", "v")                                                            \
    /* Indirect command buffers, their commands, and the encoders that rewrite them */             \
    X(NEW_INDIRECT, "newIndirectCommandBufferWithDescriptor:maxCommandCount:options:", "@@QQ")     \
    X(SET_COMMAND_TYPES, "setCommandTypes:", "vQ")                                                 \
    X(INHERITS_PIPELINE, "inheritPipelineState", "B")                                              \
    X(COMMAND_AT, "indirectComputeCommandAtIndex:", "@Q")                                          \
    X(RESET_RANGE, "resetWithRange:", "v{QQ}")                                                     \
    X(RESOURCE_ID, "gpuResourceID", "{Q}")                                                         \
    X(CONCURRENT_GROUPS, "concurrentDispatchThreadgroups:threadsPerThreadgroup:", "v{QQQ}{QQQ}")   \
    X(CONCURRENT_THREADS, "concurrentDispatchThreads:threadsPerThreadgroup:", "v{QQQ}{QQQ}")       \
    X(RESET_COMMANDS, "resetCommandsInBuffer:withRange:", "v@{QQ}")                                \
    X(OPTIMIZE_COMMANDS, "optimizeIndirectCommandBuffer:withRange:", "v@{QQ}")                     \
    X(COPY_COMMANDS, "copyIndirectCommandBuffer:sourceRange:destination:destinationIndex:", "v@{QQ}@Q") \
    /* MTLSharedEvent */                                                                           \
    X(ON_SIGNAL, "notifyListener:atValue:block:", "v@Q@")                                          \
    X(SIGNALED_VALUE, "signaledValue", "Q")                                                        \
    X(WAIT_UNTIL_SIGNALED, "waitUntilSignaledValue:timeoutMS:", "BQQ")                             \
    /* Counter sampling */                                                                         \
    X(SET_COUNTER_SET, "setCounterSet:", "v@")                                                     \
    X(SET_SAMPLE_COUNT, "setSampleCount:", "vQ")                                                   \
    X(SET_STORAGE_MODE, "setStorageMode:", "vQ")                                                   \
    X(RESOLVE, "resolveCounterRange:", "@{QQ}")                                                    \
    X(SET_DISPATCH_TYPE, "setDispatchType:", "vQ")                                                 \
    X(ATTACHMENTS, "sampleBufferAttachments", "@")                                                 \
    X(ATTACHMENT_AT, "objectAtIndexedSubscript:", "@Q")                                            \
    X(SAMPLE_BUFFER, "sampleBuffer", "@")                                                          \
    X(SET_SAMPLE_BUFFER, "setSampleBuffer:", "v@")                                                 \
    X(SET_START_SAMPLE, "setStartOfEncoderSampleIndex:", "vQ")                                     \
    X(SET_END_SAMPLE, "setEndOfEncoderSampleIndex:", "vQ")                                         \
    /* MTLCaptureManager and MTLCaptureDescriptor */                                               \
    X(CAPTURE_MANAGER, "sharedCaptureManager", "@")                                                \
    X(SUPPORTS_DESTINATION, "supportsDestination:", "BQ")                                          \
    X(START_CAPTURE, "startCaptureWithDescriptor:error:", "B@^")                                   \
    X(STOP_CAPTURE, "stopCapture", "v")                                                            \
    X(SET_CAPTURE_OBJECT, "setCaptureObject:", "v@")                                               \
    X(SET_DESTINATION, "setDestination:", "vQ")                                                    \
    X(SET_OUTPUT_URL, "setOutputURL:", "v@")                                                       \
    /* Metal 4 */                                                                                  \
    X(NEW_QUEUE_4, "newMTL4CommandQueue", "@")                                                     \
    X(NEW_QUEUE_4_DESCRIBED, "newMTL4CommandQueueWithDescriptor:error:", "@@^")                    \
    X(NEW_BUFFER_4, "newCommandBuffer", "@")                                                       \
    X(NEW_COMPILER, "newCompilerWithDescriptor:error:", "@@^")                                     \
    X(COMPILE, "newComputePipelineStateWithDescriptor:compilerTaskOptions:error:", "@@@^")         \
    X(COMPILE_LINKED, "newComputePipelineStateWithDescriptor:dynamicLinkingDescriptor:compilerTaskOptions:error:", "@@@@^") \
    X(COMPILE_LATER, "newComputePipelineStateWithDescriptor:compilerTaskOptions:completionHandler:", "@@@@") \
    X(COMPILE_LINKED_LATER, "newComputePipelineStateWithDescriptor:dynamicLinkingDescriptor:compilerTaskOptions:completionHandler:", "@@@@@") \
    X(FUNCTION_4, "computeFunctionDescriptor", "@")                                                \
    X(UNSPECIALIZED, "functionDescriptor", "@")                                                    \
    X(COMPILE_LIBRARY, "newLibraryWithDescriptor:error:", "@@^")                                   \
    X(COMPILE_LIBRARY_LATER, "newLibraryWithDescriptor:completionHandler:", "@@@")                 \
    X(SOURCE, "source", "@")                                                                       \
    X(OPTIONS, "options", "@")                                                                     \
    X(LIBRARY, "library", "@")                                                                     \
    X(BEGIN_4, "beginCommandBufferWithAllocator:", "v@")                                           \
    X(BEGIN_4_WITH_OPTIONS, "beginCommandBufferWithAllocator:options:", "v@@")                     \
    X(COMMIT_4, "commit:count:", "v^Q")                                                            \
    X(COMMIT_4_WITH_OPTIONS, "commit:count:options:", "v^Q@")                                      \
    X(ON_FEEDBACK, "addFeedbackHandler:", "v@")                                                    \
    X(SIGNAL_EVENT_4, "signalEvent:value:", "v@Q")                                                 \
    X(DISPATCH_INDIRECT_4, "dispatchThreadgroupsWithIndirectBuffer:threadsPerThreadgroup:", "vQ{QQQ}") \
    X(DISPATCH_THREADS_INDIRECT_4, "dispatchThreadsWithIndirectBuffer:", "vQ")                     \
    X(EXECUTE_INDIRECT_4, "executeCommandsInBuffer:indirectBuffer:", "v@Q")
// clang-format on

#define GT_SELECTOR_ID(id, name, signature) GT_SEL_##id,
enum gt_selector { GT_SELECTORS(GT_SELECTOR_ID) GT_SELECTOR_COUNT };

struct gt_metal_size {
    uint64_t width, height, depth;
};

struct gt_metal_region {
    struct gt_metal_size origin, size;
};

struct gt_metal_range {
    uint64_t location, length;
};

enum {
    GT_METAL_STATUS_COMMITTED = 2, // MTLCommandBufferStatus
    GT_METAL_STATUS_COMPLETED = 4,
    GT_METAL_SAMPLING_AT_STAGE_BOUNDARY = 0, // MTLCounterSamplingPoint
    GT_METAL_DESTINATION_DOCUMENT = 2,       // MTLCaptureDestination
    GT_METAL_DISPATCH_SERIAL = 0,            // MTLDispatchType
    GT_METAL_FAMILY_4 = 5002,                // MTLGPUFamily
    GT_METAL_SCOPE_BUFFERS_AND_TEXTURES = 3, // MTLBarrierScope
    GT_METAL_STORAGE_SHARED = 0,             // MTLStorageMode
};
