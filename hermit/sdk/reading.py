"""Markdown for an agent to read, from the pieces of a platform's rich message.

A person's characters are not escaped, since nothing renders them again. Each function costs in
proportion to its input, and gives "" where there is nothing to show.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

MAX_DEPTH = 20
"""Of nested parts. Each level copies the text inside it, so a reader stops here."""
TOO_DEEP = "[More, nested too deeply to read]"

_BACKTICKS = re.compile("`+")


def joined(parts: Iterable[object], between: str = "\n") -> str:
    """Those of the parts that are not empty or None."""
    return between.join(str(part) for part in parts if part)


def note(kind: str, *details: object) -> str:
    """What is not text, such as `[Contact: Bob, +1555]`."""
    said = joined(details, ", ")
    return f"[{kind}: {said}]" if said else f"[{kind}]"


def poll(question: str, options: Iterable[tuple[str, int | None]]) -> str:
    """Each option comes with its votes, if they are known."""
    listed = (f"{text} (votes: {votes})" if votes else text for text, votes in options)
    return note("Poll", f"{question} Options: {' / '.join(listed)}")


def moment(seconds: float) -> str:
    """A Unix time that each reader sees in their own zone."""
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
    except (OverflowError, OSError, ValueError):
        return str(seconds)


def link(label: str | None, url: str | None) -> str:
    if label and url and label != url:
        return f"[{label}]({url})"
    return label or url or ""


def styled(text: str, mark: str) -> str:
    """Spaces at its ends stay outside the marks, where Markdown needs them."""
    words = text.strip()
    return text.replace(words, f"{mark}{words}{mark}", 1) if words else text


def code(text: str) -> str:
    if "`" not in text:
        return styled(text, "`")
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}"


def code_block(text: str, language: str | None = None) -> str:
    fence = _fence(text, 3)
    return text and f"{fence}{language or ''}\n{text}\n{fence}"


def heading(text: str, level: int = 1) -> str:
    return text and f"{'#' * min(max(level, 1), 6)} {text}"


def quote(text: str) -> str:
    return text and "> " + text.replace("\n", "\n> ")


def item(text: str, marker: str = "-", checked: bool | None = None) -> str:
    """Of a list. Its later lines are indented, so lists can be nested."""
    box = "" if checked is None else "[x] " if checked else "[ ] "
    indent = " " * min(len(marker) + 1, 8)
    return f"{marker} {box}" + text.replace("\n", f"\n{indent}")


def table(rows: Iterable[Sequence[str]]) -> str:
    """The first row is the head. Only it is filled up to the widest, as Markdown requires."""
    cells = [[_cell(text) for text in row] for row in rows]
    width = max(map(len, cells), default=0)
    if not width:
        return ""
    head = cells[0] + [""] * (width - len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * width, *cells[1:]))


def _cell(text: str) -> str:
    return "<br>".join(text.strip().splitlines()).replace("|", "\\|")


def _fence(text: str, shortest: int) -> str:
    longest = max(map(len, _BACKTICKS.findall(text)), default=0)
    return "`" * max(longest + 1, shortest)
