"""The ops that copy between threads and shared memory, and what each costs."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import banks_at
from layoutc.dialects import ttg
from layoutc.errors import LayoutError
from layoutc.ir import BufferType, Op, TensorType, Value
from layoutc.layouts import LinearLayout, SharedEncoding
from layoutc.layouts.banks import Access
from layoutc.layouts.copies import Copy
from layoutc.layouts.encoding import modelled
from layoutc.layouts.linear import pack_all
from layoutc.layouts.recipe import Bases
from layoutc.target import VECTOR_BYTES, Banks, TritonVersion


@dataclass(frozen=True)
class SharedCopy:
    """Asking for a layout or a cost is a `LayoutError` where layoutc has no model of it."""

    op: Op
    tensor: TensorType
    view: Value[BufferType]
    version: TritonVersion

    @property
    def bits(self) -> int:
        return max(self.view.type.element.bits, 8)

    @property
    def banks(self) -> Banks:
        return banks_at(self.op)

    @property
    def is_store(self) -> bool:
        return not isinstance(self.op, ttg.LocalLoad)

    @property
    def copy(self) -> Copy:
        """In the coordinates of the view. A slice has those of the tile that it is cut from."""
        tile, own = self.view.type.layout(self.version), self.tensor.layout(self.version)
        if len(tile.shape) != len(own.shape) or own.size("lane") != self.banks.lanes:
            raise LayoutError("a copy's layout does not fit the buffer's tile or the chip's warps")
        columns = tuple(pack_all(bases, tile.shape) for bases in own.bases.values())
        registers = LinearLayout(own.inputs, columns, tile.outputs, tile.shape)
        if not isinstance(self.op, ttg.AsyncCopy):
            return Copy(registers, self.is_store)
        # Without a `contiguity`, the addresses may allow any width that the layout does.
        most = self.op.contiguity if self.op.contiguity > 1 else 8 * VECTOR_BYTES // self.bits
        widest = self._access(Copy(registers, True, in_order=most), self.view.type)
        return Copy(registers, True, in_order=8 * widest.vector_bytes // self.bits)

    def access(self, instead: BufferType | None = None) -> Access:
        """As it stands, or with another type for the view."""
        return self._access(self.copy, instead or self.view.type)

    def _access(self, copy: Copy, view: BufferType) -> Access:
        return copy.access(view.layout(self.version), self.bits, self.banks, padding_of(view))


def copies_of(op: Op, version: TritonVersion, will_fold: bool = False) -> list[SharedCopy]:
    """In unfinished TTGIR, Triton `will_fold` a conversion into the copy next to it."""
    if isinstance(op, ttg.LocalLoad):
        users = op.result.uses if will_fold and op.result.uses else [op]
        loaded = (user if isinstance(user, ttg.ConvertLayout) else op for user in users)
        types = dict.fromkeys(each.result.type for each in loaded)
        return [SharedCopy(op, tensor, op.source, version) for tensor in types]
    if isinstance(op, ttg.AsyncCopy):
        return [SharedCopy(op, op.pointer.type, op.destination, version)]
    if isinstance(op, ttg.LocalAlloc | ttg.LocalStore) and (source := op.source):
        if will_fold and isinstance(source.op, ttg.ConvertLayout):
            source = source.op.source
        view = op.result if isinstance(op, ttg.LocalAlloc) else op.destination
        return [SharedCopy(op, source.type, view, version)]
    return []


def padding_of(buffer: BufferType) -> Bases:
    if not isinstance(encoding := modelled(buffer.encoding), SharedEncoding):
        raise LayoutError(f"a {encoding.kind} is no layout of shared memory")
    return encoding.padding
