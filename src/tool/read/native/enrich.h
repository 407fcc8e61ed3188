// A sink that passes raw records on, and adds what only the recording machine can say: the names
// and lines of stack frames, and the source lines in the probes' side files.
#pragma once

#include "tool/read/native/sink.h"

// `folder` holds the side files, and may be NULL.
struct gt_sink *gt_enricher_new(const char *folder, struct gt_sink *next);
void gt_enricher_redirect(struct gt_sink *sink, struct gt_sink *next); // between processes
void gt_enricher_free(struct gt_sink *sink);
