"""Where alerts go, and the latest ones."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Channel
from hermit.actions import inputs
from hermit.operations.alerts import chats, destinations, outbox
from hermit.operations.models import Alert, AlertSettings
from hermit.panel.edits import Edit, digest_of, noted
from hermit.panel.forms import Field, Form, Number, marking
from hermit.panel.pages import Request, admin_action, admin_page, done, go, saved
from hermit.records import conversations

CHATS_OFFERED = 100
ALERTS_SHOWN = 15
_CHAT_HELP = "Write to one of your bots, and that chat appears here. It hears about every agent."
_WEBHOOK_HELP = "Gets signed JSON, even when the chat's own channel is the one that is down."


class WhereForm(Form):
    chat = Field("Chat", widget=forms.Select, help_text=_CHAT_HELP)
    webhookUrl = Field(
        "Webhook", widget=forms.URLInput, help_text=_WEBHOOK_HELP, placeholder="https://"
    )

    def clean_chat(self) -> dict[str, str] | None:
        channel_id, _, to = self.cleaned_data["chat"].partition(" ")
        return {"channelId": channel_id, "to": to} if channel_id else None


class WhenForm(Form):
    downMinutes = Number("Minutes a channel is down", required=True)
    failures = Number("Failed messages in a row", required=True)


@admin_page
def index(request: Request) -> HttpResponse:
    settings, secret = AlertSettings.current(), None
    where, when = _forms(settings)
    edit = Edit(request.POST, where, when)
    if request.method == "POST":
        with marking(where, when):
            change = inputs.read(destinations.AlertChange, edit.changes(where, when))
            settings, secret = destinations.update(change)
            outcome = _test() if "test" in request.POST else "Saved."
            if not secret:
                return go(request, reverse("alerts"), outcome)
            messages.success(request, outcome)
            where, when = map(noted, _forms(settings))
    context = {
        "where": where,
        "when": when,
        "secret": secret,
        "chat_problem": chats.problem(settings),
        "is_on": bool(destinations.in_use(settings)),
        "alerts": [
            outbox.shown(alert) for alert in outbox.history().order_by("-id")[:ALERTS_SHOWN]
        ],
    }
    response = render(request, "settings/alerts.html", context)
    return saved(response) if secret else response


@admin_action
def drop_chat(request: Request) -> HttpResponse:
    if chats.problem(AlertSettings.current()):
        destinations.update(destinations.AlertChange(chat=None))
    return done("Alerts no longer go to a chat.")


def _test() -> str:
    failed = [alert for alert in outbox.send_test() if alert.status == Alert.Status.FAILED]
    return f"It did not reach the {failed[0].destination}." if failed else "It is on its way."


def _forms(settings: AlertSettings) -> tuple[Form, Form]:
    chosen = f"{settings.channel_id} {settings.to}" if settings.to else ""
    offered = {"": "No chat"}
    recent = conversations.recent(None, CHATS_OFFERED)
    blocked = chats.blocked_among(recent)
    for chat in recent:
        value = f"{chat.channel_id} {chat.session}"
        if chat.channel.channel_type != Channel.PANEL and (
            value == chosen or chat.id not in blocked
        ):
            offered[value] = f"{conversations.name(chat)} · {chat.agent_id} on {chat.channel.label}"
    if chosen not in offered:
        channel = Channel.objects.filter(id=settings.channel_id).values_list("label", flat=True)
        offered[chosen] = f"{settings.to} · on {channel.first() or 'a deleted channel'}"
    shown = destinations.shown(settings)
    where = WhereForm(initial=shown | {"chat": chosen})
    where["chat"].field.offer(offered)
    if settings.webhook and settings.webhook["url"] != shown["webhookUrl"]:
        where["webhookUrl"].field.stored = digest_of(settings.webhook["url"])
    return where, WhenForm(initial=shown)
