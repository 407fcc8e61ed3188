// Timing only some steps must tell the same story as timing them all.
#include "simulation.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { KERNEL_NS = 1000000 };

static void assert_near(const char *what, double found, double expected, double tolerance) {
    if (!(fabs(found - expected) <= tolerance))
        fail_msg("%s: %.0f, not %.0f", what, found, expected);
}

// Each format takes its step's script three times: untimed, timed, untimed.
static const char *const schedules[] = {"-(%s)8+(%s)1-(%s)7|", "-(%s)8+(%s)2-(%s)6|",
                                        "-((%s)2+%s-%s)4|"};

static void compare_with_full_timing(const char *step, int64_t think_ns, bool is_paced) {
    struct pace pace = {.kernel_ns = KERNEL_NS, .think_ns = think_ns};
    char script[256];
    snprintf(script, sizeof script, "(%s)16|", step);
    struct gt_report *full = report_of(script, pace);
    const struct gt_verdict *expected = &full->main->verdict;
    double tolerance_ns = (double)expected->wall_ns / 50;
    for (size_t i = 0; i < GT_COUNT_OF(schedules); i++) {
        snprintf(script, sizeof script, schedules[i], step, step, step);
        struct gt_report *part = report_of(script, pace);
        const struct gt_process_report *found = part->main;
        assert_int_equal(found->verdict.bound, expected->bound);
        assert_int_equal(found->run.verdict.bound, expected->bound);
        for (int each = 0; each < GT_PART_COUNT; each++)
            assert_near(script, (double)found->verdict.parts_ns[each],
                        (double)expected->parts_ns[each], tolerance_ns);
        // Where waits set the pace, the untimed steps show it too, those beside a capture included.
        for (size_t at = 2; is_paced && at + 1 < found->steps.count; at++)
            assert_near(script, (double)found->steps.items[at].wall_ns, (double)expected->wall_ns,
                        tolerance_ns);
        assert_true(found->run.other_ns >= 0);
        free_report(part);
    }
    free_report(full);
}

static void at_each_pace(const char *step, bool is_paced) {
    static const int64_t thinks_ns[] = {10000, 1000000, 2700000, 3600000, 5500000, 20000000};
    for (size_t i = 0; i < GT_COUNT_OF(thinks_ns); i++)
        compare_with_full_timing(step, thinks_ns[i], is_paced);
}

static void a_loop_that_is_a_step_ahead(void **state) {
    (void)state;
    at_each_pace(".abc<", true);
    at_each_pace(".{abc}<", true);
    at_each_pace("^.abc=<", true);
    at_each_pace("a.bc<", false);
}

static void a_loop_that_never_waits(void **state) {
    (void)state;
    at_each_pace("^.abc", false);
}

static void a_loop_that_waits_for_each_step(void **state) {
    (void)state;
    at_each_pace(".abc|", true);
    at_each_pace(".abc!", true);
}

static void assert_timed_step_is_all_work(const char *script, int kernel_count) {
    struct gt_report *report = report_of(script, (struct pace){.kernel_ns = KERNEL_NS});
    assert_int_equal(report->main->verdict.bound, GT_BOUND_GPU);
    assert_near(script, (double)report->main->verdict.wall_ns, kernel_count * KERNEL_NS,
                KERNEL_NS / 20.0);
    free_report(report);
}

static void a_step_that_waits_for_several(void **state) {
    (void)state;
    assert_timed_step_is_all_work("-((^abc)3^abc|)2(^abc)3+^abc|-((^abc)3^abc|)2", 3);
}

static void a_step_behind_a_longer_one(void **state) {
    (void)state;
    assert_timed_step_is_all_work("-(^abc<)4^(xy)20<+^abc<-(^abc<)8|", 3);
}

// As after `capture --when-slow`: of 100 steps 10 are timed, and one of those holds the only stall.
static void a_timed_stall_does_not_stand_for_the_untimed_steps(void **state) {
    (void)state;
    struct pace pace = {.kernel_ns = 100000, .think_ns = 20000000};
    struct gt_report *whole = report_of("(^abc|)55^.abc|(^abc|)44", pace);
    struct gt_report *part = report_of("-(^abc|)50+(^abc|)5^.abc|(^abc|)4-(^abc|)40", pace);
    const struct gt_verdict *expected = &whole->main->run.verdict,
                            *found = &part->main->run.verdict;
    assert_true(part->main->run.is_scaled);
    assert_near("the run", (double)found->wall_ns, (double)expected->wall_ns, 2e6);
    assert_int_equal(found->bound, expected->bound);
    free_report(whole);
    free_report(part);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_is_a_step_ahead),
        cmocka_unit_test(a_loop_that_never_waits),
        cmocka_unit_test(a_loop_that_waits_for_each_step),
        cmocka_unit_test(a_step_that_waits_for_several),
        cmocka_unit_test(a_step_behind_a_longer_one),
        cmocka_unit_test(a_timed_stall_does_not_stand_for_the_untimed_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
