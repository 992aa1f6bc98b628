"""Gluon's inline assembly, from Triton 3.9 on."""

from __future__ import annotations

from layoutc.ir import Op, operand_list, result_list, string


class InlineAsm(Op, name="ttg.inline_asm"):
    """Runs once in each thread, with an operand for each register of each tensor.

    Even if marked pure, it depends on the layouts and the warps, so no pass may move or copy it.
    """

    syntax = "$text attr-dict $sources `:` functional-type"
    text = string("asm_string")
    constraints = string("constraints", "")
    sources = operand_list()
    outputs = result_list()
