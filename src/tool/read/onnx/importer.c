// The profile has the session's calls, its nodes, and in a build with GPU profiling their kernels.
// It has none of the GPU runtime's calls, so only dispatches can be counted.
#include "tool/read/onnx/importer.h"

#include "tool/base/bytes.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/gpu_log.h"
#include "tool/read/common/json_keys.h"
#include "tool/read/onnx/providers.h"
#include "tool/read/onnx/webgpu.h"

#include <errno.h>
#include <string.h>

enum { HOST_EVENT_LIMIT = 1000000 }; // after which the profiler drops them, and only logs that

enum field {
    EVENT = 1,
    CATEGORY, // "Session", "Node", "Kernel", or for a WebGPU kernel "Api"
    NAME,
    OPERATOR,
    PROVIDER,
    TEXT_END,
    START_NS = TEXT_END,
    DURATION_NS,
    PID,
    TID,
    STREAM,
    GRID,             // three
    BLOCK = GRID + 3, // three
    FIELD_END = BLOCK + 3,
};

static const struct gt_json_key argument_keys[] = {
    {"op_name", OPERATOR, NULL},  {"provider", PROVIDER, NULL},
    {"stream", STREAM, NULL},     {"grid_x", GRID, NULL},
    {"grid_y", GRID + 1, NULL},   {"grid_z", GRID + 2, NULL},
    {"block_x", BLOCK, NULL},     {"block_y", BLOCK + 1, NULL},
    {"block_z", BLOCK + 2, NULL}, {0},
};

// The profile is an array of events, which some tools wrap in an object.
static const struct gt_json_key event_keys[] = {
    {"cat", CATEGORY, NULL},
    {"name", NAME, NULL},
    {"ts", START_NS, NULL},
    {"dur", DURATION_NS, NULL},
    {"pid", PID, NULL},
    {"tid", TID, NULL},
    {"args", 0, argument_keys},
    {"traceEvents", EVENT, event_keys},
    {0},
};

static const struct gt_json_key root = {"", EVENT, event_keys};

struct profile_reader {
    struct gt_gpu_log log;
    size_t host_event_count;
    struct gt_onnx_providers providers;
    struct gt_onnx_nodes webgpu_nodes;

    struct gt_bytes texts[TEXT_END]; // each with its NUL, or empty
    int64_t numbers[FIELD_END];

    // The profiler writes kernels straight after the node or call that launched them.
    int64_t parent_start_ns;
    uint32_t parent_thread;
};

static enum gt_match match_file(const struct gt_input *input, const char *text) {
    (void)input;
    for (const char *at = *text == '[' || *text == '{' ? text : ""; (at = strstr(at, "\"cat\""));) {
        at += strlen("\"cat\"");
        at += strspn(at, " \t\r\n:");
        if (gt_text_starts_with(at, "\"Session\"") || gt_text_starts_with(at, "\"Node\""))
            return GT_MATCH_CERTAIN;
    }
    return GT_MATCH_NONE;
}

static const char *text_of(const struct profile_reader *reader, enum field field) {
    return reader->texts[field].count ? (const char *)reader->texts[field].items : "";
}

static struct gt_logged_span span_of(const struct profile_reader *reader) {
    return (struct gt_logged_span){reader->numbers[START_NS], reader->numbers[DURATION_NS]};
}

static void take_host_event(struct profile_reader *reader, enum gt_range_kind kind) {
    struct gt_gpu_log *log = &reader->log;
    reader->host_event_count++;
    if (!gt_span_is_sound(span_of(reader)))
        return;
    log->process->pid = reader->numbers[PID];
    reader->parent_start_ns = reader->numbers[START_NS];
    reader->parent_thread = gt_log_thread(log, reader->numbers[TID]);
    const char *name = text_of(reader, NAME), *type = text_of(reader, OPERATOR);
    if (gt_text_ends_with(name, "_fence_before") || gt_text_ends_with(name, "_fence_after"))
        return;
    gt_str title = gt_trace_text(log->trace, *type ? type : name);
    size_t range = log->process->ranges.count;
    gt_log_add_range(log, title, kind, reader->numbers[TID], span_of(reader));
    const char *provider = text_of(reader, PROVIDER);
    if (*provider)
        gt_onnx_count_node(&reader->providers, log->trace, provider, title,
                           reader->numbers[DURATION_NS]);
    else if (strcmp(name, "model_run") == 0)
        reader->providers.runs_ns += (double)reader->numbers[DURATION_NS];
    static const char ending[] = "_kernel_time";
    if (!gt_text_starts_with(provider, "WebGpu") || !gt_text_ends_with(name, ending) ||
        range == log->process->ranges.count)
        return;
    while (reader->webgpu_nodes.count < range)
        GT_PUSH(&reader->webgpu_nodes, 0);
    GT_PUSH(&reader->webgpu_nodes,
            gt_trace_text_sized(log->trace, name, strlen(name) - strlen(ending)));
}

// Copies and fills are among the kernels, by names such as "MemcpyHostToDevice" and with no grid.
static struct gt_work_site site_of(struct profile_reader *reader) {
    struct gt_gpu_log *log = &reader->log;
    const char *text = text_of(reader, NAME);
    gt_str name = gt_trace_text(log->trace, text);
    int64_t stream = reader->numbers[STREAM] < 0 ? GT_UNKNOWN : reader->numbers[STREAM];
    struct gt_work_site site = {.kernel = GT_NONE, .queue = gt_log_queue(log, 0, "stream", stream)};
    site.kind = reader->numbers[GRID] > 0    ? GT_WORK_KERNEL
                : strcasestr(text, "memset") ? GT_WORK_FILL
                : strcasestr(text, "memcpy") ? GT_WORK_COPY
                                             : GT_WORK_KERNEL;
    if (site.kind != GT_WORK_KERNEL) {
        site.name = name;
        return site;
    }
    site.kernel = gt_log_kernel(
        log, (struct gt_logged_kernel){name, site.queue, GT_UNKNOWN, GT_UNKNOWN, GT_UNKNOWN});
    for (int axis = 0; axis < 3; axis++) {
        site.grid[axis] = gt_small_count(reader->numbers[GRID + axis]);
        site.block[axis] = gt_small_count(reader->numbers[BLOCK + axis]);
    }
    return site;
}

static void take_work(struct profile_reader *reader) {
    struct gt_process *process = reader->log.process;
    struct gt_work_site site = site_of(reader);
    bool is_timed = gt_span_is_sound(span_of(reader));
    int64_t start_ns = is_timed ? reader->numbers[START_NS] : GT_UNKNOWN;
    int64_t issue_ns =
        reader->parent_thread != GT_NONE ? reader->parent_start_ns : GT_MAX(start_ns, 0);
    struct gt_call_site unseen = {.kind = GT_CALL_UNSEEN, .thread = reader->parent_thread};
    process->losses[GT_LOSS_BAD_TIMES] += !is_timed;
    gt_process_add_work(process, &site, gt_process_add_call(process, &unseen, issue_ns, 0, 0),
                        start_ns, is_timed ? reader->numbers[DURATION_NS] : 0);
}

// Of a kernel named "node&operator&program": the node's name, which may hold anything, or where
// that is empty the operator.
static gt_str label_of(struct gt_trace *trace, const char *name) {
    const char *last = strrchr(name, '&'), *type = last ? last : name;
    while (type > name && type[-1] != '&')
        type--;
    return type > name + 1 ? gt_trace_text_sized(trace, name, (size_t)(type - 1 - name))
                           : gt_trace_text_sized(trace, type, strcspn(type, "&"));
}

static void take_webgpu_kernel(struct profile_reader *reader) {
    struct gt_gpu_log *log = &reader->log;
    const char *name = text_of(reader, NAME), *last = strrchr(name, '&');
    struct gt_work_site site = {.kind = GT_WORK_KERNEL,
                                .label = label_of(log->trace, name),
                                .queue = gt_log_queue(log, 0, "queue", GT_UNKNOWN)};
    site.kernel = gt_log_kernel(
        log, (struct gt_logged_kernel){gt_trace_text(log->trace, last ? last + 1 : name),
                                       site.queue, GT_UNKNOWN, GT_UNKNOWN, GT_UNKNOWN});
    if (gt_span_is_sound(span_of(reader)))
        gt_log_add_work(log, &site, span_of(reader), GT_UNKNOWN);
    else
        log->process->losses[GT_LOSS_UNCOUNTED]++;
}

static void clear_event(struct profile_reader *reader) {
    for (int field = 0; field < TEXT_END; field++)
        reader->texts[field].count = 0;
    for (int field = 0; field < FIELD_END; field++)
        reader->numbers[field] = GT_UNKNOWN;
}

static void take_value(void *context, int field, const char *text, size_t size_bytes) {
    struct profile_reader *reader = context;
    if (field >= TEXT_END) {
        bool is_time = field == START_NS || field == DURATION_NS;
        reader->numbers[field] = gt_decimal_scaled(text, size_bytes, is_time ? 3 : 0);
        return;
    }
    reader->texts[field].count = 0;
    gt_bytes_add(&reader->texts[field], text, size_bytes);
    GT_PUSH(&reader->texts[field], 0);
}

static void take_event(void *context, int field) {
    (void)field;
    const struct profile_reader *reader = context;
    const char *category = text_of(context, CATEGORY);
    if (strcmp(category, "Kernel") == 0)
        take_work(context);
    else if (strcmp(category, "Api") == 0 && reader->numbers[PID] == -1 &&
             reader->webgpu_nodes.count)
        take_webgpu_kernel(context);
    else if (strcmp(category, "Node") == 0)
        take_host_event(context, GT_RANGE_OPERATOR);
    else if (strcmp(category, "Session") == 0)
        take_host_event(context, GT_RANGE_USER);
    clear_event(context);
}

static void finish(struct profile_reader *reader, const struct gt_input *input) {
    struct gt_gpu_log *log = &reader->log;
    log->process->devices.items->name = gt_trace_text(log->trace, "a GPU");
    log->process->devices.items->api = log->api = reader->providers.api;
    log->process->rank = gt_rank_in_name(input->name);
    if (gt_onnx_place_kernels(log->trace, log->process, &reader->webgpu_nodes))
        gt_trace_note(log->trace, GT_NOTE_INFO,
                      "WebGPU's times in %s have a clock of their own; they are placed as early as "
                      "their nodes allow, so where the GPU idles is an estimate",
                      input->name);
    GT_VEC_FREE(&reader->webgpu_nodes); // before the sorting, which is the peak of memory
    gt_onnx_note_fallback(&reader->providers, log->trace, input->name);
    gt_process_finish(log->process);
    gt_log_count(log, input->name);
    if (input->damage)
        gt_note_cut_short(log->trace, input->name, input->damage);
    if (reader->host_event_count == HOST_EVENT_LIMIT)
        gt_trace_note(log->trace, GT_NOTE_INCOMPLETE,
                      "%s stops at ONNX Runtime's limit of a million events; profile fewer runs",
                      input->name);
}

static int read_file(struct gt_import *import, void *state, struct gt_input *input) {
    (void)state;
    struct profile_reader reader = {.log = gt_log_begin(import->trace), .parent_thread = GT_NONE};
    clear_event(&reader);
    int result = gt_json_read_keys(
        input, &(struct gt_json_handler){&root, take_value, take_event, &reader}, import->error);
    if (!result && !reader.log.process->works.count && input->damage)
        result = gt_fail(import->error, ENODATA,
                         "%s is an ONNX Runtime profile that %s before any kernel; copy it again",
                         input->name, input->damage);
    else if (!result && !reader.log.process->works.count)
        result = gt_onnx_refuse(&reader.providers, import->trace, input->name, import->error);
    if (result)
        gt_trace_remove_process(import->trace, reader.log.process);
    else
        finish(&reader, input);
    gt_log_free(&reader.log);
    gt_map_free(&reader.providers.cpu_ns);
    GT_VEC_FREE(&reader.webgpu_nodes);
    for (int field = 0; field < TEXT_END; field++)
        GT_VEC_FREE(&reader.texts[field]);
    return result;
}

static const struct gt_source source = {
    .name = "onnxruntime",
    .title = "ONNX Runtime profile",
    .why_no_work = "profile again with a GPU's execution provider",
    .why_no_resource_use = "an ONNX Runtime profile does not hold registers or spills; for those "
                           "use `gputally record`, or give the library that has the kernels",
};

const struct gt_importer gt_onnx_importer = {
    .source = &source,
    .singular = "ONNX Runtime profile",
    .plural = "ONNX Runtime profiles",
    .has_own_clock = true,
    .match_file = match_file,
    .read_file = read_file,
};
