"""WeChat shows a bot's Markdown itself."""

import re

from hermit.sdk.markup import SourceMarkup, TextFormat

_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff]")
# Prose may begin in mid-line, after code, so a space at its very start is no indent.
_SMALL_HEADING = re.compile(r"(\A|\n {0,3})#{5,6}(?=[ \t])")
_ITALIC = re.compile(
    r"https?://[!-~]+"
    r"|(?<![*\\A-Za-z0-9)\]])(\*\*\*|\*)(?!\s)([^*\n]++)(?<![\s\\])\1(?![*A-Za-z0-9(])"
    r"|(?<![\w\\/])(___|_)(?!\s)([^_\n]++)(?<![\s\\])\3(?!\w)"
)
"""Not in an address, a product such as 2*3*4, or a name_with_underscores."""


class WeChatMarkdown(SourceMarkup):
    cell_break = "; "

    def escape(self, text: str, *, code: bool) -> str:
        """It has no inline images, no headings below the fourth level, and no CJK italics."""
        if code:
            return text
        text = _SMALL_HEADING.sub(r"\1####", text.replace("![", "["))
        return text if text.isascii() else _ITALIC.sub(_upright, text)


def _upright(match: re.Match[str]) -> str:
    marks, words = match[1] or match[3], match[2] or match[4]
    if not (words and _CJK.search(words)):
        return match[0]
    return f"**{words}**" if len(marks) == 3 else words


TEXT = TextFormat(limit=4000, unit="utf16", markup=WeChatMarkdown())
