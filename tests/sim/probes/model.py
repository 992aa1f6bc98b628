"""A probe is one op on 2048 special and random operands. The same IR runs on a GPU and here."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import ml_dtypes
import numpy as np

import layoutc

SIZE = 2048
FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "tf32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
LANDMARKS = [0.5, 1.5, 2.5, 127.5, 128, 255.5, 300, 448, 464, 465, 57344, 61440, 65504, 65520]
LANDMARKS += [126.5, 140, 149.5, *(2.0**n for n in (15, 16, 31, 32, 63, 64, 127, -14, -24, -25))]


class Probe(NamedTuple):
    name: str
    code: str
    """One op on `%a`, `%b`, ..., with `{0}` for its result's type and `{1}`... for its operands'."""
    kinds: tuple[str, ...]
    """PTX's names for those types. `n` is a small number."""
    in_registers: bool = False
    """Whether the IR has only integers, of the types' widths."""
    steps: float = 0
    """By how many of the result's last places it may differ from the chip's."""
    error: float = 0
    """Or by how much."""
    domain: tuple[float, float] | None = None
    """Holds the magnitudes of all float operands, where the chip's error has a bound only there."""

    where: Callable | None = None
    """Tells from the operands, as numbers, which elements have a result that can be relied on."""

    @property
    def is_exact(self):
        return not self.steps and not self.error


def expand(pattern):
    """Each choice of the words in `<a,b>`, as a shell expands braces."""
    parts = [
        part.split(",") if i % 2 else [part] for i, part in enumerate(re.split("[<>]", pattern))
    ]
    return [re.sub(r"\.+", ".", "".join(choice)) for choice in product(*parts)]


def width_of(kind):
    element, _, count = kind.partition("x")
    known = {"pred": 1, "n": 32, "e4m3": 8, "e5m2": 8}
    return (known.get(element) or int(re.sub(r"\D", "", element))) * int(count or 1)


def _floats(dtype, random, domain):
    facts, size = ml_dtypes.finfo(dtype), np.dtype(dtype).itemsize
    tiny, least = float(facts.smallest_normal), float(facts.smallest_subnormal)
    edges = [0.0, 1, np.inf, np.nan, least, tiny - least, tiny, float(facts.max)]
    bits = random.randint(0, 256, SIZE * size, np.uint8).view(dtype).astype(np.float64)
    sorts = [
        bits,
        random.choice(edges + LANDMARKS, SIZE),
        np.ldexp(random.randint(0, 1 << 13, SIZE), random.randint(-16, 2, SIZE)),  # Many ties.
        np.ldexp(random.random_sample(SIZE), random.randint(-3, 5, SIZE)),
        np.ldexp(random.random_sample(SIZE), random.randint(-3, 5, SIZE)) * tiny,
    ]
    values = np.choose(random.choice(5, SIZE, p=[0.25, 0.2, 0.2, 0.3, 0.05]), sorts)
    if domain:
        inside = (domain[0] <= abs(values)) & (abs(values) <= domain[1])
        values, edges = np.where(inside, values, 0.75), [1] * 8
    signs = random.choice([-1, 1], SIZE)
    corners = np.array(edges + [-edge for edge in edges], np.float64)
    return [each.astype(dtype).view(f"u{size}") for each in (corners, np.copysign(values, signs))]


def _integers(width, random):
    top = 1 << width - 1
    edges = [0, 1, 2, 3, 7, 31, 32, 33, 64, 255, 256, -1, -2, top - 1, top, top + 1]
    bits = random.randint(0, 256, SIZE * 8, np.uint8).view(np.uint64)
    shortened = bits.view(np.int64) >> random.randint(64 - width, 64, SIZE)
    sorts = [bits, shortened.view(np.uint64), bits % np.uint64(70)]
    corners = np.array([edge % (2 * top) for edge in edges], np.uint64)
    return corners, np.choose(random.randint(0, 3, SIZE), sorts) & np.uint64(2 * top - 1)


@cache
def operand(kind, place, domain=None):
    """The first 256 elements of two neighbouring operands are all pairs of 16 special values."""
    element, _, count = kind.partition("x")
    if count:
        low, high = (operand(element, place + 4 * half, domain) for half in (0, 1))
        return low | high << np.uint64(width_of(element))
    random = np.random.RandomState(
        zlib.crc32(f"{kind} {place}".encode())
    )  # Its numbers are frozen.
    if kind == "n":
        return random.randint(0, 16, SIZE).astype(np.uint64)
    with np.errstate(all="ignore"):
        if kind in FLOATS:
            corners, values = _floats(FLOATS[kind], random, domain)
        else:
            corners, values = _integers(width_of(kind), random)
    if place % 4 < 2:
        values[:256] = np.tile(corners, 16) if place % 2 else corners.repeat(16)
    return values.astype(np.uint64)


def inputs_of(probes):
    inputs = np.zeros((len(probes), 4, SIZE), np.uint64)
    for rows, probe in zip(inputs, probes, strict=True):
        for place, kind in enumerate(probe.kinds[1:]):
            rows[place] = operand(kind, place, probe.domain)
    return inputs.view(np.int64)


def _tensor(element):
    return f"tensor<128x{element}>"


def _lines(probe, number):
    """Each value's name ends in the probe's number."""
    integers = [_tensor(f"i{width_of(kind)}") for kind in probe.kinds]
    names = {"e4m3": "f8E4M3FN", "e5m2": "f8E5M2"}
    types = [
        _tensor(names.get(kind, kind)) if kind in FLOATS and not probe.in_registers else integer
        for kind, integer in zip(probe.kinds, integers, strict=True)
    ]
    long, pointers = _tensor("i64"), _tensor("!tt.ptr<i64>")

    def pointer(name, base, row):
        yield f"%{name}_row = arith.constant dense<{row * SIZE}> : {_tensor('i32')}"
        yield f"%{name}_at = tt.addptr %{base}, %{name}_row : {pointers}, {_tensor('i32')}"

    for place, (integer, type_) in enumerate(zip(integers[1:], types[1:], strict=True)):
        name = f"{'abcd'[place]}{number}"
        yield from pointer(name, "from", 4 * number + place)
        yield f"%{name}_long = tt.load %{name}_at : {pointers}"
        cut = "bitcast" if integer == long else "trunci"
        yield f"%{name}_bits = arith.{cut} %{name}_long : {long} to {integer}"
        yield f"%{name} = tt.bitcast %{name}_bits : {integer} -> {type_}"
    code = re.sub(r"\{(\d)\}", lambda match: types[int(match[1])], probe.code)
    name = f"r{number}"
    yield f"%{name} = " + re.sub(r"%[abcd]\b", rf"\g<0>{number}", code)
    yield f"%{name}_bits = tt.bitcast %{name} : {types[0]} -> {integers[0]}"
    extend = "bitcast" if integers[0] == long else "extui"
    yield f"%{name}_long = arith.{extend} %{name}_bits : {integers[0]} to {long}"
    yield from pointer(name, "to", number)
    yield f"tt.store %{name}_at, %{name}_long : {pointers}"


def kernel_of(probes):
    """Each of its 16 programs takes 128 elements, one to a thread."""
    indices, pointers = _tensor("i32"), _tensor("!tt.ptr<i64>")
    body = "\n".join(line for number, probe in enumerate(probes) for line in _lines(probe, number))
    return f"""module {{
    tt.func public @probe(%in: !tt.ptr<i64>, %out: !tt.ptr<i64>) {{
      %program = tt.get_program_id x : i32
      %size = arith.constant 128 : i32
      %first = arith.muli %program, %size : i32
      %firsts = tt.splat %first : i32 -> {indices}
      %range = tt.make_range {{end = 128 : i32, start = 0 : i32}} : {indices}
      %indices = arith.addi %firsts, %range : {indices}
      %ins = tt.splat %in : !tt.ptr<i64> -> {pointers}
      %outs = tt.splat %out : !tt.ptr<i64> -> {pointers}
      %from = tt.addptr %ins, %indices : {pointers}, {indices}
      %to = tt.addptr %outs, %indices : {pointers}, {indices}
      {body}
      tt.return
    }}
    }}"""


def simulated(probes):
    """By one program, on tiles that hold all the elements, laid out as the chip's are."""
    layout = "sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]"
    text = kernel_of(probes).replace("end = 128", f"end = {SIZE}")
    text = re.sub(r"tensor<128x(!tt.ptr<i64>|\w+)>", rf"tensor<{SIZE}x\1, #each>", text)
    outputs = np.zeros((len(probes), SIZE), np.int64)
    layoutc.simulate(f"#each = #ttg.blocked<{{{layout}}}>\n{text}", 1, inputs_of(probes), outputs)
    return outputs


def numbers_in(bits, kind):
    """Floats as f64, with a row for each half of a pair."""
    element, _, count = kind.partition("x")
    width = width_of(element)
    halves = [bits.view(np.uint64) >> np.uint64(width * half) for half in range(int(count or 1))]
    with np.errstate(invalid="ignore"):
        return np.stack(halves).astype(f"u{width // 8}").view(FLOATS[element]).astype(np.float64)


def _relied_on(probe):
    if probe.where is None:
        return True
    operands = [
        numbers_in(bits, kind)[0] if kind in FLOATS else bits.view(np.uint64)
        for bits, kind in zip(inputs_of([probe])[0], probe.kinds[1:], strict=False)
    ]
    with np.errstate(all="ignore"):
        return probe.where(*operands)


def comparable(probe, bits):
    """PTX leaves open which NaN most instructions give, so all count as one. `cvt`'s are kept."""
    kind = probe.kinds[0]
    # LLVM does not cut a byte down to size if only an undefined operation could overflow it.
    bits = np.where(_relied_on(probe), bits & 255 if kind == "s8" else bits, 0)
    if kind.partition("x")[0] not in FLOATS or (probe.name.startswith("cvt") and "x2" in kind):
        return bits[None]
    numbers = numbers_in(bits, kind)
    return np.where(np.isnan(numbers), -1, numbers.view(np.int64))


def digest(probe, bits):
    return f"{zlib.crc32(comparable(probe, bits).astype('<i8').tobytes()):08x}"


def differences(probe, ours, chips):
    """The elements at which the simulator is further from the chip than the probe allows."""
    differs = comparable(probe, ours) != comparable(probe, chips)
    if not probe.is_exact:
        facts = ml_dtypes.finfo(FLOATS[probe.kinds[0].partition("x")[0]])
        a, b = numbers_in(ours, probe.kinds[0]), numbers_in(chips, probe.kinds[0])
        step = np.maximum(abs(a) * float(facts.eps), float(facts.smallest_subnormal))
        with np.errstate(invalid="ignore"):
            differs &= ~(np.isfinite(a) & (abs(a - b) <= probe.steps * step + probe.error))
    return np.flatnonzero(differs.any(0))
