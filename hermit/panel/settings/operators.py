"""One's own account, and the other operators'."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from hermit.accounts import operators, roles, signin, team
from hermit.errors import Invalid, Problem, Unauthorized
from hermit.lookups import one
from hermit.panel.edits import Edit
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, go, page
from hermit.panel.settings.shared import admin_page, chosen_roles, roles_form

_ADVICE = f"At least {operators.MIN_PASSWORD} characters."
_SCOPES = {"agents": "Some agents", "admin": "Admin"}


@page
def account(request: Request) -> HttpResponse:
    form = Form(
        [
            Field(
                "current", "Current password", "password", "", True, autocomplete="current-password"
            ),
            Field("password", "New password", "password", "", True, _ADVICE),
        ]
    )
    if request.method == "POST":
        try:
            operator = signin.authenticate(
                request, request.actor.name, request.POST.get("current", "")
            )
            changed = team.change(operator, password=request.POST.get("password", ""))
        except Unauthorized:
            form.mark(Invalid("This is not your password.", field="current"))
        except Problem as problem:
            form.mark(problem)
        else:
            request.session.cycle_key()
            signin.remember(request.session, changed)
            return go(request, reverse("settings"), "Changed. Your other sessions have ended.")
    context = {"form": form, "access": roles.in_words(request.actor.grants)}
    return render(request, "settings/account.html", context)


@admin_page
def index(request: Request) -> HttpResponse:
    rows = [(operator, roles.in_words(roles.of(operator))) for operator in team.listed()]
    return render(request, "settings/operators.html", {"rows": rows})


@admin_page
def edit(request: Request, operator_id: int | None = None) -> HttpResponse:
    operator = None if operator_id is None else one(team.listed(), operator_id)
    admin, given = (operator.is_admin, roles.of(operator)) if operator else (False, {})
    name, password = request.POST.get("username", ""), request.POST.get("password", "")
    if operator is None:
        advice = f"{_ADVICE} They can change it under Settings."
        fields = [
            Field("username", "Username", value=name, required=True),
            Field("password", "Password", "password", "", True, advice),
        ]
    elif operator.id == request.actor.operator_id:
        fields, password = [], ""  # one's own is changed where the current one is asked for
    else:
        advice = "Leave it empty to keep theirs. A new one signs them out and lifts a lockout."
        fields = [Field("password", "New password", "password", help=advice)]
    form, granted = Form(fields), roles_form(request, given)
    scope = Field("scope", "Access", "radio", "admin" if admin else "agents", options=_SCOPES)
    access = Form([scope])
    edit = Edit(request.POST, access, granted)
    if request.method == "POST":
        try:
            edited = edit.changes()
            admin = scope.value == "admin"
            chosen = {} if admin else chosen_roles(edited)
            if operator:
                saved = team.change(
                    operator,
                    admin=admin if "scope" in edited else None,
                    regranted=chosen,
                    password=password or None,
                )
            else:
                saved = team.add(name, password, admin, {k: v for k, v in chosen.items() if v})
        except Problem as problem:
            form.mark(problem)
            if password and (field := form.find("password")) and not field.error:
                field.error = "Type it again: a password is not sent back to the page."
        else:
            stepped_down = saved.id == request.actor.operator_id and not saved.is_admin
            target = reverse("settings" if stepped_down else "operators")
            return go(request, target, f"{saved.username} is saved.")
    context = {"operator": operator, "form": form, "access": access, "scope": scope}
    return render(request, "settings/operator.html", context | {"roles": granted})


@admin_page
@require_POST
def remove(request: Request, operator_id: int) -> HttpResponse:
    operator = one(team.listed(), operator_id)
    team.remove(operator)
    return go(request, reverse("operators"), f"{operator.username} is removed.")
