"""A server's loop over vLLM's and SGLang's kernels. It takes a file for its results, and the fetched files.

As in those servers, a spawned worker owns the GPU, prefills run eagerly, and decoding replays a graph.
"""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path


def _turns(connection: Connection) -> Iterator[object]:
    return iter(connection.recv, None)


def work(results: str, cache: Path, connection: Connection) -> None:
    import torch

    from benchmarks.libraries import stand_ins
    from benchmarks.libraries.wheels import FILES, folder_of
    from benchmarks.libraries.works import inputs, sglang, vllm
    from benchmarks.programs.turns import take_turns

    stand_ins.install([folder_of(cache, pin) for pin in FILES])
    torch.manual_seed(0)
    prefills = [
        *(vllm.prefill(inputs.RAGGED, kv_heads=8), vllm.block_fp8(4096), vllm.moe()),
        *(vllm.prefill([128] * 4, kv_heads=8), vllm.block_fp8(512), vllm.scaled_mm()),
        *(sglang.extend(queries=1024, prefix=2048, kv_heads=8), sglang.moe_fp8()),
    ]
    decodes = [vllm.unified(64, 1, 2048), sglang.decode(), vllm.block_fp8(64), vllm.awq()]
    eager, replayed = ([setup.bind({}) for setup in setups] for setups in (prefills, decodes))
    graph, decoded = torch.cuda.CUDAGraph(), list[torch.Tensor]()

    def step() -> list[torch.Tensor]:
        if not decoded:
            for call in replayed:
                call()
            with torch.cuda.graph(graph):
                decoded.extend(call() for call in replayed)
        prefilled = [call() for call in eager]
        graph.replay()
        return prefilled + decoded

    take_turns(step, results, _turns(connection))


def main(results: str, cache: str) -> None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=work, args=(results, Path(cache), theirs))
    worker.start()
    while worker.is_alive():
        if multiprocessing.connection.wait([sys.stdin, worker.sentinel]) == [sys.stdin]:
            line = sys.stdin.readline()
            ours.send(line or None)
            if not line:
                worker.join()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    main(*sys.argv[1:])
