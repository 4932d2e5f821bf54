"""Holds what the package asks of the stand-in against the parts of the real CuPy that need no driver.

CuPy can slice and view an array over foreign memory, choose a ufunc's loop, and check a kernel's arguments.
"""

import operator
import re
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import wraps
from pathlib import Path
from unittest import mock

import cupy
import numpy as np
import pytest
from cupy._core._scalar import CScalar
from cupy._sorting.search import _where_ufunc

import fastmetrics as fm

from .devices import Foreign, activated, emulated
from .emulator import cupy as stand_in
from .workload import BINARY, CLASSES, MARKS, MATRIX, SCORES, WEIGHTS, WORKLOAD

PACKAGE = Path(fm.__file__).parent
SOURCES = {file: file.read_text() for file in PACKAGE.rglob("*.py")}
XP_NAMES = {name for source in SOURCES.values() for name in re.findall(r"\bxp\.(\w+)", source)}
UFUNCS = {
    "add": cupy.add,
    "sub": cupy.subtract,
    "mul": cupy.multiply,
    "truediv": cupy.true_divide,
    "floordiv": cupy.floor_divide,
    "mod": cupy.remainder,
    "and": cupy.bitwise_and,
    "or": cupy.bitwise_or,
    "lshift": cupy.left_shift,
    "rshift": cupy.right_shift,
    "eq": cupy.equal,
    "ne": cupy.not_equal,
    "lt": cupy.less,
    "le": cupy.less_equal,
    "gt": cupy.greater,
    "ge": cupy.greater_equal,
    "neg": cupy.negative,
    "invert": cupy.invert,
    "abs": cupy.absolute,
}
FUNCTIONS = {"exp": cupy.exp, "isfinite": cupy.isfinite, "maximum": cupy.maximum, "where": _where_ufunc}
VIEWS = ("__getitem__", "view", "reshape", "transpose")

#: What reaches CuPy's own functions, beside the calls that launch our kernels.
MORE_CALLS = [
    lambda put: fm.kendall_corrcoef(put(WEIGHTS[:99]), put(SCORES[:99])),
    lambda put: fm.max_error(Foreign(stand_in.asarray(BINARY)), put(SCORES)),
    lambda put: fm.spearman_corrcoef(put(WEIGHTS), put(SCORES), sample_weight=put(WEIGHTS)),
    lambda put: fm.adjusted_rand_score(put(np.arange(len(CLASSES))), put(np.arange(len(CLASSES)) // 2)),
    lambda put: fm.f1_score(put(MARKS), put(MARKS[::-1]), average="samples"),
    lambda put: fm.roc_auc_score(put(MARKS), put(MATRIX), average="micro", sample_weight=put(WEIGHTS[:45])),
    lambda put: fm.multilabel_confusion_matrix(put(MARKS), put(MARKS[::-1]), samplewise=True),
    lambda put: fm.MulticlassEvaluator([fm.accuracy_score], labels=[0, 1, 5]).evaluate(put(BINARY), put(BINARY)),
    lambda put: fm.MultilabelEvaluator([fm.roc_auc_score], n_labels=37).evaluate(put(MARKS), put(MATRIX)),
    lambda put: fm.MulticlassEvaluator([fm.accuracy_score], labels=37, nan_policy="omit").evaluate(
        put(CLASSES[:45]), put(MATRIX)
    ),
]


def real(operand):
    """A stand-in array as a real one with the same layout. Nothing reads the memory, which is the host's."""
    if not isinstance(operand, stand_in.ndarray):
        return operand
    low, high = np.lib.array_utils.byte_bounds(operand._array)
    memory = cupy.cuda.UnownedMemory(low, max(high - low, 1), operand, 0)
    pointer = cupy.cuda.MemoryPointer(memory, operand.data.ptr - low)
    return cupy.ndarray(operand.shape, operand.dtype, pointer, operand.strides)


def layout(array):
    """All that decides which memory an array's elements are in."""
    strides = [stride for stride, length in zip(array.strides, array.shape, strict=True) if length > 1]
    return array.shape, array.dtype, array.size and (array.data.ptr, strides, array.flags.c_contiguous)


def resolved(ufunc, operands):
    """The dtype of a ufunc's result."""
    arguments = [real(each) if isinstance(each, stand_in.ndarray) else CScalar(each) for each in operands]
    return ufunc._ops.guess_routine(ufunc.name, {}, arguments, None, None).out_types[0]


def check_launch(arguments):
    """CuPy converts every argument before it asks for a context, and there is no function for a driver to launch."""
    nothing = cupy.cuda.Function.__new__(cupy.cuda.Function)
    with suppress(cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError):
        nothing((1,), (32,), tuple(map(real, arguments)), stream=cupy.cuda.Stream.null)


@pytest.fixture(scope="module")
def calls():
    """By name, the arguments and the result of each call that the package made to the stand-in."""
    made = defaultdict(list)

    def watched(name, function):
        @wraps(function)
        def call(*arguments, **options):
            result = function(*arguments, **options)
            if sys._getframe(1).f_globals["__name__"].startswith("fastmetrics"):
                made[name].append((arguments, result))
            return result

        return call

    operators = [f"__{side}{name}__" for name in UFUNCS for side in ("", "r")]
    functions = [name for name in XP_NAMES | set(FUNCTIONS) if type(getattr(stand_in, name, None)) is type(watched)]
    owners = {stand_in: functions, stand_in.ndarray: [*VIEWS, *operators], stand_in.RawKernel: ["__call__"]}
    with ExitStack() as stack:
        device = stack.enter_context(activated("emulated"))
        for owner, names in owners.items():
            for name in set(names) & set(vars(owner)):
                stack.enter_context(mock.patch.object(owner, name, watched(name, getattr(owner, name))))
        for call in (*WORKLOAD.values(), *MORE_CALLS):
            call(device.put)
    return made


@pytest.mark.parametrize("name", sorted(XP_NAMES))
def test_every_name_that_the_package_uses_exists_and_is_run(calls, name):
    assert hasattr(cupy, name) and hasattr(stand_in, name)
    assert calls[name] or name in ("cuda", "ndarray", "RawKernel"), "add a call that reaches it to MORE_CALLS"


def test_views_have_cupys_layout(calls):
    views = [
        (getattr(real(array), name)(*arguments), result)
        for name in VIEWS
        for (array, *arguments), result in calls[name]
        if np.may_share_memory(result._array, array._array)
    ]
    assert len(views) > 100
    assert [layout(ours) for _, ours in views] == [layout(theirs) for theirs, _ in views]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
@pytest.mark.parametrize(
    "index", [np.s_[:], np.s_[::-1, 2:], np.s_[:, ::2], np.s_[1], np.s_[:, 1], np.s_[:, :1], np.s_[1, 1]], ids=str
)
def test_a_view_in_another_dtype_is_refused_if_cupy_refuses_it(index, dtype):
    def outcome(array):
        try:
            return layout(array[index].view(dtype))
        except ValueError:
            return None

    with emulated():
        array = stand_in.zeros((3, 8), "i4")
    assert outcome(array) in (None, outcome(real(array)))


def test_results_have_cupys_dtypes(calls):
    found = [(ufunc, *call) for name, ufunc in FUNCTIONS.items() for call in calls[name]]
    for name, ufunc in UFUNCS.items():
        found += [(ufunc, *call) for call in calls[f"__{name}__"]]
        found += [(ufunc, operands[::-1], result) for operands, result in calls[f"__r{name}__"]]
    assert len(found) > 100
    for ufunc, operands, result in found:
        assert result.dtype == resolved(ufunc, operands), (ufunc, [getattr(each, "dtype", each) for each in operands])


@pytest.mark.parametrize("name", [name for name in UFUNCS if name not in ("neg", "invert", "abs")])
def test_operators_promote_every_pair_of_dtypes_as_cupy_does(name):
    with emulated():
        arrays = [stand_in.full(1, 1, dtype) for dtype in "?bBhiIlLefd"]
        for first in arrays:
            for second in (*arrays, 1, 1.0, np.int32(1)):
                with suppress(TypeError):  # the stand-in may refuse more than CuPy does
                    dtype = getattr(operator, f"__{name}__")(first, second).dtype
                    assert dtype == resolved(UFUNCS[name], (first, second)), (
                        first.dtype,
                        getattr(second, "dtype", second),
                    )


def test_cupy_takes_every_kernels_arguments(calls):
    assert len(calls["__call__"]) > 100
    for (_, _, _, arguments), _ in calls["__call__"]:
        check_launch(arguments)


@pytest.mark.parametrize("argument", [np.zeros(2), [1], "1"], ids=repr)
def test_the_stand_in_refuses_the_arguments_that_cupy_does(argument):
    for check in (stand_in._as_parameter, lambda argument: check_launch([argument])):
        with pytest.raises((TypeError, ValueError)):
            check(argument)


def test_a_search_compares_mixed_signedness_as_cupys_kernel_does():
    """That kernel leaves its two types apart, and C++ then compares them as unsigned."""
    searched, bins = cupy._sorting.search._searchsorted_kernel.in_params[:2]
    assert searched.ctype != bins.ctype
    with emulated():
        assert stand_in.searchsorted(stand_in.full(1, -1, "i8"), stand_in.full(1, 5, "u8")).tolist() == [0]
        assert stand_in.searchsorted(stand_in.full(1, -1, "i8"), stand_in.full(1, 5, "u4")).tolist() == [1]
