"""Each kind of fault, in the smallest module that has it, and what its report says."""

import numpy as np
import pytest

import layoutc

HEADER = """
#flat = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#lanes = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!bar = !ttg.memdesc<1xi64, #flat, #ttg.shared_memory, mutable>
!buf = !ttg.memdesc<128xi32, #flat, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x128xi32, #flat, #ttg.shared_memory, mutable>
!row = tensor<128xi32, #lanes>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
tt.func public @kernel(%out: !tt.ptr<i32>, %again: !tt.ptr<i32>) {
"""
SET_UP = """
%0 = arith.constant 0 : i32
%1 = arith.constant 1 : i32
%full = ttg.local_alloc : () -> !bar
%other = ttg.local_alloc : () -> !bar
%ring = ttg.local_alloc : () -> !ring
%data = ttg.memdesc_index %ring[%1] : !ring -> !buf
ttng.init_barrier %full, 1 : !bar
ttng.init_barrier %other, 1 : !bar
"""
WRITE = """%x = tt.make_range {start = 0 : i32, end = 128 : i32} : !row
ttg.local_store %x, %d : !row -> !buf loc("mine.py":3:4)"""
READ = '%y = ttg.local_load %data : !buf -> !row loc("mine.py":9:2)'


def module(body):
    return f"{HEADER}{SET_UP}{body}\ntt.return\n}}}}"


def two_partitions(default, worker):
    return module(f"""ttg.warp_specialize(%full, %other, %data, %0, %1, %again)
default {{\n{default}\nttg.warp_yield\n}}
partition0(%f: !bar, %o: !bar, %d: !buf, %z: i32, %u: i32, %p: !tt.ptr<i32>) num_warps(4) {{
{worker}\nttg.warp_return\n}} : (!bar, !bar, !buf, i32, i32, !tt.ptr<i32>) -> ()""")


def wait(barrier, parity):
    return f"ttng.wait_barrier %{barrier}, %{parity} : !bar\n"


def arrive(barrier):
    return f"\nttng.arrive_barrier %{barrier}, 1 : !bar\n"


def fault(text, seed=0):
    array = np.zeros(4, np.int32)
    with pytest.raises(layoutc.SimulationError) as caught:
        layoutc.simulate(text, 1, array, array[1:], seed=seed)
    return caught.value


def test_a_right_hand_over_passes():
    text = two_partitions(wait("full", 0) + READ, WRITE + arrive("f"))
    report = layoutc.simulate(text, 1, np.zeros(1, np.int32), np.zeros(1, np.int32))
    assert (report.barrier_waits, report.shared_bytes_through_registers) == (1, 1024)


@pytest.mark.parametrize("seed", range(8))
def test_a_race_is_found_in_every_schedule_and_both_sides_are_named(seed):
    text = two_partitions(wait("full", 0) + READ, WRITE + arrive("f") + WRITE.partition("\n")[2])
    error = fault(text, seed)
    assert error.kind == "race"
    for phrase in (
        "buffer %ring, slot 1",
        "'ttg.local_load' in the default partition",
        "mine.py:9:2",
    ):
        assert phrase in str(error)
    for phrase in "'ttg.local_store' in partition0", "mine.py:3:4":
        assert phrase in str(error)


@pytest.mark.parametrize("seed", range(4))
def test_a_race_through_two_arguments_that_overlap(seed):
    store = "%q = tt.addptr %out, %1 : !tt.ptr<i32>, i32\ntt.store %q, %1 : !tt.ptr<i32>"
    assert (
        "in global memory"
        in fault(two_partitions(store, "%v = tt.load %p : !tt.ptr<i32>"), seed).message
    )


def test_a_deadlock_shows_who_waits_for_whom():
    error = fault(two_partitions(wait("full", 0) + arrive("other"), wait("o", "z") + arrive("f")))
    assert error.kind == "deadlock"
    assert "waits for partition0, on barrier %full with parity 0" in str(error)
    assert "waits for the default partition, on barrier %other" in str(error)
    assert "lacks 1 of 1 arrival(s)" in str(error)


@pytest.mark.parametrize("seed", range(8))
def test_a_wait_that_could_miss_its_phase(seed):
    error = fault(two_partitions(wait("full", 0), arrive("f") * 2), seed)
    assert error.kind in ("phase", "deadlock")


def test_a_wait_that_could_pass_a_lap_early():
    text = two_partitions(
        WRITE.replace("%d", "%data").replace("%x", "%w") + "\n" + wait("full", 1), arrive("f") * 2
    )
    messages = {fault(text, seed).message.partition(" on ")[0] for seed in range(30)}
    assert messages == {"early phase", "missed phase"}


@pytest.mark.parametrize(
    ("body", "kind", "phrase"),
    [
        ("ttng.inval_barrier %full : !bar" + arrive("full"), "uninitialized", "not initialized"),
        ("ttng.arrive_barrier %full, 2 : !bar", "phase", "gets 2 arrival(s)"),
        ("ttg.local_dealloc %ring : !ring\n" + READ, "use-after-free", "freed by"),
        (
            "%2 = arith.constant 2 : i32\n%s = ttg.memdesc_index %ring[%2] : !ring -> !buf\n"
            "%v = ttg.local_load %s : !buf -> !row",
            "out-of-bounds",
            "no slot 2",
        ),
        (
            "%4 = arith.constant 4 : i32\n%q = tt.addptr %out, %4 : !tt.ptr<i32>, i32\n"
            "%v = tt.load %q : !tt.ptr<i32>",
            "out-of-bounds",
            "element 4 of 'out', which has 4",
        ),
        (
            "%n = arith.constant -1 : i32\n%q = tt.addptr %again, %n : !tt.ptr<i32>, i32\n"
            "tt.store %q, %n : !tt.ptr<i32>",
            "out-of-bounds",
            "element -1 of 'again'",
        ),
        (
            "%big = ttg.local_alloc : () -> !ttg.memdesc<15x4096xi32, #flat, #ttg.shared_memory, mutable>",
            "budget",
            "245760 bytes of shared memory",
        ),
        (
            "%t = ttng.tmem_alloc : () -> !ttg.memdesc<3x128x256xf32, "
            "#ttng.tensor_memory_encoding<blockM = 128, "
            "blockN = 256, colStride = 1>, #ttng.tensor_memory, mutable>",
            "budget",
            "768 columns of tensor memory",
        ),
        ("other.magic %0 : i32", "unsupported", "cannot simulate 'other.magic'"),
        ('%no = arith.constant false\ntt.assert %no, "too big" : i1', "assertion", "too big"),
        ("scf.for %i = %0 to %1 step %0 : i32 {}", "invalid", "never ends"),
        (
            "%yes = arith.constant true\nscf.while : () -> () { scf.condition(%yes) } do { scf.yield }",
            "deadlock",
            "spins",
        ),
    ],
)
def test_other_faults(body, kind, phrase):
    error = fault(module(body))
    assert (error.kind, error.location.line > 17) == (kind, True)
    assert phrase in str(error)


SUM = f"""{READ}
%twice = arith.addi %y, %y : !row
%sum = "tt.reduce"(%twice) <{{axis = 0 : i32}}> ({{
^bb0(%a: i32, %b: i32):
  %c = arith.addi %a, %b : i32
  tt.reduce.return %c : i32
}}) : (!row) -> i32
%no = arith.constant false
%odd = arith.trunci %sum : i32 to i1
"""


@pytest.mark.parametrize(
    "use",
    [
        "tt.store %out, %sum : !tt.ptr<i32>",
        "%q = tt.addptr %out, %sum : !tt.ptr<i32>, i32\n%v = tt.load %q : !tt.ptr<i32>",
        "scf.if %odd {}",
        "scf.for %i = %0 to %sum step %1 : i32 {}",
        "scf.while : () -> () { scf.condition(%odd) } do { scf.yield }",
        "%s = arith.select %odd, %0, %1 : i32\ntt.store %out, %s : !tt.ptr<i32>",
        "%copy = ttg.local_alloc %twice : (!row) -> !buf\n"
        "%back = ttg.local_load %copy : !buf -> !row\n"
        'tt.print "" {hex = false, isSigned = array<i32: 1>} : %back : !row',
    ],
)
def test_unwritten_data_is_a_fault_where_it_is_used_and_the_read_is_named(use):
    error = fault(module(SUM + use))
    assert error.kind == "uninitialized"
    assert "buffer %ring, slot 1 is used, but part of it was never written" in error.message
    assert "the read is 'ttg.local_load'" in error.message
    assert "mine.py:9:2" in error.message


def test_unwritten_data_may_be_dropped():
    dropped = """%s = arith.select %no, %sum, %1 : i32
tt.store %out, %s : !tt.ptr<i32>
tt.store %out, %sum, %no : !tt.ptr<i32>"""
    out = np.zeros(1, np.int32)
    layoutc.simulate(module(SUM + dropped), 1, out, out)
    assert out[0] == 1


def test_a_late_commit_on_an_invalidated_barrier_is_a_warning():
    commit, array = "ttng.tc_gen5_commit %full : !bar\n", np.zeros(1, np.int32)
    report = layoutc.simulate(module(commit + "ttng.inval_barrier %full : !bar"), 1, array, array)
    assert [warning.kind for warning in report.warnings] == ["race"]
    assert fault(module(commit + "ttng.init_barrier %full, 1 : !bar")).kind == "race"


def with_registers(request, cap=None):
    asked = f"%again) attributes {{requestedRegisters = array<i32: {request}>}}\ndefault"
    text = two_partitions("", "").replace("%again)\ndefault", asked)
    return text.replace("ttg.target", f"ttg.maxnreg = {cap} : i32, ttg.target") if cap else text


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (with_registers(264), "asks for 264 registers"),
        (with_registers(24, cap=512), "maxnreg is 512"),
        (with_registers(24, cap=176).replace("num_warps(4)", "num_warps(8)"), "need 67584"),
    ],
    ids=["request", "cap", "block"],
)
def test_more_registers_than_the_chip_has(text, phrase):
    error = fault(text)
    assert (error.kind, phrase in error.message) == ("budget", True)


@pytest.mark.parametrize(
    ("asked", "cap", "warnings"),
    [(16, None, []), (256, 256, []), (136, 80, []), (144, 80, ["budget"])],
)
def test_requests_that_leave_the_default_partition_too_little_are_a_warning(asked, cap, warnings):
    array = np.zeros(1, np.int32)
    report = layoutc.simulate(with_registers(asked, cap), 1, array, array)
    assert [warning.kind for warning in report.warnings] == warnings


def test_buffers_that_are_never_live_together_fit():
    big = "ttg.local_alloc : () -> !ttg.memdesc<9x4096xi32, #flat, #ttg.shared_memory, mutable>"
    array = np.zeros(1, np.int32)
    assert layoutc.simulate(module(f"%a = {big}\n%b = {big}"), (2, 3), array, array).programs == 6


@pytest.mark.parametrize(
    ("grid", "arguments", "phrase"),
    [
        (1, [np.zeros(1, np.int32)], r"takes 2 arguments \(out, again\), not 1"),
        (
            1,
            [np.zeros(1, np.int32), np.zeros(1)],
            "'again' takes an array of int32, not of float64",
        ),
        (1, [np.zeros(1, np.int32), 3], "'again' takes a NumPy array"),
        (1, [np.zeros(2, np.int32)[::-1]] * 2, "negative stride"),
        ((1, 1, 1, 1), [np.zeros(1, np.int32)] * 2, "a grid is one to three counts"),
    ],
)
def test_bad_arguments(grid, arguments, phrase):
    with pytest.raises(layoutc.UsageError, match=phrase):
        layoutc.simulate(module(""), grid, *arguments)


def test_a_buffer_with_an_encoding_for_another_memory_is_invalid():
    encoding = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
    text = f"""tt.func public @k() {{
      %a = ttng.tmem_alloc : () -> !ttg.memdesc<128x128xf32, {encoding}, #ttng.tensor_memory, mutable>
      tt.return
    }}"""
    with pytest.raises(layoutc.SimulationError, match="not one for the memory"):
        layoutc.simulate(text, 1)
