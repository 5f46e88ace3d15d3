"""Finds and reads an agent's card."""

import math
from collections.abc import Mapping
from typing import Any

from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from cachetools import TTLCache
from google.protobuf.json_format import ParseError
from yarl import URL

from agents.backends import wire
from agents.backends.a2a import A2AConfig
from hermit.sdk import Discovery, Http, Refused, RetryLater, Unreadable

BINDINGS = ["JSONRPC", "HTTP+JSON"]
FRESH_SECONDS = 300
_WELL_KNOWN = (".well-known/agent-card.json", ".well-known/agent.json")
_cards = TTLCache[A2AConfig, AgentCard](math.inf, FRESH_SECONDS)


async def recent(config: A2AConfig, http: Http) -> AgentCard:
    if (card := _cards.get(config)) is None:
        headers = wire.authorization(config.api_key, config.api_key_header)
        card = _cards[config] = await _fetch(URL(config.url), headers, http)
    return card


def forget(config: A2AConfig) -> None:
    _cards.pop(config, None)


async def discover(values: Mapping[str, Any], http: Http) -> Discovery:
    if not values["url"]:
        raise Refused("This is required.", field="url")
    headers = wire.authorization(values["api_key"], values["api_key_header"])
    card = await _fetch(URL(values["url"]), headers, http)
    modes = [*card.default_input_modes, *(m for skill in card.skills for m in skill.input_modes)]
    types = dict.fromkeys(mode.partition(";")[0] for mode in modes if "/" in mode)
    found = {"file_types": ", ".join(types) or "text/plain"}  # documents then go as text
    for scheme in card.security_schemes.values():
        if scheme.api_key_security_scheme.location == "header":
            found["api_key_header"] = scheme.api_key_security_scheme.name
    return Discovery(name=card.name, values=found)


async def _fetch(url: URL, headers: Mapping[str, str], http: Http) -> AgentCard:
    places = [url]
    if not url.path.endswith(".json"):
        places = [base / name for base in (url, url.origin()) for name in _WELL_KNOWN]
    for place in dict.fromkeys(places):
        response = await http.request("GET", str(place), headers=headers)
        if response.status == 200:
            return _read(response.body, url)
        if response.status not in (404, 405):
            failed = wire.refusal(response.status, response.headers, response.body)
            if failed.retryable:
                kind = RetryLater if failed.unavailable else Unreadable
                raise kind(failed.details, retry_after=failed.retry_after)
            raise Refused(failed.details, field="api_key" if response.status > 400 else "url")
    raise Refused(f"There is no agent card at /{_WELL_KNOWN[0]}.", field="url")


def _read(body: bytes, url: URL) -> AgentCard:
    try:
        card = parse_agent_card(wire.parse(body))
    except (ParseError, Refused) as error:
        raise Refused(f"The agent card is malformed: {wire.quote(error)}", field="url") from None
    usable = [i for i in card.supported_interfaces if i.protocol_binding in BINDINGS]
    if not usable:
        raise Refused("The agent's card offers neither JSON-RPC nor HTTP+JSON.", field="url")
    for interface in usable:
        # A card must not steer the key to another host, and often names one such as 0.0.0.0.
        named = URL(interface.url)
        interface.url = str(url.with_path(named.path).with_query(named.query))
    return card
