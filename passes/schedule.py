"""A released name for the scheduling passes of `layoutc_passes`."""

from . import BindArgs, PersistentReduction, SmemEpilogue, SplitReduction, StreamK

__all__ = ["BindArgs", "PersistentReduction", "SmemEpilogue", "SplitReduction", "StreamK"]
