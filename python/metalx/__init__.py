"""metalx compiles StableHLO to Metal kernels. This package holds its JAX back end and its command.

JAX finds the back end by itself, so only a program that uses the functions below needs to import this.
"""

from metalx.custom_kernels import kernel
from metalx.library import library_path
from metalx.reports import explain

__all__ = ["explain", "kernel", "library_path"]
