// Counts rows by their labels: in a table of pairs, or BY_CLASS in three cells for each label.
//
// A table that fits is counted in shared memory, and a larger one straight into global memory. The
// cells of binary labels would be queues in either, so each thread keeps those in registers.

#define CORNER 4  // the cells in which both labels are among the window's first two

struct Table {
    u32* block_counts;
    double* block_weights;
    u64* counts;
    double* weights;
    bool is_shared;

    INLINE void add(i64 cell, double weight) const {
        if (is_shared) {
            atomicAdd(block_counts + cell, 1u);
            if (WEIGHTED) atomicAdd(block_weights + cell, weight);
        } else {
            atomicAdd(counts + cell, 1ULL);
            if (WEIGHTED) atomicAdd(weights + cell, weight);
        }
    }
};

struct Corner {
    u32 counts[CORNER];
    double weights[CORNER];

    INLINE void add(int own_cell, double weight) {
        UNROLL for (int cell = 0; cell < CORNER; cell++) {  // an index that varies would leave the registers
            counts[cell] += cell == own_cell;
            if (WEIGHTED) weights[cell] += cell == own_cell ? weight : 0.0;
        }
    }

    INLINE void add_to(const Table& table, i64 height, i64 width) const {
        UNROLL for (int cell = 0; cell < CORNER; cell++) {
            if (cell / 2 >= height || cell % 2 >= width) continue;
            add_from_warp(table.counts + cell / 2 * width + cell % 2, (u64)counts[cell]);
            if (WEIGHTED) add_from_warp(table.weights + cell / 2 * width + cell % 2, weights[cell]);
        }
    }
};

KERNEL count_labels(Input first, Input second, Input weight, i64 rows, i64 first_low, i64 second_low, i64 height,
                    i64 width, u64* counts, double* weights) {
    fix_types(first, second, weight);
    __shared__ u32 block_counts[SHARED_CELLS];
    __shared__ double memory[WEIGHTED ? SHARED_CELLS : 1];
    const i64 cells = height * (BY_CLASS ? 3 : width);
    const BlockTable block_weights = table_in(memory, cells);
    const Table table = {block_counts, block_weights.own_or(nullptr), counts, weights, cells <= SHARED_CELLS};
    const int shared_cells = table.is_shared ? (int)cells : 0;
    for (int cell = threadIdx.x; cell < shared_cells; cell += BLOCK) block_counts[cell] = 0;
    if (WEIGHTED) block_weights.clear();
    __syncthreads();

    Corner corner = {};
    bool missed = false;
    for (i64 row = thread_in_grid() * PACK; row < rows && !missed; row += threads_in_grid() * PACK) {
        const int count = pack_size(row, rows);
        const Pack first_pack = fetch(column_of(first), row, count), second_pack = fetch(column_of(second), row, count);
        i64 firsts[PACK], seconds[PACK];
        double amounts[PACK] = {};
        if (WEIGHTED) decode<AsNumber>(fetch(column_of(weight), row, count), weight.type, amounts);
        decode<AsLabel>(first_pack, first.type, firsts);
        decode<AsLabel>(second_pack, second.type, seconds);
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item >= count) continue;
            const i64 a = index_of(firsts[item], first_low, height), b = index_of(seconds[item], second_low, width);
            if (a == height || b == width) {
                missed = true;
            } else if (BY_CLASS) {
                table.add(3 * a + (a != b), amounts[item]);
                if (a != b) table.add(3 * b + 2, amounts[item]);
            } else if ((a | b) < 2) {
                corner.add((int)(2 * a + b), amounts[item]);
            } else {
                table.add(a * width + b, amounts[item]);
            }
        }
    }
    __syncthreads();

    for (int cell = threadIdx.x; cell < shared_cells; cell += BLOCK) {
        if (block_counts[cell] == 0) continue;
        atomicAdd(counts + cell, (u64)block_counts[cell]);
        if (WEIGHTED) atomicAdd(weights + cell, block_weights.total(cell));
    }
    if (!BY_CLASS) corner.add_to(table, height, width);
    add_from_warp(counts + cells, (u64)missed);
}
