"""Prints what a run on a GPU is made with, and fails if CUDA cannot run: ``python -m tests.cuda.versions``."""

import platform
import sys
from importlib import metadata

from fastmetrics._inputs.devices import cuda_problem

PACKAGES = (
    *("numpy", "numba", "torch", "jax", "lightning", "torchmetrics", "scikit-learn"),
    *("pytest", "pytest-xdist", "pytest-benchmark", "polars", "dask"),
)


def version_of(package):
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "absent"


def main():
    print(f"Python {platform.python_version()}", *(f"{name} {version_of(name)}" for name in PACKAGES), sep=", ")
    if problem := cuda_problem():
        sys.exit(problem)
    cupy = sys.modules["cupy"]
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{card}, CuPy {cupy.__version__}")


if __name__ == "__main__":
    main()
