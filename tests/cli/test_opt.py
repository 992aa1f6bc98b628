import pytest

from tests.cli.commands import EXAMPLES, assert_one_error, run

MATMUL = EXAMPLES / "matmul_hopper.ttgir"

PLUG_IN = '''
from dataclasses import dataclass
from layoutc.passmanager import Pass

@dataclass(frozen=True)
class Count(Pass, name="count-ops"):
    """Counts."""

    def run(self, module, remarks):
        remarks.applied(module.body.first, f"{len(module.walk())} ops")
'''


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([MATMUL, "--warp-specialise"], "did you mean 'warp-specialize'"),
        ([MATMUL, "--warp-specialize=match=fuzzy"], "takes equivalent or exact"),
        ([MATMUL, "--warp-specialize=num-stages=0"], "takes an integer from 1"),
        ([MATMUL, "--pass-pipeline=builtin.module(nope)"], "<pipeline>:1:16"),
        ([MATMUL, "--pass-pipeline"], "needs a pipeline"),
        ([MATMUL, "--triton-version", "2.1"], "3.6 or later"),
        ([MATMUL, "-o", "/no/such/folder/out.ttgir"], "cannot write"),
        ([MATMUL, MATMUL], "unrecognized arguments"),
        (["missing.ttgir"], "cannot read 'missing.ttgir'"),
        ([EXAMPLES], "cannot read"),
    ],
)
def test_bad_usage_exits_with_2(arguments, phrase):
    assert_one_error(run("layoutc-opt", *arguments), 2, phrase)


def test_bad_ir_exits_with_1_and_leaves_the_output_whole(tmp_path):
    output = tmp_path / "out.ttgir"
    output.write_text("precious")
    result = run("layoutc-opt", "-o", output, stdin=MATMUL.read_text().replace("%arg16]", "%arg16"))
    assert_one_error(result, 1, "<stdin>:36:", "expected ']'")
    assert output.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [output]


def test_errors_in_a_split_file_count_lines_from_its_top():
    result = run("layoutc-opt", "--split-input-file", stdin="module {}\n// -----\n\nnonsense\n")
    assert_one_error(result, 1, "<stdin>:4:1")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("// expected-error @below {{boom}}\nmodule {}", 'expected error "boom" was not produced'),
        ("nonsense", "unexpected error"),
    ],
)
def test_verify_diagnostics_fails_on_a_mismatch(text, phrase):
    assert_one_error(run("layoutc-opt", "--verify-diagnostics", stdin=text), 1, phrase)


def test_a_package_adds_a_pass_through_the_entry_point(tmp_path):
    (tmp_path / "counting.py").write_text(PLUG_IN)
    metadata = tmp_path / "counting-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[layoutc.passes]\nmine = counting\nbad = absent\n")
    result = run(
        "layoutc-opt", "--count-ops", "--remarks", stdin="module {}", PYTHONPATH=str(tmp_path)
    )
    assert result.returncode == 0
    assert "remark: 1 ops [count-ops]" in result.stderr
    assert "cannot load the passes in 'absent'" in result.stderr
