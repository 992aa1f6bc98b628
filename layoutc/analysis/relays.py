"""Tiles that threads only carry from one buffer to another, as when they turn a dot's operand."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.dataflow import only_user
from layoutc.analysis.kernel import target_name
from layoutc.analysis.shared_copies import copies_of, padding_of
from layoutc.dialects import ttg
from layoutc.errors import LayoutError
from layoutc.ir import Op, TensorType
from layoutc.layouts import Linear
from layoutc.layouts.relaying import best_relay, relay_cost
from layoutc.layouts.swizzling import is_simple
from layoutc.target import TritonVersion, amd_chip_of


@dataclass(frozen=True)
class Relay:
    """A better register layout for what a `local_load` reads and one op writes again."""

    load: ttg.LocalLoad
    store: ttg.LocalAlloc | ttg.LocalStore
    tensor: TensorType
    passes_before: int
    passes_after: int


def better_relay(load: Op, version: TritonVersion) -> Relay | None:
    if not isinstance(load, ttg.LocalLoad) or amd_chip_of(target_name(load)):
        return None
    store = only_user(load.result)
    if isinstance(store, ttg.ConvertLayout):
        store = only_user(store.result)
    if not isinstance(store, ttg.LocalAlloc | ttg.LocalStore):
        return None
    reading, views = copies_of(load, version)[0], (load.source, copies_of(store, version)[0].view)
    try:
        now, (source, result) = reading.copy.registers, (v.type.layout(version) for v in views)
        has_gaps = any(padding_of(view.type) for view in views)
    except LayoutError:
        return None
    is_whole = source.shape == result.shape == load.result.type.shape
    if has_gaps or not (is_whole and is_simple(source) and is_simple(result)):
        return None
    question = source, result, reading.bits, reading.banks
    best = best_relay(now, *question)
    before, after = (relay_cost(registers, *question)[0] for registers in (now, best))
    tensor = replace(load.result.type, encoding=Linear.of(best))
    return Relay(load, store, tensor, before, after) if after < before else None
