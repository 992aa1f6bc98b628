"""Joins and splits on other numbers of warps, judged by Triton's verifier and lowering."""

from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.rewrite.relayout import lay_out_anew, pins_layouts
from tests.cases.model import Case, Problem, assemble, blank, finish, normal, simulate, ttgir


@triton.jit
def shuffle_halves(x, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    places = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    left, right = tl.load(x + places).reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
    tl.store(out + places, tl.interleave(right, left))


def shuffled(rng, ROWS, COLUMNS):
    x = normal(rng, (ROWS, COLUMNS))
    expected = np.stack(np.split(x, 2, 1)[::-1], -1).reshape(x.shape)
    return Problem((1,), {"x": x, "out": blank(x.shape)}, {"out": expected})


@pytest.mark.parametrize("warps", [1, 16])
@pytest.mark.parametrize(("rows", "columns"), [(64, 64), (2, 4), (1, 512)])
def test_pairs_stay_in_one_thread(rows, columns, warps):
    case, version = (
        Case(shuffle_halves, shuffled, {"ROWS": rows, "COLUMNS": columns}),
        installed_version(),
    )
    module = layoutc.parse(ttgir(case, 90), version=str(version))
    assert pins_layouts(module.walk()) is None
    lay_out_anew(module.walk(), warps, version)
    text = str(module).replace('"ttg.num-warps" = 4', f'"ttg.num-warps" = {warps}')
    case = replace(case, num_warps=warps)
    assemble(case, 90, finished := finish(case, 90, text))
    simulate(finished, case.problem())
