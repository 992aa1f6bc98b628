"""What ops of different dialects have in common. A pass asks for one of these, not for a list of ops.

Views have theirs in their dialects: `tt.Rearrangement` for tensors, and `ttg.View` for buffers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from layoutc.ir import AnyValue, Op


class MmaOp(Op):
    """Multiplies the matrices `a` and `b`, and adds the product to a sum."""

    buffer_operands: ClassVar[tuple[str, ...]] = ()
    """The names of the operands that the tensor core can read from shared memory."""

    if TYPE_CHECKING:  # Each op declares them as fields.

        @property
        def a(self) -> AnyValue: ...

        @property
        def b(self) -> AnyValue: ...


class DotOp(MmaOp):
    """An MMA whose sum is a tensor: it takes `c`, and gives `result`."""

    if TYPE_CHECKING:  # Each op declares them as fields.

        @property
        def c(self) -> AnyValue: ...

        @property
        def result(self) -> AnyValue: ...


class LoadOp(Op):
    """Reads its `result` from global memory, through pointers or a descriptor."""

    if TYPE_CHECKING:  # Each op declares them as fields.

        @property
        def result(self) -> AnyValue: ...


class PointerAccessOp(Op):
    """Each thread reads or writes global memory through its elements of `pointer`."""

    if TYPE_CHECKING:  # Each op declares it as a field.

        @property
        def pointer(self) -> AnyValue: ...


class LoopOp(Op):
    """Runs its regions any number of times."""


def buffer_operands(op: Op) -> tuple[str, ...]:
    return op.buffer_operands if isinstance(op, MmaOp) else ()
