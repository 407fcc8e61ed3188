#include "guest/recorder/live.h"

#include "guest/recorder/config.h"
#include "guest/recorder/disk.h"
#include "guest/recorder/system.h"
#include "shared/base/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static union {
    struct gt_recording_header header;
    char bytes[GT_LIVE_BYTES];
} unshared;

GT_HOT_DATA struct gt_recording_header *_Atomic gt_live_header = &unshared.header;

static int shared_file = -1;
static struct stat shared_status;

void gt_header_init(struct gt_recording_header *header, uint32_t flags) {
    header->version = GT_FORMAT_VERSION;
    header->header_bytes = GT_CHUNK_ALIGN_BYTES;
    header->pid = (uint32_t)getpid();
    header->parent_pid = (uint32_t)getppid();
    header->rank = gt_config.rank;
    header->flags = flags;
    header->start_ns = gt_now_ns();
    header->start_unix_ns = gt_clock_ns(CLOCK_REALTIME);
    gethostname(header->host, sizeof header->host - 1);
    snprintf(header->program, sizeof header->program, "%s", gt_system_program_name());
    memcpy(header->magic, GT_RECORDING_MAGIC, sizeof header->magic);
}

void gt_live_adopt(struct gt_recording_header *header) {
    gt_control_of(header)->version = GT_CONTROL_VERSION;
    gt_live_header = header;
}

// The descriptor stays open only so that a memory file shows under /proc: nothing here uses it
// again, and the program is free to close it.
void gt_live_share(void) {
    int first = gt_system_control_file();
    if (first < 0)
        return;
    int file = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    if (file < 0)
        return;
    void *header = MAP_FAILED;
    if (fchmod(file, 0600) == 0 && fstat(file, &shared_status) == 0 &&
        gt_disk_reserve(file, 0, GT_LIVE_BYTES) == 0)
        header = mmap(NULL, GT_LIVE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED) {
        close(file);
        return;
    }
    shared_file = file;
    gt_header_init(header, 0);
    gt_live_adopt(header);
}

void gt_live_forked(void) {
    struct stat status;
    if (shared_file >= 0 && fstat(shared_file, &status) == 0 &&
        status.st_dev == shared_status.st_dev && status.st_ino == shared_status.st_ino)
        close(shared_file);
    shared_file = -1;
    if (gt_live() != &unshared.header)
        munmap(gt_live(), GT_LIVE_BYTES);
    memset(&unshared, 0, sizeof unshared);
    gt_live_header = &unshared.header;
}
