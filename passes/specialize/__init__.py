"""Warp specialization, as small passes with printable IR between them."""

from .choice import ChooseLoops
from .pipeline import WarpSpecialize

__all__ = ["ChooseLoops", "WarpSpecialize"]
