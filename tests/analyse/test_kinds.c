#include "shared/base/hash.h"
#include "simulation.h"
#include "tool/analyse/totals.h"
#include "unit.h"

#include <ctype.h>
#include <string.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct gt_kind *)a)->name, ((const struct gt_kind *)b)->name);
}

// "decode 16, prefill 2", with each count divided by `divisor`.
static char *kinds_of(const char *script, bool is_count_only, size_t divisor) {
    struct gt_report *report = report_of(script, (struct pace){.is_count_only = is_count_only});
    GT_VEC(struct gt_kind) kinds = {0};
    GT_EACH (kind, &report->main->steps.kinds)
        GT_PUSH(&kinds, *kind);
    GT_SORT(&kinds, compare_names);
    char *text = gt_strdup("");
    GT_EACH (kind, &kinds)
        gt_append(&text, "%s%s %g", *text ? ", " : "", kind->name,
                  (double)kind->count / (double)divisor);
    GT_VEC_FREE(&kinds);
    free_report(report);
    return text;
}

TEST(each_shape_of_program_gets_its_kinds_timed_or_counted) {
    static const char *const cases[][3] = {
        {"prefill on larger grids", "(E(ABCD)6H|(e(abcd)6h|)8)3", "decode 24, prefill 3"},
        {"prefill with other kernels", "(E(pqrs)6h|(e(abcd)6h|)8)3", "decode 24, prefill 3"},
        {"one request", "E(ABCD)6H|(e(abcd)6h|)30", "decode 30, prefill 1"},
        {"an encoder", "(v(ABxy)6|(e(abcd)6h|)8)3", "decode 24, prefill 3"},
        {"no waits", "((e(abcd)8h)20|)3", "a 60"},
        {"graphs and no waits", "({e(abcd)8h})20|", "a 20"},
        {"a varying number of experts",
         "(e(abcd|(xyz|)3abcd|(xyz|)5abcd|(xyz|)4)2fgh|e(abcd|(xyz|)4)6fgh|)10", "x 20"},
        {"a fixed number of experts", "(efg(ab|(xyz|)8)6hij|)12", "x 12"},
        {"groups of layers", "(efgi((abcd)5axcd)4hjk|)12", "a 12"},
        {"two micro-batches", "(((e(abcd)6h(pqrs)6)2tuv)10|)3", "a 30"},
        {"drafts and a check",
         "(({dede}s|)3{(abcf)8}t|({dede}s|)5{(abcf)8}t|({dede}s|)4{(abcf)8}t|)4", "a 12, d 48"},
        {"a sampler for each sequence", "(e(abcd)8h(s|)2e(abcd)8h(s|)5e(abcd)8h(s|)3)5", "a 15"},
        {"two batch sizes", "(e(abcd)6h|)20(E(ABCD)6H|)10", "a grid=1 20, a grid=64 10"},
        {"two models in a row", "(e(abcd)6h|)20(f(pqrs)6g|)10", "a 20, p 10"},
        {"training and evaluation", "((e(abcd)6h(pqrs)6t)10(e(abcd)6hu|)4)3", "p 30, u 12"},
        {"a sampler for each sequence of a batch that grows far",
         "((e(abcd)6h(stu|)2)4e(abcd)6h(stu|)14(e(abcd)6h(stu|)3)4)4", "a 36"},
        {"a text encoder, a denoiser and a decoder", "(v(pqrs)6(e(abcd)8h|)12(wxyz)6u|)3",
         "a 36, p 3, w 3"},
        {"prompts in chunks", "((E(ABCP)6h|)4(e(abcd)6h|)12)3", "decode 36, prefill 12"},
        {"two tokens a request", "(E(ABCP)6h|e(abcd)6h|)10", "decode 10, prefill 10"},
        {"two batch sizes in turn", "((e(abcd)6h|)6E(ABCD)6H|)4", "a grid=1 24, a grid=64 4"},
        {"stages with grids of their own", "(e((abcabcd)2u(ABCABCD)2U)2h|)12", "a 12"},
        {"one pass", "e(abcdeabcfg)12h|", "run 1"},
        {"weights made layer by layer", "(xyzw)40|(e(abcd)6h|)10", "a 10"},
    };
    int failures = 0;
    for (size_t i = 0; i < 2 * GT_COUNT_OF(cases); i++) {
        char *kinds = kinds_of(cases[i / 2][1], i % 2, 1);
        if (strcmp(kinds, cases[i / 2][2]) != 0) {
            print_error("%s%s: %s\n", cases[i / 2][0], i % 2 ? " (counted)" : "", kinds);
            failures++;
        }
        free(kinds);
    }
    assert_int_equal(failures, 0);
}

enum { REQUEST_LIMIT = 7 };

struct server {
    char *prefill, *decodes[2];
    size_t request_count, lengths[REQUEST_LIMIT], sizes[REQUEST_LIMIT];
};

static size_t draw(uint64_t *seed, size_t least, size_t most) {
    return least + gt_hash_u64(++*seed) % (most - least + 1);
}

static char *in_capitals(const char *text) {
    char *copy = gt_strdup(text);
    for (char *at = copy; *at; at++)
        *at = (char)toupper(*at);
    return copy;
}

// A model of any depth, eager or in a graph, with or without waits in its layers.
static struct server draw_server(uint64_t seed) {
    static const char *const layers[] = {"abcd", "abacad", "abcabd", "ab|cd", "abcdefga"};
    static const char *const openings[] = {"", "k", "kl|", "klm"}, *const closings[] = {"h|", "hi|",
                                                                                        "hij=|",
                                                                                        "h|i|"};
    const char *layer = layers[draw(&seed, 0, 4)], *opening = openings[draw(&seed, 0, 3)],
               *closing = closings[draw(&seed, 0, 3)];
    size_t depth = draw(&seed, 4, 24);
    bool is_graph = !strchr(layer, '|') && draw(&seed, 0, 1);
    struct server server = {.request_count = draw(&seed, 2, REQUEST_LIMIT)};
    server.decodes[0] =
        gt_format(is_graph ? "%s{(%s)%zu}%s" : "%s(%s)%zu%s", opening, layer, depth, closing);
    bool has_two_sizes = draw(&seed, 0, 1);
    server.decodes[1] =
        has_two_sizes ? in_capitals(server.decodes[0]) : gt_strdup(server.decodes[0]);
    char *prefill = gt_format("%s(%s)%zu%s", opening,
                              has_two_sizes || draw(&seed, 0, 1) ? "pqrs" : layer, depth, closing);
    server.prefill = in_capitals(prefill);
    free(prefill);
    size_t fixed_length = draw(&seed, 0, 1) ? draw(&seed, 4, 20) : 0;
    for (size_t i = 0; i < server.request_count; i++) {
        server.lengths[i] = fixed_length ? fixed_length : draw(&seed, 4, 20);
        server.sizes[i] = draw(&seed, 0, 1);
    }
    return server;
}

static char *script_of(const struct server *server, size_t repeats, size_t first) {
    char *script = NULL;
    for (size_t i = 0; i < repeats * server->request_count; i++) {
        size_t request =
            (first ? first + server->request_count * repeats - i : i) % server->request_count;
        gt_append(&script, "%s(%s)%zu", server->prefill, server->decodes[server->sizes[request]],
                  server->lengths[request]);
    }
    return script;
}

TEST(doubling_a_run_or_reordering_its_requests_leaves_its_kinds_alone) {
    int failures = 0;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        struct server server = draw_server(seed << 20);
        char *scripts[] = {script_of(&server, 1, 0), script_of(&server, 2, 0),
                           script_of(&server, 1, 1 + seed % server.request_count)};
        char *kinds[] = {kinds_of(scripts[0], false, 1), kinds_of(scripts[1], seed % 2, 2),
                         kinds_of(scripts[2], false, 1)};
        char *prefills = gt_format("prefill %zu", server.request_count);
        if (strcmp(kinds[0], kinds[1]) != 0 || strcmp(kinds[0], kinds[2]) != 0 ||
            !strstr(kinds[0], prefills)) {
            print_error("%s\n  %s; doubled %s; reordered %s\n", scripts[0], kinds[0], kinds[1],
                        kinds[2]);
            failures++;
        }
        for (size_t i = 0; i < GT_COUNT_OF(scripts); i++) {
            free(scripts[i]);
            free(kinds[i]);
        }
        free(prefills);
        free(server.prefill);
        free(server.decodes[0]);
        free(server.decodes[1]);
    }
    assert_int_equal(failures, 0);
}

TEST(a_moving_window_has_the_steps_of_the_whole_run) {
    struct gt_report *report = report_of("(E(ABCD)6H|(e(abcd)6hi|)9)8", (struct pace){0});
    const struct gt_process *process = report->main->process;
    for (uint32_t first = 0; first + 600 <= process->calls.count; first += 37) {
        struct gt_steps steps;
        gt_steps_find(report->trace, process, &(struct gt_call_range){first, first + 600}, &steps);
        assert_in_range(steps.count, 19, 23);
        // Those at its edges may be cut short.
        for (const struct gt_step *step = steps.items + 1; step < GT_LAST(&steps); step++) {
            const struct gt_step *whole = gt_step_holding(&report->main->steps, step->first_call);
            assert_int_equal(step->first_call, whole->first_call);
            if (step->end_call != whole->end_call)
                fail_msg("from call %u, a step ends at %u and not %u", first, step->end_call,
                         whole->end_call);
            assert_string_equal(steps.kinds.items[step->kind].name,
                                report->main->steps.kinds.items[whole->kind].name);
        }
        gt_steps_free(&steps);
    }
    free_report(report);
}

TEST(work_in_no_order_has_no_steps) {
    for (uint64_t seed = 0; seed < 20000; seed += 1000) {
        char script[901] = {0};
        uint64_t drawn = seed;
        for (size_t i = 0; i + 1 < sizeof script; i++)
            script[i] = draw(&drawn, 0, 30) ? (char)draw(&drawn, 'a', 'f' + seed / 1000) : '|';
        struct gt_report *report = report_of(script, (struct pace){0});
        assert_int_equal(report->main->steps.source, GT_STEPS_RUN);
        free_report(report);
    }
}

TEST(a_stall_in_a_busy_server_is_no_idle_time_though_a_request_follows_it) {
    struct pace pace = {.think_ns = 50000000};
    struct gt_report *busy = report_of("((E(ABCD)6H|(e(abcd)6h|)5)6.)3", pace);
    assert_int_equal(busy->main->run.idle_ns, 0);
    assert_non_null(strstr(busy->main->run.slowest.items->cause, "it may have been idle"));
    struct gt_report *quiet = report_of("(E(ABCD)6H|(e(abcd)6h|)5.)18", pace);
    assert_in_range(quiet->main->run.idle_ns, 17 * 50000000, 17 * 50100000);
    free_report(busy);
    free_report(quiet);
}

TEST(a_pause_before_a_request_is_idle_and_one_between_tokens_is_a_slow_step) {
    struct gt_report *report =
        report_of("(.E(ABCD)6H|(e(abcd)6h|)4.(e(abcd)6h|)4)4", (struct pace){.think_ns = 50000000});
    const struct gt_run *run = &report->main->run;
    assert_in_range(run->idle_ns, 3 * 50000000, 3 * 50100000);
    assert_in_range(gt_whole_ns(run->first_token_ns.max), 500000, 600000);
    assert_in_range(gt_whole_ns(run->between_tokens_ns.p99), 50000000, 51000000);
    assert_string_equal(run->slowest.items->cause, "the host paused for 49.6 ms before e");
    int64_t sum_ns = run->start_up_ns + run->idle_ns + run->other_ns;
    GT_EACH (kind, &report->main->kinds)
        sum_ns += kind->wall_ns;
    assert_int_equal(sum_ns, run->wall_ns);
    assert_in_range(run->other_ns, 0, 1000);
    free_report(report);
}

TEST(idle_time_before_a_last_wait_is_not_the_last_steps) {
    static const char *const scripts[] = {"(e(abcd)6h|)20e(abcd)6h.|", "(e(abcd)6h|)20.=|"};
    for (size_t i = 0; i < GT_COUNT_OF(scripts); i++) {
        struct gt_report *report = report_of(scripts[i], (struct pace){.think_ns = 900000000});
        const struct gt_steps *steps = &report->main->steps;
        assert_in_range(GT_LAST(steps)->wall_ns, steps->items[5].wall_ns / 2,
                        steps->items[5].wall_ns * 2);
        free_report(report);
    }
}

TEST(an_untimed_step_is_in_the_tail_too) {
    struct gt_report *report =
        report_of("(abc|)5-(abc|)5a.bc|(abc|)5", (struct pace){.think_ns = 9000000});
    const struct gt_slow_step *slow = report->main->run.slowest.items;
    assert_true(slow->step->number == 11 && !slow->step->is_timed);
    assert_non_null(strstr(slow->cause, "longer outside its waits"));
    free_report(report);
}

TEST(two_readings_are_said_to_fit) {
    static const char *const cases[][2] = {
        {"(abc)10|", "10 times, which may be steps or the layers of one"},
        {"(abcdefg|)24(x|(abcdefg|)12)6", "each step holds 12 passes"},
        {"(x|(abcdefg|)200)6", "each step holds 200 passes"},
        {"(p|(abc|)8)3", "every 8 steps may instead be one"},
        {"(((efg(abcd)6h)2tuv)10|)3", "each step holds 2 passes"},
    };
    for (size_t i = 0; i < GT_COUNT_OF(cases); i++) {
        struct gt_report *report = report_of(cases[i][0], (struct pace){0});
        if (!has_warning(report, cases[i][1]) || !has_warning(report, "--step-marker"))
            fail_msg("no doubt about %s", cases[i][0]);
        free_report(report);
    }
}

static bool suggests(const char *script, const char *words) {
    struct gt_report *report =
        report_of(script, (struct pace){.kernel_ns = 12000, .think_ns = 40000});
    const struct gt_verdict *verdict = &report->main->verdict;
    bool is_found = false;
    for (size_t i = 0; i < verdict->suggestion_count; i++)
        is_found |= strstr(verdict->suggestions[i].title, words) != NULL;
    free_report(report);
    return is_found;
}

TEST(a_graph_is_suggested_only_where_one_could_help) {
    assert_true(suggests("(.e(.a.b.c)8.h|)10", "CUDA graph"));
    assert_false(suggests("(.e.f.g.i{(abc)8}.h.j|)10", "CUDA graph"));
    assert_true(suggests("(.e.f.g.i{(abc)8}.h.j|)10", "Trim the eager launches"));
    assert_false(suggests("(.e(.a.b|.c.d)8.h|)10", "CUDA graph"));
    assert_true(suggests("(.e(.a.b|.c.d)8.h|)10", "Remove the waits"));
}

// The totals of one script's run are put before a run of requests, as a ring would leave them.
static char *name_once_dropped(const char *script) {
    struct gt_trace *trace = gt_trace_new();
    const struct pace pace = {.is_count_only = true};
    struct gt_process *dropped = simulate(trace, script, pace);
    dropped->earlier = gt_alloc(1, sizeof *dropped->earlier);
    struct gt_steps steps;
    gt_steps_find(trace, dropped, NULL, &steps);
    struct gt_totals *totals = gt_alloc(1, sizeof *totals);
    *totals = gt_totals_up_to(trace, dropped, &steps, gt_cut_leaving(dropped, &steps, 1));
    gt_steps_free(&steps);
    simulate(trace, "(E(ABCD)6H|(e(abcd)6h|)20)3", pace)->earlier = totals;
    struct gt_report *report = report_of_trace(trace);
    assert_int_equal(report->main->dropped_kinds.count, 1);
    const struct gt_kind *kind = report->main->dropped_kinds.items->kind;
    char *text =
        gt_format("%s, %s", kind->name, kind->phase == GT_PHASE_DECODE ? "decode" : "none");
    free_report(report);
    return text;
}

TEST(a_dropped_batch_size_is_decode_though_no_prefill_came_near_it) {
    static const char *const cases[][2] = {{"(e(xbyd)6h|)20", "decode b, decode"},
                                           {"(f(pqrs)6g|)20", "p, none"}};
    for (size_t i = 0; i < GT_COUNT_OF(cases); i++) {
        char *name = name_once_dropped(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

TEST(a_reading_that_ends_within_a_step_still_finds_the_prefill) {
    static const char step[] = "eabcdabcdabcdabcdabcdabcdh";
    for (int length = 1; step[length]; length++) {
        char *script = gt_format("(^e(pbqd)11h|(^%s|)20)3^%.*s", step, length, step);
        struct gt_trace *trace = gt_trace_new();
        simulate(trace, script, (struct pace){.is_count_only = true})->goes_on = true;
        struct gt_report *report = report_of_trace(trace);
        size_t count = 0;
        GT_EACH (kind, &report->main->steps.kinds)
            count += kind->phase == GT_PHASE_PREFILL ? kind->count : 0;
        assert_int_equal(count, 3);
        free_report(report);
        free(script);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shape_of_program_gets_its_kinds_timed_or_counted),
        cmocka_unit_test(doubling_a_run_or_reordering_its_requests_leaves_its_kinds_alone),
        cmocka_unit_test(a_moving_window_has_the_steps_of_the_whole_run),
        cmocka_unit_test(a_pause_before_a_request_is_idle_and_one_between_tokens_is_a_slow_step),
        cmocka_unit_test(a_dropped_batch_size_is_decode_though_no_prefill_came_near_it),
        cmocka_unit_test(a_reading_that_ends_within_a_step_still_finds_the_prefill),
        cmocka_unit_test(work_in_no_order_has_no_steps),
        cmocka_unit_test(a_stall_in_a_busy_server_is_no_idle_time_though_a_request_follows_it),
        cmocka_unit_test(idle_time_before_a_last_wait_is_not_the_last_steps),
        cmocka_unit_test(an_untimed_step_is_in_the_tail_too),
        cmocka_unit_test(two_readings_are_said_to_fit),
        cmocka_unit_test(a_graph_is_suggested_only_where_one_could_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
