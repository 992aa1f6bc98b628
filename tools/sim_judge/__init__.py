"""Judges layoutc by random kernels in the simulator. It needs no GPU."""
