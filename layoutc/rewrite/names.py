"""The names of values, without the numbers by which a printer has told them apart."""

from __future__ import annotations

import re

from layoutc.analysis.dataflow import values_of
from layoutc.ir import AnyValue, Op

_NUMBERING = re.compile(r"^\d+$|(_\d+)+$")


def stem_of(value: AnyValue) -> str | None:
    """`acc` for `%acc_12`, and None for `%12`."""
    return _NUMBERING.sub("", value.name or "") or None


def forget_numbering(root: Op) -> None:
    """Makes the printed names independent of how often the IR has been printed and read on the way.

    The root's own arguments keep theirs, since options and launch plans go by them.
    """
    for value in values_of(root.walk()[1:]):
        value.name = stem_of(value)
