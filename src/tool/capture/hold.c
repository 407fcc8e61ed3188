#include "tool/capture/hold.h"

#include "shared/base/clock.h"
#include "shared/format/segments.h"
#include "tool/base/processes.h"
#include "tool/base/text.h"
#include "tool/read/native/raw.h"

#include <stdio.h>
#include <unistd.h>

// Half of the descriptors are left for reading.
static bool link_to(int descriptor, const char *path) {
    char target[32];
    snprintf(target, sizeof target, "/dev/fd/%d", descriptor);
    long limit = sysconf(_SC_OPEN_MAX);
    return descriptor >= 0 && (limit < 0 || descriptor < limit / 2) && symlink(target, path) == 0 &&
           access(path, F_OK) == 0;
}

static void let_go(char *path, int descriptor) {
    unlink(path);
    free(path);
    if (descriptor >= 0)
        close(descriptor);
}

static void let_go_before(struct gt_hold *hold, uint64_t number) {
    size_t count = 0;
    GT_EACH (segment, &hold->segments) {
        if (segment->number < number)
            let_go(segment->path, segment->descriptor);
        else
            hold->segments.items[count++] = *segment;
    }
    hold->segments.count = count;
}

void gt_hold_open(struct gt_hold *hold, const struct gt_running *program, const char *folder) {
    *hold = (struct gt_hold){.program = program};
    if (!program->recording)
        return;
    hold->path = gt_format("%s/%d.held", folder, (int)program->pid);
    hold->descriptor = gt_raw_open(program->recording, NULL);
    if (!link_to(hold->descriptor, hold->path))
        gt_hold_close(hold);
}

void gt_hold_close(struct gt_hold *hold) {
    let_go_before(hold, UINT64_MAX);
    GT_VEC_FREE(&hold->segments);
    if (hold->path)
        let_go(hold->path, hold->descriptor);
    hold->path = NULL;
}

static uint32_t last_number(const struct gt_hold *hold) {
    return hold->segments.count ? GT_LAST(&hold->segments)->number : 0;
}

// Takes the descriptor, and returns the segment's path in the hold.
static const char *add(struct gt_hold *hold, uint32_t number, uint64_t start_ns, int descriptor) {
    char *path =
        gt_format(GT_SEGMENT_NAME_FORMAT, hold->path, number, (unsigned long long)start_ns);
    GT_PUSH(&hold->segments, (struct gt_segment){path, number, start_ns, descriptor});
    return path;
}

// A reader stops at a missing segment. One that is cut short it reports, and reads past.
static void stub_missed(struct gt_hold *hold, uint32_t through_number) {
    while (hold->segments.count && last_number(hold) < through_number) {
        FILE *stub = fopen(add(hold, last_number(hold) + 1, gt_now_ns(), -1), "w");
        if (stub) {
            fputc(0, stub);
            fclose(stub);
        }
    }
}

void gt_hold_update(struct gt_hold *hold, uint64_t since_ns) {
    uint32_t count = hold->program->header->segment_count;
    if (!hold->path || count == last_number(hold))
        return;
    struct gt_segments found;
    gt_segments_find(hold->program->recording, count, since_ns, true, &found);
    // Asked afterwards: what was not found may have gone with the launcher's folder.
    if (!gt_pid_is_alive(hold->program->pid))
        stub_missed(hold, count - (uint32_t)found.list.count);
    else if (found.list.count)
        let_go_before(hold, found.list.items->number);
    bool is_whole = true;
    GT_EACH (segment, &found.list) {
        if (!is_whole || segment->number <= last_number(hold))
            continue;
        int descriptor = segment->descriptor;
        segment->descriptor = -1;
        is_whole = link_to(descriptor, add(hold, segment->number, segment->start_ns, descriptor));
    }
    gt_segments_free(&found);
    if (!is_whole)
        gt_hold_close(hold);
}

const char *gt_hold_path(struct gt_hold *hold, uint64_t since_ns) {
    bool has_ended = !gt_pid_is_alive(hold->program->pid);
    gt_hold_update(hold, since_ns);
    return has_ended && hold->path ? hold->path : hold->program->recording;
}
