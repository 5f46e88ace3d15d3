"""What a model is given in place of a file that it refuses: a document's text, or a line."""

from collections.abc import Sequence
from dataclasses import replace

from hermit.documents import layout, reading
from hermit.sdk import AgentRequest, HistoryEntry, ReceivedFile


def earlier(request: AgentRequest) -> list[ReceivedFile]:
    return [file for entry in request.history for file in entry.files]


def suspects(request: AgentRequest) -> Sequence[ReceivedFile]:
    """The next to leave out. More models take pictures than any other kind."""
    for pictures in (False, True):
        for files in (earlier(request), request.files):
            if found := [it for it in files if it.media_type.startswith("image/") == pictures]:
                return found
    return ()


async def without(request: AgentRequest, files: Sequence[ReceivedFile]) -> tuple[AgentRequest, str]:
    """The request, and lines to follow its text."""
    characters = reading.MAX_CHARACTERS // len(files)

    async def changed(entry: HistoryEntry) -> tuple[HistoryEntry, str]:
        documents, lines = "", ""
        for file in filter(files.__contains__, entry.files):
            if reading.is_document(file.name, file.media_type):
                documents += layout.shown(file.name, await _read(file, characters))
            else:
                lines += f"\n[You could not be given {file.name}, so you have not seen it.]"
        kept = [file for file in entry.files if file not in files]
        return HistoryEntry(entry.role, documents + entry.text, kept), lines

    history = []
    for entry in request.history:
        entry, lines = await changed(entry)
        history.append(replace(entry, text=entry.text + lines))
    own, lines = await changed(HistoryEntry("user", request.text, request.files))
    return replace(request, text=own.text, files=own.files, history=history), lines


async def _read(file: ReceivedFile, characters: int) -> reading.Reading:
    data = await file.read()
    return await reading.read(lambda: data, characters)
