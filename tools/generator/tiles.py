"""The ways in which a kernel can come by a tile of `rows` x BK elements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tools.generator.program import TYPES, Program, Shape

if TYPE_CHECKING:
    from tools.generator.products import Loop


@dataclass
class Tile:
    """Writes one load from a new array of `height` x `loop.length`, at `[row, k]`."""

    p: Program
    loop: Loop
    row: str
    rows: int
    height: int

    def __post_init__(self) -> None:
        self.bk, self.length, self.type = self.loop.bk, self.loop.length, self.loop.type
        self.at, self.dtype = f"{self.row}, k", TYPES[self.type]

    def any(self) -> str:
        weights = {"plain": 8, "transposed": 2, "heads": 1, "batched": 1, "banded": 1}
        weights |= {"undone": 1, "shuffled": 1, "made_here": 1, "pointer": 2, "pointer_t": 1}
        weights |= {"indirect": 1, "widened": 1, "resident": 1, "either": 1}
        weights |= {"gathered": 1} if self.loop.chip == 100 else {}
        return self.p.let("tile", getattr(self, self.p.weigh(**weights))())

    def _array(self, shape: Shape, block: Shape | None = None, dtype: Any = None) -> str:
        return self.p.array("in", shape, dtype or self.dtype, block, values=self.p.traits.values)

    def plain(self, dtype: Any = None) -> str:
        source = self._array((self.height, self.length), (self.rows, self.bk), dtype)
        return f"{source}.load([{self.at}])"

    def transposed(self) -> str:
        source = self._array((self.length, self.height), (self.bk, self.rows))
        return f"{source}.load([k, {self.row}]).T"

    def heads(self) -> str:
        width = max(self.bk // self.p.pick(2, 4), 16)
        block = self.bk // width, self.rows, width
        source = self._array((-(-self.length // width), self.height, width), block)
        view = f"permute(1, 0, 2).reshape({self.rows}, {self.bk})"
        return f"{source}.load([k // {width}, {self.row}, 0]).{view}"

    def batched(self) -> str:
        if self.p.chance(0.5):
            source = self._array((2, self.height, self.length), (1, self.rows, self.bk))
            return f"{source}.load([1, {self.at}]).reshape({self.rows}, {self.bk})"
        source = self._array((self.height, 2, self.length), (self.rows, 1, self.bk))
        return f"{source}.load([{self.row}, 1, k]).reshape({self.rows}, {self.bk})"

    def banded(self) -> str:
        band = self.p.pick(8, 16, 32)
        block = self.rows // band, band, self.bk
        source = self._array((self.height // band, band, self.length), block)
        return f"{source}.load([{self.row} // {band}, 0, k]).reshape({self.rows}, {self.bk})"

    def undone(self) -> str:
        """A view that comes back to where it began."""
        split = f"reshape(2, {self.rows // 2}, {self.bk})"
        view = f"{split}.permute(2, 0, 1).reshape({self.bk}, {self.rows}).T"
        return f"{self.plain()}.{view}"

    def shuffled(self) -> str:
        """A view that really differs."""
        rows, bk = self.rows, self.bk
        view = self.p.pick(
            f"reshape(2, {rows // 2}, {bk}).permute(1, 0, 2)",
            f"reshape({rows}, 2, {bk // 2}).permute(0, 2, 1)",
            f"reshape(2, {rows // 16}, 8, {bk}).permute(1, 0, 2, 3)",
        )
        return f"{self.plain()}.{view}.reshape({rows}, {bk})"

    def made_here(self) -> str:
        source = self._array((self.height, self.length))
        sizes = f"[{self.height}, {self.length}], [{self.length}, 1], [{self.rows}, {self.bk}]"
        define = self.p.pick(self.loop.at_top, self.loop.at_top, self.loop.before)
        return (
            f"{define('desc', f'tl.make_tensor_descriptor({source}, {sizes})')}.load([{self.at}])"
        )

    def _masked(self, addresses: str, rows: str, ks: str) -> str:
        live = f"({rows} < {self.p.scalar('rows', self.height - self.p.pick(0, 16, 16, 5))})"
        other = self.p.pick("0.0", "0.0", "0.0", "1.0")
        return f"tl.load({addresses}, {live} & ({ks} < {self.loop.bound}), {other})"

    def pointer(self) -> str:
        rows = f"({self.row} + tl.arange(0, {self.rows}))[:, None]"
        ks = f"(k + tl.arange(0, {self.bk}))[None, :]"
        stride = self.length + self.p.pick(0, 0, 0, 2, 1)
        source = self._array((self.height, stride))
        return self._masked(
            f"{source} + {rows} * {self.p.scalar('stride', stride)} + {ks}", rows, ks
        )

    def pointer_t(self) -> str:
        rows = f"({self.row} + tl.arange(0, {self.rows}))[None, :]"
        ks = f"(k + tl.arange(0, {self.bk}))[:, None]"
        source = self._array((self.length, self.height))
        return self._masked(f"{source} + {ks} * {self.height} + {rows}", rows, ks) + ".T"

    def _indices(self) -> str:
        table = self.p.array("table", self.height, np.int32, low=0, high=self.height - 1)
        define = self.p.pick(self.loop.before, self.p.let)
        return define("rows", f"tl.load({table} + {self.row} + tl.arange(0, {self.rows}))")

    def indirect(self) -> str:
        ks = f"(k + tl.arange(0, {self.bk}))[None, :]"
        source = self._array((self.height, self.length))
        addresses = f"{source} + {self._indices()}[:, None] * {self.length} + {ks}"
        return f"tl.load({addresses}, {ks} < {self.loop.bound}, 0.0)"

    def gathered(self) -> str:
        return (
            f"{self._array((self.height, self.length), (1, self.bk))}.gather({self._indices()}, k)"
        )

    def widened(self) -> str:
        return f"({self.plain(np.int8)}.to(tl.float32) * 2.0).to({self.type})"

    def resident(self) -> str:
        self.at = f"{self.row}, 0"
        return self.loop.before("tile", self.plain())

    def either(self) -> str:
        name = self.p.name("tile")
        for header in f"if k // {self.bk} % 2 == 0:", "else:":
            with self.p.block(header):
                self.p.line(f"{name} = {self.plain()}")
        return name
