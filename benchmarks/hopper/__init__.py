"""Kernels on a Hopper GPU, under the vendor's library, plain Triton, its specializer and layoutc."""
