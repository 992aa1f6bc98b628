"""What `ptxas` says of the code that it has made. No model foresees it exactly."""

from __future__ import annotations

import re
from dataclasses import dataclass

from layoutc.heuristics import MOST_ADDED_SPILL_BYTES


@dataclass(frozen=True)
class Usage:
    registers: int = 0
    """Those that each thread starts with. Partitions may then trade them."""
    spill_bytes: int = 0
    """A thread's stack frame."""
    is_serialized: bool = False
    """Whether each `wgmma` waits for the one before."""
    reloaded_bytes: int = 0
    """What the instructions that read spilled registers back move together."""

    @classmethod
    def read(cls, log: str) -> Usage:
        """From the output of `ptxas -v`. A kernel's figures are the largest of its functions'."""
        registers, frames, reloads = (
            max(map(int, re.findall(pattern, log)), default=0)
            for pattern in (
                r"Used (\d+) registers",
                r"(\d+) bytes stack frame",
                r"(\d+) bytes spill loads",
            )
        )
        return cls(registers, frames, "instructions are serialized" in log, reloads)

    def loss_against(self, plain: Usage) -> str | None:
        """Why this code would be the slower."""
        allowed = MOST_ADDED_SPILL_BYTES * (2 if plain.spill_bytes else 1)
        if self.spill_bytes > plain.spill_bytes + allowed:
            return (
                f"its tiles would not fit in registers: each thread would spill {self.spill_bytes} "
                f"bytes, against {plain.spill_bytes} under Triton"
            )
        if self.is_serialized and not plain.is_serialized:
            return "ptxas would run the instructions of its dots one at a time, and does not under Triton"
        return None
