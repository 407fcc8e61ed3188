// Fills the model. Push events onto a process's tables in any order, then finish it.
#pragma once

#include "tool/base/error.h"
#include "tool/model/model.h"

struct gt_trace *gt_trace_new(void);
void gt_trace_free(struct gt_trace *trace);

gt_str gt_trace_text(struct gt_trace *trace, const char *text);
gt_str gt_trace_text_sized(struct gt_trace *trace, const char *text, size_t size_bytes);

enum { GT_NOTE_LIMIT = 500 };

// A warning for the report. Repeats of a text are dropped, and one last note stands for all that
// are beyond the limit.
void gt_trace_note(struct gt_trace *trace, enum gt_note_kind kind, const char *format, ...)
    GT_PRINTF(3, 4);

// A process of which nothing is known yet. The trace owns it.
struct gt_process *gt_trace_add_process(struct gt_trace *trace);
void gt_trace_remove_process(struct gt_trace *trace, struct gt_process *process); // and frees it
void gt_process_free(struct gt_process *process);

// Each returns the index of what it added.
uint32_t gt_process_add_kernel(struct gt_process *process, gt_str name, uint32_t device);
uint32_t gt_process_add_call(struct gt_process *process, const struct gt_call_site *site,
                             int64_t start_ns, int64_t duration_ns, unsigned flags);

// `call` may be GT_NONE for timed work whose launch the trace lacks; `start_ns` may be GT_UNKNOWN.
uint32_t gt_process_add_work(struct gt_process *process, const struct gt_work_site *site,
                             uint32_t call, int64_t start_ns, int64_t duration_ns);

// The duration may be GT_UNKNOWN until the process is finished.
void gt_process_add_range(struct gt_process *process, struct gt_range range);
void gt_process_set_range(struct gt_process *process, struct gt_stored_range *stored,
                          struct gt_range range);

// Puts the tables in order, gives work with no launch a GT_CALL_UNSEEN call at its own start, and
// widens start_ns and end_ns to hold every event. Indexes of calls and works change. It resolves
// overlaps on streams (tool/model/overlaps.h), so each device must have its API by then.
void gt_process_finish(struct gt_process *process);

// The widening alone, which also brings every time within the model's limits.
void gt_process_widen(struct gt_process *process);

// Sets every total from the events, for sources that keep no counters of their own.
void gt_process_count_totals(struct gt_process *process);
