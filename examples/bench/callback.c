// Times two host functions through libgputally_bench. Any API fits here, if the call waits for it.
#include "gputally_bench.h"

#include <string.h>

enum { SIDE = 512 };

static float matrix[SIDE][SIDE], sums[SIDE];

static int down_columns(void *context, void *stream) {
    (void)context, (void)stream;
    for (int column = 0; column < SIDE; column++) {
        sums[column] = 0;
        for (int row = 0; row < SIDE; row++)
            sums[column] += matrix[row][column];
    }
    return 0;
}

static int along_rows(void *context, void *stream) {
    (void)context, (void)stream;
    memset(sums, 0, sizeof sums);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            sums[column] += matrix[row][column];
    return 0;
}

int main(void) {
    static double expected[SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        expected[i % SIDE] += matrix[i / SIDE][i % SIDE] = (float)(i % 1013) / 7;

    const struct gputally_bench_variant variants[] = {
        {.size = sizeof *variants, .name = "down-columns", .call = down_columns},
        {.size = sizeof *variants, .name = "along-rows", .call = along_rows},
    };
    const struct gputally_bench_options options = {
        .size = sizeof options,
        .title = "column sums",
        .output = sums,
        .output_count = SIDE,
        .expected = expected,
        .flops = SIDE * SIDE,
        .bytes = sizeof matrix,
    };
    struct gputally_bench *bench;
    int status = gputally_bench_run(&options, variants, 2, &bench);
    if (!status)
        status = gputally_bench_print(bench, stdout);
    if (status)
        fprintf(stderr, "%s\n", gputally_bench_error());
    gputally_bench_free(bench);
    return status != 0;
}
