"""Block-scaled matrix products, for Blackwell."""

import triton
import triton.language as tl


@triton.jit
def unpack_scales(packed, ROWS: tl.constexpr, COLS: tl.constexpr, SPELLING: tl.constexpr):
    """View 128x4 scale blocks as [ROWS, COLS]. Every spelling but "scrambled" is the same view."""
    R: tl.constexpr = ROWS // 128
    C: tl.constexpr = COLS // 4
    if SPELLING == "usual":
        view = packed.reshape(R, C, 32, 4, 4).permute(0, 3, 2, 1, 4)
    elif SPELLING == "two_steps":
        view = (
            packed.reshape(R, C, 128, 4)
            .permute(0, 2, 1, 3)
            .reshape(R, 32, 4, COLS)
            .permute(0, 2, 1, 3)
        )
    elif SPELLING == "rank4":  # only for ROWS == 128
        view = packed.reshape(C, 32, 4, 4).permute(2, 1, 0, 3)
    elif SPELLING == "split_rows":
        view = packed.reshape(R, C, 4, 8, 4, 4).permute(0, 4, 2, 3, 1, 5)
    elif SPELLING == "scrambled":
        view = packed.reshape(R, C, 32, 4, 4).permute(0, 4, 2, 1, 3)
    return view.reshape(ROWS, COLS)


@triton.jit
def scaled(
    a,
    a_scale,
    b,
    b_scale,
    c,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    A_FORMAT: tl.constexpr,
    B_FORMAT: tl.constexpr,
    GROUP: tl.constexpr,
    SPELLING: tl.constexpr,
    WS: tl.constexpr,
):
    """Block-scaled c = a @ b.T, one scale per GROUP elements along K"""
    m, n = tl.program_id(0), tl.program_id(1)
    A_BK: tl.constexpr = BK // 2 if A_FORMAT == "e2m1" else BK
    B_BK: tl.constexpr = BK // 2 if B_FORMAT == "e2m1" else BK
    COLS: tl.constexpr = BK // GROUP
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(tl.cdiv(K, BK), warp_specialize=WS):
        sa = unpack_scales(
            a_scale.load([0, m * (BM // 128), k * (COLS // 4), 0, 0]), BM, COLS, SPELLING
        )
        sb = unpack_scales(
            b_scale.load([0, n * (BN // 128), k * (COLS // 4), 0, 0]), BN, COLS, SPELLING
        )
        acc = tl.dot_scaled(
            a.load([m * BM, k * A_BK]),
            sa,
            A_FORMAT,
            b.load([n * BN, k * B_BK]).T,
            sb,
            B_FORMAT,
            acc,
        )
    c.store([m * BM, n * BN], acc.to(c.dtype))


@triton.jit
def scaled_persistent(
    a,
    a_scale,
    b,
    b_scale,
    c,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    A_FORMAT: tl.constexpr,
    B_FORMAT: tl.constexpr,
    GROUP: tl.constexpr,
    SPELLING: tl.constexpr,
    WS: tl.constexpr,
):
    """c = relu of what `scaled` computes, each program walking over many tiles, as an MLP layer does"""
    A_BK: tl.constexpr = BK // 2 if A_FORMAT == "e2m1" else BK
    B_BK: tl.constexpr = BK // 2 if B_FORMAT == "e2m1" else BK
    COLS: tl.constexpr = BK // GROUP
    columns = tl.cdiv(N, BN)
    for tile in tl.range(
        tl.program_id(0),
        tl.cdiv(M, BM) * columns,
        tl.num_programs(0),
        flatten=True,
        warp_specialize=WS,
    ):
        m, n = tile // columns, tile % columns
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(tl.cdiv(K, BK)):
            sa = unpack_scales(
                a_scale.load([0, m * (BM // 128), k * (COLS // 4), 0, 0]), BM, COLS, SPELLING
            )
            sb = unpack_scales(
                b_scale.load([0, n * (BN // 128), k * (COLS // 4), 0, 0]), BN, COLS, SPELLING
            )
            acc = tl.dot_scaled(
                a.load([m * BM, k * A_BK]),
                sa,
                A_FORMAT,
                b.load([n * BN, k * B_BK]).T,
                sb,
                B_FORMAT,
                acc,
            )
        c.store([m * BM, n * BN], tl.maximum(acc, 0.0).to(c.dtype))
