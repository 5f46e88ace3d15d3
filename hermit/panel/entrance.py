"""Signing in and out, and creating the first operator."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from hermit.accounts import audit, operators, signin
from hermit.accounts.models import Operator
from hermit.errors import Invalid
from hermit.panel.forms import Field, Form, Password, mark, marking
from hermit.panel.pages import Request, action, go, public


class SignInForm(Form):
    username = Field("Username", required=True, autocomplete="username")
    password = Password("Password", autocomplete="current-password")


class WelcomeForm(SignInForm):
    password = Password("Password", help_text=f"At least {operators.MIN_PASSWORD} characters.")


@public
def sign_in(request: Request) -> HttpResponse:
    form = SignInForm(request.POST)
    if form.is_valid():
        with marking(form):
            operator = signin.authenticate(request, **form.cleaned_data)
            wanted = request.GET.get("next", "")
            is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
            return _enter(request, operator, wanted if is_ours else "/")
    context = {"form": form, "unclaimed": not Operator.objects.exists()}
    return render(request, "accounts/sign_in.html", context)


@action
def sign_out(request: Request) -> HttpResponse:
    signin.end(request)
    return go(request, reverse("sign-in"))


@public
def welcome(request: Request, token: str) -> HttpResponse:
    operators.check_welcome(token)
    form = WelcomeForm(request.POST)
    if form.is_valid():
        try:
            audit.acting("the welcome link", "panel", request.META.get("REMOTE_ADDR"))
            operator = operators.create_first(token, **form.cleaned_data)
        except Invalid as problem:
            mark(problem, form)
        else:
            return _enter(request, operator, reverse("agent-new"))
    return render(request, "accounts/welcome.html", {"form": form})


def _enter(request: Request, operator: Operator, url: str) -> HttpResponse:
    response = go(request, url)
    signin.begin(request, response, operator)
    return response
