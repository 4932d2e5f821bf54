// What the threads of a warp or a block do together. Every thread must make each of these calls.

#define WARP 32
#define WHOLE_WARP 0xFFFFFFFFu

INLINE i64 thread_in_grid() { return (i64)blockIdx.x * BLOCK + threadIdx.x; }
INLINE i64 threads_in_grid() { return (i64)gridDim.x * BLOCK; }

// The rows of this block, when the grid shares them out in order, a whole number of tiles to each.
struct Range { i64 start, stop; };

INLINE Range range_of_block(i64 rows, i64 tile) {
    const i64 share = ceiling_ratio(ceiling_ratio(rows, tile), gridDim.x) * tile;
    return {blockIdx.x * share, smaller((blockIdx.x + 1LL) * share, rows)};
}

// Maxima are compared as integers, which puts NaN on top.
INLINE double merged(double total, double term, bool is_sum) {
    const i64 magnitude = __double_as_longlong(term) & 0x7FFFFFFFFFFFFFFFLL;
    return is_sum ? total + term : magnitude > __double_as_longlong(total) ? __longlong_as_double(magnitude) : total;
}

// Fold in a formula's results, of which the first `sums` are weighted sums and the rest are maxima.
template <int N>
INLINE void accumulate(double (&totals)[N], const double (&terms)[N], int sums, double weight) {
    UNROLL for (int i = 0; i < N; i++) totals[i] = merged(totals[i], i < sums ? terms[i] * weight : terms[i], i < sums);
}

// Give each group of `lanes` neighbouring threads its merged totals. `lanes` is a power of two.
template <int N>
INLINE void merge_lanes(double (&totals)[N], int sums, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        UNROLL for (int i = 0; i < N; i++) {
            totals[i] = merged(totals[i], __shfl_xor_sync(WHOLE_WARP, totals[i], distance), i < sums);
        }
    }
}

// Give each of the first `width` threads the merged totals of every width-th thread from it on.
// `width` is a power of two. A kernel may call this only once: nothing guards the slots afterwards.
template <int N>
INLINE void merge_block(double (&totals)[N], int sums, int width = 1) {
    constexpr int AT_ONCE = N < 8 ? N : 8;  // shared memory is small
    __shared__ double slots[AT_ONCE][BLOCK];
    const int thread = threadIdx.x;
    UNROLL for (int first = 0; first < N; first += AT_ONCE) {
        if (first > 0) __syncthreads();  // the last round's slots have been read
        for (int half = BLOCK / 2; half >= width; half /= 2) {
            if (thread >= half && thread < 2 * half) {
                UNROLL for (int i = first; i < first + AT_ONCE && i < N; i++) slots[i - first][thread] = totals[i];
            }
            __syncthreads();
            if (thread < half) {
                UNROLL for (int i = first; i < first + AT_ONCE && i < N; i++) {
                    totals[i] = merged(totals[i], slots[i - first][thread + half], i < sums);
                }
            }
        }
    }
}

// Merge one row's totals into those of its group, which any block may be adding to.
template <int N>
INLINE void add_to_group(double* group_totals, const double (&totals)[N], int sums) {
    UNROLL for (int i = 0; i < N; i++) {
        if (totals[i] == 0.0) continue;
        if (i < sums) atomicAdd(group_totals + i, totals[i]);
        else atomicMax((u64*)group_totals + i, (u64)__double_as_longlong(totals[i]));
    }
}

// Merge a block's totals and write them as its row of `partials`.
template <int N>
INLINE void write_partials(double (&totals)[N], int sums, double* partials) {
    merge_block(totals, sums);
    if (threadIdx.x == 0) {
        UNROLL for (int i = 0; i < N; i++) partials[(i64)blockIdx.x * N + i] = totals[i];
    }
}

// Add every thread's amount to a counter, with at most one atomic operation for each warp.
template <class Number>
INLINE void add_from_warp(Number* counter, Number amount) {
    UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2) {
        amount += __shfl_xor_sync(WHOLE_WARP, amount, distance);
    }
    if (threadIdx.x % WARP == 0 && amount != 0) atomicAdd(counter, amount);
}

// The sum of the counts of the threads before this one, and of the whole block.
struct Place { int before, total; };

INLINE Place place_in_block(int count) {
    __shared__ int warp_totals[BLOCK / WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int through = count;
    UNROLL for (int distance = 1; distance < WARP; distance *= 2) {
        const int earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
        if (lane >= distance) through += earlier;
    }
    if (lane == WARP - 1) warp_totals[warp] = through;
    __syncthreads();
    Place place = {through - count, 0};
    UNROLL for (int other = 0; other < BLOCK / WARP; other++) {
        if (other < warp) place.before += warp_totals[other];
        place.total += warp_totals[other];
    }
    __syncthreads();  // the next call overwrites the totals
    return place;
}
