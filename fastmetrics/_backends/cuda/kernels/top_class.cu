// Finds the best column of each position, and its probability. An ignored position gets zeros, and an invalid one NaN.

KERNEL top_class(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
                 i64 from_logits, i64 classes, i64 lane_count, int* columns, double* probabilities) {
    fix_types(given);
    const int depth = BLOCK / (int)lane_count, lane = threadIdx.x % (int)lane_count;
    for (i64 first = (i64)blockIdx.x * depth; first < positions; first += (i64)gridDim.x * depth) {
        const i64 wanted = first + threadIdx.x / (int)lane_count, position = smaller(wanted, positions - 1);
        const bool counts = wanted < positions && read<AsNumber>(column_of(given.target), position) != ignored.target;
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        const Lanes lanes = {counts ? (int)classes : 0, lane, (int)lane_count};
        const Best best = best_of(scores, lanes);
        const double probability = from_logits ? exp(softmax_of(scores, lanes, best).of(best.score)) : best.score;
        if (wanted >= positions || lane != 0) continue;
        columns[position] = best.column;
        probabilities[position] = !counts ? 0.0 : best.is_valid ? probability : UNBOUNDED - UNBOUNDED;
    }
}
