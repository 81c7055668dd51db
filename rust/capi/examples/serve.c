/* Answers raw records, one on each line: serve MODEL < RECORDS
 * A record is NAME=VALUE fields between tabs, in any order. An absent field is a missing value. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "eigenpipe.h"

/* Fills `row` from `line`. Returns NULL, or what is wrong with the record. */
static const char *read_record(const EigenpipeModel *model, char *line, double *row) {
    size_t n_inputs = eigenpipe_n_inputs(model);
    for (size_t i = 0; i < n_inputs; i++) row[i] = NAN;
    for (char *name = strtok(line, "\t\r\n"); name; name = strtok(NULL, "\t\r\n")) {
        char *value = strchr(name, '='), *end;
        if (!value) return "a field has no =";
        *value++ = '\0';
        size_t i = 0;
        while (i < n_inputs && strcmp(name, eigenpipe_input_name(model, i))) i++;
        if (i == n_inputs) continue; /* The model does not read this field. */
        if (eigenpipe_is_categorical(model, i)) {
            if (eigenpipe_level_code(model, i, value, strlen(value), &row[i])) {
                return eigenpipe_last_error();
            }
        } else {
            row[i] = strtod(value, &end);
            if (end == value || *end) return "a numeric field holds text";
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    EigenpipeModel *model;
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL < RECORDS\n", argv[0]);
        return 2;
    }
    if (eigenpipe_load(argv[1], &model) || !eigenpipe_input_name(model, 0)) {
        fprintf(stderr, "%s\n", model ? "the model has no labels" : eigenpipe_last_error());
        eigenpipe_free(model);
        return 1;
    }

    size_t n_inputs = eigenpipe_n_inputs(model), n_outputs = eigenpipe_n_outputs(model);
    double *row = malloc(n_inputs * sizeof *row), *out = malloc(n_outputs * sizeof *out);
    if (!row || !out) abort();

    static char line[1 << 20];
    while (fgets(line, sizeof line, stdin)) {
        const char *error = NULL;
        if (!strchr(line, '\n') && !feof(stdin)) {
            error = "the line is too long";
            for (int c = 0; c != '\n' && c != EOF;) c = getchar();
        }
        if (!error) error = read_record(model, line, row);
        if (!error && eigenpipe_transform_f64(model, row, 1, n_inputs, out)) {
            error = eigenpipe_last_error();
        }
        if (error) printf("error: %s", error);
        for (size_t i = 0; !error && i < n_outputs; i++) {
            const char *name = eigenpipe_output_name(model, i);
            printf("%s%s=%.17g", i ? "\t" : "", name ? name : "", out[i]);
        }
        putchar('\n');
        fflush(stdout);
    }

    free(row);
    free(out);
    eigenpipe_free(model);
    return 0;
}
