"""Random programs, against a graph of happens-before with a node for each warp at each op."""

from itertools import combinations

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.sim.kernel import Lowering
from layoutc.sim.launch import Simulation

PROGRAMS, WARPS, TILE = 3, 2, 64
HEADER = f"""
#lanes = #ttg.blocked<{{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [2], order = [0]}}>
!row = tensor<{TILE}xi32, #lanes>
!pointers = tensor<{TILE}x!tt.ptr<i32>, #lanes>
module attributes {{"ttg.num-warps" = {WARPS} : i32, ttg.target = "cuda:90"}} {{
tt.func public @kernel(%data: !tt.ptr<i32>, %flags: !tt.ptr<i32>) {{
%me = tt.get_program_id x : i32
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%base = tt.splat %data : !tt.ptr<i32> -> !pointers
"""
programs = st.integers(0, PROGRAMS - 1)
accesses = st.tuples(
    st.sampled_from(["load", "store", "add"]), programs, st.sampled_from([0, 32, 40])
)
booleans = st.sampled_from([True, True, True, False])
hand_overs = st.tuples(st.just("hand over"), programs, programs, *[booleans] * 4)
barriers = st.tuples(st.just("barrier"), programs)


def ops_of(steps):
    """In an order in which they can run, each with its program."""
    for number, (kind, program, *details) in enumerate(steps):
        if kind != "hand over":
            yield program, kind, *details
            continue
        taker, meets_before, releases, acquires, meets_after = details
        yield from [(program, "barrier")] * meets_before
        yield program, "signal", number, releases
        yield taker, "wait", number, acquires
        yield from [(taker, "barrier")] * meets_after


def text_of(n, kind, at=0, is_ordered=False):
    tile = f"""%i{n} = tt.make_range {{start = {at} : i32, end = {at + TILE} : i32}} : !row
    %p{n} = tt.addptr %base, %i{n} : !pointers, !row
    %v{n} = arith.constant dense<{1000 * (n + 1) ** 3}> : !row\n"""
    flag = (
        f"%i{n} = arith.constant {at} : i32\n%p{n} = tt.addptr %flags, %i{n} : !tt.ptr<i32>, i32\n"
    )
    scalar = ": (!tt.ptr<i32>, i32) -> i32"
    order = ("release" if kind == "signal" else "acquire") if is_ordered else "relaxed"
    return {
        "barrier": "ttg.barrier all",
        "load": f"{tile}%r{n} = tt.load %p{n} : !pointers",
        "store": f"{tile}tt.store %p{n}, %v{n} : !pointers",
        "add": f"{tile}%r{n} = tt.atomic_rmw add, relaxed, gpu, %p{n}, %v{n} : (!pointers, !row) -> !row",
        "signal": f"{flag}%r{n} = tt.atomic_rmw exch, {order}, gpu, %p{n}, %one {scalar}",
        "wait": f"""{flag}scf.while : () -> () {{
            %r{n} = tt.atomic_rmw add, {order}, gpu, %p{n}, %zero {scalar}
            %c{n} = arith.cmpi eq, %r{n}, %zero : i32
            scf.condition(%c{n}) }} do {{ scf.yield }}""",
    }[kind]


def module_of(ops):
    parts = [
        f"""%k{n} = arith.constant {program} : i32\n%mine{n} = arith.cmpi eq, %me, %k{n} : i32
        scf.if %mine{n} {{\n{text_of(n, *op)}\n}}\n"""
        for n, (program, *op) in enumerate(ops)
    ]
    return layoutc.parse(f"{HEADER}{''.join(parts)}tt.return\n}}}}")


def has_race(ops):
    graph, last, touched = nx.DiGraph(), {}, []
    for n, (program, kind, *details) in enumerate(ops):
        for warp in range(WARPS):
            node = n, 0 if kind == "barrier" else warp
            graph.add_edge(last.get((program, warp), "start"), node)
            last[program, warp] = node
            if kind in ("load", "store", "add"):
                first = details[0] + 32 * warp
                touched.append((node, kind, set(range(first, first + 32))))
        if kind == "wait" and details[1] and ops[n - 1][3]:
            graph.add_edge((n - 1, 0), (n, 0))
    return any(
        (mine != theirs or mine == "store") and places & others and not nx.has_path(graph, a, b)
        for (a, mine, places), (b, theirs, others) in combinations(touched, 2)
    )


def test_a_race_is_found_exactly_where_no_path_orders_two_accesses():
    verdicts = []

    @settings(max_examples=250)
    @given(st.lists(accesses | hand_overs | barriers, min_size=4, max_size=9), st.integers(0, 9))
    def check(steps, seed):
        ops, races = list(ops_of(steps)), []
        simulation = Simulation(
            module_of(ops), seed, on_race=races.append, lower=lambda _: Lowering()
        )
        simulation.run(PROGRAMS, [np.zeros(128, np.int32), np.zeros(len(steps), np.int32)])
        assert bool(races) == has_race(ops)
        verdicts.append(bool(races))

    check()
    assert 0.2 < np.mean(verdicts) < 0.8
