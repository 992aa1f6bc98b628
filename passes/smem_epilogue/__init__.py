"""`--smem-epilogue`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.algebra import TRIP
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.affine.tiles import Tile, is_narrow, tile_of, why_not_by_tma
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import GlobalAccesses, orders_everything, writes_global
from layoutc.analysis.kernel import loops_around, original_arguments
from layoutc.analysis.loops import advance_of
from layoutc.analysis.resources.loop_buffers import (
    bytes_of,
    operands_of,
    pipeline_usage,
    staging_bytes,
)
from layoutc.analysis.resources.occupancy import even_share, resident_programs
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.triton_pipeliner import requested_stages
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.interfaces import DotOp, LoopOp, PointerAccessOp
from layoutc.dialects.launch import read_plan
from layoutc.ir import AnyValue, Builder, DescriptorType, Module, Op, TensorType
from layoutc.ir.types import I32
from layoutc.passmanager import Remarks, option
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.scalars import Scalars
from layoutc.target import FIRST_WITH_TMA, TARGETS, Target

from ..scheduling.aliasing import is_to, may_coincide
from ..scheduling.scheduling_pass import Obstacle, SchedulingPass
from .cost_model import check_gain


@dataclass(frozen=True)
class SmemEpilogue(SchedulingPass, name="smem-epilogue"):
    """Sends a dot's result tile out through shared memory and TMA, in its operands' space.

    ```mlir
    tt.store %pointers, %tile, %mask : tensor<128x128x!tt.ptr<f16>>
    ```
    becomes
    ```mlir
    %matrix = tt.make_tensor_descriptor %c, [%M, %N], [%stride, %c1]
    tt.descriptor_store %matrix[%row, %column], %tile
    ```
    It takes the row stride, and the tile's first row and column, not to be negative.
    """

    smem: int | None = option(
        None, "the bytes of shared memory that a program may have (default: the chip's)", minimum=0
    )
    stages: int | None = option(
        None, "the kernel's num_stages (default: the launch's, else 3)", minimum=1
    )
    warps: int | None = option(
        None, "the kernel's num_warps (default: the launch's, else 4)", minimum=1
    )
    capability: int | None = option(None, "the chip's (default: the launch's, else 90)", minimum=0)
    force: bool = option(False, "go ahead wherever it is legal and fits")

    def run(self, module: Module, remarks: Remarks) -> None:
        super().run(module, remarks)
        if not remarks.all and (functions := module.find(tt.Func)):
            remarks.declined(functions[0], "changed nothing: no pointer store takes a dot's result")

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        has_launches = bool(read_plan(module).launches)
        workspaces = function.arguments[len(original_arguments(module)) :] if has_launches else []
        for store in function.find(tt.Store):
            makers = (value.op for value in backward_slice([store.value]) if value.op)
            dots: list[Op] = [dot for maker in makers for dot in maker.find(DotOp)]
            if len(shape_of(store.pointer)) != 2 or not dots or is_to(store, workspaces):
                continue
            try:
                tile = _tile_for_tma(store)
                _check_order(store, function)
                _check_other_arguments(store, function, workspaces)
                reason, neighbours = self._decide(module, store, dots)
                if module.host_descriptors and not self.force:
                    check_gain(module, function, tile, store, dots, neighbours)
            except Obstacle as obstacle:
                remarks.declined(store, f"kept the store: {obstacle.reason}")
                continue
            remarks.applied(store, reason)
            _store_by_descriptor(store, tile, is_wrapped=module.version < (3, 8))
            erase_dead_code(function)

    def _decide(self, module: Module, store: tt.Store, dots: list[Op]) -> tuple[str, int]:
        """Returns what to say, and how many other programs will share a multiprocessor."""
        capability = module.capability if self.capability is None else self.capability
        if capability < FIRST_WITH_TMA:
            raise Obstacle(f"sm_{capability} has no TMA")
        if self.smem is None and capability not in TARGETS:
            raise Obstacle(f"the shared memory of sm_{capability} is not known (give smem)")
        target = TARGETS.get(capability) or Target(capability, tensor_memory_columns=0)
        smem = target.shared_bytes if self.smem is None else self.smem
        block = store.value.type
        assert isinstance(block, TensorType)
        operands = self._operand_bytes(module, dots)
        # In a loop, the next tile's operands may be on their way while this one is stored.
        around = loops_around(store)
        reuses = not around
        others = (op.source.type for loop in around[-1:] for op in loop.find(tt.DescriptorWrite))
        kept = staging_bytes([block, *others])
        needed = max(operands, kept) if reuses else operands + kept
        if needed > smem:
            raise Obstacle(f"{needed} bytes > smem {smem}")
        warps = min(self.warps or module.num_warps, target.warps)
        # Layouts are not chosen yet, so take each thread to have as many registers as it can.
        registers = min(target.thread_registers, even_share(target, warps))
        before, after = (resident_programs(target, n, warps, registers) for n in (operands, needed))
        if after < before and not self.force:
            raise Obstacle(
                f"with {needed} bytes, an SM would hold {after} program(s), not {before}"
            )
        reason = (
            f"staged the {'x'.join(map(str, block.shape))} {block.element} tile: {block.bytes} "
            f"bytes, {'reusing' if reuses else 'beside'} the operands' {operands}"
        )
        return reason, after - 1

    def _operand_bytes(self, module: Module, dots: list[Op]) -> int:
        loops = {loop for dot in dots for loop in loops_around(dot)[:1]}
        pipelined = sum(pipeline_usage(loop, self._stages(module, loop)).data for loop in loops)
        return pipelined + bytes_of(operands_of(dot for dot in dots if not loops_around(dot)))

    def _stages(self, module: Module, loop: scf.For) -> int:
        return requested_stages(loop) or self.stages or module.num_stages or 1


def _tile_for_tma(store: tt.Store) -> Tile:
    alignment = Alignment()
    tile = tile_of(store, Polynomials(), alignment)
    if isinstance(tile, str):
        raise Obstacle(tile)
    if reason := why_not_by_tma(tile, alignment):
        raise Obstacle(reason)
    return tile


def _check_order(store: tt.Store, function: tt.Func) -> None:
    """The copy is not done until the kernel is, and is not ordered with the threads' own stores."""
    ops, outermost = function.walk()[1:], [store, *store.ancestors()]
    start = next((op for op in reversed(outermost) if isinstance(op, LoopOp)), store)
    place = ops.index(start)
    others = [op for op in ops[:place] if _may_write(op)] + ops[place:]
    if other := GlobalAccesses(op for op in others if not op.regions).conflict(store):
        raise Obstacle(f"'{other.name}' may touch the same memory")
    for loop in store.ancestors():
        if isinstance(loop, LoopOp) and not _moves_on(store, loop):
            raise Obstacle("the loop around it may store the same tile again")


def _check_other_arguments(store: tt.Store, function: tt.Func, workspaces: list[AnyValue]) -> None:
    """Any of them may be the result's array again. A load before the store is done by then."""
    ops, polynomials = function.walk(), Polynomials()
    place = ops.index(store)
    for op in [*filter(writes_global, ops[:place]), *ops[place + 1 :]]:
        if not isinstance(op, PointerAccessOp) or is_to(op, workspaces):
            continue
        if may_coincide(store.pointer, op.pointer, polynomials):
            raise Obstacle(f"'{op.name}' touches the same tile, if it is given the same array")


def _may_write(op: Op) -> bool:
    return writes_global(op) or (isinstance(op, tt.Call) and orders_everything(op))


def _moves_on(store: tt.Store, loop: Op) -> bool:
    """Whether the address steps with the loop, or goes by a persistent kernel's tile number."""
    if not isinstance(loop, scf.For):
        return False
    if TRIP in Polynomials(loop)[store.pointer].atoms:
        return True
    starts = {loop.counter: loop.lower}
    for carried in loop.carried:
        if (advance := advance_of(loop, carried)) and advance.steps:
            starts[carried] = advance.initial
    used = [starts[value] for value in backward_slice([store.pointer]) if value in starts]
    return any(isinstance(value.op, tt.ProgramId) for value in backward_slice(used))


def _store_by_descriptor(store: tt.Store, tile: Tile, is_wrapped: bool) -> None:
    """A descriptor cannot be empty, so a branch stands in for a mask that hides everything."""
    block, do = store.value.type, Scalars(Builder.before(store))
    assert isinstance(block, TensorType)
    tests = [do.test(0, "slt", do.evaluate(size)) for size in tile.sizes]
    has_elements, inside = do.both(*tests), do.builder
    if not arith.known_integer(has_elements):
        inside = Builder.at_end(scf.If.build(do.builder, has_elements).then)
    loops = [loop for loop in loops_around(store) if not any(map(loop.contains, tile.sources))]
    do.builder = builder = Builder.before(loops[-1]) if loops else inside
    sizes, offset = [do.evaluate(size) for size in tile.sizes], do.evaluate(tile.offset)
    base = tile.base
    if offset.known != 0:
        base = builder.value(tt.AddPtr, pointer=base, offset=offset.to())
    descriptor = builder.value(
        tt.MakeDescriptor,
        DescriptorType(block.shape, block.element, wrapped=is_wrapped),
        base=base,
        shape=[(size.at_least(1) if loops else size).to(I32) for size in sizes],
        strides=[do.evaluate(tile.stride).to(), do(1).to()],
    )
    do.builder = inside
    corner = []
    for index, size in zip(tile.corner, tile.sizes, strict=True):
        start = do.evaluate(index)
        if not is_narrow(index):  # A tile far beyond the matrix must not wrap around into it.
            start = start.at_most(do.evaluate(size))
        corner.append(start.to(I32))
    source = _after_the_loop(store, do)
    inside.add(tt.DescriptorStore, descriptor=descriptor, source=source, indices=corner)
    store.erase()


def _after_the_loop(store: tt.Store, do: Scalars) -> AnyValue:
    """Triton stages a tile straight after the op that gives it, and a loop's operands are freed later.

    So that their space is reused, a loop's own result goes through a choice that only LLVM folds.
    """
    tile = store.value
    if not isinstance(tile.op, scf.For) or loops_around(store):
        return tile
    always = do.test(do.of_grid(tt.NumPrograms, "x"), "sgt", 0)
    zeros = arith.constant(do.builder, 0, tile.type)
    return do.builder.value(arith.Select, condition=always, if_true=tile, if_false=zeros)
