"""Sections and tables for a terminal."""

from collections.abc import Iterator, Sequence

from monitor.text import printable

Cell = str | float | None


def section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines))


def shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}" if cell == 0 or 0.0001 <= abs(cell) < 1e6 else f"{cell:.1e}"
    return "-" if cell is None else printable(cell) if isinstance(cell, str) else f"{cell:,}"


def table(rows: Sequence[Sequence[Cell]], header: Sequence[str] = (), is_text: bool = False) -> list[str]:
    """Numbers line up on the right, and text on the left."""
    if not rows:
        return []
    cells = [[shown(cell) for cell in row] for row in [header, *rows] if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = str.ljust if is_text else str.rjust
    return ["  ".join([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])]).rstrip() for row in cells]
