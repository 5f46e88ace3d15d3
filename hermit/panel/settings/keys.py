"""API keys."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from hermit.accounts import keys, roles
from hermit.accounts.models import ApiKey
from hermit.errors import Problem
from hermit.lookups import base_url, one
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, go
from hermit.panel.settings.shared import admin_page, chosen_roles, roles_form


@admin_page
def index(request: Request) -> HttpResponse:
    rows = [(key, roles.in_words(roles.of(key))) for key in keys.listed()]
    return render(request, "settings/keys.html", {"rows": rows})


@admin_page
def create(request: Request) -> HttpResponse:
    name, scope = request.POST.get("name", ""), request.POST.get("scope", ApiKey.Scope.AGENTS)
    chosen = chosen_roles(request.POST) if scope == ApiKey.Scope.AGENTS else {}
    given = {agent_id: role for agent_id, role in chosen.items() if role}
    form = Form([Field("name", "Name", value=name, required=True, placeholder="What will use it")])
    if request.method == "POST":
        try:
            key, token = keys.create(name, scope, given, request.actor)
        except Problem as problem:
            form.mark(problem if problem.field == "name" else Problem(problem.message))
        else:
            path = "/metrics" if scope == ApiKey.Scope.METRICS else "/api/agents"
            example = f'curl -H "Authorization: Bearer $KEY" {base_url(request)}{path}'
            made = {"key": key, "token": token, "example": example}
            return render(request, "settings/key_made.html", made)
    context = {"form": form, "scope": Field("scope", "Access", "radio", scope), "is_key": True}
    return render(request, "settings/key.html", context | {"roles": roles_form(request, given)})


@admin_page
@require_POST
def revoke(request: Request, key_id: int) -> HttpResponse:
    key = one(keys.listed(), key_id)
    keys.revoke(key)
    return go(request, reverse("keys"), f"{key.name} is revoked.")
