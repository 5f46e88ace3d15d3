"""The people and groups that have written to an agent."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Query

from agents.models import Sender
from hermit.actions import senders
from hermit.actions.inputs import SenderChange
from hermit.api.common import Output, Page, Request, RowId, agent_for, new_router, paged
from hermit.lookups import one
from hermit.operations import erasure

router = new_router("Senders")


class SenderOut(Output):
    id: int
    channel_id: str
    kind: Sender.Kind
    channel_user_id: str
    display_name: str
    status: Sender.Status
    pairing_code: str | None
    last_seen_at: datetime


class ErasedOut(Output):
    turns: int


class SenderPage(Page):
    status: Sender.Status | None = None


def _out(sender: Sender) -> dict[str, Any]:
    return vars(sender) | {"pairing_code": sender.pairing_code or None}


def senders_of(request: Request, agent_id: str) -> QuerySet[Sender]:
    return Sender.objects.filter(channel__in=agent_for(request, agent_id).channels.all())


@router.get("/agents/{agent_id}/senders", response=list[SenderOut])
def list_senders(
    request: Request, response: HttpResponse, agent_id: str, page: Query[SenderPage]
) -> Any:
    rows = senders_of(request, agent_id)
    if page.status:
        rows = rows.filter(status=page.status)
    return [_out(sender) for sender in paged(request, response, rows, page)]


@router.patch("/agents/{agent_id}/senders/{sender_id}", response=SenderOut)
def update_sender(request: Request, agent_id: str, sender_id: RowId, body: SenderChange) -> Any:
    """Sets the status that it names, whatever the sender had: also a block."""
    sender = one(senders_of(request, agent_id), sender_id)
    return _out(senders.set_status(sender, body.status, confirmed=True))


@router.delete("/agents/{agent_id}/senders/{sender_id}", response=ErasedOut)
def erase_sender(request: Request, agent_id: str, sender_id: RowId) -> Any:
    """Erases their messages, files and chats for good. A block stays."""
    return {"turns": erasure.erase(one(senders_of(request, agent_id), sender_id))}
