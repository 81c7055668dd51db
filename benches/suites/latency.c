/* Prints the nanoseconds of each of many calls: latency MODEL ROWS N_ROWS CALLS SCORES */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "eigenpipe.h"

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv) {
    EigenpipeModel *model;
    if (argc != 6 || eigenpipe_load(argv[1], &model)) return 1;
    size_t n_rows = strtoul(argv[3], NULL, 10), calls = strtoul(argv[4], NULL, 10);
    size_t inputs = eigenpipe_n_inputs(model), outputs = eigenpipe_n_outputs(model);
    float *rows = calloc(n_rows * inputs, sizeof *rows), *out = calloc(n_rows * outputs, sizeof *out);
    long long *times = calloc(calls, sizeof *times);
    FILE *source = fopen(argv[2], "rb"), *scores = fopen(argv[5], "wb");
    if (!source || !scores || fread(rows, sizeof *rows * inputs, n_rows, source) != n_rows) return 1;

    /* The first round only warms up. */
    for (size_t call = 0; call < 2 * calls; call++) {
        long long start = now();
        if (eigenpipe_transform_f32(model, rows, n_rows, inputs, out)) return 1;
        times[call % calls] = now() - start;
    }
    for (size_t call = 0; call < calls; call++) printf("%lld\n", times[call]);
    return fwrite(out, sizeof *out * outputs, n_rows, scores) != n_rows;
}
