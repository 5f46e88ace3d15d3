"""Keeps the secrets that were typed into a setup out of logs, while its plugin can use them."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any

from channel_plugins import configs
from hermit import logs
from hermit.scrubber import Protection
from hermit.sdk import SetupField, unpasted

Secrets = dict[str, list[str]]
"""By the field that they came in, so that a corrected value replaces a mistyped one."""

_between_steps: dict[str, tuple[Protection, asyncio.TimerHandle]] = {}


def typed(model: configs.Model, given: Mapping[str, Any], asked: Iterable[SetupField]) -> Secrets:
    found = {key: configs.secrets_in(model, {key: value}) for key, value in given.items()}
    for field in asked:
        if field.type == "password" and given.get(field.key):
            found[field.key].add(unpasted(str(given[field.key])))
    return {key: sorted(secrets) for key, secrets in found.items() if secrets}


def protect(secrets: Secrets) -> Protection:
    return logs.protect(secret for each in secrets.values() for secret in each)


def keep(session_id: str, secrets: Secrets, until: float) -> None:
    """While a setup waits for its provider, the plugin's background tasks may log."""
    protection = protect(secrets)
    forget(session_id)
    timer = asyncio.get_running_loop().call_later(until - time.time(), forget, session_id)
    _between_steps[session_id] = protection, timer


def forget(session_id: str) -> None:
    if held := _between_steps.pop(session_id, None):
        held[0].release()
        held[1].cancel()
