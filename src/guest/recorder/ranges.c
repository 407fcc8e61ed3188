// Named ranges on the host, and the steps that --step-marker makes of them.
#include "guest/recorder/config.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/stacks.h"
#include "guest/recorder/steps.h"
#include "guest/recorder/string_table.h"
#include "guest/recorder/writer.h"
#include "shared/base/pattern.h"

// The low bits of a range's id.
enum { ID_MARKS_STEP = 1, ID_IS_IN_STEP = 2, ID_STRIDE = 4 };

static bool matches(const char *name, size_t *step_name_length) {
    return gt_config.step_marker && name &&
           gt_marker_matches(gt_config.step_marker, name, step_name_length);
}

bool gt_is_step_marker(const char *label, uint32_t *step_name) {
    size_t length;
    if (!matches(label, &length))
        return false;
    *step_name = gt_transient_prefix(label, length);
    return true;
}

bool gt_mark_step_at(const char *label) {
    size_t length;
    if (!matches(label, &length) || gt_writer_is_in_marker())
        return false;
    gt_mark_step(label, length);
    return true;
}

static void emit_begin(uint64_t id, const char *name) {
    if (!gt_wants(GT_WANT_RECORDS))
        return;
    struct gt_writer *writer = gt_writer_get();
    struct gt_rec_range range = {.id = id, .name = gt_event_name(name, SIZE_MAX)};
    range.time_ns = gt_writer_now_ns(writer);
    gt_writer_append(writer, GT_REC_RANGE_BEGIN, &range,
                     GT_FIELDS_THROUGH(struct gt_rec_range, name));
}

static void emit_end(uint64_t id) {
    if (!gt_wants(GT_WANT_RECORDS))
        return;
    struct gt_writer *writer = gt_writer_get();
    struct gt_rec_range range = {.time_ns = gt_writer_now_ns(writer), .id = id};
    gt_writer_append(writer, GT_REC_RANGE_END, &range, GT_FIELDS_THROUGH(struct gt_rec_range, id));
}

void gt_range_push(const char *name) {
    struct gt_writer *writer = gt_writer_get();
    if (!writer)
        return;
    writer->range_depth++;
    if (gt_mark_step_at(name))
        writer->marker_depth = writer->range_depth;
    emit_begin(0, name);
}

void gt_range_pop(void) {
    struct gt_writer *writer = gt_writer_peek();
    if (!writer || !writer->range_depth)
        return;
    emit_end(0);
    if (writer->range_depth-- == writer->marker_depth) {
        writer->marker_depth = 0;
        gt_mark_step_end();
    }
}

bool gt_range_is_in_step(uint64_t id) {
    return id & (ID_MARKS_STEP | ID_IS_IN_STEP);
}

uint64_t gt_range_start_within(const char *name, uint64_t outer_id) {
    static _Atomic uint64_t last_id;
    uint64_t id = atomic_fetch_add_explicit(&last_id, ID_STRIDE, memory_order_relaxed) + ID_STRIDE;
    if (gt_range_is_in_step(outer_id))
        id |= ID_IS_IN_STEP;
    else if (gt_mark_step_at(name))
        id |= ID_MARKS_STEP;
    emit_begin(id, name);
    return id;
}

void gt_range_stop(uint64_t id) {
    if (!id)
        return;
    emit_end(id);
    if (id & ID_MARKS_STEP)
        gt_mark_step_end();
}

void gt_driver_range_end(uint64_t start_ns, enum gt_range_kind kind, uint32_t name) {
    uint64_t end_ns = start_ns ? gt_now_ns() : 0;
    if (end_ns - start_ns < GT_DRIVER_RANGE_LEAST_NS)
        return;
    GT_EMIT(GT_REC_RANGE_BEGIN, (&(struct gt_rec_range){start_ns, 0, name, kind, gt_stack_here()}));
    gt_emit(GT_REC_RANGE_END, &end_ns, 1);
}
