"""The CUDA back end: header-free CUDA C++ in `kernels`, launched through CuPy.

`tracer` turns formulas into C++, `programs` joins that to the kernel files, and `launching` runs
the result. Each other module plans the launches of one or two primitives. Nothing here imports
CuPy: the module is handed in, on first use.

Every kernel indexes in 64 bits. A block writes only its own output slots, or uses atomics.
"""

ALLOCATION_FAILED = 2  # the status of CUDA's runtime and of its driver alike
