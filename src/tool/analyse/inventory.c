#include "tool/analyse/inventory.h"

#include "tool/analyse/split.h"
#include "tool/base/map.h"
#include "tool/model/names.h"

#include <string.h>

// Counts one entry step by step, keeping the most and the least.
struct tally {
    const struct gt_step *step;
    int64_t in_step, counts[GT_SCOPE_COUNT];
    int64_t least; // of the steps that held it, before this one
    size_t step_count;
};

struct list_builder {
    struct gt_intern keys; // numbered as the tallies and the entries are
    GT_VEC(struct tally) tallies;
    struct gt_entries *entries;
    struct gt_map origins; // from an entry and a stack to an index in its origins, plus one
};

struct collector {
    const struct gt_trace *trace;
    struct list_builder lists[GT_LIST_COUNT];
    uint32_t *entry_of_symbol; // an index plus one, so that 0 is none
    size_t step_count;

    // The last kernel, likewise, of any thread of the process in hand and of each.
    const struct gt_process *process;
    uint32_t latest, *latest_of_thread;
};

struct gt_entry *gt_entries_add(struct gt_entries *entries, const char *name, const char *after,
                                const char *caller) {
    GT_PUSH(entries, (struct gt_entry){.name = gt_strdup(name),
                                       .after = gt_strdup(after),
                                       .caller = gt_strdup(caller)});
    return GT_LAST(entries);
}

int gt_entry_compare(const void *first, const void *second) {
    const struct gt_entry *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->after, b->after);
    return order ? order : strcmp(a->caller, b->caller);
}

bool gt_has_true_steps(const struct gt_process_report *process) {
    return process->summary.steady_count && process->steps.source != GT_STEPS_RUN;
}

static void count_one(struct tally *tally, const struct gt_step *step) {
    tally->counts[GT_SCOPE_TOTAL]++;
    if (!step)
        return;
    if (step != tally->step) {
        tally->least = tally->step_count++ ? GT_MIN(tally->least, tally->in_step) : INT64_MAX;
        tally->in_step = 0;
        tally->step = step;
    }
    tally->in_step++;
    tally->counts[GT_SCOPE_STEP] = GT_MAX(tally->counts[GT_SCOPE_STEP], tally->in_step);
}

static struct gt_entry_origin *origin_of(struct list_builder *list, uint32_t index,
                                         gt_stack stack) {
    struct gt_entry *entry = &list->entries->items[index];
    uint64_t *number = gt_map_at(&list->origins, (uint64_t)index << 32 | stack);
    if (!*number) {
        GT_PUSH(&entry->origins, (struct gt_entry_origin){.stack = stack});
        *number = entry->origins.count;
    }
    return &entry->origins.items[*number - 1];
}

static void count_origin(struct list_builder *list, uint32_t index, gt_stack stack,
                         const struct gt_step *step) {
    struct gt_entry_origin *origin = origin_of(list, index, stack);
    origin->counts[GT_SCOPE_STEP] += step != NULL;
    origin->counts[GT_SCOPE_TOTAL]++;
}

bool gt_step_set_holds(struct gt_step_set set, const struct gt_step *step) {
    if (!set.kind)
        return step->is_steady;
    return &set.process->steps.kinds.items[step->kind] == set.kind->kind &&
           (step->is_whole || !set.kind->summary.steady_count);
}

// The symbol of a work that is a kernel, or GT_NONE.
static gt_str symbol_of(const struct gt_process *process, size_t work) {
    const struct gt_work_site *site = gt_site_of_work(process, &process->works.items[work]);
    return site->kind == GT_WORK_KERNEL ? gt_name_of_site(process, site) : GT_NONE;
}

static uint32_t entry_with_key(struct list_builder *list, const void *key, size_t size_bytes,
                               const char *name, const char *after, const char *caller) {
    uint32_t index = gt_intern(&list->keys, key, size_bytes);
    if (index >= list->tallies.count) {
        GT_PUSH(&list->tallies, (struct tally){0});
        gt_entries_add(list->entries, name, after, caller);
    }
    return index;
}

// Kernels that share a short name share an entry, which keeps a budget short.
static uint32_t entry_of_kernel(struct collector *collector, gt_str symbol) {
    struct list_builder *kernels = &collector->lists[GT_LIST_KERNELS];
    uint32_t index = collector->entry_of_symbol[symbol] - 1;
    if (index >= kernels->tallies.count) {
        char *name = gt_short_name(gt_text_of(collector->trace, symbol));
        index = entry_with_key(kernels, name, strlen(name), name, "", "");
        collector->entry_of_symbol[symbol] = index + 1;
        free(name);
    }
    return index;
}

// `kernel` is an entry's index plus one, or 0.
static uint32_t entry_of_wait(struct collector *collector, const struct gt_wait *wait,
                              uint32_t kernel) {
    const struct gt_entries *kernels = collector->lists[GT_LIST_KERNELS].entries;
    uint32_t key[] = {wait->name, kernel, wait->caller};
    return entry_with_key(
        &collector->lists[GT_LIST_WAITS], key, sizeof key, gt_text_of(collector->trace, wait->name),
        kernel ? kernels->items[kernel - 1].name : "", gt_text_of(collector->trace, wait->caller));
}

static void take_wait(struct collector *collector, const struct gt_wait *wait, uint32_t kernel,
                      const struct gt_step *step) {
    struct list_builder *waits = &collector->lists[GT_LIST_WAITS];
    uint32_t index = entry_of_wait(collector, wait, kernel);
    count_one(&waits->tallies.items[index], step);
    count_origin(waits, index, wait->stack, step);
}

// The kernel before a wait is its own thread's latest, or any thread's where it has launched none.
// `step` is `range` itself, or NULL where that counts for the run alone.
static void take_range(struct collector *collector, const struct gt_step *range,
                       const struct gt_step *step) {
    const struct gt_process *process = collector->process;
    size_t thread_count = process->threads.count, wait = range->first_wait;
    collector->step_count += step != NULL;
    for (size_t call = range->first_call;; call++) {
        bool is_past_calls = call >= range->end_call;
        for (; wait < range->end_wait; wait++) {
            const struct gt_wait *point = &process->waits.items[wait];
            if (!is_past_calls && point->start_ns >= process->calls.items[call].start_ns)
                break;
            uint32_t own =
                point->thread < thread_count ? collector->latest_of_thread[point->thread] : 0;
            take_wait(collector, point, own ? own : collector->latest, step);
        }
        if (is_past_calls)
            break;
        uint32_t thread = gt_site_of_call(process, &process->calls.items[call])->thread;
        for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
            gt_str symbol = symbol_of(process, i);
            if (symbol == GT_NONE)
                continue;
            uint32_t entry = entry_of_kernel(collector, symbol);
            collector->latest = collector->latest_of_thread[GT_MIN(thread, thread_count)] =
                entry + 1;
            count_one(&collector->lists[GT_LIST_KERNELS].tallies.items[entry], step);
            gt_stack stack = gt_site_of_work(process, &process->works.items[i])->stack;
            if (stack)
                count_origin(&collector->lists[GT_LIST_KERNELS], entry, stack, step);
        }
    }
}

static void forget_latest(struct collector *collector, const struct gt_process *process) {
    free(collector->latest_of_thread);
    collector->latest_of_thread = gt_alloc(process->threads.count + 1, sizeof(uint32_t));
    collector->latest = 0;
    collector->process = process;
}

static struct collector begin_collecting(const struct gt_report *report,
                                         struct gt_inventory *inventory) {
    *inventory = (struct gt_inventory){0};
    struct collector collector = {
        .trace = report->trace,
        .entry_of_symbol = gt_alloc(report->trace->strings.entries.count, sizeof(uint32_t))};
    for (int list = 0; list < GT_LIST_COUNT; list++)
        collector.lists[list].entries = &inventory->lists[list];
    return collector;
}

static void end_collecting(struct collector *collector) {
    for (int list = 0; list < GT_LIST_COUNT; list++) {
        struct list_builder *builder = &collector->lists[list];
        for (size_t i = 0; i < builder->tallies.count; i++) {
            const struct tally *tally = &builder->tallies.items[i];
            struct gt_entry *entry = &builder->entries->items[i];
            memcpy(entry->counts, tally->counts, sizeof tally->counts);
            if (tally->step_count == collector->step_count)
                entry->least = GT_MIN(tally->least, tally->in_step);
            entry->is_frequent = entry->least || (tally->step_count >= GT_ENOUGH_STEPS &&
                                                  4 * tally->step_count >= collector->step_count);
        }
        GT_SORT(builder->entries, gt_entry_compare);
        GT_VEC_FREE(&builder->tallies);
        gt_intern_free(&builder->keys);
        gt_map_free(&builder->origins);
    }
    free(collector->entry_of_symbol);
    free(collector->latest_of_thread);
}

static void add_to_run(struct list_builder *list, uint32_t index, uint64_t count) {
    int64_t *total = &list->tallies.items[index].counts[GT_SCOPE_TOTAL];
    *total = gt_sum_ns(*total, (int64_t)count);
}

// They count for the run alone, and what kernel a wait followed is not known.
static void take_earlier(struct collector *collector, const struct gt_process *process) {
    GT_EACH (work, &process->earlier->works)
        if (work->sums.kind == GT_WORK_KERNEL)
            add_to_run(&collector->lists[GT_LIST_KERNELS],
                       entry_of_kernel(collector, gt_name_of_total(process, work)),
                       work->sums.count);
    GT_EACH (total, &process->earlier->waits) {
        struct gt_wait wait = gt_wait_of_total(total);
        uint32_t index = entry_of_wait(collector, &wait, 0);
        add_to_run(&collector->lists[GT_LIST_WAITS], index, total->sums.count);
        int64_t *count =
            &origin_of(&collector->lists[GT_LIST_WAITS], index, wait.stack)->counts[GT_SCOPE_TOTAL];
        *count = gt_sum_ns(*count, (int64_t)total->sums.count);
    }
}

void gt_inventory_take(const struct gt_report *report, struct gt_inventory *inventory) {
    struct collector collector = begin_collecting(report, inventory);
    GT_EACH (each, &report->processes) {
        forget_latest(&collector, each->process);
        struct gt_step gap = {0};
        GT_EACH (step, &each->steps) {
            if (!step->is_steady)
                continue;
            gap.end_call = step->first_call;
            gap.end_wait = step->first_wait;
            take_range(&collector, &gap, NULL);
            take_range(&collector, step, step);
            gap.first_call = step->end_call;
            gap.first_wait = step->end_wait;
        }
        gap.end_call = (uint32_t)each->process->calls.count;
        gap.end_wait = (uint32_t)each->process->waits.count;
        take_range(&collector, &gap, NULL);
    }
    GT_EACH (each, &report->processes)
        if (each->process->earlier)
            take_earlier(&collector, each->process);
    end_collecting(&collector);
}

// No wait is after a kernel of the step before, whose kind depends on the load.
void gt_inventory_of_steps(const struct gt_report *report, const struct gt_step_set *sets,
                           size_t set_count, struct gt_inventory *inventory) {
    struct collector collector = begin_collecting(report, inventory);
    for (const struct gt_step_set *set = sets; set < sets + set_count; set++) {
        GT_EACH (step, &set->process->steps) {
            if (gt_step_set_holds(*set, step)) {
                forget_latest(&collector, set->process->process);
                take_range(&collector, step, step);
            }
        }
    }
    end_collecting(&collector);
}

void gt_inventory_free(struct gt_inventory *inventory) {
    for (int list = 0; list < GT_LIST_COUNT; list++) {
        GT_EACH (entry, &inventory->lists[list]) {
            free(entry->name);
            free(entry->after);
            free(entry->caller);
            GT_EACH (place, &entry->places)
                free(*place);
            GT_VEC_FREE(&entry->places);
            GT_VEC_FREE(&entry->origins);
        }
        GT_VEC_FREE(&inventory->lists[list]);
    }
}

void gt_count_dispatches(const struct gt_report *report, const struct gt_indexes *groups_of_kernel,
                         size_t group_count, int64_t (*counts)[GT_SCOPE_COUNT]) {
    struct tally *tallies = gt_alloc(group_count, sizeof *tallies);
    struct gt_indexes *groups_of_symbol =
        gt_alloc(report->trace->strings.entries.count, sizeof *groups_of_symbol);
    for (size_t i = 0; i < report->kernels.count; i++)
        groups_of_symbol[report->kernels.items[i].symbol] = groups_of_kernel[i];
    GT_EACH (each, &report->processes) {
        const struct gt_process *process = each->process;
        for (size_t i = 0; i < process->works.count; i++) {
            gt_str symbol = symbol_of(process, i);
            if (symbol == GT_NONE || !groups_of_symbol[symbol].count)
                continue;
            const struct gt_step *step =
                gt_step_holding(&each->steps, process->works.items[i].call);
            GT_EACH (group, &groups_of_symbol[symbol])
                count_one(&tallies[*group], step && step->is_steady ? step : NULL);
        }
    }
    for (size_t i = 0; i < group_count; i++)
        counts[i][GT_SCOPE_STEP] = tallies[i].counts[GT_SCOPE_STEP];
    for (size_t i = 0; i < report->kernels.count; i++)
        GT_EACH (group, &groups_of_kernel[i])
            counts[*group][GT_SCOPE_TOTAL] =
                gt_sum_ns(counts[*group][GT_SCOPE_TOTAL], report->kernels.items[i].count);
    free(groups_of_symbol);
    free(tallies);
}
