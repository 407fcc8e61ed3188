#include "shared/ring/survey.h"

#include "shared/format/recording.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    RING_MIN_BYTES = 8 * GT_SEGMENT_MIN_BYTES,
    SEGMENT_MAX_COUNT = 256, // a reader opens them all
    BACKLOG_SEGMENT_COUNT = 64,
    BLOCK_BYTES = 512, // the unit of st_blocks
};

#define STILL_OPEN UINT64_MAX

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t most(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void add(struct gt_ring_survey *survey, const struct gt_ring_file *file) {
    if (survey->count == survey->capacity) {
        struct gt_ring_file *items =
            realloc(survey->items, (2 * survey->count + 32) * sizeof *items);
        if (!items)
            return;
        survey->items = items;
        survey->capacity = 2 * survey->count + 32;
    }
    survey->items[survey->count++] = *file;
}

static void list(DIR *folder, struct gt_ring_survey *survey) {
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct gt_ring_file file = {0};
        struct stat status;
        size_t length = strlen(entry->d_name);
        const char *suffix = strstr(entry->d_name, GT_RECORDING_SUFFIX);
        if (!suffix || length >= sizeof file.name ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        memcpy(file.name, entry->d_name, length);
        // A name begins with its process's id. One that has ended left holes in its files.
        pid_t pid = (pid_t)strtol(file.name, NULL, 10);
        file.has_ended = pid > 0 && kill(pid, 0) != 0 && errno == ESRCH;
        off_t taken_bytes = status.st_blocks * BLOCK_BYTES;
        bool is_sparse = taken_bytes && taken_bytes < status.st_size;
        file.taken_bytes = (uint64_t)(is_sparse ? taken_bytes : status.st_size);
        file.size_bytes = file.has_ended || !pid ? file.taken_bytes : (uint64_t)status.st_size;
        file.parsed.stem_length = length;
        if (gt_segment_name_parse(file.name, &file.parsed) ||
            (file.has_ended && strcmp(suffix, GT_RECORDING_SUFFIX) == 0))
            add(survey, &file);
        else
            survey->lasting_bytes += file.size_bytes;
    }
}

static int compare_names(const void *first, const void *second) {
    return strcmp(((const struct gt_ring_file *)first)->name,
                  ((const struct gt_ring_file *)second)->name);
}

static int compare_ends(const void *first, const void *second) {
    const struct gt_ring_file *a = first, *b = second;
    return a->end_ns != b->end_ns ? (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns)
                                  : compare_names(a, b);
}

// A segment ends as the next begins. A dead process's last ended within `period_ns` of its start.
static void find_ends(struct gt_ring_survey *survey, uint64_t period_ns) {
    qsort(survey->items, survey->count, sizeof *survey->items, compare_names);
    size_t count = 0;
    uint64_t own_bytes = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct gt_ring_file *file = &survey->items[i];
        file->is_last = i + 1 == survey->count ||
                        !gt_ring_file_is_of(file + 1, file->name, file->parsed.stem_length);
        if (!file->is_last && !file->parsed.number) {
            own_bytes = file->size_bytes;
            continue;
        }
        if (file->is_last) {
            file->end_ns = file->has_ended ? file->parsed.start_ns + period_ns : STILL_OPEN;
            file->size_bytes += own_bytes;
            own_bytes = 0;
        } else {
            file->end_ns = file[1].parsed.start_ns;
        }
        survey->open_count += file->end_ns == STILL_OPEN;
        survey->items[count++] = *file;
    }
    survey->count = count;
    qsort(survey->items, survey->count, sizeof *survey->items, compare_ends);
}

// A ring that filled its disk would stop turning, and leave the program no room. So with its
// backlog it takes half at most.
static void fit(DIR *folder, const struct gt_ring_survey *survey, struct gt_ring_limits *limits) {
    struct statvfs disk;
    if (fstatvfs(dirfd(folder), &disk) != 0 || !disk.f_blocks)
        return;
    uint64_t room_bytes = (uint64_t)disk.f_bavail * disk.f_frsize + survey->lasting_bytes;
    for (size_t i = 0; i < survey->count; i++)
        room_bytes += survey->items[i].size_bytes;
    limits->keep_bytes = least(limits->keep_bytes, most(room_bytes / 8 * 3, RING_MIN_BYTES));
    limits->backlog_bytes =
        least(limits->backlog_bytes, room_bytes / 2 - least(limits->keep_bytes, room_bytes / 2));
}

// The open segments together take an eighth of the ring at most, so most of it is full.
static uint64_t segment_bytes_of(uint64_t keep_bytes, size_t open_count) {
    uint64_t most_bytes = most(keep_bytes / SEGMENT_MAX_COUNT, GT_SEGMENT_BYTES);
    return most(least(keep_bytes / (8 * (open_count + 1)), most_bytes), GT_SEGMENT_MIN_BYTES);
}

// Segments grow with a backlog, so that the program does not list ever more files as often. The
// ring must still hold a whole one beside the last.
static void grow_segments(struct gt_ring_survey *survey, uint64_t keep_bytes) {
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < survey->count; i++)
        total_bytes += survey->items[i].size_bytes;
    uint64_t excess_bytes = total_bytes - least(total_bytes, keep_bytes);
    uint64_t share_bytes =
        least(excess_bytes / BACKLOG_SEGMENT_COUNT, keep_bytes / 2) / most(survey->open_count, 1);
    survey->segment_bytes = most(survey->segment_bytes, least(share_bytes, GT_SEGMENT_BYTES));
}

static void count_due(struct gt_ring_survey *survey, struct gt_ring_limits limits) {
    // However many definitions there are, the events get half.
    uint64_t room_bytes = limits.keep_bytes - least(survey->lasting_bytes, limits.keep_bytes / 2) +
                          limits.backlog_bytes;
    uint64_t total_bytes = 0, latest_ns = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const struct gt_ring_file *file = &survey->items[i];
        // An open segment counts as full, and a little over.
        total_bytes +=
            most(file->size_bytes, file->end_ns == STILL_OPEN ? 2 * survey->segment_bytes : 0);
        latest_ns = most(latest_ns, file->parsed.start_ns);
    }
    // The newest always stays.
    for (; survey->due_count + survey->open_count + 1 < survey->count; survey->due_count++) {
        struct gt_ring_file *file = &survey->items[survey->due_count];
        bool is_old =
            limits.keep_ns && !limits.backlog_bytes && file->end_ns + limits.keep_ns <= latest_ns;
        file->is_excess = total_bytes > room_bytes;
        if (!file->is_excess && !is_old)
            return;
        total_bytes -= file->size_bytes;
    }
}

void gt_ring_survey(const char *folder, struct gt_ring_limits limits,
                    struct gt_ring_survey *survey) {
    *survey = (struct gt_ring_survey){0};
    DIR *listing = opendir(folder);
    if (listing) {
        list(listing, survey);
        fit(listing, survey, &limits);
        closedir(listing);
    }
    if (survey->count)
        find_ends(survey, limits.keep_ns / GT_SEGMENTS_IN_DURATION);
    survey->segment_bytes = segment_bytes_of(limits.keep_bytes, survey->open_count);
    if (limits.backlog_bytes)
        grow_segments(survey, limits.keep_bytes);
    count_due(survey, limits);
}
