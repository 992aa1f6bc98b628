"""Shapes and grids on the command line."""

from __future__ import annotations

import argparse
import re

SIZES = r"\d{1,12}(?:[x,]\d{1,12})*"


def sizes(text: str) -> tuple[int, ...]:
    """`128x64`, or `128,64`."""
    if not re.fullmatch(SIZES, text):
        raise argparse.ArgumentTypeError(f"expected sizes such as 128x64, not '{text}'")
    return tuple(map(int, re.split("[x,]", text)))
