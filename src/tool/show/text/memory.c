// Memory: its lines of the overview, its tables, and its change in a diff.
#include "tool/analyse/memory.h"

#include "tool/base/text.h"
#include "tool/model/stacks.h"
#include "tool/show/text/common.h"

#include <inttypes.h>
#include <string.h>

enum { PLACE_WIDTH = 44, BRIEF_ROWS = 3 };

static void append_place(char **line, const struct gt_trace *trace,
                         const struct gt_memory_line *source) {
    if (!source || !gt_facts_of(trace, source->stack)->place)
        return;
    const struct gt_frame *place = gt_place_of(trace, source->stack);
    char *text = place->line ? gt_frame_location(trace, place) : gt_memory_line_text(trace, source);
    char *printable = gt_text_printable(text), *fitted = gt_text_fit_end(printable, PLACE_WIDTH);
    gt_append(line, ", most %s %s", place->line ? "at" : "in", fitted);
    free(text);
    free(printable);
    free(fitted);
}

static void append_owner(char **line, const struct gt_report *report,
                         const struct gt_process *process) {
    bool has_rank = process->rank != GT_UNKNOWN;
    if (report->processes.count > 1 && (has_rank || process->pid != GT_UNKNOWN))
        gt_append(line, " in %s %" PRId64, has_rank ? "rank" : "pid",
                  has_rank ? process->rank : process->pid);
}

// Growth matters more than what is allocated and given back. A mean would misdescribe a few jumps.
static void append_steps(char **line, const struct gt_trace *trace,
                         const struct gt_step_memory *steps) {
    for (int kind = 0; kind < GT_MEMORY_KIND_COUNT; kind++) {
        if (!gt_keeps_growing(steps, kind))
            continue;
        gt_append(line, "; %s", kind == GT_MEMORY_HOST ? "the host's " : "");
        if (2 * steps->rise_counts[kind] >= steps->interval_count)
            gt_append(line, "grows %s a step", gt_show_size(steps->growth_bytes[kind]).text);
        else
            gt_append(line, "grew %s in %zu jumps",
                      gt_show_size(steps->growth_bytes[kind] * (int64_t)steps->interval_count).text,
                      steps->rise_counts[kind]);
        append_place(line, trace, gt_growing_line(steps, kind));
        return;
    }
    if (steps->allocations < 0.5)
        return;
    const struct gt_memory_line *busiest = steps->lines.items;
    GT_EACH (each, &steps->lines)
        busiest = each->count > busiest->count ? each : busiest;
    struct gt_shown count = gt_show_rate(steps->allocations);
    gt_append(line, "; %s allocation%s a step", count.text, strcmp(count.text, "1") ? "s" : "");
    append_place(line, trace, busiest);
}

void gt_print_memory_facts(FILE *out, const struct gt_report *report) {
    const struct gt_process_report *result = gt_fullest_process(report);
    if (!result)
        return;
    const struct gt_memory *memory = result->memory;
    if (!memory->is_known) {
        gt_print_fact(out, "Memory",
                      gt_strdup("unknown: some allocations were lost, or came before attaching"));
        return;
    }
    char *line = gt_format("peak %s", gt_show_size(memory->peak_bytes).text);
    if (memory->gpus.count > 1)
        gt_append(&line, " on the fullest of %zu GPUs", memory->gpus.count);
    append_owner(&line, report, result->process);
    gt_append(&line, ", reserves included");
    if (gt_host_memory_matters(memory))
        gt_append(&line, "; %s on the host", gt_show_size(memory->host.peak_bytes).text);
    append_steps(&line, report->trace, &memory->steady);
    gt_print_fact(out, "Memory", line);
}

static void add_source(struct gt_table *table, const struct gt_trace *trace,
                       const struct gt_memory_line *line) {
    const struct gt_frame *place = gt_place_of(trace, line->stack);
    char *location = gt_frame_location(trace, place);
    bool is_named = *location || place->function;
    gt_table_add(table, is_named ? GT_PLAIN : GT_DIM, "%s",
                 *location  ? location
                 : is_named ? "no line"
                            : "no stack");
    gt_table_add(table, GT_PLAIN, "%s", gt_frame_function(trace, place));
    gt_table_add(table, GT_DIM, "%s",
                 line->library ? line->library : gt_text_of(trace, line->name));
    free(location);
}

// Takes over `name`.
static void add_remark(struct gt_table *table, char *name) {
    gt_table_add(table, GT_DIM, "%s", name);
    gt_table_add(table, GT_DIM, "%s", "");
    gt_table_add(table, GT_DIM, "%s", "");
    free(name);
}

static void add_part(struct gt_table *table, enum gt_style style, int64_t count, int64_t bytes,
                     const struct gt_memory_space *space) {
    gt_table_add(table, style, "%s", count ? gt_show_count(count).text : "");
    gt_table_add(table, style, "%s", gt_show_size(bytes).text);
    gt_table_add(table, style, "%s", gt_show_share((double)bytes / (double)space->peak_bytes).text);
}

#define SOURCE_COLUMNS                                                                             \
    {.title = "line"}, {.title = "function", .shrinks = GT_KEEPS_END}, {                           \
        .title = "call"                                                                            \
    }

// Takes over `title`.
static void print_space(FILE *out, const struct gt_report *report,
                        const struct gt_process_report *result, char *title,
                        const struct gt_memory_space *space, size_t top) {
    static const struct gt_column columns[] = {SOURCE_COLUMNS, GT_FIGURE("alive"),
                                               GT_FIGURE("size"), GT_FIGURE("share")};
    char *moment = gt_peak_moment(result, space);
    append_owner(&title, report, result->process);
    gt_append(&title, ": ");
    fputc('\n', out);
    gt_print_wrapped(out, GT_BOLD, title, 2, "peak %s%s%s; %s at the end",
                     gt_show_size(space->peak_bytes).text, *moment ? " " : "", moment,
                     gt_show_size(space->end_bytes).text);
    if (space->library_bytes)
        gt_print_wrapped(
            out, GT_DIM, "  ", 2,
            "NVIDIA's libraries took %s of it for themselves, which a framework's own count lacks.",
            gt_show_size(space->library_bytes).text);
    free(moment);
    free(title);
    struct gt_table table = GT_TABLE(columns);
    struct gt_memory_line rest = {0};
    size_t count = 0;
    GT_EACH (line, &space->at_peak) {
        if (count++ < top) {
            add_source(&table, report->trace, line);
            add_part(&table, GT_PLAIN, line->count, line->bytes, space);
        } else {
            rest.count += line->count;
            rest.bytes += line->bytes;
        }
    }
    if (rest.count) {
        add_remark(&table, gt_format("%zu more", count - top));
        add_part(&table, GT_DIM, rest.count, rest.bytes, space);
    }
    if (space->unused_bytes) {
        add_remark(&table, gt_strdup("unused in pools"));
        add_part(&table, GT_DIM, 0, space->unused_bytes, space);
    }
    if (table.cells.count)
        gt_table_flush(&table, out);
}

static void add_growth(struct gt_table *table, int64_t growth_bytes, bool is_alarming) {
    gt_table_add(table, is_alarming ? GT_YELLOW : GT_PLAIN, "%s%s", growth_bytes > 0 ? "+" : "",
                 growth_bytes ? gt_show_size(growth_bytes).text : "0");
}

static void print_kinds(FILE *out, const struct gt_process_report *result, size_t top) {
    static const struct gt_column columns[] = {{.title = "per step", .shrinks = true},
                                               GT_FIGURE("steps"),
                                               GT_FIGURE("peak"),
                                               GT_FIGURE("allocations"),
                                               GT_FIGURE("most"),
                                               GT_FIGURE("allocated"),
                                               GT_FIGURE("growth")};
    struct gt_table table = GT_TABLE(columns);
    size_t count = 0;
    GT_EACH (kind, &result->kinds) {
        const struct gt_step_memory *steps = gt_memory_of_kind(result, kind->kind);
        if (!steps->step_count || count++ >= top)
            continue;
        gt_table_add(&table, GT_PLAIN, "%s", kind->kind->name);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_count((int64_t)steps->step_count).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_size(steps->peak_bytes).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_rate(steps->allocations).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_count(steps->most_allocations).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_size((int64_t)steps->allocated_bytes).text);
        add_growth(&table, steps->growth_bytes[GT_MEMORY_DEVICE],
                   gt_keeps_growing(steps, GT_MEMORY_DEVICE));
    }
    if (!count)
        return;
    fputc('\n', out);
    gt_table_flush(&table, out);
    if (count > top)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more", count - top);
}

static void print_step_lines(FILE *out, const struct gt_report *report,
                             const struct gt_process_report *result, size_t top) {
    static const struct gt_column columns[] = {SOURCE_COLUMNS, GT_FIGURE("count"),
                                               GT_FIGURE("allocated"), GT_FIGURE("growth")};
    const struct gt_step_memory *steps = &result->memory->steady;
    if (!steps->lines.count)
        return;
    struct gt_table table = GT_TABLE(columns);
    for (size_t i = 0; i < GT_MIN(steps->lines.count, top); i++) {
        const struct gt_memory_line *line = &steps->lines.items[i];
        add_source(&table, report->trace, line);
        gt_table_add(&table, GT_PLAIN, "%s",
                     gt_show_rate((double)line->count / (double)steps->step_count).text);
        gt_table_add(&table, GT_PLAIN, "%s",
                     gt_show_size(line->bytes / (int64_t)steps->step_count).text);
        add_growth(&table, gt_line_growth_bytes(steps, line),
                   line->growth_bytes > 0 && gt_keeps_growing(steps, line->kind));
    }
    const char *loop = report->focus ? report->focus : result->steps.loop_name;
    fputc('\n', out);
    gt_print(out, GT_BOLD, "In the mean step%s%s", result->kinds.count > 1 ? " of " : "",
             result->kinds.count > 1 ? loop : "");
    fputc('\n', out);
    gt_table_flush(&table, out);
    if (steps->lines.count > top)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more", steps->lines.count - top);
}

void gt_print_memory(FILE *out, const struct gt_report *report, size_t top) {
    const struct gt_process_report *result = gt_fullest_process(report);
    if (!result) {
        fputc('\n', out);
        gt_print_wrapped(out, GT_YELLOW, "  ", 2, "This trace has no allocations.%s",
                         report->trace->source->has_probe
                             ? ""
                             : " The PyTorch profiler keeps them with profile_memory=True.");
    }
    if (!result || !result->memory->is_known)
        return;
    const struct gt_memory *memory = result->memory;
    GT_EACH (gpu, &memory->gpus) {
        bool is_brief = gpu != memory->gpus.items && top == GT_DEFAULT_TOP;
        print_space(out, report, result,
                    memory->gpus.count > 1 && gpu->device != GT_NONE
                        ? gt_format("GPU %" PRIu32, gt_device_number(result->process, gpu->device))
                        : gt_strdup("GPU memory"),
                    gpu, is_brief ? BRIEF_ROWS : top);
    }
    if (gt_host_memory_matters(memory))
        print_space(out, report, result, gt_strdup("Host memory"), &memory->host,
                    top == GT_DEFAULT_TOP ? BRIEF_ROWS : top);
    print_kinds(out, result, top);
    print_step_lines(out, report, result, top);
    fputc('\n', out);
    gt_print_wrapped(
        out, GT_DIM, "  ", 2, "%s",
        report->trace->source->has_probe
            ? "A caching allocator, such as PyTorch's, shows as its reserve, under the "
              "lines that made it grow. The driver's own memory is not counted."
            : "The peak is the reserve of PyTorch's caching allocator, and the "
              "allocations are its tensors.");
}

void gt_print_peaks(FILE *out, const struct gt_diff *diff, size_t top) {
    for (int side = GT_A; side < GT_SIDE_COUNT; side++) {
        const struct gt_report *report = side == GT_A ? diff->a : diff->b;
        const struct gt_process_report *result = gt_fullest_process(report);
        if (result && result->memory->gpus.count) {
            print_space(out, report, result, gt_format("GPU memory of %c", "AB"[side]),
                        result->memory->gpus.items, top);
        } else {
            fputc('\n', out);
            gt_print_wrapped(out, GT_YELLOW, "  ", 2, "The memory of %c is unknown.", "AB"[side]);
        }
    }
}

// The function whose share of the peak rose most from `low` to `high`, in a new string; or NULL.
static char *explain_rise(const struct gt_report *low, const struct gt_report *high) {
    const struct gt_memory *memories[] = {gt_fullest_process(low)->memory,
                                          gt_fullest_process(high)->memory};
    struct gt_intern places = {0};
    GT_VEC(int64_t) rises = {0};
    for (int side = 0; side < 2; side++) {
        if (!memories[side]->gpus.count)
            continue;
        GT_EACH (line, &memories[side]->gpus.items->at_peak) {
            // By function, since an edit moves lines.
            const struct gt_trace *trace = (side ? high : low)->trace;
            const char *function = gt_frame_function(trace, gt_place_of(trace, line->stack));
            uint32_t index = gt_intern(&places, function, strlen(function));
            if (index >= rises.count)
                GT_PUSH(&rises, 0);
            rises.items[index] += side ? line->bytes : -line->bytes;
        }
    }
    uint32_t most = 0;
    for (uint32_t i = 0; i < rises.count; i++)
        most = rises.items[i] > rises.items[most] ? i : most;
    const char *function = rises.count ? gt_intern_data(&places, most) : "";
    int64_t rise = memories[1]->peak_bytes - memories[0]->peak_bytes;
    bool explains = *function && rises.items[most] > rise / 2 && rises.items[most] < 2 * rise;
    char *text = explains ? gt_strdup(gt_brief(function).text) : NULL;
    gt_intern_free(&places);
    GT_VEC_FREE(&rises);
    return text;
}

void gt_print_memory_change(FILE *out, const struct gt_diff *diff) {
    int64_t a = gt_peak_bytes(diff->a), b = gt_peak_bytes(diff->b);
    if (a == GT_UNKNOWN || b == GT_UNKNOWN)
        return;
    char *line = gt_format("%s in both", gt_show_size(a).text);
    if (a != b) {
        free(line);
        line = gt_format("%s to %s, %s %s", gt_show_size(a).text, gt_show_size(b).text,
                         b > a ? "up" : "down", gt_show_size(llabs(b - a)).text);
        char *function = b > a ? explain_rise(diff->a, diff->b) : explain_rise(diff->b, diff->a);
        if (function)
            gt_append(&line, ", mostly in %s", function);
        free(function);
    }
    fputc('\n', out);
    gt_print_wrapped(out,
                     b > a   ? GT_RED
                     : b < a ? GT_GREEN
                             : GT_PLAIN,
                     "  Peak memory: ", 4, "%s.", line);
    free(line);
}
