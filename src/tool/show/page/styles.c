#include "tool/show/page/styles.h"

#include "tool/model/stacks.h"

struct style_key {
    uint32_t kind, parts[4];
};

static struct style_key key_of(const struct gt_view *view, const struct gt_slice *slice) {
    const struct gt_process *process = view->process;
    size_t index = slice->index;
    switch (slice->kind) {
    case GT_SLICE_STEP:
        return (struct style_key){slice->kind,
                                  {view->steps->items[index].kind,
                                   view->steps->items[index].is_whole,
                                   index + 1 == view->steps->count}};
    case GT_SLICE_RANGE: {
        struct gt_range range = gt_range_of(process, &process->ranges.items[index]);
        return (struct style_key){slice->kind, {range.name, range.kind, range.stack}};
    }
    case GT_SLICE_CALL: {
        const struct gt_call *call = &process->calls.items[index];
        return (struct style_key){slice->kind, {call->site, call->flags & GT_CALL_GRAPH}};
    }
    case GT_SLICE_WAIT: {
        const struct gt_wait *wait = &process->waits.items[index];
        return (struct style_key){slice->kind,
                                  {wait->name, wait->caller, wait->flags, wait->stack}};
    }
    case GT_SLICE_LABEL:
        return (struct style_key){slice->kind,
                                  {gt_site_of_work(process, &process->works.items[index])->label}};
    default:
        return (struct style_key){
            slice->kind, {process->works.items[index].site, process->works.items[index].estimate}};
    }
}

static void put_text(struct gt_json *json, const char *key, const char *text) {
    if (text)
        gt_json_string(json, key, text);
}

static void put_number(struct gt_json *json, const char *key, int64_t number) {
    if (number != GT_UNKNOWN)
        gt_json_int(json, key, number);
}

static void add_style(struct gt_slice_styles *styles, const struct gt_trace *trace,
                      const struct gt_slice_details *details) {
    if (!styles->json) {
        styles->stream = open_memstream(&styles->text, &styles->size_bytes);
        if (!styles->stream)
            gt_out_of_memory();
        styles->json = gt_json_open(styles->stream, false);
        gt_json_begin_array(styles->json, NULL);
    }
    struct gt_json *json = styles->json;
    gt_json_begin_object(json, NULL);
    put_text(json, "category", details->category);
    put_text(json, "name", details->name);
    put_text(json, "label", details->label);
    put_text(json, "caller", details->caller);
    put_text(json, "grid", details->grid);
    put_text(json, "block", details->block);
    put_text(json, "state", details->state);
    if (details->file) {
        char *place = gt_frame_location(trace, gt_place_of(trace, details->stack));
        put_text(json, "place", place);
        free(place);
    }
    put_number(json, "stack", details->stack ? (int64_t)details->stack : GT_UNKNOWN);
    put_number(json, "kernel", details->kernel);
    put_number(json, "dynamic_shared_bytes", details->dynamic_shared_bytes);
    put_number(json, "size_bytes", details->size_bytes);
    gt_json_end_object(json);
}

// The page shows every kind, so it sets apart only the steps that do not stand for theirs.
static const char *state_of_step(const struct gt_steps *steps, const struct gt_step *step) {
    return step->is_whole ? NULL : gt_is_warm_up(steps, step) ? "warm-up" : "cut short";
}

uint32_t gt_slice_style_of(struct gt_slice_styles *styles, const struct gt_view *view,
                           const struct gt_slice *slice, const struct gt_slice_details *details) {
    struct style_key key = key_of(view, slice);
    size_t known_count = styles->keys.entries.count;
    uint32_t number = gt_intern(&styles->keys, &key, sizeof key);
    if (number == known_count) {
        struct gt_slice_details shared = *details;
        if (slice->kind == GT_SLICE_STEP) {
            shared.name = details->step_kind;
            shared.state = state_of_step(view->steps, &view->steps->items[slice->index]);
        }
        add_style(styles, view->trace, &shared);
        if ((number + 1) % GT_STYLES_PER_BLOB == 0)
            gt_slice_styles_finish(styles);
    }
    return number;
}

void gt_slice_styles_finish(struct gt_slice_styles *styles) {
    if (!styles->json)
        return;
    gt_json_end_array(styles->json);
    gt_json_close(styles->json);
    styles->json = NULL;
    if (fclose(styles->stream) != 0)
        gt_out_of_memory();
    gt_blob_add(&styles->blobs, styles->text, styles->size_bytes);
    gt_blob_end(&styles->blobs);
    free(styles->text);
}

void gt_slice_styles_free(struct gt_slice_styles *styles) {
    gt_slice_styles_finish(styles);
    gt_intern_free(&styles->keys);
    gt_blobs_free(&styles->blobs);
}
