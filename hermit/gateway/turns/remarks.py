"""What a message refers to: the one that it quotes, and its thread's past."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from agents.envelope import Envelope
from agents.progress import StoredFile, read_files
from agents.states import ANSWERED
from agents.store import history, joins, outcomes
from agents.store.history import Quoted
from hermit.gateway import files
from hermit.gateway.channels.running import RunningChannel
from hermit.gateway.claim import Claim
from hermit.gateway.turns import quotes, speakers
from hermit.gateway.turns.downloads import Downloads
from hermit.gateway.turns.history import indented
from hermit.logs import describe
from hermit.sdk import Attachment, Refused, Remark, Sender
from hermit.text import as_key, one_line

THREAD_REMARKS = 30
THREAD_SECONDS = 10
REMARK_CHARACTERS = 2000
QUOTE_CHARACTERS = 8000
MOST_FILES = 10
FETCH_SECONDS = 60
NOT_READABLE = "[A file of an earlier message is not readable here]"
"""Without its name, which could not be erased with its sender."""


class Quote(NamedTuple):
    remark: Remark
    source: Quoted | None = None
    """The stored message whose files the remark has."""


async def quoted_in(claim: Claim, channel: RunningChannel) -> list[Quote]:
    """By any of the turn's messages."""
    found: list[Quote] = []
    for envelope in claim.envelopes:
        quote = Quote(envelope.quoted) if envelope.quoted else None
        if envelope.quoted_id:
            quote = await _stored(claim, channel, envelope) or quote
        if quote and _whole(quote.remark) not in [_whole(each.remark) for each in found]:
            found.append(quote)
    return found


def _whole(remark: Remark) -> object:
    return remark, remark.attachments


async def _stored(claim: Claim, channel: RunningChannel, envelope: Envelope) -> Quote | None:
    where = (claim.turn.channel_id, claim.turn.account, claim.turn.conversation_id)
    if not (found := await claim.read(history.quoted, *where, envelope.quoted_id)):
        return None
    bot = Sender(channel.row.account_id, channel.row.account_name, is_bot=True)
    by = bot if found.sender_id is None else Sender(found.sender_id, found.name)
    remark = envelope.quoted or Remark(by, found.text)
    attachments = Envelope.unseal(found.envelope).attachments if found.envelope else ()
    if attachments and remark.sender.id == by.id:
        return Quote(replace(remark, attachments=attachments), found)
    return Quote(remark) if remark.text or remark.attachments else None


async def before(
    downloads: Downloads, channel: RunningChannel, quoted: Sequence[Quote]
) -> tuple[list[str], list[StoredFile]]:
    """Lines for the turn's context, and files."""
    claim, thread = downloads.claim, await _thread(downloads)
    remarks = [*thread, *(quote.remark for quote in quoted)]
    if not remarks:
        return [], []
    passing = await quotes.passing(claim, remarks)
    heard, bot_left_out = await speakers.heard(
        claim, downloads.agent.row, channel.row.account_id, passing
    )
    with_files = [
        each
        for each in (*map(Quote, thread), *quoted)
        if each.remark.attachments and each.remark in heard
    ]
    stored, complete = await _fetch(downloads, with_files) if with_files else ([], True)
    lines = [speakers.BOT_LEFT_OUT] if bot_left_out else []
    for position, remark in enumerate(remarks):
        if remark not in heard:
            continue
        label, most = "In reply to", QUOTE_CHARACTERS
        if position < len(thread):
            label, most = "Earlier in this thread", REMARK_CHARACTERS
        text = remark.text if len(remark.text) <= most else f"{remark.text[:most]}…"
        text = text or " ".join(f"[File: {one_line(it.name)}]" for it in remark.attachments)
        name = " ".join(remark.sender.name.split()) or "Someone"
        lines.append(f"[{label}: {name}: {indented(text)}]")
    return lines if complete else [*lines, NOT_READABLE], stored


async def _thread(downloads: Downloads) -> list[Remark]:
    claim, read = downloads.claim, downloads.handle.thread_history
    turn, wanted = claim.turn, claim.envelope.thread and downloads.agent.row.history_turns
    if not (read and wanted) or turn.since or any(it.status == ANSWERED for it in turn.past):
        return []
    try:
        async with asyncio.timeout(THREAD_SECONDS):
            thread = list(await read(claim.envelope.address))
    except Exception as error:
        claim.note("thread", f"Its earlier messages could not be read: {describe(error)}")
        return []
    known = {past.text for past in turn.past}
    return [it for it in thread[:1] + thread[1:][-THREAD_REMARKS:] if it.text not in known]


async def _fetch(downloads: Downloads, quoted: Sequence[Quote]) -> tuple[list[StoredFile], bool]:
    """Copies of the latest files, and whether those are all that there are."""
    claim = downloads.claim
    allowed = await _not_erased(claim, quoted)
    wanted = [(it.remark.sender, file) for it in allowed for file in it.remark.attachments]
    wanted = wanted[-MOST_FILES:]

    async def download(attachment: Attachment) -> AsyncIterator[bytes]:
        if path := await _stored_at(claim, allowed, attachment):
            chunks: AsyncIterator[bytes] = files.chunks(path)
        elif downloads.handle.download:
            chunks = downloads.handle.download(attachment)
        else:
            raise Refused("The channel cannot download files.")
        async with aclosing(chunks):  # type: ignore[type-var]
            async for chunk in chunks:
                yield chunk

    fetched = await downloads.fetch(
        claim,
        [replace(file, name=one_line(file.name)) for _, file in wanted],
        deadline=asyncio.get_running_loop().time() + FETCH_SECONDS,
        quoted_from=[as_key(sender.id) for sender, _ in wanted],
        download=download,
    )
    # An erasure that began meanwhile may have looked before the copies were listed.
    if wanted and await _not_erased(claim, allowed) != allowed:
        for file in [file for file in claim.files if "quoted_from" in file]:
            await files.discard(claim, file["path"])
        return [], False
    return fetched.files, len(fetched.files) == sum(len(it.remark.attachments) for it in quoted)


async def _not_erased(claim: Claim, quoted: Sequence[Quote]) -> list[Quote]:
    """Once a rule covers a speaker, their files pass only as those of a stored message."""
    free = await quotes.uncovered(claim, [each.remark for each in quoted])

    async def is_stored(source: Quoted | None) -> bool:
        return source is not None and await claim.read(outcomes.of_turn, source.id) is not None

    return [each for each in quoted if each.remark in free or await is_stored(each.source)]


async def _stored_at(claim: Claim, quoted: Sequence[Quote], attachment: Attachment) -> str | None:
    """The platform may no longer have it."""
    for remark, source in quoted:
        if source and attachment in remark.attachments:
            where = (claim.turn.conversation_id, source.carrier_id, source.id)
            listed, first = await claim.read(joins.files_with, *where)
            slot = f"-in-{first + remark.attachments.index(attachment)}"
            for file in read_files(listed):
                is_it = file["path"].endswith(slot) and file["name"] == attachment.name
                if is_it and await files.is_whole(file):
                    return file["path"]
    return None
