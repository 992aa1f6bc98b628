"""Writes the page on passes from their code: `python docs/generate.py > docs/passes.md`."""

import layoutc_passes
from layoutc.passmanager.reference import as_markdown

HEAD = """\
# Passes

Generated from the code by `python docs/generate.py > docs/passes.md`. Give options as
`--NAME="key=value other=1"` or, in a pipeline, `NAME{key=value other=1}`.
"""
STAGES = """\
## The stages of `warp-specialize`

In order. Each can be run alone, on the IR that `--print-ir-after-all` shows before it.
"""


def page() -> str:
    passes = [getattr(layoutc_passes, name) for name in layoutc_passes.__all__]
    stages = [type(stage) for stage in layoutc_passes.WarpSpecialize().stages()]
    return "\n".join(
        [HEAD, *map(as_markdown, passes), STAGES, *(as_markdown(s, 3) for s in stages)]
    )


if __name__ == "__main__":
    print(page(), end="")
