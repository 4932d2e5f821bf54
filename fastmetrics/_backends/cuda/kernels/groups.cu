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
        codes[row] = group == n_groups ? 0 : (u32)group;  // the later kernels run before the host has seen `invalid`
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

// The next two kernels turn values into running totals within groups, by a scan of several levels.
//
// A level's units are `span` rows each: single rows at the first level, and at each later one the
// stretches of the level below. A row's total is then its own plus a carry from each level, lowest first.
// For a stretch's last row those are the very additions that made the next stretch's carry, so rounding
// cannot make a total fall, as it could in a scan by doubling.

// Each unit's running total within its stretch, for the group of its last row. A unit's own total is the
// last of its `parts` entries in `below`. The first level has one part, and works in place.
KERNEL scan_stretches(const u32* __restrict__ codes, i64 span, i64 units, i64 parts, const double* below,
                      double* sums) {
    for (i64 first = thread_in_grid() * STRETCH; first < units; first += threads_in_grid() * STRETCH) {
        double totals[SIDES] = {};
        u32 previous = 0;
        for (i64 unit = first; unit < smaller(first + STRETCH, units); unit++) {
            const u32 group = codes[(unit + 1) * span - 1];
            const double* own = below + SIDES * ((unit + 1) * parts - 1);
            UNROLL for (int side = 0; side < SIDES; side++) {
                totals[side] = own[side] + (group == previous ? totals[side] : 0.0);
                sums[SIDES * unit + side] = totals[side];
            }
            previous = group;
        }
    }
}

// `carries` holds the sums of the levels after the first, end to end.
KERNEL add_carries(const u32* __restrict__ codes, i64 rows, const double* __restrict__ carries, double* values) {
    for (i64 row = STRETCH + thread_in_grid(); row < rows; row += threads_in_grid()) {
        const u32 group = codes[row];
        double totals[SIDES];
        UNROLL for (int side = 0; side < SIDES; side++) totals[side] = values[SIDES * row + side];
        const double* sums = carries;
        i64 span = STRETCH, units = rows / STRETCH;
        for (i64 unit = row / STRETCH; unit > 0; unit /= STRETCH) {
            if (unit % STRETCH > 0 && codes[unit * span - 1] == group) {
                UNROLL for (int side = 0; side < SIDES; side++) totals[side] += sums[SIDES * (unit - 1) + side];
            }
            sums += SIDES * units;
            span *= STRETCH;
            units /= STRETCH;
        }
        UNROLL for (int side = 0; side < SIDES; side++) values[SIDES * row + side] = totals[side];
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
