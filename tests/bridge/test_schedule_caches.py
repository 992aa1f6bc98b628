"""`schedule()` never serves a kernel that was compiled for something else."""

import pytest
import triton
import triton.language as tl
from triton.runtime.jit import MockTensor

import layoutc
from examples.kernels import pointers

pytestmark = pytest.mark.usefixtures("named_chip")
FLOATS = MockTensor(tl.float32)
SHIFT = tl.constexpr(1)


@triton.jit
def fill(out, absent, sizes, one, n, flag, F: tl.constexpr):
    value = F(sizes[0] + sizes[1] + sizes[2] + one + n + SHIFT)
    tl.store(out, value, flag)


def adder(is_large):
    if is_large:

        @triton.jit
        def add(x):
            return x + 7777
    else:

        @triton.jit
        def add(x):
            return x + 1

    return add


def compiled(pipeline="bind-args{n=48}", n=48, flag=True, is_large=False, **options):
    kernel = layoutc.schedule(fill, pipeline, on_remark=id)
    arguments = FLOATS, None, (5, 1, 32), 1, n, flag, adder(is_large)
    return kernel.warmup(*arguments, grid=(1,), **options)[0]


def test_a_binding_finds_its_argument_among_tuples_and_constants():
    assert compiled() is compiled()
    with pytest.raises(layoutc.UsageError, match="n = 48"):
        compiled(n=32)


def test_bindings_have_no_sign():
    compiled("bind-args{flag=1}")
    with pytest.raises(layoutc.UsageError, match="flag = "):
        compiled("bind-args{flag=1}", flag=False)


def test_functions_of_one_name_are_told_apart():
    assert compiled(is_large=True).asm["ptx"] != compiled().asm["ptx"]


def test_options_and_hooks_get_their_own_kernels():
    plain = compiled()
    assert compiled(num_warps=8).metadata.num_warps == 8
    with layoutc.jit_hook(loops="auto"):
        hooked = compiled()
    assert hooked is not plain and compiled() is plain


def test_a_changed_global_is_refused(monkeypatch):
    compiled()
    monkeypatch.setitem(globals(), "SHIFT", tl.constexpr(2))
    with pytest.raises(layoutc.UsageError, match="'SHIFT' has changed"):
        compiled()


def test_a_second_launch_waits_for_the_first():
    kernel = layoutc.schedule(pointers.matmul, "stream-k{sms=5 dynamic=bounded}")
    arguments = *[MockTensor(tl.float16)] * 3, 64, 96, 1024, 32, 32, 32
    launches = kernel.warmup(*arguments, grid=(2, 3), launch_pdl=True)
    assert [launch.metadata.launch_pdl for launch in launches] == [True, False]


def test_a_wide_result_of_a_short_loop_keeps_its_store():
    kernel = layoutc.schedule(pointers.matmul, "smem-epilogue")
    with pytest.warns(layoutc.DeclinedWarning, match="leaves more slowly by TMA"):
        kernel.warmup(FLOATS, FLOATS, FLOATS, 64, 96, 64, 32, 32, 32, grid=(2, 3))
