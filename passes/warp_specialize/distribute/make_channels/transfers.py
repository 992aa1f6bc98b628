"""The values that cross from one partition to another, grouped into the channels they will take."""

from __future__ import annotations

from dataclasses import dataclass, field

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.dataflow import in_text_order, span_in, text_order
from layoutc.analysis.prefetchable_loads import is_small_operand
from layoutc.analysis.slices import consumers_that_pull, users_through_views
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp, MmaOp
from layoutc.dialects.lc import DEFAULT
from layoutc.heuristics import CHANNELS_SEARCHED, MOST_LOADS_IN_A_SLOT
from layoutc.ir import AnyValue, Block, BufferType, Op, TensorType
from layoutc.rewrite.code_motion import hoist_after
from layoutc.rewrite.spilling import spill_buffer
from layoutc.rewrite.window_branches import window_of

from ...kernel import Declined, Kernel
from ...partition_slices import PartitionSlice, partitions_of, slices_of
from ..async_copies import async_width, landing_buffer, vector_width


@dataclass
class Reading:
    """How one partition uses what is transferred."""

    value_users: list[Op] = field(default_factory=list)
    """Those that want it in registers."""
    buffer_users: list[Op] = field(default_factory=list)

    @property
    def users(self) -> list[Op]:
        return self.value_users + self.buffer_users


@dataclass
class Transfer:
    """A loaded tile, a buffer that one partition fills, or a scalar."""

    source: Op
    value: AnyValue | None
    """The value in registers, if it exists apart from its buffers."""
    buffer: BufferType
    allocs: list[Op]
    """The allocations that the channel's slot replaces."""
    width: int = 0
    """The elements that a thread copies at once, if it fills the slot, or may have to."""
    readers: dict[int, Reading] = field(default_factory=dict)
    rides: bool = False
    """Whether it is a small operand that shares the slot of tiles."""

    @property
    def writer(self) -> int:
        return partitions_of(self.source)[0]

    @property
    def by_tma(self) -> bool:
        is_tile = isinstance(self.source, tt.DescriptorRead) or self.has_window
        return is_tile and self.writer != DEFAULT

    @property
    def has_window(self) -> bool:
        return window_of(self.source) is not None

    @property
    def is_direct(self) -> bool:
        """Whether the data reaches the slot without passing through the writer's registers."""
        return self.by_tma or self.width > 0


def find_transfers(kernel: Kernel, scope: lc.Scope) -> list[list[Transfer]]:
    """One list for each channel. Loads that share a channel are moved next to each other."""
    slices = slices_of(scope)
    found: dict[object, Transfer] = {}
    for value in (value for part in slices for value in part.foreign):
        transfer = _transfer_of(value)
        if transfer is not None:
            found.setdefault(transfer.value or transfer.source, transfer)
    order = text_order(scope)
    alignment = kernel.analyses.get(_alignment_in, kernel.function)
    groups: list[list[Transfer]] = []
    for transfer in sorted(found.values(), key=lambda t: order[t.source]):
        _find_readers(transfer, slices)
        if isinstance(transfer.source, tt.Load) and transfer.by_tma:
            transfer.width = vector_width(
                transfer.source, transfer.buffer, kernel.version, alignment
            )
        elif isinstance(transfer.source, tt.Load) and _is_tile_in_worker(transfer.source):
            width = async_width(transfer.source, transfer.buffer, kernel.version, alignment)
            if isinstance(width, str):
                kernel.remarks.missed(
                    transfer.source, f"the loader copies this tile through its registers: {width}"
                )
            else:
                transfer.width = width
        recent = (g for g in reversed(groups[-CHANNELS_SEARCHED:]) if len(g) < MOST_LOADS_IN_A_SLOT)
        group = next((g for g in recent if _belong_together(g, transfer, order)), None)
        if group and hoist_after(transfer.source, group[-1].source):
            group.append(transfer)
        else:
            groups.append([transfer])
    return _with_riders(groups, order)


def _with_riders(groups: list[list[Transfer]], order: dict[Op, int]) -> list[list[Transfer]]:
    """A ring of its own would cost a small operand's readers a wait and a release in each trip."""
    kept: list[list[Transfer]] = []
    for group in groups:
        tiles = (g for g in reversed(kept[-CHANNELS_SEARCHED:]) if _can_carry(g, group, order))
        carrier = next(tiles, None)
        while carrier and group and hoist_after(group[0].source, carrier[-1].source):
            group[0].rides = True
            carrier.append(group.pop(0))
        kept += [group] if group else []
    return kept


def _can_carry(tiles: list[Transfer], group: list[Transfer], order: dict[Op, int]) -> bool:
    """The tiles' slot must be there when the operands are needed, or have just been."""
    first, block = tiles[0], tiles[0].source.block
    if not any(tile.by_tma for tile in tiles) or len(tiles) + len(group) > MOST_LOADS_IN_A_SLOT:
        return False
    for transfer in group:
        is_small = transfer.is_direct and not transfer.by_tma and is_small_operand(transfer.source)
        if not is_small or block is None or transfer.source.block is not block:
            return False
        if transfer.readers.keys() != first.readers.keys() or transfer.value is None:
            return False
        if transfer.allocs or (consumers_that_pull(transfer.value) and not only_arm(transfer)):
            return False
        for partition, reading in transfer.readers.items():
            holders = [op for each in tiles for op in each.readers[partition].buffer_users]
            if not holders:
                return False
            (start, end), (use, _) = (
                span_in(block, ops, order) for ops in (holders, reading.users)
            )
            is_after = order[use] > order[end]
            if order[use] < order[start] or (is_after and _has_dots(end.next or use, use)):
                return False
    return True


def only_arm(transfer: Transfer) -> Block | None:
    """The arm of a short branch beside the load, if its one user is there. Only that reads it."""
    user, *others = {user for each in transfer.readers.values() for user in each.value_users}
    branch = user.parent
    if others or not isinstance(branch, scf.If) or branch.block is not transfer.source.block:
        return None
    is_long = any(isinstance(op, MmaOp | scf.For | scf.While) for op in branch.walk())
    return None if is_long else user.block


def _alignment_in(function: Op) -> Alignment:
    """One for all its scopes, since an address may be carried through each loop before."""
    return Alignment()


def _transfer_of(value: AnyValue) -> Transfer | None:
    op = value.op
    assert op is not None
    if isinstance(op, ttg.Alloc):
        if op.source is None or (op.result.type.mutable and op.result.type.in_tensor_memory):
            return None  # An accumulator, which is lent, not transferred.
        if op.result.type.mutable:
            raise Declined(op, "a buffer that may be written again is used by two partitions")
        load = op.source.op
        if not (isinstance(load, LoadOp) and _is_placed(op, load)):
            return Transfer(op, None, op.result.type, [op])
        op = load
    if isinstance(op, LoadOp) and _is_tile_in_worker(op):
        allocs = [user for user in op.result.uses if _is_placed(user, op)]
        return Transfer(op, op.result, landing_buffer(op), in_text_order(allocs))
    buffer = spill_buffer(value.type)
    if buffer is None:
        raise Declined(op, f"another partition needs its {value.type}, which cannot be passed on")
    return Transfer(op, value, buffer, [])


def _is_tile_in_worker(load: Op) -> bool:
    return isinstance(load.results[0].type, TensorType) and DEFAULT not in partitions_of(load)


def _is_placed(user: Op, load: Op) -> bool:
    together = partitions_of(user) == partitions_of(load)
    return together and _is_tile_in_worker(load) and isinstance(user, ttg.LocalAlloc)


def _find_readers(transfer: Transfer, slices: list[PartitionSlice]) -> None:
    for user in (
        user for alloc in transfer.allocs for user in users_through_views(alloc.results[0])
    ):
        if user.is_terminator or isinstance(user, scf.Structured):
            raise Declined(user, "a buffer is passed through a loop or branch")
        holder = _piece_holding(user, slices[DEFAULT].scope)
        for part in slices:
            if holder in part.ops:
                transfer.readers.setdefault(part.partition, Reading()).buffer_users.append(user)
    for part in slices:
        if transfer.value is not None and transfer.value in part.foreign:
            users = [
                user
                for user in transfer.value.uses
                if user.is_terminator or _piece_holding(user, part.scope) in part.ops
            ]
            transfer.readers.setdefault(part.partition, Reading()).value_users += users


def _piece_holding(op: Op, scope: lc.Scope) -> Op:
    """The op itself, or the outermost op around it that goes to a partition in one piece."""
    piece = op
    for outer in op.ancestors():
        if outer is scope:
            break
        if not isinstance(outer, scf.Structured):
            piece = outer
    return piece


def _belong_together(group: list[Transfer], second: Transfer, order: dict[Op, int]) -> bool:
    """Two loads share barriers if the same partitions take up and finish with both at once.

    A barrier gets one arrival for all of TMA's copies, so these have windows either all or none.
    """
    first = group[-1]
    block = first.source.block
    alike = first.is_direct and second.is_direct
    alike &= is_small_operand(first.source) == is_small_operand(second.source)
    alike &= len({each.has_window for each in (*group, second) if each.by_tma}) < 2
    alike &= first.by_tma == second.by_tma or not is_small_operand(first.source)
    if not alike or second.source.block is not block or block is None:
        return False
    if first.readers.keys() != second.readers.keys():
        return False
    are_small = is_small_operand(first.source) and is_small_operand(second.source)
    for partition in first.readers:
        spans = [span_in(block, t.readers[partition].users, order) for t in (first, second)]
        for ends in zip(*spans, strict=True):
            early, late = sorted(ends, key=order.__getitem__)
            if (_has_dots if are_small else _has_register_work)(early, late):
                return False
    return True


def _has_dots(first: Op, last: Op) -> bool:
    op: Op | None = first
    while op is not None and op is not last and not op.find(MmaOp):
        op = op.next
    return op is not last


def _has_register_work(first: Op, last: Op) -> bool:
    """Whether anything slow stands between two ops of a block."""
    op = first.next if first is not last else None
    while op is not None and op is not last:
        quick = isinstance(op, ttng.WarpGroupDot) or DEFAULT not in partitions_of(op)
        values = (*op.operands, *op.results)
        if op.regions or (not quick and any(isinstance(v.type, TensorType) for v in values)):
            return True
        op = op.next
    return False
