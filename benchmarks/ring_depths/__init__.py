"""The depth of each ring on sm_100, under layoutc and under stock Triton. It needs no GPU."""
