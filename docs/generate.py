"""Writes the page on passes from their code: `python docs/generate.py > docs/passes.md`."""

import layoutc_passes
from layoutc.passmanager.reference import as_markdown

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


def page() -> str:
    passes = [getattr(layoutc_passes, name) for name in layoutc_passes.__all__]
    steps = [type(step) for step in layoutc_passes.WarpSpecialize().steps()]
    return "\n".join([HEAD, *map(as_markdown, passes), STEPS, *(as_markdown(s, 3) for s in steps)])


if __name__ == "__main__":
    print(page(), end="")
