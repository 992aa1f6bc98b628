"""A tile with two users, each of which may stand in a branch or an inner loop."""

from itertools import product

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, blank

LOADS = "descriptor", "pointers", "odd_pitch"
USES = "left", "right", "transposed", "elements", "sum"
PLACES = "trip", "branch", "loop", "branch_in_loop"
USERS = list(product(USES, PLACES))


@triton.jit
def use(acc, tile, fixed, turn, HOW: tl.constexpr):
    if HOW == "left":
        acc = tl.dot(tile + turn.to(tl.float16), fixed, acc)
    if HOW == "right":
        acc = tl.dot(fixed, tile, acc)
    if HOW == "transposed":
        acc = tl.dot(tile, fixed.T, acc)
    if HOW == "elements":
        acc = tile * turn - acc
    if HOW == "sum":
        acc += tl.sum(tile, 1)[:, None]
    return acc


@triton.jit
def use_in(acc, tile, fixed, trip, turns, HOW: tl.constexpr, PLACE: tl.constexpr):
    if PLACE == "loop" or PLACE == "branch_in_loop":
        for turn in range(turns):
            if PLACE == "loop" or turn != 1:
                acc = use(acc, tile, fixed, turn, HOW)
    elif PLACE == "trip" or trip != 1:
        acc = use(acc, tile, fixed, trip, HOW)
    return acc


@triton.jit
def two_users(
    a,
    same_a,
    b,
    out,
    trips,
    turns,
    LOAD: tl.constexpr,
    FIRST: tl.constexpr,
    FIRST_PLACE: tl.constexpr,
    SECOND: tl.constexpr,
    SECOND_PLACE: tl.constexpr,
    WS: tl.constexpr,
):
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)
    acc, fixed = tl.zeros((64, 64), tl.float32), b.load([0, 0])
    for trip in tl.range(0, trips, warp_specialize=WS):
        if LOAD == "descriptor":
            tile = a.load([trip * 64, 0])
        else:
            tile = tl.load(same_a + (trip * 64 + rows) * (63 + (LOAD == "pointers")) + columns)
        acc = use_in(acc, tile, fixed, trip, turns, FIRST, FIRST_PLACE)
        acc = use_in(acc, tile, fixed, trip, turns, SECOND, SECOND_PLACE)
    tl.store(out + rows * 64 + columns, acc)


def two_users_case(load, first, second, trips=5):
    """Small integers, so that every sum is exact."""

    def build(rng, **_):
        a, b = (rng.integers(-2, 3, (n * 64, 64)).astype(np.float16) for n in (trips, 1))
        arrays = {"a": Tiled(a, (64, 64)), "same_a": a, "b": Tiled(b, (64, 64))}
        others = {"out": blank((64, 64), np.float32), "trips": trips, "turns": 3}
        return Problem((1,), arrays | others, {"out": None})

    names = "LOAD", "FIRST", "FIRST_PLACE", "SECOND", "SECOND_PLACE"
    return Case(two_users, build, dict(zip(names, (load, *first, *second), strict=True)))
