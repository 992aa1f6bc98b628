"""An interpreter of the PTX in inline assembly. It runs all threads at once, on NumPy arrays."""

from layoutc.sim.ptx import bits, comparisons, conversions, floats, integers, warps
from layoutc.sim.ptx.program import Program, compile_program, reaches_machine
from layoutc.sim.ptx.table import evaluate

_REGISTERED_ON_IMPORT = bits, comparisons, conversions, floats, integers, warps

__all__ = ["Program", "compile_program", "evaluate", "reaches_machine"]
