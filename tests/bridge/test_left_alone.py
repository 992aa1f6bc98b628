"""A kernel that gains nothing is exactly Triton's, and is not compiled twice to find that out."""

import re
import subprocess
from dataclasses import dataclass

import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from benchmarks.overhead import kernels
from layoutc.bridge import compat, mending, rewriting
from layoutc.bridge.toolchain import Toolchain
from layoutc.bridge.usage import Usage
from layoutc.dialects import arith, scf, tt
from layoutc.heuristics import MOST_ADDED_SPILL_BYTES
from layoutc.ir import Builder
from layoutc.ir.attributes import UNIT, Integer
from layoutc.ir.types import I32
from layoutc.passmanager import Pass
from layoutc_passes.choose_loops import ChooseLoops
from layoutc_passes.warp_specialize import WarpSpecialize
from tests.bridge.kernels import HOPPER, compile_product

pytestmark = pytest.mark.usefixtures("empty_caches")
STAGES = "ttgir", "llir", "ptx", "cubin"


@triton.jit
def attend(q, k, out, N, ROWS: tl.constexpr, WS: tl.constexpr):
    first = tl.program_id(0) * ROWS
    query, total = q.load([first, 0]), tl.zeros((ROWS, 128), tl.float32)
    for n in tl.range(0, N, 64, warp_specialize=WS):
        key = k.load([n, 0])
        total = tl.dot(tl.exp2(tl.dot(query, key.T)).to(tl.float16), key, total)
    out.store([first, 0], total.to(tl.float16))


@triton.jit
def attend_and_normalize(q, k, out, N):
    first = tl.program_id(0) * 64
    query, total = q.load([first, 0]), tl.zeros((64, 128), tl.float32)
    norm = tl.zeros((64,), tl.float32)
    for n in range(0, N, 64):
        key = k.load([n, 0])
        weights = tl.exp2(tl.dot(query, key.T))
        norm += tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), key, total)
    out.store([first, 0], (total / norm[:, None]).to(tl.float16))


def compile_attend(rows, is_marked=False):
    """With 256 rows on 16 warps, it has no register to spare for a loader."""
    tile = f"tensordesc<fp16[{rows}, 128]>"
    signature = {"q": tile, "k": "tensordesc<fp16[64, 128]>", "out": tile, "N": "i32"}
    constants = {"ROWS": rows, "WS": is_marked}
    source = ASTSource(attend, signature | dict.fromkeys(constants, "constexpr"), constants)
    return triton.compile(source, HOPPER, {"num_warps": rows // 16, "num_stages": 2})


def code_of(kernel):
    return [kernel.asm[stage] for stage in STAGES]


def counting(monkeypatch, holder, name):
    calls, original = [], getattr(holder, name)
    monkeypatch.setattr(holder, name, lambda *given: calls.append(given) or original(*given))
    return calls


@dataclass(frozen=True)
class Renames(Pass, name="test-renames"):
    def run(self, module, remarks):
        (function,) = module.find(tt.Func)
        function.function_name += "_renamed"
        remarks.applied(function, "renamed it")


@pytest.fixture
def eager_model(monkeypatch):
    """A cost model that takes every loop, so that these tests do not follow its tuning."""

    def mark_all(_, module, remarks):
        for loop in module.find(scf.For):
            loop.attributes["tt.warp_specialize"] = UNIT

    monkeypatch.setattr(ChooseLoops, "run", mark_all)


@pytest.fixture
def untidy_planner(monkeypatch, eager_model):
    """It specializes nothing, but leaves the loops a dead constant and another depth."""

    def give_up(_, module, remarks, observe):
        for loop in module.find(scf.For):
            arith.constant(Builder.before(loop), 1234567)
            del loop.attributes["tt.warp_specialize"]
            loop.attributes["tt.num_stages"] = Integer(1, I32)
            remarks.applied(loop, "made a start")
            remarks.missed(loop, "gave up")

    monkeypatch.setattr(WarpSpecialize, "run_stages", give_up)


@pytest.mark.parametrize(
    ("name", "chip", "hook", "parses"),
    [
        ("add", 90, {"loops": "auto", "on_remark": print}, 0),
        ("column_sums", 90, {"loops": "auto"}, 0),
        ("row_sum", 100, {"loops": "auto", "on_remark": print}, 1),
        ("row_sum", 90, {"loops": "marked", "on_remark": print}, 0),
        ("gemm 16x32x32", 90, {"loops": "auto"}, 1),
    ],
)
def test_triton_takes_no_step_twice(monkeypatch, name, chip, hook, parses):
    source, target = kernels()[name], GPUTarget("cuda", chip, 32)
    steps = counting(
        monkeypatch, compat.loaded("triton._C.libtriton").passes.ttgpuir, "add_coalesce"
    )
    plain = triton.compile(source, target)
    copies = counting(monkeypatch, compat, "parse_module")
    readings = [counting(monkeypatch, module, "read_module") for module in (rewriting, mending)]
    with layoutc.jit_hook(**hook):
        ours = triton.compile(source, target)
    assert ours.hash != plain.hash and code_of(ours) == code_of(plain)
    assert (len(steps), copies, sum(map(len, readings))) == (2, [], parses)


def test_tritons_own_specializer_still_runs_after_a_look():
    plain = compile_product(100)
    with layoutc.jit_hook("optimize-scales"):
        assert compile_product(100).asm["ptx"] == plain.asm["ptx"]


@pytest.mark.usefixtures("untidy_planner")
@pytest.mark.parametrize("is_marked", [False, True])
def test_what_led_to_no_specialization_is_undone(is_marked):
    plain, remarks = compile_attend(64), []
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        ours = compile_attend(64, is_marked)
    assert ours.asm["ttgir"] == plain.asm["ttgir"]
    assert is_marked or code_of(ours) == code_of(plain)
    assert [remark.message for remark in remarks] == ["gave up"]


@pytest.mark.usefixtures("untidy_planner")
def test_another_pass_of_the_users_keeps_its_work():
    plain, remarks = compile_attend(64), []
    with layoutc.jit_hook("test-renames,warp-specialize", loops="auto", on_remark=remarks.append):
        ours = compile_attend(64)
    assert (ours.name, ours.metadata.shared) == ("attend_renamed", plain.metadata.shared)
    assert sorted(remark.message for remark in remarks) == ["gave up", "renamed it"]


@pytest.mark.usefixtures("eager_model")
def test_an_unmarked_kernel_that_would_spill_is_tritons():
    plain, remarks = compile_attend(256), []
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        assert code_of(compile_attend(256)) == code_of(plain)
    (remark,) = remarks
    assert re.search(r"test_left_alone.py:\d+.* would spill \d{3} bytes, against \d", str(remark))
    with layoutc.jit_hook(loops="auto"):
        assert "ttg.warp_specialize(" in compile_attend(256, is_marked=True).asm["ttgir"]


@pytest.mark.usefixtures("eager_model")
@pytest.mark.parametrize(
    ("usages", "is_kept"),
    [
        ([Usage(spill_bytes=MOST_ADDED_SPILL_BYTES)], True),
        ([Usage(spill_bytes=900 + MOST_ADDED_SPILL_BYTES), Usage(spill_bytes=900)], True),
        ([Usage(is_serialized=True), Usage()], False),
        ([Usage(is_serialized=True)] * 2, True),
    ],
)
def test_tritons_kernel_is_built_only_to_judge_a_doubtful_one(monkeypatch, usages, is_kept):
    left = list(usages)
    monkeypatch.setattr(Toolchain, "cubin_and_usage", lambda *_: (b"", left.pop(0)))
    with layoutc.jit_hook(loops="auto"):
        assert ("ttg.warp_specialize(" in compile_attend(64).asm["ttgir"]) == is_kept
    assert not left


@pytest.mark.usefixtures("eager_model")
@pytest.mark.parametrize(("spill", "is_kept"), [(144, True), (400, False)])
def test_a_near_miss_is_planned_again_with_exact_floats(monkeypatch, spill, is_kept):
    def compile_():
        signature = dict.fromkeys("q k".split(), "tensordesc<fp16[64, 128]>")
        source = ASTSource(attend_and_normalize, signature | {"out": signature["q"], "N": "i32"})
        ttgir = triton.compile(source, HOPPER, {"num_stages": 2}).asm["ttgir"]
        return re.sub(r'"[^"]*\.mlir"', "", ttgir)

    left, remarks = [Usage(spill_bytes=spill), Usage(), Usage()], []
    monkeypatch.setattr(Toolchain, "cubin_and_usage", lambda *_: (b"", left.pop(0)))
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        ours = compile_()
    assert ("keeps Triton's order of float" in remarks[-1].message, not left) == (is_kept, is_kept)
    left.append(Usage())
    with layoutc.jit_hook(loops="auto", exact_floats=True):
        assert (ours == compile_()) == is_kept


@pytest.mark.parametrize(("registers", "is_starved"), [(168, False), (96, True)])
def test_the_usage_is_the_cubins(registers, is_starved, tmp_path):
    ptx = re.sub(r"\.reqntid .*", rf".maxnreg {registers}", compile_attend(64).asm["ptx"])
    cubin, usage = Toolchain.create(90).cubin_and_usage(ptx, {})
    (tmp_path / "k.cubin").write_bytes(cubin)
    command = [knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "k.cubin"]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert f"REG:{usage.registers} STACK:{usage.spill_bytes} " in dump
    assert (usage.spill_bytes > 0, usage.is_serialized) == (is_starved, is_starved)
