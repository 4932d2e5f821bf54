// One level of a merge sort within groups, which totals the pairs of rows that change places. A thread has one row.
//
// A censored row has a negative weight: a pair in which it comes first counts for nothing. `through` has the weight of
// each row's run, up to and including the row.

KERNEL merge_runs(i64 rows, i64 width, const u32* __restrict__ codes, const i64* __restrict__ edges,
                  const u64* __restrict__ keys, const double* __restrict__ weights, const double* __restrict__ through,
                  u64* merged_keys, double* merged_weights, double* merged_through, double* passed) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const i64 first = edges[codes[row]], end = edges[codes[row] + 1];
        const i64 start = row - (row - first) % (2 * width);
        const i64 middle = smaller(start + width, end), stop = smaller(middle + width, end);
        const bool is_left = row < middle;
        const u64 key = keys[row];
        const i64 other = is_left ? middle : start;
        const auto comes_before = [=](i64 each) { return is_left ? keys[each] < key : keys[each] <= key; };
        const i64 before = bisect(other, is_left ? stop : middle, comes_before) - other;
        const double weight_before = before > 0 ? through[other + before - 1] : 0.0;
        const i64 place = before + (is_left ? row : start + row - middle);
        merged_keys[place] = key;
        merged_weights[place] = weights[row];
        merged_through[place] = through[row] + weight_before;
        if (is_left && weights[row] > 0.0) passed[row] += weights[row] * weight_before;
    }
}
