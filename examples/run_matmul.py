"""A Triton matmul, specialized by layoutc, on a Hopper GPU: `python -m examples.run_matmul`."""

import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc
from examples.kernels.matmuls import matmul

M, N, K = 1000, 2000, 4096
a = torch.randn(M, K, device="cuda", dtype=torch.float16)
b = torch.randn(N, K, device="cuda", dtype=torch.float16)
c = torch.empty(M, N, device="cuda", dtype=torch.float16)
blocks = (a, [128, 64]), (b, [256, 64]), (c, [128, 256])
descriptors = [TensorDescriptor.from_tensor(tensor, block) for tensor, block in blocks]

with layoutc.jit_hook(on_remark=print):
    grid = triton.cdiv(M, 128), triton.cdiv(N, 256)
    matmul[grid](*descriptors, K, BM=128, BN=256, BK=64, WS=True, num_warps=8)

torch.testing.assert_close(c, a @ b.T, rtol=2e-3, atol=0.1)
print("matches torch")
