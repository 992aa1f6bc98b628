"""How inline assembly gets its operands, what it refuses, and Blackwell's instructions."""

import json

import ml_dtypes
import numpy as np
import pytest

import layoutc

TYPES = {"int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64", "float16": "f16"}
TYPES |= {
    "float32": "f32",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
}
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [%d], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>"
)
RANGE = np.arange(256, dtype=np.int32)
E2M1 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


def run(code, inputs, dtypes, layout="", size=None, grid=1):
    """Loads `%in0`, ..., and stores the results of `code`, in which `<0>`, ... are their types."""
    outputs = [np.zeros(size or len(inputs[0]), dtype) for dtype in dtypes]
    parameters, loads, stores = [], [], []
    for number, array in enumerate([*inputs, *outputs]):
        element, count = TYPES[array.dtype.name], len(array)
        tensor = f"tensor<{count}x@{f', {layout}' * bool(layout)}>"
        pointers, indices = tensor.replace("@", f"!tt.ptr<{element}>"), tensor.replace("@", "i32")
        code = code.replace(f"<{number}>", tensor.replace("@", element))
        parameters.append(f"%a{number}: !tt.ptr<{element}>")
        loads.append(f"""
          %r{number} = tt.make_range {{end = {count} : i32, start = 0 : i32}} : {indices}
          %s{number} = tt.splat %a{number} : !tt.ptr<{element}> -> {pointers}
          %p{number} = tt.addptr %s{number}, %r{number} : {pointers}, {indices}""")
        if number < len(inputs):
            loads.append(f"%in{number} = tt.load %p{number} : {pointers}")
        else:
            stores.append(f"tt.store %p{number}, %out#{number - len(inputs)} : {pointers}")
    *before, last = code.split("\n")
    body = "\n".join([*loads, *before, f"%out:{len(outputs)} = {last}", *stores])
    text = f"tt.func public @f({', '.join(parameters)}) {{{body}\ntt.return\n}}"
    layoutc.simulate(text, grid, *inputs, *outputs)
    return outputs if len(outputs) > 1 else outputs[0]


def listed(pattern, numbers):
    return ", ".join(pattern % number for number in numbers)


def assembly(text, constraints, inputs, *dtypes, pack=1, **options):
    read, written = range(len(inputs)), range(len(inputs), len(inputs) + len(dtypes))
    attributes = f'constraints = "{constraints}", packed_element = {pack} : i32, pure = true'
    code = f"tt.elementwise_inline_asm {json.dumps(text)} {{{attributes}}} {listed('%%in%d', read)}"
    code += f" : {listed('<%d>', read)} -> {listed('<%d>', written)}"
    return run(code, inputs, dtypes, **options)


def test_narrow_elements_share_registers_and_wide_ones_do_not():
    text = """{ .reg .b8 t<4>; /* one register in, */ mov.b32 {t0, t1, t2, t3}, ${6};
        cvt.s32.s8 $0, t0; cvt.s32.s8 $1, t1; cvt.s32.s8 $2, t2; cvt.s32.s8 $3, t3; // four out,
        prmt.b32 $4, $6, 0, 0x4140; prmt.b32 $5, $6, 0, 0x4342; } // and two"""
    x = RANGE.astype(np.int8)
    signed, unsigned = assembly(text, "=r,=r,=r,=r,=r,=r,r", [x], np.int32, np.int16, pack=4)
    np.testing.assert_array_equal(signed, x)
    np.testing.assert_array_equal(unsigned, RANGE)


WITH_COPIES = """#ttg.linear<{register = [[0], [128]], lane = [[1], [2], [4], [8], [16]],
    warp = [[32], [64]], block = []}>""".replace("\n", "")


@pytest.mark.parametrize(
    ("layout", "partner"), [("", 1), (BLOCKED % 2, 1), (BLOCKED % 1, 128), (WITH_COPIES, 128)]
)
def test_a_pack_is_of_one_threads_registers(layout, partner):
    text = "mov.b32 $0, $3; mov.b32 $1, $2;"
    swapped = assembly(text, "=r,=r,r,r", [RANGE], np.int32, pack=2, layout=layout)
    np.testing.assert_array_equal(swapped, RANGE ^ partner)


def test_a_pack_may_be_larger_than_what_a_thread_holds():
    x = RANGE[:32].astype(np.int8)
    inverted = assembly("not.b32 $0, $1;", "=r,r", [x], np.int8, pack=4, layout=BLOCKED % 1)
    np.testing.assert_array_equal(inverted, ~x)


def test_a_tied_input_is_the_outputs_first_value():
    result = assembly(
        "mad.lo.s32 $0, $0, 3, $2;", "=&r, 0, r, ~{memory}", [RANGE, -RANGE], np.int32
    )
    np.testing.assert_array_equal(result, 2 * RANGE)
    np.testing.assert_array_equal(assembly("", "=r,0", [RANGE], np.int32), RANGE)


def test_an_inner_block_has_its_own_registers_and_labels():
    inner = "{ .reg .b32 t; bra end; trap; end: mov.b32 t, 100; }"
    text = f"{{ .reg.b32 t; mov.b32 t, $1; {inner} {inner} add.s32 $0, t, 1; }}"
    np.testing.assert_array_equal(assembly(text, "=r,r", [RANGE], np.int32), RANGE + 1)


def test_it_runs_in_a_reduction():
    code = """"tt.reduce"(%in0) <{axis = 0 : i32}> ({ ^bb0(%x: f32, %y: f32): """
    code += """%z = tt.elementwise_inline_asm "max.xorsign.abs.f32 $0, $1, $2;" """
    code += """{constraints = "=r,r,r", packed_element = 1 : i32, pure = true} %x, %y : f32, f32 -> f32"""
    code = f"%m = {code}\ntt.reduce.return %z : f32 }}) : (<0>) -> f32\ntt.splat %m : f32 -> <1>"
    x = np.random.default_rng(0).standard_normal(256).astype(np.float32)
    assert run(code, [x], [np.float32])[0] == abs(x).max() * np.sign(x).prod()


@pytest.mark.parametrize(
    ("name", "expected", "per_program"),
    [
        ("tid.x", RANGE // 2, 0),
        ("warpid", RANGE // 64, 0),
        ("ntid.x", 128, 0),
        ("nctaid.y", 3, 0),
        ("ctaid.y", 0, 1),
        ("smid", 0, 1),
    ],
)
def test_special_registers(name, expected, per_program):
    """Of three programs, each traps unless it gets what it should."""
    text = f"""{{ .reg .pred p; .reg .b32 got; mov.u32 got, %{name}; setp.ne.u32 p, got, $1; @p trap;
        mov.b32 $0, 1; }}"""
    code = f"""%y = tt.get_program_id y : i32
      %ys = tt.splat %y : i32 -> <0>
      %step = arith.muli %ys, %in1 : <0>
      %wanted = arith.addi %in0, %step : <0>
      tt.elementwise_inline_asm {json.dumps(text)} {{constraints = "=r,r"}} %wanted : <0> -> <2>"""
    inputs = [np.int32(np.full(256, each)) for each in (expected, per_program)]
    assert run(code, inputs, [np.int32], BLOCKED % 2, grid=(1, 3)).all()


@pytest.mark.parametrize(
    ("text", "constraints", "kind", "message"),
    [
        ("ld.shared.b32 $0, [$1];", "=r,r", "unsupported", "instruction 'ld.shared.b32'"),
        ("tex.2d.v4.s32.f32 $0, [t, {$1, $1}];", "=r,r", "unsupported", "instruction 'tex.2d"),
        ("add.cc.u32 $0, $1, $1;", "=r,r", "unsupported", "instruction 'add.cc.u32'"),
        ("add.u32 $0, $1;", "=r,r", "unsupported", "'add.u32' with 2 operand"),
        ("mov.u32 $0, %pm0;", "=r,r", "unsupported", "special register %pm0"),
        ("mov.u32 $0, table;", "=r,r", "unsupported", "the name 'table'"),
        ("mov.u32 $0, 1 +;", "=r,r", "unsupported", "inline assembly '1 \\+'"),
        ("mov.u32 1, $1;", "=r,r", "unsupported", "a result that is no register"),
        ("v_rcp_f32 $0, $1", "=v,v", "unsupported", "inline assembly 'v_rcp_f32"),
        (".shared .b8 s[4];", "=r,r", "unsupported", "'.shared'"),
        ("bra away;", "=r,r", "unsupported", "a branch to 'away'"),
        ("mov.u32 $0, %laneid;", "=r,r", "unsupported", "elements with no layout"),
        ("mov.u32 $0, $2;", "=r,r", "invalid", r"no operand \$2"),
        ("mov.u32 $0, $1;", "=r,r,r", "invalid", "must name 1 output"),
        ("{ .reg .pred p; setp.eq.s32 p, $1, 77; @p trap; }", "=r,r", "assertion", "traps"),
    ],
)
def test_what_cannot_run_is_named(text, constraints, kind, message):
    with pytest.raises(layoutc.SimulationError, match=message) as caught:
        assembly(text, constraints, [RANGE], np.int32)
    assert caught.value.kind == kind


def test_threads_that_share_an_element_must_agree_on_it():
    with pytest.raises(layoutc.SimulationError, match="differs between threads that share it"):
        assembly("mov.u32 $0, %tid.x;", "=r,r", [RANGE[:32]], np.int32, layout=BLOCKED % 1)


def test_gluons_assembly_gets_all_of_a_threads_registers():
    text = "add.s32 $0, $3, $4; sub.s32 $1, $4, $5; mov.b32 $2, $5;"
    attributes = '{constraints = "=r,=r,=r,r,r,r", pure = true}'
    code = f"""%c = arith.constant 7 : i32
      ttg.inline_asm "nanosleep.u32 1;" {{constraints = "", pure = false}} : () -> ()
      %v:2 = ttg.inline_asm "{text}" {attributes} %in0, %c : (<0>, i32) -> (<1>, i32)
      %w = tt.splat %v#1 : i32 -> <1>
      arith.muli %v#0, %w : <1>"""
    even, odd = RANGE.reshape(-1, 2).T
    expected = 7 * np.stack([even + odd, odd - 7], 1).ravel()
    np.testing.assert_array_equal(run(code, [RANGE], [np.int32], BLOCKED % 2), expected)


SMALL = {"e2m1": "float4_e2m1fn", "e2m3": "float6_e2m3fn", "e3m2": "float6_e3m2fn"}


@pytest.mark.parametrize("name", SMALL)
def test_floats_of_4_and_6_bits_round_as_ml_dtypes_has_them(name):
    dtype, width = np.dtype(getattr(ml_dtypes, SMALL[name])), 4 if name == "e2m1" else 8
    low = np.arange(-2048, 2048, dtype=np.float32) / 64
    high = np.roll(low, 1000)
    text = f"""{{ .reg .b{2 * width} pair; cvt.rn.satfinite.{name}x2.f32 pair, $2, $3;
        cvt.u32.u{2 * width} $0, pair; cvt.rn.f16x2.{name}x2 $1, pair; }}"""
    codes, halves = assembly(text, "=r,=r,f,f", [high, low], np.int32, np.int32)
    expected = np.stack([low, high], 1).astype(dtype)
    np.testing.assert_array_equal(codes, expected.view(np.uint8) @ [1, 1 << width])
    np.testing.assert_array_equal(halves.view(np.float16), expected.astype(np.float16).ravel())


def test_scales_are_powers_of_two_rounded_up_or_down():
    x = np.float32([0, 2.0**-127, 1.5 * 2.0**-127, 1, 1.001, 3e38, np.inf, np.nan])
    text = "cvt.rp.satfinite.ue8m0x2.f32 $0, 0.0, $3; cvt.rz.ue8m0x2.f32 $1, $3, 1.0;"
    text += "cvt.rn.bf16x2.ue8m0x2 $2, $0;"
    up, down, back = assembly(text, "=h,=h,=r,r", [x], np.int16, np.int16, ml_dtypes.bfloat16)
    assert up.tolist() == [0, 0, 1, 127, 128, 254, 254, 255]
    assert down.view(np.uint16).tolist() == [
        e << 8 | 127 for e in (0, 0, 0, 127, 127, 254, 255, 255)
    ]
    np.testing.assert_array_equal(back.astype(float), [*2.0 ** (up[:-1] - 127.0), np.nan])


def test_stochastic_rounding_has_no_bias():
    random = np.arange(1 << 16, dtype=np.int32) * np.int32(0x10001)
    x = np.full(1 << 16, 1 + 2**-12, np.float32)
    pairs = assembly("cvt.rs.f16x2.f32 $0, $1, -3.0, $2;", "=r,r,r", [x, random], np.int32)
    assert pairs.view(np.float16).reshape(-1, 2).astype(float).mean(0).tolist() == [-3, 1 + 2**-12]
    text = "cvt.rs.satfinite.e2m1x4.f32 $0, {2.25, -5.5, 100.0, 0.125}, $1;"
    fours = assembly(text, "=h,r", [random], np.int16)
    assert [E2M1[fours >> 4 * n & 15].mean() for n in range(4)] == [0.125, 6, -5.5, 2.25]


def test_blackwells_float_arithmetic():
    a, b, c = np.random.default_rng(0).standard_normal((3, 256)).astype(np.float32)
    pairs = [x.view(np.int64) for x in (a, b, c)]
    fused = assembly("fma.rn.f32x2 $0, $1, $2, $3;", "=l,l,l,l", pairs, np.int64)
    np.testing.assert_array_equal(fused.view(np.float32), np.float32(a.astype(float) * b + c))
    largest = assembly("max.abs.f32 $0, $1, $2, $3;", "=f,f,f,f", [a, b, c], np.float32)
    np.testing.assert_array_equal(largest, np.abs([a, b, c]).max(0))
    half = a.astype(np.float16)
    mixed = assembly("sub.f32.f16 $0, $1, $2;", "=f,h,f", [half, b], np.float32)
    np.testing.assert_array_equal(mixed, half - b)


def test_packed_arithmetic_rounds_once_to_its_results_type():
    a, b, c = np.random.default_rng(0).standard_normal((3, 256)).astype(np.float32)
    half = a.astype(np.float16)
    code = "ttng.packed_arith fma %in0, %in1, %in2 : (<0>, <1>, <2>) -> <3>"
    expected = np.float32(half.astype(float) * b + c)
    np.testing.assert_array_equal(run(code, [half, b, c], [np.float32]), expected)
    code = "ttng.packed_arith %s %%in0, %%in1 : (<0>, <1>) -> <2>"
    np.testing.assert_array_equal(run(code % "max", [half, -half], [np.float16]), abs(half))
    cut = run(code % "mul", [a, np.ones_like(a)], [ml_dtypes.bfloat16])
    np.testing.assert_array_equal(cut.view(np.uint16), a.view(np.uint32) >> 16)
    codes, fp8 = np.arange(128, dtype=np.int8), b.astype(ml_dtypes.float8_e4m3fn)
    total = run(code % "add", [codes, fp8], [fp8.dtype], size=256)
    unpacked = E2M1[np.stack([codes & 15, codes >> 4], 1)].ravel()
    np.testing.assert_array_equal(total, (unpacked + fp8.astype(np.float32)).astype(fp8.dtype))


GATHER = "%g = tt.gather %in0[%in1] {axis = 0 : i32} : (<0>, <1>) -> <2>\n"
INSIDE = "%n = arith.constant dense<256> : <1>\n%inside = arith.cmpi ult, %in1, %n : <1>\n"


@pytest.mark.parametrize("shift", [-1, 3])
def test_a_gathers_index_out_of_range_is_a_fault_only_if_its_element_is_stored(shift):
    inputs, first = [RANGE * 2, RANGE + shift], -1 if shift < 0 else 256
    with pytest.raises(layoutc.SimulationError, match=f"index {first} is out of range") as caught:
        run(GATHER + "arith.addi %g, %in0 : <2>", inputs, [np.int32])
    assert caught.value.kind == "out-of-bounds"
    mask, pointers = "tensor<256xi1>", "tensor<256x!tt.ptr<i32>>"
    code = GATHER + INSIDE + f"tt.store %p1, %g, %inside : {pointers}\n"
    chosen = run(code + f"arith.select %inside, %g, %n : {mask}, <2>", inputs, [np.int32])
    expected = [2 * n if 0 <= n < 256 else 256 for n in range(shift, 256 + shift)]
    np.testing.assert_array_equal(chosen, expected)
