/* Projects one row: project MODEL VALUE... */
#include <stdio.h>
#include <stdlib.h>

#include "eigenpipe.h"

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s MODEL VALUE...\n", argv[0]);
        return 2;
    }
    EigenpipeModel *model;
    if (eigenpipe_load(argv[1], &model) != EIGENPIPE_STATUS_OK) {
        fprintf(stderr, "%s\n", eigenpipe_last_error());
        return 1;
    }

    size_t n_columns = (size_t)argc - 2, n_outputs = eigenpipe_n_outputs(model);
    float *row = malloc(n_columns * sizeof *row), *scores = malloc(n_outputs * sizeof *scores);
    if (!row || !scores) abort();
    for (size_t i = 0; i < n_columns; i++) row[i] = strtof(argv[i + 2], NULL);

    EigenpipeStatus status = eigenpipe_transform_f32(model, row, 1, n_columns, scores);
    if (status == EIGENPIPE_STATUS_OK) {
        for (size_t i = 0; i < n_outputs; i++) printf("%.9g\n", scores[i]);
    } else {
        fprintf(stderr, "%s\n", eigenpipe_last_error());
    }

    free(row);
    free(scores);
    eigenpipe_free(model);
    return status != EIGENPIPE_STATUS_OK;
}
