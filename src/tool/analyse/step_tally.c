// What each kernel does in a step, for the steady steps and for each kind; and how they rank.
#include "tool/analyse/roofline_stages.h"

#include <math.h>

struct step_sums {
    int64_t count, most, step_count; // the last is of the step in hand, as is step_ns
    int64_t timed_count;             // in the timed steps
    double step_ns, sum_ns, squares;
    int64_t known_count, hidden_count; // of those: with a time, and timed only within their batch
};

enum { TABLE_COUNT = 3 };

static struct gt_step_tallies *table_of(const struct gt_selection *selection, int table) {
    return table == 0   ? selection->kernels
           : table == 1 ? selection->other_work
                        : selection->variants;
}

// Kernels come first among the sums, then other work, and then variants.
static size_t first_variant(const struct gt_report *report) {
    return report->kernels.count + report->other_work.count;
}

static size_t tally_count(const struct gt_report *report) {
    return first_variant(report) + report->variants.count;
}

static size_t index_of(const struct gt_report *report, const struct gt_tally *tally) {
    return tally->parent ? first_variant(report) + (size_t)(tally - report->variants.items)
           : tally->kind == GT_WORK_KERNEL
               ? (size_t)(tally - report->kernels.items)
               : report->kernels.count + (size_t)(tally - report->other_work.items);
}

static struct gt_tally *tally_at(const struct gt_report *report, size_t index) {
    return index < report->kernels.count ? &report->kernels.items[index]
           : index < first_variant(report)
               ? &report->other_work.items[index - report->kernels.count]
               : &report->variants.items[index - first_variant(report)];
}

struct summer {
    const struct gt_trace *trace;
    const struct gt_process *process;
    uint32_t *index_of_site;
    const uint32_t *variant_of_site;
    size_t first_variant;
    struct step_sums *sums;
    GT_VEC(struct step_sums *) touched; // by the step in hand
    uint32_t last_call;
    bool has_batch; // that call has a timed one
};

static inline void add_work(struct summer *summer, struct step_sums *sum,
                            const struct gt_step *step, const struct gt_work *work,
                            bool is_hidden) {
    if (!sum->step_count++)
        GT_PUSH(&summer->touched, sum);
    if (step->is_timed && gt_work_is_timed(work)) {
        sum->step_ns += (double)work->duration_ns;
        sum->known_count++;
    }
    sum->hidden_count += is_hidden;
}

static bool is_in_timed_batch(struct summer *summer, const struct gt_work *work) {
    if (work->call != summer->last_call)
        summer->has_batch = gt_has_timed_batch(summer->process, summer->last_call = work->call);
    return summer->has_batch;
}

static void add_step(struct summer *summer, struct gt_selection *selection,
                     const struct gt_step *step) {
    const struct gt_process *process = summer->process;
    size_t end = gt_first_work(process, step->end_call);
    for (size_t i = gt_first_work(process, step->first_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        bool is_hidden =
            step->is_timed && !gt_work_is_timed(work) && is_in_timed_batch(summer, work);
        add_work(summer, &summer->sums[summer->index_of_site[work->site]], step, work, is_hidden);
        uint32_t variant = summer->variant_of_site[work->site];
        if (variant)
            add_work(summer, &summer->sums[summer->first_variant + variant - 1], step, work,
                     is_hidden);
    }
    for (; summer->touched.count; summer->touched.count--) {
        struct step_sums *sum = *GT_LAST(&summer->touched);
        sum->count += sum->step_count;
        sum->timed_count += step->is_timed ? sum->step_count : 0;
        sum->most = GT_MAX(sum->most, sum->step_count);
        sum->sum_ns += sum->step_ns;
        sum->squares += sum->step_ns * sum->step_ns;
        sum->step_count = 0;
        sum->step_ns = 0;
    }
    for (size_t i = step->first_wait; i < step->end_wait; i++) {
        const struct gt_wait *wait = &process->waits.items[i];
        ++*gt_map_at(&selection->wait_counts, GT_WAIT_KEY(summer->trace, wait));
    }
}

static int compare_rows(const void *first, const void *second) {
    const struct gt_step_tally *a = first, *b = second;
    return a->step_ns != b->step_ns                 ? GT_ORDER(b->step_ns, a->step_ns)
           : a->count_per_step != b->count_per_step ? GT_ORDER(b->count_per_step, a->count_per_step)
                                                    : GT_ORDER(a->tally, b->tally);
}

// What shares are of. Batches hold the time of the passes inside them, so the two are never added.
struct whole {
    double kernels_ns, batches_ns, rest_ns;
    bool lacks_kernels; // so the kernels that have a time are not the whole
};

static void add_to_whole(struct whole *whole, const struct gt_tally *tally, int64_t time_ns) {
    if (tally->parent)
        return; // its kernel holds its time
    whole->lacks_kernels |= tally->kind == GT_WORK_KERNEL && time_ns == GT_UNKNOWN;
    *(tally->kind == GT_WORK_KERNEL  ? &whole->kernels_ns
      : tally->kind == GT_WORK_BATCH ? &whole->batches_ns
                                     : &whole->rest_ns) += (double)GT_MAX(time_ns, 0);
}

static double share_of(const struct whole *whole, const struct gt_tally *tally, int64_t time_ns) {
    double all_ns =
        tally->kind == GT_WORK_KERNEL && !(whole->lacks_kernels && whole->batches_ns > 0)
            ? whole->kernels_ns
            : fmax(whole->batches_ns, whole->kernels_ns + whole->rest_ns);
    return time_ns == GT_UNKNOWN ? NAN : (double)time_ns / all_ns;
}

// Batches and passes may be known only from their times, so an untimed step shows none.
static double count_per_step(const struct gt_selection *selection, const struct gt_tally *tally,
                             const struct step_sums *sum) {
    return tally->kind >= GT_WORK_BATCH && sum->timed_count
               ? (double)sum->timed_count / (double)selection->summary->timed_count
               : (double)sum->count / (double)selection->count;
}

// A few dispatches with no time are taken to be like the rest.
static double scale_for_hidden(const struct step_sums *sum) {
    if (!sum->known_count || gt_hides_too_many(sum->known_count, sum->hidden_count))
        return NAN;
    return 1 + (double)sum->hidden_count / (double)sum->known_count;
}

static void tally_selection(const struct gt_report *report, struct summer *summer,
                            struct gt_selection *selection) {
    size_t count = tally_count(report);
    summer->sums = gt_alloc(count, sizeof *summer->sums);
    GT_EACH_CHOSEN_STEP (step, selection->result)
        if (gt_is_selected(selection, step))
            add_step(summer, selection, step);
    double timed = (double)selection->summary->timed_count;
    struct whole whole = {0};
    for (size_t i = 0; i < count; i++) {
        const struct step_sums *sum = &summer->sums[i];
        if (!sum->count)
            continue;
        double mean_ns = sum->sum_ns / timed, scale = scale_for_hidden(sum);
        struct gt_step_tally row = {
            .tally = tally_at(report, i),
            .count_per_step = count_per_step(selection, tally_at(report, i), sum),
            .most_per_step = sum->most,
            .step_ns = gt_whole_ns(mean_ns * scale),
            .step_error_ns =
                timed > 1
                    ? scale * sqrt(fmax(sum->squares / timed - mean_ns * mean_ns, 0) / (timed - 1))
                    : NAN,
            .roofline = gt_blank_roofline(),
            .step_bytes = NAN,
            .floor_ns = NAN};
        add_to_whole(&whole, row.tally, row.step_ns);
        GT_PUSH(table_of(selection, (i >= report->kernels.count) + (i >= first_variant(report))),
                row);
    }
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct gt_step_tallies *rows = table_of(selection, table);
        GT_EACH (row, rows)
            row->share = share_of(&whole, row->tally, row->step_ns);
        GT_SORT(rows, compare_rows);
    }
    free(summer->sums);
}

static void tally_process(const struct gt_report *report, struct gt_analysis *analysis) {
    struct summer summer = {.trace = report->trace,
                            .process = analysis->result->process,
                            .variant_of_site = analysis->variant_of_site,
                            .first_variant = first_variant(report),
                            .last_call = GT_NONE};
    size_t site_count = summer.process->work_sites.entries.count;
    summer.index_of_site = gt_alloc(site_count, sizeof *summer.index_of_site);
    for (size_t i = 0; i < site_count; i++)
        if (analysis->tally_of_site[i])
            summer.index_of_site[i] = (uint32_t)index_of(report, analysis->tally_of_site[i]);
    if (analysis->result == report->main)
        tally_selection(report, &summer, &analysis->steady);
    GT_EACH_KIND (kind, analysis)
        if (kind->summary)
            tally_selection(report, &summer, kind);
    GT_VEC_FREE(&summer.touched);
    free(summer.index_of_site);
}

static void copy_steady(const struct gt_report *report, const struct gt_selection *steady) {
    size_t timed_count = steady->summary->timed_count;
    for (size_t i = 0; steady->count && i < tally_count(report); i++) {
        struct gt_tally *tally = tally_at(report, i);
        tally->count_per_step = 0;
        tally->most_per_step = 0;
        tally->step_ns = timed_count ? 0 : GT_UNKNOWN;
        tally->step_share = timed_count ? 0 : NAN;
        tally->step_error_ns = timed_count > 1 ? 0 : NAN;
    }
    for (int table = 0; table < TABLE_COUNT; table++) {
        GT_EACH (row, table_of(steady, table)) {
            struct gt_tally *tally = tally_at(report, index_of(report, row->tally));
            tally->count_per_step = row->count_per_step;
            tally->most_per_step = row->most_per_step;
            tally->step_ns = row->step_ns;
            tally->step_error_ns = row->step_error_ns;
            tally->step_share = row->share;
        }
    }
}

static void sum_kinds(const struct gt_report *report, const struct gt_analysis *main) {
    size_t count = tally_count(report);
    double *most = gt_alloc(count, sizeof *most);
    struct whole whole = {0};
    GT_EACH_KIND (kind, main) {
        for (int table = 0; kind->summary && gt_is_in_run(main, kind) && table < TABLE_COUNT;
             table++) {
            GT_EACH (row, table_of(kind, table)) {
                size_t index = index_of(report, row->tally);
                struct gt_tally *tally = tally_at(report, index);
                int64_t time_ns = row->step_ns == GT_UNKNOWN
                                      ? GT_UNKNOWN
                                      : gt_whole_ns((double)row->step_ns * (double)kind->count);
                double weight = time_ns == GT_UNKNOWN ? row->count_per_step * (double)kind->count
                                                      : (double)time_ns;
                tally->run_ns = gt_sum_known(tally->run_ns, time_ns);
                tally->run_count +=
                    time_ns == GT_UNKNOWN ? 0 : row->count_per_step * (double)kind->count;
                add_to_whole(&whole, tally, time_ns);
                if (!tally->main_kind || weight > most[index]) {
                    tally->main_kind = &main->result->steps.kinds.items[kind->kind];
                    most[index] = weight;
                }
            }
        }
    }
    for (size_t i = 0; main->result->run.verdict.bound && i < count; i++) {
        struct gt_tally *tally = tally_at(report, i);
        tally->run_ns = tally->main_kind ? tally->run_ns : 0;
        tally->run_share = share_of(&whole, tally, tally->run_ns);
    }
    free(most);
}

// The median steady step speaks for the run, unless other kinds or slow steps take much of that.
static bool leads_with_run(const struct gt_report *report, const struct gt_analysis *main) {
    const struct gt_verdict *run = &main->result->run.verdict, *step = &main->result->verdict;
    if (report->focus || !run->bound)
        return false;
    double steady_ns = (double)step->wall_ns * (double)main->steady.count;
    double busy_ns = (double)step->parts_ns[GT_PART_BUSY] * (double)main->steady.count;
    return !step->bound || (main->steady.count >= 10 && steady_ns < 0.8 * (double)run->wall_ns) ||
           (main->result->kinds.count > 1 && (steady_ns < 0.8 * (double)run->wall_ns ||
                                              busy_ns < 0.8 * (double)run->parts_ns[GT_PART_BUSY] ||
                                              steady_ns > 1.25 * (double)run->wall_ns));
}

// Work of unknown time comes before work that takes none, as a prompt's kernels do in a decode
// step.
static double rank_of(const struct gt_tally *tally) {
    return tally->ranked_ns == GT_UNKNOWN ? 0.5 : (double)tally->ranked_ns;
}

static int compare_ranks(const void *first, const void *second) {
    const struct gt_tally *a = *(const struct gt_tally *const *)first;
    const struct gt_tally *b = *(const struct gt_tally *const *)second;
    return rank_of(a) != rank_of(b) ? GT_ORDER(rank_of(b), rank_of(a)) : GT_ORDER(a, b);
}

static int compare_unknown_first(const void *first, const void *second) {
    bool a = (*(const struct gt_tally *const *)first)->ranked_ns == GT_UNKNOWN;
    bool b = (*(const struct gt_tally *const *)second)->ranked_ns == GT_UNKNOWN;
    return a != b ? GT_ORDER(b, a) : compare_ranks(first, second);
}

static void rank(struct gt_report *report) {
    struct whole whole = {0};
    size_t count = tally_count(report);
    for (size_t i = 0; i < count; i++) {
        struct gt_tally *tally = tally_at(report, i);
        tally->ranked_ns = report->ranking == GT_RANK_BY_RUN    ? tally->run_ns
                           : report->ranking == GT_RANK_BY_STEP ? tally->step_ns
                                                                : tally->total_ns;
        add_to_whole(&whole, tally, tally->ranked_ns);
        if (tally->parent)
            continue;
        if (tally->kind == GT_WORK_KERNEL)
            GT_PUSH(&report->ranked_kernels, tally);
        else
            GT_PUSH(&report->ranked_other_work, tally);
    }
    for (size_t i = 0; i < count; i++)
        tally_at(report, i)->ranked_share =
            share_of(&whole, tally_at(report, i), tally_at(report, i)->ranked_ns);
    // The few kernels that were alone in an encoder must not crowd out those with most of the time.
    bool is_mostly_unknown = 2 * whole.kernels_ns < whole.batches_ns;
    GT_SORT(&report->ranked_kernels, is_mostly_unknown ? compare_unknown_first : compare_ranks);
    GT_SORT(&report->ranked_other_work, compare_ranks);
}

void gt_tally_steps(struct gt_report *report, struct gt_analysis *analyses) {
    for (size_t i = 0; i < report->processes.count; i++)
        tally_process(report, &analyses[i]);
    const struct gt_analysis *main = &analyses[report->main - report->processes.items];
    copy_steady(report, &main->steady);
    sum_kinds(report, main);
    report->ranking = main->result->steps.source == GT_STEPS_RUN ? GT_RANK_BY_TOTAL
                      : leads_with_run(report, main)             ? GT_RANK_BY_RUN
                      : main->result->summary.timed_count        ? GT_RANK_BY_STEP
                                                                 : GT_RANK_BY_TOTAL;
    rank(report);
}
