"""The graph of imports between the project's modules, read from their syntax trees."""

import ast
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

from tests.cli.commands import ROOT

PACKAGES = {"layoutc": "layoutc", "layoutc_passes": "passes", "tools": "tools"}
"""Each one's name, and its folder."""
_GUARDS = "TYPE_CHECKING", "typing.TYPE_CHECKING"


def modules_in(package, folder):
    """Each module's path, by its name."""
    modules = {}
    for path in sorted(folder.rglob("*.py")):
        name = ".".join((package, *path.relative_to(folder).with_suffix("").parts))
        modules[name.removesuffix(".__init__")] = path
    return modules


def _run_time_nodes(node):
    """All of a tree, but for what only a type checker sees."""
    yield node
    is_guarded = isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS
    for child in node.orelse if is_guarded else ast.iter_child_nodes(node):
        yield from _run_time_nodes(child)


def _imported_by(node, package, modules):
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            source = resolve_name("." * level + (module or ""), package)
            members = [f"{source}.{alias.name}" for alias in names]
            return [member if member in modules else source for member in members]
        case ast.Call(
            ast.Name("import_module") | ast.Attribute(attr="import_module"),
            [ast.Constant(name), *_],
        ):
            return [resolve_name(name, package)]
    return []


def _with_parents(name):
    parts = name.split(".")
    return {".".join(parts[: index + 1]) for index in range(len(parts))}


def import_graph(modules):
    """What each module imports, with the packages whose `__init__` runs on the way.

    The packages that hold a module have begun to run before it, so they count only if it asks for
    a name of theirs.
    """
    graph = {}
    for name, path in modules.items():
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        graph[name] = set()
        for node in _run_time_nodes(ast.parse(path.read_bytes())):
            for target in _imported_by(node, package, modules):
                graph[name] |= {target} | (_with_parents(target) - _with_parents(name))
        graph[name].discard(name)
    return graph


@cache
def project_graph():
    modules = {}
    for package, folder in PACKAGES.items():
        modules |= modules_in(package, ROOT / folder)
    return import_graph(modules)


def circle_in(graph):
    """One circle, as modules of which each imports the next; empty if there is none."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []
