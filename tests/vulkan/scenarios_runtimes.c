// The calls that Dawn and IREE make, as a logging layer saw them. NUMBER picks the timing.
#include "scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum timing { GPU_BEHIND, GPU_AHEAD, GPU_UNEVEN };
enum { STEP_COUNT = 8, FENCE_COUNT = 32, PAUSE_US = 200, MISSES = 200 };

static bool is_gpu_ahead(const struct scene *scene, uint64_t serial) {
    return scene->number == GPU_AHEAD || (scene->number == GPU_UNEVEN && serial % 5 < 2);
}

static VkCommandBuffer one_copy(struct scene *scene) {
    VkCommandBuffer commands = begin(scene, ONCE);
    scene->vk.CmdCopyBuffer(commands, scene->counter.handle, scene->spare.handle, 1,
                            &(VkBufferCopy){0, 0, 4});
    gt_vk_barrier(&scene->vk, commands);
    return end(scene, commands);
}

// ---- Dawn: a fence for each submission, and a clean-up after it ----

static struct {
    VkFence fences[FENCE_COUNT];
    uint64_t submitted, completed, dispatched;
} dawn;

static VkFence fence_of(uint64_t serial) {
    return dawn.fences[serial % FENCE_COUNT];
}

static void dawn_tick(struct scene *scene) {
    while (dawn.completed < dawn.submitted &&
           scene->vk.GetFenceStatus(scene->vk.device, fence_of(dawn.completed + 1)) == VK_SUCCESS)
        dawn.completed++;
}

// The dispatches count themselves in host memory. To ask Vulkan, from any thread, would be to wait.
static void let_gpu_get_ahead(struct scene *scene) {
    open_gate(scene);
    while (*(_Atomic uint32_t *)scene->counter.data < dawn.dispatched)
        usleep(PAUSE_US);
    usleep(2 * PAUSE_US); // for the fence, which follows
}

static void dawn_submit(struct scene *scene, VkCommandBuffer commands) {
    VkFence *fence = &dawn.fences[++dawn.submitted % FENCE_COUNT];
    if (*fence)
        MUST(scene->vk.ResetFences(scene->vk.device, 1, fence));
    else
        *fence = make_fence(scene);
    submit_gated(scene, commands, *fence, dawn.submitted);
    if (is_gpu_ahead(scene, dawn.submitted))
        let_gpu_get_ahead(scene);
    dawn_tick(scene);
}

static void dawn_dispatch(struct scene *scene) {
    dawn.dispatched++;
    dawn_submit(scene, one_dispatch(scene, ONCE));
}

// Dawn makes no call for work that it has seen finished.
static void dawn_wait(struct scene *scene, uint64_t serial) {
    VkFence fence = fence_of(serial);
    open_gate(scene);
    if (dawn.completed < serial)
        MUST(scene->vk.WaitForFences(scene->vk.device, 1, &fence, VK_TRUE, UINT64_MAX));
}

static void dawn_close(struct scene *scene) {
    open_gate(scene);
    MUST(scene->vk.QueueWaitIdle(scene->vk.queues[0].handle));
    for (uint64_t serial = dawn.completed + 1; serial <= dawn.submitted; serial++)
        dawn_wait(scene, serial);
    for (int i = 0; i < FENCE_COUNT; i++)
        scene->vk.DestroyFence(scene->vk.device, dawn.fences[i], NULL);
}

// A submission for each kernel, and one for the copy that is read back.
static void tinygrad(struct scene *scene) {
    for (int step = 0; step < STEP_COUNT; step++) {
        for (int i = 0; i < 6; i++)
            dawn_dispatch(scene);
        dawn_submit(scene, one_copy(scene));
        dawn_wait(scene, dawn.submitted);
        dawn_tick(scene);
    }
    dawn_close(scene);
}

// So many submissions that their clean-ups alone miss one fence more often than a spin needs to.
static void onnx_runtime(struct scene *scene) {
    for (int step = 0; step < STEP_COUNT; step++) {
        dawn_submit(scene, end(scene, begin(scene, ONCE)));
        dawn_submit(scene, one_copy(scene));
        for (int i = 0; i < 20; i++)
            dawn_dispatch(scene);
        dawn_wait(scene, dawn.submitted);
    }
    dawn_close(scene);
}

// The program waits by processing events until its callback has come.
static void dawn_events(struct scene *scene) {
    for (int step = 0; step < STEP_COUNT; step++) {
        for (int i = 0; i < 6; i++)
            dawn_dispatch(scene);
        for (int i = 0; i < MISSES; i++)
            dawn_tick(scene);
        for (open_gate(scene); dawn.completed < dawn.submitted; usleep(PAUSE_US))
            dawn_tick(scene);
    }
    dawn_close(scene);
}

// ---- IREE: an event loop passes the queue's progress on to the program ----

static struct {
    VkSemaphore wake_up, passed_on;
    _Atomic uint64_t wake_ups, completed;
    VkCommandBuffer _Atomic deferred; // for the loop to submit
    atomic_bool is_closing;
} iree_state;

static void iree_submit(struct scene *scene, VkCommandBuffer commands) {
    uint64_t serial = iree_state.completed + 1;
    submit_gated(scene, commands, VK_NULL_HANDLE, serial);
    if (!is_gpu_ahead(scene, serial))
        usleep(10 * PAUSE_US);
    open_gate(scene);
}

static void iree_wake(struct scene *scene) {
    signal_timeline(scene, iree_state.wake_up, ++iree_state.wake_ups);
}

static void *iree_loop(void *argument) {
    struct scene *scene = argument;
    for (;;) {
        uint64_t woken = counter_of(scene, iree_state.wake_up);
        if (iree_state.is_closing)
            return NULL;
        VkCommandBuffer deferred = atomic_exchange(&iree_state.deferred, NULL);
        if (deferred)
            iree_submit(scene, deferred);
        if (scene->number == GPU_AHEAD)
            usleep(10 * PAUSE_US);
        uint64_t reached = counter_of(scene, scene->progress);
        if (reached > iree_state.completed) {
            iree_state.completed = reached;
            signal_timeline(scene, iree_state.passed_on, reached);
        }
        VkSemaphoreWaitInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .flags = VK_SEMAPHORE_WAIT_ANY_BIT, .semaphoreCount = 2,
                                    .pSemaphores =
                                        (VkSemaphore[]){scene->progress, iree_state.wake_up},
                                    .pValues = (uint64_t[]){reached + 1, woken + 1}};
        MUST(GT_VK_FIND(&scene->vk, vkWaitSemaphores)(scene->vk.device, &info, UINT64_MAX));
    }
}

// The program waits for two uploads through Vulkan, and for its dispatches outside it. Whichever
// thread finds those ready submits them.
static void iree(struct scene *scene) {
    iree_state.wake_up = make_timeline(&scene->vk);
    iree_state.passed_on = make_timeline(&scene->vk);
    pthread_t loop = start(iree_loop, scene);
    uint64_t serial = 0;
    for (int step = 0; step < STEP_COUNT; step++) {
        for (int i = 0; i < 2; i++) {
            iree_submit(scene, one_copy(scene));
            MUST(wait_timeline(scene, iree_state.passed_on, ++serial, UINT64_MAX));
        }
        if (scene->number == GPU_UNEVEN && step % 3 == 0)
            iree_submit(scene, one_dispatch(scene, ONCE));
        else
            iree_state.deferred = one_dispatch(scene, ONCE);
        for (serial++; iree_state.completed < serial; usleep(PAUSE_US))
            iree_wake(scene);
    }
    iree_state.is_closing = true;
    iree_wake(scene);
    pthread_join(loop, NULL);
    MUST(scene->vk.QueueWaitIdle(scene->vk.queues[0].handle));
    scene->vk.DestroySemaphore(scene->vk.device, iree_state.wake_up, NULL);
    scene->vk.DestroySemaphore(scene->vk.device, iree_state.passed_on, NULL);
}

const struct scenario runtime_scenarios[] = {
    {"tinygrad", tinygrad, {.engine = "Dawn"}},
    {"onnx_runtime", onnx_runtime, {.engine = "Dawn"}},
    {"dawn_events", dawn_events, {.engine = "Dawn"}},
    {"iree", iree, {.engine = "IREE"}},
    {.name = NULL},
};
