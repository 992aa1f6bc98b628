"""Runs a pipeline, verifying the IR after every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter

from layoutc.allocation import without_collection
from layoutc.errors import Error
from layoutc.ir import Module, verify
from layoutc.passmanager.base import CompositePass, Pass
from layoutc.passmanager.remarks import Remark, Remarks


class PassManager:
    def __init__(
        self, passes: Sequence[Pass], after_each: Callable[[Pass, Module], object] | None = None
    ) -> None:
        self.passes = list(passes)
        self.timings: dict[tuple[str, ...], float] = {}
        """Seconds by pass name, over all runs. A stage is listed under its pass's name too."""
        self._after_each = after_each
        self._running: tuple[str, ...] = ()

    def run(self, module: Module) -> list[Remark]:
        """Changes the module in place, and returns what the passes remarked."""
        found: list[Remark] = []
        observe = partial(self._observe, module)
        for current in self.passes:
            remarks = Remarks(module, current.name)
            with without_collection(), observe(current):
                if isinstance(current, CompositePass):
                    current.run_stages(module, remarks, observe)
                else:
                    current.run(module, remarks)
            found += remarks.all
        return list(dict.fromkeys(found))  # Two passes may share an analysis, and so a remark.

    @contextmanager
    def _observe(self, module: Module, current: Pass) -> Iterator[None]:
        outer = self._running
        path = self._running = (*outer, current.name)
        self.timings.setdefault(path, 0.0)
        start = perf_counter()
        try:
            yield
            _verify_after(current, module)
        finally:
            self.timings[path] += perf_counter() - start
            self._running = outer
        if self._after_each:
            self._after_each(current, module)


def _verify_after(current: Pass, module: Module) -> None:
    try:
        verify(module)
    except Error as error:
        message = f"pass '{current.name}' left invalid IR: {error.message}"
        raise Error(message, error.location) from None
