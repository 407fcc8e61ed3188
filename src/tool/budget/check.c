#include "tool/budget/check.h"

#include "tool/budget/bytes.h"
#include "tool/budget/memory.h"
#include "tool/budget/places.h"
#include "tool/budget/wording.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

static const char not_found[] = "no kernel has this name; correct it or remove the section";

// A result with nothing measured yet.
static struct gt_check_result result_for(const struct gt_budget_section *section,
                                         const struct gt_limit *limit) {
    return (struct gt_check_result){.section = section,
                                    .limit = limit,
                                    .measured = GT_UNKNOWN,
                                    .bound = gt_amount_bound(limit->key, &limit->amount)};
}

// Takes over `remark`.
static void push_result(struct gt_check *check, struct gt_check_result result,
                        enum gt_check_outcome outcome, char *remark) {
    const char *name = result.section->name;
    result.outcome = outcome;
    result.remark = remark;
    result.title = gt_format("%s%s%s", gt_section_names[result.section->type], name ? " " : "",
                             name ? name : "");
    check->outcome = GT_MAX(check->outcome, outcome);
    GT_PUSH(&check->results, result);
}

// Lost records may hide an excess, but they may be the whole cause of a shortfall.
static bool is_broken(const struct gt_check *check, const struct gt_check_result *result,
                      const char *doubt) {
    if (!result->limit->key->is_floor)
        return result->measured > result->bound;
    return !doubt && !check->doubts.count && result->measured < result->bound;
}

// Version 0.1.0, which wrote no [kinds], may have taken a layer for a step, or left out an odd one.
// The program that it measured must not fail now that its steps are found otherwise.
static bool has_older_steps(const struct gt_check *check) {
    const struct gt_budget_section *baseline = gt_budget_find(check->budget, GT_SECTION_BASELINE);
    const struct gt_report *report = check->evidence->report;
    return report && report->main->steps.source != GT_STEPS_MARKS && baseline &&
           !gt_budget_find(check->budget, GT_SECTION_KINDS) &&
           gt_is_cut_otherwise(&baseline->baseline.inventory, &check->evidence->costs.inventory);
}

// Takes over `place`, which says where the value was seen and may be "".
static void add_result(struct gt_check *check, struct gt_check_result result, const char *doubt,
                       char *place) {
    const struct gt_key *key = result.limit->key;
    bool is_over = is_broken(check, &result, doubt);
    if (is_over && result.section->type == GT_SECTION_STEP && key->measure == GT_MEASURE_COUNTER &&
        has_older_steps(check)) {
        check->has_older_steps = true;
        push_result(check, result, GT_SKIPPED, gt_strdup("not checked: it is for other steps"));
    } else if (is_over && (key->measure == GT_MEASURE_MEMORY || key->measure == GT_MEASURE_BYTES)) {
        char *cause =
            key->measure == GT_MEASURE_BYTES
                ? gt_explain_bytes(check->evidence, result.cost)
                : gt_explain_memory(check->evidence, result.cost, key, result.bound, &result.place);
        push_result(check, result, GT_OVER,
                    gt_format("over by %s%s",
                              gt_show_figure(key, result.measured - result.bound).text, cause));
        free(cause);
    } else if (is_over) {
        push_result(check, result, GT_OVER,
                    gt_format("%s by %s%s%s", key->is_floor ? "under" : "over",
                              gt_show_figure(key, llabs(result.measured - result.bound)).text,
                              *place ? " in " : "", place));
    } else if (doubt || check->doubts.count) {
        push_result(check, result, GT_UNPROVEN, gt_strdup(doubt ? doubt : "not proven"));
    } else {
        push_result(check, result, GT_WITHIN, gt_strdup(""));
    }
    free(place);
}

static char *describe_step(const struct gt_report *report, const struct gt_cost *cost,
                           const struct gt_count_cost *count) {
    if (!count || !count->process)
        return gt_strdup(cost->kind ? cost->kind->name : "");
    if (count->process->steps.source == GT_STEPS_RUN)
        return gt_strdup("the whole run, since nothing in it repeats");
    const struct gt_process *process = count->process->process;
    char *place = count->step || !process->earlier ? gt_format("step %zu", count->step)
                                                   : gt_strdup("a dropped step");
    if (cost->kind)
        gt_append(&place, " of %s", cost->kind->name);
    bool has_rank = process->rank != GT_UNKNOWN;
    if (report->processes.count > 1 && (has_rank || process->pid != GT_UNKNOWN))
        gt_append(&place, " %s %s %" PRId64, cost->kind ? "in" : "of",
                  has_rank ? "rank" : "process", has_rank ? process->rank : process->pid);
    return place;
}

// Why a limit says nothing about these steps, or NULL.
static const char *reason_to_skip(const struct gt_key *key, const struct gt_held_kind *held) {
    if (held->cost->is_mere_warm_up)
        return "only its warm-up ran";
    if (key->measure == GT_MEASURE_FIXED && held->cost->step_count < GT_ENOUGH_STEPS)
        return "too few steps to tell what is fixed";
    if (key->measure == GT_MEASURE_TIME && held->fit == GT_FIT_BASELINE &&
        held->cost->step_count < GT_LEAST_TIMED_STEPS)
        return "too few steps to compare their time";
    if (key == gt_key_for(GT_MEASURE_MEMORY, GT_COST_GROWTH) && held->cost->kind &&
        held->cost->step_count < GT_LEAST_TIMED_STEPS)
        return "too few steps to tell growth";
    if ((key->measure == GT_MEASURE_TIME || key->measure == GT_MEASURE_CHANGED ||
         key->measure == GT_MEASURE_BYTES || key == gt_key_for(GT_MEASURE_MEMORY, GT_COST_PEAK)) &&
        held->has_other_size)
        return "it ran at another size";
    return NULL;
}

static const char *doubt_places(const struct gt_evidence *evidence, enum gt_scope scope) {
    const char *doubt = gt_doubt_about(evidence, scope);
    if (doubt)
        return doubt;
    int64_t missing = evidence->report->counters[GT_WAIT_POINTS];
    if (missing == GT_UNKNOWN)
        return "this trace cannot tell";
    GT_EACH (wait, &evidence->costs.inventory.lists[GT_LIST_WAITS])
        missing -= wait->counts[GT_SCOPE_TOTAL];
    return missing > 0 && scope == GT_SCOPE_TOTAL
               ? "the trace has the waits of only a part of the run"
               : NULL;
}

static void add_stray_wait(struct gt_check *check, struct gt_check_result result,
                           const struct gt_stray_wait *stray) {
    char *remark = gt_describe_stray_wait(check->evidence->trace, stray, result.cost);
    result.measured = stray->is_sure ? stray->count : GT_UNKNOWN;
    result.place = stray->place;
    push_result(check, result, stray->is_sure ? GT_OVER : GT_UNPROVEN, remark);
}

// Gives a result for each place that the limit does not name, in each of these.
static void check_places(struct gt_check *check, struct gt_check_result result,
                         const struct gt_held_kind *held, size_t count) {
    const struct gt_evidence *evidence = check->evidence;
    enum gt_scope scope = result.section->type == GT_SECTION_TOTAL ? GT_SCOPE_TOTAL : GT_SCOPE_STEP;
    const char *doubt = doubt_places(evidence, scope), *skip = NULL;
    size_t earlier_count = check->results.count;
    for (size_t i = 0; i < count && !gt_doubt_about(evidence, scope); i++) {
        skip = reason_to_skip(result.limit->key, &held[i]);
        if (skip)
            continue;
        result.cost = held[i].cost;
        struct gt_stray_waits strays = {0};
        gt_find_stray_waits(evidence->trace, result.limit,
                            &gt_inventory_behind(evidence, result.cost)->lists[GT_LIST_WAITS],
                            scope, &strays);
        GT_EACH (stray, &strays)
            add_stray_wait(check, result, stray);
        GT_VEC_FREE(&strays);
    }
    result.measured = doubt || !result.cost ? GT_UNKNOWN : 0;
    if (skip && !result.cost)
        push_result(check, result, GT_SKIPPED, gt_format("not checked: %s", skip));
    else if (check->results.count == earlier_count)
        add_result(check, result, doubt, gt_strdup(""));
}

// Gives a result for each of them that breaks the limit, or else for the one that comes closest.
static void check_steps(struct gt_check *check, struct gt_check_result result,
                        const struct gt_held_kind *held, size_t count) {
    const struct gt_key *key = result.limit->key;
    if (key->measure == GT_MEASURE_PLACES) {
        check_places(check, result, held, count);
        return;
    }
    const struct gt_baseline *baseline = gt_baseline_of(check->budget, result.section);
    bool has_list =
        baseline && baseline->has_list[key->measure == GT_MEASURE_FIXED ? key->which : 0];
    size_t earlier_count = check->results.count;
    struct gt_check_result closest = result;
    const char *doubt = NULL, *skip = NULL;
    for (const struct gt_held_kind *end = held + count; held < end; held++) {
        skip = reason_to_skip(key, held);
        if (skip)
            continue;
        struct gt_measurement measurement =
            gt_measure(check->evidence, held->cost, key, has_list ? &baseline->inventory : NULL);
        result.cost = held->cost;
        result.measured = measurement.value;
        doubt = doubt ? doubt : measurement.doubt;
        if (is_broken(check, &result, measurement.doubt))
            add_result(check, result, measurement.doubt,
                       describe_step(check->evidence->report, held->cost, measurement.count));
        if (!closest.cost || (result.measured < closest.measured) == key->is_floor)
            closest = result;
    }
    if (!closest.cost)
        push_result(check, result, GT_SKIPPED, gt_format("not checked: %s", skip));
    else if (check->results.count == earlier_count)
        add_result(check, closest, doubt, gt_strdup(""));
}

static void check_loop(struct gt_check *check, struct gt_check_result result) {
    GT_VEC(struct gt_held_kind) held = {0};
    GT_PUSH(&held, (struct gt_held_kind){.cost = &check->evidence->costs.loop});
    GT_EACH (kind, &gt_held_by(&check->coverage, result.section)->kinds)
        GT_PUSH(&held, *kind);
    check_steps(check, result, held.items, held.count);
    GT_VEC_FREE(&held);
}

static bool has_dropped_kind(const struct gt_report *report, const char *name) {
    GT_EACH (process, &report->processes)
        GT_EACH (kind, &process->dropped_kinds)
            if (strcasecmp(kind->kind->name, name) == 0 || strcasecmp(kind->kind->label, name) == 0)
                return true;
    return false;
}

static void check_kinds(struct gt_check *check, struct gt_check_result result) {
    const struct gt_held *held = gt_held_by(&check->coverage, result.section);
    const char *doubt = gt_doubt_about(check->evidence, GT_SCOPE_STEP);
    if (held->kinds.count)
        check_steps(check, result, held->kinds.items, held->kinds.count);
    else if (doubt)
        add_result(check, result, doubt, gt_strdup(""));
    else if (has_dropped_kind(check->evidence->report, result.section->name))
        add_result(check, result, "the ring has dropped every step of this kind", gt_strdup(""));
    else
        push_result(check, result, GT_ABSENT, gt_strdup("the run has no step of this kind"));
}

static void check_uncovered(struct gt_check *check, struct gt_check_result result) {
    const char *doubt = gt_doubt_about(check->evidence, GT_SCOPE_STEP);
    char *names = gt_strdup("");
    GT_EACH (cost, &check->coverage.uncovered)
        gt_append(&names, "%s%s", *names ? ", " : "", (*cost)->kind->name);
    result.measured = doubt ? GT_UNKNOWN : (int64_t)check->coverage.uncovered.count;
    add_result(check, result, doubt, names);
}

// A name that fits nothing is likelier a slip than a success, unless the ceiling forbids the
// kernel. Under a floor it is the failure that was feared.
static void check_dispatches(struct gt_check *check, struct gt_check_result result) {
    const struct gt_evidence *evidence = check->evidence;
    const struct gt_key *key = result.limit->key;
    const char *doubt = gt_doubt_about(evidence, (enum gt_scope)key->which);
    if (evidence->report && evidence->report->counters[GT_DISPATCHES] == GT_UNKNOWN) {
        doubt = "this trace cannot tell";
    } else if (evidence->report) {
        size_t index = (size_t)(result.section - check->budget->sections.items);
        result.measured = check->coverage.dispatches[index][key->which];
        if (key->which == GT_SCOPE_TOTAL && !evidence->costs.names_all_kernels)
            doubt = "the trace names the kernels of only a part of the run";
        else if (!doubt && !check->coverage.held[index].has_dispatches && result.bound &&
                 !key->is_floor)
            doubt = not_found;
    }
    add_result(check, result, doubt, gt_strdup(""));
}

static char *describe_code(const struct gt_named_kernel *code) {
    const struct gt_inspected *kernel = code->kernel;
    if (!kernel->architecture)
        return gt_strdup(kernel->name);
    return gt_format("%s for sm_%u%s", kernel->name, kernel->architecture,
                     (char[]){kernel->variant, '\0'});
}

static void check_fact(struct gt_check *check, struct gt_check_result result) {
    size_t earlier_count = check->results.count;
    int64_t most = GT_UNKNOWN;
    const struct gt_named_kernel *unknown = NULL;
    const char *name = result.section->name;
    struct gt_indexes codes = gt_codes_under(&check->coverage, result.section, result.limit->key);
    bool is_found = name ? codes.count : check->evidence->codes.count;
    GT_EACH (index, &codes) {
        const struct gt_named_kernel *code = &check->evidence->codes.items[*index];
        result.measured = code->kernel->facts[result.limit->key->which];
        most = GT_MAX(most, result.measured);
        if (result.measured == GT_UNKNOWN && !unknown && !code->kernel->is_device_function)
            unknown = code;
        if (result.measured > result.bound)
            add_result(check, result, NULL, describe_code(code));
    }
    GT_VEC_FREE(&codes);
    if (check->results.count > earlier_count)
        return;
    char *doubt = NULL;
    if (unknown)
        doubt = gt_format("not known for %s; `gputally kernels` says why", unknown->short_name);
    else if (!is_found)
        doubt = gt_strdup(name ? not_found : "the evidence names no kernel");
    else if (name && most == GT_UNKNOWN)
        doubt = gt_strdup("not known for a device function");
    result.measured = most;
    add_result(check, result, doubt, gt_strdup(""));
    free(doubt);
}

static void check_limit(struct gt_check *check, struct gt_check_result result) {
    const struct gt_costs *costs = &check->evidence->costs;
    enum gt_section_type type = result.section->type;
    if (type == GT_SECTION_STEP && check->coverage.new_loop)
        push_result(check, result, GT_ABSENT, gt_strdup("another loop is the most frequent"));
    else if (type == GT_SECTION_STEP)
        check_loop(check, result);
    else if (type == GT_SECTION_TOTAL)
        check_steps(check, result, &(struct gt_held_kind){.cost = &costs->total}, 1);
    else if (type == GT_SECTION_KIND)
        check_kinds(check, result);
    else if (type == GT_SECTION_KINDS)
        check_uncovered(check, result);
    else if (result.limit->key->measure == GT_MEASURE_DISPATCHES)
        check_dispatches(check, result);
    else
        check_fact(check, result);
}

void gt_check_run(const struct gt_budget *budget, const struct gt_evidence *evidence,
                  struct gt_check *check) {
    *check = (struct gt_check){.budget = budget, .evidence = evidence};
    gt_coverage_find(budget, evidence, &check->coverage);
    GT_EACH (doubt, &evidence->doubts)
        GT_PUSH(&check->doubts, *doubt);
    GT_EACH (section, &budget->sections)
        GT_EACH (limit, &section->limits)
            check_limit(check, result_for(section, limit));
    if (check->outcome < GT_WITHIN)
        GT_PUSH(&check->doubts, check->results.count
                                    ? "nothing in the budget applies to this run"
                                    : "the budget has no ceilings; write them with --update");
    check->outcome = GT_MAX(check->outcome, check->doubts.count ? GT_UNPROVEN : GT_WITHIN);
    gt_check_explain(check);
}

void gt_check_free(struct gt_check *check) {
    GT_EACH (result, &check->results) {
        free(result->title);
        free(result->remark);
    }
    GT_EACH (explanation, &check->explanations) {
        for (size_t i = 0; i < explanation->deltas.count; i++)
            GT_VEC_FREE(&explanation->places[i]);
        free(explanation->places);
        GT_VEC_FREE(&explanation->deltas);
    }
    GT_EACH (note, &check->notes)
        free(*note);
    GT_VEC_FREE(&check->results);
    GT_VEC_FREE(&check->doubts);
    GT_VEC_FREE(&check->notes);
    GT_VEC_FREE(&check->explanations);
    gt_coverage_free(&check->coverage);
}
