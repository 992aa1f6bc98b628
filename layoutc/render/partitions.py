"""A specialized loop as a graph: its partitions, and the channels between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    title: str
    work: tuple[str, ...]


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    label: str


@dataclass(frozen=True)
class PartitionGraph:
    title: str
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


def _label(*lines: str, end: str = "\\n") -> str:
    """Graphviz gives a meaning to backslashes, quotes and HTML entities, even inside quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
    return '"' + "".join(line.translate(escapes) + end for line in printable) + '"'


def to_dot(graphs: Sequence[PartitionGraph]) -> str:
    """Graphviz text, with one box around each loop."""
    lines = ["digraph partitions {", "  rankdir=LR;", "  node [shape=box];"]
    for number, graph in enumerate(graphs):
        lines += [f"  subgraph cluster_{number} {{", f"    label={_label(graph.title)};"]
        for index, node in enumerate(graph.nodes):
            text = _label(node.title, *node.work, end="\\l")
            lines.append(f"    p{number}_{index} [label={text}];")
        for edge in graph.edges:
            ends = f"p{number}_{edge.source} -> p{number}_{edge.target}"
            lines.append(f"    {ends} [label={_label(edge.label)}];")
        lines.append("  }")
    return "\n".join([*lines, "}\n"])
