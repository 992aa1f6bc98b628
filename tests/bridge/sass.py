"""Reads a Hopper cubin, to see that each wgmma's descriptors were made on every path to it."""

import re
import subprocess
import tempfile

from triton import knobs

_INSTRUCTION = re.compile(r"/\*\w{4,}\*/\s+(@!?U?P\w+\s+)?([\w.]+)\s*(.*?)\s*;")
_LABEL = re.compile(r"\.L_\w+")


def disassemble(cubin):
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = [knobs.nvidia.nvdisasm.path, "-c", file.name]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _following(register, count=1):
    if register[0] == "[":
        return f"[R1+{int(register[4:-1] or '0', 16) + 4:#x}]"
    kind, number = re.fullmatch(r"(U?R)(\d+)", register).groups()
    return f"{kind}{int(number) + count}"


def _is_high_word(word):
    """A descriptor's has the swizzle in its top two bits, and a short stride in its low ones."""
    number = int(word, 16) % 2**32 if re.fullmatch(r"-?0x\w+", word) else 0
    subtracted = 2**32 - 1 - number if number else 0
    return any(n >> 30 and not n & 0x3FFFC000 and n & 0x3FFF for n in (number, subtracted))


def _step(known, is_guarded, name, operands):
    """`known` holds the registers and stack slots that have a descriptor's high word."""
    words = re.findall(r"\[R1(?:\+0x\w+)?\]|\bU?R\d+|-?0x\w+", operands)
    if not words or not (re.match(r"U?R\d|P\w+, U?R\d", operands) or name.startswith("STL")):
        return
    if "SETP" in name or name.startswith(("SYNCS", "UTMA")):
        return
    target, *sources = words
    if ".64" in name:
        known.discard(target)
        target, sources = _following(target), [_following(s) for s in sources if s[0] in "UR["]
    if not any(s in known or _is_high_word(s) for s in sources):
        known.discard(target)
    elif not is_guarded:
        known.add(target)


def unmade_descriptors(cubin):
    """The dots that some path reaches without the high word of a descriptor."""
    code, labels = [], {}
    for line in disassemble(cubin).splitlines():
        if match := _INSTRUCTION.search(line):
            code.append(match.groups())
        elif match := _LABEL.match(line):
            labels[match[0]] = len(code)
    at, pending = {0: frozenset()}, [0]
    while pending:
        index = pending.pop()
        guard, name, operands = code[index]
        known = set(at[index])
        _step(known, guard, name, operands)
        jumps = name.startswith(("BRA", "BRX"))
        targets = [labels[label] for label in _LABEL.findall(operands)] if jumps else []
        is_conditional = guard or re.match(r"!?U?[PR]\w+, `", operands)
        if is_conditional or not (jumps or name in ("EXIT", "RET")):
            targets.append(index + 1)
        for target in (target for target in targets if target < len(code)):
            merged = at.get(target, frozenset(known)) & known
            if merged != at.get(target):
                at[target] = merged
                pending.append(target)
    unmade = []
    for index, known in at.items():
        _, name, operands = code[index]
        if match := re.search(r"(R\d+, )?(?:R\d+(?:\.reuse)?, )gdesc\[(UR\d+)\]", operands):
            words = (3,) if match[1] else (1, 3)  # The left operand may be in registers.
            if not all(_following(match[2], word) in known for word in words):
                unmade.append(f"{name} {operands}")
    return unmade
