"""Kernels for the virtual GPU's tests, and memory for them that needs no torch."""

import numpy as np
import triton
import triton.language as tl


class Buffer:
    """What Triton takes for a pointer, over a NumPy array."""

    def __init__(self, array):
        self.base, self.dtype = array, array.dtype

    def data_ptr(self):
        return self.base.ctypes.data


def zeros(count):
    return Buffer(np.zeros(count, np.float32))


@triton.jit
def count_up(out, BLOCK: tl.constexpr = 32):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, at + 1)


@triton.jit
def double(x, out, count, stride, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at * stride, at < count), at < count)


@triton.jit
def lose_update(out):
    seen = tl.load(out)
    tl.store(out, seen + tl.program_id(0) + 1)


@triton.jit
def average_bytes(out):
    text: tl.constexpr = "vavrg4.u32.u32.u32 $0, $1, $1, $1;"
    tl.store(
        out,
        tl.inline_asm_elementwise(
            text, "=r,r", [tl.program_id(0)], tl.int32, is_pure=False, pack=1
        ),
    )
