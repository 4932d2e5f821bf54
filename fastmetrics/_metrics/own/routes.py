"""Chooses the route of a user's function: it is fused if it has a trace that is true to it, and otherwise plain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._errors import undefined_as_nan
from ..._formulas import programs
from ..._formulas.expressions import Expression, Leaf
from ..._formulas.options import as_option, unmarked
from ..._formulas.programs import LEAVES, OF_ALL_ROWS, Program
from ..._formulas.recording import NotTraceable, assume_vectors, recording, refuse
from ..._formulas.stand_ins import StandIns
from ..._formulas.traced import Cells, Term, Traced, term_of
from ..._formulas.tracing import FailedRun, Trace, column_array, input_array, trace
from ..._formulas.verifying import SOME_COLUMN, SOME_ROWS, Verified, require_close
from ..entry import REGISTRY, Published, published
from .rows import WEIGHT
from .signatures import RowParameters
from .unchanged import fingerprint

_ONE_PASS = "It is fused, and takes one pass over the rows."


class Traces(NamedTuple):
    """What a fused function does with some options."""

    program: Program
    weighted: Program | None  #: for rows with weights, unless the engine is to apply those
    errors: dict[str, Exception]
    for_vectors: str | None
    takes_nan: bool

    def explanation(self) -> str:
        """How many passes it takes, and on what."""
        passes = max(programs.stages_of(each)[-1] for each in (self.program, self.weighted or self.program))
        passes += self.weighted is not None
        text = _ONE_PASS if passes == 1 else f"It is fused, and takes {passes} passes, so a stream keeps its rows."
        return text if self.for_vectors is None else f"{text} On matrices it is plain. {self.for_vectors}"


def plain_because(reason: object) -> str:
    """The explanation of a plain function."""
    return f"It is plain, not fused. {reason}"


def _is_builtins(value: Any) -> bool:
    return all(map(_is_builtins, value)) if type(value) is list else type(value) in (bool, int, float, str, type(None))


def _input_behind(array: Any) -> Any:
    """The leaf that an array is, apart from its dtype."""
    term = term_of(array)
    if term.cells is not None and term.cells.is_flat:
        assume_vectors("a metric of flattened arrays")
    value: Expression = term.value
    while value.operation == "positive":
        (value,) = value.operands
    return value.step if isinstance(value, Leaf) and term.cells is not None and term.cells.mask is None else None


def _built_in(known: Published, *arrays: Any, **options: Any) -> Any:
    """A built-in metric, called by a function that is being traced."""
    name = known.function.__name__
    if not any(isinstance(each, Traced) for each in (*arrays, *options.values())):
        return known.function(*arrays, **options)
    weights = options.pop(WEIGHT, None)
    if (None if weights is None else term_of(weights).value) is not recording.get().weights:
        refuse(f"{name} with weights of its own")
    options = {key: unmarked(value) for key, value in sorted(options.items())}
    if list(map(_input_behind, arrays)) != [("input", 0), ("input", 1)]:
        refuse(f"{name} on other arrays than the inputs")
    if REGISTRY.get(name) is not known.function or not _is_builtins(list(options.values())):
        refuse(f"{name}, or options for it that are not plain values,")
    return Traced(Term(Leaf("metric", name, options), "f", is_python=True))


def _of_metric(stand_ins: StandIns, function: Any) -> Any:
    known = published(function)
    if known is None:
        return None
    routes = getattr(known.declaration.declare, "routes", None)
    return partial(_built_in, known) if routes is None else partial(routes.inlined, stand_ins)


class Routes:
    """Traces one function, and holds each of its programs against it once."""

    def __init__(self, function: Callable[..., Any], parameters: RowParameters) -> None:
        self.function, self.parameters, self._verified = function, parameters, Verified()
        self._last: tuple[Any, Traces] | None = None  # and the fingerprint that they had

    def call(self, true: Any, predicted: Any, /, **others: Any) -> Any:
        """Call the function itself."""
        return self.function(*self.parameters.in_order(true, predicted), **others)

    def inlined(self, stand_ins: StandIns, *arguments: Any, **options: Any) -> Any:
        """Trace the function as a part of another, which has called its metric."""
        if not self.parameters.takes_weights and options.pop(WEIGHT, None) is not None:
            refuse("weights for a metric whose function takes none")
        result = term_of(stand_ins.call(self.function, *arguments, **options))
        if result.cells is not None:
            refuse("a metric that returns an array")
        return Traced(replace(result, kind="f", sides=frozenset(), is_python=True))

    def _trace(self, options: Mapping[str, Any], weights: Leaf | None, engine_weighs: bool = False) -> Trace:
        marked = {name: as_option(value) for name, value in options.items()}

        def run() -> Any:
            stand_ins = StandIns(self.function, _of_metric)
            named = {name: column_array(Leaf("column", name)) for name in self.parameters.columns}
            if self.parameters.takes_weights:
                named[WEIGHT] = None if weights is None else Traced(Term(weights, "f", Cells(of_columns=True)))  # type: ignore[assignment]
            result = stand_ins.call(
                self.function, *self.parameters.in_order(*map(input_array, (0, 1))), **named, **marked
            )
            stand_ins.require_no_change()
            return result

        try:
            found = trace(run, reduces=True, weights=weights if engine_weighs else None)
        except FailedRun as failure:
            self._raise_own_error(failure, options)
            raise
        if not engine_weighs:
            self._verified.once(found.program, partial(self._verify, found.program, options, weights is not None))
        return found

    def _named_samples(self, is_weighted: bool) -> dict[str, Any]:
        named = {name: np.roll(SOME_COLUMN, number + 1) for number, name in enumerate(self.parameters.columns)}
        return named | ({WEIGHT: SOME_COLUMN.copy() if is_weighted else None} if self.parameters.takes_weights else {})

    def _raise_own_error(self, failure: FailedRun, options: Mapping[str, Any]) -> None:
        """An error that real arrays give too, and that does not depend on their shape, is the function's own."""
        if failure.depends_on_shape:
            return
        try:
            with undefined_as_nan(), np.errstate(all="ignore"):
                self.call(*SOME_ROWS[0].copy(), **self._named_samples(False), **options)
        except Exception as error:
            if repr(error) == repr(failure.__cause__):
                raise error from None

    def _verify(self, program: Program, options: Mapping[str, Any], is_weighted: bool) -> None:
        last, of_rows = len(program) - 1, programs.places_of_rows(program)
        reduced = [place for place, step in enumerate(program) if place not in of_rows and step[0] not in LEAVES]
        for sample in SOME_ROWS:
            named = self._named_samples(is_weighted)
            try:
                with undefined_as_nan():
                    values = programs.values_of(program, last, _leaves_on(program, sample, named), list(sample))
                    if any(np.isnan(values[place]) for place in reduced):
                        continue  # NumPy would warn of an empty selection
                    expected = np.asarray(self.call(*sample.copy(), **named, **options), np.float64)
            except (ArithmeticError, AssertionError, ValueError, Warning):
                continue  # these rows are outside the function's domain, so they show nothing
            except NotTraceable:
                raise
            except Exception as error:
                raise NotTraceable(f"On some sample rows it raises {error!r}, but its trace does not.") from error
            require_close(values[last], expected)

    def _only_weighs(self, options: Mapping[str, Any], weights: Leaf, program: Program) -> Trace | None:
        """The trace with weights, if the function applies them just as the engine would."""
        try:
            found = self._trace(options, weights, engine_weighs=True)
        except NotTraceable:
            return None
        return found if found.program == program else None

    def traces(self, options: Mapping[str, Any]) -> Traces:
        """What the function does now, or a `NotTraceable`. Tracing afresh sees a global that has changed."""
        now, last = fingerprint(self.function, options), self._last
        if now is None or last is None or last[0] != now:
            last = self._last = now, self._traced(options)
        return last[1]

    def _traced(self, options: Mapping[str, Any]) -> Traces:
        found, weighted, weights = [self._trace(options, None)], None, Leaf("column", WEIGHT)
        if self.parameters.takes_weights:
            same = self._only_weighs(options, weights, found[0].program)
            found.append(same or self._trace(options, weights))
            weighted = None if same else found[1].program
        operations = {step[0] for each in found for step in each.program}
        if operations.isdisjoint(OF_ALL_ROWS):
            raise NotTraceable("Its result does not depend on its arrays.")
        if weighted and "metric" in operations:
            raise NotTraceable("It calls a built-in metric, and applies its weights in another way too.")
        errors = {text: error for each in found for text, error in each.errors.items()}
        for_vectors = next(filter(None, (each.for_vectors for each in found)), None)
        return Traces(found[0].program, weighted, errors, for_vectors, any(each.looks_for_nan for each in found))


def inner_value(step: Sequence[Any], y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The value of a "metric" step."""
    _, name, options = step
    value = REGISTRY[name](y_true, y_pred, **options, **({} if sample_weight is None else {WEIGHT: sample_weight}))
    if not isinstance(value, Real):
        raise NotTraceable(f"It uses {name}, whose value is not one number.")
    return float(value)


def _leaves_on(program: Program, sample: Any, named: Mapping[str, Any]) -> dict[int, Any]:
    """The values on some sample rows of the steps that NumPy alone cannot give."""
    values: dict[int, Any] = {}
    for place, step in enumerate(program):
        if step[0] in ("column", "width"):
            values[place] = named[step[1]].copy() if step[0] == "column" else 1.0
        elif step[0] == "metric":
            values[place] = inner_value(step, *sample)
    return values
