"""Triton on the virtual GPU. What needs torch is in test_virtual_torch.py."""

import contextvars
from collections import namedtuple

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.runtime.errors import OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc
from layoutc.bridge.virtual import launches
from layoutc.bridge.virtual.autotuner_compat import spread
from layoutc.errors import Location
from tests.bridge.kernels import product
from tests.bridge.virtual_kernels import Buffer, average_bytes, count_up, double, lose_update, zeros

Scaled = namedtuple("Scaled", "x factor")


@pytest.fixture
def gpu():
    with layoutc.virtual_gpu() as gpu:
        yield gpu


def test_each_chip_has_its_own_binaries_and_leaving_restores_triton():
    before = dict(vars(triton.runtime.driver)), triton.testing.do_bench
    for target, capability in ("sm_90", 90), ("sm_100", 100), ("sm_90", 90):
        out = zeros(64)
        with layoutc.virtual_gpu(target):
            kernel = count_up[(2,)](out)
        assert kernel.metadata.target.arch == capability and kernel.n_regs > 0
        assert out.base.tolist() == list(range(1, 65))
    assert (vars(triton.runtime.driver), triton.testing.do_bench) == before
    assert not count_up.device_caches


@pytest.mark.parametrize("earlier", [2, 3])
def test_a_finding_says_if_results_were_missing_before_it(earlier):
    with layoutc.virtual_gpu(max_programs=2, raise_races=False) as gpu:
        count_up[(earlier,)](zeros(96))
        lose_update[(4,)](zeros(1))
    hedged = {"left programs out" in finding.text for finding in gpu.report().findings}
    assert hedged == {earlier > 2}


def test_a_line_break_in_a_path_starts_no_line_of_a_finding():
    place = Location("a\nb.py", 1, 1)
    with layoutc.virtual_gpu() as gpu:
        launches._Watch("kernel").note(layoutc.SimulationError("late", place, "race", (place,)))
    (finding,) = gpu.report().findings
    assert finding.places == ("a b.py:1",) and finding.text.startswith("a b.py:1:1: ")


def test_a_cooperative_grid_must_fit_on_the_chip():
    """Each of an H100's 132 multiprocessors holds 64 warps."""
    options = {"num_warps": 32, "launch_cooperative_grid": True}
    with layoutc.virtual_gpu(max_programs=1):
        count_up[(264,)](zeros(265 * 32), **options)
        with pytest.raises(RuntimeError, match="too many blocks in cooperative launch"):
            count_up[(265,)](zeros(265 * 32), **options)


def test_the_innermost_block_decides_and_the_outer_hears_of_it(gpu):
    with layoutc.virtual_gpu("sm_100"):
        kernel = count_up[(1,)](zeros(32))
    assert triton.runtime.driver.active.get_current_target().arch == 90
    assert gpu.report().kernels["count_up"].launches == 1
    with pytest.raises(RuntimeError, match="compiled for sm_100"):
        kernel[1, 1, 1](zeros(32), 32)


def test_dropped_arguments_and_nested_tuples_reach_their_parameters(gpu):
    @triton.jit
    def combine(absent, one, parts, out):
        at = tl.arange(0, 8)
        first, second = parts[0], parts[1][1]
        tl.store(out + at * one, tl.load(first.x + at) * first.factor + second * parts[1][0])

    x, out = np.arange(8, dtype=np.float32), zeros(8)
    combine[(1,)](None, 1, (Scaled(Buffer(x), 0.5), (1, 7)), out)
    assert out.base.tolist() == (x / 2 + 7).tolist()


def test_a_view_may_reach_its_whole_allocation_and_no_further(gpu):
    whole, out = np.arange(8, dtype=np.float32), zeros(64)
    double[(1,)](Buffer(whole[5:]), out, 6, -1)
    assert out.base[:6].tolist() == [10, 8, 6, 4, 2, 0]
    with pytest.raises(layoutc.SimulationError) as caught:
        double[(1,)](Buffer(whole[5:]), out, 7, -1)
    assert caught.value.kind == "out-of-bounds"
    assert "2 * tl.load(x + at * stride" in str(caught.value) and ".ttgir" not in str(caught.value)
    assert [(each.kind, each.kernel) for each in gpu.report().findings] == [
        ("out-of-bounds", "double")
    ]


def test_a_host_descriptor_pads_and_clips(gpu):
    @triton.jit
    def move(source, target):
        target.store([0, 0], source.load([0, 0]) + 1)

    x, out = np.full((8, 32), 2, np.float32), np.zeros((8, 32), np.float32)
    source = TensorDescriptor(Buffer(x), [3, 32], [32, 1], [8, 32])
    move[(1,)](source, TensorDescriptor(Buffer(out), [5, 32], [32, 1], [8, 32]))
    assert out[:, 0].tolist() == [3, 3, 3, 1, 1, 0, 0, 0]


def test_the_hook_specializes_for_it_and_scratch_needs_an_allocator(gpu):
    a, b = np.random.default_rng(0).integers(0, 3, (2, 128, 128)).astype(np.float16)
    out, asked = zeros(128 * 128), []

    def launch():
        return product[(1,)](Buffer(a), Buffer(b), out, 128, num_warps=8)

    def launch_with_allocator():
        triton.set_allocator(lambda size, *rest: asked.append(size))
        return launch()

    with layoutc.jit_hook(loops="forced"):
        with pytest.raises(RuntimeError, match="no allocator was set"):
            contextvars.Context().run(launch)
        kernel = contextvars.Context().run(launch_with_allocator)
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"] and asked[0] >= 256
    assert np.array_equal(out.base.reshape(128, 128), a @ b.T)


@gluon.jit
def through_shared_memory(out, SIZE: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    shared: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0])
    at = gl.arange(0, 128, layout)
    buffer = gl.allocate_shared_memory(gl.int32, [SIZE // 128, 128], shared).index(1)
    buffer.store(at)
    gl.store(out + at, buffer.load(layout))


def test_gluon_runs_and_too_much_shared_memory_is_tritons_own_error(gpu):
    out = zeros(128)
    through_shared_memory[(1,)](out, 256)
    assert out.base.tolist() == list(range(128))
    for _ in range(2):
        with pytest.raises(OutOfResources, match="shared memory"):
            through_shared_memory[(1,)](out, 1 << 16)


def test_a_warmed_up_kernel_can_be_launched_and_has_nothing_to_unload():
    out = zeros(32)
    with layoutc.virtual_gpu() as gpu:
        kernel = count_up.warmup(out, grid=(1,))
        assert not gpu.report().kernels
        kernel[1, 1, 1](out, 32)
        with pytest.raises(RuntimeError, match="invalid argument"):
            kernel[1, 1 << 16, 1](out, 32)
    assert out.base[-1] == 32 and kernel.module is None


@pytest.mark.parametrize(("most", "tried"), [(2, [0, 4]), (3, [0, 4, 2]), (None, [0, 4, 2, 1, 3])])
def test_an_autotuner_runs_some_configs_once_and_keeps_nothing(most, tried):
    ran = []
    configs = [
        triton.Config({"BLOCK": 32}, pre_hook=lambda _, n=n: ran.append(n)) for n in range(5)
    ]
    tuned = triton.autotune(configs, key=[], cache_results=True)(count_up)
    with layoutc.virtual_gpu(max_configs=most) as gpu:
        tuned[(1,)](zeros(32))
        tuned[(1,)](zeros(32))
    assert ran == [*tried, 0, 0]
    assert gpu.report().total("configs_left_out") == 5 - len(tried)
    assert tuned.cache == {} and tuned.cache_results


def test_a_config_that_does_not_fit_makes_room_for_another():
    configs = [triton.Config({"SIZE": size}) for size in (1 << 16, 256)]
    tuned = triton.autotune(configs, key=[])(through_shared_memory)
    with layoutc.virtual_gpu(max_configs=1):
        tuned[(1,)](zeros(128))
    assert tuned.best_config.kwargs == {"SIZE": 256}


@pytest.mark.parametrize("count", range(12))
def test_spreading_gives_each_position_once(count):
    assert sorted(spread(count)) == list(range(count))


def test_do_bench_runs_once(gpu):
    calls = []
    assert len(triton.testing.do_bench(lambda: calls.append(0), quantiles=[0.5, 0.2])) == 2
    assert calls == [0]


def test_a_bound_on_the_programs_says_what_it_left_out():
    out = zeros(32 * 10)
    with layoutc.virtual_gpu(max_programs=3) as gpu:
        count_up[(10,)](out)
    assert np.count_nonzero(out.base) == 32 * 3
    assert "left out of 'count_up': 7 of 10 programs" in str(gpu.report())


def test_a_race_raises_or_else_is_counted_once_for_each_launch():
    with layoutc.virtual_gpu(), pytest.raises(layoutc.SimulationError) as caught:
        lose_update[(4,)](zeros(1))
    assert caught.value.kind == "race"
    assert [place.text.split()[0] for place in caught.value.places] == ["seen", "tl.store(out,"]
    with layoutc.virtual_gpu(raise_races=False) as gpu:
        lose_update[(4,)](zeros(1))
        lose_update[(9,)](zeros(1))
    assert set(gpu.report().findings.values()) == {2} and gpu.report().total("programs") == 13


def test_an_op_that_cannot_run_is_named_and_is_no_finding(gpu):
    with pytest.raises(layoutc.SimulationError, match="vavrg4") as caught:
        average_bytes[(1,)](zeros(1))
    assert caught.value.kind == "unsupported" and not gpu.report().findings
    assert "1 launch could NOT be checked" in str(gpu.report())


def test_a_crash_of_the_simulator_is_not_blamed_on_the_kernel(gpu, monkeypatch):
    monkeypatch.delenv("LAYOUTC_TRACEBACK", raising=False)
    monkeypatch.setattr(launches.Simulation, "run", lambda *_: {}["key"])
    with pytest.raises(layoutc.SimulationError, match="layoutc's own: KeyError") as caught:
        count_up[(1,)](zeros(32))
    assert caught.value.kind == "unsupported"


@pytest.mark.parametrize(
    "options", [{"target": "sm_80"}, {"max_programs": 0}, {"max_configs": 1.5}, {"seed": "a"}]
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(layoutc.UsageError):
        layoutc.virtual_gpu(**options)
