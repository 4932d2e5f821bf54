// The measures of many queries, from rows that are ordered by query and then by key. A thread has one row or query.
//
// A grade is a row's relevance. A bad row's grade is infinite, and so shows as its query's top grade.
// `ideal` has each query's grades from the highest down.

#define FOR_EACH(item, items) for (i64 item = thread_in_grid(); item < items; item += threads_in_grid())

struct Cutoff { double k, spare; };  // k is infinite for the whole list

// The one result of a traced formula.
#define EVALUATE(formula, ...) \
    ([&] { const double given[] = {__VA_ARGS__}; double result; formula(given, &result); return result; }())

KERNEL load_rows(i64 rows, Input relevance, Input scores, Input queries, i64 columns, i64 size, Key* keys, u32* codes,
                 double* grades) {
    FOR_EACH(cell, rows) {
        const i64 row = cell / columns, column = cell % columns;
        const Line line = row_of(scores, row);
        const u64 bits = load_bits(line.data + column * line.step, size_of(line.type));
        const double grade = read<AsNumber>(row_of(relevance, row), column);
        const bool is_good = grade >= 0.0 && AsNumber::of(bits, line.type) < UNBOUNDED;
        const i64 query = queries.type == ABSENT ? row : read<AsLabel>(column_of(queries), row);
        keys[cell] = (Key)AsKey::of(bits, line.type);
        codes[cell] = (u32)index_of(query, 0, size - 1);
        grades[cell] = is_good ? fabs(grade) : UNBOUNDED;
    }
}

// Where each query starts and the last one stops, and how many rows of each are retrieved.
KERNEL find_queries(i64 n_edges, const u32* __restrict__ codes, const Key* __restrict__ keys, i64 rows, i64 type,
                    i64* edges, i64* retrieved) {
    FOR_EACH(query, n_edges) {
        const i64 start = edges[query] = bisect(0, rows, [=](i64 row) { return codes[row] < query; });
        if (query + 1 == n_edges) continue;
        const auto is_retrieved = [=](i64 row) {
            return codes[row] == query && AsNumber::of(bits_of_key(keys[row], (int)type), (int)type) > -UNBOUNDED;
        };
        retrieved[query] = gallop(start, rows, is_retrieved) - start;
    }
}

// A row that is not retrieved gets an empty run of its own.
KERNEL find_runs(i64 rows, const u32* __restrict__ codes, const Key* __restrict__ keys, const i64* __restrict__ edges,
                 const i64* __restrict__ retrieved, i64* query_starts, i64* run_starts, i64* run_stops) {
    FOR_EACH(row, rows) {
        const i64 start = query_starts[row] = edges[codes[row]], stop = start + retrieved[codes[row]];
        const auto is_tied = [=](i64 other) { return keys[other] == keys[row]; };
        const auto is_tied_above = [=](i64 distance) { return is_tied(row - distance); };
        run_starts[row] = row < stop ? row + 1 - gallop(1, row - start + 1, is_tied_above) : row;
        run_stops[row] = row < stop ? gallop(row + 1, stop, is_tied) : row;
    }
}

// Segments' running totals are kept as a Fenwick tree of base FAN. Its shape starts afresh with each segment, so no
// rounding depends on the other segments. One level makes running totals of each FAN values that are a stride apart.
KERNEL scan_level(i64 rows, const i64* __restrict__ starts, i64 stride, i64 is_product, double* values) {
    FOR_EACH(row, rows) {
        if ((row - starts[row] + 1) % (stride * FAN) != stride) continue;
        double total = values[row];
        const i64 stop = smaller(row + stride * FAN, rows);
        for (i64 next = row + stride; next < stop && starts[next] == starts[row]; next += stride) {
            values[next] = total = is_product ? total * values[next] : total + values[next];
        }
    }
}

// The sum or product of the first `count` values of a scanned segment: one entry for each digit of the count.
INLINE double total_of(const double* segment, i64 count, bool is_product = false) {
    double total = is_product ? 1.0 : 0.0;
    for (i64 stride = FAN; count > 0; stride *= FAN) {
        if (count % stride == 0) continue;
        total = is_product ? total * segment[count - 1] : total + segment[count - 1];
        count -= count % stride;
    }
    return total;
}

// A row's rank and its run, in the formulas' words.
struct Run { double rank, above, tied, hits_above, hits; };

INLINE Run run_of(i64 row, i64 query_start, i64 start, i64 stop, const i64* hits_through) {
    const auto hits_before = [=](i64 place) { return place > 0 ? hits_through[place - 1] : 0; };
    return {(double)(row - query_start + 1), (double)(start - query_start), (double)(stop - start),
            (double)(hits_before(start) - hits_before(query_start)), (double)(hits_before(stop) - hits_before(start))};
}

INLINE double gain_of(i64 kind, double grade, double top) {
    if (grade == 0.0) return 0.0;
    return kind == NDCG ? EVALUATE(linear_gain, grade, top) : EVALUATE(exponential_gain, grade, top);
}

// Each row's gain for a kind of NDCG, and otherwise its chance of being a miss.
KERNEL write_run_values(i64 rows, i64 kind, const i64* query_starts, const i64* run_starts, const i64* run_stops,
                        const i64* hits_through, const double* grades, const double* ideal, double* values) {
    FOR_EACH(row, rows) {
        const Run run = run_of(row, query_starts[row], run_starts[row], run_stops[row], hits_through);
        if (run.hits == 0.0) values[row] = 0.0;
        else if (kind <= EXPONENTIAL_NDCG) values[row] = gain_of(kind, grades[row], ideal[query_starts[row]]);
        else values[row] = EVALUATE(miss_chance, run.rank, run.above, run.tied, run.hits);
    }
}

// What a rank adds to a measure. Its run has a hit, and `run_values` are that run's own.
INLINE double term_of(i64 kind, double k, const Run& run, const double* run_values) {
    const i64 place = (i64)(run.rank - run.above) - 1;
    if (kind <= EXPONENTIAL_NDCG) return total_of(run_values, (i64)run.tied) / run.tied * EVALUATE(discount, run.rank);
    if (kind <= CAPPED_AVERAGE_PRECISION) {
        return EVALUATE(precision_term, run.rank, run.above, run.tied, run.hits_above, run.hits);
    }
    if (kind == R_PRECISION) return run.hits / run.tied;
    if (kind <= RECALL) return place == 0 ? EVALUATE(hits_within, k, run.above, run.tied, run.hits) : 0.0;
    if (run.hits_above > 0.0) return 0.0;
    const double missed = total_of(run_values, place, true);
    return EVALUATE(first_hit_term, (double)kind, k, run.rank, run.above, run.tied, run.hits, missed);
}

KERNEL write_terms(i64 rows, i64 kind, Cutoff cutoff, const i64* query_starts, const i64* run_starts,
                   const i64* run_stops, const i64* hits_through, const double* ideal, const double* run_values,
                   double* terms, double* ideal_terms) {
    FOR_EACH(row, rows) {
        const Run run = run_of(row, query_starts[row], run_starts[row], run_stops[row], hits_through);
        // The ideal ranking has its relevant rows at the first R ranks.
        const bool counts = kind == R_PRECISION ? ideal[row] > 0.0 : run.rank <= cutoff.k;
        terms[row] = counts && run.hits > 0.0 ? term_of(kind, cutoff.k, run, run_values + run_starts[row]) : 0.0;
        if (kind > EXPONENTIAL_NDCG) continue;
        const double top = ideal[query_starts[row]];
        ideal_terms[row] = counts ? gain_of(kind, ideal[row], top) * EVALUATE(discount, run.rank) : 0.0;
    }
}

KERNEL write_leading(i64 size, const i64* __restrict__ edges, const double* __restrict__ ideal, double* table,
                     i64 width) {
    FOR_EACH(query, size) {
        const i64 start = edges[query];
        const i64 relevant = bisect(start, edges[query + 1], [=](i64 row) { return ideal[row] > 0.0; }) - start;
        if (relevant > 0 && !is_finite(ideal[start])) table[query * width + BAD_COLUMN] = 1.0;
        else table[query * width + RELEVANT_COLUMN] = (double)relevant;
    }
}

KERNEL write_measure(i64 size, i64 kind, Cutoff cutoff, const i64* edges, const i64* retrieved, const double* terms,
                     const double* ideal_terms, double* table, i64 width, i64 column) {
    FOR_EACH(query, size) {
        const double relevant = table[query * width + RELEVANT_COLUMN];
        if (relevant == 0.0) continue;
        const i64 start = edges[query], rows = edges[query + 1] - start, count = cutoff.k < rows ? (i64)cutoff.k : rows;
        const double total = total_of(terms + start, count), ideal = total_of(ideal_terms + start, count);
        table[query * width + column] =
            EVALUATE(measure_of, (double)kind, cutoff.k, total, ideal, relevant, (double)retrieved[query]);
    }
}
