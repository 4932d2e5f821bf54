// A small table of float64 totals that a block keeps in shared memory before it adds to the global one.
//
// Shared memory has no float64 atomic addition. It is a loop that retries, so lanes that meet at one
// cell take turns. The block therefore keeps as many copies as fit, and neighbouring threads use
// different ones. The caller puts a barrier after `clear`, and another before `total` or `add_to`.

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

    // Merge into the global table, in each run of whose `terms` cells the first `sums` are sums.
    INLINE void add_to(double* totals, int terms, int sums) const {
        for (int cell = threadIdx.x; cell < cells; cell += BLOCK) {
            const bool is_sum = cell % terms < sums;
            const double merged_copies[] = {total(cell, is_sum)};
            add_to_group(totals + cell, merged_copies, is_sum);
        }
    }
};

// The totals of a thread's last few rows, which were all of one entry of a table. It adds to the table only when
// the entry changes.
template <int TERMS_IN_ALL, int SUMS_IN_ALL>
struct RunTotals {
    i64 entry;
    double totals[TERMS_IN_ALL];

    INLINE void flush(double* table) const { add_to_group(table + entry * TERMS_IN_ALL, totals, SUMS_IN_ALL); }

    INLINE void move_to(double* table, i64 next_entry) {
        if (next_entry == entry) return;
        flush(table);
        *this = {next_entry};
    }
};

template <int ROOM>
INLINE BlockTable table_in(double (&memory)[ROOM], i64 cells) {
    if (cells > ROOM) return {memory, 0, 0, 0};
    const int stride = (int)smaller(cells | 1, ROOM);  // when it is odd, a cell's copies lie in different banks
    return {memory, (int)cells, stride, (int)smaller(ROOM / stride, MOST_COPIES)};
}
