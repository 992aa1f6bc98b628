"""Bank conflicts of the copies between registers and shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product

from layoutc.analysis.dataflow import allocation_of
from layoutc.analysis.effects import uses_async_proxy
from layoutc.analysis.kernel import target_name
from layoutc.analysis.slices import all_users
from layoutc.checks.finding import Finding
from layoutc.dialects import ttg, ttng
from layoutc.errors import LayoutError
from layoutc.ir import BufferType, Module, Op, TensorType
from layoutc.layouts import LinearLayout, NvmmaShared, SharedEncoding, SwizzledShared
from layoutc.layouts.banks import fewest_conflicts
from layoutc.layouts.encoding import modelled
from layoutc.layouts.linear import pack_all
from layoutc.target import WARP_SIZE, TritonVersion

_PHASES = 1, 2, 4, 8, 16, 32
_VECTOR_BITS = 128, 256, 512, 64, 32
"""Of a swizzle, the best first: one below 16 bytes trades conflicts for more instructions."""


def _sides(op: Op) -> tuple[TensorType, BufferType] | None:
    if isinstance(op, ttg.LocalLoad):
        return op.result.type, op.source.type
    if isinstance(op, ttg.LocalStore):
        return op.source.type, op.destination.type
    if isinstance(op, ttg.LocalAlloc) and op.source:
        return op.source.type, op.result.type
    return None


@lru_cache(maxsize=4096)
def _count(tensor: TensorType, buffer: BufferType, version: TritonVersion) -> int:
    encoding, shared, registers = buffer.encoding, buffer.layout(version), tensor.layout(version)
    fits = len(shared.shape) == len(tensor.shape) and registers.size("lane") == WARP_SIZE
    if not isinstance(encoding, SharedEncoding) or not fits:
        return 0
    # A slice of a buffer has the layout of the whole.
    columns = tuple(pack_all(bases, shared.shape) for bases in registers.bases.values())
    registers = LinearLayout(registers.inputs, columns, shared.outputs, shared.shape)
    count = fewest_conflicts(registers, shared, max(tensor.element.bits, 8), encoding.padding)
    # With fp4Padded half of the banks hold only padding, so no copy takes under two passes.
    return 0 if count == 1 and 0 in shared["offset"] else count


def conflicts_of(module: Module, op: Op) -> Iterator[Finding]:
    sides = _sides(op)
    if not sides or not (target_name(op) or "cuda").startswith("cuda"):  # AMD's banks differ.
        return
    if count := _count(*sides, module.version):
        verb = "load" if isinstance(op, ttg.LocalLoad) else "store"
        message = f"this {verb} has {count + 1}-way bank conflicts"
        yield Finding.at(module, op, "bank-conflict", message, _cure(op, *sides, module.version))


def _cure(op: Op, tensor: TensorType, buffer: BufferType, version: TritonVersion) -> str:
    view = next(value for value in (*op.operands, *op.results) if value.type is buffer)
    users = all_users(allocation_of(view))
    is_fixed = any(
        uses_async_proxy(user) and not isinstance(user, ttg.LocalDealloc | ttng.BarrierOp)
        for user in users
    )
    accesses = {tensor, *(s[0] for s in map(_sides, users) if s and s[1] is buffer)}
    for candidate in _alternatives(buffer, is_fixed):
        better = replace(buffer, encoding=candidate)
        with suppress(LayoutError):  # A swizzle that is wider than the tile.
            if not any(_count(access, better, version) for access in accesses):
                also = ", and any descriptor that moves it," if is_fixed else ""
                return f"lay the buffer{also} out as {candidate}, which has none"
    cure = "give each thread 16 adjacent bytes of the buffer, or neighbouring lanes adjacent ones"
    return f"{cure} (other ops depend on the buffer's layout)" if is_fixed else cure


def _alternatives(buffer: BufferType, is_fixed: bool) -> Iterator[SharedEncoding]:
    encoding, rank = modelled(buffer.encoding), len(buffer.shape)
    if buffer.whole:  # Another swizzle might not allow the slice.
        return
    if isinstance(encoding, NvmmaShared) and not encoding.fp4_padded:
        yield from (replace(encoding, swizzle=swizzle) for swizzle in (128, 64, 32))
    if is_fixed or rank < 2:
        return
    own = encoding.order if isinstance(encoding, SwizzledShared) else tuple(range(rank))[::-1]
    cluster, bits = getattr(encoding, "cluster", ()), max(buffer.element.bits, 8)
    for order in own, (own[1], own[0], *own[2:]):
        yield SwizzledShared(1, 1, 1, order, cluster)
        for vector, phases, period in product(_VECTOR_BITS, _PHASES[1:], _PHASES):
            yield SwizzledShared(max(1, vector // bits), period, phases, order, cluster)
