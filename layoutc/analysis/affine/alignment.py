"""Vector widths, divisors and signs: what a form's terms make of the runs of its atoms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from math import gcd, prod

from layoutc.analysis.affine.algebra import Atom, Polynomial
from layoutc.analysis.affine.hints import HINT_KEYS, hinted
from layoutc.analysis.affine.polynomials import Polynomials, bits_of, long_axes
from layoutc.analysis.affine.runs import LARGEST, UNSET, Groups, Run, computed, element_bytes, meet
from layoutc.analysis.dataflow import merged_into, shape_of
from layoutc.dialects import builtin, scf, tt, ttg
from layoutc.ir import AnyValue, PointerType
from layoutc.ir.types import element_of

VectorAccess = tt.Load | tt.Store | ttg.AsyncCopy
_Question = tuple[AnyValue, int | None, int]
"""A value, an axis and a width. With no axis, it is about each element alone."""


class Alignment:
    """Widths and divisors, each worked out when it is first asked for."""

    def __init__(self) -> None:
        self._forms = Polynomials(exact=True, stops_at=self._stops_at)
        self._runs: dict[_Question, Run] = {}
        self._askers: defaultdict[_Question, dict[_Question, None]] = defaultdict(dict)
        self._asked: list[_Question] = []

    def vector_width(self, access: VectorAccess, axis: int, most: int) -> int:
        """The most elements along an axis, up to `most`, that are adjacent, aligned and masked alike."""
        width = gcd(most, shape_of(access.pointer)[axis])
        while width > 1:
            pointer = self.run(access.pointer, axis, width)
            is_aligned = pointer.divisor >= width * element_bytes(access.pointer)
            is_whole = pointer.stride == 1 and is_aligned
            if is_whole and (access.mask is None or self.run(access.mask, axis, width).stride == 0):
                break
            width //= 2
        return width

    def of(self, form: Polynomial) -> Run:
        """What holds of every element of a form. If it is an address, its divisor is in bytes."""
        for atom in form.atoms:
            if atom.value:
                self.run(atom.value)
        return self._of_form(form, None, 1)

    def run(self, value: AnyValue, axis: int | None = None, width: int = 1) -> Run:
        """Each answer starts as the best, and weakens until all that it depends on bear it out.

        So what a loop carries gets what every trip keeps.
        """
        root = _question(value, axis, width)
        pending = {} if root in self._runs else {root: None}
        self._runs.setdefault(root, UNSET)
        while pending:
            question, _ = pending.popitem()
            self._asked = []
            run = self._answer(*question)
            for other in self._asked:
                self._askers[other][question] = None
            if fresh := dict.fromkeys(other for other in self._asked if other not in self._runs):
                self._runs |= dict.fromkeys(fresh, UNSET)
                pending |= {question: None} | fresh
            elif (run := meet(self._runs[question], run)) != self._runs[question]:
                self._runs[question] = run
                pending |= self._askers[question]
        return self._runs[root]

    def _stops_at(self, value: AnyValue) -> bool:
        return value.op is not None and any(key in value.op.attributes for key in HINT_KEYS)

    def _so_far(self, value: AnyValue, axis: int | None, width: int) -> Run:
        self._asked.append(_question(value, axis, width))
        return self._runs.get(self._asked[-1], UNSET)

    def _answer(self, value: AnyValue, axis: int | None, width: int) -> Run:
        if not self._forms.is_opaque(value):
            run = self._of_form(self._forms[value], axis, width)
        else:
            run = self._with_hints(self._of_atom(value, axis, width), value, axis, width)
        if axis is None and run != UNSET:
            return Run(0, run.divisor, run.is_natural, run.may_count and bool(long_axes(value)))
        return run._replace(stride=None) if run.stride == 1 and width >> bits_of(value) else run

    def _of_atom(self, value: AnyValue, axis: int | None, width: int) -> Run:
        op, loop = value.op, value.block.op
        if (form := self._forms.definition(value)) is not None:
            return self._of_form(form, axis, width)
        if sources := _incoming(value):
            return reduce(meet, (self._so_far(source, axis, width) for source in sources))
        if op is None and isinstance(loop, scf.For):
            lower, step = self._so_far(loop.lower, None, 1), self._so_far(loop.step, None, 1)
            return meet(lower, step if step == UNSET else step._replace(is_natural=True))
        if op is None:
            return Run()
        if isinstance(op, builtin.Poison):
            return UNSET
        return self._computed(Groups(op, axis, width, self._so_far))

    def _computed(self, groups: Groups) -> Run:
        return computed(groups)

    def _with_hints(self, run: Run, value: AnyValue, axis: int | None, width: int) -> Run:
        return hinted(run, value, axis, width)

    def _of_form(self, form: Polynomial, axis: int | None, width: int) -> Run:
        runs = {atom: self._in_form(atom, axis, width) for atom in form.atoms}
        if UNSET in runs.values():
            return UNSET
        sizes = {
            atom: element_bytes(atom.value)
            for atom in runs
            if atom.value and _is_pointer(atom.value)
        }
        unit = max(sizes.values(), default=1)
        divisor, is_natural, may_count, strides = LARGEST, True, False, []
        for atoms, factor in form.terms:
            own = [runs[atom] for atom in atoms]
            scale = 1 if any(atom in sizes for atom in atoms) else unit
            divisor = gcd(divisor, factor * scale * prod(run.divisor for run in own))
            is_natural &= factor > 0 and all(run.is_natural for run in own)
            is_bare = factor == 1 and len(own) == 1
            may_count |= is_bare and own[0].may_count
            if any(run.stride != 0 for run in own):
                strides.append(own[0].stride if is_bare else None)
        stride = 0 if not strides else 1 if strides == [1] else None
        return Run(stride, divisor, is_natural, may_count)

    def _in_form(self, atom: Atom, axis: int | None, width: int) -> Run:
        if atom.value is None:
            is_along = axis in atom.axes
            return Run(int(is_along), width if is_along else 1, True, bool(atom.axes))
        own = dict(zip(atom.axes, long_axes(atom.value), strict=True))
        return self._so_far(atom.value, None if axis is None else own.get(axis), width)


def _question(value: AnyValue, axis: int | None, width: int) -> _Question:
    return (value, axis, width) if width > 1 and axis in long_axes(value) else (value, None, 1)


def _is_pointer(value: AnyValue) -> bool:
    return isinstance(element_of(value.type), PointerType)


def _incoming(value: AnyValue) -> Sequence[AnyValue]:
    """The values that a loop or a branch passes on as this one."""
    loop = value.op or value.block.op
    if not isinstance(loop, scf.While):
        return merged_into(value) or ()
    before, after = (region.blocks[0] for region in loop.regions)
    if value.owner is before:
        index = before.arguments.index(value)
        return loop.initial[index], after.terminator.operands[index]
    assert isinstance(before.last, scf.Condition)
    return [before.last.values[(loop.results if value.op else after.arguments).index(value)]]
