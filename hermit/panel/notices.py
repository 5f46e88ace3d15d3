"""An agent's language, and the operator's words in place of Hermit's."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Agent
from agents.wording import ALL, by_language, languages
from agents.wording.catalogue import NOTICES, SECTIONS, Notice
from hermit.actions import agents, notices
from hermit.actions.inputs import AgentChange
from hermit.errors import Invalid, Problem
from hermit.panel.edits import Edit
from hermit.panel.forms import BoundField, Field, Form, Textarea, mark
from hermit.panel.pages import Request, go, page

_TEXTAREA = Textarea({"rows": 2, "dir": "auto"})


class LanguageForm(Form):
    language = Field(
        "The agent's language",
        help_text="For people whose own language the platform does not give, or Hermit does not "
        "have. All but English are model-translated.",
        widget=forms.Select,
        options=languages.SHIPPED,
    )


@dataclass
class Row:
    key: str
    notice: Notice
    present: str
    """In the agent's language."""
    replaced: bool
    fields: list[tuple[BoundField, str]]
    """With Hermit's own words: for all languages, and then for each."""

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field, _ in self.fields)

    @property
    def varies(self) -> bool:
        return any(field.value() or field.errors for field, _ in self.fields[1:])


@page
def edit(request: Request, agent_id: str) -> HttpResponse:
    agent = request.actor.agent(agent_id, change=True)
    codes, choice = _languages(agent), LanguageForm(initial={"language": agent.language})
    texts = Form(fields={f"{k}-{code}": _field(agent, k, code) for k in NOTICES for code in codes})
    edit = Edit(request.POST, choice, texts)
    if request.method == "POST":
        try:
            change = edit.changes(choice) | {"notices": _notices(agent, edit, texts)}
            agents.update(agent, AgentChange(**change), admin=False)
        except Problem as problem:
            mark(problem, choice)
        else:
            return go(request, reverse("agent", args=[agent.id]), "Saved.")
    sections = {
        title: [_row(agent, key, texts, codes) for key in keys] for title, keys in SECTIONS.items()
    }
    context = {"agent": agent, "choice": choice, "shown": texts.shown, "sections": sections}
    return render(request, "agents/notices.html", context)


def _languages(agent: Agent) -> list[str]:
    """Those that Hermit ships, and any other that this agent has a text for."""
    used = {code for key in NOTICES for code in by_language(agent.notices, key)}
    return list(dict.fromkeys([ALL, *languages.SHIPPED, *sorted(used)]))


def _field(agent: Agent, key: str, code: str) -> Field:
    label = "All languages" if code == ALL else notices.LANGUAGE_NAMES[code]
    return Field(label, widget=_TEXTAREA, initial=by_language(agent.notices, key).get(code, ""))


def _row(agent: Agent, key: str, texts: Form, codes: list[str]) -> Row:
    def default(code: str) -> str:
        return languages.default(key, code if code in languages.SHIPPED else agent.language)

    present = agent.wording().say(key)
    fields = [(texts[f"{key}-{code}"], default(code)) for code in codes]
    return Row(key, NOTICES[key], present, bool(by_language(agent.notices, key)), fields)


def _notices(agent: Agent, edit: Edit, texts: Form) -> dict[str, Any]:
    """Each edited notice, whole. Every mistake is marked, so that one more try is enough."""
    changed: dict[str, dict[str, str | None]] = {}
    for name, text in edit.changes(texts).items():
        key, _, code = name.partition("-")
        try:
            clean = notices.checked(key, text, name) if text else None
        except Invalid as problem:
            mark(problem, texts)
        else:
            changed.setdefault(key, {**by_language(agent.notices, key)})[code] = clean
    if texts.errors:
        raise Invalid("Nothing was saved. Correct what is marked below.")
    return changed
