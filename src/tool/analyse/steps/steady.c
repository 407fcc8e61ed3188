// Tells whole steps from warm-up and from those that were cut short, and numbers them. A step that
// is merely odd stays steady, since a budget is there to catch it.
#include "tool/analyse/steps/stages.h"

#include "shared/base/hash.h"
#include "tool/base/map.h"

enum { SIGNATURE_LIMIT = 1 << 14, WARM_UP_LIMIT = 3, SLOW_FACTOR = 3, LEAST_LOADING_NS = 5000000 };

// The steps of one kind, or those of the whole loop.
struct series {
    struct gt_finder *finder;
    GT_VEC(struct gt_step *) steps;
    uint32_t usual;     // the commonest signature
    size_t usual_count; // how many steps have it
    uint32_t usual_size;
    bool varies; // most steps' counts differ from those of the one before
};

static uint32_t size_of(const struct series *series, const struct gt_step *step) {
    const struct gt_sequence *sequence = &series->finder->sequence;
    return gt_dispatches_in(sequence, gt_span_of_step(sequence, step));
}

// Equal for steps with as many items, calls and wait points.
static uint32_t signature_of(const struct series *series, size_t index) {
    const struct gt_step *step = series->steps.items[index];
    uint64_t size = gt_span_length(gt_span_of_step(&series->finder->sequence, step));
    uint64_t hash = gt_hash_u64(size << 32 | (step->end_call - step->first_call));
    return (uint32_t)gt_hash_u64(hash + step->end_wait - step->first_wait);
}

static void find_usual(struct series *series) {
    struct gt_map counts = {0};
    size_t usual = 0, changes = 0;
    uint32_t previous = 0;
    for (size_t i = 0; i < series->steps.count; i++) {
        uint32_t signature = signature_of(series, i);
        changes += i > WARM_UP_LIMIT && signature != previous;
        previous = signature;
        uint64_t *count = counts.count < SIGNATURE_LIMIT ? gt_map_at(&counts, signature)
                                                         : gt_map_find(&counts, signature);
        if (count && ++*count >= series->usual_count) {
            series->usual_count = *count;
            usual = i;
        }
    }
    gt_map_free(&counts);
    series->varies = 2 * changes > series->steps.count;
    usual = series->usual_count > 1 ? usual : series->steps.count / 2;
    series->usual = signature_of(series, usual);
    series->usual_size = size_of(series, series->steps.items[usual]);
}

static bool is_warm_up(const struct series *series, size_t index, bool opens_run) {
    struct gt_step *const *step = series->steps.items + index;
    size_t left = series->steps.count - index;
    // The first step pays for loading and compiling. Beside steps with no GPU times, it may
    // instead be slow because it is the one that was timed.
    // One slow step must not hide another, so a long series is judged by those after any warm-up.
    struct gt_step *const *next =
        series->steps.count > 4 * WARM_UP_LIMIT ? series->steps.items + WARM_UP_LIMIT : step + 1;
    if (left > 3 && next[0]->wall_ns > 0 && step[0]->is_timed == next[0]->is_timed &&
        step[0]->wall_ns / SLOW_FACTOR >
            GT_MAX(next[0]->wall_ns, GT_MAX(next[1]->wall_ns, next[2]->wall_ns)))
        return true;
    uint32_t signature = signature_of(series, index);
    if (!opens_run || signature == series->usual ||
        (left > 2 && signature == signature_of(series, index + 1) &&
         signature == signature_of(series, index + 2)))
        return false;
    return (series->usual_count > 1 && !series->varies) ||
           2 * size_of(series, step[0]) >= 3 * series->usual_size;
}

// With too few steps to compare it with, a first one shows its loading by its pauses.
static bool is_loading(const struct series *series, const struct gt_step *step) {
    int64_t loading_ns;
    gt_loading_end_ns(&series->finder->sequence, step, step->end_call, LEAST_LOADING_NS,
                      &loading_ns);
    return step->wall_ns > 0 && 2 * loading_ns > step->wall_ns;
}

static void set_warm_up_apart(const struct series *series, bool is_loop) {
    struct gt_step *const *steps = series->steps.items;
    if ((!is_loop || series->steps.count == 2 || series->steps.count == 3) &&
        is_loading(series, steps[0]))
        steps[0]->is_whole = false;
    bool opens_run = is_loop || steps[0] == series->finder->steps->items;
    for (size_t i = 0; i < WARM_UP_LIMIT && 2 * i + 1 < series->steps.count; i++) {
        if (steps[i]->is_whole && !is_warm_up(series, i, opens_run))
            break;
        steps[i]->is_whole = false;
    }
}

// A last step that nothing ends may hold teardown, or only what was done before a kill.
static void set_ending_apart(const struct series *series) {
    const struct gt_process *process = series->finder->sequence.process;
    const struct gt_steps *all = series->finder->steps;
    struct gt_step *step = GT_LAST(all);
    size_t last = series->steps.count - 1;
    bool is_open = all->source == GT_STEPS_MARKS && all->count == process->marks.count &&
                   GT_LAST(&process->marks)->end_ns == GT_UNKNOWN;
    bool is_cut = process->was_cut_short && step->end_call == process->calls.count;
    if ((is_open || is_cut) && series->usual_count > 1 && series->steps.items[last] == step &&
        signature_of(series, last) != series->usual &&
        signature_of(series, last) != signature_of(series, last - 1) &&
        (is_cut || size_of(series, step) != series->usual_size))
        step->is_whole = false;
    for (size_t i = step->first_wait; all->count > 1 && i < step->end_wait; i++)
        if (process->waits.items[i].flags & GT_WAIT_UNFINISHED)
            step->is_whole = false;
}

// With a commit of nothing and a sync, which is how MLX drains a queue.
static bool ends_in_drain(const struct gt_process *process, const struct gt_step *step) {
    if (step->end_wait == step->first_wait || step->end_call == step->first_call ||
        !(process->waits.items[step->end_wait - 1].flags & GT_WAIT_SYNC))
        return false;
    uint32_t last = step->end_call - 1;
    for (size_t i = gt_first_work(process, last); i < gt_first_work(process, last + 1); i++)
        if (gt_site_of_work(process, &process->works.items[i])->kind != GT_WORK_BATCH)
            return false;
    return gt_site_of_call(process, &process->calls.items[last])->kind == GT_CALL_COMMIT;
}

// mlx-lm never reads the last token that it issues. Where the GPU keeps up, that step has no wait
// of its own, and so takes the drain that follows the loop.
static void set_drains_apart(const struct gt_finder *finder) {
    const struct gt_process *process = finder->sequence.process;
    const struct gt_steps *steps = finder->steps;
    for (struct gt_step *step = steps->items + 1; step < steps->items + steps->count; step++)
        if (step[-1].kind == step->kind && step[-1].end_wait > step[-1].first_wait &&
            (step == GT_LAST(steps) || !finder->kinds[step[1].kind].is_in_loop) &&
            ends_in_drain(process, step) && !ends_in_drain(process, step - 1))
            step->is_whole = false;
}

// `kind` is GT_NONE for the loop.
static void find_whole(struct gt_finder *finder, uint32_t kind) {
    struct series series = {.finder = finder};
    GT_EACH (step, finder->steps)
        if (kind == GT_NONE ? finder->kinds[step->kind].is_in_loop : step->kind == kind)
            GT_PUSH(&series.steps, step);
    if (series.steps.count) {
        find_usual(&series);
        const struct gt_process *process = finder->sequence.process;
        if (!process->earlier || !gt_resumes_steps(process))
            set_warm_up_apart(&series, kind == GT_NONE);
        set_ending_apart(&series);
    }
    GT_VEC_FREE(&series.steps);
}

// Warm-up that shares a round with the set-up, or does much other work, gets no number.
static bool has_rounds_of(struct gt_sequence *sequence, const struct gt_step *step,
                          struct gt_span example) {
    struct gt_span span = gt_span_of_step(sequence, step);
    return !gt_hash_of_waits(sequence, example) ||
           (gt_hash_of_waits(sequence, span) == gt_hash_of_waits(sequence, example) &&
            gt_similarity(sequence, GT_BY_NAME, span, example) >= 0.8);
}

void gt_find_steady(struct gt_finder *finder) {
    struct gt_steps *steps = finder->steps;
    GT_EACH (step, steps)
        step->is_whole = true;
    find_whole(finder, GT_NONE);
    for (uint32_t kind = 0; kind < steps->kinds.count; kind++)
        if (!finder->kinds[kind].is_in_loop)
            find_whole(finder, kind);
    set_drains_apart(finder);
    bool has_begun = false;
    GT_EACH (step, steps) {
        const struct gt_kind_traits *kind = &finder->kinds[step->kind];
        step->is_steady = step->is_whole && kind->is_in_loop;
        bool is_numbered =
            kind->is_in_loop &&
            (has_begun || step->is_whole || has_rounds_of(&finder->sequence, step, kind->example));
        has_begun |= is_numbered || !kind->is_in_loop;
        if (is_numbered || steps->source == GT_STEPS_MARKS)
            step->number = (uint32_t)++steps->numbered_count;
    }
}
