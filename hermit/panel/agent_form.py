"""Creating and editing an agent, and trying its settings before they are saved."""

from collections.abc import Sequence

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.text import slugify

from agents import backends
from agents.models import Agent
from channel_plugins.configs import MASK
from hermit.actions import agents, inputs, trials
from hermit.actions.inputs import AgentChange, NewAgent
from hermit.errors import Invalid, Problem
from hermit.gateway.limits import OPEN_CHANNEL_TOKENS
from hermit.panel.config_forms import for_config, same
from hermit.panel.edits import Edit, noted
from hermit.panel.forms import Field, Form, Number, in_words, mark, marking
from hermit.panel.pages import Request, action, go, page
from hermit.sdk import AgentBackend

_TIMEOUT = Agent._meta.get_field("timeout_seconds").default
_OUTAGE_WAIT = Agent._meta.get_field("outage_wait_seconds").default
_HANDOFF_WAIT = Agent._meta.get_field("handoff_wait_minutes").default
_HISTORY = Agent._meta.get_field("history_turns").default
_SWITCHES = {"transcription": "transcribe", "speech": "speak"}
_UNLIMITED = "Leave it empty for no limit."


class NamingForm(Form):
    name = Field("Name", required=True, placeholder="Support")
    agentId = Field(
        "ID",
        help_text="Used in addresses and the API. Left empty, it is made from the name.",
        placeholder="support",
    )


class ChoicesForm(Form):
    backend = Field("What answers", widget=forms.RadioSelect)
    access = Field("Who gets answers", widget=forms.RadioSelect)
    transcribe = Field("Voice notes", widget=forms.CheckboxInput)
    speak = Field("Answers in voice", widget=forms.CheckboxInput)


class ConversationForm(Form):
    joinMessages = Field(
        "Answer a burst of messages together",
        help_text="Off, each message gets an answer of its own.",
        widget=forms.CheckboxInput,
    )
    historyTurns = Number(
        "Turns of history",
        help_text="Twice as many messages in a group.",
        placeholder=f"Default: {_HISTORY}",
        empty_value=_HISTORY,
    )
    freshAfterMinutes = Number(
        "Minutes of quiet before a chat starts afresh",
        help_text="Leave it empty for never.",
        empty_value=0,
    )


class HandoffForm(Form):
    humanCommand = Field(
        "Let senders ask for a person with /human",
        help_text="The agent itself can ask for one whatever you choose here.",
        widget=forms.CheckboxInput,
    )
    handoffWaitMinutes = Number(
        "Minutes to wait for a person",
        help_text="Then the sender is told, and the agent resumes. With 0, it waits for ever.",
        placeholder=f"Default: {_HANDOFF_WAIT}",
        empty_value=_HANDOFF_WAIT,
    )


class LimitsForm(Form):
    senderRateLimit = Number(
        "Messages a minute from one sender", help_text=_UNLIMITED, empty_value=0
    )
    senderDailyLimit = Number(
        "Messages a day from one sender", help_text=_UNLIMITED, empty_value=None
    )
    dailyTokenLimit = Number(
        "Tokens a day",
        help_text=f"Left empty, each channel that is open to anyone gets {OPEN_CHANNEL_TOKENS:,}, "
        "and the others have no limit. With 0, none has.",
        empty_value=None,
    )
    maxConcurrentTurns = Number("Answers at once", help_text=_UNLIMITED, empty_value=None)
    timeoutSeconds = Number(
        "Seconds for one answer", placeholder=f"Default: {_TIMEOUT}", empty_value=_TIMEOUT
    )
    outageWaitSeconds = Number(
        "Seconds to wait out an outage",
        help_text="With 0, messages fail at once.",
        placeholder=f"Default: {_OUTAGE_WAIT}",
        empty_value=_OUTAGE_WAIT,
    )


_OWN = {
    "naming": NamingForm,
    "conversation": ConversationForm,
    "handoff": HandoffForm,
    "limits": LimitsForm,
    "choices": ChoicesForm,
}


@page
def edit(request: Request, agent_id: str = "") -> HttpResponse:
    """Without an id, it creates one."""
    agent, offered = _subject(request, agent_id), backends.available()
    admin = request.actor.is_admin
    backend = _offered(offered, request.POST.get("backend") or agent.backend)
    parts = _own_forms(agent) | {"config": _config(request, agent, backend)}
    chosen = parts["config"].chosen_by = parts["choices"]["backend"]
    chosen.field.offer({each.key: each.display_name for each in offered})
    for key, switch in _SWITCHES.items():
        parts[key] = _voice_form(agent, key, admin)
        parts[key].chosen_by = parts["choices"][switch]
    edit = Edit(request.POST, *parts.values())
    if backend and chosen.value() not in ("", backend.key):  # changed elsewhere, and not here
        backend = _offered(offered, chosen.value())
        parts["config"] = noted(_config(request, agent, backend))
    if request.method == "POST":
        try:
            saved = _save(agent, edit, parts, admin)
        except Problem as problem:
            mark(problem, *parts.values())
            _drop_lost_masks(parts["config"], parts["transcription"], parts["speech"])
        else:
            message = "Saved." if agent_id else f"{saved.name} is ready."
            return go(request, reverse("agent", args=[saved.id]), message)
    context = {
        "agent": agent,
        "backend": backend,
        "suggests": bool(backend and backend.discover),
        "backends": offered,
        "broken": backends.failures() if admin else [],
    }
    return render(request, "agents/form.html", context | parts)


@action
def settings(request: Request, agent_id: str = "") -> HttpResponse:
    """The chosen backend's fields; with `discover`, filled in from what its server says."""
    agent = _subject(request, agent_id)
    backend = backends.get(request.POST.get("backend", ""))
    form, found = _config(request, agent, backend), {}
    if "discover" in request.POST:
        Edit(request.POST, form)
        with marking(form):
            found = _discover(request, agent, backend, form)
    else:
        noted(form)
    context = {"agent": agent, "backend": backend, "config": form, **found}
    return render(request, "agents/settings.html", context | {"suggests": bool(backend.discover)})


@action
def test(request: Request, agent_id: str = "") -> HttpResponse:
    """Tries the form's values or, with none, the stored ones."""
    agent = _subject(request, agent_id)
    try:
        if key := request.POST.get("backend"):
            config = _config(request, agent, backends.get(key)).bind(request.POST).read()
            change = inputs.read(AgentChange, {"backend": key, "config": config})
            agents.revise(agent, change, admin=request.actor.is_admin)
        trial = trials.test(agent)
    except Problem as problem:
        form = _config(request, agent, backends.get(key or agent.backend))
        trial = trials.Trial(False, "", in_words(problem, form), 0)
    return render(request, "agents/trial.html", {"trial": trial})


def _subject(request: Request, agent_id: str) -> Agent:
    if agent_id:
        return request.actor.agent(agent_id, change=True)
    request.actor.require_admin()
    return Agent()


def _own_forms(agent: Agent) -> dict[str, Form]:
    stored = agents.settings_of(agent) | {
        "transcribe": bool(agent.transcription),
        "speak": bool(agent.speech),
        "senderRateLimit": agent.sender_rate_limit or "",
        "senderDailyLimit": agent.sender_daily_limit or "",
        "dailyTokenLimit": "" if agent.daily_token_limit is None else agent.daily_token_limit,
        "maxConcurrentTurns": agent.max_concurrent_turns or "",
        "freshAfterMinutes": agent.fresh_after_minutes or "",
    }
    own = {name: form(initial=stored) for name, form in _OWN.items()}
    if agent.id:
        del own["naming"].fields["agentId"]
    return own


def _offered(offered: Sequence[AgentBackend], key: str) -> AgentBackend | None:
    return next((each for each in offered if each.key == key), None if key else offered[0])


def _drop_lost_masks(*parts: Form) -> None:
    """A secret that was removed elsewhere must not look as if it were still there."""
    for field in (field for form in parts for field in form):
        if field.value() == MASK and not field.field.stored:
            field.show("")


def _config(request: Request, agent: Agent, backend: AgentBackend | None) -> Form:
    stored = agent.config if backend and backend.key == agent.backend else {}
    model = backend.config_model if backend else None
    return for_config(model, stored, admin=request.actor.is_admin, prefix="config.")


def _voice_form(agent: Agent, key: str, admin: bool) -> Form:
    stored = getattr(agent, key) or {}
    form = for_config(agents.VOICE_SETTINGS[key], stored, admin=admin, prefix=f"{key}.")
    for field in form.fields.values():
        field.required = False  # or the browser would demand it while the switch is off
    return form


def _save(agent: Agent, edit: Edit, parts: dict[str, Form], admin: bool) -> Agent:
    values = edit.changes(*(parts[name] for name in _OWN))
    if not values.get("name", agent.name):
        raise Invalid("This is required.", field="name")
    if config := edit.changes(parts["config"]):
        values["config"] = config
    for key, switch in _SWITCHES.items():
        switched = values.pop(switch, None)
        if switched is False:
            values[key] = None
        elif (switched or getattr(agent, key)) and (edited := edit.changes(parts[key])):
            values[key] = edited
    if agent.id:
        return agents.update(agent, inputs.read(AgentChange, values), admin=admin)
    values["agentId"] = values.get("agentId") or _free_id(values["name"])
    return agents.create(inputs.read(NewAgent, values), admin=admin)


def _free_id(name: str) -> str:
    stem = slugify(name)[:56] or "agent"
    taken = set(Agent.objects.filter(id__startswith=stem).values_list("id", flat=True))
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (stem, *numbered) if each not in taken)


def _discover(request: Request, agent: Agent, backend: AgentBackend, form: Form) -> dict[str, str]:
    discovery = trials.discover(backend.key, form.read(), agent, request.actor.is_admin)
    notes = [f"Found {discovery.name}."] if discovery.name else []
    for key, value in discovery.values.items():
        if field := form.find(key):
            field.show(value)
    for key, choices in discovery.choices.items():
        if choices and (field := form.find(key)):
            field.field.offer(same(choices))
            if len(choices) == 1:
                field.show(field.value() or choices[0])
            notes.append(f"{field.label} now suggests {len(choices)} from the server.")
    found = " ".join(notes) or "The server answered, but suggests nothing."
    return {"found": found, "found_name": discovery.name}
