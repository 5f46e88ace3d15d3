from collections.abc import Mapping
from functools import wraps
from typing import Any

from django.http import HttpResponseBase

from hermit.accounts.models import Role
from hermit.panel.forms import Field, Form
from hermit.panel.pages import Request, View, page

_ROLE = "role."
_ROLES = {"": "No access", Role.VIEWER.value: "Viewer", Role.OWNER.value: "Owner"}


def admin_page(view: View) -> View:
    @page
    @wraps(view)
    def for_admins(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.actor.require_admin()
        return view(request, *args, **kwargs)

    return for_admins


def roles_form(request: Request, roles: Mapping[str, str]) -> Form:
    """One choice for each agent, as `settings/roles.html` renders it."""
    agents = request.actor.agents().order_by("name").values_list("id", "name")
    fields = [
        Field(_ROLE + agent_id, name, "radio", roles.get(agent_id, ""), options=_ROLES)
        for agent_id, name in agents
    ]
    return Form(fields, chosen_by="scope")


def chosen_roles(typed: Mapping[str, Any]) -> dict[str, str]:
    """By agent id. No access is the empty role."""
    return {name.removeprefix(_ROLE): typed[name] for name in typed if name.startswith(_ROLE)}
