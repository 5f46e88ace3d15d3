"""Creating and editing an agent, and trying its settings before they are saved."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.text import slugify

from agents import backends
from agents.backends.transcription import TranscriptionConfig
from agents.models import Agent
from channel_plugins.configs import MASK
from hermit.actions import agents, inputs, trials
from hermit.actions.inputs import AgentChange, NewAgent
from hermit.errors import Invalid, Problem
from hermit.panel import forms
from hermit.panel.edits import Edit, noted
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, action, go, page
from hermit.sdk import AgentBackend

CONFIG, TRANSCRIPTION = "config.", "transcription."
_TIMEOUT = Agent._meta.get_field("timeout_seconds").default
_WHEN_EMPTY = {"senderRateLimit": 0, "maxConcurrentTurns": None, "timeoutSeconds": _TIMEOUT}


@page
def edit(request: Request, agent_id: str = "") -> HttpResponse:
    """Without an id, it creates one."""
    agent, offered = _subject(request, agent_id), backends.available()
    admin = request.actor.is_admin
    names = {each.key: each.display_name for each in offered}
    chosen = Field("backend", "What answers", "radio", agent.backend, options=names)
    access = Field("access", "Who gets answers", "radio", agent.access)
    transcribe = Field("transcribe", "Voice notes", "checkbox", bool(agent.transcription))
    backend = _offered(offered, request.POST.get("backend") or agent.backend)
    parts = {
        "naming": _naming(agent),
        "limits": _limits(agent),
        "config": _config(request, agent, backend),
        "transcription": forms.for_config(
            TranscriptionConfig, agent.transcription or {}, admin=admin, prefix=TRANSCRIPTION
        ),
        "choices": Form([chosen, access, transcribe]),
    }
    parts["config"].chosen_by, parts["transcription"].chosen_by = chosen.name, transcribe.name
    edit = Edit(request.POST, *parts.values())
    if backend and chosen.value not in ("", backend.key):  # it was changed elsewhere, and not here
        backend = _offered(offered, chosen.value)
        parts["config"] = noted(_config(request, agent, backend))
    if request.method == "POST":
        try:
            saved = _save(agent, edit.changes(), admin)
        except Problem as problem:
            edit.mark(_in_plain_words(problem))
            _drop_lost_masks(parts["config"], parts["transcription"])
        else:
            message = "Saved." if agent_id else f"{saved.name} is ready."
            return go(request, reverse("agent", args=[saved.id]), message)
    context = {
        "agent": agent,
        "backend": backend,
        "suggests": bool(backend and backend.discover),
        "backends": offered,
        "broken": backends.failures() if admin else [],
        "chosen": chosen,
        "access": access,
        "transcribe": transcribe,
    }
    return render(request, "agents/form.html", context | parts)


@action
def settings(request: Request, agent_id: str = "") -> HttpResponse:
    """The chosen backend's fields; with `discover`, filled in from what its server says."""
    agent = _subject(request, agent_id)
    backend = backends.get(request.POST.get("backend", ""))
    form, found = _config(request, agent, backend), ""
    if "discover" in request.POST:
        edit = Edit(request.POST, form)
        try:
            found = _discover(request, agent, backend, form)
        except Problem as problem:
            edit.mark(problem)
    else:
        noted(form)
    context = {"agent": agent, "backend": backend, "config": form, "found": found}
    return render(request, "agents/settings.html", context | {"suggests": bool(backend.discover)})


@action
def test(request: Request, agent_id: str = "") -> HttpResponse:
    """Tries the form's values or, with none, the stored ones."""
    agent = _subject(request, agent_id)
    try:
        if key := request.POST.get("backend"):
            change = inputs.read(AgentChange, _backend_values(key, request.POST))
            agents.revise(agent, change, admin=request.actor.is_admin)
        trial = trials.test(agent)
    except Problem as problem:
        field = _config(request, agent, backends.get(key or agent.backend)).find(problem.field)
        cause = f"{field.label}: {problem.message}" if field else str(problem)
        trial = trials.Trial(False, "", cause, 0)
    return render(request, "agents/trial.html", {"trial": trial})


def _subject(request: Request, agent_id: str) -> Agent:
    if agent_id:
        return request.actor.agent(agent_id, change=True)
    request.actor.require_admin()
    return Agent()


def _naming(agent: Agent) -> Form:
    fields = [Field("name", "Name", value=agent.name, required=True, placeholder="Support")]
    if not agent.id:
        about = "Used in addresses and the API. Left empty, it is made from the name."
        fields.append(Field("agentId", "ID", help=about, placeholder="support"))
    return Form(fields)


def _limits(agent: Agent) -> Form:
    unlimited = "Leave it empty for no limit."
    rate, at_once = agent.sender_rate_limit or "", agent.max_concurrent_turns or ""
    return Form(
        [
            Field(
                "senderRateLimit",
                "Messages a minute from one sender",
                "number",
                rate,
                help=unlimited,
            ),
            Field("maxConcurrentTurns", "Answers at once", "number", at_once, help=unlimited),
            Field(
                "timeoutSeconds",
                "Seconds for one answer",
                "number",
                agent.timeout_seconds,
                placeholder=forms.by_default(_TIMEOUT),
            ),
        ]
    )


def _offered(offered: Sequence[AgentBackend], key: str) -> AgentBackend | None:
    return next((each for each in offered if each.key == key), None if key else offered[0])


def _drop_lost_masks(*parts: Form) -> None:
    """A secret that was removed elsewhere must not look as if it were still there."""
    for field in (field for form in parts for field in form.fields):
        if field.value == MASK and not field.stored:
            field.value = ""


def _config(request: Request, agent: Agent, backend: AgentBackend | None) -> Form:
    stored = agent.config if backend and backend.key == agent.backend else {}
    model = backend.config_model if backend else None
    return forms.for_config(model, stored, admin=request.actor.is_admin, prefix=CONFIG)


def _backend_values(key: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    config = forms.read_config(backends.get(key).config_model, typed, CONFIG)
    return {"backend": key, "config": config}


def _save(agent: Agent, edited: Mapping[str, str], admin: bool) -> Agent:
    values: dict[str, Any] = {
        name: edited[name].strip() or _WHEN_EMPTY.get(name)
        for name in ("name", "backend", "access", *_WHEN_EMPTY)
        if name in edited
    }
    if not values.get("name", agent.name):
        raise Invalid("This is required.", field="name")
    if any(name.startswith(CONFIG) for name in edited):
        model = backends.get(edited.get("backend", agent.backend)).config_model
        values["config"] = forms.read_changes(model, edited, CONFIG)
    if not edited.get("transcribe", agent.transcription):
        if "transcribe" in edited:
            values["transcription"] = None
    elif transcription := forms.read_changes(TranscriptionConfig, edited, TRANSCRIPTION):
        values["transcription"] = transcription
    if agent.id:
        return agents.update(agent, inputs.read(AgentChange, values), admin=admin)
    values["agentId"] = edited.get("agentId", "").strip() or _free_id(values["name"])
    return agents.create(inputs.read(NewAgent, values), admin=admin)


def _free_id(name: str) -> str:
    stem = slugify(name)[:56] or "agent"
    taken = set(Agent.objects.filter(id__startswith=stem).values_list("id", flat=True))
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (stem, *numbered) if each not in taken)


def _in_plain_words(problem: Problem) -> Problem:
    if problem.field == "agentId" and "pattern" in problem.message:
        problem.message = "Use up to 64 letters, digits, - and _, starting with a letter or digit."
    return problem


def _discover(request: Request, agent: Agent, backend: AgentBackend, form: Form) -> str:
    values = forms.read_config(backend.config_model, {f.name: f.text for f in form.fields}, CONFIG)
    discovery = trials.discover(backend.key, values, agent, request.actor.is_admin)
    notes = [f"Found {discovery.name}."] if discovery.name else []
    for key, value in discovery.values.items():
        if field := form.find(key):
            field.value = value
    for key, choices in discovery.choices.items():
        if choices and (field := form.find(key)):
            field.options = forms.same(choices)
            if len(choices) == 1:
                field.value = field.value or choices[0]
            notes.append(f"{field.label} now suggests {len(choices)} from the server.")
    return " ".join(notes) or "The server answered, but suggests nothing."
