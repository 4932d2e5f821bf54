// Curves: order the rows by key, keep running totals, and write a point at the end of each run.

enum Tally { INVALID, NEGATIVE_WEIGHTS, WEIGHTLESS, WEIGHTED_WITH_LAST_KEY };
#define LAST_KEY ((Key)~0ULL)

// Rows of zero weight get the last key, so that they sort to the end.
KERNEL checked_keys(Input labels, Input scores, Input weight, i64 rows, i64 positive, i64 negative, i64 strict,
                    Key* keys, u64* tallies) {
    fix_types(labels, scores, weight);
    u64 own[WEIGHTED_WITH_LAST_KEY + 1] = {};
    for (i64 row = thread_in_grid() * PACK; row < rows; row += threads_in_grid() * PACK) {
        const int count = pack_size(row, rows);
        const Pack weight_pack = fetch(column_of(weight), row, count);
        const BinaryRows read = read_binary(labels, scores, row, count, positive, negative, strict);
        double weights[PACK];
        decode<AsNumber>(weight_pack, weight.type, weights);
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item >= count) continue;
            keys[row + item] = weights[item] == 0.0 ? LAST_KEY : read.keys[item];
            own[INVALID] += read.is_invalid || !is_finite(weights[item]);
            own[NEGATIVE_WEIGHTS] += weights[item] < 0.0;
            own[WEIGHTLESS] += weights[item] == 0.0;
            own[WEIGHTED_WITH_LAST_KEY] += weights[item] != 0.0 && read.keys[item] == LAST_KEY;
        }
    }
    UNROLL for (int i = 0; i <= WEIGHTED_WITH_LAST_KEY; i++) add_from_warp(tallies + i, own[i]);
}

// Copies the rows into their order, so that the two passes below read memory in sequence.
KERNEL gather_rows(const i64* __restrict__ order, i64 rows, const Key* __restrict__ keys, Input labels, i64 positive,
                   Input weight, Key* sorted_keys, u8* is_positive, double* weights) {
    for (i64 place = thread_in_grid(); place < rows; place += threads_in_grid()) {
        const i64 row = order[place];
        const Key key = keys[row];
        const i64 label = read<AsLabel>(column_of(labels), row);
        const double amount = read<AsNumber>(column_of(weight), row);
        sorted_keys[place] = key;
        is_positive[place] = label == positive;
        if (weight.type != ABSENT) weights[place] = amount;
    }
}

// A running total is block + (tile + (group + (thread + own))), where each of these is the sum of
// what came before it at its level, added one after another. So each starts from the very expression
// that the one before ended on: rounding cannot make a total fall, or move one that gained nothing.
// A tree of additions would promise neither.

enum Column { TP, FP, POINTS, COLUMNS };
#define SIDES 2  // TP and FP
#define GROUP 16
#define GROUPS (BLOCK / GROUP)

struct Offsets { double group[SIDES], thread[SIDES], total[SIDES]; };

// Replace each value by the sum of those before it, and return the sum of all.
template <int SIZE>
INLINE double chain(double* values) {
    double total = 0.0;
    UNROLL for (int i = 0; i < SIZE; i++) {
        const double value = values[i];
        values[i] = total;
        total += value;
    }
    return total;
}

INLINE Offsets offsets_in_tile(const double (&own)[SIDES]) {
    __shared__ double threads[SIDES][GROUPS][GROUP + 1];  // the spare slot puts the groups in different banks
    __shared__ double groups[SIDES][GROUPS + 1];
    const int thread = threadIdx.x, group = thread / GROUP, member = thread % GROUP;
    UNROLL for (int side = 0; side < SIDES; side++) threads[side][group][member] = own[side];
    __syncthreads();
    if (thread < SIDES * GROUPS) {
        groups[thread / GROUPS][thread % GROUPS] = chain<GROUP>(threads[thread / GROUPS][thread % GROUPS]);
    }
    __syncthreads();
    if (thread < SIDES) groups[thread][GROUPS] = chain<GROUPS>(groups[thread]);
    __syncthreads();
    Offsets offsets;
    UNROLL for (int side = 0; side < SIDES; side++) {
        offsets.group[side] = groups[side][group];
        offsets.thread[side] = threads[side][group][member];
        offsets.total[side] = groups[side][GROUPS];
    }
    return offsets;
}

struct SortedRows { Input keys, is_positive, weight; };

// Call `at_point(index, key, totals)` for each run that ends in this block, and add the block to `seen`.
template <class Visit>
INLINE void sweep(const SortedRows& sorted, i64 rows, double (&seen)[COLUMNS], Visit at_point) {
    const Key* keys = (const Key*)sorted.keys.data;
    const u8* is_positive = (const u8*)sorted.is_positive.data;
    const Range range = range_of_block(rows, BLOCK * PACK);
    for (i64 first = range.start; first < range.stop; first += BLOCK * PACK) {
        const i64 row = first + threadIdx.x * PACK;
        const int count = pack_size(row, rows);
        double weights[PACK], running[PACK][SIDES], own[SIDES] = {};
        decode<AsNumber>(fetch(column_of(sorted.weight), row, count), sorted.weight.type, weights);
        bool ends_run[PACK];
        int points = 0;
        UNROLL for (int item = 0; item < PACK; item++) {
            ends_run[item] = item < count && (row + item + 1 == rows || keys[row + item] != keys[row + item + 1]);
            points += ends_run[item];
            running[item][TP] = own[TP] += item < count && is_positive[row + item] ? weights[item] : 0.0;
            running[item][FP] = own[FP] += item < count && !is_positive[row + item] ? weights[item] : 0.0;
        }
        const Offsets offsets = offsets_in_tile(own);
        const Place place = place_in_block(points);
        i64 index = (i64)seen[POINTS] + place.before;
        UNROLL for (int item = 0; item < PACK; item++) {
            UNROLL for (int side = 0; side < SIDES; side++) {
                running[item][side] = seen[side] + (offsets.group[side] + (offsets.thread[side] + running[item][side]));
            }
            if (ends_run[item]) at_point(index++, keys[row + item], running[item]);
        }
        UNROLL for (int side = 0; side < SIDES; side++) seen[side] += offsets.total[side];
        seen[POINTS] += place.total;
    }
}

KERNEL size_curve(SortedRows sorted, i64 rows, double* partials) {
    double seen[COLUMNS] = {};
    sweep(sorted, rows, seen, [](i64, Key, const double*) {});
    if (threadIdx.x == 0) {
        UNROLL for (int column = 0; column < COLUMNS; column++) partials[blockIdx.x * COLUMNS + column] = seen[column];
    }
}

// `scores` takes the bits of float64 values, or of the 64-bit integers that those would round.
KERNEL write_curve(SortedRows sorted, i64 rows, const double* bases, i64 score_type, u64* scores, double* tp,
                   double* fp) {
    const double* base = bases + blockIdx.x * COLUMNS;
    const double tp_before = base[TP], fp_before = base[FP];
    const i64 first = LEADING_ENTRIES + (i64)base[POINTS];
    double seen[COLUMNS] = {};
    sweep(sorted, rows, seen, [=](i64 index, Key key, const double* totals) {
        const u64 bits = bits_of_key(key, (int)score_type);
        scores[first + index] = sizeof(Key) == 8 ? bits : __double_as_longlong(AsNumber::of(bits, (int)score_type));
        tp[first + index] = tp_before + totals[TP];
        fp[first + index] = fp_before + totals[FP];
    });
}
