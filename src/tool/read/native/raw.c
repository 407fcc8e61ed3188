#include "tool/read/native/raw.h"

#include "shared/base/clock.h"
#include "shared/format/codec.h"
#include "shared/format/segments.h"
#include "tool/base/processes.h"
#include "tool/base/terminal.h"
#include "tool/base/vec.h"
#include "tool/read/native/enrich.h"
#include "tool/read/native/segments.h"
#include "tool/read/native/totals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ATTEMPT_COUNT = 8 }; // at a ring that drops its segments as fast as they are listed

enum part { STRINGS = 1, DEFINITIONS = 2, EVENTS = 4, SPANS = 8 };

struct chunk {
    uint64_t tid, offset;
    uint32_t file; // 0 for the recording itself, or a segment's index plus one
    uint32_t used_bytes;
    unsigned parts; // a mask of the parts in it; all, until it has been read
};

struct chunks {
    GT_VEC(struct chunk) list;
    uint64_t used_bytes;
};

struct layout {
    uint64_t first_chunk_offset;
    uint32_t segment_count;
};

// The file is read and not mapped: a mapping would count as memory, and fault if the file shrank.
struct raw_reader {
    int descriptor;
    struct gt_segments segments;
    struct gt_totals_file totals;
    struct gt_sink *sink;
    struct layout layout;
    uint64_t done_bytes, due_bytes;
    bool has_ended, is_damaged, is_cut_short;
    GT_VEC(uint8_t) data;
    uint8_t known_count[GT_WIDE_TYPE_LIMIT]; // fields of each type that this chunk has set
    uint64_t previous[GT_WIDE_TYPE_LIMIT][GT_WIDE_FIELD_LIMIT];
};

int gt_raw_open(const char *path, struct gt_error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe must not block
    return descriptor >= 0 ? descriptor
                           : gt_fail(error, errno, "cannot read %s: %s", path, strerror(errno));
}

static size_t read_at(int descriptor, void *into, size_t size_bytes, uint64_t offset) {
    size_t done = 0;
    while (done < size_bytes) {
        ssize_t got = pread(descriptor, (char *)into + done, size_bytes - done, offset + done);
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static uint64_t aligned(uint64_t offset, uint64_t unit_bytes) {
    return (offset + unit_bytes - 1) / unit_bytes * unit_bytes;
}

static int read_header(int descriptor, const char *name, struct gt_process_info *info,
                       struct layout *layout, struct gt_error *error) {
    struct gt_recording_header header = {0};
    size_t size_bytes = read_at(descriptor, &header, sizeof header, 0);
    if (!header.magic[0])
        return gt_fail(error, ENODATA,
                       "%s is empty: the disk was full, or its process was killed as it began",
                       name);
    if (memcmp(header.magic, GT_RECORDING_MAGIC, sizeof header.magic) != 0)
        return gt_fail(error, EINVAL, "%s is not a gputally recording", name);
    if (size_bytes < sizeof header)
        return gt_fail(error, EINVAL, "%s is cut short inside its header; copy it again", name);
    int result = gt_check_version(header.version, name, error);
    if (result < 0)
        return result;
    *info =
        (struct gt_process_info){.pid = header.pid,
                                 .parent_pid = header.parent_pid,
                                 .rank_from_one = header.rank < 0 ? 0 : (uint64_t)header.rank + 1,
                                 .flags = header.flags,
                                 .start_ns = header.start_ns,
                                 .start_unix_ns = header.start_unix_ns,
                                 .end_ns = header.end_ns};
    for (size_t i = 0; i < GT_COUNT_OF(info->counters); i++) {
        info->counters[i] = header.counters[i];
        info->losses[i] = header.losses[i];
    }
    memcpy(info->host, header.host, sizeof info->host - 1);
    memcpy(info->program, header.program, sizeof info->program - 1);
    layout->first_chunk_offset =
        aligned(GT_MAX(header.header_bytes, sizeof header), GT_CHUNK_ALIGN_BYTES);
    layout->segment_count = header.segment_count;
    return 0;
}

int gt_raw_read_header(int descriptor, const char *name, struct gt_process_info *info,
                       struct gt_error *error) {
    return read_header(descriptor, name, info, &(struct layout){0}, error);
}

static bool is_zombie(uint64_t pid) {
    struct gt_pid_status status;
    return gt_pid_status((pid_t)pid, &status) && status.has_ended;
}

bool gt_raw_process_is_running(const struct gt_process_info *info) {
    const uint64_t slack_ns = UINT64_C(60000000000);
    if (info->flags & GT_RECORDING_ENDED || info->pid == 0 || info->pid > INT32_MAX)
        return false;
    // The offset between the real-time and monotonic clocks identifies a machine and a boot.
    uint64_t now_offset_ns = gt_clock_ns(CLOCK_REALTIME) - gt_now_ns();
    uint64_t change_ns = now_offset_ns - (info->start_unix_ns - info->start_ns);
    return change_ns + slack_ns < 2 * slack_ns && kill((pid_t)info->pid, 0) == 0 &&
           !is_zombie(info->pid);
}

static int descriptor_of(struct raw_reader *reader, uint32_t file) {
    return file ? gt_segments_open(&reader->segments, file - 1) : reader->descriptor;
}

static bool is_sound(const struct gt_chunk *head) {
    return head->magic == GT_CHUNK_MAGIC && head->size_bytes <= GT_CHUNK_MAX_BYTES &&
           head->size_bytes >= sizeof *head && head->used_bytes <= head->size_bytes - sizeof *head;
}

static void find_in_file(struct raw_reader *reader, uint32_t file, bool wants_definitions,
                         struct chunks *found) {
    int descriptor = descriptor_of(reader, file);
    struct stat status;
    uint64_t file_bytes = fstat(descriptor, &status) == 0 ? status.st_size : 0;
    reader->is_damaged |= descriptor < 0;
    for (uint64_t offset = file ? 0 : reader->layout.first_chunk_offset; offset < file_bytes;) {
        struct gt_chunk head = {0};
        if (read_at(descriptor, &head, sizeof head, offset) < sizeof head) {
            reader->is_cut_short = true;
            break;
        }
        if (!is_sound(&head)) {
            reader->is_damaged |= head.used_bytes != 0; // or else it was reserved and never begun
            offset = aligned(offset + 1, GT_CHUNK_ALIGN_BYTES);
            continue;
        }
        if ((head.holds_definitions != 0) == wants_definitions)
            GT_PUSH(&found->list,
                    (struct chunk){head.tid, offset + sizeof head, file, head.used_bytes, ~0U});
        reader->is_cut_short |= reader->has_ended && offset + head.size_bytes > file_bytes;
        offset =
            aligned(offset + head.size_bytes, file ? GT_SEGMENT_ALIGN_BYTES : GT_CHUNK_ALIGN_BYTES);
    }
}

static struct chunks find_chunks(struct raw_reader *reader, bool wants_definitions) {
    struct chunks found = {0};
    for (uint32_t file = !wants_definitions && !reader->segments.is_whole;
         file <= reader->segments.list.count; file++)
        find_in_file(reader, file, wants_definitions, &found);
    // A live thread may have filled a chunk after it was found, and gone on to one that was found
    // later. So each is measured again.
    size_t count = 0;
    GT_EACH (chunk, &found.list) {
        struct gt_chunk head = {0};
        if (!reader->has_ended)
            read_at(descriptor_of(reader, chunk->file), &head, sizeof head,
                    chunk->offset - sizeof head);
        if (is_sound(&head))
            chunk->used_bytes = head.used_bytes;
        found.used_bytes += chunk->used_bytes;
        if (chunk->used_bytes)
            found.list.items[count++] = *chunk;
    }
    found.list.count = count;
    return found;
}

static enum part part_of(unsigned type, bool is_definition) {
    if (is_definition)
        return type == GT_REC_STRING ? STRINGS : DEFINITIONS;
    return type == GT_REC_SPAN ? SPANS : EVENTS;
}

// Unlike gt_codec_get, this keeps the types and fields of later releases, for the packer.
static const uint8_t *decode(struct raw_reader *reader, const uint8_t *at, const uint8_t *end,
                             struct gt_wide_record *wide) {
    if (end - at < 2)
        return NULL;
    unsigned type = at[0], count = at[1] & ~GT_REC_HAS_BYTES;
    bool has_bytes = at[1] & GT_REC_HAS_BYTES;
    uint64_t *fields = reader->previous[type];
    while (reader->known_count[type] < count)
        fields[reader->known_count[type]++] = 0;
    at += 2;
    for (unsigned i = 0; i < count; i++) {
        uint64_t zigzag;
        if (at < end && *at < 0x80)
            zigzag = *at++;
        else if (!(at = gt_varint_get(at, end, &zigzag)))
            return NULL;
        fields[i] += gt_unzigzag(zigzag);
    }
    *wide = (struct gt_wide_record){.type = type, .field_count = count, .fields = fields};
    return has_bytes ? gt_bytes_get(at, end, &wide->bytes, &wide->size_bytes) : at;
}

// Gives the sink one part of a chunk. Returns whether the whole chunk could be read.
static bool give_part(struct raw_reader *reader, struct chunk *chunk, enum part wanted) {
    gt_progress("reading", reader->done_bytes += chunk->used_bytes, reader->due_bytes);
    if (!(chunk->parts & wanted))
        return true;
    GT_RESERVE(&reader->data, chunk->used_bytes);
    size_t size_bytes = read_at(descriptor_of(reader, chunk->file), reader->data.items,
                                chunk->used_bytes, chunk->offset);
    memset(reader->known_count, 0, sizeof reader->known_count);
    chunk->parts = 0;
    const uint8_t *at = reader->data.items, *end = at + size_bytes;
    struct gt_wide_record wide;
    while (at != end && (at = decode(reader, at, end, &wide))) {
        enum part part = part_of(wide.type, wanted < EVENTS);
        chunk->parts |= part;
        if (part == wanted)
            reader->sink->record(reader->sink, &wide);
    }
    if (size_bytes < chunk->used_bytes)
        reader->is_cut_short = true;
    else if (!at)
        reader->is_damaged = true;
    return at && size_bytes == chunk->used_bytes;
}

static void give_all(struct raw_reader *reader, struct chunks *chunks, enum part wanted) {
    GT_EACH (chunk, &chunks->list)
        give_part(reader, chunk, wanted);
}

static int compare_offsets(const void *first, const void *second) {
    const struct chunk *a = first, *b = second;
    return a->file != b->file ? GT_ORDER(a->file, b->file) : GT_ORDER(a->offset, b->offset);
}

static int compare_threads(const void *first, const void *second) {
    const struct chunk *a = first, *b = second;
    return a->tid != b->tid ? GT_ORDER(a->tid, b->tid) : compare_offsets(a, b);
}

static void give_events(struct raw_reader *reader, struct chunks *events) {
    GT_SORT(&events->list, compare_threads);
    GT_EACH (chunk, &events->list) {
        if (chunk == events->list.items || chunk->tid != chunk[-1].tid)
            reader->sink->thread(reader->sink, chunk->tid);
        if (!give_part(reader, chunk, EVENTS))
            reader->sink->thread(reader->sink, chunk->tid);
    }
    GT_SORT(&events->list, compare_offsets);
    reader->sink->thread(reader->sink, 0);
    give_all(reader, events, SPANS);
}

static bool has_missed_some(const struct raw_reader *reader, uint64_t since_ns) {
    const struct gt_segments *segments = &reader->segments;
    return segments->has_gap &&
           (!segments->list.count || segments->list.items->start_ns + GT_HANDOVER_NS > since_ns);
}

// Returns the time up to which the segments hold all events.
static uint64_t find_segments(struct raw_reader *reader, const char *name,
                              const struct gt_raw_options *options) {
    bool wants_totals = !options->window.since_ns && !options->window.is_capture;
    for (int attempt = 1;; attempt++) {
        struct gt_process_info info = {0};
        uint64_t now_ns = gt_now_ns();
        read_header(reader->descriptor, name, &info, &reader->layout, NULL);
        bool is_ring = info.flags & GT_RECORDING_RING;
        if (wants_totals && is_ring)
            gt_totals_file_load(name, &reader->totals);
        uint32_t count = reader->layout.segment_count;
        uint64_t since_ns = GT_MAX(options->window.since_ns, reader->totals.run.until_ns);
        gt_segments_find(name, options->last_segment ? options->last_segment : count, since_ns,
                         is_ring, &reader->segments);
        read_header(reader->descriptor, name, &info, &reader->layout, NULL);
        // The launcher may have folded more since the totals were loaded.
        bool is_stale = (count != reader->layout.segment_count && !options->last_segment) ||
                        (wants_totals && is_ring && has_missed_some(reader, since_ns));
        if (!is_stale || attempt == ATTEMPT_COUNT)
            return now_ns;
        gt_segments_free(&reader->segments);
        free(reader->totals.data);
    }
}

// No wider than what the segments hold, and beginning where the totals end.
static struct gt_window choose_window(struct raw_reader *reader, const struct gt_process_info *info,
                                      const struct gt_raw_options *options) {
    struct gt_window window = options->window;
    struct gt_rec_totals *totals = &reader->totals.run;
    if (!reader->totals.data)
        *totals = (struct gt_rec_totals){.start_ns = info->start_ns, .flags = GT_TOTALS_AT_STEP};
    window.since_ns = GT_MAX(window.since_ns, GT_MIN(totals->until_ns, INT64_MAX));
    if (has_missed_some(reader, window.since_ns)) {
        const struct gt_segments *segments = &reader->segments;
        uint64_t start_ns = segments->list.count ? segments->list.items->start_ns : INT64_MAX;
        window.since_ns = GT_MIN(start_ns, INT64_MAX) + GT_HANDOVER_NS;
        totals->flags = (totals->flags & ~(uint64_t)GT_TOTALS_AT_STEP) | GT_TOTALS_GAP;
    }
    window.follows_totals = reader->totals.data || options->is_for_totals;
    return window;
}

int gt_raw_read(int descriptor, const char *name, const struct gt_raw_options *options,
                struct gt_sink *next, struct gt_error *error) {
    struct gt_process_info info = {0};
    int result = gt_raw_read_header(descriptor, name, &info, error);
    if (result < 0)
        return result;
    struct raw_reader *reader = gt_resize(NULL, 1, sizeof *reader);
    memset(reader, 0, offsetof(struct raw_reader, known_count));
    reader->descriptor = descriptor;
    reader->has_ended = info.flags & GT_RECORDING_ENDED;
    uint64_t found_ns = find_segments(reader, name, options);
    struct gt_window window = choose_window(reader, &info, options);
    bool is_cut = window.since_ns || window.until_ns;
    struct gt_sink *sink = reader->sink = is_cut ? gt_window_new(window, next) : next;
    reader->is_cut_short = reader->segments.has_gap && !reader->segments.is_ring;

    // Find the events first, then the definitions, then re-read the counters. In a live process,
    // the last two then cover every event that is read.
    struct chunks events = find_chunks(reader, false), definitions = find_chunks(reader, true);
    gt_raw_read_header(descriptor, name, &info, NULL);
    if (!reader->has_ended) {
        info.flags &= ~(uint64_t)GT_RECORDING_ENDED;
        info.exit_reason = options->exit_reason;
        if (options->exit_reason == GT_EXIT_REASON_RUNNING)
            info.end_ns = is_cut ? found_ns : gt_now_ns();
        else
            info.end_ns = GT_MAX(info.end_ns, options->end_ns);
    }

    reader->due_bytes = 2 * (events.used_bytes + definitions.used_bytes);
    sink->begin_process(sink, &info);
    give_all(reader, &definitions, STRINGS);
    give_all(reader, &definitions, DEFINITIONS);
    if (window.follows_totals)
        gt_totals_file_give(&reader->totals, sink);
    give_events(reader, &events);
    sink->end_process(sink);
    gt_progress_end();
    if (reader->is_damaged || reader->is_cut_short)
        gt_sink_note(next, GT_NOTE_INCOMPLETE, "%s is %s, so some of its records are missing", name,
                     reader->is_damaged ? "damaged" : "cut short");
    if (window.follows_totals && reader->totals.run.flags & GT_TOTALS_GAP)
        gt_sink_note(next, GT_NOTE_INCOMPLETE,
                     "the ring dropped some records before they were counted, as the launcher was "
                     "behind or gone, or the disk full. Steps, kernels and waits are short; the "
                     "counters are whole. A larger --keep gives more room, and --max-size in its "
                     "place drops nothing within its size");
    if (is_cut)
        gt_window_free(sink);
    gt_segments_free(&reader->segments);
    free(reader->totals.data);
    GT_VEC_FREE(&events.list);
    GT_VEC_FREE(&definitions.list);
    GT_VEC_FREE(&reader->data);
    free(reader);
    return 0;
}

int gt_raw_read_alone(int descriptor, const char *name, struct gt_window window,
                      struct gt_sink *sink, struct gt_error *error) {
    struct gt_process_info info = {0};
    int result = gt_raw_read_header(descriptor, name, &info, error);
    if (result < 0)
        return result;
    struct gt_raw_options options = {.window = window};
    if (gt_raw_process_is_running(&info))
        options.exit_reason = GT_EXIT_REASON_RUNNING;
    struct gt_sink *enricher = gt_enricher_new(NULL, sink);
    result = gt_raw_read(descriptor, name, &options, enricher, error);
    gt_enricher_free(enricher);
    return result;
}
