"""Whether a request's token is Microsoft's, and meant for this bot."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from hermit.sdk import ChannelError, Http, HttpError, RetryLater

from .api import Json
from .config import Settings

ISSUER = "https://api.botframework.com"
CHANNEL = "msteams"
LEEWAY_SECONDS = 300
KEYS_SECONDS = 86_400
REFETCH_SECONDS = 60
"""Anyone can name an unknown key, so that must not fetch the keys each time."""
RETRY_SECONDS = 2
FETCH_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Proof:
    service: str
    """The only `serviceUrl` that the token is good for."""
    ends: float


class Tokens:
    def __init__(self, config: Settings, http: Http) -> None:
        self._config, self._http = config, http
        self._keys: dict[str, Json] = {}
        self._fresh_until = self._quiet_until = 0.0
        self._failure = ""
        self._fetching = asyncio.Lock()
        # Microsoft uses one token for many requests.
        self._proven = LRUCache[str, Proof](256)

    async def check(self, header: str) -> Proof:
        proof = self._proven.get(header)
        if proof is None or time.time() > min(proof.ends, self._fresh_until):
            proof = self._proven[header] = await self._prove(header)
        return proof

    async def _prove(self, header: str) -> Proof:
        import jwt

        scheme, _, token = header.partition(" ")
        try:
            if scheme.lower() != "bearer" or not token.isascii():
                raise jwt.InvalidTokenError("There is no bearer token")
            key = await self._key(str(jwt.get_unverified_header(token).get("kid")))
            if key is None or CHANNEL not in key.get("endorsements", ()):
                raise jwt.InvalidTokenError("Its key is not one that signs for Teams")
            claims = jwt.decode(
                token,
                jwt.PyJWK(key, "RS256"),
                algorithms=["RS256"],
                audience=self._config.app_id,
                issuer=[ISSUER],
                leeway=LEEWAY_SECONDS,
                options={"require": ["exp", "serviceurl"]},
            )
        except (jwt.PyJWTError, RecursionError) as error:
            raise HttpError(401, f"The token is refused: {error}.") from None
        return Proof(str(claims["serviceurl"]).rstrip("/"), float(claims["exp"]) + LEEWAY_SECONDS)

    async def _key(self, id: str) -> Json | None:
        if id not in self._keys or time.time() > self._fresh_until:
            async with self._fetching:
                if time.time() > self._quiet_until:
                    await self._refresh()
            if id not in self._keys and self._failure:
                raise RetryLater(f"Microsoft's signing keys could not be read: {self._failure}")
        return self._keys.get(id)

    async def _refresh(self) -> None:
        """While Microsoft cannot be reached, the keys that are known still count."""
        try:
            self._keys, self._failure = await self.fetch_keys(), ""
        except ChannelError as error:
            self._failure = str(error)
            self._quiet_until = time.time() + (REFETCH_SECONDS if self._keys else RETRY_SECONDS)
        else:
            self._proven.clear()
            self._fresh_until = time.time() + KEYS_SECONDS
            self._quiet_until = time.time() + REFETCH_SECONDS

    async def fetch_keys(self) -> dict[str, Json]:
        response = await self._http.request("GET", self._config.keys_url, timeout=FETCH_SECONDS)
        response.raise_if_temporary()
        listed: Any = response.json()
        try:
            return {key["kid"]: key for key in listed["keys"]}
        except (LookupError, TypeError):
            raise response.unreadable("with no keys") from None
