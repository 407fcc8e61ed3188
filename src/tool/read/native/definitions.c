#include "tool/read/native/definitions.h"

#include "shared/base/hash.h"
#include "tool/model/demand.h"
#include "tool/read/native/totals.h"

// The maps from ids to table entries store the index plus one, so that a new, zeroed slot is
// absent.

static uint64_t pair_key(uint64_t first, uint64_t second) {
    return gt_hash_u64(gt_hash_u64(first + 1) ^ second);
}

gt_str gt_string_of_id(const struct gt_definitions *definitions, uint64_t id) {
    const uint64_t *text = id ? gt_map_find(&definitions->strings, id) : NULL;
    return text ? (gt_str)*text : 0;
}

uint32_t gt_thread_of_id(struct gt_definitions *definitions, uint64_t tid) {
    uint64_t *place = gt_map_at(&definitions->threads, tid);
    if (!*place) {
        GT_PUSH(&definitions->process->threads, (struct gt_thread){.tid = (int64_t)tid});
        *place = definitions->process->threads.count;
    }
    return (uint32_t)*place - 1;
}

uint32_t gt_device_of_id(struct gt_definitions *definitions, uint64_t id) {
    if (!id)
        return GT_NONE;
    uint64_t *place = gt_map_at(&definitions->devices, id);
    if (!*place) {
        GT_PUSH(&definitions->process->devices, (struct gt_device){0});
        *place = definitions->process->devices.count;
    }
    return (uint32_t)*place - 1;
}

uint32_t gt_queue_of_id(struct gt_definitions *definitions, uint64_t id) {
    if (!id)
        return GT_NONE;
    uint64_t *place = gt_map_at(&definitions->queues, id);
    if (!*place) {
        GT_PUSH(&definitions->process->queues, (struct gt_queue){.device = GT_NONE});
        *place = definitions->process->queues.count;
    }
    return (uint32_t)*place - 1;
}

uint32_t gt_kernel_of_id(struct gt_definitions *definitions, uint64_t id) {
    uint64_t *place = gt_map_at(&definitions->kernels, id);
    if (!*place) {
        gt_str name = gt_trace_text(definitions->trace, "(unknown kernel)");
        *place = gt_process_add_kernel(definitions->process, name, GT_NONE) + 1;
    }
    return (uint32_t)*place - 1;
}

const struct gt_launch_form *gt_form_of_kernel_id(const struct gt_definitions *definitions,
                                                  uint64_t id) {
    const uint64_t *place = gt_map_find(&definitions->form_of_kernel_id, id);
    return place ? &definitions->forms.items[*place - 1] : NULL;
}

struct gt_clock *gt_clock_of_id(const struct gt_definitions *definitions, uint64_t id) {
    const uint64_t *place = gt_map_find(&definitions->clock_of_id, id);
    return place ? &definitions->clocks.items[*place - 1] : NULL;
}

const struct gt_rec_matmul *gt_matmul_of_id(const struct gt_definitions *definitions, uint64_t id) {
    const uint64_t *place = id ? gt_map_find(&definitions->matmul_of_id, id) : NULL;
    return place ? &definitions->matmuls.items[*place - 1] : NULL;
}

static gt_str own_text(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    return gt_trace_text_sized(definitions->trace, (const char *)wide->bytes, wide->size_bytes);
}

static void take_string(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_string, string, wide);
    *gt_map_at(&definitions->strings, string.id) = own_text(definitions, wide);
}

static void take_thread(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_thread, thread, wide);
    *gt_map_at(&definitions->thread_names, thread.tid) = own_text(definitions, wide);
}

static void take_device(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_device, device, wide);
    uint32_t index = gt_device_of_id(definitions, device.id);
    if (index == GT_NONE)
        return;
    definitions->process->devices.items[index] = (struct gt_device){
        .api = device.api < GT_API_COUNT ? (enum gt_api)device.api : GT_API_UNKNOWN,
        .name = gt_string_of_id(definitions, device.name),
        .architecture = gt_clamp_u32(device.architecture),
        .unit_count = gt_clamp_u32(device.unit_count),
        .warp_size = gt_clamp_u32(device.warp_size),
        .max_threads = gt_clamp_u32(device.max_threads),
        .max_blocks = gt_clamp_u32(device.max_blocks),
        .registers = gt_clamp_u32(device.registers),
        .shared_bytes = gt_clamp_u32(device.shared_bytes),
        .reserved_shared_bytes = gt_clamp_u32(device.reserved_shared_bytes),
        .cache_bytes = gt_clamp_u32(device.cache_bytes)};
}

static void take_ceilings(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_ceilings, ceilings, wide);
    uint32_t index = gt_device_of_id(definitions, ceilings.device);
    if (index != GT_NONE)
        definitions->process->devices.items[index].ceilings = gt_ceilings_from(&ceilings);
}

static void take_matmul(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_matmul, matmul, wide);
    GT_PUSH(&definitions->matmuls, matmul);
    *gt_map_at(&definitions->matmul_of_id, matmul.id) = definitions->matmuls.count;
}

static float activity_of(uint64_t parts) {
    return (float)GT_MIN(parts, (uint64_t)GT_FULL_ACTIVITY) / GT_FULL_ACTIVITY;
}

static void take_pm_sample(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    enum { LONGEST_NS = 1000000 };
    GT_WIDE_AS(gt_rec_pm_sample, sample, wide);
    if (sample.time_ns > GT_TIME_MAX_NS || !sample.duration_ns || sample.duration_ns > LONGEST_NS ||
        sample.dram_bytes > UINT32_MAX)
        return;
    GT_PUSH(&definitions->process->pm_samples,
            (struct gt_pm_sample){.time_ns = (int64_t)sample.time_ns,
                                  .duration_ns = (int32_t)sample.duration_ns,
                                  .device = gt_device_of_id(definitions, sample.device),
                                  .dram_bytes = (double)sample.dram_bytes,
                                  .tensor = activity_of(sample.tensor),
                                  .instructions = activity_of(sample.instructions)});
}

static void take_queue(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_queue, queue, wide);
    uint32_t index = gt_queue_of_id(definitions, queue.id);
    if (index != GT_NONE)
        definitions->process->queues.items[index] =
            (struct gt_queue){.device = gt_device_of_id(definitions, queue.device),
                              .name = gt_string_of_id(definitions, queue.name)};
}

static void take_kernel(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_kernel, record, wide);
    uint32_t index = gt_kernel_of_id(definitions, record.base ? record.base : record.id);
    if (record.base) {
        *gt_map_at(&definitions->kernels, record.id) = index + 1;
        GT_PUSH(&definitions->forms, (struct gt_launch_form){record.shape, record.stack});
        *gt_map_at(&definitions->form_of_kernel_id, record.id) = definitions->forms.count;
        return;
    }
    struct gt_kernel *kernel = &definitions->process->kernels.items[index];
    gt_str name = gt_string_of_id(definitions, record.name);
    if (name)
        kernel->name = name;
    kernel->device = gt_device_of_id(definitions, record.device);
    kernel->module = record.module;
    kernel->identity = record.identity;
}

static void take_kernel_fact(struct gt_definitions *definitions,
                             const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_kernel_fact, fact, wide);
    struct gt_process *process = definitions->process;
    uint32_t kernel = gt_kernel_of_id(definitions, fact.kernel);
    gt_str name = gt_string_of_id(definitions, fact.name);
    if (fact.fact != GT_FACT_OTHER && fact.fact < GT_FACT_COUNT) {
        process->kernels.items[kernel].facts[fact.fact] = gt_clamp_u32(fact.value);
    } else if (name) {
        uint64_t *place = gt_map_at(&definitions->statistics, (uint64_t)kernel << 32 | name);
        if (!*place) {
            GT_PUSH(&process->statistics, (struct gt_statistic){.kernel = kernel, .name = name});
            *place = process->statistics.count;
        }
        process->statistics.items[*place - 1].value = (int64_t)fact.value;
    }
}

static void take_clock(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_clock, reading, wide);
    uint64_t *place = gt_map_at(&definitions->clock_of_id, reading.id);
    if (!*place) {
        GT_PUSH(&definitions->clocks, (struct gt_clock){0});
        *place = definitions->clocks.count;
    }
    gt_clock_add(&definitions->clocks.items[*place - 1], &reading);
}

static void take_note(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_note, note, wide);
    gt_str text = own_text(definitions, wide);
    enum gt_note_kind kind =
        note.kind <= GT_NOTE_FAILED_CALL ? (enum gt_note_kind)note.kind : GT_NOTE_INCOMPLETE;
    if (text)
        GT_PUSH(&definitions->notes, (struct gt_note){kind, text});
}

static void take_cost(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_cost, cost, wide);
    int64_t *total_ns = &definitions->process->profiler_ns;
    uint64_t *earlier_ns = gt_map_at(&definitions->costs, GT_MIN(cost.api, UINT8_MAX));
    *total_ns = GT_MAX(*total_ns, 0) - (int64_t)*earlier_ns + gt_clamp_amount(cost.total_ns);
    *earlier_ns = gt_clamp_amount(cost.total_ns);
}

static void take_module_kernel(struct gt_definitions *definitions,
                               const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_module_kernel, kernel, wide);
    kernel.name = gt_string_of_id(definitions, kernel.name);
    GT_PUSH(&definitions->module_kernels, kernel);
}

static void take_instruction(struct gt_definitions *definitions,
                             const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_instruction, record, wide);
    GT_PUSH(&definitions->process->instructions,
            (struct gt_instruction){.module = record.module,
                                    .function = gt_string_of_id(definitions, record.function),
                                    .file = gt_string_of_id(definitions, record.file),
                                    .text = gt_string_of_id(definitions, record.text),
                                    .offset = gt_clamp_u32(record.offset),
                                    .line = gt_clamp_u32(record.line),
                                    .is_spill = record.is_spill});
}

static void take_source_file(struct gt_definitions *definitions,
                             const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_source_file, file, wide);
    GT_PUSH(&definitions->process->source_files,
            (struct gt_source_file){gt_string_of_id(definitions, file.path), file.size_bytes,
                                    file.hash});
}

void gt_definitions_take(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    static void (*const handlers[])(struct gt_definitions *, const struct gt_wide_record *) = {
        [GT_REC_STRING] = take_string,
        [GT_REC_THREAD] = take_thread,
        [GT_REC_DEVICE] = take_device,
        [GT_REC_QUEUE] = take_queue,
        [GT_REC_KERNEL] = take_kernel,
        [GT_REC_KERNEL_FACT] = take_kernel_fact,
        [GT_REC_CLOCK] = take_clock,
        [GT_REC_NOTE] = take_note,
        [GT_REC_FRAME] = gt_stacks_take,
        [GT_REC_SYMBOL] = gt_stacks_take,
        [GT_REC_COST] = take_cost,
        [GT_REC_MODULE_KERNEL] = take_module_kernel,
        [GT_REC_INSTRUCTION] = take_instruction,
        [GT_REC_SOURCE_FILE] = take_source_file,
        [GT_REC_STACK] = gt_stacks_take,
        [GT_REC_CEILINGS] = take_ceilings,
        [GT_REC_MATMUL] = take_matmul,
        [GT_REC_PM_SAMPLE] = take_pm_sample,
        [GT_REC_TOTALS] = gt_totals_take,
        [GT_REC_WORK_TOTAL] = gt_totals_take,
        [GT_REC_WAIT_TOTAL] = gt_totals_take,
        [GT_REC_KIND_TOTAL] = gt_totals_take,
    };
    if (wide->type < GT_COUNT_OF(handlers) && handlers[wide->type])
        handlers[wide->type](definitions, wide);
}

static void complete_kernel(struct gt_kernel *kernel, const struct gt_rec_module_kernel *code) {
    if (code->registers)
        kernel->facts[GT_FACT_REGISTERS] = gt_clamp_u32(code->registers);
    if (code->registers && code->local_bytes != UINT64_MAX)
        kernel->facts[GT_FACT_LOCAL_BYTES] = gt_clamp_u32(code->local_bytes);
    if (code->spill_instructions != UINT64_MAX)
        kernel->facts[GT_FACT_SPILL_INSTRUCTIONS] = gt_clamp_u32(code->spill_instructions);
    kernel->module = code->module;
}

// A kernel whose module is unknown is matched by name, but only if exactly one module has that
// name.
static void complete_kernels(struct gt_definitions *definitions) {
    enum { AMBIGUOUS = 0 };
    const struct gt_rec_module_kernel *codes = definitions->module_kernels.items;
    struct gt_map exact = {0}, by_name = {0};
    for (size_t i = 0; i < definitions->module_kernels.count; i++) {
        *gt_map_at(&exact, pair_key(codes[i].name, codes[i].module)) = i + 1;
        const uint64_t *other = gt_map_find(&by_name, codes[i].name);
        bool is_alone = !other || (*other && codes[*other - 1].module == codes[i].module);
        *gt_map_at(&by_name, codes[i].name) = is_alone ? i + 1 : AMBIGUOUS;
    }
    GT_EACH (kernel, &definitions->process->kernels) {
        const uint64_t *place = gt_map_find(&exact, pair_key(kernel->name, kernel->module));
        if (!place && !kernel->module)
            place = gt_map_find(&by_name, kernel->name);
        if (codes && place && *place != AMBIGUOUS)
            complete_kernel(kernel, &codes[*place - 1]);
    }
    gt_map_free(&exact);
    gt_map_free(&by_name);
}

// The first release gave Vulkan pipelines no identity, and their code tells most of them apart.
static void default_identities(struct gt_process *process) {
    GT_EACH (kernel, &process->kernels)
        if (!kernel->identity && kernel->device < process->devices.count &&
            process->devices.items[kernel->device].api == GT_API_VULKAN)
            kernel->identity = kernel->module;
}

void gt_definitions_finish(struct gt_definitions *definitions) {
    complete_kernels(definitions);
    default_identities(definitions->process);
    if (definitions->process->earlier)
        gt_totals_find_kernels(definitions->process);
    GT_EACH (thread, &definitions->process->threads) {
        const uint64_t *name = gt_map_find(&definitions->thread_names, thread->tid);
        thread->name = name ? (gt_str)*name : 0;
    }
    struct gt_map *maps[] = {
        &definitions->strings,           &definitions->threads,     &definitions->thread_names,
        &definitions->devices,           &definitions->queues,      &definitions->kernels,
        &definitions->statistics,        &definitions->clock_of_id, &definitions->costs,
        &definitions->form_of_kernel_id, &definitions->matmul_of_id};
    for (size_t i = 0; i < GT_COUNT_OF(maps); i++)
        gt_map_free(maps[i]);
    GT_EACH (clock, &definitions->clocks)
        gt_clock_free(clock);
    GT_VEC_FREE(&definitions->forms);
    GT_VEC_FREE(&definitions->matmuls);
    GT_VEC_FREE(&definitions->clocks);
    gt_stacks_free(&definitions->stacks);
    GT_VEC_FREE(&definitions->module_kernels);
    GT_VEC_FREE(&definitions->notes);
}
