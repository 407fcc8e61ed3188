// Ways to wait. Work behind the gate is certain to be unfinished.
#include "scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { MISSES = 200, STALL_US = 300000, PAUSE_US = 500 };

static VkResult wait_fence(struct scene *scene, VkFence fence, uint64_t timeout_ns) {
    return scene->vk.WaitForFences(scene->vk.device, 1, &fence, VK_TRUE, timeout_ns);
}

static bool is_signalled(struct scene *scene) {
    return scene->vk.GetFenceStatus(scene->vk.device, scene->vk.fence) == VK_SUCCESS;
}

// These polls are from a thread with no work, and far apart, so they are no wait point.
static void *watch_fence(void *scene) {
    while (!is_signalled(scene))
        usleep(PAUSE_US);
    return NULL;
}

static bool is_main_thread_asleep(void) {
    char state = 'S';
    FILE *status = fopen("/proc/self/stat", "r");
    if (status) {
        MUST(fscanf(status, "%*s %*s %c", &state) != 1);
        fclose(status);
    }
    return state == 'S';
}

// A thread that only lacks a processor is not asleep, so load cannot open the gate too soon.
static void *open_gate_later(void *scene) {
    do
        usleep(STALL_US);
    while (!is_main_thread_asleep());
    open_gate(scene);
    return NULL;
}

static void let_finish(struct scene *scene) {
    pthread_join(start(watch_fence, scene), NULL);
}

static void submit_held(struct scene *scene) {
    submit_gated(scene, one_dispatch(scene, ONCE), scene->vk.fence, 1);
}

static void fence_stalls(struct scene *scene) {
    submit_held(scene);
    pthread_t opener = start(open_gate_later, scene);
    MUST(wait_fence(scene, scene->vk.fence, UINT64_MAX));
    MUST(wait_fence(scene, scene->vk.fence, UINT64_MAX));
    MUST(!is_signalled(scene));
    pthread_join(opener, NULL);
}

static void semaphore_stalls(struct scene *scene) {
    submit_gated(scene, one_dispatch(scene, ONCE), VK_NULL_HANDLE, 1);
    pthread_t opener = start(open_gate_later, scene);
    MUST(wait_timeline(scene, scene->progress, 1, UINT64_MAX));
    MUST(wait_timeline(scene, scene->progress, 1, UINT64_MAX));
    pthread_join(opener, NULL);
}

static void fence_finished(struct scene *scene) {
    submit(scene, one_dispatch(scene, ONCE), scene->vk.fence);
    let_finish(scene);
    MUST(wait_fence(scene, scene->vk.fence, UINT64_MAX));
}

static void poll_finished(struct scene *scene) {
    submit(scene, one_dispatch(scene, ONCE), scene->vk.fence);
    let_finish(scene);
    MUST(!is_signalled(scene));
    MUST(!is_signalled(scene));
    MUST(wait_fence(scene, scene->vk.fence, UINT64_MAX));
}

static void syncs(struct scene *scene) {
    submit(scene, one_dispatch(scene, ONCE), scene->vk.fence);
    MUST(scene->vk.QueueWaitIdle(scene->vk.queues[0].handle));
    MUST(!is_signalled(scene));
    MUST(scene->vk.DeviceWaitIdle(scene->vk.device));
}

static void spin(struct scene *scene, bool (*is_ready)(struct scene *)) {
    for (int i = 0; i < MISSES; i++)
        MUST(is_ready(scene));
    open_gate(scene);
    while (!is_ready(scene))
        continue;
}

static bool fence_at_once(struct scene *scene) {
    return wait_fence(scene, scene->vk.fence, 0) == VK_SUCCESS;
}

static bool fence_in_a_moment(struct scene *scene) {
    return wait_fence(scene, scene->vk.fence, 1000) == VK_SUCCESS;
}

static bool semaphore_at_once(struct scene *scene) {
    return wait_timeline(scene, scene->progress, 1, 0) == VK_SUCCESS;
}

static bool has_progressed(struct scene *scene) {
    return counter_of(scene, scene->progress) >= 1;
}

// The number picks the call. The wait afterwards shows validation that the work is over.
static void spins(struct scene *scene) {
    bool (*const calls[])(struct scene *) = {is_signalled, fence_at_once, fence_in_a_moment,
                                             semaphore_at_once, has_progressed};
    bool is_on_fence = scene->number < 3;
    submit_gated(scene, one_dispatch(scene, ONCE), is_on_fence ? scene->vk.fence : VK_NULL_HANDLE,
                 1);
    spin(scene, calls[scene->number]);
    MUST(is_on_fence ? wait_fence(scene, scene->vk.fence, UINT64_MAX)
                     : wait_timeline(scene, scene->progress, 1, UINT64_MAX));
}

// As llama.cpp does it: the fence comes with a later, empty submission.
static void spin_after_empty_submit(struct scene *scene) {
    submit_gated(scene, one_dispatch(scene, ONCE), VK_NULL_HANDLE, 0);
    MUST(scene->vk.QueueSubmit(scene->vk.queues[0].handle, 0, NULL, scene->vk.fence));
    spin(scene, is_signalled);
}

// The thread spins on its last work but one, and then drains the queue.
static void spin_on_older(struct scene *scene) {
    submit_held(scene);
    scene->gate_value++;
    submit_gated(scene, one_dispatch(scene, ONCE), VK_NULL_HANDLE, 2);
    scene->gate_value--;
    spin(scene, scene->number ? has_progressed : is_signalled);
    open_gate(scene);
    MUST(scene->vk.QueueWaitIdle(scene->vk.queues[0].handle));
}

static void spin_on_event(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkEvent event = make_event(scene);
    VkCommandBuffer commands = begin(scene, ONCE);
    dispatch(scene, commands, &scene->light);
    GT_VK_FIND(vk, vkCmdSetEvent)(commands, event, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
    submit_gated(scene, end(scene, commands), vk->fence, 0);
    PFN_vkGetEventStatus status = GT_VK_FIND(vk, vkGetEventStatus);
    MUST(status(vk->device, event) == VK_EVENT_SET);
    open_gate(scene);
    while (status(vk->device, event) != VK_EVENT_SET)
        continue;
    let_finish(scene);
    GT_VK_FIND(vk, vkDestroyEvent)(vk->device, event, NULL);
}

// The program has timestamps of its own, and waits only by reading them.
static void own_queries(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    struct gt_vk_timer timer;
    double times_ns[2];
    MUST(gt_vk_timer_create(vk, 2, &timer, NULL));
    VkCommandBuffer commands = begin(scene, ONCE);
    gt_vk_timer_reset(vk, commands, &timer);
    gt_vk_timer_write(vk, commands, &timer, 0);
    dispatch(scene, commands, &scene->heavy);
    gt_vk_timer_write(vk, commands, &timer, 1);
    submit(scene, end(scene, commands), vk->fence);
    let_finish(scene);
    MUST(gt_vk_timer_read(vk, &timer, 2, times_ns, NULL));
    MUST(gt_vk_timer_read(vk, &timer, 2, times_ns, NULL));
    printf("own_ns %.0f\n", times_ns[1]);
    gt_vk_timer_destroy(vk, &timer);
}

static atomic_bool is_watching;

static void *watch_until_told(void *argument) {
    struct scene *scene = argument;
    while (is_watching) {
        is_signalled(scene);
        counter_of(scene, scene->progress);
        usleep(PAUSE_US);
    }
    return NULL;
}

// Each step's one wait point is a poll, a poll and then a wait, or a wait, depending on timing.
// Meanwhile an allocator and a watchdog poll older work.
static void background_polls(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkFence latest = make_fence(scene), older = make_fence(scene);
    submit_held(scene);
    open_gate(scene);
    is_watching = true;
    pthread_t watchdog = start(watch_until_told, scene);
    for (int step = 0; step < 20; step++) {
        submit(scene, one_dispatch(scene, ONCE), older);
        submit(scene, one_dispatch(scene, ONCE), latest);
        usleep(step * 20);
        for (int i = 0; i < 4; i++)
            vk->GetFenceStatus(vk->device, older);
        if (step % 3 == 0 || vk->GetFenceStatus(vk->device, latest) != VK_SUCCESS || step % 3 == 1)
            MUST(wait_fence(scene, latest, UINT64_MAX));
        vk->GetFenceStatus(vk->device, older);
        MUST(vk->ResetFences(vk->device, 2, (VkFence[]){latest, older}));
    }
    is_watching = false;
    pthread_join(watchdog, NULL);
    vk->DestroyFence(vk->device, latest, NULL);
    vk->DestroyFence(vk->device, older, NULL);
}

// Much is recorded and submitted while the first submission waits for a signal still to come.
static void wait_before_signal(struct scene *scene) {
    submit_gated(scene, one_dispatch(scene, ONCE), VK_NULL_HANDLE, 0);
    for (int i = 0; i < 20; i++)
        submit(scene, one_dispatch(scene, i % 2 ? ONCE : SIMULTANEOUS), VK_NULL_HANDLE);
    open_gate(scene);
    run(scene, one_dispatch(scene, ONCE));
}

// Each step's work can start only once the next step has been submitted, so a submit that waited
// for the GPU would lose that work's time. NUMBER 1 has no labels, and spins on the older work.
static void pipelined(struct scene *scene) {
    const struct gt_vk *vk = &scene->vk;
    VkCommandBuffer in_flight[2] = {0};
    for (uint64_t step = 1; access("stop", F_OK); step++) {
        if (step == 5) // a capture of the first round would hold two steps' work
            printf("pid %d\n", getpid());
        VkCommandBuffer commands = begin(scene, REUSABLE);
        gt_vk_label_begin(vk, commands, "token");
        dispatch(scene, commands, &scene->light);
        gt_vk_label_end(vk, commands);
        scene->gate_value = step - 1;
        submit_gated(scene, in_flight[step % 2] = end(scene, commands), VK_NULL_HANDLE, step);
        if (step == 1)
            continue;
        for (int i = 0; scene->number && i < MISSES; i++)
            MUST(counter_of(scene, scene->progress) == step - 1);
        signal_timeline(scene, scene->gate, step - 1);
        while (scene->number && counter_of(scene, scene->progress) < step - 1)
            usleep(PAUSE_US);
        if (!scene->number)
            MUST(wait_timeline(scene, scene->progress, step - 1, UINT64_MAX));
        gt_vk_free(vk, in_flight[(step - 1) % 2]);
        usleep(4 * PAUSE_US);
    }
    open_gate(scene);
    MUST(vk->QueueWaitIdle(vk->queues[0].handle));
}

static void hangs(struct scene *scene) {
    run(scene, one_dispatch(scene, ONCE));
    VkCommandBuffer commands = begin(scene, ONCE);
    dispatch(scene, commands, &scene->heavy);
    submit_gated(scene, end(scene, commands), scene->vk.fence, 0);
    alarm(1);
    while (scene->number && !is_signalled(scene))
        continue;
    wait_fence(scene, scene->vk.fence, UINT64_MAX);
}

// A spin that the program gives up is no wait, and no hang either.
static void gives_up(struct scene *scene) {
    submit_held(scene);
    for (int i = 0; i < MISSES; i++)
        MUST(is_signalled(scene));
    open_gate(scene);
    let_finish(scene);
}

const struct scenario wait_scenarios[] = {
    {"fence_stalls", .run = fence_stalls},
    {"semaphore_stalls", .run = semaphore_stalls},
    {"fence_finished", .run = fence_finished},
    {"poll_finished", .run = poll_finished},
    {"syncs", .run = syncs},
    {"spins", .run = spins},
    {"spin_after_empty_submit", .run = spin_after_empty_submit},
    {"spin_on_older", .run = spin_on_older},
    {"spin_on_event", .run = spin_on_event},
    {"own_queries", .run = own_queries},
    {"background_polls", .run = background_polls},
    {"wait_before_signal", .run = wait_before_signal},
    {"gives_up", .run = gives_up},
    {"pipelined", .run = pipelined},
    {"hangs", .run = hangs},
    {.name = NULL},
};
