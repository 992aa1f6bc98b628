"""Bank conflicts of the copies between registers and shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from layoutc.analysis.buffer_swizzles import Buffer, buffers_in, sides_of
from layoutc.analysis.dataflow import allocation_of
from layoutc.analysis.frequency import frequency
from layoutc.analysis.kernel import target_name
from layoutc.analysis.slices import all_users, reachable, web_of
from layoutc.checks.finding import FOR_ENGINEERS, Cause, Finding
from layoutc.checks.ranking import added_up
from layoutc.dialects import tt, ttg, ttng
from layoutc.dialects.interfaces import MmaOp
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Module, Op, TensorType
from layoutc.ir.verbatim import VerbatimOp
from layoutc.layouts import Blocked, Encoding, LinearLayout, NvmmaShared, SharedEncoding
from layoutc.layouts.banks import Access, access
from layoutc.layouts.linear import pack_all
from layoutc.layouts.naming import names_of, spelled_out
from layoutc.layouts.shared import SWIZZLES
from layoutc.layouts.swizzling import synthesize
from layoutc.target import VECTOR_BYTES, Banks, TritonVersion, amd_chip_of, banks_of

_TMA = ttng.TmaLoad | ttng.TmaGather | ttng.TmaWrite | ttng.TmaScatter
_FIX_A_LAYOUT = MmaOp | _TMA | ttng.TmemCopy | VerbatimOp


class _Copy(NamedTuple):
    op: Op
    tensor: TensorType
    buffer: BufferType

    @property
    def is_store(self) -> bool:
        return not isinstance(self.op, ttg.LocalLoad)

    @property
    def bits(self) -> int:
        return max(self.buffer.element.bits, 8)

    @property
    def view(self) -> AnyValue:
        return next(v for v in (*self.op.operands, *self.op.results) if v.type is self.buffer)

    def registers(self, version: TritonVersion) -> LinearLayout:
        """A slice of a buffer has the layout of the whole."""
        own, whole = self.tensor.layout(version), self.buffer.layout(version)
        columns = tuple(pack_all(bases, whole.shape) for bases in own.bases.values())
        return LinearLayout(own.inputs, columns, whole.outputs, whole.shape)

    def access(
        self, version: TritonVersion, banks: Banks, shared: BufferType | None = None
    ) -> Access:
        shared = shared or self.buffer
        assert isinstance(shared.encoding, SharedEncoding)
        return access(
            self.registers(version),
            shared.layout(version),
            self.bits,
            is_store=self.is_store,
            padding=shared.encoding.padding,
            banks=banks,
            in_order=self._in_order(),
        )

    def _in_order(self) -> int | None:
        if not isinstance(self.op, ttg.AsyncCopy):
            return None
        return self.op.contiguity if self.op.contiguity > 1 else 8 * VECTOR_BYTES // self.bits


def conflicts_in(module: Module, op: Op, is_finished: bool) -> Iterator[Finding]:
    """One finding for each of a function's buffers."""
    if not isinstance(op, tt.Func) or not (banks := banks_of(target_name(op))):
        return
    version, copies = (
        module.version,
        [c for inner in op.walk() for c in _copies(inner, is_finished)],
    )
    conflicts = {copy: found for copy in copies if (found := _conflict(copy, version, banks))}
    if not conflicts:
        return
    buffers = {v: b for b in buffers_in(op, version, will_fold=False) for v in b.values}
    groups: dict[Buffer | AnyValue, list[_Copy]] = {}
    for copy in copies:
        groups.setdefault(buffers.get(copy.view) or allocation_of(copy.view), []).append(copy)
    for buffer, group in groups.items():
        if slow := [copy for copy in group if copy in conflicts]:
            worst = max(slow, key=lambda copy: conflicts[copy].wasted_passes * frequency(copy.op))
            cause = _by_our_pass(buffer) or _turned(worst) or _by_hand(worst, group, version, banks)
            yield added_up(_finding(module, copy, conflicts[copy], cause) for copy in slow)


def _copies(op: Op, is_finished: bool) -> list[_Copy]:
    """Before it has finished, Triton folds a conversion into the copy next to it."""
    if not (sides := sides_of(op)) or _is_direct(op):
        return []
    tensors = [sides[0]]
    if not is_finished and isinstance(op, ttg.LocalLoad) and op.result.uses:
        users = op.result.uses
        tensors = [u.result.type if isinstance(u, ttg.ConvertLayout) else sides[0] for u in users]
    elif not is_finished and isinstance(op, ttg.LocalAlloc | ttg.LocalStore) and op.source:
        maker = op.source.op
        tensors = [maker.source.type] if isinstance(maker, ttg.ConvertLayout) else tensors
    return [_Copy(op, tensor, sides[1]) for tensor in dict.fromkeys(tensors)]


def _is_direct(op: Op) -> bool:
    """AMD's copies from global memory write a warp's lanes side by side, whatever the swizzle."""
    return isinstance(op, ttg.AsyncCopy) and amd_chip_of(target_name(op)) is not None


def _conflict(
    copy: _Copy, version: TritonVersion, banks: Banks, instead: BufferType | None = None
) -> Access | None:
    shared = instead.layout(version) if instead else None
    with suppress(LayoutError):
        shared, registers = shared or copy.buffer.layout(version), copy.tensor.layout(version)
        fits = len(shared.shape) == len(registers.shape) and registers.size("lane") == banks.lanes
        if fits and isinstance(copy.buffer.encoding, SharedEncoding):
            found = copy.access(version, banks, instead)
            # With fp4Padded half of the banks hold only padding, so no copy takes under two passes.
            return found if found.ways > (2 if 0 in shared["offset"] else 1) else None
    return None


def _finding(module: Module, copy: _Copy, found: Access, cause: Cause) -> Finding:
    noun = "copy" if isinstance(copy.op, ttg.AsyncCopy) else "store" if copy.is_store else "load"
    message = f"this {noun} has {found.ways}-way bank conflicts"
    return Finding.at(module, copy.op, "bank-conflict", message, cause, found.wasted_passes)


def _by_our_pass(buffer: Buffer | AnyValue) -> Cause | None:
    better = buffer.better if isinstance(buffer, Buffer) else None
    if better is None or better.after.wasted_passes >= better.before.wasted_passes:
        return None
    left = "fewer" if better.after.wasted_passes else "none"
    cure = (
        f"--optimize-swizzles gives the buffer a layout that has {left}: run it with layoutc-opt, "
        "or add it to the pipeline of layoutc.jit_hook()"
    )
    return Cause("swizzle", cure)


def _turned(copy: _Copy) -> Cause | None:
    """A tile that is transposed on its way to the tensor core, one element at a time."""
    registers, shared = copy.tensor.encoding, copy.buffer.encoding
    if not isinstance(registers, Blocked) or not isinstance(shared, NvmmaShared):
        return None
    along = 0 if shared.transposed else shared.rank - 1
    if not copy.is_store or copy.bits == 16 or registers.order[0] == along:
        return None
    cure = (
        f"the tensor core reads {copy.bits}-bit operands only along K, the axis that the dot sums "
        "over: keep this operand in memory with a stride of 1 along K, or give the dot 16-bit operands"
    )
    is_operand = any(isinstance(user, MmaOp) for user in _users(copy))
    return Cause("operand-order", cure) if is_operand else None


def _users(copy: _Copy) -> list[Op]:
    """Of the whole buffer, also after a loop has carried a view of it."""
    views = reachable([allocation_of(copy.view)], _carried_views)
    return [user for view in views for user in all_users(view)]


def _carried_views(buffer: AnyValue) -> list[AnyValue]:
    viewed = [user.result for user in buffer.uses if isinstance(user, ttg.View)]
    return viewed + web_of([buffer])


def _by_hand(worst: _Copy, copies: list[_Copy], version: TritonVersion, banks: Banks) -> Cause:
    is_fixed = any(isinstance(user, _FIX_A_LAYOUT) or _is_direct(user) for user in _users(worst))
    # Another layout might not allow a slice, and the copies through other views might suffer.
    is_whole = not worst.buffer.whole and all(
        copy.buffer.shape == worst.buffer.shape for copy in copies
    )
    with suppress(LayoutError):
        for encoding in _layouts(copies, is_fixed, version, banks) if is_whole else ():
            better = replace(worst.buffer, encoding=encoding)
            if not any(_conflict(copy, version, banks, better) for copy in copies):
                also = ", and any descriptor that moves it," if is_fixed else ""
                cure = f"{FOR_ENGINEERS} lay the buffer{also} out as {encoding}, which has none"
                return Cause("shared-layout", cure)
    cure = (
        f"{FOR_ENGINEERS} give each thread 16 adjacent bytes of the buffer, and neighbouring lanes "
        "adjacent ones"
    )
    return Cause("register-layout", cure + " (other ops depend on the buffer's layout)" * is_fixed)


def _layouts(
    copies: list[_Copy], is_fixed: bool, version: TritonVersion, banks: Banks
) -> list[Encoding]:
    """The best layout; or, where TMA or the tensor core has a say, the swizzles that they know."""
    buffer, bits = copies[0].buffer, copies[0].bits
    if any(copy.buffer.encoding is not buffer.encoding for copy in copies):
        return []
    if not is_fixed:
        writers = [copy.registers(version) for copy in copies if copy.is_store]
        readers = [copy.registers(version) for copy in copies if not copy.is_store]
        best = synthesize(writers, readers, bits, banks=banks)
        return names_of(best, None, version)[:1] or [spelled_out(best)]
    if not isinstance(own := buffer.encoding, NvmmaShared) or own.fp4_padded:
        return []
    row_bytes = buffer.shape[0 if own.transposed else -1] * bits // 8
    return [replace(own, swizzle=width) for width in SWIZZLES if 0 < width <= row_bytes]
