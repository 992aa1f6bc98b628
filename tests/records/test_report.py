import ast
import json
from dataclasses import replace

import pytest

from layoutc.records import Compiled, Report, Timed
from layoutc.records.explanations import ADVICE
from layoutc.records.journal import Journal, Place, read_folder
from layoutc.records.tables import render
from tests.cli.commands import ROOT

PLACE = Place("kernel", "/a.py", 3, False)
LEFT = Compiled(*vars(PLACE).values(), "left", "it has no dot", None, [], False, 1)


def test_every_advice_goes_by_a_phrase_that_some_reason_has():
    files = [path for folder in ("layoutc", "passes") for path in (ROOT / folder).rglob("*.py")]
    texts = [path.read_text() for path in files if path.name != "explanations.py"]
    nodes = (
        node
        for text in texts
        if any(p[:12] in text for p in ADVICE)
        for node in ast.walk(ast.parse(text))
    )
    strings = "\n".join(node.value for node in nodes if isinstance(getattr(node, "value", 0), str))
    assert [phrase for phrase in ADVICE if phrase not in strings] == [
        "no for loop",
        "only unrolled ones",
        "no innermost loop loads",
    ]  # Its own.


def test_variants_and_processes_fold_but_namesakes_do_not():
    generated = replace(LEFT, name="triton_mm", is_generated=True)
    records = [LEFT, replace(LEFT, is_cached=True, process=2), replace(LEFT, file="/b.py")]
    report = Report.of([*records, generated, replace(generated, file="/c.py")])
    counts = [(k.name, k.compiled, k.cached, k.processes) for k in report.kernels]
    assert counts == [("kernel", 1, 1, 2), ("kernel", 1, 0, 1), ("triton_mm", 2, 0, 1)]


def test_launches_are_counted_across_processes_and_shares_add_up(tmp_path):
    for launches in 2, 4:
        journal = Journal(str(tmp_path))
        tuned = Timed(
            PLACE, "v", "grid=1", "planner", {"triton": 20.0, "planner": 10.0}, microseconds=10.0
        )
        others = [
            Timed(replace(PLACE, name="other"), "v", f"grid={n}", microseconds=n) for n in (1, 9)
        ]
        for timed in tuned, *others:
            journal.add(timed)
        for timed in [tuned] * launches + others:
            journal.count_launch(timed)
    with next(tmp_path.glob("*.jsonl")).open("a") as file:
        file.write('["Timed", {"ker')
    report = Report.of(read_folder(tmp_path))
    rows = json.loads(json.dumps(report.as_json()))["timings"]
    assert [(r["name"], r["sizes"], r["launches"], r["share"]) for r in rows] == [
        ("kernel", "grid=1", 6, 0.75),
        ("other", "2 sizes", 4, 0.25),
    ]
    assert "75.0% 6 20.0 10.0 2.00 kernel grid=1 planner" in " ".join(str(report).split())
    assert "0.08 ms, and 0.14 ms under plain Triton" in str(report)


@pytest.mark.parametrize("width", [None, 80])
def test_users_text_stays_text(width):
    text = render(
        Report.of([replace(LEFT, file="/[red]\x1b[2J\n:a:.py"), "note\x1b]0;x\x07"]), width
    )
    assert "/[red] [2J :a:.py:3" in text and text.replace("\n", "").isprintable()
    assert width is None or max(map(len, text.splitlines())) <= width
