// Combines the rows that blocks have written, in a fixed order, so that runs repeat to the bit.

#define UNROLL_PARTS _Pragma("unroll 8")  // so that several loads are in flight at once

// Merge `parts` rows of `entries` totals. In each run of `terms` entries, those from `sums` up to `maxima_end` are
// maxima and the others are sums. A block takes `width` entries.
KERNEL merge_partials(const double* partials, i64 parts, i64 entries, i64 terms, i64 sums, i64 maxima_end, i64 width,
                      double* totals) {
    const i64 entry = blockIdx.x * width + threadIdx.x % width;
    const bool is_sum = entry % terms < sums || entry % terms >= maxima_end;
    double total[1] = {};
    if (entry < entries) {
        UNROLL_PARTS for (i64 part = threadIdx.x / width; part < parts; part += BLOCK / width) {
            total[0] = merged(total[0], partials[part * entries + entry], is_sum);
        }
    }
    merge_block(total, is_sum, (int)width);
    if (threadIdx.x < width && entry < entries) totals[entry] = total[0];
}

// Row i of `bases` is the sum of the rows of `partials` before i, added one after another.
KERNEL chain_partials(const double* __restrict__ partials, i64 parts, i64 entries, double* __restrict__ bases) {
    const i64 entry = threadIdx.x;
    if (entry >= entries) return;
    double total = bases[entry] = 0.0;
    UNROLL_PARTS for (i64 part = 0; part < parts; part++) {
        total += partials[part * entries + entry];
        bases[(part + 1) * entries + entry] = total;
    }
}
