"""For platforms that take Markdown itself."""

from hermit.sdk.markup.base import Markup
from hermit.sdk.markup.effort import TooCostly


class SourceMarkup(Markup):
    """The Markdown as it was written, but for what a standard parser would read otherwise.

    Override `escape` to neutralise pings. It is given stretches of Markdown source, with `code`
    true for code spans and code blocks, their backticks included. URLs count as prose. Of the
    hooks of `Markup`, only that and `measure` apply.
    """

    cell_break = "<br>"
    """What stands for a line break in a table's cell."""

    def literal(self, sign: str) -> str:
        """How to write a punctuation character that must not be taken for markup."""
        return "&lt;" if sign == "<" else f"\\{sign}"

    def neutralise(self, markdown: str) -> str:
        """Pass every stretch of `markdown` through `escape`."""
        as_prose = self.escape(markdown, code=False)
        if as_prose == self.escape(markdown, code=True) == markdown:
            return markdown
        if not any(sign in markdown for sign in ("`", "~~~", "    ", "\t")):
            return as_prose

        from hermit.sdk.markup.parser import code_ranges

        try:
            ranges = list(code_ranges(markdown))
        except TooCostly:
            return as_prose
        pieces = []
        position = 0
        for start, end in ranges:
            pieces.append(self.escape(markdown[position:start], code=False))
            pieces.append(self.escape(markdown[start:end], code=True))
            position = end
        pieces.append(self.escape(markdown[position:], code=False))
        return "".join(pieces)
