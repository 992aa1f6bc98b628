import json
import multiprocessing
import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layoutc import UsageError
from layoutc.records.decisions import Decision, Sizes, add_decisions, nearest, read_decisions

STORED = Path(__file__).parents[1] / "data" / "decisions" / "version-1.json"
ONE = Decision("k", [8, 1, 1], {"K": 64}, "triton", "a chip", "3.9.0", "source", "variant")


def test_a_file_of_version_1_opens_whole_and_is_written_as_it_was(tmp_path):
    decisions, file = read_decisions(STORED), tmp_path / "again.json"
    assert {each.plan for each in decisions} > {"triton", "planner"}
    add_decisions(file, reversed(decisions))
    assert file.read_text() == STORED.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_reads_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(STORED.read_text()), indent="\t", sort_keys=True)
    (file := tmp_path / "saved.json").write_text(text, encoding, newline="\r\n")
    assert read_decisions(file) == read_decisions(STORED)


def add_many(file, first):
    for size in range(first, first + 15):
        add_decisions(file, [replace(ONE, arguments={"K": size}), replace(ONE, plan="planner")])


def test_processes_add_at_once_and_an_earlier_decision_stands(tmp_path):
    (link := tmp_path / "link.json").symlink_to(file := tmp_path / "decisions.json")
    add_decisions(link, [ONE])
    file.chmod(0o640)
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=add_many, args=(link, first)) for first in (0, 15, 30, 45)]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        assert ONE in read_decisions(file)
    assert [(d.arguments["K"], d.plan) for d in read_decisions(file)] == [
        (k, "triton") for k in [*range(60), 64]
    ]
    assert (sorted(tmp_path.iterdir()), file.stat().st_mode & 0o777) == ([file, link], 0o640)


def test_a_process_that_is_killed_as_it_writes_leaves_the_file_whole(tmp_path):
    def die_writing():
        os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
        add_decisions(file, [replace(ONE, kernel="lost")])

    add_decisions(file := tmp_path / "decisions.json", [ONE])
    (worker := multiprocessing.get_context("fork").Process(target=die_writing)).start()
    worker.join()
    assert (worker.exitcode, read_decisions(file)) == (-9, [ONE])
    assert len(add_decisions(file, [replace(ONE, kernel="next")])) == 2
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('"version": 1', '"version": 2', "has version 2"),
        ('"format"', '"form"', "no file of decisions"),
        ('"decisions": [', '"decisions": 1, "x": [', "must be a list"),
        ('"plan": "triton"', '"plan": "warp-specialise"', "decision 1 .on .k..: .* unknown pass"),
        ('"plan": "triton", ', "", "lacks 'plan'"),
        ('"chip"', '"chips"', "no entry 'chips'"),
        ("[8, 1, 1]", "[8, true, 1]", "three integers"),
        ("64", "1e999", "an object of integers"),
        ("\n]}", "", "damaged"),
        ("\n]}", ",\n]}", ":2:.*no comma after the last entry"),
        ('"plan": "triton"', '"plan": " "', "must not be empty"),
    ],
)
def test_damage_is_named(tmp_path, old, new, phrase):
    add_decisions(file := tmp_path / "decisions.json", [ONE])
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(UsageError, match=phrase):
        read_decisions(file)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 600), st.integers(0, 9), st.binary(max_size=3))
def test_any_damage_gives_decisions_or_our_error(tmp_path_factory, start, length, junk):
    file, data = tmp_path_factory.getbasetemp() / "fuzzed.json", STORED.read_bytes()
    file.write_bytes(data[:start] + junk + data[start + length :])
    try:
        decisions = read_decisions(file)
    except UsageError as error:
        assert str(file) in str(error)
    else:
        assert all(
            nearest(decisions, each.sizes).sizes.distance(each.sizes) == 0 for each in decisions
        )


def test_the_nearest_sizes_decide_but_a_scheduled_plan_holds_for_its_own_alone():
    large, split = (
        replace(ONE, arguments={"K": 4096}),
        replace(ONE, arguments={"K": 512}, plan="stream-k"),
    )
    found = [
        nearest([ONE, large, split], Sizes((8, 1, 1), {"K": K}))
        for K in (1, 500, 512, 520, 1 << 20)
    ]
    assert found == [ONE, ONE, split, large, large]
    assert nearest([split], ONE.sizes) is None
