"""Rewrites of TTIR that spread a kernel's work better over the chip."""

from .binding import BindArgs
from .epilogue import SmemEpilogue
from .persistent import PersistentReduction
from .splitting import SplitReduction
from .streaming import StreamK

__all__ = ["BindArgs", "PersistentReduction", "SmemEpilogue", "SplitReduction", "StreamK"]
