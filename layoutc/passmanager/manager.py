"""Runs a pipeline, verifying the IR after every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from layoutc.allocation import without_collection
from layoutc.errors import Error
from layoutc.ir import Module, verify
from layoutc.passmanager.base import CompositePass, Pass, Timer
from layoutc.passmanager.remarks import Remark, Remarks


class PassManager:
    def __init__(
        self, passes: Sequence[Pass], after_each: Callable[[Pass, Module], object] | None = None
    ) -> None:
        self.passes = list(passes)
        self._timer = Timer()
        self.timings = self._timer.seconds
        """Seconds by pass name, over all runs. A step is listed under its pass's name too."""
        self._after_each = after_each

    def run(self, module: Module) -> list[Remark]:
        """Changes the module in place, and returns what the passes remarked."""
        found: list[Remark] = []
        observe = partial(self._observe, module)
        for current in self.passes:
            remarks = Remarks(module, current.name)
            with without_collection(), observe(current):
                if isinstance(current, CompositePass):
                    is_unwatched = current.verifies_itself and not self._after_each
                    current.run_stages(module, remarks, self._timer if is_unwatched else observe)
                else:
                    current.run(module, remarks)
            found += remarks.all
        return list(dict.fromkeys(found))  # Two passes may share an analysis, and so a remark.

    @contextmanager
    def _observe(self, module: Module, current: Pass) -> Iterator[None]:
        with self._timer(current):
            yield
            _verify_after(current, module)
        if self._after_each:
            self._after_each(current, module)


def _verify_after(current: Pass, module: Module) -> None:
    try:
        verify(module)
    except Error as error:
        message = f"pass '{current.name}' left invalid IR: {error.message}"
        raise Error(message, error.location) from None
