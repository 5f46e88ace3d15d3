"""Writes Markdown that a platform's own parser reads as ours did.

That parser is taken to follow CommonMark or GitHub's dialect. Blocks in which nothing may be read
otherwise are copied from the source.
"""

import re
from itertools import groupby, pairwise
from unicodedata import category

from hermit.sdk.markup.excerpt import Excerpt
from hermit.sdk.markup.source import SourceMarkup
from hermit.sdk.markup.tree import Node

_CODE = re.compile(
    r"^( *)```[\w+#.-]*\n(?:(?! *```)(?:\1.*)?\n)*+\1```$|(?<!`)`[^`\n]++`(?!`)", re.MULTILINE
)
_DOUBTFUL = re.compile(
    r"""
    \\ | ~ | \$(?!\d) | _(?:(?<![^\W_]_)|(?![^\W_])) | \](?::|\((?!https?://[^\s()]*+\)))
    | \[\s*+\]\( | <(?:[A-Za-z/?]|![-A-Z\[])[^<>]*+[<>] | ```[\w+#.-]*+[^\n`]
    | ://(?:[!-)+-9<-Z^_a-~]|:(?!//)|;(?!\S))*+\S                # what ends an address
    | \n(?: [ ]{2,}+(?![-*][ ]|\d+[.)][ ])\S | [ ]*+ (?:
        [\t<] | \+[ ] | \d+\.[ ]\d | >(?:[\d=>]|[ ]{4}|.*\n(?![ ]*[>\n]).)
    ))
    """,
    re.VERBOSE,
)
_SIMPLE_STARS = re.compile(
    r"\*(?<![^\s(]\*)(?: |(\*?)(?=[\w%])[^*\n]++(?<=[\w%.:!?)])\1\*(?=[.,:;!?)]*+(?!\S)))"
)
_NUMBER = re.compile(r"\n([ >]*+(?:[-*] +)?)(\d{1,9})[.)](?!\S)|\n\n[^\s\d]")
"""An item's number, or a block that ends any numbered list."""

_SIGN = re.compile(
    r"\\(?=[!-/:-@\[-`{-~\n]|\Z)|\*(?:(?<! \*)|(?! ))|_(?:(?<![^\W_]_)|(?![^\W_]))"
    r"|&(?=#?\w+;)|<(?=[A-Za-z/?]|![-A-Z\[])|[\[\]`~]"
)
_STYLE_SIGNS = re.compile(r"\*+|(?<![^\W_])_+|_+(?![^\W_])")
_CLOSING_TILDE = re.compile(r"[^\W_]~|[^\s~]~+(?![^\W_]|~)")
_BLOCK_SIGN = re.compile(
    r"^(\d{1,9}(?=[.)](?!\S))"
    r"|(?=#{1,6}(?!\S)|>|[-+*](?!\S)|[|: ]*+[-=][-=|: ]*+$|[*_]{3,}+$|~~~|```))(.)",
    re.MULTILINE,
)
_INDENT = re.compile(r"(?<=\n)[ \t]+")
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_FIXED = "\x01"
"""Stands beside markup, to tell it from punctuation. No answer holds it."""
_LOOSE = re.compile(r"[^\w\x01\u200b]*")
_GAP = "\u200b"


def may_differ(markdown: str) -> bool:
    """False only if our rules and the standard ones agree on it. Far cheaper than parsing."""
    if "|" in markdown and _has_uneven_rows(markdown):
        return True
    prose = "\n" + markdown
    if "`" in prose and "\\`" not in prose and "`" not in (rest := _CODE.sub("%", prose)):
        prose = rest
    if _DOUBTFUL.search(prose) or ("*" in prose and "*" in _SIMPLE_STARS.sub("", prose)):
        return True
    expected = None
    for indent, number in _NUMBER.findall(prose):
        if number and expected not in (None, (indent, int(number))):
            return True
        expected = (indent, int(number) + 1) if number else None
    return False


def _has_uneven_rows(markdown: str) -> bool:
    widths = [
        line.strip(" >").removeprefix("|").removesuffix("|").count("|") if "|" in line else None
        for line in markdown.split("\n")
    ]
    return any(None not in pair and pair[0] != pair[1] for pair in pairwise(widths))


class Standard(Excerpt):
    def __init__(self, markup: SourceMarkup, start: int, end: int) -> None:
        super().__init__(start, end)
        self.markup = markup
        self.cell_break = markup.cell_break
        self.harmless = ""
        """Signs that have nothing to pair with in the line being written."""

    def whole(self, root: Node, markdown: str) -> str:
        """The source, with only those blocks written anew that need it."""
        lines, pieces, done = markdown.split("\n"), [], 0
        for node in root.children:
            first, last = node.lines
            while last > first + 1 and not lines[last - 1].strip():
                last -= 1
            if node.kind != "rule" and self.differs(node):
                pieces += [*lines[done:first], self.block(node)]
            elif node.kind == "quote":
                pieces += lines[done:last]
            else:
                continue
            done = last
            if "".join(lines[last : last + 1]).strip():
                pieces.append("")
        return "\n".join([*pieces, *lines[done:]]).strip("\n")

    def differs(self, node: Node) -> bool:
        return node.irregular or (node.kind != "code_block" and may_differ(node.source))

    def is_copied(self, node: Node) -> bool:
        return super().is_copied(node) and not self.differs(node)

    def paragraph(self, node: Node) -> str:
        # Markdown drops the spaces that begin a line.
        body = _INDENT.sub(lambda gap: "\u00a0" * len(gap[0].expandtabs(4)), self.line(node))
        return _BLOCK_SIGN.sub(self.unblocked, body)

    def unblocked(self, start: re.Match[str]) -> str:
        is_code = start[2] == "`" and "`" in start.string[start.end() :].lstrip("`").split("\n")[0]
        return start[0] if is_code else start[1] + self.markup.literal(start[2])

    def delimiters(self, items: list[Node]) -> list[str]:
        """A list counts on from its first number, and a new delimiter starts a new list."""
        signs = [item.opening for item in items[:1]]
        for before, item in pairwise(items):
            follows = before.number is None or item.number == before.number + 1
            signs.append(signs[-1] if follows else ")" if signs[-1] == "." else ".")
        return signs

    def line(self, node: Node) -> str:
        written = Excerpt(self.start, self.end).line(node)
        self.harmless = "`" if len(re.findall("`+", written)) < 2 else ""
        if len(_STYLE_SIGNS.findall(written)) < 2:
            self.harmless += "*_"
        if not _CLOSING_TILDE.search(written, written.find("~") + 1):
            self.harmless += "~"
        return self.run(node, " ", " ", frozenset()).replace(_FIXED, "").strip()

    def run(self, parent: Node, before: str, after: str, inside: frozenset[str]) -> str:
        """`before` and `after` are the characters beside it, apart from the marks of styles."""
        parts: list[str | Node] = []
        for is_text, nodes in groupby(parent.within(self.start, self.end), self.is_text):
            if is_text:
                text = "".join(node.clip(self.start, self.end) for node in nodes)
                parts.append(self.text(text, "link" in inside))
            else:
                parts += [n if n.kind in _MARKS else self.other(n, inside) for n in nodes]
        pieces = [before]
        for part, following in pairwise([*filter(None, parts), after]):
            if isinstance(part, Node):
                # Two styles' marks would run together.
                gap = _GAP if isinstance(following, Node) else ""
                beside = following[0] if isinstance(following, str) else gap
                part = self.styled(part, pieces[-1][-1], beside, inside) + gap
            if part:
                pieces.append(part)
        return "".join(pieces[1:])

    def is_text(self, node: Node) -> bool:
        if node.kind == "url" and self.start <= node.start and node.end <= self.end:
            return not node.opening and not re.fullmatch(r"https?://[^\s<>]+", node.text)
        return node.kind in ("text", "url")

    def text(self, text: str, in_link: bool) -> str:
        def escaped(sign: re.Match[str]) -> str:
            following = text[sign.end() : sign.end() + 1]
            if sign[0] in "[]":
                is_live = in_link or (following == "^" if sign[0] == "[" else following in "(:")
                return self.sign(sign[0]) if is_live else sign[0]
            return f"{_FIXED}{sign[0]}{_FIXED}" if sign[0] in self.harmless else self.sign(sign[0])

        return _SIGN.sub(escaped, text)

    def sign(self, character: str) -> str:
        return f"{_FIXED}{self.markup.literal(character)}{_FIXED}"

    def other(self, node: Node, inside: frozenset[str]) -> str:
        if node.kind == "url":
            return f"{_FIXED}<{node.text}>{_FIXED}"
        if node.kind == "link":
            label = self.run(node, "[", "]", inside | {"link"}).replace("\n", " ")
            label = label if node.children else self.text(node.text, True)
            tail = node.closing if node.closing.startswith("](") else f"](<{node.text}>)"
            return f"{_FIXED}{node.opening}{label}{tail}{_FIXED}"
        if node.kind == "escape" and node.opening[0] == "\\":
            is_sign = len(node.text) == 1 and node.text.isascii()
            return self.sign(node.text) if is_sign else self.text(node.text, False)
        return f"{_FIXED}{self.span(node)}{_FIXED}"

    def styled(self, node: Node, before: str, after: str, inside: frozenset[str]) -> str:
        lines = self.run(node, before, after, inside | {node.kind}).split("\n")
        if node.kind not in inside:
            last = len(lines) - 1
            lines = [
                _marked(line, _MARKS[node.kind], " " if at else before, " " if at < last else after)
                for at, line in enumerate(lines)
            ]
        return "\n".join(lines)


def _marked(body: str, mark: str, before: str, after: str) -> str:
    """A mark between a letter and punctuation is no mark, so the punctuation goes outside."""
    lead, body, first = _edge(body, mark, before)
    trail, body, last = _edge(body[::-1], mark, after)
    if not body:
        return lead + trail[::-1]
    return f"{lead}{_FIXED}{mark}{first}{body[::-1]}{last}{mark}{_FIXED}{trail[::-1]}"


def _edge(body: str, mark: str, outside: str) -> tuple[str, str, str]:
    """What goes before the mark, the rest of the body, and what goes between the two."""
    loose = _LOOSE.match(body)
    moved = len(body) - len(body.lstrip())
    if loose and not moved and not _separates(outside):
        moved = loose.end()
    lead, body = body[:moved], body[moved:]
    # An inner style's marks run on into these. An escaped sign, read backwards, begins alike.
    is_markup = body[:1] == _FIXED and (body[1] != mark[0] or body[2] == "\\")
    return lead, body, _GAP if is_markup and not _separates(lead[-1:] or outside) else ""


def _separates(character: str) -> bool:
    if character.isascii():
        return not character.isalnum()
    return character.isspace() or category(character)[0] == "P"
