#include "tool/read/native/totals.h"

#include "shared/base/hash.h"
#include "shared/format/codec.h"
#include "shared/format/segments.h"
#include "tool/base/file.h"
#include "tool/model/stacks.h"

#define FIRST_ID (UINT64_C(1) << 40) // above the probes' and the enricher's

enum { FILE_MAX_BYTES = 1 << 30, NOTE_LIMIT = 16 };
enum { SHAPE_LIMIT = 1 << 15 }; // of a fingerprint, so that it fits a packed block

void gt_totals_file_load(const char *recording, struct gt_totals_file *file) {
    *file = (struct gt_totals_file){0};
    char *path = gt_format("%s" GT_TOTALS_SUFFIX, recording);
    gt_file_read(path, FILE_MAX_BYTES, &file->data, &file->size_bytes, NULL);
    free(path);
    const uint8_t *start = (const uint8_t *)file->data;
    struct gt_record first;
    if (start && gt_codec_get(&(struct gt_codec){0}, start, start + file->size_bytes, &first) &&
        first.type == GT_REC_TOTALS) {
        memcpy(&file->run, first.fields, sizeof file->run);
    } else {
        free(file->data);
        file->data = NULL;
    }
}

void gt_totals_file_give(const struct gt_totals_file *file, struct gt_sink *sink) {
    sink->record(sink, &(struct gt_wide_record){GT_REC_TOTALS, GT_FIELD_COUNT(file->run),
                                                (const uint64_t *)&file->run, NULL, 0});
    struct gt_codec codec = {0};
    struct gt_record record;
    const uint8_t *start = (const uint8_t *)file->data;
    for (const uint8_t *at = start;
         at && (at = gt_codec_get(&codec, at, start + file->size_bytes, &record));) {
        if (record.type < GT_REC_CALL && record.type != GT_REC_TOTALS)
            sink->record(sink,
                         &(struct gt_wide_record){record.type, record.field_count, record.fields,
                                                  record.bytes, record.size_bytes});
    }
}

struct writer {
    const struct gt_trace *trace;
    struct gt_codec codec;
    struct gt_map written; // the strings
    GT_VEC(uint8_t) data;
};

static void put(struct writer *writer, enum gt_record_type type, const void *fields,
                size_t fields_bytes, const void *bytes, size_t size_bytes) {
    GT_RESERVE(&writer->data, GT_REC_MAX_BYTES + size_bytes);
    uint8_t *end = gt_codec_put(&writer->codec, writer->data.items + writer->data.count, type,
                                fields, fields_bytes / sizeof(uint64_t), bytes, size_bytes);
    writer->data.count = (size_t)(end - writer->data.items);
}

static uint64_t id_of(struct writer *writer, uint64_t text) {
    struct gt_rec_string string = {text ? FIRST_ID + text : 0};
    const char *bytes = gt_text_of(writer->trace, (gt_str)text);
    if (text && !(*gt_map_at(&writer->written, text))++)
        put(writer, GT_REC_STRING, &string, sizeof string, bytes, strlen(bytes));
    return string.id;
}

static void put_wait(struct writer *writer, const struct gt_wait_total *wait) {
    const struct gt_frame *place = gt_place_of(writer->trace, wait->stack);
    struct gt_rec_wait_total sums = wait->sums;
    sums.name = id_of(writer, sums.name);
    sums.caller = id_of(writer, sums.caller);
    sums.function = id_of(writer, place->function);
    sums.file = id_of(writer, place->file);
    sums.line = place->line;
    sums.frame_kind = place->kind;
    sums.is_framework = place->is_framework;
    put(writer, GT_REC_WAIT_TOTAL, &sums, sizeof sums, NULL, 0);
}

static void put_kind(struct writer *writer, const struct gt_kind_total *kind) {
    struct gt_rec_kind_total sums = kind->sums;
    sums.name = id_of(writer, sums.name);
    sums.label = id_of(writer, sums.label);
    GT_VEC(uint64_t) pairs = {0};
    for (size_t i = 0; i < kind->fingerprint.capacity && pairs.count / 2 < SHAPE_LIMIT; i++) {
        if (kind->fingerprint.slots[i].used) {
            GT_PUSH(&pairs, kind->fingerprint.slots[i].key);
            GT_PUSH(&pairs, kind->fingerprint.slots[i].value);
        }
    }
    put(writer, GT_REC_KIND_TOTAL, &sums, sizeof sums, pairs.items, pairs.count * sizeof(uint64_t));
    GT_VEC_FREE(&pairs);
}

int gt_totals_file_save(const char *recording, const struct gt_trace *trace,
                        const struct gt_totals *totals) {
    struct writer writer = {.trace = trace};
    put(&writer, GT_REC_TOTALS, &totals->run, sizeof totals->run, NULL, 0);
    GT_EACH (work, &totals->works) {
        struct gt_rec_work_total sums = work->sums;
        sums.name = id_of(&writer, sums.name);
        put(&writer, GT_REC_WORK_TOTAL, &sums, sizeof sums, NULL, 0);
    }
    GT_EACH (wait, &totals->waits)
        put_wait(&writer, wait);
    GT_EACH (kind, &totals->kinds)
        put_kind(&writer, kind);
    size_t note_count = 0;
    GT_EACH (note, &trace->notes) {
        const char *text = gt_text_of(trace, note->text);
        if (note->kind != GT_NOTE_INFO && note_count++ < NOTE_LIMIT)
            put(&writer, GT_REC_NOTE, &(uint64_t){note->kind}, sizeof(uint64_t), text,
                strlen(text));
    }
    char *path = gt_format("%s" GT_TOTALS_SUFFIX, recording);
    struct gt_output output;
    int result = gt_output_open(&output, path, GT_MODE_PRIVATE, NULL);
    if (result == 0) {
        fwrite(writer.data.items, 1, writer.data.count, output.stream);
        result = gt_output_commit(&output, NULL);
    }
    free(path);
    gt_map_free(&writer.written);
    GT_VEC_FREE(&writer.data);
    return result;
}

// Clamps the fields from one on, so that they fit the model's signed numbers.
#define CLAMP_FROM(record, field)                                                                  \
    clamp(&(record), offsetof(__typeof__(record), field), sizeof(record))

static void clamp(void *record, size_t offset, size_t size_bytes) {
    for (uint64_t value; offset < size_bytes; offset += sizeof value) {
        memcpy(&value, (char *)record + offset, sizeof value);
        value = GT_MIN(value, (uint64_t)GT_TIME_MAX_NS);
        memcpy((char *)record + offset, &value, sizeof value);
    }
}

static void take_work(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_work_total, sums, wide);
    CLAMP_FROM(sums, count);
    sums.name = gt_string_of_id(definitions, sums.name);
    if (sums.kind <= GT_WORK_PASS && sums.count)
        GT_PUSH(&definitions->process->earlier->works, (struct gt_work_total){sums, GT_NONE});
}

static void take_wait(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    GT_WIDE_AS(gt_rec_wait_total, sums, wide);
    CLAMP_FROM(sums, count);
    sums.name = gt_string_of_id(definitions, sums.name);
    sums.caller = gt_string_of_id(definitions, sums.caller);
    struct gt_frame place = {.kind = sums.frame_kind ? GT_FRAME_NATIVE : GT_FRAME_PYTHON,
                             .function = gt_string_of_id(definitions, sums.function),
                             .file = gt_string_of_id(definitions, sums.file),
                             .line = gt_clamp_u32(sums.line),
                             .is_framework = sums.is_framework != 0};
    GT_PUSH(&definitions->process->earlier->waits,
            (struct gt_wait_total){sums, gt_trace_add_frame(definitions->trace, &place)});
}

static void take_kind(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    struct gt_totals *totals = definitions->process->earlier;
    struct gt_kind_total kind = {0};
    gt_wide_copy(wide, &kind.sums, sizeof kind.sums);
    if (totals->kinds.count >= GT_TOTAL_KIND_LIMIT || !kind.sums.count)
        return;
    CLAMP_FROM(kind.sums, count);
    kind.sums.name = gt_string_of_id(definitions, kind.sums.name);
    kind.sums.label = gt_string_of_id(definitions, kind.sums.label);
    // Their writer has merged the odd steps already, and left those that open requests.
    if (!(totals->run.flags & GT_TOTALS_ODD_APART) && !(kind.sums.flags & GT_KIND_IN_LOOP))
        kind.sums.flags |= GT_KIND_CAME_FIRST;
    uint64_t pair[2];
    for (size_t at = 0; at + sizeof pair <= wide->size_bytes; at += sizeof pair) {
        memcpy(pair, wide->bytes + at, sizeof pair);
        *gt_map_at(&kind.fingerprint, pair[0]) = gt_clamp_u32(pair[1]);
    }
    GT_PUSH(&totals->kinds, kind);
}

void gt_totals_take(struct gt_definitions *definitions, const struct gt_wide_record *wide) {
    struct gt_process *process = definitions->process;
    if (!process->earlier)
        process->earlier = gt_alloc(1, sizeof *process->earlier);
    if (wide->type == GT_REC_TOTALS) {
        gt_wide_copy(wide, &process->earlier->run, sizeof process->earlier->run);
        CLAMP_FROM(process->earlier->run, start_ns);
    } else if (wide->type == GT_REC_WORK_TOTAL) {
        take_work(definitions, wide);
    } else if (wide->type == GT_REC_WAIT_TOTAL) {
        take_wait(definitions, wide);
    } else {
        take_kind(definitions, wide);
    }
}

void gt_totals_find_kernels(struct gt_process *process) {
    struct gt_map places = {0}; // each plus one
    for (size_t i = 0; i < process->kernels.count; i++) {
        const struct gt_kernel *kernel = &process->kernels.items[i];
        *gt_map_at(&places, gt_hash_u64(kernel->name) ^ kernel->identity) = i + 1;
    }
    GT_EACH (work, &process->earlier->works) {
        if (work->sums.kind != GT_WORK_KERNEL)
            continue;
        uint64_t *place = gt_map_at(&places, gt_hash_u64(work->sums.name) ^ work->sums.identity);
        if (!*place) {
            *place = gt_process_add_kernel(process, (gt_str)work->sums.name, GT_NONE) + 1;
            GT_LAST(&process->kernels)->identity = work->sums.identity;
        }
        work->kernel = (uint32_t)*place - 1;
    }
    gt_map_free(&places);
}
