// What the layer calls in the next layer or the driver, without "vk" and without the KHR or EXT of
// a function that became core.
#pragma once

// clang-format off
#define GT_LAYER_INSTANCE_FUNCTIONS(X)                                                             \
    X(DestroyInstance) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties)        \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceMemoryProperties)                           \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPhysicalDeviceCalibrateableTimeDomainsEXT) X(GetPhysicalDeviceProperties2KHR)

#define GT_LAYER_DEVICE_FUNCTIONS(X)                                                               \
    X(DestroyDevice) X(GetDeviceQueue) X(GetDeviceQueue2) X(QueueSubmit) X(QueueSubmit2)           \
    X(QueueWaitIdle) X(DeviceWaitIdle) X(WaitForFences) X(GetFenceStatus) X(WaitSemaphores)        \
    X(GetSemaphoreCounterValue) X(GetEventStatus) X(GetQueryPoolResults) X(CreateShaderModule)     \
    X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline) X(CreateCommandPool)       \
    X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers)      \
    X(BeginCommandBuffer) X(EndCommandBuffer) X(ResetCommandBuffer) X(CmdExecuteCommands)          \
    X(CmdBindPipeline) X(CmdDispatch) X(CmdDispatchBase) X(CmdDispatchIndirect) X(CmdCopyBuffer)   \
    X(CmdCopyBuffer2) X(CmdCopyImage) X(CmdCopyImage2) X(CmdCopyBufferToImage)                     \
    X(CmdCopyBufferToImage2) X(CmdCopyImageToBuffer) X(CmdCopyImageToBuffer2) X(CmdBlitImage)      \
    X(CmdBlitImage2) X(CmdResolveImage) X(CmdResolveImage2) X(CmdUpdateBuffer) X(CmdFillBuffer)    \
    X(CmdClearColorImage) X(CmdClearDepthStencilImage) X(CmdBeginRenderPass)                       \
    X(CmdBeginRenderPass2) X(CmdEndRenderPass) X(CmdEndRenderPass2) X(CmdBeginRendering)           \
    X(CmdEndRendering) X(CmdWaitEvents) X(CmdWaitEvents2) X(CmdSetEvent) X(CmdSetEvent2)           \
    X(CmdResetEvent) X(CmdResetEvent2) X(CmdWriteTimestamp) X(CmdWriteTimestamp2) X(CmdEndQuery)   \
    X(CmdCopyQueryPoolResults) X(CmdResetQueryPool) X(CmdPipelineBarrier) X(CreateQueryPool)       \
    X(DestroyQueryPool) X(ResetQueryPool) X(CreateBuffer) X(DestroyBuffer)                         \
    X(GetBufferMemoryRequirements) X(AllocateMemory) X(FreeMemory) X(BindBufferMemory)             \
    X(MapMemory) X(GetCalibratedTimestampsEXT) X(GetPipelineExecutableStatisticsKHR)               \
    X(DebugMarkerSetObjectNameEXT) X(CmdDebugMarkerBeginEXT) X(CmdDebugMarkerEndEXT)               \
    X(CmdDebugMarkerInsertEXT) X(CmdBindShadersEXT) X(GetPipelineExecutablePropertiesKHR)          \
    X(ResetFences) X(DestroyFence) X(DestroySemaphore) X(CmdPipelineBarrier2)                      \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreatePipelineLayout)             \
    X(DestroyPipelineLayout) X(DestroyDescriptorPool) X(ResetDescriptorPool)                       \
    X(AllocateDescriptorSets) X(FreeDescriptorSets) X(UpdateDescriptorSets)                        \
    X(CreateDescriptorUpdateTemplate) X(DestroyDescriptorUpdateTemplate)                           \
    X(UpdateDescriptorSetWithTemplate) X(CmdBindDescriptorSets)

// Those that became core after some headers. Each gives its parameters as in extensions.h.
#define GT_LAYER_BINDING_COMMANDS(X)                                                               \
    X(CmdPushDescriptorSet, BINDS, ILIIP) X(CmdPushDescriptorSetWithTemplate, BINDS, LLIP)         \
    X(CmdBindDescriptorSets2, BINDS, P) X(CmdPushDescriptorSet2, BINDS, P)                         \
    X(CmdPushDescriptorSetWithTemplate2, BINDS, P)

// They take a device's objects but belong to an instance extension.
#define GT_LAYER_DEBUG_FUNCTIONS(X) X(SetDebugUtilsObjectNameEXT) GT_LAYER_LABEL_FUNCTIONS(X)
#define GT_LAYER_LABEL_FUNCTIONS(X)                                                                \
    X(CmdBeginDebugUtilsLabelEXT) X(CmdEndDebugUtilsLabelEXT) X(CmdInsertDebugUtilsLabelEXT)       \
    X(QueueBeginDebugUtilsLabelEXT) X(QueueEndDebugUtilsLabelEXT) X(QueueInsertDebugUtilsLabelEXT)
// clang-format on
