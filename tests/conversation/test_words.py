from hermit.sdk import Failed
from tests.conversation.platforms import on

SORRY = "Entschuldigung, darauf konnte ich nicht antworten. Bitte versuchen Sie es erneut."


@on()
async def test_a_notice_is_in_german(platform, hermit, agent, ask):
    """By the sender's language where the platform gives it, and otherwise the agent's."""
    if "language" in platform.facts:
        platform.language = "de-DE"
    else:
        await hermit.ok("PATCH", "/api/agents/bot", {"language": "de"})
    agent.will(Failed("It broke."))
    await ask("Hallo")
    assert platform.shown() == [SORRY]


@on()
async def test_start_and_help_greet_with_commands_that_work(platform, agent, ask):
    await ask(f"{platform.prefix}start")
    await ask(f"{platform.prefix}help")
    await ask(f"{platform.prefix}new")
    started, helped, afresh = platform.shown()
    assert started == helped and started.startswith("Hello!") and f"{platform.prefix}new" in started
    assert afresh == "Started a new conversation." and not agent.requests
