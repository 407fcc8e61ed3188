#include "tool/base/map.h"
#include "tool/base/sort.h"
#include "tool/base/stats.h"
#include "tool/model/build.h"
#include "unit.h"

enum { MANY = 5000 };

TEST(maps_and_interning_survive_growth) {
    struct gt_map map = {0};
    struct gt_intern table = {0};
    for (uint64_t key = 0; key < MANY; key++) {
        *gt_map_at(&map, key << 32) = key;
        gt_intern(&table, &key, sizeof key);
    }
    for (uint64_t key = 0; key < MANY; key++) {
        assert_int_equal(*gt_map_find(&map, key << 32), key);
        assert_int_equal(gt_intern(&table, &key, sizeof key), key);
    }
    assert_null(gt_map_find(&map, 1));
    gt_map_free(&map);
    gt_intern_free(&table);
}

TEST(ordering_is_stable) {
    static int64_t times[MANY];
    for (int i = 0; i < MANY; i++)
        times[i] = (i * 7919) % 101;
    uint32_t *order = gt_order_by_leading_time(times, MANY, sizeof *times);
    for (int i = 1; i < MANY; i++)
        assert_true(times[order[i - 1]] < times[order[i]] ||
                    (times[order[i - 1]] == times[order[i]] && order[i - 1] < order[i]));
    free(order);
}

TEST(sorting_in_place_follows_that_order) {
    static int64_t items[MANY][2];
    for (int i = 0; i < MANY; i++) {
        items[i][0] = (i * 7919) % 101;
        items[i][1] = i;
    }
    uint32_t *order = gt_order_by_leading_time(items, MANY, sizeof *items);
    gt_sort_by_leading_time(items, MANY, sizeof *items);
    for (int i = 0; i < MANY; i++) {
        assert_int_equal(items[i][0], (order[i] * 7919) % 101);
        assert_int_equal(items[i][1], order[i]);
    }
    free(order);
}

TEST(the_median_interval_matches_the_binomial_table) {
    double samples[100];
    for (int i = 0; i < 100; i++)
        samples[i] = 100 - i;
    struct gt_distribution spread = gt_distribution_of(samples, 100);
    assert_true(spread.median == 50.5 && spread.median_low == 40 && spread.median_high == 61);
}

TEST(finishing_keeps_work_with_its_call) {
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process = gt_trace_add_process(trace);
    struct gt_call_site launch = {.kind = GT_CALL_COMMIT};
    struct gt_work_site kernel = {.kernel = gt_process_add_kernel(process, 0, GT_NONE)};
    uint32_t late = gt_process_add_call(process, &launch, 300, 1, 0);
    uint32_t early = gt_process_add_call(process, &launch, 100, 1, 0);
    gt_process_add_work(process, &kernel, late, 320, 5);
    gt_process_add_work(process, &kernel, GT_NONE, 200, 5);
    gt_process_add_work(process, &kernel, early, 110, 5);
    gt_process_add_work(process, &kernel, late, 310, 5);
    gt_process_finish(process);
    gt_process_count_totals(process);
    const int64_t starts_ns[] = {110, 200, 320, 310};
    for (size_t i = 0; i < GT_COUNT_OF(starts_ns); i++)
        assert_int_equal(process->works.items[i].start_ns, starts_ns[i]);
    assert_int_equal(gt_first_work(process, 2), 2);
    assert_int_equal(process->totals[GT_DISPATCHES], 4);
    assert_int_equal(process->totals[GT_COMMITS], 2);
    assert_int_equal(process->end_ns, 325);
    gt_trace_free(trace);
}

TEST(ranges_of_any_length_keep_it_and_the_outer_one_comes_first) {
    const int64_t durations_ns[] = {0, GT_SECOND_NS - 1, GT_SECOND_NS, INT64_C(1) << 32,
                                    GT_DURATION_MAX_NS};
    const uint32_t count = GT_COUNT_OF(durations_ns);
    struct gt_trace *trace = gt_trace_new();
    struct gt_process *process = gt_trace_add_process(trace);
    for (uint32_t i = 0; i < count; i++)
        gt_process_add_range(process,
                             (struct gt_range){-5, durations_ns[i], i, 1, GT_RANGE_LOADING, 2});
    gt_process_finish(process);
    for (uint32_t i = 0; i < count; i++) {
        struct gt_range range = gt_range_of(process, &process->ranges.items[count - 1 - i]);
        struct gt_range given = {-5, durations_ns[i], i, 1, GT_RANGE_LOADING, 2};
        assert_memory_equal(&range, &given, sizeof range);
    }
    assert_int_equal(process->end_ns, GT_DURATION_MAX_NS - 5);
    gt_trace_free(trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_and_interning_survive_growth),
        cmocka_unit_test(ordering_is_stable),
        cmocka_unit_test(sorting_in_place_follows_that_order),
        cmocka_unit_test(the_median_interval_matches_the_binomial_table),
        cmocka_unit_test(finishing_keeps_work_with_its_call),
        cmocka_unit_test(ranges_of_any_length_keep_it_and_the_outer_one_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
