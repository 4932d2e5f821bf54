// Unweighted areas from keys alone: split them by class, sort each part, and rank one in the other.

enum Tally { POSITIVES, NEGATIVES, INVALID };

// Positives fill `keys` from the front and negatives from the back, each in no particular order.
KERNEL split_keys(Input labels, Input scores, i64 rows, i64 positive, i64 negative, i64 strict, Key* keys, u64* tallies) {
    fix_types(labels, scores);
    __shared__ u64 reserved[2];
    bool is_invalid = false;
    for (i64 first = (i64)blockIdx.x * BLOCK * PACK; first < rows; first += threads_in_grid() * PACK) {
        const i64 row = first + threadIdx.x * PACK;
        const int count = pack_size(row, rows);
        const BinaryRows read = read_binary(labels, scores, row, count, positive, negative, strict);
        is_invalid |= read.is_invalid;
        int positives = 0;
        UNROLL for (int item = 0; item < PACK; item++) positives += read.is_positive[item];
        const Place place = place_in_block(positives);
        if (threadIdx.x <= NEGATIVES) {
            const i64 size = threadIdx.x == POSITIVES ? place.total : smaller(BLOCK * PACK, rows - first) - place.total;
            reserved[threadIdx.x] = atomicAdd(tallies + threadIdx.x, (u64)size);
        }
        __syncthreads();
        i64 front = (i64)reserved[POSITIVES] + place.before;
        i64 back = rows - 1 - ((i64)reserved[NEGATIVES] + (row - first - place.before));
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item < count) keys[read.is_positive[item] ? front++ : back--] = read.keys[item];
        }
    }
    add_from_warp(tallies + INVALID, (u64)is_invalid);
}

// The exact discordance, modulo 2**64, goes in two halves, which float64 adds up without rounding.
enum Total { DISCORDANCE, PRECISION_SUM, EXACT_LOW, EXACT_HIGH, TOTALS };

// Each positive is looked up among the sorted keys of both classes. A warp takes a stretch of the positives, and its
// lanes take neighbouring ones, so that their searches read the same few lines of memory. Each search moves on from
// where the lane's last one ended.
KERNEL add_areas(const Key* __restrict__ keys, i64 positives, i64 negatives, double* partials) {
    const Key* others = keys + positives;
    const i64 stretch = ceiling_ratio(positives, threads_in_grid()) * WARP, start = thread_in_grid() / WARP * stretch;
    double totals[TOTALS] = {};
    u64 exact = 0;
    i64 above = 0, fp = 0, tp = 0;
    for (i64 place = start + threadIdx.x % WARP; place < smaller(start + stretch, positives); place += WARP) {
        const Key key = keys[place];
        if (place >= tp) {  // otherwise it ties with the lane's last one
            tp = gallop(place + 1, positives, [=](i64 i) { return keys[i] == key; });
            above = gallop(fp, negatives, [=](i64 i) { return others[i] < key; });
            fp = gallop(above, negatives, [=](i64 i) { return others[i] == key; });
        }
        const u64 run[] = {1, (u64)above, (u64)fp};
        const double point[] = {(double)tp, (double)fp};
        u64 discordance;
        double precision;
        run_discordance(run, &discordance);
        precision_at(point, &precision);
        exact += discordance;
        totals[DISCORDANCE] += (double)discordance;
        totals[PRECISION_SUM] += precision;
    }
    totals[EXACT_LOW] = (double)(u32)exact;
    totals[EXACT_HIGH] = (double)(exact >> 32);
    write_partials(totals, TOTALS, partials);
}
