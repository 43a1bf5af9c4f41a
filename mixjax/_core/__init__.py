"""Kernels on a loss matrix. This package imports only JAX and NumPy."""
