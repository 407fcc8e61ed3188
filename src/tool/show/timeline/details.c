#include "tool/show/timeline/details.h"

#include "tool/model/stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void gt_kernel_index_init(struct gt_kernel_index *kernel_index, const struct gt_report *report) {
    *kernel_index = (struct gt_kernel_index){.report = report};
    for (size_t i = 0; i < report->kernels.count; i++)
        *gt_map_at(&kernel_index->kernels, report->kernels.items[i].symbol) = i;
}

void gt_kernel_index_free(struct gt_kernel_index *kernel_index) {
    gt_map_free(&kernel_index->kernels);
}

static const char *text_or(const struct gt_view *view, gt_str text, const char *otherwise) {
    return text ? gt_text_of(view->trace, text) : otherwise;
}

static const char *spell_shape(char *text, size_t size_bytes, const uint32_t sizes[3]) {
    if (!sizes[0])
        return NULL;
    snprintf(text, size_bytes, "%" PRIu32 " x %" PRIu32 " x %" PRIu32, sizes[0], sizes[1],
             sizes[2]);
    return text;
}

// A run in which nothing repeats stands as one step, which is of no kind.
static void place_in_step(const struct gt_view *view, const struct gt_step *step,
                          struct gt_slice_details *details) {
    if (step && step->number)
        details->step = step->number;
    if (step && view->steps->source != GT_STEPS_RUN) {
        details->kind = step->kind;
        details->step_kind = view->steps->kinds.items[step->kind].name;
    }
}

static void place_in_code(const struct gt_view *view, gt_stack stack,
                          struct gt_slice_details *details) {
    const struct gt_frame *place = gt_place_of(view->trace, stack);
    details->stack = stack;
    if (place->line) {
        details->file = text_or(view, place->file, NULL);
        details->line = place->line;
    }
}

static void describe_step(const struct gt_view *view, size_t index,
                          struct gt_slice_details *details) {
    details->category = "step";
    const struct gt_step *step = &view->steps->items[index];
    details->state = step->is_steady ? "steady" : "set apart";
    place_in_step(view, step, details);
    snprintf(details->spelled.name, sizeof details->spelled.name, "step %u", step->number);
    details->name = step->number ? details->spelled.name : details->step_kind;
}

static void describe_range(const struct gt_view *view, size_t index,
                           struct gt_slice_details *details) {
    static const char *const categories[GT_RANGE_KIND_COUNT] = {"range", "operator", "allocation",
                                                                "loading", "stall"};
    struct gt_range range = gt_range_of(view->process, &view->process->ranges.items[index]);
    details->category = categories[range.kind];
    details->name = text_or(view, range.name, details->category);
    place_in_code(view, range.stack, details);
    place_in_step(view, gt_step_at(view->steps, range.start_ns), details);
}

static void describe_call(const struct gt_view *view, size_t index,
                          struct gt_slice_details *details) {
    const struct gt_process *process = view->process;
    const struct gt_call *call = &process->calls.items[index];
    const struct gt_call_site *site = gt_site_of_call(process, call);
    details->category = site->kind == GT_CALL_TRANSFER ? "transfer" : "commit";
    details->name = text_or(view, site->name, details->category);
    details->state = call->flags & GT_CALL_GRAPH ? "replay" : NULL;
    place_in_code(view, site->stack, details);
    place_in_step(view, gt_step_holding(view->steps, index), details);
    details->launch = (int64_t)index + 1;
    details->work_count = (int64_t)(gt_first_work(process, index + 1) - call->first_work);
}

static const char *wait_state(uint32_t flags) {
    if (flags & GT_WAIT_UNFINISHED)
        return "never returned";
    if (flags & GT_WAIT_SYNC)
        return "sync";
    if (flags & GT_WAIT_INFERRED)
        return flags & GT_WAIT_STALLED ? "inferred" : "inferred, already finished";
    if (!(flags & GT_WAIT_STALLED))
        return "already finished";
    return flags & GT_WAIT_POLLED ? "polled" : "stalled";
}

static void describe_wait(const struct gt_view *view, size_t index,
                          struct gt_slice_details *details) {
    const struct gt_wait *wait = &view->process->waits.items[index];
    details->category = "wait";
    details->name = text_or(view, wait->name, details->category);
    details->caller = text_or(view, wait->caller, NULL);
    details->state = wait_state(wait->flags);
    place_in_code(view, wait->stack, details);
    place_in_step(view, gt_step_at(view->steps, wait->start_ns), details);
}

static void describe_label(const struct gt_view *view, size_t index,
                           struct gt_slice_details *details) {
    const struct gt_work *work = &view->process->works.items[index];
    details->category = "label";
    details->name = gt_text_of(view->trace, gt_site_of_work(view->process, work)->label);
    place_in_step(view, gt_step_holding(view->steps, work->call), details);
}

static const char *work_state(const struct gt_work *work) {
    if (!gt_work_is_estimated(work))
        return NULL;
    return work->estimate & GT_ESTIMATE_SHARE ? "estimated: shared time"
                                              : "estimated: late timestamp";
}

static void describe_work(const struct gt_kernel_index *kernel_index, const struct gt_view *view,
                          size_t index, struct gt_slice_details *details) {
    static const char *const categories[] = {"kernel", "copy", "fill", "batch", "pass"};
    const struct gt_work *work = &view->process->works.items[index];
    const struct gt_work_site *site = gt_site_of_work(view->process, work);
    gt_str symbol = gt_name_of_site(view->process, site);
    details->category = site->kind < GT_COUNT_OF(categories) ? categories[site->kind] : "work";
    details->name = text_or(view, symbol, details->category);
    const uint64_t *place = gt_map_find(&kernel_index->kernels, symbol);
    if (site->kind == GT_WORK_KERNEL && place) {
        const struct gt_tally *tally = &kernel_index->report->kernels.items[*place];
        details->kernel = (int64_t)*place;
        details->name = tally->short_name;
        details->full_name = tally->name;
    }
    details->label = text_or(view, site->label, NULL);
    details->state = work_state(work);
    place_in_code(view, site->stack, details);
    details->grid = spell_shape(details->spelled.grid, sizeof details->spelled.grid, site->grid);
    details->block =
        spell_shape(details->spelled.block, sizeof details->spelled.block, site->block);
    if (site->dynamic_shared_bytes)
        details->dynamic_shared_bytes = site->dynamic_shared_bytes;
    if (site->size_bytes && site->size_bytes <= INT64_MAX)
        details->size_bytes = (int64_t)site->size_bytes;
    place_in_step(view, gt_step_holding(view->steps, work->call), details);
    const struct gt_call *call = &view->process->calls.items[work->call];
    if (gt_site_of_call(view->process, call)->kind != GT_CALL_UNSEEN)
        details->launch = (int64_t)work->call + 1;
}

void gt_slice_details_of(const struct gt_kernel_index *kernel_index, const struct gt_view *view,
                         const struct gt_slice *slice, struct gt_slice_details *details) {
    *details = (struct gt_slice_details){.line = GT_UNKNOWN,
                                         .dynamic_shared_bytes = GT_UNKNOWN,
                                         .size_bytes = GT_UNKNOWN,
                                         .kernel = GT_UNKNOWN,
                                         .step = GT_UNKNOWN,
                                         .kind = GT_UNKNOWN,
                                         .launch = GT_UNKNOWN,
                                         .work_count = GT_UNKNOWN};
    switch (slice->kind) {
    case GT_SLICE_STEP:
        describe_step(view, slice->index, details);
        break;
    case GT_SLICE_RANGE:
        describe_range(view, slice->index, details);
        break;
    case GT_SLICE_CALL:
        describe_call(view, slice->index, details);
        break;
    case GT_SLICE_WAIT:
        describe_wait(view, slice->index, details);
        break;
    case GT_SLICE_LABEL:
        describe_label(view, slice->index, details);
        break;
    default:
        describe_work(kernel_index, view, slice->index, details);
    }
}
