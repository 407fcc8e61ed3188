#pragma once

#include "guest/recorder/writer.h"

// Work stays in its call's file, even if a capture has begun or ended since.
static inline struct gt_writer *gt_writer_of_work(void) {
    struct gt_writer *writer = gt_writer_peek();
    return writer ? writer : gt_writer_get();
}

// A cheaper gt_emit, for a work record whose last field is its block.
static inline void gt_record_shaped_work(struct gt_writer *writer, struct gt_rec_work work) {
    if (!gt_writer_reserve(writer, GT_REC_WORK, 1))
        return;
    struct gt_stream *stream = &writer->stream;
    gt_stream_publish(stream, gt_codec_put_shaped_work(&stream->codec, stream->at, &work));
}

// Counts and records a finished wait, and leaves the round open.
void gt_wait_record(struct gt_writer *writer, const struct gt_rec_wait *wait);
