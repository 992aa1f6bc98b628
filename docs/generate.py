"""Writes the page on passes from their code: `python docs/generate.py > docs/passes.md`."""

import layoutc_passes
from layoutc.passmanager.base import DEFINED
from layoutc.passmanager.reference import as_markdown
from layoutc_passes.warp_specialize.step_order import RETIRED, STEP_ORDER

HEAD = """\
# Passes

Generated from the code by `python docs/generate.py > docs/passes.md`. Give options as
`--NAME="key=value other=1"` or, in a pipeline, `NAME{key=value other=1}`.
"""
STEPS = """\
## The steps of `warp-specialize`

In order. Each [can be run alone](specialization.md#running-steps-on-their-own), on the IR that
`--print-ir-after-all` shows before it. The IR on this page is abridged.
"""
OLDER = """\
## Older steps

They are kept for pipelines that name them. [The scheduler](pipelining.md) does their work.
"""


def page() -> str:
    passes = [getattr(layoutc_passes, name) for name in layoutc_passes.__all__]
    steps = [type(step) for step in layoutc_passes.WarpSpecialize().steps()]
    older = [DEFINED[name] for name in STEP_ORDER if name in RETIRED]
    parts = [HEAD, *map(as_markdown, passes)]
    for head, kinds in (STEPS, steps), (OLDER, older):
        parts += [head, *(as_markdown(kind, 3) for kind in kinds)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
