// Maps and filters vectors with `formula`: one kernel counts the rows that each block keeps, and one writes them.

struct Inputs { Input at[INPUTS]; };
struct Params { double at[PARAMS + 1]; };

INLINE bool evaluate(const Inputs& inputs, const Params& params, i64 row, double (&results)[TERMS]) {
    double arguments[1 + INPUTS + PARAMS] = {(double)row};
    UNROLL for (int i = 0; i < INPUTS; i++) arguments[1 + i] = read<AsNumber>(column_of(inputs.at[i]), row);
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[1 + INPUTS + i] = params.at[i];
    formula(arguments, results);
    return results[0] != 0.0;
}

KERNEL count_kept(Inputs inputs, Params params, i64 rows, double* partials) {
    const Range range = range_of_block(rows, BLOCK);
    double kept[1] = {}, results[TERMS];
    for (i64 row = range.start + threadIdx.x; row < range.stop; row += BLOCK) {
        kept[0] += evaluate(inputs, params, row, results);
    }
    write_partials(kept, 1, partials);
}

// `outputs` has a row of `kept` values for each result but the first.
KERNEL write_kept(Inputs inputs, Params params, i64 rows, const double* bases, i64 kept, i64 reverse, double* outputs) {
    const Range range = range_of_block(rows, BLOCK);
    i64 written = (i64)bases[blockIdx.x];
    for (i64 first = range.start; first < range.stop; first += BLOCK) {
        const i64 row = first + threadIdx.x;
        double results[TERMS];
        const bool keep = row < range.stop && evaluate(inputs, params, row, results);
        const Place place = place_in_block(keep);
        if (keep) {
            const i64 index = reverse ? kept - 1 - (written + place.before) : written + place.before;
            UNROLL for (int i = 1; i < TERMS; i++) outputs[(i - 1) * kept + index] = results[i];
        }
        written += place.total;
    }
}
