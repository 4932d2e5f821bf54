// Reduces `formula` into totals[group][column].
//
// A thread takes a stretch of rows of one column, and keeps a run of one group in its registers. It adds
// each run to the block's table if the groups are few, and otherwise to the global one.

struct Inputs { Input at[INPUTS + CENTRES]; };

// A thread's registers hold 127 numbers, and the formula's own steps may take half. Where the totals and a pack of
// each array would not fit in the other half, rows are read one at a time.
constexpr int MOST_HELD = 64;
constexpr int ARRAYS = INPUTS + 2;  // with the weights and the groups
constexpr bool PACKS_FIT = 1 + TERMS + PACK * ARRAYS <= MOST_HELD;

// What a thread keeps as it goes down a column. The centres and the parameters must be among the arguments already.
struct Reducer {
    double* table;
    i64 column, columns;
    Arguments arguments;
    RunTotals<1 + TERMS, 1 + SUMS> run;

    INLINE void add_terms(i64 group, double weight) {
        run.move_to(table, group * columns + column);
        add_row(run.totals, arguments, weight);
    }

    INLINE void add_one(const Input* inputs, const Input& weight, const Input& groups, i64 row) {
        UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = read<AsNumber>(column_of(inputs[i], column), row);
        add_terms(read<AsLabel>(column_of(groups), row), read<AsNumber>(column_of(weight), row));
    }

    INLINE void add_pack(const Input* inputs, const Input& weight, const Input& groups, i64 row, int count) {
        Pack packs[INPUTS];
        UNROLL for (int i = 0; i < INPUTS; i++) packs[i] = fetch(column_of(inputs[i], column), row, count);
        const Pack weight_pack = fetch(column_of(weight), row, count);
        const Pack group_pack = fetch(column_of(groups), row, count);
        double values[INPUTS][PACK], weights[PACK];
        i64 codes[PACK];
        UNROLL for (int i = 0; i < INPUTS; i++) decode<AsNumber>(packs[i], inputs[i].type, values[i]);
        decode<AsNumber>(weight_pack, weight.type, weights);
        decode<AsLabel>(group_pack, groups.type, codes);
        UNROLL for (int item = 0; item < PACK; item++) {
            UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = values[i][item];
            if (item < count) add_terms(codes[item], weights[item]);
        }
    }
};

KERNEL sum_groups(Inputs inputs, Input weight, Input groups, Params params, i64 rows, i64 columns, i64 n_groups,
                  double* totals) {
    fix_types(inputs, weight, groups);
    __shared__ double memory[GROUP_CELLS];
    const BlockTable block_table = table_in(memory, n_groups * columns * (1 + TERMS));
    block_table.clear();
    __syncthreads();

    Reducer reducer = {block_table.own_or(totals), 0, columns};
    set_params(reducer.arguments, params);
    for (i64 task = thread_in_grid(); task < ceiling_ratio(rows, STRETCH) * columns; task += threads_in_grid()) {
        const i64 first = task / columns * STRETCH, stop = smaller(first + STRETCH, rows);
        reducer.column = task % columns;
        UNROLL for (int i = INPUTS; i < INPUTS + CENTRES; i++) {
            reducer.arguments[i] = read<AsNumber>(column_of(inputs.at[i]), reducer.column);
        }
        for (i64 row = first; row < stop; row += PACKS_FIT ? PACK : 1) {
            if constexpr (PACKS_FIT) reducer.add_pack(inputs.at, weight, groups, row, pack_size(row, rows));
            else reducer.add_one(inputs.at, weight, groups, row);
        }
    }
    reducer.run.flush(reducer.table);
    __syncthreads();
    block_table.add_to(totals, 1 + TERMS, 1 + SUMS);
}
