"""Discord's Markdown: no tables, three levels of heading, and signs of its own."""

import re
from collections.abc import Sequence
from itertools import pairwise

from hermit.sdk.markup import DelimitedMarkup, Item, TextFormat

# Discord shows a backslash inside an address, and takes snake_case as it is.
_SIGNS = re.compile(
    r"(https?://[^\s<]+)|[\\*`]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|~(?=~)|(?<=~)~|\|(?=\|)|(?<=\|)\|"
    r"|(?<=\])\(|(?<=\w):(?=[\w+-]+:)"  # a link, and an emoji inside a word, as in aa:ab:cd
)
_BLOCK_SIGN = re.compile(r"^( *(?:\d+(?=\. ))?)(#{1,3} |-# |>|- |(?<=\d)\.)", re.MULTILINE)


class DiscordMarkup(DelimitedMarkup):
    """Pings are stopped by `allowed_mentions`, so their text stays as it is."""

    bullet = "- "
    fence_language = True
    heading_levels = 3
    link_template = "[{label}]({url})"
    link_schemes = ("http", "https")
    nested_quotes = False

    def escape(self, text: str, *, code: bool) -> str:
        return text if code else _SIGNS.sub(lambda sign: sign[1] or f"\\{sign[0]}", text)

    def lines(self, body: str) -> str:
        return _BLOCK_SIGN.sub(r"\1\\\2", body)

    def items(self, items: Sequence[Item], depth: int) -> str:
        """Discord counts on from the first number, so other numbers are written as text."""
        counts_on = all(a.number is None or b.number == a.number + 1 for a, b in pairwise(items))
        if counts_on and items[0].number != 0:
            return super().items(items, depth)
        indent = self.list_indent * depth
        return "\n".join(f"{indent}{item.number}\\. {item.body}" for item in items)


TEXT = TextFormat(limit=2000, unit="utf16", markup=DiscordMarkup())
