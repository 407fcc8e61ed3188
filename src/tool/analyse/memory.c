#include "tool/analyse/memory_stages.h"

#include "tool/base/sort.h"
#include "tool/base/text.h"
#include "tool/model/stacks.h"

#include <inttypes.h>
#include <string.h>

struct level { // of one space, as the sweep passes
    int64_t bytes[GT_MEMORY_ROLE_COUNT];
    int64_t allocated_at_peak;
    bool has_changed, has_pools;
    struct gt_memory_space space;
    struct gt_series held, allocated;
};

struct end {
    int64_t time_ns;
    const struct gt_allocation *allocation;
};

struct sweep {
    struct gt_process_report *result;
    int64_t start_ns, end_ns; // what the report covers; earlier changes count as at its start
    struct level *levels;     // each device's, then an unknown device's, then the host's
    size_t level_count;
    GT_VEC(struct level *) gpus, changed;
    struct gt_step_level *step_levels;
    size_t next_step;
};

static struct level *host_level(const struct sweep *sweep) {
    return &sweep->levels[sweep->level_count - 1];
}

static struct level *level_of(const struct sweep *sweep, const struct gt_allocation *allocation) {
    return allocation->kind == GT_MEMORY_HOST
               ? host_level(sweep)
               : &sweep->levels[GT_MIN(allocation->device, sweep->level_count - 2)];
}

static int64_t allocated_in(const struct level *level) {
    return level->bytes[GT_MEMORY_PLAIN] + level->bytes[GT_MEMORY_POOLED];
}

static int64_t held_in(const struct level *level) {
    return level->bytes[GT_MEMORY_PLAIN] +
           GT_MAX(level->bytes[GT_MEMORY_POOLED], level->bytes[GT_MEMORY_RESERVE]);
}

static void change(struct sweep *sweep, const struct gt_allocation *allocation, int sign) {
    struct level *level = level_of(sweep, allocation);
    level->bytes[allocation->role] += sign * allocation->size_bytes;
    level->has_pools |= allocation->role == GT_MEMORY_RESERVE;
    if (!level->has_changed && !level->held.points.count && level != host_level(sweep))
        GT_PUSH(&sweep->gpus, level);
    if (!level->has_changed)
        GT_PUSH(&sweep->changed, level);
    level->has_changed = true;
}

// Gives the present levels to the steps that begin by `time_ns`.
static void begin_steps(struct sweep *sweep, int64_t time_ns) {
    const struct gt_steps *steps = &sweep->result->steps;
    for (; sweep->next_step < steps->count && steps->items[sweep->next_step].start_ns <= time_ns;
         sweep->next_step++) {
        struct gt_step_level *step = &sweep->step_levels[sweep->next_step];
        step->start_bytes[GT_MEMORY_HOST] = allocated_in(host_level(sweep));
        GT_EACH (gpu, &sweep->gpus) {
            step->start_bytes[GT_MEMORY_DEVICE] += allocated_in(*gpu);
            step->peak_bytes = GT_MAX(step->peak_bytes, held_in(*gpu));
        }
    }
}

// Call once all the changes at one time are in.
static void take_levels(struct sweep *sweep, int64_t time_ns) {
    const struct gt_step *step =
        sweep->next_step ? &sweep->result->steps.items[sweep->next_step - 1] : NULL;
    step = step && time_ns < step->end_ns ? step : NULL;
    GT_EACH (each, &sweep->changed) {
        struct level *level = *each;
        struct gt_memory_space *space = &level->space;
        int64_t held = held_in(level), allocated = allocated_in(level);
        level->has_changed = false;
        gt_series_add(&level->held, time_ns, (double)held);
        gt_series_add(&level->allocated, time_ns, (double)allocated);
        space->end_bytes = held;
        if (step && level != host_level(sweep)) {
            int64_t *peak_bytes = &sweep->step_levels[sweep->next_step - 1].peak_bytes;
            *peak_bytes = GT_MAX(*peak_bytes, held);
        }
        if (held < space->peak_bytes ||
            (held == space->peak_bytes && allocated <= level->allocated_at_peak))
            continue;
        level->allocated_at_peak = allocated;
        space->peak_bytes = held;
        space->unused_bytes = held - allocated;
        space->peak_ns = time_ns;
        space->peak_step = step;
    }
    sweep->changed.count = 0;
}

static void run_sweep(struct sweep *sweep) {
    const struct gt_process *process = sweep->result->process;
    GT_VEC(struct end) ends = {0};
    GT_EACH (allocation, &process->allocations)
        if (allocation->end_ns != GT_UNKNOWN)
            GT_PUSH(&ends, (struct end){allocation->end_ns, allocation});
    uint32_t *order = gt_order_by_leading_time(ends.items, ends.count, sizeof *ends.items);
    const struct gt_allocation *starts = process->allocations.items;
    size_t start = 0, end = 0, start_count = process->allocations.count;
    while (start < start_count || end < ends.count) {
        int64_t time_ns = GT_MIN(start < start_count ? starts[start].start_ns : INT64_MAX,
                                 end < ends.count ? ends.items[order[end]].time_ns : INT64_MAX);
        bool is_earlier = time_ns < sweep->start_ns;
        time_ns = GT_MAX(time_ns, sweep->start_ns);
        if (time_ns >= sweep->end_ns && !is_earlier)
            break;
        if (!is_earlier)
            begin_steps(sweep, time_ns);
        for (; start < start_count && starts[start].start_ns <= time_ns; start++) {
            change(sweep, &starts[start], 1);
        }
        for (; end < ends.count && ends.items[order[end]].time_ns <= time_ns; end++)
            change(sweep, ends.items[order[end]].allocation, -1);
        take_levels(sweep, time_ns);
    }
    begin_steps(sweep, INT64_MAX);
    free(order);
    GT_VEC_FREE(&ends);
}

// NVIDIA's libraries go to the driver themselves, past a framework's allocator. cuBLAS takes 64 MiB
// for each handle on an H100.
static const char *const libraries[][2] = {
    {"/libcublas", "cuBLAS"}, {"/libcudnn", "cuDNN"},       {"/libnccl", "NCCL"},
    {"/libcufft", "cuFFT"},   {"/libcusolver", "cuSOLVER"}, {"/libcusparse", "cuSPARSE"},
    {"/libcurand", "cuRAND"}};

// An index in `libraries` plus one, or 0.
static uint32_t library_of(const struct gt_trace *trace, gt_stack stack) {
    const struct gt_frame *frame = gt_frame_of(trace, stack);
    const char *name =
        frame->kind == GT_FRAME_NATIVE ? strrchr(gt_text_of(trace, frame->file), '/') : NULL;
    for (uint32_t i = 0; name && i < GT_COUNT_OF(libraries); i++)
        if (gt_text_starts_with(name, libraries[i][0]))
            return i + 1;
    return 0;
}

// One line is many stacks, one for each way of reaching it.
struct gt_memory_line *gt_line_of_allocation(const struct gt_trace *trace, struct gt_intern *keys,
                                             struct gt_memory_lines *lines,
                                             const struct gt_allocation *allocation) {
    const struct gt_frame *place = gt_place_of(trace, allocation->stack);
    uint32_t library = library_of(trace, allocation->stack);
    uint32_t key[] = {place->file,      place->line,      place->function,
                      allocation->name, allocation->kind, library};
    uint32_t index = gt_intern(keys, key, sizeof key);
    if (index >= lines->count)
        GT_PUSH(lines,
                (struct gt_memory_line){.stack = allocation->stack,
                                        .name = allocation->name,
                                        .library = library ? libraries[library - 1][1] : NULL,
                                        .kind = allocation->kind});
    return &lines->items[index];
}

static int compare_sizes(const void *first, const void *second) {
    const struct gt_memory_line *a = first, *b = second;
    return a->bytes != b->bytes ? GT_ORDER(b->bytes, a->bytes) : GT_ORDER(a->stack, b->stack);
}

static void list_alive(const struct gt_trace *trace, const struct sweep *sweep) {
    struct gt_intern *keys = gt_alloc(sweep->level_count, sizeof *keys);
    GT_EACH (allocation, &sweep->result->process->allocations) {
        struct level *level = level_of(sweep, allocation);
        if (allocation->role == GT_MEMORY_RESERVE || !level->space.peak_bytes ||
            !gt_is_alive(allocation, level->space.peak_ns))
            continue;
        struct gt_memory_line *line = gt_line_of_allocation(trace, &keys[level - sweep->levels],
                                                            &level->space.at_peak, allocation);
        line->count++;
        line->bytes += allocation->size_bytes;
        level->space.library_bytes += line->library ? allocation->size_bytes : 0;
    }
    for (size_t i = 0; i < sweep->level_count; i++) {
        GT_SORT(&sweep->levels[i].space.at_peak, compare_sizes);
        gt_intern_free(&keys[i]);
    }
    free(keys);
}

static void list_made(const struct gt_trace *trace, const struct sweep *sweep) {
    struct gt_memory *memory = sweep->result->memory;
    struct gt_intern keys = {0};
    GT_EACH (allocation, &sweep->result->process->allocations) {
        if (allocation->role == GT_MEMORY_RESERVE || allocation->start_ns < sweep->start_ns ||
            allocation->start_ns >= sweep->end_ns)
            continue;
        struct gt_memory_line *line =
            gt_line_of_allocation(trace, &keys, &memory->lines, allocation);
        line->count++;
        line->bytes += allocation->size_bytes;
        memory->allocation_count++;
    }
    gt_intern_free(&keys);
}

static void keep_series(struct sweep *sweep, struct level *level, const char *owner) {
    level->held.name = gt_format("%s memory", owner);
    level->allocated.name = gt_format("%s memory in use", owner);
    level->held.unit = level->allocated.unit = GT_UNIT_BYTES;
    GT_PUSH(&sweep->result->series, level->held);
    if (level->has_pools)
        GT_PUSH(&sweep->result->series, level->allocated);
    else
        gt_series_free(&level->allocated);
}

static int compare_peaks(const void *first, const void *second) {
    const struct gt_memory_space *a = first, *b = second;
    return a->peak_bytes != b->peak_bytes ? GT_ORDER(b->peak_bytes, a->peak_bytes)
                                          : GT_ORDER(a->device, b->device);
}

static void keep_spaces(struct sweep *sweep) {
    struct gt_memory *memory = sweep->result->memory;
    for (struct level *level = sweep->levels; level != host_level(sweep); level++) {
        size_t device = (size_t)(level - sweep->levels);
        if (!level->held.points.count)
            continue;
        level->space.device = device < sweep->level_count - 2 ? (uint32_t)device : GT_NONE;
        GT_PUSH(&memory->gpus, level->space);
        memory->peak_bytes = GT_MAX(memory->peak_bytes, level->space.peak_bytes);
        uint32_t number = gt_device_number(sweep->result->process, (uint32_t)device);
        char *owner = sweep->gpus.count > 1 ? gt_format("GPU %" PRIu32, number) : gt_strdup("GPU");
        keep_series(sweep, level, owner);
        free(owner);
    }
    GT_SORT(&memory->gpus, compare_peaks);
    memory->host = host_level(sweep)->space;
    memory->host.device = GT_NONE;
    if (gt_host_memory_matters(memory)) {
        keep_series(sweep, host_level(sweep), "host");
    } else {
        gt_series_free(&host_level(sweep)->held);
        gt_series_free(&host_level(sweep)->allocated);
    }
}

void gt_follow_memory(const struct gt_trace *trace, struct gt_analysis *analysis) {
    struct gt_process_report *result = analysis->result;
    const struct gt_process *process = result->process;
    if (!process->allocations.count)
        return;
    struct gt_memory *memory = result->memory = gt_alloc(1, sizeof *memory);
    memory->kinds = gt_alloc(result->steps.kinds.count, sizeof *memory->kinds);
    memory->is_known = !process->lacks_allocations;
    if (!memory->is_known) {
        memory->peak_bytes = memory->host.peak_bytes = memory->allocation_count = GT_UNKNOWN;
        return;
    }
    struct sweep sweep = {.result = result,
                          .start_ns = GT_MAX(process->start_ns, -GT_TIME_MAX_NS),
                          .end_ns = INT64_MAX,
                          .level_count = process->devices.count + 2};
    if (!analysis->is_whole_run && result->first_step < result->end_step) {
        sweep.start_ns = result->steps.items[result->first_step].start_ns;
        sweep.end_ns = result->steps.items[result->end_step - 1].end_ns;
    }
    sweep.levels = gt_alloc(sweep.level_count, sizeof *sweep.levels);
    sweep.step_levels = gt_alloc(result->steps.count, sizeof *sweep.step_levels);
    if (analysis->is_whole_run || result->first_step < result->end_step) {
        run_sweep(&sweep);
        list_made(trace, &sweep);
    }
    list_alive(trace, &sweep);
    keep_spaces(&sweep);
    if (!trace->source->has_probe)
        memory->host.peak_bytes = GT_UNKNOWN;
    if (result->steps.source != GT_STEPS_RUN) {
        gt_sum_step_memory(trace, &analysis->steady, sweep.step_levels, &memory->steady);
        GT_EACH_KIND (kind, analysis)
            if (kind->summary)
                gt_sum_step_memory(trace, kind, sweep.step_levels, &memory->kinds[kind->kind]);
    }
    free(sweep.levels);
    free(sweep.step_levels);
    GT_VEC_FREE(&sweep.gpus);
    GT_VEC_FREE(&sweep.changed);
}

void gt_free_memory(struct gt_process_report *result) {
    struct gt_memory *memory = result->memory;
    if (!memory)
        return;
    GT_EACH (gpu, &memory->gpus)
        GT_VEC_FREE(&gpu->at_peak);
    for (size_t kind = 0; kind < result->steps.kinds.count; kind++)
        GT_VEC_FREE(&memory->kinds[kind].lines);
    GT_VEC_FREE(&memory->gpus);
    GT_VEC_FREE(&memory->lines);
    GT_VEC_FREE(&memory->host.at_peak);
    GT_VEC_FREE(&memory->steady.lines);
    free(memory->kinds);
    free(memory);
}

const struct gt_process_report *gt_fullest_process(const struct gt_report *report) {
    const struct gt_process_report *fullest = report->main->memory ? report->main : NULL;
    GT_EACH (result, &report->processes) // as unsigned, what is unknown is the highest
        if (result->memory && (!fullest || (uint64_t)result->memory->peak_bytes >
                                               (uint64_t)fullest->memory->peak_bytes))
            fullest = result;
    return fullest;
}

int64_t gt_peak_bytes(const struct gt_report *report) {
    const struct gt_process_report *fullest = gt_fullest_process(report);
    return fullest ? fullest->memory->peak_bytes : GT_UNKNOWN;
}

const struct gt_allocation *gt_allocation_passing(const struct gt_process_report *result,
                                                  const struct gt_memory_space *space,
                                                  int64_t size_bytes) {
    bool is_host = space == &result->memory->host;
    int64_t sum_bytes = space->unused_bytes;
    GT_EACH (allocation, &result->process->allocations) {
        if (allocation->role == GT_MEMORY_RESERVE || !gt_is_alive(allocation, space->peak_ns) ||
            (allocation->kind == GT_MEMORY_HOST) != is_host || allocation->device != space->device)
            continue;
        sum_bytes += allocation->size_bytes;
        if (sum_bytes > size_bytes)
            return allocation;
    }
    return NULL;
}

char *gt_memory_line_text(const struct gt_trace *trace, const struct gt_memory_line *line) {
    const struct gt_frame *place = gt_place_of(trace, line->stack);
    char *text = gt_frame_location(trace, place);
    if (place->function)
        gt_append(&text, "%s%s", *text ? " in " : "", gt_frame_function(trace, place));
    if (!*text)
        gt_append(&text, "%s", line->name ? gt_text_of(trace, line->name) : "an unknown place");
    return text;
}

char *gt_peak_moment(const struct gt_process_report *result, const struct gt_memory_space *space) {
    const struct gt_steps *steps = &result->steps;
    const struct gt_step *step = space->peak_step;
    if (space->peak_ns <= result->process->start_ns)
        return gt_strdup("as the trace began");
    if (!steps->count || steps->source == GT_STEPS_RUN)
        return gt_strdup("");
    if (step && step->number && steps->kinds.count > 1)
        return gt_format("in step %" PRIu32 " (%s)", step->number,
                         steps->kinds.items[step->kind].name);
    if (step && step->number)
        return gt_format("in step %" PRIu32, step->number);
    if (step)
        return gt_format("in %s", steps->kinds.items[step->kind].name);
    return gt_strdup(space->peak_ns < steps->items->start_ns    ? "in start-up"
                     : space->peak_ns >= GT_LAST(steps)->end_ns ? "after the last step"
                                                                : "between steps");
}
