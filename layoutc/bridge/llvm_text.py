"""As much of LLVM's printed IR as the rewrites after TTGIR need to read."""

from __future__ import annotations

import re

NAME = r"%[\w.$-]+"
FUNCTION = re.compile(r"^define .*?^\}", re.MULTILINE | re.DOTALL)
LABEL = re.compile(r"^(\S+):.*", re.MULTILINE)
PURE = re.compile(
    rf"({NAME}) = ((?:(?:add|sub|mul|[su]div|[su]rem|shl|[al]shr|and|x?or|[sz]ext|trunc|select"
    r"|icmp|freeze|ptrtoint|getelementptr) |(?:tail )?call [^@\n]*@llvm\."
    r"(?:[su]m(?:in|ax)|nvvm\.read\.ptx\.sreg\.n?(?:cta|t)id)\.).*?)(?:, !.*)?$",
    re.MULTILINE,
)
"""An instruction on integers that has no effect: its result's name, and its formula."""


def blocks_of(body: str) -> dict[str, list[str]]:
    """The lines of a function's blocks, by their names. A first block with no label is `%`."""
    parts = ["", *LABEL.split(body.removesuffix("}"))]
    return {
        f"%{label}": [line for line in text.splitlines() if line.strip()]
        for label, text in zip(parts[::2], parts[1::2], strict=True)
        if text.strip()
    }
