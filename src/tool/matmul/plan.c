#include "tool/matmul/plan.h"

#include "tool/base/memory.h"
#include "tool/matmul/search.h"
#include "tool/matmul/tilings.h"

enum { GEMV_PREFETCH_BLOCKS = 32 };

#define NAMES(family, rest)                                                                        \
    { "qmm_" family "_f16_" rest, "qmm_" family "_bf16_" rest }
#define GEMV(warps)                                                                                \
    {GT_QMM_GEMV, NAMES("gemv", "w" #warps), .tile_m = 2, .tile_strips = 1, .threads = (warps)*32},
#define MMA(m, strips, warps, team_count, stage_count)                                             \
    {GT_QMM_MMA,                                                                                   \
     NAMES("mma", "m" #m "_" #strips "x" #warps "x" #team_count "_s" #stage_count),                \
     .tile_m = (m),                                                                                \
     .tile_strips = (strips) * (warps),                                                            \
     .threads = (warps) * (team_count)*32,                                                         \
     .teams = (team_count),                                                                        \
     .stages = (stage_count)},
#define WGMMA(m, warpgroups, resident)                                                             \
    {GT_QMM_WGMMA,                                                                                 \
     NAMES("wgmma", "m" #m "_w" #warpgroups),                                                      \
     .tile_m = (m),                                                                                \
     .tile_strips = (warpgroups)*GT_QMM_PANEL_STRIPS,                                              \
     .threads = (warpgroups)*128 + GT_QMM_PRODUCER_THREADS(m, warpgroups),                         \
     .most_resident = (resident)},

const struct gt_qmm_tiling gt_qmm_tilings[] = {GT_QMM_GEMV_TILINGS(GEMV) GT_QMM_MMA_TILINGS(MMA)
                                                   GT_QMM_WGMMA_TILINGS(WGMMA)};
const uint32_t gt_qmm_tiling_count = GT_COUNT_OF(gt_qmm_tilings);

static uint32_t sums_bytes(const struct gt_qmm_tiling *tiling, uint32_t strips) {
    return strips * (tiling->tile_m / 8) * GT_QMM_FRAGMENT_BYTES;
}

static uint32_t lay_out_mma(const struct gt_qmm_tiling *tiling,
                            struct gt_qmm_arguments *arguments) {
    arguments->stage_bytes = tiling->tile_strips * arguments->matrix.block_bytes +
                             GT_MIN(arguments->m, tiling->tile_m) * GT_QMM_X_PITCH_BYTES;
    uint32_t partial_bytes = tiling->teams > 1 ? sums_bytes(tiling, tiling->tile_strips) : 0;
    return tiling->teams * GT_MAX(tiling->stages * arguments->stage_bytes, partial_bytes);
}

static uint32_t lay_out_wgmma(const struct gt_qmm_plan *plan, struct gt_qmm_arguments *arguments) {
    const struct gt_qmm_tiling *tiling = plan->tiling;
    const struct gt_qmm_matrix *matrix = &arguments->matrix;
    uint32_t dealt = gt_qmm_dealt_panels(plan, matrix);
    uint32_t most_panels = gt_qmm_ceil_div(dealt, plan->blocks);
    arguments->block_panels = dealt / plan->blocks;
    arguments->longer_blocks = dealt % plan->blocks;
    arguments->has_pairs = plan->has_pairs;
    arguments->rounds =
        gt_qmm_ceil_div(most_panels, tiling->tile_strips / GT_QMM_PANEL_STRIPS >> plan->team_shift);
    arguments->team_shift = plan->team_shift;
    arguments->x_rows = GT_MIN(gt_qmm_ceil_div(arguments->m, 8) * 8, tiling->tile_m);
    arguments->stages = plan->stages;
    arguments->handover_block = plan->handover_block;
    arguments->prefetch_delay_ns = plan->prefetch_delay_ns;
    arguments->depth_shift = plan->depth_shift;
    arguments->splits = plan->splits;
    arguments->split_blocks =
        gt_qmm_ceil_div(matrix->column_blocks >> plan->depth_shift, plan->splits)
        << plan->depth_shift;

    uint32_t panels = gt_qmm_ceil_div(most_panels, arguments->rounds);
    uint32_t strips = panels * GT_QMM_PANEL_STRIPS;
    uint32_t used_bytes = tiling->tile_m * GT_QMM_BLOCK_COLUMNS * 2 + strips * matrix->block_bytes;
    arguments->stage_bytes =
        gt_qmm_ceil_div(used_bytes << plan->depth_shift, GT_QMM_SWIZZLE_BYTES) *
        GT_QMM_SWIZZLE_BYTES;
    uint32_t senders = (plan->splits << plan->team_shift) - 1;
    uint32_t box_bytes = sums_bytes(tiling, gt_qmm_ceil_div(strips, plan->splits) * senders);
    if (!senders && tiling->tile_m >= GT_QMM_TALL_TILE) {
        box_bytes = panels * GT_QMM_PANEL_ROWS * tiling->tile_m * 2;
        // The copy engine needs rows aligned to 16 bytes.
        arguments->has_outbox = (uintptr_t)arguments->y % 16 == 0 && matrix->n % 8 == 0;
    }
    return GT_QMM_SWIZZLE_BYTES + plan->stages * arguments->stage_bytes + box_bytes;
}

uint32_t gt_qmm_lay_out(const struct gt_qmm_plan *plan, struct gt_qmm_arguments *arguments) {
    arguments->prefetch_blocks = plan->prefetch_blocks;
    arguments->prefetch_step = GT_MAX(plan->prefetch_step, 1);
    if (plan->tiling->family == GT_QMM_GEMV)
        return 0;
    return plan->tiling->family == GT_QMM_MMA ? lay_out_mma(plan->tiling, arguments)
                                              : lay_out_wgmma(plan, arguments);
}

static uint64_t tile_count(const struct gt_qmm_tiling *tiling,
                           const struct gt_qmm_arguments *problem) {
    return (uint64_t)gt_qmm_ceil_div(problem->matrix.n, tiling->tile_strips * GT_QMM_STRIP_ROWS) *
           gt_qmm_ceil_div(problem->m, tiling->tile_m);
}

// As many warps a strip as have columns to read and fit on the chip at once. Where the next kernel
// can prefetch all of its weights, half as many leave it room to.
static const struct gt_qmm_tiling *choose_gemv(const struct gt_qmm_chip *chip,
                                               const struct gt_qmm_arguments *problem) {
    bool leaves_room = chip->has_wgmma && problem->matrix.column_blocks <= GEMV_PREFETCH_BLOCKS;
    const uint64_t resident_threads = (uint64_t)chip->multiprocessors * 1024 >> leaves_room;
    const struct gt_qmm_tiling *tiling = gt_qmm_tilings;
    while (tiling[1].family == GT_QMM_GEMV &&
           (tile_count(tiling, problem) * tiling->threads > resident_threads ||
            tiling->threads / 32 > problem->matrix.column_blocks))
        tiling++;
    return tiling;
}

// The largest tile that x fills by more than half, and that leaves most of the chip busy.
static const struct gt_qmm_tiling *choose_mma(const struct gt_qmm_chip *chip,
                                              const struct gt_qmm_arguments *problem) {
    const struct gt_qmm_tiling *best = NULL;
    for (const struct gt_qmm_tiling *tiling = gt_qmm_tilings; tiling->family <= GT_QMM_MMA;
         tiling++)
        if (tiling->family == GT_QMM_MMA &&
            (!best || (problem->m > tiling->tile_m / 2 &&
                       tile_count(tiling, problem) * 4 >= chip->multiprocessors * 3ULL)))
            best = tiling;
    return best;
}

static struct gt_qmm_plan choose_wgmma(const struct gt_qmm_chip *chip,
                                       const struct gt_qmm_arguments *problem) {
    struct gt_qmm_plan plans[GT_QMM_MAX_PLANS];
    uint32_t count = gt_qmm_list_plans(chip, problem, plans), best = 0;
    double best_ns = 0;
    for (uint32_t i = 0; i < count; i++) {
        double plan_ns = gt_qmm_estimate_ns(chip, problem, &plans[i]);
        if (i == 0 || plan_ns < best_ns)
            best = i, best_ns = plan_ns;
    }
    return plans[best];
}

struct gt_qmm_plan gt_qmm_choose(const struct gt_qmm_chip *chip, const struct gt_qmm_matrix *matrix,
                                 uint32_t m) {
    const struct gt_qmm_arguments problem = {.matrix = *matrix, .m = m};
    // With many strips gemv fills the registers, and leaves no room for the next kernel to
    // prefetch.
    bool is_wide = matrix->panels * GT_QMM_PANEL_STRIPS > 2 * chip->multiprocessors;
    bool is_vector = m <= gt_qmm_tilings->tile_m;
    if (chip->has_wgmma && (!is_vector || is_wide))
        return choose_wgmma(chip, &problem);
    if (!is_vector)
        return (struct gt_qmm_plan){.tiling = choose_mma(chip, &problem)};
    const struct gt_qmm_tiling *tiling = choose_gemv(chip, &problem);
    return (struct gt_qmm_plan){
        .tiling = tiling,
        .overlaps = chip->can_overlap,
        .prefetch_blocks = chip->can_overlap ? GEMV_PREFETCH_BLOCKS : 0,
        .prefetch_step = tiling->threads / 64,
    };
}
