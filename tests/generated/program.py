"""The text and the arguments of one random kernel, as it is being written.

All data are small integers, which every type holds exactly, so sums do not depend on their order.
"""

from contextlib import contextmanager
from itertools import count

import numpy as np

from tests.cases.model import BF16, FP8, Tiled

TYPES = {
    "tl.float16": np.float16,
    "tl.bfloat16": BF16,
    "tl.float8e4nv": FP8,
    "tl.float32": np.float32,
    "tl.int8": np.int8,
}


class Program:
    def __init__(self, random):
        self.random = random
        self.makers = {}
        """For each parameter, a function from a NumPy generator to its argument."""
        self.outputs = []
        self._numbers = count()
        self._lines, self._depth = [], 1

    def pick(self, *choices, **weights):
        if weights:
            return self.random.choices(list(weights), list(weights.values()))[0]
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def line(self, text):
        self._lines.append("    " * self._depth + text)

    def let(self, stem, expression):
        name = self.name(stem)
        self.line(f"{name} = {expression}")
        return name

    @contextmanager
    def block(self, header):
        self.line(header)
        self._depth += 1
        yield
        self._depth -= 1

    def place(self):
        """A function that adds a definition here, whatever has been written since."""
        lines, indent = [], "    " * self._depth
        self._lines.append(lines)

        def let(stem, expression):
            name = self.name(stem)
            lines.append(f"{indent}{name} = {expression}")
            return name

        return let

    def parameter(self, stem, maker):
        name = self.name(stem)
        self.makers[name] = maker
        return name

    def scalar(self, stem, value):
        return self.parameter(stem, lambda rng: value)

    def array(self, stem, shape, dtype, block=None, low=-2, high=2):
        def make(rng):
            array = rng.integers(low, high + 1, shape).astype(dtype)
            return Tiled(array, tuple(block)) if block else array

        return self.parameter(stem, make)

    def output(self, shape, block=None, dtype=np.float32):
        self.outputs.append(self.array("out", shape, dtype, block))
        return self.outputs[-1]

    def text(self):
        lines = [
            line for part in self._lines for line in ([part] if isinstance(part, str) else part)
        ]
        imports = "import triton\nimport triton.language as tl\n"
        imports += "from examples.kernels.scaled import unpack_scales\n"
        header = f"{imports}\n@triton.jit\ndef generated({', '.join(self.makers)}):"
        return "\n".join([header, *lines, ""])
