// Totals `formula` down each column, about any centres that it is given.

struct Inputs { Input at[INPUTS + CENTRES]; };

KERNEL sum_cells(Inputs inputs, Input weight, Params params, i64 rows, i64 columns, i64 width, double* partials) {
    fix_types(inputs, weight);
    const Share share = share_of_thread(columns, width);
    Totals totals = {};
    if (share.column < columns) {
        Arguments arguments;
        UNROLL for (int i = INPUTS; i < INPUTS + CENTRES; i++) {
            arguments[i] = read<AsNumber>(column_of(inputs.at[i]), share.column);
        }
        set_params(arguments, params);
        add_share(totals, arguments, inputs.at, weight, share, rows);
    }
    merge_block(totals, 1 + SUMS, (int)width);
    if (threadIdx.x < width && share.column < columns) {
        double* own = partials + (share.part * columns + share.column) * (1 + TERMS);
        UNROLL for (int i = 0; i <= TERMS; i++) own[i] = totals[i];
    }
}
