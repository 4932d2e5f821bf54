// Copies a small batch to the end of a stage, and marks each of its positions with the batch's number.

struct Copy { const char* source; i64 step; u8* destination; i64 cells, size; };  // the step and the size are in bytes
struct Staged { Copy arrays[3]; int* numbers; i64 first_position, positions, number; };

KERNEL stage_batch(Staged staged) {
    UNROLL for (int i = 0; i < 3; i++) {
        const Copy copy = staged.arrays[i];
        for (i64 cell = thread_in_grid(); cell < copy.cells; cell += threads_in_grid()) {
            const u64 bits = load_bits(copy.source + cell * copy.step, (int)copy.size);
            store_bits(copy.destination + cell * copy.size, (int)copy.size, bits);
        }
    }
    for (i64 position = thread_in_grid(); position < staged.positions; position += threads_in_grid()) {
        staged.numbers[staged.first_position + position] = (int)staged.number;
    }
}
