"""Each public docstring agrees with its signature, its overloads and what the function accepts. Its example runs."""

import dataclasses
import inspect
import re
import typing
from operator import attrgetter

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import integrations

from .examples import run_examples

NAMESPACES = {"": fm, "plot.": fm.plot, "integrations.": integrations}
PUBLIC = {prefix + name: getattr(module, name) for prefix, module in NAMESPACES.items() for name in module.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
EVALUATORS = {
    evaluator.__name__: evaluator for evaluator in PUBLIC.values() if evaluator in fm.Evaluator.__subclasses__()
}
METHODS = {
    f"{owner.__name__}.{name}": method
    for owner in (fm.Evaluator, fm.RankingEvaluator, fm.Report)
    for name, method in vars(owner).items()
    if not name.startswith("_")
}
CALLABLES = FUNCTIONS | EVALUATORS
#: The old name of `y_proba` stands in for it, so neither's default is a value that anyone passes.
PLACEHOLDERS = {
    (name, each) for name in ("log_loss", "d2_log_loss_score", "normalized_entropy") for each in ("y_proba", "y_pred")
}


def entries(function, heading):
    """The names in a section of a docstring, each with the text after its colon."""
    section = re.search(rf"^{heading}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(function), re.DOTALL | re.MULTILINE)
    lines = [line.partition(" : ") for line in (section[1].splitlines() if section else []) if line[0] != " "]
    return {name.lstrip("*"): kind for names, _, kind in lines for name in names.split(", ")}


def parameters_of(function):
    return {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}


def strings_in(annotation):
    """The strings that an annotation's Literals allow."""
    if isinstance(annotation, str):
        return {annotation}
    return {string for part in typing.get_args(annotation) for string in strings_in(part)}


def quoted(text):
    return set(re.findall(r"""['"](\w+)['"]""", text))


def endings_for(default):
    """The ways in which an entry may end, for a parameter with this default."""
    if default is None:
        return ", optional", ", default None"
    written = "NaN" if default != default else "int64" if default is np.int64 else repr(default)
    return (f", default {written}",)


@pytest.mark.parametrize("name", CALLABLES | METHODS)
def test_every_parameter_is_described_in_order_with_its_default(name):
    function = (CALLABLES | METHODS)[name]
    parameters, described = parameters_of(function), entries(function, "Parameters")
    assert list(described) == list(parameters)
    for each in parameters.values():
        kind = described[each.name].replace('"', "'")
        if each.default is each.empty:
            assert not re.search("default|optional", kind), each.name
        elif (name, each.name) not in PLACEHOLDERS:
            assert kind.endswith(endings_for(each.default)), each.name


def refusal_of(function, option):
    """The message with which a function refuses a string that means nothing, as the value of an option."""
    required = {name: 2 for name, each in parameters_of(function).items() if each.default is each.empty}
    with pytest.raises(ValueError, match=f"{option} must be") as refusal:
        result = function(**required | {option: "?"})
        result.__enter__()  # `config_context` checks its options only now
    return str(refusal.value)


@pytest.mark.parametrize("name", CALLABLES)
def test_the_docstring_the_annotation_and_the_check_list_the_same_choices(name):
    function = CALLABLES[name]
    for option, kind in entries(function, "Parameters").items():
        choices = strings_in(parameters_of(function)[option].annotation)
        assert quoted(kind.partition(", default")[0]) == choices, option
        if choices:
            assert quoted(refusal_of(function, option)) == choices, option


def overloads_of(function):
    return typing.get_overloads(inspect.unwrap(function))


def annotations_of(overload):
    """An overload's parameters, among which are the keys of an unpacked TypedDict."""
    annotations = {name: each.annotation for name, each in parameters_of(overload).items()}
    if "options" in annotations:
        (options,) = typing.get_args(annotations.pop("options"))
        annotations |= options.__annotations__
    return annotations


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if overloads_of(function)])
def test_the_overloads_cover_the_signature(name):
    parameters = parameters_of(FUNCTIONS[name])
    overloads = list(map(annotations_of, overloads_of(FUNCTIONS[name])))
    assert all(overload.keys() == parameters.keys() for overload in overloads)
    for option, each in parameters.items():
        assert set().union(*(strings_in(overload[option]) for overload in overloads)) == strings_in(each.annotation)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_result_is_described_and_the_related_names_exist(name):
    function = FUNCTIONS[name]
    result = inspect.signature(function).return_annotation
    assert bool(entries(function, "Returns")) == (result is not None)
    if dataclasses.is_dataclass(result):
        assert list(entries(result, "Attributes")) == [field.name for field in dataclasses.fields(result)]
    related = entries(function, "See Also")
    assert related and name not in related
    assert all(callable(attrgetter(other)(fm)) for other in related)


def has_example(name):
    return name in CALLABLES or ">>>" in (PUBLIC | METHODS)[name].__doc__


@pytest.mark.parametrize("name", list(filter(has_example, PUBLIC | METHODS)))
def test_the_example(name):
    run_examples((PUBLIC | METHODS)[name].__doc__, name, fm=fm)
