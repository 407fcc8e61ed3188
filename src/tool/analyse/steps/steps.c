#include "tool/analyse/steps/stages.h"

#include <string.h>

const char *gt_step_source_name(enum gt_step_source source) {
    static const char *const names[] = {"none", "marks", "rounds", "run", "work"};
    return names[source];
}

const char *gt_phase_name(enum gt_phase phase) {
    static const char *const names[] = {NULL, "prefill", "decode"};
    return names[phase];
}

void gt_step_count(const struct gt_process *process, const struct gt_step *step,
                   int64_t counters[GT_COUNTER_COUNT]) {
    int64_t dispatches = 0, commits = 0, syncs = 0, waits = 0;
    size_t end = gt_first_work(process, step->end_call);
    for (size_t i = gt_first_work(process, step->first_call); i < end; i++)
        dispatches += gt_site_of_work(process, &process->works.items[i])->kind == GT_WORK_KERNEL;
    for (size_t i = step->first_call; i < step->end_call; i++)
        commits += gt_site_of_call(process, &process->calls.items[i])->kind == GT_CALL_COMMIT;
    size_t first_wait = step->first_wait + step->lends_wait;
    size_t end_wait = step->end_wait + step->borrows_wait;
    for (size_t i = first_wait; i < end_wait; i++) {
        syncs += (process->waits.items[i].flags & GT_WAIT_SYNC) != 0;
        waits += (process->waits.items[i].flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) != 0;
    }
    counters[GT_DISPATCHES] = dispatches;
    counters[GT_COMMITS] = commits;
    counters[GT_SYNCS] = syncs;
    counters[GT_WAITS] = waits;
    counters[GT_WAIT_POINTS] = (int64_t)(end_wait - first_wait);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        if (process->totals[counter] == GT_UNKNOWN)
            counters[counter] = GT_UNKNOWN;
}

int64_t gt_step_opening_ns(const struct gt_process *process, const struct gt_step *step) {
    int64_t time_ns = step->start_ns;
    if (step->mark_ns != GT_UNKNOWN)
        time_ns = GT_MIN(time_ns, step->mark_ns);
    if (step->first_call < process->calls.count)
        time_ns = GT_MIN(time_ns, process->calls.items[step->first_call].start_ns);
    return time_ns;
}

bool gt_step_awaits_times(const struct gt_process *process, const struct gt_step *step) {
    GT_EACH (capture, &process->captures)
        if (!step->is_timed && step->first_call < step->end_call &&
            capture->start_ns <= process->calls.items[step->first_call].start_ns &&
            (capture->end_ns == GT_UNKNOWN || step->end_ns <= capture->end_ns))
            return true;
    return false;
}

const struct gt_step *gt_step_holding(const struct gt_steps *steps, size_t call) {
    size_t low = 0;
    for (size_t high = steps->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (steps->items[middle].first_call <= call)
            low = middle + 1;
        else
            high = middle;
    }
    return low && call < steps->items[low - 1].end_call ? &steps->items[low - 1] : NULL;
}

size_t gt_step_numbered(const struct gt_steps *steps, size_t number) {
    size_t index = GT_MIN(number ? number - 1 : 0, steps->count);
    while (index < steps->count && steps->items[index].number < number)
        index++;
    return index;
}

static const char *title_of(const struct gt_kind *kind, bool is_label) {
    return is_label ? kind->label : kind->name;
}

// The one name or label that is `wanted`, or that holds it; NULL where none or several do.
static const char *only_title(const struct gt_steps *steps, const char *wanted, bool is_label,
                              bool is_exact) {
    const char *found = NULL;
    GT_EACH (kind, &steps->kinds) {
        const char *title = title_of(kind, is_label);
        if (is_exact ? strcmp(title, wanted) != 0 : !strcasestr(title, wanted))
            continue;
        if (found && strcmp(found, title) != 0)
            return NULL;
        found = title;
    }
    return found;
}

const char *gt_steps_focus(struct gt_steps *steps, const char *wanted) {
    static const struct {
        bool is_label, is_exact;
    } readings[] = {{false, true}, {true, true}, {false, false}, {true, false}};
    const char *title = NULL;
    bool is_label = false;
    for (size_t i = 0; !title && i < GT_COUNT_OF(readings); i++) {
        is_label = readings[i].is_label;
        title = only_title(steps, wanted, is_label, readings[i].is_exact);
    }
    GT_EACH (kind, &steps->kinds)
        kind->is_in_focus = title && strcmp(title_of(kind, is_label), title) == 0;
    steps->numbered_count = 0;
    GT_EACH (step, steps) {
        bool is_in_focus = steps->kinds.items[step->kind].is_in_focus;
        step->is_steady = step->is_whole && is_in_focus;
        step->number = is_in_focus ? (uint32_t)++steps->numbered_count : 0;
    }
    return title;
}

// The first wait point after a step's last dispatch; `call` gets that dispatch's call.
static uint32_t closing_wait(const struct gt_sequence *sequence, const struct gt_step *step,
                             uint32_t *call) {
    *call = gt_last_dispatching_call(sequence, step);
    if (*call == GT_NONE)
        return step->first_wait;
    uint32_t wait = gt_wait_from(sequence->process, sequence->process->calls.items[*call].start_ns);
    return GT_MIN(GT_MAX(wait, step->first_wait), step->end_wait);
}

// mlx-lm finds a token finished as it begins the next or, where the GPU is behind, after it. The
// wait point counts for the token either way, so that a step has as many at any pace.
static void lend_late_waits(const struct gt_finder *finder) {
    const struct gt_wait *waits = finder->sequence.process->waits.items;
    struct gt_steps *steps = finder->steps;
    for (size_t i = 1; i < steps->count; i++) {
        struct gt_step *before = &steps->items[i - 1], *step = before + 1;
        if (step->first_wait == step->end_wait || before->end_wait != step->first_wait ||
            !(waits[step->first_wait].flags & GT_WAIT_LATE))
            continue;
        uint32_t call;
        bool has_own = closing_wait(&finder->sequence, before, &call) < before->end_wait &&
                       !(waits[before->end_wait - 1].flags & GT_WAIT_LATE);
        before->borrows_wait = step->lends_wait = !has_own;
    }
}

// After a ring's totals, the first step begins where the last of theirs ended.
static void resume_first_step(const struct gt_finder *finder) {
    const struct gt_process *process = finder->sequence.process;
    struct gt_step *step = finder->steps->items;
    if (!gt_begins_between_steps(process) || finder->sequence.calls.first ||
        gt_dispatches_in(&finder->sequence,
                         gt_span_of_calls(&finder->sequence, 0, step->first_call)))
        return;
    step->first_call = 0;
    step->first_wait =
        GT_MIN(step->first_wait, gt_wait_from(process, (int64_t)process->earlier->run.until_ns));
    step->lends_wait =
        process->earlier->run.flags & GT_TOTALS_BORROWED && step->first_wait < step->end_wait;
}

// A step that shows how this one usually ends, or NULL. It is the one before, if that is left.
static const struct gt_step *usual_beside(const struct gt_finder *finder,
                                          const struct gt_step *step) {
    const struct gt_steps *steps = finder->steps;
    if (step > steps->items)
        return step - 1;
    for (const struct gt_step *later = step + 1;
         gt_begins_between_steps(finder->sequence.process) && later < GT_LAST(steps); later++)
        if (later->kind == step->kind && later[1].kind == step->kind)
            return later;
    return NULL;
}

// The waits and copies of teardown, or of the next request's set-up, follow a loop's last dispatch.
// Its last step keeps as many as the one before had.
static void trim_loop_ends(const struct gt_finder *finder) {
    const struct gt_sequence *sequence = &finder->sequence;
    struct gt_steps *steps = finder->steps;
    GT_EACH (step, steps) {
        const struct gt_step *usual = usual_beside(finder, step);
        bool adjoins = step < GT_LAST(steps) && step[1].first_call == step->end_call;
        if (!usual ||
            (steps->source == GT_STEPS_MARKS
                 ? step->end_ns != GT_UNKNOWN
                 : (usual->kind != step->kind && !(finder->kinds[usual->kind].is_in_loop &&
                                                   finder->kinds[step->kind].is_in_loop)) ||
                       (adjoins && finder->kinds[step[1].kind].is_in_loop)))
            continue;
        uint32_t call, usual_waits = usual->end_wait - closing_wait(sequence, usual, &call);
        uint32_t usual_calls = call == GT_NONE ? 0 : usual->end_call - call;
        uint32_t end = closing_wait(sequence, step, &call) + usual_waits;
        if (call == GT_NONE || (end >= step->end_wait && (usual_waits || adjoins)))
            continue;
        step->end_wait = GT_MIN(step->end_wait, end);
        call = usual_waits ? gt_call_from(sequence->process,
                                          sequence->process->waits.items[end - 1].start_ns + 1)
                           : call + GT_MAX(usual_calls, 1U);
        step->end_call = GT_MIN(step->end_call, call);
        if (adjoins) {
            step[1].first_call = step->end_call;
            step[1].first_wait = step->end_wait;
        }
    }
}

static void number_rounds(const struct gt_sequence *sequence, struct gt_steps *steps) {
    uint32_t at = 0, round = 1, count = (uint32_t)sequence->items.count;
    size_t lead = 0, steady_count = 0, whole_count = 0; // the latter end in a wait
    GT_EACH (step, steps) {
        struct gt_span span = gt_span_of_step(sequence, step);
        for (; at < span.end; at++) {
            if (gt_is_wait(sequence, at)) {
                round++;
            } else if (at >= span.first) {
                step->first_round = step->first_round ? step->first_round : round;
                step->last_round = round;
            }
        }
        steady_count += step->is_steady;
        whole_count += step->is_steady && step->last_round && step->last_round < round;
        // A majority vote.
        if (step->is_steady && !lead)
            steps->rounds_per_step = round - step->first_round;
        if (step->is_steady)
            lead += round - step->first_round == steps->rounds_per_step ? 1 : -1;
    }
    for (; at < count; at++)
        round += gt_is_wait(sequence, at);
    steps->round_count = round - (!count || gt_is_wait(sequence, count - 1));
    if (steps->source == GT_STEPS_WORK && 4 * whole_count >= 3 * steady_count)
        steps->source = GT_STEPS_ROUNDS;
    if (steps->source != GT_STEPS_ROUNDS || 8 * lead < steady_count)
        steps->rounds_per_step = 0;
}

// A server runs its model eagerly, and with other waits, before it captures graphs of it. Those
// passes are start-up. Returns whether there were any.
static bool drop_dry_runs(struct gt_finder *finder) {
    const struct gt_sequence *sequence = &finder->sequence;
    struct gt_steps *steps = finder->steps;
    size_t count = 0;
    for (; steps->source == GT_STEPS_WORK && 8 * (count + 1) < steps->count; count++) {
        const struct gt_step *step = &steps->items[count];
        struct gt_span usual = finder->kinds[step->kind].example;
        struct gt_span span = gt_span_of_step(sequence, step);
        if (!gt_has_graph(sequence, usual) || gt_has_graph(sequence, span) ||
            gt_hash_of_waits(sequence, span) == gt_hash_of_waits(sequence, usual))
            break;
    }
    if (!count)
        return false;
    memmove(steps->items, steps->items + count, (steps->count -= count) * sizeof *steps->items);
    return true;
}

static int64_t first_call_ns(const struct gt_process *process, const struct gt_step *step) {
    return process->calls.items[step->first_call].start_ns;
}

static bool is_shorter(const struct gt_process *process, const struct gt_step *step,
                       const struct gt_step *other) {
    return gt_first_work(process, step->end_call) - gt_first_work(process, step->first_call) <
           gt_first_work(process, other->end_call) - gt_first_work(process, other->first_call);
}

// A run's recent part is cut out by the clock, so it may begin and end in mid-step. One that
// follows totals ends as the run does, and they tell whether it begins in mid-step.
static void drop_cut_steps(const struct gt_process *process, struct gt_steps *steps) {
    enum { EDGE_NS = 50000000 }; // for which a busy host may hold a thread back
    if (!process->is_recent || steps->count < 4 ||
        GT_LAST(steps)->first_call >= process->calls.count)
        return;
    const struct gt_step *first = steps->items, *last = GT_LAST(steps);
    int64_t pace_ns = first_call_ns(process, last) - first_call_ns(process, last - 2);
    if (!process->earlier && is_shorter(process, last, last - 1) &&
        process->end_ns - first_call_ns(process, last) < GT_MAX(pace_ns, EDGE_NS))
        steps->count--;
    // The rest of a step that was lost may have joined the next.
    bool follows_gap = process->earlier && process->earlier->run.flags & GT_TOTALS_GAP;
    pace_ns = first_call_ns(process, first + 3) - first_call_ns(process, first + 1);
    if (!first->first_call && steps->source != GT_STEPS_MARKS && !gt_begins_at_step(process) &&
        (follows_gap || is_shorter(process, first, first + 1)) &&
        (process->earlier ||
         first_call_ns(process, first) - process->start_ns < GT_MAX(pace_ns, EDGE_NS)))
        memmove(steps->items, first + 1, --steps->count * sizeof *first);
}

static void free_kinds(struct gt_steps *steps) {
    GT_EACH (kind, &steps->kinds) {
        free(kind->name);
        free(kind->label);
    }
    GT_VEC_FREE(&steps->kinds);
}

void gt_steps_find(const struct gt_trace *trace, const struct gt_process *process,
                   const struct gt_call_range *window, struct gt_steps *steps) {
    *steps = (struct gt_steps){0};
    struct gt_call_range calls =
        window ? *window : (struct gt_call_range){0, (uint32_t)process->calls.count};
    if (calls.first >= calls.end)
        return;
    struct gt_finder finder = {.steps = steps};
    gt_sequence_init(&finder.sequence, trace, process, calls, GT_NONE);
    gt_cut_at_marks(&finder);
    if (steps->count)
        steps->source = GT_STEPS_MARKS;
    else
        gt_cut_unmarked(&finder);
    if (!window)
        drop_cut_steps(process, steps);
    gt_sort_into_kinds(&finder);
    if (!gt_resumes_steps(process) && drop_dry_runs(&finder)) {
        free_kinds(steps);
        gt_sort_into_kinds(&finder);
    }
    gt_name_kinds(&finder);
    resume_first_step(&finder);
    trim_loop_ends(&finder);
    lend_late_waits(&finder);
    gt_time_steps(&finder);
    gt_bound_steps(process, steps);
    gt_find_steady(&finder);
    number_rounds(&finder.sequence, steps);
    gt_sequence_free(&finder.sequence);
}

void gt_steps_free(struct gt_steps *steps) {
    free_kinds(steps);
    free(steps->doubt);
    free(steps->loop_name);
    GT_VEC_FREE(steps);
}
