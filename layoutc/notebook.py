"""How a notebook draws a layout. The layouts know nothing of pictures, so `layoutc` joins the two."""

from collections.abc import Callable
from typing import Any

draw_layout: Callable[[Any], str]
"""Gives the HTML for a `LinearLayout`. Importing `layoutc` sets it."""
