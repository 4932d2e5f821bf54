// Totals `formula` down each column about centres that it finds itself, so that the host need not wait to choose them.
//
// A first launch takes each column's first row as its centre. A later one is given the earlier totals. It reads a
// column again only if too much of a sum of squares cancels, and then about the means.

#define ENTRIES (1 + TERMS + CENTRES)  // of a column: its totals, and then their centres
struct Inputs { Input at[INPUTS]; };

// With no weight, or no finite mean, a centre stays where it is.
INLINE void move_to_means(double* centres, const Totals& totals) {
    constexpr int offsets[] = {OFFSET_PLACES};
    UNROLL for (int i = 0; i < CENTRES; i++) {
        const double mean = centres[i] + totals[offsets[i]] / totals[WEIGHT_PLACE];
        if (is_finite(mean)) centres[i] = mean;
    }
}

// Whether some sum of squares is mostly due to its centre's distance from the mean.
INLINE bool cancels(const Totals& totals) {
    constexpr int offsets[] = {OFFSET_PLACES}, squares[] = {SQUARE_PLACES};
    bool found = false;
    UNROLL for (int i = 0; i < CENTRES; i++) {
        const double offset = totals[offsets[i]], square = totals[squares[i]];
        const double spread = square - offset * (offset / totals[WEIGHT_PLACE]);
        found |= fabs(square) > MAX_CANCELLATION * fabs(spread);
    }
    return found;
}

KERNEL sum_moments(Inputs inputs, Input weight, Input earlier, Params params, i64 rows, i64 columns, i64 width,
                   double* partials) {
    fix_types(inputs, weight);
    const Share share = share_of_thread(columns, width);
    // The parts are added up afterwards, so only one thread of a column passes on what they all know.
    const bool is_leader = share.first_row == 0;
    Totals totals = {};
    Arguments arguments = {};
    double* centres = arguments + INPUTS;
    if (share.column < columns) {
        set_params(arguments, params);
        Totals known = {};
        if (earlier.type == ABSENT) {
            UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = read<AsNumber>(row_of(inputs.at[i], 0), share.column);
            add_row(known, arguments, read<AsNumber>(column_of(weight), 0));
        } else {
            const double* entries = (const double*)earlier.data + share.column * ENTRIES;
            UNROLL for (int i = 0; i <= TERMS; i++) known[i] = entries[i];
            UNROLL for (int i = 0; i < CENTRES; i++) centres[i] = entries[1 + TERMS + i];
        }
        if (earlier.type == ABSENT || cancels(known)) {
            move_to_means(centres, known);
            add_share(totals, arguments, inputs.at, weight, share, rows);
        } else if (is_leader) {
            UNROLL for (int i = 0; i <= TERMS; i++) totals[i] = known[i];
        }
    }
    merge_block(totals, 1 + SUMS, (int)width);
    if (threadIdx.x < width && share.column < columns) {
        double* own = partials + (share.part * columns + share.column) * ENTRIES;
        UNROLL for (int i = 0; i <= TERMS; i++) own[i] = totals[i];
        UNROLL for (int i = 0; i < CENTRES; i++) own[1 + TERMS + i] = is_leader ? centres[i] : 0.0;
    }
}
