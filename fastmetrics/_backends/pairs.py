"""The columns of `Backend.compare_pairs`, each of which totals the pairs of rows of one kind."""

#: The two values order the pair in opposite ways; the first values differ; only the second values differ; the second
#: values differ; only the first values differ.
DISCORDANT, FIRST_DIFFERS, ONLY_SECOND_DIFFERS, SECOND_DIFFERS, ONLY_FIRST_DIFFERS, PAIR_COLUMNS = range(6)
