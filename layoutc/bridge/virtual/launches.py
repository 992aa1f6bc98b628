"""Runs one launch of a compiled kernel in the simulator, and records what comes of it."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import prod
from threading import Lock
from time import monotonic
from types import SimpleNamespace
from typing import Any

import numpy as np

from layoutc.bridge.arguments import Argument, arguments_in_ir
from layoutc.bridge.compat import installed_version
from layoutc.bridge.lowering import lowering_of
from layoutc.bridge.virtual import memory
from layoutc.bridge.virtual.session import current, note, record
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, Location, SimulationError, Source, UsageError, describe, printable
from layoutc.ir import Module
from layoutc.records.findings import UNSUPPORTED, WARNING, Finding, Launched, Progress
from layoutc.sim.arguments import Displaced, Parameter, parameters_of
from layoutc.sim.launch import Simulation
from layoutc.sim.numbers import Array
from layoutc.sim.record import Report

_SECONDS_BETWEEN_PROGRESS = 1.0
_AFTER_A_BOUND = "earlier launches left programs out, and their missing results may be the cause"
_IN_BOTH = re.compile(r" at \S+\.ttgir:\d+:\d+ \(from (.+?:\d+:\d+)\)")
"""An op's place in the IR, and in Python."""


@dataclass(eq=False)
class Kernel:
    name: str
    text: str
    """The finished TTGIR."""
    signature: Mapping[str, Any]
    running: Lock = field(default_factory=Lock)

    @cached_property
    def module(self) -> Module:
        try:
            return read_module(Source(f"{self.name}.ttgir", self.text), installed_version())
        except Error as error:
            message = f"cannot simulate IR that layoutc cannot read: {error.message}"
            raise SimulationError(message, error.location, UNSUPPORTED) from None

    @cached_property
    def _parameters(self) -> list[tuple[Argument, Parameter]]:
        """A descriptor is one argument to the simulator, with its shape and strides."""
        arguments = arguments_in_ir(self.signature)
        whole = [each for each in arguments if all(isinstance(step, int) for step in each.path)]
        parameters = parameters_of(self.module)
        if len(whole) != len(parameters):
            message = "cannot simulate a launch whose arguments are not those of the kernel's IR"
            raise SimulationError(message, kind=UNSUPPORTED)
        return list(zip(whole, parameters, strict=True))

    def bind(self, values: Sequence[Any]) -> Iterator[object]:
        if len(values) != len(self.signature):
            count = len(self.signature)
            raise TypeError(f"'{self.name}' takes {count} arguments, not {len(values)}")
        for argument, parameter in self._parameters:
            value = argument.among(values)
            if not argument.is_memory:
                yield value.item() if hasattr(value, "item") else value
            elif argument.type.startswith("*"):
                yield self._pointer(argument, value, parameter.dtype)
            else:
                base = self._pointer(argument, value.base, parameter.dtype)
                names = (name for name in dir(value) if not name.startswith("_"))
                yield SimpleNamespace(**{n: getattr(value, n) for n in names} | {"base": base})

    def _pointer(self, argument: Argument, value: Any, dtype: np.dtype[Any]) -> Displaced:
        """A kernel may reach all of a view's storage."""
        if not (address := memory.address_of(value)):
            return Displaced(np.empty(0, dtype), 0)
        data = memory.allocation_behind(value)
        if data is None:
            raise ValueError(
                f"Pointer argument '{argument.name}' of '{self.name}' cannot be accessed from "
                "Triton (meta tensor?)"
            )
        if memory.is_on_host(data):
            note(f"'{self.name}' got a CPU tensor for '{argument.name}', which a GPU would refuse")
        before, skipped = divmod(address - data.ctypes.data, dtype.itemsize)
        count = (len(data) - skipped) // dtype.itemsize
        return Displaced(data[skipped : skipped + count * dtype.itemsize].view(dtype), -before)


@dataclass
class _Watch:
    """Hears of one launch."""

    kernel: str
    seen: set[Finding] = field(default_factory=set)
    done: int = 0
    last_told: float = field(default_factory=monotonic)

    def note(self, error: SimulationError, kind: str | None = None) -> None:
        known = error.places or filter(None, [error.location])  # Triton can be told to drop lines.
        places = tuple(sorted({f"{printable(place.file)}:{place.line}" for place in known}))
        finding = Finding(kind or error.kind, self.kernel, places, "")
        if finding not in self.seen:
            self.seen.add(finding)
            text = str(in_python(error, self.kernel))
            if finding.kind != UNSUPPORTED and current().summary.total("programs_left_out"):
                text += f"\n  {_AFTER_A_BOUND}"
            record(replace(finding, text=_as(finding.kind, text)))

    def advance(self, done: int, total: int) -> None:
        self.done = done
        if monotonic() - self.last_told > _SECONDS_BETWEEN_PROGRESS:
            self.last_told = monotonic()
            record(Progress(self.kernel, done, total))


def _as(kind: str, text: str) -> str:
    """Only a finding is an error."""
    label = {WARNING: "warning", UNSUPPORTED: "not checked"}.get(kind, "error")
    return text.replace("error: ", f"{label}: ", 1)


def launch(kernel: Kernel, grid: Sequence[int], values: Sequence[Any]) -> None:
    if prod(grid) <= 0:
        return
    watch = _Watch(kernel.name)
    try:
        arguments = list(kernel.bind(values))
        record(Progress(kernel.name, 0, prod(grid)))
        report = _run(kernel, grid, arguments, watch)
    except SimulationError as error:
        watch.note(error)
        record(Launched(kernel.name, watch.done, 0, is_complete=False))
        raise in_python(error, kernel.name) from None
    for warning in report.warnings:
        watch.note(warning, WARNING)
    record(Launched(kernel.name, report.programs, report.programs_left_out, is_complete=True))


def _run(kernel: Kernel, grid: Sequence[int], arguments: list[object], watch: _Watch) -> Report:
    try:
        with kernel.running:
            return _simulation(kernel, watch).run(grid, arguments)
    except SimulationError:
        raise
    except UsageError as error:  # Such as a descriptor that the driver would refuse.
        raise SimulationError(error.message) from None
    except Exception as fault:
        if os.environ.get("LAYOUTC_TRACEBACK"):
            raise
        message = f"cannot simulate the kernel, for a fault of layoutc's own: {describe(fault)}"
        raise SimulationError(message, kind=UNSUPPORTED) from None


def _simulation(kernel: Kernel, watch: _Watch) -> Simulation:
    """It is kept, for the sake of its analyses."""
    session = current()
    options = session.options
    if kernel not in session.simulations:
        session.simulations[kernel] = Simulation(
            kernel.module,
            options.seed,
            most_programs=options.max_programs,
            multiprocessors=session.chip.multiprocessors,
            find_allocation=partial(_follow_address, kernel.name),
            lower=partial(lowering_of, is_trusted=True),
        )
    simulation: Simulation = session.simulations[kernel]
    simulation.on_progress = watch.advance
    simulation.on_race = None if options.raises_races else watch.note
    return simulation


def _follow_address(kernel: str, address: int) -> tuple[str, Array] | None:
    found = memory.find_allocation(address)
    if found and memory.is_on_host(found[1]):
        note(f"'{kernel}' used the address of a CPU tensor, which a GPU could not reach")
    return found


def in_python(error: SimulationError, kernel: str) -> SimulationError:
    """The same fault with its kind and its kernel, and with Python's lines in place of the IR's."""
    headline, *notes = _IN_BOTH.sub(r" at \1", error.message).split("\n")
    lines = [f"{headline} [{error.kind}, in '{kernel}']"]
    places = [_with_text(place) for place in error.places]
    for text in notes:
        lines.append(printable(text))
        named = (place for place in places[1:] if f" at {place}" in text and place != places[0])
        lines += [f"    {printable(place.text.strip())}" for place in set(named) if place.text]
    location = places[0] if places else error.location
    return SimulationError("\n".join(lines), location, error.kind, tuple(places))


def _with_text(place: Location) -> Location:
    return replace(place, text=linecache.getline(place.file, place.line).rstrip("\r\n"))
