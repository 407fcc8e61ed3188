// Reads a user's variants, and makes one of each combination of their lists' values.
#include "tool/base/text.h"
#include "tool/bench/workloads/user.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_VARIANTS = 1000 };

// For a macro with no value, which glslc leaves empty and the other compilers make 1.
static const char NO_VALUE[] = "1";

const char *const gt_block_axes[3] = {"BX", "BY", "BZ"};

// A --variant, with what is common to all, before its lists are taken apart.
struct family {
    const char *name, *path, *entry, *grid, *shared;
    GT_VEC(struct gt_user_list *) lists;
    GT_VEC(const char *) folders;
};

// A comma inside brackets is a part of a value, as in fma(a,b,c).
static void split_values(struct gt_user_list *list, char *text) {
    GT_PUSH(&list->values, text);
    for (int depth = 0; *text; text++) {
        depth += (strchr("([{", *text) != NULL) - (strchr(")]}", *text) != NULL);
        if (*text == ',' && depth == 0) {
            *text = '\0';
            GT_PUSH(&list->values, text + 1);
        }
    }
}

static struct gt_user_list *new_list(struct gt_user_benchmark *user, enum gt_list_kind kind,
                                     const char *name) {
    struct gt_user_list *list = gt_alloc(1, sizeof *list);
    *list = (struct gt_user_list){.kind = kind, .name = name};
    GT_PUSH(&user->lists, list);
    return list;
}

int gt_user_add_list(struct gt_user_benchmark *user, enum gt_list_kind kind, const char *text,
                     struct gt_error *error) {
    static const char *const forms[] = {
        [GT_LIST_MACRO] = "a macro and its values, such as TILE=16 or TILE=16,32",
        [GT_LIST_CONSTANT] = "a constant's id or name and its values, such as 0=true or ROWS=2,4",
        [GT_LIST_BLOCK] = "a block's sizes, such as 256 or 64,16x16",
        [GT_LIST_SIZE] = "a name and its sizes, such as N=1K,4K",
    };
    char *values = gt_user_copy(user, text);
    const char *name = kind == GT_LIST_BLOCK ? "block" : strsep(&values, "=");
    struct gt_user_list *list = new_list(user, kind, name);
    list->is_common = true;
    if (values)
        split_values(list, values);
    else
        GT_PUSH(&list->values, kind == GT_LIST_MACRO ? NO_VALUE : "");
    bool is_valid = *name && (kind != GT_LIST_SIZE || !strchr("0123456789", *name));
    for (size_t i = 0; is_valid && i < list->values.count; i++) {
        const char *value = list->values.items[i];
        is_valid = *value || kind == GT_LIST_MACRO;
        for (size_t j = 0; j < i; j++)
            if (strcmp(value, list->values.items[j]) == 0)
                return gt_fail(error, EINVAL, "'%s' has '%s' twice", text, value);
    }
    return is_valid ? 0 : gt_fail(error, EINVAL, "'%s' is not %s", text, forms[kind]);
}

int gt_user_choose_size(struct gt_user_benchmark *user, size_t index, struct gt_error *error) {
    GT_EACH (each, &user->lists) {
        const struct gt_user_list *list = *each;
        if (list->kind != GT_LIST_SIZE)
            continue;
        bool is_swept = list->values.count > 1;
        if (is_swept && user->swept_size)
            return gt_fail(error, EINVAL,
                           "only one of --sizes may be a list; another can follow it, as in K=2*%s",
                           user->swept_size->name);
        struct gt_name size = {.name = list->name};
        const char *text = list->values.items[is_swept ? index : 0];
        if (!gt_formula_value(text, &user->sizes, GT_FORMULA_WHOLE, &size.value))
            return gt_fail(error, EINVAL, "--sizes %s: '%s' is not a number", list->name, text);
        GT_PUSH(&user->sizes, size);
        if (is_swept) {
            user->swept_size = list;
            user->size =
                (struct gt_job_size){list->name, text, size.value, index + 1 == list->values.count};
        }
    }
    return 0;
}

// It takes the place of an earlier list of the same name.
static void use_list(struct family *family, struct gt_user_list *list) {
    GT_EACH (earlier, &family->lists)
        if ((*earlier)->kind == list->kind && strcmp((*earlier)->name, list->name) == 0) {
            *earlier = list;
            return;
        }
    GT_PUSH(&family->lists, list);
}

static int parse_word(struct gt_user_benchmark *user, struct family *family, char *word,
                      struct gt_error *error) {
    static const char *const list_keys[] = {
        [GT_LIST_MACRO] = "define", [GT_LIST_CONSTANT] = "constant", [GT_LIST_BLOCK] = "block"};
    if (gt_text_starts_with(word, "-I") && word[2]) {
        GT_PUSH(&family->folders, word);
        return 0;
    }
    const char *key = strsep(&word, "="), *value = word ? word : "";
    if (gt_text_starts_with(key, "-D") && key[2]) { // one value, commas and all
        struct gt_user_list *list = new_list(user, GT_LIST_MACRO, key + 2);
        GT_PUSH(&list->values, word ? word : NO_VALUE);
        use_list(family, list);
        return 0;
    }
    for (enum gt_list_kind kind = 0; kind < GT_COUNT_OF(list_keys); kind++)
        if (strcmp(key, list_keys[kind]) == 0) {
            int status = gt_user_add_list(user, kind, value, error);
            (*GT_LAST(&user->lists))->is_common = false;
            use_list(family, *GT_LAST(&user->lists));
            return status;
        }
    const struct {
        const char *key, **field;
    } texts[] = {{"file", &family->path},
                 {"entry", &family->entry},
                 {"grid", &family->grid},
                 {"shared", &family->shared}};
    for (size_t i = 0; *value && i < GT_COUNT_OF(texts); i++)
        if (strcmp(key, texts[i].key) == 0) {
            *texts[i].field = value;
            return 0;
        }
    return gt_fail(error, EINVAL,
                   "'%s' is not one of file=, entry=, grid=, block=, shared=, constant=, define=, "
                   "-DMACRO and -IFOLDER",
                   key);
}

static int find_language(struct gt_user_variant *variant, struct gt_error *error) {
    if (gt_text_ends_with(variant->path, ".cu"))
        variant->language = GT_LANGUAGE_CUDA;
    else if (gt_text_ends_with(variant->path, ".comp") || gt_text_ends_with(variant->path, ".glsl"))
        variant->language = GT_LANGUAGE_GLSL;
    else if (gt_text_ends_with(variant->path, ".spv"))
        variant->language = GT_LANGUAGE_SPIRV;
    else if (gt_text_ends_with(variant->path, ".metal"))
        variant->language = GT_LANGUAGE_METAL;
    else
        return gt_fail(error, EINVAL,
                       "%s must end in .cu (CUDA), .comp or .glsl (GLSL), .spv (SPIR-V) or .metal",
                       variant->path);
    return 0;
}

static const char *keep(struct gt_user_benchmark *user, char *text) {
    GT_PUSH(&user->texts, text);
    return text;
}

// A macro or a constant may be a formula of the sizes, and is a name for the launch's formulas.
static void apply(struct gt_user_benchmark *user, struct gt_user_variant *variant,
                  struct gt_user_setting *setting) {
    const char *name = setting->list->name;
    enum gt_formula_kind kind = strchr(setting->value, '.') ? GT_FORMULA_REAL : GT_FORMULA_WHOLE;
    double number;
    if (!gt_formula_value(setting->value, NULL, kind, &number) &&
        gt_formula_value(setting->value, &user->sizes, kind, &number))
        setting->value = keep(user, gt_format("%.17g", number));
    if (isfinite(number))
        GT_PUSH(&variant->names, (struct gt_name){name, number});
    if (setting->list->kind == GT_LIST_MACRO)
        GT_PUSH(&variant->compiler_options,
                keep(user, setting->value == NO_VALUE
                               ? gt_format("-D%s", name)
                               : gt_format("-D%s=%s", name, setting->value)));
}

static gt_names names_for(const struct gt_user_variant *variant, const gt_names *defaults,
                          bool has_block) {
    gt_names names = {0};
    for (size_t i = 0; defaults && i < defaults->count; i++)
        GT_PUSH(&names, defaults->items[i]);
    GT_EACH (name, &variant->names)
        GT_PUSH(&names, *name);
    for (int i = 0; has_block && i < 3; i++)
        GT_PUSH(&names, (struct gt_name){gt_block_axes[i], variant->block[i]});
    return names;
}

static int refuse_formula(const char *text, const gt_names *names, const char *what,
                          const char *examples, struct gt_error *error) {
    char *word = gt_formula_unknown_word(text, names);
    if (!word)
        return gt_fail(error, EINVAL, "'%s' is not %s, such as %s", text, what, examples);
    bool is_axis = false;
    for (int i = 0; i < 3; i++)
        is_axis |= strcmp(word, gt_block_axes[i]) == 0;
    gt_fail(error, ENOENT, "'%s' is not %s: %s has no value; %s", text, what, word,
            is_axis ? "give --block as numbers" : "give it one with --sizes, -D or --constant");
    free(word);
    return -ENOENT;
}

// Frees `names`.
static int parse_extent(const char *text, gt_names names, uint32_t extent[3],
                        struct gt_error *error) {
    uint64_t factors[3] = {0};
    int status = 0;
    if (text && (!gt_formula_factors(text, &names, factors) ||
                 (factors[0] | factors[1] | factors[2]) > INT32_MAX))
        status = refuse_formula(text, &names, "a launch size", "256, 16x16 or N/BX", error);
    for (int i = 0; !status && i < 3; i++)
        extent[i] = factors[i];
    GT_VEC_FREE(&names);
    return status;
}

int gt_user_size_block(struct gt_user_variant *variant, const gt_names *defaults,
                       struct gt_error *error) {
    return parse_extent(variant->block_formula, names_for(variant, defaults, false), variant->block,
                        error);
}

int gt_user_size_grid(struct gt_user_variant *variant, const gt_names *defaults,
                      struct gt_error *error) {
    return parse_extent(variant->grid_formula, names_for(variant, defaults, variant->block[0]),
                        variant->grid, error);
}

static int size_shared(const char *text, struct gt_user_variant *variant, struct gt_error *error) {
    gt_names names = names_for(variant, NULL, variant->block[0]);
    double bytes;
    int status = 0;
    if (gt_formula_value(text, &names, GT_FORMULA_WHOLE, &bytes) && bytes >= 0 &&
        bytes <= INT32_MAX)
        variant->shared_bytes = (uint64_t)bytes;
    else
        status = refuse_formula(text, &names, "a size of shared memory", "48K", error);
    GT_VEC_FREE(&names);
    return status;
}

static int size_launch(const struct family *family, struct gt_user_variant *variant,
                       struct gt_error *error) {
    int status = gt_user_size_block(variant, NULL, error);
    if (!status)
        status = gt_user_size_grid(variant, NULL, error);
    // A shader has names of its own, which are known once it is compiled.
    if (status == -ENOENT &&
        (variant->language == GT_LANGUAGE_GLSL || variant->language == GT_LANGUAGE_SPIRV))
        status = 0;
    return status || !family->shared ? status : size_shared(family->shared, variant, error);
}

// Combinations are numbered with the last list changing fastest.
static int add_combination(struct gt_user_benchmark *user, const struct family *family,
                           size_t number, size_t count, struct gt_error *error) {
    GT_PUSH(&user->variants, (struct gt_user_variant){.family = family->name,
                                                      .path = family->path,
                                                      .entry = family->entry,
                                                      .grid_formula = family->grid,
                                                      .is_swept = count > 1});
    struct gt_user_variant *variant = GT_LAST(&user->variants);
    GT_EACH (size, &user->sizes)
        GT_PUSH(&variant->names, *size);
    GT_EACH (folder, &family->folders)
        GT_PUSH(&variant->compiler_options, *folder);
    char *name = gt_strdup(family->name);
    GT_EACH (each, &family->lists) {
        struct gt_user_list *list = *each;
        count /= list->values.count;
        struct gt_user_setting setting = {list,
                                          list->values.items[number / count % list->values.count]};
        if (list->values.count > 1)
            gt_append(&name, " %s=%s", list->name, setting.value);
        if (list->kind == GT_LIST_BLOCK)
            variant->block_formula = setting.value;
        else
            apply(user, variant, &setting);
        GT_PUSH(&variant->settings, setting);
    }
    variant->name = keep(user, name);
    if (find_language(variant, error))
        return -EINVAL;
    return size_launch(family, variant, error)
               ? gt_fail(error, EINVAL, "%s: %s", name, error->message)
               : 0;
}

// `words` may be NULL.
static int add_family(struct gt_user_benchmark *user, const char *name, const char *path,
                      char *words, struct gt_error *error) {
    struct family family = {.name = name, .path = path, .grid = user->grid};
    GT_EACH (list, &user->lists)
        if ((*list)->is_common && (*list)->kind != GT_LIST_SIZE)
            use_list(&family, *list);
    int status = 0;
    for (char *word; !status && (word = strsep(&words, " \t"));)
        if (*word && parse_word(user, &family, word, error))
            status = gt_fail(error, EINVAL, "--variant %s: %s", name, error->message);
    size_t count = 1;
    GT_EACH (list, &family.lists)
        count = GT_MIN(count * (*list)->values.count, MAX_VARIANTS + 1);
    if (!status && user->variants.count + count > MAX_VARIANTS)
        status = gt_fail(error, EINVAL, "a run takes at most %d variants; shorten the lists of %s",
                         MAX_VARIANTS, name);
    for (size_t i = 0; !status && i < count; i++)
        status = add_combination(user, &family, i, count, error);
    GT_VEC_FREE(&family.lists);
    GT_VEC_FREE(&family.folders);
    return status;
}

int gt_user_add_variant(struct gt_user_benchmark *user, const char *text, struct gt_error *error) {
    char *words = gt_user_copy(user, text + strspn(text, " \t"));
    const char *name = strsep(&words, " \t");
    return *name ? add_family(user, name, user->path, words, error)
                 : gt_fail(error, EINVAL, "a --variant begins with its name");
}

int gt_user_add_file(struct gt_user_benchmark *user, const char *path, struct gt_error *error) {
    const char *slash = strrchr(path, '/');
    char *name = gt_user_copy(user, slash ? slash + 1 : path), *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    return add_family(user, name, path, NULL, error);
}
