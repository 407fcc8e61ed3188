#include "binary/digest.h"

#include "base/file.h"
#include "base/intern.h"
#include "binary/describe.h"
#include "binary/scan.h"
#include "binary/source.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define WHOLE_KERNEL UINT64_MAX

struct want {
    uint64_t module;
    uint32_t function; // in `names`
    uint64_t offset;   // or WHOLE_KERNEL
};

struct gt_digest {
    char *folder;
    GT_VEC(struct want) wants;
    struct gt_intern names, reported_files;

    // While it runs.
    const struct gt_digest_sink *sink;
    uint64_t module;
};

struct gt_digest *gt_digest_new(const char *folder) {
    struct gt_digest *digest = gt_alloc(1, sizeof *digest);
    digest->folder = gt_strdup(folder);
    return digest;
}

void gt_digest_free(struct gt_digest *digest) {
    if (!digest)
        return;
    free(digest->folder);
    GT_VEC_FREE(&digest->wants);
    gt_intern_free(&digest->names);
    gt_intern_free(&digest->reported_files);
    free(digest);
}

void gt_digest_want_instruction(struct gt_digest *digest, uint64_t module, const char *function,
                                uint64_t offset) {
    uint32_t name = gt_intern(&digest->names, function, strlen(function));
    GT_PUSH(&digest->wants, (struct want){module, name, offset});
}

void gt_digest_want_kernel(struct gt_digest *digest, uint64_t module, const char *name) {
    gt_digest_want_instruction(digest, module, name, WHOLE_KERNEL);
}

static int compare_wants(const void *left, const void *right) {
    const struct want *a = left, *b = right;
    return a->module != b->module ? GT_ORDER(a->module, b->module)
                                  : GT_ORDER(a->function, b->function);
}

static void report_file(struct gt_digest *digest, const struct gt_line_file *file) {
    size_t known_count = digest->reported_files.entries.count;
    if (gt_intern(&digest->reported_files, file->path, strlen(file->path)) < known_count)
        return;
    // A file that is gone, or was edited after it was compiled, is known only by its old size.
    struct gt_source_text source;
    bool is_current = gt_source_read(file->path, &source) &&
                      (!file->size_bytes || file->size_bytes == source.size_bytes);
    digest->sink->source_file(digest->sink->context, file->path,
                              is_current ? source.size_bytes : file->size_bytes,
                              is_current ? source.hash : 0);
    free(source.text);
}

static void report_instruction(const struct gt_described *instruction, void *context) {
    struct gt_digest *digest = context;
    if (instruction->file)
        report_file(digest, instruction->file);
    struct gt_digested digested = {
        .module = digest->module,
        .function = instruction->function->name,
        .file = instruction->file ? instruction->file->path : NULL,
        .text = instruction->text,
        .offset = instruction->offset,
        .line = instruction->line,
        .is_spill = instruction->is_spill,
    };
    digest->sink->instruction(digest->sink->context, &digested);
}

static void digest_cubin(struct gt_digest *digest, struct gt_cubin *cubin, const struct want *wants,
                         size_t count) {
    struct gt_description description = {0};
    const struct gt_function *function = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!i || wants[i].function != wants[i - 1].function) {
            function = gt_cubin_find(cubin, gt_intern_data(&digest->names, wants[i].function));
            for (size_t n = function ? gt_figures_reach(&cubin->figures, function) : 0; n-- > 0;)
                gt_choose_spills(&description, cubin->figures.reached[n]);
        }
        if (function && wants[i].offset < function->code->size_bytes)
            gt_choose_instruction(&description, function, (uint32_t)wants[i].offset);
    }
    gt_describe(&description, cubin, true, report_instruction, digest);
}

static void digest_module(struct gt_digest *digest, const struct want *wants, size_t count) {
    digest->module = wants->module;
    char *path = gt_format("%s/%016" PRIx64 GT_CUBIN_SUFFIX, digest->folder, wants->module);
    char *data = NULL;
    size_t size_bytes;
    struct stat status;
    struct gt_cubin cubin;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        gt_file_read(path, GT_CUBIN_MAX_BYTES, &data, &size_bytes, NULL) == 0 &&
        gt_cubin_open(&cubin, data, size_bytes, NULL) == 0) {
        digest_cubin(digest, &cubin, wants, count);
        gt_cubin_close(&cubin);
    }
    free(data);
    free(path);
}

void gt_digest_run(struct gt_digest *digest, const struct gt_digest_sink *sink) {
    digest->sink = sink;
    GT_SORT(&digest->wants, compare_wants);
    const struct want *wants = digest->wants.items;
    for (size_t first = 0, end = 0; first < digest->wants.count; first = end) {
        while (end < digest->wants.count && wants[end].module == wants[first].module)
            end++;
        digest_module(digest, &wants[first], end - first);
    }
    digest->wants.count = 0;
}
