"""Random legal pairs of an encoding's text and a shape."""

from hypothesis import strategies as st

from layoutc.target import TritonVersion
from tests.layouts.wheel import VERSION


def powers(low, high):
    return st.integers(low, high).map(lambda bits: 1 << bits)


@st.composite
def factors(draw, bits, rank):
    sizes = [1] * rank
    for _ in range(bits):
        sizes[draw(st.integers(0, rank - 1))] *= 2
    return sizes


@st.composite
def clustered(draw, tile):
    """The `CGALayout` clause, if any, and the shape of which each block holds `tile`."""
    if draw(st.integers(0, 3)):
        return "", tile
    split = draw(st.integers(-1, len(tile) - 1))
    basis = [int(d == split) for d in range(len(tile))]
    return f", CGALayout = [{basis}]", [size << bit for size, bit in zip(tile, basis, strict=True)]


@st.composite
def any_tile(draw, rank):
    return draw(factors(draw(st.integers(1, 12)), rank))


@st.composite
def swizzled_shared(draw):
    rank = draw(st.integers(1, 3))
    cluster, shape = draw(clustered(draw(any_tile(rank))))
    phases = f"perPhase = {draw(powers(0, 2))}, maxPhase = {draw(powers(0, 4))}"
    order = draw(st.permutations(range(rank)))
    return (
        f"#ttg.swizzled_shared<{{vec = {draw(powers(0, 4))}, {phases}, order = {order}{cluster}}}>",
        shape,
    )


def _rank(rank, cluster):
    """Beside a cluster, only Triton 3.6 and 3.7 take the rank."""
    return f", rank = {rank}" if TritonVersion.parse(VERSION) < (3, 8) or not cluster else ""


@st.composite
def nvmma_shared(draw):
    rank, swizzle = draw(st.integers(2, 4)), draw(st.sampled_from([0, 32, 64, 128]))
    bits = draw(powers(3, 5))
    padded = (swizzle, bits) == (128, 8) and draw(st.booleans())
    transposed = (swizzle > 0 or rank == 2) and draw(st.booleans())
    inner = max(swizzle, 16) * 8 // bits * draw(powers(0, 4))
    rest = [
        *draw(factors(draw(st.integers(0, 3)), rank - 2) if rank > 2 else st.just([])),
        draw(powers(3, 9)),
    ]
    cluster, shape = draw(clustered([inner, *rest] if transposed else [*rest, inner]))
    text = f"swizzlingByteWidth = {swizzle}, transposed = {transposed}, elementBitWidth = {bits}"
    text = f"{text}, fp4Padded = {padded}".replace("True", "true").replace("False", "false")
    return f"#ttg.nvmma_shared<{{{text}{_rank(rank, cluster)}{cluster}}}>", shape


@st.composite
def tensor_memory(draw):
    rows, columns = draw(powers(6, 7)), draw(powers(1, 7))
    shape = [rows * draw(powers(0, 1)), columns * draw(powers(0, 2))]
    text = f"blockM = {rows}, blockN = {columns}, colStride = {draw(powers(0, 2))}"
    return f"#ttng.tensor_memory_encoding<{text}>", shape


@st.composite
def tensor_memory_scales(draw):
    return "#ttng.tensor_memory_scales_encoding<>", [draw(powers(4, 9)), draw(powers(0, 5))]


@st.composite
def blocked(draw, rank=None):
    rank = rank or draw(st.integers(1, 3))
    cluster, shape = draw(clustered(draw(any_tile(rank))))
    per_thread, warps = (draw(factors(draw(st.integers(0, 3)), rank)) for _ in range(2))
    text = f"sizePerThread = {per_thread}, threadsPerWarp = {draw(factors(5, rank))}, warpsPerCTA = {warps}"
    return f"#ttg.blocked<{{{text}, order = {draw(st.permutations(range(rank)))}{cluster}}}>", shape


@st.composite
def nvidia_mma(draw, version=None):
    version = version or draw(st.sampled_from([2, 3]))
    warps = [draw(powers(2 * (version - 2), 3)), draw(powers(0, 1))]
    tile = [16, 8] if version == 2 else [16, draw(powers(3, 8)), 16]
    cluster, shape = draw(clustered([draw(powers(2, 8)), draw(powers(2, 8))]))
    text = f"versionMajor = {version}, versionMinor = 0, warpsPerCTA = {warps}{cluster}"
    return f"#ttg.nvidia_mma<{{{text}, instrShape = {tile}}}>", shape


@st.composite
def dot_operand(draw):
    version = draw(st.sampled_from([2, 3]))
    parent, shape = draw(nvidia_mma(version))
    index = draw(st.integers(0, 3 - version))
    return (
        f"#ttg.dot_op<{{opIdx = {index}, parent = {parent}, kWidth = {draw(powers(0, 3))}}}>",
        shape,
    )


@st.composite
def sliced(draw):
    parent, shape = draw(blocked(rank=3) | nvidia_mma() | dot_operand())
    dimension = draw(st.integers(0, len(shape) - 1))
    return f"#ttg.slice<{{dim = {dimension}, parent = {parent}}}>", shape[:dimension] + shape[
        dimension + 1 :
    ]


SHARED = swizzled_shared() | nvmma_shared()
REGISTERS = blocked() | nvidia_mma() | dot_operand() | sliced()
TENSOR_MEMORY = tensor_memory() | tensor_memory_scales()
