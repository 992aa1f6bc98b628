"""Remembers the answers of analyses for as long as the IR that they describe stands."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from layoutc.ir import Op

T = TypeVar("T")


class Analyses:
    """An analysis is a function of one op, and of further arguments that can be hashed."""

    def __init__(self) -> None:
        self._results: dict[Op, dict[Hashable, Any]] = {}

    def get(self, analysis: Callable[..., T], op: Op, *arguments: Hashable) -> T:
        results, key = self._results.setdefault(op, {}), (analysis, arguments)
        if key not in results:
            results[key] = analysis(op, *arguments)
        result: T = results[key]
        return result

    def invalidate(self, op: Op | None = None) -> None:
        """Forgets what is known of one op, which has been rewritten; or else everything."""
        if op is None:
            self._results.clear()
        else:
            self._results.pop(op, None)
