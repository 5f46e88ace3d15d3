"""Stored files that no turn lists: those of an earlier version, or of an erasure cut short."""

import re
from collections.abc import Iterator
from itertools import islice

from django.core.files.storage import default_storage
from django.db import transaction

from agents.models import Channel, Turn
from agents.writes import in_folder
from hermit.accounts.models import AuditEvent

BATCH = 200
_NAME = re.compile(r"([0-9]{1,18})-(?:in|out|quote)-[0-9]+(?:_[A-Za-z0-9]{7})?")


def sweep() -> Iterator[int]:
    """Only in the folders of this database's channels: another installation may share the store."""
    folders = in_folder("")[0]
    named = AuditEvent.objects.filter(action__startswith="channel.").values_list("ref", flat=True)
    ours = {*Channel.objects.values_list("id", flat=True), *named.distinct()}
    for channel_id in sorted(ours.intersection(folders)):
        yield from of_channel(channel_id)


def of_channel(channel_id: str) -> Iterator[int]:
    """Each step gives the number of files that it deleted."""
    names = filter(None, map(_NAME.fullmatch, in_folder(channel_id)[1]))
    while batch := {f"{channel_id}/{name[0]}": int(name[1]) for name in islice(names, BATCH)}:
        if found := _unlisted(batch):
            with transaction.atomic():
                # Asked again under the lock, since a retry would write to the same path.
                found = _unlisted(found, lock=True)
                for path in found:
                    default_storage.delete(path)
        yield len(found)


def _unlisted(turn_ids: dict[str, int], lock: bool = False) -> dict[str, int]:
    rows = Turn.objects.filter(id__in=turn_ids.values()).only("files", "pending")
    turns = list(rows.select_for_update() if lock else rows)
    busy = {turn.id for turn in turns if turn.pending}
    listed = {file["path"] for turn in turns for file in turn.stored_files}
    return {path: id for path, id in turn_ids.items() if path not in listed and id not in busy}
