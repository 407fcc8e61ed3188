#include "tool/launch/pm_process.h"

#ifdef __linux__
#include "tool/base/memory.h"
#include "tool/launch/helpers.h"
#include "tool/pm/sampler.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { PATIENCE_S = 10 };

static struct gt_pm_board *make_board(const char *folder) {
    char *path = gt_format("%s/" GT_PM_BOARD_FILE, folder);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *board = MAP_FAILED;
    if (file >= 0 && posix_fallocate(file, 0, sizeof(struct gt_pm_board)) == 0)
        board = mmap(NULL, sizeof(struct gt_pm_board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (board == MAP_FAILED)
        unlink(path);
    free(path);
    return board == MAP_FAILED ? NULL : board;
}

static void turn_off(struct gt_pm_board *board, const char *trouble) {
    snprintf(board->trouble, sizeof board->trouble, "%s", trouble);
    board->state = GT_PM_OFF;
}

static pid_t start_sampler(struct gt_pm_board *board, const char *folder) {
#ifdef GT_HAVE_PM
    pid_t launcher = getpid(), pid = gt_helper_fork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == launcher)
            gt_pm_serve(board, folder);
        _exit(0);
    }
    if (pid > 0)
        return pid;
    turn_off(board, "the process that samples them could not start");
#else
    (void)folder;
    turn_off(board, "this gputally was built without the headers of CUDA 12.6 or later");
#endif
    return 0;
}

struct gt_pm_process gt_pm_process_start(const struct gt_launch *launch, const char *folder) {
    struct gt_pm_process process = {.board = launch->wants_roofline ? make_board(folder) : NULL};
    if (process.board && launch->wants_hotspots)
        turn_off(process.board, "--hotspots holds them; record each in a run of its own");
    else if (process.board)
        process.pid = start_sampler(process.board, folder);
    return process;
}

void gt_pm_process_stop(struct gt_pm_process *process) {
    struct gt_pm_board *board = process->board;
    if (!board)
        return;
    board->is_over = true;
    gt_pm_ring(board);
    gt_helper_await(process->pid, PATIENCE_S, NULL);
    if (board->state != GT_PM_OFF)
        turn_off(board, "the process that samples them crashed or hung");
    munmap(board, sizeof *board);
    *process = (struct gt_pm_process){0};
}
#else
struct gt_pm_process gt_pm_process_start(const struct gt_launch *launch, const char *folder) {
    (void)launch, (void)folder;
    return (struct gt_pm_process){0};
}

void gt_pm_process_stop(struct gt_pm_process *process) {
    (void)process;
}
#endif
