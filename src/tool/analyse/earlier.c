// Adds the steps that a ring has dropped to a report on those that it has kept.
#include "tool/analyse/fingerprint.h"
#include "tool/analyse/stages.h"
#include "tool/analyse/totals.h"

#include <string.h>

// The same work at another size may run other kernels for half of its operations.
static const double SAME_LOOP = 0.35;

// The kinds of the kept steps.
struct kept {
    const struct gt_trace *trace;
    size_t count;
    struct gt_kind_look looks[GT_KIND_LIMIT];
    struct gt_map fingerprints[GT_KIND_LIMIT];
    const struct gt_kind_total *totals[GT_KIND_LIMIT]; // of their dropped steps, or NULL
    bool is_numbered[GT_KIND_LIMIT], is_steady[GT_KIND_LIMIT];
    bool has_loop;
};

static void look_at_kept(const struct gt_trace *trace, const struct gt_process_report *result,
                         struct kept *kept) {
    const struct gt_steps *steps = &result->steps;
    *kept = (struct kept){.trace = trace, .count = steps->kinds.count};
    for (size_t i = 0; i < kept->count; i++)
        kept->looks[i] =
            (struct gt_kind_look){steps->kinds.items[i].label, steps->kinds.items[i].phase, false,
                                  &kept->fingerprints[i]};
    bool is_seen[GT_KIND_LIMIT] = {0};
    GT_EACH (step, steps) {
        kept->is_numbered[step->kind] |= step->number != 0;
        kept->is_steady[step->kind] |= step->is_steady;
        kept->has_loop |= step->is_steady;
        if (is_seen[step->kind])
            continue;
        is_seen[step->kind] = true;
        const struct gt_step *typical = gt_typical_step(steps, step);
        kept->looks[step->kind].is_marked = typical->mark;
        kept->fingerprints[step->kind] = gt_fingerprint_of(trace, result->process, typical);
    }
    for (size_t i = 0; i < kept->count; i++)
        kept->totals[i] = gt_find_total(trace, result->process->earlier, kept->looks[i]);
}

static void free_kept(struct kept *kept) {
    for (size_t i = 0; i < kept->count; i++)
        gt_map_free(&kept->fingerprints[i]);
}

static bool has_kind_called(const struct gt_process_report *result, const char *name) {
    GT_EACH (kind, &result->steps.kinds)
        if (strcmp(kind->name, name) == 0)
            return true;
    GT_EACH (kind, &result->dropped_kinds)
        if (strcmp(kind->kind->name, name) == 0)
            return true;
    return false;
}

static char *unique_name(const struct gt_process_report *result, const char *stem) {
    char *name = gt_strdup(stem);
    for (unsigned number = 2; has_kind_called(result, name); number++) {
        free(name);
        name = gt_format("%s (%u)", stem, number);
    }
    return name;
}

static void replace(char **text, char *with) {
    free(*text);
    *text = with;
}

static void recall_phases(const struct kept *kept, struct gt_process_report *result) {
    const struct gt_trace *trace = kept->trace;
    for (size_t i = 0; i < kept->count; i++) {
        const struct gt_kind_total *total = kept->totals[i];
        if (!total)
            continue;
        struct gt_kind_look look = gt_look_of_total(trace, total);
        if (!look.phase || look.is_marked || kept->looks[i].phase)
            continue;
        struct gt_kind *kind = &result->steps.kinds.items[i];
        char *name = unique_name(result, gt_text_of(trace, (gt_str)total->sums.name));
        if (strcmp(result->steps.loop_name, kind->name) == 0)
            replace(&result->steps.loop_name, gt_strdup(name));
        replace(&kind->name, name);
        replace(&kind->label, gt_strdup(look.label));
        kind->phase = look.phase;
    }
}

void gt_recall_steps(const struct gt_trace *trace, struct gt_process_report *result) {
    const struct gt_totals *earlier = result->process->earlier;
    struct kept kept;
    look_at_kept(trace, result, &kept);
    recall_phases(&kept, result);
    result->may_be_miscounted = earlier->run.flags & GT_TOTALS_FEW_STEPS;
    for (size_t i = 0; earlier->kinds.count && i < kept.count; i++)
        result->may_be_miscounted |=
            !kept.totals[i] || earlier->kinds.count > 1 || gt_steps_are_few(&result->steps);
    // Work that follows a loop is no step, even where it is all that the ring has kept.
    if (result->steps.source == GT_STEPS_RUN && earlier->kinds.count && !kept.totals[0] &&
        !gt_follows_marks(result->process)) {
        gt_steps_free(&result->steps);
        result->steps = (struct gt_steps){.round_count = result->steps.round_count};
    }
    free_kept(&kept);
}

static int64_t given(uint64_t time_ns) {
    return time_ns ? (int64_t)time_ns : GT_UNKNOWN;
}

// Where a summary has no whole step, its figures are of others, and give way.
static void add_extremes(const struct gt_process *process, struct gt_step_summary *summary,
                         const struct gt_rec_kind_total *sums) {
    bool has_whole = summary->steady_count || summary->dropped_steady_count;
    for (int counter = 0; sums->whole_count && counter < GT_COUNTER_COUNT; counter++) {
        if (process->totals[counter] == GT_UNKNOWN)
            continue;
        if (!has_whole || (int64_t)sums->least[counter] < summary->least[counter])
            summary->least[counter] = (int64_t)sums->least[counter];
        if (!has_whole || (int64_t)sums->worst[counter] > summary->worst[counter]) {
            summary->worst[counter] = (int64_t)sums->worst[counter];
            summary->worst_step[counter] = 0;
        }
    }
    summary->dropped_steady_count += sums->whole_count;
}

// A part of the run with no prefill shows no phase, so such a kind takes that of its `loop`.
static struct gt_kind_report *add_dropped_kind(const struct gt_trace *trace,
                                               struct gt_process_report *result,
                                               const struct gt_kind_total *total,
                                               const struct gt_kind_look *loop) {
    struct gt_kind_look look = gt_look_of_total(trace, total);
    bool takes_phase = loop && loop->phase && !look.phase && !look.is_marked;
    const char *name = gt_text_of(trace, (gt_str)total->sums.name);
    char *stem = takes_phase ? gt_format("%s %s", loop->label, name) : gt_strdup(name);
    struct gt_kind *kind = gt_alloc(1, sizeof *kind);
    *kind = (struct gt_kind){.name = unique_name(result, stem),
                             .label = gt_strdup(takes_phase ? loop->label : look.label),
                             .phase = takes_phase ? loop->phase : look.phase};
    free(stem);
    struct gt_kind_report row = {.kind = kind, .wall_ns = GT_UNKNOWN, .gpu_ns = GT_UNKNOWN};
    row.summary = gt_blank_summary();
    gt_give_no_verdict(&row.verdict, "Only the totals of these steps were kept.");
    GT_PUSH(&result->dropped_kinds, row);
    return GT_LAST(&result->dropped_kinds);
}

// The kind of the kept loop whose work, at another size, a kind with no kept step is; or NULL.
static const struct gt_kind_look *like_in_loop(const struct kept *kept,
                                               const struct gt_kind_total *total) {
    struct gt_kind_look look = gt_look_of_total(kept->trace, total);
    for (size_t i = 0; total->sums.flags & GT_KIND_IN_LOOP && i < kept->count; i++) {
        const struct gt_kind_look *other = &kept->looks[i];
        if (kept->is_steady[i] && other->is_marked == look.is_marked &&
            (strcmp(other->label, look.label) == 0 ||
             (!look.is_marked &&
              gt_kernel_similarity(other->fingerprint, look.fingerprint) >= SAME_LOOP)))
            return other;
    }
    return NULL;
}

// The kept kind that a row's steps are of, as usual or as odd ones; or GT_NONE.
static uint32_t kept_kind_of(const struct kept *kept, const struct gt_process_report *result,
                             const struct gt_kind_total *total) {
    uint32_t same =
        gt_find_same_kind(kept->looks, kept->count, gt_look_of_total(kept->trace, total));
    for (uint32_t i = 0; same == GT_NONE && i < kept->count; i++) {
        const struct gt_kind_total *usual = kept->totals[i];
        uint64_t count = result->steps.kinds.items[i].count + (usual ? usual->sums.count : 0);
        if (gt_is_odd_total(kept->trace, total, kept->looks[i], count, result->steps.ends_in_loop))
            same = i;
    }
    return same;
}

static void add_kind(const struct kept *kept, struct gt_analysis *analysis,
                     const struct gt_kind_total *total, uint32_t same) {
    struct gt_process_report *result = analysis->result;
    const struct gt_rec_kind_total *sums = &total->sums;
    struct gt_kind_report *row = NULL;
    GT_EACH (kind, &result->kinds)
        row = same != GT_NONE && kind->kind == &result->steps.kinds.items[same] ? kind : row;
    const struct gt_kind_look *loop = like_in_loop(kept, total);
    bool joins_loop = loop || (sums->flags & GT_KIND_IN_LOOP && !kept->has_loop);
    bool is_steady = row ? kept->is_steady[same] : !analysis->has_focus && joins_loop;
    bool is_numbered =
        row ? kept->is_numbered[same]
            : is_steady || (!analysis->has_focus && gt_follows_marks(result->process));
    row = row ? row : add_dropped_kind(kept->trace, result, total, loop);
    row->summary.dropped_count += sums->count;
    row->wall_ns = gt_sum_known(row->wall_ns, given(sums->wall_ns));
    row->gpu_ns = gt_sum_known(row->gpu_ns, given(sums->gpu_ns));
    add_extremes(result->process, &row->summary, sums);
    if (is_numbered)
        result->summary.dropped_count += sums->count - GT_MIN(sums->unnumbered_count, sums->count);
    if (is_steady)
        add_extremes(result->process, &result->summary, sums);
    if (is_steady && result->summary.apart_dispatches != GT_UNKNOWN)
        result->summary.apart_dispatches -=
            GT_MIN((int64_t)sums->whole_dispatches, result->summary.apart_dispatches);
}

static void add_kinds(const struct kept *kept, struct gt_analysis *analysis) {
    const struct gt_totals *earlier = analysis->result->process->earlier;
    size_t count = earlier->kinds.count;
    struct row {
        struct gt_kind_total total; // it borrows its fingerprint
        uint32_t same;
        bool has_joined;
    } *rows = gt_alloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] =
            (struct row){earlier->kinds.items[i],
                         kept_kind_of(kept, analysis->result, &earlier->kinds.items[i]), false};
    for (struct row *odd = rows; odd < rows + count; odd++) {
        const struct gt_kind_total *usual =
            odd->same == GT_NONE ? gt_usual_total(kept->trace, earlier, &odd->total,
                                                  analysis->result->steps.ends_in_loop)
                                 : NULL;
        odd->has_joined = usual && !rows[usual - earlier->kinds.items].has_joined;
        if (odd->has_joined)
            gt_kind_total_add(&rows[usual - earlier->kinds.items].total.sums, &odd->total.sums);
    }
    for (const struct row *row = rows; row < rows + count; row++)
        if (!row->has_joined)
            add_kind(kept, analysis, &row->total, row->same);
    free(rows);
}

static void add_time(struct gt_process_report *result) {
    const struct gt_rec_totals *earlier = &result->process->earlier->run;
    struct gt_run *run = &result->run;
    if (run->wall_ns == GT_UNKNOWN)
        return;
    run->wall_ns =
        gt_sum_ns(run->wall_ns, GT_MAX(result->process->start_ns - (int64_t)earlier->start_ns, 0));
    run->start_up_ns = gt_sum_ns(run->start_up_ns, (int64_t)earlier->start_up_ns);
    run->idle_ns = gt_sum_ns(run->idle_ns, (int64_t)earlier->idle_ns);
    gt_book_other_time(result);
}

void gt_add_earlier_steps(const struct gt_trace *trace, struct gt_analysis *analysis) {
    struct gt_process_report *result = analysis->result;
    const struct gt_totals *earlier = result->process->earlier;
    struct kept kept;
    look_at_kept(trace, result, &kept);
    GT_EACH (work, &earlier->works)
        if (work->sums.kind == GT_WORK_KERNEL && result->summary.apart_dispatches != GT_UNKNOWN)
            result->summary.apart_dispatches =
                gt_sum_ns(result->summary.apart_dispatches, (int64_t)work->sums.count);
    if (result->steps.source != GT_STEPS_MARKS || gt_follows_marks(result->process))
        add_kinds(&kept, analysis);
    // The kept step is the rest of the last that was dropped.
    if (result->steps.source == GT_STEPS_RUN && gt_follows_marks(result->process)) {
        result->summary.dropped_count -= result->summary.dropped_count > 0;
        GT_EACH (kind, &result->kinds)
            kind->summary.dropped_count -= kind->summary.dropped_count > 0;
    }
    free_kept(&kept);
    GT_SORT(&result->kinds, gt_order_kinds);
    GT_SORT(&result->dropped_kinds, gt_order_kinds);
    result->steps.round_count += earlier->run.round_count;
    result->busy_ns = gt_sum_known(result->busy_ns, given(earlier->run.busy_ns));
    add_time(result);
}
