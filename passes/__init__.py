"""layoutc's own passes. They are found through the entry point, just as a plug-in's are."""

from .scales import OptimizeScales
from .specialize import ChooseLoops, WarpSpecialize

__all__ = ["ChooseLoops", "OptimizeScales", "WarpSpecialize"]
