"""What a compiled kernel carries along, so that it can be reported on from whatever cache it comes."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from layoutc.bridge import jit_compat
from layoutc.bridge.rewriting import LaunchLimits
from layoutc.records.decisions import TRITON_PLAN
from layoutc.records.explanations import Explanation
from layoutc.records.journal import Compiled

EXPLANATION = "layoutc_explanation"
"""An entry of the metadata, which Triton keeps on disk."""
SMALL_GRID = "layoutc_small_grid"
"""Likewise, where there is one: the most programs with which an unmerged kernel is launched instead."""
_ATTRIBUTE = "layoutc_provenance"
"""An attribute, which Inductor pickles with the kernel. It holds plain values only."""
_BY_DECISION = "the decisions leave it to Triton"


def explanation_of(kernel: Any, plan: str | None) -> Explanation:
    if written := jit_compat.metadata_of(kernel).get(EXPLANATION):
        found = Explanation(*written)
        return found._replace(reason=_BY_DECISION, advice=None) if plan == TRITON_PLAN else found
    return Explanation("left", "another tool's hook has replaced Triton's stages")


def small_grid_of(kernel: Any) -> int:
    return int(jit_compat.metadata_of(kernel).get(SMALL_GRID, 0))


def other_versions(kernel: Any) -> list[Compiled]:
    """Those that its switch launches. The list may be added to."""
    records: list[Compiled] = vars(kernel).setdefault("layoutc_versions", [])
    return records


@dataclass(frozen=True)
class Provenance:
    record: Compiled
    limits: LaunchLimits
    options: dict[str, Any]
    """With these and the limits, the kernel can be compiled again under another plan."""
    is_switched: bool
    """Whether each launch picks its plan by its sizes."""

    def put_on(self, kernel: Any) -> None:
        setattr(kernel, _ATTRIBUTE, asdict(self))

    @classmethod
    def on(cls, kernel: Any) -> Provenance | None:
        if (written := getattr(kernel, _ATTRIBUTE, None)) is None:
            return None
        parts = {
            "record": Compiled(**written["record"]),
            "limits": LaunchLimits(**written["limits"]),
        }
        return cls(**written | parts)
