"""Checks what a setup step returned, and turns it into plain data and back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import orjson
from pydantic import Field, SecretStr, TypeAdapter, ValidationError

from hermit.logs import describe
from hermit.sdk import AwaitingExternal, AwaitingUserInput, SetupError, SetupState

MAX_STATE_BYTES = 256 << 10
MAX_QR_BYTES = 2000

# Apps have schemes of their own, so only those that run or read something locally are refused.
_LINK = re.compile(r"(?!(javascript|vbscript|data|blob|file):)[a-z][a-z0-9+.-]*:\S+", re.IGNORECASE)


class BadState(Exception):
    """The plugin broke the setup contract."""


@cache
def _adapter() -> TypeAdapter[SetupState]:
    return TypeAdapter(Annotated[SetupState, Field(discriminator="kind")])


def to_data(state: SetupState) -> Any:
    return orjson.loads(orjson.dumps(state, default=_plain))


def from_data(data: Any) -> SetupState:
    return _adapter().validate_python(data)


def checked(returned: object) -> SetupState:
    """A copy that is safe to store and show. Raises `BadState`."""
    if not isinstance(returned, SetupState):
        raise BadState(f"it returned {type(returned).__name__}, which is not a setup state")
    try:
        data = to_data(returned)
        state = from_data(data)
    except TypeError as error:
        raise BadState(f"its state cannot be stored: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadState(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if len(orjson.dumps(data)) > MAX_STATE_BYTES:
        raise BadState(f"its state is over {MAX_STATE_BYTES >> 10} KiB")
    if isinstance(state, SetupError):
        return SetupError(describe(state.message))
    if isinstance(state, AwaitingUserInput):
        if len({field.key for field in state.fields}) < len(state.fields):
            raise BadState("two of its fields have the same key")
        return replace(state, fields=[replace(f, error=describe(f.error)) for f in state.fields])
    if isinstance(state, AwaitingExternal):
        if state.redirect_url and not _LINK.fullmatch(state.redirect_url):
            raise BadState("its redirect_url is not a link")
        if len((state.qr_text or "").encode()) > MAX_QR_BYTES:
            raise BadState(f"its qr_text is over {MAX_QR_BYTES} bytes")
        if state.poll_interval_ms < 0:
            raise BadState("its poll_interval_ms is negative")
    return state


def _plain(value: Any) -> Any:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError
