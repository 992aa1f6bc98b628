"""Lets an MMA read a loaded tile where it landed, through views, if the composed layout allows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from layoutc.analysis.mma_layouts import readable_as
from layoutc.analysis.views import ViewChain, ViewStep, chains_from, compose, tma_buffer, trace
from layoutc.dialects import tt, ttg
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Builder, DescriptorType, Module, Op, TensorType
from layoutc.layouts import NvmmaShared, Verdict, can_share
from layoutc.layouts.encoding import modelled
from layoutc.layouts.naming import name_buffer
from layoutc.layouts.shared import SWIZZLES
from layoutc.passmanager import Remarks
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.descriptors import why_fixed
from layoutc.rewrite.views import add_view
from layoutc.target import TritonVersion

_NOUNS = {
    "a": "left operand",
    "b": "right operand",
    "a_scale": "left scales",
    "b_scale": "right scales",
}


def shares_buffer(loaded: BufferType, wanted: BufferType, version: TritonVersion) -> Verdict:
    encodings = modelled(loaded.encoding), modelled(wanted.encoding)
    return can_share(*encodings, loaded.shape, version)


def read_in_place(module: Module, mma: Op, operand: str, remarks: Remarks) -> None:
    """Rewrites one operand of an MMA, or remarks why its copy through registers must stay."""
    chain = trace(getattr(mma, operand))
    load, noun = chain.tile.op, _NOUNS[operand]
    try:
        if isinstance(load, tt.DescriptorRead):
            found = _buffer_for_tma(module, mma, operand, chain, load, remarks)
        elif isinstance(load, tt.Load) and not operand.endswith("scale"):
            found = (
                None
                if chain.only_buffer
                else _buffer_for_pointers(mma, operand, chain, module.version)
            )
        elif isinstance(getattr(mma, operand).type, BufferType):
            found = _why_in_registers(chain)
        else:
            found = None
    except LayoutError as error:
        found = Verdict(False, error.message)
    if isinstance(found, Verdict):
        remarks.missed(mma, f"copied the {noun} through registers: {found.reason}")
    elif found is not None and load is not None:
        _rewrite(mma, operand, chain, load, found, module.version)
        remarks.applied(mma, f"no copy of the {noun}: the MMA takes a view of the loaded buffer")


def _why_in_registers(chain: ViewChain) -> Verdict | None:
    if not isinstance(chain.tile.type, TensorType):
        return None
    if chain.tile.op is None:
        return Verdict(False, "a loop carries it in them")
    return Verdict(False, f"it is the result of '{chain.tile.op.name}'")


def _buffer_for_tma(
    module: Module,
    mma: Op,
    operand: str,
    chain: ViewChain,
    load: tt.DescriptorRead,
    remarks: Remarks,
) -> BufferType | Verdict | None:
    """The buffer to take views of; or why there is none; or None if nothing needs to change."""
    buffer = tma_buffer(load.descriptor.type, load.result.type)
    if buffer is None or _is_in_place(chain, buffer, module.version):
        return None
    verdict = readable_as(mma, operand, compose(buffer.layout(module.version), chain.steps))
    if verdict or _swizzle_anew(module, mma, operand, chain, remarks):
        return tma_buffer(load.descriptor.type, load.result.type)
    return verdict


def _buffer_for_pointers(
    mma: Op, operand: str, chain: ViewChain, version: TritonVersion
) -> BufferType | Verdict:
    """Threads can put elements anywhere, so the buffer is laid out backwards from what the MMA reads."""
    tile, wanted = chain.tile.type, getattr(mma, operand).type
    assert isinstance(tile, TensorType)
    bits, innermost = tile.element.bits, tile.layout(version)["register"][:1]
    for swizzle, transposed in product(reversed(SWIZZLES[1:]), (False, True)):
        encoding = NvmmaShared(swizzle, transposed, bits)
        if wanted.shape[not transposed] < encoding.row_elements or wanted.shape[transposed] < 8:
            continue
        layout = encoding.layout(wanted.shape, version)
        loaded = compose(layout, chain.undoing_steps)
        if loaded["offset"][:1] == innermost and readable_as(mma, operand, layout):
            return BufferType(
                tile.shape, tile.element, name_buffer(loaded, bits, encoding.alignment, version)
            )
    return Verdict(
        False,
        "the elements that are neighbours in memory are not so in any layout that the MMA reads",
    )


def _is_in_place(chain: ViewChain, buffer: BufferType, version: TritonVersion) -> bool:
    alloc = chain.only_buffer
    return alloc is not None and bool(shares_buffer(buffer, alloc.result.type, version))


def _rewrite(
    mma: Op, operand: str, chain: ViewChain, load: Op, buffer: BufferType, version: TritonVersion
) -> None:
    builder = Builder.after(load)
    added = [builder.value(ttg.LocalAlloc, buffer, source=chain.tile, name=chain.tile.name)]
    for step in chain.steps:
        added.append(add_view(builder, added[-1], step, version))
    # Until the loop is scheduled again, Triton expects each op in it to have a stage.
    model = mma if mma.block is load.block else load
    for op in filter(None, (value.op for value in added)):
        op.attributes |= {k: v for k, v in model.attributes.items() if k.startswith("loop.")}
    setattr(mma, operand, added[-1])
    erase_unused(chain.ops[-1:])


def _swizzle_anew(
    module: Module, mma: Op, operand: str, chain: ViewChain, remarks: Remarks
) -> Verdict | None:
    """Gives the descriptor another swizzle, if then this MMA can read it and no other use suffers."""
    load = chain.tile.op
    assert isinstance(load, tt.DescriptorRead)
    descriptor = load.descriptor
    for candidate in _other_swizzles(descriptor.type):
        buffer = tma_buffer(candidate, load.result.type)
        assert buffer is not None
        try:
            verdict = readable_as(mma, operand, compose(buffer.layout(module.version), chain.steps))
        except LayoutError:
            continue
        if not verdict:
            continue
        if obstacle := _pins_swizzle(module, descriptor, candidate):
            remarks.missed(load, f"kept the descriptor's swizzle, which is in the way: {obstacle}")
            return None
        assert isinstance(candidate.encoding, NvmmaShared)
        descriptor.type = candidate
        remarks.applied(
            load, f"changed the descriptor's swizzle to {candidate.encoding.swizzle} bytes"
        )
        return verdict
    return None


def _other_swizzles(descriptor: DescriptorType) -> Iterator[DescriptorType]:
    encoding = descriptor.encoding
    if isinstance(encoding, NvmmaShared) and not encoding.fp4_padded:
        for swizzle in SWIZZLES:
            if swizzle != encoding.swizzle:
                yield replace(descriptor, encoding=replace(encoding, swizzle=swizzle))


def _pins_swizzle(module: Module, descriptor: AnyValue, candidate: DescriptorType) -> str | None:
    if reason := why_fixed(module, descriptor):
        return reason
    for user in descriptor.uses:
        if not isinstance(user, tt.DescriptorLoad | tt.DescriptorStore):
            return f"'{user.name}' uses it too"
        if isinstance(user, tt.DescriptorLoad) and _would_lose_its_view(user, candidate, module):
            return "another MMA reads its tiles as they are"
    return None


def _would_lose_its_view(
    load: tt.DescriptorLoad, candidate: DescriptorType, module: Module
) -> bool:
    before, after = (tma_buffer(d, load.result.type) for d in (load.descriptor.type, candidate))
    assert before is not None and after is not None

    def reads(buffer: BufferType, mma: Op, operand: str, steps: Iterable[ViewStep]) -> bool:
        return bool(readable_as(mma, operand, compose(buffer.layout(module.version), steps)))

    return any(
        reads(before, mma, operand, chain.steps) and not reads(after, mma, operand, chain.steps)
        for mma, operand, chain in chains_from(load.result)
    )
