"""The probes without a GPU: exact ones against what an H200 gave, and the rest against Python."""

import math
from pathlib import Path

import numpy as np
import pytest

from tests.sim.probes.instructions import INSTRUCTIONS
from tests.sim.probes.model import digest, inputs_of, numbers_in, simulated
from tests.sim.probes.ops import LIBDEVICE, OPS

RECORD = Path(__file__).parents[1] / "data" / "numbers_on_hopper.txt"
"""A checksum of each exact probe's 2048 results, as tests/gpu/test_numbers.py prints them."""


@pytest.mark.parametrize("probes", [INSTRUCTIONS, OPS, LIBDEVICE], ids=["ptx", "ops", "libdevice"])
def test_exact_results_are_the_chips(probes):
    recorded = set(RECORD.read_text().splitlines())
    probes = [probe for probe in probes if probe.is_exact]
    lines = [
        f"{digest(probe, bits)} {probe.name}"
        for first in range(0, len(probes), 32)
        for probe, bits in zip(probes[first:], simulated(probes[first : first + 32]), strict=False)
    ]
    assert len(lines) > 100
    assert [line for line in lines if line not in recorded] == []


APPROXIMATED = {
    "ex2": lambda x: 2**x,
    "lg2": math.log2,
    "rcp": lambda x: 1 / x,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "sin": math.sin,
    "cos": math.cos,
    "tanh": math.tanh,
    "div": lambda x, y: x / y,
}


@pytest.mark.parametrize("probe", [p for p in INSTRUCTIONS if not p.is_exact], ids=lambda p: p.name)
def test_an_approximation_is_the_function_rounded_once(probe):
    kind = probe.kinds[0]
    operands = [numbers_in(bits, kind) for bits in inputs_of([probe])[0, : len(probe.kinds) - 1]]
    tame = np.all([(x > 2**-6) & (x < 8) for x in operands], 0)
    expected = np.vectorize(APPROXIMATED[probe.name.split(".")[0]])(*(x[tame] for x in operands))
    bits = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}[kind.removesuffix("x2")]
    assert tame.sum() > 20
    got = numbers_in(simulated([probe])[0], kind)[tame]
    np.testing.assert_allclose(got, expected, 2.0 ** -min(bits + 1, 51))


ON_THE_CHIP = {
    "j0": {0.5: 0.9384698072408127, 2.5: -0.048383776468197984, 127.5: 0.03516434225651847},
    "j1": {0.5: 0.2422684576748739, -2.5: -0.49709410246427405, 127.5: 0.06142888079914178},
    "y0": {0.5: -0.4445187335067065, 2.5: 0.4980703596152319, 127.5: 0.06129051229826339},
    "y1": {0.5: -1.471472392670243, 2.5: 0.1459181379667858, 127.5: -0.03492426136704875},
    "cyl_bessel_i0": {0.5: 1.0634833707413236, 127.5: 8.339286193889033e53},
    "cyl_bessel_i1": {2.5: 2.5167162452886984, 127.5: 8.306518477886441e53},
    "erfinv": {0.5: 0.47693627620446977, 1: math.inf, 2.5: math.nan},
    "erfcinv": {0.5: 0.47693627620446977, 0: math.inf},
    "erfcx": {0.5: 0.6156903441929259, 127.5: 0.004424880252105483},
    "normcdfinv": {0.5: 0, 0: -math.inf},
    "tgamma": {0.5: 1.772453850905516, 127.5: 2.6706735750751215e212, 300: math.inf},
    "rcbrt": {2.5: 0.7368062997280773},
    "sinpi": {127.5: -1, 300: 0},
    "cospi": {127.5: 0, 300: 1},
}


def test_the_other_functions_of_libdevice_take_any_number_and_give_the_chips_values():
    probes = [p for p in LIBDEVICE if not p.is_exact]
    probes = [p for p in probes if p.kinds[0] == "f64" or p.name.startswith("__nv_fast")]
    results = dict(zip(probes, simulated(probes), strict=True))
    for name, known in ON_THE_CHIP.items():
        (probe,) = (p for p in probes if p.name == f"__nv_{name}")
        x, y = (numbers_in(bits, "f64")[0] for bits in (inputs_of([probe])[0, 0], results[probe]))
        got = [y[x == argument][0] for argument in known]
        np.testing.assert_allclose(got, list(known.values()), 1e-14, 5e-12, err_msg=name)
