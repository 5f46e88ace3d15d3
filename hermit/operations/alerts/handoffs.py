"""Alerts about conversations that wait for a person."""

import textwrap
from collections.abc import Iterator
from typing import Any

from agents.models import Conversation
from hermit.operations.models import Incident
from hermit.records import conversations

WAITING = "conversation.waiting"
SHOWN_CHARACTERS = 400


def findings(incidents: dict[str, Incident]) -> Iterator[tuple[Incident, str, dict[str, Any]]]:
    """Each wait is told once, and its end is no news."""
    rows = Conversation.objects.filter(waiting_since__isnull=False).order_by("waiting_since")
    waits = {f"{id}:{since}": id for id, since in rows.values_list("id", "waiting_since")}
    new = {id: subject for subject, id in waits.items() if not incidents.pop(subject, None)}
    named = rows.filter(id__in=list(new)[:500]).select_related("agent", "channel")
    for chat in named.only(
        *("session", "title", "waiting_since", "handoff_reason", "agent__name", "channel__label")
    ):
        place = f"{chat.agent.name} on {chat.channel.label}"
        reason = textwrap.shorten(chat.handoff_reason, SHOWN_CHARACTERS, placeholder=" …")
        item = {
            "agentId": chat.agent_id,
            "channelId": chat.channel_id,
            "conversationId": chat.id,
            "name": place,
            "text": f"{conversations.name(chat)} waits for a person ({place}). {reason}".strip(),
        }
        since = chat.waiting_since or 0
        yield Incident(kind=Incident.Kind.HANDOFF, subject=new[chat.id], since=since), WAITING, item
