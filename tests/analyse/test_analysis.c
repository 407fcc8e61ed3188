#include "simulation.h"
#include "unit.h"

#include <math.h>
#include <string.h>

static void check_verdict(const char *script, struct pace pace, enum gt_bound bound,
                          enum gt_suggestion_kind first_change) {
    pace.jitter_percent = 10;
    struct gt_report *report = report_of(script, pace);
    const struct gt_verdict *verdict = &report->main->verdict;
    assert_string_equal(gt_bound_name(verdict->bound), gt_bound_name(bound));
    assert_string_equal(gt_suggestion_name(verdict->suggestions[0].kind),
                        gt_suggestion_name(first_change));
    int64_t sum_ns = 0;
    for (int part = 0; part < GT_PART_COUNT; part++)
        sum_ns += verdict->parts_ns[part];
    assert_int_equal(sum_ns, gt_whole_ns(report->main->summary.wall_ns.median));
    for (size_t i = 0; i < verdict->suggestion_count; i++)
        assert_in_range(verdict->suggestions[i].saving_ns, 1,
                        i ? verdict->suggestions[i - 1].saving_ns : sum_ns);
    free_report(report);
}

TEST(slow_launching_is_host_bound) {
    check_verdict("((.a.b)50|)20", (struct pace){.kernel_ns = 12000, .think_ns = 40000},
                  GT_BOUND_HOST, GT_SUGGEST_BATCH);
}

TEST(long_host_code_after_a_short_wait_is_host_bound) {
    check_verdict("(.abc|)20", (struct pace){.think_ns = 5000000}, GT_BOUND_HOST, GT_SUGGEST_HOST);
}

TEST(short_kernels_in_a_graph_are_gpu_bound) {
    check_verdict("(.{(ab)200}|)20", (struct pace){.kernel_ns = 800}, GT_BOUND_GPU,
                  GT_SUGGEST_FUSE);
}

TEST(long_kernels_are_gpu_bound_with_or_without_waits) {
    check_verdict("(.aab|)20", (struct pace){.kernel_ns = 2000000}, GT_BOUND_GPU,
                  GT_SUGGEST_KERNEL);
    check_verdict("(.a)50|", (struct pace){.kernel_ns = 2000000}, GT_BOUND_GPU, GT_SUGGEST_KERNEL);
    check_verdict("r.=(a)50|", (struct pace){.kernel_ns = 2000000, .think_ns = 400000000},
                  GT_BOUND_GPU, GT_SUGGEST_KERNEL);
    check_verdict("(^.a)50|", (struct pace){.kernel_ns = 2000000}, GT_BOUND_GPU, GT_SUGGEST_KERNEL);
}

TEST(a_gpu_bound_step_keeps_its_kernels_after_a_likelier_change_to_the_host) {
    struct gt_report *report =
        report_of("(^.aaabb|)20", (struct pace){.kernel_ns = 2000000, .think_ns = 1800000});
    const struct gt_verdict *verdict = &report->main->verdict;
    assert_int_equal(verdict->bound, GT_BOUND_GPU);
    assert_int_equal(verdict->suggestion_count, 3);
    assert_string_equal(verdict->suggestions[1].kernel, "a");
    assert_string_equal(verdict->suggestions[2].kernel, "b");
    assert_int_not_equal(verdict->suggestions[0].kind, GT_SUGGEST_KERNEL);
    free_report(report);
}

static size_t place_of_host_change(const char *script, int64_t think_ns) {
    struct gt_report *report =
        report_of(script, (struct pace){.kernel_ns = 2000000, .think_ns = think_ns});
    const struct gt_verdict *verdict = &report->main->verdict;
    size_t place = 0;
    while (place < verdict->suggestion_count &&
           verdict->suggestions[place].kind == GT_SUGGEST_KERNEL)
        place++;
    free_report(report);
    return place;
}

TEST(a_sure_gain_is_not_crowded_out_by_hot_kernels) {
    const char *script = "(^.aaaabbc|)20"; // the kernels take 8, 4 and 2 ms
    assert_int_equal(place_of_host_change(script, 2800000), 0);
    assert_int_equal(place_of_host_change(script, 1400000), 1);
    assert_int_equal(place_of_host_change(script, 700000), 2);
    assert_int_equal(place_of_host_change(script, 350000), GT_SUGGESTION_LIMIT);
}

TEST(a_wait_after_each_short_kernel_is_sync_bound) {
    check_verdict("(^(a|)30)20", (struct pace){.kernel_ns = 2000}, GT_BOUND_SYNC, GT_SUGGEST_WAIT);
}

TEST(taking_turns_with_the_gpu_is_sync_bound) {
    check_verdict("(.a|)20", (struct pace){.kernel_ns = 1000000, .think_ns = 1100000},
                  GT_BOUND_SYNC, GT_SUGGEST_WAIT);
}

TEST(the_parts_are_what_the_program_did) {
    // 1 µs is the profiler's, after each launch; the latency of a launch and of a wait is 3 µs.
    // Refilling is b's latency, spent in the wait; the wait's return; and a's launch.
    struct gt_report *report =
        report_of("(a.b|)9", (struct pace){.kernel_ns = 10000, .think_ns = 100000});
    const struct gt_verdict *verdict = &report->main->verdict;
    assert_int_equal(verdict->parts_ns[GT_PART_BUSY], 20000);
    assert_int_equal(verdict->parts_ns[GT_PART_LAUNCH], 4000);
    assert_int_equal(verdict->parts_ns[GT_PART_HOST], 100000 - 13000 + 1000);
    assert_int_equal(verdict->parts_ns[GT_PART_REFILL], 3000 + 3001 + 8000);
    assert_int_equal(report->waits.items[0].refill_ns, verdict->parts_ns[GT_PART_REFILL]);
    free_report(report);
}

TEST(one_stall_does_not_colour_the_verdict) {
    struct gt_report *report =
        report_of("(abc|)10.(abc|)10", (struct pace){.kernel_ns = 1000000, .think_ns = 900000000});
    assert_int_equal(report->main->verdict.bound, GT_BOUND_GPU);
    free_report(report);
}

TEST(untimed_steps_count_but_do_not_dilute_times) {
    struct gt_report *report = report_of("(-(.a.b|)3+.a.b|)5", (struct pace){0});
    const struct gt_tally *kernel = report->kernels.items;
    assert_int_equal(report->counters[GT_DISPATCHES], 40);
    assert_int_equal(report->timed_dispatches, 10);
    assert_int_equal(report->main->summary.timed_count, 5);
    assert_int_equal(kernel->count, 20);
    assert_int_equal(kernel->mean_ns, 20000);
    assert_int_equal(kernel->step_ns, 20000);
    assert_true(kernel->count_per_step == 1);
    assert_int_equal(report->main->verdict.profiler_basis, GT_COST_COMPARED);
    assert_int_equal(report->main->verdict.profiler_ns, 2000);
    free_report(report);
}

TEST(without_untimed_steps_the_cost_is_an_estimate) {
    struct gt_report *report = report_of("(abc|)5", (struct pace){0});
    assert_int_equal(report->main->verdict.profiler_basis, GT_COST_ESTIMATED);
    assert_in_range(report->main->verdict.profiler_ns, 3000, 6000);
    free_report(report);
}

TEST(a_capture_of_half_a_step_says_what_to_capture) {
    struct gt_report *report = report_of("-(ab|cd|)4+ab|-cd|(ab|cd|)4", (struct pace){0});
    assert_int_equal(report->main->verdict.bound, GT_BOUND_UNKNOWN);
    assert_true(has_warning(report, "--capture 9-10"));
    free_report(report);
}

TEST(what_was_not_timed_is_unknown) {
    struct gt_report *report = report_of("(abc|)5", (struct pace){.is_count_only = true});
    assert_true(report->busy_ns == GT_UNKNOWN && report->kernel_ns == GT_UNKNOWN);
    assert_true(report->kernels.items->total_ns == GT_UNKNOWN &&
                isnan(report->kernels.items->share));
    assert_int_equal(report->main->verdict.bound, GT_BOUND_UNKNOWN);
    assert_true(report->is_complete && !report->warnings.count);
    free_report(report);
}

TEST(chosen_steps_bound_every_figure) {
    struct gt_trace *trace = gt_trace_new();
    simulate(trace, "ppp|(abc|)10", (struct pace){0});
    struct gt_report *report;
    struct gt_error error;
    assert_true(gt_report_new(trace, &(struct gt_report_options){.first_step = 11, .last_step = 12},
                              &report, &error) < 0);
    assert_non_null(strstr(error.message, "has 10 steps"));
    assert_int_equal(gt_report_new(trace,
                                   &(struct gt_report_options){.first_step = 9, .last_step = 12},
                                   &report, NULL),
                     0);
    assert_int_equal(report->counters[GT_DISPATCHES], 6);
    assert_int_equal(report->busy_ns, 6 * 20000);
    assert_int_equal(report->kernels.count, 3);
    free_report(report);
}

TEST(losses_and_oddities_become_warnings) {
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process = simulate(trace, "(abc|)5", (struct pace){0});
    process->works.items[4].start_ns = process->calls.items[4].start_ns - 7000;
    process->losses[GT_LOSS_BAD_TIMES] = 3;
    GT_PUSH(&process->captures, (struct gt_capture){.is_sampled = true});
    trace->exit_status = 9;
    struct gt_report *report = report_of_trace(trace);
    assert_true(!report->is_complete && report->has_whole_counts);
    assert_true(has_warning(report, "3 GPU timestamps") && has_warning(report, "7.00 µs before"));
    assert_true(has_warning(report, "sampling") && has_warning(report, "status 9"));
    gt_report_free(report);
    process->losses[GT_LOSS_RECORDS] = 1;
    report = report_of_trace(trace);
    assert_false(report->has_whole_counts);
    free_report(report);
}

TEST(an_empty_trace_says_so) {
    struct gt_report *report = report_of_trace(gt_trace_new());
    assert_true(report->is_empty && has_warning(report, "no GPU work"));
    assert_int_equal(report->counters[GT_DISPATCHES], 0);
    assert_int_equal(report->processes.count, 0);
    free_report(report);
}

TEST(a_hang_names_its_wait_and_its_work) {
    struct gt_report *report = report_of("(abc|)5a-bcc?", (struct pace){0});
    const struct gt_process_report *main = report->main;
    assert_int_equal(main->unfinished_waits.count, 1);
    assert_int_equal(main->pending.count, 2);
    assert_string_equal(main->pending.items[0].short_name, "b");
    assert_int_equal(main->pending.items[1].count, 2);
    assert_int_equal(main->summary.worst[GT_DISPATCHES], 3);
    free_report(report);
}

static int64_t straggler_of(const int64_t kernel_ns[3], const int64_t collective_ns[3]) {
    struct gt_trace *trace = gt_trace_new();
    for (int rank = 3; rank-- > 0;) {
        struct gt_process *process =
            simulate(trace, "(an|)9", (struct pace){.kernel_ns = kernel_ns[rank]});
        process->rank = rank;
        if (collective_ns)
            process->kernels.items['n' - 'a'].name = gt_trace_text(trace, "ncclDevKernel");
        for (size_t i = 1; collective_ns && i < process->works.count; i += 2)
            process->works.items[i].duration_ns = (uint64_t)collective_ns[rank];
    }
    struct gt_report *report = report_of_trace(trace);
    assert_int_equal(report->processes.items[0].process->rank, 0);
    assert_int_equal(report->counters[GT_DISPATCHES], 54);
    int64_t rank = report->straggler ? report->straggler->process->rank : -1;
    free_report(report);
    return rank;
}

TEST(the_straggler_is_the_slowest_rank_or_the_one_awaited) {
    static const int64_t even[] = {900000, 910000, 905000};
    assert_int_equal(straggler_of((int64_t[]){900000, 1200000, 900000}, NULL), 1);
    assert_int_equal(straggler_of(even, (int64_t[]){800000, 800000, 100000}), 2);
    assert_int_equal(straggler_of(even, NULL), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_launching_is_host_bound),
        cmocka_unit_test(long_host_code_after_a_short_wait_is_host_bound),
        cmocka_unit_test(short_kernels_in_a_graph_are_gpu_bound),
        cmocka_unit_test(long_kernels_are_gpu_bound_with_or_without_waits),
        cmocka_unit_test(a_gpu_bound_step_keeps_its_kernels_after_a_likelier_change_to_the_host),
        cmocka_unit_test(a_sure_gain_is_not_crowded_out_by_hot_kernels),
        cmocka_unit_test(a_wait_after_each_short_kernel_is_sync_bound),
        cmocka_unit_test(taking_turns_with_the_gpu_is_sync_bound),
        cmocka_unit_test(the_parts_are_what_the_program_did),
        cmocka_unit_test(one_stall_does_not_colour_the_verdict),
        cmocka_unit_test(untimed_steps_count_but_do_not_dilute_times),
        cmocka_unit_test(without_untimed_steps_the_cost_is_an_estimate),
        cmocka_unit_test(a_capture_of_half_a_step_says_what_to_capture),
        cmocka_unit_test(what_was_not_timed_is_unknown),
        cmocka_unit_test(chosen_steps_bound_every_figure),
        cmocka_unit_test(losses_and_oddities_become_warnings),
        cmocka_unit_test(an_empty_trace_says_so),
        cmocka_unit_test(a_hang_names_its_wait_and_its_work),
        cmocka_unit_test(the_straggler_is_the_slowest_rank_or_the_one_awaited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
