// Reduces `cell_formula` along each row of a matrix, and `row_formula` over the rows.
//
// A row is shared by `lanes` neighbouring threads. One of four versions of `reduce_row` is compiled.

struct Params { double at[PARAMS + 1]; };
// The keys of a matrix and, if its rows are long, the columns of each row in the order of their keys.
struct Ranking { Input keys, order; };
// Only "rank" and "discount" formulas have rankings. The second is of the relevant cells' scores for
// the former, and of the target for the latter.
struct Matrices { Input target, scores; Ranking by_score, second; Input discounts; };
struct Share { i64 row, columns; int lane, lanes; bool break_ties; };
typedef double CellTotals[CELL_TERMS];

template <class... Values>
INLINE void add_cell(CellTotals& totals, const Params& params, Values... values) {
    double arguments[sizeof...(values) + PARAMS] = {(double)values...}, terms[CELL_TERMS];
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[sizeof...(values) + i] = params.at[i];
    cell_formula(arguments, terms);
    accumulate(totals, terms, CELL_SUMS, 1.0);
}

// How many cells of the row have a lower key, or the same key and an earlier column.
INLINE i64 cells_before(const Ranking& ranking, const Share& share, u64 key, i64 column) {
    const u64* keys = (const u64*)row_of(ranking.keys, share.row).data;
    const i64* order = (const i64*)row_of(ranking.order, share.row).data;
    const auto is_before = [=](i64 other) { return keys[other] < key || (keys[other] == key && other < column); };
    if (ranking.order.type != ABSENT) return bisect(0, share.columns, [=](i64 place) { return is_before(order[place]); });
    i64 count = 0;
    for (i64 other = 0; other < share.columns; other++) count += is_before(other);
    return count;
}

INLINE u64 key_at(const Ranking& ranking, const Share& share, i64 column) {
    return ((const u64*)row_of(ranking.keys, share.row).data)[column];
}

// The places that the cells with a key take up.
INLINE Range tie_of(const Ranking& ranking, const Share& share, u64 key) {
    return {cells_before(ranking, share, key, 0), cells_before(ranking, share, key, share.columns)};
}

#if defined(READS_PAIR)

INLINE void reduce_row(const Matrices& given, const Share& share, const Params& params, CellTotals& totals, double&) {
    const Line target = row_of(given.target, share.row), scores = row_of(given.scores, share.row);
    for (i64 column = share.lane * PACK; column < share.columns; column += share.lanes * PACK) {
        const int count = pack_size(column, share.columns);
        const Pack target_pack = fetch(target, column, count), score_pack = fetch(scores, column, count);
        double truths[PACK], values[PACK];
        decode<AsNumber>(target_pack, target.type, truths);
        decode<AsNumber>(score_pack, scores.type, values);
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item < count) add_cell(totals, params, truths[item], values[item]);
        }
    }
}

#elif defined(READS_CLASS)

INLINE void reduce_row(const Matrices& given, const Share& share, const Params& params, CellTotals& totals, double& own) {
    const Line scores = row_of(given.scores, share.row);
    const i64 label = index_of(read<AsLabel>(column_of(given.target), share.row), 0, share.columns);
    own = label < share.columns ? read<AsNumber>(scores, label) : NOT_A_NUMBER;
    for (i64 column = share.lane * PACK; column < share.columns; column += share.lanes * PACK) {
        const int count = pack_size(column, share.columns);
        double values[PACK];
        decode<AsNumber>(fetch(scores, column, count), scores.type, values);
        UNROLL for (int item = 0; item < PACK; item++) {
            if (item < count) add_cell(totals, params, values[item], own, (double)(column - label) + item);
        }
    }
}

#elif defined(READS_RANK)

INLINE void reduce_row(const Matrices& given, const Share& share, const Params& params, CellTotals& totals, double&) {
    const Line target = row_of(given.target, share.row);
    double relevant[1] = {};
    for (i64 column = share.lane; column < share.columns; column += share.lanes) {
        relevant[0] += read<AsNumber>(target, column) != 0.0;
    }
    merge_lanes(relevant, 1, share.lanes);
    for (i64 column = share.lane; column < share.columns; column += share.lanes) {
        const u64 key = key_at(given.by_score, share, column);
        const Range all = tie_of(given.by_score, share, key), among_relevant = tie_of(given.second, share, key);
        // Cells that are not relevant have the last key there, which the lowest integer score has too.
        const i64 relevant_tied = smaller(among_relevant.stop, (i64)relevant[0]) - among_relevant.start;
        add_cell(totals, params, read<AsNumber>(target, column), all.start, all.stop - all.start,
                 among_relevant.start, relevant_tied, relevant[0]);
    }
}

#elif defined(READS_DISCOUNT)

INLINE double discount_of(const Matrices& given, const Ranking& ranking, const Share& share, i64 column, bool alone) {
    const u64 key = key_at(ranking, share, column);
    Range places = tie_of(ranking, share, key);
    if (alone) {  // the later of two equal cells goes first
        places.start += places.stop - cells_before(ranking, share, key, column + 1);
        places.stop = places.start + 1;
    }
    const double* sums = (const double*)given.discounts.data;
    return (sums[places.stop] - sums[places.start]) / (double)(places.stop - places.start);
}

INLINE void reduce_row(const Matrices& given, const Share& share, const Params& params, CellTotals& totals, double&) {
    for (i64 column = share.lane; column < share.columns; column += share.lanes) {
        add_cell(totals, params, read<AsNumber>(row_of(given.target, share.row), column),
                 discount_of(given, given.by_score, share, column, share.break_ties),
                 discount_of(given, given.second, share, column, true));
    }
}

#endif

// If it is GROUPED, `partials` has a row for each group instead of each block.
KERNEL sum_rows(Matrices given, Input weight, Input groups, Params params, i64 rows, i64 columns, i64 lanes,
                i64 break_ties, i64 n_groups, double* partials) {
    fix_types(given, weight, groups);
    __shared__ double memory[GROUPED ? GROUP_CELLS : 1];
    const BlockTable block_table = table_in(memory, n_groups * (1 + ROW_TERMS));
    double* table = block_table.own_or(partials);
    if (GROUPED) {
        block_table.clear();
        __syncthreads();
    }

    const int depth = BLOCK / (int)lanes, lane = threadIdx.x % (int)lanes;
    RunTotals<1 + ROW_TERMS, 1 + ROW_SUMS> run = {};
    for (i64 first = (i64)blockIdx.x * depth; first < rows; first += (i64)gridDim.x * depth) {
        // Threads past the last row get no columns, but stay in the loop because their warp shuffles.
        const i64 row = first + threadIdx.x / (int)lanes;
        const Share share = {smaller(row, rows - 1), row < rows ? columns : 0, lane, (int)lanes, break_ties != 0};
        CellTotals cells = {};
        double arguments[OWN_SCORES + CELL_TERMS + PARAMS], terms[1 + ROW_TERMS] = {1.0};
        reduce_row(given, share, params, cells, arguments[0]);
        merge_lanes(cells, CELL_SUMS, share.lanes);
        if (row < rows && lane == 0) {
            UNROLL for (int i = 0; i < CELL_TERMS; i++) arguments[OWN_SCORES + i] = cells[i];
            UNROLL for (int i = 0; i < PARAMS; i++) arguments[OWN_SCORES + CELL_TERMS + i] = params.at[i];
            row_formula(arguments, terms + 1);
            if (GROUPED) run.move_to(table, read<AsLabel>(column_of(groups), row));
            accumulate(run.totals, terms, 1 + ROW_SUMS, read<AsNumber>(column_of(weight), row));
        }
    }
    if (!GROUPED) return write_partials(run.totals, 1 + ROW_SUMS, partials);
    run.flush(table);
    __syncthreads();
    block_table.add_to(partials, 1 + ROW_TERMS, 1 + ROW_SUMS);
}
