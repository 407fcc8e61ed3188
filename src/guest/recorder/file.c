#include "guest/recorder/file.h"

#include "guest/recorder/disk.h"
#include "guest/recorder/hints.h"
#include "guest/recorder/live.h"
#include "guest/recorder/quota.h"
#include "guest/recorder/system.h"
#include "shared/base/clock.h"
#include "shared/format/hints.h"
#include "shared/format/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Atomic uint64_t gt_file_generation = 1;

enum { SPARE_MAX_COUNT = 64, SPARE_MIN_BYTES = 1024 };

struct file {
    char path[PATH_MAX]; // empty where there is none
    struct stat status;
    uint64_t size_bytes;
};

static struct file own, segment;
static struct gt_recording_header *own_header;
static uint32_t segment_count;
static uint64_t first_generation;

// The unused ends of chunks in the current segment, still mapped.
static struct spare {
    uint8_t *at;
    size_t lead_bytes, size_bytes;
    uint64_t offset;
} spares[SPARE_MAX_COUNT];
static size_t spare_count;

static struct file *tail(void) {
    return segment_count ? &segment : &own;
}

static void next_generation(void) {
    while (spare_count) {
        const struct spare *spare = &spares[--spare_count];
        munmap(spare->at - spare->lead_bytes, spare->lead_bytes + spare->size_bytes);
    }
    gt_file_generation++;
}

static int map_header(int file, uint32_t flags, struct gt_recording_header **header) {
    int result = gt_disk_reserve(file, 0, GT_LIVE_BYTES);
    if (result)
        return result;
    void *mapping = mmap(NULL, GT_LIVE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    fstat(file, &own.status);
    if (flags & GT_RECORDING_RING) // on Linux the mapping holds the lock, which shows that we live
        flock(file, LOCK_SH | LOCK_NB);
    gt_header_init(own_header = *header = mapping, flags);
    return 0;
}

static void make_current(const char *path, const char *folder) {
    gt_file_close();
    snprintf(own.path, sizeof own.path, "%s", path);
    own.size_bytes = GT_CHUNK_ALIGN_BYTES;
    gt_quota_open(folder);
    gt_quota_force_reserve(GT_CHUNK_ALIGN_BYTES);
}

// Closes the file.
static int map_and_close(int file, uint32_t flags, struct gt_recording_header **header) {
    if (file < 0)
        return file;
    int result = map_header(file, flags, header);
    close(file);
    return result;
}

// Gives `path` one of the files whose blocks the launcher has set aside, and opens it.
static int take_spare_header(const char *folder, const char *path) {
    for (int i = 0; i < GT_SPARE_HEADER_COUNT; i++) {
        char spare[PATH_MAX];
        if (snprintf(spare, sizeof spare, "%s/" GT_SPARE_HEADER "%d", folder, i) < PATH_MAX &&
            rename(spare, path) == 0) {
            int file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
            return file < 0 ? -errno : file;
        }
    }
    return -ENOSPC;
}

int gt_file_open_in(const char *folder, uint32_t flags, struct gt_recording_header **header) {
    char path[PATH_MAX];
    // A process keeps its pid across exec, so the time makes the name unique, and sorts the files.
    if (snprintf(path, sizeof path, "%s/%d-%016llx" GT_RECORDING_SUFFIX, folder, (int)getpid(),
                 (unsigned long long)gt_now_ns()) >= PATH_MAX)
        return -ENAMETOOLONG;
    int result = map_and_close(gt_disk_create(path), flags, header);
    if (result == -ENOSPC || result == -EDQUOT)
        result = map_and_close(take_spare_header(folder, path), flags, header);
    // The process must show as missing. Where there is no room for a hint, its empty file stays.
    if (result && gt_hint_unrecorded(gt_loss_cause_of(-result)))
        unlink(path);
    if (result == 0)
        make_current(path, folder);
    return result;
}

int gt_file_open_as(const char *path, uint32_t flags, struct gt_recording_header **header) {
    char temporary_path[PATH_MAX];
    int file = gt_disk_create_temporary(path, temporary_path);
    if (file < 0)
        return file;
    int result = map_and_close(file, flags, header);
    if (result == 0 && rename(temporary_path, path) != 0) {
        result = -errno;
        munmap(*header, GT_LIVE_BYTES);
    }
    if (result == 0)
        make_current(path, NULL);
    else
        unlink(temporary_path);
    return result;
}

void gt_file_close(void) {
    own.path[0] = '\0';
    segment_count = 0;
    next_generation();
    first_generation = gt_file_generation;
}

const char *gt_file_path(void) {
    return *own.path ? own.path : NULL;
}

static int reopen(const struct file *known) {
    int file = open(known->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return -errno;
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_dev == known->status.st_dev &&
        status.st_ino == known->status.st_ino)
        return file;
    close(file);
    return -ESTALE; // another file has taken its name
}

int gt_file_reopen(void) {
    return reopen(&own);
}

int gt_file_reopen_tail(void) {
    return reopen(tail());
}

bool gt_file_has_segment(void) {
    return segment_count;
}

int gt_file_begin_segment(void) {
    static struct file next; // too large for a small stack
    if (snprintf(next.path, sizeof next.path, GT_SEGMENT_NAME_FORMAT, own.path, segment_count + 1,
                 (unsigned long long)gt_now_ns()) >= PATH_MAX)
        return -ENAMETOOLONG;
    int file = gt_disk_create(next.path);
    if (file < 0)
        return file;
    fstat(file, &next.status);
    close(file);
    segment = next;
    atomic_store_explicit(&own_header->segment_count, ++segment_count, memory_order_release);
    next_generation();
    return 0;
}

uint64_t gt_file_cut(void) {
    next_generation();
    return tail()->size_bytes;
}

uint64_t gt_file_size_bytes(void) {
    return tail()->size_bytes;
}

static bool map_chunk(struct file *target, size_t size_bytes, struct spare *room,
                      enum gt_loss_cause *cause) {
    *cause = GT_CAUSE_MAX_SIZE;
    if (!gt_quota_reserve(size_bytes))
        return false;
    int file = reopen(target);
    int result = file < 0 ? file : gt_disk_reserve(file, target->size_bytes, size_bytes);
    void *chunk = result ? MAP_FAILED
                         : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                                (off_t)target->size_bytes);
    *cause = gt_loss_cause_of(result ? -result : errno);
    if (file >= 0)
        close(file);
    if (chunk == MAP_FAILED) {
        gt_quota_release(size_bytes);
        return false;
    }
    *room = (struct spare){chunk, 0, size_bytes, target->size_bytes};
    target->size_bytes += size_bytes;
    return true;
}

static bool find_room(struct file *target, size_t size_bytes, struct spare *room) {
    enum gt_loss_cause cause;
    if (map_chunk(target, size_bytes, room, &cause) ||
        (size_bytes > GT_CHUNK_ALIGN_BYTES &&
         map_chunk(target, GT_CHUNK_ALIGN_BYTES, room, &cause)))
        return true;
    gt_live_blame(cause);
    return false;
}

bool gt_stream_renew(struct gt_stream *stream, size_t size_bytes, uint64_t tid,
                     enum gt_chunk_content content) {
    // Only a thread's first chunk may be a spare, since its chunks must be in file order.
    bool takes_spare = content == GT_CHUNK_EVENTS && !stream->generation && spare_count;
    struct file *target = content == GT_CHUNK_LASTING_DEFINITIONS ? &own : tail();
    struct spare room;
    gt_stream_finish(stream);
    if (takes_spare)
        room = spares[--spare_count];
    else if (!gt_file_path() || !find_room(target, size_bytes, &room))
        return false;
    struct gt_chunk *chunk = (struct gt_chunk *)room.at;
    chunk->size_bytes = (uint32_t)room.size_bytes;
    chunk->holds_definitions = content != GT_CHUNK_EVENTS;
    chunk->tid = tid;
    atomic_signal_fence(memory_order_release); // a kill must not leave the magic with no size
    chunk->magic = GT_CHUNK_MAGIC;
    stream->size_bytes = room.size_bytes;
    stream->lead_bytes = room.lead_bytes;
    atomic_signal_fence(memory_order_release); // a forked child needs the size to unmap the chunk
    stream->chunk = chunk;
    stream->at = (uint8_t *)(chunk + 1);
    stream->end = room.at + room.size_bytes;
    stream->offset = room.offset;
    stream->segment = target == &own ? 0 : segment_count;
    stream->generation = gt_file_generation;
    memset(&stream->codec, 0, sizeof stream->codec);
    return true;
}

static int reopen_nothing(void) {
    return -ESTALE;
}

// Frees a chunk's unused blocks, or a program with a thread for each request would spend a whole
// chunk on each.
static void release_unused(const struct gt_stream *stream) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t unused_bytes = (size_t)(stream->end - stream->at) / page_bytes * page_bytes;
    uint64_t offset = stream->offset + stream->size_bytes - unused_bytes;
    int (*open_again)(void) = !stream->segment                   ? gt_file_reopen
                              : stream->segment == segment_count ? gt_file_reopen_tail
                                                                 : reopen_nothing;
    if (unused_bytes &&
        gt_system_deallocate(stream->end - unused_bytes, unused_bytes, offset, open_again))
        gt_quota_release(unused_bytes);
}

void gt_stream_finish(struct gt_stream *stream) {
    // A file that has been closed is the user's, who may have written something else over it.
    if (stream->chunk && stream->generation >= first_generation)
        release_unused(stream);
    gt_stream_abandon(stream);
}

void gt_stream_hand_on(struct gt_stream *stream) {
    size_t left_bytes =
        ((uintptr_t)stream->end - (uintptr_t)stream->at) & ~(size_t)(GT_SEGMENT_ALIGN_BYTES - 1);
    if (!stream->segment || stream->generation != gt_file_generation ||
        left_bytes < SPARE_MIN_BYTES || spare_count == SPARE_MAX_COUNT) {
        gt_stream_finish(stream);
        return;
    }
    size_t used_bytes = stream->size_bytes - left_bytes;
    stream->chunk->size_bytes = (uint32_t)used_bytes;
    stream->chunk = NULL; // first, or a forked child might unmap it twice
    spares[spare_count] = (struct spare){stream->end - left_bytes, stream->lead_bytes + used_bytes,
                                         left_bytes, stream->offset + used_bytes};
    atomic_signal_fence(memory_order_release);
    spare_count++;
    gt_stream_abandon(stream);
}

void gt_stream_detach(struct gt_stream *stream) {
    if (mmap((uint8_t *)stream->chunk - stream->lead_bytes, stream->lead_bytes + stream->size_bytes,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        return;
    stream->segment = 0;
    stream->generation = 1; // before any file's
}

void gt_stream_abandon(struct gt_stream *stream) {
    uint8_t *chunk = (uint8_t *)stream->chunk;
    stream->chunk = NULL; // first, or a forked child might unmap whatever takes its place
    stream->at = stream->end = NULL;
    if (chunk)
        munmap(chunk - stream->lead_bytes, stream->lead_bytes + stream->size_bytes);
}
