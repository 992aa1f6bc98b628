"""Bank conflicts of the copies between registers and shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse

from layoutc.analysis.buffer_swizzles import Buffer, buffers_in
from layoutc.analysis.buffer_webs import buffer_web
from layoutc.analysis.dataflow import allocation_of, unconverted
from layoutc.analysis.frequency import frequency
from layoutc.analysis.kernel import target_name
from layoutc.analysis.relays import better_relay
from layoutc.analysis.shared_copies import SharedCopy, copies_of
from layoutc.checks.finding import FOR_ENGINEERS, Cause, Finding
from layoutc.checks.moves import encoding_of
from layoutc.checks.ranking import added_up
from layoutc.dialects import tt, ttg, ttng
from layoutc.dialects.interfaces import MmaOp
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Module, Op
from layoutc.ir.verbatim import VerbatimOp
from layoutc.layouts import Blocked, DotOperand, Encoding, NvmmaShared, SwizzledShared
from layoutc.layouts.banks import Access
from layoutc.layouts.named_swizzle import named_swizzle
from layoutc.layouts.shared import SWIZZLES
from layoutc.target import amd_chip_of

_TMA = ttng.TmaLoad | ttng.TmaGather | ttng.TmaWrite | ttng.TmaScatter
_FIX_A_LAYOUT = MmaOp | _TMA | ttng.TmemCopy | VerbatimOp
_HOW = 'run it with layoutc-opt, or use layoutc.jit_hook(loops="auto")'


def conflicts_in(module: Module, op: Op, is_finished: bool) -> Iterator[Finding]:
    """One finding for each of a function's buffers."""
    if not isinstance(op, tt.Func):
        return
    version = module.version
    ops = filterfalse(_is_direct, op.walk())
    copies = [copy for inner in ops for copy in copies_of(inner, version, not is_finished)]
    conflicts = {copy: found for copy in copies if (found := _conflict(copy))}
    if not conflicts:
        return
    buffers = {v: b for b in buffers_in(op, version) for v in b.values}
    groups: dict[Buffer | AnyValue, list[SharedCopy]] = {}
    for copy in copies:
        groups.setdefault(buffers.get(copy.view) or allocation_of(copy.view), []).append(copy)
    for buffer, group in groups.items():
        if slow := [copy for copy in group if copy in conflicts]:
            worst = max(slow, key=lambda copy: conflicts[copy].wasted_passes * frequency(copy.op))
            cause = _by_our_pass(buffer) or _relayed(worst) or _turned(worst)
            cause = cause or _transposed_after(worst) or _by_hand(worst, group)
            yield added_up(_finding(module, copy, conflicts[copy], cause) for copy in slow)


def _is_direct(op: Op) -> bool:
    """AMD's copies from global memory write a warp's lanes side by side, whatever the swizzle."""
    return isinstance(op, ttg.AsyncCopy) and amd_chip_of(target_name(op)) is not None


def _conflict(copy: SharedCopy, instead: BufferType | None = None) -> Access | None:
    shared = instead.layout(copy.version) if instead else None
    with suppress(LayoutError):
        found, shared = copy.access(instead), shared or copy.view.type.layout(copy.version)
        # With fp4Padded half of the banks hold only padding, so no copy takes under two passes.
        return found if found.ways > (2 if 0 in shared["offset"] else 1) else None
    return None


def _finding(module: Module, copy: SharedCopy, found: Access, cause: Cause) -> Finding:
    noun = "copy" if isinstance(copy.op, ttg.AsyncCopy) else "store" if copy.is_store else "load"
    message = f"this {noun} has {found.ways}-way bank conflicts"
    return Finding.at(module, copy.op, "bank-conflict", message, cause, found.wasted_passes)


def _by_our_pass(buffer: Buffer | AnyValue) -> Cause | None:
    better = buffer.better if isinstance(buffer, Buffer) else None
    if better is None or better.after.wasted_passes >= better.before.wasted_passes:
        return None
    left = "fewer" if better.after.wasted_passes else "none"
    return Cause(
        "swizzle", f"--optimize-swizzles gives the buffer a layout that has {left}: {_HOW}"
    )


def _relayed(copy: SharedCopy) -> Cause | None:
    load = unconverted(copy.op.operands[0]).op if copy.is_store else copy.op
    if load is None or better_relay(load, copy.version) is None:
        return None
    return Cause("swizzle", f"--optimize-swizzles has threads carry the tile with fewer: {_HOW}")


def _turned(copy: SharedCopy) -> Cause | None:
    """A tile that is transposed on its way to the tensor core, one element at a time."""
    registers, shared = copy.tensor.encoding, copy.view.type.encoding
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


def _transposed_after(copy: SharedCopy) -> Cause | None:
    """For AMD, Triton chooses no swizzle if a transposition lies between a buffer and its dot."""
    shared = copy.view.type.encoding
    is_plain = isinstance(shared, SwizzledShared) and shared.max_phase == 1
    if copy.is_store or not is_plain or amd_chip_of(target_name(copy.op)) is None:
        return None
    turns = (user for user in copy.op.results[0].uses if isinstance(user, tt.Trans))
    turn = next((op for op in turns if isinstance(encoding_of(op.result), DotOperand)), None)
    cure = (
        "Triton does not swizzle an operand that is transposed after its load: drop the "
        "transposition, and swap the two axes of the load's offsets"
    )
    return Cause("transposed-operand", cure, culprit=turn) if turn else None


def _users(copy: SharedCopy) -> list[Op]:
    """Of the whole buffer, also after a loop has carried a view of it."""
    return [user for view in buffer_web(copy.view) for user in view.uses]


def _by_hand(worst: SharedCopy, copies: list[SharedCopy]) -> Cause:
    is_fixed = any(isinstance(user, _FIX_A_LAYOUT) or _is_direct(user) for user in _users(worst))
    # Another layout might not allow a slice, and the copies through other views might suffer.
    is_whole = not worst.view.type.whole and all(
        copy.view.type.shape == worst.view.type.shape for copy in copies
    )
    with suppress(LayoutError):
        for encoding in _layouts(copies, is_fixed) if is_whole else ():
            better = replace(worst.view.type, encoding=encoding)
            if not any(_conflict(copy, better) for copy in copies):
                also = ", and any descriptor that moves it," if is_fixed else ""
                cure = f"{FOR_ENGINEERS} lay the buffer{also} out as {encoding}, which has none"
                return Cause("shared-layout", cure)
    cure = (
        f"{FOR_ENGINEERS} give each thread 16 adjacent bytes of the buffer, and neighbouring lanes "
        "adjacent ones"
    )
    return Cause("register-layout", cure + " (other ops depend on the buffer's layout)" * is_fixed)


def _layouts(copies: list[SharedCopy], is_fixed: bool) -> list[Encoding]:
    """The best layout; or, where TMA or the tensor core has a say, the swizzles that they know."""
    buffer, bits = copies[0].view.type, copies[0].bits
    if any(copy.view.type.encoding is not buffer.encoding for copy in copies):
        return []
    if not is_fixed:
        writers = [copy.copy.registers for copy in copies if copy.is_store]
        readers = [copy.copy.registers for copy in copies if not copy.is_store]
        return [named_swizzle(writers, readers, bits, copies[0].version, copies[0].banks)]
    if not isinstance(own := buffer.encoding, NvmmaShared) or own.fp4_padded:
        return []
    row_bytes = buffer.shape[0 if own.transposed else -1] * bits // 8
    return [replace(own, swizzle=width) for width in SWIZZLES if 0 < width <= row_bytes]
