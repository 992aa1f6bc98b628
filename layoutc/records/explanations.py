"""Sums up a kernel's remarks: what was done or why not, and what its author could change."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from layoutc.passmanager import Remark
from layoutc.records.journal import Outcome

_SPECIALIZED = "specialized the loop: "
_GIVEN_UP = re.compile(
    "(left the (loop|kernel) to Triton|did not specialize the loop|compiled without layoutc): "
)
_OF_A_LOOP_WITHOUT_DOT = "without work for the tensor core"

_LARGER_TILE = "use a tile that fills a multiprocessor by itself, or let `layoutc tune` measure it"
_ALIGN = "make strides and offsets multiples of 16 bytes, and say so with tl.multiple_of"
_STORE_LATER = "store after the loop, or in a kernel of its own"
_SMALLER_TILE = "use a smaller tile or fewer stages"
_MEASURE = "let `layoutc tune` measure it"
ADVICE = {
    "no loop is marked": 'pass warp_specialize=True to tl.range, or use loops="auto"',
    "no for loop": "write the loop over the dots with range or tl.range",
    "only unrolled ones": "loop with range or tl.range, and not with tl.static_range",
    "no innermost loop loads": "load the dot's operands in the innermost loop",
    "loads inside a while loop": "write the loop with range or tl.range",
    "rows, and": "give the dot a left operand of 64 rows or more",
    "its dots are batched": "loop over the batch, and multiply matrices",
    "at this precision": "multiply in tf32, or in 16 or 8 bits",
    "does not specialize a kernel of": "launch it with num_warps=4 or 8",
    "does not specialize clusters": "launch it with num_ctas=1",
    "of a cooperative grid": "mark the loop with warp_specialize=True, if all programs still fit",
    "it makes only": "use a smaller block along the loop, so that it makes more trips",
    "fill each other's gaps": _LARGER_TILE,
    "warps at work": _LARGER_TILE,
    "the registers of a second program": _LARGER_TILE,
    "it is a bare product": _MEASURE,
    "which outweigh its loads": "use cheaper arithmetic in the loop, such as an approximate tanh",
    "the loop's stores would keep TMA": _STORE_LATER,
    "may change what it reads": _STORE_LATER,
    "would get one buffer each": _SMALLER_TILE,
    "would not fit in registers": "use a smaller tile",
    "even with rings of one slot": _SMALLER_TILE,
    "bytes of shared memory": _SMALLER_TILE,
    "one at a time": _MEASURE,
    "whose elements may lie apart": "make the tile's rows contiguous, and say so with tl.max_contiguous",
    "are known to be adjacent, aligned": _ALIGN,
    "is not a known multiple of": _ALIGN,
    "its columns are not known to be adjacent": "make one axis of the tile contiguous",
    "its mask is not just": "mask the load only by rows < M and columns < N",
    "only with zeros": "load with other=0",
    "from what the loop computes": "compute addresses from the loop's counter alone",
    "it is in a function that is called": "drop noinline=True",
    "under launch_pdl": "launch it without launch_pdl",
    "is held to its static launcher": "turn off Inductor's strict_static_cuda_launcher",
    "gives scratch to one program only": "use torch 2.13 or later",
}
"""By a phrase of the reason. The first that fits counts."""


class Explanation(NamedTuple):
    outcome: Outcome
    reason: str
    advice: str | None = None
    remarks: Sequence[str] = ()


def explain(
    remarks: Sequence[Remark],
    is_changed: bool,
    ttir: str,
    unasked: str | None,
    late: Collection[str] = (),
) -> Explanation:
    """`unasked` says why the hook looks at none of the kernel's loops, if it does not.

    What the `late` passes leave undone has no bearing on whether a loop is specialized.
    """
    done = [remark.message for remark in remarks if remark.kind == "applied"] * is_changed
    undone = [
        remark.message
        for remark in remarks
        if remark.kind != "applied" and remark.pass_name not in late
    ]
    lines = list(map(str, remarks))
    if any(message.startswith(_SPECIALIZED) for message in done):
        # A ring that is a slot short is the planner's own trade, and no fault of the kernel.
        advice = (_advice_on(message) for message in undone if not message.startswith("ring "))
        return Explanation(
            "specialized", _what_was_done(done), next(filter(None, advice), None), lines
        )
    reason = _why_not(undone, ttir, unasked)
    if done:
        return Explanation(
            "changed", f"{done[0]}; not specialized: {reason}", _advice_on(reason), lines
        )
    return Explanation("changed" if is_changed else "left", reason, _advice_on(reason), lines)


def _what_was_done(done: list[str]) -> str:
    roles = (text.removeprefix(_SPECIALIZED) for text in done if text.startswith(_SPECIALIZED))
    parts = list(dict.fromkeys(roles))
    parts += ["TMA for pointers"] * any(text.startswith("TMA can move") for text in done)
    parts += ["persistent"] * any(" programs do " in text for text in done)
    return "; ".join(parts)


def _why_not(undone: list[str], ttir: str, unasked: str | None) -> str:
    given_up = [text[found.end() :] for text in undone if (found := _GIVEN_UP.match(text))]
    if not ttir:
        return "it is Gluon or TTGIR, whose warps are the author's"
    if "tt.dot" not in ttir and "tt.warp_specialize" not in ttir:
        return "it has no dot"
    if "scf.for" not in ttir:
        return (
            "its dots are in no for loop"
            if "scf.while" in ttir
            else "it has no loop, or only unrolled ones"
        )
    given_up.sort(key=lambda reason: reason.startswith(_OF_A_LOOP_WITHOUT_DOT))
    others = [*given_up, *undone, unasked, "no innermost loop loads tiles for a dot"]
    return next(filter(None, others))


def _advice_on(reason: str) -> str | None:
    return next((advice for phrase, advice in ADVICE.items() if phrase in reason), None)
