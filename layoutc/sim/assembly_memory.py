"""The PTX instructions that reach global memory, or order accesses to it.

The threads that run one count as one access, by all the warps of their partition.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from layoutc.dialects import ttg
from layoutc.sim.atomic_ops import Ordering, load_atomically, store_atomically, update
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.global_ops import Selection, select
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array
from layoutc.sim.ptx import evaluate
from layoutc.sim.ptx.kinds import Bits, Kind
from layoutc.sim.ptx.program import Threads
from layoutc.sim.ptx.table import HALVES, INTEGERS, WORDS, Form, Reach, instruction

_SCOPES = {"cta": "cta", "cluster": "cta", "gl": "gpu", "gpu": "gpu", "sys": "sys"}
"""A cluster is one program."""
_ORDERS = "relaxed acquire release acq_rel".split()
_VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_HINTS = [
    *"ca cg cs lu cv nc wb wt L1::no_allocate L2::cache_hint L2::64B L2::128B L2::256B".split(),
    *(f"L{n}::evict_{when}" for n in (1, 2) for when in "first last normal unchanged".split()),
]
_ACCESS = " ".join(["global weak volatile", *_SCOPES, *_ORDERS, *_VECTORS, *_HINTS])
_TYPES = f"b8 u8 s8 {WORDS} {INTEGERS} f32 f64"

_UPDATES: dict[str, Callable[..., Array]] = {
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: (old + np.uint32(1)) * (old < limit),
    "dec": lambda old, limit: np.minimum(old - np.uint32(1), limit),
}
_ARITHMETIC = "add min max and or xor".split()
_ATOMIC = " ".join([_ACCESS, "noftz", *_UPDATES, *_ARITHMETIC])

_on_machine = partial(instruction, reach=Reach.MACHINE)


def _dtype(form: Form) -> np.dtype[Any]:
    return np.dtype(f"u{form.kind.width * form.kind.count // 8}")


def _width(form: Form) -> int:
    return _VECTORS.get(form.choice(_VECTORS, ""), 1)


def _elements(form: Form, threads: Threads, address: Bits) -> Selection:
    """A row of pointers for each element of a vector."""
    size, width = _dtype(form).itemsize, _width(form)
    pointers = address.view(np.int64)
    if np.any(pointers[threads.live] % (size * width)):
        raise Fault(
            "out-of-bounds", f"a pointer of '{form}' is not aligned to {size * width} bytes"
        )
    return select(pointers + size * np.arange(width)[:, None], threads.live)


def _operands(form: Form, sources: tuple[Bits, ...], count: int) -> list[Array]:
    """So many vectors. A cache policy may follow them."""
    width = _width(form)
    if len(sources) != count * width + ("L2::cache_hint" in form) or form.results not in (0, width):
        raise unsupported(f"the PTX instruction '{form}' with these operands")
    vectors = (sources[number * width : (number + 1) * width] for number in range(count))
    return [np.stack(vector).astype(_dtype(form)) for vector in vectors]


def _ordering(form: Form, partition: Partition) -> Ordering:
    return Ordering(
        partition, form.choice(_ORDERS, "relaxed"), _SCOPES[form.choice(_SCOPES, "gpu")]
    )


def _is_strong(form: Form) -> bool:
    return bool(form.choice([*_ORDERS, "volatile"], ""))


@_on_machine("ld ldu", _TYPES, modifiers=_ACCESS, results=(1, 2, 4, 8))
def _load(form: Form, threads: Threads, address: Bits, *policy: Bits) -> tuple[Bits, ...]:
    partition, selection = threads.host, _elements(form, threads, address)
    _operands(form, policy, 0)
    if _is_strong(form):
        values = load_atomically(_ordering(form, partition), selection, _dtype(form))
    else:
        rows = partition.machine.memory.load(selection.pointers, _dtype(form), partition.access())
        values = selection.spread(rows[:, 0])
    return tuple(Kind(form.kind.width, form.kind.is_signed).write(values))


@_on_machine("st", _TYPES, modifiers=_ACCESS, results=(0,))
def _store(form: Form, threads: Threads, address: Bits, *sources: Bits) -> None:
    partition, selection = threads.host, _elements(form, threads, address)
    (values,) = _operands(form, sources, 1)
    if _is_strong(form):
        store_atomically(_ordering(form, partition), selection, values)
    else:
        partition.machine.memory.store(selection.pointers, selection.of(values), partition.access())


@_on_machine("atom", f"{_TYPES} {HALVES}", modifiers=_ATOMIC, results=(1, 2, 4, 8))
@_on_machine("red", f"{_TYPES} {HALVES}", modifiers=_ATOMIC, results=(0,))
def _atomic(form: Form, threads: Threads, address: Bits, *sources: Bits) -> tuple[Bits, ...]:
    partition, selection = threads.host, _elements(form, threads, address)
    name, type_ = form.choice([*_UPDATES, *_ARITHMETIC]), form.types[0]
    operands = [selection.of(each) for each in _operands(form, sources, 1 + (name == "cas"))]
    spelling = f"{name}.ftz.f32" if type_ == "f32" else f"{name}.{type_}"
    combine = _UPDATES.get(name, partial(evaluate, spelling, _dtype(form)))
    old = update(partition, selection.pointers, combine, None, *operands)
    ordering, access = _ordering(form, partition), partition.access()
    if form.results:
        ordering.acquire(selection, is_observed=True)
        partition.note_poll(selection.pointers, old)
    partition.machine.memory.load(selection.pointers, old.dtype, access, 1, ordering.kind(True))
    has_written = old == operands[0] if name == "cas" else None
    ordering.release(select(selection.pointers, has_written))
    return tuple(selection.spread(old).astype(np.uint64))


@_on_machine("fence membar", modifiers=" ".join(["sc", *_ORDERS, *_SCOPES]), results=(0,))
def _fence(form: Form, threads: Threads) -> None:
    """It makes the strong reads before it acquire, and the strong writes after it release."""
    partition, scope = threads.host, _SCOPES[form.choice(_SCOPES)]
    if scope == "cta":
        return
    if "release" not in form:
        for look in partition.polls.values():
            selection = select(np.frombuffer(look.pointers, np.int64), None)
            Ordering(partition, "acquire", scope).acquire(selection, is_observed=True)
    if "acquire" not in form:
        partition.at_fence = partition.clock.copy()
        partition.meet(partition.at_fence)


@_on_machine("bar barrier", modifiers="cta sync aligned", results=(0,))
def _meet(form: Form, threads: Threads, number: Bits) -> None:
    partition = threads.host
    if not threads.live.all() or partition.machine.module.find(ttg.WarpSpecialize):
        raise unsupported(f"'{form}' in only some of a program's threads")
    partition.meet()


@_on_machine("trap", results=(0,))
def _trap(form: Form, threads: Threads) -> None:
    raise Fault("assertion", "the inline assembly traps")


@instruction(
    "createpolicy", "b64", modifiers=" ".join(["fractional", *(h for h in _HINTS if "L2::e" in h)])
)
def _cache_policy(form: Form, fraction: Bits = None) -> Bits:
    """Its bits are opaque, and no policy changes a result."""
    return np.zeros(1, np.uint64)
