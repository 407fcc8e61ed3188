// Graphs: what each executable graph holds, kept up to date, and recorded at each replay.
#include "guest/probes/common/table.h"
#include "guest/probes/cuda/call.h"
#include "guest/probes/cuda/cupti_detach.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/kernels.h"
#include "guest/probes/cuda/memory.h"
#include "guest/probes/cuda/node_origins.h"
#include "guest/probes/cuda/pm_windows.h"
#include "guest/probes/cuda/transfers.h"
#include "guest/recorder/config.h"

#include <pthread.h>
#include <stdlib.h>

enum { CONDITIONAL_NODE = 13 }; // CU_GRAPH_NODE_TYPE_CONDITIONAL, which older headers lack

struct item {
    CUgraphNode node;
    CUgraphNode outermost; // the node of the instantiated graph that is or holds it
    struct gt_rec_work work;
    uint32_t stack;
    bool is_disabled;
};

struct graph {
    struct item *items;
    size_t count, capacity;
    size_t cursor;      // programs update nodes in order, so a search starts at the last found
    bool has_uncounted; // conditional nodes, whose bodies run as often as the GPU decides
    bool is_device_launchable, has_copies;
    struct gt_cupti_graph cupti;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table graphs;
static size_t device_launchable_count;

static void add_item(struct graph *graph, struct item item) {
    if (graph->count == graph->capacity) {
        size_t capacity = graph->capacity * 2 + 64;
        struct item *items = realloc(graph->items, capacity * sizeof *items);
        if (!items) {
            graph->has_uncounted = true;
            return;
        }
        graph->items = items;
        graph->capacity = capacity;
    }
    graph->items[graph->count++] = item;
}

// The first version of the parameters ends before `kern`, but always has `func`.
static struct gt_rec_work work_of_kernel(const CUDA_KERNEL_NODE_PARAMS_v2 *launch, uint32_t stack) {
    void *handle = launch->func ? (void *)launch->func : launch->kern;
    return gt_cuda_work_of(handle, GT_CUDA_SHAPE_OF(launch), stack);
}

static void add_nodes(struct graph *graph, CUgraph source, const struct item *parent);

static void add_node(struct graph *graph, CUgraphNode node, const struct item *parent) {
    struct gt_cuda_origin origin = gt_cuda_node_origin(node);
    struct item item = {.node = node,
                        .outermost = parent ? parent->outermost : node,
                        .stack = origin.stack || !parent ? origin.stack : parent->stack};
    CUgraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS_v2 launch = {0};
    CUgraph child = NULL;
    if (gt_cuda.node_type(node, &type) != CUDA_SUCCESS || (int)type == CONDITIONAL_NODE) {
        graph->has_uncounted = true;
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
        gt_cuda.node_child(node, &child);
        add_nodes(graph, child, &item);
    } else if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
        gt_cuda.node_kernel(node, &launch);
        item.work = work_of_kernel(&launch, item.stack);
        item.work.matmul = origin.matmul.id;
        item.work.matmul_part = origin.matmul.part;
        add_item(graph, item);
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        gt_cuda_graph_allocates();
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET) {
        bool is_fill = type == CU_GRAPH_NODE_TYPE_MEMSET;
        graph->has_copies |= !is_fill;
        item.work.stack = item.stack;
        item.work.kind = is_fill ? GT_WORK_FILL : GT_WORK_COPY;
        item.work.subject = gt_cuda_transfer_name(is_fill ? GT_CUDA_FILL : GT_CUDA_COPY);
        add_item(graph, item);
    }
}

static void add_nodes(struct graph *graph, CUgraph source, const struct item *parent) {
    size_t count;
    CUgraphNode *nodes = gt_cuda_graph_nodes(source, &count);
    graph->has_uncounted |= count && !nodes;
    for (size_t i = 0; nodes && i < count; i++)
        add_node(graph, nodes[i], parent);
    free(nodes);
}

static struct graph *find_graph(CUgraphExec executable) {
    const struct gt_handle_entry *entry = gt_handle_find(&graphs, (uintptr_t)executable);
    return entry ? entry->pointer : NULL;
}

static struct graph *find_changed_graph(CUgraphExec executable) {
    struct graph *graph = find_graph(executable);
    if (graph)
        gt_cupti_graph_used(&graph->cupti, GT_GRAPH_CHANGED);
    return graph;
}

static void forget_graph(CUgraphExec executable) {
    pthread_mutex_lock(&lock);
    struct graph *graph = find_graph(executable);
    gt_handle_remove(&graphs, (uintptr_t)executable);
    if (graph)
        gt_cupti_graph_used(&graph->cupti, GT_GRAPH_DESTROYED);
    device_launchable_count -= graph && graph->is_device_launchable;
    pthread_mutex_unlock(&lock);
    if (graph)
        free(graph->items);
    free(graph);
}

static CUresult instantiated(CUresult result, const CUgraphExec *executable, CUgraph source) {
    if (result != CUDA_SUCCESS)
        return result;
    forget_graph(*executable); // a destroyed context frees its graphs with no call
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return result;
    add_nodes(graph, source, NULL);
    if (graph->has_copies || graph->has_uncounted) // which may hide some
        gt_cuda_graph_has_copies();
    cuuint64_t flags = 0;
    gt_cuda.graph_flags(*executable, &flags);
    graph->is_device_launchable = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    if (graph->has_uncounted || graph->is_device_launchable)
        gt_cupti_forbid_detach("detaching is untried beside a graph that the GPU steers");
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_add(&graphs, (uintptr_t)*executable);
    if (entry) {
        entry->pointer = graph;
        gt_cupti_graph_used(&graph->cupti, GT_GRAPH_CHANGED);
        device_launchable_count += graph->is_device_launchable;
    } else {
        free(graph->items);
        free(graph);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

// An update keeps the topology, the nodes' handles and what is disabled; only the kernels and
// origins change. `within` is the child-graph node that was updated, or NULL for the whole graph.
static CUresult updated(CUresult result, CUgraphExec executable, CUgraphNode within,
                        CUgraph source) {
    if (result != CUDA_SUCCESS)
        return result;
    struct graph fresh = {0};
    add_nodes(&fresh, source, NULL);
    pthread_mutex_lock(&lock);
    struct graph *graph = find_changed_graph(executable);
    for (size_t i = 0, next = 0; graph && i < graph->count && next < fresh.count; i++) {
        if (within && graph->items[i].outermost != within)
            continue;
        graph->items[i].work = fresh.items[next].work;
        graph->items[i].stack = fresh.items[next++].stack;
    }
    pthread_mutex_unlock(&lock);
    free(fresh.items);
    return result;
}

static struct item *find_item(CUgraphExec executable, CUgraphNode node) {
    struct graph *graph = find_changed_graph(executable);
    for (size_t tried = 0; graph && tried < graph->count; tried++) {
        if (graph->items[graph->cursor].node == node)
            return &graph->items[graph->cursor];
        graph->cursor = (graph->cursor + 1) % graph->count;
    }
    return NULL;
}

// The node loses its matmul, since the new arguments may be those of another product.
static CUresult kernel_changed(CUresult result, CUgraphExec executable, CUgraphNode node,
                               const CUDA_KERNEL_NODE_PARAMS_v2 *launch) {
    if (result != CUDA_SUCCESS)
        return result;
    // The lock is not held while the driver is asked about the kernel.
    pthread_mutex_lock(&lock);
    struct item *item = find_item(executable, node);
    uint32_t stack = item ? item->stack : 0;
    pthread_mutex_unlock(&lock);
    struct gt_rec_work work = work_of_kernel(launch, stack);
    pthread_mutex_lock(&lock);
    item = find_item(executable, node);
    if (item)
        item->work = work;
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult node_changed(CUresult result, CUgraphExec executable, CUgraphNode node,
                             const struct gt_cuda_node_parameters *parameters) {
    if (result == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kernel_changed(result, executable, node, &parameters->kernel);
    if (result == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return updated(result, executable, node, parameters->child);
    return result;
}

static CUresult node_switched(CUresult result, CUgraphExec executable, CUgraphNode node,
                              unsigned is_enabled) {
    if (result != CUDA_SUCCESS)
        return result;
    pthread_mutex_lock(&lock);
    struct item *item = find_item(executable, node);
    if (item)
        item->is_disabled = !is_enabled;
    pthread_mutex_unlock(&lock);
    return result;
}

static void record_replay(const struct gt_rec_call *call, const struct graph *graph) {
    uint64_t dispatch_count = 0;
    for (size_t i = 0; i < graph->count; i++)
        dispatch_count +=
            graph->items[i].work.kind == GT_WORK_KERNEL && !graph->items[i].is_disabled;
    gt_record_call(call, dispatch_count);
    for (size_t i = 0; i < graph->count && gt_wants(GT_WANT_RECORDS); i++)
        if (!graph->items[i].is_disabled)
            gt_cuda_emit_work(&graph->items[i].work);
    // Only a graph's kernel can launch another, and neither the driver nor CUPTI then tells of it.
    if (device_launchable_count) {
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
        gt_note(GT_NOTE_INCOMPLETE, "a CUDA graph was made to be launched from the device, and "
                                    "such launches are neither counted nor timed");
    } else if (graph->has_uncounted && call->flags & GT_CALL_GPU_TIMED) {
        gt_count_late();
    } else if (graph->has_uncounted) {
        gt_count_loss(GT_LOSS_UNCOUNTED, 1);
        gt_note(GT_NOTE_INCOMPLETE, "a CUDA graph has kernels that the host cannot count, as in a "
                                    "conditional node; 'gputally record' counts them as they run");
    }
}

static CUresult replayed(CUresult result, struct gt_cuda_thread *thread, struct gt_cuda_hook *hook,
                         CUgraphExec executable, CUstream given) {
    static const struct graph unknown = {.has_uncounted = true};
    CUstream stream = gt_cuda_hook_stream(hook, given);
    if (result != CUDA_SUCCESS || gt_cuda_went_into_graph(stream))
        return result;
    struct gt_rec_call call;
    gt_cuda_call_end(thread, hook, stream, GT_CALL_COMMIT, &call);
    call.flags |= GT_CALL_GRAPH;
    if (thread->bound_stream && thread->bound_commit_count == 1)
        gt_cuda_bound_end(thread, true);
    pthread_mutex_lock(&lock);
    struct graph *graph = find_graph(executable);
    if (graph)
        gt_cupti_graph_used(&graph->cupti, GT_GRAPH_LAUNCHED);
    else
        gt_cupti_forbid_detach("the program has a graph that was not seen to be made");
    record_replay(&call, graph ? graph : &unknown);
    pthread_mutex_unlock(&lock);
    gt_cuda_graph_launched(call.correlation_id != 0);
    gt_cuda_read_graph_memory(hook);
    if (gt_config.wants_roofline)
        gt_cuda_pm_graph_launched(&call, stream, executable);
    return result;
}

GT_CUDA_HOOK_PAIR(cuGraphLaunch, ptsz, (CUgraphExec executable, CUstream stream),
                  (executable, stream),
                  GT_CUDA_LAUNCH(stream, replayed(real(executable, stream), thread, hook,
                                                  executable, stream)))

GT_CUDA_HOOK(cuGraphInstantiate,
             (CUgraphExec * made, CUgraph source, void *failed, char *log, size_t log_bytes),
             (made, source, failed, log, log_bytes),
             instantiated(real(made, source, failed, log, log_bytes), made, source))

GT_CUDA_HOOK(cuGraphInstantiate_v2,
             (CUgraphExec * made, CUgraph source, void *failed, char *log, size_t log_bytes),
             (made, source, failed, log, log_bytes),
             instantiated(real(made, source, failed, log, log_bytes), made, source))

GT_CUDA_HOOK(cuGraphInstantiateWithFlags, (CUgraphExec * made, CUgraph source, uint64_t flags),
             (made, source, flags), instantiated(real(made, source, flags), made, source))

GT_CUDA_HOOK_PAIR(cuGraphInstantiateWithParams, ptsz,
                  (CUgraphExec * made, CUgraph source, void *options), (made, source, options),
                  instantiated(real(made, source, options), made, source))

GT_CUDA_HOOK(cuGraphExecDestroy, (CUgraphExec executable), (executable),
             (forget_graph(executable), real(executable)))

GT_CUDA_HOOK(cuGraphExecUpdate,
             (CUgraphExec executable, CUgraph source, void *failed, void *outcome),
             (executable, source, failed, outcome),
             updated(real(executable, source, failed, outcome), executable, NULL, source))

GT_CUDA_HOOK(cuGraphExecUpdate_v2, (CUgraphExec executable, CUgraph source, void *outcome),
             (executable, source, outcome),
             updated(real(executable, source, outcome), executable, NULL, source))

GT_CUDA_HOOK(cuGraphExecChildGraphNodeSetParams,
             (CUgraphExec executable, CUgraphNode node, CUgraph child), (executable, node, child),
             updated(real(executable, node, child), executable, node, child))

GT_CUDA_HOOK(cuGraphExecKernelNodeSetParams,
             (CUgraphExec executable, CUgraphNode node, const void *launch),
             (executable, node, launch),
             kernel_changed(real(executable, node, launch), executable, node, launch))

GT_CUDA_HOOK(cuGraphExecKernelNodeSetParams_v2,
             (CUgraphExec executable, CUgraphNode node, const void *launch),
             (executable, node, launch),
             kernel_changed(real(executable, node, launch), executable, node, launch))

GT_CUDA_HOOK(cuGraphExecNodeSetParams, (CUgraphExec executable, CUgraphNode node, void *parameters),
             (executable, node, parameters),
             node_changed(real(executable, node, parameters), executable, node, parameters))

GT_CUDA_HOOK(cuGraphNodeSetEnabled, (CUgraphExec executable, CUgraphNode node, unsigned is_enabled),
             (executable, node, is_enabled),
             node_switched(real(executable, node, is_enabled), executable, node, is_enabled))
