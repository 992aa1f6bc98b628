"""A kernel is compiled with the passes that its cache keys name."""

import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime import jit as triton_jit
from triton.runtime.cache import FileCacheManager
from triton.runtime.jit import MockTensor

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.bridge.kernels import ahead_of_time, depth, jit, square
from tests.cli.commands import ROOT

pytestmark = pytest.mark.usefixtures("named_chip", "empty_caches")


def after_the_key_in_memory(patch, action):
    patch.setattr(knobs.runtime, "jit_cache_hook", lambda **_: action())


def after_the_key_on_disk(patch, action):
    class Disk(FileCacheManager):
        def get_group(self, filename):
            action()
            return super().get_group(filename)

    patch.setattr(knobs.cache, "manager_class", Disk)


def depths(compile):
    """Without and with the hook: from memory if the JIT has one there, and then from the disk."""
    found = []
    for _ in "memory", "disk":
        found.append(depth(compile()))
        with layoutc.jit_hook():
            found.append(depth(compile()))
        square.device_caches.clear()
    return found


@pytest.mark.parametrize("starts_on", [False, True])
@pytest.mark.parametrize(
    ("compile", "pause"),
    [
        (jit, after_the_key_in_memory),
        (jit, after_the_key_on_disk),
        (ahead_of_time, after_the_key_on_disk),
    ],
)
def test_a_hook_switched_by_another_thread_waits_for_the_next_compilation(
    monkeypatch, compile, pause, starts_on
):
    has_key, is_switched, hook = Event(), Event(), layoutc.jit_hook()
    if not starts_on:
        hook.remove()

    def wait():
        has_key.set()
        is_switched.wait(60)

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        pause(patch, wait)
        kernel = pool.submit(compile)
        assert has_key.wait(60)
        hook.remove() if starts_on else hook.__enter__()
        is_switched.set()
    hook.remove()
    assert depth(kernel.result()) == (3 if starts_on else 0)
    assert depths(compile) == [0, 3, 0, 3]


@pytest.mark.parametrize("runs_under", ["", "warp-specialize{num-stages=5}"])
def test_an_asynchronous_compilation_keeps_the_hook_that_it_was_asked_under(runs_under):
    may_run = Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(may_run.wait, 60)
        with triton.AsyncCompileMode(pool):
            futures = [jit()]
            with layoutc.jit_hook():
                futures.append(jit())
            hook = runs_under and layoutc.jit_hook(runs_under)
            may_run.set()
    if hook:
        hook.remove()
    assert [depth(future.result()) for future in futures] == [0, 3]
    assert depths(jit) == [0, 3, 0, 3]


def recorded(monkeypatch):
    """What `preload` takes."""
    data = []

    def record(compile, **_):
        data.append(compile["specialization_data"])
        return True

    with monkeypatch.context() as patch:
        patch.setattr(knobs.runtime, "jit_cache_hook", record)
        jit()
    return data[0]


def test_preload_compiles_what_its_data_was_recorded_under(monkeypatch):
    plain = recorded(monkeypatch)
    with layoutc.jit_hook():
        hooked = recorded(monkeypatch)
        assert depth(square.preload(plain)) == 0
    preloaded = square.preload(hooked)
    with layoutc.jit_hook():
        assert jit() is preloaded
    assert depths(jit) == [0, 3, 0, 3]


FIRST_HOOK_OF_A_PROCESS = """
import sys, triton, layoutc
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from tests.bridge.kernels import DRIVER, depth, jit, square

triton.runtime.driver.set_active(DRIVER)
early, may_run = square.preload(sys.argv[1]), Event()
with ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
    pool.submit(may_run.wait, 60)
    future = jit()
    layoutc.jit_hook()
    may_run.set()
late = square.preload(sys.argv[1])
print(depth(early), depth(future.result()), depth(late), jit() is late)
"""


def test_what_began_before_the_first_hook_of_a_process_stays_tritons(monkeypatch):
    with layoutc.jit_hook():
        command = [sys.executable, "-c", FIRST_HOOK_OF_A_PROCESS, recorded(monkeypatch)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "0 0 3 True\n", result.stderr


def test_a_launch_and_triton_compile_find_each_others_kernel_on_disk():
    with layoutc.jit_hook():
        launched = jit()
        again = triton.compile(launched.src, options={"num_warps": 4, "debug": False})
    assert again.hash == launched.hash


def test_tritons_own_way_to_add_to_its_keys_is_used_where_it_has_one():
    originals = CUDABackend.hash, triton_jit.compute_cache_key
    with layoutc.jit_hook():
        first = knobs.runtime.add_stages_inspection_hook()
        is_untouched = (CUDABackend.hash, triton_jit.compute_cache_key) == originals
        with layoutc.jit_hook(loops="auto"):
            second = knobs.runtime.add_stages_inspection_hook()
    assert is_untouched == (installed_version() >= (3, 7))
    assert all(ours and ours != other for ours, other in zip(first, second, strict=True))


def test_an_autotuners_timings_on_disk_are_kept_apart():
    tuner = triton.autotune([triton.Config({}), triton.Config({}, 8)], key=["K"])(square)
    tuner.configs_timings = dict.fromkeys(tuner.configs, 1.0)

    def is_on_disk():
        return tuner.check_disk_cache((256,), tuner.configs, lambda: None)

    with layoutc.jit_hook():
        assert [is_on_disk(), is_on_disk()] == [False, True]
    assert not is_on_disk()


def test_what_an_autotuner_chose_under_the_hook_holds_there_alone():
    times = [2.0, 1.0, 1.0, 2.0]
    configs = [triton.Config({}, num_stages=stages) for stages in (2, 3)]
    tuner = triton.autotune(configs, ["K"], do_bench=lambda *_, **__: [times.pop(0)] * 3)(square)

    def stages():
        pointers = MockTensor(tl.float16), MockTensor(tl.float32)
        return tuner.run(*pointers, 256, False, False, grid=(1,), warmup=True).metadata.num_stages

    for _ in range(2):
        with layoutc.jit_hook():
            assert stages() == 3
        assert stages() == 2


@pytest.mark.parametrize(("skip", "stages_under_the_hook"), [(None, 3), ("square", 2)])
def test_an_autotuner_that_has_chosen_chooses_afresh_under_the_hook(skip, stages_under_the_hook):
    times = [1.0, 2.0, 2.0, 1.0]
    configs = [triton.Config({}, num_stages=stages) for stages in (2, 3)]
    settings = {"do_bench": lambda *_, **__: [times.pop(0)] * 3, "cache_results": True}

    def stages(tuner):
        pointers = MockTensor(tl.float16), MockTensor(tl.float32)
        return tuner.run(*pointers, 256, False, False, grid=(1,), warmup=True).metadata.num_stages

    for _ in "timed", "from the disk":
        tuner = triton.autotune(configs, ["K"], **settings)(square)
        assert stages(tuner) == 2
        with layoutc.jit_hook(skip=skip):
            assert stages(tuner) == stages_under_the_hook
            assert (
                stages(triton.autotune(configs, ["K"], **settings)(square)) == stages_under_the_hook
            )
        assert stages(tuner) == 2


def test_clearing_an_autotuners_choices_clears_those_under_a_hook_too():
    tuner = triton.autotune([triton.Config({})], ["K"])(square)
    with layoutc.jit_hook():
        tuner.cache["sizes"] = "tile"
    tuner.cache.clear()
    with layoutc.jit_hook():
        assert tuner.cache == {}


def test_a_wrapper_that_another_tool_has_taken_out_is_put_back():
    layoutc.jit_hook().remove()
    compile_on_miss = inspect.unwrap(triton.JITFunction._do_compile)
    triton.JITFunction._do_compile = compile_on_miss
    with layoutc.jit_hook("warp-specialize{num-stages=4}", loops="forced"):
        assert depth(jit()) == 4
