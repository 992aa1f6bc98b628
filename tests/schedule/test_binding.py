"""What bind-args folds, against NumPy's arithmetic on integers of the same width."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.dialects import arith, tt


def truncated(a, b):
    return (a - np.fmod(a, b)) // b


SIGNED = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "divsi": truncated,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: a // b + (a % b != 0),
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
}
UNSIGNED = {
    "divui": np.floor_divide,
    "remui": np.remainder,
    "ceildivui": SIGNED["ceildivsi"],
    "minui": np.minimum,
    "maxui": np.maximum,
    "shrui": np.right_shift,
}
ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
SIGNED |= {"cmpi eq,": np.equal, "cmpi ne,": np.not_equal}
SIGNED |= {f"cmpi s{name},": order for name, order in ORDERS.items()}
UNSIGNED |= {f"cmpi u{name},": order for name, order in ORDERS.items()}
widths = st.sampled_from([8, 16, 32, 64])


def integers(bits):
    least, most = -(1 << bits - 1), (1 << bits - 1) - 1
    return st.integers(-9, 9) | st.sampled_from([least, most]) | st.integers(least, most)


def folded(operation, bits, result_bits, a, b=0):
    text = f"""tt.func public @kernel(%a: i{bits}, %b: i{bits}) -> i{result_bits} {{
      %result = arith.{operation}
      tt.return %result : i{result_bits}
    }}"""
    module = layoutc.parse(layoutc.optimize(text, f"bind-args{{a={a} b={b}}}", on_remark=id))
    return arith.known_integer(module.find(tt.Return)[0].operands[0])


@settings(max_examples=500)
@given(st.sampled_from([*SIGNED, *UNSIGNED]), widths, st.data())
def test_an_op_folds_to_numpys_result_unless_it_is_undefined(name, bits, data):
    a, b = data.draw(integers(bits)), data.draw(integers(bits))
    divides = "div" in name or "rem" in name
    assume(not (divides and (a, b) == (-(1 << bits - 1), -1)))
    result_bits = 1 if "cmpi" in name else bits
    got = folded(f"{name} %a, %b : i{bits}", bits, result_bits, a, b)
    if (divides and b == 0) or (name.startswith("sh") and b not in range(bits)):
        assert got is None
        return
    operands = np.array([[a], [b]], f"int{bits}").view(f"{'u' * (name in UNSIGNED)}int{bits}")
    assert got == (SIGNED | UNSIGNED)[name](*operands).astype(f"int{bits}")[0]


@given(widths, widths, st.booleans(), st.data())
def test_a_cast_folds_to_numpys_result(bits, result_bits, is_signed, data):
    assume(bits != result_bits)
    a = data.draw(integers(bits))
    name = "trunci" if result_bits < bits else "extsi" if is_signed else "extui"
    source = np.array([a], f"int{bits}").view(f"{'u' * (not is_signed)}int{bits}")
    got = folded(f"{name} %a : i{bits} to i{result_bits}", bits, result_bits, a)
    assert got == source.astype(f"int{result_bits}")[0]


def test_true_is_minus_one_when_signed():
    assert folded("extsi %a : i1 to i32", 1, 32, "true") == -1
    assert folded("extui %a : i1 to i32", 1, 32, "true") == 1
    assert folded("cmpi slt, %a, %b : i1", 1, 1, "true", "false") == 1
