#include "tool/read/onnx/webgpu.h"

#include "tool/base/text.h"
#include "tool/model/build.h"

#include <string.h>

struct placer {
    const struct gt_trace *trace;
    struct gt_process *process;
    const struct gt_onnx_nodes *nodes;
    struct gt_map labels;        // of the kernels
    struct gt_map last_of_label; // to a node's index plus one
    size_t next_node;
    int64_t shift_ns; // the least that starts no kernel before its node
};

// 0 for work that needs no node.
static gt_str label_of_work(const struct gt_process *process, size_t index) {
    const struct gt_work *work = &process->works.items[index];
    return work->call == GT_NONE ? gt_site_of_work(process, work)->label : 0;
}

static struct gt_range range_of_node(const struct placer *placer, size_t node) {
    return gt_range_of(placer->process, &placer->process->ranges.items[node]);
}

// What a node's kernels are labelled; 0 where none is. The profile calls a node with no name by its
// operator and index, as in "MatMul_7".
static gt_str label_of_node(const struct placer *placer, size_t node) {
    gt_str name = placer->nodes->items[node];
    if (!name || gt_map_get(&placer->labels, name))
        return name;
    gt_str type = range_of_node(placer, node).name;
    const char *text = gt_text_of(placer->trace, name), *prefix = gt_text_of(placer->trace, type);
    bool is_unnamed = gt_text_starts_with(text, prefix) && text[strlen(prefix)] == '_';
    return is_unnamed && gt_map_get(&placer->labels, type) ? type : 0;
}

// Moves past the next nodes in a row that have this label. Returns their count, and the first.
static size_t take_nodes(struct placer *placer, gt_str label, size_t *first) {
    if (gt_map_get(&placer->last_of_label, label) <= placer->next_node)
        return 0;
    while (label_of_node(placer, placer->next_node) != label)
        placer->next_node++;
    *first = placer->next_node;
    size_t count = 0;
    for (; placer->next_node < placer->nodes->count; placer->next_node++) {
        gt_str next = label_of_node(placer, placer->next_node);
        if (next && next != label)
            break;
        count += next == label;
    }
    return count;
}

static void give_to_node(struct placer *placer, struct gt_work *work, size_t node) {
    struct gt_process *process = placer->process;
    struct gt_range range = range_of_node(placer, node);
    struct gt_call_site unseen = {.kind = GT_CALL_UNSEEN, .thread = range.thread};
    work->call = gt_process_add_call(process, &unseen, range.start_ns, 0, 0);
    struct gt_work_site site = *gt_site_of_work(process, work);
    site.label = placer->nodes->items[node];
    work->site = gt_intern(&process->work_sites, &site, sizeof site);
    placer->shift_ns = GT_MAX(placer->shift_ns, range.start_ns - work->start_ns);
}

// A node may run several kernels. Where several nodes in a row have one label, nothing parts their
// kernels, so those are shared out evenly.
static void place_in_a_row(struct placer *placer, size_t first, size_t count) {
    gt_str label = label_of_work(placer->process, first);
    size_t node, node_count = label ? take_nodes(placer, label, &node) : 0;
    for (size_t i = 0, passed = 0; node_count && i < count; i++) {
        while (passed < i * node_count / count)
            passed += label_of_node(placer, ++node) == label;
        give_to_node(placer, &placer->process->works.items[first + i], node);
    }
}

static int64_t end_of_ranges_ns(const struct gt_process *process) {
    int64_t end_ns = INT64_MIN;
    GT_EACH (stored, &process->ranges)
        end_ns = GT_MAX(end_ns, stored->start_ns + gt_range_of(process, stored).duration_ns);
    return end_ns;
}

int64_t gt_onnx_place_kernels(const struct gt_trace *trace, struct gt_process *process,
                              const struct gt_onnx_nodes *nodes) {
    if (!nodes->count)
        return 0;
    struct placer placer = {trace, process, nodes, .shift_ns = INT64_MIN};
    size_t count = process->works.count, first_call = process->calls.count;
    int64_t end_ns = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        *gt_map_at(&placer.labels, label_of_work(process, i)) = true;
        if (process->works.items[i].call == GT_NONE)
            end_ns = GT_MAX(end_ns, gt_work_end_ns(&process->works.items[i]));
    }
    for (size_t node = 0; node < nodes->count; node++)
        *gt_map_at(&placer.last_of_label, label_of_node(&placer, node)) = node + 1;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && label_of_work(process, end) == label_of_work(process, first))
            end++;
        place_in_a_row(&placer, first, end - first);
    }
    gt_map_free(&placer.labels);
    gt_map_free(&placer.last_of_label);
    if (process->calls.count == first_call ||
        (placer.shift_ns < 0 && end_ns <= end_of_ranges_ns(process)))
        return 0;
    GT_EACH (work, &process->works)
        if (work->call >= first_call)
            work->start_ns += placer.shift_ns;
    return placer.shift_ns;
}
