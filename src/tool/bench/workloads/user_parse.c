// Reads a user's arguments, and checks the benchmark as a whole.
#include "shared/base/parse.h"
#include "tool/bench/workloads/user.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

char *gt_user_copy(struct gt_user_benchmark *user, const char *text) {
    char *copy = gt_strdup(text);
    GT_PUSH(&user->texts, copy);
    return copy;
}

void gt_user_free(struct gt_user_benchmark *user) {
    GT_EACH (variant, &user->variants) {
        GT_VEC_FREE(&variant->compiler_options);
        GT_VEC_FREE(&variant->settings);
        GT_VEC_FREE(&variant->names);
    }
    GT_EACH (list, &user->lists) {
        GT_VEC_FREE(&(*list)->values);
        free(*list);
    }
    GT_EACH (text, &user->texts)
        free(*text);
    GT_VEC_FREE(&user->variants);
    GT_VEC_FREE(&user->lists);
    GT_VEC_FREE(&user->sizes);
    GT_VEC_FREE(&user->texts);
}

bool gt_user_parse_number(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

static int parse_type(const char *name, enum gt_number_type *type, struct gt_error *error) {
    if (gt_number_type_named(name, type))
        return 0;
    return gt_fail(error, EINVAL, "'%s' is not f32, f16, bf16, f64, or i or u with 8, 16, 32 or 64",
                   name);
}

int gt_user_parse_value(const char *text, enum gt_number_type type, uint64_t *bits,
                        struct gt_error *error) {
    uint64_t count;
    double value = 0;
    if (gt_parse_size(text, &count) && gt_number_is_integer(type) && !strchr(text, '.'))
        value = (double)count;
    else if (!gt_user_parse_number(text, &value))
        return gt_fail(error, EINVAL, "'%s' is not a number", text);
    if (!gt_number_fits(type, value))
        return gt_fail(error, EINVAL, "%s does not fit %s", text, gt_number_traits[type].name);
    void *element = gt_alloc(1, sizeof *bits);
    gt_number_store(type, element, 0, value);
    memcpy(bits, element, sizeof *bits);
    free(element);
    return 0;
}

bool gt_user_parse_bool(const char *text, uint64_t *bits) {
    *bits = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *bits || strcmp(text, "false") == 0 || strcmp(text, "0") == 0;
}

static int parse_scalar(char *text, const gt_names *sizes, struct gt_user_argument *argument,
                        struct gt_error *error) {
    if (parse_type(strsep(&text, "="), &argument->type, error))
        return -EINVAL;
    char digits[32];
    double value;
    if (!gt_user_parse_number(text, &value) &&
        gt_formula_value(text, sizes,
                         gt_number_is_integer(argument->type) ? GT_FORMULA_WHOLE : GT_FORMULA_REAL,
                         &value)) {
        snprintf(digits, sizeof digits, "%.17g", value);
        text = digits;
    }
    return gt_user_parse_value(text, argument->type, &argument->bits, error);
}

static int parse_fill(char *fill, struct gt_user_argument *argument, struct gt_error *error) {
    bool is_integer = gt_number_is_integer(argument->type);
    argument->low = is_integer ? 0 : -1;
    argument->high = is_integer ? 127 : 1;
    if (!fill)
        return 0;
    if (fill[0] == '@') {
        argument->path = fill + 1;
        return 0;
    }
    if (argument->role == GT_ROLE_OUT)
        return gt_fail(error, EINVAL, "an output is poisoned, not filled; use inout");
    char *dots = strstr(fill, "..");
    if (dots)
        *dots = '\0';
    if (!gt_user_parse_number(fill, &argument->low) ||
        !gt_user_parse_number(dots ? dots + 2 : fill, &argument->high) ||
        argument->low > argument->high || !gt_number_fits(argument->type, argument->low) ||
        !gt_number_fits(argument->type, argument->high))
        return gt_fail(error, EINVAL, "the fill is VALUE or LOW..HIGH within the type, or @FILE");
    return 0;
}

// NULL at the end, and at a file's name, which may hold colons.
static const char *next_field(char **text) {
    return *text && **text != '@' ? strsep(text, ":") : NULL;
}

static int parse_buffer(char *text, const gt_names *sizes, struct gt_user_argument *argument,
                        struct gt_error *error) {
    static const char *const roles[] = {
        [GT_ROLE_IN] = "in", [GT_ROLE_OUT] = "out", [GT_ROLE_IN_OUT] = "inout"};
    const char *role = strsep(&text, ":"), *type = next_field(&text), *count = next_field(&text);
    for (enum gt_role each = GT_ROLE_IN; each <= GT_ROLE_IN_OUT; each++)
        if (strcmp(role, roles[each]) == 0)
            argument->role = each;
    if (argument->role == GT_ROLE_SCALAR || (!count && !text))
        return gt_fail(
            error, EINVAL,
            "write a buffer as in:f32:1M or in:@x.npy (or out, inout), and a scalar as u32=7");
    uint64_t factors[3];
    if (count && (!gt_formula_factors(count, sizes, factors) ||
                  __builtin_mul_overflow(factors[0], factors[1], &argument->count) ||
                  __builtin_mul_overflow(argument->count, factors[2], &argument->count)))
        return gt_fail(error, EINVAL,
                       "'%s' is not a number of elements, such as 1000, 1M or 512x512", count);
    argument->type = GT_NUMBER_TYPE_COUNT;
    int status = type ? parse_type(type, &argument->type, error) : 0;
    return status ? status : parse_fill(text, argument, error);
}

int gt_user_add_argument(struct gt_user_benchmark *user, const char *text, struct gt_error *error) {
    if (user->argument_count == GT_MAX_ARGUMENTS)
        return gt_fail(error, EINVAL, "a kernel takes at most %d --arg", GT_MAX_ARGUMENTS);
    bool is_scalar = text[strcspn(text, ":=")] == '=';
    int status = (is_scalar ? parse_scalar : parse_buffer)(
        gt_user_copy(user, text), &user->sizes, &user->arguments[user->argument_count++], error);
    return status ? gt_fail(error, EINVAL, "--arg %s: %s", text, error->message) : 0;
}

static enum gt_backend backend_of(const struct gt_user_variant *variant) {
    return variant->language == GT_LANGUAGE_CUDA    ? GT_BACKEND_CUDA
           : variant->language == GT_LANGUAGE_METAL ? GT_BACKEND_METAL
                                                    : GT_BACKEND_VULKAN;
}

static int check_variant(const struct gt_user_benchmark *user,
                         const struct gt_user_variant *variant, struct gt_error *error) {
    static const char *const apis[] = {
        [GT_BACKEND_CUDA] = "CUDA", [GT_BACKEND_VULKAN] = "Vulkan", [GT_BACKEND_METAL] = "Metal"};
    enum gt_backend backend = backend_of(variant), first = backend_of(user->variants.items);
    bool is_vulkan = backend == GT_BACKEND_VULKAN;
    if (backend != first)
        return gt_fail(error, EINVAL,
                       "one run cannot mix %s with %s; run each with --json, and diff them",
                       apis[GT_MIN(backend, first)], apis[GT_MAX(backend, first)]);
    if (!variant->grid_formula || (!is_vulkan && !variant->block_formula))
        return gt_fail(error, EINVAL, "%s needs a launch size: give --grid%s", variant->name,
                       is_vulkan ? "" : " and --block");
    if (is_vulkan && variant->shared_bytes)
        return gt_fail(error, EINVAL,
                       "%s: only CUDA and Metal take shared=; a Vulkan shader declares its own",
                       variant->name);
    GT_EACH (setting, &variant->settings)
        if (backend == GT_BACKEND_CUDA && setting->list->kind == GT_LIST_CONSTANT)
            return gt_fail(error, EINVAL, "%s: CUDA has no such constants; use -DMACRO=VALUE",
                           variant->name);
    if (variant->language == GT_LANGUAGE_SPIRV && variant->compiler_options.count)
        return gt_fail(error, EINVAL, "%s: SPIR-V is compiled already, so it takes no -D or -I",
                       variant->name);
    for (const struct gt_user_variant *earlier = user->variants.items; earlier != variant;
         earlier++)
        if (strcmp(earlier->name, variant->name) == 0)
            return gt_fail(error, EINVAL,
                           "two variants are named %s; name each with --variant 'NAME file=FILE'",
                           variant->name);
    return 0;
}

int gt_user_check(const struct gt_user_benchmark *user, enum gt_backend *backend,
                  struct gt_error *error) {
    bool has_output = false;
    for (uint32_t i = 0; i < user->argument_count; i++)
        has_output |= user->arguments[i].role >= GT_ROLE_OUT;
    if (!has_output)
        return gt_fail(error, EINVAL,
                       "there is no output to check; describe each parameter, as in --arg "
                       "in:f32:1M --arg out:f32:1M");
    GT_EACH (variant, &user->variants) {
        int status = check_variant(user, variant, error);
        if (status)
            return status;
        *backend = backend_of(variant);
    }
    return 0;
}
