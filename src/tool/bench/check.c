// Runs a variant once over poisoned outputs, and judges what it wrote.
#include "tool/bench/job.h"

#include "tool/base/units.h"
#include "tool/bench/guards.h"

#include <math.h>
#include <string.h>

// All bits set is NaN in every float type. Any bit pattern is a valid integer, so integer outputs
// are checked with both poisons.
enum { POISON = 0xff, OTHER_POISON = 0x5a };

static int reset(struct gt_bench_device *device, const struct gt_variant *variant, uint32_t index,
                 int poison, struct gt_error *error) {
    const struct gt_checked_buffer *checked = &variant->checked[index];
    struct gt_buffer whole = gt_buffer_with_guards(checked->buffer);
    uint8_t *bytes = gt_alloc(whole.size_bytes, 1),
            *contents = bytes + checked->buffer->guard_before_bytes;
    if (checked->initial)
        memcpy(contents, checked->initial, checked->buffer->size_bytes);
    else
        memset(contents, poison, checked->buffer->size_bytes);
    gt_guards_fill(variant, index, bytes);
    int status = device->functions->upload(device, &whole, bytes, error);
    free(bytes);
    return status;
}

static int run_over(struct gt_job *job, struct gt_variant *variant,
                    const struct gt_bench_call *call, int poison, struct gt_error *error) {
    int status = 0;
    for (uint32_t i = 0; !status && i < variant->checked_count; i++)
        status = reset(job->device, variant, i, poison, error);
    struct gt_batch batch = {.call = call, .calls = 1};
    while (!gt_variant_has_timing(job, variant, batch.timing))
        batch.timing++;
    if (!status)
        status = gt_batch_run_once(job->device, batch, &variant->first_ns, error);
    return status || !call->copy_output
               ? status
               : call->copy_output(call->context, job->device->stream, error);
}

// An integer's poison is a number like any other, so it counts only where another was expected.
static bool has_poison_left(const struct gt_checked_buffer *checked, const void *output) {
    const struct gt_expected *expected = checked->expected;
    union {
        uint8_t u8[sizeof(uint64_t)];
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } element;
    memset(&element, POISON, sizeof element);
    double poison = gt_number_load(expected->type, &element, 0);
    for (size_t i = 0; !checked->initial && i < expected->count; i++)
        if (gt_number_load(expected->type, output, i) == poison && expected->values[i] != poison)
            return true;
    return false;
}

static void judge(struct gt_variant *variant, const struct gt_checked_buffer *checked,
                  const void *output) {
    const struct gt_expected *expected = checked->expected;
    double tolerance =
        isnan(variant->tolerance) ? gt_number_traits[expected->type].tolerance : variant->tolerance;
    struct gt_mismatch mismatch = gt_numbers_compare(expected, output, tolerance);
    variant->worst_error = fmax(variant->worst_error, mismatch.worst_error);
    variant->status = GT_VARIANT_OK;
    if (mismatch.wrong_count == 0)
        return;
    size_t first = mismatch.first_index;
    struct gt_shown wrong = gt_show_count((int64_t)mismatch.wrong_count),
                    all = gt_show_count((int64_t)expected->count);
    if (mismatch.nan_count == mismatch.wrong_count)
        gt_variant_drop(variant, GT_VARIANT_WRONG,
                        "%s of %s elements are NaN or were never written, first %s[%zu]",
                        wrong.text, all.text, checked->name, first);
    else
        gt_variant_drop(variant, GT_VARIANT_WRONG,
                        "%s of %s elements are off by more than %g, first %s[%zu] = %.9g, not %.9g",
                        wrong.text, all.text, tolerance, checked->name, first,
                        gt_number_load(expected->type, output, first), expected->values[first]);
    if (!mismatch.nan_count && !has_poison_left(checked, output))
        variant->worst_error = mismatch.worst_error;
}

static void judge_or_adopt(struct gt_job *job, struct gt_variant *variant,
                           const struct gt_checked_buffer *checked, const void *output) {
    struct gt_expected *expected = checked->expected;
    if (!expected->values) {
        expected->values = gt_job_keep(job, gt_alloc(expected->count, sizeof *expected->values));
        gt_expected_adopt(expected, output);
    }
    judge(variant, checked, output);
}

static int check_over(struct gt_job *job, struct gt_variant *variant,
                      const struct gt_bench_call *call, int poison, struct gt_error *error) {
    int status = run_over(job, variant, call, poison, error);
    for (uint32_t i = 0; !status && gt_variant_is_live(variant) && i < variant->checked_count;
         i++) {
        const struct gt_checked_buffer *checked = &variant->checked[i];
        struct gt_buffer whole = gt_buffer_with_guards(checked->buffer);
        uint8_t *bytes = gt_alloc(whole.size_bytes, 1);
        status = job->device->functions->download(job->device, &whole, bytes, error);
        if (!status)
            gt_guards_judge(variant, i, bytes);
        if (!status && gt_variant_is_live(variant) && checked->expected && call == &variant->call)
            judge_or_adopt(job, variant, checked, bytes + checked->buffer->guard_before_bytes);
        free(bytes);
    }
    return status;
}

static bool has_poisoned_integers(const struct gt_variant *variant) {
    for (uint32_t i = 0; i < variant->checked_count; i++) {
        const struct gt_checked_buffer *checked = &variant->checked[i];
        if (checked->expected && !checked->initial && gt_number_is_integer(checked->expected->type))
            return true;
    }
    return false;
}

int gt_job_check_variant(struct gt_job *job, struct gt_variant *variant, struct gt_error *error) {
    for (uint32_t i = 0; i < variant->checked_count; i++)
        if (variant->checked[i].expected && !variant->checked[i].expected->values)
            variant->adopted_mask |= 1ULL << i;
    variant->is_reference = variant->adopted_mask != 0;
    // The redirected call comes first, as it cannot harm other memory.
    int status = variant->redirected_call.dispatch_count
                     ? check_over(job, variant, &variant->redirected_call, POISON, error)
                     : 0;
    if (!status && gt_variant_is_live(variant))
        status = check_over(job, variant, &variant->call, POISON, error);
    if (status || !gt_variant_is_live(variant) || !has_poisoned_integers(variant))
        return status;
    status = check_over(job, variant, &variant->call, OTHER_POISON, error);
    if (variant->status == GT_VARIANT_WRONG) {
        char *detail = gt_strdup(variant->reason);
        gt_variant_drop(variant, GT_VARIANT_WRONG,
                        "its output is partly unwritten, or changes between runs: %s", detail);
        free(detail);
    }
    return status;
}
