"""What the parameters of a user's function say: which array goes where, and which options it has."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, update_wrapper
from inspect import Parameter
from itertools import takewhile
from typing import Any, NamedTuple

from ..._errors import OptionError

OUTCOMES = ("tn", "fp", "fn", "tp")  # as a `CountScore` is given them

#: How surely a word in a name means the prediction, or the target if it is negative. The first that matches counts, so
#: that `pred_labels` is a prediction and `true_scores` a target.
_MEANINGS = (
    (2, re.compile(r"y?(preds?|predict\w*|hat)|forecast\w*|estimate[ds]?|sim|simulat\w+|fitted|modell?ed")),
    (-2, re.compile(r"y?true|(ground)?truths?|gt|gold|targets?|actuals?|obs|observ\w+|measured|ref|references?")),
    (1, re.compile(r"scores?|probs?|probas?|probabilit\w+|logits?|outputs?")),
    (-1, re.compile(r"labels?")),
)
_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def own_options(function: Any, arrays: int, wording: str, reserved: Collection[str]) -> list[Parameter]:
    """The parameters of a user's function that follow its arrays, as options that are given by keyword."""
    if not callable(function):
        raise OptionError(f"This decorator takes a function of {wording}, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < arrays or any(each.kind not in _POSITIONAL for each in parameters[:arrays]):
        raise OptionError(f"The function must take {wording} as its first arguments.")
    options = [each for each in parameters[arrays:] if each.kind is not Parameter.VAR_POSITIONAL]
    for name in [each.name for each in options if each.name in reserved]:
        raise OptionError(
            f"The function must not have an argument named {name}: the metric takes that one and applies it. Write the "
            f"formula without it."
        )
    return list(map(_as_keyword, options))


def name_after(function: Callable[..., Any], call: Any, signature: inspect.Signature) -> None:
    """Give a metric the name and the docstring of the user's function, and a signature of its own."""
    named = partial(function).func
    update_wrapper(call, named if hasattr(named, "__name__") else type(named), updated=())
    del call.__wrapped__
    call.__signature__ = signature


def with_defaults(options: list[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Some options, and the defaults of the others."""
    return {each.name: each.default for each in options if each.default is not each.empty} | dict(given)


def array_names(function: Callable[..., Any], arrays: int) -> list[str]:
    """The names of a function's first parameters."""
    return list(inspect.signature(function).parameters)[:arrays]


def _meaning(name: str) -> int:
    words = [word.lower() for word in _WORD.findall(name)]
    return next((meaning for meaning, pattern in _MEANINGS if any(map(pattern.fullmatch, words))), 0)


def _is_turned(first: str, second: str) -> bool:
    """Whether two names say that the prediction comes first, as ``(preds, target)`` and ``(y_hat, y)`` do."""
    return (first, second) == ("p", "y") or _meaning(first) > _meaning(second)


def takes_prediction_first(function: Callable[..., Any]) -> bool:
    """Whether the names of a function's two arrays say so."""
    return _is_turned(*array_names(function, 2))


def order_of_counts(function: Callable[..., Any]) -> list[int]:
    """For each of a function's four counts, its place among the `OUTCOMES`. Placeholders get those that are left."""
    given = array_names(function, 4)
    names = [name.strip("_").lower() for name in given]
    for name, bare in zip(given, names, strict=True):
        is_good = names.count(bare) == 1 if bare in OUTCOMES else name.startswith("_")
        if not is_good:
            raise OptionError(
                f"The counts are passed by name, so {name!r} does not say which it is. Name the first four arguments "
                "tp, fp, fn and tn, in any order. One that is not used may be called _."
            )
    unnamed = (name for name in ("tp", "fp", "fn", "tn") if name not in names)
    return [OUTCOMES.index(name if name in OUTCOMES else next(unnamed)) for name in names]


class RowParameters(NamedTuple):
    """The parameters of a user's function of rows."""

    names: list[str]  #: of its two arrays
    is_turned: bool  #: whether the prediction comes first
    columns: tuple[str, ...]
    takes_weights: bool
    options: list[Parameter]
    signature: inspect.Signature  #: of its metric

    def in_order(self, first: Any, second: Any) -> tuple[Any, Any]:
        """The target and the prediction in the function's order, or the other way round."""
        return (second, first) if self.is_turned else (first, second)


def _as_keyword(parameter: Parameter) -> Parameter:
    return parameter if parameter.kind is Parameter.VAR_KEYWORD else parameter.replace(kind=Parameter.KEYWORD_ONLY)


def row_parameters(function: Any, columns: Sequence[str]) -> RowParameters:
    """Sort a function's parameters. Columns and weights that directly follow its arrays may be given by position."""
    if not callable(function):
        raise OptionError(f"This decorator takes a function of y_true and y_pred, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    names = [each.name for each in parameters[:2] if each.kind in _POSITIONAL]
    rest = [each for each in parameters[len(names) :] if each.kind is not Parameter.VAR_POSITIONAL]
    if len(names) + len(rest) < len(parameters):
        names += ["y_true", "y_pred"][len(names) :]
    if len(set(names)) < 2:
        raise OptionError("The function must take y_true and y_pred as its first arguments.")
    own = {each.name for each in rest if each.kind is not Parameter.VAR_KEYWORD}
    if isinstance(columns, str) or len(set(columns)) < len(columns) or not set(columns) <= own - {"sample_weight"}:
        raise OptionError(
            f"columns must be a list of the function's further parameters, but for sample_weight, not {columns!r}."
        )
    of_rows = {name: Parameter(name, Parameter.KEYWORD_ONLY) for name in columns}
    of_rows["sample_weight"] = Parameter("sample_weight", Parameter.KEYWORD_ONLY, default=None)
    options, shown = [_as_keyword(each) for each in rest if each.name not in of_rows], list(names)
    for each in takewhile(lambda each: each.name in of_rows and each.kind in _POSITIONAL, rest):
        shown += [each.name] if "sample_weight" not in shown else []
    by_position = [
        of_rows.pop(name, Parameter(name, Parameter.KEYWORD_ONLY)).replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
        for name in shown
    ]
    signature = inspect.Signature([*by_position, *of_rows.values(), *options])
    return RowParameters(names, _is_turned(*names), tuple(columns), "sample_weight" in own, options, signature)
