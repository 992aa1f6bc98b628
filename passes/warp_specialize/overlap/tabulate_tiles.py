"""Finds 32 tiles at a time, one in each lane of a warp.

From a tile's number to its place is a chain of divisions, over a thousand cycles for a grouped matmul.
All lanes of a warp would do the same, and between two tiles the tensor core would wait for them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.hints import HINT_KEYS
from layoutc.analysis.slices import postorder, reachable
from layoutc.dialects import arith, lc, scf, tt, ttg
from layoutc.heuristics import FEWEST_TABULATED_DIVISIONS
from layoutc.ir import AnyValue, Block, Builder, IntegerType, Op, TensorType, Type
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I32
from layoutc.layouts import Blocked
from layoutc.rewrite.dead_code import erase_unused
from layoutc.target import WARP_SIZE

from .. import marks
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class TabulateTiles(Step[ttg.WarpSpecialize], name="tabulate-tiles"):
    """Lets each lane work out the place of a later tile, so that 31 tiles in 32 only look it up.

    ```mlir
    scf.for %tile = %rank to %programs step %c132 {
      %row = arith.divsi %tile, %width : i32
    } {lc.programs}
    ```
    becomes
    ```mlir
    scf.for %tile = ... iter_args(%lane = %c0, %old = ...) {
      %rows = scf.if %lane_is_0 {
        arith.divsi %next_32_tiles, %widths : tensor<32xi32>
      } else { %old }
      %row = tt.gather %rows[%lane]
    } {lc.programs}
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(_worth_it(scope))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for indices in _worth_it(scope):
            _Table(indices).look_up()


def _worth_it(scope: Op) -> list[_Indices]:
    """Consumers that take turns over tiles do such work in each other's turns."""
    loops = [loop for loop in scope.find(scf.For) if lc.PROGRAMS in loop.attributes]
    if scope.find(lc.TakeOver):
        return []
    alone = (o for o in loops if marks.loops_over_programs([*o.ancestors(), *o.walk()]) == {o})
    found = map(_Indices, alone)
    return [each for each in found if len(each.divisions) >= FEWEST_TABULATED_DIVISIONS]


class _Guard(NamedTuple):
    condition: AnyValue
    holds: bool


class _Indices:
    """The scalar integers that a trip computes from its counter alone, before any inner loop."""

    def __init__(self, loop: scf.For) -> None:
        self.loop = loop
        self.guards: dict[AnyValue, list[_Guard]] = {loop.counter: []}
        """For each of them, the arms around it, outermost first."""
        self._collect(loop.body, [])
        varying = set(reachable([loop.counter], self.computed_from))
        self.divisions = [v for v in self.guards if v in varying and v.op and _is_slow(v.op)]

    def _collect(self, block: Block, guards: list[_Guard]) -> None:
        for op in block:
            if isinstance(op, scf.If) and self._is_known(op.condition):
                for arm in op.blocks:
                    self._collect(arm, [*guards, _Guard(op.condition, arm is op.then)])
            elif _is_integer_arithmetic(op) and all(map(self._is_known, op.operands)):
                self.guards[op.results[0]] = guards
            if op.find(scf.For):
                return

    def _is_known(self, value: AnyValue) -> bool:
        return value in self.guards or not self.loop.contains(value)

    def computed_from(self, value: AnyValue) -> list[AnyValue]:
        return [result for user in value.uses for result in user.results if result in self.guards]

    def fewest_to_keep(self) -> list[AnyValue]:
        """A minimum cut, in registers, between the divisions and all that is no such integer."""
        import networkx as nx

        values = reachable(self.divisions, self.computed_from)
        graph: nx.DiGraph[Hashable] = nx.DiGraph()
        graph.add_node("uses")
        graph.add_edges_from(("divisions", (value, "in")) for value in self.divisions)
        for value in values:
            graph.add_edge((value, "in"), (value, "out"), capacity=-(-value.type.bits // 32))
            for user in value.uses:
                is_index = bool(user.results) and user.results[0] in self.guards
                graph.add_edge((value, "out"), (user.results[0], "in") if is_index else "uses")
        _, (before, _) = nx.minimum_cut(graph, "divisions", "uses")
        return [v for v in values if (v, "in") in before and (v, "out") not in before]


def _is_integer_arithmetic(op: Op) -> bool:
    types = [value.type for value in (*op.operands, *op.results)]
    is_plain = isinstance(
        op, arith.Binary | arith.Cast | arith.CmpI | arith.Select | arith.Constant
    )
    return is_plain and all(isinstance(type_, IntegerType) for type_ in types)


def _is_slow(op: Op) -> bool:
    return op.name in arith.DIVISIONS and (arith.known_integer(op.operands[1]) or 0) <= 0


class _Table:
    def __init__(self, indices: _Indices) -> None:
        self._indices, self._loop = indices, indices.loop
        warps = ttg.warp_count(indices.loop)
        assert warps is not None
        self._encoding = Blocked((1,), (WARP_SIZE,), (warps,), (0,))

    def _of(self, element: Type, length: int = WARP_SIZE) -> TensorType:
        return TensorType((length,), element, self._encoding)

    def look_up(self) -> None:
        kept, builder = self._indices.fewest_to_keep(), Builder.at_start(self._loop.body)
        alignment = Alignment()
        divisors = [alignment.run(value).divisor for value in kept]
        lane, columns = self._carry(builder, kept)
        index = builder.value(tt.Splat, self._of(I32, 1), source=lane)
        for value, column, divisor in zip(kept, columns, divisors, strict=True):
            type_ = self._of(value.type, 1)
            entry = builder.value(tt.Gather, type_, source=column, indices=index, axis=0)
            scalar = builder.add(tt.Unsplat, source=entry)
            if divisor > 1:  # The widths of loads and stores depend on it.
                scalar.attributes["tt.divisibility"] = Dense(str(divisor), TensorType((1,), I32))
            scalar.result.name = value.name
            value.replace_uses(scalar.result)
        erase_unused(value.op for value in kept)

    def _carry(self, builder: Builder, kept: list[AnyValue]) -> tuple[AnyValue, list[AnyValue]]:
        """This trip's lane, and a column for each value. They are filled anew at lane 0."""
        loop, outside = self._loop, Builder.before(self._loop)
        zero, one, last = (arith.constant(outside, number) for number in (0, 1, WARP_SIZE - 1))
        lane, _ = loop.carry(zero, "lane")
        old = [loop.carry(arith.constant(outside, 0, self._of(v.type)), "table")[0] for v in kept]
        refill = scf.If.build(
            builder, builder.value(arith.CmpI, predicate="eq", lhs=lane, rhs=zero)
        )
        scf.yield_also(refill.then, *self._columns(Builder.at_end(refill.then), kept))
        scf.yield_also(refill.otherwise(), *old)
        columns = [refill.add_result(column.type, "table") for column in old]
        following = builder.value(arith.AddI, lhs=lane, rhs=one)
        scf.yield_also(loop.body, builder.value(arith.AndI, lhs=following, rhs=last), *columns)
        return lane, columns

    def _columns(self, builder: Builder, wanted: list[AnyValue]) -> list[AnyValue]:
        guards, columns = self._indices.guards, {self._loop.counter: self._counters(builder)}

        def inputs(value: AnyValue) -> list[AnyValue]:
            if value.op is None or value not in guards:
                return []
            return [*(guard.condition for guard in guards[value]), *value.op.operands]

        for value in (each for each in postorder(wanted, inputs) if each not in columns):
            type_ = self._of(value.type)
            if (number := arith.known_integer(value)) is not None:
                columns[value] = arith.constant(builder, number, type_)
            elif value.op is None or value not in guards:
                columns[value] = builder.value(tt.Splat, type_, source=value)
            else:
                arms = [_Guard(columns[condition], holds) for condition, holds in guards[value]]
                operands = [columns[operand] for operand in value.op.operands]
                columns[value] = _in_each_lane(builder, value.op, type_, operands, arms)
        return [columns[value] for value in wanted]

    def _counters(self, builder: Builder) -> AnyValue:
        """Lanes that lie beyond the loop's end repeat this trip."""
        loop = self._loop
        type_ = self._of(loop.counter.type)
        counter, step, upper = (
            builder.value(tt.Splat, type_, source=value)
            for value in (loop.counter, loop.step, loop.upper)
        )
        lanes: AnyValue = builder.value(tt.MakeRange, self._of(I32), start=0, end=WARP_SIZE)
        if lanes.type is not type_:
            lanes = builder.value(arith.ExtSI, type_, source=lanes)
        ahead = builder.value(arith.MulI, lhs=lanes, rhs=step)
        later = builder.value(arith.AddI, lhs=counter, rhs=ahead)
        runs = builder.value(arith.CmpI, predicate="slt", lhs=later, rhs=upper)
        return builder.value(arith.Select, condition=runs, if_true=later, if_false=counter)


def _in_each_lane(
    builder: Builder, op: Op, type_: Type, operands: list[AnyValue], arms: list[_Guard]
) -> AnyValue:
    """A lane divides by 1 where its tile would not have come to the division."""
    for condition, holds in reversed(arms) if _is_slow(op) else ():
        sides = {holds: operands[1], not holds: arith.constant(builder, 1, type_)}
        operands[1] = builder.value(
            arith.Select, condition=condition, if_true=sides[True], if_false=sides[False]
        )
    attributes = {key: each for key, each in op.attributes.items() if key not in HINT_KEYS}
    return builder.insert(type(op)(operands, [type_], attributes)).results[0]
