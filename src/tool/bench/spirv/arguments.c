#include "tool/bench/spirv/arguments.h"

#include "tool/base/units.h"

#include <errno.h>
#include <string.h>

enum { MAX_BLOCK_BYTES = (GT_MAX_ARGUMENTS - GT_SPIRV_MAX_BINDINGS) * sizeof(uint64_t) };
enum { MAX_UNIFORM_BYTES = 1 << 16 };

struct scalars {
    struct gt_argument items[GT_MAX_ARGUMENTS];
    uint32_t count, used_count;
};

static int set_constant(struct gt_spirv *module, const struct gt_spirv_constant *constant,
                        const char *text, const uint32_t block[3], struct gt_error *error) {
    uint64_t bits = 0;
    const char *name = constant->name ? constant->name : "unnamed";
    if (constant->is_bool ? !gt_user_parse_bool(text, &bits)
                          : gt_user_parse_value(text, constant->type, &bits, NULL) != 0)
        return gt_fail(error, EINVAL, "constant %u (%s) is of type %s, which '%s' is not",
                       constant->id, name,
                       constant->is_bool ? "bool" : gt_number_traits[constant->type].name, text);
    for (int axis = 0; axis < 3; axis++) {
        if (gt_spirv_size_constant(module, axis) != constant->id)
            continue;
        if (bits == 0 || (block[axis] > 1 && bits != block[axis]))
            return gt_fail(error, EINVAL, "constant %u (%s) is the workgroup's size, so %s is %s",
                           constant->id, name, text, bits ? "at odds with the block" : "no use");
    }
    gt_spirv_specialise(module, constant->id, bits);
    return 0;
}

// A shader that needs its size as a number declares a second constant with the same id, whose
// default is the one that its author chose; that of local_size_x_id is just 1.
static void adopt_named_default(struct gt_spirv *module, int64_t id) {
    GT_EACH (constant, &module->constants)
        if (constant->id == id && constant->name && !constant->is_bool) {
            gt_spirv_specialise(module, constant->id, constant->declaration[3]);
            return;
        }
}

static int set_constants(struct gt_spirv *module, const struct gt_user_variant *variant,
                         struct gt_error *error) {
    for (int axis = 2; axis >= 0; axis--) { // x comes last, as axes may share a constant
        int64_t id = gt_spirv_size_constant(module, axis);
        if (id != GT_UNKNOWN && variant->block[0])
            gt_spirv_specialise(module, id, variant->block[axis]);
        else
            adopt_named_default(module, id);
    }
    GT_EACH (constant, &module->constants) {
        GT_EACH (namesake, &module->constants)
            if (namesake->id == constant->id && !constant->name)
                constant->name = namesake->name;
        const char *text = gt_user_take_constant(variant, constant->id, constant->name);
        if (text && set_constant(module, constant, text, variant->block, error))
            return -EINVAL;
    }
    return 0;
}

// As they stand, whether by default or as they were set.
static void name_constants(const struct gt_spirv *module, gt_names *names) {
    GT_EACH (constant, &module->constants) {
        if (!constant->name || !*constant->name)
            continue;
        const uint32_t *at = constant->declaration;
        double value = gt_spirv_opcode(at) == GT_OP_SPEC_CONSTANT_TRUE;
        if (!constant->is_bool) {
            void *element = gt_alloc(1, sizeof(uint64_t));
            memcpy(element, at + 3, gt_number_traits[constant->type].size_bytes);
            value = gt_number_load(constant->type, element, 0);
            free(element);
        }
        GT_PUSH(names, (struct gt_name){constant->name, value});
    }
}

int gt_spirv_set_constants(struct gt_spirv *module, struct gt_user_variant *variant,
                           struct gt_error *error) {
    int status = set_constants(module, variant, error);
    if (status || !variant->block_formula || variant->block[0])
        return status;
    gt_names names = {0};
    name_constants(module, &names);
    status = gt_user_size_block(variant, &names, error);
    GT_VEC_FREE(&names);
    return status ? status : set_constants(module, variant, error);
}

int gt_spirv_size_grid(const struct gt_spirv *module, const struct gt_spirv_needs *needs,
                       struct gt_user_variant *variant, struct gt_error *error) {
    if (variant->grid[0])
        return 0;
    gt_names names = {0};
    for (int axis = 0; axis < 3; axis++)
        GT_PUSH(&names, (struct gt_name){gt_block_axes[axis], needs->workgroup[axis]});
    name_constants(module, &names);
    int status = gt_user_size_grid(variant, &names, error);
    GT_VEC_FREE(&names);
    return status;
}

static char *list_members(const struct gt_spirv_block *block) {
    char *list = gt_strdup("");
    for (uint32_t i = 0; i < block->scalar_count; i++) {
        const struct gt_spirv_scalar *scalar = &block->scalars[i];
        gt_append(&list, "%s%s%s%s", i ? ", " : ": ", gt_number_traits[scalar->type].name,
                  scalar->name ? " " : "", scalar->name ? scalar->name : "");
    }
    return list;
}

static bool have_sizes_of(const struct scalars *scalars, const struct gt_spirv_block *block) {
    bool fit = block->scalar_count && block->scalar_count <= scalars->count - scalars->used_count;
    for (uint32_t i = 0; fit && i < block->scalar_count; i++)
        fit = scalars->items[scalars->used_count + i].size_bytes ==
              gt_number_traits[block->scalars[i].type].size_bytes;
    return fit;
}

// An integer's bits may be meant as a float's, so a difference in type is only a warning.
static void place_by_members(struct gt_job *job, struct scalars *scalars,
                             const struct gt_spirv_block *block, uint8_t *bytes) {
    for (uint32_t i = 0; i < block->scalar_count; i++) {
        const struct gt_spirv_scalar *member = &block->scalars[i];
        const struct gt_argument *given = &scalars->items[scalars->used_count++];
        memcpy(bytes + member->offset, &given->bits, given->size_bytes);
        if (given->is_float == gt_number_is_integer(member->type) && given->bits)
            gt_job_warn(job, "scalar %u is given as %s, and the shader reads it as %s%s%s",
                        scalars->used_count, given->is_float ? "a float" : "an integer",
                        gt_number_traits[member->type].name, member->name ? " " : "",
                        member->name ? member->name : "");
    }
}

static int make_uniform_buffer(struct gt_job *job, struct scalars *scalars,
                               const struct gt_spirv_block *block, uint32_t binding,
                               const struct gt_buffer **buffer, struct gt_error *error) {
    if (!have_sizes_of(scalars, block) || block->size_bytes > MAX_UNIFORM_BYTES)
        return gt_fail(error, EINVAL,
                       "binding %u is a uniform buffer of %llu bytes; give it with --arg, as an "
                       "input%s%s",
                       binding, (unsigned long long)block->size_bytes,
                       block->scalar_count ? " or as its scalars" : "",
                       (char *)gt_job_keep(job, list_members(block)));
    uint8_t *bytes = gt_job_keep(job, gt_alloc(block->size_bytes, 1));
    place_by_members(job, scalars, block, bytes);
    struct gt_buffer *made = NULL;
    int status = gt_buffer_create(job->device, block->size_bytes, GT_ONE_COPY, bytes, &made, error);
    *buffer = made;
    return status;
}

// Scalars that match the members one for one go where those lie. Any others are packed in order,
// each aligned to its size, so a member may be given in parts.
static int place_push_constants(struct gt_job *job, struct scalars *scalars,
                                const struct gt_spirv_block *block, uint8_t *bytes,
                                uint32_t *size_bytes, struct gt_error *error) {
    if (block->size_bytes > MAX_BLOCK_BYTES)
        return gt_fail(error, EINVAL, "its push constants take more than %d bytes",
                       MAX_BLOCK_BYTES);
    uint32_t given_count = scalars->count - scalars->used_count;
    if (given_count == block->scalar_count && have_sizes_of(scalars, block)) {
        place_by_members(job, scalars, block, bytes);
        *size_bytes = block->size_bytes;
    }
    for (uint32_t i = scalars->used_count; i < scalars->count; i++)
        memcpy(bytes + gt_push_offset(size_bytes, scalars->items[i].size_bytes),
               &scalars->items[i].bits, scalars->items[i].size_bytes);
    if (*size_bytes > MAX_BLOCK_BYTES)
        return gt_fail(error, EINVAL, "the scalars take more than %d bytes", MAX_BLOCK_BYTES);
    if (block->is_present && *size_bytes <= block->last_member_offset)
        return gt_fail(error, EINVAL,
                       "it has more push constants than the %u given; give each with --arg "
                       "TYPE=VALUE%s",
                       given_count, (char *)gt_job_keep(job, list_members(block)));
    *size_bytes = (GT_MAX(*size_bytes, block->size_bytes) + 3) / 4 * 4;
    return 0;
}

// Where there are too few buffers for all the bindings, the uniform ones are made from scalars.
static int bind_buffers(struct gt_job *job, const struct gt_spirv_needs *needs,
                        const struct gt_buffer *const *given, uint32_t given_count,
                        struct scalars *scalars, struct gt_dispatch *dispatch,
                        struct gt_error *error) {
    bool makes_uniforms = given_count < needs->binding_count;
    for (uint32_t binding = 0, used = 0; binding < needs->binding_count || used < given_count;
         binding++) {
        if (binding == GT_SPIRV_MAX_BINDINGS)
            return gt_fail(error, EINVAL, "a shader takes at most %u buffers", binding);
        const struct gt_spirv_block *uniform = &needs->uniforms[binding];
        const struct gt_buffer *buffer = NULL;
        if (uniform->is_present && makes_uniforms) {
            if (make_uniform_buffer(job, scalars, uniform, binding, &buffer, error) || !buffer)
                return -EINVAL;
        } else if (used == given_count) {
            return gt_fail(error, EINVAL,
                           "it uses binding %u, so it needs a buffer from --arg for each binding "
                           "up to that, and has %u",
                           needs->binding_count - 1, given_count);
        } else {
            buffer = given[used++];
        }
        if (buffer->size_bytes < uniform->size_bytes)
            return gt_fail(error, EINVAL,
                           "binding %u is a uniform buffer of %llu bytes, and its --arg has %zu",
                           binding, (unsigned long long)uniform->size_bytes, buffer->size_bytes);
        dispatch->arguments[dispatch->argument_count++] = gt_buffer_argument(buffer);
    }
    return 0;
}

int gt_spirv_bind_arguments(struct gt_job *job, const struct gt_spirv_needs *needs,
                            struct gt_dispatch *dispatch, struct gt_kernel_code *code,
                            struct gt_error *error) {
    const struct gt_buffer *buffers[GT_MAX_ARGUMENTS];
    uint32_t buffer_count = 0;
    struct scalars scalars = {0};
    for (uint32_t i = 0; i < dispatch->argument_count; i++)
        if (dispatch->arguments[i].buffer)
            buffers[buffer_count++] = dispatch->arguments[i].buffer;
        else
            scalars.items[scalars.count++] = dispatch->arguments[i];
    dispatch->argument_count = 0;
    uint64_t push[GT_MAX_ARGUMENTS] = {0};
    if (bind_buffers(job, needs, buffers, buffer_count, &scalars, dispatch, error) ||
        place_push_constants(job, &scalars, &needs->push, (uint8_t *)push, &code->push_bytes,
                             error))
        return -EINVAL;
    code->buffer_count = dispatch->argument_count;
    for (uint32_t binding = 0; binding < needs->binding_count; binding++)
        code->uniform_mask |= (uint32_t)needs->uniforms[binding].is_present << binding;
    for (uint32_t i = 0; i * sizeof *push < code->push_bytes; i++)
        dispatch->arguments[dispatch->argument_count++] =
            (struct gt_argument){.bits = push[i], .size_bytes = sizeof *push};
    return 0;
}
