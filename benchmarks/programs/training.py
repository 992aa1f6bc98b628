"""A transformer's compiled training step, with FlexAttention. It takes a file for its results."""

from __future__ import annotations

import sys

import torch
from torch import Tensor, nn
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention
from torch.nn.functional import cross_entropy, silu

from benchmarks.programs.turns import take_turns

LAYERS, WIDTH, HEADS, VOCABULARY, BATCH, LENGTH = 12, 2048, 16, 8192, 1, 8192


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before, self.between = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = (nn.Linear(WIDTH, n * WIDTH, bias=False) for n in (3, 1))
        self.up = nn.Linear(WIDTH, 6 * WIDTH, bias=False)
        self.down = nn.Linear(3 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor, mask: BlockMask) -> Tensor:
        q, k, v = self.qkv(self.before(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(flex_attention(q, k, v, block_mask=mask).transpose(1, 2).flatten(2))
        gate, value = self.up(self.between(x)).chunk(2, -1)
        return x + self.down(silu(gate) * value)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(VOCABULARY, WIDTH), nn.RMSNorm(WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens: Tensor, mask: BlockMask) -> Tensor:
        x = self.embedding(tokens[:, :-1])
        for layer in self.layers:
            x = layer(x, mask)
        return cross_entropy(self.head(self.norm(x)).flatten(0, 1).float(), tokens[:, 1:].flatten())


def main(results: str) -> None:
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, tokens = Transformer().bfloat16(), torch.randint(VOCABULARY, (BATCH, LENGTH + 1))
    mask = create_block_mask(
        lambda batch, head, query, key: query >= key, None, None, LENGTH, LENGTH
    )
    optimizer, compiled = (
        torch.optim.SGD(model.parameters(), 1e-2, fused=True),
        torch.compile(model),
    )

    def step() -> list[Tensor]:
        optimizer.zero_grad()
        loss = compiled(tokens, mask)
        loss.backward()
        optimizer.step()
        return [loss, *(layer.qkv.weight.grad for layer in model.layers[::4])]

    take_turns(step, results, sys.stdin)


if __name__ == "__main__":
    main(sys.argv[1])
