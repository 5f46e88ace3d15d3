"""A channel's self-test, which its Check leads on to."""

from typing import get_args

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Conversation, SelfTest
from agents.self_tests import STEPS, Verdict
from hermit.actions import self_tests
from hermit.errors import Invalid
from hermit.gateway.self_test import samples
from hermit.lookups import saved
from hermit.panel.agents import channel_to_change
from hermit.panel.pages import Request, action, done, go, page
from hermit.panel.wizard.qr import qr_image

_STATUSES = {
    "pending": ("idle", "To come"),
    "running": ("busy", "Sending"),
    "waiting": ("warn", "Your turn"),
    "unconfirmed": ("warn", "Sent"),
    "passed": ("good", "Passed"),
    "failed": ("bad", "Failed"),
    "skipped": ("idle", "Skipped"),
    "not_run": ("idle", "Not run"),
}


@page
def index(request: Request, agent_id: str, channel_id: str) -> HttpResponse:
    channel = channel_to_change(request, agent_id, channel_id)
    agent, test = channel.agent, SelfTest.objects.filter(channel=channel).first()
    context: dict[str, object] = {
        "agent": agent,
        "channel": channel,
        "test": test,
        "planned": STEPS.values(),
    }
    if test:
        link, outcomes = self_tests.link(channel, test), {it.outcome for it in test.parsed.steps}
        context |= {
            "link": link,
            "qr": qr_image(link),
            "link_starts": "{code}" in channel.account_link,
            "steps": [(step, *_STATUSES[step.outcome]) for step in test.parsed.steps],
            "has_failed": "failed" in outcomes,
            "sample": samples.text("formatting", agent.wording(), 0),
            "summary": self_tests.summary(test),
            "report": self_tests.report(test),
            "chat": Conversation.objects.filter(id=test.conversation_id or 0).first(),
        }
    return render(request, "agents/self_test.html", context)


@action
def start(request: Request, agent_id: str, channel_id: str) -> HttpResponse:
    """Leads to the one that is under way, if there is one."""
    channel = channel_to_change(request, agent_id, channel_id)
    if not SelfTest.objects.filter(channel=channel, ended_at=None).exists():
        self_tests.start(channel)
    return go(request, reverse("self-test", args=[agent_id, channel_id]))


@action
def judge(request: Request, agent_id: str, channel_id: str, step: str) -> HttpResponse:
    channel, given = channel_to_change(request, agent_id, channel_id), request.POST.get("verdict")
    if (verdict := next((it for it in get_args(Verdict) if it == given), None)) is None:
        raise Invalid("Answer yes or no.")
    self_tests.judge(channel, step, verdict)
    return done()


@action
def cancel(request: Request, agent_id: str, channel_id: str) -> HttpResponse:
    self_tests.cancel(channel_to_change(request, agent_id, channel_id))
    return done()


@page
def report(request: Request, agent_id: str, channel_id: str) -> HttpResponse:
    test = self_tests.latest(channel_to_change(request, agent_id, channel_id))
    return saved("hermit-self-test.txt", self_tests.report(test).encode())
