#include "tool/model/names.h"

#include "shared/base/hash.h"
#include "tool/base/demangle.h"
#include "tool/base/map.h"
#include "tool/base/text.h"
#include "tool/base/vec.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { WORD_LIMIT = 96, DETAIL_LIMIT = 3, LONGEST_DETAIL = 24 };

struct word {
    char text[WORD_LIMIT];
};

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

// Reads the next identifier or number that is not a namespace. Returns where to go on, or NULL.
static const char *next_word(const char *at, struct word *word) {
    static const char anonymous[] = "(anonymous namespace)";
    while (*at) {
        size_t length = 0;
        while (is_word_byte(at[length]))
            length++;
        if (length && !gt_text_starts_with(at + length, "::")) {
            snprintf(word->text, sizeof word->text, "%.*s", (int)GT_MIN(length, sizeof word->text),
                     at);
            return at + length;
        }
        at += gt_text_starts_with(at, anonymous) ? sizeof anonymous - 1 : GT_MAX(length, 1U);
    }
    return NULL;
}

static bool is_among(const char *text, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, list[i]) == 0)
            return true;
    return false;
}

static bool cut_prefix(char *text, const char *prefix) {
    size_t length = strlen(prefix);
    if (!gt_text_starts_with(text, prefix) || !text[length])
        return false;
    memmove(text, text + length, strlen(text + length) + 1);
    return true;
}

static bool cut_suffix(char *text, const char *suffix) {
    if (!gt_text_ends_with(text, suffix) || strlen(text) == strlen(suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = '\0';
    return true;
}

// PyTorch names an operation only in a template argument: a functor, or the function around a
// lambda. Reduces such a word to the operation, or returns false for any other word.
static bool reduce_to_operation(struct word *word, const char *rest) {
    static const char *const wrappers[] = {"BinaryFunctor", "AUnaryFunctor",  "BUnaryFunctor",
                                           "UnaryFunctor",  "ReduceOp",       "operator",
                                           "lambda",        "func_wrapper_t", "OpaqueType"};
    static const char *const prefixes[] = {"CUDAFunctorOnSelf_", "CUDAFunctorOnOther_",
                                           "CUDAFunctor_", "launch_", "direct_"};
    static const char *const suffixes[] = {"_out",    "_cuda",    "_impl", "_kernel",
                                           "Functor", "_functor", "Ops",   "Epilogue"};
    char *text = word->text;
    if (is_among(text, wrappers, GT_COUNT_OF(wrappers)) || gt_text_starts_with(text, "gpu_") ||
        gt_text_starts_with(text, "BinaryOp"))
        return false;
    bool is_operation = *rest == '(' || gt_text_starts_with(text, "multiplies") ||
                        strcmp(text, "plus") == 0 || strcmp(text, "divides") == 0;
    for (size_t i = 0; i < GT_COUNT_OF(prefixes); i++)
        is_operation |= cut_prefix(text, prefixes[i]);
    for (size_t i = 0; i < GT_COUNT_OF(suffixes); i++)
        is_operation |= cut_suffix(text, suffixes[i]);
    for (char *at = text; is_operation && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return is_operation;
}

// Where the template arguments that follow `function` in `full` begin and end; NULL for none.
static const char *find_arguments(const char *full, const char *function, const char **end) {
    const char *at = full;
    while ((at = strstr(at, function)) && at[strlen(function)] != '<')
        at++;
    if (!at)
        return NULL;
    at += strlen(function);
    size_t depth = 0;
    for (*end = at; **end && (depth += (**end == '<') - (**end == '>')); ++*end)
        continue;
    return at;
}

static char *pytorch_name(const char *full, const char *function) {
    struct word word, base;
    snprintf(base.text, sizeof base.text, "%s", function);
    const char *end, *at = find_arguments(full, function, &end);
    cut_suffix(base.text, "_with_index");
    cut_suffix(base.text, "_kernel");
    bool has_scalar = false; // one operand is a number, not a tensor
    while (at && (at = next_word(at, &word)) && at <= end) {
        has_scalar |= gt_text_starts_with(word.text, "CUDAFunctorOn") ||
                      strcmp(word.text + 1, "UnaryFunctor") == 0;
        if (reduce_to_operation(&word, at))
            return gt_format("%s<%s%s>", base.text, word.text, has_scalar ? "_scalar" : "");
    }
    return gt_strdup(base.text);
}

// CUTLASS and its kin have one entry point, and name the kernel in its first template argument.
static char *wrapped_name(const char *full, const char *function) {
    struct word word;
    const char *end, *at = find_arguments(full, function, &end);
    while (at && (at = next_word(at, &word)) && at <= end)
        if (isalpha((unsigned char)word.text[0]) && strlen(word.text) > 8 &&
            !gt_text_starts_with(word.text, "enable_"))
            return gt_strdup(word.text);
    return NULL;
}

// PyTorch's profiler demangles names itself, and leaves "tick(float*)" with no return type.
static void cut_parameters(char *name) {
    size_t length = 0;
    while (is_word_byte(name[length]))
        length++;
    if (length && name[length] == '(' && gt_text_ends_with(name, ")"))
        name[length] = '\0';
}

// cuDNN names its generator in each kernel, and rocBLAS some eighty parameters after the tile size.
static void cut_tuning(char *name) {
    if (gt_text_starts_with(name, "cudnn_generated_fort_native_"))
        cut_prefix(name + strlen("cudnn_"), "generated_fort_native_");
    char *tile = gt_text_starts_with(name, "Cijk_") ? strstr(name, "_MT") : NULL;
    char *rest = tile ? strchr(tile + 1, '_') : NULL;
    if (rest)
        *rest = '\0';
}

char *gt_short_name(const char *name) {
    static const char *const entry_points[] = {"kernel",        "Kernel",       "Kernel2",
                                               "device_kernel", "globalKernel", "kentry"};
    char *full = gt_demangle_outline(name), *readable = gt_demangle(name), *result = NULL;
    bool is_outline = strcmp(full, readable) != 0;
    char *bare = gt_demangle_bare(is_outline ? full : name);
    free(readable);
    char *function = bare;
    for (char *at = bare; strcmp(bare, full) != 0 && (at = strstr(at, "::")) && at[2];)
        function = at += 2;
    if ((gt_text_starts_with(bare, "at::native::") ||
         gt_text_starts_with(function, "elementwise_kernel")) &&
        strcmp(bare, full) != 0) {
        result = pytorch_name(full, function);
    } else if (is_among(function, entry_points, GT_COUNT_OF(entry_points)) && function != bare) {
        // cuBLAS's gemv is internal::gemvx::kernel, where the namespace says more than the rest.
        result = strstr(bare, "gemv") ? NULL : wrapped_name(full, function);
        if (result && is_outline) {
            char *wrapped = result;
            result = gt_format("%s<%s>", function, wrapped);
            free(wrapped);
        }
        cut_prefix(bare, "internal::");
        result = result ? result : gt_strdup(bare);
    } else {
        result = gt_strdup(function);
        cut_parameters(result);
        cut_tuning(result);
    }
    free(full);
    free(bare);
    return result;
}

// A reader's place among the words of a full name.
struct wording {
    size_t index; // of its kernel
    const char *at;
    struct word word;
};

// As next_word, but a long list of parameters joined by underscores is read one at a time.
static const char *next_detail(const char *at, struct word *word) {
    const char *after = next_word(at, word);
    if (!after || (strlen(word->text) <= LONGEST_DETAIL && *at != '_'))
        return after;
    while (after > at && is_word_byte(after[-1]))
        after--;
    word->text[1 + strcspn(word->text + 1, "_")] = '\0';
    after += strlen(word->text);
    cut_prefix(word->text, "_");
    return after;
}

static void add_detail(char **name, const char *detail) {
    char *old = *name;
    int length = (int)strlen(old);
    *name = gt_text_ends_with(old, ">") ? gt_format("%.*s, %s>", length - 1, old, detail)
                                        : gt_format("%s<%s>", old, detail);
    free(old);
}

// Reads the names side by side, and gives each the first word at which they differ.
static void add_first_difference(char **short_names, struct wording *group, size_t count,
                                 bool takes_numbers) {
    for (bool differs = false, has_more = true; !differs && has_more;) {
        has_more = false;
        for (size_t i = 0; i < count; i++) {
            do {
                group[i].word.text[0] = '\0';
                group[i].at = group[i].at ? next_detail(group[i].at, &group[i].word) : NULL;
            } while (!takes_numbers && isdigit((unsigned char)group[i].word.text[0]));
            has_more |= group[i].at != NULL;
            differs |= strcmp(group[i].word.text, group[0].word.text) != 0;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const char *text = group[i].word.text;
        if (*text && strlen(text) <= LONGEST_DETAIL)
            add_detail(&short_names[group[i].index], text);
    }
}

// Chains each name to the next that is equal; `next` holds 0 at a chain's end.
static void chain_equals(char **names, size_t count, size_t *next, bool *is_first) {
    struct gt_map latest = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t *before = gt_map_at(&latest, gt_hash_bytes(names[i], strlen(names[i]), 0));
        is_first[i] = !*before;
        next[i] = 0;
        if (*before)
            next[*before - 1] = i;
        *before = i + 1;
    }
    gt_map_free(&latest);
}

void gt_tell_apart(char **short_names, char *const *full_names, size_t count) {
    size_t *next = gt_alloc(count, sizeof *next);
    bool *is_first = gt_alloc(count, sizeof *is_first);
    char **outlines = gt_alloc(count, sizeof *outlines);
    for (size_t i = 0; i < count; i++)
        outlines[i] = gt_demangle_outline(full_names[i]);
    GT_VEC(struct wording) group = {0};
    for (int pass = 0; pass <= DETAIL_LIMIT; pass++) {
        chain_equals(short_names, count, next, is_first);
        for (size_t first = 0; first < count; first++) {
            if (!is_first[first] || !next[first])
                continue;
            group.count = 0;
            for (size_t i = first; i || !group.count; i = next[i])
                GT_PUSH(&group, (struct wording){.index = i, .at = outlines[i]});
            if (pass < DETAIL_LIMIT) // types say more than numbers, so they go first
                add_first_difference(short_names, group.items, group.count, pass > 0);
            for (size_t i = 1; pass == DETAIL_LIMIT && i < group.count; i++) {
                char **name = &short_names[group.items[i].index], *old = *name;
                *name = gt_format("%s #%zu", old, i + 1);
                free(old);
            }
        }
    }
    GT_VEC_FREE(&group);
    for (size_t i = 0; i < count; i++)
        free(outlines[i]);
    free(outlines);
    free(next);
    free(is_first);
}

bool gt_is_collective(const char *name) {
    return strstr(name, "nccl") || strstr(name, "rccl");
}

bool gt_is_vendor_kernel(const char *name) {
    return strstr(name, "nvjet_") || strstr(name, "_xmma_") || strstr(name, "cudnn") ||
           strstr(name, "Cijk_");
}

char *gt_label_operation(const char *label) {
    // llama.cpp writes "RMS_NORM+MUL attn_norm-3" for a node and "add_f32 (8,1,1)" for a dispatch.
    size_t operation = strspn(label, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+");
    const char *grid = strstr(label, " (");
    size_t length = gt_unnumbered_length(label);
    if (operation > 1 && isupper((unsigned char)*label) &&
        (!label[operation] || label[operation] == ' '))
        length = operation;
    else if (grid && grid > label && !grid[2 + strspn(grid + 2, "0123456789, )")])
        length = (size_t)(grid - label);
    return gt_format("%.*s", (int)length, label);
}
