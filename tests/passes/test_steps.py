"""The steps of `warp-specialize`, run on their own: in order, out of order, and when they crash."""

from functools import cache, reduce
from itertools import combinations

import pytest

import layoutc
from layoutc.dialects import scf, tt
from layoutc.passmanager import PassManager, parse_pipeline, registered_passes
from layoutc_passes import WarpSpecialize
from layoutc_passes.warp_specialize.step import Step
from layoutc_passes.warp_specialize.step_order import RETIRED, STEP_ORDER
from tests.cases import CASES
from tests.cases.model import simulate, ttgir
from tests.cli.commands import EXAMPLES, ROOT

STEPS = [step.name for step in WarpSpecialize().steps()]
RELEASED_STEPS = """open-scopes swap-operands fold-views size-consumers deal-tiles load-early
simplify-accumulators partition place-buffers make-channels split-partitions divide-rows
store-directly stage-stores fit-rings issue-ahead lighten-scores overlap-softmax
overlap-dots take-turns share-registers lower-channels""".split()
PERSISTENT = "{multiprocessors=2}"
MATMUL = (EXAMPLES / "matmul_hopper.ttgir").read_text()


def run(text, pipeline, remarks=None):
    return layoutc.optimize(text, pipeline, on_remark=id if remarks is None else remarks.append)


@cache
def run_step(text, step):
    """The number of multiprocessors goes where the first release took it."""
    return run(text, step + PERSISTENT * (step == "deal-tiles"))


def run_in_turn(text, steps):
    return reduce(run_step, steps, text)


def without_aliases(text):
    """The printer names a new encoding by the names that are still free."""
    module = layoutc.parse(text)
    module.aliases, module.spellings = [a for a in module.aliases if a.is_location], {}
    return str(module)


@pytest.mark.parametrize(
    ("name", "chip", "steps"),
    [
        ("attention_causal", 90, STEPS),
        ("dequantize", 90, STEPS[1:]),
        ("guarded_store_flat", 100, STEPS),
        ("scaled_two_steps", 100, STEPS[1:]),
    ],
)
def test_one_by_one_they_give_what_the_pass_gives(name, chip, steps):
    """Without the planner in front, `open-scopes` calls it."""
    text = ttgir(CASES[name], chip)
    whole = run(text, f"warp-specialize{PERSISTENT}")
    assert "ttg.warp_specialize(" in whole
    assert without_aliases(run_in_turn(text, steps)) == without_aliases(whole)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("consumers=2 shared-bytes=120000", "slot(s), not 3"),
        ("shared-bytes=9000", "not made persistent"),
    ],
)
def test_the_plan_carries_the_options_and_the_fallbacks(options, words):
    text = run(MATMUL, f"plan-specialization{{multiprocessors=2 {options}}}")
    remarks = []
    whole = run(MATMUL, f"warp-specialize{{multiprocessors=2 {options}}}", remarks)
    assert any(words in remark.message for remark in remarks)
    assert without_aliases(run(text, ",".join(STEPS[1:]))) == without_aliases(whole)


def test_watching_the_steps_changes_nothing():
    seen, module = [], layoutc.parse(MATMUL)
    passes = parse_pipeline(f"warp-specialize{PERSISTENT}")
    remarks = PassManager(passes, lambda step, _: seen.append(step.name)).run(module)
    unwatched = []
    assert str(module) == run(MATMUL, f"warp-specialize{PERSISTENT}", unwatched)
    assert sorted(map(str, remarks)) == sorted(map(str, unwatched))
    idle = "sink-descriptors", "buffer-descriptors", "band-rescaling"
    assert seen == [*(step for step in STEPS if step not in idle), "warp-specialize"]


@pytest.mark.parametrize(("name", "chip"), [("matmul_f16", 90), ("matmul_f16", 100)])
def test_any_two_swapped_give_a_located_error_or_right_code(name, chip):
    text, outputs, errors = ttgir(CASES[name], chip), set(), 0
    for first, second in combinations(range(len(STEPS)), 2):
        steps = list(STEPS)
        steps[first], steps[second] = steps[second], steps[first]
        try:
            outputs.add(run_in_turn(text, steps))
        except layoutc.Error as error:
            assert error.location and "cannot run here" in error.message
            errors += 1
    assert errors > 100
    for output in outputs:
        simulate(output, CASES[name].problem())


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/data/released/steps").iterdir()), ids=lambda path: path.stem
)
def test_what_the_first_release_printed_between_its_steps_runs_through_the_rest(path):
    name, _, last = path.stem.split(".")
    remarks, rest = [], RELEASED_STEPS[RELEASED_STEPS.index(last) + 1 :]
    finished = run(path.read_text(), ",".join(rest), remarks)
    assert "lc." not in finished and all(remark.kind != "declined" for remark in remarks)
    assert ("lc.divide" in path.read_text()) <= ("partition1" in finished)
    simulate(finished, CASES[name].problem())


def test_every_step_has_its_place_in_the_order():
    steps = {name for name, kind in registered_passes().items() if issubclass(kind, Step)}
    assert steps == set(STEP_ORDER[1:]) == set(STEPS[1:]) | RETIRED
    assert set(RELEASED_STEPS) - set(STEPS) >= RETIRED


def two_kernels():
    module = layoutc.parse(MATMUL)
    (function,) = module.find(tt.Func)
    twin = function.clone()
    twin.function_name = "doomed"
    twin.move_before(function)
    return str(module)


def raises(kernel, scope):
    raise KeyError("oops")


def leaves_invalid_ir(kernel, scope):
    next(op for op in scope.walk()[1:] if op.results and op.results[0].uses).detach()


@pytest.mark.parametrize(
    ("step", "fault", "words"),
    [
        ("fold-views", raises, "'fold-views' raised KeyError('oops')"),
        ("lower-channels", leaves_invalid_ir, "'lower-channels' left invalid IR"),
    ],
)
def test_a_crash_is_called_one_and_spares_the_other_functions(step, fault, words, monkeypatch):
    kind = registered_passes()[step]
    rewrite = kind.rewrite

    def faulty(self, kernel, scope):
        rewrite(self, kernel, scope)
        if kernel.function.function_name == "doomed":
            fault(kernel, scope)

    monkeypatch.delenv("LAYOUTC_TRACEBACK")
    monkeypatch.setattr(kind, "rewrite", faulty)
    remarks = []
    marked = two_kernels().replace("{tt.warp_specialize}", "{tt.warp_specialize, lc.unasked}")
    result = run(marked, "warp-specialize", remarks)
    doomed, spared = result.split("@matmul")
    assert "warp_specialize" not in doomed and "ttg.warp_specialize(" in spared
    (crash,) = [remark for remark in remarks if "crashed" in remark.message]
    assert crash.kind == "declined" and words in crash.message


def test_invalid_ir_from_one_loop_costs_only_that_loop(monkeypatch):
    module = layoutc.parse(MATMUL)
    (loop,) = module.find(scf.For)
    doomed = loop.clone()
    doomed.move_after(loop)
    doomed.attributes["doomed"] = doomed.attributes["tt.warp_specialize"]
    kind = registered_passes()["lower-channels"]
    rewrite = kind.rewrite

    def faulty(self, kernel, scope):
        rewrite(self, kernel, scope)
        if any("doomed" in op.attributes for op in scope.walk()):
            leaves_invalid_ir(kernel, scope)

    monkeypatch.delenv("LAYOUTC_TRACEBACK")
    monkeypatch.setattr(kind, "rewrite", faulty)
    loop.results[0].replace_uses(doomed.results[0])
    doomed.initial = loop.results
    remarks = []
    assert run(str(module), "warp-specialize", remarks).count("ttg.warp_specialize(") == 1
    crashes = [remark.message for remark in remarks if "crashed" in remark.message]
    given_up = [message.partition(":")[0] for message in crashes]
    assert given_up == ["each loop gets a scope of its own", "did not specialize the loop"]


@pytest.mark.parametrize("name", ["schedule-loops", "overlap-dots"])
def test_a_subclass_can_leave_a_step_out(name):
    class Synchronous(WarpSpecialize):
        def stages(self):
            return [step for step in super().stages() if step.name != name]

    module = layoutc.parse(MATMUL)
    PassManager([Synchronous()]).run(module)
    assert "ttg.warp_specialize(" in str(module) and "isAsync" not in str(module)
    assert "isAsync" in run(MATMUL, "warp-specialize")


def test_a_step_does_not_go_on_with_rings_that_do_not_fit():
    split = run(MATMUL, ",".join(STEPS[1 : STEPS.index("fit-rings")]))
    with pytest.raises(layoutc.Error, match="it needs 'fit-rings', which declines"):
        run(split, "fit-rings{shared-bytes=9000},lower-channels")
