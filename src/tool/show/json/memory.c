#include "tool/show/json/memory.h"

#include "tool/show/json/profile.h"

struct writer {
    struct gt_json *json;
    const struct gt_trace *trace;
    const struct gt_process_report *result;
    bool in_full;
};

static void put_source(const struct writer *writer, const struct gt_memory_line *line) {
    gt_json_place(writer->json, writer->trace, line->stack);
    gt_json_string(writer->json, "call", line->name ? gt_text_of(writer->trace, line->name) : NULL);
    gt_json_string(writer->json, "library", line->library);
}

static void put_space_members(const struct writer *writer, const struct gt_memory_space *space) {
    struct gt_json *json = writer->json;
    const struct gt_step *step = space->peak_step;
    bool is_known = space->peak_bytes != GT_UNKNOWN;
    gt_json_int(json, "peak_bytes", space->peak_bytes);
    gt_json_int(json, "unused_bytes", is_known ? space->unused_bytes : GT_UNKNOWN);
    gt_json_int(json, "library_bytes", is_known ? space->library_bytes : GT_UNKNOWN);
    gt_json_int(json, "end_bytes", is_known ? space->end_bytes : GT_UNKNOWN);
    gt_json_int(json, "peak_step", step && step->number ? step->number : GT_UNKNOWN);
    gt_json_string(json, "peak_kind",
                   step ? writer->result->steps.kinds.items[step->kind].name : NULL);
    if (!writer->in_full)
        return;
    char *moment = space->peak_bytes > 0 ? gt_peak_moment(writer->result, space) : NULL;
    gt_json_string(json, "peak_moment", moment && *moment ? moment : NULL);
    free(moment);
    gt_json_begin_array(json, "at_peak");
    GT_EACH (line, &space->at_peak) {
        gt_json_begin_object(json, NULL);
        gt_json_int(json, "bytes", line->bytes);
        gt_json_int(json, "count", line->count);
        put_source(writer, line);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_step_lines(const struct writer *writer, const struct gt_step_memory *steps) {
    struct gt_json *json = writer->json;
    gt_json_begin_array(json, "lines");
    GT_EACH (line, &steps->lines) {
        gt_json_begin_object(json, NULL);
        put_source(writer, line);
        gt_json_bool(json, "host", line->kind == GT_MEMORY_HOST);
        gt_json_double(json, "allocations", (double)line->count / (double)steps->step_count);
        gt_json_int(json, "allocated_bytes", line->bytes / (int64_t)steps->step_count);
        gt_json_int(json, "growth_bytes", gt_line_growth_bytes(steps, line));
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
}

static void put_steps(const struct writer *writer, const char *key, const char *name,
                      const struct gt_step_memory *steps) {
    struct gt_json *json = writer->json;
    bool has_host = writer->result->memory->host.peak_bytes != GT_UNKNOWN;
    gt_json_begin_object(json, key);
    gt_json_string(json, "name", name);
    gt_json_int(json, "count", (int64_t)steps->step_count);
    gt_json_int(json, "peak_bytes", steps->peak_bytes);
    gt_json_double(json, "allocations", steps->allocations);
    gt_json_int(json, "most_allocations", steps->most_allocations);
    gt_json_int(json, "allocated_bytes", (int64_t)steps->allocated_bytes);
    gt_json_int(json, "growth_bytes", steps->growth_bytes[GT_MEMORY_DEVICE]);
    gt_json_int(json, "host_growth_bytes",
                has_host ? steps->growth_bytes[GT_MEMORY_HOST] : GT_UNKNOWN);
    gt_json_int(
        json, "rises",
        (int64_t)GT_MAX(steps->rise_counts[GT_MEMORY_DEVICE], steps->rise_counts[GT_MEMORY_HOST]));
    gt_json_bool(json, "keeps_growing",
                 gt_keeps_growing(steps, GT_MEMORY_DEVICE) ||
                     gt_keeps_growing(steps, GT_MEMORY_HOST));
    if (writer->in_full)
        put_step_lines(writer, steps);
    gt_json_end_object(json);
}

static void put_spaces(const struct writer *writer) {
    struct gt_json *json = writer->json;
    const struct gt_memory *memory = writer->result->memory;
    const struct gt_process *process = writer->result->process;
    put_space_members(writer, memory->gpus.count
                                  ? memory->gpus.items
                                  : &(struct gt_memory_space){.peak_bytes = memory->peak_bytes});
    gt_json_begin_array(json, "gpus");
    GT_EACH (gpu, &memory->gpus) {
        gt_str name = gpu->device == GT_NONE ? 0 : process->devices.items[gpu->device].name;
        gt_json_begin_object(json, NULL);
        gt_json_int(json, "device", gpu->device == GT_NONE ? GT_UNKNOWN : gpu->device);
        gt_json_int(json, "number",
                    gpu->device == GT_NONE ? GT_UNKNOWN : gt_device_number(process, gpu->device));
        gt_json_string(json, "name", name ? gt_text_of(writer->trace, name) : NULL);
        put_space_members(writer, gpu);
        gt_json_end_object(json);
    }
    gt_json_end_array(json);
    gt_json_begin_object(json, "host");
    put_space_members(writer, &memory->host);
    gt_json_end_object(json);
}

void gt_json_memory(struct gt_json *json, const struct gt_trace *trace,
                    const struct gt_process_report *result, bool in_full) {
    const struct gt_memory *memory = result ? result->memory : NULL;
    if (!memory) {
        gt_json_null(json, "memory");
        return;
    }
    struct writer writer = {json, trace, result, in_full};
    gt_json_begin_object(json, "memory");
    gt_json_int(json, "pid", result->process->pid);
    put_spaces(&writer);
    gt_json_int(json, "allocations", memory->allocation_count);
    if (memory->steady.step_count)
        put_steps(&writer, "step", result->steps.loop_name, &memory->steady);
    else
        gt_json_null(json, "step");
    gt_json_begin_array(json, "kinds");
    GT_EACH (kind, &result->kinds) {
        const struct gt_step_memory *steps = gt_memory_of_kind(result, kind->kind);
        if (steps->step_count)
            put_steps(&writer, NULL, kind->kind->name, steps);
    }
    gt_json_end_array(json);
    gt_json_end_object(json);
}
