// Records name things by numbers, which tables elsewhere in the file explain. rocprofv3 writes the
// tables first, but a tool that sorts keys does not. So a number that is not explained yet gets a
// stand-in name, which is replaced at the process's end.
#include "tool/read/rocprof/json.h"

#include "tool/base/bytes.h"
#include "tool/model/build.h"
#include "tool/read/common/decimal.h"
#include "tool/read/common/json_keys.h"
#include "tool/read/rocprof/process.h"

#include <errno.h>
#include <inttypes.h>

enum field {
    ID = GT_ROCPROF_FIELD_END, // of a kernel, or of a marker's text
    KIND,
    OPERATION,
    NUMBER_END,

    NAME = NUMBER_END,
    BETTER_NAME,
    OPERATION_NAME,
    PID,
    HOST,
    COMMAND,

    PROCESS,
    AGENT,
    KIND_NAMES,
    MARKER_TEXT,
    SYMBOL,
    DISPATCH,
    COPY,
    CALL,
    HSA_CALL,
    MARKER,
};

#define KEYS(...) ((const struct gt_json_key[]){__VA_ARGS__, {0}})
#define HANDLE(key, field)                                                                         \
    { key, 0, KEYS({"handle", field, NULL}) }
#define SIDES(key, field)                                                                          \
    { key, 0, KEYS({"x", field, NULL}, {"y", (field) + 1, NULL}, {"z", (field) + 2, NULL}) }

static const struct gt_json_key dispatch_keys[] = {
    HANDLE("agent_id", GT_ROCPROF_AGENT),
    HANDLE("queue_id", GT_ROCPROF_QUEUE),
    {"kernel_id", ID, NULL},
    {"private_segment_size", GT_ROCPROF_SCRATCH_BYTES, NULL},
    {"group_segment_size", GT_ROCPROF_SHARED_BYTES, NULL},
    SIDES("workgroup_size", GT_ROCPROF_BLOCK),
    SIDES("grid_size", GT_ROCPROF_GRID),
    {0},
};

static const struct gt_json_key record_keys[] = {
    {"kind", KIND, NULL},
    {"operation", OPERATION, NULL},
    {"thread_id", GT_ROCPROF_THREAD, NULL},
    {"correlation_id", 0, KEYS({"internal", GT_ROCPROF_CORRELATION, NULL})},
    {"start_timestamp", GT_ROCPROF_START, NULL},
    {"end_timestamp", GT_ROCPROF_END, NULL},
    {"dispatch_info", 0, dispatch_keys},
    HANDLE("stream_id", GT_ROCPROF_STREAM),
    HANDLE("dst_agent_id", GT_ROCPROF_AGENT),
    HANDLE("src_agent_id", GT_ROCPROF_SOURCE_AGENT),
    {"bytes", GT_ROCPROF_BYTES, NULL},
    {0},
};

static const struct gt_json_key agent_keys[] = {
    HANDLE("id", GT_ROCPROF_AGENT),
    {"logical_node_id", GT_ROCPROF_AGENT_NUMBER, NULL},
    {"name", NAME, NULL},
    {"product_name", BETTER_NAME, NULL},
    {"cu_count", GT_ROCPROF_UNIT_COUNT, NULL},
    {"wave_front_size", GT_ROCPROF_WAVE_SIZE, NULL},
    {0},
};

static const struct gt_json_key symbol_keys[] = {
    {"kernel_id", ID, NULL},
    {"kernel_name", NAME, NULL},
    {"formatted_kernel_name", BETTER_NAME, NULL}, // as the CSV has it
    {"arch_vgpr_count", GT_ROCPROF_REGISTERS, NULL},
    {"accum_vgpr_count", GT_ROCPROF_ACCUMULATORS, NULL},
    {0},
};

// Of the metadata only these are read: the rest can hold the environment.
static const struct gt_json_key metadata_keys[] = {
    {"pid", PID, NULL},
    {"node", 0, KEYS({"hostname", HOST, NULL})},
    {"command", COMMAND, NULL},
    {0},
};

static const struct gt_json_key string_keys[] = {
    {"buffer_records", KIND_NAMES, KEYS({"operations", OPERATION_NAME, NULL})},
    {"marker_api", MARKER_TEXT, KEYS({"key", ID, NULL}, {"value", NAME, NULL})},
    {0},
};

static const struct gt_json_key process_keys[] = {
    {"metadata", 0, metadata_keys},
    {"agents", AGENT, agent_keys},
    {"strings", 0, string_keys},
    {"kernel_symbols", SYMBOL, symbol_keys},
    {"buffer_records", 0,
     KEYS({"kernel_dispatch", DISPATCH, record_keys}, {"memory_copy", COPY, record_keys},
          {"hip_api", CALL, record_keys}, {"hsa_api", HSA_CALL, record_keys},
          {"marker_api", MARKER, record_keys})},
    {0},
};

static const struct gt_json_key root = {"", 0, KEYS({GT_ROCPROF_ROOT_KEY, PROCESS, process_keys})};

enum noun { KERNEL_NAME, CALL_NAME, MARKER_NAME, NOUN_COUNT };

struct stand_in {
    enum noun noun;
    uint64_t id;
};

// What one process's tables say.
struct names {
    struct gt_map texts[NOUN_COUNT]; // by id: a text or a stand-in, plus one
    struct gt_map registers;         // by a kernel's id
    struct gt_map stand_in_of_text;  // to an index plus one
    GT_VEC(struct stand_in) stand_ins;
    uint64_t kind_count, operation_count;
};

struct json_reader {
    const struct gt_input *input;
    struct gt_trace *trace;
    struct gt_rocprof_process process;
    GT_VEC(struct gt_rocprof_process) ended;
    struct names names;
    int64_t fields[NUMBER_END];
    struct gt_bytes texts[2]; // NAME and BETTER_NAME
    size_t process_count;
};

static void clear_record(struct json_reader *reader) {
    for (int field = 0; field < NUMBER_END; field++)
        reader->fields[field] = GT_UNKNOWN;
    reader->texts[0].count = reader->texts[1].count = 0;
}

static const char *name_in_record(struct json_reader *reader) {
    struct gt_bytes *text = &reader->texts[reader->texts[1].count > 0];
    GT_PUSH(text, 0);
    return (const char *)text->items;
}

static uint64_t call_id(uint64_t kind, uint64_t operation) {
    return kind << 32 | (uint32_t)operation;
}

static void define(struct json_reader *reader, enum noun noun, uint64_t id, gt_str text) {
    if (text)
        *gt_map_at(&reader->names.texts[noun], id) = text + 1;
}

static gt_str name_of(struct json_reader *reader, enum noun noun, uint64_t id) {
    static const char *const nouns[] = {"kernel", "HIP call", "range"};
    struct names *names = &reader->names;
    uint64_t *slot = gt_map_at(&names->texts[noun], id);
    if (!*slot) {
        char *text = gt_format("%s #%" PRIu64, nouns[noun], id);
        *slot = gt_trace_text(reader->trace, text) + 1;
        free(text);
        GT_PUSH(&names->stand_ins, (struct stand_in){noun, id});
        *gt_map_at(&names->stand_in_of_text, *slot - 1) = names->stand_ins.count;
    }
    return (gt_str)*slot - 1;
}

// Returns NULL, and leaves `text` alone, where it is no stand-in.
static const struct stand_in *replace(const struct names *names, gt_str *text) {
    uint64_t place = gt_map_get(&names->stand_in_of_text, *text);
    const struct stand_in *stand_in = place ? &names->stand_ins.items[place - 1] : NULL;
    if (stand_in)
        *text = (gt_str)gt_map_get(&names->texts[stand_in->noun], stand_in->id) - 1;
    return stand_in;
}

static void replace_stand_ins(const struct names *names, struct gt_gpu_log *log) {
    struct gt_process *process = log->process;
    GT_EACH (kernel, &process->kernels) {
        const struct stand_in *stand_in = replace(names, &kernel->name);
        if (stand_in)
            kernel->facts[GT_FACT_REGISTERS] =
                gt_kernel_fact((int64_t)gt_map_get(&names->registers, stand_in->id), 1);
    }
    GT_EACH (site, &log->sites)
        if (replace(names, &site->name))
            site->meaning = gt_call_meaning_of(gt_text_of(log->trace, site->name));
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        replace(names, &range.name);
        gt_process_set_range(process, stored, range);
    }
}

static void free_names(struct json_reader *reader) {
    struct names *names = &reader->names;
    for (int noun = 0; noun < NOUN_COUNT; noun++)
        gt_map_free(&names->texts[noun]);
    gt_map_free(&names->registers);
    gt_map_free(&names->stand_in_of_text);
    GT_VEC_FREE(&names->stand_ins);
    *names = (struct names){0};
}

static void end_process(struct json_reader *reader) {
    replace_stand_ins(&reader->names, &reader->process.log);
    free_names(reader);
    reader->process.has_handles = true;
    reader->process_count += gt_rocprof_has_events(&reader->process);
    GT_PUSH(&reader->ended, reader->process);
}

// Only the file's end tells whether its notes must name their processes.
static void finish_processes(struct json_reader *reader) {
    GT_EACH (process, &reader->ended) {
        process->is_one_of_several = reader->process_count > 1;
        gt_rocprof_finish(process, reader->input->name, reader->input->damage);
        gt_rocprof_free(process);
    }
    GT_VEC_FREE(&reader->ended);
}

static void take_value(void *context, int field, const char *text, size_t size_bytes) {
    struct json_reader *reader = context;
    struct gt_process *process = reader->process.log.process;
    if (field < NUMBER_END) {
        reader->fields[field] = gt_decimal_scaled(text, size_bytes, 0);
    } else if (field == NAME || field == BETTER_NAME) {
        reader->texts[field - NAME].count = 0;
        gt_bytes_add(&reader->texts[field - NAME], text, size_bytes);
    } else if (field == OPERATION_NAME) {
        define(reader, CALL_NAME,
               call_id(reader->names.kind_count, reader->names.operation_count++),
               gt_trace_text_sized(reader->trace, text, size_bytes));
    } else if (field == PID) {
        process->pid = gt_decimal_scaled(text, size_bytes, 0);
    } else if (field == HOST) {
        process->host = gt_trace_text_sized(reader->trace, text, size_bytes);
    } else if (field == COMMAND && !process->program) {
        process->program = gt_trace_text_sized(reader->trace, text, size_bytes);
    }
}

static void end_object(void *context, int object) {
    struct json_reader *reader = context;
    struct gt_rocprof_process *process = &reader->process;
    struct names *names = &reader->names;
    int64_t *fields = reader->fields;
    uint64_t id = (uint64_t)fields[ID];
    switch (object) {
    case DISPATCH:
        fields[GT_ROCPROF_REGISTERS] = (int64_t)gt_map_get(&names->registers, id);
        gt_rocprof_add_dispatch(process, fields, name_of(reader, KERNEL_NAME, id));
        break;
    case COPY:
        gt_rocprof_add_copy(process, fields, fields[OPERATION]);
        break;
    case CALL:
        id = call_id((uint64_t)fields[KIND], (uint64_t)fields[OPERATION]);
        gt_rocprof_add_call(process, fields, name_of(reader, CALL_NAME, id));
        break;
    case HSA_CALL:
        id = call_id((uint64_t)fields[KIND], (uint64_t)fields[OPERATION]);
        gt_rocprof_add_hsa_call(process, fields,
                                gt_text_of(reader->trace, name_of(reader, CALL_NAME, id)));
        break;
    case MARKER:
        id = (uint64_t)fields[GT_ROCPROF_CORRELATION];
        gt_rocprof_add_marker(process, fields, name_of(reader, MARKER_NAME, id));
        break;
    case SYMBOL:
        define(reader, KERNEL_NAME, id,
               gt_kernel_name_of_symbol(reader->trace, name_in_record(reader)));
        *gt_map_at(&names->registers, id) = (uint64_t)gt_rocprof_registers(fields);
        break;
    case MARKER_TEXT:
        define(reader, MARKER_NAME, id, gt_trace_text(reader->trace, name_in_record(reader)));
        break;
    case AGENT:
        gt_rocprof_add_agent(process, fields, gt_trace_text(reader->trace, name_in_record(reader)));
        break;
    case KIND_NAMES:
        names->kind_count++;
        names->operation_count = 0;
        break;
    default:
        end_process(reader);
        *process = gt_rocprof_begin(reader->trace);
    }
    clear_record(reader);
}

int gt_rocprof_read_json(struct gt_input *input, struct gt_trace *trace, struct gt_error *error) {
    struct json_reader reader = {
        .input = input, .trace = trace, .process = gt_rocprof_begin(trace)};
    clear_record(&reader);
    int result = gt_json_read_keys(
        input, &(struct gt_json_handler){&root, take_value, end_object, &reader}, error);
    end_process(&reader); // what a cut left of one
    finish_processes(&reader);
    GT_VEC_FREE(&reader.texts[0]);
    GT_VEC_FREE(&reader.texts[1]);
    if (result)
        return result;
    if (!reader.process_count && input->damage)
        return gt_fail(error, ENODATA,
                       "%s is rocprofv3's JSON, and %s before any GPU activity; copy it again",
                       input->name, input->damage);
    if (!reader.process_count)
        return gt_fail(error, ENOEXEC,
                       "%s is rocprofv3's JSON with no kernels, copies or HIP calls; profile with "
                       "--runtime-trace",
                       input->name);
    if (input->damage)
        gt_note_cut_short(trace, input->name, input->damage);
    return 0;
}
