"""Retention, the agents file, and the audit log."""

from contextlib import suppress
from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from pydantic.alias_generators import to_camel

from hermit.accounts import audit
from hermit.actions import inputs
from hermit.errors import Problem, Unconfirmed
from hermit.operations import retention
from hermit.operations.models import Retention
from hermit.operations.transfer import exporting, importing
from hermit.panel import filters
from hermit.panel.edits import Edit
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, consent, go
from hermit.panel.settings.shared import admin_page

EVENTS_A_PAGE = 50
_PERIODS = {
    "turn_days": ("Messages", "With their answers and traces. Agents are no longer shown them."),
    "file_days": (
        "Files",
        "Pictures, voice notes and documents, received and sent. They can outlast their message.",
    ),
    "stranger_days": (
        "Strangers",
        "Blocked messages, and people who were never approved, once their messages are gone.",
    ),
    "audit_days": ("Audit log", "Who changed what, and who signed in."),
}
_NOT_AS_CHECKED = (
    "Nothing was imported, since something changed after the check. Importing now does this."
)


@admin_page
def retention_page(request: Request) -> HttpResponse:
    policy = Retention.current()
    form = Form(
        [
            Field(to_camel(key), label, "number", getattr(policy, key), True, about)
            for key, (label, about) in _PERIODS.items()
        ]
    )
    edit, question = Edit(request.POST, form), None
    if request.method == "POST":
        try:
            given = inputs.read(retention.RetentionChange, edit.changes())
            retention.update(given, consent(request))
        except Unconfirmed as asked:
            question = asked
        except Problem as problem:
            edit.mark(problem)
        else:
            return go(request, reverse("retention"), "Saved.")
    context = {"form": form, "policy": policy, "question": question}
    return render(request, "settings/retention.html", context)


@admin_page
def transfer(request: Request) -> HttpResponse:
    advice = "The panel reads no variables. Write a new secret in place of its `${NAME}`."
    form = Form([Field("file", "Paste the file", "textarea", required=True, help=advice)])
    context: dict[str, Any] = {"form": form}
    if request.method == "POST":
        form.keep(request.POST)
        try:
            context |= _check_or_import(request.POST)
        except Problem as problem:
            form.error = str(problem)
        if context.get("applied"):
            form.keep({})
    return render(request, "settings/transfer.html", context)


def _check_or_import(posted: QueryDict) -> dict[str, Any]:
    """The Import button names the plan that was shown, and no other is applied."""
    plan, applied = importing.Plan(posted.get("file", ""), {}), False
    if posted.get("apply") == plan.fingerprint:
        with suppress(Unconfirmed):  # replies have begun to wait, which the page now says
            plan.apply(posted.getlist("warned"))
            applied = True
    return {
        "checked": plan.fingerprint,
        "applied": applied,
        "outdated": _NOT_AS_CHECKED if "apply" in posted and not applied else "",
        "changes": [outcome for outcome in plan.outcomes if outcome.action != importing.KEEP],
    }


@admin_page
def export(request: Request) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="agents.yaml"'}
    text = exporting.export(request.actor.agents())
    return HttpResponse(text, exporting.CONTENT_TYPE, headers=headers)


@admin_page
def audit_log(request: Request) -> HttpResponse:
    asked, _ = filters.read(request)
    rows = audit.events(asked.q).order_by("-id")
    if asked.older is not None:
        rows = rows.filter(id__lt=asked.older)
    found = list(rows[: EVENTS_A_PAGE + 1])
    context = {
        "asked": asked,
        "events": found[:EVENTS_A_PAGE],
        "older": found[EVENTS_A_PAGE - 1].id if len(found) > EVENTS_A_PAGE else None,
        "words": audit.WORDS,
        "ways": {"panel": "Panel", "api": "API", "cli": "Command line"},
    }
    return render(request, "settings/audit.html", context)
