"""Kernels as they are found in models: fused, sparse, gathered, paged and ragged."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

import torch

from benchmarks.hopper.attention import attend
from benchmarks.hopper.model import Data, Maker, Workload, configs
from benchmarks.hopper.products import MULTIPROCESSORS, SIZE, blocks, grid, operands, product, tiled
from examples.kernels import attention, fused

TILES = [(128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 3), (128, 128, 64, 8, 4)]
QUERIES, KEYS, LENGTH = 32768, 8192, 16384
SEQUENCES, PAGES, PAGE = 528, 32, 64
STARTS = list(accumulate([4096, 1024, 2048, 512, 3072, 1536, 128, 3968], initial=0))
HEADS, EXPERTS = 32, 8
SCORE_TILES = [(128, 128, 4, 3), (128, 128, 8, 3), (64, 128, 4, 3), (128, 64, 4, 3)]


def _linear(make: Maker, **more: Any) -> Data:
    data = operands(make)
    return Data(**{"x": data.a, "w": data.b, "out": data.c, "N": SIZE, "K": SIZE} | more)


def _scores(make: Maker, queries: int, **outputs: Any) -> Data:
    """Small integers make the scores exact, so that ties fall the same way everywhere."""
    q, keys = (make.integers(-3, 4, rows, 128, dtype=torch.float16) for rows in (queries, KEYS))
    return Data(q=q, keys=keys, N=KEYS, **outputs)


def _best(d: Data) -> dict[str, Any]:
    score, index = product(d.q, d.keys).max(1)
    return {"score": score, "index": index}


def _guarded(flatten: bool) -> Workload:
    return Workload(
        "field",
        f"guarded_store_{'flat' if flatten else 'nested'}",
        fused.guarded_store,
        lambda make: Data(**vars(operands(make)), live=make.listed([1, 1, 1, 0] * 8)),
        blocks(),
        lambda c: (MULTIPROCESSORS,),
        tiled(TILES, FLATTEN=flatten),
        lambda d: {"c": product(d.a, d.b) * d.live.repeat_interleave(128)[:, None]},
    )


def _experts(make: Maker) -> Data:
    expert = make.listed([block // 4 for block in range(SIZE // 128)])
    token = make.integers(0, SIZE, SIZE)
    return _linear(make, w=make.normal(EXPERTS * SIZE, SIZE), token=token, expert=expert)


def _routed(d: Data) -> dict[str, Any]:
    pairs = zip(d.x[d.token].chunk(EXPERTS), d.w.chunk(EXPERTS), strict=True)
    return {"out": torch.cat([product(rows, weights) for rows, weights in pairs])}


def _split_k(make: Maker) -> Data:
    a, b, c = (
        make.normal(1024, LENGTH),
        make.normal(LENGTH, 1024),
        make.blank(1024, 1024, dtype=torch.float32),
    )
    return Data(a_ptr=a, b_ptr=b, c=c, M=1024, N=1024, K=LENGTH)


def _int8(make: Maker) -> Data:
    a, b = (make.integers(-128, 128, SIZE, SIZE, dtype=torch.int8) for _ in range(2))
    return Data(
        a_ptr=a, b_ptr=b, c_ptr=make.blank(SIZE, SIZE), scale=2.0**-12, M=SIZE, N=SIZE, K=SIZE
    )


def _backward(make: Maker) -> Data:
    q, k, v, do = (make.normal(LENGTH, 128, scale=0.25) for _ in range(4))
    lse, delta = (make.normal(LENGTH, dtype=torch.float32, scale=0.25) + mean for mean in (5, 0))
    dk, dv = make.blank(LENGTH, 128), make.blank(LENGTH, 128)
    return Data(q=q, k=k, v=v, do=do, dk=dk, dv=dv, lse=lse, delta=delta, LENGTH=LENGTH)


def _gradients(d: Data) -> dict[str, Any]:
    p = torch.exp(product(d.q, d.k) - d.lse[:, None])
    ds = p * (product(d.do, d.v) - d.delta[:, None])
    return {"dv": product(p.T, d.do.T), "dk": product(ds.T, d.q.T)}


def _paged(make: Maker) -> Data:
    k, v = (make.normal(SEQUENCES * PAGES, PAGE, 128) for _ in range(2))
    q, out = make.normal(SEQUENCES, 64, 128, scale=0.1), make.blank(SEQUENCES, 64, 128)
    table, pages = make.integers(0, len(k), SEQUENCES, PAGES), make.listed([PAGES] * SEQUENCES)
    return Data(q=q, k=k, v=v, out=out, table=table, pages=pages, MAX_PAGES=PAGES)


def _decoded(d: Data) -> dict[str, Any]:
    k, v = (cache[d.table].view(SEQUENCES, 1, -1, 128) for cache in (d.k, d.v))
    return {"out": attend(d.q[:, None], k, v, 1.0, causal=False)[:, 0]}


def _ragged(make: Maker) -> Data:
    q, k, v = (make.normal(STARTS[-1], HEADS, 128, scale=scale) for scale in (0.1, 1.0, 1.0))
    return Data(q=q, k=k, v=v, out=make.blank(*q.shape), starts=make.listed(STARTS))


def _attended(d: Data) -> dict[str, Any]:
    def one(rows: slice) -> Any:
        heads = (tensor[rows].transpose(0, 1)[None] for tensor in (d.q, d.k, d.v))
        return attend(*heads, 1.0, causal=True)[0].transpose(0, 1)

    return {"out": torch.cat([one(slice(*ends)) for ends in pairwise(STARTS)])}


def _groups(make: Maker) -> Data:
    out = make.blank(QUERIES, SIZE, dtype=torch.float8_e4m3fn)
    scales = make.blank(QUERIES, SIZE // 128, dtype=torch.float32)
    return Data(x=make.normal(QUERIES, SIZE), out=out, scales=scales, N=SIZE)


def _quantized(d: Data) -> dict[str, Any]:
    scales = d.x.float().abs().view(QUERIES, -1, 128).amax(2) / 448
    return {"scales": scales, "out": d.x / scales.repeat_interleave(128, 1)}


WORKLOADS = [
    Workload(
        "field",
        "rmsnorm_gemm",
        fused.rmsnorm_gemm,
        lambda make: _linear(make, eps=1e-5),
        blocks("x", "w", "out"),
        grid(),
        tiled(TILES),
        lambda d: {"out": product(d.x, d.w) * (d.x.float().square().mean(1, True) + d.eps).rsqrt()},
    ),
    Workload(
        "field",
        "weight_bias_grad",
        fused.weight_bias_grad,
        lambda make: _linear(
            make,
            dy=make.normal(SIZE, SIZE),
            dw=make.blank(SIZE, SIZE),
            db=make.blank(SIZE, dtype=torch.float32),
            ROWS=SIZE,
        ),
        lambda c: {"dy": (c.BK, c.BM), "x": (c.BK, c.BN), "dw": (c.BM, c.BN)},
        grid(),
        tiled(TILES),
        lambda d: {"dw": product(d.dy.T, d.x.T), "db": d.dy.float().sum(0)},
    ),
    Workload(
        "field",
        "block_sparse",
        fused.block_sparse,
        lambda make: Data(
            **vars(operands(make)), keep=make.integers(0, 2, SIZE // 128, SIZE // 64)
        ),
        blocks(),
        grid(),
        tiled(TILES),
        lambda d: {
            "c": product(d.a * d.keep.repeat_interleave(128, 0).repeat_interleave(64, 1), d.b)
        },
    ),
    Workload(
        "field",
        "best_match",
        fused.best_match,
        lambda make: _scores(
            make,
            QUERIES,
            score=make.blank(QUERIES, dtype=torch.float32),
            index=make.blank(QUERIES, dtype=torch.int32),
        ),
        lambda c: {"q": (c.BM, 128), "keys": (c.BN, 128)},
        lambda c: (QUERIES // c.BM,),
        configs("BM BN", *SCORE_TILES),
        _best,
    ),
    Workload(
        "field",
        "running_scores",
        fused.running_scores,
        lambda make: _scores(make, QUERIES, out=make.blank(QUERIES, KEYS)),
        lambda c: {"q": (c.BM, 128), "keys": (c.BN, 128), "out": (c.BM, c.BN)},
        lambda c: (QUERIES // c.BM,),
        configs("BM BN", *SCORE_TILES, (64, 64, 4, 3)),
        lambda d: {"out": product(d.q, d.keys).cumsum(1)},
    ),
    _guarded(flatten=True),
    _guarded(flatten=False),
    Workload(
        "field",
        "merge_heads",
        fused.merge_heads,
        lambda make: _linear(make, x=make.normal(SIZE // 64, SIZE, 64), HEADS=SIZE // 64),
        lambda c: {"x": (c.BH, c.BM, c.D), "w": (c.BN, c.BH * c.D), "out": (c.BM, c.BN)},
        grid(),
        configs(
            "BM BN BH",
            (128, 256, 1, 8, 4),
            (128, 256, 2, 8, 2),
            (128, 128, 2, 4, 3),
            (128, 128, 1, 4, 3),
            D=64,
        ),
        lambda d: {"out": product(d.x.transpose(0, 1).reshape(SIZE, SIZE), d.w)},
    ),
    Workload(
        "field",
        "pointwise_conv",
        fused.pointwise_conv,
        lambda make: Data(
            image=make.normal(1024, 512, 64),
            w=make.normal(1024, 1024),
            out=make.blank(512 * 64, 1024),
            CHANNELS=1024,
        ),
        lambda c: {"image": (c.BK, c.BH, c.W), "w": (c.BN, c.BK), "out": (c.BH * c.W, c.BN)},
        lambda c: (512 // c.BH, 1024 // c.BN),
        configs("BN BK", *(row[1:] for row in TILES), BH=2, W=64),
        lambda d: {"out": product(d.image.view(1024, -1).T, d.w)},
    ),
    Workload(
        "field",
        "moe_gather",
        fused.moe_gather,
        _experts,
        blocks("", "w", "out"),
        grid(),
        tiled(TILES),
        _routed,
    ),
    Workload(
        "field",
        "split_k_atomic",
        fused.split_k_atomic,
        _split_k,
        lambda c: {},
        lambda c: (*grid(1024, 1024)(c), 4),
        tiled(TILES),
        lambda d: {"c": product(d.a_ptr, d.b_ptr.T)},
    ),
    Workload(
        "field",
        "int8_gemm",
        fused.int8_gemm,
        _int8,
        lambda c: {},
        grid(),
        tiled(
            [
                (128, 256, 128, 8, 3),
                (256, 128, 128, 8, 3),
                (128, 128, 128, 4, 3),
                (128, 128, 64, 4, 3),
            ]
        ),
        lambda d: {"c_ptr": product(d.a_ptr, d.b_ptr.T) * d.scale},
    ),
    Workload(
        "field",
        "attention_dk_dv",
        attention.attention_dk_dv,
        _backward,
        lambda c: {
            name: (c.BM if name in ("q", "do") else c.BN, c.D) for name in "q k v do dk dv".split()
        },
        lambda c: (LENGTH // c.BN,),
        configs("BM BN", (64, 128, 8, 3), (32, 128, 8, 4), (64, 64, 4, 2), (32, 64, 4, 3), D=128),
        _gradients,
    ),
    Workload(
        "field",
        "paged_decode",
        attention.paged_decode,
        _paged,
        lambda c: {},
        lambda c: (SEQUENCES,),
        configs("", (4, 2), (4, 3), (4, 4), H=64, PAGE=PAGE, D=128),
        _decoded,
    ),
    Workload(
        "field",
        "varlen_attention",
        attention.varlen_attention,
        _ragged,
        lambda c: {
            name: (c.BN if name in "kv" else c.BM, 1, c.D) for name in ("q", "k", "v", "out")
        },
        lambda c: (4096 // c.BM, len(STARTS) - 1, HEADS),
        configs(
            "BM BN", (128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (64, 64, 4, 3), D=128
        ),
        _attended,
    ),
    Workload(
        "field",
        "group_quantize",
        fused.group_quantize,
        _groups,
        lambda c: {"x": (c.BM, c.GROUP), "out": (c.BM, c.GROUP)},
        lambda c: (QUERIES // c.BM,),
        configs("BM", (32, 4, 3), (64, 4, 3), (16, 4, 4), GROUP=128),
        _quantized,
    ),
]
