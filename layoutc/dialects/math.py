"""MLIR's `math` dialect, as far as Triton uses it."""

from layoutc.dialects.arith import Binary, Elementwise, Unary, declare
from layoutc.ir import Like, operand, single_result

AbsI, Exp, Exp2 = (declare(Unary, f"math.{name}") for name in "absi exp exp2".split())
for _name in "absf ceil cos erf floor log log2 rsqrt sin sqrt tanh".split():
    declare(Unary, f"math.{_name}")
for _name in "copysign powf".split():
    declare(Binary, f"math.{_name}")


class Fma(Elementwise, name="math.fma"):
    syntax = "$a `,` $b `,` $c attr-dict `:` type($a)"
    a = operand()
    b = operand(Like("a"))
    c = operand(Like("a"))
    result = single_result(Like("a"))
