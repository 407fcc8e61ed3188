#include "tool/model/build.h"
#include "tool/model/markers.h"
#include "unit.h"

static void add_range(struct gt_trace *trace, int64_t start_ns, int64_t end_ns, uint32_t thread,
                      const char *name) {
    gt_process_add_range(trace->processes.items[0],
                         (struct gt_range){.start_ns = start_ns,
                                           .duration_ns = end_ns - start_ns,
                                           .thread = thread,
                                           .name = gt_trace_text(trace, name)});
}

TEST(the_outermost_matches_of_each_thread_become_marks) {
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process = gt_trace_add_process(trace);
    for (int tid = 1; tid <= 2; tid++)
        GT_PUSH(&process->threads, (struct gt_thread){.tid = tid});
    add_range(trace, 10, 20, 0, "prefill 1");
    add_range(trace, 12, 20, 0, "decode 2");
    add_range(trace, 14, 16, 1, "decode 3");
    add_range(trace, 20, 30, 0, "decode 4");
    gt_process_finish(process);

    assert_int_equal(gt_steps_mark(trace, "prefill|dec*e"), 3);
    const struct gt_mark *marks = process->marks.items;
    assert_string_equal(gt_text_of(trace, marks[0].name), "prefill");
    assert_string_equal(gt_text_of(trace, marks[1].name), "decode");
    assert_true(marks[1].start_ns == 14 && marks[2].start_ns == 20 && marks[2].end_ns == 30);

    assert_int_equal(gt_steps_mark(trace, "absent*"), 0);
    assert_int_equal(process->marks.count, 3);
    assert_int_equal(gt_steps_mark(trace, "decode"), 3);
    assert_int_equal(process->marks.items[0].name, 0);
    gt_trace_free(trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_outermost_matches_of_each_thread_become_marks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
