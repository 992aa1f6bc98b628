from random import Random

from layoutc.ir import Block, UnknownOp
from layoutc.ir.dominance import dominator_tree


def reached(start, following, without=None):
    found, pending = set(), [start]
    while pending:
        if (block := pending.pop()) not in found and block is not without:
            found.add(block)
            pending += following(block)
    return found


def successors(block):
    return block.last.successors


def test_a_block_dominates_what_cannot_be_reached_without_it():
    rng = Random(0)
    for _ in range(1000):
        blocks = [Block() for _ in range(rng.randint(1, 16))]
        for block in blocks:
            block.insert(UnknownOp()).successors = tuple(rng.choices(blocks, k=rng.randint(1, 3)))
        tree, everything = dominator_tree(blocks[0]), reached(blocks[0], successors)
        assert set(tree) == everything
        for block in everything:
            assert reached(block, tree.get) == everything - reached(blocks[0], successors, block)
