"""One's own account, and the other operators'."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from hermit.accounts import operators, roles, signin, team
from hermit.errors import Problem, Unauthorized
from hermit.lookups import one
from hermit.panel.edits import Edit
from hermit.panel.forms import Field, Form, Password, mark, marking
from hermit.panel.pages import Request, admin_action, admin_page, go, page
from hermit.panel.settings.roles_form import RolesForm

_ADVICE = f"At least {operators.MIN_PASSWORD} characters."
_SCOPES = {"agents": "Some agents", "admin": "Admin"}


class PasswordForm(Form):
    current = Password("Current password", autocomplete="current-password")
    password = Password("New password", help_text=_ADVICE)


class NewOperatorForm(Form):
    username = Field("Username", required=True)
    password = Password("Password", help_text=f"{_ADVICE} They can change it under Settings.")


class ResetForm(Form):
    password = Password(
        "New password",
        required=False,
        help_text="Leave it empty to keep theirs. A new one signs them out and lifts a lockout.",
    )


class AccessForm(Form):
    scope = Field("Access", widget=forms.RadioSelect, options=_SCOPES)


@page
def account(request: Request) -> HttpResponse:
    form = PasswordForm(request.POST)
    if form.is_valid():
        try:
            operator = signin.authenticate(request, request.actor.name, form["current"].read())
            changed = team.change(operator, password=form["password"].read())
        except Unauthorized:
            form.mark("This is not your password.", "current")
        except Problem as problem:
            mark(problem, form)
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
    form = (ResetForm if operator else NewOperatorForm)(request.POST)
    if operator and operator.id == request.actor.operator_id:
        del form.fields["password"]  # one's own is changed where the current one is asked for
    access = AccessForm(initial={"scope": "admin" if admin else "agents"})
    granted = RolesForm(request.actor, initial=given)
    granted.chosen_by = scope = access["scope"]
    edit = Edit(request.POST, access, granted)
    if form.is_valid():
        name, password = (form.cleaned_data.get(key, "") for key in ("username", "password"))
        with marking(form):
            admin = scope.value() == "admin"
            chosen = {} if admin else edit.changes(granted)
            if operator:
                saved = team.change(
                    operator,
                    admin=admin if edit.changes(access) else None,
                    regranted=chosen,
                    password=password or None,
                )
            else:
                saved = team.add(name, password, admin, {k: v for k, v in chosen.items() if v})
            stepped_down = saved.id == request.actor.operator_id and not saved.is_admin
            target = reverse("settings" if stepped_down else "operators")
            return go(request, target, f"{saved.username} is saved.")
    context = {"operator": operator, "form": form, "access": access, "roles": granted}
    return render(request, "settings/operator.html", context | {"scope": scope.value()})


@admin_action
def remove(request: Request, operator_id: int) -> HttpResponse:
    operator = one(team.listed(), operator_id)
    team.remove(operator)
    return go(request, reverse("operators"), f"{operator.username} is removed.")
