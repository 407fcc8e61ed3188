// Says what lies behind a broken limit, and what else about a run the budget did not expect.
#include "tool/base/text.h"
#include "tool/budget/check.h"
#include "tool/budget/places.h"

#include <strings.h>

// GT_LIST_COUNT where no list explains the result.
static enum gt_list list_behind(const struct gt_check_result *result) {
    const struct gt_key *key = result->limit->key;
    if (result->outcome != GT_OVER || !result->cost || key->measure == GT_MEASURE_PLACES ||
        key->measure == GT_MEASURE_MEMORY || key->measure == GT_MEASURE_BYTES)
        return GT_LIST_COUNT;
    if (key->measure == GT_MEASURE_FIXED)
        return (enum gt_list)key->which;
    return key->measure == GT_MEASURE_COUNTER && key->which >= GT_SYNCS ? GT_LIST_WAITS
                                                                        : GT_LIST_KERNELS;
}

bool gt_explains(const struct gt_explanation *explanation, const struct gt_check_result *result) {
    return list_behind(result) == explanation->list &&
           (!result->cost->kind || result->cost == explanation->cost);
}

// The broken limit on these steps whose own deltas say the most, or NULL. A limit on the fixed part
// or on the set leaves out what varies by chance.
static const struct gt_check_result *best_witness(const struct gt_check *check,
                                                  const struct gt_cost *cost, enum gt_list list) {
    static const int ranks[GT_MEASURE_FACT + 1] = {
        [GT_MEASURE_COUNTER] = 2, [GT_MEASURE_CHANGED] = 1, [GT_MEASURE_FIXED] = 3};
    const struct gt_check_result *best = NULL;
    GT_EACH (result, &check->results)
        if (result->cost == cost && list_behind(result) == list &&
            (!best || ranks[result->limit->key->measure] > ranks[best->limit->key->measure]))
            best = result;
    return best;
}

// Without a baseline, the list is of suspects only, unless it holds just one.
static void add_places(struct gt_check *check, struct gt_explanation *explanation,
                       const struct gt_entries *baseline) {
    const struct gt_deltas *deltas = &explanation->deltas;
    explanation->trace = check->evidence->trace;
    explanation->places = gt_alloc(deltas->count, sizeof *explanation->places);
    for (size_t i = 0; i < deltas->count; i++)
        explanation->places[i] = gt_places_of_delta(explanation->trace, &deltas->items[i], baseline,
                                                    explanation->list, explanation->scope);
    if (deltas->items->now < deltas->items->before || explanation->places->count != 1 ||
        (!explanation->has_baseline && deltas->count > 1))
        return;
    GT_EACH (result, &check->results)
        if (gt_explains(explanation, result) && !result->place && !result->limit->key->is_floor)
            result->place = explanation->places->items[0];
}

// Returns whether a limit on these steps is broken that the list should explain.
static bool explain(struct gt_check *check, const struct gt_cost *cost, enum gt_list list) {
    static const struct gt_entries none;
    const struct gt_check_result *result = best_witness(check, cost, list);
    if (!result)
        return false;
    const struct gt_key *key = result->limit->key;
    const struct gt_baseline *baseline = gt_baseline_of(check->budget, result->section);
    const struct gt_entries *before = baseline ? &baseline->inventory.lists[list] : &none;
    const struct gt_entries *run = &gt_inventory_behind(check->evidence, cost)->lists[list];
    struct gt_explanation explanation = {
        .cost = cost,
        .list = list,
        .scope = result->section->type == GT_SECTION_TOTAL ? GT_SCOPE_TOTAL : GT_SCOPE_STEP,
        .has_baseline = baseline && baseline->has_list[list]};
    if (key->measure == GT_MEASURE_FIXED)
        gt_fixed_part(before, run, &explanation.deltas);
    else if (key->measure == GT_MEASURE_COUNTER)
        gt_deltas_find(before, run, explanation.scope, &explanation.deltas);
    else if (explanation.has_baseline)
        gt_deltas_of_set(before, run, &explanation.deltas);
    if (!explanation.deltas.count && key->measure == GT_MEASURE_COUNTER &&
        key->which != GT_COMMITS) { // the limit was tightened by hand
        explanation.has_baseline = false;
        gt_deltas_find(&none, run, explanation.scope, &explanation.deltas);
    }
    if (explanation.deltas.count) {
        add_places(check, &explanation, explanation.has_baseline ? before : &none);
        GT_PUSH(&check->explanations, explanation);
    } else {
        GT_VEC_FREE(&explanation.deltas);
    }
    return true;
}

// A kind's changes say more than the loop's, and those more than the run's.
static void explain_list(struct gt_check *check, enum gt_list list) {
    const struct gt_costs *costs = &check->evidence->costs;
    bool in_kind = false, in_loop = false;
    GT_EACH (cost, &costs->kinds) {
        bool is_broken = explain(check, cost, list);
        in_kind |= is_broken;
        in_loop |= is_broken && cost->is_in_loop;
    }
    if (!in_loop && !explain(check, &costs->loop, list) && !in_kind)
        explain(check, &costs->total, list);
}

static void note_kernels(struct gt_check *check, const struct gt_budget_section *section,
                         const struct gt_cost *cost) {
    const struct gt_baseline *baseline = gt_baseline_of(check->budget, section);
    GT_EACH (explanation, &check->explanations)
        if (explanation->cost == cost && explanation->list == GT_LIST_KERNELS)
            return;
    if (!baseline || !baseline->has_list[GT_LIST_KERNELS] ||
        gt_doubt_about(check->evidence, GT_SCOPE_STEP))
        return;
    struct gt_deltas deltas = {0};
    gt_deltas_of_set(&baseline->inventory.lists[GT_LIST_KERNELS],
                     &gt_inventory_behind(check->evidence, cost)->lists[GT_LIST_KERNELS], &deltas);
    if (deltas.count && deltas.items[0].now)
        GT_PUSH(&check->notes,
                gt_format("%s runs other kernels than before, such as %s; to fail on that, add "
                          "changed_kernels = 0",
                          cost->kind ? cost->kind->name : "a step",
                          gt_brief(deltas.items[0].entry->name).text));
    GT_VEC_FREE(&deltas);
}

static void note_section(struct gt_check *check, const struct gt_budget_section *section) {
    const struct gt_held *held = gt_held_by(&check->coverage, section);
    if (section->name && !held->kinds.count && !gt_doubt_about(check->evidence, GT_SCOPE_STEP))
        GT_PUSH(&check->notes,
                gt_format("[step %s] was not checked: the run has no step of that kind",
                          section->name));
    GT_EACH (kind, &held->kinds) {
        const char *name = kind->cost->kind->name;
        if (kind->fit == GT_FIT_NEAREST)
            GT_PUSH(&check->notes,
                    gt_format("%s has no section of its own, so the nearest holds it: [step%s%s]",
                              name, section->name ? " " : "", section->name ? section->name : ""));
        else if (kind->fit == GT_FIT_BASELINE && section->name &&
                 strcasecmp(name, section->name) != 0)
            GT_PUSH(&check->notes, gt_format("[step %s] holds the kind that is now called %s",
                                             section->name, name));
        if (!kind->has_other_size)
            note_kernels(check, section, kind->cost);
    }
}

static bool breaks_only_total(const struct gt_check *check) {
    bool has_steps = false;
    GT_EACH (result, &check->results) {
        enum gt_section_type type = result->section->type;
        if (result->outcome == GT_OVER &&
            (type != GT_SECTION_TOTAL || result->limit->key->is_floor ||
             result->limit->key->measure != GT_MEASURE_COUNTER))
            return false;
        has_steps |= type == GT_SECTION_KINDS && result->outcome == GT_WITHIN;
    }
    return has_steps && check->outcome == GT_OVER;
}

void gt_check_explain(struct gt_check *check) {
    for (int list = 0; list < GT_LIST_COUNT; list++)
        explain_list(check, (enum gt_list)list);
    const struct gt_coverage *coverage = &check->coverage;
    const struct gt_report *report = check->evidence->report;
    if (report && report->main->summary.dropped_count)
        GT_PUSH(
            &check->notes,
            gt_format("limits on a step's times, kernels and places were checked on the last %s "
                      "steps, which the ring kept; its counters were checked on %s",
                      gt_show_count((int64_t)report->main->summary.count).text,
                      report->has_whole_counts ? "all" : "all that were counted"));
    if (breaks_only_total(check))
        GT_PUSH(&check->notes, gt_strdup("each step is within its limits; if the run's length "
                                         "follows its load, delete [total]"));
    GT_EACH (cost, &coverage->uncovered)
        GT_PUSH(&check->notes,
                gt_format("no section covers the %s step%s of %s; --update adds one",
                          gt_show_count((int64_t)(*cost)->kind->count).text,
                          gt_plural((int64_t)(*cost)->kind->count), (*cost)->kind->name));
    const struct gt_budget_section *step = gt_budget_find(check->budget, GT_SECTION_STEP);
    if (check->has_older_steps)
        GT_PUSH(&check->notes,
                gt_strdup("the run's work is just what the baseline has, but [step] was written "
                          "when it was cut into other steps; renew it with --update"));
    if (step && coverage->new_loop)
        GT_PUSH(&check->notes,
                gt_format(
                    "[step] was not checked: the most frequent loop is now another, with %s in it",
                    coverage->new_loop->kind->name));
    if (step && !gt_budget_find(check->budget, GT_SECTION_KIND_BASELINE))
        note_kernels(check, step, &check->evidence->costs.loop);
    GT_EACH (section, &check->budget->sections)
        if (section->type == GT_SECTION_KIND || section == step)
            note_section(check, section);
}
