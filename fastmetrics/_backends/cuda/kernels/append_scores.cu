// Appends a batch's scores to a buffer. A block takes a tile of `BLOCK` positions by `TILE_COLUMNS` columns.
// Each thread has one of the positions, and the block reserves room column by column.

#define NEGATIVE (1 << 16)  // a block's positives and negatives are counted side by side in one integer

// Find each position's `Softmax` once, for all the tiles that need it.
KERNEL find_softmax(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
                    i64 from_logits, i64 classes, i64 lane_count, double* softmaxes) {
    fix_types(given);
    const int depth = BLOCK / (int)lane_count, lane = threadIdx.x % (int)lane_count;
    for (i64 first = (i64)blockIdx.x * depth; first < positions; first += (i64)gridDim.x * depth) {
        const i64 wanted = first + threadIdx.x / (int)lane_count, position = smaller(wanted, positions - 1);
        const bool counts = wanted < positions && read<AsNumber>(column_of(given.target), position) != ignored.target;
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        const Lanes lanes = {counts ? (int)classes : 0, lane, (int)lane_count};
        const Softmax softmax = softmax_of(scores, lanes, best_of(scores, lanes));
        if (counts && lane == 0) softmaxes[2 * position] = softmax.top, softmaxes[2 * position + 1] = softmax.log_total;
    }
}

// A vector of targets or weights has a column step of 0, so it reads the same in every column.
KERNEL append_scores(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
                     i64 from_logits, const double* softmaxes, i64 columns, i64 capacity, i64 type, u8* kept,
                     double* tags, u64* counts) {
    fix_types(given);
    __shared__ u64 reserved[2];
    const i64 tiles_across = ceiling_ratio(columns, TILE_COLUMNS);
    for (i64 tile = blockIdx.x; tile < ceiling_ratio(positions, BLOCK) * tiles_across; tile += gridDim.x) {
        const i64 first = tile / tiles_across * BLOCK, first_column = tile % tiles_across * TILE_COLUMNS;
        const i64 position = smaller(first + threadIdx.x, positions - 1);
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        for (i64 column = first_column; column < smaller(first_column + TILE_COLUMNS, columns); column++) {
            const Line target = row_of(given.target, position);
            const bool is_kept = first + threadIdx.x < positions && read<AsNumber>(target, column) != ignored.target;
            const bool is_positive = read<AsLabel>(target, column) == first_label + (pixels ? column : 0);
            const Place place = place_in_block(is_kept ? (is_positive ? 1 : NEGATIVE) : 0);
            if (threadIdx.x < 2) {
                const int size = threadIdx.x == 0 ? place.total % NEGATIVE : place.total / NEGATIVE;
                reserved[threadIdx.x] = atomicAdd(counts + 2 * column + threadIdx.x, (u64)size);
            }
            __syncthreads();
            if (!is_kept) continue;
            const i64 front = (i64)reserved[0] + place.before % NEGATIVE;
            const i64 back = capacity - 1 - ((i64)reserved[1] + place.before / NEGATIVE);
            const i64 slot = column * capacity + (is_positive ? front : back);
            const u64 bits = load_bits(scores.data + column * scores.step, size_of(scores.type));
            const double score = AsNumber::of(bits, scores.type);
            Softmax softmax = {};
            if (from_logits) softmax = {softmaxes[2 * position], softmaxes[2 * position + 1]};
            const u64 widened = __double_as_longlong(softmax.of(score));
            const u64 finite = bits - (score == -UNBOUNDED);  // the lowest number's bits are just before -infinity's
            store_bits(kept + slot * size_of(type), size_of(type), type == FLOAT64 ? widened : finite);
            if (given.weight.type != ABSENT) tags[slot] = read<AsNumber>(row_of(given.weight, position), column);
        }
    }
}
