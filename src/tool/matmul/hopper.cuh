// Hopper's asynchronous instructions, one function each.
#pragma once

#include "tool/matmul/fragment.cuh"

struct alignas(128) tensor_map { // a CUtensorMap
    uint64_t opaque[16];
};

// True in one lane. Unlike a test of the lane's number, it lets the compiler use uniform registers.
DEVICE bool elect_one() {
    uint32_t elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}"
                 : "=r"(elected));
    return elected;
}

DEVICE void barrier_init(uint64_t *barrier, uint32_t arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
                 "r"(arrivals)
                 : "memory");
}

DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// The test is in here, where it cannot become a branch that would serialise the wgmmas around it.
DEVICE void barrier_arrive_if(bool wanted, uint64_t *barrier) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0;"
                 "@p mbarrier.arrive.shared::cta.b64 _, [%0];}" ::"r"(shared_address(barrier)),
                 "r"(uint32_t(wanted))
                 : "memory");
}

DEVICE void barrier_arrive_expecting(uint64_t *barrier, uint32_t bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
        "r"(bytes)
        : "memory");
}

template <bool FROM_CLUSTER = false> DEVICE void barrier_wait(uint64_t *barrier, uint32_t parity) {
#define WAIT(scope)                                                                                \
    asm volatile(                                                                                  \
        "{.reg .pred done; again: mbarrier.try_wait.parity.acquire." scope                         \
        ".shared::cta.b64 done, [%0], %1; @!done bra again;}" ::"r"(shared_address(barrier)),      \
        "r"(parity)                                                                                \
        : "memory")
    if constexpr (FROM_CLUSTER)
        WAIT("cluster");
    else
        WAIT("cta");
#undef WAIT
}

// Sleeps until the barrier's first phase ends, and then returns true, or until the time is up.
DEVICE bool barrier_opens_within(uint64_t *barrier, uint32_t time_ns) {
    uint32_t start_ns, now_ns, is_open;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(start_ns));
    do {
        __nanosleep(100);
        asm volatile("{.reg .pred done; mbarrier.test_wait.parity.shared::cta.b64 done, [%2], 0;"
                     "selp.u32 %0, 1, 0, done; mov.u32 %1, %%globaltimer_lo;}"
                     : "=r"(is_open), "=r"(now_ns)
                     : "r"(shared_address(barrier)));
    } while (!is_open && now_ns - start_ns < time_ns);
    return is_open;
}

// Data that is read once should leave L2 first, and not push out the next kernel's.
DEVICE uint64_t cache_policy(bool evicts_first) {
    uint64_t policy;
    if (evicts_first)
        asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    else
        asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
    return policy;
}

DEVICE void copy_bulk(uint8_t *to, const uint8_t *from, uint32_t bytes, uint64_t *barrier,
                      uint64_t policy) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
                 "[%0], [%1], %2, [%3], %4;" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes), "r"(shared_address(barrier)), "l"(policy)
                 : "memory");
}

DEVICE void copy_tile(uint8_t *to, const tensor_map *from, uint32_t column, uint32_t row,
                      uint64_t *barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
                 "l"(from), "r"(column), "r"(row), "r"(shared_address(barrier))
                 : "memory");
}

// The same for several tiles side by side, from the one at column 64 * `slice`.
DEVICE void copy_tiles(uint8_t *to, const tensor_map *from, uint32_t slice, uint32_t row,
                       uint64_t *barrier) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {0, %2, %3}], [%4];" ::"r"(shared_address(to)),
                 "l"(from), "r"(row), "r"(slice), "r"(shared_address(barrier))
                 : "memory");
}

DEVICE void store_tile(const tensor_map *to, uint32_t column, uint32_t row, const uint8_t *from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 "cp.async.bulk.commit_group;" ::"l"(to),
                 "r"(column), "r"(row), "r"(shared_address(from))
                 : "memory");
}

// Until this thread's store_tile() calls have read their shared memory.
DEVICE void wait_for_stored_tiles() {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Under racecheck this holds each warp until the whole block has come, so it must follow the ring.
DEVICE void wait_for_cluster() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

DEVICE void sync_warpgroup(uint32_t warpgroup) {
    asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

// The same place in the shared memory of another block of the cluster.
DEVICE uint32_t address_in_block(const void *pointer, uint32_t rank) {
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(address)
        : "r"(shared_address(pointer)), "r"(rank));
    return address;
}

DEVICE void send_fragment(uint32_t to, const float *sums, uint32_t barrier) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
                 "[%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
                 "f"(sums[0]), "f"(sums[1]), "f"(sums[2]), "f"(sums[3]), "r"(barrier)
                 : "memory");
}

// Describes rows of 64 elements in the 128-byte swizzle, 8 rows to each 1024 bytes.
DEVICE uint64_t swizzled_operand(uint32_t address) {
    return uint64_t(1) << 62 | uint64_t(1024 / 16) << 32 | 1 << 16 | address / 16;
}

// Inline assembly has no operand packs, so each width of wgmma spells its registers out.
// clang-format off
#define NAMES_4 "%0,%1,%2,%3"
#define NAMES_8 NAMES_4 ",%4,%5,%6,%7"
#define NAMES_16 NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_32 NAMES_16 \
    ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_48 NAMES_32 \
    ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_64 NAMES_48 \
    ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SUMS_4(at) "+f"(sums[at]), "+f"(sums[at + 1]), "+f"(sums[at + 2]), "+f"(sums[at + 3])
#define SUMS_8(at) SUMS_4(at), SUMS_4(at + 4)
#define SUMS_16(at) SUMS_8(at), SUMS_8(at + 8)
#define SUMS_32(at) SUMS_16(at), SUMS_16(at + 16)
#define SUMS_48(at) SUMS_32(at), SUMS_16(at + 32)
#define SUMS_64(at) SUMS_32(at), SUMS_32(at + 32)
#define WGMMA_OF(type, width, count, inputs) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." type "." type \
                 " {" NAMES_##count "}, " inputs ", 1, 1, 1, 0;" \
                 : SUMS_##count(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
#define WGMMA(width, count, inputs) \
    if constexpr (COUNT == count && T::BRAIN) WGMMA_OF("bf16", width, count, inputs); \
    if constexpr (COUNT == count && !T::BRAIN) WGMMA_OF("f16", width, count, inputs)

template <class T, int COUNT>
DEVICE void wgmma(float (&sums)[COUNT], const uint32_t (&a)[4], uint64_t b) {
    WGMMA(8, 4, "{%4,%5,%6,%7}, %8");
    WGMMA(16, 8, "{%8,%9,%10,%11}, %12");
    WGMMA(32, 16, "{%16,%17,%18,%19}, %20");
    WGMMA(64, 32, "{%32,%33,%34,%35}, %36");
    WGMMA(96, 48, "{%48,%49,%50,%51}, %52");
    WGMMA(128, 64, "{%64,%65,%66,%67}, %68");
}
// clang-format on

template <int PENDING> DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving these registers' uses across an asynchronous instruction.
template <int COUNT> DEVICE void pin(float (&values)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(values[i])::"memory");
}

template <int COUNT> DEVICE void pin(uint32_t (&values)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(values[i])::"memory");
}
