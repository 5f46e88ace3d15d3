"""HTML, or whatever subset of it a platform accepts."""

import html
import re
from collections.abc import Collection, Sequence

from hermit.sdk.markup.base import Item, Markup, Rows, Style

_STYLE_TAGS = {"bold": ("strong", "b"), "italic": ("em", "i"), "strike": ("del", "s")}
_LINE_START = re.compile(r"\n([ \t]*)")
_TAG = re.compile(r"<[^>]*>")


class HtmlMarkup(Markup):
    """Full HTML. List fewer `tags` in a subclass, and the rest is written as text.

    Without "p" and "br", newlines separate lines. Without "h1" to "h6", headings are bold. Without
    "ul" or "ol", lists are lines of text. Without "table", tables are aligned in "pre".
    """

    tags: Collection[str] = frozenset(
        {"strong", "em", "del", "a", "code", "pre", "blockquote", "p", "br", "hr", "ul", "ol"}
        | {"h1", "h2", "h3", "h4", "h5", "h6", "table"}
    )

    @staticmethod
    def visible(body: str) -> str:
        """The text that is left once tags and entities are parsed, for use in `measure`."""
        return html.unescape(_TAG.sub("", body))

    def escape(self, text: str, *, code: bool) -> str:
        return html.escape(text, quote=False)

    def style(self, style: Style, body: str) -> str:
        for tag in _STYLE_TAGS[style]:
            if tag in self.tags:
                return self._element(tag, body)
        return super().style(style, body)

    def code(self, code: str) -> str:
        return self._element("code", super().code(code))

    def link(self, label: str, url: str) -> str:
        if "a" not in self.tags:
            return super().link(label, url)
        return f'<a href="{html.escape(url, quote=False)}">{label}</a>'

    def lines(self, body: str) -> str:
        if "br" not in self.tags or "\n" not in body:
            return body
        return _LINE_START.sub(lambda gap: "<br>" + "\u00a0" * len(gap[1].expandtabs(4)), body)

    def paragraph(self, body: str) -> str:
        return self._element("p", body)

    def heading(self, level: int, body: str) -> str:
        return self._element(f"h{level}" if self.has_heading(level) else "p", body)

    def has_heading(self, level: int) -> bool:
        return f"h{level}" in self.tags

    def code_block(self, code: str, language: str) -> str:
        body = super().code_block(code, language)
        if "pre" not in self.tags:
            return self.paragraph(self.lines(body))
        if language and "code" in self.tags:
            return f'<pre><code class="language-{language}">{body}</code></pre>'
        # Where there are paragraphs, "pre" only keeps spacing, and "code" says what it holds.
        return f"<pre>{self._element('code', body) if 'p' in self.tags else body}</pre>"

    def quote(self, body: str) -> str:
        if "blockquote" in self.tags:
            return self._element("blockquote", body)
        return "\n".join(f"&gt; {line}" for line in body.split("\n"))

    def items(self, items: Sequence[Item], depth: int) -> str:
        tag = "ul" if items[0].number is None else "ol"
        if tag not in self.tags:
            return self.paragraph(self.lines(super().items(items, depth)))
        pieces = []
        expected = None
        for index, item in enumerate(items):
            if index == 0 or item.number != expected:
                start = "" if item.number in (None, 1) else f' start="{item.number}"'
                pieces.append(f"</{tag}><{tag}{start}>" if index else f"<{tag}{start}>")
            pieces.append(f"<li>{item.body}</li>")
            expected = None if item.number is None else item.number + 1
        return "".join(pieces) + f"</{tag}>"

    @property
    def native_tables(self) -> bool:  # type: ignore[override]
        return "table" in self.tags

    def table(self, rows: Rows, header: bool) -> str:
        if not self.native_tables:
            return super().table(rows, header)
        head = f"<thead>{_row(rows[0], 'th')}</thead>" if header else ""
        body = "".join(_row(row, "td") for row in rows[header:])
        return f"<table>{head}{body and f'<tbody>{body}</tbody>'}</table>"

    def rule(self) -> str:
        return "<hr>" if "hr" in self.tags else self.paragraph(super().rule())

    def join(self, blocks: Sequence[str], *, tight: bool) -> str:
        return "".join(blocks) if "p" in self.tags else super().join(blocks, tight=tight)

    def _element(self, tag: str, body: str) -> str:
        return f"<{tag}>{body}</{tag}>" if tag in self.tags else body


def _row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"
