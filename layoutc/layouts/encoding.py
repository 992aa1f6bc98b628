"""What all encodings share: fields with Triton's spellings, and a cached layout per shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple

from layoutc.errors import LayoutError
from layoutc.interning import Interned
from layoutc.layouts.linear import (
    LinearLayout,
    Shape,
    as_shape,
    check_shape,
    is_power_of_two,
    log2,
    spell_shape,
)
from layoutc.layouts.recipe import Bases
from layoutc.limits import MAX_LAYOUT_BITS, MAX_RANK
from layoutc.target import DEFAULT_VERSION, TritonVersion

Speller = Callable[[Any], str]


def _is_sizes(value: object) -> bool:
    if type(value) is not tuple or len(value) > MAX_RANK:
        return False
    for item in value:  # noqa: SIM110  # A generator takes twice as long, and this runs per basis.
        if type(item) is not int or not 0 <= item <= 1 << MAX_LAYOUT_BITS:
            return False
    return True


_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "int": ("a non-negative integer", lambda value: type(value) is int and value >= 0),
    "bool": ("true or false", lambda value: type(value) is bool),
    "str": ("a keyword", lambda value: type(value) is str),
    "Shape": (f"a list of up to {MAX_RANK} integers from 0 to 2^{MAX_LAYOUT_BITS}", _is_sizes),
    "Bases": ("a list of bases", lambda v: type(v) is tuple and all(map(_is_sizes, v))),
    "Interned": ("an encoding", lambda value: isinstance(value, Interned)),
}


class _Parameter(NamedTuple):
    attribute: str
    default: object
    description: str
    accepts: Callable[[Any], bool]


def spelled(key: str, default: Any = MISSING) -> Any:
    """A field that Triton writes as `key = value`, and leaves out where it has its default."""
    return field(default=default, metadata={"key": key})


@cache
def _parameters(cls: type[Encoding]) -> dict[str, _Parameter]:
    return {
        item.metadata["key"]: _Parameter(item.name, item.default, *_KINDS[str(item.type)])
        for item in fields(cls)
        if "key" in item.metadata
    }


@dataclass(frozen=True, eq=False)
class Encoding(Interned):
    """A name for a family of layouts, one for each shape."""

    kind: ClassVar[str]
    memory: ClassVar[str]
    """Where the data lives: `registers`, `shared memory` or `tensor memory`."""
    ignores_other_keys: ClassVar[bool] = False
    """Triton's parser passes over what it does not know in some encodings, so ours must too."""

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        """Builds the encoding from the `key = value` pairs of its text."""
        return cls(**cls._arguments(written))

    @classmethod
    def _arguments(cls, written: Mapping[str, object]) -> dict[str, Any]:
        known = _parameters(cls)
        arguments = {}
        for key, value in written.items():
            if key not in known and cls.ignores_other_keys:
                continue
            if key not in known:
                raise LayoutError(f"{cls.kind} has no '{key}'; it takes {', '.join(known)}")
            if not known[key].accepts(value):
                raise LayoutError(f"'{key}' of {cls.kind} must be {known[key].description}")
            arguments[known[key].attribute] = value
        for key, parameter in known.items():
            if parameter.default is MISSING and key not in written:
                raise LayoutError(f"{cls.kind} needs '{key}'")
        return arguments

    @property
    def rank(self) -> int:
        raise NotImplementedError

    @property
    def own_shape(self) -> Shape | None:
        """The shape that the bases span, for the encodings that list theirs."""
        return None

    def layout(
        self, shape: Sequence[int], version: TritonVersion = DEFAULT_VERSION
    ) -> LinearLayout:
        """The map from locations to the coordinates of a tensor of this shape."""
        return _layout(self, as_shape(shape), version)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        raise NotImplementedError

    def spell(self, nested: Speller = str) -> str:
        """Triton's text for this encoding; `nested` spells the encodings inside it."""
        return f"#{self.kind}<{{{self._spell_parameters(nested)}}}>"

    def _spell_parameters(self, nested: Speller, skip: Iterable[str] = ()) -> str:
        return ", ".join(
            f"{key} = {spell_value(getattr(self, parameter.attribute), nested)}"
            for key, parameter in _parameters(type(self)).items()
            if key not in skip and getattr(self, parameter.attribute) != parameter.default
        )

    def __str__(self) -> str:
        return self.spell()

    def _require(self, holds: object, complaint: str) -> None:
        if not holds:
            raise LayoutError(f"invalid {self.kind}: {complaint}")

    def _require_sizes(self, key: str, *sizes: int) -> None:
        self._require(all(map(is_power_of_two, sizes)), f"{key} takes only powers of two")

    def _require_order(self, order: Shape) -> None:
        is_permutation = order and sorted(order) == list(range(len(order)))
        self._require(is_permutation, "order must name each dimension once")

    def _require_rank(self, key: str, bases: Bases) -> None:
        if not bases:
            return
        rank = self.rank
        fits = set(map(len, bases)) == {rank}
        self._require(fits, f"each basis of {key} must have {rank} components")
        self._require(len(bases) <= MAX_LAYOUT_BITS, f"{key} has over {MAX_LAYOUT_BITS} bases")


def spell_value(value: object, nested: Speller = str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return f"[{', '.join(spell_value(item, nested) for item in value)}]"
    return nested(value) if isinstance(value, Interned) else str(value)


@lru_cache(maxsize=4096)
def _layout(encoding: Encoding, shape: Shape, version: TritonVersion) -> LinearLayout:
    check_shape(shape)
    if len(shape) != encoding.rank:
        raise LayoutError(
            f"this {encoding.kind} has rank {encoding.rank}, "
            f"but the shape {spell_shape(shape)} has rank {len(shape)}"
        )
    if sum(map(log2, shape)) > MAX_LAYOUT_BITS:
        raise LayoutError(f"the shape has more than 2^{MAX_LAYOUT_BITS} elements")
    layout = encoding._build(shape, version)
    if sum(map(len, layout.columns)) > MAX_LAYOUT_BITS:
        raise LayoutError(f"this {encoding.kind} has more than 2^{MAX_LAYOUT_BITS} places")
    if layout["block"]:
        encoding._require(layout.is_surjective(), "its blocks leave out some elements")
    return layout


def forget_layouts() -> None:
    """Empties the cache, so that a benchmark can time the building."""
    _layout.cache_clear()


def modelled(attribute: object) -> Encoding:
    """The attribute as an encoding, or a clear error if layoutc has no model of it."""
    if isinstance(attribute, Encoding):
        return attribute
    if attribute is None:
        raise LayoutError("the type has no encoding, so it has no layout")
    name = str(attribute).partition("<")[0]
    if complaint := getattr(attribute, "complaint", None):
        raise LayoutError(f"layoutc has no model of {name} as it is written here: {complaint}")
    raise LayoutError(f"layoutc has no model of {name}, so it cannot give its layout")


def spanned_shape(bases: Iterable[Sequence[int]]) -> Shape:
    """The smallest shape that holds all these coordinates."""
    return tuple([1 << max(components).bit_length() for components in zip(*bases, strict=True)])
