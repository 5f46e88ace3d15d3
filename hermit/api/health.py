"""A channel's diagnostics, and what happened on it outside any turn."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from agents.models import Notice
from hermit.actions import diagnostics
from hermit.api.channels import ONE, channel_for
from hermit.api.common import Output, Request, new_router

router = new_router("Health")


class FindingOut(Output):
    ok: bool
    title: str
    advice: str


class CheckOut(Output):
    ok: bool
    findings: list[FindingOut]


class NoticeOut(Output):
    kind: Notice.Kind
    text: str
    count: int
    last_at: datetime


@router.post(f"{ONE}/check", response=CheckOut)
def check_channel(request: Request, agent_id: str, channel_id: str) -> Any:
    """Runs the plugin's own diagnostics against its platform."""
    findings = diagnostics.check(channel_for(request, agent_id, channel_id))
    return {"ok": all(finding.ok for finding in findings), "findings": list(map(asdict, findings))}


@router.get(f"{ONE}/notices", response=list[NoticeOut])
def list_notices(request: Request, agent_id: str, channel_id: str) -> Any:
    """Refused webhooks and the plugin's notices, newest first. Repeats are counted."""
    return channel_for(request, agent_id, channel_id).notices.order_by("-last_at").values()
