"""Runs at the start of every Python process under `layoutc exec` or `layoutc sanitize`.

It turns the hook on once Triton is imported, and the virtual GPU once Triton or torch is. Until then
it loads nothing. It also runs the `sitecustomize` that it hides. Python 3.6 must be able to read it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from layoutc.startup.layoutc_imports import ImportWatcher
else:
    from layoutc_imports import ImportWatcher

VARIABLE, SANITIZER_VARIABLE = "LAYOUTC_RUN", "LAYOUTC_SANITIZE"
_HERE = os.path.dirname(os.path.abspath(__file__))


def _load_layoutc() -> None:
    """The command may be a Python of another environment, which has none installed."""
    from importlib.util import find_spec, module_from_spec, spec_from_file_location

    if sys.hexversion < 0x030A0000:
        raise ImportError("layoutc needs Python 3.10 or later")
    if find_spec("layoutc") is None:
        spec = spec_from_file_location(
            "layoutc", os.path.join(os.path.dirname(_HERE), "__init__.py")
        )
        assert spec and spec.loader
        sys.modules["layoutc"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["layoutc"])


def _lend_packages(run: str) -> None:
    """Those that layoutc needs. An environment that has its own finds those first."""
    import json
    from importlib.machinery import ModuleSpec, PathFinder

    homes = json.loads(run)["lent"]

    class Lender:
        def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
            return PathFinder.find_spec(name, homes[name]) if name in homes else None

    sys.meta_path.append(Lender())


def _complain(run: str, reason: str) -> None:
    """In a record as `layoutc.records.journal` writes one, which cannot be imported here."""
    import json
    from contextlib import suppress

    path = os.path.join(json.loads(run)["folder"], f"{os.getpid()}.jsonl")
    with suppress(OSError), open(path, "a") as file:
        print(json.dumps(["str", f"the hook was not on in {sys.executable}: {reason}"]), file=file)


def _wait_for_triton(run: str) -> None:
    """Inductor may be half imported by then, so the hook also hears when each part of it is whole."""
    callbacks: list[Callable[[str], None]] = []

    def on_import(name: str) -> None:
        if name == "triton" and not callbacks:
            try:
                _load_layoutc()
                _lend_packages(run)
                from layoutc.bridge.under_command import turn_on

                callbacks.append(turn_on(run))
            except Exception as fault:  # The program must run all the same.
                watcher.watch(False)
                _complain(run, getattr(fault, "message", None) or str(fault))
        for callback in callbacks:
            callback(name)

    watched = "torch._inductor.", "torch.compiler."
    watcher = ImportWatcher(lambda name: name == "triton" or name.startswith(watched), on_import)
    watcher.watch(True)
    if "triton" in sys.modules:  # A `.pth` file has imported it.
        on_import("triton")


def _wait_for_gpu_users(run: str) -> None:
    """Without the virtual GPU, the program might run on a real one and pass for checked."""
    callbacks: list[Callable[[str], None]] = []

    def on_import(name: str) -> None:
        try:
            if not callbacks:
                _load_layoutc()
                _lend_packages(run)
                from layoutc.bridge.virtual.under_command import turn_on

                callbacks.append(turn_on(run))
            callbacks[0](name)
        except Exception as fault:
            reason = getattr(fault, "message", None) or f"{type(fault).__name__}: {fault}"
            print(f"layoutc: error: no virtual GPU in {sys.executable}: {reason}", file=sys.stderr)
            raise SystemExit(2) from None

    watched = "torch", "triton"
    ImportWatcher(watched.__contains__, on_import).watch(True)
    for name in watched:
        if name in sys.modules:
            on_import(name)


def _run_the_hidden_one() -> None:
    """It then is `sitecustomize`, as it would be without us."""
    path, ours = sys.path[:], sys.modules.pop("sitecustomize")
    mine = [entry for entry in path if os.path.exists(os.path.join(entry, "layoutc_imports.py"))]
    sys.path[:] = [entry for entry in path if entry not in mine]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        sys.path.insert(0, _HERE)  # Some programs make their children's `PYTHONPATH` from it.


if __name__ == "sitecustomize":
    if VARIABLE in os.environ:
        _wait_for_triton(os.environ[VARIABLE])
    if SANITIZER_VARIABLE in os.environ:
        _wait_for_gpu_users(os.environ[SANITIZER_VARIABLE])
    _run_the_hidden_one()
