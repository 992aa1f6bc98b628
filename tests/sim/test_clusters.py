"""Clusters on Hopper, im2col, and indexed shared memory. tests/gpu runs the same launches."""

import numpy as np
import pytest

import layoutc
from tests.cases import clusters
from tests.cases.clusters import COLUMNS, COPIES, ON_HOPPER, ROWS
from tests.cases.launches import fault_of


@pytest.mark.parametrize("name", ON_HOPPER)
def test_results_are_numpys(name):
    launch, expected = ON_HOPPER[name]()
    assert not launch.simulate().warnings
    np.testing.assert_array_equal(launch.arrays()[-1], expected)


@pytest.mark.parametrize(
    ("name", "right", "wrong", "kind", "phrase"),
    [
        ("split_load", ", 2048", ", 8192", "deadlock", "lacks 6144 bytes"),
        ("multicast", ", 4096", ", 2048", "deadlock", "2048 bytes more than expected"),
        ("store_from_copies", ", 8192", ", 4096", "deadlock", "4096 bytes more than expected"),
        ("store_to_one_block_at_a_time", "[16, 0]", "[0, 0]", "race", "async_shared_store"),
        ("store_across_blocks", "ttng.wait_barrier", "//", "race", "async_shared_store"),
        (
            "remote_arrivals",
            "init_barrier %bar, 2",
            "init_barrier %bar, 3",
            "deadlock",
            "2 of 6 arrival",
        ),
        ("remote_arrivals", "fromCTA = 2", "multicastCTA = 1", "phase", "gets 2 arrival"),
        ("remote_arrivals", "ttng.cluster_barrier", "ttng.cluster_wait", "deadlock", "no cluster_"),
        ("indexed", "ttg.local_scatter", "//", "uninitialized", "ttg.local_gather"),
    ],
)
def test_a_broken_kernel_is_caught(name, right, wrong, kind, phrase):
    launch, _ = ON_HOPPER[name]()
    text = launch.ttgir()
    assert right in text
    error = fault_of(launch, text.replace(right, wrong))
    assert (error.kind, phrase in str(error)) == (kind, True), error


def test_the_two_halves_of_a_cluster_barrier():
    launch, expected = clusters.remote_arrivals()
    text, arrive = launch.ttgir(), "ttng.cluster_arrive {relaxed = false}\n"
    launch.simulate(text.replace("ttng.cluster_barrier", f"{arrive}ttng.cluster_wait"))
    assert launch.arrays()[-1].tolist() == expected
    assert fault_of(launch, text.replace("ttng.cluster_barrier", arrive * 2)).kind == "phase"


def test_a_store_cannot_report_to_another_blocks_barrier():
    """On a Hopper this kernel hangs."""
    launch, _ = clusters.async_store(COLUMNS, ROWS, 4096, paired=True)
    assert fault_of(launch).kind == "invalid"


def test_an_index_outside_a_buffer():
    launch, _ = clusters.indexed()
    launch.arguments[1][3, 5] = 32
    error = fault_of(launch)
    assert error.kind == "out-of-bounds"
    assert "32 elements along axis 1, and no element 32" in str(error)


def test_copies_of_a_buffer_that_would_differ_are_not_simulated():
    launch, _ = clusters.indexed((COLUMNS,))
    lines = launch.ttgir().splitlines()
    lines = [
        line.replace(str(list(COLUMNS)), str(list(COPIES))) if "swizzled_shared" in line else line
        for line in lines
    ]
    assert fault_of(launch, "\n".join(lines)).kind == "unsupported"


def test_each_block_has_its_own_shared_memory():
    launch, _ = clusters.tma_load((ROWS,), False, 4096)

    def with_ring(slots):
        ring = f"!ttg.memdesc<{slots}x32x64xf32, #shared, #smem, mutable>"
        first, last = f"%ring = ttg.local_alloc : () -> {ring}", f"ttg.local_dealloc %ring : {ring}"
        return launch.ttgir().replace("tt.return", f"{first}\n{last}\ntt.return")

    launch.simulate(with_ring(50))
    with pytest.raises(layoutc.SimulationError, match="over budget: 245760 bytes"):
        launch.simulate(with_ring(60))
