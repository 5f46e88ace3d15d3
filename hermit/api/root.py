"""The API's routers, and its one shape for errors."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls.resolvers import URLPattern
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

from hermit import __version__
from hermit.api import (
    accounts,
    agents,
    backends,
    channels,
    conversations,
    health,
    notices,
    operations,
    plugins,
    questions,
    scheduled,
    self_tests,
    senders,
    sessions,
    setup,
    turns,
    usage,
    webhooks,
)
from hermit.api.common import Bearer, headers_for, no_token, read_object
from hermit.api.detach import as_problem
from hermit.api.openapi import Api
from hermit.errors import Invalid, NotFound, Problem, WrongMethod
from hermit.logs import describe
from hermit.sdk import StorageError, mistakes

log = logging.getLogger("hermit.api")


class StrictJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return read_object(request.body)


api = Api(title="Hermit", version=__version__, auth=Bearer(), parser=StrictJson(), docs_url=None)
api.add_router("", agents.router)
api.add_router("", notices.router)
api.add_router("", backends.router)
api.add_router("", channels.router)
api.add_router("", health.router)
api.add_router("", self_tests.router)
api.add_router("", turns.router)
api.add_router("", questions.router)
api.add_router("", scheduled.router)
api.add_router("", usage.router)
api.add_router("", senders.router)
api.add_router("", conversations.router)
api.add_router("", sessions.router)
api.add_router("", setup.router)
api.add_router("", plugins.router)
api.add_router("", accounts.router)
api.add_router("", operations.router)
api.add_router("", webhooks.router)


@api.exception_handler(Problem)
def refuse(request: HttpRequest, problem: Problem) -> HttpResponse:
    return JsonResponse(problem.as_json(), status=problem.status, headers=headers_for(problem))


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(request, no_token())


@api.exception_handler(HttpError)
def _bad_body(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(request, Invalid("The body is not a JSON object.", field="body"))


@api.exception_handler(ValidationError)
def _bad_field(request: HttpRequest, error: ValidationError) -> HttpResponse:
    (where, *path), message = mistakes.first(error.errors)
    if where == "path":
        return refuse(request, NotFound("There is nothing with this id."))
    field = ".".join((path[1:] if where == "body" else path) or [where])
    return refuse(request, Invalid(describe(message), field=field or "body"))


@api.exception_handler(StorageError)
@api.exception_handler(OperationalError)
def _no_database(request: HttpRequest, error: Exception) -> HttpResponse:
    log.warning("The database failed: %s", describe(error))
    return refuse(request, as_problem(error))


def no_such_route(request: HttpRequest) -> HttpResponse:
    return refuse(request, NotFound("There is no such route. Routes have no trailing slash."))


def urls() -> tuple[list[Any], str, str]:
    """django-ninja refuses a wrong method in plain text, past its exception handlers."""
    patterns, app_name, namespace = api.urls
    for pattern in patterns:
        assert isinstance(pattern, URLPattern)
        pattern.callback = _in_one_shape(pattern.callback)
    return patterns, app_name, namespace


def _in_one_shape(view: Callable[..., Any]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def answer(request: HttpRequest, **ids: Any) -> HttpResponse:
        response: HttpResponse = view(request, **ids)
        if response.status_code == WrongMethod.status:
            allowed = response["Allow"]
            response = refuse(request, WrongMethod(f"This route takes {allowed}."))
            response["Allow"] = allowed
        return response

    return answer
