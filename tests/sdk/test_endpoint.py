import pytest
from pydantic import ValidationError

from hermit.sdk import Config, Endpoint


class Irc(Endpoint):
    ports = {"ircs": 6697, "irc": 6667}


class Settings(Config):
    server: Irc = "ircs://irc.example"
    relay: Endpoint | None = None


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        ({}, ("ircs", "irc.example", 6697)),
        ({"server": ' "IRC://Chat.Example/"\n'}, ("irc", "chat.example", 6667)),
        ({"server": "ircs://[::1]:7000"}, ("ircs", "::1", 7000)),
    ],
)
def test_it_gives_its_scheme_host_and_port(given, parts):
    settings = Settings(**given)
    for each in (
        settings,
        Settings(**settings.model_dump(mode="json")),
        settings.model_copy(deep=True),
    ):
        assert (each.server.scheme, each.server.host, each.server.port) == parts


def test_without_ports_any_scheme_is_taken():
    relay = Settings(relay="amqps://queue.example:5671/main").relay
    assert (relay.scheme, relay.port, relay.path) == ("amqps", 5671, "/main")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"server": "irc.example:6697"}, "starts with ircs:// or irc://"),
        ({"server": "https://irc.example"}, "starts with ircs:// or irc://"),
        ({"server": "ircs://irc.example\r\nQUIT"}, "full address"),
        ({"server": "ircs://"}, "full address"),
        ({"server": "ircs://:word@irc.example"}, "user name or password"),
        ({"server": "ircs://irc.example:70000"}, "1 to 65535"),
        ({"server": "ircs://irc.example:0"}, "1 to 65535"),
        ({"relay": "amqps://queue.example"}, "must have a port"),
    ],
)
def test_a_mistake_is_named(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**given)
