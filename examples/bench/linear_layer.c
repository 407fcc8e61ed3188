// A 4-bit linear layer through libgputally_qmm, checked and timed through libgputally_bench.
#include "gputally_bench.h"
#include "gputally_qmm.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

enum { M = 16, N = 2048, K = 2048, GROUP = 64 };

static uint32_t codes[N * K / 8];
static uint16_t x[M * K], scales[N * K / GROUP], biases[N * K / GROUP]; // bf16
static double expected[M * N];

struct layer {
    struct gputally_qmm_weights weights;
    void *x, *y;
    uint32_t flags;
};

static int forward(void *context, void *stream) {
    const struct layer *layer = context;
    return gputally_qmm(&layer->weights, layer->x, layer->y, M, layer->flags, stream);
}

static double from_bf16(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

static uint16_t random_bf16(void) {
    return (random() & 0x80ff) | 0x3e00; // either sign, from 1/8 to 1/2
}

static void make_problem(void) {
    for (int i = 0; i < N * K / 8; i++)
        codes[i] = (uint32_t)random() << 16 ^ random();
    for (int i = 0; i < N * K / GROUP; i++)
        scales[i] = random_bf16(), biases[i] = random_bf16();
    for (int i = 0; i < M * K; i++)
        x[i] = random_bf16();
    for (int i = 0; i < N * K; i++) {
        double weight = (codes[i / 8] >> i % 8 * 4 & 15) * from_bf16(scales[i / GROUP]) +
                        from_bf16(biases[i / GROUP]);
        for (int row = 0; row < M; row++)
            expected[row * N + i / K] += from_bf16(x[row * K + i % K]) * weight;
    }
}

static void require(int status, const char *(*reason)(void)) {
    if (status) {
        fprintf(stderr, "%s\n", reason());
        exit(1);
    }
}

static const char *cuda_error(void) {
    return cudaGetErrorString(cudaGetLastError());
}

static void *on_device(const void *data, size_t size_bytes) {
    void *memory;
    require(cudaMalloc(&memory, size_bytes), cuda_error);
    if (data)
        require(cudaMemcpy(memory, data, size_bytes, cudaMemcpyHostToDevice), cuda_error);
    return memory;
}

int main(void) {
    make_problem();
    struct layer layer = {
        .weights = {.size = sizeof layer.weights,
                    .type = GPUTALLY_QMM_BF16,
                    .n = N,
                    .k = K,
                    .group = GROUP},
        .x = on_device(x, sizeof x),
        .y = on_device(NULL, M * N * sizeof *x),
    };
    size_t packed_bytes = gputally_qmm_packed_bytes(&layer.weights);
    layer.weights.packed = on_device(NULL, packed_bytes);
    require(gputally_qmm_pack(&layer.weights, on_device(codes, sizeof codes),
                              on_device(scales, sizeof scales), on_device(biases, sizeof biases),
                              NULL),
            gputally_qmm_error);

    struct layer portable = layer;
    portable.flags = GPUTALLY_QMM_PORTABLE;
    const struct gputally_bench_variant variants[] = {
        {.size = sizeof *variants, .name = "portable", .call = forward, .context = &portable},
        {.size = sizeof *variants, .name = "default", .call = forward, .context = &layer},
    };
    const struct gputally_bench_options options = {
        .size = sizeof options,
        .title = "a 4-bit linear layer",
        .backend = GPUTALLY_BENCH_CUDA,
        .output = layer.y,
        .output_type = GPUTALLY_BENCH_BF16,
        .output_count = M * N,
        .expected = expected,
        .flops = 2.0 * M * N * K,
        .bytes = (double)packed_bytes,
        .uses_matrices = 1,
    };
    struct gputally_bench *bench;
    require(gputally_bench_run(&options, variants, 2, &bench), gputally_bench_error);
    require(gputally_bench_print(bench, stdout), gputally_bench_error);
    gputally_bench_free(bench);
}
