"""`tl.map_elementwise`: scalar code, with branches of its own, applied to each element."""

from __future__ import annotations

from layoutc.dialects import scf
from layoutc.ir import Effects, Op, integer, operand_list, require, result_list
from layoutc.ir.types import element_of
from layoutc.target import TritonVersion


class MapReturn(scf.Return, name="tt.map_elementwise.return"):
    pass


class MapElementwise(Op, name="tt.map_elementwise"):
    """The region takes `pack` elements of each source in turn, and gives its results alike."""

    region_count = 1
    sources = operand_list()
    outputs = result_list()
    pack = integer("pack")

    @property
    def effects(self) -> Effects:
        inside = (op for op in self.walk() if not isinstance(op, MapElementwise))
        pure = all(op.effects in (Effects.NONE, Effects.NESTED) for op in inside)
        return Effects.NONE if pure else Effects.UNKNOWN

    def verify(self, version: TritonVersion) -> None:
        blocks = self.regions[0].blocks
        ended = blocks and all(block.last and block.last.may_terminate for block in blocks)
        require(ended, "each block must end with a return or a branch")
        taken = scf.types_of(blocks[0].arguments)
        counted = self.pack > 0 and len(taken) == self.pack * len(self.sources) > 0
        fits = counted and all(
            type_ is element_of(self.sources[index // self.pack].type)
            for index, type_ in enumerate(taken)
        )
        require(fits, f"its region must take {self.pack} element(s) of each operand")
