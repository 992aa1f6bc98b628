"""Random loops of integer ops, expanded and unrolled, against the loops as they were."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.dialects import scf
from layoutc.rewrite.expand_schedule import expand, guard_against_few_trips
from layoutc.rewrite.unroll import unroll_twice
from tests.cases.schedules import random_places

KERNEL = """
!p = !tt.ptr<i32>
tt.func public @f(%out: !p, %cell: !p, %log: !p, %lower: i32, %upper: i32, %step: i32) {{
  %true = arith.constant true
  {constants}
  {results} scf.for {unsigned} %i = %lower to %upper step %step {arguments} : i32 {{
    {body}
    scf.yield {yielded}
  }}
  {stores}
  tt.return
}}
"""
STORE = "%to{0} = tt.addptr {1}, {2} : !p, i32\ntt.store %to{0}, {3} : !p\n"
OPS = {
    "add": "%v{n} = arith.addi {a}, {b} : i32",
    "subtract": "%v{n} = arith.subi {a}, {b} : i32",
    "multiply": "%v{n} = arith.muli {a}, {b} : i32",
    "exchange": "%v{n} = tt.atomic_rmw exch, relaxed, gpu, %cell, {a} : (!p, i32) -> i32",
    "log": """%v{n}, %w{n} = scf.if %true -> (i32, i32) {{
        %used = tt.atomic_rmw add, relaxed, gpu, %log, %c3 : (!p, i32) -> i32
        %entry = tt.addptr %log, %used : !p, i32
        """
    + "".join(
        STORE.format(k, "%entry", f"%c{k}", v) for k, v in enumerate(("%c{n}", "{a}", "{b}"), 1)
    )
    + "scf.yield {b}, {a} : i32, i32 }} else {{ scf.yield %c0, %c0 : i32, i32 }}",
}
MOST_OPS = 8


class Loop(NamedTuple):
    text: str
    size: int
    edges: list[tuple[int, int, int]]
    loggers: list[int]
    is_unsigned: bool


def random_loop(rng):
    """A carried value may be yielded any value: another such, the counter, or one from outside."""
    carried = [f"%a{n}" for n in range(rng.randint(0, 4))]
    values, kinds, lines, makers, reads = ["%i", "%c7", *carried], [], [], {}, []
    for n in range(rng.randint(1, MOST_OPS)):
        kind, (a, b) = rng.choice([*OPS, "log"]), rng.choices(values, k=2)
        kinds.append(kind)
        lines.append(OPS[kind].format(n=n, a=a, b=b))
        reads += [(a, n), (b, n)][: 1 if kind == "exchange" else 2]
        made = [f"%v{n}", f"%w{n}"][: 1 + (kind == "log")]
        makers |= dict.fromkeys(made, n)
        values += made
    yielded = {argument: rng.choice(values) for argument in carried}
    edges = []
    for value, reader in reads:
        distance = 0
        while value in yielded and distance <= len(carried):
            value, distance = yielded[value], distance + 1
        edges += [(makers[value], reader, distance)] if value in makers else []
    if exchanges := [n for n, kind in enumerate(kinds) if kind == "exchange"]:
        edges += [(u, v, 0) for u, v in pairwise(exchanges)] + [(exchanges[-1], exchanges[0], 1)]
    is_unsigned = rng.random() < 0.2
    text = spell(rng, lines, yielded, is_unsigned)
    return Loop(
        text, len(lines), edges, [n for n, k in enumerate(kinds) if k == "log"], is_unsigned
    )


def spell(rng, lines, yielded, is_unsigned):
    types, count = ", ".join(["i32"] * len(yielded)), len(yielded)
    initial = ", ".join(f"{argument} = %c{n + 2}" for n, argument in enumerate(yielded))
    used = [n for n in range(count) if rng.random() < 0.8]
    return KERNEL.format(
        constants="\n".join(f"%c{n} = arith.constant {n} : i32" for n in range(MOST_OPS)),
        results=f"%r:{count} =" * bool(count),
        unsigned="unsigned" * is_unsigned,
        arguments=f"iter_args({initial}) -> ({types})" * bool(count),
        body="\n".join(lines),
        yielded=f"{', '.join(yielded.values())} : {types}" * bool(count),
        stores="".join(STORE.format(f"_{n}", "%out", f"%c{n}", f"%r#{n}") for n in used),
    )


def random_bounds(rng, trips, is_unsigned):
    """The step need not divide the span, which may be more than an `i32` holds, or negative."""
    least = 0 if is_unsigned else -(2**31)
    step = rng.choice((1, 3, 64, 2**32 // (trips + 3)))
    room = 2**32 - 1 - trips * step
    lower = least + rng.choice((0, room, min(2**31 - 2, room), rng.randint(0, room)))
    if trips:
        upper = lower + trips * step - rng.choice((0, step - 1, rng.randrange(step)))
    else:
        upper = rng.choice((lower, rng.randint(least, lower)))
    return [(bound + 2**31) % 2**32 - 2**31 for bound in (lower, upper, step)]


def run(text, bounds):
    """The loop's results with the cell's last value, and the entries of the log."""
    out, cell, log = (np.zeros(size, np.int32) for size in (4, 1, 256))
    layoutc.simulate(text, 1, out, cell, log, *bounds)
    return [*out, *cell], log[1 : 1 + log[0]].reshape(-1, 3).tolist()


def unroll(loop):
    guard_against_few_trips(loop)
    unroll_twice(loop)


@settings(max_examples=120)
@given(st.randoms(use_true_random=True), st.integers(1, 5), st.booleans())
def test_a_schedule_changes_nothing_but_the_order_that_it_asks_for(rng, stages, is_unrolled):
    """The exchanges must keep their order. The log has no dependences, so it shows the schedule."""
    loop = random_loop(rng)
    places = random_places(rng, range(loop.size), loop.edges, stages)
    module = layoutc.parse(loop.text)
    (op,) = module.find(scf.For)
    steady, _ = expand(op, {inner: places[n] for n, inner in enumerate(list(op.body)[:-1])})
    if is_unrolled:
        unroll(steady)
    last = max(place.stage for place in places.values())

    def time(numbered):
        index, (logger, *_) = numbered
        return index // len(loop.loggers) + places[logger].stage, places[logger].order

    for trips in range(last + 4):
        bounds = random_bounds(rng, trips, loop.is_unsigned)
        results, log = run(loop.text, bounds)
        assert len(log) == trips * len(loop.loggers)
        if trips >= last:
            log = [entry for _, entry in sorted(enumerate(log), key=time)]
        assert run(str(module), bounds) == (results, log)


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_an_unrolled_loop_does_the_same_in_the_same_order(rng):
    loop = random_loop(rng)
    module = layoutc.parse(loop.text)
    unroll(*module.find(scf.For))
    (pairs,) = module.find(scf.For)
    assert len(pairs.find(scf.If)) == 2 * len(loop.loggers)
    for trips in range(6):
        bounds = random_bounds(rng, trips, loop.is_unsigned)
        assert run(str(module), bounds) == run(loop.text, bounds)
