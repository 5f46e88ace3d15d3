"""Webhooks for events."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.store.events import TURN_ENDED, TYPES
from hermit.actions import inputs
from hermit.errors import Conflict
from hermit.lookups import one
from hermit.operations.webhooks import managing
from hermit.panel.edits import Edit
from hermit.panel.forms import Field, Form, marking
from hermit.panel.pages import Request, admin_action, admin_page, done, go, saved


class AddressForm(Form):
    url = Field(
        "Address",
        required=True,
        widget=forms.URLInput,
        placeholder="https://",
        help_text="Events hold what people wrote, for every agent.",
    )


@admin_page
def index(request: Request) -> HttpResponse:
    rows = list(map(managing.shown, managing.listed()))
    return render(request, "settings/webhooks.html", {"rows": rows})


@admin_page
def edit(request: Request, webhook_id: int = 0) -> HttpResponse:
    """Without an id, it adds one."""
    webhook = one(managing.listed(), webhook_id) if webhook_id else None
    stored: dict[str, Any] = managing.shown(webhook) if webhook else {"events": [TURN_ENDED]}
    address = AddressForm(initial=stored)
    address["url"].field.secret = True
    switches = {
        kind: Field(words, help_text=f"`{kind}`", widget=forms.CheckboxInput)
        for kind, words in TYPES.items()
    }
    types = Form(fields=switches, initial=dict.fromkeys(stored["events"], True))
    edited = Edit(request.POST, address, types)
    if request.method == "POST":
        with marking(address):
            values = edited.changes(address)
            values["events"] = [kind for kind, is_on in types.read().items() if is_on]
            if webhook:
                managing.update(webhook, inputs.read(managing.WebhookChange, values))
                return go(request, reverse("webhooks"), "Saved.")
            made = managing.create(inputs.read(managing.NewWebhook, {"url": ""} | values))
            context = {"id": made.id, "secret": made.target["secret"]}
            return saved(render(request, "settings/webhook_made.html", context))
    shown = {"address": address, "types": types, "is_new": webhook is None}
    return render(request, "settings/webhook.html", shown)


@admin_action
def test(request: Request, webhook_id: int) -> HttpResponse:
    if error := managing.send_test(one(managing.listed(), webhook_id)):
        raise Conflict(f"The test event did not arrive. {error}")
    return done("The test event arrived.")


@admin_action
def delete(request: Request, webhook_id: int) -> HttpResponse:
    managing.delete(one(managing.listed(), webhook_id))
    return go(request, reverse("webhooks"), "The webhook is deleted.")
