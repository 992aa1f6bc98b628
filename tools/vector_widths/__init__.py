"""Holds layoutc's vector widths against those in the PTX that Triton emits."""
