#include "tool/model/implied_stacks.h"

#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/model/names.h"
#include "tool/model/stacks.h"

#include <ctype.h>
#include <string.h>

static void restack(struct gt_process *process, struct gt_work *work, gt_stack stack) {
    struct gt_work_site site = *gt_site_of_work(process, work);
    site.stack = stack;
    work->site = gt_intern(&process->work_sites, &site, sizeof site);
}

// ---- Autograd's threads have no frames, and run while their caller is blocked ----

static bool is_in_backward(const struct gt_trace *trace, const struct gt_host_sample *sample) {
    return strstr(gt_text_of(trace, gt_frame_of(trace, sample->stack)->file), "torch/autograd/");
}

static bool has_place(const struct gt_trace *trace, const struct gt_process *process, size_t call) {
    return gt_facts_of(trace, gt_site_of_call(process, &process->calls.items[call])->stack)->place;
}

static void lend_stack(const struct gt_trace *trace, struct gt_process *process, size_t call,
                       gt_stack stack) {
    struct gt_call_site site = *gt_site_of_call(process, &process->calls.items[call]);
    if (has_place(trace, process, call) || !(process->calls.items[call].flags & GT_CALL_HOST_TIMED))
        return;
    site.stack = stack;
    process->calls.items[call].site = gt_intern(&process->call_sites, &site, sizeof site);
    for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++)
        if (!gt_site_of_work(process, &process->works.items[i])->stack)
            restack(process, &process->works.items[i], stack);
}

// The waits, driver ranges and allocations that the passes have yet to reach.
struct cursors {
    size_t wait, range, allocation;
};

static void lend_to_event(const struct gt_trace *trace, gt_stack *stack, bool is_inside,
                          gt_stack lent) {
    const struct gt_frame *place = gt_place_of(trace, *stack);
    if (is_inside && *stack && (place->kind != GT_FRAME_PYTHON || !place->line))
        *stack = lent;
}

#define LEND_TO_EACH(table, next)                                                                  \
    for (; (next) < (table).count && (table).items[next].start_ns < end_ns; (next)++)              \
    lend_to_event(trace, &(table).items[next].stack, (table).items[next].start_ns > start_ns, stack)

// Lends to all else that happens between two of the caller's calls.
static void lend_between(const struct gt_trace *trace, struct gt_process *process, size_t first,
                         size_t end, gt_stack stack, struct cursors *next) {
    int64_t start_ns = first ? process->calls.items[first - 1].start_ns : INT64_MIN;
    int64_t end_ns = end < process->calls.count ? process->calls.items[end].start_ns : INT64_MAX;
    LEND_TO_EACH(process->waits, next->wait);
    LEND_TO_EACH(process->allocations, next->allocation);
    for (; next->range < process->ranges.count; next->range++) {
        struct gt_stored_range *stored = &process->ranges.items[next->range];
        struct gt_range range = gt_range_of(process, stored);
        if (range.start_ns >= end_ns)
            break;
        lend_to_event(trace, &range.stack, range.start_ns > start_ns, stack);
        gt_process_set_range(process, stored, range);
    }
}

// A pass lasts at most from its caller's last call before it to the first after it.
static void lend_to_autograd(const struct gt_trace *trace, struct gt_process *process) {
    size_t done = 0;
    struct cursors next = {0};
    GT_EACH (sample, &process->host_samples) {
        size_t call = is_in_backward(trace, sample) ? gt_call_from(process, sample->time_ns) : 0;
        if (call <= done)
            continue;
        while (call > done &&
               gt_site_of_call(process, &process->calls.items[call - 1])->thread != sample->thread)
            call--;
        size_t first = call;
        for (; call < process->calls.count &&
               gt_site_of_call(process, &process->calls.items[call])->thread != sample->thread;
             call++)
            lend_stack(trace, process, call, sample->stack);
        lend_between(trace, process, first, call, sample->stack, &next);
        done = call;
    }
}

// ---- ggml labels its work "MUL_MAT ffn_up-7", "SET_ROWS cache_v_l7 (view)" or "ADD node_241" ----

enum { NO_LAYER = -1, SAME_LAYER = -2 };

struct tensor {
    gt_str operation, name; // 0 for any other label
    int layer;
};

static struct tensor parse_label(struct gt_trace *trace, gt_str label) {
    const char *text = gt_text_of(trace, label), *name = strchr(text, ' ');
    struct tensor tensor = {.layer = NO_LAYER};
    char *operation = gt_label_operation(text);
    if (name && isupper((unsigned char)*text) && strlen(operation) == (size_t)(name - text) &&
        name[1] != '(' && name[1]) {
        size_t length = strcspn(++name, " "), stem = length;
        while (stem && isdigit((unsigned char)name[stem - 1]) && length - stem < 6)
            stem--;
        size_t mark = stem == length                                       ? 0
                      : stem > 1 && name[stem - 1] == '-'                  ? 1
                      : stem > 2 && strncmp(name + stem - 2, "_l", 2) == 0 ? 2
                                                                           : 0;
        tensor.operation = gt_trace_text(trace, operation);
        tensor.name = gt_trace_text_sized(trace, name, mark ? stem - mark : length);
        if (mark)
            tensor.layer = (int)strtol(name + stem, NULL, 10);
        if (gt_text_starts_with(name, "node_")) { // it has no name, and lies among its layer's
            for (char *at = operation; *at; at++)
                *at = (char)tolower((unsigned char)*at);
            tensor = (struct tensor){tensor.operation, gt_trace_text(trace, operation), SAME_LAYER};
        }
    }
    free(operation);
    return tensor;
}

static gt_stack add_tensor(struct gt_trace *trace, gt_stack stack, struct tensor tensor,
                           int layer) {
    struct gt_frame frame = {.parent = stack, .kind = GT_FRAME_LABEL};
    if (layer != NO_LAYER) {
        char *name = gt_format("blk.%d", layer);
        frame.function = frame.module_name = gt_trace_text(trace, name);
        frame.parent = gt_trace_add_frame(trace, &frame);
        free(name);
    }
    frame.function = frame.module_name = tensor.name;
    frame.module_class = tensor.operation;
    return gt_trace_add_frame(trace, &frame);
}

static void add_tensors(struct gt_trace *trace, struct gt_process *process) {
    size_t site_count = process->work_sites.entries.count;
    struct remap {
        struct tensor tensor;
        int layer;     // for which `site` was made
        uint32_t site; // plus one
    } *remaps = gt_alloc(site_count, sizeof *remaps);
    bool has_tensors = false;
    for (uint32_t i = 0; i < site_count; i++) {
        const struct gt_work_site *site = gt_intern_data(&process->work_sites, i);
        if (site->label)
            remaps[i].tensor = parse_label(trace, site->label);
        has_tensors |= remaps[i].tensor.name && remaps[i].tensor.layer >= 0;
    }
    int layer = NO_LAYER;
    for (size_t i = 0; has_tensors && i < process->works.count; i++) {
        struct gt_work *work = &process->works.items[i];
        struct remap *remap = &remaps[work->site];
        if (!remap->tensor.name)
            continue;
        layer = remap->tensor.layer == SAME_LAYER ? layer : remap->tensor.layer;
        if (!remap->site || remap->layer != layer) {
            restack(process, work,
                    add_tensor(trace, gt_site_of_work(process, work)->stack, remap->tensor, layer));
            *remap = (struct remap){remap->tensor, layer, work->site + 1};
        }
        work->site = remap->site - 1;
    }
    free(remaps);
}

void gt_process_imply_stacks(struct gt_trace *trace, struct gt_process *process) {
    lend_to_autograd(trace, process);
    add_tensors(trace, process);
}
