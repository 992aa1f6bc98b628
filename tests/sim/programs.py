"""Runs a kernel as the installed Triton finishes it."""

from functools import cache

import numpy as np

import layoutc
from layoutc.bridge.compat import installed_version
from tools.case import Case, Problem, ttir

VERSION = str(installed_version())


@cache
def _finished(kernel, types, warps, constants):
    stand_ins = [np.zeros(1, each) if isinstance(each, np.dtype) else 2 for each in types]
    problem = Problem((1,), dict(zip(kernel.arg_names, stand_ins, strict=False)), {})
    case = Case(kernel, lambda rng, **_: problem, dict(constants), num_warps=warps)
    toolchain = case.toolchain(90)
    return toolchain.stock(toolchain.parse(ttir(case, 90)), {}).str()


def finished(kernel, *arguments, warps=4, **constants):
    types = tuple(getattr(argument, "dtype", None) for argument in arguments)
    return _finished(kernel, types, warps, tuple(constants.items()))


def fault_in(text, grid, *arguments, seed=0):
    try:
        layoutc.simulate(text, grid, *arguments, seed=seed, version=VERSION)
    except layoutc.SimulationError as error:
        return error
    return None


def fault_of(kernel, grid, *arguments, seed=0, **options):
    return fault_in(finished(kernel, *arguments, **options), grid, *arguments, seed=seed)
