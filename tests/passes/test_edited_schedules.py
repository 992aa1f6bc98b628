"""Whatever schedule is written between `schedule-loops` and `expand-schedules`, the kernel is right."""

from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.analysis.pipelining.rings import Rings
from layoutc.analysis.pipelining.trip import Trip
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import lc, ttg, ttng
from layoutc.dialects.loop_schedule import (
    STAGE,
    SYNCHRONOUS,
    TAKES_TURNS,
    UNROLLED,
    Place,
    places_in,
    set_places,
)
from layoutc.ir.attributes import UNIT
from layoutc_passes import WarpSpecialize
from tests.cases import hazards
from tests.cases.model import Case, Problem, Tiled, blank, finish, normal, simulate, ttgir, wide
from tests.cases.schedules import random_places, with_one_late
from tools.sim_judge.trial import solved

VERSION = str(installed_version())
STEPS = [step.name for step in WarpSpecialize().steps()]
EXPANDER = STEPS.index("expand-schedules")
MOST_TRIPS = 6


@triton.jit
def kernel(a, b, out, scales, K, KIND: tl.constexpr):
    acc = tl.zeros((128, 64), tl.float32)
    if KIND == "attention":
        query = a.load([0, 0])
    peak = tl.zeros((128,), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        if KIND == "plain":
            acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc)
        if KIND == "scaled":
            product = tl.dot(a.load([0, k]), b.load([0, k]).T)
            acc += product * tl.load(scales + 2 * k + tl.arange(0, 128))[:, None]
        if KIND == "attention":
            scores = tl.dot(query, b.load([0, k]).T)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights = tl.exp2(scores - new_peak[:, None]).to(tl.float16)
            acc = tl.dot(weights, b.load([64, k]), acc * tl.exp2(peak - new_peak)[:, None])
            peak = new_peak
    out.store([0, 0], acc.to(tl.float16))


def problem(rng, KIND, trips=MOST_TRIPS):
    a, b = (normal(rng, (128, 64 * MOST_TRIPS), scale=0.5) for _ in range(2))
    scales = normal(rng, (MOST_TRIPS, 128), np.float32)
    left, right, values = wide(a[:, : 64 * trips]), *np.split(wide(b[:, : 64 * trips]), 2)
    if KIND == "attention":
        keys, values = (x.reshape(64, trips, 64).swapaxes(0, 1) for x in (right, values))
        scores = wide(a[:, :64]) @ keys.reshape(-1, 64).T
        expected = np.exp2(scores - scores.max(1, keepdims=True, initial=0)) @ values.reshape(
            -1, 64
        )
    else:
        expected = left * (scales[:trips].T.repeat(64, 1) if KIND == "scaled" else 1) @ right.T
    arguments = {
        "a": Tiled(a, (128, 64)),
        "b": Tiled(b, (64, 64)),
        "out": Tiled(blank((128, 64)), (128, 64)),
        "scales": scales,
        "K": 64 * trips,
    }
    return Problem((1,), arguments, {"out": expected})


CASES = {kind: Case(kernel, problem, {"KIND": kind}) for kind in ("plain", "scaled", "attention")}


@cache
def scheduled(case, chip, options, before=""):
    pipeline = ",".join([f"{STEPS[0]}{{{options}}}", *STEPS[1:EXPANDER]])
    return layoutc.optimize(ttgir(case, chip), before + pipeline, version=VERSION)


def edit(rng, text, stages, kept=1):
    """Each partition's loop gets a schedule of its own, which keeps that share of the dependences.

    Returns the IR, and the last stage.
    """
    module, last = layoutc.parse(text, version=VERSION), 0
    for scope in module.find(ttg.WarpSpecialize):
        rings = Rings(scope)
        for block in dict.fromkeys(op.block for op in scope.walk() if STAGE in op.attributes):
            trip = Trip(block, rings, is_unrolled=rng.random() < 0.25)
            edges = list(trip.graph.edges(data="distance"))
            edges = [edge for edge in edges if rng.random() < kept]
            places = random_places(rng, trip.ops, edges, stages)
            set_places(places)
            last = max(last, *(place.stage for place in places.values()))
            flags = [(dot, SYNCHRONOUS, rng.random() < 0.1) for dot in trip.dots]
            flags += [(trip.loop, UNROLLED, trip.is_unrolled)]
            flags += [(trip.loop, TAKES_TURNS, rng.random() < 0.8)]
            for op, key, is_set in flags:
                op.attributes.pop(key, None)
                op.attributes |= {key: UNIT} if is_set else {}
    return str(module), last


def expanded(text):
    """With the reasons for which schedules were dropped."""
    remarks, pipeline = [], ",".join(STEPS[EXPANDER:])
    text = layoutc.optimize(text, pipeline, version=VERSION, on_remark=remarks.append)
    assert "lc." not in text
    return text, [remark.message for remark in remarks if remark.kind == "declined"]


def check(case, text, last_stage, seed):
    """With no trip, too few for the prologue, just enough, and enough for the rings to go round."""
    for trips in {0, max(last_stage - 1, 0), last_stage, last_stage + 1, MOST_TRIPS}:
        simulate(text, case.problem(trips=trips), seed)


EVERY_PLAN = pytest.mark.parametrize(
    ("chip", "options"), [(90, "consumers=1"), (90, "consumers=2 num-stages=4"), (100, "")]
)


@EVERY_PLAN
@pytest.mark.parametrize("kind", CASES)
def test_any_schedule_that_keeps_the_dependences_is_followed(kind, chip, options):
    case, last_stages = CASES[kind], set()
    for seed in range(4):
        text, last_stage = edit(Random(seed), scheduled(case, chip, options), 1 + seed)
        text, reasons = expanded(text)
        assert reasons == []
        check(case, text, last_stage, seed)
        last_stages.add(last_stage)
    simulate(finish(case, chip, text), case.problem())
    assert max(last_stages) >= 2


@EVERY_PLAN
def test_one_that_breaks_a_dependence_is_dropped_with_a_remark(chip, options):
    case, dropped = CASES["attention"], []
    for seed in range(3):
        text, _ = edit(Random(seed), scheduled(case, chip, options), 3, kept=0.7)
        text, reasons = expanded(text)
        simulate(text, case.problem(), seed)
        dropped += reasons
    assert dropped and all("must come after" in reason for reason in dropped)


@pytest.mark.parametrize("chip", [90, 100])
def test_each_signal_may_come_as_late_as_the_graph_allows(chip):
    """One trip later would be a deadlock, and a random schedule seldom comes so near."""
    case = CASES["attention"]
    text = scheduled(case, chip, "num-stages=2" + " consumers=1" * (chip == 90))

    def signals_in(module):
        return [op for op in module.find(lc.Exit) if STAGE in op.attributes]

    count = len(signals_in(layoutc.parse(text, version=VERSION)))
    assert count >= 2
    for index in range(count):
        module = layoutc.parse(text, version=VERSION)
        signal = signals_in(module)[index]
        trip = Trip(signal.block, Rings(*module.find(ttg.WarpSpecialize)))
        set_places(with_one_late(trip.ops, list(trip.graph.edges(data="distance")), signal, 3))
        late, reasons = expanded(str(module))
        assert reasons == []
        simulate(late, case.problem())


def test_a_tile_may_not_be_waited_for_later_than_it_is_overwritten():
    """The second dot comes a trip late with its wait, and the store that clears its tile does not."""
    case = replace(hazards.clearing_attention_case(), capabilities=(90,))
    unmarked = "choose-loops{unmarked=true baseline=false},"
    module = layoutc.parse(scheduled(case, 90, "consumers=1", unmarked), version=VERSION)
    wait = next(op for op in module.find(lc.Wait) if op.channel == "v")
    late = {*wait.results[0].uses, *(op for op in module.find(lc.ChannelOp) if op.channel == "v")}
    ops = sorted(places_in(wait.block), key=lambda op: op not in late)
    set_places({op: Place(int(op in late), order) for order, op in enumerate(ops)})
    text, reasons = expanded(str(module))
    assert reasons == ["did not follow the schedule: 'tt.store' must come after the 'lc.wait'"]
    simulate(text, solved(case))


@pytest.mark.parametrize("lag", [0, 1])
def test_consumers_take_turns_only_if_they_hold_their_slots_alike(lag):
    """Else the first could wait for a slot that the second frees only after its turn."""
    case = CASES["plain"]
    module = layoutc.parse(scheduled(case, 90, "consumers=2 num-stages=2"), version=VERSION)
    for stage, dot in zip((0, lag), module.find(ttng.WarpGroupDot), strict=True):
        places = {op: Place(stage, order) for order, op in enumerate(places_in(dot.block))}
        (release,) = dot.parent.find(lc.Release)
        set_places(places | {release: Place(2, len(places) if stage else -1)})
        dot.parent.attributes[TAKES_TURNS] = UNIT
    text, reasons = expanded(str(module))
    assert reasons == []
    check(case, text, 2, seed=0)
    assert ("%turn" in text) == (lag == 0)


@triton.jit
def adds_two_products(a, b, out, scales, K, BRANCHES: tl.constexpr):
    acc = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        if BRANCHES and k % 128 == 0:
            acc = tl.floor(acc)
        acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc)
        acc = tl.dot(a.load([0, K - 64 - k]), b.load([64, k]).T, acc)
    out.store([0, 0], acc.to(tl.float16))


@pytest.mark.parametrize("branches", [False, True])
def test_a_trip_may_begin_by_freeing_the_last_ones_slots(branches):
    """Each wait for a dot must name the sum, before any branch or dot of this trip has given it."""
    case = Case(adds_two_products, lambda rng, **_: problem(rng, "plain"), {"BRANCHES": branches})
    case = replace(case, capabilities=(90,))
    module = layoutc.parse(scheduled(case, 90, "consumers=1"), version=VERSION)
    places = places_in(module.find(ttng.WarpGroupDot)[0].block)
    ops = sorted(places, key=lambda op: (not isinstance(op, lc.Release), places[op].order))
    set_places({op: Place(int(isinstance(op, lc.Release)), at) for at, op in enumerate(ops)})
    text, reasons = expanded(str(module))
    assert reasons == []
    simulate(finish(case, 90, text), solved(case))
