// One row for each event, by RFC 4180. An empty cell is a fact that is unknown or does not apply.
#include "tool/base/text.h"
#include "tool/show/export/export.h"
#include "tool/show/timeline/details.h"

#include <inttypes.h>
#include <string.h>

// Readers may rely on the column order: add columns only at the end.
static const char heading[] =
    "pid,rank,step,kind,name,start_ns,duration_ns,thread,device,queue,launch,label,grid,block,"
    "dynamic_shared_bytes,size_bytes,state,caller,short_name,step_kind,file,line,device_number\r\n";

struct csv {
    FILE *out;
    struct gt_kernel_index kernel_index;
    int64_t row_count;
    const struct gt_view *view;
    // Cells are costly to make safe and mostly repeat. cells[i] is that of texts' entry i.
    struct gt_intern texts;
    GT_VEC(char *) cells;
};

// A spreadsheet runs a cell that starts like a formula, even in quotes or after spaces. An
// apostrophe makes it text. Tabs and line ends, which can also start one, are spelled out.
static char *cell_of(const char *text) {
    char *printable = gt_text_printable(text);
    char first = printable[strspn(printable, " ")];
    bool is_formula = first && strchr("=+-@", first);
    bool is_quoted = is_formula || strpbrk(printable, "\",;");
    char *cell = gt_alloc(strlen(printable) + 2, 2), *to = cell;
    if (is_quoted)
        *to++ = '"';
    if (is_formula)
        *to++ = '\'';
    for (const char *from = printable; *from; from++) {
        if (*from == '"')
            *to++ = '"';
        *to++ = *from;
    }
    if (is_quoted)
        *to = '"';
    free(printable);
    return cell;
}

static void put_text(struct csv *csv, const char *text, const char *ending) {
    if (text) {
        uint32_t number = gt_intern(&csv->texts, text, strlen(text));
        if (number == csv->cells.count)
            GT_PUSH(&csv->cells, cell_of(text));
        fputs(csv->cells.items[number], csv->out);
    }
    fputs(ending, csv->out);
}

static void put_number(struct csv *csv, int64_t number) {
    if (number != GT_UNKNOWN)
        fprintf(csv->out, "%" PRId64, number);
    fputc(',', csv->out);
}

static void put_place(struct csv *csv, const struct gt_track *track) {
    const struct gt_process *process = csv->view->process;
    bool is_on_gpu = gt_track_is_on_gpu(track);
    put_number(csv, !is_on_gpu && track->owner < process->threads.count
                        ? process->threads.items[track->owner].tid
                        : GT_UNKNOWN);
    bool has_queue = is_on_gpu && track->owner < process->queues.count;
    char *queue = has_queue ? gt_queue_title(csv->view, track->owner) : NULL;
    put_text(csv, has_queue ? gt_queue_device(csv->view, track->owner) : NULL, ",");
    put_text(csv, queue, ",");
    free(queue);
}

static void put_row(struct csv *csv, const struct gt_slice *slice) {
    struct gt_slice_details details;
    gt_slice_details_of(&csv->kernel_index, csv->view, slice, &details);
    put_number(csv, csv->view->process->pid);
    put_number(csv, csv->view->process->rank);
    put_number(csv, details.step);
    put_text(csv, details.category, ",");
    put_text(csv, details.full_name ? details.full_name : details.name, ",");
    put_number(csv, slice->start_ns);
    put_number(csv, slice->duration_ns);
    put_place(csv, &slice->track);
    put_number(csv, details.launch);
    put_text(csv, details.label, ",");
    put_text(csv, details.grid, ",");
    put_text(csv, details.block, ",");
    put_number(csv, details.dynamic_shared_bytes);
    put_number(csv, details.size_bytes);
    put_text(csv, details.state, ",");
    put_text(csv, details.caller, ",");
    put_text(csv, details.name, ",");
    put_text(csv, details.step_kind, ",");
    put_text(csv, details.file, ",");
    put_number(csv, details.line);
    int64_t device = gt_track_is_on_gpu(&slice->track)
                         ? gt_queue_device_number(csv->view, slice->track.owner)
                         : GT_UNKNOWN;
    if (device != GT_UNKNOWN)
        fprintf(csv->out, "%" PRId64, device);
    fputs("\r\n", csv->out);
    csv->row_count += slice->kind != GT_SLICE_STEP;
}

static void put_untimed(struct csv *csv, enum gt_slice_kind kind, size_t index,
                        struct gt_track track) {
    put_row(csv, &(struct gt_slice){.start_ns = GT_UNKNOWN,
                                    .duration_ns = GT_UNKNOWN,
                                    .kind = kind,
                                    .index = (uint32_t)index,
                                    .track = track});
}

// Writes the untimed events, which the timeline walk skips, in order of issue.
static void put_untimed_rows(struct csv *csv) {
    const struct gt_view *view = csv->view;
    const struct gt_process *process = view->process;
    for (size_t i = view->first_call; i < view->end_call && !ferror(csv->out); i++) {
        const struct gt_call_site *site = gt_site_of_call(process, &process->calls.items[i]);
        if (!gt_call_is_drawn(&process->calls.items[i]) && site->kind != GT_CALL_UNSEEN)
            put_untimed(csv, GT_SLICE_CALL, i, (struct gt_track){GT_TRACK_CALLS, site->thread});
        for (size_t j = gt_first_work(process, i); j < gt_first_work(process, i + 1); j++) {
            const struct gt_work *work = &process->works.items[j];
            if (!gt_work_is_timed(work))
                put_untimed(
                    csv, GT_SLICE_WORK, j,
                    (struct gt_track){GT_TRACK_WORK, gt_site_of_work(process, work)->queue});
        }
    }
    for (size_t i = view->first_wait; i < view->end_wait; i++)
        if (!gt_wait_is_drawn(&process->waits.items[i]))
            put_untimed(csv, GT_SLICE_WAIT, i,
                        (struct gt_track){GT_TRACK_CALLS, process->waits.items[i].thread});
}

static struct gt_export_counts write_csv(FILE *out, const struct gt_report *report) {
    struct csv csv = {.out = out};
    struct gt_timeline timeline;
    gt_timeline_init(&timeline, report);
    gt_kernel_index_init(&csv.kernel_index, report);
    fputs(heading, out);
    GT_EACH (view, &timeline.views) {
        csv.view = view;
        struct gt_walk *walk = gt_walk_new(view, GT_CALLS_APART);
        for (struct gt_slice slice; !ferror(out) && gt_walk_next(walk, &slice);)
            if (slice.kind != GT_SLICE_LABEL) // labels are a column, not rows
                put_row(&csv, &slice);
        gt_walk_free(walk);
        put_untimed_rows(&csv);
    }
    GT_EACH (cell, &csv.cells)
        free(*cell);
    GT_VEC_FREE(&csv.cells);
    gt_intern_free(&csv.texts);
    gt_kernel_index_free(&csv.kernel_index);
    gt_timeline_free(&timeline);
    return (struct gt_export_counts){.written = csv.row_count};
}

const struct gt_export_format gt_export_csv = {
    .name = "csv",
    .suffixes = (const char *const[]){".csv", NULL},
    .viewer = "each row is one event",
    .write = write_csv,
};
