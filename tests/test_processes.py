"""The package inside other people's processes, and installed outside the checkout."""

import ast
import os
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch

import fastmetrics as fm

ROOT = Path(__file__).parents[1]
PRELUDE = """
import numpy as np, fastmetrics as fm
fm.set_config(num_threads=2)
ones, threes = np.ones(2_000_000), np.full(2_000_000, 3.0)
"""


def run(code, cwd=None, **environment):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_eight_threads_at_once():
    rng = np.random.default_rng(0)
    problems = [(rng.integers(2, size=1_100_000), rng.random(1_100_000, "f4")) for _ in range(8)]

    def score(problem):
        return fm.roc_auc_score(*problem), fm.log_loss(*problem)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(score, problems)) == list(map(score, problems))


def test_fork_after_use_and_a_call_at_exit():
    code = """
import atexit, os, warnings
warnings.filterwarnings("ignore", "This process", DeprecationWarning)
print(fm.mean_squared_error(ones, threes), flush=True)
if os.fork() == 0:
    print(fm.mean_squared_error(ones, threes), flush=True)
    os._exit(0)
os.wait()
atexit.register(lambda: print(fm.mean_squared_error(ones, threes)))
"""
    assert run(PRELUDE + code) == ["4.0"] * 3


def test_a_correct_call_after_ctrl_c():
    code = """
import signal
endless = np.broadcast_to(1.0, 10**11)
fm.mean_squared_error(ones, threes)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    fm.mean_squared_error(endless, endless)
except KeyboardInterrupt:
    print(fm.mean_squared_error(ones, threes))
"""
    assert run(PRELUDE + code) == ["4.0"]


def test_no_optional_library_is_imported():
    code = "fm.f1_score([0, 1], [0, 1]); import sys; print(*{name.split('.')[0] for name in sys.modules})"
    assert not {"sklearn", "torch", "pandas", "polars", "pyarrow", "cupy", "jax"} & set(run(PRELUDE + code))


def test_each_module_imports_only_from_below_it():
    """An import cycle would fail for whichever of its modules happened to be imported first."""
    imports = {}
    for path in (ROOT / "fastmetrics").rglob("*.py"):
        package = ".".join(path.relative_to(ROOT).parts[:-1])
        module = package if path.stem == "__init__" else f"{package}.{path.stem}"
        imports[module] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    part = ROOT.joinpath(*source.split("."), alias.name)
                    is_module = part.is_dir() or part.with_suffix(".py").exists()
                    imports[module].add(f"{source}.{alias.name}" if is_module else source)
    assert set(TopologicalSorter(imports).static_order()) == set(imports)


def test_the_wheel_works_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path, ROOT]
    subprocess.run(pip, check=True, capture_output=True)
    code = "import fastmetrics as fm; print(fm.__file__, fm.mean_squared_error([1.0], [3.0]))"
    assert run(code, cwd=tmp_path) == [str(tmp_path / "fastmetrics/__init__.py"), "4.0"]
    for pattern in ("py.typed", "*.cu"):
        shipped, wanted = ({path.name for path in (root / "fastmetrics").rglob(pattern)} for root in (tmp_path, ROOT))
        assert shipped == wanted and shipped


def _scored_in_a_worker(size):
    true = np.arange(size) % 2
    return fm.roc_auc_score(true, true), fm.mean_absolute_error(true, 1 - true)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_data_loader_and_joblib_workers():
    sizes = [1_100_000] * 2
    assert _scored_in_a_worker(sizes[0]) == (1, 1)  # so that the parent has threads when it forks
    loader = torch.utils.data.DataLoader(sizes, None, collate_fn=_scored_in_a_worker, num_workers=2, timeout=100)
    assert list(loader) == joblib.Parallel(2)(map(joblib.delayed(_scored_in_a_worker), sizes)) == [(1, 1)] * 2


@pytest.mark.parametrize(("threads", "allowance"), [(2, 16e6), (64, 48e6)])
@pytest.mark.parametrize(
    ("name", "options", "classes", "bytes_per_row"),
    [
        ("mean_squared_error", {}, 2, 0),
        ("log_loss", {}, 2, 0),
        ("f1_score", {"average": "macro"}, 50_000, 0),
        ("roc_auc_score", {}, 2, 4),
    ],
)
def test_memory(name, options, classes, bytes_per_row, threads, allowance):
    rng, n = np.random.default_rng(0), 8_000_000
    true = rng.integers(classes, size=n)
    predicted = (true if classes > 2 else rng.random(n, "f4"))[::-1]  # a stride, which must not cause a whole copy
    getattr(fm, name)(true, predicted, **options)
    tracemalloc.start()
    with fm.config_context(num_threads=threads):
        getattr(fm, name)(true, predicted, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < allowance + bytes_per_row * n + 200 * classes
