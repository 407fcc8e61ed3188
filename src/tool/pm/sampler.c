#include "tool/pm/sampler.h"

#include "shared/base/clock.h"
#include "tool/base/memory.h"
#include "tool/pm/device.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

// A window ends early by the time that stopping takes. A probe sees launches, and so may be ahead
// of the GPU when it has seen enough: hence the least length.
enum { STOPPING_NS = 2500000, LEAST_WINDOW_NS = 4000000, POLL_US = 200 };
enum { WINDOW_LIMIT = 32, OVERFLOW_LIMIT = 3 };

struct sampler {
    struct gt_pm_board *board;
    char *path;
    struct gt_pm_device *device; // or NULL
    uint8_t uuid[16];
    bool has_loaded;
    unsigned window_count, overflow_count;
};

// Returns false where the program has ended instead.
static bool await_request(struct gt_pm_board *board) {
    for (uint32_t rung = board->bell; !board->is_over; rung = board->bell) {
        if (board->state == GT_PM_ASKED)
            return true;
        syscall(SYS_futex, &board->bell, FUTEX_WAIT, rung, NULL, NULL, 0);
    }
    return false;
}

static void close_device(struct sampler *sampler) {
    gt_pm_close(sampler->device);
    sampler->device = NULL;
}

// One GPU at a time, so that the memory does not grow with their number.
static int open_device(struct sampler *sampler, const struct gt_pm_request *request,
                       struct gt_error *error) {
    if (sampler->device && memcmp(sampler->uuid, request->uuid, sizeof sampler->uuid) == 0)
        return 0;
    int result = sampler->has_loaded ? 0 : gt_pm_load(request->cupti_path, error);
    sampler->has_loaded = true;
    close_device(sampler);
    memcpy(sampler->uuid, request->uuid, sizeof sampler->uuid);
    return result < 0 ? result : gt_pm_open(request->uuid, &sampler->device, error);
}

static int store(const struct sampler *sampler, const struct gt_pm_request *request,
                 const struct gt_pm_samples *samples, struct gt_error *error) {
    FILE *out = fopen(sampler->path, "ae");
    for (size_t i = 0; out && i < samples->count; i++) {
        struct gt_pm_stored_sample stored = {request->pid, samples->items[i]};
        stored.sample.device = request->device;
        fwrite(&stored, sizeof stored, 1, out);
    }
    if (!out || fclose(out) != 0)
        return gt_fail(error, errno, "cannot write %s: %s", sampler->path, strerror(errno));
    return 0;
}

static void pause_for(const struct gt_pm_board *board, uint64_t least_ns, uint64_t most_ns) {
    uint64_t start_ns = gt_now_ns();
    while (!board->is_over && gt_now_ns() - start_ns < (board->may_stop ? least_ns : most_ns))
        usleep(POLL_US);
}

static int take_window(struct sampler *sampler, const struct gt_pm_request *request,
                       struct gt_error *error) {
    struct gt_pm_board *board = sampler->board;
    uint64_t length_ns =
        (gt_pm_capacity_ns(sampler->device) - STOPPING_NS) >> sampler->overflow_count;
    pause_for(board, request->delay_ns, request->delay_ns);
    int result = gt_pm_start(sampler->device, error);
    if (result < 0)
        return result;
    board->state = GT_PM_SAMPLING;
    pause_for(board, GT_MIN(length_ns, (uint64_t)LEAST_WINDOW_NS), length_ns);
    board->state = GT_PM_DECODING;
    struct gt_pm_samples samples = {0};
    result = gt_pm_stop(sampler->device, error);
    if (result == 0)
        result = gt_pm_decode(sampler->device, &samples, error);
    if (result == 0)
        result = store(sampler, request, &samples, error);
    GT_VEC_FREE(&samples);
    sampler->window_count += result == 0;
    return result;
}

// Returns whether to go on.
static bool serve(struct sampler *sampler) {
    struct gt_pm_board *board = sampler->board;
    struct gt_pm_request request = board->request;
    request.cupti_path[sizeof request.cupti_path - 1] = '\0';
    struct gt_error error;
    int result = open_device(sampler, &request, &error);
    if (result == 0 && !request.is_set_up_only)
        result = take_window(sampler, &request, &error);
    if (result < 0)
        snprintf(board->trouble, sizeof board->trouble, "%.*s", (int)sizeof board->trouble - 1,
                 error.message);
    if (result == -EOVERFLOW && ++sampler->overflow_count < OVERFLOW_LIMIT) {
        close_device(sampler);
        return open_device(sampler, &request, &error) == 0;
    }
    return result == 0 && sampler->window_count < WINDOW_LIMIT;
}

void gt_pm_serve(struct gt_pm_board *board, const char *folder) {
    struct sampler sampler = {.board = board, .path = gt_format("%s/" GT_PM_SAMPLES_FILE, folder)};
    while (await_request(board) && serve(&sampler))
        board->state = GT_PM_READY;
    close_device(&sampler);
    board->state = GT_PM_OFF;
    free(sampler.path);
}
