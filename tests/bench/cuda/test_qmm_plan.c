// The packed layout, the choice of kernel, and the public checks: all that needs no GPU.
#include "gputally_qmm.h"
#include "tool/base/memory.h"
#include "tool/bench/numbers.h"
#include "tool/matmul/search.h"
#include "unit.h"

#include <errno.h>
#include <string.h>

enum { N = 70, K = 384 };

static const struct gt_qmm_chip h100 = {132, 231936, true, true, 3350},
                                a10 = {72, 100864, false, false, 600};

// Reads a block as a lane of mma.m16n8k16 does, by the operand layout in the PTX manual.
static void check_block(const struct gt_qmm_matrix *matrix, const uint32_t *codes,
                        const uint16_t *factors, uint32_t strip, uint32_t block) {
    for (uint32_t place = 0; place < 32 * 8 * 8; place++) {
        uint32_t lane = place / 64, step = place / 8 % 8, reg = place / 2 % 4, half = place % 2;
        uint32_t operand_row = lane / 4 + reg % 2 * 8,
                 operand_column = lane % 4 * 2 + half + reg / 2 * 8;
        uint32_t row = strip * 16 + operand_row % 8 * 2 + operand_row / 8,
                 column = block * 128 + step * 16 + operand_column;
        bool inside = row < matrix->n && column < matrix->k;
        uint32_t at = row * matrix->k + column;
        uint32_t word =
            gt_qmm_code_word(matrix, codes, strip, block, (step / 4 * 32 + lane) * 4 + step % 4);
        uint32_t biases =
            gt_qmm_factor_word(matrix, NULL, factors, strip, block,
                               ((step / 2 >> matrix->group_shift) * 8 + lane / 4) * 2 + 1);
        assert_int_equal(word >> reg * 4 >> half * 16 & 15,
                         inside ? codes[at / 8] >> at % 8 * 4 & 15 : 0);
        assert_int_equal(biases >> reg % 2 * 16 & 0xffff,
                         inside ? factors[at / 32 >> matrix->group_shift] : 0);
    }
}

TEST(each_lane_finds_its_weights_and_zeros_past_the_edges) {
    static uint32_t codes[N * K / 8];
    static uint16_t factors[N * K / 32];
    uint64_t seed = 0;
    for (size_t i = 0; i < GT_COUNT_OF(codes); i++)
        factors[i / 4] = codes[i] = gt_random_bits(&seed);
    for (uint32_t group = 32; group <= 128; group *= 2) {
        struct gt_qmm_matrix matrix = gt_qmm_matrix_of(N - 1, K - group, group);
        size_t next_offset = 0;
        for (uint32_t i = 0; i < matrix.panels * matrix.column_blocks * 4;
             i++, next_offset += matrix.block_bytes) {
            uint32_t strip = i / 4 / matrix.column_blocks * 4 + i % 4,
                     block = i / 4 % matrix.column_blocks;
            assert_int_equal(gt_qmm_block_offset(&matrix, strip, block), next_offset);
            check_block(&matrix, codes, factors, strip, block);
        }
    }
}

// What the wgmma kernel takes for granted. A plan that broke one of these would hang it.
static void check_wgmma_plan(const struct gt_qmm_chip *chip, struct gt_qmm_arguments arguments,
                             const struct gt_qmm_plan *plan) {
    const struct gt_qmm_matrix *matrix = &arguments.matrix;
    uint32_t shared_bytes = gt_qmm_lay_out(plan, &arguments), teams = 1 << plan->team_shift;
    uint32_t width = plan->tiling->tile_strips / GT_QMM_PANEL_STRIPS / teams;
    uint64_t iterations = (uint64_t)arguments.rounds * arguments.split_blocks >> plan->depth_shift;
    assert_true(shared_bytes << plan->leaves_room <= chip->shared_bytes);
    assert_in_range(plan->blocks, 1, matrix->panels);
    assert_true((uint64_t)plan->blocks * arguments.rounds * width >=
                gt_qmm_dealt_panels(plan, matrix));
    assert_true(!plan->has_pairs || (plan->blocks % 2 == 0 && plan->splits == 1 &&
                                     plan->tiling->tile_m == GT_QMM_PAIRED_TILE));
    assert_true((uint64_t)plan->splits * arguments.split_blocks >= matrix->column_blocks);
    assert_int_equal((matrix->column_blocks | arguments.split_blocks) % (1 << plan->depth_shift),
                     0);
    assert_true(plan->tiling->tile_m < GT_QMM_TALL_TILE || plan->depth_shift == 0);
    assert_in_range(plan->stages, 1, GT_QMM_MAX_STAGES);
    assert_true(plan->stages >= iterations ||
                (plan->stages % teams == 0 && plan->stages >= 2 * teams));
    assert_true(plan->splits > 1 ? plan->splits <= 8 && arguments.rounds == 1 : teams == 1);
}

static void check_plan(const struct gt_qmm_chip *chip, uint32_t m, uint32_t n, uint32_t k) {
    struct gt_qmm_arguments arguments = {.matrix = gt_qmm_matrix_of(n, k, 32), .m = m};
    if ((uint64_t)arguments.matrix.panels * arguments.matrix.column_blocks > INT32_MAX / 4)
        return; // the library refuses these
    struct gt_qmm_plan plans[GT_QMM_MAX_PLANS], plan = gt_qmm_choose(chip, &arguments.matrix, m);
    assert_true(gt_qmm_lay_out(&plan, &arguments) <= chip->shared_bytes);
    assert_int_equal(plan.overlaps, chip->can_overlap);
    assert_true(plan.overlaps || plan.prefetch_blocks == 0);
    if (m > 2 || !chip->has_wgmma)
        assert_int_equal(plan.tiling->family, m <= 2            ? GT_QMM_GEMV
                                              : chip->has_wgmma ? GT_QMM_WGMMA
                                                                : GT_QMM_MMA);
    if (!chip->has_wgmma)
        return;
    uint32_t count = gt_qmm_list_plans(chip, &arguments, plans);
    assert_in_range(count, 1, GT_QMM_MAX_PLANS - 1);
    for (uint32_t i = 0; i < count; i++)
        check_wgmma_plan(chip, arguments, &plans[i]);
}

TEST(every_shape_gets_a_plan_that_fits) {
    const uint32_t sizes[] = {1,   2,   3,   8,    9,    17,    33,     64,       65,
                              129, 257, 512, 1000, 4096, 14336, 128256, INT32_MAX};
    const struct gt_qmm_chip chips[] = {h100,
                                        a10,
                                        {16, h100.shared_bytes, true, true, 420},
                                        {1, h100.shared_bytes, true, false, 420}};
    for (size_t i = 0, count = GT_COUNT_OF(sizes); i < count * count * count; i++)
        for (size_t chip = 0; chip < GT_COUNT_OF(chips); chip++)
            check_plan(&chips[chip], sizes[i % count], sizes[i / count % count],
                       GT_MIN(sizes[i / count / count], 1 << 25) * 32);
}

TEST(few_tiles_share_the_columns_and_many_do_not) {
    struct gt_qmm_matrix narrow = gt_qmm_matrix_of(1024, 4096, 32),
                         wide = gt_qmm_matrix_of(14336, 4096, 32);
    assert_true(gt_qmm_choose(&h100, &narrow, 16).splits >= 4);
    assert_int_equal(gt_qmm_choose(&h100, &wide, 512).splits, 1);
    struct gt_qmm_matrix square = gt_qmm_matrix_of(4096, 4096, 32);
    assert_int_equal(gt_qmm_choose(&h100, &square, 512).splits, 1);
}

TEST(a_vector_has_deep_stages_only_where_memory_outruns_shallow_ones) {
    struct gt_qmm_chip h200 = h100;
    h200.bytes_per_ns = 4800;
    struct gt_qmm_matrix wide = gt_qmm_matrix_of(14336, 4096, 32),
                         lighter = gt_qmm_matrix_of(14336, 4096, 128);
    assert_int_equal(gt_qmm_choose(&h100, &wide, 1).depth_shift, 0);
    assert_int_equal(gt_qmm_choose(&h100, &lighter, 1).depth_shift, 1);
    assert_int_equal(gt_qmm_choose(&h200, &wide, 1).depth_shift, 1);
}

TEST(a_long_stream_lets_the_next_kernel_start_well_before_it_may_prefetch) {
    for (uint32_t k = 4096; k <= 16384; k += 2048) {
        struct gt_qmm_matrix matrix = gt_qmm_matrix_of(14336, k, 32);
        struct gt_qmm_plan plan = gt_qmm_choose(&h100, &matrix, 4);
        double block_ns = 14336.0 / GT_QMM_STRIP_ROWS * matrix.block_bytes / h100.bytes_per_ns;
        assert_true(plan.leaves_room && plan.prefetch_delay_ns >= 1000);
        assert_in_range(plan.handover_block + (uint32_t)(plan.prefetch_delay_ns / block_ns),
                        matrix.column_blocks * 3 / 4, matrix.column_blocks * 7 / 8);
    }
}

TEST(blocks_share_the_panels_so_that_no_wave_is_half_empty) {
    struct gt_qmm_matrix matrix = gt_qmm_matrix_of(14336, 4096, 32);
    for (uint32_t m = 256; m <= 8192; m *= 2) {
        struct gt_qmm_plan plan = gt_qmm_choose(&h100, &matrix, m);
        uint32_t waves =
            gt_qmm_ceil_div(plan.blocks * gt_qmm_ceil_div(m, plan.tiling->tile_m), 132);
        uint32_t most_panels = gt_qmm_ceil_div(gt_qmm_dealt_panels(&plan, &matrix), plan.blocks);
        double most_rows = waves * (most_panels - 0.5 * plan.has_pairs) * plan.tiling->tile_m;
        assert_true(m * matrix.panels > 0.95 * most_rows * 132);
    }
}

// Another plan could sum in another order.
TEST(overlap_changes_no_choice_that_bears_on_the_result) {
    struct gt_qmm_chip serial = h100;
    serial.can_overlap = false;
    for (uint32_t i = 0; i < 200; i++) {
        struct gt_qmm_matrix matrix = gt_qmm_matrix_of(1024 << i % 5, 4096, 32);
        struct gt_qmm_plan with = gt_qmm_choose(&h100, &matrix, 1 + i / 5 * (i / 5));
        struct gt_qmm_plan without = gt_qmm_choose(&serial, &matrix, 1 + i / 5 * (i / 5));
        assert_ptr_equal(with.tiling, without.tiling);
        assert_int_equal(with.splits, without.splits);
        assert_int_equal(with.team_shift, without.team_shift);
        assert_int_equal(with.depth_shift, without.depth_shift);
    }
}

TEST(bad_shapes_and_pointers_are_refused_with_a_reason) {
    _Alignas(16) static char memory[32];
    struct gputally_qmm_weights weights = {sizeof weights, GPUTALLY_QMM_F16, 4096, 4096, 32,
                                           memory};
    assert_int_equal(gputally_qmm_packed_bytes(&weights), 4096 * 4096 / 2 + 4096 * 4096 / 32 * 4);
    assert_int_equal(gputally_qmm(&weights, memory + 2, memory, 1, 0, NULL), -EINVAL);
    assert_non_null(strstr(gputally_qmm_error(), "x needs"));
    assert_int_equal(gputally_qmm(&weights, memory, memory, 1, 64, NULL), -EINVAL);
    assert_int_equal(gputally_qmm(&weights, NULL, NULL, 0, 0, NULL), 0);
    assert_int_equal(gputally_qmm_pack(&weights, NULL, memory, memory, NULL), -EINVAL);
    weights.k = 4100;
    assert_int_equal(gputally_qmm_packed_bytes(&weights), 0);
    assert_non_null(strstr(gputally_qmm_error(), "multiple of the group"));
    weights.n = weights.k = 1 << 30;
    assert_int_equal(gputally_qmm_packed_bytes(&weights), 0);
    assert_int_equal(gputally_qmm_packed_bytes(NULL), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_lane_finds_its_weights_and_zeros_past_the_edges),
        cmocka_unit_test(every_shape_gets_a_plan_that_fits),
        cmocka_unit_test(few_tiles_share_the_columns_and_many_do_not),
        cmocka_unit_test(a_vector_has_deep_stages_only_where_memory_outruns_shallow_ones),
        cmocka_unit_test(a_long_stream_lets_the_next_kernel_start_well_before_it_may_prefetch),
        cmocka_unit_test(blocks_share_the_panels_so_that_no_wave_is_half_empty),
        cmocka_unit_test(overlap_changes_no_choice_that_bears_on_the_result),
        cmocka_unit_test(bad_shapes_and_pointers_are_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
