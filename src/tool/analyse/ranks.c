// Which of several processes holds the others back, and which one speaks for the run.
#include "tool/analyse/stages.h"

#include <math.h>

// By less than this share of a step, ranks differ by chance.
static const double LEAST_LAG = 0.05;

enum sign {
    SLOWEST,     // its steps take longest
    AWAITED,     // collectives keep the steps equal, and the others spend theirs waiting for it
    MOST_LOADED, // its own kernels take longest
    SIGN_COUNT,
};

// The higher, the more like a straggler; NAN where unknown.
static double figure_ns(const struct gt_process_report *rank, enum sign sign) {
    double collective_ns = rank->collective_ns == GT_UNKNOWN ? NAN : (double)rank->collective_ns;
    if (sign == SLOWEST)
        return rank->summary.wall_ns.median;
    if (sign == AWAITED)
        return -collective_ns;
    return rank->summary.kernel_ns.mean - (isnan(collective_ns) ? 0 : collective_ns);
}

// Ranks are processes with a rank or, where there are none, those that run the busiest's program.
static bool is_rank(const struct gt_report *report, const struct gt_process_report *result) {
    const struct gt_process *process = result->process, *busiest = report->main->process;
    if (!result->summary.count)
        return false;
    if (busiest->rank != GT_UNKNOWN)
        return process->rank != GT_UNKNOWN;
    return process->program == busiest->program && 2 * process->calls.count >= busiest->calls.count;
}

static char *word_evidence(enum sign sign, double own_ns, double others_ns) {
    struct gt_shown own = gt_show_duration(gt_whole_ns(fabs(own_ns)));
    struct gt_shown others = gt_show_duration(gt_whole_ns(fabs(others_ns)));
    if (sign == SLOWEST)
        return gt_format("Its steps take %s; the others' take %s.", own.text, others.text);
    if (sign == AWAITED)
        return gt_format("The others spend %s a step in collectives, waiting for it; it spends %s.",
                         others.text, own.text);
    return gt_format("Its kernels take %s a step; the others' take %s.", own.text, others.text);
}

static void look_for(struct gt_report *report, enum sign sign) {
    double *figures_ns = gt_alloc(report->processes.count, sizeof *figures_ns);
    const struct gt_process_report *worst = NULL;
    size_t count = 0;
    GT_EACH (rank, &report->processes) {
        if (!is_rank(report, rank) || isnan(figure_ns(rank, sign)))
            continue;
        figures_ns[count++] = figure_ns(rank, sign);
        if (!worst || figure_ns(rank, sign) > figure_ns(worst, sign))
            worst = rank;
    }
    if (worst && count > 1) {
        double own_ns = gt_distribution_of(figures_ns, count).max;
        double others_ns = gt_quantile(figures_ns, count - 1, 0.5);
        if (own_ns - others_ns > LEAST_LAG * worst->summary.wall_ns.median) {
            report->straggler = worst;
            report->straggler_evidence = word_evidence(sign, own_ns, others_ns);
        }
    }
    free(figures_ns);
}

static uint64_t work_count_of(const struct gt_process *process) {
    uint64_t count = process->works.count;
    for (size_t i = 0; process->earlier && i < process->earlier->works.count; i++)
        count += process->earlier->works.items[i].sums.count;
    return count;
}

void gt_choose_main(struct gt_report *report) {
    report->main = report->processes.items;
    GT_EACH (result, &report->processes) {
        bool has_steps = result->summary.count > 0,
             main_has_steps = report->main->summary.count > 0;
        if (has_steps != main_has_steps
                ? has_steps
                : work_count_of(result->process) > work_count_of(report->main->process))
            report->main = result;
    }
    for (int sign = 0; sign < SIGN_COUNT && !report->straggler && !report->trace->has_several_runs;
         sign++)
        look_for(report, (enum sign)sign);
    if (report->straggler)
        report->main = report->straggler;
}
