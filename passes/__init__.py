"""layoutc's own passes. They are found through the entry point, just as a plug-in's are."""

from .canonicalize import CanonicalizeLayouts
from .scales import OptimizeScales
from .specialize import ChooseLoops, WarpSpecialize

__all__ = ["CanonicalizeLayouts", "ChooseLoops", "OptimizeScales", "WarpSpecialize"]
