"""Races between programs, and programs that wait for each other."""

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from examples.kernels import synchronizing
from layoutc.bridge.compat import installed_version
from layoutc.bridge.lowering import lowering_of
from layoutc.sim.launch import Simulation
from tests.cases.polls import newer_atomics
from tests.sim.programs import VERSION, fault_in, fault_of, finished
from tools.mutants import BETWEEN_PROGRAMS, mutants

BLOCK = 256
each_kernel = pytest.mark.parametrize("kernel", synchronizing.KERNELS, ids=lambda k: k.__name__)


def arguments_for(programs):
    x = np.random.default_rng(0).integers(1, 9, (programs, BLOCK)).astype(np.float32)
    return x, np.zeros(BLOCK, np.float32), np.zeros(programs + 1, np.int32), np.zeros_like(x)


def text_of(kernel):
    return finished(kernel, *arguments_for(1), BLOCK=BLOCK)


def simulation_of(text, **options):
    return Simulation(layoutc.parse(text, version=VERSION), lower=lowering_of, **options)


@each_kernel
@pytest.mark.parametrize(("programs", "seed"), [(2, 0), (5, 1), (20, 2), (300, 3)])
def test_right_locks_counters_and_hand_overs_are_clean(kernel, programs, seed):
    x, out, *others = arguments_for(programs)
    assert fault_in(text_of(kernel), programs, x, out, *others, seed=seed) is None
    np.testing.assert_array_equal(out, x.sum(0))


@each_kernel
def test_every_mutant_is_caught_but_for_a_barrier_that_triton_puts_back(kernel):
    outcomes = {}
    for kind, line, mutant in mutants(text_of(kernel), BETWEEN_PROGRAMS):
        x, out, *others = arguments_for(4)
        fault = fault_in(mutant, 4, x, out, *others)
        is_wrong = not fault and kind == "drop an atomic" and (out != x.sum(0)).any()
        outcomes[kind, line] = "wrong sum" if is_wrong else fault and fault.kind
    assert len(outcomes) >= 6
    assert set(outcomes.values()) <= {"race", "deadlock", "wrong sum", None}
    survivors = [kind for (kind, _), caught in outcomes.items() if not caught]
    # From 3.9 on, Triton makes the warps meet before every release.
    assert survivors == ["drop a barrier"] * (installed_version() >= (3, 9))


@triton.jit
def add_up(x, total):
    i = tl.arange(0, 256)
    old = tl.load(total + i)
    tl.store(total + i, old + tl.load(x + tl.program_id(0) * 256 + i), mask=i >= 70)


def test_a_finding_names_both_accesses_their_lines_programs_and_warps_and_the_element():
    fault = fault_of(add_up, 3, np.ones(768, np.float32), np.zeros(256, np.float32))
    headline, found, other = fault.message.splitlines()
    assert headline == (
        "race on 'total' in global memory, element 70: nothing orders this read with a write, "
        "in program (1, 0, 0)"
    )
    assert "'tt.load' in the default partition (warp 1) at" in found
    assert "'tt.store' in the default partition (warp 1) of program (0, 0, 0) at" in other
    first = add_up.fn.__code__.co_firstlineno
    assert [place.line - first for place in fault.places] == [3, 4]


def test_a_run_may_go_on_and_then_has_each_pair_of_ops_once():
    x, total, races = np.ones(768, np.float32), np.zeros(256, np.float32), []
    simulation_of(finished(add_up, x, total), on_race=races.append).run(3, [x, total])
    assert total[-1] == 3
    assert [race.message.partition("this ")[2][:17] for race in races] == [
        "read with a write",
        "write with a writ",
    ]


@triton.jit
def fill(out, step):
    tl.store(out + tl.arange(0, 256), tl.program_id(0) * step + 7)


@triton.jit
def fill_and_read_back(out, copies):
    i = tl.arange(0, 256)
    tl.store(out + i, i)
    tl.store(copies + tl.program_id(0) * 256 + i, tl.load(out + i, volatile=True))


@triton.jit
def fill_twice(out, step):
    tl.store(out + tl.arange(0, 256), 1, mask=tl.program_id(0) == 0)
    tl.debug_barrier()
    tl.store(out + tl.arange(0, 256), 2)


def test_stores_of_the_same_value_are_no_fault():
    out = np.zeros(256, np.int32)
    assert fault_of(fill, 20, out, 0) is None
    assert fault_of(fill_and_read_back, 20, out, np.zeros(20 * 256, np.int32)) is None
    assert "this write with a write" in fault_of(fill, 2, out, 1).message


def test_a_store_of_the_same_value_still_races_with_what_came_before_that_value():
    fault = fault_of(fill_twice, 2, np.zeros(256, np.int32), 0)
    assert fault.places[0].line - fault.places[1].line == 2


@triton.jit
def copy(x, y):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, tl.load(x + i))


def test_arguments_that_overlap_are_one_memory_whatever_their_types():
    data = np.arange(640, dtype=np.int32)
    assert fault_of(copy, 2, data[:256], data[256:]) is None
    assert "'y' in global memory, element 128" in fault_of(copy, 2, data[128:], data).message
    halves = data.view(np.float16)
    assert fault_of(copy, 1, data[64:], halves, warps=1) is None
    assert "'y' in global memory, element 128" in fault_of(copy, 2, data[64:], halves).message


@triton.jit
def count(bins, places, SCOPE: tl.constexpr, PEEKS: tl.constexpr):
    at = tl.load(places + tl.program_id(0) * 128 + tl.arange(0, 128))
    if PEEKS and tl.program_id(0) == 1:
        tl.store(places + 128, tl.load(bins))
    else:
        tl.atomic_add(bins + at, 1, scope=SCOPE)


def test_atomics_race_only_with_plain_accesses_and_beyond_their_scope():
    def fault(programs, scope, peeks=False):
        places = np.random.default_rng(0).integers(0, 9, programs * 128, np.int32)
        return fault_of(count, programs, np.zeros(9, np.int32), places, SCOPE=scope, PEEKS=peeks)

    assert fault(30, "gpu") is fault(1, "cta") is None
    assert "an atomic write of cta scope" in fault(2, "cta").message
    assert "this read with an atomic write" in fault(2, "gpu", peeks=True).message


@triton.jit
def hand_over(data, flag, out, WAIT: tl.constexpr):
    if tl.program_id(0) == 1:
        tl.store(data, 5)
        tl.atomic_xchg(flag, 1)
    else:
        spins = 0
        if WAIT == "ignoring":
            tl.atomic_add(flag, 0)
        elif WAIT == "counting":
            while tl.atomic_add(flag, 0) == 0:
                spins += 1
        elif WAIT == "napping":
            while tl.atomic_add(flag, 0) == 0:
                spins += 1
                if spins % 64 == 0:
                    nap: tl.constexpr = "nanosleep.u32 32; mov.u32 $0, 0;"
                    tl.inline_asm_elementwise(nap, "=r", [], tl.int32, False, 1)
        elif WAIT == "plain":
            while tl.load(flag) == 0:
                tl.debug_barrier()
        elif WAIT == "bounded":
            while (tl.atomic_add(flag, 0) == 0) & (spins < 50):
                spins += 1
        else:
            while tl.load(flag, volatile=True) == 0:
                pass
            if WAIT == "volatile, then acquiring":
                tl.atomic_add(flag, 0, sem="acquire")
        tl.store(out, tl.load(data))
        tl.store(out + 1, spins)


@pytest.mark.parametrize(
    ("wait", "kind", "alone"),
    [
        ("counting", None, "deadlock"),
        ("napping", None, "deadlock"),
        ("plain", "race", "deadlock"),
        ("bounded", None, None),
        ("volatile, then acquiring", None, "deadlock"),
        ("volatile", "race", "deadlock"),
        ("ignoring", "race", None),
    ],
)
def test_ways_to_wait_for_a_later_program(wait, kind, alone):
    for seed in range(4):
        data, flag, out = np.zeros((3, 4), np.int32)
        fault = fault_of(hand_over, 2, data, flag, out, WAIT=wait, seed=seed)
        assert (fault and fault.kind) == kind
        assert fault or out[0] == 5
    fault = fault_of(hand_over, 1, *np.zeros((3, 4), np.int32), WAIT=wait)
    assert (fault and fault.kind) == alone


@triton.jit
def trusting(data, flags, out, TRUSTS: tl.constexpr):
    me, last = tl.program_id(0), tl.num_programs(0) - 1
    tl.store(data + me, me + 1)
    if TRUSTS == "the last to be last":
        tl.store(flags + 1 + me, tl.atomic_add(flags, 1))
        if me == last:
            tl.store(out, tl.sum(tl.load(data + tl.arange(0, 32))))
    else:
        reader, writer = (last, 0) if TRUSTS == "the first to be done" else (0, last)
        if me == writer:
            tl.atomic_xchg(flags, 1)
        elif me == reader:
            is_done = tl.atomic_add(flags, 0)
            tl.store(out, is_done + tl.load(data + writer))


@pytest.mark.parametrize(
    "trusts", ["the last to be last", "the first to be done", "the last to be done"]
)
@pytest.mark.parametrize("programs", [3, 32])
def test_no_kernel_may_rely_on_the_order_of_its_grid(trusts, programs):
    for seed in range(4):
        fault = fault_of(trusting, programs, *np.zeros((3, 40), np.int32), TRUSTS=trusts, seed=seed)
        assert "race on 'data'" in fault.message


@triton.jit
def semaphore(count, out):
    while tl.atomic_add(count, 1) >= 2:
        tl.atomic_add(count, -1)
    tl.store(out + tl.program_id(0), 1)
    tl.atomic_add(count, -1)


def test_a_semaphore_whose_waiters_keep_writing():
    count, out = np.zeros((2, 30), np.int32)
    assert fault_of(semaphore, 30, count, out) is None
    assert (count[0], out.sum()) == (0, 30)


@triton.jit
def same_table(table, counter, out):
    i = tl.arange(0, 128)
    tl.store(table + i, i + 1)
    tl.debug_barrier()
    ticket = tl.atomic_add(counter, 1, sem="relaxed")
    tl.store(out + ticket * 128 + i, tl.load(table + 127 - i))


def test_each_program_may_read_its_own_copy_of_a_value_that_all_store():
    for seed in range(3):
        assert fault_of(same_table, 40, *np.zeros((3, 40 * 128), np.int32), seed=seed) is None


@triton.jit
def many_to_many(sums, flags, out, LATE: tl.constexpr):
    me, half = tl.program_id(0), tl.num_programs(0) // 2
    if me < half:
        if me == LATE:
            tl.atomic_add(flags, 1, sem="release")
        tl.atomic_add(sums, 1, sem="relaxed")
        if me != LATE:
            tl.atomic_add(flags, 1, sem="release")
    else:
        while tl.atomic_add(flags, 0, sem="relaxed" if LATE == -2 else "acquire") < half:
            pass
        tl.store(out + me, tl.load(sums))


@pytest.mark.parametrize(("late", "races"), [(-1, False), (-2, True), (5, True), (29, True)])
def test_many_read_what_many_have_added_to(late, races):
    assert bool(fault_of(many_to_many, 60, *np.zeros((3, 60), np.int32), LATE=late)) == races


@triton.jit
def count_then_peek(bins, places, counter, out, peeked, WAITS: tl.constexpr):
    me = tl.program_id(0)
    tl.atomic_add(bins + tl.load(places + me * 128 + tl.arange(0, 128)), 1, sem="relaxed")
    tl.debug_barrier()
    ticket = tl.atomic_add(counter, 1, sem="acq_rel" if WAITS else "relaxed")
    if ticket == tl.num_programs(0) - 1:
        tl.store(out, tl.load(bins + peeked))


def test_scattered_atomics_race_only_at_the_elements_that_they_reach():
    places = np.random.default_rng(0).integers(2, 300, 12 * 128, np.int32)
    places[5] = 300

    def run(peeked, waits):
        bins, counter, out = np.zeros((3, 302), np.int32)
        fault = fault_of(count_then_peek, 12, bins, places, counter, out, peeked, WAITS=waits)
        return fault.message if fault else int(out[0])

    assert run(77, waits=True) == np.count_nonzero(places == 77) > 1
    assert "element 77: nothing orders this read with an atomic write" in run(77, waits=False)
    assert run(301, waits=False) == 0
    assert run(300, waits=False) == 1 or "of program (0, 0, 0)" in run(300, waits=False)


def test_programs_that_do_not_fit_on_the_chip_together_cannot_meet():
    simulation = simulation_of(text_of(synchronizing.sum_after_meeting), multiprocessors=2)
    assert simulation.run(32, arguments_for(32)).programs == 32
    with pytest.raises(
        layoutc.SimulationError, match=r"the 32 programs .* 1 cannot start"
    ) as caught:
        simulation.run(33, arguments_for(33))
    assert caught.value.kind == "deadlock"


def test_a_bound_on_the_programs_gives_way_to_those_that_are_waited_for():
    report = simulation_of(text_of(synchronizing.locked_sum), most_programs=3).run(
        40, arguments_for(40)
    )
    assert (report.programs, report.programs_left_out) == (3, 37)
    report = simulation_of(text_of(synchronizing.owner_sums), most_programs=3).run(
        40, arguments_for(40)
    )
    assert (report.programs, report.programs_left_out) == (40, 0)


@triton.jit
def through_table(table, x, step):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(row + step, tl.load(x + tl.program_id(0)))
    tl.store(table + tl.program_id(0), x.to(tl.int64))


def test_a_table_holds_addresses_of_the_host_both_ways():
    x, elsewhere = np.float32([1, 2, 0, 0]), np.zeros(2, np.float32)

    def find(address):
        is_inside = 0 <= address - elsewhere.ctypes.data < elsewhere.nbytes
        return ("elsewhere", elsewhere.view(np.uint8)) if is_inside else None

    table = np.int64([x.ctypes.data + 8, elsewhere.ctypes.data])
    text = finished(through_table, table, x, 1)
    assert fault_in(text, 2, table.copy(), x, 1).kind == "out-of-bounds"
    simulation_of(text, find_allocation=find).run(2, [table, x, 1])
    assert (x[3], elsewhere[1], *table) == (1, 2, x.ctypes.data, x.ctypes.data)
    assert "element 1" in fault_in(text, 2, table, x, 1).message


if hasattr(tl, "atomic_poll"):

    @pytest.mark.parametrize(
        ("programs", "order", "patience", "kind", "total"),
        [
            (3, "acquire", None, None, 3),
            (3, "acquire", 1000, None, 3),
            (3, "relaxed", None, "race", 0),
            (2, "acquire", None, "deadlock", 0),
            (2, "acquire", 1000, None, 0),
        ],
    )
    def test_atomic_loads_stores_and_polls(programs, order, patience, kind, total):
        data, flags, out = np.zeros((3, 384), np.int32)
        fault = fault_of(newer_atomics, programs, data, flags, out, SEM=order, PATIENCE=patience)
        assert (fault and fault.kind, out[0], out[128]) == (kind, total, kind is None)
