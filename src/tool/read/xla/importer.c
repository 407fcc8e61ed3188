// One file holds a process: a plane for each GPU, and one for the host's threads. XLA traces the
// calls that launch and copy but few that wait, and JAX waits outside the driver altogether.
#include "tool/read/xla/importer.h"

#include "shared/format/codec.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/gpu_log.h"
#include "tool/read/xla/xplane.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define GPU_PLANE "/device:GPU:"
#define ENVIRONMENT_PLANE "Task Environment"

struct space_reader {
    struct gt_trace *trace;
    struct gt_gpu_log log;
    const char *name;
    int64_t profile_start_ns;
    bool has_tpu;
    GT_VEC(gt_str) complaints; // the profiler's own
};

// It begins with a plane, which begins with its id, unless that is 0, and its name.
static enum gt_match match_file(const struct gt_input *input, const char *text) {
    enum { PLANE_TAG = 0x0a, ID_TAG = 0x08, NAME_TAG = 0x12 };
    static const char *const names[] = {"/host:", "/device:", ENVIRONMENT_PLANE};
    (void)text;
    const uint8_t *at = input->data, *end = at + input->size_bytes, *name;
    uint64_t number;
    size_t length;
    at = at < end && *at == PLANE_TAG ? gt_varint_get(at + 1, end, &number) : NULL;
    if (at && at < end && *at == ID_TAG)
        at = gt_varint_get(at + 1, end, &number);
    if (!at || at == end || *at != NAME_TAG || !gt_bytes_get(at + 1, end, &name, &length))
        return GT_MATCH_NONE;
    for (size_t i = 0; i < GT_COUNT_OF(names); i++)
        if (length >= strlen(names[i]) && memcmp(name, names[i], strlen(names[i])) == 0)
            return GT_MATCH_CERTAIN;
    return GT_MATCH_NONE;
}

static int64_t number_at(const char *text) {
    return text ? gt_decimal_scaled(text, strspn(text, "0123456789"), 0) : GT_UNKNOWN;
}

// What follows a key in details such as "regs:32 grid:4,64,1"; or NULL.
static const char *detail(const char *details, const char *key) {
    const char *found = details ? strstr(details, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

static void read_sides(const char *text, uint32_t *sides) {
    for (int axis = 0; text && axis < 3; axis++) {
        sides[axis] = gt_small_count(number_at(text));
        text += strspn(text, "0123456789");
        text = *text == ',' ? text + 1 : NULL;
    }
}

static void describe_kernel(struct space_reader *reader, const struct gt_xla_event *event,
                            struct gt_work_site *site) {
    const char *details = event->stats.texts[GT_XLA_KERNEL_DETAILS];
    char *unnamed = event->name ? NULL : gt_format("kernel #%" PRIu64, event->name_id);
    const char *shared = detail(details, "static_shared:");
    shared = shared ? shared : detail(details, "shm:"); // as older releases have it
    site->kernel = gt_log_kernel(
        &reader->log, (struct gt_logged_kernel){
                          gt_kernel_name_of_symbol(reader->trace, unnamed ? unnamed : event->name),
                          site->queue, number_at(detail(details, "regs:")),
                          number_at(shared ? shared : detail(details, "group_mem:")),
                          number_at(detail(details, "private_mem:"))});
    free(unnamed);
    site->dynamic_shared_bytes = gt_small_count(number_at(detail(details, "dynamic_shared:")));
    read_sides(detail(details, "grid:"), site->grid);
    read_sides(detail(details, "block:"), site->block);
}

// A gt_work_kind, or -1 for what is no work, such as an allocation.
static int kind_of(const struct gt_xla_line *line, const struct gt_xla_event *event) {
    const char *const *texts = event->stats.texts, *name = event->name ? event->name : "";
    if (texts[GT_XLA_KERNEL_DETAILS])
        return GT_WORK_KERNEL;
    if (texts[GT_XLA_COPY_DETAILS] || gt_text_starts_with(name, "Memcpy"))
        return GT_WORK_COPY;
    if (texts[GT_XLA_FILL_DETAILS] || gt_text_starts_with(name, "Memset"))
        return GT_WORK_FILL;
    if (event->stats.numbers[GT_XLA_GRAPH] != GT_UNKNOWN)
        return GT_WORK_BATCH;
    // A cut takes the names of stats first. Then only a line of nothing but kernels can be read.
    bool has_only_kernels =
        gt_text_ends_with(line->name, "(Kernel)") || gt_text_ends_with(line->name, "(Compute)");
    return has_only_kernels ? GT_WORK_KERNEL : -1;
}

static void describe_work(struct space_reader *reader, const struct gt_xla_event *event,
                          struct gt_work_site *site) {
    const char *const *texts = event->stats.texts;
    if (site->kind == GT_WORK_KERNEL) {
        describe_kernel(reader, event, site);
    } else {
        int64_t size_bytes = number_at(site->kind == GT_WORK_COPY
                                           ? detail(texts[GT_XLA_COPY_DETAILS], "size:")
                                           : detail(texts[GT_XLA_FILL_DETAILS], "num_bytes:"));
        site->name = event->name ? gt_trace_text(reader->trace, event->name) : 0;
        site->size_bytes = (uint64_t)GT_MAX(size_bytes, 0);
    }
    const char *label = texts[texts[GT_XLA_SOURCE_NAME] ? GT_XLA_SOURCE_NAME : GT_XLA_HLO_NAME];
    site->label = label ? gt_trace_text(reader->trace, label) : 0;
}

static struct gt_logged_span span_of(const struct gt_xla_event *event) {
    return (struct gt_logged_span){event->start_ns, event->duration_ns};
}

static void describe_device(struct space_reader *reader, const struct gt_xla_stats *stats,
                            int64_t id) {
    const char *vendor = stats->texts[GT_XLA_VENDOR], *name = stats->texts[GT_XLA_DEVICE_NAME];
    if (vendor)
        reader->log.api = strcasecmp(vendor, "AMD") == 0      ? GT_API_HIP
                          : strcasecmp(vendor, "NVIDIA") == 0 ? GT_API_CUDA
                                                              : GT_API_UNKNOWN;
    uint32_t index = gt_log_device(&reader->log, id);
    struct gt_device *device = &reader->log.process->devices.items[index];
    device->name = name ? gt_trace_text(reader->trace, name) : 0;
    device->unit_count = gt_small_count(stats->numbers[GT_XLA_UNIT_COUNT]);
    if (reader->log.api == GT_API_CUDA)
        device->architecture = gt_small_count(stats->numbers[GT_XLA_MAJOR]) * 10 +
                               gt_small_count(stats->numbers[GT_XLA_MINOR]);
}

// Lines with other names, such as "XLA Ops", draw the streams' work again.
static void take_gpu(struct space_reader *reader, struct gt_xla_plane *plane) {
    int64_t id = number_at(plane->name + strlen(GPU_PLANE));
    size_t earlier_count = reader->log.process->works.count;
    struct gt_xla_event event;
    for (struct gt_xla_line line; gt_xla_next_line(plane, &line);) {
        const char *stream =
            gt_text_starts_with(line.name, "Stream #") ? detail(line.name, "#") : NULL;
        while (stream && gt_xla_next_event(plane, &line, &event)) {
            int kind = kind_of(&line, &event);
            if (kind < 0)
                continue;
            struct gt_work_site site = {
                .kind = (uint32_t)kind,
                .kernel = GT_NONE,
                .queue = gt_log_queue(&reader->log, id, "stream", number_at(stream))};
            describe_work(reader, &event, &site);
            gt_log_add_work(&reader->log, &site, span_of(&event),
                            event.stats.numbers[GT_XLA_CORRELATION]);
        }
    }
    if (reader->log.process->works.count > earlier_count)
        describe_device(reader, &plane->stats, id);
}

// On CUDA a launch is named after its kernel, and a graph's has " (CudaGraph:3)" after its name.
static gt_str call_name(struct gt_trace *trace, const char *name) {
    static const char *const prefixes[] = {"cuda", "cu", "hip"};
    for (size_t i = 0; i < GT_COUNT_OF(prefixes); i++)
        if (gt_text_starts_with(name, prefixes[i]) &&
            isupper((unsigned char)name[strlen(prefixes[i])]))
            return gt_trace_text_sized(trace, name, strcspn(name, " "));
    bool is_transfer = gt_text_starts_with(name, "Memcpy") || gt_text_starts_with(name, "Memset");
    return gt_trace_text(trace, is_transfer ? "transfer" : "launch");
}

static void take_host_event(struct space_reader *reader, const struct gt_xla_event *event,
                            int64_t tid) {
    const int64_t *numbers = event->stats.numbers;
    struct gt_logged_span span = span_of(event);
    if (numbers[GT_XLA_CORRELATION] != GT_UNKNOWN)
        gt_log_add_call(&reader->log, call_name(reader->trace, event->name), tid, span,
                        numbers[GT_XLA_CORRELATION]);
    else if (numbers[GT_XLA_STEP] != GT_UNKNOWN && gt_span_is_sound(span))
        GT_PUSH(&reader->log.process->marks,
                (struct gt_mark){span.start_ns, span.start_ns + span.duration_ns,
                                 gt_trace_text(reader->trace, event->name)});
    else if (span.duration_ns && *event->name != '$') // the Python tracer's, one for every call
        gt_log_add_range(&reader->log, gt_trace_text(reader->trace, event->name), GT_RANGE_USER,
                         tid, span);
}

static void take_host(struct space_reader *reader, struct gt_xla_plane *plane) {
    struct gt_process *process = reader->log.process;
    if (plane->stats.numbers[GT_XLA_PID] > 0)
        process->pid = plane->stats.numbers[GT_XLA_PID];
    struct gt_xla_event event;
    for (struct gt_xla_line line; gt_xla_next_line(plane, &line);) {
        int64_t tid = line.id & INT32_MAX; // some ids are hashes
        while (gt_xla_next_event(plane, &line, &event))
            if (event.name)
                take_host_event(reader, &event, tid);
        uint64_t place = gt_map_get(&reader->log.threads, (uint64_t)tid);
        if (place)
            process->threads.items[place - 1].name =
                gt_trace_text_sized(reader->trace, line.name, strcspn(line.name, "/"));
    }
}

static void take_plane(struct space_reader *reader, struct gt_wire *wire,
                       struct gt_wire_range body) {
    struct gt_xla_plane plane;
    gt_xla_plane_open(&plane, wire, body);
    bool is_gpu = gt_text_starts_with(plane.name, GPU_PLANE);
    bool is_environment = strcmp(plane.name, ENVIRONMENT_PLANE) == 0;
    // Where the host's plane is cut, its calls cannot be told from its ranges.
    bool is_host = gt_text_starts_with(plane.name, "/host:") && gt_wire_is_whole(wire, body) &&
                   strcmp(plane.name, "/host:metadata") != 0;
    reader->has_tpu |= gt_text_starts_with(plane.name, "/device:TPU");
    if (is_gpu || is_host || is_environment)
        gt_xla_plane_load(&plane);
    if (is_gpu)
        take_gpu(reader, &plane);
    else if (is_host)
        take_host(reader, &plane);
    else if (is_environment)
        reader->profile_start_ns = plane.stats.numbers[GT_XLA_START_NS];
    gt_xla_plane_free(&plane);
}

static void read_space(struct space_reader *reader, struct gt_wire *wire) {
    struct gt_wire_range rest = GT_WIRE_WHOLE_FILE;
    for (struct gt_wire_field field; gt_wire_next(wire, &rest, &field);) {
        if (field.number == GT_XLA_PLANE)
            take_plane(reader, wire, field.body);
        if (field.number == GT_XLA_PLANE || field.number > GT_XLA_HOST)
            continue;
        size_t size_bytes;
        const char *text = gt_wire_text(wire, field.body, &size_bytes);
        gt_str kept = gt_trace_text_sized(reader->trace, text, size_bytes);
        if (field.number == GT_XLA_HOST)
            reader->log.process->host = kept;
        else if (kept)
            GT_PUSH(&reader->complaints, kept);
    }
}

static int check(const struct space_reader *reader, const struct gt_wire *wire,
                 struct gt_error *error) {
    const char *name = reader->name;
    if (wire->fault == GT_WIRE_UNREADABLE)
        return gt_fail(error, EIO, "cannot read %s at byte %" PRIu64, name, wire->fault_offset);
    if (wire->fault == GT_WIRE_TOO_LONG)
        return gt_fail(error, E2BIG, "%s has a name longer than the limit of %d MiB; no trace does",
                       name, GT_IMPORT_TOKEN_MAX_BYTES >> 20);
    if (wire->fault)
        return gt_fail(error, EINVAL,
                       "%s is an XLA profile that is damaged at byte %" PRIu64
                       "; copy it again, as a binary file",
                       name, wire->fault_offset);
    if (reader->log.process->works.count)
        return 0;
    if (wire->is_cut_short)
        return gt_fail(error, ENODATA,
                       "%s is an XLA profile that is cut short before any GPU work; copy it again",
                       name);
    return gt_fail(error, ENOEXEC, "%s is an XLA profile with no GPU work; %s", name,
                   reader->has_tpu ? "gputally does not read a TPU's, which opens in XProf"
                                   : "the program ran on the CPU, or XLA could not load CUPTI");
}

static void finish(struct space_reader *reader, const struct gt_input *input, bool is_cut_short) {
    struct gt_process *process = reader->log.process;
    reader->log.lacks_waits = true;
    gt_log_finish(&reader->log, input->name, is_cut_short,
                  "profile again with no other profiler attached");
    process->rank = gt_rank_in_name(input->name);
    if (process->start_ns >= GT_CALENDAR_LEAST_NS)
        process->unix_offset_ns = 0;
    else if (reader->profile_start_ns > 0 && reader->profile_start_ns < 2 * GT_TIME_MAX_NS)
        process->unix_offset_ns = reader->profile_start_ns;
    if (is_cut_short)
        gt_note_cut_short(reader->trace, input->name, input->damage);
    if (reader->log.has_whole_graphs)
        gt_note_whole_graphs(reader->trace, input->name,
                             "run with XLA_FLAGS=--xla_gpu_enable_command_buffer=");
    GT_EACH (complaint, &reader->complaints) {
        const char *text = gt_text_of(reader->trace, *complaint);
        gt_trace_note(reader->trace, strstr(text, "dropped") ? GT_NOTE_INCOMPLETE : GT_NOTE_INFO,
                      "XLA's profiler says of %s: %.300s", input->name, text);
    }
}

// A plane's names follow its events, so the file is read twice over, and a pipe through a copy.
static int read_file(struct gt_import *import, void *state, struct gt_input *input) {
    (void)state;
    FILE *file = input->is_plain_file ? fopen(input->name, "rbe") : tmpfile();
    int result = input->is_plain_file ? 0 : gt_input_copy(input, file, import->error);
    struct stat status;
    if (!result && (!file || fstat(fileno(file), &status) != 0))
        result = gt_fail(import->error, EIO, "cannot read %s: %s", input->name, strerror(errno));
    else if (!result) {
        struct gt_wire wire = {.file = fileno(file), .size_bytes = (uint64_t)status.st_size};
        struct space_reader reader = {
            .trace = import->trace, .log = gt_log_begin(import->trace), .name = input->name};
        read_space(&reader, &wire);
        result = check(&reader, &wire, import->error);
        if (result)
            gt_trace_remove_process(import->trace, reader.log.process);
        else
            finish(&reader, input, wire.is_cut_short || input->damage);
        gt_log_free(&reader.log);
        GT_VEC_FREE(&reader.complaints);
        GT_VEC_FREE(&wire.window);
    }
    if (file)
        fclose(file);
    return result;
}

static const struct gt_source source = {
    .name = "xla",
    .title = "XLA profile",
    .why_no_work = "the program ran on the CPU, or XLA could not load CUPTI",
    .why_no_resource_use = "an XLA profile does not hold spills; for those use `gputally record`",
};

const struct gt_importer gt_xla_importer = {
    .source = &source,
    .singular = "XLA xplane.pb",
    .plural = "XLA's xplane.pb",
    .suffixes = {".xplane.pb", ".xplane.pb.gz"},
    .match_file = match_file,
    .read_file = read_file,
};
