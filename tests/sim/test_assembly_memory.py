"""Inline assembly that loads, stores and synchronizes, as Triton's front end emits it."""

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.compat import installed_version
from tests.cases.model import Case, Problem, finish, ttgir


def run(kernel, grid, *arguments, **constants):
    problem = Problem((grid,), dict(zip(kernel.arg_names, arguments, strict=False)), {})
    case = Case(kernel, lambda rng, **_: problem, constants)
    text = finish(case, 90, ttgir(case, 90))
    layoutc.simulate(text, grid, *arguments, version=str(installed_version()))


def fault_of(*arguments, **constants):
    try:
        run(*arguments, **constants)
    except layoutc.SimulationError as error:
        return error.kind
    return None


@triton.jit
def on_rows(x, out, CODE: tl.constexpr):
    rows = tl.arange(0, 128) * 4
    tl.inline_asm_elementwise(CODE, "=r,l,l", [x + rows, out + rows], tl.int32, False, 1)


REVERSE = """{ .reg .b32 v<4>; .reg .b64 policy; .reg .pred p;
    createpolicy.fractional.L2::evict_last.b64 policy, 1.0;
    ld.global.nc.L2::cache_hint.v4.b32 {v0, v1, v2, v3}, [$1], policy;
    setp.gt.s32 p, v0, 0; @!p bra end; st.global.v4.b32 [$2], {v3, v2, v1, v0}; end: }"""


def test_vectors_are_loaded_and_stored_by_the_threads_that_get_there():
    x, out = np.random.default_rng(0).integers(-99, 99, (2, 128, 4), np.int32)
    expected = np.where(x[:, :1] > 0, x[:, ::-1], out)
    run(on_rows, 1, x, out, CODE=REVERSE)
    np.testing.assert_array_equal(out, expected)


def test_atomics_compute_in_their_type():
    x, out = np.random.default_rng(0).standard_normal((2, 128, 8)).astype(np.float16)
    expected = np.concatenate([out[:, :4] + x[:, :4], out[:, 4:]], 1)
    code = """{ .reg .b32 a, b; ld.v2.b32 {a, b}, [$1];
        red.global.add.noftz.v2.f16x2 [$2], {a, b}; }"""
    run(on_rows, 1, x.view(np.int32), out.view(np.int32), CODE=code)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("code", "programs", "kind"),
    [
        ("ld.global.b32 $0, [$1+16];", 1, "out-of-bounds"),
        ("{ .reg .b32 t; ld.global.v2.b32 {$0, t}, [$1+4]; }", 1, "out-of-bounds"),
        ("ld.global.b32 $0, [$1]; add.s32 $0, $0, 1; st.global.b32 [$1], $0;", 1, None),
        ("ld.global.b32 $0, [$1]; add.s32 $0, $0, 1; st.global.b32 [$1], $0;", 2, "race"),
        ("red.global.add.s32 [$1], 1;", 2, None),
    ],
)
def test_accesses_are_checked_like_any_other(code, programs, kind):
    assert fault_of(on_rows, programs, *np.zeros((2, 128, 4), np.int32), CODE=code) == kind


@triton.jit
def hand_over(data, flag, out, SIGNAL: tl.constexpr, WAIT: tl.constexpr):
    lanes = tl.arange(0, 128)
    if tl.program_id(0) == 1:
        tl.store(data + lanes, lanes)
        tl.inline_asm_elementwise(SIGNAL, "=r,l", [flag], tl.int32, False, 1)
    else:
        tl.inline_asm_elementwise(WAIT, "=r,l", [flag], tl.int32, False, 1)
        tl.store(out + lanes, tl.load(data + 127 - lanes))


def spin(load, after=""):
    return f"{{ .reg .pred p; again: {load}; setp.eq.s32 p, $0, 0; @p bra again; {after} }}"


RELEASE, RELAXED = (f"bar.sync 0; st.{order}.gpu.b32 [$1], 1;" for order in ("release", "relaxed"))
ACQUIRE, LOOK = (f"ld.{order}.global.b32 $0, [$1]" for order in ("acquire.gpu", "volatile"))
FENCED = "fence.acq_rel.gpu; bar.sync 0; red.relaxed.gpu.add.u32 [$1], 1;"


@pytest.mark.parametrize(
    ("signal", "wait", "kind"),
    [
        (RELEASE, spin(ACQUIRE), None),
        (RELEASE, spin("atom.acquire.sys.cas.b32 $0, [$1], 1, 1"), None),
        (FENCED, spin(LOOK, "membar.gl;"), None),
        (RELAXED, spin(ACQUIRE), "race"),
        (RELEASE, spin(LOOK), "race"),
        (FENCED.replace("acq_rel.gpu", "acq_rel.cta"), spin(ACQUIRE), "race"),
        ("nanosleep.u32 1;", spin(ACQUIRE), "deadlock"),
    ],
)
def test_a_hand_over_needs_a_release_and_an_acquire(signal, wait, kind):
    data, flag, out = np.zeros((3, 128), np.int32)
    assert fault_of(hand_over, 2, data, flag, out, SIGNAL=signal, WAIT=wait) == kind
    assert kind or out.tolist() == list(reversed(range(128)))


@triton.jit
def sleep(out):
    start = tl.extra.cuda.globaltimer()
    while tl.extra.cuda.globaltimer() - start < 1_000_000:
        pass
    tl.store(out, tl.extra.cuda.globaltimer() - start)


def test_a_wait_for_the_clock_is_no_deadlock():
    out = np.zeros(1, np.int64)
    run(sleep, 1, out)
    assert out[0] >= 1_000_000
