import re

from layoutc.render.partitions import Edge, Node, PartitionGraph, to_dot
from tests.cli.commands import EXAMPLES, run


def test_the_graph_has_a_node_for_each_partition_and_an_edge_for_each_channel(tmp_path):
    out = tmp_path / "graph.dot"
    source = EXAMPLES / "scaled_mxfp8.ttgir"
    assert run("layoutc-opt", source, "--warp-specialize", "--partition-graph", out).returncode == 0
    text = out.read_text()
    assert re.findall(r'p0_\d \[label="(\w+) on', text) == ["compute", "mma", "load"]
    assert re.search(r'p0_2 -> p0_1 \[label=".*: 3 x 50688 bytes', text)
    assert "p0_1 -> p0_0" in text


def test_names_stay_text():
    name = 'a"]; x -> y [label="\\N&lt;\n'
    text = to_dot([PartitionGraph(name, (Node(name, (name,)),), (Edge(0, 0, name),))])
    outside_strings = re.sub(r'"(?:\\.|[^"\\])*"', "", text)
    assert "x -> y" not in outside_strings
    assert text.count(r"\\N&amp;lt;?") == 4
