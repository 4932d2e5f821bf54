// Reads and checks the rows of a binary problem.

struct AsScore {
    Key key;
    bool is_valid;

    static INLINE AsScore of(u64 bits, int type) {
        return {(Key)AsKey::of(bits, type), is_finite(AsNumber::of(bits, type))};
    }
};

// Rows past `count` are neither positive nor invalid.
struct BinaryRows {
    Key keys[PACK];
    bool is_positive[PACK], is_invalid;
};

INLINE BinaryRows read_binary(const Input& labels, const Input& scores, i64 row, int count, i64 positive, i64 negative,
                              bool strict) {
    const Pack label_pack = fetch(column_of(labels), row, count), score_pack = fetch(column_of(scores), row, count);
    i64 classes[PACK];
    AsScore values[PACK];
    decode<AsLabel>(label_pack, labels.type, classes);
    decode<AsScore>(score_pack, scores.type, values);
    BinaryRows read = {};
    UNROLL for (int item = 0; item < PACK; item++) {
        const bool is_expected = classes[item] == positive || classes[item] == negative || !strict;
        read.keys[item] = values[item].key;
        read.is_positive[item] = item < count && classes[item] == positive;
        read.is_invalid |= item < count && !(is_expected && values[item].is_valid);
    }
    return read;
}
