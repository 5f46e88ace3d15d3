"""Finds LaTeX in prose, and tells it from prices, shell variables and escaped brackets."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

from hermit.sdk.markup import latex
from hermit.sdk.markup.emphasis import is_wide

MAX_LENGTH = 4000

# No body holds its own opening, so that the search from each opening ends at the next.
_DELIMITED = re.compile(
    r"\$\$((?:\\.|[^\\$`])++)\$\$(?!\$)"
    r"|\$((?:\\.|[^\\$`\n])++)\$"
    r"|\\\(((?:\\[^()]|[^\\`])++)\\\)"
    r"|\\\[((?:\\[^\[\]]|[^\\`])++)\\\]",
    re.DOTALL,
)
_COMMAND = re.compile(r"\\([A-Za-z]{2,})(\{)?")
_ALONE = re.compile(r"[_^](?:\d|\{[\w+-]{1,8}\})|[<>=]")
"""As in CO$_2$."""
_GLUED = re.compile(r"(?<=[A-Za-z0-9$)\]}*+?])(?<!\*\*)(?<!\s\*)(?<!^\*)")
_GOES_ON = re.compile(r"[A-Za-z0-9_{$]")
_BACK_REFERENCE = re.compile(r"\S{0,40}\\[1-9]")
_NOT_SIMPLE = re.compile(r'\\[A-Za-z0-9.]|["#@?&]|[-,/:;=(\[<>]$|^[,/:;)\]]|(?<!\^)\*$')
_WORDS = re.compile(r"[A-Za-z]{3}|\w \w")
_LONG_WORDS = re.compile(r"[A-Za-z]{5}|[A-Za-z]{2} [A-Za-z]{2}")
_GROUP = re.compile(r"[_^]\{[^{}]*\}")


@dataclass(frozen=True, slots=True)
class Formula:
    end: int
    latex: str
    unicode: str | None
    """None if characters alone cannot say it exactly."""


def formula_at(text: str, start: int, end: int) -> Formula | None:
    match = _DELIMITED.match(text, start, min(end, start + MAX_LENGTH))
    if not match:
        return None
    written = match[match.lastindex or 0]
    body, opening = written.strip(), text[start : match.start(match.lastindex or 0)]
    has_command = any(brace or latex.is_command(name) for name, brace in _COMMAND.findall(body))
    has_command = has_command or bool(_ALONE.fullmatch(body) and body == written)
    glued = opening[0] == "$" and bool(
        _GLUED.match(text, start) or _GOES_ON.match(text, match.end())
    )
    if opening == "$" and written[0].isspace() != written[-1].isspace():
        return None
    if has_command:
        if glued and body[0].isdigit() and text[match.end() : match.end() + 1].isdigit():
            return None
    else:
        is_group = opening == "\\(" and _BACK_REFERENCE.match(text, match.end())
        if glued or is_group or not _is_simple(body, opening, spaced=body != written):
            return None
    unicode = latex.to_unicode(body)
    return None if glued and unicode is None else Formula(match.end(), body, unicode)


def _is_simple(body: str, opening: str, spaced: bool) -> bool:
    """Whether text with no command in it is a formula all the same, as x or E = mc^2 is."""
    if not any(map(str.isalnum, body)) or _NOT_SIMPLE.search(body) or any(map(is_wide, body)):
        return False
    relates = "=" in body or "^" in body or "_{" in body
    if (opening == "$" and spaced) or (opening == "\\[" and not spaced):  # 5 $ or 6 $, \[1\]
        return relates and not _LONG_WORDS.search(body)
    if (opening != "$" and relates) or body in ascii_uppercase:  # a triangle's corners
        return True
    if spaced and opening != "$$":
        return not _LONG_WORDS.search(body)
    return not (_LONG_WORDS if relates else _WORDS).search(_GROUP.sub("", body))
