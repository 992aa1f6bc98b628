"""layoutc's own passes. They are found through the entry point, just as a plug-in's are."""

from .canonicalize import CanonicalizeLayouts
from .mend_loops import MendLoops
from .scales import OptimizeScales
from .schedule import BindArgs, PersistentReduction, SmemEpilogue, SplitReduction, StreamK
from .specialize import ChooseLoops, WarpSpecialize

__all__ = [
    "BindArgs",
    "CanonicalizeLayouts",
    "ChooseLoops",
    "MendLoops",
    "OptimizeScales",
    "PersistentReduction",
    "SmemEpilogue",
    "SplitReduction",
    "StreamK",
    "WarpSpecialize",
]
