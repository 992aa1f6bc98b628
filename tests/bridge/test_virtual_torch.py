"""torch on the virtual GPU."""

import copy
import doctest
import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch import nn
from torch.utils.checkpoint import checkpoint

import layoutc
from tests.bridge import virtual_kernels
from tests.cli.commands import ROOT, run


@pytest.fixture
def gpu():
    with layoutc.virtual_gpu() as gpu:
        yield gpu


def double(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    with torch.cuda.device(x.device):
        virtual_kernels.double[(triton.cdiv(len(x), 64),)](x, out, len(x), x.stride(0))
    return out


class Double(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(context, x):
        return double(x)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(context, gradient):
        return double(gradient)


def test_a_histogram_counts_integers(gpu):
    counts = torch.histc(torch.tensor([0, 2, 2], device="cuda"), bins=3, min=0, max=2)
    assert counts.tolist() == [1, 0, 2] and counts.dtype == torch.int64 and counts.is_cuda


def test_data_parallel_runs_on_the_one_device(gpu):
    model = nn.Linear(2, 2).cuda()
    assert nn.DataParallel(model)(torch.ones(3, 2)).tolist() == model(ones(3, 2)).tolist()


def test_the_profiler_records_the_host(gpu, capfd):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        ones(2).sin()
    assert "aten::sin" in profile.key_averages().table(sort_by="cuda_time_total")
    assert "CUDA" not in capfd.readouterr().err and "profiler" in str(gpu.report())


@pytest.mark.filterwarnings("ignore:torch.set_default_tensor_type")
def test_a_legacy_default_type_names_the_device(gpu):
    torch.set_default_tensor_type("torch.cuda.FloatTensor")
    assert torch.ones(1).is_cuda
    torch.set_default_tensor_type(torch.FloatTensor)
    assert torch.ones(1).is_cpu


@triton.jit
def _store_through(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 2.0)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_summary_tells_of_a_cpu_tensor_in_a_table(gpu, device):
    x = torch.ones(1, device=device)
    _store_through[(1,)](torch.tensor([x.data_ptr()], device="cuda"))
    assert x.item() == 2 and ("CPU tensor" in str(gpu.report())) == (device == "cpu")


def test_the_summary_says_that_interpreted_kernels_were_not_checked(tmp_path):
    (tmp_path / "program.py").write_text(
        "import triton, triton.language as tl\n@triton.jit\ndef idle():\n    pass\nidle[(1,)]()\n"
    )
    command = "env", "TRITON_INTERPRET=1", sys.executable, tmp_path / "program.py"
    result = run("layoutc", "sanitize", "--", *command)
    assert result.returncode == 0 and "unset TRITON_INTERPRET" in result.stderr


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


def by_default_device():
    with torch.device("cuda"):
        return nn.Linear(2, 2).weight


def through_a_file(tensor, **options):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


ON_GPU = {
    "name": lambda: torch.ones(2, device="cuda:0"),
    "number": lambda: torch.ones(2, device=0),
    "device": lambda: torch.arange(2, device=torch.device(0)),
    "triton's": lambda: torch.ones(
        2, device=triton.runtime.driver.active.get_active_torch_device()
    ),
    "cuda()": lambda: torch.ones(2).cuda(),
    "to": lambda: torch.ones(2).to("cuda", torch.half, non_blocking=True),
    "to a tensor": lambda: torch.from_numpy(np.ones(2)).to(ones(1)),
    "as_tensor": lambda: torch.as_tensor(np.ones(2), device="cuda"),
    "a result": lambda: torch.cat([ones(2), ones(2)]).max(0).values * torch.tensor(2),
    "new": lambda: ones(1).new_zeros(2),
    "sparse": lambda: ones(2).to_sparse().to_dense(),
    "a module": lambda: copy.deepcopy(nn.BatchNorm1d(2).cuda()).running_mean,
    "a module, by number": lambda: nn.Linear(2, 2).to(0).weight,
    "a default": by_default_device,
    "legacy": lambda: torch.cuda.FloatTensor([1, 2]),
    "a file": lambda: through_a_file(ones(2)),
}
ON_HOST = {
    "no device": lambda: torch.ones(2) + 1,
    "cpu()": lambda: ones(2).cpu(),
    "like": lambda: torch.zeros_like(ones(2), device="cpu"),
    "numpy": lambda: torch.from_numpy(np.ones(2, np.float32)),
    "a module": lambda: nn.Linear(2, 2).cuda().cpu().bias,
    "a file": lambda: through_a_file(ones(2), map_location="cpu"),
}


@pytest.mark.parametrize("way", ON_GPU)
def test_a_tensor_is_on_the_gpu(gpu, way):
    x = ON_GPU[way]()
    assert (x.device, x.is_cuda, x.get_device()) == (torch.device("cuda:0"), True, 0)
    assert x.cuda() is x


@pytest.mark.parametrize("way", ON_HOST)
def test_a_tensor_on_the_host_works_with_a_note(gpu, way):
    x = ON_HOST[way]()
    assert x.device.type == "cpu" and x.cpu() is x
    out = ones(2)
    virtual_kernels.double[(1,)](x, out, 1, 1)
    assert out[0].item() == 2 * x.flatten()[0].item()
    assert list(gpu.report().notes) == [
        "'double' got a CPU tensor for 'x', which a GPU would refuse"
    ]


def test_a_kernel_reaches_pinned_memory(gpu):
    x, out = torch.ones(2).pin_memory(), torch.zeros(2, pin_memory=True)
    virtual_kernels.double[(1,)](x, out, 2, 1)
    assert out.is_cpu and out.is_pinned() and out.tolist() == [2, 2]
    assert not gpu.report().notes


def test_a_table_of_pointers_reaches_tensors_that_are_no_arguments(gpu):
    @triton.jit
    def fill(table):
        tl.store(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)), 5.0)

    a, b = ones(2), ones(2)
    fill[(2,)](torch.tensor([a.data_ptr(), b[1:].data_ptr()], device="cuda"))
    assert (a.tolist(), b.tolist()) == ([5, 1], [1, 5])


def test_a_transfer_is_a_copy(gpu):
    host = torch.zeros(2)
    device = host.cuda().add_(1)
    device.cpu().add_(1)
    assert (host.tolist(), device.tolist()) == ([0, 0], [1, 1])


def test_leaving_restores_torch_and_earlier_tensors_may_be_used():
    x, before = torch.ones(2), (dict(vars(torch.cuda)), torch.Generator, torch.version.cuda)
    with layoutc.virtual_gpu("sm_100"):
        torch.set_default_device("cuda")
        assert torch.cuda.get_device_capability() == (10, 0) and torch.zeros(1).is_cuda
        assert torch.cuda.get_device_properties(0).multi_processor_count == 148
        out = double(x)
    assert (vars(torch.cuda), torch.Generator, torch.version.cuda) == before
    assert out.tolist() == [2, 2] and out.is_cpu and torch.zeros(1).is_cpu
    assert not torch.overrides.has_torch_function([out])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint8, torch.int64, torch.float64])
def test_a_strided_view_is_read_in_place(gpu, dtype):
    x = torch.arange(100, device="cuda").to(dtype)[7::3]
    assert torch.equal(double(x), 2 * x)


def test_fp8_bool_and_reinterpreted_pointers(gpu):
    @triton.jit
    def choose(flags, a, b, out):
        at = tl.arange(0, 4)
        chosen = tl.where(tl.load(flags + at), tl.load(a + at).to(tl.float32), tl.load(b + at))
        tl.store(out + at, chosen)

    flags, out = torch.tensor([True, False] * 2, device="cuda"), ones(4)
    a, b = (1.5 * ones(4)).to(torch.float8_e4m3fn), -ones(4, dtype=torch.int8)
    choose[(1,)](flags, a, triton.reinterpret(b, tl.uint8), out)
    assert out.tolist() == [1.5, 255] * 2


@pytest.mark.parametrize("is_reentrant", [True, False])
def test_backward_launches_kernels_also_behind_a_transfer(gpu, is_reentrant):
    x = torch.ones(3, requires_grad=True)
    out = checkpoint(Double.apply, x.cuda(), use_reentrant=is_reentrant).cpu()
    out.backward(torch.tensor([1.0, 2.0, 3.0]))
    assert x.grad.tolist() == [2, 4, 6] and x.grad.is_cpu


def test_a_training_step_under_autocast(gpu):
    model, scaler = nn.Linear(4, 4).cuda(), torch.amp.GradScaler(init_scale=4.0)
    optimizer, before = torch.optim.Adam(model.parameters(), lr=0.5), model.bias.clone()
    with torch.autocast("cuda"):
        hidden = model(ones(4))
        out = Double.apply(hidden)
        assert (hidden.dtype, hidden.softmax(0).dtype) == (torch.half, torch.float)
        assert out.dtype == nn.Linear(1, 1)(torch.ones(1)).dtype == torch.float
    scaler.scale(out.sum()).backward()
    scaler.step(optimizer)
    torch.testing.assert_close(model.bias, before - 0.5)


def test_seeds_repeat(gpu):
    generator = torch.Generator(device="cuda")
    first, second = (torch.rand(2, device=0, generator=generator.manual_seed(1)) for _ in "ab")
    assert torch.equal(first, second) and generator.device.type == "cuda"
    assert isinstance(torch.default_generator, torch.Generator)
    torch.cuda.manual_seed(1)
    assert torch.equal(torch.rand(2, device="cuda"), first)


def test_streams_events_and_threads(gpu):
    stream, start, end = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()
    with torch.cuda.stream(stream), ThreadPoolExecutor() as pool:
        assert torch.cuda.current_stream() is stream
        start.record()
        out = pool.submit(lambda: double(ones(2))).result()
        out.record_stream(stream)
        end.record()
    torch.cuda.current_stream().wait_stream(stream)
    assert out.tolist() == [2, 2] and start.elapsed_time(end) > 0


def test_a_librarys_operator_runs_its_code_for_the_gpu(gpu):
    operator = torch.library.custom_op(
        "virtual::double", double, mutates_args=(), device_types="cuda"
    )
    operator.register_kernel("cpu", lambda x: 3 * x)
    operator.register_autograd(lambda context, gradient: operator(gradient))
    x = ones(1, requires_grad=True)
    torch.ops.virtual.double(x).sum().backward()
    assert (x.grad.item(), operator(x).item(), operator(x.cpu()).item()) == (2, 2, 3)


def test_products_that_torch_has_only_for_a_gpu(gpu):
    a = ones(2, 256, dtype=torch.bfloat16)
    assert torch.mm(a, a.T, out_dtype=torch.float32).dtype == torch.float32
    a, scales = a.to(torch.float8_e4m3fn), torch.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda")
    out = torch._scaled_mm(a, a.T, scales, ones(2, 1), out_dtype=torch.float32)
    assert out.tolist() == [[3 * 128] * 2, [7 * 128] * 2]


def test_tritons_binding_of_cublas(gpu):
    from triton._C.libtriton import nvidia

    a, b, out = torch.rand(2, 3, device=0), torch.rand(4, 3, device=0), ones(2, 4)
    nvidia.cublas.CublasLt(ones(1)).matmul(a, b, out)
    torch.testing.assert_close(out, a @ b.T)


def test_an_autotuner_resets_and_restores_between_its_trials(gpu):
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]

    @triton.autotune(configs, key=[], reset_to_zero=["total"], restore_value=["x"])
    @triton.heuristics({"STEP": lambda named: len(named["x"])})
    @triton.jit
    def step(x, total, STEP: tl.constexpr):
        tl.atomic_add(total, tl.atomic_add(x, STEP))

    x, total = ones(3), ones(1) - 1
    step[(1,)](x, total)
    assert (x[0].item(), total.item(), gpu.report().total("launches")) == (4, 1, 3)


def test_a_scheduled_kernel_gets_its_workspace(gpu):
    from examples.kernels.reductions import row_sum

    x, out = torch.rand(2, 4096, device="cuda"), ones(2)
    steps = layoutc.schedule(row_sum, "split-reduction{splits=4}")[(2,)](x, out, 4096, BLOCK=256)
    assert len(steps) == 2
    torch.testing.assert_close(out, x.sum(1))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: torch.cuda.CUDAGraph(), "CUDA graphs"),
        (lambda: torch.distributed.init_process_group("nccl"), "NCCL"),
        (lambda: torch._cslt_compress(ones(2, 2)), "aten::_cslt_compress"),
        (lambda: torch.nn.functional.avg_pool3d(ones(1, 2, 2, 2).half(), 1), "avg_pool3d"),
    ],
)
def test_what_has_no_stand_in_is_named(gpu, use, name):
    with pytest.raises(layoutc.UsageError, match=f"cannot stand in for .*{name}"):
        use()
    assert name in str(gpu.report())


def test_so_is_any_other_call_of_cudas_runtime(gpu):
    if not torch.backends.cuda.is_built():
        with pytest.raises(layoutc.UsageError, match="cannot stand in for CUDA's runtime"):
            torch.cuda.memory_stats_as_nested_dict()
    assert not hasattr(torch._C, "_cuda_nothing")


def test_the_manuals_example_prints_what_the_manual_and_the_readme_show(monkeypatch):
    pages = ((ROOT / name).read_text() for name in ("docs/sanitize.md", "README.md"))
    found = [re.search(r"```text\n\$ layoutc (.*)\n((?s:.*?))```", page) for page in pages]
    (command,) = {match[1] for match in found}
    monkeypatch.chdir(ROOT)
    result = run("layoutc", *command.replace("python", sys.executable).split())
    lines = [line for line in result.stderr.splitlines() if not re.match(r"layoutc: \d+ s,", line)]
    assert result.returncode == 1
    printed = "\n".join([*lines, ""])
    for match in found:
        assert doctest.OutputChecker().check_output(match[2], printed, doctest.ELLIPSIS)


PROGRAM = """
import multiprocessing, torch
from tests.bridge.test_virtual_torch import double

def work():
    assert torch.compile(double)(torch.ones(2).cuda()).tolist() == [2, 2]

def test_in_a_forked_worker():
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0
"""


def test_the_command_reaches_the_workers_of_pytest(tmp_path):
    (tmp_path / "test_program.py").write_text(PROGRAM)
    command = sys.executable, "-m", "pytest", "-n1", "-q", "-c", ROOT / "pyproject.toml", tmp_path
    result = run("layoutc", "sanitize", "--", *command)
    assert result.returncode == 0, result.stdout
    assert "layoutc: no findings in 1 launch of 1 kernel" in result.stderr
