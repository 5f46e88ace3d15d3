"""What a message or a quote shows, as Markdown."""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

from hermit.sdk import reading
from hermit_channel_signal.api import Json

MAX_STYLES = 100

_MARKS = {"STRIKETHROUGH": "~~", "ITALIC": "*", "BOLD": "**"}
_NAME_PARTS = ("prefix", "given", "middle", "family", "suffix")
_ADDRESS_PARTS = ("street", "pobox", "neighborhood", "postcode", "city", "region", "country")

Label = Callable[[Json], str]
"""What stands in the text for a mention."""


def of_message(data: Json, label: Label) -> str:
    text = words(data.get("message"), data.get("mentions"), label, data.get("textStyles"))
    return reading.joined([text, *_notes(data)])


def of_quote(quote: Json, label: Label) -> str:
    text = words(quote.get("text"), quote.get("mentions"), label, quote.get("textStyles"))
    files = (
        reading.note("File", file.get("filename") or file.get("contentType"))
        for file in quote.get("attachments") or ()
    )
    return reading.joined([text, *files])


def words(
    text: str | None, mentions: list[Json] | None, label: Label, styles: list[Json] | None = None
) -> str:
    if not (text and (mentions or styles)):
        return text or ""
    pieces = _pieces(text, mentions or [], label, (styles or [])[:MAX_STYLES])
    return "".join(
        _styled("".join(piece for piece, _ in run), active)
        for active, run in groupby(pieces, lambda piece: piece[1])
    ).strip()


def _pieces(
    text: str, mentions: list[Json], label: Label, styles: list[Json]
) -> Iterator[tuple[str, set[str]]]:
    """The text, cut wherever a mention or a style begins or ends. Those count in UTF-16 units."""
    units = text.encode("utf-16-le")
    mention_at = {mention["start"]: mention for mention in mentions}
    cuts = {0, len(units) // 2}
    for span in (*mentions, *styles):
        cuts |= {span["start"], _end(span)}
    mention_ends = 0
    for start, end in pairwise(sorted(cuts)):
        active = {span["style"] for span in styles if span["start"] <= start < _end(span)}
        if mention := mention_at.get(start):
            mention_ends = _end(mention)
            yield label(mention), active
        if start >= mention_ends:
            yield units[2 * start : 2 * end].decode("utf-16-le", "replace"), active


def _end(span: Json) -> int:
    return int(span["start"] + span["length"])


def _styled(text: str, styles: set[str]) -> str:
    if "MONOSPACE" in styles:
        text = reading.code(text)
    for style, mark in _MARKS.items():
        if style in styles:
            text = reading.styled(text, mark)
    return text


def _notes(data: Json) -> Iterator[str]:
    if data.get("storyContext") and data.get("message"):
        yield reading.note("In reply to a story")
    if data.get("sticker"):
        yield reading.note("Sticker")
    if payment := data.get("payment"):
        yield reading.note("Payment, not verified", payment.get("note"))
    if poll := data.get("pollCreate"):
        options = ((option, None) for option in poll.get("options") or ())
        yield reading.poll(poll.get("question") or "", options)
    yield from map(_contact, data.get("contacts") or ())
    for page in data.get("previews") or ():
        link = reading.link(page.get("title"), page.get("url"))
        yield reading.note("Link preview", link, page.get("description"))
    if not data.get("viewOnce"):
        for file in data.get("attachments") or ():
            if caption := file.get("caption"):
                yield reading.note("Caption", caption)


def _contact(card: Json) -> str:
    name = card.get("name") or {}
    reachable = [*(card.get("phone") or ()), *(card.get("email") or ())]
    return reading.note(
        "Contact",
        reading.joined(map(name.get, _NAME_PARTS), " ") or name.get("nickname"),
        card.get("organization"),
        *(each.get("value") for each in reachable),
        *(reading.joined(map(each.get, _ADDRESS_PARTS), " ") for each in card.get("address") or ()),
    )
