"""`jit_hook()` on a real Hopper GPU."""

import re

import pytest
import triton

import layoutc
from examples.kernels.matmuls import matmul
from tests.cases import CASES, HOPPER, packed, wide_results
from tools.sim_judge.trial import generate, options_for, solved

pytestmark = pytest.mark.gpu
BEYOND_TRITON = {4, 37}
"""Seeds of kernels that fail without layoutc too: one is too large, and 3.6 cannot flatten the other."""


def is_specialized(launch):
    return "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]


@pytest.mark.parametrize("name", ["matmul_f16", "matmul_8_warps", "matmul_f8", "matmul_m64"])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1024, 1024, 1024), (200, 328, 208), (1, 8, 16), (300, 264, 0), (128, 256, 64)],
)
def test_matmul_is_right_on_any_shape(launcher, name, m, n, k):
    problem = CASES[name].problem(m=m, n=n, k=k)
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(loops="forced"):
        problem.check(launch())
    assert is_specialized(launch)


def test_a_tile_stored_from_its_registers_is_right(launcher):
    case = wide_results.CASES["plain"]
    launch = launcher(case, problem := case.problem())
    with layoutc.jit_hook(loops="forced"):
        problem.check(launch())
    assert is_specialized(launch) and "convert_layout" not in launch.compiled.asm["ttgir"]


@pytest.mark.parametrize("name", packed.CASES)
def test_packed_weights_give_plain_tritons_bits(launcher, name):
    case = packed.CASES[name]
    launch = launcher(case, problem := case.problem())
    plain = launch(WS=False)
    with layoutc.jit_hook(loops="forced"):
        problem.check(ours := launch())
    assert is_specialized(launch)
    assert ours["c"].tobytes() == plain["c"].tobytes()


@pytest.mark.parametrize("name", HOPPER)
def test_every_kernel_is_right(launcher, name):
    problem = CASES[name].problem()
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(loops="forced"):
        first = launch()
        problem.check(first)
        for _ in range(100):
            results = launch()
            if any(results[key].tobytes() != first[key].tobytes() for key in first):
                assert "atomic" in name
                problem.check(results)
    assert is_specialized(launch)


@pytest.mark.parametrize(
    "name", ["matmul_f16", "gated", "dequantize", "attention", "attention_dk_dv"]
)
@pytest.mark.parametrize(
    "options", ["multiprocessors=1 num-stages=4", "multiprocessors=3 consumers=2"]
)
def test_programs_that_do_several_tiles(launcher, name, options):
    problem = CASES[name].problem()
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(f"warp-specialize{{{options}}}", loops="forced"):
        problem.check(launch())
    assert is_specialized(launch)


@pytest.mark.parametrize("seed", sorted(set(range(40)) - BEYOND_TRITON))
def test_random_kernels(launcher, seed, tmp_path):
    case = generate(seed, 90, tmp_path)
    problem, remarks = solved(case), []
    pipeline = f"warp-specialize{{{options_for(seed)}}}"
    with layoutc.jit_hook(pipeline, loops="forced", on_remark=remarks.append):
        launch = launcher(case, problem)
        problem.check(launch())
    assert is_specialized(launch), remarks


def test_autotuning_compiles_every_configuration_through_the_hook(launcher):
    case, remarks = CASES["pointer_matmul"], []
    launch = launcher(case, case.problem(k=1024))
    tiles = [{"BM": 128, "BN": 128, "BK": 64}, {"BM": 128, "BN": 128, "BK": 32}]
    tuned = triton.autotune([triton.Config(tile) for tile in tiles], key=[])(case.kernel)
    with layoutc.jit_hook(loops="forced", on_remark=remarks.append):
        tuned[launch.problem.grid](*launch.arguments(), WS=True)
    launch.problem.check(launch.results())
    assert sum("specialized the loop" in remark.message for remark in remarks) == len(tiles)


def test_torch_compile_follows_the_hook_on_and_off(tmp_path, monkeypatch):
    import torch
    from triton.tools.tensor_descriptor import TensorDescriptor

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    a, b = (torch.randn(rows, 512, device="cuda", dtype=torch.float16) for rows in (256, 512))

    def layer(a, b):
        c = torch.empty(256, 512, device="cuda", dtype=torch.float16)
        blocks = (a, [128, 64]), (b, [256, 64]), (c, [128, 256])
        descriptors = [TensorDescriptor.from_tensor(*block) for block in blocks]
        matmul[2, 2](*descriptors, 512, 128, 256, 64, False, num_warps=8, num_stages=4)
        return c.relu()

    def compile_and_check():
        torch._dynamo.reset()
        result = torch.compile(layer, fullgraph=True)(a, b)
        torch.testing.assert_close(result, (a @ b.T).relu(), rtol=2e-3, atol=2e-2)

    remarks = []
    with torch._inductor.config.patch(compile_threads=1):
        compile_and_check()
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        compile_and_check()
    assert any("specialized the loop" in remark.message for remark in remarks)


def test_a_launched_kernel_follows_the_hook_on_and_off(launcher):
    case = CASES["matmul_8_warps"]
    launch = launcher(case, case.problem())

    def ring_depths():
        launch.problem.check(launch())
        return is_specialized(launch) and int(
            re.search(r"memdesc<(\d)x256x64", launch.compiled.asm["ttgir"])[1]
        )

    assert not ring_depths()
    with layoutc.jit_hook():
        assert ring_depths() == 3
        with layoutc.jit_hook("warp-specialize{num-stages=4}"):
            assert ring_depths() == 4
        assert ring_depths() == 3
    assert not ring_depths()
