// Reduces `formula` into totals[group][column].
//
// A thread takes a stretch of rows of one column, and keeps a run of one group in its registers. It adds
// each run to the block's table if the groups are few, and otherwise to the global one.

struct Inputs { Input at[INPUTS + CENTRES]; };
struct Params { double at[PARAMS + 1]; };

KERNEL sum_groups(Inputs inputs, Input weight, Input groups, Params params, i64 rows, i64 columns, i64 n_groups,
                  double* totals) {
    fix_types(inputs, weight, groups);
    __shared__ double memory[GROUP_CELLS];
    const BlockTable block_table = table_in(memory, n_groups * columns * (1 + TERMS));
    double* table = block_table.own_or(totals);
    block_table.clear();
    __syncthreads();

    RunTotals<1 + TERMS, 1 + SUMS> run = {};
    double arguments[INPUTS + CENTRES + PARAMS];
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[INPUTS + CENTRES + i] = params.at[i];
    for (i64 task = thread_in_grid(); task < ceiling_ratio(rows, STRETCH) * columns; task += threads_in_grid()) {
        const i64 first = task / columns * STRETCH, column = task % columns;
        UNROLL for (int i = INPUTS; i < INPUTS + CENTRES; i++) {
            arguments[i] = read<AsNumber>(column_of(inputs.at[i]), column);
        }
        for (i64 row = first; row < smaller(first + STRETCH, rows); row += PACK) {
            const int count = pack_size(row, rows);
            Pack packs[INPUTS];
            UNROLL for (int i = 0; i < INPUTS; i++) packs[i] = fetch(column_of(inputs.at[i], column), row, count);
            const Pack weight_pack = fetch(column_of(weight), row, count);
            const Pack group_pack = fetch(column_of(groups), row, count);
            double values[INPUTS][PACK], weights[PACK];
            i64 codes[PACK];
            UNROLL for (int i = 0; i < INPUTS; i++) decode<AsNumber>(packs[i], inputs.at[i].type, values[i]);
            decode<AsNumber>(weight_pack, weight.type, weights);
            decode<AsLabel>(group_pack, groups.type, codes);
            UNROLL for (int item = 0; item < PACK; item++) {
                if (item >= count) continue;
                run.move_to(table, codes[item] * columns + column);
                UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = values[i][item];
                double terms[1 + TERMS] = {1.0};
                formula(arguments, terms + 1);
                accumulate(run.totals, terms, 1 + SUMS, weights[item]);
            }
        }
    }
    run.flush(table);
    __syncthreads();
    block_table.add_to(totals, 1 + TERMS, 1 + SUMS);
}
