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

// Where the type is not fixed, the branches on it would keep the loads apart anyway.
#ifdef FIXED_TYPES
#define LOADS_IN_FLIGHT 8
#else
#define LOADS_IN_FLIGHT 1
#endif

// Call `visit(column, score)` for the columns of a lane, in their order.
template <class Visit>
INLINE void for_each_score(const Line& scores, const Lanes& lanes, Visit visit) {
    int column = lanes.lane;
    for (; column + (LOADS_IN_FLIGHT - 1) * lanes.count < lanes.columns; column += LOADS_IN_FLIGHT * lanes.count) {
        u64 bits[LOADS_IN_FLIGHT];
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            bits[i] = load_bits(scores.data + (column + i * lanes.count) * scores.step, size_of(scores.type));
        }
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            visit(column + i * lanes.count, AsNumber::of(bits[i], scores.type));
        }
    }
    if (LOADS_IN_FLIGHT == 1) return;
    for (; column < lanes.columns; column += lanes.count) visit(column, read<AsNumber>(scores, column));
}

// The first column with the highest score. That must be finite, and no score NaN: -infinity is a masked class.
INLINE Best best_of(const Line& scores, const Lanes& lanes) {
    double top = -UNBOUNDED;
    int column = 0, nans = 0;
    for_each_score(scores, lanes, [&](int index, double score) {
        nans |= score != score;
        if (score > top) top = score, column = index;
    });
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

// The Taylor series of exp from its 13th power down, which is exact to rounding within log(2) / 2 of zero.
__constant__ double EXP_SERIES[] = {
    1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
    1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1.0, 1.0,
};

INLINE double power_of_two(int exponent) { return __longlong_as_double((i64)(exponent + 1023) << 52); }

// exp(x) for x <= 0. CUDA's own has a branch, which keeps a loop's loads apart, and takes twice the instructions.
INLINE double exp_of_negative(double x) {
    constexpr double VANISHING = -800.0;  // exp has reached 0 well before this
    // log(2) in two parts. The first has few enough bits that its product with any exponent is exact.
    constexpr double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 1.9082149292705877e-10;
    constexpr double ROUNDER = 0x1.8p52;  // adding it rounds to a whole number, which is left in the low bits
    x = x > VANISHING ? x : VANISHING;
    const double rounded = fma(x, 1.0 / (LN2_HIGH + LN2_LOW), ROUNDER), doublings = rounded - ROUNDER;
    const double remainder = fma(doublings, -LN2_LOW, fma(doublings, -LN2_HIGH, x));
    double sum = EXP_SERIES[0];
    UNROLL for (int i = 1; i < sizeof(EXP_SERIES) / sizeof(double); i++) sum = fma(sum, remainder, EXP_SERIES[i]);
    const int exponent = (int)__double_as_longlong(rounded), half = exponent >> 1;
    return sum * power_of_two(half) * power_of_two(exponent - half);  // two steps reach the subnormal numbers
}

// The best score's 1 stays out of the sum, so that confident rows keep their digits and their order.
INLINE Softmax softmax_of(const Line& scores, const Lanes& lanes, const Best& best) {
    double rest[1] = {};
    for_each_score(scores, lanes, [&](int index, double score) {
        const double power = exp_of_negative(score - best.score);
        rest[0] += index == best.column ? 0.0 : power;
    });
    merge_lanes(rest, 1, lanes.count);
    return {best.score, log1p(rest[0])};
}
