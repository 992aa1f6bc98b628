"""Makes inputs from seeds, and judges what the reader does with each."""

from __future__ import annotations

import signal
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from random import Random

import layoutc
from layoutc.ir.verbatim import VerbatimOp
from tools.fuzz.mutations import mutate

PATIENCE_SECONDS = 20


def in_generic_form(text: str) -> str:
    module = layoutc.parse(text)
    for op in module.walk():
        if not isinstance(op, VerbatimOp):
            op.properties = ()
    return str(module)


class Fuzzer:
    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)
        for text in self.texts[::3]:
            with suppress(layoutc.Error):
                self.texts.append(in_generic_form(text))
        # Long and short texts get about the same share of the time.
        self.weights = [1 / (len(text) + 2000) for text in self.texts]
        self.outcomes = Counter[str]()

    def input(self, seed: int) -> str | bytes:
        rng = Random(seed)
        return mutate(rng, *rng.choices(self.texts, self.weights, k=2))

    def fault(self, given: str | bytes) -> str | None:
        """What went wrong, in words that are the same for every input with the same cause."""
        try:
            with _deadline():
                self.outcomes[_read(given)] += 1
        except Exception as fault:
            self.outcomes["faults"] += 1
            place = traceback.extract_tb(fault.__traceback__)[-1]
            return f"{type(fault).__name__} in {place.name}, {place.filename}:{place.lineno}"
        return None


def _read(given: str | bytes) -> str:
    try:
        modules = layoutc.parse_all(given)
    except layoutc.Error as error:
        str(error).encode(errors="backslashreplace")
        return "errors"
    for module in modules:
        layoutc.parse(str(module).encode())
    return "modules"


@contextmanager
def _deadline() -> Iterator[None]:
    """Counts CPU time, so that a busy machine is not taken for a hang."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
