#include "output/prose.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

// Longer lines are hard to read, however wide the terminal.
enum { WIDEST_PROSE = 120 };

void gt_print_wrapped(FILE *out, enum gt_style style, const char *lead, size_t indent,
                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *raw = gt_vformat(format, arguments), *text = gt_text_printable(raw), *rest = NULL;
    va_end(arguments);
    gt_print(out, style, "%s", lead);
    size_t width = GT_MIN(gt_terminal_width(out), (size_t)WIDEST_PROSE), used = gt_text_width(lead);
    bool is_line_start = true;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        size_t length = gt_text_width(word);
        if (!is_line_start && used + 1 + length > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            used = indent;
            is_line_start = true;
        }
        fprintf(out, "%s%s", is_line_start ? "" : " ", word);
        used += length + !is_line_start;
        is_line_start = false;
    }
    fputc('\n', out);
    free(raw);
    free(text);
}

void gt_print_warning(FILE *out, const char *subject, const char *text) {
    // Unwrapped, so that each stays one line for grep and in logs.
    gt_print(out, GT_YELLOW, "warning:");
    gt_print(out, GT_PLAIN, " %s%s", subject, text);
    fputc('\n', out);
}

void gt_append(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *more = gt_vformat(format, arguments), *old = *text;
    va_end(arguments);
    *text = gt_format("%s%s", old ? old : "", more);
    free(old);
    free(more);
}

struct gt_shown gt_show_time(double time_ns) {
    return gt_show_duration(gt_whole_ns(time_ns));
}

struct gt_shown gt_show_rate(double count) {
    if (isnan(count) || count >= 100 || fabs(count - round(count)) < 0.005 * count || count == 0)
        return gt_show_count(gt_whole_ns(count));
    struct gt_shown shown;
    snprintf(shown.text, sizeof shown.text, count < 1 ? "%.2f" : "%.1f", count);
    return shown;
}

void gt_table_add_counters(struct gt_table *table, enum gt_style style,
                           const int64_t counters[GT_COUNTER_COUNT]) {
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        gt_table_add(table, counters[counter] == GT_UNKNOWN ? GT_DIM : style, "%s",
                     gt_show_count(counters[counter]).text);
}
