#include "tool/read/native/enrich.h"

#include "tool/base/intern.h"
#include "tool/base/map.h"
#include "tool/binaries/cuda/symbolizer.h"
#include "tool/read/native/callers.h"
#include "tool/read/native/host_code.h"
#include "tool/read/native/pm_files.h"

#define FIRST_ADDED_ID (UINT64_C(1) << 32) // above any id that a probe assigns

struct enricher {
    struct gt_sink sink, *next;
    const char *folder;
    bool is_defining;
    struct gt_process_info info;
    struct gt_intern texts, added_texts;
    struct gt_map text_of_id; // a number in `texts`
    GT_VEC(struct gt_rec_frame) frames;
    uint64_t module; // whose symbols are being added
    struct gt_host_code *host_code;
    struct gt_symbolizer *symbolizer;
};

static struct enricher *enricher_of(struct gt_sink *sink) {
    return (struct enricher *)sink;
}

static const char *text_of(const struct enricher *enricher, uint64_t id) {
    const uint64_t *number = gt_map_find(&enricher->text_of_id, id);
    return number ? gt_intern_data(&enricher->texts, (uint32_t)*number) : "";
}

static void define(struct enricher *enricher, enum gt_record_type type, const void *fields,
                   size_t size_bytes, const char *text) {
    struct gt_wide_record wide = {type, size_bytes / sizeof(uint64_t), fields,
                                  (const uint8_t *)text,
                                  text ? strnlen(text, GT_CHUNK_MAX_BYTES) : 0};
    enricher->next->record(enricher->next, &wide);
}

static uint64_t added_string(struct enricher *enricher, const char *text) {
    if (!text || !*text)
        return 0;
    size_t known_count = enricher->added_texts.entries.count;
    uint32_t number = gt_intern(&enricher->added_texts, text, strlen(text));
    struct gt_rec_string string = {FIRST_ADDED_ID + number};
    if (number == known_count)
        define(enricher, GT_REC_STRING, &string, sizeof string, text);
    return string.id;
}

static void add_instruction(void *context, const struct gt_symbolized *found) {
    struct gt_rec_instruction instruction = {.module = found->module,
                                             .offset = found->offset,
                                             .line = found->line,
                                             .is_spill = found->is_spill};
    instruction.function = added_string(context, found->function);
    instruction.file = added_string(context, found->file);
    instruction.text = added_string(context, found->text);
    define(context, GT_REC_INSTRUCTION, &instruction, sizeof instruction, NULL);
}

static uint64_t stored_resource(int64_t value) {
    return value == GT_UNKNOWN ? UINT64_MAX : (uint64_t)value;
}

static void add_kernel(void *context, uint64_t module, const struct gt_function *found) {
    struct gt_rec_module_kernel kernel = {module, added_string(context, found->name),
                                          found->registers > 0 ? (uint64_t)found->registers : 0,
                                          stored_resource(found->local_bytes),
                                          stored_resource(found->spill_instructions)};
    define(context, GT_REC_MODULE_KERNEL, &kernel, sizeof kernel, NULL);
}

static void add_source_file(void *context, const char *path, uint64_t size_bytes, uint64_t hash) {
    struct gt_rec_source_file file = {added_string(context, path), size_bytes, hash};
    define(context, GT_REC_SOURCE_FILE, &file, sizeof file, NULL);
}

static int compare_files(const struct gt_rec_frame *a, const struct gt_rec_frame *b) {
    return a->module != b->module ? GT_ORDER(a->module, b->module)
                                  : GT_ORDER(a->build_id, b->build_id);
}

static int compare_frames(const void *first, const void *second) {
    const struct gt_rec_frame *a = first, *b = second;
    return compare_files(a, b) ? compare_files(a, b) : GT_ORDER(a->offset, b->offset);
}

static void add_symbol(void *context, const struct gt_host_symbol *found) {
    struct enricher *enricher = context;
    struct gt_rec_symbol symbol = {enricher->module, found->offset,
                                   added_string(enricher, found->file), found->line,
                                   found->inline_depth};
    define(enricher, GT_REC_SYMBOL, &symbol, sizeof symbol, found->name);
}

static void note_changed(struct enricher *enricher, const char *path) {
    char *text = gt_format("%s has changed since the program loaded it, so its frames have no "
                           "names or lines; record again, and build nothing meanwhile",
                           path);
    define(enricher, GT_REC_NOTE, &(struct gt_rec_note){GT_NOTE_INFO}, sizeof(struct gt_rec_note),
           text);
    free(text);
}

static void add_symbols(struct enricher *enricher) {
    GT_SORT(&enricher->frames, compare_frames);
    const struct gt_rec_frame *frames = enricher->frames.items;
    size_t total = enricher->frames.count;
    uint64_t *offsets = gt_alloc(total, sizeof *offsets);
    for (size_t at = 0; at < total;) {
        const struct gt_rec_frame *first = &frames[at];
        size_t count = 0;
        for (; at < total && compare_files(first, &frames[at]) == 0; at++)
            if (!count || frames[at].offset != offsets[count - 1])
                offsets[count++] = frames[at].offset;
        enricher->module = first->module;
        const char *path = text_of(enricher, first->module);
        if (!gt_host_code_visit(enricher->host_code, path, text_of(enricher, first->build_id),
                                offsets, count, add_symbol, enricher) &&
            !gt_is_runtime_file(path))
            note_changed(enricher, path);
    }
    free(offsets);
}

static void end_definitions(struct enricher *enricher) {
    if (!enricher->is_defining)
        return;
    enricher->is_defining = false;
    add_symbols(enricher);
    if (enricher->folder)
        gt_pm_add_samples(enricher->folder, &enricher->info, enricher->next);
    if (enricher->symbolizer) {
        gt_symbolizer_run(
            enricher->symbolizer,
            &(struct gt_symbolizer_sink){add_instruction, add_kernel, add_source_file, enricher});
        gt_symbolizer_free(enricher->symbolizer);
        enricher->symbolizer = NULL;
    }
    gt_intern_free(&enricher->texts);
    gt_intern_free(&enricher->added_texts);
    gt_map_free(&enricher->text_of_id);
    GT_VEC_FREE(&enricher->frames);
}

static void observe(struct enricher *enricher, const struct gt_wide_record *wide) {
    if (wide->type == GT_REC_STRING && wide->bytes) {
        GT_WIDE_AS(gt_rec_string, string, wide);
        *gt_map_at(&enricher->text_of_id, string.id) =
            gt_intern(&enricher->texts, wide->bytes, wide->size_bytes);
    } else if (wide->type == GT_REC_FRAME) {
        GT_WIDE_AS(gt_rec_frame, frame, wide);
        GT_PUSH(&enricher->frames, frame);
    } else if (wide->type == GT_REC_MODULE_KERNEL && enricher->symbolizer) {
        GT_WIDE_AS(gt_rec_module_kernel, kernel, wide);
        gt_symbolizer_add_kernel(enricher->symbolizer, kernel.module,
                                 text_of(enricher, kernel.name));
    } else if (wide->type == GT_REC_INSTRUCTION && enricher->symbolizer) {
        GT_WIDE_AS(gt_rec_instruction, instruction, wide);
        gt_symbolizer_add_instruction(enricher->symbolizer, instruction.module,
                                      text_of(enricher, instruction.function), instruction.offset);
    }
}

static void pass_run(struct gt_sink *sink, const struct gt_run_info *run) {
    struct gt_sink *next = enricher_of(sink)->next;
    next->run(next, run);
}

static void pass_note(struct gt_sink *sink, enum gt_note_kind kind, const char *text) {
    struct gt_sink *next = enricher_of(sink)->next;
    next->note(next, kind, text);
}

static void begin_process(struct gt_sink *sink, const struct gt_process_info *info) {
    struct enricher *enricher = enricher_of(sink);
    enricher->is_defining = true;
    enricher->info = *info;
    enricher->symbolizer = enricher->folder ? gt_symbolizer_new(enricher->folder) : NULL;
    enricher->next->begin_process(enricher->next, info);
}

static void begin_thread(struct gt_sink *sink, uint64_t tid) {
    struct enricher *enricher = enricher_of(sink);
    end_definitions(enricher);
    enricher->next->thread(enricher->next, tid);
}

static void take_record(struct gt_sink *sink, const struct gt_wide_record *wide) {
    struct enricher *enricher = enricher_of(sink);
    if (enricher->is_defining)
        observe(enricher, wide);
    enricher->next->record(enricher->next, wide);
}

static void end_process(struct gt_sink *sink) {
    struct enricher *enricher = enricher_of(sink);
    end_definitions(enricher);
    enricher->next->end_process(enricher->next);
}

struct gt_sink *gt_enricher_new(const char *folder, struct gt_sink *next) {
    struct enricher *enricher = gt_alloc(1, sizeof *enricher);
    enricher->sink = (struct gt_sink){pass_run,     pass_note,   begin_process,
                                      begin_thread, take_record, end_process};
    enricher->next = next;
    enricher->folder = folder;
    enricher->host_code = gt_host_code_new();
    return &enricher->sink;
}

void gt_enricher_redirect(struct gt_sink *sink, struct gt_sink *next) {
    enricher_of(sink)->next = next;
}

void gt_enricher_free(struct gt_sink *sink) {
    gt_host_code_free(enricher_of(sink)->host_code);
    free(enricher_of(sink));
}
