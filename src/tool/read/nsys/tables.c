// An export also holds the program's environment, in several tables and among its strings. So each
// column is asked for by name, and a string only by the id that such a column gives.
#include "tool/read/nsys/tables.h"

#include "tool/base/terminal.h"
#include "tool/base/text.h"
#include "tool/model/build.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/gpu_log.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1 }; // a global id ends in a pid and then a tid
enum { NVTX_THREAD_NAME = 39, NVTX_PUSH_POP = 59, NVTX_START_END = 60 };
enum { NVTXT_PUSH_POP = 70, NVTXT_START_END = 71 };

#define WORK_COLUMNS "start end globalPid deviceId streamId correlationId "
enum { START, END, OWNER, DEVICE, STREAM, CORRELATION, WORK_DETAIL };

struct export_reader {
    struct gt_database *database;
    struct gt_trace *trace;
    GT_VEC(struct gt_gpu_log) logs;
    GT_VEC(struct gt_device) gpus;
    // Each to an index or a text, plus one.
    struct gt_map log_of_owner, texts, call_names, gpu_of_id;
    struct gt_map gpu_id_of_device; // by pid and CUDA's number for the device
    gt_str host;
    int64_t unix_offset_ns;
    bool may_lack_events;
};

static int64_t number(const struct export_reader *reader, int column) {
    return gt_row_number(reader->database, column);
}

static gt_str string(struct export_reader *reader, int column) {
    int64_t id = number(reader, column);
    uint64_t *slot = gt_map_at(&reader->texts, (uint64_t)id);
    if (!*slot)
        *slot = gt_trace_text(reader->trace, gt_database_string(reader->database, id)) + 1;
    return (gt_str)*slot - 1;
}

static struct gt_logged_span span_of(const struct export_reader *reader) {
    return gt_span_between(number(reader, START), number(reader, END));
}

static struct gt_gpu_log *find_log(const struct export_reader *reader, int64_t global_id) {
    uint64_t place = gt_map_get(&reader->log_of_owner, (uint64_t)global_id >> ID_BITS);
    return place ? &reader->logs.items[place - 1] : NULL;
}

static struct gt_gpu_log *log_of(struct export_reader *reader, int64_t global_id) {
    if (global_id == GT_UNKNOWN && reader->logs.count)
        return reader->logs.items;
    uint64_t *slot = gt_map_at(&reader->log_of_owner, (uint64_t)global_id >> ID_BITS);
    if (!*slot) {
        struct gt_gpu_log log = gt_log_begin(reader->trace);
        log.api = GT_API_CUDA;
        if (global_id != GT_UNKNOWN)
            log.process->pid = (int64_t)((uint64_t)global_id >> ID_BITS & ID_MASK);
        GT_PUSH(&reader->logs, log);
        *slot = reader->logs.count;
    }
    return &reader->logs.items[*slot - 1];
}

// Less the version that ends "cudaLaunchKernel_v7000".
static gt_str call_name(struct export_reader *reader, int column) {
    int64_t id = number(reader, column);
    uint64_t *slot = gt_map_at(&reader->call_names, (uint64_t)id);
    if (!*slot) {
        const char *name = gt_database_string(reader->database, id), *last = strrchr(name, '_');
        size_t digit_count = last && last[1] == 'v' ? strspn(last + 2, "0123456789") : 0;
        bool has_version = digit_count > 1 && !last[2 + digit_count];
        size_t length = has_version ? (size_t)(last - name) : strlen(name);
        *slot = gt_trace_text_sized(reader->trace, name, length) + 1;
    }
    return (gt_str)*slot - 1;
}

static void take_call(void *context) {
    enum { CALL_CORRELATION = OWNER + 1, NAME, RESULT };
    struct export_reader *reader = context;
    gt_str name = call_name(reader, NAME);
    // A call that failed did nothing, but a poll "fails" while its work is not done.
    if (number(reader, RESULT) > 0 &&
        gt_call_meaning_of(gt_text_of(reader->trace, name)).role != GT_ROLE_POLL)
        return;
    int64_t owner = number(reader, OWNER);
    gt_log_add_call(log_of(reader, owner), name, owner & ID_MASK, span_of(reader),
                    number(reader, CALL_CORRELATION));
}

static struct gt_gpu_log *begin_work(struct export_reader *reader, struct gt_work_site *site) {
    struct gt_gpu_log *log = log_of(reader, number(reader, OWNER));
    site->kernel = GT_NONE;
    site->queue = gt_log_queue(log, number(reader, DEVICE), "stream", number(reader, STREAM));
    return log;
}

static void add_work(struct export_reader *reader, struct gt_gpu_log *log,
                     const struct gt_work_site *site) {
    gt_log_add_work(log, site, span_of(reader), number(reader, CORRELATION));
}

static void take_kernel(void *context) {
    enum { NAMES = WORK_DETAIL, REGISTERS = NAMES + 3, SHARED, DYNAMIC, GRID, BLOCK = GRID + 3 };
    struct export_reader *reader = context;
    struct gt_work_site site = {.kind = GT_WORK_KERNEL};
    struct gt_gpu_log *log = begin_work(reader, &site);
    gt_str name = 0;
    for (int column = NAMES; !name && column < REGISTERS; column++)
        name = string(reader, column);
    name = name ? name : gt_trace_text(reader->trace, "unnamed kernel");
    site.kernel =
        gt_log_kernel(log, (struct gt_logged_kernel){name, site.queue, number(reader, REGISTERS),
                                                     number(reader, SHARED), GT_UNKNOWN});
    site.dynamic_shared_bytes = gt_small_count(number(reader, DYNAMIC));
    for (int axis = 0; axis < 3; axis++) {
        site.grid[axis] = gt_small_count(number(reader, GRID + axis));
        site.block[axis] = gt_small_count(number(reader, BLOCK + axis));
    }
    add_work(reader, log, &site);
}

static const char *word_for(int64_t value, const char *const *words, size_t count) {
    return value >= 0 && (uint64_t)value < count ? words[value] : "Unknown";
}

static const char *memory_word(int64_t kind) {
    static const char *const words[] = {"Pageable", "Pinned",        "Device",        "Array",
                                        "Managed",  "Device Static", "Managed Static"};
    return word_for(kind, words, GT_COUNT_OF(words));
}

static void add_transfer(struct export_reader *reader, enum gt_work_kind kind, char *name) {
    int64_t size_bytes = number(reader, WORK_DETAIL);
    struct gt_work_site site = {.kind = kind,
                                .name = gt_trace_text(reader->trace, name),
                                .size_bytes = (uint64_t)GT_MAX(size_bytes, 0)};
    free(name);
    struct gt_gpu_log *log = begin_work(reader, &site);
    add_work(reader, log, &site);
}

static void take_copy(void *context) {
    enum { DIRECTION = WORK_DETAIL + 1, FROM, TO };
    static const char *const directions[] = {
        "Unknown", "HtoD", "DtoH", "HtoA", "AtoH",         "AtoA",         "AtoD",
        "DtoA",    "DtoD", "HtoH", "PtoP", "Unified HtoD", "Unified DtoH", "Unified DtoD"};
    struct export_reader *reader = context;
    const char *way = word_for(number(reader, DIRECTION), directions, GT_COUNT_OF(directions));
    // A migration of managed pages has no kinds of memory.
    add_transfer(reader, GT_WORK_COPY,
                 gt_text_starts_with(way, "Unified")
                     ? gt_format("Memcpy %s", way)
                     : gt_format("Memcpy %s (%s -> %s)", way, memory_word(number(reader, FROM)),
                                 memory_word(number(reader, TO))));
}

static void take_fill(void *context) {
    add_transfer(context, GT_WORK_FILL,
                 gt_format("Memset (%s)", memory_word(number(context, WORK_DETAIL + 1))));
}

static void take_graph(void *context) {
    struct export_reader *reader = context;
    int64_t id = number(reader, WORK_DETAIL);
    char *name = id < 0 ? gt_strdup("graph") : gt_format("graph %" PRId64, id);
    struct gt_work_site site = {.kind = GT_WORK_BATCH, .name = gt_trace_text(reader->trace, name)};
    free(name);
    struct gt_gpu_log *log = begin_work(reader, &site);
    add_work(reader, log, &site);
}

static void name_thread(struct gt_gpu_log *log, int64_t global_id, gt_str name) {
    uint64_t place = gt_map_get(&log->threads, (uint64_t)(global_id & ID_MASK));
    if (place)
        log->process->threads.items[place - 1].name = name;
}

// PyTorch's emit_nvtx writes "aten::mm, seq = 3, op_id = 71", with new numbers for each call.
static size_t length_less_numbers(const char *text) {
    static const char *const tails[] = {", seq = ", ", seq=", ", op_id = ", ", sizes = "};
    size_t length = strlen(text);
    for (size_t i = 0; i < GT_COUNT_OF(tails); i++) {
        const char *tail = strstr(text, tails[i]);
        length = tail ? GT_MIN(length, (size_t)(tail - text)) : length;
    }
    return length;
}

static void take_nvtx(void *context) {
    enum { TYPE = OWNER + 1, TEXT, TEXT_ID };
    static const char rank_name[] = "MPI Rank ";
    struct export_reader *reader = context;
    int64_t owner = number(reader, OWNER), type = number(reader, TYPE);
    bool is_range = type == NVTX_PUSH_POP || type == NVTX_START_END || type == NVTXT_PUSH_POP ||
                    type == NVTXT_START_END || type == GT_UNKNOWN;
    struct gt_gpu_log *log = find_log(reader, owner);
    if (!log || (!is_range && type != NVTX_THREAD_NAME))
        return;
    const char *text = gt_row_text(reader->database, TEXT);
    text = *text ? text : gt_text_of(reader->trace, string(reader, TEXT_ID));
    gt_str name = gt_trace_text_sized(reader->trace, text, length_less_numbers(text));
    if (is_range) {
        bool is_operator = gt_text_starts_with(text, "aten::") ||
                           gt_text_starts_with(text, "autograd::") || strstr(text, ", seq");
        gt_log_add_range(log, name, is_operator ? GT_RANGE_OPERATOR : GT_RANGE_USER,
                         owner & ID_MASK, span_of(reader));
        return;
    }
    name_thread(log, owner, name);
    if (gt_text_starts_with(text, rank_name)) {
        const char *digits = text + strlen(rank_name);
        log->process->rank = gt_decimal_scaled(digits, strspn(digits, "0123456789"), 0);
    }
}

static void take_thread_name(void *context) {
    struct gt_gpu_log *log = find_log(context, number(context, 0));
    if (log)
        name_thread(log, number(context, 0), string(context, 1));
}

static void take_program(void *context) {
    struct export_reader *reader = context;
    struct gt_gpu_log *log = find_log(reader, number(reader, 0));
    if (log)
        log->process->program = gt_trace_text(reader->trace, gt_row_text(reader->database, 1));
}

static void take_gpu(void *context) {
    enum { ID, NAME, MAJOR, MINOR, UNITS, WARP_SIZE, WARPS, BLOCKS, REGISTERS, SHARED };
    struct export_reader *reader = context;
    uint32_t major = gt_small_count(number(reader, MAJOR));
    uint32_t warp_size = gt_small_count(number(reader, WARP_SIZE));
    struct gt_device gpu = {.name =
                                gt_trace_text(reader->trace, gt_row_text(reader->database, NAME)),
                            .architecture = major * 10 + gt_small_count(number(reader, MINOR)),
                            .unit_count = gt_small_count(number(reader, UNITS)),
                            .warp_size = warp_size,
                            .max_threads = warp_size * gt_small_count(number(reader, WARPS)),
                            .max_blocks = gt_small_count(number(reader, BLOCKS)),
                            .registers = gt_small_count(number(reader, REGISTERS)),
                            .shared_bytes = gt_small_count(number(reader, SHARED)),
                            .reserved_shared_bytes = gt_reserved_shared_bytes(major)};
    GT_PUSH(&reader->gpus, gpu);
    *gt_map_at(&reader->gpu_of_id, (uint64_t)number(reader, ID)) = reader->gpus.count;
}

static uint64_t device_key(int64_t pid, int64_t device_id) {
    return (uint64_t)pid << 32 ^ (uint64_t)device_id;
}

// Under CUDA_VISIBLE_DEVICES, each process has its own numbers for the GPUs.
static void take_device_number(void *context) {
    struct export_reader *reader = context;
    *gt_map_at(&reader->gpu_id_of_device, device_key(number(reader, 0), number(reader, 1))) =
        (uint64_t)number(reader, 2);
}

static void take_host(void *context) {
    struct export_reader *reader = context;
    if (strcmp(gt_row_text(reader->database, 0), "Hostname") == 0)
        reader->host = gt_trace_text(reader->trace, gt_row_text(reader->database, 1));
}

static void take_session_start(void *context) {
    struct export_reader *reader = context;
    int64_t start_ns = number(reader, 0);
    reader->unix_offset_ns = start_ns > 0 && start_ns < 2 * GT_TIME_MAX_NS ? start_ns : GT_UNKNOWN;
}

// nsys says so of a process that ended, or was left running, before it had flushed its buffers.
static void take_diagnostic(void *context) {
    struct export_reader *reader = context;
    reader->may_lack_events |=
        find_log(reader, number(reader, 0)) &&
        gt_text_starts_with(gt_row_text(reader->database, 1), "Not all CUDA events");
}

// Tables come and go between versions, and so do their columns. Those that make processes are
// first.
static const struct {
    const char *name, *columns;
    void (*take)(void *context);
} tables[] = {
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start end globalTid correlationId nameId returnValue",
     take_call},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     WORK_COLUMNS "mangledName demangledName shortName registersPerThread staticSharedMemory "
                  "dynamicSharedMemory gridX gridY gridZ blockX blockY blockZ",
     take_kernel},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", WORK_COLUMNS "bytes copyKind srcKind dstKind", take_copy},
    {"CUPTI_ACTIVITY_KIND_MEMSET", WORK_COLUMNS "bytes memKind", take_fill},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", WORK_COLUMNS "graphId", take_graph},
    {"ThreadNames", "globalTid nameId", take_thread_name},
    {"NVTX_EVENTS", "start end globalTid eventType text textId", take_nvtx},
    {"PROCESSES", "globalPid name", take_program},
    {"TARGET_INFO_GPU",
     "id name computeMajor computeMinor smCount threadsPerWarp maxWarpsPerSm maxBlocksPerSm "
     "maxRegistersPerSm maxShmemPerSm",
     take_gpu},
    {"TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", take_device_number},
    {"TARGET_INFO_SYSTEM_ENV", "name value", take_host},
    {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs", take_session_start},
    {"DIAGNOSTIC_EVENT", "globalPid text", take_diagnostic},
};

static void describe_devices(const struct export_reader *reader, struct gt_gpu_log *log) {
    for (size_t i = 0; i < log->device_ids.count; i++) {
        int64_t id = log->device_ids.items[i];
        const uint64_t *gpu_id =
            gt_map_find(&reader->gpu_id_of_device, device_key(log->process->pid, id));
        uint64_t place = gt_map_get(&reader->gpu_of_id, gpu_id ? *gpu_id : (uint64_t)id);
        if (place)
            log->process->devices.items[i] = reader->gpus.items[place - 1];
        gt_number_device(&log->process->devices.items[i], id);
    }
}

static void finish(const struct export_reader *reader, struct gt_gpu_log *log) {
    const struct gt_database *database = reader->database;
    struct gt_process *process = log->process;
    describe_devices(reader, log);
    process->host = reader->host;
    process->unix_offset_ns = reader->unix_offset_ns;
    if (process->rank == GT_UNKNOWN && reader->logs.count == 1)
        process->rank = gt_rank_in_name(database->name);
    char *name = gt_log_name(log, database->name, reader->logs.count > 1);
    gt_log_finish(
        log, name, database->is_cut_short,
        "profile again with no other profiler attached, and let the program end by itself");
    if (log->has_whole_graphs)
        gt_note_whole_graphs(reader->trace, name, "profile with --cuda-graph-trace=node");
    free(name);
    if (database->is_cut_short)
        gt_note_cut_short(reader->trace, database->name, NULL);
}

static int explain_emptiness(struct gt_database *database, struct gt_error *error) {
    const char *name = database->name;
    if (database->is_cut_short)
        return gt_fail(error, ENODATA,
                       "%s is an SQLite database that is cut short before any GPU activity; copy "
                       "or export it again",
                       name);
    if (database->string_query)
        return gt_fail(error, ENOEXEC,
                       "%s is an Nsight Systems export with no CUDA activity; profile with "
                       "--trace=cuda,nvtx",
                       name);
    if (gt_database_has(database, "rocpd%"))
        return gt_fail(error, ENOEXEC,
                       "%s is a rocpd database; convert it with `rocpd convert -i FILE "
                       "--output-format csv`, or run rocprofv3 with `--output-format json`",
                       name);
    return gt_fail(error, ENOEXEC, "%s is an SQLite database that `nsys export` did not write",
                   name);
}

int gt_nsys_import(struct gt_database *database, struct gt_trace *trace, struct gt_error *error) {
    struct export_reader reader = {
        .database = database, .trace = trace, .unix_offset_ns = GT_UNKNOWN};
    // nvprof's databases have tables of the same names, with other columns and no StringIds.
    bool is_export = database->string_query || database->is_cut_short;
    for (size_t i = 0; is_export && i < GT_COUNT_OF(tables); i++) {
        gt_progress("reading", i, GT_COUNT_OF(tables));
        gt_database_scan(database, tables[i].name, tables[i].columns, tables[i].take, &reader);
    }
    int result = gt_database_check(database, error);
    if (!result && !reader.logs.count)
        result = explain_emptiness(database, error);
    if (!result && reader.may_lack_events)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "nsys says that %s may lack CUDA events, so its counts may be short; let the "
                      "program end by itself, or call cudaProfilerStop",
                      database->name);
    GT_EACH (log, &reader.logs) {
        if (!result) // a failure here ends the load, which frees the processes
            finish(&reader, log);
        gt_log_free(log);
    }
    GT_VEC_FREE(&reader.logs);
    GT_VEC_FREE(&reader.gpus);
    struct gt_map *maps[] = {&reader.log_of_owner, &reader.texts, &reader.call_names,
                             &reader.gpu_of_id, &reader.gpu_id_of_device};
    for (size_t i = 0; i < GT_COUNT_OF(maps); i++)
        gt_map_free(maps[i]);
    return result;
}
