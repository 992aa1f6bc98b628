"""Calls back once a module has been imported. It imports nothing that Python has not already."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class ImportWatcher:
    def __init__(self, is_watched: "Callable[[str], bool]", call: "Callable[[str], None]") -> None:
        self._is_watched, self._call = is_watched, call

    def watch(self, is_on: bool) -> None:
        """The list is replaced, since an import in another thread may be going through it."""
        sys.meta_path = [self] * is_on + [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if not self._is_watched(name) or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            other.find_spec(name, path, target) for other in later if hasattr(other, "find_spec")
        )
        spec = next(filter(None, specs), None)
        if spec and spec.loader and spec.has_location:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_call(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == name:  # One loader may serve a whole archive.
                    self._call(name)

            loader.exec_module = execute_and_call
        return spec
