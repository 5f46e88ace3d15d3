"""Which settings decide where Hermit connects, and so where a stored secret goes.

The SDK's types say so. A plugin that uses plain fields is recognised by their names.
"""

import re
from collections.abc import Iterator
from typing import Any

from channel_plugins.shapes import Shape, words

KEYS = frozenset({"api_base", "base_url", "url", "http_url", "proxy"})
"""Addresses in any config, whatever it declares."""

_FORMATS = {"uri", "multi-host-uri", "hostname", "ipv4", "ipv6", "ipvanyaddress"}
_URL = re.compile(r"[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
_PLACE = re.compile(
    r"(^| )(\w*(host|hostname|server|url|endpoint)|uri|addr|address|domain|fqdn|ip|dsn|proxy|proxie"
    r"|broker|relay|gateway|instance|site|origin|node|api base|(host|server|domain) name"
    r"|connection string|socket( path)?)e?s?$"
)
_NOT_CALLED = {
    "email", "from", "sender", "reply", "avatar", "icon", "logo", "redirect", "callback",
    "allowed", "blocked", "ghost", "observer",
}  # fmt: skip
_PORT = re.compile(r"(^| )(imap|smtp|pop|irc|http|server)?s?ports?$")
_SECURITY = re.compile(
    r"(^| )((use|start|no)?(tls|ssl)|https|(in)?secure|plaintext|scheme|protocol|security"
    r"|encryption|ca|cafile|certs?|certificates?|fingerprint|check hostname)( |$)|^verify$"
)
_CREDENTIAL = {"key", "password", "passphrase", "secret", "token"}


def is_address(name: str, shape: Shape, value: Any = None) -> bool:
    marks = [node["x-address"] for node in shape.nodes if "x-address" in node]
    if name in KEYS or marks:
        return name in KEYS or any(marks)
    if any(node.get("format") in _FORMATS for node in shape.nodes):
        return True
    named = words(name)
    spaced = " ".join(named)
    if _PORT.search(spaced) or (_SECURITY.search(spaced) and named[-1] not in _CREDENTIAL):
        return True
    # A switch or a fixed choice leads only to places that the plugin's author picked.
    is_choice = shape.types == {"boolean"} or any("enum" in node for node in shape.nodes)
    if is_choice or _NOT_CALLED.intersection(named):
        return False
    samples = [each for n in shape.nodes for each in (n.get("default"), *n.get("examples", ()))]
    samples = samples if shape.types else [value]
    return bool(_PLACE.search(spaced)) or any(_URL.fullmatch(str(each)) for each in samples)


def found(name: str, shape: Shape, value: Any) -> Iterator[tuple[str, Any]]:
    """The addresses in this value, or the value itself if it is one, with their paths."""
    if value is None:
        return
    if is_address(name, shape, value):
        yield "", value
        return
    for number, (key, inner, member) in enumerate(shape.inside(name, value)):
        step = number if isinstance(value, list | tuple) else key
        for path, address in found(key, inner, member):
            yield f".{step}{path}", address
