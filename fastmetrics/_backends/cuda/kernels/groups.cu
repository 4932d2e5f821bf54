// The areas of many groups, from rows that are ordered by group and then by key.
//
// Every sum restarts at its group's first row. Subtracting the start from one long running total
// would be simpler, but a light group would then drown in the rounding of the heavy ones before it.

#define SIDES 2  // each array of values has a pair for each row

KERNEL check_groups(Input groups, Input weight, i64 rows, i64 n_groups, u32* codes, u64* invalid) {
    bool is_invalid = false;
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const i64 group = index_of(read<AsLabel>(column_of(groups), row), 0, n_groups);
        is_invalid |= group == n_groups || !is_finite(read<AsNumber>(column_of(weight), row));
        codes[row] = (u32)group;
    }
    add_from_warp(invalid, (u64)is_invalid);
}

// Each row's weight as a positive and as a negative.
KERNEL gather_weights(const i64* __restrict__ order, i64 rows, const u8* __restrict__ is_positive, Input weight,
                      double* values) {
    for (i64 place = thread_in_grid(); place < rows; place += threads_in_grid()) {
        const i64 row = order[place];
        const double amount = read<AsNumber>(column_of(weight), row);
        values[SIDES * place] = is_positive[row] ? amount : 0.0;
        values[SIDES * place + 1] = is_positive[row] ? 0.0 : amount;
    }
}

// The next three kernels turn values into running totals within groups. First, within each stretch.
KERNEL scan_stretches(const u32* __restrict__ codes, i64 rows, double* values) {
    for (i64 first = thread_in_grid() * STRETCH; first < rows; first += threads_in_grid() * STRETCH) {
        for (i64 row = first + 1; row < smaller(first + STRETCH, rows); row++) {
            if (codes[row] != codes[row - 1]) continue;
            double* pair = values + SIDES * row;
            UNROLL for (int side = 0; side < SIDES; side++) pair[side] += pair[side - SIDES];
        }
    }
}

// The thread of the stretch in which a group starts tells the group's later stretches what precedes them.
KERNEL chain_stretches(const u32* __restrict__ codes, i64 rows, const double* __restrict__ values, double* carries) {
    for (i64 first = thread_in_grid() * STRETCH; first + STRETCH < rows; first += threads_in_grid() * STRETCH) {
        const u32 group = codes[first + STRETCH - 1];
        if (first > 0 && codes[first - 1] == group) continue;
        double totals[SIDES] = {};
        for (i64 next = first + STRETCH; next < rows && codes[next] == group; next += STRETCH) {
            UNROLL for (int side = 0; side < SIDES; side++) {
                carries[SIDES * (next / STRETCH) + side] = totals[side] += values[SIDES * (next - 1) + side];
            }
        }
    }
}

KERNEL add_carries(const u32* __restrict__ codes, i64 rows, const double* __restrict__ carries, double* values) {
    for (i64 row = STRETCH + thread_in_grid(); row < rows; row += threads_in_grid()) {
        const i64 stretch = row / STRETCH;
        if (codes[row] != codes[stretch * STRETCH - 1]) continue;
        UNROLL for (int side = 0; side < SIDES; side++) values[SIDES * row + side] += carries[SIDES * stretch + side];
    }
}

// What each run of tied rows adds to the two areas, written at its last row.
KERNEL write_steps(const u32* __restrict__ codes, const Key* __restrict__ keys, i64 rows,
                   const double* __restrict__ totals, double* areas) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const auto is_tied = [=](i64 other) { return codes[other] == codes[row] && keys[other] == keys[row]; };
        double gains[SIDES] = {};
        if (row + 1 == rows || !is_tied(row + 1)) {
            const i64 before = row - gallop(1, row + 1, [=](i64 distance) { return is_tied(row - distance); });
            const bool is_first = before < 0 || codes[before] != codes[row];
            const double step[] = {is_first ? 0.0 : totals[SIDES * before], is_first ? 0.0 : totals[SIDES * before + 1],
                                   totals[SIDES * row], totals[SIDES * row + 1]};
            step_areas(step, gains);
        }
        UNROLL for (int side = 0; side < SIDES; side++) areas[SIDES * row + side] = gains[side];
    }
}

KERNEL write_groups(const u32* __restrict__ codes, i64 rows, const double* __restrict__ totals,
                    const double* __restrict__ areas, double* table) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        if (row + 1 < rows && codes[row + 1] == codes[row]) continue;
        double* entry = table + 2 * SIDES * (i64)codes[row];
        UNROLL for (int side = 0; side < SIDES; side++) {
            entry[side] = totals[SIDES * row + side];
            entry[SIDES + side] = areas[SIDES * row + side];
        }
    }
}
