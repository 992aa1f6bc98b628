"""Has Inductor's real workers compile one kernel under several hooks. Only launching needs a GPU."""

import inspect
import json
from contextlib import nullcontext

import torch._inductor.config
import triton
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

import layoutc
from layoutc.bridge import device
from tests.bridge.kernels import ATTEND, DRIVER, attend

SOURCE = f"""
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

triton_helpers.set_driver_to_gpu = lambda: None
device = DeviceProperties("cuda", 0, 132, 90, major=9, warp_size=32)

@triton_heuristics.user_autotune(
    configs=[{{"num_warps": 8, "num_stages": 3}}],
    triton_meta={{"signature": {ATTEND}, "device": device, "constants": {{}}, "configs": [{{}}]}},
    filename=__file__,
)
{inspect.getsource(attend.fn)}
"""


def compile_under(**settings):
    remarks = []
    hook = (
        layoutc.jit_hook(loops="auto", on_remark=remarks.append, **settings) if settings else None
    )
    with hook or nullcontext():
        (result,) = AsyncCompile().triton("attend", SOURCE).result().compile_results
    assert result.kernel.src.fn.fn is None, "it was not compiled by a worker"
    (kernel,) = hook.report().kernels if hook else [None]
    facts = {
        "warps": result.kernel.metadata.num_warps,
        "is_persistent": "arith.constant 132 " in result.kernel.asm["ttgir"],
        "heard": any("specialized the loop" in remark.message for remark in remarks),
        "report": kernel and [kernel.outcome, kernel.compiled, kernel.cached],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    torch._inductor.config.compile_threads = 2
    torch._inductor.config.use_static_cuda_launcher = False
    CachingAutotuner._make_launchers = lambda tuner: None
    device._found = lambda: device.Gpu("a GPU that only this process sees", 132)
    triton.runtime.driver.set_active(DRIVER)
    AsyncCompile.wait_pool_ready()
    compile_under(only="attend")
    compile_under(only="att")
    compile_under(skip="attend")
    compile_under()
