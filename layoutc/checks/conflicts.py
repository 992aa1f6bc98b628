"""Bank conflicts of the copies between registers and shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from layoutc.analysis.dataflow import all_users, allocation_of
from layoutc.analysis.effects import uses_async_proxy
from layoutc.checks.finding import Finding
from layoutc.dialects import ttg, ttng
from layoutc.ir import BufferType, Module, Op, TensorType
from layoutc.layouts import LinearLayout, NvmmaShared, SharedEncoding, SwizzledShared
from layoutc.layouts.banks import fewest_conflicts
from layoutc.layouts.encoding import modelled
from layoutc.layouts.linear import pack, unpack
from layoutc.target import TritonVersion

_SIZES = 1, 2, 4, 8, 16, 32


def _sides(op: Op) -> tuple[TensorType, BufferType] | None:
    if isinstance(op, ttg.LocalLoad):
        return op.result.type, op.source.type
    if isinstance(op, ttg.LocalStore):
        return op.source.type, op.destination.type
    return (
        (op.source.type, op.result.type) if isinstance(op, ttg.LocalAlloc) and op.source else None
    )


def _count(tensor: TensorType, buffer: BufferType, version: TritonVersion) -> int:
    encoding, shared, registers = buffer.encoding, buffer.layout(version), tensor.layout(version)
    if not isinstance(encoding, SharedEncoding) or len(shared.shape) != len(tensor.shape):
        return 0
    # A slice of a buffer has the layout of the whole.
    columns = [
        tuple(pack(unpack(c, tensor.shape), shared.shape) for c in part)
        for part in registers.columns
    ]
    registers = LinearLayout(registers.inputs, tuple(columns), shared.outputs, shared.shape)
    return fewest_conflicts(registers, shared, max(tensor.element.bits, 8), encoding.padding)


def conflicts_of(module: Module, op: Op) -> Iterator[Finding]:
    sides = _sides(op)
    if sides and (count := _count(*sides, module.version)):
        verb = "load" if isinstance(op, ttg.LocalLoad) else "store"
        message = f"this {verb} has {count + 1}-way bank conflicts"
        yield Finding.at(module, op, "bank-conflict", message, _cure(op, *sides, module.version))


def _cure(op: Op, tensor: TensorType, buffer: BufferType, version: TritonVersion) -> str:
    view = next(value for value in (*op.operands, *op.results) if value.type is buffer)
    users = [
        u
        for u in all_users(allocation_of(view))
        if not isinstance(u, ttg.LocalDealloc | ttng.BarrierOp)
    ]
    is_fixed = any(map(uses_async_proxy, users))
    in_registers = (
        "give each thread 16 adjacent bytes of the buffer, or neighbouring lanes adjacent ones"
    )
    accesses = [sides[0] for sides in map(_sides, users) if sides and sides[1] is buffer]
    for candidate in _alternatives(buffer, is_fixed):
        better = replace(buffer, encoding=candidate)
        if not any(_count(access, better, version) for access in [tensor, *accesses]):
            subject = "the descriptor's tile" if is_fixed else "the buffer"
            return f"lay {subject} out as {candidate}, which has none"
    return in_registers + " (TMA or an MMA fixes the buffer's layout)" * is_fixed


def _alternatives(buffer: BufferType, is_fixed: bool) -> Iterator[SharedEncoding]:
    encoding, shape = modelled(buffer.encoding), buffer.whole or buffer.shape
    if (
        isinstance(encoding, NvmmaShared)
        and len(shape) == 2
        and shape[not encoding.transposed] >= 8
    ):
        wider = (replace(encoding, swizzle=swizzle) for swizzle in (128, 64, 32))
        fits = shape[not encoding.transposed], shape[encoding.transposed]
        yield from (e for e in wider if e.row_elements <= fits[0] and fits[1] >= 8)
    if is_fixed or len(shape) < 2 or len(shape) != encoding.rank:
        return
    row_major = tuple(reversed(range(len(shape))))
    own = encoding.order if isinstance(encoding, SwizzledShared) else row_major
    for order in own, (own[1], own[0], *own[2:]):
        for phases, vector, period in product(_SIZES, reversed(_SIZES), _SIZES):
            yield SwizzledShared(vector if phases > 1 else 1, period, phases, order)
