"""What ops do to memory, and which of them may touch the same part of global memory."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.dataflow import merged_into
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, builtin, lc, tt, ttg, ttng
from layoutc.ir import Access, AnyValue, DescriptorType, Effects, Op, PointerType, TensorType
from layoutc.ir.types import element_of

_LEAVE_GLOBAL_MEMORY_ALONE = (
    lc.ChannelOp,
    tt.Assert,
    tt.Print,
    ttng.FenceAsyncShared,
    ttng.TmaStoreWait,
    ttng.WarpGroupDotWait,
)
_PASS_POINTERS_ON = (
    arith.Select,
    tt.AddPtr,
    tt.Bitcast,
    tt.MakeDescriptor,
    tt.Rearrangement,
    tt.Splat,
)


def is_removable(op: Op) -> bool:
    """Whether an op is there only for its results."""
    if op.is_terminator or (not op.results and not op.regions):
        return False
    return all(_only_reads(inner) for inner in op.walk())


def _only_reads(op: Op) -> bool:
    if op.effects is Effects.DECLARED:
        return not any(access & Access.WRITE for _, access in op.accesses())
    return op.effects is not Effects.UNKNOWN


def is_global(value: AnyValue) -> bool:
    return isinstance(element_of(value.type), PointerType | DescriptorType)


def global_address(op: Op) -> AnyValue | None:
    """The pointer or descriptor through which the op itself reads or writes global memory."""
    return next((value for value, _ in op.accesses() if is_global(value)), None)


def writes_global(op: Op) -> bool:
    """Whether the op, or one inside it, is known to write global memory."""
    accesses = (pair for inner in op.walk() for pair in inner.accesses())
    return any(is_global(value) and access & Access.WRITE for value, access in accesses)


Roots = frozenset[AnyValue] | None
"""The kernel arguments from which an address may derive. None means that it may be anything."""


def roots_of(address: AnyValue) -> Roots:
    roots = frozenset(origins_of(address))
    # A window in scratch memory reaches anywhere, but the access that it stands for is beside it.
    known = (_is_kernel_argument(v) or isinstance(v.op, ttg.GlobalScratchAlloc) for v in roots)
    return roots if all(known) else None


def origins_of(address: AnyValue) -> list[AnyValue]:
    """The pointers from which it may derive, and that derive from no other."""
    ends = (v for v in reachable([address], _earlier_addresses) if not _earlier_addresses(v))
    return [value for value in ends if not isinstance(value.op, builtin.Poison)]


def _earlier_addresses(address: AnyValue) -> list[AnyValue]:
    if isinstance(address.op, lc.Window):
        return [address.op.pointer]
    if isinstance(address.op, _PASS_POINTERS_ON):
        return list(filter(is_global, address.op.operands))
    return merged_into(address) or []


def _is_kernel_argument(value: AnyValue) -> bool:
    function = value.block.op
    return isinstance(function, tt.Func) and value in function.arguments


def are_apart(mine: Roots, theirs: Roots) -> bool:
    """Whether two addresses with these roots are known to be of different arguments."""
    return bool(mine and theirs and mine.isdisjoint(theirs))


def orders_everything(op: Op) -> bool:
    """Whether no access to global memory may move past this op."""
    if isinstance(op, tt.Atomic):
        # A program that ignores what it read cannot know whom it synchronized with.
        acquires = op.acquires and bool(op.result.uses)
        # `acq_rel` is also Triton's default, so on a whole tensor it is taken as plain arithmetic.
        is_signal = op.ordering == "acq_rel" and not isinstance(op.result.type, TensorType)
        return acquires or is_signal or op.ordering == "release"
    if isinstance(op, tt.Call):
        return not _calls_pure_code(op)
    return op.effects is Effects.UNKNOWN and not isinstance(op, _LEAVE_GLOBAL_MEMORY_ALONE)


def may_change_memory(op: Op) -> bool:
    """Whether a load from any address could give one thing before this op, and another after."""
    return writes_global(op) or any(map(orders_everything, op.walk()))


def _calls_pure_code(call: tt.Call) -> bool:
    functions = (op for outer in call.ancestors() if outer.block for op in outer.block)
    for function in functions:
        if isinstance(function, tt.Func) and function.function_name == call.callee:
            body = function.walk()[1:]
            return bool(body) and all(op.effects in (Effects.NONE, Effects.NESTED) for op in body)
    return False


class GlobalAccesses:
    """The accesses to global memory among some ops, where different arguments do not overlap."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self._fence: Op | None = None
        self._readers: dict[Roots, list[Op]] = {}
        self._writers: dict[Roots, list[Op]] = {}
        for op in ops:
            if op.effects is Effects.NONE:
                continue
            if self._fence is None and orders_everything(op):
                self._fence = op
            for value, access in op.accesses():
                if is_global(value):
                    table = self._writers if access & Access.WRITE else self._readers
                    table.setdefault(roots_of(value), []).append(op)

    def conflict(self, op: Op, ignore: type[Op] | tuple[()] = ()) -> Op | None:
        """Another op, of no ignored kind, that must stay in order with this one, if there is any."""
        if self._fence is not None:
            return self._fence
        for value, access in op.accesses():
            if is_global(value):
                mine = roots_of(value)
                tables = (
                    (self._writers, self._readers) if access & Access.WRITE else (self._writers,)
                )
                for roots, others in (item for table in tables for item in table.items()):
                    candidates = (o for o in others if o is not op and not isinstance(o, ignore))
                    if not are_apart(mine, roots) and (other := next(candidates, None)):
                        return other
        return None


def uses_async_proxy(op: Op) -> bool:
    """Whether an op reaches shared memory by the tensor core or TMA, and not as threads do."""
    generic = ttg.LocalAlloc | ttg.LocalLoad | ttg.LocalStore | ttg.AsyncCopy
    return not isinstance(op, generic)


def accesses_in(op: Op) -> list[Op]:
    return [inner for inner in op.walk() if global_address(inner)]
