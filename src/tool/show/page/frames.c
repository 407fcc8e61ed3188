// Every array is a column, which deflates far better than objects do.
#include "tool/show/page/frames.h"

#include "tool/analyse/profile.h"
#include "tool/base/json.h"

enum field {
    ID,
    PARENT,
    KIND,
    FRAMEWORK,
    ACTIVITY,
    LINE,
    FUNCTION,
    PATH,
    CLASS,
    NAME,
    FIELD_COUNT
};

// Those of the profile and of slices, with their callers. A host sample's is neither.
static bool *find_used(const struct gt_report *report) {
    bool *is_used = gt_alloc(gt_stack_count(report->trace), sizeof *is_used);
    GT_EACH (row, &report->profile->rows)
        is_used[row->stack] = true;
    GT_EACH (each, &report->processes) {
        const struct gt_process *process = each->process;
        for (uint32_t i = 0; i < process->work_sites.entries.count; i++)
            is_used[((const struct gt_work_site *)gt_intern_data(&process->work_sites, i))->stack] =
                true;
        for (uint32_t i = 0; i < process->call_sites.entries.count; i++)
            is_used[((const struct gt_call_site *)gt_intern_data(&process->call_sites, i))->stack] =
                true;
        GT_EACH (wait, &process->waits)
            is_used[wait->stack] = true;
        GT_EACH (stored, &process->ranges) {
            struct gt_range range = gt_range_of(process, stored);
            is_used[range.stack] = true;
        }
    }
    for (gt_stack stack = (gt_stack)gt_stack_count(report->trace); stack-- > 1;)
        is_used[gt_frame_of(report->trace, stack)->parent] |= is_used[stack];
    return is_used;
}

// An id is given by its distance from the one before, and a parent by its distance from the id.
static void put_frames(struct gt_json *json, const struct gt_report *report) {
    static const char *const names[] = {"id",   "parent",   "kind", "framework", "activity",
                                        "line", "function", "file", "class",     "name"};
    const struct gt_trace *trace = report->trace;
    bool *is_used = find_used(report);
    struct gt_intern texts = {0};
    for (int field = 0; field < FIELD_COUNT; field++) {
        gt_json_begin_array(json, names[field]);
        for (gt_stack stack = 1, previous = 0; stack < gt_stack_count(trace); stack++) {
            if (!is_used[stack])
                continue;
            const struct gt_frame *frame = gt_frame_of(trace, stack);
            const uint32_t values[] = {stack - previous,
                                       stack - frame->parent,
                                       frame->kind,
                                       frame->is_framework,
                                       gt_facts_of(trace, stack)->activity,
                                       frame->line,
                                       frame->function,
                                       frame->file,
                                       frame->module_class,
                                       frame->module_name};
            gt_json_int(json, NULL,
                        field < FUNCTION ? values[field]
                                         : gt_intern(&texts, &values[field], sizeof *values));
            previous = stack;
        }
        gt_json_end_array(json);
    }
    gt_json_begin_array(json, "texts");
    for (uint32_t i = 0; i < texts.entries.count; i++)
        gt_json_string(json, NULL, gt_text_of(trace, *(const gt_str *)gt_intern_data(&texts, i)));
    gt_json_end_array(json);
    gt_intern_free(&texts);
    free(is_used);
}

// Counts are in thousandths, since those of a step are means.
static void put_amounts(struct gt_json *json, const struct gt_profile *profile, const char *key,
                        enum gt_ranking span) {
    static const char *const measures[] = {"gpu", "idle", "launches", "waits"};
    gt_json_begin_object(json, key);
    for (size_t measure = 0; measure < GT_COUNT_OF(measures); measure++) {
        gt_json_begin_array(json, measures[measure]);
        GT_EACH (row, &profile->rows) {
            const struct gt_amounts *amounts = span == GT_RANK_BY_TOTAL  ? &row->amounts.total
                                               : span == GT_RANK_BY_STEP ? &row->amounts.step
                                                                         : &row->amounts.ranked;
            const double values[] = {amounts->gpu_ns, amounts->host_ns, 1000 * amounts->dispatches,
                                     amounts->wait_ns};
            gt_json_int(json, NULL, gt_whole_ns(fmax(values[measure], 0)));
        }
        gt_json_end_array(json);
    }
    gt_json_end_object(json);
}

// From 1, through the report's kernels and then its other work; 0 for none.
static int64_t number_of_work(const struct gt_report *report, const struct gt_tally *work) {
    if (!work)
        return 0;
    work = work->parent ? work->parent : work;
    return 1 + (work->kind == GT_WORK_KERNEL
                    ? work - report->kernels.items
                    : (int64_t)report->kernels.count + (work - report->other_work.items));
}

static void put_rows(struct gt_json *json, const struct gt_report *report) {
    gt_json_begin_array(json, "row_stack");
    GT_EACH (row, &report->profile->rows)
        gt_json_int(json, NULL, row->stack);
    gt_json_end_array(json);
    gt_json_begin_array(json, "row_work");
    GT_EACH (row, &report->profile->rows)
        gt_json_int(json, NULL, number_of_work(report, row->work));
    gt_json_end_array(json);
    gt_json_begin_object(json, "amounts");
    if (report->ranking == GT_RANK_BY_RUN)
        put_amounts(json, report->profile, "run", GT_RANK_BY_RUN);
    put_amounts(json, report->profile, "step", GT_RANK_BY_STEP);
    put_amounts(json, report->profile, "total", GT_RANK_BY_TOTAL);
    gt_json_end_object(json);
}

void gt_blob_frames(struct gt_blobs *blobs, const struct gt_report *report) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *memory = open_memstream(&text, &size_bytes);
    if (!memory)
        gt_out_of_memory();
    struct gt_json *json = gt_json_open(memory, false);
    gt_json_begin_object(json, NULL);
    gt_json_begin_array(json, "activities");
    for (int activity = 0; activity < GT_ACTIVITY_COUNT; activity++)
        gt_json_string(json, NULL, gt_activity_label((enum gt_activity)activity));
    gt_json_end_array(json);
    put_frames(json, report);
    put_rows(json, report);
    gt_json_end_object(json);
    gt_json_close(json);
    if (fclose(memory) != 0)
        gt_out_of_memory();
    gt_blob_add(blobs, text, size_bytes);
    gt_blob_end(blobs);
    free(text);
}
