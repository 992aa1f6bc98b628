"""Layouts as HTML: a page that needs nothing else, and a plain table for notebooks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from layoutc.errors import UsageError
from layoutc.layouts import LinearLayout
from layoutc.layouts.linear import log2, pack
from layoutc.layouts.naming import standard_form
from layoutc.render.costs import cost_lines
from layoutc.render.picture import Picture, contrast, hue, lightness, spell_bases

_MOST_BITS = 20
_TABLE_ROWS, _TABLE_COLUMNS = 16, 64


@dataclass(frozen=True)
class Page:
    """One layout, or two side by side. A notebook shows it; `html` is the file's text."""

    pictures: Sequence[Picture]

    def __post_init__(self) -> None:
        for layout in (picture.layout for picture in self.pictures):
            if max(len(layout.all_columns), sum(map(log2, layout.shape))) > _MOST_BITS:
                raise UsageError(
                    f"a page draws at most 2^{_MOST_BITS} places: give a smaller shape"
                )

    @property
    def html(self) -> str:
        data: dict[str, object] = {"layouts": [_describe(picture) for picture in self.pictures]}
        if len(self.pictures) == 2:
            verdict, lines = contrast(*self.pictures)
            witness = verdict.witness and pack(
                verdict.witness.element, self.pictures[0].layout.shape
            )
            data["verdict"] = {"holds": bool(verdict), "lines": lines, "witness": witness}
            data["costs"] = "\n".join(cost_lines(*self.pictures))
        template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        return template.replace("/*DATA*/null", json.dumps(data).replace("<", "\\u003c"))

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def _describe(picture: Picture) -> dict[str, object]:
    layout = picture.layout
    return {
        "title": picture.title,
        "naming": picture.naming,
        "bases": "\n".join(spell_bases(layout)),
        "legend": picture.legend,
        "colouredBy": picture.coloured_by,
        "palette": [_fill(colour) for colour in range(picture.colours)],
        "banks": picture.banks.count,
        "shape": layout.shape,
        "inputs": dict(zip(layout.inputs, layout.columns, strict=True)),
        "bits": picture.bits,
        "padding": picture.padding,
    }


def _fill(colour: int) -> str:
    return f"hsl({hue(colour)} 70% {lightness(colour)}%)"


def table(layout: LinearLayout) -> str:
    """The bases and the top left corner, without any script, which a notebook might strip."""
    layout = standard_form(layout)
    picture = Picture(layout)
    bases = escape("\n".join(spell_bases(layout)))
    if not layout.inputs or not layout.is_surjective():
        return f"<pre>{bases}</pre>"
    height, width = picture.grid
    rows = []
    for row in range(min(height, _TABLE_ROWS)):
        cells = (picture.cell(row, column) for column in range(min(width, _TABLE_COLUMNS)))
        style = "color:#000;padding:1px 3px;background:{}"
        rows.append(
            "".join(f'<td style="{style.format(_fill(c))}">{escape(t)}</td>' for t, c in cells)
        )
    body = "".join(f"<tr><th>{row}</th>{cells}</tr>" for row, cells in enumerate(rows))
    corner = " (top left corner)" * (height > _TABLE_ROWS or width > _TABLE_COLUMNS)
    text = escape(f"{picture.naming} Each cell: {picture.legend}{corner}.")
    return f'<pre>{bases}</pre><p>{text}</p><table style="font:10px monospace">{body}</table>'
