// Reduces `formula` down the columns of its inputs.
//
// A block takes `width` neighbouring columns and every so-many-th pack of their rows. It writes to
// partials[part][column], where its part says which of those packs it took.

struct Params { double at[PARAMS + 1]; };
typedef double Arguments[INPUTS + CENTRES + PARAMS];
typedef double Totals[1 + TERMS];  // the weight, and then the formula's terms

// What a thread takes: a pack of one column at `first_row`, and another at each `step` after it.
struct Share { i64 part, column, first_row, step; };

INLINE Share share_of_thread(i64 columns, i64 width) {
    const u32 tiles = (u32)ceiling_ratio(columns, width), depth = BLOCK / (u32)width;
    const i64 part = blockIdx.x / tiles, parts = gridDim.x / tiles;
    const i64 column = blockIdx.x % tiles * width + threadIdx.x % (u32)width;
    return {part, column, (part * depth + threadIdx.x / (u32)width) * PACK, parts * depth * PACK};
}

INLINE void set_params(Arguments& arguments, const Params& params) {
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[INPUTS + CENTRES + i] = params.at[i];
}

INLINE void add_row(Totals& totals, const Arguments& arguments, double weight) {
    Totals terms = {1.0};
    formula(arguments, terms + 1);
    accumulate(totals, terms, 1 + SUMS, weight);
}

// The centres and the parameters must be among the arguments already.
INLINE void add_share(Totals& totals, Arguments& arguments, const Input* inputs, const Input& weight,
                      const Share& share, i64 rows) {
    for (i64 row = share.first_row; row < rows; row += share.step) {
        const int count = pack_size(row, rows);
        Pack packs[INPUTS];
        UNROLL for (int i = 0; i < INPUTS; i++) packs[i] = fetch(column_of(inputs[i], share.column), row, count);
        const Pack weight_pack = fetch(column_of(weight), row, count);
        double values[INPUTS][PACK], weights[PACK];
        UNROLL for (int i = 0; i < INPUTS; i++) decode<AsNumber>(packs[i], inputs[i].type, values[i]);
        decode<AsNumber>(weight_pack, weight.type, weights);
        UNROLL for (int item = 0; item < PACK; item++) {
            UNROLL for (int i = 0; i < INPUTS; i++) arguments[i] = values[i][item];
            if (item < count) add_row(totals, arguments, weights[item]);
        }
    }
}
