"""The simulator has all the ops of Triton's NVIDIA dialect."""

import mmap
import re

import numpy as np
import pytest
from triton._C import libtriton

import layoutc
import layoutc.sim.launch
from layoutc.ir import UnknownOp
from layoutc.sim.interpreter import can_run


def ops_of_triton(path, capfd):
    """Each op's name is a string in the library. Triton's parser tells which such strings are ops."""
    with open(libtriton.__file__, "rb") as file:
        library = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    context = libtriton.ir.context()
    libtriton.ir.load_dialects(context)
    libtriton.nvidia.load_dialects(context)
    for name in sorted(set(re.findall(rb"(ttng\.\w+)\0", library))):
        path.write_text(f'"{name.decode()}"() ({{}}) : () -> ()')
        with pytest.raises(RuntimeError):
            libtriton.ir.parse_mlir_module(str(path), context)
        if "unregistered operation" not in capfd.readouterr().err:
            yield name.decode()


def test_no_ttng_op_lacks_a_handler(tmp_path, capfd):
    ops = []
    for name in ops_of_triton(tmp_path / "op.mlir", capfd):
        ops.append(UnknownOp())
        ops[-1].name = name
    assert len(ops) > 25
    assert [op.name for op in ops if not can_run(op)] == []


def kernel(warps):
    return f"""module attributes {{"ttg.num-warps" = {warps} : i32, ttg.target = "cuda:100"}} {{
tt.func public @kernel(%out: !tt.ptr<i32>) {{
  ttng.tmem_wait store
  ttng.fence_mbarrier_init_release_cluster
  ttg.local_barrier
  %warp = ttg.warp_id
  tt.store %out, %warp : !tt.ptr<i32>
  tt.return
}}}}"""


def test_a_warp_has_a_number_only_where_it_is_alone():
    out = np.ones(1, np.int32)
    layoutc.simulate(kernel(1), 1, out)
    assert out[0] == 0
    with pytest.raises(layoutc.SimulationError, match=r"ttg\.warp_id") as caught:
        layoutc.simulate(kernel(4), 1, out)
    assert caught.value.kind == "unsupported"
