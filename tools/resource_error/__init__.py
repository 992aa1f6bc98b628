"""Holds the model of resources against what Triton and ptxas make of a kernel. It needs no GPU."""
