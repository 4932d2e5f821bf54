"""The stand-in offers only what the installed CuPy does, and refuses what would go wrong on a GPU."""

import inspect
import re
import types
from operator import attrgetter

import cupy
import numpy as np
import pytest

from fastmetrics._backends.cuda.launching import partials_program
from fastmetrics._backends.cuda.programs import BLOCK, OPTIONS, program

from .devices import emulated
from .emulator import cupy as stand_in

Parameter = inspect.Parameter
# Python adds these to every module or class.
IMPLICIT = {*vars(types.ModuleType("")), *vars(type("", (), {})), "__builtins__", "__cached__", "__file__"}
IMPLICIT |= {"__firstlineno__", "__static_attributes__", "__annotations__"}


def public_names(owner, prefix=""):
    for name in vars(owner):
        if name not in IMPLICIT and (not name.startswith("_") or name.endswith("__")):
            yield prefix + name
            if isinstance(member := getattr(owner, name), type | types.ModuleType | types.SimpleNamespace):
                yield from public_names(member, f"{prefix}{name}.")


def is_called_by_name(path):
    """Operators take their operands by position, and a class is checked in place of its `__init__`."""
    name, member = path.rpartition(".")[2], attrgetter(path)(stand_in)
    is_error = isinstance(member, type) and issubclass(member, Exception)
    is_special = name.startswith("__") and name not in ("__call__", "__dlpack__")
    return callable(member) and not (is_special or is_error or member is stand_in.ndarray)


NAMES = list(public_names(stand_in))


def documented_signature(function):
    """Cython and CuPy's ufuncs give a signature only as a docstring's first line, where it may have C types."""
    listed = re.match(r"[\w.]+\((.*?)\)( -> .*)?$", function.__doc__.splitlines()[0])[1].replace("\\", "")
    untyped = re.sub(r"(^|, )[\w.]+ (?=\w)", r"\1", listed)
    return inspect.signature(eval(f"lambda {untyped}: None", {"float": float, "numpy": np}))


def parameters_of(function):
    try:
        signature = inspect.signature(function)
    except ValueError:
        signature = None
    if signature is None or list(signature.parameters)[-2:] == ["args", "kwargs"]:
        signature = documented_signature(function)
    return [parameter for parameter in signature.parameters.values() if parameter.name != "self"]


def assert_takes_no_more(ours, real):
    """Every call that our function accepts means the same to the real one."""
    theirs = {parameter.name: parameter for parameter in parameters_of(real)}
    for place, parameter in enumerate(own := parameters_of(ours)):
        assert parameter.name in theirs
        assert parameter.default in (Parameter.empty, theirs[parameter.name].default)
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            assert (list(theirs).index(parameter.name), theirs[parameter.name].kind) == (place, parameter.kind)
    for name in theirs.keys() - {parameter.name for parameter in own}:
        assert theirs[name].default is not Parameter.empty or theirs[name].kind is Parameter.VAR_KEYWORD


@pytest.mark.parametrize("path", NAMES)
def test_cupy_has_the_name(path):
    ours, real = attrgetter(path)(stand_in), attrgetter(path)(cupy)
    assert ours is None or callable(ours) == callable(real)
    if isinstance(ours, type) and issubclass(ours, Exception):
        assert issubclass(real, ours.__bases__)


@pytest.mark.parametrize("path", [path for path in NAMES if is_called_by_name(path)])
def test_cupy_has_the_signature(path):
    assert_takes_no_more(attrgetter(path)(stand_in), attrgetter(path)(cupy))


@pytest.mark.parametrize("wrong", [lambda a, stable=True: 0, lambda a, kind=None: 0, lambda a, axis=0: 0, lambda: 0])
def test_a_wrong_signature_is_noticed(wrong):
    with pytest.raises(AssertionError):
        assert_takes_no_more(wrong, cupy.argsort)


def test_cupy_has_the_attributes_of_our_instances():
    assert cupy.cuda.Stream.null.ptr == stand_in.cuda.Stream.null.ptr == 0
    assert {"ptr", "device_id"} <= set(dir(cupy.cuda.MemoryPointer))
    assert {"ptr", "size", "device_id"} <= set(dir(cupy.cuda.UnownedMemory))
    assert "device" in dir(cupy.cuda.runtime.PointerAttributes)
    assert cupy.cuda.runtime.CUDARuntimeError(2).status == 2


@pytest.fixture
def machine():
    with emulated() as machine:
        yield machine


@pytest.mark.parametrize(
    "misuse", [np.asarray, bool, lambda x: x + np.ones(3), lambda x: stand_in.concatenate([x, np.ones(3)])]
)
def test_host_and_device_arrays_do_not_mix(machine, misuse):
    with pytest.raises(TypeError):
        misuse(stand_in.zeros(3))


def test_fresh_memory_is_poisoned(machine):
    assert np.isnan(stand_in.empty(3).get()).all()


@pytest.mark.parametrize("parts", [np.int32(1), 1, np.float64(1)], ids=repr)
def test_kernel_arguments_are_checked(machine, parts):
    kernel, arrays = stand_in.RawKernel(partials_program(), "chain_partials", OPTIONS), stand_in.zeros((2, 2))
    kernel((1,), (BLOCK,), (arrays[0], np.int64(1), np.int64(1), arrays[1]))
    with pytest.raises(TypeError):
        kernel((1,), (BLOCK,), (arrays[0], parts, np.int64(1), arrays[1]))


def test_a_barrier_that_some_threads_miss_is_an_error(machine):
    source = program(generated="\nKERNEL stuck(i64 few) { if (threadIdx.x < few) __syncthreads(); }\n")
    with pytest.raises(RuntimeError, match="never reached a barrier"):
        stand_in.RawKernel(source, "stuck", OPTIONS)((1,), (BLOCK,), (np.int64(3),))
