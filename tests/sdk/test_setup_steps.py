from dataclasses import replace

import pytest
from aiohttp import web
from pydantic import Field

from hermit.sdk import (
    AwaitingUserInput,
    Config,
    Refused,
    Secret,
    SetupError,
    SetupField,
    SetupSteps,
    entered,
)
from hermit.sdk.testing import FakeServer, SetupHarness
from tests.sdk.examples import extract


class Settings(Config):
    token: Secret = Field(title="Token", description="From the console.", examples=["acme-…"])
    room: str = Field("", title="Room")
    threads: bool = True


class Recorder(SetupSteps):
    """Shows what it was given so far as its instructions."""

    async def on_submit(self, input, session, ctx):
        session.setdefault("words", []).append(input["word"])
        if input["word"] == "wrong":
            raise Refused("Not that.")
        return await self.on_poll(session, ctx)

    async def on_poll(self, session, ctx):
        return AwaitingUserInput(fields=[], instructions=" ".join(session["words"]))


@pytest.fixture
async def setup(chat):
    async with SetupHarness(replace(chat.manifest, setup=Recorder())) as harness:
        assert (await harness.begin(word="one")).instructions == "one"
        yield harness


async def test_every_step_sees_what_earlier_ones_kept(setup):
    await setup.submit(word="two")
    assert (await setup.poll()).instructions == "one two"
    assert (await setup.callback(code="granted")).instructions == "one two"


async def test_the_session_outlasts_an_error(setup):
    assert await setup.submit(word="wrong") == SetupError("Not that.")
    assert (await setup.poll()).instructions == "one wrong"


async def test_a_step_that_changes_nothing_writes_nothing(setup, monkeypatch):
    written = []

    async def record(key, value):
        written.append(value)

    monkeypatch.setattr(setup.store, "set", record)
    await setup.poll()
    await setup.submit(word="two")
    assert written == [{"words": ["one", "two"]}]


def test_a_field_takes_the_models_words_and_any_changes():
    assert SetupField.of(Settings, "token", required=False) == SetupField(
        key="token",
        label="Token",
        type="password",
        placeholder="acme-…",
        help="From the console.",
        required=False,
    )


@pytest.mark.parametrize(
    ("errors", "shown"),
    [({"room": "No."}, ["", "No."]), ({"proxy": "No."}, ["No.", ""]), ({}, ["", ""])],
)
def test_errors_replace_earlier_ones_and_none_is_lost(errors, shown):
    fields = [SetupField.of(Settings, key, error="Earlier.") for key in ("token", "room")]
    form = AwaitingUserInput(fields=fields, instructions="Paste it.").with_errors(errors)
    assert [field.error for field in form.fields] == shown and form.instructions == "Paste it."


def test_only_the_models_filled_fields_count_as_entered():
    typed = {"token": ' "abc"\n', "room": " ", "threads": False, "way": "oauth"}
    assert entered(Settings, typed) == {"token": "abc", "threads": False}


class Acme(FakeServer):
    rooms = ()

    async def handle(self, request):
        if request.headers["Authorization"] != "Bearer acme-bot:new":
            return web.Response(status=401)
        return web.json_response(self.rooms)


async def test_the_guides_form_leads_past_its_mistakes(chat, tmp_path):
    exec((extract("setup.md", tmp_path) / "token_form.py").read_text(), example := {})
    manifest = replace(chat.manifest, setup=example["TokenForm"]())
    async with Acme() as acme, SetupHarness(manifest) as setup:
        example["API"] = acme.url
        [field] = (await setup.begin()).fields
        assert (field.label, field.type, field.error) == ("Bot token", "password", "")
        assert "no spaces" in (await setup.submit(token="a b")).message
        assert setup.culprit == "token"
        assert "does not accept" in (await setup.submit(token="wrong")).fields[0].error
        assert "Invite" in (await setup.submit(token=' "Bearer acme-bot:new"\n')).instructions
        acme.rooms = ["general"]
        assert (await setup.poll()).config == {"token": "acme-bot:new"}
