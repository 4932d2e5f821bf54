// Totals the rows of a binary problem in bins of their probabilities.

enum Column { WEIGHT, POSITIVES, PROBABILITIES, COLUMNS };

KERNEL sum_bins(Input labels, Input scores, Input weight, i64 rows, i64 positive, i64 negative, i64 strict,
                const double* __restrict__ edges, i64 bins, double* totals, u64* invalid) {
    fix_types(labels, scores, weight);
    __shared__ double memory[SHARED_BINS * COLUMNS];
    const BlockTable block_table = table_in(memory, bins * COLUMNS);
    double* table = block_table.own_or(totals);
    block_table.clear();
    __syncthreads();
    bool is_invalid = false;
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const i64 label = read<AsLabel>(column_of(labels), row);
        const double score = read<AsNumber>(column_of(scores), row), amount = read<AsNumber>(column_of(weight), row);
        const bool is_expected = label == positive || label == negative || !strict;
        is_invalid |= !(is_expected && score >= 0.0 && score <= 1.0 && is_finite(amount));
        double* entry = table + COLUMNS * bisect(0, bins - 1, [=](i64 i) { return edges[i] < score; });
        atomicAdd(entry + WEIGHT, amount);
        if (label == positive) atomicAdd(entry + POSITIVES, amount);
        atomicAdd(entry + PROBABILITIES, amount * score);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < block_table.cells; cell += BLOCK) {
        atomicAdd(totals + cell, block_table.total(cell));
    }
    add_from_warp(invalid, (u64)is_invalid);
}
