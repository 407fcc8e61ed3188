#include "tool/base/file.h"
#include "tool/read/native/callers.h"
#include "trace/reading.h"

#include <dlfcn.h>

enum { MAIN = 7, OTHER = 3 };

#define WAIT(tid, type, ...) SYNTHETIC(recording, tid, type, gt_rec_wait, __VA_ARGS__)
#define RANGE(tid, type, ...) SYNTHETIC(recording, tid, type, gt_rec_range, __VA_ARGS__)

TEST(a_wait_that_never_returned_is_unfinished) {
    struct synthetic *recording = synthetic_open(RAW_PATH);
    synthetic_header(recording)->flags = 0;
    WAIT(MAIN, GT_REC_WAIT_BEGIN, .time_ns = 10);
    WAIT(MAIN, GT_REC_WAIT, .time_ns = 10, .flags = GT_WAIT_SYNC, .duration_ns = 5);
    WAIT(MAIN, GT_REC_WAIT_BEGIN, .time_ns = 20);
    WAIT(MAIN, GT_REC_WAIT, .time_ns = 20, .flags = GT_WAIT_CANCELLED);
    WAIT(MAIN, GT_REC_WAIT, .time_ns = 30, .flags = GT_WAIT_POLLED);
    WAIT(OTHER, GT_REC_WAIT_BEGIN, .time_ns = 40, .flags = GT_WAIT_SYNC);
    CALL(MAIN, .time_ns = 100);
    struct gt_trace *trace = read_back(recording);
    const struct gt_process *process = only_process(trace);
    assert_int_equal(process->waits.count, 3);
    assert_int_equal(process->waits.items[0].flags, GT_WAIT_SYNC);
    assert_int_equal(process->waits.items[2].flags, GT_WAIT_SYNC | GT_WAIT_UNFINISHED);
    assert_int_equal(process->waits.items[2].duration_ns, 60);
    assert_int_equal(process->totals[GT_SYNCS], 1);
    assert_int_equal(process->totals[GT_WAIT_POINTS], 2);
    assert_true(process->was_cut_short);
    gt_trace_free(trace);
}

TEST(a_wait_whose_end_found_no_room_is_no_hang) {
    struct synthetic *recording = synthetic_open(RAW_PATH);
    synthetic_header(recording)->losses[GT_LOSS_RECORDS] = 1;
    WAIT(MAIN, GT_REC_WAIT_BEGIN, .time_ns = 10);
    struct gt_trace *trace = read_back(recording);
    assert_int_equal(only_process(trace)->waits.count, 0);
    gt_trace_free(trace);
}

TEST(ranges_nest_cross_threads_and_end_with_the_process) {
    struct synthetic *recording = synthetic_open(RAW_PATH);
    synthetic_header(recording)->end_ns = 1000;
    RANGE(MAIN, GT_REC_RANGE_END, .time_ns = 5);
    RANGE(MAIN, GT_REC_RANGE_BEGIN, .time_ns = 10);
    RANGE(MAIN, GT_REC_RANGE_BEGIN, .time_ns = 10);
    RANGE(MAIN, GT_REC_RANGE_BEGIN, .time_ns = 15, .id = 9);
    RANGE(MAIN, GT_REC_RANGE_END, .time_ns = 20);
    RANGE(OTHER, GT_REC_RANGE_END, .time_ns = 25);
    RANGE(OTHER, GT_REC_RANGE_END, .time_ns = 45, .id = 9);
    struct gt_trace *trace = read_back(recording);
    const struct gt_process *process = only_process(trace);
    assert_int_equal(process->ranges.count, 3);
    assert_int_equal(gt_range_of(process, &process->ranges.items[0]).duration_ns, 990);
    assert_int_equal(gt_range_of(process, &process->ranges.items[1]).duration_ns, 10);
    assert_int_equal(gt_range_of(process, &process->ranges.items[2]).duration_ns, 30);
    gt_trace_free(trace);
}

TEST(steps_and_captures_pair_across_threads) {
    struct synthetic *recording = synthetic_open(RAW_PATH);
    SYNTHETIC(recording, MAIN, GT_REC_CAPTURE, gt_rec_capture, 5, GT_CAPTURE_ON);
    SYNTHETIC(recording, MAIN, GT_REC_CAPTURE, gt_rec_capture, 6, GT_CAPTURE_ON);
    SYNTHETIC(recording, MAIN, GT_REC_STEP, gt_rec_step, 10, false, 0);
    SYNTHETIC(recording, MAIN, GT_REC_STEP, gt_rec_step, 20, false,
              synthetic_string(recording, "decode"));
    SYNTHETIC(recording, OTHER, GT_REC_STEP, gt_rec_step, 25, true, 0);
    SYNTHETIC(recording, OTHER, GT_REC_CAPTURE, gt_rec_capture, 30, 0);
    SYNTHETIC(recording, MAIN, GT_REC_CAPTURE, gt_rec_capture, 40,
              GT_CAPTURE_ON | GT_CAPTURE_SAMPLED);
    CALL(MAIN, .time_ns = 50);
    struct gt_trace *trace = read_back(recording);
    const struct gt_process *process = only_process(trace);
    assert_int_equal(process->marks.count, 2);
    assert_int_equal(process->marks.items[0].end_ns, GT_UNKNOWN);
    assert_int_equal(process->marks.items[1].end_ns, 25);
    assert_int_equal(process->marks.items[0].name, 0);
    assert_string_equal(gt_text_of(trace, process->marks.items[1].name), "decode");
    assert_int_equal(process->captures.count, 2);
    assert_int_equal(process->captures.items[0].end_ns, 30);
    assert_int_equal(process->captures.items[1].end_ns, 50);
    assert_true(process->captures.items[1].is_sampled);
    gt_trace_free(trace);
}

#define ASSERT_CALLER(expected, ...)                                                               \
    do {                                                                                           \
        const struct gt_native_frame frames[] = {__VA_ARGS__};                                     \
        char *caller = gt_caller_name(frames, GT_COUNT_OF(frames));                                \
        assert_string_equal(caller, expected);                                                     \
        free(caller);                                                                              \
    } while (0)

TEST(the_caller_is_the_nearest_meaningful_function) {
    ASSERT_CALLER("at::native::_local_scalar_dense_cuda", {"/x/libgputally.so.1", NULL, 1},
                  {"/x/libcudart.so.13", NULL, 2}, {"/x/libtorch.so", "libcudart_static_4f", 3},
                  {"/x/libtorch.so", NULL, 3}, {"/x/libtorch.so", "cudaStreamSynchronize", 4},
                  {"/x/libc10.so", "_ZN3c104cuda15memcpy_and_syncEPvPKvl", 5},
                  {"/x/libtorch.so", "_ZN2at6native24_local_scalar_dense_cudaERKNS_6TensorE", 6});
    ASSERT_CALLER("ggml_vk_wait_for_fence", {"/x/libvulkan.so.1", NULL, 1},
                  {"/x/libggml.so", "_ZNK2vk6Device13waitForFencesEj", 2},
                  {"/x/libggml.so", "_ZL22ggml_vk_wait_for_fenceP3ctx.part.0", 3});
    ASSERT_CALLER("libfoo.so+0x1234", {"/x/libfoo.so", NULL, 0x1234}, {"/x/libc.so.6", NULL, 1});
    ASSERT_CALLER("decode via libfoo.so+0x1234", {"/x/libfoo.so", NULL, 0x1234},
                  {"/x/libfoo.so", "decode", 9});
    ASSERT_CALLER("", {"/x/libcuda.so.1", "cuCtxSynchronize", 1});
}

__attribute__((noinline)) static void *own_return_address(void) {
    return __builtin_return_address(0);
}

TEST(frames_are_named_from_the_symbol_table) {
    void *address = own_return_address();
    Dl_info where;
    assert_true(dladdr(address, &where));
    struct synthetic *recording = synthetic_open(RAW_PATH);
    char *path = gt_own_path();
    uint64_t module = synthetic_string(recording, path);
    free(path);
    SYNTHETIC(recording, 0, GT_REC_FRAME, gt_rec_frame, 1, module,
              (uintptr_t)address - (uintptr_t)where.dli_fbase, 0);
    SYNTHETIC(recording, 0, GT_REC_FRAME, gt_rec_frame, 2, module, 0x7fffffff, 0);
    WAIT(MAIN, GT_REC_WAIT, .time_ns = 1, .stack = 1, 0);
    WAIT(MAIN, GT_REC_WAIT, .time_ns = 2, .stack = 2);
    struct gt_trace *trace = read_back(recording);
    const struct gt_wait *waits = only_process(trace)->waits.items;
    assert_string_equal(gt_text_of(trace, waits[0].caller), __func__);
    assert_string_equal(gt_text_of(trace, waits[1].caller), "test_trace_intervals+0x7fffffff");
    gt_trace_free(trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_that_never_returned_is_unfinished),
        cmocka_unit_test(a_wait_whose_end_found_no_room_is_no_hang),
        cmocka_unit_test(ranges_nest_cross_threads_and_end_with_the_process),
        cmocka_unit_test(steps_and_captures_pair_across_threads),
        cmocka_unit_test(the_caller_is_the_nearest_meaningful_function),
        cmocka_unit_test(frames_are_named_from_the_symbol_table),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
