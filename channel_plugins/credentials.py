"""Which of a config's values are really secret, and the secrets that an address can carry."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

from channel_plugins import addresses, path_secrets
from channel_plugins.shapes import Shape, words
from hermit.sdk import unpasted

MASK = "••••••••"

_SECRET_NAME = re.compile(
    r"(token|secret|password|passwd|passphrase|passcode|credential|cookie|signature|apikey)s?\b"
    r"|\b(key|pass|pwd|pw|pin|psk|auth|authorization|bearer|jwt|code|sig|seed|session)s?\b"
)
_PUBLIC_NAME = re.compile(
    r"\b(id|name|username|user|nick|model|region|version|language|country|channel|room|path|file"
    r"|header|type|mode|method)s?$|^(language|country) code$"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[!-~]{8,}|[\w+=-]{20,}", re.ASCII)
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|bot|token)\s+")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^:/?#]*:(?P<password>[^/?#]+)@)?\S*", re.IGNORECASE)
_PARAMETER = re.compile(r"(?<=[?&])(?:(?P<name>[^=&]*)=)?(?P<value>[^&]*)")
_PUBLIC_PARAMETERS = {"api-version", "version"}


def found(name: str, shape: Shape, value: Any) -> Iterator[str]:
    """What the model declares as secret; where it declares nothing, what looks like one."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        text = unpasted(str(value))
        if _URL.fullmatch(text):
            yield from _in_address(text)
        if shape.secret or (not shape.types and _seems_secret(name, shape, text)):
            yield from (text, _SCHEME.sub("", text))
    for key, inner, member in shape.inside(name, value):
        # In `tokens: {"work": …}`, only the outer name says what they are.
        under_secret_name = not inner.types and _SECRET_NAME.search(" ".join(words(name)))
        yield from found(f"{name}_{key}" if under_secret_name else key, inner, member)


def masked_address(value: Any) -> Any:
    """A URL without its password, its path's secrets and its query's values. Other text stays."""
    if isinstance(value, list):
        return [masked_address(item) for item in value]
    if isinstance(value, dict):
        return {key: masked_address(item) for key, item in value.items()}
    if not (isinstance(value, str) and (url := _URL.fullmatch(value))):
        return value
    spans = [url.span("password")] if url["password"] else []
    spans += [each.span for each in path_secrets.found(value)]
    spans += [each.span("value") for each in _parameters(value)]
    for start, end in reversed(spans):
        value = value[:start] + MASK + value[end:]
    return value


def _seems_secret(name: str, shape: Shape, text: str) -> bool:
    spaced = " ".join(words(name))
    if _PUBLIC_NAME.search(spaced):
        return False
    if _SECRET_NAME.search(spaced):
        return True
    is_place = _URL.fullmatch(text) or addresses.is_address(name, shape)
    return bool(_RANDOM.fullmatch(text)) and not is_place


def _in_address(url: str) -> Iterator[str]:
    if (parts := _URL.fullmatch(url)) and (password := parts["password"]):
        yield from (password, unquote(password))
    for secret in path_secrets.found(url):
        yield from (secret.telltale, unquote(secret.telltale))
    for parameter in _parameters(url):
        name, value = parameter["name"] or "", parameter["value"]
        if _SECRET_NAME.search(" ".join(words(name))) or _RANDOM.fullmatch(value):
            yield from (value, unquote(value), unquote_plus(value))
        else:  # It may be as plain as `mode=stream`, so the value alone stays a word.
            yield parameter[0] if name else f"?{value}"


def _parameters(url: str) -> list[re.Match[str]]:
    query = _PARAMETER.finditer(url, url.index("?")) if "?" in url else ()
    return [each for each in query if each["value"] and each["name"] not in _PUBLIC_PARAMETERS]
