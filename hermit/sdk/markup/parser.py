"""markdown-it, adjusted to read text as people in a chat mean it, and to drop none of it."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.common.utils import mdTrim
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.parser_inline import ParserInline, RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from hermit.sdk.markup.effort import Effort

MAX_BLOCK_DEPTH = 24
"""A quote counts one and a list two. Deeper markers stay text, where markdown-it drops it all."""
MAX_COLUMNS = 64
SPARE_ROWS = 8
"""How many rows' worth of cells any table may leave out."""
MAX_LABEL = 4000
"""How far to look for a link's "]". It keeps runs of "[" cheap."""
MAX_DEFINITION_LINES = 16

_URL_REST = re.compile(r"://(?:(?!\*\*|~~)[^\s<>`\"\\|\u2018-\u201f\u3000-\u303f\uff00-\uff65])+")
_OPERATOR = re.compile(r"(?<=[A-Za-z0-9)\]])(?:\*(?=[A-Za-z0-9(])|\*\*(?=[0-9]))")
_DUNDER = re.compile(r"(?<=[./])__[a-z][a-z_]{0,40}__|__[a-z][a-z_]{0,40}__(?=\.[a-z_]|\()")
_LONG_RUN = re.compile(r"\*{64,}|_{64,}|~{64,}")
_LINE_END = re.compile(r"\r\n?|\n")


def _count(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Matches nothing. It is tried first on each line, and pays for the tokens made since."""
    made = len(state.tokens)
    state.env["effort"].spend(1 + made - state.env["paid"])
    state.env["paid"] = made
    return False


def _shallow(rule: RuleFuncBlockType) -> RuleFuncBlockType:
    def guarded(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        return (silent or state.level < MAX_BLOCK_DEPTH) and rule(state, start, end, silent)

    return guarded


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A quote ends with its last ">" line. Looking further can take quadratic time."""
    opens = rules_block.blockquote(state, start, end, True)
    if silent or not opens:
        return opens
    stop = start + 1
    while stop < end and state.src.startswith(">", state.bMarks[stop] + state.tShift[stop]):
        stop += 1
    line_max, state.lineMax = state.lineMax, stop
    rules_block.blockquote(state, start, stop, False)
    state.lineMax = line_max
    return True


def _definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A title that is never closed is copied again for each line that follows."""
    line_max, state.lineMax = state.lineMax, min(state.lineMax, start + MAX_DEFINITION_LINES)
    found = rules_block.reference(state, start, end, silent)
    state.lineMax = line_max
    return found


def _short_row(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Short rows are filled with empty cells, so a table ends before those outnumber its text."""
    if not silent or state.parentType != "table":
        return False
    row = getLine(state, start)
    missing = max(state.env["columns"] - row.count("|") - 1, 0)
    state.env["spare_cells"] += len(row) - missing
    return bool(state.env["spare_cells"] < 0)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Cells beyond the header's width join the last one, where markdown-it drops them."""
    if not 0 < state.src.count("|", state.bMarks[start], state.eMarks[start]) <= MAX_COLUMNS + 1:
        return False
    if start + 1 < end:
        columns = getLine(state, start + 1).strip("| \t").count("|") + 1
        state.env.update(columns=columns, spare_cells=SPARE_ROWS * columns)
    first = len(state.tokens)
    if not rules_block.table(state, start, end, silent):
        return False
    cells: list[Token] = []
    for token in state.tokens[first:]:
        if token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells[-1].map:
            written = escapedSplit(mdTrim(getLine(state, cells[-1].map[0])).removeprefix("|"))
            if any(cell.strip() for cell in written[len(cells) :]):
                cells[-1].content = "|".join(written[len(cells) - 1 :]).removesuffix("|").strip()
            cells = []
    return True


def _literal(state: StateInline, silent: bool) -> bool:
    """Stars in 2*3*4 and x**2, underscores in __init__.py and drawn lines are not styles."""
    if silent:
        return False
    where = (state.src, state.pos, state.posMax)
    match = _OPERATOR.match(*where) or _DUNDER.match(*where) or _LONG_RUN.match(*where)
    if not match:
        return False
    state.push("text", "", 0).content = match[0]
    state.pos = match.end()
    return True


def _bare_url(state: StateInline, silent: bool) -> bool:
    if silent or state.linkLevel:
        return False
    scheme = "https" if state.src.endswith("https", 0, state.pos) else "http"
    if not state.src.endswith(scheme, 0, state.pos):
        return False
    match = _URL_REST.match(state.src, state.pos, state.posMax)
    if not match or not state.pending.endswith(scheme):
        return False
    rest = match[0].rstrip(".,:;!?')]*_~" if state.delimiters else ".,:;!?')]")
    if rest.count("(") > rest.count(")") and match[0].startswith(")", len(rest)):
        rest += ")"
    state.pending = state.pending.removesuffix(scheme)
    state.push("url", "", 0).content = scheme + rest
    state.pos += len(rest)
    return True


def _code_span(state: StateInline, silent: bool) -> bool:
    start, count = state.pos, len(state.tokens)
    found = rules_inline.backtick(state, silent)
    if len(state.tokens) > count:
        state.tokens[-1].meta["range"] = (start, state.pos)
    return found


def _keeping_tail(rule: RuleFuncInlineType, opening: str) -> RuleFuncInlineType:
    """Note how a link's end was written, from its "]" on."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if not state.src.startswith(opening, start):
            return False
        if state.src.find("]", start, start + MAX_LABEL) < 0 or not rule(state, silent):
            return False
        if not silent:
            label_end = state.md.helpers.parseLinkLabel(state, start + len(opening) - 1)
            state.tokens[-1].meta["tail"] = state.src[label_end : state.pos]
        return True

    return noting


_INLINE_RULES: dict[str, tuple[RuleFuncInlineType, ...]] = {
    "\n": (rules_inline.newline,),
    "\\": (rules_inline.escape,),
    "`": (_code_span,),
    "~": (_literal, rules_inline.strikethrough.tokenize),
    "*": (_literal, rules_inline.emphasis.tokenize),
    "_": (_literal, rules_inline.emphasis.tokenize),
    "[": (_keeping_tail(rules_inline.link, "["),),
    "!": (_keeping_tail(rules_inline.image, "!["),),
    "<": (rules_inline.autolink,),
    "&": (rules_inline.entity,),
    ":": (_bare_url,),
}


def _inline(state: StateInline, silent: bool) -> bool:
    """Tries only the rules that can start with this character."""
    made, found = len(state.tokens), False
    for rule in _INLINE_RULES.get(state.src[state.pos], (rules_inline.text,)):
        if found := rule(state, silent):
            break
    state.env["effort"].spend(1 + len(state.tokens) - made)
    return found


class _InlineParser(ParserInline):
    def __init__(self) -> None:
        super().__init__()
        self.ruler.push("by_character", _inline)
        self.ruler.enableOnly("by_character")

    def skipToken(self, state: StateInline) -> None:
        """Each "[" looks ahead for its "]", perhaps over the same text as the one before."""
        state.env["effort"].spend()
        super().skipToken(state)


class _Parser(MarkdownIt):
    """Leaves links as they were written. The writer decides which are safe."""

    def __init__(self) -> None:
        options = {"html": False, "maxNesting": MAX_BLOCK_DEPTH + 4, "inline_definitions": True}
        super().__init__("commonmark", options)
        self.enable("table").disable(["text_join", "html_block"])
        self.inline, block = _InlineParser(), self.block.ruler
        interrupts = ["paragraph", "reference", "blockquote"]
        block.at("table", _table, {"alt": ["paragraph", "reference"]})
        block.at("blockquote", _shallow(_quote), {"alt": [*interrupts, "list"]})
        block.at("list", _shallow(rules_block.list_block), {"alt": interrupts})
        block.at("reference", _definition)
        block.before("table", "count", _count, {"alt": interrupts})
        block.after("heading", "short_row", _short_row, {"alt": ["blockquote"]})

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_PARSER = _Parser()


def tokenize(markdown: str) -> list[Token]:
    """Raises `TooCostly`."""
    return _PARSER.parse(markdown, {"effort": Effort(len(markdown)), "paid": 0})


def code_ranges(markdown: str) -> Iterator[tuple[int, int]]:
    """Where the code spans and code blocks are, in order."""
    lines = [0, *(match.end() for match in _LINE_END.finditer(markdown)), len(markdown)]
    ticks: Iterator[re.Match[str]] = iter(())
    current = None
    for token in tokenize(markdown):
        if not token.map:
            continue
        start, end = lines[token.map[0]], lines[token.map[1]]
        if token.type in ("fence", "code_block"):
            yield start, end
        elif token.type == "inline" and "`" in token.content:
            # Tokens have no columns, but the content has the same backticks as its lines.
            if current != start:
                current, ticks = start, re.compile("`").finditer(markdown, start, end)
            places = {tick.start(): next(ticks).start() for tick in re.finditer("`", token.content)}
            for child in token.children or ():
                if child.type == "code_inline":
                    first, last = child.meta["range"]
                    yield places[first], places[last - 1] + 1
