"""Rewrites LLVM IR so that a specialized program with no work ends at its first instructions.

Most programs of a persistent kernel's grid have none, and each holds a whole multiprocessor until
it ends. Triton has its workers trade registers and wait at a barrier, only to be told to return.
TTGIR cannot spare them that, since they do not run the function's own code. So where the default
partition starts with a branch to its end, every warp first tests that branch's condition.
"""

from __future__ import annotations

import re

from layoutc.analysis.slices import postorder
from layoutc.bridge.llvm_text import FUNCTION, NAME, PURE, blocks_of

_BRANCH = re.compile(rf"\s*br i1 ({NAME}), label ({NAME}), label ({NAME})")
_JUMP = re.compile(rf"\s*br label ({NAME})")
_CALL = r"\s*(?:tail )?call void @llvm\.nvvm\."
_TRADE = re.compile(rf"{_CALL}setmaxnreg\.")
_DISMISSAL = re.compile(rf"{_CALL}(?:setmaxnreg|barrier)\.|\s*store [^%]*, ptr addrspace\(3\) ")
_WITH_WORKERS = "barrier.cta.sync.all(i32 1)"


def end_idle_programs(llir: str) -> str:
    return FUNCTION.sub(lambda function: _with_early_exit(function[0]), llir)


def _with_early_exit(function: str) -> str:
    header, _, body = function.partition("\n")
    blocks = blocks_of(body)
    entry = next(iter(blocks.values()))
    by_warp = _BRANCH.match(entry[-1])
    if "ptx_kernel" not in header or not by_warp or not _parts_the_warps(entry):
        return function
    *start, last = blocks[by_warp[2]]
    branch = _BRANCH.match(last)
    if not branch or not all(PURE.search(line) or _TRADE.match(line) for line in start):
        return function
    ends = [_only_dismisses(blocks, label) for label in branch.groups()[1:]]
    formulas = dict(PURE.findall("\n".join(start)))
    names = postorder([branch[1]], lambda name: re.findall(NAME, formulas.get(name, "")))
    copies = {name: f"%idle.{name[1:]}" for name in names if name in formulas}
    is_uniform = set(names) <= {*copies, *re.findall(NAME, header)} and not any(
        "sreg.tid" in formulas[name] for name in copies
    )
    if not any(ends) or not is_uniform:
        return function
    lines = [f"{name} = {_apart(formulas[name])}" for name in copies]
    code = f"@{'' if ends[0] else '!'}$0 exit;"
    lines.append(f'call void asm sideeffect "{code}", "b"(i1 {branch[1]})')
    test = re.sub(NAME, lambda name: copies.get(name[0], name[0]), "\n  ".join(lines))
    return f"{header}\n  {test}\n{body}"


def _apart(formula: str) -> str:
    """LLVM would keep the test's values for the partitions, which then spill."""
    register = re.search(r"sreg\.([\w.]+)", formula)
    return f'call i32 asm "mov.u32 $0, %{register[1]};", "=r"()' if register else formula


def _parts_the_warps(entry: list[str]) -> bool:
    """Whether it does nothing but send the first warps, the default partition's, the first way."""
    *lines, _ = entry
    is_plain = all(PURE.search(line) or "shfl.sync.idx" in line for line in lines)
    return is_plain and bool(lines) and "= icmp ult i32 " in lines[-1]


def _only_dismisses(blocks: dict[str, list[str]], label: str) -> bool:
    """Whether the block writes only constants to shared memory, meets the workers, and returns."""
    *lines, last = blocks[label]
    jump = _JUMP.match(last)
    following = blocks[jump[1]][0] if jump else last
    is_last = following.lstrip().startswith("ret void")
    return is_last and all(map(_DISMISSAL.match, lines)) and _WITH_WORKERS in "".join(lines)
