// Unweighted areas from keys alone: split them by class, sort each part, and rank one in the other.

enum Tally { POSITIVES, NEGATIVES, INVALID };

// Positives fill `keys` from the front and negatives from the back, each in no particular order.
KERNEL split_keys(Input labels, Input scores, i64 rows, i64 positive, i64 negative, i64 strict, Key* keys, u64* tallies) {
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

// A thread takes the runs of tied positives that start in its stretch. It searches all the
// negatives once, and then only moves on from where it was.
KERNEL add_areas(const Key* __restrict__ keys, i64 positives, i64 negatives, double* partials) {
    const Key* others = keys + positives;
    double totals[TOTALS] = {};
    u64 exact = 0;
    for (i64 first = thread_in_grid() * STRETCH; first < positives; first += threads_in_grid() * STRETCH) {
        const i64 stop = smaller(first + STRETCH, positives);
        i64 start = first == 0 ? 0 : gallop(first, stop, [=](i64 i) { return keys[i] == keys[first - 1]; });
        if (start == stop) continue;
        const Key first_key = keys[start];
        i64 fp = bisect(0, negatives, [=](i64 i) { return others[i] < first_key; });
        while (start < stop) {
            const Key key = keys[start];
            const i64 tp = gallop(start + 1, positives, [=](i64 i) { return keys[i] == key; });
            const i64 above = gallop(fp, negatives, [=](i64 i) { return others[i] < key; });
            fp = gallop(above, negatives, [=](i64 i) { return others[i] == key; });

            const u64 run[] = {(u64)(tp - start), (u64)above, (u64)fp};
            const double real_run[] = {(double)run[0], (double)above, (double)fp}, point[] = {(double)tp, (double)fp};
            u64 exact_part;
            double discordance, precision;
            run_discordance(run, &exact_part);
            run_discordance(real_run, &discordance);
            precision_at(point, &precision);
            exact += exact_part;
            totals[DISCORDANCE] += discordance;
            totals[PRECISION_SUM] += real_run[0] * precision;
            start = tp;
        }
    }
    totals[EXACT_LOW] = (double)(u32)exact;
    totals[EXACT_HIGH] = (double)(exact >> 32);
    write_partials(totals, TOTALS, partials);
}
