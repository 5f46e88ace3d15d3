"""API keys."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from hermit.accounts import keys, roles
from hermit.accounts.models import ApiKey
from hermit.errors import Problem
from hermit.lookups import base_url, one
from hermit.panel.forms import Field, Form, mark
from hermit.panel.pages import Request, admin_action, admin_page, go, saved
from hermit.panel.settings.roles_form import RolesForm


class KeyForm(Form):
    name = Field("Name", required=True, placeholder="What will use it")


@admin_page
def index(request: Request) -> HttpResponse:
    rows = [(key, roles.in_words(roles.of(key))) for key in keys.listed()]
    return render(request, "settings/keys.html", {"rows": rows})


@admin_page
def create(request: Request) -> HttpResponse:
    form, granted = KeyForm(request.POST), RolesForm(request.actor, request.POST)
    scope = request.POST.get("scope", ApiKey.Scope.AGENTS)
    if form.is_valid():
        chosen = granted.read() if scope == ApiKey.Scope.AGENTS else {}
        given = {agent_id: role for agent_id, role in chosen.items() if role}
        try:
            key, token = keys.create(form.cleaned_data["name"], scope, given, request.actor)
        except Problem as problem:
            mark(problem if problem.field == "name" else Problem(problem.message), form)
        else:
            path = "/metrics" if scope == ApiKey.Scope.METRICS else "/api/agents"
            example = f'curl -H "Authorization: Bearer {token}" {base_url(request)}{path}'
            made = {"key": key, "token": token, "example": example}
            return saved(render(request, "settings/key_made.html", made))
    context = {"form": form, "scope": scope, "roles": granted, "is_key": True}
    return render(request, "settings/key.html", context)


@admin_action
def revoke(request: Request, key_id: int) -> HttpResponse:
    key = one(keys.listed(), key_id)
    keys.revoke(key)
    return go(request, reverse("keys"), f"{key.name} is revoked.")
