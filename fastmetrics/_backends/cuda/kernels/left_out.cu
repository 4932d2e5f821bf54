// Goes through stretches of ranked rows, with a thread for each stretch and bucket.
//
// The threads of a warp share a stretch, so they read the same word at each step and never diverge.

KERNEL add_up_buckets(const i64* __restrict__ words, const double* __restrict__ weights, i64 is_weighted,
                      const i64* __restrict__ edges, i64 stretches, double* totals) {
    for (i64 slot = thread_in_grid(); slot < stretches * BUCKETS; slot += threads_in_grid()) {
        const i64 stretch = slot / BUCKETS, lane = slot % BUCKETS;
        double negatives = 0.0, positives = 0.0;
        for (i64 row = edges[stretch]; row < edges[stretch + 1]; row++) {
            const double weight = (words[row] & (BUCKETS - 1)) != lane ? 0.0 : is_weighted ? weights[row] : 1.0;
            if (words[row] & POSITIVE) positives += weight;
            else negatives += weight;
        }
        totals[2 * stretch * BUCKETS + lane] = negatives;
        totals[(2 * stretch + 1) * BUCKETS + lane] = positives;
    }
}

KERNEL sweep_left_out(const i64* __restrict__ words, const double* __restrict__ weights, i64 is_weighted,
                      const i64* __restrict__ edges, i64 stretches, const double* __restrict__ before,
                      const double* __restrict__ scales, double* areas) {
    for (i64 slot = thread_in_grid(); slot < stretches * BUCKETS; slot += threads_in_grid()) {
        const i64 stretch = slot / BUCKETS, lane = slot % BUCKETS, stop = edges[stretch + 1];
        const i64 first = 2 * stretch * BUCKETS + lane, second = first + BUCKETS;
        const double scale = scales[stretch];
        double fp = before[first], tp = before[second], discordance = 0.0, precision_sum = 0.0;
        for (i64 row = edges[stretch]; row < stop;) {
            const i64 run = words[row] >> MARK_BITS;
            const double fp_above = fp;
            double gain = 0.0;
            i64 marks = 0;
            for (; row < stop && words[row] >> MARK_BITS == run; row++) {
                const double weight = (words[row] & (BUCKETS - 1)) == lane ? 0.0 : is_weighted ? weights[row] : 1.0;
                if (words[row] & POSITIVE) gain += weight;
                else fp += weight;
                marks |= words[row];
            }
            if (!(marks & POSITIVE)) continue;
            tp += gain;
            const double step[5] = {gain, tp, fp_above, fp, scale};
            double added[2];
            run_areas(step, added);
            discordance += added[0];
            precision_sum += added[1];
        }
        areas[first] = discordance;
        areas[second] = precision_sum;
    }
}
