// Decoding a window takes over twenty times its length, and none can open meanwhile. So a window is
// asked for only once the program has settled into a loop, and for work that no window has seen.
#include "guest/probes/cuda/pm_windows.h"

#include "guest/probes/cuda/cupti_library.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/queues.h"
#include "guest/recorder/recorder.h"
#include "shared/base/hash.h"
#include "shared/format/pm_board.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    WORK_LIMIT = 4096,
    PROBE_LIMIT = 16,
    SETTLED_REPEATS = 48, // of the mean work; more than the layers of a first pass give
    GRAPH_REPEATS = 16,   // what one launch of a graph counts as
    RECURRING_COUNT = 4,
    FEWEST_COUNT = 2, // in windows, since one may have run on past its window's end
    ENOUGH_COUNT = 16,
    TRY_LIMIT = 3,
    SET_UP_POLL_US = 2000,
};

#define SETTLED_NS UINT64_C(200000000)
#define FIRST_SPACING_NS UINT64_C(2000000000)
#define SET_UP_LIMIT_NS UINT64_C(5000000000)
#define LONGEST_DELAY_NS UINT64_C(500000000)

// A graph, or a kernel at about one size. A spell lasts until work comes that is new.
static struct work {
    uint64_t key;
    uint32_t spell, spell_count; // its launches in that spell
    uint32_t sampled_count, try_count;
    uint32_t awaiting_serial; // of the request whose window stays open for it
} works[WORK_LIMIT];

// Only ever tried, so that no launch waits for it. A launch that is missed does no harm.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_pm_board *board;
static struct gt_pm_request request;
static bool has_set_up;
static uint32_t spell, serial, awaited_count;
static uint64_t spell_ns, spell_work_count, spell_repeat_count;
static uint64_t launch_ns, longest_pause_ns, window_ns, spacing_ns = FIRST_SPACING_NS;

static struct gt_pm_board *map_board(void) {
    char path[PATH_MAX];
    const char *folder = gt_recorder_folder();
    if (!folder || snprintf(path, sizeof path, "%s/" GT_PM_BOARD_FILE, folder) >= PATH_MAX)
        return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    void *mapped = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static void find_cupti(void) {
    Dl_info cupti;
    if (!dladdr((void *)gt_cupti.version, &cupti) || !realpath(cupti.dli_fname, request.cupti_path))
        *request.cupti_path = '\0';
}

// The request is written first, since a process that dies with the board claimed ends all sampling.
static bool ask(CUstream stream, uint64_t delay_ns, bool is_set_up_only) {
    CUdevice device = 0;
    if (gt_cuda.stream_device(stream, &device) != CUDA_SUCCESS)
        gt_cuda.current_device(&device);
    gt_cuda.device_uuid((CUuuid *)request.uuid, device);
    request.pid = (uint64_t)getpid();
    request.device = gt_cuda_device_id(device);
    request.delay_ns = delay_ns;
    request.is_set_up_only = is_set_up_only;
    if (!atomic_compare_exchange_strong(&board->state, &(uint32_t){GT_PM_READY}, GT_PM_CLAIMED))
        return false;
    board->request = request;
    serial = ++board->serial;
    awaited_count = 0;
    board->may_stop = false;
    board->state = GT_PM_ASKED;
    gt_pm_ring(board);
    return true;
}

// The first launch waits for it, since a short program would otherwise be over first.
static void set_up(CUstream stream) {
    static _Atomic uint32_t name;
    has_set_up = true;
    board = map_board();
    if (board)
        find_cupti();
    uint64_t start_ns = gt_now_ns();
    if (!board || atomic_exchange(&board->is_wanted, true) || !ask(stream, 0, true))
        return;
    while (board->state == GT_PM_ASKED && board->serial == serial &&
           gt_now_ns() - start_ns < SET_UP_LIMIT_NS)
        usleep(SET_UP_POLL_US);
    gt_driver_range_end(start_ns, GT_RANGE_LOADING, gt_literal(&name, "cuptiPmSamplingEnable"));
}

// NULL where the table has no room for it.
static struct work *find_work(uint64_t key) {
    for (uint64_t i = 0; i < PROBE_LIMIT; i++) {
        struct work *work = &works[(gt_hash_u64(key) + i) % WORK_LIMIT];
        if (work->key == key || !work->key)
            return work;
    }
    return NULL;
}

static void follow_spell(struct work *work, uint64_t key, uint64_t now_ns, unsigned repeats) {
    if (!work->key) {
        work->key = key;
        spell++;
        spell_ns = launch_ns = now_ns;
        spell_work_count = spell_repeat_count = longest_pause_ns = 0;
    }
    if (work->spell != spell) {
        work->spell = spell;
        work->spell_count = 0;
        spell_work_count++;
    }
    work->spell_count++;
    spell_repeat_count += repeats;
    if (now_ns - launch_ns > longest_pause_ns && now_ns - launch_ns < LONGEST_DELAY_NS)
        longest_pause_ns = now_ns - launch_ns;
    launch_ns = now_ns;
}

static void await(struct work *work) {
    work->awaiting_serial = serial;
    awaited_count++;
}

// New work is likely to stall on loading its code, so the window then has little more to see.
static void count_in_window(struct work *work, bool is_new) {
    bool has_enough = ++work->sampled_count == ENOUGH_COUNT && work->awaiting_serial == serial;
    if (awaited_count && (is_new || (has_enough && !--awaited_count)))
        board->may_stop = true;
}

static void ask_for_unseen(struct work *work, CUstream stream, uint64_t now_ns) {
    if (!ask(stream, 0, false))
        return;
    work->try_count++;
    window_ns = now_ns;
    for (struct work *other = works; other < works + WORK_LIMIT; other++)
        if (other->spell == spell && other->spell_count > 1 && other->sampled_count < ENOUGH_COUNT)
            await(other);
}

// A window may be shorter than a step, and the GPU far behind the launches. So more come, ever more
// rarely, at scattered times after a launch.
static void ask_for_more(CUstream stream, uint64_t now_ns) {
    if (!ask(stream, gt_hash_u64(now_ns) % (longest_pause_ns + 1), false))
        return;
    window_ns = now_ns;
    spacing_ns += spacing_ns / 2;
}

static void follow(uint64_t key, unsigned repeats, CUstream stream) {
    struct work *work = find_work(key);
    if (!work)
        return;
    uint64_t now_ns = gt_now_ns();
    bool is_new = !work->key;
    follow_spell(work, key, now_ns, repeats);
    uint32_t state = board->state;
    if (state == GT_PM_SAMPLING && board->serial == serial)
        count_in_window(work, is_new);
    if (state != GT_PM_READY || work->spell_count < RECURRING_COUNT ||
        (spell_repeat_count < SETTLED_REPEATS * spell_work_count && now_ns - spell_ns < SETTLED_NS))
        return;
    if (work->sampled_count < FEWEST_COUNT && work->try_count < TRY_LIMIT)
        ask_for_unseen(work, stream, now_ns);
    else if (now_ns - window_ns > spacing_ns && now_ns - spell_ns > FIRST_SPACING_NS / 2)
        ask_for_more(stream, now_ns);
}

static void launched(const struct gt_rec_call *call, CUstream stream, uint64_t key,
                     unsigned repeats) {
    if (!gt_cupti_version || pthread_mutex_trylock(&lock) != 0)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (!has_set_up)
        set_up(stream);
    if (board && call->flags & GT_CALL_GPU_TIMED)
        follow(key, repeats, stream);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

void gt_cuda_pm_kernel_launched(const struct gt_rec_call *call, CUstream stream, uint32_t kernel,
                                const struct gt_rec_shape *shape) {
    uint64_t block_count = shape->grid[0] * shape->grid[1] * shape->grid[2];
    uint64_t size_class = (uint64_t)__builtin_clzll(block_count | 1) / 2;
    launched(call, stream, ((uint64_t)kernel << 8 | size_class << 1) | 1, 1);
}

void gt_cuda_pm_graph_launched(const struct gt_rec_call *call, CUstream stream, CUgraphExec graph) {
    launched(call, stream, (uintptr_t)graph, GRAPH_REPEATS);
}

void gt_cuda_pm_forked(void) {
    pthread_mutex_init(&lock, NULL);
}
