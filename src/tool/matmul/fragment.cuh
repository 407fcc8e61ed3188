// What the kernels do with a warp's fragments: expand weights, and store results.
#pragma once

#include "tool/matmul/layout.h"

#define DEVICE static __device__ __forceinline__

// A code in the low bits of MAGIC's mantissa reads as MAGIC + code, with no conversion.
// expand() gives weights that are too small by a factor of GAIN.
struct f16 {
    static constexpr bool BRAIN = false;
    static constexpr float MAGIC_VALUE = 1024, GAIN = 1;
    static constexpr uint32_t MAGIC = 0x64006400, ONE = 0x3c003c00;
};
struct bf16 {
    static constexpr bool BRAIN = true;
    static constexpr float MAGIC_VALUE = 128, GAIN = 0x1p48f;
    static constexpr uint32_t MAGIC = 0x43004300, ONE = 0x3f803f80;
};

constexpr uint32_t SIGNS = 0x80008000; // of both halves; also a pair of -0, which adds nothing

template <class T> DEVICE uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result;
    if constexpr (T::BRAIN)
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
}

template <class T> DEVICE uint32_t round_pair(float low, float high) {
    uint32_t result;
    if constexpr (T::BRAIN)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
    return result;
}

// One half in both. Written as moves, this folds into the FMA's operand and costs nothing.
DEVICE uint32_t repeat_half(uint32_t pair, bool high) {
    uint32_t result;
    if (high)
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, h};}" : "=r"(result) : "r"(pair));
    else
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {l, l};}" : "=r"(result) : "r"(pair));
    return result;
}

// sums += a * b, for 16 x 16 by 16 x 8.
template <class T> DEVICE void mma(float *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define MMA(type)                                                                                  \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (T::BRAIN)
        MMA("bf16");
    else
        MMA("f16");
#undef MMA
}

// (word & mask) | bits, which the compiler would make two instructions.
DEVICE uint32_t mask_and_set(uint32_t word, uint32_t mask, uint32_t bits) {
    uint32_t pair;
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(pair) : "r"(word), "r"(mask), "r"(bits));
    return pair;
}

// A lane's share of half a block: 64 columns.
struct packed_half {
    uint4 codes;
    uint2 factors[2]; // scales and biases, for each 32 columns
};

// Keeps a value in a register. The assembler would work it out afresh in every turn of a loop, but
// cannot see through a shuffle.
DEVICE uint32_t kept(uint32_t value) {
    return __shfl_xor_sync(~0u, value, 0);
}

// The same for a value that a whole warp shares, which this also tells the compiler.
DEVICE uint32_t kept_uniform(uint32_t value) {
    return __shfl_sync(~0u, value, 0);
}

// Where a lane finds its share of the block that is `offset` bytes into each stage.
struct block_reader {
    uint32_t codes, factors[4];

    __device__ __forceinline__ block_reader(uint32_t offset, uint32_t group_shift, uint32_t lane) {
        codes = kept(offset + lane * 16);
#pragma unroll
        for (int i = 0; i < 4; i++)
            factors[i] = kept(offset + GT_QMM_CODE_BYTES + (i >> group_shift) * GT_QMM_GROUP_BYTES +
                              lane / 4 * 8);
    }

    __device__ __forceinline__ packed_half load_half(const uint8_t *stage, int half) const {
        packed_half loaded;
        loaded.codes = *reinterpret_cast<const uint4 *>(stage + codes + half * 512);
#pragma unroll
        for (int i = 0; i < 2; i++)
            loaded.factors[i] = *reinterpret_cast<const uint2 *>(stage + factors[half * 2 + i]);
        return loaded;
    }
};

// The A operand for 16 columns, each weight rounded once. A byte holds a code of each of the lane's
// two rows, and both are used where they lie.
template <class T> DEVICE void expand(const packed_half &from, int step, uint32_t (&operand)[4]) {
    const uint32_t words[] = {from.codes.x, from.codes.y, from.codes.z, from.codes.w};
    uint32_t scales = from.factors[step / 2].x, biases = from.factors[step / 2].y;
    if constexpr (T::BRAIN) {
        // A bare code reads as a subnormal: code * 2^-133, or 2^-129 in the high nibble. The range
        // of bf16 lets the scale make up all of that but GAIN.
        scales = fma_pair<T>(scales, (127 + 129 - 48) << 23 | (127 + 133 - 48) << 7, SIGNS);
        biases = fma_pair<T>(biases, (127 - 48) << 23 | (127 - 48) << 7, SIGNS);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t word = words[step] >> i / 2 * 8, mask = 0x000f000f << i % 2 * 4;
        // f16 has no such range. Its MAGIC, or a sixteenth of it, comes off first and exactly:
        // folded into the bias, it would swamp the bias's own bits.
        const uint32_t magic = i % 2 ? 0x54005400 : T::MAGIC;
        const uint32_t codes =
            T::BRAIN ? word & mask
                     : fma_pair<T>(mask_and_set(word, mask, magic), T::ONE, magic | SIGNS);
        operand[i] = fma_pair<T>(codes, repeat_half(scales, i % 2), repeat_half(biases, i % 2));
    }
}

// Writes a warp's sums for one strip and the 8 rows of x from `first_m`.
template <class T>
DEVICE void store_fragment(const gt_qmm_arguments &arguments, uint32_t strip, uint32_t first_m,
                           uint32_t lane, float4 sums) {
    const uint32_t width = arguments.matrix.n;
    const uint32_t n = strip * GT_QMM_STRIP_ROWS + lane / 4 * 2, m = first_m + lane % 4 * 2;
    const uint32_t pairs[] = {round_pair<T>(sums.x, sums.z), round_pair<T>(sums.y, sums.w)};
    const bool aligned = width % 2 == 0 && reinterpret_cast<uintptr_t>(arguments.y) % 4 == 0;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        uint16_t *at = arguments.y + size_t(m + i) * width + n;
        const bool inside = m + i < arguments.m && n < width;
        if (inside && aligned)
            *reinterpret_cast<uint32_t *>(at) = pairs[i];
        if (inside && !aligned)
            at[0] = uint16_t(pairs[i]);
        if (inside && !aligned && n + 1 < width)
            at[1] = uint16_t(pairs[i] >> 16);
    }
}

DEVICE float4 fragment_at(const float *sums, float gain = 1) {
    return make_float4(sums[0] * gain, sums[1] * gain, sums[2] * gain, sums[3] * gain);
}

// Adds partial sums in a fixed order, so that results repeat to the bit.
DEVICE float4 add_partials(const float4 *first, uint32_t count, uint32_t stride) {
    float4 total = *first;
#pragma unroll 8
    for (uint32_t i = 1; i < count; i++) {
        const float4 next = first[i * stride];
        total = make_float4(total.x + next.x, total.y + next.y, total.z + next.z, total.w + next.w);
    }
    return total;
}

DEVICE uint32_t shared_address(const void *pointer) {
    return uint32_t(__cvta_generic_to_shared(pointer));
}

// Kept, since a shared address comes from a slow special register.
template <class Data> DEVICE Data *kept_shared(Data *data, uint32_t alignment_bytes = 1) {
    const uint32_t address = (shared_address(data) + alignment_bytes - 1) & ~(alignment_bytes - 1);
    return static_cast<Data *>(__cvta_shared_to_generic(kept_uniform(address)));
}

// The block's dynamic shared memory.
DEVICE uint8_t *shared_memory(uint32_t alignment_bytes) {
    extern __shared__ __align__(16) uint8_t shared[];
    return kept_shared(shared, alignment_bytes);
}
