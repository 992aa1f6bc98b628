"""Rewrites PTX so that the `ptxas` of CUDA 12, in Triton before 3.9, cannot fold a dot away.

Where an integer instruction takes a float sum in the basic block of its `wgmma`, that `ptxas`
goes by the bits that the register had before the dot. So after a start at zero,

    xor.b32 %negated, %sum, -2147483648;

becomes a constant, and the dot is dropped. LLVM makes such instructions of a negation or a
`bitcast`. Here each takes the sum through an `xor` with a zero that `ptxas` cannot know.
"""

from __future__ import annotations

import re
from collections import defaultdict

from layoutc.analysis.slices import reachable

_REGISTER = re.compile(r"%\w+")
_FLOAT_DOT = re.compile(r"wgmma\.mma_async\S*k\d+\.f\S*\s+\{([^}]*)\}")
_COPY = re.compile(r"\bmov\.[bf]32\s+(%[rf]\d+),\s*(%[rf]\d+);")
"""Between LLVM's own registers. A name in inline assembly may stand for several."""
_ON_INTEGERS = re.compile(
    r"//.*|/\*[\s\S]*?\*/|"
    r"((?:@\s*!?\s*%?\w+\s+)?(?<![\w.:])(?!st|shfl)[\w.:]+\.[bsu](?:16|32|64)\s+"
    r"(?:\{[^}]*\}|[^,;\n]+),)([^;]+;)"
)
"""A comment, or else an instruction up to its result, and then its operands."""
_ZERO = "mov.u32 layoutc_0, %dynamic_smem_size; shr.s32 layoutc_0, layoutc_0, 31;"
"""The shift is signed, or `ptxas` would know all of its bits but one."""


def folds_dots(ptxas_version: str) -> bool:
    """12.8 and 12.9 do, and 13.4 does not. Those in between have not been tried."""
    return tuple(map(int, ptxas_version.split("."))) < (13, 4)


def hide_sums(ptx: str) -> str:
    copies = defaultdict(list)
    for copy, original in _COPY.findall(ptx):
        copies[original].append(copy)
    results = (name for names in _FLOAT_DOT.findall(ptx) for name in _REGISTER.findall(names))
    sums = set(reachable(results, lambda name: copies[name]))

    def with_hidden_operands(instruction: re.Match[str]) -> str:
        start, operands = instruction.groups("")
        hidden = {
            name: f"layoutc_{name[1:]}" for name in _REGISTER.findall(operands) if name in sums
        }
        if not hidden or _COPY.search(instruction[0]):
            return instruction[0]
        hiding = " ".join(f"xor.b32 {new}, {old}, layoutc_0;" for old, new in hidden.items())
        operands = _REGISTER.sub(lambda name: hidden.get(name[0], name[0]), operands)
        names = ", ".join(["layoutc_0", *hidden.values()])
        return f"{{ .reg .b32 {names}; {_ZERO} {hiding} {start}{operands} }}"

    return _ON_INTEGERS.sub(with_hidden_operands, ptx) if sums else ptx
