// Users' text reaches the page only inside JSON and blobs, never as markup. The policy then allows
// the page's own script and style and nothing else, so it cannot load or send anything.
#include "tool/show/page/page.h"

#include "tool/show/json/diff.h"
#include "tool/show/json/report.h"
#include "tool/show/page/drawing.h"
#include "tool/show/page/frames.h"
#include "tool/show/page/resources.h"
#include "tool/show/page/series.h"
#include "tool/show/page/shorten.h"
#include "tool/show/page/step_chart.h"

extern const unsigned char gt_page_head[], gt_page_script[]; // made by Bundle.cmake

// With its code, and the tiles that are still open when a drawing fills, a page is under 15 MB.
enum { DATA_BYTES = 14200000, LEAST_TIMELINE_BYTES = 2000000, SUMMARY_BYTES = 9000000 };
enum { MOST_ROWS = 1 << 16, LEAST_ROWS = 8 }; // of a list in summaries that do not fit
enum { LONGEST_RUN_BYTES = 32 };              // what a drawing lists for each kernel

struct subject {
    const struct gt_diff *diff; // NULL for a report
    size_t count;
    const struct gt_report *reports[2];
    const char *names[2];
};

typedef GT_VEC(struct gt_drawing) drawing_list;

static size_t weight_of(const struct gt_view *view) {
    const struct gt_process *process = view->process;
    return 1 + process->calls.count + process->works.count + process->waits.count +
           process->ranges.count;
}

// A process's share of the page. It mostly follows size, but a small process must not be truncated
// because of a huge one.
static double share_of(const struct gt_timeline *timeline, const struct gt_view *view) {
    size_t total = 0;
    GT_EACH (other, &timeline->views)
        total += weight_of(other);
    return 0.95 * (double)weight_of(view) / (double)total + 0.05 / (double)timeline->views.count;
}

static struct gt_json *begin_data(FILE *out, const char *id) {
    fprintf(out, "<script type=\"application/json\" id=\"%s\">", id);
    return gt_json_open(out, false);
}

static void end_data(FILE *out, struct gt_json *json) {
    gt_json_close(json);
    fputs("</script>\n", out);
}

// What the summaries need of a run besides its report.
static void put_run(struct gt_json *json, const struct gt_report *report, const char *name,
                    size_t side) {
    gt_json_begin_object(json, NULL);
    gt_json_int(json, "frames_blob", (int64_t)side);
    gt_json_int(json, "kernel_count", (int64_t)report->kernels.count);
    gt_json_bool(json, "has_stacks", report->profile->has_stacks);
    gt_json_string(json, "name", name);
    gt_json_string(json, "loop_name",
                   report->focus ? report->focus : report->main->steps.loop_name);
    gt_json_begin_object(json, "bound_words");
    for (int bound = GT_BOUND_UNKNOWN; bound <= GT_BOUND_MIXED; bound++)
        gt_json_string(json, bound ? gt_bound_name(bound) : "unknown", gt_bound_label(bound));
    gt_json_end_object(json);
    gt_json_begin_object(json, "part_words");
    for (int part = 0; part < GT_PART_COUNT; part++)
        gt_json_string(json, gt_part_name(part), gt_part_label(part));
    gt_json_end_object(json);
    gt_json_resources(json, report);
    gt_json_end_object(json);
}

// Returns their size; the timelines get the room that is left. Sets `row_limit` to the length that
// their lists were cut to, or to SIZE_MAX.
static size_t write_summaries(FILE *out, const struct subject *subject, size_t *row_limit) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *memory = open_memstream(&text, &size_bytes);
    if (!memory)
        gt_out_of_memory();
    struct gt_json *json = begin_data(memory, subject->diff ? "diff" : "report");
    if (subject->diff)
        gt_json_diff(json, NULL, subject->diff);
    else
        gt_json_report(json, NULL, subject->reports[0]);
    end_data(memory, json);
    json = begin_data(memory, "runs");
    gt_json_begin_array(json, NULL);
    for (size_t i = 0; i < subject->count; i++)
        put_run(json, subject->reports[i], subject->names[i], i);
    gt_json_end_array(json);
    end_data(memory, json);
    if (fclose(memory) != 0)
        gt_out_of_memory();
    *row_limit = SIZE_MAX;
    while (size_bytes > SUMMARY_BYTES && *row_limit > LEAST_ROWS) {
        *row_limit = GT_MIN(*row_limit / 2, MOST_ROWS);
        size_bytes = gt_shorten_arrays(text, size_bytes, *row_limit);
    }
    fwrite(text, 1, size_bytes, out);
    free(text);
    return size_bytes;
}

// The kind on which a timeline opens, or NULL for the steady steps; web/scopes.js chooses alike.
static const struct gt_kind *opening_kind_of(const struct subject *subject, size_t side) {
    const struct gt_report *report = subject->reports[side];
    if (!subject->diff)
        return report->ranking == GT_RANK_BY_RUN ? report->main->kinds.items->kind : NULL;
    GT_EACH (kind, &subject->diff->kinds)
        if (!kind->exclusion)
            return kind->sides[side].kind->kind;
    return NULL;
}

static void put_timeline(struct gt_json *json, const struct gt_report *report,
                         const struct gt_kind *opening_kind, size_t room_bytes, size_t row_limit,
                         drawing_list *drawings) {
    struct gt_timeline timeline;
    struct gt_kernel_index kernel_index;
    gt_timeline_init(&timeline, report);
    gt_kernel_index_init(&kernel_index, report);
    gt_json_begin_object(json, NULL);
    gt_json_int(json, "row_limit", row_limit == SIZE_MAX ? GT_UNKNOWN : (int64_t)row_limit);
    size_t kernel_count = GT_MIN(report->kernels.count, row_limit);
    size_t used_bytes = gt_json_series(json, &timeline, room_bytes) +
                        kernel_count * timeline.views.count * LONGEST_RUN_BYTES;
    room_bytes -= GT_MIN(used_bytes, room_bytes / 2);
    size_t first_drawing = drawings->count;
    gt_json_begin_array(json, "drawings");
    GT_EACH (view, &timeline.views) {
        GT_PUSH(drawings, (struct gt_drawing){0});
        gt_draw(GT_LAST(drawings), &kernel_index, view,
                (size_t)((double)room_bytes * share_of(&timeline, view)));
        gt_json_drawing(json, GT_LAST(drawings), kernel_count, drawings->count - 1);
    }
    gt_json_end_array(json);
    struct gt_time_range opening = {0}, steady = {0};
    for (size_t i = 0; i < timeline.views.count; i++) {
        if (&report->processes.items[i] != report->main)
            continue;
        const struct gt_view *drawn = &drawings->items[first_drawing + i].view;
        gt_json_int(json, "main", (int64_t)i);
        gt_json_step_bars(json, &timeline.views.items[i]);
        gt_json_slowest_steps(json, drawn, &report->main->run);
        opening = gt_json_typical_steps(json, drawn, report->main, opening_kind);
        steady = gt_json_steady_span(json, drawn);
    }
    for (size_t i = first_drawing; i < drawings->count; i++) {
        struct gt_drawing *drawing = &drawings->items[i];
        gt_drawing_mark_early(drawing, opening);
        gt_drawing_mark_early(drawing, steady); // this and the whole are for the overview strip
        gt_drawing_mark_early(drawing, (struct gt_time_range){drawing->start_ns, drawing->end_ns});
    }
    gt_json_end_object(json);
    gt_kernel_index_free(&kernel_index);
    gt_timeline_free(&timeline);
}

static void write_blobs(FILE *out, const drawing_list *drawings, bool early) {
    fputs("<div hidden>\n", out);
    for (size_t i = 0; i < drawings->count; i++)
        gt_write_drawing_blobs(out, &drawings->items[i], i, early);
    fputs("</div>\n", out);
}

// The script comes before the bulk of the tiles, so a page opens while they are still being read.
static void write_page(FILE *out, const struct subject *subject) {
    fputs((const char *)gt_page_head, out);
    struct gt_blobs frames = {0};
    for (size_t i = 0; i < subject->count; i++)
        gt_blob_frames(&frames, subject->reports[i]);
    size_t row_limit, used_bytes = write_summaries(out, subject, &row_limit) + frames.text.count;
    size_t room_bytes = DATA_BYTES - GT_MIN(used_bytes, DATA_BYTES - LEAST_TIMELINE_BYTES);

    drawing_list drawings = {0};
    struct gt_json *json = begin_data(out, "timelines");
    gt_json_begin_array(json, NULL);
    for (size_t i = 0; i < subject->count; i++)
        put_timeline(json, subject->reports[i], opening_kind_of(subject, i),
                     room_bytes / subject->count, row_limit, &drawings);
    gt_json_end_array(json);
    end_data(out, json);

    write_blobs(out, &drawings, true);
    fprintf(out, "<script type=\"module\" async>%s</script>\n", gt_page_script);
    gt_blobs_write(out, &frames, "frames", 0, false);
    gt_blobs_free(&frames);
    write_blobs(out, &drawings, false);
    fputs("</body>\n</html>\n", out);
    GT_EACH (drawing, &drawings)
        gt_drawing_free(drawing);
    GT_VEC_FREE(&drawings);
}

// The length of the directory prefix that two paths share. The page omits it, since its readers
// have no use for the author's folders.
static size_t shared_folder_length(const char *a, const char *b) {
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '/' && a[i + 1] && b[i + 1])
            length = i + 1;
    return length;
}

void gt_write_report_page(FILE *out, const struct gt_report *report, const char *name) {
    write_page(out,
               &(struct subject){NULL, 1, {report}, {name + shared_folder_length(name, name)}});
}

void gt_write_diff_page(FILE *out, const struct gt_diff *diff, const char *a_name,
                        const char *b_name) {
    size_t skipped = shared_folder_length(a_name, b_name);
    write_page(
        out, &(struct subject){diff, 2, {diff->a, diff->b}, {a_name + skipped, b_name + skipped}});
}
