"""Operators, API keys and the audit log. All but `/me` need an admin."""

import json
from datetime import datetime
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Query, Status
from pydantic import Field

from hermit.accounts import audit, keys, roles, team
from hermit.accounts.models import ApiKey, Operator, Role
from hermit.actions.inputs import Input
from hermit.api.common import (
    AdminBearer,
    Bearer,
    Ok,
    Output,
    Page,
    Request,
    RowId,
    new_router,
    paged,
)
from hermit.errors import Invalid
from hermit.lookups import one

router = new_router("Accounts")
router.auth = AdminBearer()

Roles = Annotated[dict[str, Role], Field(description="By agent id.")]


class MeOut(Output):
    name: str
    is_admin: bool
    roles: Roles


class OperatorOut(Output):
    id: int
    username: str
    is_admin: bool
    roles: Roles
    last_login: datetime | None
    created_at: datetime


class NewOperator(Input):
    username: str
    password: str
    is_admin: bool = False
    roles: Roles = {}


class OperatorChange(Input):
    """What is left out stays as it is. `roles` replaces all of them."""

    is_admin: bool | None = None
    roles: Roles | None = None
    password: str | None = None


class KeyOut(Output):
    id: int
    name: str
    hint: str = Field(description="The key's last characters.")
    scope: ApiKey.Scope
    roles: Roles
    created_by: str | None
    created_at: datetime
    last_used_at: datetime | None


class NewKeyOut(KeyOut):
    token: str = Field(description="It is shown only here.")


class NewKey(Input):
    name: str
    scope: ApiKey.Scope
    roles: Roles = {}


class EventOut(Output):
    id: int
    at: datetime
    actor: str
    via: str
    address: str
    action: str
    subject: str
    agent_id: str
    ref: str
    detail: str


class EventPage(Page):
    q: str = Field("", max_length=200, description="Words of the actor, action or subject.")


def _refuse_contradictions(request: Request) -> None:
    """JSON lets a name occur twice, and the last value would silently win."""

    def check(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, value in pairs:
            if values.setdefault(name, value) != value:
                raise Invalid(f"{name!r:.80} is given twice, with different values.", field="body")
        return values

    json.loads(request.body or b"{}", object_pairs_hook=check)


def _operator(operator: Operator) -> dict[str, Any]:
    return vars(operator) | {"roles": roles.of(operator)}


def _key(key: ApiKey) -> dict[str, Any]:
    maker = key.operator.username if key.operator else None
    return vars(key) | {"roles": roles.of(key), "created_by": maker}


@router.get("/me", response=MeOut, auth=Bearer())
def who_am_i(request: Request) -> Any:
    return vars(request.auth) | {"roles": request.auth.grants}


@router.get("/operators", response=list[OperatorOut])
def list_operators(request: Request) -> Any:
    return [_operator(operator) for operator in team.listed()]


@router.post("/operators", response={201: OperatorOut})
def create_operator(request: Request, body: NewOperator) -> Any:
    _refuse_contradictions(request)
    return Status(201, _operator(team.add(body.username, body.password, body.is_admin, body.roles)))


@router.patch("/operators/{operator_id}", response=OperatorOut)
def update_operator(request: Request, operator_id: RowId, body: OperatorChange) -> Any:
    _refuse_contradictions(request)
    operator = one(team.listed(), operator_id)
    return _operator(
        team.change(operator, admin=body.is_admin, given=body.roles, password=body.password)
    )


@router.delete("/operators/{operator_id}", response=Ok)
def delete_operator(request: Request, operator_id: RowId) -> Any:
    """Their sessions end, and the API keys that they made are revoked."""
    team.remove(one(team.listed(), operator_id))
    return Ok()


@router.get("/api-keys", response=list[KeyOut])
def list_keys(request: Request) -> Any:
    return [_key(key) for key in keys.listed()]


@router.post("/api-keys", response={201: NewKeyOut})
def create_key(request: Request, body: NewKey) -> Any:
    _refuse_contradictions(request)
    key, token = keys.create(body.name, body.scope, body.roles, request.auth)
    return Status(201, _key(key) | {"token": token})


@router.delete("/api-keys/{key_id}", response=Ok)
def revoke_key(request: Request, key_id: RowId) -> Any:
    keys.revoke(one(keys.listed(), key_id))
    return Ok()


@router.get("/audit", response=list[EventOut])
def list_audit_events(request: Request, response: HttpResponse, page: Query[EventPage]) -> Any:
    return [vars(event) for event in paged(request, response, audit.events(page.q), page)]
