// Says where a comparison may not be fair.
#include "tool/analyse/diff/stages.h"

#include <math.h>
#include <string.h>

static const double NOTABLE_JITTER = 0.15;

static void warn(struct gt_diff *diff, const char *text) {
    GT_PUSH(&diff->warnings, gt_strdup(text));
}

static const char *device_name(const struct gt_report *report) {
    const struct gt_process *process = report->main->process;
    return process->devices.count ? gt_text_of(report->trace, process->devices.items->name) : "";
}

static void check_runs(const struct gt_comparison *comparison, struct gt_diff *diff) {
    const struct gt_report *a = diff->a;
    bool has_other_steps = false, has_other_profiler = false, has_other_gpu = false;
    size_t counts[GT_SIDE_COUNT] = {0};
    GT_EACH (run, &comparison->runs) {
        const struct gt_report *b = run->report;
        // The run that stands for each side has its own warnings shown.
        if (counts[run->side]++ != diff->places[run->side] && (b->is_empty || !b->is_complete))
            GT_PUSH(&diff->warnings,
                    gt_format("run %zu of %c %s", counts[run->side], "AB"[run->side],
                              b -> is_empty ? "holds no GPU work, and is left out"
                                            : "is incomplete; `report` on it says what was lost"));
        if (a->is_empty || b->is_empty)
            continue;
        has_other_steps |=
            (a->main->steps.source == GT_STEPS_RUN) != (b->main->steps.source == GT_STEPS_RUN);
        has_other_profiler |= !a->main->summary.timed_count != !b->main->summary.timed_count ||
                              a->trace->source != b->trace->source;
        has_other_gpu |=
            *device_name(a) && *device_name(b) && strcmp(device_name(a), device_name(b)) != 0;
    }
    if (has_other_steps)
        warn(diff, "one run has steps and the other has none, so a step is compared with a whole "
                   "run; mark the steps in both");
    if (has_other_profiler)
        warn(diff, "the runs were not profiled alike, and a profiler's own cost is part of their "
                   "times");
    if (has_other_gpu)
        warn(diff, "the runs used different GPUs");
}

// A change to a program seldom moves nearly all of its kernels' time one way.
static bool has_all_kernels_moved(const struct gt_diff *diff) {
    double all_ns = 0, moved = 0;
    size_t count = 0;
    GT_EACH (change, &diff->kernels) {
        all_ns += (double)GT_MAX(change->a_ns, 0);
        moved += change->outcome == diff->time.outcome ? (double)change->a_ns : 0;
        count += change->outcome == diff->time.outcome;
    }
    return count > 2 && moved >= 0.9 * all_ns;
}

// Equal counters can hide a kernel that was replaced, or that has more to do.
static bool has_other_work(const struct gt_comparison *comparison, const struct gt_diff *diff) {
    GT_EACH (kind, &diff->kinds) {
        if (kind->exclusion)
            continue;
        // Bytes by one kind of evidence say nothing of those by another.
        bool has_like_bytes = kind->sides[GT_A].kind->summary.floor.basis ==
                              kind->sides[GT_B].kind->summary.floor.basis;
        if (gt_pair_of(comparison, diff, kind)->has_other_sizes ||
            (has_like_bytes &&
             gt_bytes_differ(gt_kind_bytes(kind, GT_A), gt_kind_bytes(kind, GT_B))))
            return true;
        GT_EACH (change, &kind->kernels)
            if (fabs(change->a_count - change->b_count) >= 0.5 ||
                (has_like_bytes && gt_bytes_differ(change->bytes[GT_A], change->bytes[GT_B])))
                return true;
    }
    return false;
}

static void check_kind(const struct gt_pair *pair, const struct gt_kind_change *kind,
                       struct gt_diff *diff) {
    if (kind->exclusion)
        return;
    if (pair->has_other_sizes) {
        char *text = gt_format("%.60s has other grids in B", kind->name);
        if (!isnan(kind->size_ratio))
            gt_append(&text, " (%.3g times the blocks)", kind->size_ratio);
        gt_append(&text, ", so its steps may do another amount of work");
        GT_PUSH(&diff->warnings, text);
    }
    if (!pair->has_grids && kind->time.outcome > GT_OUTCOME_SAME && gt_is_prefill(pair))
        GT_PUSH(
            &diff->warnings,
            gt_format(
                "%.60s has no grids to compare, so other lengths of prompt may explain its change",
                kind->name));
}

// The share of a kind's dispatches that `whole` runs only on the other side.
static double share_moved_into(const struct gt_kind_signature *part, int side,
                               const struct gt_kind_change *whole) {
    struct gt_kind_signature gained = {0};
    GT_EACH (change, &whole->kernels)
        if (change->outcome == (side == GT_A ? GT_OUTCOME_ADDED : GT_OUTCOME_REMOVED))
            GT_PUSH(&gained.kernels,
                    (struct gt_kernel_use){(change->a ? change->a : change->b)->name,
                                           change->a_count + change->b_count, NAN});
    double part_count = 0, gained_count = 0;
    GT_EACH (use, &part->kernels)
        part_count += use->count;
    GT_EACH (use, &gained.kernels)
        gained_count += use->count;
    double shared = gt_compare_kinds(part, &gained).kernels * fmax(part_count, gained_count);
    GT_VEC_FREE(&gained.kernels);
    return shared / part_count;
}

// Drafts are steps of their own where their number varies, and part of one where it does not.
static void check_bounds(const struct gt_pair *pair, const struct gt_kind_change *kind,
                         struct gt_diff *diff) {
    int side = kind->sides[GT_A].kind ? GT_A : GT_B;
    GT_EACH (other, &diff->kinds) {
        if (kind->exclusion != GT_ONE_SIDE_ONLY || other->exclusion ||
            !(share_moved_into(&pair->signatures[side], side, other) >= 0.7))
            continue;
        GT_PUSH(&diff->warnings,
                gt_format("what is %.60s in %c seems to be part of %.60s in %c, so the steps have "
                          "other bounds; mark the steps in both",
                          kind->name, "AB"[side], other -> name, "AB"[!side]));
        return;
    }
}

// The median is blind to a stall in every tenth step.
static void check_tail(struct gt_diff *diff) {
    const struct gt_step_time *a = &diff->time.sides[GT_A], *b = &diff->time.sides[GT_B];
    double speedup = a->mean_ns / b->mean_ns;
    if (diff->time.outcome && fabs(log(speedup / diff->time.speedup)) > log(1.2))
        GT_PUSH(&diff->warnings,
                gt_format("by the mean step B is %s, since %c loses more time to slow steps; "
                          "`report` on it names their causes",
                          gt_show_speed(speedup).text, speedup < diff->time.speedup ? 'B' : 'A'));
}

void gt_warn_of_unfairness(const struct gt_comparison *comparison, struct gt_diff *diff) {
    if (!diff->is_related && diff->kernels.count && diff->a->main->steps.count &&
        diff->b->main->steps.count)
        warn(diff, "the runs have no kernel in common: either every one was replaced, or these "
                   "are unrelated programs");
    check_runs(comparison, diff);
    GT_EACH (kind, &diff->kinds) {
        check_kind(gt_pair_of(comparison, diff, kind), kind, diff);
        check_bounds(gt_pair_of(comparison, diff, kind), kind, diff);
    }
    check_tail(diff);
    if (diff->time.outcome <= GT_OUTCOME_SAME || diff->time.has_run_spread ||
        !gt_has_all_same_counts(diff) || has_other_work(comparison, diff))
        return;
    if (comparison->jitter > NOTABLE_JITTER)
        GT_PUSH(&diff->warnings,
                gt_format("the counters are equal and every hot kernel takes %.0f%% or more over "
                          "its best time, so other load on the device may explain the change",
                          100 * comparison->jitter));
    else if (has_all_kernels_moved(diff))
        warn(diff, "the counters are equal and nearly every kernel moved the same way, so clocks "
                   "or other load on the device may explain the change");
}
