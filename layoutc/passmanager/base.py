"""A pass is a frozen dataclass whose fields are its options."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import ClassVar

from layoutc.errors import UsageError
from layoutc.ir import Module
from layoutc.passmanager.options import read_options
from layoutc.passmanager.remarks import Remarks

DEFINED: dict[str, type[Pass]] = {}

Observer = Callable[["Pass"], AbstractContextManager[object]]
"""Gives the context in which a pass runs: it times the pass, and verifies and prints its result."""


class Timer:
    """An observer that looks at no IR. It keeps the seconds by pass name, over all runs."""

    def __init__(self) -> None:
        self.seconds: dict[tuple[str, ...], float] = {}
        self._running: tuple[str, ...] = ()

    @contextmanager
    def __call__(self, current: Pass) -> Iterator[None]:
        outer = self._running
        path = self._running = (*outer, current.name)
        self.seconds.setdefault(path, 0.0)
        start = perf_counter()
        try:
            yield
        finally:
            self.seconds[path] += perf_counter() - start
            self._running = outer


@dataclass(frozen=True)
class Pass:
    """`class Mine(Pass, name="mine")` is all it takes for pipelines to know a pass."""

    name: ClassVar[str] = "unnamed"
    aliases: ClassVar[tuple[str, ...]] = ()
    takes_ttir: ClassVar[bool] = False
    """Where a pipeline is part of a compilation, such a pass runs before layouts are chosen."""
    takes_finished: ClassVar[bool] = False
    """And such a pass runs after Triton's pipeliner, on the TTGIR that will be lowered."""
    needs_op: ClassVar[str] = ""
    """The hook does not even parse finished TTGIR for a pass, unless it has this op."""

    def __init_subclass__(cls, name: str | None = None, aliases: Sequence[str] = ()) -> None:
        if name is None:
            return
        cls.name, cls.aliases = name, tuple(aliases)
        for key in name, *aliases:
            if DEFINED.get(key, cls).__module__ != cls.__module__:
                raise UsageError(f"{DEFINED[key].__module__} already has a pass named '{key}'")
            DEFINED[key] = cls

    @classmethod
    def summary(cls) -> str:
        return (inspect.getdoc(cls) or "").partition("\n")[0]

    @classmethod
    def from_options(cls, options: Mapping[str, str]) -> Pass:
        """Builds the pass from `key=value` texts."""
        return cls(**read_options(cls, options))

    def run(self, module: Module, remarks: Remarks) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class CompositePass(Pass):
    """A pass that runs others, each of which is timed, verified and printed in its own right."""

    verifies_itself: ClassVar[bool] = False
    """If so, it is observed by a mere `Timer`, unless someone wants to see the IR in between."""

    def run(self, module: Module, remarks: Remarks) -> None:
        self.run_stages(module, remarks, Timer())

    def run_stages(self, module: Module, remarks: Remarks, observe: Observer) -> None:
        """Runs each step inside `with observe(step):`."""
        raise NotImplementedError
