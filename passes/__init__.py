"""layoutc's own passes. They are found through the entry point, just as a plug-in's are."""

from .canonicalize import CanonicalizeLayouts
from .scales import OptimizeScales
from .schedule import BindArgs, PersistentReduction, SmemEpilogue, SplitReduction, StreamK
from .specialize import ChooseLoops, WarpSpecialize

__all__ = [
    "BindArgs",
    "CanonicalizeLayouts",
    "ChooseLoops",
    "OptimizeScales",
    "PersistentReduction",
    "SmemEpilogue",
    "SplitReduction",
    "StreamK",
    "WarpSpecialize",
]
