"""Random legal pairs of an encoding's text and a shape."""

from hypothesis import strategies as st

from layoutc.target import TritonVersion
from tests.layouts.wheel import IS_OLDEST, VERSION

_IS_RECENT = TritonVersion.parse(VERSION) >= (3, 8)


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
def swizzled_shared(draw, kind="swizzled_shared"):
    rank = draw(st.integers(1, 3))
    cluster, shape = draw(clustered(draw(any_tile(rank))))
    phases = f"perPhase = {draw(powers(0, 2))}, maxPhase = {draw(powers(0, 4))}"
    order = draw(st.permutations(range(rank)))
    return (
        f"#ttg.{kind}<{{vec = {draw(powers(0, 4))}, {phases}, order = {order}{cluster}}}>",
        shape,
    )


def _rank(rank, cluster):
    """Beside a cluster, only Triton 3.6 and 3.7 take the rank."""
    return f", rank = {rank}" if not _IS_RECENT or not cluster else ""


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
def blocked(draw, rank=None, lane_bits=5):
    rank = rank or draw(st.integers(1, 3))
    cluster, shape = draw(clustered(draw(any_tile(rank))))
    per_thread, warps = (draw(factors(draw(st.integers(0, 3)), rank)) for _ in range(2))
    threads = draw(factors(lane_bits, rank))
    text = f"sizePerThread = {per_thread}, threadsPerWarp = {threads}, warpsPerCTA = {warps}"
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
def sliced(draw, parents=None):
    parent, shape = draw(
        blocked(rank=3) | nvidia_mma() | dot_operand() if parents is None else parents
    )
    dimension = draw(st.integers(0, len(shape) - 1))
    return f"#ttg.slice<{{dim = {dimension}, parent = {parent}}}>", shape[:dimension] + shape[
        dimension + 1 :
    ]


def _matrix(draw, least):
    """A rank, a `CGALayout` clause and a shape, mostly of a matrix and sometimes of a batch."""
    rank = draw(st.sampled_from([2, 2, 3]))
    tile = [draw(powers(0, 2)), draw(powers(least, 8)), draw(powers(least, 8))]
    return rank, *draw(clustered(tile[-rank:]))


def _grid(draw, rank):
    """The clauses for the warps, and for the tiles of each."""
    tiles = [1, draw(powers(0, 2)), draw(powers(0, 1))][-rank:]
    warps = draw(factors(draw(st.integers(0, 3)), rank))
    return f"warpsPerCTA = {warps}", f", tilesPerWarp = {tiles}" if max(tiles) > 1 else ""


@st.composite
def amd_mfma(draw):
    rank, cluster, shape = _matrix(draw, least=0)
    tile = draw(st.sampled_from([[32, 32, 8], [16, 16, 16], [16, 16, 4], [4, 64, 64], [64, 4, 16]]))
    transposed = "true" if tile[0] == 64 or draw(st.booleans()) else "false"
    warps, tiles = _grid(draw, rank)
    bits = ", elementBitWidth = 64" if not draw(st.integers(0, 4)) else ""
    text = f"version = {draw(st.integers(1, 4))}, {warps}, instrShape = {tile}"
    return f"#ttg.amd_mfma<{{{text}, isTransposed = {transposed}{cluster}{tiles}{bits}}}>", shape


def _tile_bases(draw, rank):
    """A `ctaLayout`: bits in any order, and perhaps a copy."""
    sizes = draw(factors(draw(st.integers(0, 5)), rank))
    units = [(d, 1 << bit) for d in range(rank) for bit in range(sizes[d].bit_length() - 1)]
    bases = [[unit * (d == axis) for d in range(rank)] for axis, unit in units]
    bases = draw(st.permutations(bases))
    split = draw(st.integers(0, len(bases) // 2))
    register, warp = bases[:split], bases[split:]
    warp += [[0] * rank] * (not draw(st.integers(0, 5)))
    return f"ctaLayout = {{{f'register = {register}, ' if register else ''}warp = {warp}}}"


@st.composite
def amd_wmma(draw):
    """As the installed Triton spells it."""
    rank, cluster, shape = _matrix(draw, least=0 if _IS_RECENT else 4)
    version = draw(st.integers(1, 3))
    tiles = [[[16, 16, 16]], [[16, 16, 16], [16, 16, 32]], [[16, 16, k] for k in (4, 32, 64, 128)]]
    if _IS_RECENT:
        tiles[2] += [[32, 16, 64], [32, 16, 128]]
    tile = draw(st.sampled_from(tiles[version - 1]))
    instruction = f", instrShape = {tile}" if tile != [16, 16, 16] else ""
    if IS_OLDEST:
        warps, repeats = _grid(draw, rank)
        rest = f"{warps}{cluster}{repeats}{instruction}"
    else:
        rest = f"{_tile_bases(draw, rank)}{cluster}{instruction}{', rank = 3' * (rank == 3)}"
    transposed = draw(st.sampled_from(["false", "true"]))
    return f"#ttg.amd_wmma<{{version = {version}, isTranspose = {transposed}, {rest}}}>", shape


@st.composite
def amd_operand(draw, parents=None):
    parent, shape = draw(amd_mfma() | amd_wmma() if parents is None else parents)
    widths = [1, 2, 4, 8, 16, 32] if "mfma" in parent else [8, 16]
    if "wmma" in parent and "version = 1" not in parent:
        widths += [4] if "version = 2" in parent else [2]
    text = f"opIdx = {draw(st.integers(0, 1))}, parent = {parent}"
    return f"#ttg.dot_op<{{{text}, kWidth = {draw(st.sampled_from(widths))}}}>", shape


_AMD_MATRICES = amd_mfma() | amd_wmma() | amd_operand()
AMD_REGISTERS = _AMD_MATRICES | sliced(_AMD_MATRICES) | blocked(lane_bits=6)
# Triton aborts on some rotating buffers that a cluster splits.
AMD_SHARED = swizzled_shared("amd_rotating_shared").filter(lambda pair: "CGA" not in pair[0])
SHARED = swizzled_shared() | nvmma_shared()
REGISTERS = blocked() | nvidia_mma() | dot_operand() | sliced()
TENSOR_MEMORY = tensor_memory() | tensor_memory_scales()
