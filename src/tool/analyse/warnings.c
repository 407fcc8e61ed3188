// All that a reader should know before trusting a report's figures.
#include "tool/analyse/stages.h"

#include <inttypes.h>
#include <string.h>

// Clocks are calibrated no better than this.
enum { SKEW_TOLERANCE_NS = 1000 };

GT_PRINTF(3, 4)
static void warn(struct gt_report *report, enum gt_note_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    GT_PUSH(&report->warnings, (struct gt_warning){kind, gt_vformat(format, arguments)});
    va_end(arguments);
    if (kind == GT_NOTE_INCOMPLETE)
        report->is_complete = report->has_whole_counts = false;
}

static void warn_if_empty(struct gt_report *report) {
    const struct gt_trace *trace = report->trace;
    if (!report->is_empty)
        return;
    // A reader that knows the cause has said so already.
    GT_EACH (note, &trace->notes)
        if (strcasestr(gt_text_of(trace, note->text), "no GPU"))
            return;
    const char *cause = trace->exit_status != GT_UNKNOWN && trace->exit_status
                            ? "the program failed before it reached the GPU"
                            : trace->source->why_no_work;
    warn(report, GT_NOTE_INFO, "no GPU work was seen: %s", cause);
}

static char *describe_lost_records(const struct gt_report *report) {
    uint32_t causes = 0;
    GT_EACH (result, &report->processes)
        causes |= result->process->loss_causes;
    char *cause = gt_loss_causes_text(causes);
    char *text =
        gt_format("lost to %s; the totals are whole, but steps and kernels are not", cause);
    free(cause);
    return text;
}

static void warn_of_losses(struct gt_report *report) {
    char *lost_records = describe_lost_records(report);
    const struct {
        enum gt_note_kind kind;
        const char *noun, *rest;
    } wording[GT_LOSS_KIND_COUNT] = {
        [GT_LOSS_RECORDS] = {GT_NOTE_INCOMPLETE, "record", lost_records},
        [GT_LOSS_GPU_TIMES] = {GT_NOTE_NO_TIMES, "GPU time",
                               "lost, dropped by the driver or with no query slot; that work is "
                               "counted but not timed"},
        [GT_LOSS_BAD_TIMES] = {GT_NOTE_NO_TIMES, "GPU timestamp",
                               "zero, reversed or impossible; that work is counted but not timed"},
        [GT_LOSS_UNKNOWN_AMOUNT] = {GT_NOTE_NO_TIMES, "occasion",
                                    "on which the driver could not say how much it dropped"},
        [GT_LOSS_UNCOUNTED] = {GT_NOTE_INCOMPLETE, "submission",
                               "whose dispatches could not be counted; the true count is higher"},
        [GT_LOSS_SAMPLES] = {GT_NOTE_NO_TIMES, "program-counter sample", "lost"},
    };
    for (int kind = 0; kind < GT_LOSS_KIND_COUNT; kind++) {
        int64_t count = 0;
        GT_EACH (result, &report->processes)
            count = gt_sum_ns(count,
                              (int64_t)GT_MIN(result->process->losses[kind], (uint64_t)INT64_MAX));
        report->losses[kind] = count;
        if (!count)
            continue;
        report->is_complete = false;
        warn(report, wording[kind].kind, "%s %s%s %s", gt_show_count(count).text,
             wording[kind].noun, gt_plural(count), wording[kind].rest);
    }
    free(lost_records);
}

static void warn_of_ending(struct gt_report *report) {
    const struct gt_process *first = NULL;
    int64_t cut = 0, hung = 0, status = report->trace->exit_status;
    bool is_excerpt = false;
    GT_EACH (result, &report->processes) {
        if (result->process->was_cut_short && !cut++)
            first = result->process;
        hung += (int64_t)result->unfinished_waits.count;
        is_excerpt |= result->process->is_excerpt && !result->process->is_recent;
    }
    if (cut == 1 && first->pid != GT_UNKNOWN)
        warn(report, GT_NOTE_INCOMPLETE,
             "process %" PRId64 " %s: its last GPU times, and whatever it did later, are missing",
             first->pid, first->is_running ? "is still running" : "was cut short");
    else if (cut)
        warn(report, GT_NOTE_INCOMPLETE,
             "%" PRId64 " of the processes were cut short (killed, or still running): their last "
             "GPU times, and whatever they did later, are missing",
             cut);
    if (hung)
        warn(report, GT_NOTE_INFO, "%" PRId64 " wait%s for the GPU %s", hung, gt_plural(hung),
             first && first->is_running ? "had not returned yet" : "never returned");
    if (status > 128 && status < 160)
        warn(report, GT_NOTE_INFO,
             "the program ended with status %" PRId64 ", which means signal %d (%s)", status,
             (int)status - 128, strsignal((int)status - 128));
    else if (status != GT_UNKNOWN && status)
        warn(report, GT_NOTE_INFO, "the program exited with status %" PRId64, status);
    if (is_excerpt && !report->has_chosen_steps)
        warn(report, GT_NOTE_INFO,
             "this is one capture from a longer run: the totals count the run so far, and all else "
             "only the capture");
}

static void warn_of_ring(struct gt_report *report) {
    const struct gt_process *main = report->main->process;
    bool has_totals = false, has_gap = false;
    GT_EACH (result, &report->processes) {
        const struct gt_totals *earlier = result->process->earlier;
        has_totals |= earlier != NULL;
        has_gap |= earlier && earlier->run.flags & GT_TOTALS_GAP;
        if (earlier && earlier->run.process_count)
            warn(report, GT_NOTE_INFO, "%s ended process%s only totals left, and count%s as one",
                 gt_show_count((int64_t)earlier->run.process_count).text,
                 earlier->run.process_count == 1 ? " has" : "es have",
                 gt_plural(earlier->run.process_count == 1 ? 2 : 1));
    }
    if (has_totals && main->earlier && main->calls.count && !report->has_chosen_steps)
        warn(report, GT_NOTE_INFO,
             "%smedians, percentiles, step numbers, memory and any verdict cover the last %s",
             has_gap ? "" : "counts and sums cover the whole run; ",
             gt_show_duration(main->end_ns - main->start_ns).text);
    // Work that is unlike the loop's is told from start-up, or from an odd step, by all the rest.
    if (report->main->may_be_miscounted && !has_gap &&
        report->main->steps.source != GT_STEPS_MARKS && !gt_follows_marks(main) &&
        !report->has_chosen_steps)
        warn(
            report, GT_NOTE_INFO,
            "steps were found a part of the run at a time, and may be miscounted where a part held "
            "few of them, or other work; gputally_step(), or a --keep that holds the run, settles "
            "it");
}

struct timing {
    int64_t early_count, early_ns; // work that seems to start before its launch, and by how much
    int64_t missing_count;         // work whose time was due
    int64_t batched_count;         // dispatches timed only as a part of a batch or pass
    bool has_encoders;             // passes that hold such dispatches
    bool has_passes, is_sampled;
};

static void survey_call(const struct gt_process *process, size_t index, struct timing *timing) {
    const struct gt_call *call = &process->calls.items[index];
    int64_t untimed = 0;
    bool has_batch = false, has_pass = false;
    for (size_t i = call->first_work; i < gt_first_work(process, index + 1); i++) {
        const struct gt_work *work = &process->works.items[i];
        uint32_t kind = gt_site_of_work(process, work)->kind;
        if (!gt_work_is_timed(work)) {
            untimed += kind == GT_WORK_KERNEL;
            continue;
        }
        has_batch |= kind >= GT_WORK_BATCH;
        has_pass |= kind == GT_WORK_PASS;
        if ((call->flags & GT_CALL_HOST_TIMED) &&
            call->start_ns - work->start_ns > SKEW_TOLERANCE_NS) {
            timing->early_count++;
            timing->early_ns = GT_MAX(timing->early_ns, call->start_ns - work->start_ns);
        }
    }
    timing->has_passes |= has_batch;
    timing->has_encoders |= has_pass && untimed && gt_has_timed_batch(process, index);
    if (has_batch)
        timing->batched_count += untimed;
    else if (call->flags & GT_CALL_GPU_TIMED)
        timing->missing_count += untimed;
}

static bool explains_missing_times(const struct gt_report *report) {
    GT_EACH (warning, &report->warnings)
        if (warning->kind != GT_NOTE_INFO)
            return true;
    return false;
}

static bool mentions(const struct gt_report *report, const char *word) {
    GT_EACH (warning, &report->warnings)
        if (strstr(warning->text, word))
            return true;
    return false;
}

static void warn_of_missing_times(struct gt_report *report, const struct timing *timing) {
    const struct gt_process_report *main = report->main;
    bool is_explained = explains_missing_times(report);
    if (timing->batched_count || (timing->has_passes && report->kernel_ns == GT_UNKNOWN))
        warn(report, GT_NOTE_INFO,
             "time per kernel is unknown%s: only whole command buffers or passes were timed%s",
             report->kernel_ns == GT_UNKNOWN ? "" : " for some dispatches",
             timing->has_encoders && !mentions(report, "split")
                 ? "; `gputally record --split-encoders` times each kernel"
                 : "");
    if (timing->missing_count && !is_explained) {
        report->is_complete = false;
        warn(report, GT_NOTE_NO_TIMES,
             "%s dispatch%s got no GPU time, probably because the program ended without waiting "
             "for the GPU",
             gt_show_count(timing->missing_count).text, timing->missing_count == 1 ? "" : "es");
    } else if (report->busy_ns == GT_UNKNOWN && !report->shows_no_work && !is_explained &&
               !main->process->is_count_only && !main->summary.gpu_bound_ns.count) {
        warn(report, GT_NOTE_NO_TIMES, "there are no GPU times: %s",
             report->trace->source->has_probe ? "none of this work was issued while timing was on"
                                              : "the trace holds none for this work");
    }
    if (main->busy_ns == GT_UNKNOWN || main->summary.timed_count || !main->summary.count)
        return;
    const struct gt_step *step = &main->steps.items[(main->first_step + main->end_step) / 2];
    while (!step->number && step > main->steps.items)
        step--;
    if (main->steps.source == GT_STEPS_ROUNDS || main->steps.source == GT_STEPS_WORK)
        warn(report, GT_NOTE_INFO,
             "no whole steady step was timed; --capture counts rounds here, so try --capture "
             "%" PRIu32 "-%" PRIu32,
             step->first_round, step->last_round);
    else if (main->steps.source == GT_STEPS_MARKS)
        warn(report, GT_NOTE_INFO,
             "no whole steady step was timed; capture a later one, or choose a timed one with "
             "--steps");
}

static void warn_of_timing(struct gt_report *report) {
    struct timing timing = {0};
    GT_EACH (result, &report->processes) {
        for (size_t i = 0; i < result->process->calls.count; i++)
            survey_call(result->process, i, &timing);
        GT_EACH (capture, &result->process->captures)
            timing.is_sampled |= capture->is_sampled;
    }
    warn_of_missing_times(report, &timing);
    if (timing.early_count)
        warn(report, GT_NOTE_INFO,
             "clock skew: %s piece%s of work seem%s to start up to %s before the launch; durations "
             "hold, but the split of idle time is approximate",
             gt_show_count(timing.early_count).text, gt_plural(timing.early_count),
             timing.early_count == 1 ? "s" : "", gt_show_duration(timing.early_ns).text);
    if (timing.is_sampled)
        warn(report, GT_NOTE_INFO,
             "program-counter sampling disturbed these times; record without --hotspots to measure "
             "them");
}

static void warn_of_neighbours(struct gt_report *report) {
    const struct gt_trace *trace = report->trace;
    const struct gt_neighbour *busiest = trace->neighbours.items;
    int64_t busy_ns = 0;
    GT_EACH (neighbour, &trace->neighbours) {
        busy_ns = gt_sum_known(busy_ns, neighbour->busy_ns);
        if (neighbour->busy_ns > busiest->busy_ns)
            busiest = neighbour;
    }
    if (!trace->neighbours.count)
        return;
    double share = (double)busy_ns / ((double)busy_ns + (double)GT_MAX(report->busy_ns, 0));
    warn(report, GT_NOTE_INFO,
         "other programs took %s of the GPU, %s of all its work; the busiest was %s",
         gt_show_duration(busy_ns).text, gt_show_share(share).text,
         busiest->name ? gt_text_of(trace, busiest->name) : "unnamed");
}

static void warn_of_pm_windows(struct gt_report *report) {
    size_t sample_count = 0, count = 0, foreign_count = 0;
    GT_EACH (result, &report->processes) {
        sample_count += result->process->pm_samples.count;
        count += result->pm_window_count;
        foreign_count += result->foreign_window_count;
    }
    if (sample_count && !count)
        warn(report, GT_NOTE_INFO,
             "no hardware counters were sampled well within the work that is timed here; time more "
             "steps in a row, or keep more of the run");
    if (foreign_count)
        warn(report, GT_NOTE_INFO,
             "%zu of %zu windows of hardware counters are left out, since they hold work that is "
             "not this process's; counters need a GPU that it has to itself",
             foreign_count, count);
}

static void warn_of_roofline(struct gt_report *report) {
    bool is_borrowed = false, was_asked_for = false;
    GT_EACH (device, &report->main->process->devices)
        was_asked_for |= device->ceilings.bytes_per_ns > 0;
    if (was_asked_for && !report->has_evidence && !mentions(report, "hardware counters"))
        warn(report, GT_NOTE_INFO,
             "no kernel's bytes are known: they bind whole pools or images, or use addresses");
    GT_EACH (shape, &report->shapes)
        is_borrowed |= shape->roofline.basis && shape->ceilings.is_borrowed;
    if (is_borrowed)
        warn(report, GT_NOTE_INFO,
             "the ceilings are not the trace's, but this machine's for a device of that name");
}

void gt_collect_warnings(struct gt_report *report) {
    report->is_complete = report->has_whole_counts = true;
    warn_if_empty(report);
    GT_EACH (note, &report->trace->notes)
        warn(report, note->kind, "%s", gt_text_of(report->trace, note->text));
    warn_of_losses(report);
    warn_of_ending(report);
    warn_of_ring(report);
    warn_of_timing(report);
    if (report->main->steps.doubt)
        warn(report, GT_NOTE_INFO, "two readings fit: %s", report->main->steps.doubt);
    warn_of_neighbours(report);
    warn_of_pm_windows(report);
    warn_of_roofline(report);
}
