"""Warp specialization, as small passes with printable IR between them."""

from .pipeline import WarpSpecialize

__all__ = ["WarpSpecialize"]
