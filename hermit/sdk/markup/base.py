"""Plain text, and the hooks that every other markup overrides."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal
from unicodedata import combining, east_asian_width

MAX_COLUMN_WIDTH = 40
"""A longer cell sticks out of an aligned table, instead of widening every row."""
MAX_PADDING = 4
"""A table that aligning would make this many times as long is not aligned, unless it is small."""

Length = Callable[[str], int]
Style = Literal["bold", "italic", "strike"]
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Part:
    """One message. Both fields fit the limit."""

    text: str
    source: str
    """Its Markdown, which is sent as plain text if the platform refuses `text`.

    In a `one_line` format it is the line without markup, since a line of a code block or a table
    is no Markdown by itself.
    """


@dataclass(frozen=True, slots=True)
class Item:
    number: int | None
    """None in a bulleted list."""
    body: str


class Markup:
    """Plain text. Subclass it to describe a platform's markup.

    Arguments named `text`, `code` and `url` are raw. Those named `body` and `label` are rendered.
    """

    bullet = "• "
    list_indent = "  "
    quote_prefix = "> "
    link_schemes: Collection[str] = ("http", "https", "mailto")
    """Any other link goes to `spelled_link`."""
    nested_quotes = True
    native_tables = False
    """Whether `table` gets rendered cells. Otherwise it gets raw text."""

    def escape(self, text: str, *, code: bool) -> str:
        """Make raw text show as itself. `code` is true in code and in URLs."""
        return text

    def measure(self, part: Part, length: Length) -> int:
        """What the part counts against the limit. `length` counts in the format's unit."""
        return length(part.text)

    def style(self, style: Style, body: str) -> str:
        """`body` is one line with no space at its ends, and does not hold the same style."""
        # Struck-out words would otherwise read as if they were meant.
        return f"~{body}~" if style == "strike" else body

    def code(self, code: str) -> str:
        return self.escape(code, code=True)

    def link(self, label: str, url: str) -> str:
        return self.spelled_link(label, url)

    def spelled_link(self, label: str, url: str) -> str:
        """A link written out as text."""
        address = self.escape(url, code=True)
        return label if address in ("", label, f"mailto:{label}") else f"{label} ({address})"

    def lines(self, body: str) -> str:
        """Keep the line breaks in a paragraph, heading or cell."""
        return body

    def paragraph(self, body: str) -> str:
        """Called only for a paragraph that must be set apart from its neighbours."""
        return body

    def heading(self, level: int, body: str) -> str:
        """`body` is already bold, unless `has_heading(level)`."""
        return body

    def has_heading(self, level: int) -> bool:
        return False

    def code_block(self, code: str, language: str) -> str:
        """`language` is empty, or a word that needs no escaping."""
        return self.escape(code, code=True)

    def quote(self, body: str) -> str:
        return "\n".join(self.quote_prefix + line for line in body.split("\n"))

    def items(self, items: Sequence[Item], depth: int) -> str:
        """A list, inside `depth` others."""
        indent = self.list_indent * depth
        return "\n".join(
            indent + (self.bullet if item.number is None else f"{item.number}. ") + item.body
            for item in items
        )

    def table(self, rows: Rows, header: bool) -> str:
        """The rows are equally long. `header` is false where a table continues."""
        head = len(_in_lines(rows[:1]))
        rows = _in_lines(rows)
        widths = [
            min(max(map(_width, column)), MAX_COLUMN_WIDTH) for column in zip(*rows, strict=True)
        ]
        unpadded = sum(len(cell) + len(" | ") for row in rows for cell in row)
        if sum(widths) * len(rows) > 500 + MAX_PADDING * unpadded:
            widths = [1] * len(widths)
        lines = [
            " | ".join(
                cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
            ).rstrip()
            for row in rows
        ]
        if header and len(rows) > head:
            lines.insert(head, "-+-".join("-" * width for width in widths))
        return self.code_block("\n".join(lines), "")

    def rule(self) -> str:
        return "———"

    def join(self, blocks: Sequence[str], *, tight: bool) -> str:
        """Put blocks one below the other. They are `tight` within a list item."""
        return ("\n" if tight else "\n\n").join(blocks)


def _in_lines(rows: Rows) -> Rows:
    """A row for each line of a row's cells, unless that would be nearly all empty cells."""
    lines: list[Sequence[str]] = []
    for row in rows:
        cells = [[line.strip() for line in cell.split("\n")] for cell in row]
        if len(row) * max(map(len, cells)) > len(row) + sum(map(len, row)):
            lines.append(["; ".join(cell) for cell in cells])
        else:
            lines += zip_longest(*cells, fillvalue="")
    return lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


def _utf16(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


LENGTHS: dict[str, Length] = {
    "characters": len,
    "utf16": _utf16,
    "bytes": lambda text: len(text.encode("utf-8", "surrogatepass")),
}


@dataclass(frozen=True, slots=True)
class TextFormat:
    """How long one message may be, and how it is marked up."""

    limit: int = 4000
    unit: Literal["characters", "utf16", "bytes"] = "characters"
    markup: Markup = field(default_factory=Markup)
    one_line: bool = False
    """Each line of an answer is a message of its own, and blank lines are left out."""

    def __post_init__(self) -> None:
        if self.limit < 1:
            raise ValueError(f"The text limit must be positive, not {self.limit}.")
        if self.unit not in LENGTHS:
            raise ValueError(f"The unit must be one of {', '.join(LENGTHS)}, not {self.unit!r}.")
