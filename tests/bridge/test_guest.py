"""The hook never leaves its user worse off than Triton alone."""

import functools
import inspect
import re
from dataclasses import dataclass

import pytest
import triton
from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import scf
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import Pass
from tests.bridge.kernels import HOPPER, ahead_of_time, compile_product, depth, jit
from tests.cases import CASES

pytestmark = pytest.mark.usefixtures("named_chip", "empty_caches")
STAGES = "ttir", "ttgir", "llir", "ptx", "cubin"
BOTH_WAYS = pytest.mark.parametrize("compile", [jit, ahead_of_time])


@dataclass(frozen=True)
class Signs(Pass, name="test-signs"):
    def run(self, module, remarks):
        for op in module.find(scf.For):
            op.parent.attributes["test.signed"] = UNIT


class Tool:
    """Another tool's hook. It calls the one that it found, and then `change(backend, stages)`."""

    def __init__(self, change, passes_on_keys=False):
        self.found, self.change = knobs.runtime.add_stages_inspection_hook, change
        self.passes_on_keys = passes_on_keys
        knobs.runtime.add_stages_inspection_hook = self

    def __call__(self, *arguments):
        if not arguments:
            key = "tool" + (self.found()[0] if self.passes_on_keys else "")
            return key, str(hash(key))
        if self.found:
            self.found(*arguments)
        return self.change(*arguments[:2])


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", None)
    return Tool


def watching(calls, names):
    def change(backend, stages):
        def watched(name, stage, source, metadata):
            calls.append(name)
            return stage(source, metadata)

        stages.update({name: functools.partial(watched, name, stages[name]) for name in names})

    return change


@pytest.mark.parametrize(
    ("chip", "options"),
    [(120, {}), (100, {"num_ctas": 2}), (90, {"num_warps": 2}), (90, {"num_warps": 32})],
)
def test_what_is_not_served_is_exactly_tritons(chip, options):
    remarks, plain = [], compile_product(chip, **options)
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        hooked = compile_product(chip, **options)
    assert hooked.asm["ptx"] == plain.asm["ptx"]
    assert [(r.kind, r.message.partition(":")[0]) for r in remarks] == [
        ("missed", "left the kernel to Triton")
    ]


def test_on_another_chip_a_users_pass_runs_and_then_tritons_specializer():
    with layoutc.jit_hook("test-signs,warp-specialize"):
        ttgir = compile_product(120).asm["ttgir"]
    assert "test.signed" in ttgir and "ttg.warp_specialize(" in ttgir


def test_a_cooperative_grid_gets_no_warps_unasked():
    source = CASES["matmul_f16"].source()
    source.constants[source.fn.arg_names.index("WS"),] = False
    options = {"num_warps": 8, "launch_cooperative_grid": True}
    with layoutc.jit_hook(loops="auto"):
        assert triton.compile(source, HOPPER, options).metadata.num_warps == 8


def test_an_overridden_arch_sets_the_ir_and_not_the_ptx(monkeypatch):
    monkeypatch.setenv("TRITON_OVERRIDE_ARCH", "sm100")
    remarks = []
    with layoutc.jit_hook(on_remark=remarks.append):
        kernel = compile_product(103)
    assert any("specialized the loop" in remark.message for remark in remarks)
    assert '"cuda:100"' in kernel.asm["ttgir"]
    assert re.search(r"\.target (\S+)", kernel.asm["ptx"])[1] == "sm_103a"


@BOTH_WAYS
def test_an_earlier_hook_sees_each_of_its_stages_once(tool, compile):
    calls, names = [], [name for name in STAGES if name != "ttgir"]
    tool(watching(calls, names))
    with layoutc.jit_hook():
        assert (depth(compile()), calls) == (3, names)


@BOTH_WAYS
@pytest.mark.parametrize("passes_on_keys", [False, True])
def test_a_later_hook_wraps_our_stages_and_keeps_its_own_keys(tool, compile, passes_on_keys):
    calls = []
    with layoutc.jit_hook():
        later = tool(watching(calls, STAGES), passes_on_keys)
        assert (depth(compile()), depth(compile()), tuple(calls)) == (3, 3, STAGES)
    assert knobs.runtime.add_stages_inspection_hook is later
    assert depth(compile()) == 0


@BOTH_WAYS
def test_a_later_hook_that_does_not_call_ours_has_triton_to_itself(tool, compile):
    with layoutc.jit_hook():
        later = tool(watching([], STAGES))
        ours, later.found = later.found, None
        assert depth(compile()) == 0
        knobs.runtime.add_stages_inspection_hook = ours
        assert depth(compile()) == 3


def test_a_kernel_left_to_an_earlier_hook_is_not_cached_as_ours(tool):
    tool(watching([], ["ttgir"]))
    with layoutc.jit_hook(), pytest.warns(layoutc.DeclinedWarning, match="an earlier hook"):
        assert depth(jit()) == 0
    knobs.runtime.add_stages_inspection_hook = None
    with layoutc.jit_hook():
        assert depth(jit()) == 3


def test_what_another_hook_changes_reaches_the_cubin(tool):
    def rename(backend, stages):
        make = stages["ptx"]
        stages["ptx"] = lambda *given: make(*given).replace("square", "renamed_by_tool")

    tool(rename)
    with layoutc.jit_hook():
        kernel = jit()
    assert depth(kernel) == 3 and b"renamed_by_tool" in kernel.asm["cubin"]


def test_another_hook_can_still_read_tritons_pipeline(tool):
    sources = []
    tool(lambda backend, _: sources.append(inspect.getsource(backend.make_ttgir)))
    with layoutc.jit_hook():
        jit()
    assert sources == [inspect.getsource(CUDABackend.make_ttgir)]


@BOTH_WAYS
def test_a_wrapped_make_ttgir_runs_and_leaves_nothing_cached_as_ours(monkeypatch, compile):
    calls, stock = [], CUDABackend.make_ttgir

    @functools.wraps(stock)
    def wrapper(*arguments):
        calls.append(1)
        return stock(*arguments)

    with layoutc.jit_hook():
        with monkeypatch.context() as patch:
            patch.setattr(CUDABackend, "make_ttgir", staticmethod(wrapper))
            with pytest.warns(layoutc.DeclinedWarning, match="replaced Triton's make_ttgir"):
                assert (depth(compile()), calls) == (0, [1])
        assert depth(compile()) == 3


@pytest.mark.parametrize("broken", ["parse", "_run", "assemble"])
def test_with_the_bridge_broken_the_kernel_is_tritons(monkeypatch, broken):
    plain = compile_product(100)
    monkeypatch.setattr(Toolchain, broken, lambda *_: 1 / 0)
    with layoutc.jit_hook(), pytest.warns(layoutc.DeclinedWarning, match="ZeroDivisionError"):
        assert compile_product(100).asm["ptx"] == plain.asm["ptx"]


def test_a_kernel_too_large_either_way_keeps_the_specializers_reason():
    remarks = []
    with layoutc.jit_hook("warp-specialize{shared-bytes=1000}", on_remark=remarks.append):
        kernel = compile_product(90, num_stages=8)
    assert kernel.metadata.shared > 232_448
    assert [r.pass_name for r in remarks if r.kind == "declined"] == ["warp-specialize"]


def test_a_result_that_does_not_fit_is_undone_with_its_remarks():
    remarks, pipeline = [], "warp-specialize{num-stages=9 shared-bytes=999999}"
    with layoutc.jit_hook(pipeline, on_remark=remarks.append):
        assert compile_product(90).metadata.shared <= 232_448
    assert "applied" not in [remark.kind for remark in remarks]
    assert "compiled without layoutc: it would need" in remarks[-1].message


def test_an_exception_from_on_remark_is_the_callers_and_caches_nothing():
    with layoutc.jit_hook(on_remark=lambda _: {}["mine"]), pytest.raises(KeyError, match="mine"):
        jit()
    with layoutc.jit_hook():
        assert depth(jit()) == 3


def test_a_later_hook_may_pass_the_stages_on_by_name(tool):
    with layoutc.jit_hook("warp-specialize{num-stages=4}", loops="forced"):
        ours = knobs.runtime.add_stages_inspection_hook
        names = "self", "stages", "options", "language", "capability"
        knobs.runtime.add_stages_inspection_hook = lambda *given: ours(
            **dict(zip(names, given, strict=False))
        )
        assert depth(jit()) == 4
