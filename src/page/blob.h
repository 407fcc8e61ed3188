// Binary data as the page carries it: deflated, in base64, an element for each blob, so that the
// browser decodes only those that it needs. web/blobs.js is the other side.
#pragma once

#include "timeline/bytes.h"

#include <stdio.h>

// A zeroed list is empty.
struct gt_blobs {
    gt_bytes html;
    gt_bytes deflated; // the blob being made
    struct z_stream_s *stream;
};

// Adds to the blob being made. Each piece gets a code of its own, so keep unlike data apart.
void gt_blob_add(struct gt_blobs *blobs, const void *data, size_t size_bytes);
void gt_blob_end(struct gt_blobs *blobs);

// Writes them inside one element, whose id is `prefix`-`number`.
void gt_blobs_write(FILE *out, const struct gt_blobs *blobs, const char *prefix, size_t number);
void gt_blobs_free(struct gt_blobs *blobs);
