#include "tool/matmul/search.h"

#include "tool/base/memory.h"

#include <math.h>

enum {
    RESERVED_BYTES = 1536, // of shared memory for each block, by the driver and for the barriers
    MAX_SPLITS = 8,
    SLOW_STAGES = 7,  // for a plan that streams slowly; more only delay the first
    SHALLOW_NS = 160, // for one column block of one panel, in stages that are one deep
    // Counts of a panel's column blocks, for each multiprocessor. Fitted on an H100 and an H200.
    RING_BLOCKS = 32,     // more in flight only delay the first
    PREFETCH_BLOCKS = 16, // last through the gap between two kernels; half with deep stages
    WHOLE_BLOCKS = 32,    // of two kernels fit in L2 together, on an H100 too
    PREFETCH_STEP = 2,    // half of what keeps memory busy
    LEAST_SHARERS = 8,    // blocks for a tile of x; with fewer, the tiles in use overflow L2
};

struct search {
    const struct gt_qmm_chip *chip;
    struct gt_qmm_arguments problem;
    struct gt_qmm_plan *plans;
    uint32_t count;
};

// What a plan asks of the busiest multiprocessor.
struct load {
    uint64_t blocks;                                      // in all
    uint32_t resident;                                    // at a time
    uint32_t panels, round_panels, rounds, column_blocks; // of one block
};

static uint32_t warpgroups(const struct gt_qmm_tiling *tiling) {
    return tiling->tile_strips / GT_QMM_PANEL_STRIPS;
}

static struct load load_of(const struct gt_qmm_chip *chip, const struct gt_qmm_arguments *problem,
                           const struct gt_qmm_plan *plan) {
    // Clusters cannot span the chip's groups of multiprocessors, and large ones leave some idle.
    uint32_t usable = plan->splits <= 2 ? chip->multiprocessors : chip->multiprocessors * 5 / 6;
    uint64_t clusters = (uint64_t)plan->blocks * gt_qmm_ceil_div(problem->m, plan->tiling->tile_m);
    usable = GT_MAX(usable / plan->splits, 1);
    struct load load = {
        .blocks = (clusters + usable - 1) / usable,
        .panels = gt_qmm_ceil_div(gt_qmm_dealt_panels(plan, &problem->matrix), plan->blocks),
        .column_blocks = gt_qmm_ceil_div(problem->matrix.column_blocks, plan->splits),
    };
    load.resident = GT_MIN(load.blocks, plan->tiling->most_resident);
    load.rounds = gt_qmm_ceil_div(load.panels, warpgroups(plan->tiling) >> plan->team_shift);
    load.round_panels = gt_qmm_ceil_div(load.panels, load.rounds);
    return load;
}

static bool is_prefetched_whole(const struct load *load) {
    return load->blocks * load->panels * load->column_blocks <= WHOLE_BLOCKS;
}

// Whether memory limits a plan that hands over to the next kernel as it streams. Deep stages then
// gain nothing, and hand over less precisely.
static bool streams_slowly(const struct gt_qmm_chip *chip, const struct gt_qmm_matrix *matrix,
                           const struct gt_qmm_plan *plan, const struct load *load) {
    double round_bytes = (double)GT_QMM_PANEL_STRIPS * matrix->block_bytes * plan->blocks;
    return plan->leaves_room && plan->splits == 1 && !is_prefetched_whole(load) &&
           round_bytes / chip->bytes_per_ns > SHALLOW_NS;
}

// Sets as many stages as fit and help. Returns whether they are enough for a steady stream.
static bool fit_stages(struct search *search, struct gt_qmm_plan *plan, const struct load *load) {
    uint32_t resident = load->resident << plan->leaves_room, teams = 1 << plan->team_shift;
    uint32_t room_bytes = (search->chip->shared_bytes + RESERVED_BYTES) / resident - RESERVED_BYTES;
    plan->stages = 0;
    uint32_t fixed_bytes = gt_qmm_lay_out(plan, &search->problem);
    uint32_t all = (search->problem.split_blocks >> plan->depth_shift) * load->rounds;
    uint32_t least = GT_MIN(GT_MAX(2 * teams, 3), all);
    uint32_t most = streams_slowly(search->chip, &search->problem.matrix, plan, load)
                        ? SLOW_STAGES
                        : GT_QMM_MAX_STAGES;
    uint32_t useful = RING_BLOCKS / (load->resident * load->round_panels) >> plan->depth_shift;
    if (fixed_bytes >= room_bytes)
        return false;
    plan->stages = GT_MIN(GT_MIN(GT_MAX(useful, least), GT_MIN(all, most)),
                          (room_bytes - fixed_bytes) / search->problem.stage_bytes);
    if (plan->stages < all)
        plan->stages -= plan->stages % teams; // each team keeps to stages of its own
    return plan->stages >= least;
}

// Deep stages take fewer copies, whose rate limits a short tile. In half of the room, three of them
// hold too little in flight.
static bool fit_ring(struct search *search, struct gt_qmm_plan *plan, const struct load *load) {
    uint32_t tile_m = plan->tiling->tile_m;
    bool is_shallow = tile_m >= GT_QMM_TALL_TILE ||
                      streams_slowly(search->chip, &search->problem.matrix, plan, load);
    uint32_t deepest = is_shallow ? 0 : tile_m > 16 || plan->leaves_room ? 1 : 2;
    for (uint32_t shift = deepest + 1; shift-- > 0;) {
        plan->depth_shift = shift;
        bool is_even = search->problem.matrix.column_blocks % (1 << shift) == 0 &&
                       load->column_blocks >> shift >> plan->team_shift > 0;
        if ((is_even || shift == 0) && fit_stages(search, plan, load) &&
            (shift == 0 || !plan->leaves_room || plan->stages > 3))
            return true;
    }
    return false;
}

// The next kernel's blocks must all start before any of these ends, or two of them share a
// multiprocessor and take a third longer. But a prefetch before the last sixth of the stream
// only slows it. So they start an eighth sooner than that, and sleep.
static void plan_handover(const struct search *search, struct gt_qmm_plan *plan,
                          const struct load *load) {
    const struct gt_qmm_matrix *matrix = &search->problem.matrix;
    uint32_t prefetch_block = load->column_blocks - gt_qmm_ceil_div(load->column_blocks, 6);
    uint32_t margin_blocks = load->column_blocks / 8;
    double stream_ns = (double)GT_QMM_PANEL_STRIPS * matrix->block_bytes * matrix->panels *
                       matrix->column_blocks / search->chip->bytes_per_ns;
    uint32_t block = prefetch_block - margin_blocks;
    plan->handover_block = block >> plan->depth_shift << plan->depth_shift;
    plan->prefetch_delay_ns =
        (uint32_t)(stream_ns * margin_blocks / load->column_blocks / load->rounds);
}

// A block that can only start as another leaves has time for just one step.
static void plan_overlap(const struct search *search, struct gt_qmm_plan *plan,
                         const struct load *load) {
    uint32_t panels = load->resident * load->round_panels;
    plan->overlaps = true;
    plan->prefetch_step = GT_MAX(PREFETCH_STEP / panels, 1);
    if (!plan->leaves_room) {
        plan->prefetch_blocks = load->blocks == load->resident ? 2 * plan->prefetch_step : 0;
    } else if (is_prefetched_whole(load)) {
        plan->prefetch_blocks = load->column_blocks;
    } else {
        plan->prefetch_blocks = GT_MAX(PREFETCH_BLOCKS / panels >> plan->depth_shift, 1);
        plan_handover(search, plan, load);
    }
}

static void try_blocks(struct search *search, struct gt_qmm_plan shape, uint32_t blocks) {
    shape.blocks = blocks;
    struct load load = load_of(search->chip, &search->problem, &shape);
    uint32_t busy_warpgroups = load.round_panels << shape.team_shift;
    if (2 * busy_warpgroups <= warpgroups(shape.tiling) ||
        (shape.splits > 1 && (load.rounds > 1 || load.blocks > load.resident)))
        return;
    // Where blocks end at different times, the next kernel's pile up in the room that opens first.
    bool ends_together =
        load.blocks == 1 && (uint64_t)(blocks - 1) * load.panels < search->problem.matrix.panels;
    bool may_leave_room = 2 * load.blocks <= shape.tiling->most_resident &&
                          (ends_together || is_prefetched_whole(&load));
    for (uint32_t leaves_room = 0; leaves_room <= may_leave_room; leaves_room++) {
        struct gt_qmm_plan plan = shape;
        plan.leaves_room = leaves_room;
        if (search->count == GT_QMM_MAX_PLANS || !fit_ring(search, &plan, &load))
            continue;
        if (search->chip->can_overlap)
            plan_overlap(search, &plan, &load);
        search->plans[search->count++] = plan;
    }
}

// Only where that takes half a panel from the busiest block.
static void try_pairs(struct search *search, struct gt_qmm_plan shape, uint32_t blocks) {
    uint32_t panels = search->problem.matrix.panels;
    shape.has_pairs = true;
    if (shape.tiling->tile_m == GT_QMM_PAIRED_TILE && shape.splits == 1 && blocks > 0 &&
        gt_qmm_ceil_div(panels + blocks / 2, blocks) == gt_qmm_ceil_div(panels, blocks))
        try_blocks(search, shape, blocks);
}

// A single round in each block, or the panels spread over whole waves of blocks.
static void try_shape(struct search *search, struct gt_qmm_plan shape) {
    uint32_t panels = search->problem.matrix.panels;
    uint32_t one_round = gt_qmm_ceil_div(panels, warpgroups(shape.tiling) >> shape.team_shift);
    uint64_t tiles =
        (uint64_t)gt_qmm_ceil_div(search->problem.m, shape.tiling->tile_m) * shape.splits;
    uint32_t multiprocessors = search->chip->multiprocessors;
    uint64_t waves =
        (GT_MIN(one_round, LEAST_SHARERS) * tiles + multiprocessors - 1) / multiprocessors;
    try_blocks(search, shape, one_round);
    for (uint32_t more = 0; more <= (waves > 1); more++) {
        uint32_t blocks = GT_MIN((waves + more) * multiprocessors / tiles, panels);
        if (blocks != one_round)
            try_blocks(search, shape, blocks);
        try_pairs(search, shape, blocks - blocks % 2);
    }
}

// Up to 64 rows, only the shortest tile that holds them all; beyond, any that is no taller.
static bool suits(uint32_t tile_m, uint32_t m) {
    uint32_t next_shorter = tile_m - GT_MIN(tile_m / 2, 32);
    return tile_m >= GT_MIN(m, 64) && next_shorter < GT_MAX(m, 8);
}

uint32_t gt_qmm_list_plans(const struct gt_qmm_chip *chip, const struct gt_qmm_arguments *problem,
                           struct gt_qmm_plan plans[GT_QMM_MAX_PLANS]) {
    static const uint32_t splits[] = {1, 2, 3, 4, MAX_SPLITS};
    struct search search = {chip, *problem, plans, 0};
    for (const struct gt_qmm_tiling *tiling = gt_qmm_tilings;
         tiling < gt_qmm_tilings + gt_qmm_tiling_count; tiling++) {
        if (tiling->family != GT_QMM_WGMMA || !suits(tiling->tile_m, problem->m))
            continue;
        for (size_t i = 0; i < GT_COUNT_OF(splits) && splits[i] <= problem->matrix.column_blocks;
             i++) {
            bool has_teams = splits[i] > 1 && tiling->tile_m < GT_QMM_TALL_TILE;
            for (uint32_t shift = 0; shift <= has_teams && warpgroups(tiling) >> shift; shift++)
                try_shape(&search, (struct gt_qmm_plan){
                                       .tiling = tiling, .splits = splits[i], .team_shift = shift});
        }
    }
    return search.count;
}

// Somewhat more than the largest, since the parts of a kernel never overlap fully.
static double soft_max(const double values[4]) {
    double sum = 0;
    for (int i = 0; i < 4; i++)
        sum += values[i] * values[i] * values[i] * values[i];
    return sqrt(sqrt(sum));
}

// Fitted to 126 shapes on an H200. It only has to rank plans.
double gt_qmm_estimate_ns(const struct gt_qmm_chip *chip, const struct gt_qmm_arguments *problem,
                          const struct gt_qmm_plan *plan) {
    const struct gt_qmm_matrix *matrix = &problem->matrix;
    const struct load load = load_of(chip, problem, plan);
    const double rows = plan->tiling->tile_m, teams = 1 << plan->team_shift;
    const double depth = 1 << plan->depth_shift, senders = plan->splits * teams - 1;
    const double waves = ceil((double)load.blocks / load.resident);
    const double team_blocks = waves * load.rounds * load.column_blocks / teams;
    // With two sets of registers, a warpgroup holds a stage until it has begun the next.
    const double free_stages = plan->stages / teams - (warpgroups(plan->tiling) < 4);
    // A short tile that waits for memory has time to spare for its copies.
    const bool hides_copies = rows <= 16 && streams_slowly(chip, matrix, plan, &load);

    // For one column block of one panel.
    const double copy_ns = hides_copies ? 0 : 30 / depth;
    const double tensor_ns = GT_MAX(105 + 1.25 * rows + copy_ns, 2.5 * rows);
    const double warpgroup_ns = 191 + 0.65 * rows;
    const double refill_ns = 690 / (GT_MAX(free_stages, 1) * depth);
    const double memory_ns = GT_QMM_PANEL_STRIPS * matrix->block_bytes / chip->bytes_per_ns;
    const double limits_ns[] = {
        tensor_ns * (double)load.blocks * (load.panels - 0.4 * plan->has_pairs) *
            load.column_blocks,
        warpgroup_ns * team_blocks,
        refill_ns * team_blocks,
        memory_ns * matrix->panels * matrix->column_blocks,
    };
    const double start_ns = plan->leaves_room ? 980 : 1740;
    const double gather_ns = 210 + rows * (5.0 * matrix->panels / plan->blocks + 5.6 * senders);
    return soft_max(limits_ns) + waves * (start_ns + (senders > 0 ? gather_ns : 0));
}
