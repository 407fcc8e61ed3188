// The ranges with which frameworks mark their own passes, and what their names say.
#include "tool/analyse/steps/stages.h"
#include "tool/base/stats.h"
#include "tool/base/text.h"
#include "tool/model/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

// Those of a server come before those of the runtimes that it may use.
static const struct {
    const char *pattern;
    bool may_be_partial;
} markers[] = {
    {"execute_*context_*generation_*", false}, // vLLM
    {"execute_new_*_cached_*", false},         // vLLM, before 0.13
    {"step\\[*\\]", false},                    // SGLang
    {"model_run", false},                      // ONNX Runtime
    {"ggml_backend_*graph_compute", true},     // llama.cpp: one for each split of a graph
    {"XlaModule:*", true},                     // one for each compiled function
};

static const char *after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : NULL;
}

char *gt_label_of_mark(const char *name, enum gt_phase *phase) {
    const char *module = after(name, "hlo_module="), *prompts = NULL;
    if (gt_text_starts_with(name, "execute_"))
        prompts = after(name, "context_") ? after(name, "context_") : after(name, "_new_");
    const char *mode = gt_text_starts_with(name, "step[") ? after(name, "[") : NULL;
    char *label = prompts  ? gt_strdup(*prompts == '0' ? "decode" : "prefill")
                  : module ? gt_format("%.*s", (int)strcspn(module, ",#"), module)
                  : mode   ? gt_format("%.*s", (int)strcspn(mode, " ]"), mode)
                           : gt_format("%.*s", (int)gt_unnumbered_length(name), name);
    for (char *at = label; mode && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (mode && (strcmp(label, "extend") == 0 || strcmp(label, "mixed") == 0)) {
        free(label);
        label = gt_strdup("prefill");
    }
    *phase = strcasestr(label, "prefill")  ? GT_PHASE_PREFILL
             : strcasestr(label, "decode") ? GT_PHASE_DECODE
                                           : GT_PHASE_UNKNOWN;
    return label;
}

// llama.cpp multiplies a few tokens by a matrix with one kind of kernel, and many with another.
// Many tokens are a large batch's decode where their logits take such a kernel too.
enum gt_phase gt_phase_of_ggml_pass(const struct gt_sequence *sequence, struct gt_span span) {
    uint32_t few = 0, many = 0;
    bool ends_with_many = false;
    for (uint32_t at = span.first; at < span.end; at++) {
        if (gt_is_wait(sequence, at))
            continue;
        const char *name = gt_name_at(sequence, at);
        few += gt_text_starts_with(name, "mul_mat_vec");
        many += ends_with_many = gt_text_starts_with(name, "matmul");
    }
    return few > many                ? GT_PHASE_DECODE
           : many && !ends_with_many ? GT_PHASE_PREFILL
                                     : GT_PHASE_UNKNOWN;
}

struct use {    // of one text
    int marker; // plus one; 0 where it is none, and -1 before that is known
    uint64_t count, size;
};

static struct gt_span span_of_range(const struct gt_sequence *sequence, struct gt_range range) {
    uint32_t first = gt_call_from(sequence->process, range.start_ns);
    uint32_t end = gt_call_from(sequence->process, range.start_ns + range.duration_ns + 1);
    if (first < sequence->calls.first || end > sequence->calls.end)
        return (struct gt_span){0};
    return gt_span_of_calls(sequence, first, end);
}

// Returns the first marker that holds work, plus one; or 0.
static int measure_uses(const struct gt_sequence *sequence, struct use *uses) {
    int best = 0;
    GT_EACH (stored, &sequence->process->ranges) {
        struct gt_range range = gt_range_of(sequence->process, stored);
        struct use *use = &uses[range.name];
        const char *name = gt_text_of(sequence->trace, range.name);
        for (int i = 0; !use->marker && i < (int)GT_COUNT_OF(markers); i++)
            use->marker = fnmatch(markers[i].pattern, name, 0) == 0 ? i + 1 : 0;
        use->marker = use->marker ? use->marker : -1;
        uint32_t size = use->marker > 0 ? gt_span_length(span_of_range(sequence, range)) : 0;
        use->count += size > 0;
        use->size += size;
        if (size && (!best || use->marker < best))
            best = use->marker;
    }
    return best;
}

// What usually follows a pass's range, such as its sampler and its wait, is a part of it. Anything
// much longer is other work, and then the pass ends at a wait, or with the usual tail.
static void add_tails(const struct gt_sequence *sequence, struct gt_spans *spans) {
    double *gaps = gt_alloc(spans->count, sizeof *gaps);
    for (size_t i = 0; i + 1 < spans->count; i++)
        gaps[i] = spans->items[i + 1].first - spans->items[i].end;
    uint32_t usual =
        spans->count > 1 ? (uint32_t)gt_distribution_of(gaps, spans->count - 1).median : 0;
    free(gaps);
    GT_EACH (span, spans) {
        uint32_t next = span == GT_LAST(spans) ? (uint32_t)sequence->items.count : span[1].first;
        uint32_t most = GT_MIN(next, span->end + 2 * usual + gt_span_length(*span) / 16 + 1),
                 end = span->end;
        while (end < most && (most == next || !gt_is_wait(sequence, end - 1)))
            end++;
        span->end = end == next || gt_is_wait(sequence, end - 1) ? end : span->end + usual;
    }
}

void gt_find_passes(struct gt_sequence *sequence, struct gt_passes *passes) {
    *passes = (struct gt_passes){0};
    size_t text_count = sequence->trace->strings.entries.count, name_count = 0;
    struct use *uses = gt_alloc(text_count, sizeof *uses), largest = {0};
    int marker = measure_uses(sequence, uses);
    for (size_t i = 0; marker && i < text_count; i++) {
        name_count += uses[i].marker == marker;
        if (uses[i].marker == marker && uses[i].size > largest.size)
            largest = uses[i];
    }
    uint32_t end = 0; // of the latest range
    GT_EACH (stored, &sequence->process->ranges) {
        struct gt_range range = gt_range_of(sequence->process, stored);
        const struct use *use = &uses[range.name];
        // A far smaller function, such as a sampler, belongs to the pass before it.
        if (!marker || use->marker != marker ||
            (markers[marker - 1].may_be_partial &&
             4 * use->size * largest.count < largest.size * use->count))
            continue;
        struct gt_span span = span_of_range(sequence, range);
        if (!gt_span_length(span) || span.first < end)
            continue;
        end = span.end;
        GT_PUSH(&passes->spans, span);
        bool is_named =
            name_count > 1 || strpbrk(gt_text_of(sequence->trace, range.name), ":[0123456789");
        GT_PUSH(&passes->marks, (struct gt_mark){range.start_ns, range.start_ns + range.duration_ns,
                                                 is_named ? range.name : 0});
    }
    if (passes->spans.count) {
        passes->marker = markers[marker - 1].pattern;
        passes->may_be_partial = markers[marker - 1].may_be_partial;
        add_tails(sequence, &passes->spans);
    }
    free(uses);
}
