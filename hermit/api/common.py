"""What the routers share: who is asking, finding rows, paging, and the shape of answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Annotated, Any

import orjson
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Router as NinjaRouter
from ninja.security import HttpBearer
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from agents.models import Agent
from hermit.accounts import audit
from hermit.accounts.actors import Actor
from hermit.accounts.keys import for_token
from hermit.errors import Forbidden, Invalid, Problem, Unauthorized
from hermit.lookups import Row, base_url, newest

RowId = Annotated[int, Field(ge=0, lt=2**63)]


class Request(HttpRequest):
    auth: Actor


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        if actor := for_token(token.strip()):
            self.admit(actor)
            audit.acting(actor.name, "api", request.META.get("REMOTE_ADDR"))
        return actor

    def admit(self, actor: Actor) -> None:
        if actor.only_metrics:
            raise Forbidden("This key reaches only /metrics.")


class AdminBearer(Bearer):
    def admit(self, actor: Actor) -> None:
        actor.require_admin()


def no_token() -> Unauthorized:
    return Unauthorized("Send a valid token as Authorization: Bearer <token>.")


def read_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := orjson.loads(body.decode("utf-8-sig")), dict):
            return value
    raise Invalid("The body is not a JSON object.", field="body")


def headers_for(problem: Problem) -> dict[str, str]:
    return {"WWW-Authenticate": "Bearer"} if isinstance(problem, Unauthorized) else {}


class Output(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


def output_of(kind: Any, name: str, **changed: Any) -> Any:
    """An `Output` with a dataclass's fields. Only one that is None by default may be left out."""
    own: dict[str, Any] = {
        each.name: (each.type, None if each.default is None else ...) for each in fields(kind)
    }
    return create_model(name, __base__=Output, **own | changed)


class Ok(Output):
    ok: bool = True


class Page(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    before: RowId | None = Field(None, description="Taken from the `Link` header.")


def new_router(tag: str) -> NinjaRouter:
    return NinjaRouter(tags=[tag], by_alias=True)


def agent_for(request: Request, agent_id: str) -> Agent:
    """Reading needs a viewer; any other method needs an owner."""
    return request.auth.agent(agent_id, change=request.method not in ("GET", "HEAD"))


def paged(
    request: HttpRequest, response: HttpResponse, rows: QuerySet[Row], page: Page
) -> Sequence[Row]:
    """Newest first, by id, with a `Link` to the next page if there is one."""
    found, older = newest(rows, page.before, page.limit)
    if older is not None:
        link_next(request, response, str(older))
    return found


def link_next(request: HttpRequest, response: HttpResponse, before: str) -> None:
    query = request.GET.copy()
    query["before"] = before
    response["Link"] = f'<{base_url(request)}{request.path}?{query.urlencode()}>; rel="next"'
