"""Telegram's subset of HTML."""

import re

from hermit.sdk.markup import HtmlMarkup, Length, Part, TextFormat

MAX_LENGTH = 4096
MAX_ENTITIES = 100
"""Telegram silently drops the styles and links past this many."""

_HIDDEN_AT = "@\u2060"
_URL_OR_MENTION = re.compile(r"https?://[\w.-]+\.[a-z]{2,}/[\w/.~%?=&#+@-]*|((?<!\w)@(?!\s))")


def without_pings(text: str) -> str:
    """Telegram finds @names in any text but code. An invisible word joiner hides them from it."""
    if "@" not in text:
        return text
    return _URL_OR_MENTION.sub(lambda match: _HIDDEN_AT if match[1] else match[0], text)


class TelegramHtml(HtmlMarkup):
    tags = frozenset({"b", "i", "s", "a", "code", "pre", "blockquote"})
    link_schemes = ("http", "https")
    nested_quotes = False

    def escape(self, text: str, *, code: bool) -> str:
        # `code` is true for addresses too, and not all of those shield a name.
        return super().escape(without_pings(text), code=code)

    def code(self, code: str) -> str:
        return super().code(code).replace(_HIDDEN_AT, "@")

    def code_block(self, code: str, language: str) -> str:
        return super().code_block(code, language).replace(_HIDDEN_AT, "@")

    def measure(self, part: Part, length: Length) -> int:
        return max(
            length(self.visible(part.text)),
            length(without_pings(part.source)),
            part.text.count("</") * MAX_LENGTH // MAX_ENTITIES,
        )


TEXT = TextFormat(limit=MAX_LENGTH, unit="utf16", markup=TelegramHtml())
