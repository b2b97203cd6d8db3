"""Boxes, the room that text needs, and a quick way to ask whether a place is taken."""

import textwrap
from bisect import bisect_left, insort
from collections import defaultdict
from typing import NamedTuple
from unicodedata import east_asian_width

Point = tuple[int, int]
LINE_HEIGHT = 16
_BAND = 16
_LARGEST_BOX = 260


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, x: int, y: int, width: int, height: int) -> "Box":
        return cls(x - width // 2, y - height // 2, x + width // 2, y + height // 2)

    @classmethod
    def between(cls, a: Point, b: Point) -> "Box":
        return cls(min(a[0], b[0]), min(a[1], b[1]), max(a[0], b[0]), max(a[1], b[1]))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def x(self) -> int:
        return (self.left + self.right) // 2

    @property
    def y(self) -> int:
        return (self.top + self.bottom) // 2


class Text(NamedTuple):
    lines: list[str]
    box: Box


def text_at(label: str, x: int, y: int, *, columns: int = 13) -> Text:
    """At most three lines, centred on a point. The font is the viewer's, so the width is an estimate."""
    if _width(label) > 8.5 * len(label):
        columns = columns * 8 * len(label) // _width(label)
    lines = textwrap.wrap(label, columns, max_lines=3, placeholder="…")
    return Text(lines, Box.around(x, y, max(map(_width, lines), default=0), len(lines) * LINE_HEIGHT))


def narrow_text_at(label: str, x: int, y: int) -> Text:
    """For text outside a shape, whose width widens the whole drawing: as narrow as keeps its words whole."""
    for columns in (9, 12, 15):
        text = text_at(label, x, y, columns=columns)
        if " ".join(text.lines) == label:
            return text
    return text_at(label, x, y, columns=18)


def _width(line: str) -> int:
    return sum(14 if east_asian_width(c) in "WF" else 10 if c.isupper() else 8 for c in line)


class Occupied:
    """Boxes filed by row and by column, so that a long line meets only those near it."""

    def __init__(self) -> None:
        self._rows: dict[int, list[Box]] = defaultdict(list)
        self._columns: dict[int, list[Box]] = defaultdict(list)

    def add(self, box: Box) -> None:
        for bands, item in ((self._rows, box), (self._columns, _turned(box))):
            for band in range(item.top // _BAND, item.bottom // _BAND + 1):
                insort(bands[band], item)

    def touches(self, box: Box) -> bool:
        bands = self._rows
        if box.bottom - box.top > box.right - box.left:
            bands, box = self._columns, _turned(box)
        for band in range(box.top // _BAND, box.bottom // _BAND + 1):
            row = bands.get(band, [])
            for index in range(bisect_left(row, (box.left - _LARGEST_BOX,)), len(row)):
                other = row[index]
                if other.left >= box.right:
                    break
                if other.right > box.left and other.top < box.bottom and other.bottom > box.top:
                    return True
        return False


def _turned(box: Box) -> Box:
    return Box(box.top, box.left, box.bottom, box.right)
