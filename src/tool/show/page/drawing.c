#include "tool/show/page/drawing.h"

#include "tool/base/terminal.h"
#include "tool/show/page/step_chart.h"

enum { TILE_INDEX_BYTES = 112, ROW_INDEX_BYTES = 256 }; // about what each adds besides its data
enum { LANE_LIMIT = 64, DEPTH_LIMIT = 64, EARLY_STYLE_BLOBS = 16 };

static struct gt_drawn_row *row_of(struct gt_drawing *drawing, struct gt_map *row_indexes,
                                   const struct gt_slice *slice) {
    uint32_t lane = slice->lane % LANE_LIMIT, depth = GT_MIN(slice->depth, DEPTH_LIMIT - 1);
    uint64_t *place =
        gt_map_at(row_indexes, (uint64_t)slice->track_number << 32 | lane << 16 | depth);
    if (!*place) {
        GT_PUSH(&drawing->rows,
                (struct gt_drawn_row){.track = slice->track, .lane = lane, .depth = depth});
        *place = drawing->rows.count;
    }
    struct gt_drawn_row *row = &drawing->rows.items[*place - 1];
    row->is_folded |= lane != slice->lane || depth != slice->depth;
    return row;
}

static void add_slice(struct gt_drawing *drawing, const struct gt_kernel_index *kernel_index,
                      struct gt_drawn_row *row, const struct gt_slice *slice) {
    struct gt_slice_details details;
    gt_slice_details_of(kernel_index, &drawing->view, slice, &details);
    struct gt_tile_item item = {
        .start_ns = slice->start_ns,
        .duration_ns = slice->duration_ns,
        .style = gt_slice_style_of(&drawing->styles, &drawing->view, slice, &details),
        .flow = GT_MAX(details.launch, 0),
        .step = GT_MAX(details.step, 0),
        .kind = details.step_kind ? details.kind + 1 : 0,
        .count = 1};
    gt_tile_row_add(&drawing->tiles, &row->tiles, &item);
    drawing->slice_count++;
    drawing->steps_begun += slice->kind == GT_SLICE_STEP;
    if (details.kernel != GT_UNKNOWN &&
        slice->duration_ns > drawing->longest[details.kernel].duration_ns)
        drawing->longest[details.kernel] =
            (struct gt_longest_run){slice->start_ns, slice->duration_ns};
    // A range around the whole run must not stretch the timeline of a few steps.
    if (slice->kind != GT_SLICE_RANGE || drawing->view.start_ns == INT64_MIN) {
        drawing->start_ns = GT_MIN(drawing->start_ns, slice->start_ns);
        drawing->end_ns = GT_MAX(drawing->end_ns, slice->start_ns + slice->duration_ns);
    }
}

static bool is_full(const struct gt_drawing *drawing, size_t room_bytes) {
    size_t size_bytes = drawing->tiles.blobs.text.count + drawing->styles.blobs.text.count +
                        drawing->tiles.tiles.count * TILE_INDEX_BYTES +
                        drawing->rows.count * ROW_INDEX_BYTES;
    return size_bytes > room_bytes;
}

static int compare_rows(const void *first, const void *second) {
    const struct gt_drawn_row *a = first, *b = second;
    const uint32_t keys[][2] = {
        {a->track.kind != GT_TRACK_STEPS, b->track.kind != GT_TRACK_STEPS},
        {gt_track_is_on_gpu(&a->track), gt_track_is_on_gpu(&b->track)},
        {a->track.owner, b->track.owner},
        {a->track.kind, b->track.kind},
        {a->lane, b->lane},
        {a->depth, b->depth},
    };
    for (size_t i = 0; i < GT_COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return GT_ORDER(keys[i][0], keys[i][1]);
    return 0;
}

static void draw_until_full(struct gt_drawing *drawing, const struct gt_kernel_index *kernel_index,
                            const struct gt_view *view, size_t room_bytes) {
    *drawing = (struct gt_drawing){
        .view = *view,
        .start_ns = INT64_MAX,
        .longest = gt_alloc(kernel_index->report->kernels.count, sizeof *drawing->longest)};
    struct gt_map row_indexes = {0}; // of the rows, each plus one
    struct gt_walk *walk = gt_walk_new(view, GT_CALLS_APART);
    size_t most = view->process->calls.count + view->process->works.count;
    for (struct gt_slice slice; gt_walk_next(walk, &slice);) {
        drawing->is_cut = is_full(drawing, room_bytes);
        if (drawing->is_cut)
            break;
        add_slice(drawing, kernel_index, row_of(drawing, &row_indexes, &slice), &slice);
        if (drawing->slice_count % 4096 == 0)
            gt_progress("drawing the timeline", GT_MIN(drawing->slice_count, most), most);
    }
    gt_progress_end();
    gt_walk_free(walk);
    gt_map_free(&row_indexes);
    gt_slice_styles_finish(&drawing->styles);
    GT_EACH (row, &drawing->rows)
        row->top_tile = gt_tile_row_finish(&drawing->tiles, &row->tiles);
    GT_SORT(&drawing->rows, compare_rows);
}

static size_t first_representative_step(const struct gt_view *view) {
    for (size_t i = view->first_step; i < view->end_step; i++)
        if (view->steps->items[i].is_steady && view->steps->items[i].is_timed)
            return i;
    return view->first_step;
}

// The compressed size is known only by trying. If the whole view does not fit, this retries from
// the first steady step, and then with fewer steps than the last attempt managed.
void gt_draw(struct gt_drawing *drawing, const struct gt_kernel_index *kernel_index,
             const struct gt_view *view, size_t room_bytes) {
    draw_until_full(drawing, kernel_index, view, room_bytes);
    if (!drawing->is_cut || view->first_step == view->end_step)
        return;
    size_t first = first_representative_step(view);
    size_t passed = first - view->first_step;
    size_t count =
        drawing->steps_begun > passed + 1 ? drawing->steps_begun : view->end_step - first + 1;
    do {
        count = GT_MIN(GT_MAX(count - 1 - count / 50, 1), view->end_step - first);
        struct gt_view narrowed = *view;
        gt_view_keep_steps(&narrowed, first, first + count);
        gt_drawing_free(drawing);
        draw_until_full(drawing, kernel_index, &narrowed, room_bytes);
        if (count == 1)
            break;
        // A host that runs ahead begins its steps long before their work is drawn.
        count = drawing->steps_begun < count ? GT_MAX(drawing->steps_begun, 2) : count * 3 / 4 + 1;
    } while (drawing->is_cut);
    drawing->lacks_steps = drawing->view.end_step - first < view->end_step - view->first_step;
}

void gt_drawing_mark_early(struct gt_drawing *drawing, struct gt_time_range range) {
    GT_EACH (row, &drawing->rows)
        gt_tiles_mark_early(&drawing->tiles, row->top_tile, range.start_ns, range.end_ns);
    // Styles are numbered in order of appearance and steps repeat, so the first blobs hold nearly
    // all.
    for (size_t i = 0; i < GT_MIN(drawing->styles.blobs.list.count, EARLY_STYLE_BLOBS); i++)
        drawing->styles.blobs.list.items[i].is_early = true;
}

void gt_drawing_free(struct gt_drawing *drawing) {
    GT_VEC_FREE(&drawing->rows);
    gt_tiles_free(&drawing->tiles);
    gt_slice_styles_free(&drawing->styles);
    free(drawing->longest);
}

static void put_owned_text(struct gt_json *json, const char *key, char *text) {
    gt_json_string(json, key, text);
    free(text);
}

static void put_track(struct gt_json *json, const struct gt_view *view,
                      const struct gt_drawn_row *first, const struct gt_drawn_row *end) {
    static const char *const kinds[] = {"steps", "ranges", "calls", "labels", "batches", "work"};
    const struct gt_track *track = &first->track;
    bool is_on_gpu = gt_track_is_on_gpu(track), is_folded = false;
    gt_json_begin_object(json, NULL);
    gt_json_string(json, "kind", kinds[track->kind]);
    gt_json_int(json, "owner", track->owner);
    put_owned_text(json, "title",
                   is_on_gpu ? gt_queue_title(view, track->owner)
                             : gt_thread_title(view, track->owner));
    put_owned_text(json, "device", is_on_gpu ? gt_queue_device_title(view, track->owner) : NULL);
    gt_json_begin_array(json, "rows");
    for (const struct gt_drawn_row *row = first; row != end; row++) {
        gt_json_int(json, NULL, row->top_tile);
        is_folded |= row->is_folded;
    }
    gt_json_end_array(json);
    gt_json_bool(json, "folded", is_folded);
    gt_json_end_object(json);
}

static void put_tracks(struct gt_json *json, const struct gt_drawing *drawing) {
    const struct gt_drawn_row *rows = drawing->rows.items;
    gt_json_begin_array(json, "tracks");
    for (size_t first = 0, end = 0; first < drawing->rows.count; first = end) {
        while (end < drawing->rows.count && rows[end].track.kind == rows[first].track.kind &&
               rows[end].track.owner == rows[first].track.owner)
            end++;
        put_track(json, &drawing->view, &rows[first], &rows[end]);
    }
    gt_json_end_array(json);
}

static void put_numbers(struct gt_json *json, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        gt_json_int(json, NULL, numbers[i]);
}

static void put_tiles(struct gt_json *json, const struct gt_tiles *tiles) {
    gt_json_begin_array(json, "tiles");
    GT_EACH (tile, &tiles->tiles) {
        const int64_t fields[] = {tile->start_ns, tile->end_ns, tile->block_ns, tile->min_flow,
                                  tile->max_flow};
        gt_json_begin_array(json, NULL);
        put_numbers(json, fields, GT_COUNT_OF(fields));
        for (uint32_t i = 0; i < tile->child_count; i++)
            gt_json_int(json, NULL, tile->children[i]);
        gt_json_end_array(json);
    }
    gt_json_end_array(json);
}

static void put_longest_runs(struct gt_json *json, const struct gt_longest_run *runs,
                             size_t count) {
    gt_json_begin_array(json, "longest");
    for (size_t kernel = 0; kernel < count; kernel++) {
        if (!runs[kernel].duration_ns)
            continue;
        gt_json_begin_array(json, NULL);
        put_numbers(
            json, (int64_t[]){(int64_t)kernel, runs[kernel].start_ns, runs[kernel].duration_ns}, 3);
        gt_json_end_array(json);
    }
    gt_json_end_array(json);
}

static void put_steps(struct gt_json *json, const struct gt_view *view) {
    gt_json_int(json, "first_index", (int64_t)view->first_step);
    gt_json_int(json, "end_index", (int64_t)view->end_step);
    gt_json_step_numbers(json, view, view->first_step, view->end_step);
    gt_json_int(json, "step_count", (int64_t)view->steps->numbered_count);
    gt_json_begin_array(json, "kinds");
    GT_EACH (kind, &view->steps->kinds)
        gt_json_string(json, NULL, kind->name);
    gt_json_end_array(json);
}

void gt_json_drawing(struct gt_json *json, const struct gt_drawing *drawing, size_t kernel_count,
                     size_t number) {
    const struct gt_view *view = &drawing->view;
    gt_json_begin_object(json, NULL);
    gt_json_int(json, "number", (int64_t)number);
    put_owned_text(json, "title", gt_process_title(view));
    gt_json_int(json, "pid", view->process->pid);
    gt_json_int(json, "start_ns", GT_MIN(drawing->start_ns, drawing->end_ns));
    gt_json_int(json, "end_ns", drawing->end_ns);
    put_steps(json, view);
    gt_json_bool(json, "lacks_steps", drawing->lacks_steps);
    gt_json_bool(json, "cut", drawing->is_cut);
    gt_json_int(json, "styles_per_blob", GT_STYLES_PER_BLOB);
    put_tracks(json, drawing);
    put_tiles(json, &drawing->tiles);
    put_longest_runs(json, drawing->longest, kernel_count);
    gt_json_end_object(json);
}

void gt_write_drawing_blobs(FILE *out, const struct gt_drawing *drawing, size_t number,
                            bool early) {
    gt_blobs_write(out, &drawing->tiles.blobs, "tile", number, early);
    gt_blobs_write(out, &drawing->styles.blobs, "styles", number, early);
}
