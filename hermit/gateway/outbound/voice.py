"""Reads the answer to a voice note aloud. Its text has been sent, so no failure here fails it."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from agents.progress import StoredFile
from agents.states import SENDING
from agents.store.reports import VOICE_TAG
from hermit.gateway import files, rendering
from hermit.gateway.claim import Claim, Parked
from hermit.gateway.node import ClaimLost
from hermit.gateway.outbound.delivery import VOICE_SLOT, is_voice, send_file
from hermit.gateway.room import Room
from hermit.logs import describe
from hermit.sdk import Http, Refused
from hermit.sdk.markup import Item, Markup, Rows, Style, TextFormat

MAX_SOURCE = 50_000
"""Of Markdown. A longer answer is too long, however much of it would be left unread."""


class _Spoken(Markup):
    """Words alone: no signs, addresses, blocks of code or struck-out text."""

    native_tables = True

    def escape(self, text: str, *, code: bool) -> str:
        return "" if code else text

    def code(self, code: str) -> str:
        return code

    def style(self, style: Style, body: str) -> str:
        return "" if style == "strike" else body

    def quote(self, body: str) -> str:
        return body

    def items(self, items: Sequence[Item], depth: int) -> str:
        return "\n".join(
            item.body if item.number is None else f"{item.number}. {item.body}" for item in items
        )

    def table(self, rows: Rows, header: bool) -> str:
        return "\n".join(", ".join(filter(None, row)) for row in rows)

    def rule(self) -> str:
        return ""


_FORMAT = TextFormat(limit=MAX_SOURCE, markup=_Spoken())


def is_due(claim: Claim) -> bool:
    """The message came with audio, and the agent's answer has none of its own."""
    audio = [file for file in claim.files if file["media_type"].startswith("audio/")]
    return (
        claim.turn.status == SENDING
        and any("quoted_from" not in file for file in audio)
        and not any(file["outgoing"] and not is_voice(file) for file in audio)
    )


async def send(claim: Claim, settings: Mapping[str, Any], http: Http) -> None:
    try:
        _, handle = await claim.channel()
        if not handle.send_file:
            raise Refused("The channel cannot send files.")
        await claim.save()  # or a crash while the server speaks would send the text again
        stored = await _kept(claim) or await _record(claim, settings, http)
        await send_file(claim, "The voice note", stored, VOICE_TAG)
    except (Parked, ClaimLost):
        raise
    except Exception as error:
        claim.note("voice_unsent", f"Only the text was sent. {describe(error)}")


async def _kept(claim: Claim) -> StoredFile | None:
    listed = next(filter(is_voice, claim.files), None)
    return listed and await files.kept_before(claim, VOICE_SLOT, listed["name"])


async def _record(claim: Claim, settings: Mapping[str, Any], http: Http) -> StoredFile:
    from agents.backends import speech

    text = claim.turn.reply
    if len(text) <= MAX_SOURCE:
        text = "\n".join(part.text for part in await rendering.render(text, _FORMAT)).strip()
    if len(text) > speech.MAX_CHARACTERS:
        raise Refused(f"At most {speech.MAX_CHARACTERS:,} characters are read aloud.")
    if not any(map(str.isalnum, text)):
        raise Refused("The answer has no words to read aloud.")
    async with Room(claim).holding(2 * speech.most_bytes(text)):
        file = await speech.recording(settings, text, http)
        claim.note("voice", f"{len(text):,} characters, as {len(file.data):,} bytes of audio.")
        content = io.BytesIO(file.data)
        return await files.keep(claim, VOICE_SLOT, file.name, file.media_type, content)
