"""Prints a module with the names and aliases that it was read with."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from layoutc.ir.attributes import Attribute, spell_entries
from layoutc.ir.generic import print_generic
from layoutc.ir.graph import AnyValue, Block, Region
from layoutc.ir.op import Op
from layoutc.ir.scanner import SUFFIX
from layoutc.layouts import Encoding

if TYPE_CHECKING:
    from layoutc.ir.module import Module

_ALIAS_USE = re.compile(rf"[#!]{SUFFIX}", re.ASCII)
_ALIAS_STEMS = {
    "ttg.amd_mfma": "#mma",
    "ttg.amd_rotating_shared": "#shared",
    "ttg.amd_wmma": "#mma",
    "ttg.blocked": "#blocked",
    "ttg.linear": "#linear",
    "ttg.nvidia_mma": "#mma",
    "ttg.nvmma_shared": "#shared",
    "ttg.padded_shared": "#shared",
    "ttg.shared_linear": "#shared",
    "ttg.swizzled_shared": "#shared",
    "ttng.tensor_memory_encoding": "#tmem",
    "ttng.tensor_memory_scales_encoding": "#tmem_scales",
}


class _Names:
    """Hands out names that are free, as close to the wished ones as can be."""

    def __init__(self, separator: str, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._separator = separator
        self._counters: dict[str, int] = {}

    def claim(self, wish: str | None) -> str:
        name = wish
        stem = wish + self._separator if wish and not wish[0].isdigit() else ""
        while name is None or name in self.taken:
            number = self._counters[stem] = self._counters.get(stem, 0) + 1
            name = f"{stem}{number}"
        self.taken.add(name)
        return name


class Printer:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._pieces: list[str] = []
        self._indent = ""
        self._spelled: dict[Attribute, str] = dict(module.spellings)
        self._alias_names = _Names("", (alias.name for alias in module.aliases))
        self._new_aliases: dict[str, str] = {}
        self._value_names = _Names("_")
        self._values: dict[AnyValue, str] = {}
        self._definitions: dict[Op, str] = {}
        self._labels: dict[Block, str] = {}
        self.write = self._pieces.append

    def text(self) -> str:
        self._name_results(self._module.body)
        for op in self._module.body:
            self._op(op)
        body = "".join(self._pieces)
        aliases = self._module.aliases
        before = {a.name: a.definition for a in aliases if not a.trails} | self._new_aliases
        after = {a.name: a.definition for a in aliases if a.trails}
        used = _reachable(body, before | after)
        header, footer = (
            "".join(f"{name} = {text}\n" for name, text in part.items() if name in used)
            for part in (before, after)
        )
        return header + body + footer + self._module.resources

    def spell(self, attribute: Attribute) -> str:
        """An attribute or type. An encoding that has no alias yet gets one."""
        text = self._spelled.get(attribute)
        if text is None:
            text = attribute.spell(self.spell)
            if isinstance(attribute, Encoding) and attribute.kind in _ALIAS_STEMS:
                name = self._alias_names.claim(_ALIAS_STEMS[attribute.kind])
                self._new_aliases[name], text = text, name
            self._spelled[attribute] = text
        return text

    def values(self, values: Iterable[AnyValue]) -> str:
        return ", ".join([self._values.get(value, "%<undefined>") for value in values])

    def types(self, values: Iterable[AnyValue]) -> str:
        return ", ".join([self.spell(value.type) for value in values])

    def attributes(self, op: Op, skip: Collection[str] = (), prefix: str = "") -> str:
        """The op's `{...}` after `prefix`, or nothing if it would be empty."""
        entries = [entry for entry in op.attributes.items() if entry[0] not in skip]
        return prefix + spell_entries(entries, self.spell) if entries else ""

    def declare(self, argument: AnyValue) -> str:
        """Names a block argument that its op prints ahead of the region."""
        if argument not in self._values:
            self._values[argument] = "%" + self._value_names.claim(argument.name)
        return self._values[argument]

    def typed(self, argument: AnyValue, attributes: str = "") -> str:
        location = f" {argument.loc}" if argument.loc else ""
        return f"{self.declare(argument)}: {self.spell(argument.type)}{attributes}{location}"

    def label(self, block: Block) -> str:
        return self._labels.get(block, "^<undefined>")

    def generic(self, op: Op) -> None:
        print_generic(op, self)

    def newline(self) -> None:
        self.write("\n" + self._indent)

    def region(self, region: Region, show_arguments: bool = False, omit: Op | None = None) -> None:
        """`{ ... }`, without the terminator `omit`, which the parser will put back."""
        labels = _Names("_")
        claimed: list[str] = []
        for block in region.blocks:
            self._labels[block] = "^" + labels.claim(block.label or "bb0")
            claimed += [self.declare(argument)[1:] for argument in block.arguments]
            claimed += self._name_results(block)
        self.write("{\n")
        outer, self._indent = self._indent, self._indent + "  "
        for index, block in enumerate(region.blocks):
            if index or (show_arguments and (block.arguments or block.first is None)):
                arguments = ", ".join(map(self.typed, block.arguments))
                self.write(f"{outer}{self.label(block)}{f'({arguments})' if arguments else ''}:\n")
            for op in block:
                if op is not omit:
                    self._op(op)
        self._indent = outer
        self.write(outer + "}")
        self._value_names.taken.difference_update(claimed)

    def _name_results(self, block: Block) -> list[str]:
        claimed = []
        for op in block:
            groups = []
            for wish, run in groupby(op.results, lambda value: value.name):
                claimed.append(self._value_names.claim(wish))
                groups.append(self._name_group(list(run), "%" + claimed[-1]))
            self._definitions[op] = f"{', '.join(groups)} = " if groups else ""
        return claimed

    def _name_group(self, values: Sequence[AnyValue], name: str) -> str:
        if len(values) == 1:
            self._values[values[0]] = name
            return name
        for index, value in enumerate(values):
            self._values[value] = f"{name}#{index}"
        return f"{name}:{len(values)}"

    def _op(self, op: Op) -> None:
        self.write(self._indent + self._definitions[op])
        if op.properties is None:
            op.print(self)
        else:
            self.generic(op)
        self.write(f" {op.loc}\n" if op.loc else "\n")


def _reachable(text: str, definitions: dict[str, str]) -> set[str]:
    """The aliases that a text needs, directly or through others."""
    used: set[str] = set()
    while text:
        found = (definitions.keys() & _ALIAS_USE.findall(text)) - used
        used |= found
        text = " ".join(definitions[name] for name in found)
    return used
