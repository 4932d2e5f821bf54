// Reduces `formula` into totals[group][column], a cell at a time.

struct Inputs { Input at[INPUTS + CENTRES]; };
struct Params { double at[PARAMS + 1]; };

KERNEL sum_groups(Inputs inputs, Input weight, Input groups, Params params, i64 rows, i64 columns, double* totals) {
    for (i64 cell = thread_in_grid(); cell < rows * columns; cell += threads_in_grid()) {
        const i64 row = cell / columns, column = cell % columns;
        double arguments[INPUTS + CENTRES + PARAMS], terms[1 + TERMS] = {1.0}, own[1 + TERMS] = {};
        UNROLL for (int i = 0; i < INPUTS + CENTRES; i++) {
            arguments[i] = read<AsNumber>(i < INPUTS ? row_of(inputs.at[i], row) : column_of(inputs.at[i]), column);
        }
        UNROLL for (int i = 0; i < PARAMS; i++) arguments[INPUTS + CENTRES + i] = params.at[i];
        formula(arguments, terms + 1);
        accumulate(own, terms, 1 + SUMS, read<AsNumber>(column_of(weight), row));
        add_to_group(totals + (read<AsLabel>(column_of(groups), row) * columns + column) * (1 + TERMS), own, 1 + SUMS);
    }
}
