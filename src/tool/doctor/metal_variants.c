// A second Metal workload, for the hooks that only a program with specialised kernels meets.
#include "tool/doctor/api.h"

#ifdef GT_HAVE_METAL
#include "tool/devices/metal/mtl.h"
#include "tool/model/build.h"

#include <string.h>

enum { VARIANT_COUNT = 2, SHARED_BYTES = 64 };
enum { TYPE_UINT = 33, CONCURRENT_DISPATCH = 32 }; // an MTLDataType, an MTLIndirectCommandType

extern const unsigned char gt_doctor_metal_source[];

static id new_object(struct gt_mtl *mtl, const char *class_name) {
    return gt_mtl_own(mtl, GT_SEND(objc_getClass(class_name), NEW, 0));
}

static int specialise(struct gt_mtl *mtl, uint32_t amount, id *pipeline, struct gt_error *error) {
    id values = new_object(mtl, "MTLFunctionConstantValues"), cause = NULL;
    GT_SEND(values, SET_CONSTANT, GT_ARG(&amount), TYPE_UINT, 0);
    id function = gt_mtl_own(mtl, GT_SEND(mtl->library, NEW_FUNCTION_SPECIALIZED,
                                          GT_ARG(gt_objc_string("doctor_variant")), GT_ARG(values),
                                          GT_ARG(&cause)));
    *pipeline =
        function ? gt_mtl_own(mtl, GT_SEND(mtl->device, PIPELINE, GT_ARG(function), GT_ARG(&cause)))
                 : NULL;
    return *pipeline ? 0 : gt_mtl_fail(error, "specialise a kernel", cause);
}

// Shows the probe their classes. It is never run, since a virtual machine's GPU may hang on one.
static void make_indirect_command(struct gt_mtl *mtl) {
    id how = new_object(mtl, "MTLIndirectCommandBufferDescriptor");
    GT_SEND(how, SET_COMMAND_TYPES, CONCURRENT_DISPATCH);
    id commands = gt_mtl_own(
        mtl, GT_SEND(mtl->device, NEW_INDIRECT, GT_ARG(how), 1, GT_METAL_STORAGE_SHARED));
    GT_SEND(commands, COMMAND_AT, 0);
}

static int run_variants(struct gt_mtl *mtl, struct gt_error *error) {
    struct gt_mtl_memory counter;
    id pipelines[VARIANT_COUNT];
    int status = gt_mtl_memory(mtl, sizeof(uint32_t), &counter, error);
    for (uint32_t i = 0; !status && i < VARIANT_COUNT; i++)
        status = specialise(mtl, i + 1, &pipelines[i], error);
    if (status)
        return status;
    make_indirect_command(mtl);
    gt_mtl_begin(mtl, "variants");
    gt_mtl_bind(mtl, 0, &counter);
    for (int i = 0; i < VARIANT_COUNT; i++) {
        GT_SEND(mtl->encoder, SET_SHARED_BYTES, SHARED_BYTES, 0);
        gt_mtl_dispatch(mtl, pipelines[i], 1, 1);
    }
    gt_mtl_commit(mtl);
    return gt_mtl_sync(mtl, error);
}

static int work(struct gt_error *error) {
    struct gt_mtl mtl;
    void *pool = gt_objc_pool_begin();
    int status = gt_mtl_open(&mtl, error);
    if (!status)
        status = gt_mtl_compile(&mtl, (const char *)gt_doctor_metal_source, error);
    if (!status)
        status = run_variants(&mtl, error);
    gt_objc_pool_end(pool);
    gt_mtl_close(&mtl);
    return status;
}

static void check(struct gt_doctor *doctor, const struct gt_trace *trace) {
    const struct gt_process *process = trace->processes.items[0];
    int variant_count = 0, sized_count = 0;
    gt_str last_name = 0;
    GT_EACH (one, &process->works) {
        const struct gt_work_site *site = gt_site_of_work(process, one);
        if (site->kind != GT_WORK_KERNEL)
            continue;
        variant_count += gt_name_of_site(process, site) != last_name;
        last_name = gt_name_of_site(process, site);
        sized_count += site->dynamic_shared_bytes == SHARED_BYTES;
    }
    const char *unhooked = NULL; // of the methods that the counts can do without
    GT_EACH (note, &trace->notes)
        if (note->kind == GT_NOTE_INFO && strstr(gt_text_of(trace, note->text), "left alone"))
            unhooked = gt_text_of(trace, note->text);
    bool is_whole = variant_count == VARIANT_COUNT && sized_count == VARIANT_COUNT && !unhooked;
    gt_doctor_add_check(doctor, "variants", is_whole ? GT_HEALTH_OK : GT_HEALTH_LIMITED,
                        unhooked ? unhooked : GT_DOCTOR_REPORT_FIX,
                        "%d of %d function-constant variants are told apart, and %d have their "
                        "threadgroup memory",
                        variant_count, VARIANT_COUNT, sized_count);
}

const struct gt_doctor_api gt_doctor_metal_variants = {
    .name = "metal-variants",
    .work = work,
    .check_more = check,
    .unseen_fix = GT_DOCTOR_REPORT_FIX,
};
#endif
