#include "guest/recorder/writer.h"

#include "guest/recorder/definitions.h"
#include "guest/recorder/live.h"
#include "guest/recorder/lock.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/segments.h"
#include "guest/recorder/system.h"

#include <errno.h>
#include <stdlib.h>

enum {
    CHUNK_MAX_BYTES = 512 << 10, // larger ones save little, and mapping one stalls its thread
    MAPPED_MAX_BYTES = 16 << 20, // chunks stop growing where all threads' would pass this
    RETRY_PERIOD = 4096,         // records between attempts on a full disk
};

GT_HOT_DATA _Atomic uint64_t gt_epoch = 1;
GT_HOT_DATA pthread_key_t gt_writer_key;
GT_HOT_DATA _Atomic bool gt_writer_has_key;

static struct gt_writer *writers;
static size_t writer_count;
static uint64_t chunk_max_bytes = CHUNK_MAX_BYTES; // less in a small ring

static void write_name(struct gt_writer *writer) {
    char name[sizeof writer->name] = "";
    pthread_getname_np(pthread_self(), name, sizeof name);
    if (strcmp(name, writer->name) == 0)
        return;
    memcpy(writer->name, name, sizeof name);
    gt_definition_write(GT_REC_THREAD, &(struct gt_rec_thread){writer->tid}, 1, name, strlen(name));
}

void gt_writer_rename(void) {
    struct gt_writer *writer = gt_writer_peek();
    if (!writer || !writer->stream.chunk)
        return;
    gt_lock();
    write_name(writer);
    gt_unlock();
}

static void forget(struct gt_writer *writer) {
    *writer->previous_next = writer->next;
    if (writer->next)
        writer->next->previous_next = writer->previous_next;
    writer_count--;
    free(writer);
}

static void end_thread(void *value) {
    struct gt_writer *writer = value;
    gt_inferred_record(writer);
    gt_lock();
    if (writer->stream.chunk)
        write_name(writer);
    gt_stream_hand_on(&writer->stream);
    forget(writer);
    gt_unlock();
}

static struct gt_writer *begin_thread(void) {
    gt_lock();
    struct gt_writer *writer = gt_writer_has_key ? calloc(1, sizeof *writer) : NULL;
    if (writer && pthread_setspecific(gt_writer_key, writer) == 0) {
        writer->tid = gt_system_thread_id();
        writer->previous_next = &writers;
        writer->next = writers;
        if (writers)
            writers->previous_next = &writer->next;
        atomic_signal_fence(memory_order_release); // a forked child follows `next`
        writers = writer;
        writer_count++;
    } else {
        free(writer);
        writer = NULL;
    }
    gt_unlock();
    return writer;
}

static void leave_chunk(struct gt_writer *writer) {
    gt_lock();
    gt_stream_finish(&writer->stream);
    writer->stream.size_bytes = 0;
    writer->generation = gt_file_generation;
    writer->dropped_count = 0;
    writer->name[0] = '\0';
    gt_unlock();
}

void gt_writer_release_room(void) {
    struct gt_writer *writer = gt_writer_peek();
    if (writer)
        leave_chunk(writer);
    gt_lock();
    gt_definitions_finish_file();
    gt_unlock();
}

struct gt_writer *gt_writer_refresh(struct gt_writer *writer) {
    gt_recorder_start();
    if (!writer)
        writer = gt_writer_peek(); // starting the recorder may have created one
    if (!writer)
        writer = begin_thread();
    if (!writer)
        return NULL;
    writer->epoch = atomic_load_explicit(&gt_epoch, memory_order_acquire);
    if (writer->generation != gt_file_generation)
        leave_chunk(writer);
    if (gt_wants(GT_WANT_RECORDS))
        gt_segments_follow(gt_writer_now_ns(writer));
    return writer;
}

uint64_t gt_writer_now_ns(struct gt_writer *writer) {
    uint64_t now_ns = gt_now_ns();
    if (!writer)
        return now_ns;
    if (now_ns <= writer->order_ns)
        now_ns = writer->order_ns + 1;
    writer->order_ns = now_ns + 1;
    return now_ns;
}

static size_t next_chunk_bytes(const struct gt_writer *writer) {
    size_t size_bytes = writer->stream.size_bytes ? 2 * writer->stream.size_bytes : 1;
    while (size_bytes > CHUNK_MAX_BYTES || size_bytes > chunk_max_bytes ||
           size_bytes * writer_count > MAPPED_MAX_BYTES)
        size_bytes /= 2;
    size_bytes -= size_bytes % GT_CHUNK_ALIGN_BYTES; // the last may have been a spare
    return size_bytes ? size_bytes : GT_CHUNK_ALIGN_BYTES;
}

static bool take_chunk(struct gt_writer *writer) {
    bool is_busy = writer->stream.chunk; // it has filled one, so it will likely fill the next
    gt_lock();
    bool has_chunk =
        gt_stream_renew(&writer->stream, next_chunk_bytes(writer), writer->tid, GT_CHUNK_EVENTS);
    if (has_chunk) {
        write_name(writer);
        chunk_max_bytes = gt_segments_note_growth(writer_count);
    }
    gt_unlock();
    if (has_chunk && is_busy) { // its page faults cost less at once than one by one
        int saved_errno = errno;
        gt_system_prefault(writer->stream.chunk, writer->stream.size_bytes);
        errno = saved_errno;
    }
    return has_chunk;
}

bool gt_writer_refill(struct gt_writer *writer, enum gt_record_type type, unsigned record_count) {
    if (!gt_wants(GT_WANT_RECORDS))
        return false;
    if (writer && type != GT_REC_WORK && writer->generation != gt_file_generation)
        gt_writer_refresh(writer); // the file is newer than the epoch that this thread saw
    // Work belongs to the call before it, so a stream may not begin or resume with it.
    bool is_orphan = writer && type == GT_REC_WORK && !writer->stream.chunk;
    if (is_orphan && !writer->dropped_count)
        return false; // its call came before the file did
    if (writer && !is_orphan && writer->dropped_count++ % RETRY_PERIOD == 0 && take_chunk(writer)) {
        writer->dropped_count = 0;
        return true;
    }
    if (!writer)
        gt_live_blame(GT_CAUSE_MEMORY);
    gt_live_lose(GT_LOSS_RECORDS, record_count);
    return false;
}

void gt_writer_append(struct gt_writer *writer, enum gt_record_type type, const void *fields,
                      size_t field_count) {
    if (!gt_writer_reserve(writer, type, 1))
        return;
    struct gt_stream *stream = &writer->stream;
    gt_stream_publish(stream,
                      gt_codec_put(&stream->codec, stream->at, type, fields, field_count, NULL, 0));
}

void gt_writers_detach(uint32_t first_segment) {
    for (struct gt_writer *writer = writers; writer; writer = writer->next)
        if (writer->stream.segment && writer->stream.segment < first_segment &&
            writer->stream.chunk)
            gt_stream_detach(&writer->stream);
}

void gt_writers_set_up(void) {
    gt_writer_has_key = pthread_key_create(&gt_writer_key, end_thread) == 0;
}

void gt_writers_forked(void) {
    struct gt_writer *own = gt_writer_peek();
    for (struct gt_writer *writer = writers, *next; writer; writer = next) {
        next = writer->next;
        gt_stream_abandon(&writer->stream);
        if (writer != own)
            free(writer);
    }
    writers = own;
    writer_count = own != NULL;
    if (own) {
        own->tid = gt_system_thread_id();
        own->serial = 0;
        own->inference = (struct gt_inference){0};
        own->previous_next = &writers;
        own->next = NULL;
    }
    gt_epoch_bump();
}
