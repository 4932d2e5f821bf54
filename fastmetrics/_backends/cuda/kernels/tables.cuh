// A small table of float64 totals that a block keeps in shared memory before it adds to the global one.
//
// Shared memory has no float64 atomic addition. It is a loop that retries, so lanes that meet at one
// cell take turns. The block therefore keeps as many copies as fit, and neighbouring threads use
// different ones. The caller puts a barrier after `clear`, and another before `total`.

#define MOST_COPIES (2 * WARP)  // more would take longer to clear and to merge than they save

struct BlockTable {
    double* memory;
    int cells, stride, copies;  // no cells and no copies if the table does not fit

    INLINE void clear() const {
        for (int cell = threadIdx.x; cell < copies * stride; cell += BLOCK) memory[cell] = 0.0;
    }

    // The copy that this thread adds to, if the table fits.
    INLINE double* own_or(double* otherwise) const {
        return copies ? memory + threadIdx.x % copies * stride : otherwise;
    }

    INLINE double total(int cell, bool is_sum = true) const {
        double found = 0.0;
        for (int copy = 0; copy < copies; copy++) found = merged(found, memory[copy * stride + cell], is_sum);
        return found;
    }
};

template <int ROOM>
INLINE BlockTable table_in(double (&memory)[ROOM], i64 cells) {
    if (cells > ROOM) return {memory, 0, 0, 0};
    const int stride = (int)smaller(cells | 1, ROOM);  // when it is odd, a cell's copies lie in different banks
    return {memory, (int)cells, stride, (int)smaller(ROOM / stride, MOST_COPIES)};
}
