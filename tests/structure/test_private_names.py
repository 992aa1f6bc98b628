"""What a new release of Triton or torch may change without notice stays in the bridge's `compat`."""

import ast
import re

import pytest

from tests.cli.commands import ROOT

BRIDGE = ROOT / "layoutc" / "bridge"
PUBLIC_MODULES = {
    "torch",
    "triton",
    "triton.compiler",
    "triton.errors",
    "triton.experimental.gluon.language",
    "triton.runtime",
    "triton.tools",
    "triton.tools.tensor_descriptor",
}
UNDOCUMENTED = re.compile(
    r"""cache | cache_(clear|key|results) | device_caches | used_global_vals | pre_run_hooks
    | is_gluon | MockTensor | wrap_dtype | knobs | add_stages_inspection_hook
    | make_(ir|ttir|ttgir|llir|ptx|cubin)? | parse_options | load_dialects | parse_mlir_module
    | get_(codegen_implementation|module_map|entry_func_name|tensordesc_metadata)
    | ext | str | context | tensordesc(_meta|<.*)? | __(globals|code|closure|version)__""",
    re.VERBOSE,
)
"""The private names that have no leading underscore to show it."""


def is_private_module(name):
    return bool(re.fullmatch(r"(triton|torch)(\.\w+)*", name)) and name not in PUBLIC_MODULES


def is_version(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith("installed_version")


def is_stray(node, own):
    match node:
        case ast.Import(names):
            return any(is_private_module(alias.name) for alias in names)
        case ast.ImportFrom(str(module), names) if re.match(r"(triton|torch)\b", module):
            hidden = (a.name.startswith("_") or UNDOCUMENTED.fullmatch(a.name) for a in names)
            return is_private_module(module) or any(hidden)
        case ast.Attribute(attr=name):
            return UNDOCUMENTED.fullmatch(name) or (re.match("_[^_]", name) and name not in own)
        case ast.Constant(str(text)):
            return is_private_module(text) or UNDOCUMENTED.fullmatch(text)
        case ast.Compare(left, _, comparators):
            return any(map(is_version, [left, *comparators]))
    return False


def own_names(tree):
    """The methods and attributes that a file's own classes define."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AnnAssign(ast.Name(name)):
                yield name
            case ast.Attribute(ast.Name("self"), name):
                yield name


def strays(text):
    tree = ast.parse(text)
    own = {"_asdict", "_exit", "_replace", *own_names(tree)}
    return [f"{n.lineno}: {ast.unparse(n)}" for n in ast.walk(tree) if is_stray(n, own)]


def test_the_rest_of_the_bridge_has_no_private_name_and_tests_no_version():
    paths = [p for p in BRIDGE.rglob("*.py") if "compat" not in str(p.relative_to(BRIDGE))]
    found = {path.name: strays(path.read_bytes()) for path in paths}
    assert "launcher.py" in found
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "text",
    [
        "from triton._C.libtriton import ir",
        "from triton import knobs",
        "import torch._inductor",
        "import_module('triton.runtime.jit')",
        "kernel._pack_args()",
        "kernel.used_global_vals",
        "getattr(backend, f'make_{name}')",
        "metadata['tensordesc_meta']",
        "compat.installed_version() >= (3, 7)",
    ],
)
def test_a_stray_is_found(text):
    assert strays(text)
