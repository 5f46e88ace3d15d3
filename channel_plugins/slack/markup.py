"""Slack takes Markdown and gives back mrkdwn. Nothing on the way out may ping."""

import re
from collections.abc import Callable

from hermit.sdk.markup import SourceMarkup, TextFormat

_GAP = "\u200b"
_TAG = r"<(?:!(?:here|channel|everyone|group|subteam)|@[UWB])"
_PING_IN_CODE = re.compile(_TAG)
_PING = re.compile(rf"{_TAG}|(?<![\w/])@(?:here|channel|everyone)\b", re.IGNORECASE)
_LONGEST_PING = len("<!everyone")
_REFERENCE = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


class SlackMarkdown(SourceMarkup):
    cell_break = "; "

    def escape(self, text: str, *, code: bool) -> str:
        pattern = _PING_IN_CODE if code else _PING
        return pattern.sub(lambda ping: ping[0][0] + _GAP + ping[0][1:], text)


MARKDOWN = SlackMarkdown()
TEXT = TextFormat(limit=12_000, unit="utf16", markup=MARKDOWN)


def as_plain(text: str) -> str:
    """For the `text` argument, where these three characters are Slack's own."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def addition(source: str, shown: str) -> str:
    """What to append to a stream that shows `shown`, so that it shows `source` without pings."""
    text, cut = MARKDOWN.neutralise(source), len(shown) - shown.count(_GAP)
    for gap in re.finditer(_GAP, text):
        if gap.start() < cut:
            cut += 1
    return continuing(shown, text[cut:].removeprefix(_GAP))


def continuing(streamed: str, more: str) -> str:
    """`more`, kept from completing a ping that `streamed` ends with the start of."""
    end = streamed[-_LONGEST_PING:]
    pings = _PING.finditer(end + more[:_LONGEST_PING])
    return _GAP + more if any(ping.start() < len(end) < ping.end() for ping in pings) else more


def readable(mrkdwn: str, name_of: Callable[[str], str]) -> str:
    """A message as its readers see it, with names and addresses in place of Slack's tags."""

    def spelled(reference: re.Match[str]) -> str:
        target, label = reference[1], reference[2]
        if target[0] in "@#":
            return target[0] + (label or name_of(target[1:]) or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        if label in (None, "", target):
            return target
        typed_bare = target.partition(":")[2].removeprefix("//") == label
        return label if typed_bare else f"[{label}]({target})"

    text = _REFERENCE.sub(spelled, mrkdwn)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
