// Order-preserving keys, and searches among them.
//
// A key is as wide as its score. A higher score has a lower key, and -0.0 has the key of 0.0.

INLINE u64 sign_bit(int type) { return 1ULL << ((8 * size_of(type) - 1) & 63); }
INLINE u64 all_bits(int type) { return 2 * sign_bit(type) - 1; }

struct AsKey {
    static INLINE u64 of(u64 bits, int type) {
        const u64 sign = sign_bit(type), key_of_zero = sign - 1;
        if (kind_of(type) == UNSIGNED) return all_bits(type) - bits;
        if (kind_of(type) == SIGNED) return (key_of_zero - bits) & all_bits(type);
        return bits & sign ? key_of_zero + (bits - sign) : key_of_zero - bits;
    }
};

INLINE u64 bits_of_key(u64 key, int type) {
    const u64 sign = sign_bit(type), key_of_zero = sign - 1;
    if (kind_of(type) == UNSIGNED || kind_of(type) == SIGNED) return AsKey::of(key, type);  // its own inverse
    return key > key_of_zero ? sign + (key - key_of_zero) : key_of_zero - key;
}

// The first index in [low, high) that fails a test which passes up to some point; else `high`.
template <class Test>
INLINE i64 bisect(i64 low, i64 high, Test passes) {
    while (low < high) {
        const i64 middle = low + (high - low) / 2;
        if (passes(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// The same, in few steps when the answer is near `low`.
template <class Test>
INLINE i64 gallop(i64 low, i64 high, Test passes) {
    i64 stride = 1;
    for (; low + stride <= high && passes(low + stride - 1); stride *= 2) low += stride;
    return bisect(low, smaller(low + stride - 1, high), passes);
}
