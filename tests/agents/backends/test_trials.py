import asyncio
import subprocess
import sys

import pytest

from agents.models import Agent
from channel_plugins.configs import MASK
from hermit.actions import trials
from hermit.errors import Forbidden
from tests.fakes.model import FakeModel

LIST_BACKENDS = """
import sys, django
django.setup()
from agents import backends
from channel_plugins import configs
for backend in backends.available():
    configs.fields(backend.config_model)
print(*sys.modules)
"""


def test_listing_backends_and_their_forms_imports_no_sdk(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    loaded = set(subprocess.check_output([sys.executable, "-c", LIST_BACKENDS], text=True).split())
    assert "agents.backends.assistant" in loaded
    assert not loaded & {"a2a", "ag_ui", "pydantic_ai", "openai", "httpx", "httpx2", "mcp"}


async def test_an_unsaved_agent_answers(hermit, model):
    trial = await hermit.ok("POST", "/api/backends/openai/test", {"config": model.config})
    assert trial["ok"] and trial["text"] == f"You said: {trials.QUESTION}"
    assert await hermit.ok("GET", "/api/agents") == []


async def test_a_change_is_tried_once_with_the_stored_secret_and_not_saved(hermit, model):
    await hermit.add_agent(backend="openai", config=model.config)
    model.will_fail(503, "Loading")
    change = {"config": {"model": "large", "api_key": MASK}}
    trial = await hermit.ok("POST", "/api/agents/bot/test", change)
    assert (trial["ok"], trial["error"]) == (False, "The model server answered 503: Loading")
    assert [body["model"] for body in model.requests] == ["large"]
    assert (await hermit.ok("GET", "/api/agents/bot"))["config"]["model"] == "small"


async def test_a_trial_has_a_time_limit(hermit, model, monkeypatch):
    monkeypatch.setattr(trials, "TRIAL_SECONDS", 0.05)
    model.will(asyncio.Event())
    trial = await hermit.ok("POST", "/api/backends/openai/test", {"config": model.config})
    assert "did not finish" in trial["error"]


async def test_models_are_listed_from_a_half_filled_form(hermit, model):
    form = {"config": model.config | {"model": "", "base_url": model.url}}
    found = await hermit.ok("POST", "/api/backends/openai/discover", form)
    assert found["choices"] == {"model": ["large", "small"]}
    assert found["values"] == {"base_url": model.base_url}


async def test_a_wrong_key_is_blamed_and_not_shown(hermit, model):
    form = {"config": model.config | {"api_key": '"wrong-key-123"'}}
    error = (await hermit.call("POST", "/api/backends/openai/discover", form)).body["error"]
    assert error["field"] == "api_key" and "wrong-key" not in error["message"]


@pytest.mark.parametrize("action", ["test", "discover"])
@pytest.mark.parametrize("key", [{}, {"api_key": MASK}])
async def test_a_stored_secret_never_goes_to_a_new_address(hermit, model, action, key):
    await hermit.add_agent(backend="openai", config=model.config)
    path = f"/api/agents/bot/{action}"
    assert (await hermit.call("POST", path, {"config": key})).status == 200
    async with FakeModel() as other:
        answer = await hermit.call("POST", path, {"config": {"base_url": other.base_url, **key}})
    assert (answer.status, answer.body["error"]["field"]) == (400, "api_key")


async def test_only_an_admin_names_an_address(hermit, model):
    agent = Agent(id="a", backend="openai", config=model.config)
    found = await asyncio.to_thread(trials.discover, "openai", model.config, agent, False)
    assert found.choices
    with pytest.raises(Forbidden):
        await asyncio.to_thread(trials.discover, "openai", model.config, None, False)
