"""Alerts about questions that wait for an operator."""

import textwrap
import time
from collections.abc import Iterator
from typing import Any

from django.db.models import F

from hermit.operations.models import Incident
from hermit.records import questions

OPENED = "question.opened"
SHOWN_CHARACTERS = 400


def findings(incidents: dict[str, Incident]) -> Iterator[tuple[Incident, str, dict[str, Any]]]:
    """Each is told once, and its end is no news."""
    waiting = questions.for_operators(None)
    new = [id for id in waiting.values_list("id", flat=True) if not incidents.pop(str(id), None)]
    for question in waiting.filter(id__in=new[:500]).annotate(name=F("agent__name")):
        whom = f" for {name}" if (name := question.turn.sender_name) else ""
        words = question.text[: 2 * SHOWN_CHARACTERS].replace("```json", "").replace("```", "")
        said = textwrap.shorten(words.replace("**", ""), SHOWN_CHARACTERS, placeholder=" …")
        item = {
            "agentId": question.agent_id,
            "channelId": question.turn.channel_id,
            "conversationId": question.conversation_id,
            "questionId": question.id,
            "name": question.name,
            "text": f"{question.name} asks an operator{whom}: {said}",
        }
        subject = str(question.id)
        incident = Incident(kind=Incident.Kind.QUESTION, subject=subject, since=time.time())
        yield incident, OPENED, item
