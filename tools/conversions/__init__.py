"""Compares the predicted cost of conversions with what the installed Triton emits."""
