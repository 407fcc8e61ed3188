#include "tool/launch/folding.h"

#include "shared/base/clock.h"
#include "shared/base/parse.h"
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/fold/fold.h"
#include "tool/launch/helpers.h"
#include "tool/launch/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// The least lasts two seconds at a million launches a second, which outlasts the longest pause.
enum { LEAST_BACKLOG_BYTES = 64 << 20, DEFAULT_BACKLOG_BYTES = 1 << 30 };

// A look that finds nothing to do is followed by a pause of this many times its cost.
enum { PAUSE_PER_COST = 50, LEAST_PAUSE_MS = 25, MOST_PAUSE_MS = 1000 };

// For one reading, which takes under a second unless it loads a large library's symbols.
enum { PATIENCE_S = 30 };

// Whatever killed a child may kill each one after it.
enum { RESTARTS_PER_MINUTE = 5 };

struct gt_folding_board {
    struct gt_fold_link link;
    _Atomic bool wants_last_fold, has_done_last_fold;
};

static _Noreturn void fold_until_told(const struct gt_folding *folding, int lifeline) {
    gt_progress_mute();
    struct gt_folding_board *board = folding->board;
    struct gt_fold *fold = gt_fold_new(folding->folder, folding->limits, &board->link);
    struct pollfd end = {.fd = lifeline, .events = POLLIN};
    for (uint64_t pause_ms = LEAST_PAUSE_MS; poll(&end, 1, (int)pause_ms) <= 0;) {
        uint64_t before_ns = gt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        int result = gt_fold_due(fold);
        pause_ms = (gt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_COST / 1000000;
        pause_ms = result > 0   ? LEAST_PAUSE_MS
                   : result < 0 ? MOST_PAUSE_MS
                                : GT_MIN(GT_MAX(pause_ms, LEAST_PAUSE_MS), MOST_PAUSE_MS);
    }
    if (board->wants_last_fold) // or else the launcher was killed
        gt_fold_due(fold);
    board->has_done_last_fold = true;
    _exit(0);
}

static void start(struct gt_folding *folding) {
    int ends[2];
    if (pipe(ends) != 0)
        return;
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t pid = gt_helper_fork();
    if (pid == 0) {
        close(ends[1]);
        close(folding->lock);
        gt_signals_leave_sentinel();
        fold_until_told(folding, ends[0]);
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    folding->pid = pid;
    folding->lifeline = ends[1];
}

// Returns false where the child hung.
static bool stop(struct gt_folding *folding) {
    pid_t pid = folding->pid;
    if (!pid)
        return true;
    folding->pid = 0;
    close(folding->lifeline);
    return gt_helper_await(pid, PATIENCE_S, &folding->board->link.reading_count);
}

// Returns the descriptor that holds the lock, or -1.
static int claim_dropping(const char *folder, uint64_t backlog_bytes) {
    char *path = gt_format("%s/" GT_BACKLOG_FILE, folder);
    int lock = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    // Where files cannot be locked it must stay empty, or it would seem to be held for ever.
    if (lock < 0 || (flock(lock, LOCK_EX) == 0 &&
                     write(lock, &backlog_bytes, sizeof backlog_bytes) == sizeof backlog_bytes))
        return lock;
    close(lock);
    return -1;
}

void gt_folding_open(struct gt_folding *folding, const char *folder, const char *keep,
                     bool is_default) {
    struct gt_ring_limits limits = {0};
    if (!keep || !gt_parse_keep(keep, &limits.keep_bytes, &limits.keep_ns))
        return;
    struct gt_folding_board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (board == MAP_FAILED)
        return;
    uint64_t backlog_bytes =
        is_default ? DEFAULT_BACKLOG_BYTES : GT_MAX(limits.keep_bytes / 4, LEAST_BACKLOG_BYTES);
    *folding = (struct gt_folding){.folder = folder,
                                   .limits = limits,
                                   .board = board,
                                   .lock = claim_dropping(folder, backlog_bytes)};
    if (folding->lock >= 0)
        start(folding);
    if (!folding->pid)
        gt_folding_close(folding);
}

void gt_folding_spare(struct gt_folding *folding, pid_t program) {
    if (folding->board)
        folding->board->link.spared_pid = (uint64_t)program;
}

void gt_folding_watch(struct gt_folding *folding) {
    // The wait fails where another has already reaped the child.
    if (!folding->board || (folding->pid && waitpid(folding->pid, NULL, WNOHANG) == 0))
        return;
    gt_helper_forget(folding->pid);
    stop(folding);
    uint64_t now_ns = gt_clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= folding->minute_end_ns) {
        folding->minute_end_ns = now_ns + UINT64_C(60000000000);
        folding->restart_count = 0;
    }
    if (folding->restart_count < RESTARTS_PER_MINUTE) {
        folding->restart_count++;
        start(folding);
    }
}

bool gt_folding_finish(struct gt_folding *folding) {
    if (!folding->board)
        return true;
    folding->board->wants_last_fold = true;
    if (!stop(folding))
        return false;
    if (!folding->board->has_done_last_fold) // it died, and may have left a whole backlog
        start(folding);
    return stop(folding);
}

void gt_folding_close(struct gt_folding *folding) {
    if (!folding->board)
        return;
    stop(folding);
    if (folding->lock >= 0)
        close(folding->lock);
    munmap(folding->board, sizeof *folding->board);
    *folding = (struct gt_folding){0};
}
