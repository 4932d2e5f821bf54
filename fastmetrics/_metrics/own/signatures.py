"""What the parameters of a user's function say: which array goes where, and which options it has."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any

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
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def own_options(function: Any, arrays: int, wording: str, reserved: Collection[str]) -> list[Parameter]:
    """The parameters of a user's function that follow its arrays, as options that are given by keyword."""
    if not callable(function):
        raise OptionError(f"This decorator takes a function of {wording}, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    positional = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
    if len(parameters) < arrays or any(each.kind not in positional for each in parameters[:arrays]):
        raise OptionError(f"The function must take {wording} as its first arguments.")
    options = [each for each in parameters[arrays:] if each.kind is not Parameter.VAR_POSITIONAL]
    for name in [each.name for each in options if each.name in reserved]:
        raise OptionError(
            f"The function must not have an argument named {name}: the metric takes that one and applies it. Write the "
            f"formula without it."
        )
    return [
        each if each.kind is Parameter.VAR_KEYWORD else each.replace(kind=Parameter.KEYWORD_ONLY) for each in options
    ]


def with_defaults(options: list[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Some options, and the defaults of the others."""
    return {each.name: each.default for each in options if each.default is not each.empty} | dict(given)


def array_names(function: Callable[..., Any], arrays: int) -> list[str]:
    """The names of a function's first parameters."""
    return list(inspect.signature(function).parameters)[:arrays]


def _meaning(name: str) -> int:
    words = [word.lower() for word in _WORD.findall(name)]
    return next((meaning for meaning, pattern in _MEANINGS if any(map(pattern.fullmatch, words))), 0)


def takes_prediction_first(function: Callable[..., Any]) -> bool:
    """Whether the names of a function's two arrays say so, as ``(preds, target)`` and ``(y_hat, y)`` do."""
    first, second = array_names(function, 2)
    return (first, second) == ("p", "y") or _meaning(first) > _meaning(second)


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
