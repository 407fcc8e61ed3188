// The kernel for Hopper. It computes the transpose of y, so that the weights are wgmma's register
// operand and never return to shared memory once expanded, and any multiple of 8 rows of x is a
// whole instruction.
//
// The blocks of one tile of x share the panels evenly, and each takes its own in rounds of at most
// a panel for each warpgroup. A round with fewer is shorter, since the warpgroups share the tensor
// cores, so no last wave is left half empty. Where even that leaves too much idle, blocks go in
// pairs, which both take the panel between them, each for half of the tile's rows. One thread keeps
// a ring of stages full through the copy engine; a stage is some column blocks of x, and then of
// each of the round's panels.
//
// Where there are too few panels to fill the chip, a cluster's blocks and their teams of warpgroups
// split the columns of a single round, and send their sums straight to each other's shared memory.
#pragma once

#include "tool/matmul/hopper.cuh"
#include "tool/matmul/overlap.cuh"

struct barriers {
    uint64_t full[GT_QMM_MAX_STAGES], empty[GT_QMM_MAX_STAGES];
    uint64_t inbox[8]; // for each strip that this block finishes
};

// A block's part of the product, and its ring.
template <int TILE_M> struct block_share {
    static constexpr int X_HALF_BYTES = TILE_M * 128;

    const gt_qmm_arguments &arguments;
    barriers &signals;
    uint8_t *ring;
    const gt_qmm_matrix &matrix = arguments.matrix;
    // The copy engine is slow past the end of x, so the last tile repeats rows of the one before.
    const uint32_t first_m = min(blockIdx.z * TILE_M, max(arguments.m, TILE_M) - TILE_M);
    const uint32_t first_block = min(blockIdx.y * arguments.split_blocks, matrix.column_blocks);
    const uint32_t blocks = min(arguments.split_blocks, matrix.column_blocks - first_block);
    const uint32_t depth_shift = TILE_M < GT_QMM_TALL_TILE ? arguments.depth_shift : 0;
    const uint32_t depth = 1 << depth_shift, x_bytes = 2 * X_HALF_BYTES * depth;
    const uint32_t slice_bytes = arguments.x_rows * 128;
    const uint32_t panel_bytes = GT_QMM_PANEL_STRIPS * matrix.block_bytes;

    uint32_t rounds_left = arguments.rounds; // with this one
    uint32_t first_panel = first_panel_of(blockIdx.x);
    uint32_t panels = round_panels();

    __device__ __forceinline__ bool has_pairs() const {
        return TILE_M == GT_QMM_PAIRED_TILE && arguments.has_pairs;
    }

    __device__ __forceinline__ uint32_t first_panel_of(uint32_t block) const {
        return block * arguments.block_panels + min(block, arguments.longer_blocks) -
               (has_pairs() ? (block + 1) / 2 : 0);
    }

    __device__ __forceinline__ bool is_halved(uint32_t panel) const {
        return has_pairs() && first_panel + panel == first_panel_of(blockIdx.x | 1);
    }

    __device__ __forceinline__ uint32_t round_panels() const {
        const uint32_t all = arguments.block_panels + (blockIdx.x < arguments.longer_blocks);
        return arguments.rounds > 1 ? (all + rounds_left - 1) / arguments.rounds : all;
    }

    __device__ __forceinline__ bool next_round() {
        if (--rounds_left == 0)
            return false;
        first_panel += panels;
        panels = round_panels();
        return true;
    }

    __device__ __forceinline__ uint8_t *stage(uint32_t slot) const {
        return ring + slot * arguments.stage_bytes;
    }

    // The inbox for partial sums where the columns are split, and otherwise the outbox for y.
    __device__ __forceinline__ uint8_t *box() const {
        return stage(arguments.stages);
    }
};

template <int TILE_M> struct producer : block_share<TILE_M> {
    using share = block_share<TILE_M>;
    using share::arguments, share::signals, share::blocks, share::depth, share::panels,
        share::panel_bytes, share::stage;

    const tensor_map &x_map;
    const size_t panel_pitch = size_t(share::matrix.column_blocks) * panel_bytes;

    __device__ __forceinline__ const uint8_t *round_weights() const {
        return arguments.packed + share::first_panel * panel_pitch +
               size_t(share::first_block) * panel_bytes;
    }

    __device__ __forceinline__ void prefetch_weights() const {
        if (arguments.prefetch_delay_ns &&
            barrier_opens_within(&signals.full[0], arguments.prefetch_delay_ns))
            return; // the copies have begun
        prefetch(arguments, round_weights(), blocks,
                 {panels, arguments.prefetch_step * panel_bytes, panel_pitch});
    }

    __device__ __forceinline__ void request_weights(const uint8_t *from, uint32_t slot,
                                                    uint64_t policy) const {
        uint8_t *to = stage(slot) + share::x_bytes;
        const uint32_t bytes = depth * panel_bytes;
        barrier_arrive_expecting(&signals.full[slot],
                                 2 * depth * share::slice_bytes + panels * bytes);
#pragma unroll 1
        for (uint32_t i = 0; i < panels; i++, to += bytes, from += panel_pitch)
            copy_bulk(to, from, bytes, &signals.full[slot], policy);
    }

    __device__ __forceinline__ void request_x(uint32_t block, uint32_t slot) const {
        const uint32_t first = (share::first_block + block) * 2;
        if (gt_qmm_x_slices(&arguments) > 1)
            return copy_tiles(stage(slot), &x_map, first, share::first_m, &signals.full[slot]);
#pragma unroll 1
        for (uint32_t i = 0; i < 2 * depth; i++)
            copy_tile(stage(slot) + i * share::slice_bytes, &x_map, (first + i) * 64,
                      share::first_m, &signals.full[slot]);
    }

    // No other thread need wait for the previous kernel: each store of y follows from these copies.
    __device__ __forceinline__ void run() {
        const uint64_t policy = cache_policy(gridDim.z == 1);
        uint32_t slot = 0, parity = 1;
        wait_for_previous_kernel();
        do {
            const uint8_t *from = round_weights();
#pragma unroll 1
            for (uint32_t block = 0; block < blocks; block += depth, from += depth * panel_bytes) {
                if (block == arguments.handover_block && share::rounds_left == 1)
                    let_next_kernel_start();
                barrier_wait(&signals.empty[slot], parity);
                request_weights(from, slot, policy);
                request_x(block, slot);
                if (++slot == arguments.stages)
                    slot = 0, parity ^= 1;
            }
        } while (share::next_round());
        let_next_kernel_start();
    }
};

template <class T, int TILE_M, int WARPGROUPS> struct consumer : block_share<TILE_M> {
    using share = block_share<TILE_M>;
    using share::arguments, share::signals, share::matrix, share::first_m, share::X_HALF_BYTES;
    static constexpr int FRAGMENTS = TILE_M / 8;
    // With two sets of registers, one half of a block is expanded while the other is multiplied.
    // Four warpgroups have room for only one, and keep the tensor cores busy between them.
    static constexpr int SETS = WARPGROUPS < 4 ? 2 : 1;
    using tile_sums = float[FRAGMENTS * 4];

    const tensor_map &y_map;
    const uint32_t warp, lane = threadIdx.x % 32;
    const uint32_t teams = 1 << arguments.team_shift, team = kept_uniform(warp / 4 & (teams - 1));
    const uint32_t iterations = kept_uniform(share::blocks >> share::depth_shift);
    const uint32_t panel = warp / 4 >> arguments.team_shift;
    const uint32_t strip = panel * GT_QMM_PANEL_STRIPS + warp % 4; // both within the round
    const block_reader reader{share::x_bytes + panel * share::depth * share::panel_bytes +
                                  warp % 4 * matrix.block_bytes,
                              matrix.group_shift, lane};
    uint32_t slot = team, parity = 0;

    __device__ __forceinline__ void advance() {
        slot += teams;
        if (slot >= arguments.stages)
            slot = team, parity ^= 1;
    }

    // Starts 64 columns.
    template <int COUNT>
    DEVICE void multiply(float (&sums)[COUNT], uint32_t (&weights)[4][4], const packed_half &packed,
                         uint64_t x) {
#pragma unroll
        for (int step = 0; step < 4; step++) {
            expand<T>(packed, step, weights[step]);
            pin(weights[step]);
        }
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int step = 0; step < 4; step++)
            wgmma<T>(sums, weights[step], x + step * 2);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

    // Each thread frees a stage for itself, since racecheck accepts no other for those that read
    // it.
    template <int COUNT>
    __device__ __forceinline__ void accumulate(float (&sums)[COUNT], uint32_t first_row) {
        uint32_t weights[SETS][4][4];
        uint32_t last_slot = 0;
        uint32_t has_last = 0;
        pin(sums);
#pragma unroll 1
        for (uint32_t iteration = team; iteration < iterations; iteration += teams) {
            const uint8_t *stage = share::stage(slot);
            uint64_t x = swizzled_operand(shared_address(stage) + first_row * 128 & 0x3ffff);
            barrier_wait(&signals.full[slot], parity);
            uint32_t count = share::depth;
#pragma unroll 1
            do {
                const packed_half first = reader.load_half(stage, 0);
                packed_half second;
                if (SETS == 2)
                    second = reader.load_half(stage, 1);
                multiply(sums, weights[0], first, x);
                if (SETS == 1)
                    second = reader.load_half(stage, 1);
                wgmma_wait<SETS - 1>();
                if (SETS == 2)
                    barrier_arrive_if(has_last, &signals.empty[last_slot]);
                multiply(sums, weights[SETS - 1], second, x + share::slice_bytes / 16);
                wgmma_wait<SETS - 1>();
                has_last = 0;
                stage += share::panel_bytes;
                x += 2 * share::slice_bytes / 16;
            } while (--count);
            if (SETS == 1)
                barrier_arrive_if(true, &signals.empty[slot]);
            has_last = 1, last_slot = slot;
            advance();
        }
        wgmma_wait<0>();
        pin(sums);
        if (SETS == 2)
            barrier_arrive_if(has_last, &signals.empty[last_slot]);
    }

    // A warpgroup with no panel in this round still has its part in freeing the stages.
    __device__ __forceinline__ void sit_out() {
#pragma unroll 1
        for (uint32_t iteration = team; iteration < iterations; iteration += teams) {
            barrier_wait(&signals.full[slot], parity);
            barrier_arrive_if(true, &signals.empty[slot]);
            advance();
        }
    }

    // Of the warps that share a strip, one adds the others' sums to its own, in a fixed order, and
    // returns true. An inbox holds [strip][sender][fragment][lane].
    __device__ __forceinline__ bool gather(tile_sums &sums) const {
        const uint32_t splits = arguments.splits, others = splits * teams - 1;
        const uint32_t box = strip / splits, owner_rank = strip - box * splits;
        const uint32_t owner = (box & (teams - 1)) * splits + owner_rank;
        const uint32_t self = team * splits + blockIdx.y;
        const float4 *inbox =
            reinterpret_cast<const float4 *>(share::box()) + box * others * FRAGMENTS * 32 + lane;
        if (self != owner) {
            const uint32_t place = self - (self > owner);
            const uint32_t to = address_in_block(inbox + place * FRAGMENTS * 32, owner_rank);
            const uint32_t arrived = address_in_block(&signals.inbox[box], owner_rank);
#pragma unroll
            for (int i = 0; i < FRAGMENTS; i++)
                send_fragment(to + i * GT_QMM_FRAGMENT_BYTES, sums + i * 4, arrived);
            return false;
        }
        if (lane == 0)
            barrier_arrive_expecting(&signals.inbox[box],
                                     others * FRAGMENTS * GT_QMM_FRAGMENT_BYTES);
        barrier_wait<true>(&signals.inbox[box], 0);
#pragma unroll 1
        for (uint32_t sender = 0; sender < others; sender++)
#pragma unroll
            for (int i = 0; i < FRAGMENTS; i++, inbox += 32) {
                const float4 part = *inbox;
                float *own = sums + i * 4;
                own[0] += part.x, own[1] += part.y, own[2] += part.z, own[3] += part.w;
            }
        return true;
    }

    // The lane's two neighbours in row `index` / 2 * 8 + `index` % 2 of its rows.
    DEVICE uint32_t result_pair(const float *sums, int index) {
        const float *first = sums + index / 2 * 4 + index % 2;
        return round_pair<T>(first[0] * T::GAIN, first[2] * T::GAIN);
    }

    template <int COUNT>
    __device__ __forceinline__ void store_directly(const float (&sums)[COUNT],
                                                   uint32_t first_row) const {
        const uint32_t n =
            (share::first_panel * GT_QMM_PANEL_STRIPS + strip) * GT_QMM_STRIP_ROWS + lane / 4 * 2;
        const uint32_t m = first_m + first_row + lane % 4 * 2, width = matrix.n;
        const int rows = n < width ? int(arguments.m - m) : 0;
        uint16_t *const first = arguments.y + size_t(m) * width + n;
        if (width % 2 == 0 && reinterpret_cast<uintptr_t>(arguments.y) % 4 == 0) {
#pragma unroll
            for (int i = 0; i < COUNT / 2; i++)
                if (const int row = i / 2 * 8 + i % 2; row < rows)
                    *reinterpret_cast<uint32_t *>(first + size_t(row) * width) =
                        result_pair(sums, i);
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++)
            if (const int row = i / 2 * 8 + i % 2; row < rows) {
                first[size_t(row) * width] = uint16_t(result_pair(sums, i));
                if (n + 1 < width)
                    first[size_t(row) * width + 1] = uint16_t(result_pair(sums, i) >> 16);
            }
    }

    // The copy engine writes whole lines, while the next round is under way. An outbox has rows of
    // 128 bytes, in the same swizzle as x.
    __device__ __forceinline__ void store_by_outbox(const tile_sums &sums) const {
        uint8_t *outbox = share::box() + panel * X_HALF_BYTES;
        const bool is_sender = threadIdx.x % 128 == 0;
        if (is_sender)
            wait_for_stored_tiles();
        sync_warpgroup(panel);
#pragma unroll
        for (int i = 0; i < FRAGMENTS * 2; i++) {
            const uint32_t row = lane % 4 * 2 + i % 2, column = warp % 4 * 32 + lane / 4 * 4;
            *reinterpret_cast<uint32_t *>(outbox + i / 2 * GT_QMM_SWIZZLE_BYTES + row * 128 +
                                          (column ^ row * 16)) = result_pair(sums, i);
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        sync_warpgroup(panel);
        if (is_sender)
            store_tile(&y_map, (share::first_panel + panel) * GT_QMM_PANEL_ROWS, first_m, outbox);
    }

    __device__ __forceinline__ void take_half() {
        if constexpr (TILE_M == GT_QMM_PAIRED_TILE) {
            const uint32_t first_row = blockIdx.x % 2 * (TILE_M / 2);
            float sums[FRAGMENTS * 2] = {};
            accumulate(sums, first_row);
            store_directly(sums, first_row);
        }
    }

    __device__ __forceinline__ void run() {
        const bool has_outbox = TILE_M >= GT_QMM_TALL_TILE && arguments.has_outbox;
        do {
            const bool has_panel = panel < share::panels;
            if (has_panel && share::is_halved(panel)) {
                take_half();
                continue;
            }
            tile_sums sums = {};
            if (has_panel)
                accumulate(sums, 0);
            else
                sit_out();
            if (arguments.splits > 1)
                wait_for_cluster();
            if (!has_panel || (arguments.splits > 1 && !gather(sums)))
                continue;
            if (has_outbox)
                store_by_outbox(sums);
            else
                store_directly(sums, 0);
        } while (share::next_round());
        if (has_outbox)
            wait_for_stored_tiles();
    }
};

// A warp for each kind of barrier, and a lane for each barrier.
DEVICE void set_up(barriers &signals, uint32_t warp, uint32_t readers) {
    const uint32_t lane = threadIdx.x % 32;
    if (warp == 0 && lane < GT_QMM_MAX_STAGES)
        barrier_init(&signals.full[lane], 1);
    if (warp == 1 && lane < GT_QMM_MAX_STAGES)
        barrier_init(&signals.empty[lane], readers);
    if (warp == 2 && lane < sizeof signals.inbox / sizeof *signals.inbox)
        barrier_init(&signals.inbox[lane], 1);
    publish_barriers();
    __syncthreads();
}

template <class T, int TILE_M, int WARPGROUPS>
DEVICE void run_wgmma(const gt_qmm_arguments &arguments, const tensor_map &x_map,
                      const tensor_map &y_map) {
    constexpr bool BORROWS_REGISTERS = GT_QMM_PRODUCER_THREADS(TILE_M, WARPGROUPS) == 128;
    constexpr int WARPS = WARPGROUPS * 4;
    __shared__ barriers own_signals;
    barriers &signals = *kept_shared(&own_signals);
    uint8_t *ring = shared_memory(GT_QMM_SWIZZLE_BYTES);
    const uint32_t warp = kept_uniform(threadIdx.x / 32);

    if (warp == WARPS && elect_one())
        asm volatile("prefetch.tensormap [%0];" ::"l"(&x_map) : "memory");
    set_up(signals, warp, WARPS * 32 >> arguments.team_shift);
    if (arguments.splits > 1) // tells the cluster that this block's inbox is open
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");

    if (warp >= WARPS) {
        if constexpr (BORROWS_REGISTERS)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 32;");
        if (warp == WARPS && elect_one())
            producer<TILE_M>{{arguments, signals, ring}, x_map}.run();
        if (warp == WARPS + 1 && elect_one())
            producer<TILE_M>{{arguments, signals, ring}, x_map}.prefetch_weights();
        __syncwarp();
        // Leaving between arrival and completion upsets the barrier's count.
        if (arguments.splits > 1)
            wait_for_cluster();
    } else {
        if constexpr (BORROWS_REGISTERS)
            asm volatile("setmaxnreg.inc.sync.aligned.u32 112;");
        consumer<T, TILE_M, WARPGROUPS>{{arguments, signals, ring}, y_map, warp}.run();
    }
}
