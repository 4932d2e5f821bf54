// Draws rows with replacement. SplitMix64 makes draw i from the seed and i alone, as on the CPU.

// Four counts share a word, because atomics need 32 bits.
KERNEL draw(i64 size, i64 seed, const i64* firsts, u32* words) {
    for (i64 i = thread_in_grid(); i < size; i += threads_in_grid()) {
        u64 x = (u64)seed + (u64)i * 0x9E3779B97F4A7C15ULL;
        x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
        x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
        const i64 start = STRATUM * bisect(0, ceiling_ratio(size, STRATUM), [=](i64 s) { return firsts[s + 1] <= i; });
        const u64 picked = start + __umul64hi(x, (u64)smaller(STRATUM, size - start));
        atomicAdd(words + picked / 4, 1u << (picked % 4 * 8));
    }
}
