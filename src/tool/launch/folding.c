#include "tool/launch/folding.h"

#include "shared/base/clock.h"
#include "shared/base/parse.h"
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/fold/fold.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_BACKLOG_BYTES = 8 << 20, DEFAULT_BACKLOG_BYTES = 1 << 30 };

// A look that finds nothing to do is followed by a pause of this many times its cost.
enum { PAUSE_PER_COST = 50, LEAST_PAUSE_MS = 25, MOST_PAUSE_MS = 1000 };

void gt_folding_open(struct gt_folding *folding, const char *folder, const char *keep,
                     bool is_default) {
    struct gt_ring_limits limits = {0};
    if (!keep || !gt_parse_keep(keep, &limits.keep_bytes, &limits.keep_ns))
        return;
    uint64_t backlog_bytes =
        is_default ? DEFAULT_BACKLOG_BYTES : GT_MAX(limits.keep_bytes / 4, LEAST_BACKLOG_BYTES);
    char *path = gt_format("%s/" GT_BACKLOG_FILE, folder);
    int lock = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    if (lock < 0)
        return;
    // Where files cannot be locked it must stay empty, or it would seem to be held for ever.
    if (flock(lock, LOCK_EX) == 0 &&
        write(lock, &backlog_bytes, sizeof backlog_bytes) == sizeof backlog_bytes)
        *folding = (struct gt_folding){.folder = folder, .limits = limits, .lock = lock};
    else
        close(lock);
}

// A byte orders a last fold. The pipe's end alone means that the launcher was killed.
static _Noreturn void fold_until_ordered(const struct gt_folding *folding, pid_t launcher) {
    close(folding->orders[1]);
    close(folding->lock);
    gt_progress_mute();
    struct gt_fold *fold = gt_fold_new(folding->folder, folding->limits, (uint64_t)launcher);
    struct pollfd orders = {.fd = folding->orders[0], .events = POLLIN};
    for (uint64_t pause_ms = LEAST_PAUSE_MS; poll(&orders, 1, (int)pause_ms) <= 0;) {
        uint64_t before_ns = gt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        int result = gt_fold_due(fold);
        pause_ms = (gt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_COST / 1000000;
        pause_ms = result > 0   ? LEAST_PAUSE_MS
                   : result < 0 ? MOST_PAUSE_MS
                                : GT_MIN(GT_MAX(pause_ms, LEAST_PAUSE_MS), MOST_PAUSE_MS);
    }
    char order;
    if (read(orders.fd, &order, 1) == 1)
        gt_fold_due(fold);
    _exit(0);
}

static void stop(struct gt_folding *folding) {
    if (folding->pid > 0 && write(folding->orders[1], "", 1) == 1)
        waitpid(folding->pid, NULL, 0);
    close(folding->orders[0]);
    close(folding->orders[1]);
    folding->pid = 0;
}

static void start(struct gt_folding *folding) {
    if (pipe(folding->orders) != 0)
        return;
    fcntl(folding->orders[0], F_SETFD, FD_CLOEXEC);
    fcntl(folding->orders[1], F_SETFD, FD_CLOEXEC);
    pid_t launcher = getpid();
    folding->pid = fork();
    if (folding->pid == 0)
        fold_until_ordered(folding, launcher);
    if (folding->pid < 0)
        stop(folding);
}

void gt_folding_set(struct gt_folding *folding, bool is_on) {
    if (folding->folder && is_on && !folding->pid)
        start(folding);
    else if (!is_on && folding->pid)
        stop(folding);
}

void gt_folding_close(struct gt_folding *folding) {
    gt_folding_set(folding, false);
    if (folding->folder)
        close(folding->lock);
    folding->folder = NULL;
}
