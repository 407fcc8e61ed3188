#include "shared/base/hash.h"
#include "simulation.h"
#include "tool/analyse/totals.h"
#include "unit.h"

#include <string.h>

struct expected {
    const char *about, *script;
    size_t steps, steady;
    int64_t dispatches, wait_points;             // in the median step
    int64_t worst_dispatches, worst_wait_points; // 0 for the same as the median
};

// Each holds whether the run was timed or only counted.
static void check(const struct expected *cases, size_t count, enum gt_step_source source) {
    int failures = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const struct expected *want = &cases[i / 2];
        struct gt_report *report = report_of(want->script, (struct pace){.is_count_only = i % 2});
        const struct gt_step_summary *got = &report->main->summary;
        if (report->main->steps.source != source || got->count != want->steps ||
            got->steady_count != want->steady || got->median[GT_DISPATCHES] != want->dispatches ||
            got->median[GT_WAIT_POINTS] != want->wait_points ||
            got->worst[GT_DISPATCHES] != GT_MAX(want->dispatches, want->worst_dispatches) ||
            got->worst[GT_WAIT_POINTS] != GT_MAX(want->wait_points, want->worst_wait_points)) {
            print_error("%s%s: %zu steps from %s, %zu steady; median %d and %d, worst %d and %d\n",
                        want->about, i % 2 ? " (counted)" : "", got->count,
                        gt_step_source_name(report->main->steps.source), got->steady_count,
                        (int)got->median[GT_DISPATCHES], (int)got->median[GT_WAIT_POINTS],
                        (int)got->worst[GT_DISPATCHES], (int)got->worst[GT_WAIT_POINTS]);
            failures++;
        }
        free_report(report);
    }
    assert_int_equal(failures, 0);
}

TEST(the_shortest_run_of_rounds_that_repeats_is_a_step) {
    static const struct expected cases[] = {
        {"plain loop", "(abc|)10", 10, 10, 3, 1, 0, 0},
        {"two iterations", "(abc|)2", 2, 2, 3, 1, 0, 0},
        {"waits with no dispatch between", "|!(abc!|=|)10", 10, 10, 3, 3, 0, 0},
        {"graph replays", "({abcabc}|)10", 10, 10, 6, 1, 0, 0},
        {"sync in mid-token", "(abc|def|)10", 10, 10, 6, 2, 0, 0},
        {"halves of one kernel", "((a)17|(a)18|)10", 10, 10, 35, 2, 0, 0},
        {"halves that differ by their wait", "(aaa|aaa!)10", 10, 10, 6, 2, 0, 0},
        {"halves of like layers", "(e(abcd)8|(abcd)8h|)10", 10, 10, 66, 2, 0, 0},
        {"no round is unique", "(a|a|b|b|)10", 10, 10, 4, 4, 0, 0},
        {"wait inside each layer", "(e(ab|cd)16h|)10", 10, 10, 66, 17, 0, 0},
        {"the same with bare layers", "((ab|cd)16|)10", 10, 10, 64, 17, 0, 0},
        {"the same for three tokens", "(e(ab|cd)16h|)3", 3, 3, 66, 17, 0, 0},
        {"wait after each layer", "((abc|)16h|)10", 10, 10, 49, 17, 0, 0},
        {"the same for four tokens", "((abc|)16h|)4", 4, 4, 49, 17, 0, 0},
        {"eighty layers", "(e(abc|)80hi|)8", 8, 8, 243, 81, 0, 0},
        {"two waits in each layer", "(e(ab|cd|)16h|)10", 10, 10, 66, 33, 0, 0},
        {"wait in every other layer", "(e(abcdabcd|)8h|)10", 10, 10, 66, 9, 0, 0},
    };
    check(cases, GT_COUNT_OF(cases), GT_STEPS_ROUNDS);
}

// A ring's parts begin anywhere, so the reading must not depend on how many steps one holds.
TEST(two_layers_of_one_length_are_one_step_in_a_run_of_any_length) {
    for (size_t count = 10; count < 80; count++) {
        char *script = gt_format("(abcdefgxabcdefg|)%zu", count);
        check(&(struct expected){script, script, count, count, 15, 1, 0, 0}, 1, GT_STEPS_ROUNDS);
        free(script);
    }
}

TEST(a_run_that_ends_just_past_the_first_window_is_read_like_any_other) {
    for (size_t count = 27; count < 30; count++) {
        char *script = gt_format("(((ab)300c|)16h|)%zu", count);
        check(&(struct expected){script, script, count, count, 9617, 17, 0, 0}, 1, GT_STEPS_ROUNDS);
        free(script);
    }
}

// The dispatches and wait points of each step from the `first` on. `flags` are of earlier totals.
static char *describe_steps(const char *script, size_t first, uint64_t flags, bool are_waits_late) {
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process = simulate(trace, script, (struct pace){.is_count_only = true});
    GT_EACH (wait, &process->waits)
        wait->flags |= are_waits_late ? GT_WAIT_LATE : 0;
    if (flags) {
        process->earlier = gt_alloc(1, sizeof *process->earlier);
        process->earlier->run.flags = flags;
        GT_PUSH(&process->earlier->kinds, (struct gt_kind_total){0});
    }
    struct gt_steps steps;
    gt_steps_find(trace, process, NULL, &steps);
    char *text = gt_strdup("");
    for (size_t i = first; i < steps.count; i++) {
        int64_t counters[GT_COUNTER_COUNT];
        gt_step_count(process, &steps.items[i], counters);
        gt_append(&text, " %d/%d", (int)counters[GT_DISPATCHES], (int)counters[GT_WAIT_POINTS]);
    }
    gt_steps_free(&steps);
    gt_trace_free(trace);
    return text;
}

TEST(the_few_steps_that_a_ring_has_kept_are_not_taken_for_their_layers) {
    struct gt_trace *trace = gt_trace_new();
    struct pace pace = {.is_count_only = true};
    struct gt_process *dropped = simulate(trace, "((abc|)16h|)20", pace);
    struct gt_process *kept = simulate(trace, "((abc|)16h|)3", pace);
    dropped->earlier = gt_alloc(1, sizeof *dropped->earlier);
    kept->earlier = gt_alloc(1, sizeof *kept->earlier);
    struct gt_steps steps;
    gt_steps_find(trace, dropped, NULL, &steps);
    *kept->earlier = gt_totals_up_to(trace, dropped, &steps, gt_cut_leaving(dropped, &steps, 3));
    gt_steps_free(&steps);
    gt_steps_find(trace, kept, NULL, &steps);
    assert_int_equal(steps.count, 3);
    gt_steps_free(&steps);
    gt_trace_free(trace);
}

TEST(a_reading_that_resumes_anywhere_in_a_request_has_the_whole_runs_steps) {
    static const char *const requests[][2] = {{"(p)30|", "abc|"},
                                              {"(p)900!", "(ab)20h|"},
                                              {"=!=!(p)90!", "(ab)20h!"},
                                              {"E(ABCD)4H|", "e(abcd)4h|"}};
    for (size_t i = 0; i < GT_COUNT_OF(requests); i++) {
        const char *prefill = requests[i][0], *decode = requests[i][1];
        for (size_t left = 0; left <= 12; left++) {
            // Of one length, the requests themselves would be the loop.
            static const int lengths[] = {9, 14, 7, 11};
            for (size_t later = 1; later <= GT_COUNT_OF(lengths); later++) {
                char *run = gt_format("%s(%s)10%s(%s)12", prefill, decode, prefill, decode);
                char *rest = left ? gt_format("(%s)%zu", decode, left) : gt_strdup("");
                for (size_t request = 0; request < later; request++) {
                    gt_append(&run, "%s(%s)%d", prefill, decode, lengths[request]);
                    gt_append(&rest, "%s(%s)%d", prefill, decode, lengths[request]);
                }
                char *whole = describe_steps(run, 24 - left, 0, false);
                char *resumed = describe_steps(rest, 0, GT_TOTALS_AT_STEP, false);
                assert_string_equal(resumed, whole);
                free(resumed);
                free(whole);
                free(rest);
                free(run);
            }
        }
    }
}

TEST(a_live_reading_that_ends_inside_a_prefill_splits_no_other) {
    for (int layers = 1; layers < 50; layers++) {
        char *script = gt_format(
            "((pqr)50!((ab)50h|)5(pqr)50!((ab)50h|)12)2(pqr)50!((ab)50h|)7(pqr)%d", layers);
        struct gt_trace *trace = gt_trace_new();
        struct gt_process *process = simulate(trace, script, (struct pace){.is_count_only = true});
        process->goes_on = true;
        struct gt_steps steps;
        gt_steps_find(trace, process, NULL, &steps);
        assert_in_range(steps.count, 46, 47);
        gt_steps_free(&steps);
        gt_trace_free(trace);
        free(script);
    }
}

TEST(the_start_of_a_step_that_a_kill_cut_off_is_no_kind_of_its_own) {
    for (size_t layers = 0; layers < 16; layers++) {
        char *script = gt_format("(efgh(abcd)16|)10efgh(abcd)%zu", layers);
        struct gt_trace *trace = gt_trace_new();
        simulate(trace, script, (struct pace){0})->was_cut_short = true;
        struct gt_report *report = report_of_trace(trace);
        assert_int_equal(report->main->steps.kinds.count, 1);
        assert_int_equal(report->main->summary.steady_count, 10);
        assert_int_equal(report->main->summary.median[GT_DISPATCHES], 68);
        free_report(report);
        free(script);
    }
}

TEST(a_late_wait_that_a_dropped_step_has_counted_does_not_count_again) {
    char *whole = describe_steps("(^a!bc)8", 4, 0, true);
    char *resumed = describe_steps("(^a!bc)4", 0, GT_TOTALS_AT_STEP | GT_TOTALS_BORROWED, true);
    assert_string_equal(resumed, whole);
    free(resumed);
    free(whole);
}

TEST(warm_up_prefill_and_teardown_are_set_apart) {
    static const struct expected cases[] = {
        {"uploads", "(=|)50(abc|)10", 10, 10, 3, 1, 0, 0},
        {"loading kernels", "(x|)40((abcd)8|)10", 10, 10, 32, 1, 0, 0},
        {"loading before two rounds a step", "(x|)40((abcd)4|(efgh)4|)10", 10, 10, 32, 2, 0, 0},
        {"more loading than decoding", "(x|)900((abcd)8|)5", 5, 5, 32, 1, 0, 0},
        {"an autotuner", "(k|(fk)5|(fk)150|)2(k|)40", 40, 40, 1, 1, 0, 0},
        {"an autotuner for each kernel", "((fa)5|(fa)90|)3((fb)5|(fb)80|)3(ab|)50", 50, 50, 2, 1, 0,
         0},
        {"a check of the results", "((abcd)8|)16(x|)100", 16, 16, 32, 1, 0, 0},
        {"a larger warm-up", "(a)7|((a)5|)10", 10, 10, 5, 1, 0, 0},
        {"a heavy prefill", "(p)1000|(abc|)6", 6, 6, 3, 1, 0, 0},
        {"prefill on larger grids", "ABC|(abc|)10", 10, 10, 3, 1, 0, 0},
        {"teardown's waits", "(abc!)10=||", 10, 10, 3, 1, 0, 0},
        {"teardown's kernels", "(abc|)10xy|z|", 10, 10, 3, 1, 0, 0},
        {"two requests", "((p)30|(abc|)8)2", 16, 16, 3, 1, 0, 0},
        {"three short prefills", "(p|(abc|)8)3", 24, 24, 3, 1, 0, 0},
        {"many requests", "((p)30|(abc|)8)40", 320, 320, 3, 1, 0, 0},
        {"requests on one kernel", "((a)100|((a)10|)8)3", 24, 24, 10, 1, 0, 0},
        {"reshaped prefills", "(E(ABCD)4H|(e(abcd)4h|)8)20", 160, 160, 18, 1, 0, 0},
        {"uneven requests", "(p)30|(abc|)5(p)40|(abc|)9(p)20|(abc|)7", 21, 21, 3, 1, 0, 0},
        {"requests with waits in layers", "(E(AB|CD)16H|(e(ab|cd)16h|)6)3", 18, 18, 66, 17, 0, 0},
        {"the same with other kernels", "(p(qr|st)16u|(e(ab|cd)16h|)9)3", 27, 27, 66, 17, 0, 0},
    };
    check(cases, GT_COUNT_OF(cases), GT_STEPS_ROUNDS);
}

TEST(kernels_may_vary_and_odd_steps_stay_steady) {
    static const struct expected cases[] = {
        {"attention changes once", "((abcd)4|)10((abxd)4|)12", 22, 22, 16, 1, 0, 0},
        {"attention cycles", "((abcd)4|(abxd)4|(abyd)4|)8", 24, 24, 16, 1, 0, 0},
        {"a split adds kernels", "((abcde)4|)12((abcxde)4|)8", 20, 20, 20, 1, 24, 0},
        {"one more kernel later on", "((a)20|)6((a)21|)14", 20, 20, 21, 1, 0, 0},
        {"each step grows", "(a)20|(a)21|(a)22|(a)23|(a)24|", 5, 5, 22, 1, 24, 0},
        {"grids grow", "(abc|)12(ABC|)5", 17, 17, 3, 1, 0, 0},
        {"one extra dispatch", "(abcd|)5abcdx|(abcd|)7", 13, 13, 4, 1, 5, 0},
        {"one spike", "(aa|)5(a)9|(aa|)7", 13, 13, 2, 1, 9, 0},
        {"one extra sync", "(abcd|)5ab|cd|(abcd|)7", 13, 13, 4, 1, 0, 2},
        {"one log", "(abcd|)5x|(abcd|)7", 12, 12, 4, 1, 5, 2},
        {"an odd tenth step", "((abcd|)9abcdx|)4", 40, 40, 4, 1, 5, 0},
        {"an odd step among pairs", "(ab|cd|)5ab|cxd|(ab|cd|)7", 13, 13, 4, 2, 5, 0},
        {"a sync appears halfway", "(abcd|)12(ab|cd|)8", 20, 20, 4, 1, 0, 2},
    };
    check(cases, GT_COUNT_OF(cases), GT_STEPS_ROUNDS);
}

TEST(marks_decide) {
    static const struct expected cases[] = {
        {"over rounds", "(^abc|abc|)5", 5, 5, 6, 2, 0, 0},
        {"with no waits", "(^abc)5|", 5, 5, 3, 0, 0, 0},
        {"at each end", "(abc|^)6", 5, 5, 3, 1, 0, 0},
        {"at each end, then teardown", "(abc|^)6=|", 5, 5, 3, 1, 0, 0},
        {"warm-up", "^xyabc|(^abc|)5", 6, 5, 3, 1, 0, 0},
        {"prefill", "(^ABC|(^abc|)5)2", 12, 10, 3, 1, 0, 0},
        {"prefill on one kernel", "(^(a)20|(^aa|)5)2", 12, 10, 2, 1, 0, 0},
        {"an odd step", "(^abc|)3^abc|x|(^abc|)3", 7, 7, 3, 1, 4, 2},
        {"teardown", "(^abc|)5xyz|", 5, 4, 3, 1, 0, 0},
        {"one mark", "xy|^abc|", 1, 1, 3, 1, 0, 0},
    };
    check(cases, GT_COUNT_OF(cases), GT_STEPS_MARKS);
}

TEST(where_nothing_repeats_the_run_is_the_step) {
    static const struct expected cases[] = {
        {"no waits", "(abc)10", 1, 1, 30, 0, 0, 0},
        {"one round", "(abc)10|", 1, 1, 30, 1, 0, 0},
        {"unlike rounds", "ab|cd|ef|", 1, 1, 6, 3, 0, 0},
        {"warm-up, then a loop with no waits", "(a|)5(a)100|", 1, 1, 100, 1, 0, 0},
        {"a chance repeat", "(a|)2b|c|d|e|f|g|h|i|j|k|l|m|n|o|(a|)2", 1, 1, 18, 18, 0, 0},
        {"copies alone", "(=|)4", 1, 1, 0, 4, 0, 0},
    };
    check(cases, GT_COUNT_OF(cases), GT_STEPS_RUN);
}

static char first_kernel(const struct gt_report *report, size_t step) {
    const struct gt_process *process = report->main->process;
    size_t work = gt_first_work(process, report->main->steps.items[step].first_call);
    return (char)('a' + gt_site_of_work(process, &process->works.items[work])->kernel);
}

TEST(a_step_starts_where_the_iteration_does) {
    static const char *const scripts[] = {"(ab|cd|e|)6", "xy(ab|cd|e|)6", "x|e|(ab|cd|e|)6y|",
                                          "(a(bc|d)16e|)6"};
    for (size_t i = 0; i < GT_COUNT_OF(scripts); i++) {
        struct gt_report *report = report_of(scripts[i], (struct pace){0});
        assert_int_equal(first_kernel(report, 2), 'a');
        free_report(report);
    }
    struct gt_trace *trace = gt_trace_new();
    simulate(trace, "x|(ab|cd|e|)6ab|", (struct pace){0})->was_cut_short = true;
    struct gt_report *killed = report_of_trace(trace);
    assert_int_equal(first_kernel(killed, 2), 'a');
    free_report(killed);
}

TEST(steps_say_which_rounds_they_span) {
    struct gt_report *report = report_of("p|q||(ab|cd|)5", (struct pace){0});
    const struct gt_steps *steps = &report->main->steps;
    assert_int_equal(steps->round_count, 12);
    assert_int_equal(steps->rounds_per_step, 2);
    assert_int_equal(steps->items[0].first_round, 3);
    assert_int_equal(steps->items[4].last_round, 12);
    assert_int_equal(report->main->summary.apart_dispatches, 2);
    free_report(report);
}

TEST(threads_that_interleave_by_chance_still_give_steps) {
    enum { STEPS = 40 };
    static const char *const words[2] = {"abcd|", "xy!"};
    char script[2048] = "";
    size_t done[2] = {0}, length = 0;
    for (uint64_t seed = 1; done[0] < STEPS * 5; seed++) {
        size_t thread = gt_hash_u64(seed) % 3 == 0;
        script[length++] = (char)('0' + thread);
        script[length++] = words[thread][done[thread]++ % strlen(words[thread])];
    }
    struct gt_report *report = report_of(script, (struct pace){0});
    assert_int_equal(report->main->steps.source, GT_STEPS_ROUNDS);
    assert_int_equal(report->main->steps.count, STEPS);
    free_report(report);
}

TEST(a_host_that_runs_ahead_gets_the_gpus_pace) {
    struct gt_report *report = report_of("(^abc)20|", (struct pace){.kernel_ns = 1000000});
    assert_in_range(gt_whole_ns(report->main->summary.wall_ns.median), 3000000, 3010000);
    free_report(report);
}

TEST(counted_steps_have_wall_times_from_their_waits) {
    struct gt_report *report =
        report_of("(abc|)5", (struct pace){.kernel_ns = 1000000, .is_count_only = true});
    assert_true(report->main->steps.items[0].wall_ns == GT_UNKNOWN);
    assert_in_range(gt_whole_ns(report->main->summary.wall_ns.median), 3000000, 3020000);
    assert_int_equal(report->main->summary.timed_count, 0);
    free_report(report);
}

TEST(a_step_does_not_run_on_through_a_hole_in_the_trace) {
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process =
        simulate(trace, "(^abc|)2.(^abc|)2", (struct pace){.think_ns = 1000000000});
    struct gt_mark *marks = process->marks.items;
    marks[1].end_ns = marks[1].start_ns + 500000;
    GT_PUSH(&process->captures, (struct gt_capture){marks[0].start_ns, marks[1].end_ns, false});
    GT_PUSH(&process->captures, (struct gt_capture){marks[2].start_ns, process->end_ns, false});
    struct gt_report *report = report_of_trace(trace);
    assert_int_equal(report->main->steps.items[1].wall_ns, 500000);
    free_report(report);
}

// Whatever the program does, steps are in order, inside the run, and their time adds up.
TEST(any_script_gives_sound_steps) {
    static const char words[] = "aabbcA||!=^.+-01";
    for (uint64_t seed = 0; seed < 3000; seed++) {
        char script[128] = "";
        size_t length = 0, choices = 7 + seed % (sizeof words - 7);
        for (uint64_t part = 0; part < 1 + seed % 5; part++) {
            uint64_t draw = gt_hash_u64(seed * 8 + part + 1);
            script[length++] = '(';
            for (uint64_t left = 1 + draw % 7; left; left--)
                script[length++] = words[(draw /= 17) % choices];
            script[length++] = ')';
            script[length++] = (char)('1' + draw / 17 % 9);
            script[length++] = ' ';
        }
        struct gt_trace *trace = gt_trace_new();
        simulate(trace, script, (struct pace){.jitter_percent = 30, .seed = seed})->was_cut_short =
            seed % 7 == 0;
        struct gt_report *report = report_of_trace(trace);
        const struct gt_process_report *main = report->main;
        struct gt_step before = {0};
        GT_EACH (step, &main->steps) {
            assert_in_range(step->first_call, before.end_call, step->end_call);
            assert_in_range(step->first_wait, before.end_wait, step->end_wait);
            assert_true(step->end_call <= main->process->calls.count);
            assert_true(step->start_ns >= before.end_ns && step->end_ns >= step->start_ns);
            assert_true(!step->is_timed || (step->busy_ns >= 0 && step->busy_ns <= step->wall_ns));
            before = *step;
        }
        int64_t sum_ns = 0;
        for (int part = 0; main->verdict.bound && part < GT_PART_COUNT; part++) {
            assert_true(main->verdict.parts_ns[part] >= 0);
            sum_ns += main->verdict.parts_ns[part];
        }
        assert_true(!main->verdict.bound || sum_ns == main->verdict.wall_ns);
        free_report(report);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shortest_run_of_rounds_that_repeats_is_a_step),
        cmocka_unit_test(two_layers_of_one_length_are_one_step_in_a_run_of_any_length),
        cmocka_unit_test(a_run_that_ends_just_past_the_first_window_is_read_like_any_other),
        cmocka_unit_test(the_few_steps_that_a_ring_has_kept_are_not_taken_for_their_layers),
        cmocka_unit_test(a_reading_that_resumes_anywhere_in_a_request_has_the_whole_runs_steps),
        cmocka_unit_test(a_live_reading_that_ends_inside_a_prefill_splits_no_other),
        cmocka_unit_test(the_start_of_a_step_that_a_kill_cut_off_is_no_kind_of_its_own),
        cmocka_unit_test(a_late_wait_that_a_dropped_step_has_counted_does_not_count_again),
        cmocka_unit_test(warm_up_prefill_and_teardown_are_set_apart),
        cmocka_unit_test(kernels_may_vary_and_odd_steps_stay_steady),
        cmocka_unit_test(marks_decide),
        cmocka_unit_test(where_nothing_repeats_the_run_is_the_step),
        cmocka_unit_test(a_step_starts_where_the_iteration_does),
        cmocka_unit_test(steps_say_which_rounds_they_span),
        cmocka_unit_test(threads_that_interleave_by_chance_still_give_steps),
        cmocka_unit_test(a_host_that_runs_ahead_gets_the_gpus_pace),
        cmocka_unit_test(counted_steps_have_wall_times_from_their_waits),
        cmocka_unit_test(a_step_does_not_run_on_through_a_hole_in_the_trace),
        cmocka_unit_test(any_script_gives_sound_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
