// Checks and counts a multiclass batch, and reduces a "class" formula over its scores, with no temporaries.

#define SUMS (LEADING_SUMS + ROW_SUMS)
#define TERMS (LEADING_SUMS + LEADING_MAXIMA + ROW_TERMS)
#define NO_CELL (-1)
struct Params { double at[PARAMS + 1]; };

// A block's own table. Without weights it counts in integers, because a shared float64 atomic is a spin loop.
union BlockCounts { double weights[SHARED_CELLS]; u32 counts[SHARED_CELLS]; };

// Where a thread's weights go: to its block's table if that has any cells, and otherwise to the whole one.
struct Tables {
    BlockCounts& block;
    int block_cells;
    bool is_weighted;
    double* whole;

    INLINE void add(i64 cell, double weight) const {
        if (block_cells == 0) atomicAdd(whole + cell, weight);
        else if (is_weighted) atomicAdd(block.weights + cell, weight);
        else atomicAdd(block.counts + cell, (u32)weight);
    }

    INLINE void clear_block() const {
        for (int cell = threadIdx.x; cell < block_cells; cell += BLOCK) {
            if (is_weighted) block.weights[cell] = 0.0;
            else block.counts[cell] = 0;
        }
    }

    INLINE void add_block_to_whole() const {
        for (int cell = threadIdx.x; cell < block_cells; cell += BLOCK) {
            const double weight = is_weighted ? block.weights[cell] : (double)block.counts[cell];
            if (weight != 0.0) atomicAdd(whole + cell, weight);
        }
    }
};

// Neighbouring pixels mostly fall in one cell, so a thread adds to the table only when its cell changes.
struct Run {
    i64 cell;
    double weight;

    INLINE void add(const Tables& tables, i64 next, double amount) {
        if (next != cell) {
            if (weight != 0.0) tables.add(cell, weight);
            cell = next, weight = 0.0;
        }
        weight += amount;
    }
};

// Set the formula's terms, for the lanes of a position whose true class is `label`.
// If that class is masked its own score stays -infinity where `keeps_mask`, and is otherwise finite like the rest.
INLINE void apply_formula(const Line& scores, const Lanes& lanes, const Softmax& softmax, i64 label,
                          bool keeps_mask, const Params& params, double (&terms)[TERMS]) {
#if ROW_TERMS > 0
    const double given = lanes.columns ? read<AsNumber>(scores, label) : 0.0;
    const double own = keeps_mask && given == -UNBOUNDED ? given : softmax.of(given);
    double arguments[3 + CELL_TERMS + PARAMS], row[ROW_TERMS];
#if CELL_TERMS > 0
    double cells[CELL_TERMS] = {}, results[CELL_TERMS];
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[3 + i] = params.at[i];
    for_each_score(scores, lanes, [&](int column, double score) {
        arguments[0] = softmax.of(score), arguments[1] = own;
        arguments[2] = (double)(column - label);
        cell_formula(arguments, results);
        accumulate(cells, results, CELL_SUMS, 1.0);
    });
    merge_lanes(cells, CELL_SUMS, lanes.count);
    UNROLL for (int i = 0; i < CELL_TERMS; i++) arguments[1 + i] = cells[i];
#endif
    arguments[0] = own;
    UNROLL for (int i = 0; i < PARAMS; i++) arguments[1 + CELL_TERMS + i] = params.at[i];
    row_formula(arguments, row);
    UNROLL for (int i = 0; i < ROW_TERMS; i++) terms[LEADING_SUMS + (i < ROW_SUMS ? 0 : LEADING_MAXIMA) + i] = row[i];
#endif
}

// If it is GROUPED, `partials` has a row for each group instead of each block.
KERNEL classify(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
                i64 from_logits, Input groups, i64 n_groups, Params params, i64 classes, i64 paired, i64 lane_count,
                double* table, double* partials) {
    fix_types(given, groups);
    __shared__ BlockCounts block_counts;
    __shared__ double memory[GROUPED ? GROUP_CELLS : 1];
    const i64 cells = classes * (paired ? classes : 3);
    const int shared_cells = n_groups * cells <= SHARED_CELLS ? (int)(n_groups * cells) : 0;
    const Tables tables = {block_counts, shared_cells, given.weight.type != ABSENT, table};
    const BlockTable block_totals = table_in(memory, n_groups * TERMS);
    double* group_totals = block_totals.own_or(partials);
    tables.clear_block();
    if (GROUPED) block_totals.clear();
    __syncthreads();

    const int depth = BLOCK / (int)lane_count, lane = threadIdx.x % (int)lane_count;
    RunTotals<TERMS, SUMS> run = {};
    Run by_true = {}, by_predicted = {};
    for (i64 first = (i64)blockIdx.x * depth; first < positions; first += (i64)gridDim.x * depth) {
        const i64 wanted = first + threadIdx.x / (int)lane_count, position = smaller(wanted, positions - 1);
        const bool counts = wanted < positions && read<AsNumber>(column_of(given.target), position) != ignored.target;
        const i64 a = index_of(read<AsLabel>(column_of(given.target), position), first_label, classes);
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        const double weight = read<AsNumber>(column_of(given.weight), position);
        double terms[TERMS] = {};
        i64 b;
        if (pixels == 0) {
            b = index_of(read<AsLabel>(scores, 0), first_label, classes);
        } else {
            const Lanes lanes = {counts && a < classes ? (int)classes : 0, lane, (int)lane_count};
            const Best best = best_of(scores, lanes);
            b = best.is_valid ? best.column : classes;
            const Softmax softmax = ROW_TERMS > 0 && from_logits ? softmax_of(scores, lanes, best) : Softmax{};
            // An infinite loss times a weight of zero would be NaN.
            apply_formula(scores, lanes, softmax, a, from_logits && weight != 0.0, params, terms);
        }
        if (!counts || lane != 0) continue;

        const i64 group = GROUPED ? read<AsLabel>(column_of(groups), position) : 0;
        if (GROUPED) run.move_to(group_totals, group);
        terms[WEIGHT] = 1.0;
        terms[SUMS + BAD_TARGET] = a == classes;
        terms[SUMS + BAD_PREDICTION] = b == classes;
        terms[SUMS + BAD_WEIGHT] = !(weight >= 0.0 && is_finite(weight));
        accumulate(run.totals, terms, SUMS, weight);
        run.totals[COUNTED] += 1.0;
        if (a < classes && b < classes) {
            by_true.add(tables, group * cells + (paired ? a * classes + b : 3 * a + (a != b)), weight);
            if (!paired && a != b) by_predicted.add(tables, group * cells + 3 * b + 2, weight);
        }
    }
    by_true.add(tables, NO_CELL, 0.0);
    by_predicted.add(tables, NO_CELL, 0.0);
    if (GROUPED) run.flush(group_totals);
    __syncthreads();

    tables.add_block_to_whole();
    if (GROUPED) block_totals.add_to(partials, TERMS, SUMS);
    else write_partials(run.totals, SUMS, partials);
}
