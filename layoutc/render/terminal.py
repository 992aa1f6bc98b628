"""A layout as coloured text."""

from __future__ import annotations

from colorsys import hls_to_rgb

from rich.console import Console
from rich.text import Text

from layoutc.render.picture import Picture, hue, lightness, spell_bases

_ROWS = 32
_MOST_CELLS = 1 << 16
_WIDEST_RUN = 16


def _style(colour: int) -> str:
    parts = hls_to_rgb(hue(colour) / 360, lightness(colour) / 100, 0.7)
    red, green, blue = (round(255 * part) for part in parts)
    return f"black on rgb({red},{green},{blue})"


def _run_length(picture: Picture, room: int) -> int:
    """How many neighbours one cell stands for, if they are neighbours in their place as well."""
    layout, run = picture.layout, 1
    for column in layout["col"] or next(iter(layout.columns), ()):
        is_alone = sum(bool(other & run) for other in layout.all_columns) == 1
        is_enough = picture.grid[1] <= run * room or run == _WIDEST_RUN
        is_cut = any(interval <= run for interval, _ in picture.padding)
        if is_enough or is_cut or column != run or not is_alone:
            break
        run *= 2
    return run


def show(picture: Picture, console: Console, whole: bool) -> None:
    """The bases, the simplest name, and the grid: its top left corner unless `whole` is set."""
    for line in picture.title, *spell_bases(picture.layout), picture.naming, "":
        console.print(Text(line), soft_wrap=True)
    height, width = picture.grid
    margin = len(str(height - 1)) + 1
    size = max(len(picture.cell(height - 1, width - 1)[0]), len(str(width - 1))) + 1
    room = width if whole else max(1, (console.width - margin) // size)
    run = _run_length(picture, room)
    columns = range(0, min(width, min(room, _MOST_CELLS) * run), run)
    rows = range(min(height, max(1, _MOST_CELLS // len(columns)) if whole else _ROWS))
    cells = [[picture.cell(row, column) for column in columns] for row in rows]
    size = max(size, *(len(label) + 1 for line in cells for label, _ in line))
    if not whole:  # The last element's label need not be the longest.
        columns = columns[: max(1, (console.width - margin) // size)]
        cells = [line[: len(columns)] for line in cells]
    notes = [f"Each cell: {picture.legend}."]
    notes += [f"It stands for {run} neighbouring columns."] * (run > 1)
    if len(rows) < height or columns.stop < width:
        shown = f"Shown: {len(rows)} of {height} rows, {columns.stop} of {width} columns"
        notes.append(f"{shown}." if whole else f"{shown}; --whole or --html has all.")
    console.print(Text(" ".join(notes)), soft_wrap=True)
    heads = "".join(f"{column:>{size}}" for column in columns)
    console.print(Text(" " * margin + heads, style="dim"), soft_wrap=True)
    for row, line_cells in zip(rows, cells, strict=True):
        pieces = ((f"{label:>{size}}", _style(colour)) for label, colour in line_cells)
        console.print(Text.assemble((f"{row:>{margin - 1}} ", "dim"), *pieces), soft_wrap=True)
