// The tables of kernels, other work and waits.
#include "tool/analyse/roofline_stages.h"
#include "tool/base/demangle.h"
#include "tool/model/names.h"

#include <math.h>
#include <string.h>

// Kernels and other work share one table while they are counted.
struct tallies {
    struct gt_tally *items;
    size_t count, capacity;
    struct gt_map places; // an index plus one, by key_of
};

static uint64_t key_of(uint32_t kind, gt_str symbol) {
    return (uint64_t)kind << 32 | symbol;
}

static uint64_t key_of_site(const struct gt_process *process, uint32_t index) {
    const struct gt_work_site *site = gt_intern_data(&process->work_sites, index);
    return key_of(site->kind, gt_name_of_site(process, site));
}

struct gt_tally gt_blank_tally(enum gt_work_kind kind, gt_str symbol) {
    return (struct gt_tally){.kind = kind,
                             .symbol = symbol,
                             .min_ns = INT64_MAX,
                             .count_per_step = NAN,
                             .most_per_step = GT_UNKNOWN,
                             .step_ns = GT_UNKNOWN,
                             .step_error_ns = NAN,
                             .step_share = NAN,
                             .run_ns = GT_UNKNOWN,
                             .run_share = NAN,
                             .roofline = gt_blank_roofline(),
                             .step_bytes = NAN};
}

static uint32_t place_of(struct tallies *tallies, const struct gt_process *process, uint64_t key,
                         uint32_t kernel) {
    uint64_t *place = gt_map_at(&tallies->places, key);
    if (!*place) {
        GT_PUSH(tallies, gt_blank_tally((enum gt_work_kind)(key >> 32), (gt_str)key));
        *place = tallies->count;
        if (GT_LAST(tallies)->kind == GT_WORK_KERNEL)
            GT_LAST(tallies)->shared_name = process->kernels.items[kernel].shared_name;
    }
    return (uint32_t)*place - 1;
}

// Returns each site's index in the table.
static uint32_t *place_sites(struct tallies *tallies, const struct gt_process *process) {
    uint32_t *places = gt_alloc(process->work_sites.entries.count, sizeof *places);
    for (uint32_t i = 0; i < process->work_sites.entries.count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        places[i] = place_of(tallies, process, key_of_site(process, i), site->kernel);
    }
    return places;
}

static void add_earlier_works(struct tallies *tallies, const struct gt_analysis *analysis) {
    const struct gt_process *process = analysis->result->process;
    GT_EACH (work, &analysis->earlier->works) {
        const struct gt_rec_work_total *sums = &work->sums;
        uint64_t key = key_of((uint32_t)sums->kind, gt_name_of_total(process, work));
        uint32_t place = place_of(tallies, process, key, work->kernel);
        struct gt_tally *tally = &tallies->items[place];
        tally->count = gt_sum_ns(tally->count, (int64_t)sums->count);
        tally->size_bytes = gt_sum_ns(tally->size_bytes, (int64_t)sums->size_bytes);
        if (!sums->timed_count)
            continue;
        tally->timed_count = gt_sum_ns(tally->timed_count, (int64_t)sums->timed_count);
        tally->estimated_count = gt_sum_ns(tally->estimated_count, (int64_t)sums->estimated_count);
        tally->total_ns = gt_sum_ns(tally->total_ns, (int64_t)sums->total_ns);
        tally->min_ns = GT_MIN(tally->min_ns, (int64_t)sums->min_ns);
        tally->max_ns = GT_MAX(tally->max_ns, (int64_t)sums->max_ns);
    }
}

static void add_works(struct tallies *tallies, const struct gt_analysis *analysis) {
    const struct gt_process *process = analysis->result->process;
    uint32_t *places = place_sites(tallies, process);
    size_t end = gt_first_work(process, analysis->scope.end_call);
    for (size_t i = gt_first_work(process, analysis->scope.first_call); i < end; i++) {
        const struct gt_work *work = &process->works.items[i];
        struct gt_tally *tally = &tallies->items[places[work->site]];
        uint64_t size_bytes = gt_site_of_work(process, work)->size_bytes;
        tally->count++;
        tally->size_bytes =
            gt_sum_ns(tally->size_bytes, (int64_t)GT_MIN(size_bytes, (uint64_t)INT64_MAX));
        if (!gt_work_is_timed(work))
            continue;
        int64_t duration_ns = work->duration_ns;
        tally->timed_count++;
        tally->estimated_count += gt_work_is_estimated(work);
        tally->total_ns = gt_sum_ns(tally->total_ns, duration_ns);
        tally->min_ns = GT_MIN(tally->min_ns, duration_ns);
        tally->max_ns = GT_MAX(tally->max_ns, duration_ns);
    }
    free(places);
}

double gt_time_of_calls(const struct gt_process *process, size_t first, size_t end) {
    double sum_ns = 0;
    for (size_t call = first; call < end; call++) {
        bool has_batch = gt_has_timed_batch(process, call);
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++)
            if (gt_adds_time(process, &process->works.items[i], has_batch))
                sum_ns += (double)process->works.items[i].duration_ns;
    }
    return sum_ns;
}

const char *gt_work_kind_name(enum gt_work_kind kind) {
    static const char *const names[] = {"kernel", "copy", "fill", "batch", "pass"};
    return (size_t)kind < GT_COUNT_OF(names) ? names[kind] : "work";
}

void gt_average_tally(struct gt_tally *tally, double whole_ns) {
    if (!tally->size_bytes)
        tally->size_bytes = GT_UNKNOWN;
    if (tally->timed_count) {
        tally->mean_ns = gt_whole_ns((double)tally->total_ns / (double)tally->timed_count);
        tally->share = (double)tally->total_ns / whole_ns;
    } else {
        tally->total_ns = tally->mean_ns = tally->min_ns = tally->max_ns = GT_UNKNOWN;
        tally->share = NAN;
    }
}

static void finish_tally(const struct gt_report *report, struct gt_tally *tally, double all_ns) {
    const char *symbol = gt_text_of(report->trace, tally->symbol);
    bool is_kernel = tally->kind == GT_WORK_KERNEL;
    tally->name =
        *symbol ? gt_demangle(symbol) : gt_format("unnamed %s", gt_work_kind_name(tally->kind));
    tally->short_name = is_kernel && *symbol ? gt_short_name(symbol) : gt_strdup(tally->name);
    gt_average_tally(tally, is_kernel ? (double)report->kernel_ns : all_ns);
}

static int compare_tallies(const void *first, const void *second) {
    const struct gt_tally *a = first, *b = second;
    return a->total_ns != b->total_ns ? GT_ORDER(b->total_ns, a->total_ns)
           : a->count != b->count     ? GT_ORDER(b->count, a->count)
                                      : strcmp(a->name, b->name);
}

static void tell_kernels_apart(struct gt_report *report) {
    size_t count = report->kernels.count;
    char **names = gt_alloc(2 * count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        names[i] = report->kernels.items[i].short_name;
        names[count + i] = report->kernels.items[i].name;
    }
    gt_tell_apart(names, names + count, count);
    for (size_t i = 0; i < count; i++)
        report->kernels.items[i].short_name = names[i];
    free(names);
}

void gt_tally_work(struct gt_report *report, struct gt_analysis *analyses) {
    struct tallies tallies = {0};
    for (size_t i = 0; i < report->processes.count; i++)
        add_works(&tallies, &analyses[i]);
    for (size_t i = 0; i < report->processes.count; i++)
        add_earlier_works(&tallies, &analyses[i]);
    double all_ns = 0;
    for (size_t i = 0; i < report->processes.count; i++)
        all_ns += (double)analyses[i].earlier->run.work_ns +
                  gt_time_of_calls(analyses[i].result->process, analyses[i].scope.first_call,
                                   analyses[i].scope.end_call);
    GT_EACH (tally, &tallies) {
        if (!tally->count)
            continue;
        finish_tally(report, tally, all_ns);
        if (tally->kind == GT_WORK_KERNEL)
            GT_PUSH(&report->kernels, *tally);
        else
            GT_PUSH(&report->other_work, *tally);
    }
    GT_SORT(&report->kernels, compare_tallies);
    GT_SORT(&report->other_work, compare_tallies);
    tell_kernels_apart(report);

    gt_map_clear(&tallies.places);
    GT_EACH (tally, &report->kernels)
        *gt_map_at(&tallies.places, key_of(tally->kind, tally->symbol)) = (uintptr_t)tally;
    GT_EACH (tally, &report->other_work)
        *gt_map_at(&tallies.places, key_of(tally->kind, tally->symbol)) = (uintptr_t)tally;
    for (struct gt_analysis *analysis = analyses; analysis < analyses + report->processes.count;
         analysis++) {
        const struct gt_process *process = analysis->result->process;
        analysis->tally_of_site =
            gt_alloc(process->work_sites.entries.count, sizeof(struct gt_tally *));
        for (uint32_t i = 0; i < process->work_sites.entries.count; i++)
            analysis->tally_of_site[i] =
                (struct gt_tally *)(uintptr_t)*gt_map_at(&tallies.places, key_of_site(process, i));
    }
    GT_VEC_FREE(&tallies);
    gt_map_free(&tallies.places);
}

const char *gt_short_name_of(const struct gt_report *report, gt_str symbol) {
    GT_EACH (tally, &report->kernels)
        if (tally->symbol == symbol)
            return tally->short_name;
    return gt_text_of(report->trace, symbol);
}

static struct gt_wait_tally *tally_of_wait(struct gt_report *report, struct gt_map *places,
                                           const struct gt_wait *wait) {
    uint64_t *place = gt_map_at(places, GT_WAIT_KEY(report->trace, wait));
    if (!*place) {
        GT_PUSH(&report->waits, (struct gt_wait_tally){.name = wait->name,
                                                       .caller = wait->caller,
                                                       .stack = wait->stack});
        *place = report->waits.count;
    }
    return &report->waits.items[*place - 1];
}

static void add_earlier_waits(struct gt_report *report, struct gt_map *places,
                              const struct gt_wait_total *total) {
    struct gt_wait wait = gt_wait_of_total(total);
    struct gt_wait_tally *tally = tally_of_wait(report, places, &wait);
    tally->count = gt_sum_ns(tally->count, (int64_t)total->sums.count);
    tally->stalled_count = gt_sum_ns(tally->stalled_count, (int64_t)total->sums.stalled_count);
    tally->total_ns = gt_sum_ns(tally->total_ns, (int64_t)total->sums.total_ns);
    tally->is_inferred |= total->sums.is_inferred != 0;
}

static int compare_waits(const void *first, const void *second) {
    const struct gt_wait_tally *a = first, *b = second;
    return a->total_ns != b->total_ns ? GT_ORDER(b->total_ns, a->total_ns)
           : a->name != b->name       ? GT_ORDER(a->name, b->name)
           : a->caller != b->caller   ? GT_ORDER(a->caller, b->caller)
                                      : GT_ORDER(a->stack, b->stack);
}

static void tally_stalls(struct gt_report *report, const struct gt_analysis *analysis) {
    const struct gt_process_report *result = analysis->result;
    int64_t start_ns = INT64_MIN, end_ns = analysis->is_whole_run ? INT64_MAX : INT64_MIN;
    if (!analysis->is_whole_run && result->first_step < result->end_step) {
        start_ns = result->steps.items[result->first_step].start_ns;
        end_ns = result->steps.items[result->end_step - 1].end_ns;
    }
    GT_EACH (stored, &result->process->ranges) {
        struct gt_range range = gt_range_of(result->process, stored);
        if (range.kind != GT_RANGE_STALL || range.start_ns < start_ns || range.start_ns >= end_ns)
            continue;
        report->stall_count++;
        report->stall_ns = gt_sum_ns(report->stall_ns, range.duration_ns);
    }
}

void gt_tally_waits(struct gt_report *report, struct gt_analysis *analyses) {
    struct gt_map places = {0};
    for (size_t i = 0; i < report->processes.count; i++) {
        tally_stalls(report, &analyses[i]);
        const struct gt_wait *waits = analyses[i].result->process->waits.items;
        for (size_t j = analyses[i].scope.first_wait; j < analyses[i].scope.end_wait; j++) {
            struct gt_wait_tally *tally = tally_of_wait(report, &places, &waits[j]);
            tally->count++;
            tally->is_inferred |= (waits[j].flags & GT_WAIT_INFERRED) != 0;
            tally->stalled_count += (waits[j].flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) != 0;
            tally->total_ns = gt_sum_ns(tally->total_ns, waits[j].duration_ns);
        }
    }
    for (size_t i = 0; i < report->processes.count; i++)
        GT_EACH (total, &analyses[i].earlier->waits)
            add_earlier_waits(report, &places, total);
    const struct gt_selection *steady = &analyses[report->main - report->processes.items].steady;
    GT_EACH (tally, &report->waits) {
        uint64_t key = GT_WAIT_KEY(report->trace, tally);
        tally->count_per_step =
            (double)gt_map_get(&steady->wait_counts, key) / (double)steady->count;
        tally->refill_ns = steady->median_step
                               ? gt_whole_ns((double)gt_map_get(&steady->split.refill_ns, key) *
                                             steady->idle_scale)
                               : GT_UNKNOWN;
    }
    GT_SORT(&report->waits, compare_waits);
    gt_map_free(&places);
}
