"""Runs the shipped CUDA source and launch code on the CPU.

`shim.h` and `runtime.cpp` give g++ the little of CUDA that the kernels use, `building` compiles
them, and `cupy` stands in for the few names of CuPy that the package uses. `tensors`
dresses PyTorch's CPU tensors up as CUDA ones.
"""
