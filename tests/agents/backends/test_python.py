import pytest

from agents import backends
from agents.backends import python
from tests.agents.backends.examples import examples

SIMPLE, WITH_SETTINGS = examples("python.md")


async def test_a_file_is_an_agent_and_saving_takes_its_changes(hermit, bot, folder):
    (folder / "counter.py").write_text(SIMPLE)
    await bot.start("counter")
    assert (await bot.ask("One two"))["reply"] == "That was **2** words."
    (folder / "counter.py").write_text(SIMPLE.replace("was", "got"))
    await hermit.ok("PATCH", "/api/agents/bot", {})
    assert (await bot.ask("One"))["reply"] == "That got **1** words."


async def test_a_package_is_an_agent_with_a_form(hermit, bot, tmp_path, monkeypatch):
    (tmp_path / "greeter_package.py").write_text(WITH_SETTINGS)
    (info := tmp_path / "greeter-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: greeter\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hermit.agents]\ngreeter = greeter_package:backend\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(python, "_packaged", python._packaged.__wrapped__)
    listed = {row["key"]: row for row in await hermit.ok("GET", "/api/backends")}
    assert "greeting" in listed["greeter"]["configSchema"]["properties"]
    await bot.start("greeter", {"greeting": "Ahoy"})
    assert (await bot.ask())["reply"] == "Ahoy, Ann!"


@pytest.mark.parametrize(
    ("name", "code", "error"),
    [
        ("bad", "\nimport not_installed", "No module named 'not_installed' (line 2)"),
        ("bad", "def (", "SyntaxError"),
        ("bad", "raise SystemExit(3)", "SystemExit: 3"),
        ("bad", "def run(request): return 'Hi'", "async def run(request)"),
        ("bad", "async def run(): yield", "too many positional arguments"),
        ("two words", SIMPLE, "only letters"),
        ("echo", SIMPLE, "taken by a built-in"),
    ],
)
async def test_a_broken_one_is_shown_and_harms_nothing(hermit, bot, folder, name, code, error):
    (folder / f"{name}.py").write_text(code)
    (folder / "good.py").write_text(SIMPLE)
    [failure] = backends.failures()
    assert failure.source == f"agents/{name}.py" and error in failure.error
    listed = await hermit.ok("GET", "/api/backends")
    assert [row["error"] for row in listed if row["error"]] == [failure.error]
    await bot.start("good")
    assert (await bot.ask())["status"] == "answered"


async def test_an_agent_whose_file_broke_fails_its_turns_with_the_error(hermit, bot, folder):
    (folder / "mine.py").write_text(SIMPLE)
    await bot.start("mine")
    (folder / "mine.py").write_text("1 / 0")
    await hermit.restart()
    assert "agents/mine.py is broken: ZeroDivisionError" in (await bot.ask())["reason"]


@pytest.mark.parametrize(
    "error",
    ["SystemExit", "asyncio.CancelledError", "concurrent.futures.CancelledError", "ValueError"],
)
async def test_whatever_it_raises_only_fails_the_turn(bot, folder, error):
    code = (
        f"import asyncio, concurrent\nasync def run(request):\n    yield 'Hi'\n    raise {error}\n"
    )
    (folder / "mine.py").write_text(code)
    await bot.start("mine")
    turn = await bot.ask()
    assert turn["status"] == "failed" and error.split(".")[-1] in turn["reason"]


@pytest.mark.parametrize("key", ["outside", "../outside", "outside:run", "_helper"])
async def test_a_typed_name_is_never_imported(hermit, folder, monkeypatch, key):
    code = f"open({str(folder / 'ran')!r}, 'w').close()\n{SIMPLE}"
    (folder.parent / "outside.py").write_text(code)
    (folder / "_helper.py").write_text(code)
    monkeypatch.syspath_prepend(folder.parent)
    answer = await hermit.call("POST", "/api/agents", {"agentId": "a", "backend": key})
    assert answer.status == 400 and not (folder / "ran").exists()
