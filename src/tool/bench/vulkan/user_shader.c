// A user's GLSL or SPIR-V, made into a pipeline that fits its arguments.
#include "shared/base/unknown.h"
#include "tool/base/file.h"
#include "tool/bench/spirv/arguments.h"
#include "tool/bench/spirv/redirect.h"
#include "tool/bench/vulkan/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; // NOLINT(readability-redundant-declaration): macOS declares it nowhere

enum { MAX_SHADER_BYTES = 64 << 20, STATUS_NOT_FOUND = 127 };

struct file_contents {
    char *data; // followed by a NUL
    size_t size;
};

// The newest SPIR-V 1.x that each Vulkan 1.x takes.
static uint32_t newest_spirv(const struct gt_bench_device *device) {
    return (uint32_t[]){0, 3, 5, 6}[GT_MIN(device->vulkan_minor_version, 3)];
}

static struct file_contents contents_of(struct gt_job *job, FILE *file) {
    off_t end = lseek(fileno(file), 0, SEEK_END);
    size_t size = GT_MIN(GT_MAX(end, 0), MAX_SHADER_BYTES);
    char *data = gt_job_keep(job, gt_alloc(size + 1, 1));
    ssize_t got = pread(fileno(file), data, size, 0);
    return (struct file_contents){data, GT_MAX(got, 0)};
}

// Returns its exit status, with its stdout and stderr in `outputs`; STATUS_NOT_FOUND where it
// cannot start.
static int run_tool(struct gt_job *job, const char *const *words, struct file_contents outputs[2]) {
    FILE *files[] = {tmpfile(), tmpfile()};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (int i = 0; i < 2; i++)
        if (files[i])
            posix_spawn_file_actions_adddup2(&actions, fileno(files[i]), STDOUT_FILENO + i);
    pid_t child;
    int status = 0;
    bool has_run =
        files[0] && files[1] &&
        posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0 &&
        waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < 2; i++)
        if (files[i]) {
            outputs[i] = contents_of(job, files[i]);
            fclose(files[i]);
        }
    if (!has_run)
        return STATUS_NOT_FOUND;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// So that a tool cannot take the path for an option.
static const char *as_operand(struct gt_job *job, const char *path) {
    return path[0] == '-' ? gt_job_keep(job, gt_format("./%s", path)) : path;
}

static int compile(struct gt_job *job, const struct gt_user_variant *variant,
                   struct file_contents *spirv, struct gt_error *error) {
    const char *compiler = getenv("GLSLC");
    const char *target = gt_job_keep(
        job, gt_format("--target-env=vulkan1.%u", GT_MIN(job->device->vulkan_minor_version, 3)));
    // -g keeps the names of constants and members.
    const char *fixed[] = {
        compiler ? compiler : "glslc", "-O", "-g", "-fshader-stage=compute", target, "-o", "-",
        as_operand(job, variant->path)};
    const char **words = gt_job_keep(
        job, gt_alloc(GT_COUNT_OF(fixed) + variant->compiler_options.count + 1, sizeof *words));
    memcpy(words, fixed, sizeof fixed);
    for (size_t i = 0; i < variant->compiler_options.count; i++)
        words[GT_COUNT_OF(fixed) + i] = variant->compiler_options.items[i];
    struct file_contents outputs[2] = {0};
    int status = run_tool(job, words, outputs);
    if (status == STATUS_NOT_FOUND)
        return gt_fail(error, ENOENT,
                       "%s could not be run; install glslc, set GLSLC to it, or pass a .spv file",
                       words[0]);
    *spirv = outputs[0];
    return status ? gt_user_fail_to_compile(variant, outputs[1].data, error) : 0;
}

// A driver trusts SPIR-V completely, so the validator runs first where it is installed.
static int validate(struct gt_job *job, const char *path, struct gt_error *error) {
    struct file_contents outputs[2] = {0};
    int status = run_tool(
        job, (const char *[]){"spirv-val", "--scalar-block-layout", as_operand(job, path), NULL},
        outputs);
    if (status == 0 || status == STATUS_NOT_FOUND)
        return 0;
    return gt_fail(error, EINVAL, "spirv-val says: %.*s", (int)strcspn(outputs[1].data, "\n"),
                   outputs[1].data);
}

// A driver need not check these limits, and may crash past them.
static int check_device(struct gt_bench_device *device, const struct gt_spirv *module,
                        const struct gt_spirv_needs *needs, struct gt_error *error) {
    const struct gt_vulkan_bench *vulkan = gt_vulkan_of(device);
    const VkPhysicalDeviceLimits *limits = &vulkan->vk.properties.limits;
    if (needs->minor_version > newest_spirv(device))
        return gt_fail(error, EINVAL, "it is SPIR-V 1.%u, and this device takes up to 1.%u",
                       needs->minor_version, newest_spirv(device));
    for (const uint32_t *at = module->words + GT_SPIRV_HEADER_WORDS;
         gt_spirv_opcode(at) == GT_OP_CAPABILITY; at += gt_spirv_length(at)) {
        const char *lack = gt_vulkan_lacks(&vulkan->vk, &vulkan->features, gt_spirv_operand(at, 1));
        if (lack)
            return gt_fail(error, EINVAL, "it needs %s, which this device lacks", lack);
    }
    if (needs->shared_bytes > limits->maxComputeSharedMemorySize)
        return gt_fail(error, EINVAL,
                       "it needs %llu bytes of shared memory, and this device has %u",
                       (unsigned long long)needs->shared_bytes, limits->maxComputeSharedMemorySize);
    for (uint32_t i = 0; i < needs->binding_count; i++)
        if (needs->uniforms[i].size_bytes > limits->maxUniformBufferRange)
            return gt_fail(error, EINVAL, "a uniform buffer on this device has at most %u bytes",
                           limits->maxUniformBufferRange);
    return 0;
}

// A block may leave out, as 1, an axis that the shader has a size of its own for.
static int take_workgroup(const struct gt_spirv *module, const struct gt_spirv_needs *needs,
                          uint32_t block[3], struct gt_error *error) {
    const uint32_t *size = needs->workgroup;
    bool has_constant = false, fits = true;
    for (int axis = 0; axis < 3; axis++)
        has_constant |= gt_spirv_size_constant(module, axis) != GT_UNKNOWN;
    for (int axis = 0; block[0] && axis < 3; axis++)
        fits &= block[axis] == size[axis] || !size[axis] || (block[axis] == 1 && has_constant);
    memcpy(block, size, sizeof needs->workgroup);
    return fits ? 0
                : gt_fail(error, EINVAL,
                          "it fixes another workgroup size, %ux%ux%u; drop the block size, or "
                          "declare local_size_x_id and its kind",
                          size[0], size[1], size[2]);
}

static int add_redirected_call(struct gt_job *job, const struct gt_spirv *module,
                               struct gt_kernel_code code, struct gt_variant *variant,
                               struct gt_error *error) {
    variant->redirected_call = variant->call;
    struct gt_dispatch *dispatch = variant->redirected_call.dispatches;
    const struct gt_buffer *buffers[GT_SPIRV_MAX_BINDINGS] = {0};
    for (uint32_t i = 0; i < code.buffer_count; i++)
        buffers[i] = dispatch->arguments[i].buffer;
    uint32_t *words = gt_spirv_redirect(module, buffers, &code.image_bytes);
    code.image = words;
    dispatch->binds_guards = true;
    int status = gt_kernel_create(job->device, &code, &dispatch->kernel, error);
    free(words);
    return status;
}

static int build(struct gt_job *job, const struct gt_user_variant *source, struct gt_spirv *module,
                 struct gt_kernel_code code, struct gt_variant *variant, struct gt_error *error) {
    struct gt_bench_device *device = job->device;
    struct gt_dispatch *dispatch = variant->call.dispatches;
    struct gt_spirv_needs needs;
    struct gt_user_variant sized = *source;
    bool fits = !gt_spirv_set_constants(module, &sized, error) &&
                !gt_spirv_read_needs(module, &needs, error) &&
                !gt_spirv_size_grid(module, &needs, &sized, error);
    memcpy(dispatch->grid, sized.grid, sizeof dispatch->grid);
    memcpy(dispatch->block, sized.block, sizeof dispatch->block);
    if (!fits || check_device(device, module, &needs, error) ||
        gt_spirv_bind_arguments(job, &needs, dispatch, &code, error) ||
        take_workgroup(module, &needs, dispatch->block, error))
        return gt_fail(error, EINVAL, "cannot use %s: %s", source->path, error->message);
    code.image = module->words;
    int status = device->functions->check_dispatch(device, dispatch, error);
    if (!status)
        status = gt_kernel_create(device, &code, &dispatch->kernel, error);
    return status || job->options.is_plain ? status
                                           : add_redirected_call(job, module, code, variant, error);
}

static int load(struct gt_job *job, const struct gt_user_variant *source, struct gt_error *error) {
    struct file_contents spirv;
    int status = gt_file_read(source->path, MAX_SHADER_BYTES, &spirv.data, &spirv.size, error);
    if (status)
        return status;
    gt_job_keep(job, spirv.data);
    if (source->language == GT_LANGUAGE_GLSL)
        status = compile(job, source, &spirv, error);
    else if (validate(job, source->path, error))
        status = gt_fail(error, EINVAL, "cannot use %s: %s", source->path, error->message);
    if (!status)
        *source->code = (struct gt_user_code){.data = spirv.data, .size_bytes = spirv.size};
    return status;
}

int gt_user_build_vulkan(struct gt_job *job, const struct gt_user_variant *source,
                         struct gt_variant *variant, struct gt_error *error) {
    int status = source->code->data ? 0 : load(job, source, error);
    if (status)
        return status;
    struct gt_kernel_code code = {.name = source->name,
                                  .image_bytes = source->code->size_bytes,
                                  .entry = source->entry ? source->entry : "main"};
    struct gt_spirv module;
    if (gt_spirv_open(&module, source->code->data, code.image_bytes, code.entry, error))
        status = gt_fail(error, EINVAL, "cannot use %s: %s", source->path, error->message);
    else
        status = build(job, source, &module, code, variant, error);
    gt_spirv_close(&module);
    return status;
}
