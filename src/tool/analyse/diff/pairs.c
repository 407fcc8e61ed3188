// Gathers each kind from all the runs that have it: first within a side, and then across the two.
#include "tool/analyse/diff/stages.h"

#include <errno.h>
#include <string.h>

// Matches the pairs from `first` on, by their `side`'s signatures, and returns a pair's index, less
// `first`, for each of `signatures`.
static uint32_t *match_with_pairs(const struct gt_comparison *comparison, size_t first, size_t end,
                                  int side, const struct gt_kind_signature *signatures,
                                  size_t count) {
    struct gt_kind_signature *known = gt_alloc(end - first, sizeof *known);
    uint32_t *matches = gt_alloc(count, sizeof *matches);
    for (size_t i = first; i < end; i++)
        known[i - first] = comparison->pairs.items[i].signatures[side];
    gt_match_kinds(signatures, count, known, end - first, matches);
    free(known);
    return matches;
}

// One program's `decode` is of whichever batch size its run had.
static bool is_other_batch(const struct gt_pair *pair, int side,
                           const struct gt_kind_signature *signature) {
    return !gt_is_prefill(pair) &&
           !gt_is_same_size(gt_compare_kinds(&pair->signatures[side], signature).size_gap);
}

// The pairs of the run's side begin at `first`.
static void add_run(struct gt_comparison *comparison, const struct gt_compared_run *run,
                    size_t first) {
    const struct gt_report *report = run->report;
    const struct gt_kind_report *kinds[GT_KIND_LIMIT];
    struct gt_kind_signature signatures[GT_KIND_LIMIT] = {0};
    size_t count = 0;
    bool is_matched = gt_kinds_in_focus(&report->main->steps) == 1; // as it was chosen
    GT_EACH (kind, &report->main->kinds) {
        if (report->focus && !kind->kind->is_in_focus)
            continue;
        kinds[count] = kind;
        signatures[count] = gt_signature_of_kind(report, report->main, kind);
        if (is_matched)
            signatures[count].name = "";
        count++;
    }
    uint32_t *matches =
        match_with_pairs(comparison, first, comparison->pairs.count, run->side, signatures, count);
    GT_RESERVE(&comparison->pairs, count);
    for (size_t i = 0; i < count; i++) {
        if (matches[i] != GT_NONE && !is_matched &&
            is_other_batch(&comparison->pairs.items[first + matches[i]], run->side, &signatures[i]))
            matches[i] = GT_NONE;
        size_t place = matches[i] == GT_NONE ? comparison->pairs.count : first + matches[i];
        if (matches[i] == GT_NONE) {
            GT_PUSH(&comparison->pairs, (struct gt_pair){0});
            comparison->pairs.items[place].signatures[run->side] = signatures[i];
        } else {
            GT_VEC_FREE(&signatures[i].kernels);
        }
        GT_PUSH(&comparison->pairs.items[place].members[run->side],
                (struct gt_member){run, kinds[i]});
    }
    free(matches);
}

static size_t most_frequent(const struct gt_pair *pairs, size_t count, int side) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (pairs[i].signatures[side].step_count > pairs[best].signatures[side].step_count)
            best = i;
    return best;
}

// Moves each of B's pairs, which follow A's, into its match.
static void join_sides(struct gt_comparison *comparison, size_t a_count) {
    size_t b_count = comparison->pairs.count - a_count, matched_count = 0;
    if (!a_count || !b_count)
        return;
    struct gt_pair *pairs = comparison->pairs.items, *b_pairs = pairs + a_count;
    struct gt_kind_signature *signatures = gt_alloc(b_count, sizeof *signatures);
    for (size_t i = 0; i < b_count; i++)
        signatures[i] = b_pairs[i].signatures[GT_B];
    uint32_t *matches = match_with_pairs(comparison, 0, a_count, GT_A, signatures, b_count);
    for (size_t i = 0; i < b_count; i++)
        matched_count += matches[i] != GT_NONE;
    // The user asked for these runs to be compared, so their main loops are, however unlike.
    if (!matched_count)
        matches[most_frequent(b_pairs, b_count, GT_B)] =
            (uint32_t)most_frequent(pairs, a_count, GT_A);
    comparison->pairs.count = a_count;
    for (size_t i = 0; i < b_count; i++) {
        if (matches[i] == GT_NONE) {
            pairs[comparison->pairs.count++] = b_pairs[i];
        } else {
            pairs[matches[i]].members[GT_B] = b_pairs[i].members[GT_B];
            pairs[matches[i]].signatures[GT_B] = signatures[i];
        }
    }
    free(matches);
    free(signatures);
}

void gt_pair_kinds(struct gt_comparison *comparison, struct gt_runs a, struct gt_runs b) {
    for (size_t i = 0; i < a.count + b.count; i++)
        GT_PUSH(&comparison->runs,
                (struct gt_compared_run){.report = i < a.count ? a.items[i] : b.items[i - a.count],
                                         .side = i < a.count ? GT_A : GT_B});
    size_t a_count = 0;
    GT_EACH (run, &comparison->runs) {
        add_run(comparison, run, run->side == GT_A ? 0 : a_count);
        a_count = run->side == GT_A ? comparison->pairs.count : a_count;
    }
    join_sides(comparison, a_count);
}

const struct gt_pair *gt_pair_of(const struct gt_comparison *comparison, const struct gt_diff *diff,
                                 const struct gt_kind_change *kind) {
    return &comparison->pairs.items[kind - diff->kinds.items];
}

void gt_comparison_free(struct gt_comparison *comparison) {
    GT_EACH (pair, &comparison->pairs) {
        GT_EACH_SIDE (side) {
            GT_EACH (stratum, &pair->strata) {
                GT_EACH (cell, &stratum->cells[side]) {
                    GT_VEC_FREE(&cell->kernels);
                    GT_VEC_FREE(&cell->code);
                    free((void *)cell->steps);
                }
                GT_VEC_FREE(&stratum->cells[side]);
            }
            GT_VEC_FREE(&pair->members[side]);
            GT_VEC_FREE(&pair->signatures[side].kernels);
        }
        GT_VEC_FREE(&pair->strata);
    }
    GT_EACH (run, &comparison->runs)
        free(run->sites);
    GT_VEC_FREE(&comparison->runs);
    GT_VEC_FREE(&comparison->kernels);
    GT_VEC_FREE(&comparison->code);
    GT_VEC_FREE(&comparison->pairs);
}

// An exact name in A, then one in B, then the only pair with a name that holds it.
static const struct gt_pair *pair_called(const struct gt_comparison *comparison, const char *name) {
    const struct gt_pair *found = NULL;
    bool is_ambiguous = false;
    GT_EACH_SIDE (side) {
        GT_EACH (pair, &comparison->pairs) {
            const char *own = pair->signatures[side].name;
            if (own && strcmp(own, name) == 0)
                return pair;
            if (own && strcasestr(own, name)) {
                is_ambiguous |= found && found != pair;
                found = pair;
            }
        }
    }
    return is_ambiguous ? NULL : found;
}

static int refuse_kind(const struct gt_comparison *comparison, const struct gt_pair *found,
                       const char *name, struct gt_error *error) {
    char *choices = NULL;
    GT_EACH (pair, &comparison->pairs)
        if (pair->members[GT_A].count && pair->members[GT_B].count)
            gt_append(&choices, "%s '%.60s'", choices ? "," : "; choose from",
                      pair->signatures[GT_A].name);
    int status = found
                     ? gt_fail(error, EINVAL, "only %s has the kind '%s'%s",
                               found->members[GT_A].count ? "A" : "B", name, choices ? choices : "")
                     : gt_fail(error, EINVAL, "no one kind of step is called '%s'%s", name,
                               choices ? choices : "");
    free(choices);
    return status;
}

int gt_diff_find_kind(struct gt_runs a, struct gt_runs b, const char *name,
                      const struct gt_kind **kinds, struct gt_error *error) {
    struct gt_comparison comparison = {0};
    gt_pair_kinds(&comparison, a, b);
    const struct gt_pair *pair = pair_called(&comparison, name);
    int status = 0;
    for (size_t i = 0; i < a.count + b.count; i++)
        kinds[i] = NULL;
    if (pair && pair->members[GT_A].count && pair->members[GT_B].count) {
        GT_EACH_SIDE (side)
            GT_EACH (member, &pair->members[side])
                kinds[member->run - comparison.runs.items] = member->kind->kind;
    } else {
        status = refuse_kind(&comparison, pair, name, error);
    }
    gt_comparison_free(&comparison);
    return status;
}
