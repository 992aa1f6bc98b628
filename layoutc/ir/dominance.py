"""Which blocks lie on every path to another, by Lengauer and Tarjan's method.

The usual iterative method takes quadratic time on a kernel with many early returns.
"""

from __future__ import annotations

from layoutc.ir.graph import Block


def dominator_tree(entry: Block) -> dict[Block, list[Block]]:
    """For each block that `entry` reaches, the blocks that it immediately dominates."""
    blocks, parents, predecessors = _depth_first(entry)
    tree: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block, dominator in zip(blocks[1:], _dominators(parents, predecessors)[1:], strict=True):
        tree[blocks[dominator]].append(block)
    return tree


def _depth_first(entry: Block) -> tuple[list[Block], list[int], list[list[int]]]:
    """The blocks in preorder, and by that number each one's parent and predecessors."""
    numbers: dict[Block, int] = {}
    parents: list[int] = []
    predecessors: list[list[int]] = []
    pending = [(0, entry)]
    while pending:
        source, block = pending.pop()
        if block not in numbers:
            number = numbers[block] = len(numbers)
            parents.append(source)
            predecessors.append([])
            pending += [(number, target) for target in block.last.successors] if block.last else []
        predecessors[numbers[block]].append(source)
    return list(numbers), parents, predecessors


def _dominators(parents: list[int], predecessors: list[list[int]]) -> list[int]:
    count = len(parents)
    semi, lowest, dominators = list(range(count)), list(range(count)), [0] * count
    linked: dict[int, int] = {}
    waiting: dict[int, list[int]] = {}

    def lowest_above(node: int) -> int:
        """The linked ancestor with the lowest semidominator. Shortens the path on the way."""
        path, top = [], node
        while linked.get(top) in linked:
            path.append(top)
            top = linked[top]
        for step in reversed(path):
            lowest[step] = min(lowest[step], lowest[linked[step]], key=semi.__getitem__)
            linked[step] = linked[linked[step]]
        return lowest[node]

    for node in range(count - 1, 0, -1):
        semi[node] = min(semi[lowest_above(source)] for source in predecessors[node])
        waiting.setdefault(semi[node], []).append(node)
        parent = linked[node] = parents[node]
        for other in waiting.pop(parent, ()):
            rival = lowest_above(other)
            dominators[other] = rival if semi[rival] < semi[other] else parent
    for node in range(1, count):
        if dominators[node] != semi[node]:
            dominators[node] = dominators[dominators[node]]
    return dominators
