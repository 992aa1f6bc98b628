"""Conversions of layout that cost time, and those that do nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from layoutc.analysis.kernel import banks_at
from layoutc.analysis.respelling import is_no_op, retyping_to_remove
from layoutc.checks import dot_causes, memory_causes
from layoutc.checks.copies import trip_cycles
from layoutc.checks.finding import FOR_ENGINEERS, Cause, Finding
from layoutc.checks.moves import Move
from layoutc.dialects import scf, tt, ttg
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import Module, Op
from layoutc.layouts import DotOperand, Slice
from layoutc.layouts.conversions import Conversion, conversion
from layoutc.layouts.linear import spell_shape

_MANY_SHUFFLES = 16
"""So many take about as long as the least trip through shared memory."""
_SMALL_SHARE = 4
"""The elements of one thread, up to which a move is all waiting and next to no data."""
_CHANGE_AXES = tt.Reduce | tt.Broadcast
_READ_IN_ANY_LAYOUT = ttg.LocalLoad | tt.DescriptorRead
_WRITE_FROM_ANY_LAYOUT = ttg.LocalAlloc | ttg.LocalStore | tt.DescriptorWrite | tt.DescriptorScatter

_FOLDED = Cause("folded", "unless the IR is finished, Triton folds it into the op next to it", True)
_FEW_SHUFFLES = Cause("few-shuffles", "the shuffles are few, or not in an innermost loop", True)
_VECTOR = Cause("vector", "a reduction's result, or what is broadcast, must change threads", True)
_OPERAND = Cause("operand", "a dot's operand must be laid out for the tensor core", True)
_ONCE = Cause("once-a-tile", "it is paid once for a tile, on the way to or from a dot", True)
_NO_CODE = Cause("no-code", "Triton has finished with this IR, and emits no code for it", True)

_Diagnosis = Callable[[Move], Cause | None]


def no_op(module: Module, op: Op, is_finished: bool) -> Iterator[Finding]:
    if not isinstance(op, ttg.ConvertLayout) or not is_no_op(op, module.version):
        return
    if _lacks_an_axis(op):  # Reductions and broadcasts demand these names.
        return
    cure = "use one of the two encodings for both"
    if retyping_to_remove(op, module.version) is not None:
        cure += ", as --canonicalize-layouts does"
    elif isinstance(op.result.type.encoding, DotOperand):
        return  # A dot demands this name, and the conversion costs nothing.
    message = "this converts between equivalent layouts"
    cause = _NO_CODE if is_finished else f"{FOR_ENGINEERS} {cure}"
    yield Finding.at(module, op, "no-op-conversion", message, cause, cycles=0)


def costly(module: Module, op: Op, is_finished: bool) -> Iterator[Finding]:
    if not isinstance(op, ttg.ConvertLayout):
        return
    banks, move = banks_at(op), Move(module, op, op.source, op.result)
    layouts = move.layout(op.source), move.layout(op.result)
    cost = conversion(*layouts, move.tensor.element.bits, module.version, banks=banks)
    if cost.kind in ("shuffles", "shared"):
        cause = _FOLDED if not is_finished and _will_fold(move) else _cause(move, cost)
        message = f"converting {_spelled(move)} takes {cost}"
        yield Finding.at(module, op, "costly-conversion", message, cause, cost.cycles)


def staged(module: Module, op: Op) -> Iterator[Finding]:
    """Triton writes a conversion between two dots as a buffer, if it must cross warps."""
    if not isinstance(op, ttg.LocalAlloc) or not op.source:
        return
    move = Move(module, op, op.source, op.result)
    is_product = move.loop and any(isinstance(maker, DotOp) for maker in move.makers)
    if is_product and (cause := dot_causes.staged_product(move)):
        message = (
            f"handing {_spelled(move)} from one dot to the next takes a trip through "
            f"{move.tensor.bytes} bytes of shared memory"
        )
        cycles = trip_cycles(move.tensor, op)
        yield Finding.at(module, op, "costly-conversion", message, cause, cycles)


def _spelled(move: Move) -> str:
    return f"{spell_shape(move.tensor.shape)}x{move.tensor.element}"


def _will_fold(move: Move) -> bool:
    users = move.result.uses
    if users and all(isinstance(user, _WRITE_FROM_ANY_LAYOUT) for user in users):
        return True
    if isinstance(move.source.op, tt.Broadcast):  # It converts first, and then broadcasts.
        return True
    return all(isinstance(root.op, _READ_IN_ANY_LAYOUT) for root in move.roots)


def _cause(move: Move, cost: Conversion) -> Cause:
    if cost.kind == "shuffles" and (cost.shuffles < _MANY_SHUFFLES or not move.loop):
        return _FEW_SHUFFLES
    if _is_vector(move):
        return memory_causes.late_load(move) or memory_causes.broadcast_load(move) or _VECTOR
    if dot_causes.gives_operand(move) and not move.dot_before:
        return _OPERAND
    if not move.loop and move.nearby(lambda op: isinstance(op, tt.Gather)):
        return memory_causes.INDEXED
    product = dot_causes.scan_of_product(move)
    diagnoses: list[_Diagnosis]
    if not (move.dot_before or move.dot_after or product):
        diagnoses = [
            memory_causes.between_accesses,
            memory_causes.between_halves,
            memory_causes.late_load,
            memory_causes.broadcast_load,
        ]
    elif not move.loop:
        return _ONCE
    elif product:
        diagnoses = [dot_causes.scanned_product]
    elif move.dot_before:
        diagnoses = [dot_causes.stored_product, dot_causes.wide_operand]
    else:
        diagnoses = [memory_causes.late_load]
    return next(filter(None, (diagnose(move) for diagnose in diagnoses)), None) or _other(move)


def _lacks_an_axis(op: ttg.ConvertLayout) -> bool:
    """Whether it converts what a reduction gives, or what is to be broadcast."""
    is_slice = any(isinstance(value.type.encoding, Slice) for value in (op.source, op.result))
    return is_slice or 1 in op.source.type.shape


def _is_vector(move: Move) -> bool:
    assert isinstance(move.op, ttg.ConvertLayout)
    if not _lacks_an_axis(move.op):
        return False
    layout = move.layout(move.source)
    if move.tensor.size <= _SMALL_SHARE * layout.size("lane") * layout.size("warp"):
        return True
    return not move.loop and move.nearby(lambda op: isinstance(op, _CHANGE_AXES)) is not None


def _other(move: Move) -> Cause:
    first = _named(move, move.dot_before, move.makers, "its source")
    second = _named(move, move.dot_after, move.takers, "its users")
    cure = f"give {first} and {second} layouts in which each thread holds the same elements"
    return Cause("other", f"{FOR_ENGINEERS} {cure}", culprit=dot_causes.scan_of_product(move))


def _named(move: Move, dot: Op | None, ops: list[Op], otherwise: str) -> str:
    telling = (op for op in ops if not isinstance(op, ttg.ConvertLayout | scf.Return))
    op = dot or next(telling, None)
    return f"the {op.name}{move.line_of(op)}" if op else otherwise
