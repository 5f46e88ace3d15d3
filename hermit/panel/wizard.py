"""Choosing a channel, and setting one up from its config model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Agent, Channel, Turn
from channel_plugins import configs
from channel_plugins.registry import registry
from hermit.actions import channels
from hermit.actions.inputs import ChannelChange, NewChannel, read
from hermit.errors import Conflict, Consent, Invalid, NotFound, Problem
from hermit.panel import forms
from hermit.panel.edits import Edit, noted
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, base_url, consent, go, one, page
from hermit.sdk import ChannelManifest

_LABEL = "_label"
"""A config model has no key that starts with an underscore."""


@dataclass(frozen=True)
class Subject:
    """What is being set up: a new channel of an agent's, or one that it has."""

    agent: Agent
    manifest: ChannelManifest
    channel: Channel | None = None

    @classmethod
    def new(cls, request: Request, agent_id: str, channel_type: str) -> "Subject":
        agent = request.actor.agent(agent_id, change=True)
        if manifest := registry.get(channel_type):
            return cls(agent, manifest)
        raise NotFound(registry.why_missing(channel_type))

    @classmethod
    def of(cls, channel: Channel) -> "Subject":
        if manifest := registry.get(channel.channel_type):
            return cls(channel.agent, manifest, channel)
        raise Conflict(registry.why_missing(channel.channel_type))

    @property
    def stored(self) -> configs.Values:
        return self.channel.config if self.channel else {}

    @property
    def url(self) -> str:
        if self.channel:
            return reverse("wizard-edit", args=[self.agent.id, self.channel.id])
        return reverse("wizard-add", args=[self.agent.id, self.manifest.key])

    def save(
        self,
        config: configs.Values | None,
        label: str | None = None,
        *,
        admin: bool,
        confirmed: Consent,
    ) -> str:
        """The id of the channel. An existing one keeps its row, and so its conversations."""
        values = {"config": config, "label": label}
        if self.channel:
            change = read(ChannelChange, values)
            return channels.update(self.channel, change, admin=admin, confirmed=confirmed).id
        given = read(NewChannel, {**values, "channel_type": self.manifest.key})
        return channels.create(self.agent, given, admin=admin)[0].id

    def show(self, request: Request, kind: str, **context: Any) -> HttpResponse:
        return show(request, kind, self.agent, subject=self, channel=self.channel, **context)

    def finish(self, request: Request, channel_id: str) -> HttpResponse:
        url = reverse("wizard-done", args=[self.agent.id, channel_id])
        if self.channel:
            newest = Turn.objects.order_by("id").values_list("id", flat=True).last()
            return go(request, f"{url}?after={newest or 0}", "Saved.")
        return go(request, url)


def show(request: Request, kind: str, agent: Agent, **context: Any) -> HttpResponse:
    """One state's template: alone for HTMX, else inside the wizard's page."""
    template = f"wizard/{kind}.html"
    context |= {"agent": agent, "template": template}
    return render(request, template if request.htmx else "wizard/page.html", context)


def channel_for(request: Request, agent_id: str, channel_id: str) -> Channel:
    return one(channels.listed(request.actor.agent(agent_id, change=True)), channel_id)


def address_form(subject: Subject, admin: bool) -> Form:
    """What an admin may set before an interactive setup makes its first call."""
    model = subject.manifest.config_model
    keys = configs.address_keys(model) if admin else ()
    found = [
        f for f in forms.for_config(model, subject.stored, admin=admin).fields if f.name in keys
    ]
    for field in found:
        field.advanced = True
    return Form(found)


@page
def catalogue(request: Request, agent_id: str) -> HttpResponse:
    manifests = [plugin.manifest for plugin in registry.plugins.values()]
    context = {
        "agent": request.actor.agent(agent_id, change=True),
        "manifests": sorted(manifests, key=lambda manifest: manifest.display_name.casefold()),
        "failures": registry.failures,
    }
    return render(request, "wizard/catalogue.html", context)


@page
def add(request: Request, agent_id: str, channel_type: str) -> HttpResponse:
    if channel_type == Channel.EXTERNAL:
        return _add_slot(request, request.actor.agent(agent_id, change=True))
    return _configure(request, Subject.new(request, agent_id, channel_type), guided=True)


@page
def edit(request: Request, agent_id: str, channel_id: str) -> HttpResponse:
    channel = channel_for(request, agent_id, channel_id)
    if channel.channel_type == Channel.EXTERNAL:
        return _rename_slot(request, channel)
    signed_out = channel.runtime_status == Channel.Status.NEEDS_SETUP
    return _configure(request, Subject.of(channel), guided=signed_out)


def _configure(request: Request, subject: Subject, *, guided: bool) -> HttpResponse:
    admin, model = request.actor.is_admin, subject.manifest.config_model
    way = request.GET.get("by", "setup" if guided else "hand")
    if request.method != "POST" and subject.manifest.setup and way == "setup":
        return subject.show(request, "start", form=noted(address_form(subject, admin)))
    form = forms.for_config(model, subject.stored, admin=admin) if model else _json_form(subject)
    form.fields.append(_label_field(subject.channel, subject.manifest.display_name))
    edit = Edit(request.POST, form)
    if request.method == "POST":
        try:
            edited = edit.changes()
            config = forms.read_changes(model, edited) if model else _read_json(subject, edited)
            # A new name alone needs no word from the platform, which may be failing.
            renamed = edited.keys() == {_LABEL}
            saved = subject.save(
                None if renamed else config,
                edited.get(_LABEL),
                admin=admin,
                confirmed=consent(request),
            )
            return subject.finish(request, saved)
        except Problem as problem:
            edit.mark(problem)
    return subject.show(request, "config", form=form)


def _label_field(channel: Channel | None, usual: str) -> Field:
    return Field(
        _LABEL,
        "Name",
        value=channel.label if channel else "",
        placeholder=usual and forms.by_default(usual),
        help="What this channel is called in the panel.",
        advanced=channel is None,
    )


def _json_form(subject: Subject) -> Form:
    shown = orjson.dumps(configs.masked(None, subject.stored), option=orjson.OPT_INDENT_2)
    note = "A JSON object, as the plugin's documentation describes. Saved values are hidden."
    stored = forms.digest_of(subject.stored)
    return Form([Field("config", "Settings", "textarea", shown.decode(), help=note, stored=stored)])


def _read_json(subject: Subject, typed: Mapping[str, Any]) -> configs.Values:
    if "config" not in typed:
        return {}
    try:
        config = orjson.loads(typed["config"].strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise Invalid(f"This is not JSON: {error}.", field="config") from None
    if not isinstance(config, dict):
        raise Invalid('It must be an object, such as {"key": "value"}.', field="config")
    return dict.fromkeys(subject.stored) | config


def _add_slot(request: Request, agent: Agent) -> HttpResponse:
    note = "The adapter's session ids start with it. Lower-case letters, digits, `-` and `_`."
    namespace = Field("namespace", "Namespace", required=True, help=note, placeholder="my-app")
    form = Form([namespace, _label_field(None, "")])
    if request.method == "POST":
        typed = request.POST.dict()
        values = {"namespace": typed.get("namespace", ""), "label": typed.get(_LABEL)}
        try:
            given = read(NewChannel, {**values, "channel_type": Channel.EXTERNAL})
            slot, token = channels.create(agent, given, admin=request.actor.is_admin)
        except Problem as problem:
            form.keep(typed).mark(problem)
        else:
            return show(request, "token", agent, slot=slot, token=token, base=base_url(request))
    return show(request, "slot", agent, form=form)


def _rename_slot(request: Request, slot: Channel) -> HttpResponse:
    form = Form([_label_field(slot, slot.namespace)])
    edit = Edit(request.POST, form)
    if request.method == "POST":
        try:
            change = read(ChannelChange, {"label": edit.changes().get(_LABEL)})
            channels.update(slot, change, admin=request.actor.is_admin)
        except Problem as problem:
            edit.mark(problem)
        else:
            return go(request, reverse("agent", args=[slot.agent_id]), "Saved.")
    return show(request, "slot", slot.agent, channel=slot, form=form)
