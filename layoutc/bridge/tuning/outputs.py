"""The memory that a launch writes: it is saved, compared between plans, and put back.

Whole storages are saved, since a kernel may write beyond the view that it is given. All are saved
before any is put back, so it does not matter how they overlap. They are reached as bytes, through
tensors of their own, so autograd sees no change to the program's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from layoutc.bridge.tuning import stopwatch
from layoutc.bridge.tuning.agreement import POISON, disagreement, has_numbers


class Unmeasurable(Exception):
    def __init__(self, reason: str, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass
        """Whether a later launch with the same sizes may be measured."""


class _View(NamedTuple):
    """The bytes of a storage from an argument's first element to its last."""

    start: int
    end: int
    dtype: Any
    name: str


class _Storage:
    def __init__(self, tensor: Any) -> None:
        import torch

        blank = torch.empty(0, dtype=torch.uint8, device=tensor.device)
        self.bytes, self.views = blank.set_(tensor.untyped_storage()), list[_View]()
        self.saved, self.expected, self.is_read = self.bytes.clone(), self.bytes.clone(), False

    def pieces(self) -> Iterator[_View]:
        """Each has the type of the argument that it is in, or else of the one before it."""
        views = sorted(self.views, key=lambda view: view.start)
        cuts = sorted({0, len(self.bytes), *(edge for view in views for edge in view[:2])})
        for start, end in pairwise(cuts):
            begun = [view for view in views if view.start <= start] or views[:1]
            holders = [view for view in begun if start < view.end] or begun
            yield holders[-1]._replace(start=start, end=end)

    def before(self, piece: _View) -> Any:
        """What it held when the launch began; None if that was poison."""
        is_argument = any(view.start <= piece.start < view.end for view in self.views)
        return None if is_argument and not self.is_read else self.saved[piece.start : piece.end]


def _tensor_of(value: Any) -> Any:
    """A descriptor, and what `triton.reinterpret` makes, each have theirs as `base`."""
    import torch

    while not isinstance(value, torch.Tensor) and hasattr(value, "base"):
        value = value.base
    return value if type(value) in (torch.Tensor, torch.nn.Parameter) else None


def _range_of(tensor: Any) -> range:
    storage = tensor.untyped_storage()
    return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _view_of(name: str, tensor: Any) -> _View:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start, elements = tensor.storage_offset(), last + 1 if tensor.numel() else 0
    width = tensor.element_size()
    return _View(start * width, (start + elements) * width, tensor.dtype, name)


class Outputs:
    """Takes two copies of each storage. Raises torch's own error if there is no room."""

    def __init__(self, written: dict[str, Any], read: Sequence[Any]) -> None:
        storages: dict[range, _Storage] = {}
        for name, value in written.items():
            tensor = _tensor_of(value)
            if tensor is None or not stopwatch.is_on_this_gpu(tensor):
                raise Unmeasurable(f"it writes to '{name}', which is no plain tensor on this GPU")
            if not tensor.untyped_storage().resizable():
                raise Unmeasurable(f"it writes to '{name}', whose memory torch shares with others")
            if _range_of(tensor) not in storages:
                storages[_range_of(tensor)] = _Storage(tensor)
            storages[_range_of(tensor)].views.append(_view_of(name, tensor))
        inputs = [
            tensor if tensor is None else _range_of(tensor) for tensor in map(_tensor_of, read)
        ]
        for place, storage in storages.items():
            meet = (i is None or (i.start < place.stop and place.start < i.stop) for i in inputs)
            storage.is_read = any(meet)
        self._storages = list(storages.values())

    def restore(self) -> None:
        for storage in self._storages:
            storage.bytes.copy_(storage.saved)

    def restore_inputs(self) -> None:
        """As much as the next launch needs to do the same work."""
        for storage in self._storages:
            if storage.is_read:
                storage.bytes.copy_(storage.saved)

    def spoil(self) -> None:
        """Restores all, but poisons what is only written: it may already hold the right result."""
        self.restore()
        for storage in self._storages:
            for view in () if storage.is_read else storage.views:
                storage.bytes[view.start : view.end] = POISON

    def expect(self) -> None:
        """Takes what they now hold as right."""
        for storage in self._storages:
            storage.expected.copy_(storage.bytes)

    def without_numbers(self) -> str | None:
        """The name of the largest output, if it is as a warm-up on dummy inputs leaves it."""
        views = ((storage, view) for storage in self._storages for view in storage.views)
        storage, view = max(
            views, key=lambda pair: pair[1].end - pair[1].start, default=(None, None)
        )
        if storage is None or view is None:
            return None
        expected = storage.expected[view.start : view.end]
        return None if has_numbers(expected, storage.before(view), view.dtype) else view.name

    def disagreement(self) -> str | None:
        for storage in self._storages:
            for piece in storage.pieces():
                got, wanted = (
                    part[piece.start : piece.end] for part in (storage.bytes, storage.expected)
                )
                if reason := disagreement(got, wanted, storage.before(piece), piece.dtype):
                    return f"in '{piece.name}', {reason}"
        return None
