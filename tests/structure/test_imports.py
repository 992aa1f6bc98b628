import pytest

from tests.structure.imports import circle_in, import_graph, modules_in, project_graph

LAYERS = [
    "errors target heuristics interning allocation limits notebook startup layoutc_imports",
    "layouts",
    "ir",
    "dialects",
    "analysis",
    "rewrite",
    "passmanager",
    "sim render records",
    "checks",
    "bridge",
    "api",
    "layoutc",
    "cli",
    "layoutc_passes",
    "tools",
    "tests",
]
LEVELS = {room: level for level, rooms in enumerate(LAYERS) for room in rooms.split()}


def room_of(module):
    """A folder or file of `layoutc`, or else the whole package."""
    if module == "layoutc.startup.sitecustomize":  # Python starts it, as a shell does a command.
        return "cli"
    return module.removeprefix("layoutc.").partition(".")[0]


def imports():
    return [(module, target) for module, targets in project_graph().items() for target in targets]


def test_no_imports_form_a_circle():
    assert circle_in(project_graph()) == []


def test_imports_go_down_the_layers():
    upward = [
        f"{module} imports {target}"
        for module, target in imports()
        if target.startswith(("layoutc", "tools", "tests"))
        and LEVELS[room_of(target)] > LEVELS[room_of(module)]
    ]
    assert upward == []


def test_only_the_bridge_and_the_tools_import_triton_or_torch():
    rooms = {room_of(module) for module, target in imports() if target in ("triton", "torch")}
    assert rooms == {"bridge", "tools"}


def graph_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return import_graph(modules_in("p", folder))


@pytest.mark.parametrize(
    "files",
    [
        {"b.py": "import p.a"},
        {"b.py": "from . import a"},
        {"b.py": "def f():\n    from p.a import x"},
        {"b.py": "def f():\n    return import_module('p.a').x"},
        {"b.py": "if TYPE_CHECKING:\n    pass\nelse:\n    from .a import x"},
        {"b.py": "from p import x", "__init__.py": "from .a import x"},
        {"b.py": "from .q.c import x", "q/c.py": "", "q/__init__.py": "from ..a import x"},
    ],
    ids=["plain", "relative", "in a function", "by name", "else", "own package", "other package"],
)
def test_a_circle_is_found(files, tmp_path):
    graph = graph_of(tmp_path, {"a.py": "from p.b import y", **files})
    assert {"p.a", "p.b"} <= set(circle_in(graph))


def test_annotations_and_a_package_that_lists_its_modules_make_no_circle(tmp_path):
    files = {
        "__init__.py": "from .a import x",
        "a.py": "from . import b",
        "b.py": "if TYPE_CHECKING:\n    from .a import x",
    }
    assert circle_in(graph_of(tmp_path, files)) == []
