"""What every page shares: who is asking, protective headers, and how outcomes are shown."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.db import OperationalError
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
    JsonResponse,
)
from django.shortcuts import render
from django.urls import reverse
from django.utils.decorators import decorator_from_middleware
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event
from django_htmx.middleware import HtmxDetails

from hermit.accounts import audit, signin
from hermit.accounts.actors import Actor
from hermit.errors import Broken, Forbidden, Invalid, NotFound, Problem, Unavailable, Unconfirmed
from hermit.logs import describe
from hermit.panel.forms import in_words
from hermit.sdk import StorageError

log = logging.getLogger("hermit.panel")

View = Callable[..., HttpResponseBase]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-src 'self'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store"}
_TITLES = {403: "Not allowed", 404: "Not found", 500: "Something broke", 503: "Not available"}
_with_session = decorator_from_middleware(SessionMiddleware)
_with_messages = decorator_from_middleware(MessageMiddleware)


class Request(HttpRequest):
    actor: Actor
    htmx: HtmxDetails


def public(view: View) -> View:
    """For a view that needs no sign-in. A `Problem` becomes an error page, or a toast."""

    @wraps(view)
    def guarded(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.htmx = HtmxDetails(request)
        try:
            return _protected(view(request, *args, **kwargs))
        except Problem as problem:
            return refusal(request, problem)
        except (StorageError, OperationalError) as error:
            log.warning("The database failed: %s", describe(error))
            return refusal(request, Unavailable("The database is not available. Try again."))

    return _with_session(csrf_protect(_with_messages(guarded)))


def page(view: View) -> View:
    """For a signed-in operator, who is `request.actor`. The view asks it what they may do."""

    @public
    @wraps(view)
    def signed_in(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if actor := signin.actor_in(request.session):
            request.actor = actor
            audit.acting(actor.name, "panel", request.META.get("REMOTE_ADDR"))
            return view(request, *args, **kwargs)
        wanted = request.get_full_path() if request.method == "GET" else "/"
        if request.htmx:
            wanted = request.htmx.current_url_abs_path or "/"
        query = "" if wanted == "/" else f"?{urlencode({'next': wanted})}"
        return go(request, reverse("sign-in") + query, unfinished=True)

    return signed_in


def admin_page(view: View) -> View:
    @page
    @wraps(view)
    def for_admins(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.actor.require_admin()
        return view(request, *args, **kwargs)

    return for_admins


def action(view: View) -> View:
    """A `page` that changes something, and so takes only POST."""
    return page(require_POST(view))


def admin_action(view: View) -> View:
    return admin_page(require_POST(view))


def saved(response: HttpResponse) -> HttpResponse:
    """Tells the page that it need no longer keep what was typed. `go` and `done` do this."""
    response["Hermit-Saved"] = "true"
    return response


def go(request: Request, url: str, message: str = "", *, unfinished: bool = False) -> HttpResponse:
    """Load another page, and show the message there. If `unfinished`, what was typed is kept."""
    if message:
        messages.success(request, message)
    response = HttpResponseClientRedirect(url) if request.htmx else HttpResponseRedirect(url)
    return response if unfinished else saved(response)


def done(message: str = "", *, latest: bool = False) -> HttpResponse:
    """Answers an `hx-post`: the page stays, shows the message and refreshes its live regions.

    With `latest`, a transcript goes to its end.
    """
    detail = {"message": message, "latest": latest}
    return trigger_client_event(saved(HttpResponse(status=204)), "hermit:done", detail)


def consent(request: Request) -> str:
    """The token of the `Unconfirmed` that the operator has just said yes to, if any."""
    return request.POST.get("confirm", "")


def refusal(request: HttpRequest, problem: Problem) -> HttpResponseBase:
    response: HttpResponse
    if request.path.startswith("/api/"):  # Django's own error handlers serve the API too
        response = JsonResponse(problem.as_json(), status=problem.status)
    elif HtmxDetails(request) and isinstance(problem, Unconfirmed):
        asked = {"question": problem.message, "verb": problem.verb, "token": problem.token}
        response = JsonResponse(asked, status=problem.status)
    elif HtmxDetails(request):
        response = HttpResponse(in_words(problem), "text/plain; charset=utf-8", problem.status)
    else:
        title = _TITLES.get(problem.status, "That did not work")
        context = {"title": title, "problem": in_words(problem)}
        response = render(request, "error.html", context, status=problem.status)
    return _protected(response)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponseBase:
    return refusal(request, Invalid("The request could not be read."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponseBase:
    return refusal(request, NotFound("There is no page at this address."))


def forged(request: HttpRequest, reason: str = "") -> HttpResponseBase:
    advice = "Reload the page and try again. Behind a proxy, open Hermit at HERMIT_PUBLIC_URL."
    return refusal(request, Forbidden(f"The form has expired, or came from another site. {advice}"))


def broken(request: HttpRequest) -> HttpResponseBase:
    return refusal(request, Broken("Hermit could not finish this. Its log says why."))


def _protected(response: HttpResponseBase) -> HttpResponseBase:
    for name, value in _HEADERS.items():
        response.setdefault(name, value)
    return response
