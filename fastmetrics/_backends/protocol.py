"""What a back end offers: a handful of primitives, from which every summary is made.

Views given to a primitive live on its back end, are numeric unless it says otherwise, have equal
lengths and at least one row, and may have any real dtype and strides. A `weight` is a vector with
one value for each row, or None. Results do not depend on the number of threads.

Primitives that return arrays leave them on the back end and do not wait for a device. Those that
return Python values have to.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from .._formulas.language import NAN, Formula, RowFormula
from .left_out import LeftOutAreas
from .queries import IdLists, Matched, Measure
from .view import Array, View

Params = tuple[float, ...]
Result = TypeVar("Result")


class BinaryLabels(NamedTuple):
    """How a vector of labels splits in two. With no `negative`, every other label is negative."""

    view: View
    positive: int
    negative: int | None


class Areas(NamedTuple):
    """What the areas under the ROC and precision-recall curves need. Totals are weighted."""

    positives: float
    negatives: float
    #: Over all (positive, negative) pairs: 2 where the negative scores higher, 1 for a tie.
    #: An exact integer when there are no weights.
    discordance: float
    #: Over the positives: the precision when their score is the threshold.
    precision_sum: float
    has_negative_weight: bool = False


class Curve(NamedTuple):
    """Running totals at each distinct score, from the highest down.

    Entry 0 is the origin, with zero totals and an arbitrary score. Each array also has one finite
    padding entry before and after, so that formulas can read the neighbours of every point: entry
    i is at index i + 1. Totals are float64. Scores are int64 or uint64 if the input was, and
    otherwise float64.
    """

    scores: Array
    tp: Array
    fp: Array


class Groups(NamedTuple):
    """Each row's group, as an int32 below `size`."""

    codes: View
    size: int


class Segments(NamedTuple):
    """The rows of so many groups. The CPU has them in order of group and needs only `edges`, a device only `codes`."""

    size: int
    edges: Array  #: group g has the rows from ``edges[g]`` to ``edges[g + 1]``
    codes: Array  #: each row's group, as an int32


class Bundle(NamedTuple):
    """The rows of some neighbouring groups, of which there may be none. A large group comes alone, with no segments."""

    groups: range
    views: tuple[Any, ...]  #: each a `View` or None
    segments: Segments | None


class Steps(NamedTuple):
    """The curves of some groups, end to end. Each has a step for each distinct score, from the highest down."""

    segments: Segments  #: of the steps, always with their edges
    rows: Array  #: one that has the step's score
    tp_before: Array
    fp_before: Array
    tp: Array
    fp: Array


class Centring(NamedTuple):
    """Where a formula's moments are among its totals, of which the weight is number 0."""

    weight: int  #: the place of the weight that the moments have
    offsets: tuple[int, ...]  #: for each centre, the place of the sum of the offsets from it
    squares: tuple[int, ...]  #: and of the sum of their squares
    max_cancellation: int  #: a sum of squares may be this many times the spread about the mean


class Batch(NamedTuple):
    """An evaluator's batch. Its positions are its rows, or all the pixels of all its images.

    `target` is a vector of positions, or a matrix with a row for each. `predictions` has the same
    shape, or holds class scores as (images, classes, pixels). `weight` is a vector or like the target.
    """

    target: View
    predictions: View
    weight: View | None
    label: float = 0.0  #: the label of the positives, or of the first class, with the others counting up from it
    ignored: float = NAN  #: a position or cell with this target is dropped unchecked
    from_logits: bool = False  #: whether class scores stand for their float64 log-softmax
    like_target: View | None = None  #: an empty view with the dtype that the target had, if it has been converted


class ScoreBuffer(NamedTuple):
    """Room for scores, with a row for each column of a batch.

    A row's positives fill it from the front and its negatives from the back, so that no label is
    stored. `counts` has the int64 numbers of both for each row. `tags` has a float64 for each score.
    """

    scores: View
    tags: Array | None
    counts: Array


#: The totals of a batch start with a spare sum, then the weight and the number of the positions that count.
WEIGHT, COUNTED, LEADING_SUMS = range(1, 4)
#: Their maxima start with whether any target, prediction or weight is bad.
BAD_TARGET, BAD_PREDICTION, BAD_WEIGHT, LEADING_MAXIMA = range(4)


class Reductions(Protocol):
    """The primitives that finish a curve. They also work on one that is spread over a Dask cluster."""

    #: The array module, for small arrays and for rearranging rows.
    xp: Any
    #: Whether work is only queued, so that reading any result means a wait.
    is_async: bool

    def to_host(self, array: Array) -> Array:
        """The array as NumPy's."""

    def from_host(self, array: Array) -> Array:
        """A numeric NumPy array as this back end's."""

    def sum_cells(self, formula: Formula, inputs: tuple[View, ...], weight: None = None, params: Params = ()) -> Array:
        """See `Backend.sum_cells`."""

    def select(
        self, formula: Formula, inputs: tuple[View, ...], params: Params = (), reverse: bool = False
    ) -> tuple[Array, ...]:
        """Map and filter vectors, keeping their order or reversing it.

        The formula is given the row's position before the inputs. Its first result says whether to
        keep the row, and each of the others becomes a float64 array.
        """


class Backend(Reductions, Protocol):
    """All the primitives, for rows that are in one memory."""

    def sum_cells(
        self,
        formula: Formula,
        inputs: tuple[View, ...],
        weight: View | None = None,
        params: Params = (),
        centres: tuple[Array, ...] = (),
        groups: Groups | None = None,
    ) -> Array:
        """Reduce a formula down each column of vectors, or of matrices of one shape.

        Each of `centres` holds one float64 for each column. The result has a row for each column:
        the total weight, then the formula's terms. With `groups` it has such rows for each group in turn.
        """

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        """A copy of some arrays end to end, which may be large."""

    def sum_rows(
        self,
        formula: RowFormula,
        target: View,
        scores: View,
        weight: View | None = None,
        params: Params = (),
        discounts: Array | None = None,
        break_ties: bool = False,
        groups: Groups | None = None,
    ) -> Array:
        """Reduce a row formula over a matrix. The result is as for one column of `sum_cells`.

        For "class" formulas the target is a vector of column numbers; a row with any other value
        has NaN as its true class's score. Otherwise it is a matrix like the scores. "rank" and
        "discount" formulas need finite numbers. For the latter, ``discounts[i]`` is the float64 sum
        of the discounts of the first i positions, and `break_ties` puts the later of two equal
        scores first.
        """

    def count_pairs(
        self, first: View, second: View, weight: View | None, lows: tuple[int, int], shape: tuple[int, int]
    ) -> tuple[Array, Array | None]:
        """Count rows in a table, whose cell (0, 0) is for the pair of labels `lows`.

        Returns the flattened table of int64 row counts and, with weights, of float64 weights. Each
        has one more entry at its end. That row count is non-zero if any label is not a whole number
        inside the table, and the rest is then meaningless.
        """

    def count_classes(
        self, true: View, predicted: View, weight: View | None, low: int, size: int
    ) -> tuple[Array, Array | None]:
        """Count rows by label, in memory linear in the `size` labels that start at `low`.

        The table has shape (size, 3): correct rows, wrong rows by true label, and wrong rows by
        predicted label. It is returned as in `count_pairs`.
        """

    def distinct(self, labels: View) -> Array:
        """The sorted distinct values of a vector without NaN, on the host. Host labels may be text."""

    def encode(self, labels: View, classes: Array) -> View:
        """Each label's position in a sorted host array of its own dtype, which holds them all."""

    def number_labels(self, labels: View) -> tuple[View, Array]:
        """`encode` and `distinct` at once, for very many numeric labels, which may come in any order."""

    def look_up(self, codes: View, table: Array, low: int = 0) -> View:
        """``table[codes - low]`` for a numeric host table, and whole numbers that lie inside it."""

    def rank_areas(self, labels: BinaryLabels, scores: View, weight: View | None) -> Areas | None:
        """Rank a vector of scores exactly. None if a label is unexpected or a number is not finite."""

    def rank_curve(self, labels: BinaryLabels, scores: View, weight: View | None) -> Curve | None:
        """Like `rank_areas`, for the whole curve. Rows of zero weight are left out."""

    def classify(
        self,
        batch: Batch,
        classes: int,
        paired: bool,
        formula: RowFormula | None = None,
        params: Params = (),
        groups: Groups | None = None,
    ) -> tuple[Array, Array]:
        """Check a multiclass batch, count its predicted labels or first best scores, and reduce a "class" formula.

        Both results are float64, with one row or a row for each group. The totals hold the leading
        sums, the formula's sums, the leading maxima and the formula's maxima. The table holds weights,
        as in `count_pairs` if `paired` and otherwise as in `count_classes`, without their last entry.
        """

    def append_scores(self, batch: Batch, tags: View | None, buffer: ScoreBuffer) -> Array:
        """Put a batch's scores in a buffer's free room, each with its tag, and return the new counts.

        `tags` is a vector of positions, or is shaped like the target. The batch's weights are not read.
        The buffer has room for every position, and the scores' dtype or float64. Its own counts stay as they are.
        """

    def top_class(self, batch: Batch) -> tuple[Array, Array]:
        """For each position of a batch of class scores, the first column with the highest score, and its probability.

        They are int32 and float64. The probability is the score itself, or its softmax if the scores are logits. It
        is NaN where a score is NaN or +inf, or all are -inf. An ignored position gets zeros.
        """

    def draw(self, size: int, seed: int) -> Array:
        """How often each of `size` things is picked in as many draws, as uint8. The same on every back end."""

    def sweep_areas(self, order: Array, marks: Array, weight: View) -> Areas:
        """The areas of rows that are already ranked. The weights are finite and not negative.

        From the highest score down, `order` has each row's place in `weight`, and uint8 `marks` has
        1 for a positive plus 2 for the last of a run of equal scores.
        """

    def sweep_curve(self, order: Array, marks: Array, weight: View) -> Curve:
        """Like `sweep_areas`, for the whole curve. Its scores mean nothing."""

    def rank_rows(self, labels: BinaryLabels, scores: View) -> Array | None:
        """Like `rank_areas`, for each row: d for a positive and -1 - d for a negative, as signed integers.

        d counts the rows of the other class: 2 for each that scores higher, and 1 for each tie.
        """

    def rank_groups(
        self, labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int
    ) -> Array | None:
        """Like `rank_areas`, within each of the `groups`, which are whole numbers in [0, n_groups).

        The result is float64, with a row for each group: the first four fields of its `Areas`.
        """

    def rank_left_out(
        self, labels: BinaryLabels, scores: View, weight: View | None, cells: Groups, places: Array
    ) -> LeftOutAreas:
        """Like `rank_groups`, for each segment without each of its buckets in turn. The rows have been checked.

        `places` is an int64 host array. For each of the `cells` it has its segment times `BUCKETS`, plus its bucket.
        """

    def in_bundles(
        self, work: Callable[[Bundle], Result], views: tuple[View | None, ...], groups: Groups
    ) -> list[Result]:
        """Cut some vectors into bundles that hold every group in turn, and work on those, perhaps in other threads."""

    def sum_segments(
        self,
        formula: Formula,
        inputs: tuple[View, ...],
        weight: View | None,
        constants: tuple[Array, ...],
        params: Params,
        segments: Segments,
    ) -> Array:
        """Like `sum_cells` of vectors by group. Each of the `constants` is a host float64 for each group."""

    def rank_steps(self, is_positive: View, scores: View, weight: View | None, segments: Segments) -> Steps:
        """The curve of each group of a bundle, whose rows have been checked. No weight is 0."""

    def midranks(self, values: View, weight: View | None, segments: Segments | None) -> Array:
        """For each row of a bundle, the rows of its group that have a lower value, less those that have a higher.

        With weights, it is their share of the group's weight. The values are finite, and the result is float64.
        """

    def rank_queries(
        self, relevance: View, scores: View, queries: Groups | None, measures: tuple[Measure, ...]
    ) -> Array:
        """Rank each query's rows by falling score, and measure the ranking by trec_eval's definitions.

        The views are vectors whose rows belong to `queries`, in any order. Without `queries` they are matrices with
        a row for each query, or vectors that are one query. They have one shape, and at least one cell.

        The result is float64, with a row for each query: the leading columns, and then each measure. A query with
        no rows or nothing relevant is all zeros. A row is bad if its relevance is negative or not finite, or its
        score is NaN or +inf; its query is then all zeros but for `BAD`, and the caller raises the error.

        Relevance above 0 is relevant. A row that scores -inf is not retrieved: it takes no rank, but counts as
        relevant and towards the ideal DCG. Precision divides by k, or without one by the rows retrieved. Tied scores
        give the expected value over all their orders. Not a bit of a query's result depends on the order of the
        rows, on the other queries, on the other measures or on the number of threads.
        """

    def match_ids(self, relevant: IdLists, retrieved: IdLists, ignored: int | None, depth: int | None) -> Matched:
        """Rows that rank as each query's retrieved ids do, for any measure down to `depth`. There may be none.

        Some list has an id, and each relevant id has a row. A repeated id is relevant only at its first rank, and an
        `ignored` id is neither relevant nor retrieved.
        """

    def compare_pairs(
        self, first: View, second: View, weight: View | None, event: View | None, groups: Groups | None
    ) -> Array:
        """Total the pairs of rows within each group by how two finite values order them, in the columns of `pairs`.

        A pair counts as the product of its weights, which are not negative. Where `event` is 0 the first value is
        censored: it is above any equal one that is not, and pairs in which it is the lesser count for nothing as
        DISCORDANT, FIRST_DIFFERS or ONLY_FIRST_DIFFERS. Without weights and events the totals are exact int64.
        """

    def sum_bins(self, labels: BinaryLabels, scores: View, weight: View | None, edges: Array) -> Array | None:
        """Total the weight, the positives' weight and the weighted probabilities in each bin.

        A row's bin is the number of `edges`, a sorted float64 host array, that are below its score.
        The result has a row for each bin. None as for `rank_areas`, or if a score is outside [0, 1].
        """


class DeviceStage(Protocol):
    """Room on a device for the arrays of some batches, end to end."""

    batches: int  #: so far

    def copy(self, addresses: Sequence[int], rows: int) -> bool:
        """Queue a copy of a batch whose arrays are laid out as the first ones were. False if it does not fit."""

    def contents(self) -> tuple[list[View | None], Groups]:
        """The arrays of the batches so far, and the batch of each row of the first array."""


class DeviceBackend(Backend, Protocol):
    """What a back end adds if its work is queued, so that the host need not wait to decide the next step."""

    def stage(self, views: Sequence[View | None], rows: int, batches: int) -> DeviceStage:
        """Room for some batches like one of so many `rows`, whose arrays are vectors or else contiguous."""

    def rank_groups_unchecked(
        self, labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int
    ) -> Array:
        """Like `rank_groups`, without the wait for its checks. Bad rows give numbers that mean nothing."""

    def sum_moments(
        self,
        formula: Formula,
        inputs: tuple[View, ...],
        weight: View | None,
        params: Params,
        centring: Centring,
        earlier: Array | None = None,
    ) -> Array:
        """Like `sum_cells`, about each column's first row. The centres follow a column's totals.

        Given an `earlier` result, it keeps the columns that cancel little, and takes the rest about their means.
        """
