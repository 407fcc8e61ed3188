// Loops for the sampler of hardware counters. Each runs until enough windows have held its steps,
// or the launcher has given up, so that no test depends on the machine's speed.
#include "cuda/scenario.h"
#include "shared/base/clock.h"
#include "shared/format/pm_board.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { TICK_NS = 48000, TOCK_NS = 98000, PAUSE_US = 300, STEPS_IN_WINDOW = 4 };

static const struct gt_pm_board *board;

// The serial of the request whose window is open, or 0.
static uint32_t open_window(void) {
    return board->state == GT_PM_SAMPLING ? board->serial : 0;
}

// A loaded machine may keep the program off its core for a whole window, which then does not count.
static void repeat(void (*step)(CUstream), unsigned window_count) {
    CUstream stream = new_stream();
    uint64_t deadline_ns = gt_now_ns() + 50 * SLOW_NS;
    uint32_t window = 0, step_count = 0, full_count = 0;
    while (board->state != GT_PM_OFF && gt_now_ns() < deadline_ns &&
           (full_count < window_count || board->state != GT_PM_READY) &&
           (board->state != GT_PM_DECODING || !getenv("EXPECTS_CRASH"))) {
        step(stream);
        drain(stream);
        uint32_t before = window;
        window = open_window();
        step_count = window && window == before ? step_count + 1 : 0;
        full_count += step_count == STEPS_IN_WINDOW;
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

// Two, since the first may overflow.
static void eager(void) {
    repeat(both, 2);
}

static void graph(void) {
    repeat(replay, 1);
}

static void later_kernel(void) {
    repeat(only_tick, 1);
    repeat(both, 1);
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
