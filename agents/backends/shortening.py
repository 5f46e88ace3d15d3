"""Makes a request fit a size. That is in bytes of UTF-8, which follow tokens more closely."""

from collections.abc import Sequence
from dataclasses import replace

from hermit.documents import layout
from hermit.sdk import AgentRequest, HistoryEntry

LEFT_OUT = "[What came before this is left out: it is too long.]"
NEW_DOCUMENTS = 3 / 4
EARLIER_DOCUMENTS = 1 / 2
"""Of the room, that they may take from the conversation."""
_ENTRY_BYTES = 16
"""About what a model's template adds to each message."""
_USEFUL_BYTES = 200


def fitted(request: AgentRequest, room: int) -> AgentRequest:
    """Old turns give way, and documents are cut. One outlasts the turn that it came with."""
    new, text = layout.separated(request.text)
    earlier, history = [], []
    for entry in request.history:
        documents, rest = layout.separated(entry.text) if entry.role == "user" else ([], "")
        earlier.append(documents)
        history.append(replace(entry, text=rest) if documents else entry)
    bare = replace(request, text=text, history=history)
    share = (room - size(divided(bare)[1])) * (NEW_DOCUMENTS if new else EARLIER_DOCUMENTS)
    latest_first = [each for documents in (*earlier, new) for each in documents][::-1]
    cut = _shared(latest_first, max(room - total(bare), int(share)), len(new))
    room -= sum(len(cut.get(each, "").encode()) for each in latest_first)

    kept = _latest(history, room - size(text))
    entries = [*kept, HistoryEntry("user", _shortened(bare, room))]
    first, waiting = len(history) - len(kept), ""
    for position, documents in enumerate((*earlier, new)):
        waiting += "".join(cut.get(each, "") for each in documents)
        if waiting and position >= first and (entry := entries[position - first]).role == "user":
            entries[position - first], waiting = replace(entry, text=waiting + entry.text), ""
    return replace(request, text=entries.pop().text, history=entries)


def total(request: AgentRequest) -> int:
    return size(request.text) + sum(size(entry.text) for entry in request.history)


def _shared(documents: list[str], room: int, new: int) -> dict[str, str]:
    """Evenly, and what a short one leaves goes to the others. The first `new` are never omitted."""
    documents = documents[: max(room // _USEFUL_BYTES, new)]
    cut = {}
    for done, document in enumerate(sorted(documents, key=len)):
        cut[document] = layout.shortened(document, room // (len(documents) - done))
        room -= len(cut[document].encode())
    return cut


def size(text: str) -> int:
    return len(text.encode()) + _ENTRY_BYTES


def _latest(history: Sequence[HistoryEntry], room: int) -> Sequence[HistoryEntry]:
    """As many whole turns as fit."""
    start = len(history)
    for position in reversed(range(len(history))):
        room -= size(history[position].text)
        if room < 0:
            break
        if history[position].role == "user" or position == 0:
            start = position
    return history[start:]


def divided(request: AgentRequest) -> tuple[str, str]:
    """What leads the sender's own lines, such as quotes and others' remarks, and those lines."""
    lines = request.text.splitlines(keepends=True)
    own = len(request.said.strip().splitlines()) or 1
    return "".join(lines[:-own]), "".join(lines[-own:])


def _shortened(request: AgentRequest, room: int) -> str:
    before, own = divided(request)
    if not before or size(request.text) <= room:
        return request.text
    room = max(room - size(own), 0)
    kept = before.encode()[-room:].decode(errors="ignore") if room else ""
    # Indented, so that what is left of a line cannot pass for another speaker's.
    return f"{LEFT_OUT}\n  {kept}{own}" if kept else f"{LEFT_OUT}\n{own}"
