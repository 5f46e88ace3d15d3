"""A secret that a plugin repeats is scrubbed, whichever way it comes back."""

import logging

import pytest
from pydantic import field_validator

from channel_plugins import configs
from hermit import logs
from hermit.errors import Invalid
from hermit.sdk import ChannelConfig, Secret

TOKEN = "first-bot:secret"


def test_in_a_validators_refusal():
    class Config(ChannelConfig):
        token: Secret

        @field_validator("token")
        @classmethod
        def refuse(cls, token):
            raise ValueError(f"{token} is not an app's token.")

    with pytest.raises(Invalid, match=r"token: \[secret\] is not an app's token"):
        configs.parse(Config, {"token": TOKEN})


@pytest.mark.parametrize("style", ["", "json"])
def test_in_a_log_records_extra_fields(style):
    record = logging.makeLogRecord({"msg": "Called", "levelname": "INFO", "url": f"/{TOKEN}/send"})
    with logs.protect([TOKEN]):
        assert "/[secret]/send" in logs.Formatter(style).format(record)


async def test_in_a_delivery_report(hermit, chat, channel):
    await chat.say("Hello")
    await hermit.finished()
    await chat.contexts[0].report(dict(chat.calls)["send"].key, f"Bad {TOKEN}", failed=True)
    [turn] = await hermit.turns()
    assert turn["reason"].endswith("Bad [secret]") and TOKEN not in str(turn)
