"""Small kernels for the hook's tests, and ways to compile them without a GPU."""

from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import MockTensor

HOPPER = GPUTarget("cuda", 90, 32)
DRIVER = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda _: 0,
    get_current_target=lambda: HOPPER,
)


@triton.jit
def square(pointer, out, K, STORE_BACK: tl.constexpr, WS: tl.constexpr):
    a = tl.make_tensor_descriptor(pointer, [64, K], [K, 1], [64, 64])
    total = tl.zeros((64, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        tile = a.load([0, k])
        total = tl.dot(tile, tile, total)
        if STORE_BACK:
            a.store([0, k + 64], total.to(tl.float16))
    tl.store(out + tl.arange(0, 64), tl.sum(total, 1))


@triton.jit
def product(a_pointer, b_pointer, out, K):
    a = tl.make_tensor_descriptor(a_pointer, [128, K], [K, 1], [128, 64])
    b = tl.make_tensor_descriptor(b_pointer, [128, K], [K, 1], [128, 64])
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        total = tl.dot(a.load([0, k]), b.load([0, k]).T, total)
    lanes = tl.arange(0, 128)
    tl.store(out + lanes[:, None] * 128 + lanes[None, :], total)


@triton.jit
def attend(q, k, out, N):
    """On 8 warps and with `loops="auto"`, layoutc halves the block of `out`."""
    first = tl.program_id(0) * 128
    query, total = q.load([first, 0]), tl.zeros((128, 64), tl.float32)
    for n in range(0, N, 128):
        key = k.load([n, 0])
        total = tl.dot(tl.exp2(tl.dot(query, key.T)).to(tl.float16), key, total)
    out.store([first, 0], total.to(tl.float16))


def new_sum(**settings):
    @triton.jit(**settings)
    def total(x, out, N):
        sums = tl.zeros((256,), tl.float32)
        for k in range(0, N, 256):
            sums += tl.load(x + tl.program_id(0) * N + k + tl.arange(0, 256))
        tl.store(out + tl.program_id(0), tl.sum(sums))

    return total


@triton.jit
def fill(out, M, stride, times):
    tile, pitch = tl.full((32, 32), 1.0, tl.float32), stride * times
    if (pitch % 4 == 0) & (pitch > 0) & (M > 0):
        tl.make_tensor_descriptor(out, [M, 32], [pitch, 1], [32, 32]).store([0, 0], tile)


ATTEND = dict.fromkeys(["q", "k", "out"], "tensordesc<fp16[128, 64]>") | {"N": "i32"}
WHOLE, HALVED = [128, 128, 128], [128, 128, 64]


def jit(store_back=False, marked=True, **options):
    pointers = MockTensor(tl.float16), MockTensor(tl.float32)
    return square.warmup(*pointers, 256, store_back, marked, grid=(1,), **options)


def ahead_of_time():
    signature = {"pointer": "*fp16", "out": "*fp32", "K": "i32"}
    constants = {"STORE_BACK": False, "WS": True}
    source = ASTSource(square, signature | dict.fromkeys(constants, "constexpr"), constants)
    return triton.compile(source, HOPPER)


def compile_product(chip, **options):
    signature = {"a_pointer": "*fp16", "b_pointer": "*fp16", "out": "*fp32", "K": "i32"}
    return triton.compile(ASTSource(product, signature), GPUTarget("cuda", chip, 32), options)


def compile_attend(**options):
    return triton.compile(ASTSource(attend, ATTEND), HOPPER, {"num_warps": 8, **options})


def depth(kernel):
    """The slots of the ring that layoutc made for `square`; 0 for a kernel that is not its work."""
    is_ours = kernel.metadata.num_warps == 8  # Plain Triton has 4, and its own specializer 12.
    return kernel.metadata.shared // 8192 if is_ours else 0


def block_rows(kernel):
    """Those of each descriptor that Triton's launcher would build."""
    return [entry["block_size"][0] for entry in kernel.metadata.tensordesc_meta]
