"""The table of roles, for an operator or a key."""

from typing import Any

from django import forms

from hermit.accounts.actors import Actor
from hermit.accounts.models import Role
from hermit.panel.forms import Field, Form

_ROLES = {"": "No access", Role.VIEWER.value: "Viewer", Role.OWNER.value: "Owner"}


class RolesForm(Form):
    """A role for each agent, by its id. No access is the empty role."""

    template_name = "settings/roles.html"
    prefix = "role."

    def __init__(self, actor: Actor, data: Any = None, **others: Any) -> None:
        fields = {
            agent_id: Field(name, widget=forms.RadioSelect, options=_ROLES, initial="")
            for agent_id, name in actor.agents().order_by("name").values_list("id", "name")
        }
        super().__init__(data, fields=fields, **others)
