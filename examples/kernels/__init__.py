"""Ordinary Triton kernels, which the tests and benchmarks run. `WS` marks the loop to specialize."""
