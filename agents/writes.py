"""Writes to agents and channels, and the removal of what they stored."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, QuerySet

from agents.models import Agent, Channel, Conversation, Event, Installation, Turn
from agents.progress import StoredFile

DELETE_BATCH = 500
MARK_END = "."


@contextmanager
def new_revision() -> Iterator[int]:
    """A transaction that changes agents or channels. These commit in the order of their numbers."""
    with transaction.atomic():
        Installation.objects.update(revision=F("revision") + 1)
        yield Installation.objects.values_list("revision", flat=True).get()


def erase_turns(turns: QuerySet[Turn]) -> int:
    """With their files, in short transactions so that replies keep flowing."""
    total = 0
    while batch := list(turns.only("id", "files", "conversation").order_by()[:DELETE_BATCH]):
        # A turn at work also fetches the files of those before it.
        chats = {turn.conversation_id for turn in batch}
        pending = Turn.objects.filter(conversation__in=chats, pending=True)
        busy = set(pending.values_list("conversation", flat=True))
        settled = _paths(turn for turn in batch if turn.conversation_id not in busy)
        for path in _paths(batch):
            default_storage.delete(path)
        rows = Turn.objects.filter(id__in=[turn.id for turn in batch])
        with transaction.atomic():
            listed = _paths(rows.only("files").order_by("id").select_for_update())
            rows.only("id").delete()
        # A turn at work may have stored these since. If it writes later still, it deletes its own.
        for path in listed - settled:
            default_storage.delete(path)
        total += len(batch)
    return total


def delete_files(files: Iterable[StoredFile]) -> None:
    for file in files:
        default_storage.delete(file["path"])


def _paths(turns: Iterable[Turn]) -> set[str]:
    return {file["path"] for turn in turns for file in turn.stored_files}


def in_folder(folder: str) -> tuple[list[str], list[str]]:
    """The names of the store's folders and files. Each channel has a folder, named by its id."""
    try:
        return default_storage.listdir(folder)
    except FileNotFoundError:
        return [], []


def file_mark() -> str:
    return Installation.objects.values_list("file_mark", flat=True).get()


def own_files(channel_id: str) -> Iterator[tuple[str, str]]:
    """The path, and the name without its mark, of those that no other installation has stored."""
    ours = file_mark()
    for name in in_folder(channel_id)[1]:
        mark, _, rest = name.rpartition(MARK_END)
        if mark == ours.removesuffix(MARK_END):
            yield f"{channel_id}/{name}", rest


def erase_channel(channel: Channel) -> None:
    erase_turns(Turn.objects.filter(channel=channel))
    conversations = Conversation.objects.filter(channel=channel)
    while batch := list(conversations.values_list("id", flat=True)[:DELETE_BATCH]):
        Conversation.objects.filter(id__in=batch).delete()
    Event.objects.filter(channel_id=channel.id).delete()
    for path, _ in own_files(channel.id):
        default_storage.delete(path)
    with new_revision():
        Channel.objects.filter(id=channel.id).delete()


def erase_agent(agent: Agent) -> None:
    for channel in agent.channels.all():
        erase_channel(channel)
    with new_revision():
        Agent.objects.filter(id=agent.id).delete()
