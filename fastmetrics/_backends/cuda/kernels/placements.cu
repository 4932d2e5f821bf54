// Places each row among the sorted keys of the other class.

KERNEL mark_keys(Input labels, Input scores, i64 rows, i64 positive, i64 negative, i64 strict, Key* keys,
                 u8* is_positive, u64* invalid) {
    bool is_invalid = false;
    for (i64 row = thread_in_grid() * PACK; row < rows; row += threads_in_grid() * PACK) {
        const int count = pack_size(row, rows);
        const BinaryRows read = read_binary(labels, scores, row, count, positive, negative, strict);
        is_invalid |= read.is_invalid;
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item >= count) continue;
            keys[row + item] = read.keys[item];
            is_positive[row + item] = read.is_positive[item];
        }
    }
    add_from_warp(invalid, (u64)is_invalid);
}

KERNEL place_rows(const Key* __restrict__ keys, const u8* __restrict__ is_positive, i64 rows,
                  const Key* __restrict__ positive_keys, const Key* __restrict__ negative_keys, i64 positives,
                  i64* placements) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const Key key = keys[row];
        const Key* others = is_positive[row] ? negative_keys : positive_keys;
        const i64 size = is_positive[row] ? rows - positives : positives;
        const i64 above = bisect(0, size, [=](i64 i) { return others[i] < key; });
        const i64 reached = gallop(above, size, [=](i64 i) { return others[i] == key; });
        placements[row] = is_positive[row] ? above + reached : -1 - (above + reached);
    }
}
