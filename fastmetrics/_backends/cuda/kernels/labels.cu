// Turns labels into their positions in a table, and positions into the table's entries.

// `classes` is sorted, has the labels' type and holds them all.
KERNEL encode(Input labels, i64 rows, Input classes, i64 size, int* codes) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        const u64 key = read<AsKey>(column_of(labels), row);
        codes[row] = (int)bisect(0, size, [=](i64 index) { return read<AsKey>(column_of(classes), index) > key; });
    }
}

// A Key is an unsigned integer as wide as the table's entries.
KERNEL look_up(Input codes, i64 rows, i64 low, const Key* table, Key* entries) {
    for (i64 row = thread_in_grid(); row < rows; row += threads_in_grid()) {
        entries[row] = table[read<AsLabel>(column_of(codes), row) - low];
    }
}

// Cells whose mark is zero get the last key.
KERNEL write_keys(Input values, Input marks, i64 rows, i64 columns, Key* keys) {
    for (i64 cell = thread_in_grid(); cell < rows * columns; cell += threads_in_grid()) {
        const i64 row = cell / columns, column = cell % columns;
        const bool is_marked = read<AsNumber>(row_of(marks, row), column) != 0.0;
        keys[cell] = (Key)(is_marked ? read<AsKey>(row_of(values, row), column) : ~0ULL);
    }
}

KERNEL restore_values(Key* keys, i64 size, i64 type) {
    for (i64 index = thread_in_grid(); index < size; index += threads_in_grid()) {
        keys[index] = (Key)bits_of_key(keys[index], (int)type);
    }
}
