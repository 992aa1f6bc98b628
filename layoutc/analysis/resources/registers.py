"""The registers that a thread needs, going by the tensors that are live in it."""

from __future__ import annotations

from collections.abc import Container, Iterable
from itertools import accumulate

from layoutc.analysis.dataflow import tensors_of, text_order
from layoutc.analysis.kernel import innermost_loops, loops_around
from layoutc.analysis.slices import web_of
from layoutc.analysis.views import computing_users
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import AnyValue, Block, FloatType, Op, TensorType
from layoutc.layouts import NvidiaMma
from layoutc.target import TritonVersion

SPARE_REGISTERS = 32
"""For addresses, counters and temporaries."""
CONSUMER_REGISTERS = 232
"""What each of two groups of warps can have beside a loader."""


def needed_registers(root: Op, version: TritonVersion) -> int:
    """What a thread needs, so that the innermost loops under `root` do not spill."""
    return _peak_registers(root, version) + SPARE_REGISTERS


def registers_in(root: Op, block: Block, version: TritonVersion) -> int:
    """What a thread needs at the fullest place of a partition, whose scope is `root`."""
    live = _live_registers(root, version)
    return max(live[op] for op in block.collect([])) + SPARE_REGISTERS


def operand_registers(dots: Iterable[ttng.WarpGroupDot], version: TritonVersion) -> int:
    """What a thread holds of the left operands that these dots take from registers."""
    return sum(registers_of(dot.a, version) for dot in dots if isinstance(dot.a.type, TensorType))


def registers_with_operands(root: Op, version: TritonVersion) -> int:
    """As `needed_registers`, and with the left operands of the loop that takes the most."""
    dots = (loop.find(ttng.WarpGroupDot) for loop in innermost_loops(root))
    operands = max((operand_registers(each, version) for each in dots), default=0)
    return needed_registers(root, version) + operands


def instruction_registers(root: Op) -> int:
    """What the widest `wgmma` needs. Whatever `setmaxnreg` says, ptxas wants that under `maxnreg`."""
    encodings = (dot.result.type.encoding for dot in root.find(ttng.WarpGroupDot))
    sums = (encoding.tile[1] // 2 for encoding in encodings if isinstance(encoding, NvidiaMma))
    return max(sums, default=0) + SPARE_REGISTERS


def registers_of(value: AnyValue, version: TritonVersion) -> int:
    assert isinstance(value.type, TensorType)
    return -(-held_elements(value.type, version) * value.type.element.bits // 32)


def held_elements(type_: TensorType, version: TritonVersion) -> int:
    """The different elements of a tensor that one thread holds."""
    return 1 << sum(map(bool, type_.layout(version)["register"]))


def stays_in_registers(value: AnyValue) -> bool:
    """The compiler makes indices, masks and repeated elements where it needs them."""
    assert isinstance(value.type, TensorType)
    source = value.op.source if isinstance(value.op, ttg.ConvertLayout) else value
    if isinstance(source.op, arith.Constant | tt.Splat | tt.Broadcast):
        return False
    if isinstance(value.op, tt.Reshape) and all(isinstance(op, tt.Reduce) for op in value.uses):
        return False  # They read its source's registers.
    if isinstance(value.op, LoadOp) and not computing_users(value):
        return False
    is_sum = isinstance(value.type.encoding, NvidiaMma) and not isinstance(
        value.op, arith.Elementwise
    )
    return isinstance(value.type.element, FloatType) or (is_sum and value.type.element.bits == 32)


def _peak_registers(root: Op, version: TritonVersion) -> int:
    """The most registers of a thread that tensors take at once, in the innermost loops."""
    live = _live_registers(root, version)
    # A branch without dots, such as an epilogue, works through its tensors bit by bit.
    blocks = {loop.body for loop in innermost_loops(root)}
    blocks |= {dot.block for dot in root.find(ttng.WarpGroupDot) if dot.block}
    return max((live[op] for block in blocks for op in block), default=0)


def _live_registers(root: Op, version: TritonVersion) -> dict[Op, int]:
    """Those that tensors take just after each op."""
    order = text_order(root)
    ends = {op: order[op.walk()[-1]] for op in order if op.regions}
    changes = [0] * (len(order) + 2)
    unseen = dict.fromkeys(filter(stays_in_registers, tensors_of(order)))
    while unseen:
        value, _ = unseen.popitem()
        spans = [_span(value, root, order, ends)]
        for other in _sharing_registers(value, order):
            if unseen.pop(other, value) is None:
                spans.append(_span(other, root, order, ends))
        reached = 0
        for start, end in sorted(spans):
            changes[max(start, reached)] += registers_of(value, version)
            reached = max(end, reached)
            changes[reached] -= registers_of(value, version)
    return dict(zip(order, accumulate(changes), strict=False))


def _span(value: AnyValue, root: Op, order: dict[Op, int], ends: dict[Op, int]) -> tuple[int, int]:
    owner = value.op or value.block.op
    assert owner is not None
    start = end = ends.get(owner, order[owner]) if value.op else order[owner]
    for user in (user for user in value.uses if user in order):
        repeats = [loop for loop in loops_around(user, root) if not loop.contains(value)]
        end = max(end, ends[repeats[-1]] if repeats else order[user])
    return start, end


def _sharing_registers(value: AnyValue, within: Container[Op]) -> list[AnyValue]:
    """A sum stays where it is through loops, branches and the dots that add to it."""

    def is_followed(other: AnyValue) -> bool:
        return (other.op or other.block.op) in within and not isinstance(other.op, arith.Constant)

    web = web_of([value], is_followed)
    adding = (u for v in web for u in v.uses if isinstance(u, ttng.WarpGroupDot) and u.c is v)
    return web + [dot.result for dot in adding]
