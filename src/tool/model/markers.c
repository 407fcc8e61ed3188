#include "tool/model/markers.h"

#include "shared/base/pattern.h"
#include "tool/model/build.h"

// For each of the trace's texts, the name of the step that it marks; GT_NONE where it marks none.
static gt_str *find_step_names(struct gt_trace *trace, const char *marker) {
    size_t count = trace->strings.entries.count, length;
    gt_str *names = gt_alloc(count, sizeof *names);
    for (gt_str i = 0; i < count; i++) {
        const char *text = gt_text_of(trace, i);
        names[i] = gt_marker_matches(marker, text, &length)
                       ? gt_trace_text_sized(trace, text, length)
                       : GT_NONE;
    }
    return names;
}

// Of nested ranges only the outermost marks a step, as in a probe, which cannot look ahead.
static void mark_ranges(struct gt_process *process, const gt_str *names) {
    int64_t *ends_ns = gt_alloc(process->threads.count + 1, sizeof *ends_ns); // by thread
    for (size_t i = 0; i <= process->threads.count; i++)
        ends_ns[i] = INT64_MIN;
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        struct gt_mark mark = {range.start_ns, range.start_ns + range.duration_ns,
                               names[range.name]};
        int64_t *outer_end_ns = &ends_ns[GT_MIN(range.thread, process->threads.count)];
        if (mark.name == GT_NONE || gt_is_driver_range(range.kind) ||
            (mark.start_ns < *outer_end_ns && mark.end_ns <= *outer_end_ns))
            continue;
        *outer_end_ns = mark.end_ns;
        GT_PUSH(&process->marks, mark);
    }
    free(ends_ns);
}

// A label marks the call in which a run of work under it begins.
static void mark_labels(struct gt_process *process, const gt_str *names) {
    gt_str before = 0;
    GT_EACH (work, &process->works) {
        gt_str label = gt_site_of_work(process, work)->label;
        int64_t start_ns = process->calls.items[work->call].start_ns;
        if (names[label] != GT_NONE && label != before &&
            !(process->marks.count && GT_LAST(&process->marks)->start_ns == start_ns))
            GT_PUSH(&process->marks, (struct gt_mark){start_ns, GT_UNKNOWN, names[label]});
        before = label;
    }
}

static bool has_marker(const struct gt_process *process, const gt_str *names) {
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        if (names[range.name] != GT_NONE && !gt_is_driver_range(range.kind))
            return true;
    }
    GT_EACH (work, &process->works)
        if (names[gt_site_of_work(process, work)->label] != GT_NONE)
            return true;
    return false;
}

size_t gt_steps_mark(struct gt_trace *trace, const char *marker) {
    gt_str *names = find_step_names(trace, marker);
    bool is_found = false;
    GT_EACH (each, &trace->processes)
        is_found = is_found || has_marker(*each, names);
    size_t count = 0;
    for (size_t i = 0; is_found && i < trace->processes.count; i++) {
        struct gt_process *process = trace->processes.items[i];
        process->marks.count = 0;
        mark_ranges(process, names);
        if (!process->marks.count)
            mark_labels(process, names);
        count += process->marks.count;
    }
    free(names);
    return count;
}
