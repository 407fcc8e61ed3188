// `bench kernel`: the user's own CUDA, GLSL, SPIR-V or Metal, as the command line describes it.
#pragma once

#include "tool/bench/job.h"
#include "tool/bench/workloads/formula.h"

enum gt_language { GT_LANGUAGE_CUDA, GT_LANGUAGE_GLSL, GT_LANGUAGE_SPIRV, GT_LANGUAGE_METAL };
enum gt_role { GT_ROLE_SCALAR, GT_ROLE_IN, GT_ROLE_OUT, GT_ROLE_IN_OUT };

// "TYPE=VALUE", "in|out|inout:TYPE:COUNT[:FILL]" or "in|out|inout[:TYPE]:@FILE".
struct gt_user_argument {
    enum gt_role role;
    enum gt_number_type type; // GT_NUMBER_TYPE_COUNT where it is left to the file
    uint64_t bits, count;     // likewise, a count of 0
    double low, high;         // of a random fill; equal for a constant one
    const char *path; // of elements to fill it with instead, or to expect of an output; or NULL
    const void *data; // once it has been read or drawn
};

enum gt_list_kind { GT_LIST_MACRO, GT_LIST_CONSTANT, GT_LIST_BLOCK, GT_LIST_SIZE };

// "NAME=VALUE[,VALUE]...". Only the kernel knows a constant's type, so values stay text.
struct gt_user_list {
    enum gt_list_kind kind;
    const char *name;
    GT_VEC(const char *) values;
    bool is_common; // to all variants
    bool is_taken;  // a constant, by some kernel
};

// A compiler's output, which variants share where they differ only in their launch or constants.
struct gt_user_code {
    const char *data, *symbol; // the job keeps them; NULL until compiled
    size_t size_bytes;
    int64_t spill_instructions;
};

// One combination of the lists in "NAME [file=F] [entry=E] [grid=G] [block=B] [shared=SIZE]
// [constant=ID=VALUE]... [define=MACRO=VALUE]... [-DMACRO[=VALUE]]...".
struct gt_user_variant {
    const char *family; // NAME
    const char *name;   // with the values that set it apart
    const char *path, *entry;
    bool is_swept; // one of several combinations
    enum gt_language language;
    const char *grid_formula, *block_formula; // NULL where not given
    gt_names names;                           // that the command gives them
    uint32_t grid[3], block[3]; // zeros where not given, or where they need a shader's own names
    uint64_t shared_bytes;
    GT_VEC(const char *) compiler_options;
    GT_VEC(struct gt_user_setting {
        struct gt_user_list *list;
        const char *value;
    })
    settings;
    struct gt_user_code *code; // once the job is being set up
};

// At one size. Fill it in this order: lists, the size, arguments and variants.
struct gt_user_benchmark {
    const char *path, *grid; // unless a variant has its own
    GT_VEC(struct gt_user_list *) lists;
    gt_names sizes;
    const struct gt_user_list *swept_size; // the one that has several values, or NULL
    struct gt_job_size size;               // its value here
    struct gt_user_argument arguments[GT_MAX_ARGUMENTS];
    uint32_t argument_count;
    GT_VEC(struct gt_user_variant) variants;
    double flops, bytes, tolerance; // NAN where not given
    enum gt_arithmetic arithmetic;
    GT_VEC(char *) texts; // that the fields above point into
};

// What a formula calls the block's sizes.
extern const char *const gt_block_axes[3];

// A copy that lasts as long as the benchmark.
char *gt_user_copy(struct gt_user_benchmark *user, const char *text);

// A number as strtod reads it, whole and finite.
bool gt_user_parse_number(const char *text, double *value);

// A value of that type, in the low bytes of `bits`.
int gt_user_parse_value(const char *text, enum gt_number_type type, uint64_t *bits,
                        struct gt_error *error);

// "true", "false", "1" or "0".
bool gt_user_parse_bool(const char *text, uint64_t *bits);

// For every variant that is added after it.
int gt_user_add_list(struct gt_user_benchmark *user, enum gt_list_kind kind, const char *text,
                     struct gt_error *error);

// Gives each size its value: for the swept one, that at `index`.
int gt_user_choose_size(struct gt_user_benchmark *user, size_t index, struct gt_error *error);

int gt_user_add_argument(struct gt_user_benchmark *user, const char *text, struct gt_error *error);
int gt_user_add_variant(struct gt_user_benchmark *user, const char *text, struct gt_error *error);

// Each works out a formula of the variant, with `defaults` for the names that the command does not
// give. `defaults` may be NULL. They fail with -ENOENT where a name is in neither.
int gt_user_size_block(struct gt_user_variant *variant, const gt_names *defaults,
                       struct gt_error *error);
int gt_user_size_grid(struct gt_user_variant *variant, const gt_names *defaults,
                      struct gt_error *error);

// A variant named after its file.
int gt_user_add_file(struct gt_user_benchmark *user, const char *path, struct gt_error *error);

// Checks the whole, and gives the back end that it needs.
int gt_user_check(const struct gt_user_benchmark *user, enum gt_backend *backend,
                  struct gt_error *error);

int gt_user_set_up(struct gt_job *job, struct gt_user_benchmark *user, struct gt_error *error);
void gt_user_free(struct gt_user_benchmark *user);

// Each sets `argument->data`, which the job keeps. A file also gives what was left to it.
int gt_user_read_data(struct gt_job *job, struct gt_user_argument *argument,
                      struct gt_error *error);
void gt_user_draw_data(struct gt_job *job, struct gt_user_argument *argument);

// Each back end's part: makes the kernel of the variant's one dispatch, whose arguments are set.
int gt_user_build_cuda(struct gt_job *job, const struct gt_user_variant *source,
                       struct gt_variant *variant, struct gt_error *error);
int gt_user_build_vulkan(struct gt_job *job, const struct gt_user_variant *source,
                         struct gt_variant *variant, struct gt_error *error);
int gt_user_build_metal(struct gt_job *job, const struct gt_user_variant *source,
                        struct gt_variant *variant, struct gt_error *error);

// The value that the variant gives a kernel's constant, or NULL. `name` may be NULL.
const char *gt_user_take_constant(const struct gt_user_variant *variant, uint32_t id,
                                  const char *name);

// Fails with the first error among a compiler's messages. Outside a sweep it shows them on stderr.
int gt_user_fail_to_compile(const struct gt_user_variant *variant, char *log,
                            struct gt_error *error);
