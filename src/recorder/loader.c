#include "recorder/loader.h"

#include "base/clock.h"
#include "recorder/lock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

// This is no lock: the program may hold any of its own on either side, so each side gives up.
enum { PATIENCE_NS = 1000000000, PAUSE_NS = 20000 };

// Sequentially consistent: each side raises its own count and then reads the other's.
static _Atomic int walker_count, fork_count;
static _Atomic pthread_t forker; // other libraries' fork handlers may call dlsym on it

static void await_zero(const _Atomic int *count) {
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (uint64_t start_ns = gt_now_ns(); *count > 0 && gt_now_ns() - start_ns < PATIENCE_NS;)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

void gt_loader_enter(void) {
    walker_count++;
    for (uint64_t start_ns = 0; fork_count && !pthread_equal(forker, pthread_self());) {
        start_ns = start_ns ? start_ns : gt_now_ns();
        if (gt_now_ns() - start_ns >= PATIENCE_NS)
            return;
        walker_count--;
        await_zero(&fork_count);
        walker_count++;
    }
}

void gt_loader_leave(void) {
    walker_count--;
}

void gt_loader_before_fork(void) {
    fork_count++;
    await_zero(&walker_count);
    gt_lock();
    forker = pthread_self();
}

void gt_loader_after_fork(void) {
    forker = 0;
    fork_count--;
    gt_unlock();
}

void gt_loader_forked(void) {
    forker = 0;
    walker_count = fork_count = 0;
}
