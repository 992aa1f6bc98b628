import layoutc
from tests.cli.commands import ROOT
from tools.corpus.files import sources
from tools.fuzz.growth import SHAPES
from tools.fuzz.trial import Fuzzer


def test_mutated_ir_gives_a_module_or_an_error():
    texts = [source.text for source in sources([ROOT / "examples", ROOT / "lit_tests"])]
    fuzzer = Fuzzer(texts + [shape(3) for shape in SHAPES])
    faults = {seed: fuzzer.fault(fuzzer.input(seed)) for seed in range(2000)}
    assert {seed: fault for seed, fault in faults.items() if fault} == {}
    assert min(fuzzer.outcomes["modules"], fuzzer.outcomes["errors"]) > 100


def test_the_fuzzer_notices_another_exception(monkeypatch):
    monkeypatch.setattr(layoutc, "parse_all", lambda text: [][0])
    assert "IndexError" in Fuzzer([]).fault("module {}")
