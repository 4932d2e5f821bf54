// Finds the best column of each position, and its probability. A thread takes a position.

KERNEL top_class(Operands given, Ignored ignored, i64 positions, i64 pixels, i64 pixel_step, i64 first_label,
                 i64 from_logits, i64 classes, int* columns, double* probabilities) {
    for (i64 position = thread_in_grid(); position < positions; position += threads_in_grid()) {
        const Line scores = scores_at(given.predictions, position, pixels, pixel_step);
        const Lanes alone = {classes, 0, 1};
        const Best best = best_of(scores, alone);
        columns[position] = (int)best.column;
        probabilities[position] = from_logits ? exp(softmax_of(scores, alone, best).of(best.score)) : best.score;
    }
}
