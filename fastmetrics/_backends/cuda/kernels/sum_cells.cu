// Reduces `formula` down the columns of its inputs.
//
// A block takes `width` neighbouring columns and every so-many-th pack of their rows. It writes to
// partials[part][column], where its part says which of those packs it took.

struct Inputs { Input at[INPUTS + CENTRES]; };
struct Params { double at[PARAMS + 1]; };

KERNEL sum_cells(Inputs inputs, Input weight, Params params, i64 rows, i64 columns, i64 width, double* partials) {
    const u32 tiles = (u32)ceiling_ratio(columns, width), depth = BLOCK / (u32)width;
    const i64 part = blockIdx.x / tiles, parts = gridDim.x / tiles;
    const i64 column = blockIdx.x % tiles * width + threadIdx.x % (u32)width;
    double totals[1 + TERMS] = {};
    if (column < columns) {
        double arguments[INPUTS + CENTRES + PARAMS];
        UNROLL for (int i = INPUTS; i < INPUTS + CENTRES; i++) {
            arguments[i] = read<AsNumber>(column_of(inputs.at[i]), column);
        }
        UNROLL for (int i = 0; i < PARAMS; i++) arguments[INPUTS + CENTRES + i] = params.at[i];

        for (i64 row = (part * depth + threadIdx.x / (u32)width) * PACK; row < rows; row += parts * depth * PACK) {
            const int count = pack_size(row, rows);
            Pack packs[INPUTS];
            UNROLL for (int i = 0; i < INPUTS; i++) packs[i] = fetch(column_of(inputs.at[i], column), row, count);
            const Pack weight_pack = fetch(column_of(weight), row, count);
            double values[INPUTS][PACK], weights[PACK];
            UNROLL for (int i = 0; i < INPUTS; i++) decode<AsNumber>(packs[i], inputs.at[i].type, values[i]);
            decode<AsNumber>(weight_pack, weight.type, weights);
            UNROLL for (int item = 0; item < PACK; item++) {
                UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = values[i][item];
                double terms[1 + TERMS] = {1.0};
                formula(arguments, terms + 1);
                if (item < count) accumulate(totals, terms, 1 + SUMS, weights[item]);
            }
        }
    }
    merge_block(totals, 1 + SUMS, (int)width);
    if (threadIdx.x < width && column < columns) {
        UNROLL for (int i = 0; i <= TERMS; i++) partials[(part * columns + column) * (1 + TERMS) + i] = totals[i];
    }
}
