// Puts a diff into words.
#include "tool/analyse/diff/stages.h"

#include <math.h>
#include <stdio.h>

// A smaller change is not worth a mention, and a larger one reads better as a factor.
static const double LEAST_CHANGE = 0.03, LEAST_FACTOR = 1.5;
static const double NOTABLE_SHARE = 0.05;

static double factor_of(double speedup) {
    return fmax(speedup, 1 / speedup);
}

// "23% slower", "1.95x faster"
struct gt_shown gt_show_speed(double speedup) {
    struct gt_shown shown;
    double factor = factor_of(speedup);
    const char *word = speedup > 1 ? "faster" : "slower";
    if (factor >= LEAST_FACTOR)
        snprintf(shown.text, sizeof shown.text, "%.*fx %s", factor < 100 ? 2 : 0, factor, word);
    else
        snprintf(shown.text, sizeof shown.text, "%.*f%% %s", factor < 1.01, 100 * (factor - 1),
                 word);
    return shown;
}

static void add_claim(struct gt_diff *diff) {
    size_t a = diff->run_counts[GT_A], b = diff->run_counts[GT_B];
    gt_append(&diff->summary, "B is %s, from ", gt_show_speed(diff->time.speedup).text);
    if (a != b)
        gt_append(&diff->summary, "%zu run%s of A and %zu of B", a, gt_plural((int64_t)a), b);
    else if (a > 1)
        gt_append(&diff->summary, "%zu runs each", a);
    else
        gt_append(&diff->summary, "one run each");
}

// A change that does not count is still stated, with the reason, unless it is both small and noise.
static void add_doubt(const struct gt_comparison *comparison, struct gt_diff *diff) {
    const struct gt_time_change *time = &diff->time;
    double change = factor_of(time->speedup) - 1;
    double fast_speedup = time->sides[GT_A].fast_ns / time->sides[GT_B].fast_ns;
    bool is_noise = (time->speedup_low <= 1 && time->speedup_high >= 1) ||
                    log(fast_speedup) / log(time->speedup) < 0.5;
    if (change < LEAST_CHANGE || (is_noise && change <= time->threshold))
        return;
    gt_append(&diff->summary, " ");
    add_claim(diff);
    if (change <= time->threshold && !isnan(comparison->threshold))
        gt_append(&diff->summary, ", which is within --threshold.");
    else if (time->has_run_spread)
        gt_append(&diff->summary, ", but the runs vary too much to tell.");
    else if (change > time->threshold)
        gt_append(&diff->summary, ", but the steps vary too much to tell.");
    else
        gt_append(&diff->summary, ", but two runs of one program can differ by that much.");
}

static void add_time(const struct gt_comparison *comparison, struct gt_diff *diff) {
    const struct gt_time_change *time = &diff->time;
    struct gt_shown from = gt_show_duration(gt_whole_ns(time->sides[GT_A].median_ns));
    struct gt_shown to = gt_show_duration(gt_whole_ns(time->sides[GT_B].median_ns));
    const char *unit =
        diff->a->main->steps.source == GT_STEPS_RUN && diff->b->main->steps.source == GT_STEPS_RUN
            ? "for the run"
        : diff->kinds.count > 1 || diff->mix.has_changed ? "a step at the same mix"
                                                         : "a step";
    if (time->outcome == GT_OUTCOME_SAME) {
        gt_append(&diff->summary, "No significant change in time: %s %s, then %s.", from.text, unit,
                  to.text);
        add_doubt(comparison, diff);
    } else {
        add_claim(diff);
        gt_append(&diff->summary, ": %s %s, %s from %s.", to.text, unit,
                  time->outcome == GT_OUTCOME_FASTER ? "down" : "up", from.text);
    }
}

static double moved_ns(const struct gt_kind_change *kind) {
    return kind->weight * fabs(kind->time.sides[GT_B].median_ns - kind->time.sides[GT_A].median_ns);
}

static void add_changed_kinds(struct gt_diff *diff, enum gt_outcome outcome) {
    const struct gt_kind_change *most = NULL;
    size_t count = 0;
    GT_EACH (kind, &diff->kinds) {
        count += kind->time.outcome == outcome;
        if (kind->time.outcome == outcome && (!most || moved_ns(kind) > moved_ns(most)))
            most = kind;
    }
    if (!most)
        return;
    gt_append(&diff->summary, " Steps of %.60s are %s", most->name,
              gt_show_speed(most->time.speedup).text);
    if (count > 1)
        gt_append(&diff->summary, ", and %zu other kind%s %s too", count - 1,
                  count > 2 ? "s are" : " is", gt_outcome_name(outcome));
    gt_append(&diff->summary, ".");
}

static void add_left_out(struct gt_diff *diff) {
    double shares[GT_SIDE_COUNT] = {0};
    GT_EACH (kind, &diff->kinds)
        GT_EACH_SIDE (side)
            if (kind->exclusion && kind->exclusion != GT_WARM_UP_ONLY)
                shares[side] += fmax(kind->sides[side].time_share, 0);
    if (fmax(shares[GT_A], shares[GT_B]) < NOTABLE_SHARE)
        return;
    gt_append(&diff->summary, " Kinds that cannot be compared take");
    GT_EACH_SIDE (side)
        if (shares[side] > 0)
            gt_append(&diff->summary, "%s %.0f%% of %c's time",
                      side == GT_B && shares[GT_A] > 0 ? " and" : "", 100 * shares[side],
                      "AB"[side]);
    gt_append(&diff->summary, ".");
}

static bool has_wall_times(const struct gt_diff *diff, int side) {
    GT_EACH (kind, &diff->kinds)
        if (kind->exclusion != GT_ONE_SIDE_ONLY && kind->time.sides[side].median_ns > 0)
            return true;
    return false;
}

bool gt_has_all_same_counts(const struct gt_diff *diff) {
    GT_EACH (kind, &diff->kinds)
        if (!kind->exclusion && !gt_has_same_counts(kind))
            return false;
    return true;
}

void gt_sum_up_diff(const struct gt_comparison *comparison, struct gt_diff *diff) {
    if (diff->a->is_empty || diff->b->is_empty) {
        diff->summary = gt_format("%s no GPU work, so there is nothing to compare.",
                                  !diff->a->is_empty   ? "B holds"
                                  : !diff->b->is_empty ? "A holds"
                                                       : "Both traces hold");
        return;
    }
    if (!diff->a->main->steps.count != !diff->b->main->steps.count) {
        diff->summary = gt_format("%s has no steps, so there is nothing to compare.",
                                  diff->a->main->steps.count ? "B" : "A");
        return;
    }
    if (!diff->time.outcome) {
        bool has_a = has_wall_times(diff, GT_A), has_b = has_wall_times(diff, GT_B);
        diff->summary = gt_format("Time per step is unknown in %s, so only the counts compare.",
                                  has_a == has_b ? "both traces"
                                  : has_a        ? "B"
                                                 : "A");
        return;
    }
    add_time(comparison, diff);
    if (diff->kinds.count > 1) {
        add_changed_kinds(diff, GT_OUTCOME_SLOWER);
        add_changed_kinds(diff, GT_OUTCOME_FASTER);
    }
    if (diff->time.outcome == GT_OUTCOME_SAME && !gt_has_all_same_counts(diff))
        gt_append(&diff->summary, " The counters did change.");
    if (diff->mix.has_changed && factor_of(diff->mix.speedup) >= 1 + LEAST_CHANGE)
        gt_append(&diff->summary, " The mix changed, which by itself makes B's average step %s.",
                  gt_show_speed(diff->mix.speedup).text);
    else if (diff->mix.has_changed)
        gt_append(&diff->summary, " The mix changed.");
    add_left_out(diff);
    GT_EACH (kind, &diff->kinds) {
        if (!kind->exclusion && gt_pair_of(comparison, diff, kind)->has_other_sizes) {
            gt_append(&diff->summary, " The sides have no size of step in common.");
            break;
        }
    }
}
