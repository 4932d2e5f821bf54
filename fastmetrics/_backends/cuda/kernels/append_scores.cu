// Appends a batch's scores to a buffer. A thread takes a position, and its block reserves room column by column.

#define NEGATIVE (1 << 16)  // a block's positives and negatives are counted side by side in one integer

INLINE void store_bits(u8* address, int size, u64 bits) {
    if (size == 2) *(u16*)address = (u16)bits;
    else if (size == 4) *(u32*)address = (u32)bits;
    else *(u64*)address = bits;
}

// A vector of targets or weights has a column step of 0, so it reads the same in every column.
KERNEL append_scores(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
              i64 from_logits, i64 columns, i64 capacity, i64 type, u8* kept, double* tags, u64* counts) {
    __shared__ u64 reserved[2];
    for (i64 first = (i64)blockIdx.x * BLOCK; first < positions; first += threads_in_grid()) {
        const i64 position = smaller(first + threadIdx.x, positions - 1);
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        const Lanes alone = {columns, 0, 1};
        const Softmax softmax = from_logits ? softmax_of(scores, alone, best_of(scores, alone)) : Softmax{};
        for (i64 column = 0; column < columns; column++) {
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
            const u64 widened = __double_as_longlong(softmax.of(AsNumber::of(bits, scores.type)));
            store_bits(kept + slot * size_of(type), size_of(type), type == FLOAT64 ? widened : bits);
            if (given.weight.type != ABSENT) tags[slot] = read<AsNumber>(row_of(given.weight, position), column);
        }
    }
}
