#include "tool/analyse/totals.h"

#include "tool/analyse/fingerprint.h"
#include "tool/analyse/report.h"
#include "tool/analyse/split.h"
#include "tool/analyse/stages.h"
#include "tool/model/build.h"

#include <string.h>

// Beyond these, the rest share a row.
enum { WORK_LIMIT = 16384, WAIT_LIMIT = 4096 };
#define OTHER_NAME "(other)"

// Untimed calls share their times, so not every step's start can be told by the clock.
static bool can_begin_at(const struct gt_process *process, const struct gt_step *step,
                         int64_t time_ns) {
    return gt_call_from(process, time_ns) == step->first_call &&
           (step->mark_ns == GT_UNKNOWN || step->mark_ns >= time_ns);
}

struct gt_cut gt_cut_from(const struct gt_process *process, const struct gt_steps *steps,
                          int64_t time_ns) {
    struct gt_cut fallback = {.time_ns = time_ns};
    for (size_t i = 0; steps->source != GT_STEPS_RUN && i < steps->count; i++) {
        const struct gt_step *step = &steps->items[i];
        int64_t start_ns = gt_step_opening_ns(process, step);
        if (start_ns < time_ns) {
            // A step that has only paused so far is left whole for the next reading.
            fallback.is_at_step = can_begin_at(process, step, time_ns);
            fallback.step_count = i + !fallback.is_at_step;
        } else if (can_begin_at(process, step, start_ns)) {
            return (struct gt_cut){start_ns, i, true};
        }
    }
    return fallback;
}

struct gt_cut gt_cut_leaving(const struct gt_process *process, const struct gt_steps *steps,
                             size_t step_count) {
    for (size_t left = step_count; steps->source != GT_STEPS_RUN && left <= steps->count; left++) {
        const struct gt_step *step = &steps->items[steps->count - left];
        int64_t start_ns = gt_step_opening_ns(process, step);
        if (can_begin_at(process, step, start_ns))
            return (struct gt_cut){start_ns, steps->count - left, true};
    }
    return (struct gt_cut){0};
}

// ---- Adding rows ----

struct adder {
    struct gt_trace *trace;
    struct gt_totals *totals;
    struct gt_map works, waits; // an index plus one
};

static uint64_t work_key(const struct gt_rec_work_total *work) {
    return gt_hash_u64(work->kind << 32 | work->name) ^ work->identity;
}

static uint64_t wait_key(const struct gt_trace *trace, const struct gt_wait_total *wait) {
    return gt_wait_key(trace, (gt_str)wait->sums.name, (gt_str)wait->sums.caller, wait->stack);
}

static void add_work(struct adder *adder, struct gt_rec_work_total part) {
    if (adder->works.count >= WORK_LIMIT && !gt_map_find(&adder->works, work_key(&part))) {
        part.name = gt_trace_text(adder->trace, OTHER_NAME);
        part.identity = 0;
    }
    uint64_t *place = gt_map_at(&adder->works, work_key(&part));
    if (!*place) {
        GT_PUSH(&adder->totals->works, (struct gt_work_total){part, GT_NONE});
        *place = adder->totals->works.count;
        return;
    }
    struct gt_rec_work_total *sums = &adder->totals->works.items[*place - 1].sums;
    if (part.timed_count)
        sums->min_ns = sums->timed_count ? GT_MIN(sums->min_ns, part.min_ns) : part.min_ns;
    sums->max_ns = GT_MAX(sums->max_ns, part.max_ns);
    sums->count += part.count;
    sums->timed_count += part.timed_count;
    sums->estimated_count += part.estimated_count;
    sums->total_ns += part.total_ns;
    sums->size_bytes += part.size_bytes;
}

static void add_wait(struct adder *adder, struct gt_wait_total part) {
    if (adder->waits.count >= WAIT_LIMIT &&
        !gt_map_find(&adder->waits, wait_key(adder->trace, &part))) {
        part.sums.caller = gt_trace_text(adder->trace, OTHER_NAME);
        part.sums.name = part.stack = 0;
    }
    uint64_t *place = gt_map_at(&adder->waits, wait_key(adder->trace, &part));
    if (!*place) {
        GT_PUSH(&adder->totals->waits, part);
        *place = adder->totals->waits.count;
        return;
    }
    struct gt_rec_wait_total *sums = &adder->totals->waits.items[*place - 1].sums;
    sums->count += part.sums.count;
    sums->stalled_count += part.sums.stalled_count;
    sums->total_ns += part.sums.total_ns;
    sums->is_inferred |= part.sums.is_inferred;
}

void gt_kind_total_add(struct gt_rec_kind_total *sums, const struct gt_rec_kind_total *part) {
    for (int counter = 0; part->whole_count && counter < GT_COUNTER_COUNT; counter++) {
        sums->least[counter] = sums->whole_count
                                   ? GT_MIN(sums->least[counter], part->least[counter])
                                   : part->least[counter];
        sums->worst[counter] = GT_MAX(sums->worst[counter], part->worst[counter]);
    }
    sums->flags |= part->flags & GT_KIND_IN_LOOP;
    sums->count += part->count;
    sums->unnumbered_count += part->unnumbered_count;
    sums->whole_count += part->whole_count;
    sums->whole_dispatches += part->whole_dispatches;
    sums->wall_ns += part->wall_ns;
    sums->gpu_ns += part->gpu_ns;
}

// ---- Adding totals ----

struct gt_kind_look gt_look_of_total(const struct gt_trace *trace,
                                     const struct gt_kind_total *kind) {
    enum gt_phase phase = kind->sums.flags & GT_KIND_PREFILL  ? GT_PHASE_PREFILL
                          : kind->sums.flags & GT_KIND_DECODE ? GT_PHASE_DECODE
                                                              : GT_PHASE_UNKNOWN;
    return (struct gt_kind_look){gt_text_of(trace, (gt_str)kind->sums.label), phase,
                                 kind->sums.flags & GT_KIND_MARKED, &kind->fingerprint};
}

static bool may_be_same(const struct gt_kind_look *a, const struct gt_kind_look *b) {
    return a->is_marked == b->is_marked && (!a->is_marked || strcmp(a->label, b->label) == 0) &&
           (!a->phase || !b->phase || a->phase == b->phase);
}

// 0 unless they are of one kind, by the measure that sorts the steps of one reading.
static double similarity_of(struct gt_kind_look a, struct gt_kind_look b) {
    if (!may_be_same(&a, &b))
        return 0;
    if (a.phase == GT_PHASE_PREFILL && b.phase) // prompts of all lengths make one kind
        return 1;
    bool has_grids =
        gt_fingerprint_has_grids(a.fingerprint) || gt_fingerprint_has_grids(b.fingerprint);
    double share = gt_shape_similarity(a.fingerprint, b.fingerprint);
    return share >= (has_grids ? GT_SAME_KIND : GT_SAME_KERNELS) ? share : 0;
}

uint32_t gt_find_same_kind(const struct gt_kind_look *looks, size_t count,
                           struct gt_kind_look wanted) {
    uint32_t best = GT_NONE;
    double most = 0;
    for (uint32_t i = 0; i < count; i++) {
        double share = similarity_of(looks[i], wanted);
        best = share > most ? i : best;
        most = GT_MAX(most, share);
    }
    return best;
}

const struct gt_kind_total *gt_find_total(const struct gt_trace *trace,
                                          const struct gt_totals *totals,
                                          struct gt_kind_look wanted) {
    const struct gt_kind_total *best = NULL;
    double most = 0;
    GT_EACH (total, &totals->kinds) {
        double share = similarity_of(gt_look_of_total(trace, total), wanted);
        best = share > most ? total : best;
        most = GT_MAX(most, share);
    }
    return best;
}

bool gt_is_odd_total(const struct gt_trace *trace, const struct gt_kind_total *total,
                     struct gt_kind_look usual, uint64_t count, bool ends_in_loop) {
    struct gt_kind_look look = gt_look_of_total(trace, total);
    look.phase = GT_PHASE_UNKNOWN; // an odd step has none of its own
    return total->sums.count < count &&
           gt_is_rare(total->sums.count, ends_in_loop && total->sums.flags & GT_KIND_CAME_FIRST,
                      count) &&
           may_be_same(&look, &usual) && usual.fingerprint->count &&
           gt_shape_share_within(usual.fingerprint, look.fingerprint) >= GT_ALL_OF_KIND;
}

const struct gt_kind_total *gt_usual_total(const struct gt_trace *trace,
                                           const struct gt_totals *totals,
                                           const struct gt_kind_total *total, bool ends_in_loop) {
    const struct gt_kind_total *best = NULL;
    GT_EACH (usual, &totals->kinds)
        if ((!best || usual->sums.count > best->sums.count) &&
            gt_is_odd_total(trace, total, gt_look_of_total(trace, usual), usual->sums.count,
                            ends_in_loop))
            best = usual;
    return best;
}

static int compare_counts(const void *first, const void *second) {
    const struct gt_kind_total *a = first, *b = second;
    return GT_ORDER(b->sums.count, a->sums.count);
}

// Odd steps join their kinds. Then the rarest kinds share the last row, with the steps that it had.
static void limit_kinds(struct gt_trace *trace, struct gt_totals *totals) {
    if (totals->kinds.count <= GT_TOTAL_KIND_LIMIT)
        return;
    for (size_t i = totals->kinds.count; i-- > 0;) {
        struct gt_kind_total *odd = &totals->kinds.items[i];
        const struct gt_kind_total *usual = gt_usual_total(trace, totals, odd, true);
        if (!usual)
            continue;
        gt_kind_total_add(&totals->kinds.items[usual - totals->kinds.items].sums, &odd->sums);
        gt_map_free(&odd->fingerprint);
        *odd = totals->kinds.items[--totals->kinds.count];
    }
    if (totals->kinds.count <= GT_TOTAL_KIND_LIMIT)
        return;
    GT_SORT(&totals->kinds, compare_counts);
    struct gt_kind_total other = {0};
    other.sums.name = other.sums.label = gt_trace_text(trace, OTHER_NAME);
    other.sums.flags = GT_KIND_MARKED; // so that no work matches it
    size_t count = 0;
    GT_EACH (kind, &totals->kinds) {
        if (count < GT_TOTAL_KIND_LIMIT - 1 && kind->sums.label != other.sums.label) {
            totals->kinds.items[count++] = *kind;
        } else {
            gt_kind_total_add(&other.sums, &kind->sums);
            gt_map_free(&kind->fingerprint);
        }
    }
    totals->kinds.items[count++] = other;
    totals->kinds.count = count;
}

static void add_kinds(struct gt_trace *trace, struct gt_totals *totals,
                      const struct gt_totals *other) {
    size_t count = totals->kinds.count;
    GT_RESERVE(&totals->kinds, other->kinds.count); // the looks point into them
    struct gt_kind_look *looks = gt_alloc(count, sizeof *looks);
    for (size_t i = 0; i < count; i++)
        looks[i] = gt_look_of_total(trace, &totals->kinds.items[i]);
    GT_EACH (kind, &other->kinds) {
        struct gt_kind_look look = gt_look_of_total(trace, kind);
        uint32_t same = gt_find_same_kind(looks, count, look);
        if (same == GT_NONE) {
            GT_PUSH(&totals->kinds, (struct gt_kind_total){.sums = kind->sums});
            for (size_t i = 0; i < kind->fingerprint.capacity; i++)
                if (kind->fingerprint.slots[i].used)
                    *gt_map_at(&GT_LAST(&totals->kinds)->fingerprint,
                               kind->fingerprint.slots[i].key) = kind->fingerprint.slots[i].value;
            continue;
        }
        struct gt_rec_kind_total *sums = &totals->kinds.items[same].sums;
        // The evidence for a phase may come only once.
        if (look.phase && !looks[same].phase && gt_find_total(trace, other, looks[same]) == kind) {
            sums->name = kind->sums.name;
            sums->label = kind->sums.label;
            sums->flags |= kind->sums.flags;
            looks[same].phase = look.phase;
        }
        sums->flags |= kind->sums.flags & GT_KIND_CAME_FIRST;
        gt_kind_total_add(sums, &kind->sums);
    }
    free(looks);
    limit_kinds(trace, totals);
}

void gt_totals_add(struct gt_trace *trace, struct gt_totals *totals,
                   const struct gt_totals *other) {
    struct adder adder = {.trace = trace, .totals = totals};
    for (size_t i = 0; i < totals->works.count; i++)
        *gt_map_at(&adder.works, work_key(&totals->works.items[i].sums)) = i + 1;
    for (size_t i = 0; i < totals->waits.count; i++)
        *gt_map_at(&adder.waits, wait_key(trace, &totals->waits.items[i])) = i + 1;
    GT_EACH (work, &other->works)
        add_work(&adder, work->sums);
    GT_EACH (wait, &other->waits)
        add_wait(&adder, *wait);
    gt_map_free(&adder.works);
    gt_map_free(&adder.waits);
    add_kinds(trace, totals, other);
    struct gt_rec_totals *run = &totals->run;
    run->flags |= other->run.flags & (GT_TOTALS_MARKED | GT_TOTALS_GAP | GT_TOTALS_EARLY |
                                      GT_TOTALS_FEW_STEPS | GT_TOTALS_ODD_APART);
    run->process_count += other->run.process_count;
    run->round_count += other->run.round_count;
    run->start_up_ns += other->run.start_up_ns;
    run->idle_ns += other->run.idle_ns;
    run->busy_ns += other->run.busy_ns;
    run->work_ns += other->run.work_ns;
}

// ---- Summing events ----

static uint64_t known(int64_t amount) {
    return (uint64_t)GT_MAX(amount, 0);
}

static void sum_works(struct adder *adder, const struct gt_process *process, uint32_t end_call) {
    struct gt_rec_work_total *by_site =
        gt_alloc(process->work_sites.entries.count, sizeof *by_site);
    for (size_t i = 0, end = gt_first_work(process, end_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        struct gt_rec_work_total *sums = &by_site[work->site];
        sums->count++;
        if (!gt_work_is_timed(work))
            continue;
        uint64_t duration_ns = work->duration_ns;
        sums->min_ns = sums->timed_count++ ? GT_MIN(sums->min_ns, duration_ns) : duration_ns;
        sums->max_ns = GT_MAX(sums->max_ns, duration_ns);
        sums->total_ns += duration_ns;
        sums->estimated_count += gt_work_is_estimated(work);
    }
    for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        struct gt_rec_work_total *sums = &by_site[i];
        sums->kind = site->kind;
        sums->name = site->name;
        sums->size_bytes = sums->count * site->size_bytes;
        if (site->kind == GT_WORK_KERNEL) {
            sums->name = gt_given_name(&process->kernels.items[site->kernel]);
            sums->identity = process->kernels.items[site->kernel].identity;
        }
        if (sums->count)
            add_work(adder, *sums);
    }
    free(by_site);
}

static bool awaits_graph_times(const struct gt_process *process, uint32_t end_call) {
    enum { TIMED_GRAPH = GT_CALL_GRAPH | GT_CALL_GPU_TIMED };
    for (uint32_t call = 0; call < end_call; call++) {
        bool is_awaited = (process->calls.items[call].flags & TIMED_GRAPH) == TIMED_GRAPH;
        size_t end = gt_first_work(process, call + 1);
        for (size_t i = gt_first_work(process, call); is_awaited && i < end; i++)
            is_awaited = !gt_work_is_timed(&process->works.items[i]);
        if (is_awaited)
            return true;
    }
    return false;
}

static void sum_waits(struct adder *adder, const struct gt_process *process, int64_t until_ns) {
    GT_EACH (wait, &process->waits) {
        if (wait->flags & GT_WAIT_UNFINISHED || wait->start_ns + wait->duration_ns > until_ns)
            continue;
        struct gt_rec_wait_total sums = {.name = wait->name,
                                         .caller = wait->caller,
                                         .count = 1,
                                         .stalled_count =
                                             (wait->flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) != 0,
                                         .total_ns = known(wait->duration_ns),
                                         .is_inferred = (wait->flags & GT_WAIT_INFERRED) != 0};
        add_wait(adder, (struct gt_wait_total){sums, wait->stack});
    }
}

static void sum_gpu_time(const struct gt_trace *trace, const struct gt_process *process,
                         struct gt_steps *steps, uint32_t end_call, struct gt_rec_totals *run) {
    struct gt_whereabouts *hosts = gt_whereabouts_new(trace, process);
    struct gt_sweep sweep;
    gt_sweep_init(&sweep, trace, hosts);
    run->busy_ns = known(gt_sweep_union_ns(&sweep, 0, gt_first_work(process, end_call)));
    run->work_ns = known(gt_whole_ns(gt_time_of_calls(process, 0, end_call)));
    gt_find_busy_times(&sweep, steps);
    gt_sweep_free(&sweep);
    gt_whereabouts_free(hosts);
}

static struct gt_kind_total blank_kind(struct gt_trace *trace, const struct gt_process *process,
                                       const struct gt_steps *steps, const struct gt_step *step) {
    const struct gt_kind *kind = &steps->kinds.items[step->kind];
    const struct gt_step *typical = step->oddity ? step : gt_typical_step(steps, step);
    enum gt_phase phase = step->oddity ? GT_PHASE_UNKNOWN : kind->phase;
    uint64_t flags = (typical->mark ? GT_KIND_MARKED : 0) |
                     (step->comes_first ? GT_KIND_CAME_FIRST : 0) |
                     (phase == GT_PHASE_PREFILL ? GT_KIND_PREFILL : 0) |
                     (phase == GT_PHASE_DECODE ? GT_KIND_DECODE : 0);
    return (struct gt_kind_total){{.name = gt_trace_text(trace, kind->name),
                                   .label = gt_trace_text(trace, kind->label),
                                   .flags = flags},
                                  gt_fingerprint_of(trace, process, typical)};
}

static struct gt_rec_kind_total sums_of_step(const struct gt_process *process,
                                             const struct gt_steps *steps,
                                             const struct gt_step *step, bool is_cut) {
    struct gt_rec_kind_total sums = {
        .flags = step->is_steady && !step->oddity ? GT_KIND_IN_LOOP : 0,
        .count = 1,
        .unnumbered_count = !step->is_whole && !step->number,
        .whole_count = step->is_whole && !is_cut,
        .wall_ns = known(gt_is_warm_up(steps, step) ? step->busy_ns : step->wall_ns),
        .gpu_ns = known(step->busy_ns)};
    int64_t counters[GT_COUNTER_COUNT];
    gt_step_count(process, step, counters);
    for (int counter = 0; sums.whole_count && counter < GT_COUNTER_COUNT; counter++)
        sums.least[counter] = sums.worst[counter] = known(counters[counter]);
    sums.whole_dispatches = sums.worst[GT_DISPATCHES];
    return sums;
}

// What the reading that begins with this step cannot tell by itself.
static void note_next_step(const struct gt_step *next, struct gt_rec_totals *run) {
    if (next->first_round)
        run->round_count = next->first_round - 1;
    if (next->lends_wait)
        run->flags |= GT_TOTALS_BORROWED;
    if (next->follows_idle)
        run->idle_until_ns = known(next->start_ns);
}

static void sum_steps(struct gt_trace *trace, const struct gt_process *process,
                      const struct gt_steps *steps, struct gt_cut cut, struct gt_totals *totals) {
    size_t rows[2 * GT_KIND_LIMIT] = {0}; // each plus one
    for (size_t i = 0; i < cut.step_count; i++) {
        const struct gt_step *step = &steps->items[i];
        size_t *row = &rows[step->oddity ? GT_KIND_LIMIT + step->oddity - 1 : step->kind];
        if (!*row) {
            GT_PUSH(&totals->kinds, blank_kind(trace, process, steps, step));
            *row = totals->kinds.count;
        }
        bool is_last = i + 1 == steps->count;
        struct gt_rec_kind_total sums =
            sums_of_step(process, steps, step, is_last && cut.time_ns < process->end_ns);
        gt_kind_total_add(&totals->kinds.items[*row - 1].sums, &sums);
        if (gt_is_warm_up(steps, step))
            totals->run.start_up_ns += known(known(step->wall_ns) - known(step->busy_ns));
        if (!is_last && step[1].follows_idle)
            totals->run.idle_ns += known(GT_MIN(step[1].start_ns, cut.time_ns) - step->finish_ns);
        totals->run.round_count = GT_MAX(totals->run.round_count, step->last_round);
    }
    if (cut.is_at_step)
        note_next_step(&steps->items[cut.step_count], &totals->run);
    if (!gt_resumes_steps(process)) {
        totals->run.start_up_ns +=
            known((cut.step_count ? steps->items->start_ns : cut.time_ns) - process->start_ns);
        return;
    }
    // The last cut may have fallen in idle time.
    int64_t quiet_ns = gt_longest_quiet_ns(
        process, process->start_ns,
        steps->count ? GT_MIN(steps->items->start_ns, cut.time_ns) : cut.time_ns);
    totals->run.idle_ns += quiet_ns >= GT_SET_UP_NS ? known(quiet_ns) : 0;
}

struct gt_totals gt_totals_up_to(struct gt_trace *trace, const struct gt_process *process,
                                 struct gt_steps *steps, struct gt_cut cut) {
    struct gt_totals earlier = *process->earlier;
    bool is_marked = steps->source == GT_STEPS_MARKS;
    struct gt_totals totals = {.run = {.start_ns = earlier.run.start_ns,
                                       .until_ns = known(cut.time_ns),
                                       .flags = GT_TOTALS_ODD_APART |
                                                (cut.is_at_step ? GT_TOTALS_AT_STEP : 0) |
                                                (is_marked ? GT_TOTALS_MARKED : 0)}};
    struct adder adder = {.trace = trace, .totals = &totals};
    uint32_t end_call = gt_call_from(process, cut.time_ns);
    if (process->counts_late && awaits_graph_times(process, end_call))
        totals.run.flags |= GT_TOTALS_EARLY;
    if (gt_steps_are_few(steps) && earlier.kinds.count && end_call)
        totals.run.flags |= GT_TOTALS_FEW_STEPS;
    sum_works(&adder, process, end_call);
    sum_waits(&adder, process, cut.time_ns);
    gt_map_free(&adder.works);
    gt_map_free(&adder.waits);
    if (process->captures.count)
        sum_gpu_time(trace, process, steps, end_call, &totals.run);
    // In a run that has marks, no other loop's iterations are steps.
    if (is_marked && !(earlier.run.flags & GT_TOTALS_MARKED))
        earlier.kinds.count = 0;
    if (is_marked || !(earlier.run.flags & GT_TOTALS_MARKED))
        sum_steps(trace, process, steps, cut, &totals);
    gt_totals_add(trace, &totals, &earlier);
    return totals;
}
