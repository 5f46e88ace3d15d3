"""GitHub's Markdown: what pings on the way out, and what counts as a mention on the way in."""

import re

from hermit.sdk.markup import SourceMarkup, TextFormat

_LIVE = re.compile(
    r"(?P<url><https?://[^\s<>]+>|\bhttps?://[^\s<>()\[\]*`|]*[^\s<>()\[\]*`|!])"
    r"|!(?=\[)"  # an image is fetched unasked, and an agent can be talked into naming any
    r"|(?P<tag><(?=[a-z/!?])(?!br>))"
    r"|(?<![a-z0-9])(?:@|&commat;|&#0*64;|&#x0*40;)(?=[^\s\u200b])",
    re.IGNORECASE,
)
_NOT_SAID = re.compile(
    r"^[ \t*+-]*>[^\n]*|<!--.*?(?:-->|\Z)|<(code|pre|blockquote)\b.*?(?:</\1>|\Z)|https?://\S+",
    re.MULTILINE | re.DOTALL,
)


class GitHubMarkdown(SourceMarkup):
    def escape(self, text: str, *, code: bool) -> str:
        return text if code else _LIVE.sub(_defused, text)


class _WithoutCode(SourceMarkup):
    def escape(self, text: str, *, code: bool) -> str:
        return re.sub(r"[^\n]+", " ", text) if code else text


MARKDOWN = GitHubMarkdown()
TEXT = TextFormat(limit=65_536, unit="utf16", markup=MARKDOWN)


def _defused(match: re.Match[str]) -> str:
    return match["url"] or ("&lt;" if match["tag"] else f"{match[0]}\u200b")


class Handle:
    """The bot's @name."""

    def __init__(self, login: str) -> None:
        name = rf"@{re.escape(login)}(?:\[bot\])?(?![a-z0-9/-]|_[a-z0-9])"
        self._anywhere = re.compile(rf"(?<![a-z0-9]){name}", re.IGNORECASE)
        self._opening = re.compile(rf"\A{name}[,:]?", re.IGNORECASE)

    def is_in(self, markdown: str) -> bool:
        """Outside of quotes, code, links and hidden comments."""
        if not self._anywhere.search(markdown):
            return False
        return bool(self._anywhere.search(_NOT_SAID.sub(" ", _WithoutCode().neutralise(markdown))))

    def dropped_from(self, markdown: str) -> str:
        """Without the mention that opens it."""
        return self._opening.sub("", markdown.replace("\r\n", "\n").strip()).strip()
