"""What is known about servers and their channels. Events fill it; the rest is asked for."""

from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from channel_plugins.discord.api import Api, Json
from channel_plugins.discord.inbound import THREADS, Place
from hermit.sdk import ApiError, Group


class _Channel(NamedTuple):
    name: str
    parent: str | None
    """Of a thread."""
    server: str | None


class _Server(NamedTuple):
    name: str
    roles: dict[str, str]
    bot_role: str | None


class Directory:
    def __init__(self, api: Api, bot_id: str) -> None:
        self._api = api
        self._bot_id = bot_id
        self._channels = LRUCache[str, _Channel](50_000)
        self._servers = LRUCache[str, _Server](2500)

    def learn(self, kind: str, data: Json) -> None:
        """Takes any gateway event."""
        if kind in ("GUILD_CREATE", "GUILD_UPDATE") and not data.get("unavailable"):
            self._servers[data["id"]] = self._server_from(data)
            for channel in channels_in(data):
                self._channels[channel["id"]] = _channel_from({**channel, "guild_id": data["id"]})
        elif kind in ("CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE"):
            self._channels[data["id"]] = _channel_from(data)
        elif kind.startswith("GUILD_ROLE_"):
            self._servers.pop(data["guild_id"], None)

    async def place(self, server_id: str, channel_id: str) -> Place:
        channel = await self._channel(channel_id)
        parent = await self._channel(channel.parent) if channel.parent else channel
        if (server := self._servers.get(server_id)) is None:
            found = await self._fetch("/guilds/{}", server_id)
            server = self._servers[server_id] = self._server_from(found)
        name = " in ".join(filter(None, [parent.name and f"#{parent.name}", server.name]))
        group = Group(channel.parent or channel_id, name)
        name_of = partial(self._name_in, server_id)
        return Place(group, channel.parent is not None, server.roles, server.bot_role, name_of)

    def _name_in(self, server_id: str, channel_id: str) -> str:
        """Anyone can type an id, so another server's channels are not named."""
        channel = self._channels.get(channel_id)
        return channel.name if channel and channel.server == server_id else ""

    async def _channel(self, channel_id: str) -> _Channel:
        if (channel := self._channels.get(channel_id)) is None:
            found = await self._fetch("/channels/{}", channel_id)
            channel = self._channels[channel_id] = _channel_from(found)
        return channel

    async def _fetch(self, route: str, id: str) -> Json:
        """A slash command can come from a place that the bot may not look at."""
        try:
            found: Json = await self._api.call("GET", route, id, timeout=10)
        except ApiError:
            return {}
        return found

    def _server_from(self, data: Json) -> _Server:
        roles = data.get("roles") or ()
        own = (r["id"] for r in roles if (r.get("tags") or {}).get("bot_id") == self._bot_id)
        names = {role["id"]: role.get("name", "") for role in roles}
        return _Server(str(data.get("name") or ""), names, next(own, None))


def channels_in(server: Json) -> list[Json]:
    return [*server.get("channels", ()), *server.get("threads", ())]


def _channel_from(data: Json) -> _Channel:
    parent = data.get("parent_id") if data.get("type") in THREADS else None
    return _Channel(
        str(data.get("name") or ""), str(parent) if parent else None, data.get("guild_id")
    )
