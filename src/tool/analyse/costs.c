#include "tool/analyse/costs.h"

#include "tool/analyse/split.h"
#include "tool/base/map.h"

#include <math.h>
#include <string.h>

// Two runs on one quiet machine differ by less than this.
static const double TIME_NOISE = 0.2;

struct step_sets {
    struct gt_step_set *items;
    size_t count, capacity;
};

static struct gt_cost unknown_cost(void) {
    struct gt_cost cost = {0};
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        cost.counts[counter].worst = cost.counts[counter].median = GT_UNKNOWN;
    for (int time = 0; time < GT_TIME_COUNT; time++)
        cost.times_ns[time] = GT_UNKNOWN;
    return cost;
}

static void add_time(struct gt_cost *cost, enum gt_time_cost time, double time_ns, double high_ns) {
    if (gt_whole_ns(time_ns) <= cost->times_ns[time])
        return;
    cost->times_ns[time] = gt_whole_ns(time_ns);
    cost->time_slacks_ns[time] = fmax(TIME_NOISE * time_ns, 2 * (high_ns - time_ns));
}

static void add_summary(struct gt_cost *cost, const struct gt_process_report *process,
                        const struct gt_step_summary *summary) {
    cost->step_count += summary->steady_count;
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
        struct gt_count_cost *count = &cost->counts[counter];
        if (summary->worst[counter] == GT_UNKNOWN)
            continue;
        if (summary->median[counter] != GT_UNKNOWN &&
            (count->median == GT_UNKNOWN || summary->median[counter] < count->median))
            count->median = summary->median[counter];
        if (summary->worst[counter] > count->worst) {
            count->worst = summary->worst[counter];
            count->process = process;
            count->step = summary->worst_step[counter];
        }
    }
    add_time(cost, GT_TIME_WALL, summary->wall_ns.median, summary->wall_ns.median_high);
    add_time(cost, GT_TIME_P99_WALL, summary->wall_ns.p99, summary->wall_ns.max);
    add_time(cost, GT_TIME_GPU, summary->busy_ns.median, summary->busy_ns.median_high);
}

static int compare_counts(const void *a, const void *b) {
    return GT_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

// A count that takes few values, the highest of them again and again, has shown its worst. One that
// the data decides, as with a choice of experts, gets the width of its middle four fifths on top.
static double scatter_of(int64_t *counts, size_t count) {
    qsort(counts, count, sizeof *counts, compare_counts);
    size_t values = 1;
    for (size_t i = 1; i < count; i++)
        values += counts[i] != counts[i - 1];
    if (values < 3 || (values == 3 && counts[count - 1] == counts[count - 2]))
        return 0;
    size_t tenth = count / 10;
    return (double)(counts[count - 1 - tenth] - counts[tenth]);
}

static void add_scatter(struct gt_cost *cost, struct gt_step_set set) {
    size_t room = set.kind->summary.count, count = 0;
    int64_t *samples = gt_alloc(room, GT_COUNTER_COUNT * sizeof *samples);
    GT_EACH (step, &set.process->steps) {
        cost->is_in_loop |= gt_step_set_holds(set, step) && step->is_steady;
        if (!gt_step_set_holds(set, step))
            continue;
        int64_t counters[GT_COUNTER_COUNT];
        gt_step_count(set.process->process, step, counters);
        for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
            samples[counter * room + count] = counters[counter];
        count++;
    }
    for (int counter = 0; count && counter < GT_COUNTER_COUNT; counter++)
        cost->counts[counter].slack =
            fmax(cost->counts[counter].slack, scatter_of(samples + counter * room, count));
    free(samples);
}

// `sets` has an item for each of `names`.
static void add_sets(const struct gt_process_report *process, struct gt_intern *names,
                     struct step_sets *sets) {
    for (size_t i = 0; gt_has_true_steps(process) && i < process->kinds.count; i++) {
        const struct gt_kind_report *kind = &process->kinds.items[i];
        struct step_sets *named =
            &sets[gt_intern(names, kind->kind->name, strlen(kind->kind->name))];
        GT_PUSH(named, (struct gt_step_set){process, kind});
    }
}

static void gather_kinds(const struct gt_report *report, struct gt_costs *costs) {
    struct gt_intern names = {0};
    struct step_sets *sets = gt_alloc(report->processes.count, GT_KIND_LIMIT * sizeof *sets);
    add_sets(report->main, &names, sets);
    GT_EACH (process, &report->processes)
        if (process != report->main)
            add_sets(process, &names, sets);
    for (struct step_sets *members = sets; members < sets + names.entries.count; members++) {
        struct gt_cost cost = unknown_cost();
        GT_EACH (set, members) {
            cost.kind = cost.kind ? cost.kind : set->kind->kind;
            add_summary(&cost, set->process, &set->kind->summary);
            add_scatter(&cost, *set);
        }
        gt_inventory_of_steps(report, members->items, members->count, &cost.inventory);
        GT_PUSH(&costs->kinds, cost);
        GT_VEC_FREE(members);
    }
    free(sets);
    gt_intern_free(&names);
}

static bool are_siblings(const struct gt_cost *a, const struct gt_cost *b) {
    return a != b && strcmp(a->kind->label, b->kind->label) == 0;
}

// What one kind has shown, another may yet. A rare kind may scatter as widely as any, and cost what
// its other sizes do. The odd step of a server, such as the one after a request joins, falls at
// whatever the batch size then is.
static double borrowed_slack(const struct gt_cost *cost, const struct gt_cost *other, int counter) {
    const struct gt_count_cost *own = &cost->counts[counter], *shown = &other->counts[counter];
    bool is_rare = cost->step_count < GT_ENOUGH_STEPS;
    if (own->worst == GT_UNKNOWN || shown->worst <= 0)
        return 0;
    double slack = is_rare ? shown->slack / (double)shown->worst * (double)own->worst : 0;
    if (!are_siblings(cost, other) || other->step_count < GT_ENOUGH_STEPS ||
        (!is_rare && shown->worst == shown->median))
        return slack;
    int64_t usual = is_rare ? GT_MAX(own->median, shown->median) : own->median;
    return fmax(slack, (double)(usual + shown->worst - shown->median - own->worst));
}

// The total gains only from scatter: the odd steps of a run of fixed length are a fixed number.
static void share_slack(struct gt_costs *costs, int counter) {
    double *slacks = gt_alloc(costs->kinds.count, sizeof *slacks);
    for (size_t i = 0; i < costs->kinds.count; i++) {
        const struct gt_cost *cost = &costs->kinds.items[i];
        slacks[i] = cost->counts[counter].slack;
        costs->total.counts[counter].slack += slacks[i] * (double)cost->step_count;
        GT_EACH (other, &costs->kinds)
            slacks[i] = fmax(slacks[i], borrowed_slack(cost, other, counter));
    }
    struct gt_count_cost *loop = &costs->loop.counts[counter];
    for (size_t i = 0; i < costs->kinds.count; i++) {
        struct gt_count_cost *count = &costs->kinds.items[i].counts[counter];
        count->slack = slacks[i];
        if (costs->kinds.items[i].is_in_loop)
            loop->slack = fmax(loop->slack, (double)(count->worst - loop->worst) + count->slack);
    }
    free(slacks);
}

// Whether the loop's unbroken runs have many lengths, as they do where requests come as they
// please.
static bool has_uneven_runs(const struct gt_steps *steps) {
    enum { MANY = 4 };
    struct gt_map lengths = {0};
    uint64_t length = 0;
    GT_EACH (step, steps) {
        if (!step->is_steady && step->is_whole && length)
            gt_map_at(&lengths, length);
        length = step->is_steady ? length + 1 : 0;
    }
    bool is_uneven = lengths.count >= MANY;
    gt_map_free(&lengths);
    return is_uneven;
}

// The pause that ends warm-up does not count.
static bool is_often_idle(const struct gt_steps *steps) {
    size_t pause_count = 0;
    double idle_ns = 0, busy_ns = 0;
    GT_EACH (step, steps) {
        if (step == steps->items || !step->is_whole || !step[-1].is_whole)
            continue;
        busy_ns += (double)step->end_ns - (double)step->start_ns;
        idle_ns += step->follows_idle ? (double)step->start_ns - (double)step[-1].end_ns : 0;
        pause_count += step->follows_idle;
    }
    return pause_count > 1 && idle_ns > busy_ns / 4;
}

// A program serves others where it often waits for work, or where its batch has several sizes.
static bool serves_requests(const struct gt_process_report *main, const struct gt_costs *costs) {
    GT_EACH (cost, &costs->kinds)
        GT_EACH (other, &costs->kinds)
            if (cost->kind->phase != GT_PHASE_PREFILL && are_siblings(cost, other))
                return true;
    return is_often_idle(&main->steps) || has_uneven_runs(&main->steps);
}

void gt_costs_take(const struct gt_report *report, struct gt_costs *costs) {
    *costs = (struct gt_costs){.total = unknown_cost(), .loop = unknown_cost()};
    gt_inventory_take(report, &costs->inventory);
    GT_EACH (process, &report->processes)
        if (gt_has_true_steps(process) || process->summary.dropped_steady_count ||
            (process == report->main && process->summary.steady_count))
            add_summary(&costs->loop, process, &process->summary);
    gather_kinds(report, costs);
    GT_EACH (cost, &costs->kinds)
        GT_EACH (other, &costs->kinds)
            cost->is_mere_warm_up |=
                !cost->step_count && other->step_count && are_siblings(cost, other);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++) {
        struct gt_count_cost *total = &costs->total.counts[counter];
        total->worst = total->median = report->counters[counter];
        share_slack(costs, counter);
    }
    // An inferred wait point is missed where the GPU finishes first, so as many again may show.
    GT_EACH (wait, &report->waits)
        costs->total.counts[GT_WAIT_POINTS].slack += wait->is_inferred ? (double)wait->count : 0;
    int64_t named_count = 0;
    GT_EACH (tally, &report->kernels)
        named_count = gt_sum_ns(named_count, tally->count);
    costs->names_all_kernels = named_count >= report->counters[GT_DISPATCHES];
    costs->follows_load =
        costs->kinds.count && (!costs->names_all_kernels || serves_requests(report->main, costs));
}

void gt_costs_free(struct gt_costs *costs) {
    GT_EACH (kind, &costs->kinds)
        gt_inventory_free(&kind->inventory);
    GT_VEC_FREE(&costs->kinds);
    gt_inventory_free(&costs->inventory);
}
