#include "tool/read/pytorch/stacks.h"

#include "tool/base/map.h"
#include "tool/base/sort.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/model/stacks.h"
#include "tool/read/pytorch/modules.h"
#include "tool/read/pytorch/sweep.h"

#include <string.h>

enum { SAMPLED_LEAST_NS = 100000, SAMPLE_PERIOD_NS = 25000, STRETCH_MAX_SAMPLES = 256 };

struct stacker {
    struct gt_python_events *events;
    struct gt_trace *trace;
    struct gt_process *process;
    bool has_entry_places;
};

static struct gt_python_sweep begin(const struct stacker *stacker) {
    return gt_python_sweep_begin(stacker->events, stacker->trace, stacker->process->threads.count);
}

#define SORT_BY_TIME(vec) gt_sort_by_leading_time((vec)->items, (vec)->count, sizeof *(vec)->items)

// Its frames come innermost first, with semicolons between them.
static gt_stack parse_call_stack(const struct stacker *stacker, const char *text) {
    char *copy = gt_strdup(text);
    gt_stack stack = 0;
    for (char *end = copy + strlen(copy); end > copy;) {
        char *start = end;
        while (start > copy && start[-1] != ';')
            start--;
        *end = '\0';
        struct gt_scope_code code = gt_scope_code_of(stacker->trace, start);
        stack = gt_python_add_code(stacker->trace, stack, &code,
                                   stacker->events->has_entry_lines ? 0 : code.line);
        end = start - (start > copy);
    }
    free(copy);
    return stack;
}

// Python's own events say all that the operators' stacks do, and more.
static void resolve_call_stacks(const struct stacker *stacker) {
    struct gt_python_events *events = stacker->events;
    size_t kept = 0;
    GT_EACH (scope, &events->scopes) {
        struct gt_scope_code *code = &events->codes.items[scope->code];
        if (code->kind == GT_SCOPE_CALL_STACK && events->has_functions)
            continue;
        if (code->kind == GT_SCOPE_CALL_STACK)
            *code = (struct gt_scope_code){
                .kind = GT_SCOPE_STACK,
                .stack = parse_call_stack(stacker, gt_intern_data(&events->texts, scope->code))};
        events->scopes.items[kept++] = *scope;
    }
    events->scopes.count = kept;
}

// The operator that starts at a link's end, or autograd's own around it, which also sums gradients.
static const struct gt_stored_range *
operator_at(const struct stacker *stacker, const struct gt_backward_link *link, size_t *next) {
    enum { LOOK_BACK = 16 }; // past other threads' ranges
    const struct gt_stored_range *ranges = stacker->process->ranges.items, *found = NULL;
    while (*next < stacker->process->ranges.count && ranges[*next].start_ns <= link->time_ns)
        ++*next;
    for (size_t i = *next; i-- > *next - GT_MIN(*next, (size_t)LOOK_BACK);) {
        struct gt_range range = gt_range_of(stacker->process, &ranges[i]);
        if (range.thread != link->thread || range.kind != GT_RANGE_OPERATOR ||
            range.start_ns + range.duration_ns < link->time_ns)
            continue;
        if (gt_text_starts_with(gt_text_of(stacker->trace, range.name), "autograd::engine::"))
            return &ranges[i];
        found = range.start_ns == link->time_ns ? &ranges[i] : found;
    }
    return found;
}

// A backward operator gets the stack of its forward one, and its own name as a frame.
static void follow_backward_links(const struct stacker *stacker) {
    struct gt_python_events *events = stacker->events;
    struct gt_python_sweep sweep = begin(stacker);
    struct gt_map stack_of_link = {0};
    GT_VEC(struct gt_scope) added = {0};
    size_t next_range = 0;
    SORT_BY_TIME(&events->links);
    GT_EACH (link, &events->links) {
        if (!link->is_backward) {
            *gt_map_at(&stack_of_link, link->id) =
                gt_python_stack_at(&sweep, link->thread, link->time_ns, 0);
            continue;
        }
        const struct gt_stored_range *stored = operator_at(stacker, link, &next_range);
        struct gt_frame frame = {.parent = (gt_stack)gt_map_get(&stack_of_link, link->id),
                                 .is_framework = true};
        if (!stored || !frame.parent || link->thread > UINT16_MAX)
            continue;
        struct gt_range range = gt_range_of(stacker->process, stored);
        const char *name = gt_text_of(stacker->trace, range.name), *space = strrchr(name, ' ');
        frame.function = gt_trace_text(stacker->trace, space ? space + 1 : name);
        GT_PUSH(&added, (struct gt_scope){range.start_ns, (uint64_t)range.duration_ns, range.thread,
                                          (uint32_t)events->codes.count, GT_NONE});
        GT_PUSH(&events->codes,
                (struct gt_scope_code){.kind = GT_SCOPE_STACK,
                                       .stack = gt_trace_add_frame(stacker->trace, &frame)});
    }
    gt_python_sweep_end(&sweep);
    GT_EACH (scope, &added)
        GT_PUSH(&events->scopes, *scope);
    if (added.count)
        SORT_BY_TIME(&events->scopes);
    GT_VEC_FREE(&added);
    gt_map_free(&stack_of_link);
}

static gt_stack noted(struct stacker *stacker, gt_stack stack) {
    stacker->has_entry_places =
        stacker->has_entry_places ||
        gt_text_ends_with(gt_text_of(stacker->trace, gt_place_of(stacker->trace, stack)->function),
                          GT_ENTRY_LINE_SUFFIX);
    return stack;
}

static void stack_calls(struct stacker *stacker) {
    struct gt_process *process = stacker->process;
    if (!process->calls.count)
        return;
    struct gt_python_sweep sweep = begin(stacker);
    struct gt_intern call_sites = {0}, work_sites = {0};
    for (size_t i = 0; i < process->calls.count; i++) {
        struct gt_call *call = &process->calls.items[i];
        struct gt_call_site site = *gt_site_of_call(process, call);
        site.stack = noted(stacker, gt_python_stack_at(&sweep, site.thread, call->start_ns,
                                                       (int64_t)call->duration_ns));
        call->site = gt_intern(&call_sites, &site, sizeof site);
        for (size_t j = call->first_work; j < gt_first_work(process, i + 1); j++) {
            struct gt_work_site work_site = *gt_site_of_work(process, &process->works.items[j]);
            work_site.stack = site.stack;
            process->works.items[j].site = gt_intern(&work_sites, &work_site, sizeof work_site);
        }
    }
    gt_python_sweep_end(&sweep);
    gt_intern_free(&process->call_sites);
    gt_intern_free(&process->work_sites);
    process->call_sites = call_sites;
    process->work_sites = work_sites;
}

static void stack_blocks(struct stacker *stacker) {
    struct gt_python_sweep sweep = begin(stacker);
    GT_EACH (wait, &stacker->process->waits)
        wait->stack = noted(
            stacker, gt_python_stack_at(&sweep, wait->thread, wait->start_ns, wait->duration_ns));
    gt_python_sweep_end(&sweep);
    sweep = begin(stacker);
    GT_EACH (stored, &stacker->process->ranges) {
        struct gt_range range = gt_range_of(stacker->process, stored);
        if (gt_is_driver_range(range.kind))
            range.stack =
                gt_python_stack_at(&sweep, range.thread, range.start_ns, range.duration_ns);
        gt_process_set_range(stacker->process, stored, range);
    }
    gt_python_sweep_end(&sweep);
}

struct gpu_call { // or wait
    int64_t start_ns, end_ns;
    uint32_t thread;
};

// Samples the threads at both ends evenly. A moment goes to its nearest sample, so only the first
// and the last of a run of equal ones are kept.
static void sample_between(struct gt_python_sweep *sweep, struct gt_process *process,
                           struct gpu_call before, struct gpu_call after) {
    int64_t length_ns = after.start_ns - before.end_ns;
    int64_t count = GT_MIN(length_ns / SAMPLE_PERIOD_NS, (int64_t)STRETCH_MAX_SAMPLES);
    struct run {
        uint32_t thread;
        gt_stack stack;
        size_t length, last; // the second is an index of a sample
    } runs[] = {{.thread = after.thread},
                {.thread = before.thread == after.thread ? GT_NONE : before.thread}};
    for (int64_t i = 0; length_ns >= SAMPLED_LEAST_NS && i < count; i++) {
        int64_t time_ns = before.end_ns + length_ns / (2 * count) * (2 * i + 1);
        for (struct run *run = runs; run < runs + GT_COUNT_OF(runs); run++) {
            gt_stack stack = gt_python_stack_at(sweep, run->thread, time_ns, 0);
            run->length = stack == run->stack ? run->length + 1 : 1;
            run->stack = stack;
            if (stack && run->length > 2) {
                process->host_samples.items[run->last].time_ns = time_ns;
            } else if (stack) {
                run->last = process->host_samples.count;
                GT_PUSH(&process->host_samples,
                        (struct gt_host_sample){time_ns, run->thread, stack});
            }
        }
    }
}

static void add_samples(const struct stacker *stacker) {
    struct gt_process *process = stacker->process;
    struct gt_python_sweep sweep = begin(stacker);
    struct gpu_call before = {process->start_ns, process->start_ns, GT_NONE};
    for (size_t call = 0, wait = 0; call < process->calls.count || wait < process->waits.count;) {
        struct gpu_call after;
        if (wait == process->waits.count ||
            (call < process->calls.count &&
             process->calls.items[call].start_ns < process->waits.items[wait].start_ns)) {
            const struct gt_call *next = &process->calls.items[call++];
            after = (struct gpu_call){next->start_ns, next->start_ns + (int64_t)next->duration_ns,
                                      gt_site_of_call(process, next)->thread};
        } else {
            const struct gt_wait *next = &process->waits.items[wait++];
            after =
                (struct gpu_call){next->start_ns, next->start_ns + next->duration_ns, next->thread};
        }
        sample_between(&sweep, process, before, after);
        before = after.end_ns >= before.end_ns ? after : before;
    }
    if (before.thread != GT_NONE)
        sample_between(&sweep, process, before,
                       (struct gpu_call){process->end_ns, process->end_ns, before.thread});
    gt_python_sweep_end(&sweep);
    SORT_BY_TIME(&process->host_samples);
}

bool gt_pytorch_add_stacks(struct gt_python_events *events, struct gt_trace *trace,
                           struct gt_process *process, struct gt_tensor_event *tensors,
                           size_t tensor_count) {
    if (!events->scopes.count)
        return false;
    struct stacker stacker = {events, trace, process, false};
    resolve_call_stacks(&stacker);
    SORT_BY_TIME(&events->scopes);
    gt_pytorch_name_modules(events, trace, process->threads.count);
    follow_backward_links(&stacker);
    stack_calls(&stacker);
    stack_blocks(&stacker);
    if (events->has_functions)
        add_samples(&stacker);
    gt_sort_by_leading_time(tensors, tensor_count, sizeof *tensors);
    struct gt_python_sweep sweep = begin(&stacker);
    for (size_t i = 0; i < tensor_count; i++)
        tensors[i].stack = gt_python_stack_at(&sweep, tensors[i].thread, tensors[i].time_ns, 0);
    gt_python_sweep_end(&sweep);
    return stacker.has_entry_places;
}
