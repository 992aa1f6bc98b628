"""A released name for two of `layoutc_passes`' classes."""

from .choose_loops import ChooseLoops
from .warp_specialize import WarpSpecialize

__all__ = ["ChooseLoops", "WarpSpecialize"]
