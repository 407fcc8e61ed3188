// Loops for the sampler of hardware counters. Each runs until the launcher has stored WINDOWS
// windows or has given up, so that no test depends on the machine's speed.
#include "cuda/scenario.h"
#include "shared/base/clock.h"
#include "shared/format/pm_board.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { TICK_NS = 48000, TOCK_NS = 98000, PAUSE_US = 300 };

static const struct gt_pm_board *board;

static void repeat(void (*step)(CUstream), unsigned window_count) {
    CUstream stream = new_stream();
    uint32_t first = board->serial ? board->serial : 1; // the first request only sets up
    uint64_t deadline_ns = gt_now_ns() + 50 * SLOW_NS;
    while (board->state != GT_PM_OFF && gt_now_ns() < deadline_ns &&
           (board->serial < first + window_count || board->state != GT_PM_READY) &&
           (board->state != GT_PM_DECODING || !getenv("EXPECTS_CRASH"))) {
        step(stream);
        drain(stream);
        usleep(PAUSE_US);
    }
}

static void both(CUstream stream) {
    launch(tick, TICK_NS, stream);
    launch(tock, TOCK_NS, stream);
}

static void only_tick(CUstream stream) {
    launch(tick, TICK_NS, stream);
}

static void replay(CUstream stream) {
    static CUgraphExec graph;
    if (!graph) {
        CUgraph source;
        CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        both(stream);
        CU(cuStreamEndCapture, stream, &source);
        CU(cuGraphInstantiateWithFlags, &graph, source, 0);
    }
    CU(cuGraphLaunch, graph, stream);
}

// Two, since a loaded machine may keep the program off its core for a whole window.
static void eager(void) {
    repeat(both, 2);
}

static void graph(void) {
    repeat(replay, 2);
}

static void later_kernel(void) {
    repeat(only_tick, 1);
    repeat(both, 2);
}

static void brief(void) {
    both(NULL);
    drain(NULL);
}

int main(int count, char **words) {
    static const struct scenario scenarios[] = {SCENARIO(eager), SCENARIO(graph),
                                                SCENARIO(later_kernel), SCENARIO(brief)};
    int folder = open(getenv("GPUTALLY_FOLDER") ?: ".", O_RDONLY);
    board = mmap(NULL, sizeof *board, PROT_READ, MAP_SHARED,
                 openat(folder, GT_PM_BOARD_FILE, O_RDONLY), 0);
    return count == 2 && board != MAP_FAILED
               ? run_scenario(words[1], scenarios, sizeof scenarios / sizeof *scenarios)
               : 98;
}
