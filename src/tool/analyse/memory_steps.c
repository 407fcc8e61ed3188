// What steps allocate, and how memory grows from one to the next.
#include "tool/analyse/memory_stages.h"

#include <math.h>

static int compare_counts(const void *first, const void *second) {
    const struct gt_memory_line *a = first, *b = second;
    return a->count != b->count ? GT_ORDER(b->count, a->count) : GT_ORDER(a->stack, b->stack);
}

static int compare_growths(const void *first, const void *second) {
    const struct gt_memory_line *a = first, *b = second;
    int64_t a_growth = GT_MAX(a->growth_bytes, 0), b_growth = GT_MAX(b->growth_bytes, 0);
    return a_growth != b_growth ? GT_ORDER(b_growth, a_growth) : compare_counts(a, b);
}

static size_t first_allocation_from(const struct gt_process *process, int64_t time_ns) {
    size_t low = 0;
    for (size_t high = process->allocations.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (process->allocations.items[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void count_allocations(const struct gt_trace *trace, const struct gt_selection *selection,
                              struct gt_intern *keys, struct gt_step_memory *memory) {
    const struct gt_process *process = selection->result->process;
    GT_EACH_SELECTED (at, selection) {
        int64_t count = 0;
        for (size_t i = first_allocation_from(process, at.step->start_ns),
                    end = first_allocation_from(process, at.step->end_ns);
             i < end; i++) {
            const struct gt_allocation *allocation = &process->allocations.items[i];
            if (allocation->role == GT_MEMORY_RESERVE)
                continue;
            struct gt_memory_line *line =
                gt_line_of_allocation(trace, keys, &memory->lines, allocation);
            line->count++;
            line->bytes += allocation->size_bytes;
            memory->allocated_bytes += (double)allocation->size_bytes;
            count++;
        }
        memory->allocations += (double)count;
        if (!memory->step_count++ || count > memory->most_allocations) {
            memory->most_allocations = count;
            memory->worst_step = at.number;
        }
    }
    memory->allocations /= (double)GT_MAX(memory->step_count, 1U);
    memory->allocated_bytes /= (double)GT_MAX(memory->step_count, 1U);
}

static bool is_alive_before(const struct gt_allocation *allocation, const struct gt_step *step) {
    return step->start_ns != GT_UNKNOWN && gt_is_alive(allocation, step->start_ns - 1);
}

static void find_growth(const struct gt_trace *trace, const struct gt_selection *selection,
                        const struct gt_step_level *levels, struct gt_intern *keys,
                        struct gt_step_memory *memory) {
    const struct gt_step *steps = selection->result->steps.items, *first = NULL, *last = NULL;
    int64_t highest[GT_MEMORY_KIND_COUNT] = {0};
    // What each step hands to the next is not there yet as the first begins.
    bool skips_one = memory->step_count > 2;
    GT_EACH_CHOSEN_STEP (step, selection->result) {
        if (!gt_is_selected(selection, step))
            continue;
        const struct gt_step_level *level = &levels[step - steps];
        memory->peak_bytes = GT_MAX(memory->peak_bytes, level->peak_bytes);
        for (int kind = 0; !skips_one && kind < GT_MEMORY_KIND_COUNT; kind++) {
            memory->rise_counts[kind] += first && level->start_bytes[kind] > highest[kind];
            highest[kind] = GT_MAX(highest[kind], level->start_bytes[kind]);
        }
        memory->interval_count += first != NULL;
        first = first || skips_one ? first : step;
        last = step;
        skips_one = false;
    }
    for (int kind = 0; kind < GT_MEMORY_KIND_COUNT; kind++)
        memory->growth_bytes[kind] = GT_UNKNOWN;
    if (!first || first == last)
        return;
    for (int kind = 0; kind < GT_MEMORY_KIND_COUNT; kind++)
        memory->growth_bytes[kind] =
            (int64_t)ceil((double)(levels[last - steps].start_bytes[kind] -
                                   levels[first - steps].start_bytes[kind]) /
                          (double)memory->interval_count);
    GT_EACH (allocation, &selection->result->process->allocations) {
        int sign = is_alive_before(allocation, last) - is_alive_before(allocation, first);
        if (sign && allocation->role != GT_MEMORY_RESERVE)
            gt_line_of_allocation(trace, keys, &memory->lines, allocation)->growth_bytes +=
                sign * allocation->size_bytes;
    }
}

void gt_sum_step_memory(const struct gt_trace *trace, const struct gt_selection *selection,
                        const struct gt_step_level *levels, struct gt_step_memory *memory) {
    struct gt_intern keys = {0};
    count_allocations(trace, selection, &keys, memory);
    find_growth(trace, selection, levels, &keys, memory);
    gt_intern_free(&keys);
    size_t kept = 0;
    GT_EACH (line, &memory->lines)
        if (line->count || line->growth_bytes)
            memory->lines.items[kept++] = *line;
    memory->lines.count = kept;
    bool grows =
        memory->growth_bytes[GT_MEMORY_DEVICE] > 0 || memory->growth_bytes[GT_MEMORY_HOST] > 0;
    GT_SORT(&memory->lines, grows ? compare_growths : compare_counts);
}

const struct gt_memory_line *gt_growing_line(const struct gt_step_memory *steps,
                                             enum gt_memory_kind kind) {
    GT_EACH (line, &steps->lines)
        if (line->kind == kind && line->growth_bytes > 0)
            return line;
    return NULL;
}
