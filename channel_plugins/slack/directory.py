"""Events carry only ids. This asks who and what they are, and keeps the answers."""

from cachetools import LRUCache

from channel_plugins.slack.api import Api
from hermit.sdk import Account, Names, Sender

PEOPLE_KEPT = 10_000


class Directory:
    def __init__(self, api: Api, bot: Account) -> None:
        self.names = Names(self._fetch)
        self.bot_id = bot.id
        self._bot_name = bot.name
        self._api = api
        self._people = LRUCache[str, Sender](PEOPLE_KEPT)

    def name_of(self, id: str) -> str:
        """Empty while it is unknown."""
        return self._bot_name if id == self.bot_id else self.names.of(id)

    def person(self, id: str) -> Sender:
        return self._people.get(id) or Sender(id, self.name_of(id))

    async def _fetch(self, id: str) -> str:
        if id.startswith(("C", "G")):
            return str((await self._api.call("conversations.info", channel=id))["channel"]["name"])
        user = (await self._api.call("users.info", user=id, include_locale="true"))["user"]
        profile = user.get("profile") or {}
        name = str(profile.get("display_name") or user.get("real_name") or user["name"])
        self._people[id] = Sender(
            id,
            name,
            username=user.get("name") or "",
            language=user.get("locale") or "",
            email=profile.get("email") or "",
            phone=profile.get("phone") or "",
        )
        return name
