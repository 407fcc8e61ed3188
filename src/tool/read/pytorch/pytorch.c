#include "tool/read/pytorch/pytorch.h"

#include "tool/base/map.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/common/blame.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/gpu_log.h"
#include "tool/read/pytorch/json.h"
#include "tool/read/pytorch/matmuls.h"
#include "tool/read/pytorch/stacks.h"

#include <inttypes.h>
#include <string.h>

// The name that a metadata event gives to a process or one of its threads.
struct label {
    int64_t pid, tid; // tid is GT_UNKNOWN for the process
    gt_str name;
};

struct event_reader {
    struct gt_trace *trace;
    struct gt_process *process;
    struct gt_gpu_log log;
    GT_VEC(struct gt_range) frames;
    struct gt_python_events python;
    GT_VEC(struct label) labels;
    GT_VEC(struct gt_tensor_event) tensors;
    struct gt_matmul_operators matmuls;
    bool has_several_pids;
};

// A file holds one process, or one for each rank's label where a tool has merged several.
struct file_reader {
    struct gt_trace *trace;
    struct gt_intern rank_labels; // numbered as the readers are; the first is empty
    GT_VEC(struct event_reader) readers;
};

static gt_str name_of(struct event_reader *reader, const struct gt_pytorch_text *text) {
    return gt_trace_text_sized(reader->trace, text->items, text->count);
}

static uint32_t thread_of(struct event_reader *reader, const int64_t *fields) {
    struct gt_process *process = reader->process;
    if (process->pid == GT_UNKNOWN)
        process->pid = fields[GT_PYTORCH_PID];
    return gt_log_thread(&reader->log, fields[GT_PYTORCH_TID]);
}

static int64_t either(int64_t preferred, int64_t fallback) {
    return preferred != GT_UNKNOWN ? preferred : fallback;
}

// The profiler draws each GPU as a process and each stream as a thread.
static uint32_t queue_of(struct event_reader *reader, const int64_t *fields) {
    int64_t id = either(fields[GT_PYTORCH_DEVICE], either(fields[GT_PYTORCH_PID], 0));
    int64_t stream = either(fields[GT_PYTORCH_STREAM], either(fields[GT_PYTORCH_TID], 0));
    return gt_log_queue(&reader->log, id, "stream", stream);
}

static struct gt_logged_span span_of(const int64_t *fields) {
    return (struct gt_logged_span){fields[GT_PYTORCH_START_NS], fields[GT_PYTORCH_DURATION_NS]};
}

static void take_work(struct event_reader *reader, const struct gt_pytorch_event *event,
                      enum gt_work_kind kind) {
    const int64_t *fields = event->fields;
    gt_str name = name_of(reader, &event->name);
    struct gt_work_site site = {.kind = kind, .kernel = GT_NONE, .queue = queue_of(reader, fields)};
    if (kind == GT_WORK_KERNEL) {
        // The profiler gives static and dynamic shared memory as one sum.
        site.kernel = gt_log_kernel(
            &reader->log, (struct gt_logged_kernel){name, site.queue, fields[GT_PYTORCH_REGISTERS],
                                                    fields[GT_PYTORCH_SHARED_BYTES], GT_UNKNOWN});
        for (int axis = 0; axis < 3; axis++) {
            site.grid[axis] = gt_small_count(fields[GT_PYTORCH_GRID + axis]);
            site.block[axis] = gt_small_count(fields[GT_PYTORCH_BLOCK + axis]);
        }
    } else {
        site.name = name;
        site.size_bytes = (uint64_t)GT_MAX(fields[GT_PYTORCH_BYTES], 0);
    }
    gt_log_add_work(&reader->log, &site, span_of(fields), fields[GT_PYTORCH_CORRELATION]);
}

static void take_call(struct event_reader *reader, const struct gt_pytorch_event *event) {
    const int64_t *fields = event->fields;
    if (fields[GT_PYTORCH_START_NS] != GT_UNKNOWN) {
        if (!reader->log.has_calls)
            reader->process->pid = fields[GT_PYTORCH_PID];
        reader->has_several_pids |= reader->process->pid != fields[GT_PYTORCH_PID];
    }
    gt_log_add_call(&reader->log, name_of(reader, &event->name), fields[GT_PYTORCH_TID],
                    span_of(fields), fields[GT_PYTORCH_CORRELATION]);
}

static bool is_user_frame(const char *name) {
    return strstr(name, ".py(") && !gt_text_starts_with(name, "torch/") && !strstr(name, "/torch/");
}

static void take_range(struct event_reader *reader, const struct gt_pytorch_event *event) {
    struct gt_logged_span span = span_of(event->fields);
    if (!gt_span_is_sound(span))
        return;
    uint32_t thread = thread_of(reader, event->fields);
    gt_python_events_take(&reader->python, reader->trace, event, thread);
    if (event->category == GT_PYTORCH_OPERATOR)
        gt_matmuls_take(&reader->matmuls, event, thread);
    if (event->category != GT_PYTORCH_PYTHON)
        gt_log_add_range(&reader->log, name_of(reader, &event->name),
                         event->category == GT_PYTORCH_OPERATOR ? GT_RANGE_OPERATOR : GT_RANGE_USER,
                         event->fields[GT_PYTORCH_TID], span);
    else if (is_user_frame(event->name.items))
        GT_PUSH(&reader->frames, (struct gt_range){.start_ns = span.start_ns,
                                                   .duration_ns = span.duration_ns,
                                                   .thread = thread,
                                                   .name = name_of(reader, &event->name)});
}

// The two ends of a flow, from a forward operator to its backward one.
static void take_link(struct event_reader *reader, const struct gt_pytorch_event *event) {
    const int64_t *fields = event->fields;
    if (fields[GT_PYTORCH_START_NS] == GT_UNKNOWN || fields[GT_PYTORCH_FLOW] == GT_UNKNOWN)
        return;
    struct gt_backward_link link = {fields[GT_PYTORCH_START_NS], (uint64_t)fields[GT_PYTORCH_FLOW],
                                    thread_of(reader, fields), event->phase == 'f'};
    GT_PUSH(&reader->python.links, link);
}

// The CPU is device type 0. A tensor holds its device's id until the devices have their places.
static void take_tensor(struct event_reader *reader, const int64_t *fields) {
    if (fields[GT_PYTORCH_DEVICE_TYPE] <= 0 || fields[GT_PYTORCH_DEVICE] < 0 ||
        fields[GT_PYTORCH_DEVICE] > UINT32_MAX)
        return;
    gt_log_device(&reader->log, fields[GT_PYTORCH_DEVICE]);
    struct gt_tensor_event tensor = {.time_ns = fields[GT_PYTORCH_START_NS],
                                     .address = fields[GT_PYTORCH_ADDRESS],
                                     .size_bytes = fields[GT_PYTORCH_BYTES],
                                     .allocated_bytes = fields[GT_PYTORCH_ALLOCATED_BYTES],
                                     .reserved_bytes = fields[GT_PYTORCH_RESERVED_BYTES],
                                     .device = (uint32_t)fields[GT_PYTORCH_DEVICE],
                                     .thread = thread_of(reader, fields)};
    GT_PUSH(&reader->tensors, tensor);
}

static void take_metadata(struct event_reader *reader, const struct gt_pytorch_event *event) {
    bool is_thread = strcmp(event->name.items, "thread_name") == 0;
    if (is_thread || strcmp(event->name.items, "process_name") == 0)
        GT_PUSH(&reader->labels,
                (struct label){event->fields[GT_PYTORCH_PID],
                               is_thread ? event->fields[GT_PYTORCH_TID] : GT_UNKNOWN,
                               name_of(reader, &event->given_name)});
}

static struct event_reader *reader_of(struct file_reader *file, const char *label, size_t length) {
    uint32_t index = gt_intern(&file->rank_labels, label, length);
    if (index == file->readers.count) {
        struct gt_gpu_log log = gt_log_begin(file->trace);
        GT_PUSH(&file->readers,
                (struct event_reader){.trace = file->trace, .process = log.process, .log = log});
    }
    return &file->readers.items[index];
}

static void take_event(void *context, const struct gt_pytorch_event *event) {
    struct file_reader *file = context;
    const struct gt_pytorch_text *label = &event->rank_label;
    struct event_reader *reader =
        label->count ? reader_of(file, label->items, label->count) : file->readers.items;
    if (event->phase == 'M')
        take_metadata(reader, event);
    else if (event->phase != 'X' && strcmp(event->name.items, "[memory]") == 0)
        take_tensor(reader, event->fields);
    else if (event->category == GT_PYTORCH_BACKWARD_LINK)
        take_link(reader, event);
    if (event->phase != 'X')
        return;
    switch (event->category) {
    case GT_PYTORCH_OPERATOR:
    case GT_PYTORCH_ANNOTATION:
    case GT_PYTORCH_PYTHON:
        take_range(reader, event);
        break;
    case GT_PYTORCH_CALL:
        take_call(reader, event);
        break;
    case GT_PYTORCH_KERNEL:
        take_work(reader, event, GT_WORK_KERNEL);
        break;
    case GT_PYTORCH_COPY:
        take_work(reader, event, GT_WORK_COPY);
        break;
    case GT_PYTORCH_FILL:
        take_work(reader, event, GT_WORK_FILL);
        break;
    default:
        break;
    }
}

static void apply_labels(struct event_reader *reader) {
    struct gt_process *process = reader->process;
    GT_EACH (label, &reader->labels) {
        if (label->pid != process->pid)
            continue;
        const uint64_t *thread = gt_map_find(&reader->log.threads, (uint64_t)label->tid);
        if (label->tid == GT_UNKNOWN)
            process->program = label->name;
        else if (thread)
            process->threads.items[*thread - 1].name = label->name;
    }
}

static void apply_properties(struct gt_device *device, const int64_t *properties) {
    device->unit_count = gt_small_count(properties[GT_PYTORCH_UNIT_COUNT]);
    device->warp_size = gt_small_count(properties[GT_PYTORCH_WARP_SIZE]);
    device->max_threads = gt_small_count(properties[GT_PYTORCH_UNIT_THREADS]);
    device->shared_bytes = gt_small_count(properties[GT_PYTORCH_UNIT_SHARED_BYTES]);
    device->registers = gt_small_count(properties[GT_PYTORCH_UNIT_REGISTERS]);
    if (device->api != GT_API_CUDA)
        return;
    uint32_t major = gt_small_count(properties[GT_PYTORCH_MAJOR]);
    device->architecture = major * 10 + gt_small_count(properties[GT_PYTORCH_MINOR]);
    device->reserved_shared_bytes = gt_reserved_shared_bytes(major);
    if (!device->registers) // newer releases give only the block's limit, which is the same
        device->registers = gt_small_count(properties[GT_PYTORCH_BLOCK_REGISTERS]);
}

static void describe_devices(struct event_reader *reader, const struct gt_pytorch_header *header) {
    for (size_t i = 0; i < reader->log.device_ids.count; i++) {
        struct gt_device *device = &reader->process->devices.items[i];
        GT_EACH (given, &header->devices) {
            if (given->properties[GT_PYTORCH_ID] != reader->log.device_ids.items[i])
                continue;
            if (*given->name)
                device->name = gt_trace_text(reader->trace, given->name);
            apply_properties(device, given->properties);
        }
    }
}

static void note_damage(const struct event_reader *reader, const struct gt_input *input,
                        const struct gt_pytorch_header *header) {
    struct gt_trace *trace = reader->trace;
    if (header->is_cut_short || input->damage)
        gt_note_cut_short(trace, input->name, input->damage);
    if (header->lossy_faults || reader->log.untimed_calls)
        gt_note_damaged_events(trace, input->name);
    else if (header->harmless_faults)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "%s is not valid JSON in %" PRIu64 " place%s; no GPU event is missing for it",
                      input->name, header->harmless_faults,
                      gt_plural((int64_t)header->harmless_faults));
    if (reader->has_several_pids && reader->process->works.count)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "%s merges several processes, which are read as one; give each rank's own "
                      "file to tell them apart",
                      input->name);
}

static void note_gaps(const struct event_reader *reader, const char *name) {
    if (!reader->process->works.count && !reader->process->calls.count &&
        !reader->log.has_unknown_runtime)
        gt_trace_note(reader->trace, GT_NOTE_INFO,
                      "%s holds no GPU activity; profile with activities=[ProfilerActivity.CPU, "
                      "ProfilerActivity.CUDA]",
                      name);
    gt_log_note_gaps(&reader->log, name,
                     "profile again with no other profiler attached and no experimental_config");
}

static void finish(struct event_reader *reader, const char *name, const struct gt_input *input,
                   const struct gt_pytorch_header *header) {
    struct gt_trace *trace = reader->trace;
    struct gt_process *process = reader->process;
    gt_log_join(&reader->log);
    GT_EACH (tensor, &reader->tensors)
        tensor->device = gt_log_device(&reader->log, tensor->device);
    gt_matmuls_apply(&reader->matmuls, trace, process);
    describe_devices(reader, header);
    gt_blame_waits(trace, process, reader->frames.items, reader->frames.count);
    GT_VEC_FREE(&reader->frames);
    if (gt_pytorch_add_stacks(&reader->python, trace, process, reader->tensors.items,
                              reader->tensors.count))
        gt_trace_note(trace, GT_NOTE_INFO,
                      "for some calls PyTorch gives only their function's entry line; "
                      "`gputally record` gives all");
    gt_pytorch_add_allocations(trace, process, reader->tensors.items, reader->tensors.count);
    process->lacks_allocations |= header->is_cut_short || header->lossy_faults || input->damage;
    gt_log_count(&reader->log, name);
    apply_labels(reader);
    process->unix_offset_ns = process->start_ns >= GT_CALENDAR_LEAST_NS ? 0 : header->base_ns;
    note_damage(reader, input, header);
    if (!header->is_cut_short)
        note_gaps(reader, name);
}

// A merged file has the header of its first rank alone. A label's first number is taken for the
// rank, unless two share it, as the stages of a pipeline do.
static void take_ranks(const struct file_reader *file, const struct gt_pytorch_header *header) {
    struct gt_process *unlabelled = file->readers.items->process;
    unlabelled->host = gt_trace_text(file->trace, header->host);
    unlabelled->rank = header->rank >= 0 && header->world_size != 1 ? header->rank : GT_UNKNOWN;
    struct gt_map seen = {0};
    bool are_distinct = true;
    for (uint32_t i = 1; i < file->readers.count; i++) {
        const char *number = strpbrk(gt_intern_data(&file->rank_labels, i), "0123456789");
        struct gt_process *process = file->readers.items[i].process;
        process->rank = gt_decimal_scaled(number, strspn(number, "0123456789"), 0);
        are_distinct &= !(*gt_map_at(&seen, (uint64_t)process->rank))++;
    }
    for (size_t i = 1; !are_distinct && i < file->readers.count; i++)
        file->readers.items[i].process->rank = GT_UNKNOWN;
    gt_map_free(&seen);
}

// What notes call a reader's part of the file. Ranks on different hosts may share a pid.
static char *name_part(const struct file_reader *file, const struct event_reader *reader,
                       const char *file_name) {
    uint32_t index = (uint32_t)(reader - file->readers.items);
    if (!index)
        return gt_log_name(&reader->log, file_name, file->readers.count > 1);
    if (reader->process->rank != GT_UNKNOWN)
        return gt_format("rank %" PRId64 " in %s", reader->process->rank, file_name);
    const char *label = gt_intern_data(&file->rank_labels, index);
    return gt_format("%.*s in %s", (int)strlen(label) - gt_text_ends_with(label, " "), label,
                     file_name);
}

static void free_reader(struct event_reader *reader) {
    gt_log_free(&reader->log);
    GT_VEC_FREE(&reader->frames);
    gt_python_events_free(&reader->python);
    GT_VEC_FREE(&reader->labels);
    GT_VEC_FREE(&reader->tensors);
    GT_VEC_FREE(&reader->matmuls);
}

int gt_pytorch_import(struct gt_input *input, struct gt_trace *trace, struct gt_pytorch_file *facts,
                      struct gt_error *error) {
    struct file_reader file = {.trace = trace};
    reader_of(&file, "", 0);
    struct gt_pytorch_header header;
    int result = gt_pytorch_parse(input, take_event, &file, &header, error);
    *facts = (struct gt_pytorch_file){header.world_size, .is_merged = file.readers.count > 1};
    if (!result)
        take_ranks(&file, &header);
    GT_EACH (reader, &file.readers) {
        char *name = name_part(&file, reader, input->name);
        bool is_leftover = facts->is_merged && !reader->log.has_calls &&
                           !reader->process->works.count && reader == file.readers.items;
        if (result || is_leftover)
            gt_trace_remove_process(trace, reader->process);
        else
            finish(reader, name, input, &header);
        free(name);
        free_reader(reader);
    }
    GT_VEC_FREE(&header.devices);
    GT_VEC_FREE(&file.readers);
    gt_intern_free(&file.rank_labels);
    return result;
}
