"""Runs random kernels on a GPU with and without layoutc, and compares the results."""
