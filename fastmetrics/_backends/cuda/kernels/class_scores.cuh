// Reads the positions of an evaluator's batch. Several neighbouring threads, its lanes, may share one.

struct Operands { Input target, predictions, weight; };
struct Ignored { double target, spare; };

// The scores of one position. With no pixels, the predictions are a vector or a matrix of positions.
INLINE Line scores_at(const Input& input, i64 position, i64 pixels, i64 pixel_step) {
    if (pixels <= 1) return row_of(input, position);
    Line line = row_of(input, position / pixels);
    line.data += position % pixels * pixel_step;
    return line;
}

struct Lanes { int columns, lane, count; };  // a thread that has no position takes part with no columns
struct Best { double score; int column; bool is_valid; };

// The first column with the highest score. That must be finite, and no score NaN: -infinity is a masked class.
INLINE Best best_of(const Line& scores, const Lanes& lanes) {
    double top = -UNBOUNDED;
    int column = 0, nans = 0;
    UNROLL_LOADS for (int index = lanes.lane; index < lanes.columns; index += lanes.count) {
        const double score = read<AsNumber>(scores, index);
        nans |= score != score;
        if (score > top) top = score, column = index;
    }
    for (int distance = lanes.count / 2; distance > 0; distance /= 2) {
        const double other = __shfl_xor_sync(WHOLE_WARP, top, distance);
        const int other_column = __shfl_xor_sync(WHOLE_WARP, column, distance);
        nans |= __shfl_xor_sync(WHOLE_WARP, nans, distance);
        if (other > top || (other == top && other_column < column)) top = other, column = other_column;
    }
    return {top, column, !nans && (is_finite(top) || lanes.columns == 0)};
}

// Turns a logit into its log-softmax, or leaves any other score as it is. A masked one becomes finite.
struct Softmax {
    double top, log_total;

    INLINE double of(double score) const { return fmax(score - top, -0x1.fffffffffffffp1023) - log_total; }
};

// The best score's 1 stays out of the sum, so that confident rows keep their digits and their order.
INLINE Softmax softmax_of(const Line& scores, const Lanes& lanes, const Best& best) {
    double rest[1] = {};
    UNROLL_LOADS for (int index = lanes.lane; index < lanes.columns; index += lanes.count) {
        const double power = exp(read<AsNumber>(scores, index) - best.score);
        rest[0] += index == best.column ? 0.0 : power;
    }
    merge_lanes(rest, 1, lanes.count);
    return {best.score, log1p(rest[0])};
}
