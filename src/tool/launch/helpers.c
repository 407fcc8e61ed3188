#include "tool/launch/helpers.h"

#include "tool/base/vec.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLLS_PER_SECOND = 500 };

static struct gt_pids helpers;

pid_t gt_helper_fork(void) {
    pid_t pid = fork();
    if (pid > 0)
        GT_PUSH(&helpers, pid);
    return pid;
}

const struct gt_pids *gt_helpers(void) {
    return &helpers;
}

void gt_helper_forget(pid_t pid) {
    for (size_t i = 0; i < helpers.count; i++)
        if (helpers.items[i] == pid)
            helpers.items[i] = helpers.items[--helpers.count];
}

// It counts polls and not the clock, which runs on while the whole job is stopped.
static bool has_ended(pid_t pid, int signal, unsigned patience_s,
                      const _Atomic uint64_t *progress) {
    uint64_t seen = 0;
    for (unsigned polls = 0; waitpid(pid, NULL, WNOHANG) == 0; polls++) {
        if (progress && *progress != seen) {
            seen = *progress;
            polls = 0;
        }
        if (polls == patience_s * POLLS_PER_SECOND)
            return false;
        kill(pid, signal);
        usleep(1000000 / POLLS_PER_SECOND);
    }
    gt_helper_forget(pid);
    return true;
}

bool gt_helper_await(pid_t pid, unsigned patience_s, const _Atomic uint64_t *progress) {
    if (!gt_pids_hold(&helpers, pid) || has_ended(pid, SIGCONT, patience_s, progress))
        return true;
    has_ended(pid, SIGKILL, 1, NULL); // one that is stuck in a driver or on a disk may not die
    return false;
}
