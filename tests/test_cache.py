"""Kernels on disk: never stale or damaged, the same as fresh ones, and enough for a process that cannot write."""

import ast
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fastmetrics._backends.cpu.disk_cache import cache_folders, kernel_sources

from .test_processes import PRELUDE, ROOT, run

FIRST_CALLS = """
import hashlib, pickle, numpy as np, fastmetrics as fm
rng = np.random.default_rng(0)
true, double, groups = rng.integers(2, size=10**6), rng.random(10**6), rng.integers(20, size=10**6)
single = double.astype("f4")
calls = [
    lambda: fm.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]),
    lambda: fm.average_precision_score(true, double),
    lambda: fm.roc_auc_score(true > 0, single),
    lambda: fm.roc_curve(true, single),
    lambda: fm.log_loss(true, single),
    lambda: fm.f1_score(true, double > 0.5),
    lambda: fm.mean_squared_error(double, single),
    lambda: fm.r2_score(double, single),
    lambda: fm.BinaryEvaluator().evaluate(true, single),
    lambda: fm.BinaryEvaluator().evaluate_by(true, single, groups=groups),
]
results = {place: calls[place]() for place in ORDER}
print(*(hashlib.sha256(pickle.dumps(results[place])).hexdigest() for place in sorted(results)))
"""
# File permissions do not bind every user, so the process refuses its own writes.
READ_ONLY = """
import os, sys
from numba.core import event

def refuse_writes(name, arguments):
    if name == "os.mkdir" or (name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(arguments[0])

class RefuseCompiling(event.Listener):
    def on_start(self, started):
        sys.exit(f"compiling {started.data}")

    on_end = on_start

sys.addaudithook(refuse_writes)
event.register("numba:compile", RefuseCompiling())
"""


@pytest.fixture
def package_copy(tmp_path):
    shutil.copytree(ROOT / "fastmetrics", tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_kernels_are_cached_but_never_stale(package_copy):
    code = "import fastmetrics as fm; print(fm.mean_squared_error([1.0], [3.0]))"
    settings = {"cwd": package_copy, "NUMBA_DEBUG_CACHE": "1", "NUMBA_CACHE_DIR": str(package_copy / "cache")}
    assert "saved" in run(code, **settings)
    assert "saved" not in run(code, **settings)
    formulas = package_copy / "fastmetrics/_formulas/regression.py"
    formulas.write_text(formulas.read_text().replace("return (gap * gap,)", "return (gap * gap * 10.0,)"))
    assert run(code, **settings)[-1] == "40.0"


def test_the_digest_follows_the_kernels_source_and_the_version_and_nothing_else(package_copy):
    def digest_after_adding(line, path):
        with (package_copy / "fastmetrics" / path).open("a") as file:
            print(line, file=file)
        return run(
            "from fastmetrics._backends.cpu import disk_cache as c; print(c._source_digest().hex())", cwd=package_copy
        )

    first = digest_after_adding("# a remark", "_metrics/errors.py")
    assert digest_after_adding("# a remark", "_evaluators/state.py") == first
    edits = ("#", "_backends/protocol.py"), ("#", "_backends/queries.py"), ("__version__ += '.1'", "_config.py")
    assert len({*first, *(digest_after_adding(*edit)[0] for edit in edits)}) == 1 + len(edits)


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports_of(file):
    """The module and the name in each of a file's ``from ... import ...``, and None with each module imported whole."""
    package = module_name(file.parent / "__init__.py")
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def test_nothing_from_outside_the_digest_can_enter_a_kernel():
    """Numba compiles only the functions that are registered with it, but it freezes any constant that it is shown."""
    covered = set(map(module_name, kernel_sources()))
    for file in (ROOT / "fastmetrics").rglob("*.py"):
        for module, name in imports_of(file):
            if module_name(file) not in covered:
                registers = module.split(".")[0] in ("numba", "llvmlite") or module.endswith(".cpu.compiling")
                is_shared = (module, name) == ("fastmetrics._formulas.language", "shared")
                assert file.name == "_config.py" or not (registers or is_shared), f"{file} can define a kernel's code"
            elif module.startswith("fastmetrics") and not covered & {module, f"{module}.{name}"}:
                value = getattr(importlib.import_module(module), name)
                is_for_python = inspect.isfunction(value) or name == "__version__"
                assert is_for_python, f"{file} takes {name} from {module}, which the digest does not cover"


DAMAGES = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "a zeroed block": lambda content: content[:2048] + bytes(4096) + content[6144:],
    "one bit": lambda content: content[:3000] + bytes([content[3000] ^ 1]) + content[3001:],
}


def test_a_damaged_cache_is_compiled_again(tmp_path):
    """Each of four metrics has a kernel of its own, which is damaged in another way."""
    code = """
import fastmetrics as fm
metrics = fm.mean_squared_error, fm.mean_absolute_error, fm.mean_absolute_percentage_error, fm.mean_pinball_loss
print(*[metric([4.0], [1.0]) for metric in metrics])
"""
    settings = {"NUMBA_DEBUG_CACHE": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run(code, **settings)
    for file, damage in zip(list(tmp_path.rglob("*.nbc")), DAMAGES.values(), strict=True):
        file.write_bytes(damage(file.read_bytes()))
    printed = run(code, **settings)
    assert printed[-4:] == ["9.0", "3.0", "0.75", "1.5"] and printed.count("saved") == len(DAMAGES)
    assert "saved" not in run(code, **settings)


def test_kernels_run_uncached_if_numba_has_moved_its_cache(tmp_path):
    code = """
import sys, numba.core.caching
sys.modules["numba.misc.appdirs"] = None  # Numba has imported it by now, so only our import fails
import fastmetrics as fm
print(fm.mean_squared_error([1.0], [3.0]))
"""
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["4.0"]
    assert not list(tmp_path.rglob("*.nb?"))


def test_processes_that_share_an_empty_cache(tmp_path):
    def score(dtype):
        code = f"import numpy as np, fastmetrics as fm; print(fm.mean_squared_error(np.ones(9, '{dtype}'), [3] * 9))"
        return run(code, NUMBA_CACHE_DIR=str(tmp_path))

    with ThreadPoolExecutor(3) as pool:
        for _ in ("compiling", "loading"):
            assert list(pool.map(score, ["f4", "f8", "i4"])) == [["4.0"]] * 3


def test_nowhere_to_write(package_copy):
    for folder in [path for path in package_copy.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()  # a file in the way stops even a user who may write anywhere
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/nowhere")
    assert run(PRELUDE + "print(fm.mean_squared_error(ones, threes))", cwd=package_copy, **nowhere) == ["4.0"]
    assert not list(package_copy.rglob("*.nbc"))


def precompile(**environment):
    command = [sys.executable, "-m", "fastmetrics", "--precompile"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_precompiled_cache_serves_a_process_that_cannot_write_with_the_bits_of_a_cold_one(tmp_path):
    """The command shares the other tests' cache, to save time. The new process gets only the files that it used."""
    done = precompile(NUMBA_DEBUG_CACHE="1")
    assert done.returncode == 0 and f"The kernels are in {cache_folders()[0]}" in done.stdout
    cold = run("ORDER = range(9, -1, -1)" + FIRST_CALLS, NUMBA_CACHE_DIR=str(tmp_path / "cold"))
    (name,) = (folder.name for folder in (tmp_path / "cold").iterdir())
    (tmp_path / "warm" / name).mkdir(parents=True)
    for file in re.findall(r"data (?:saved to|loaded from) '(.*)'", done.stdout):
        shutil.copy(Path(file), tmp_path / "warm" / name)
    warm = run(READ_ONLY + "ORDER = range(10)" + FIRST_CALLS, NUMBA_CACHE_DIR=str(tmp_path / "warm"))
    assert warm == cold and len(warm) == 10


def test_precompiling_fails_if_it_cannot_save():
    done = precompile(NUMBA_CACHE_DIR="/dev/null/nowhere")
    assert done.returncode == 1 and "cannot be saved in /dev/null/nowhere" in done.stderr


def test_kernels_that_the_chosen_folder_refuses_go_to_the_users_own(tmp_path):
    code = "import fastmetrics as fm; print(fm.mean_squared_error([1.0], [3.0]))"
    settings = {"NUMBA_CACHE_DIR": "/dev/null/nowhere", "XDG_CACHE_HOME": str(tmp_path)}
    assert run(code, **settings) == run(READ_ONLY + code, **settings) == ["4.0"]
