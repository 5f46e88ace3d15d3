"""This device, and its Olm sessions with others, which carry room keys.

Each step reads its session from the channel's state, and writes it back before anything that
depends on it leaves.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any
from uuid import uuid4

from vodozemac import Account, AnyOlmMessage, Curve25519PublicKey, Session

from hermit.sdk import NeedsSetup, Refused, RetryLater, State, ignoring, read_json

from ..api import TOKEN_IN_USE, Api, Json
from .directory import ONE_TIME, Directory, Peer
from .encoding import MALFORMED, MEGOLM, OLM, PICKLE_KEY, canonical, decode, digest, encode, signed

SESSIONS_PER_PEER = 5
REMEMBERED_MESSAGES = 100
REPAIR_SECONDS = 3600
PEERS_PER_REQUEST = 100

Keep = Callable[[str, Json], Awaitable[None]]


class Device:
    def __init__(
        self, api: Api, state: State, directory: Directory, id: str, account: Account
    ) -> None:
        self._api, self._state, self._directory, self._account = api, state, directory, account
        self.user, self.id = api.user, id
        self.curve25519 = account.curve25519_key.to_base64()
        self.ed25519 = account.ed25519_key.to_base64()
        self.renewed: Counter[str] = Counter()
        """Counts the sessions that each peer has begun. A new one may mean that it lost a key."""
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, api: Api, state: State, directory: Directory) -> "Device":
        id = await api.device()
        pickle = await state.get(f"account:{id}")
        account = Account.from_pickle(pickle, PICKLE_KEY) if pickle else Account()
        device = cls(api, state, directory, id, account)
        published = (await api.own_keys())["device_keys"].get(id, {}).get("keys")
        if published and published != device.description["keys"]:
            raise NeedsSetup(TOKEN_IN_USE, field="access_token")
        if not published:
            await device._publish(one_time=account.max_number_of_one_time_keys, fallback=True)
        return device

    @property
    def description(self) -> Json:
        keys = {f"curve25519:{self.id}": self.curve25519, f"ed25519:{self.id}": self.ed25519}
        described = {"user_id": self.user, "device_id": self.id, "algorithms": [OLM, MEGOLM]}
        return self._signed(described | {"keys": keys})

    async def replenish(self, batch: Json) -> None:
        most = self._account.max_number_of_one_time_keys
        missing = most - batch.get("device_one_time_keys_count", {}).get(ONE_TIME, 0)
        fallback = ONE_TIME not in batch.get("device_unused_fallback_key_types", [ONE_TIME])
        if missing > most // 2 or fallback:
            await self._publish(one_time=missing, fallback=fallback)

    async def _publish(self, *, one_time: int, fallback: bool) -> None:
        account: Any = self._account  # vodozemac's stubs leave out fallback keys.
        account.generate_one_time_keys(max(0, one_time - len(account.one_time_keys)))
        if fallback and not account.fallback_key:
            account.generate_fallback_key()
        await self._save_account()
        keys = {
            "device_keys": self.description,
            "one_time_keys": self._offers(account.one_time_keys),
            "fallback_keys": self._offers(account.fallback_key, fallback=True),
        }
        # After a restore from a backup these ids are taken, and the next ones are tried.
        with ignoring(400):
            await self._api.post("keys", "upload", json=keys)
        account.mark_keys_as_published()
        await self._save_account()

    def _offers(self, keys: dict[str, Curve25519PublicKey], **marks: bool) -> Json:
        return {
            f"{ONE_TIME}:{id}": self._signed({"key": key.to_base64(), **marks})
            for id, key in keys.items()
        }

    async def receive(self, events: list[Json], keep: Keep) -> None:
        """Passes each room key to `keep`, with its sender."""
        for event in events:
            try:
                sender, key = event["sender"], event["content"]["sender_key"]
                Curve25519PublicKey.from_base64(key)
                part = event["content"]["ciphertext"][self.curve25519]
                message = AnyOlmMessage.from_parts(part["type"], decode(part["body"]))
            except (*MALFORMED, OverflowError):
                continue
            async with self._lock:
                readable = await self._receive(sender, key, message, digest(part["body"]), keep)
            if not readable:
                with suppress(Refused, RetryLater):
                    await self._repair(sender, key)

    async def _receive(
        self, sender: str, key: str, message: AnyOlmMessage, mark: str, keep: Keep
    ) -> bool:
        record = await self._load(key)
        if mark in record["seen"]:
            return True
        opened = self._decrypt(key, record["sessions"], message)
        if not opened:
            return False
        session, plaintext, others = opened
        # A message can be decrypted only once. So its key is stored before the ratchet moves,
        # and after a crash between the two, the sync brings it again.
        if room_key := self._room_key(sender, plaintext):
            await keep(sender, room_key)
        seen = [mark, *record["seen"]][:REMEMBERED_MESSAGES]
        await self._save(key, record | {"seen": seen}, session, others)
        if len(others) == len(record["sessions"]):
            self.renewed[key] += 1
            await self._save_account()
        return True

    def _decrypt(
        self, key: str, pickles: list[str], message: AnyOlmMessage
    ) -> tuple[Session, bytes, list[str]] | None:
        for pickle in pickles:
            session = Session.from_pickle(pickle, PICKLE_KEY)
            with suppress(ValueError):
                return session, session.decrypt(message), [p for p in pickles if p != pickle]
        with suppress(ValueError):
            if first := message.to_pre_key():
                sender_key = Curve25519PublicKey.from_base64(key)
                return *self._account.create_inbound_session(sender_key, first), pickles
        return None

    def _room_key(self, sender: str, plaintext: bytes) -> Json | None:
        with suppress(*MALFORMED):
            payload = read_json(plaintext)
            parties = payload["sender"], payload["recipient"], payload["recipient_keys"]["ed25519"]
            if payload["type"] == "m.room_key" and parties == (sender, self.user, self.ed25519):
                return dict(payload["content"])
        return None

    async def _repair(self, user: str, key: str) -> None:
        """Begins a new session with a peer whose old one no longer works."""
        async with self._lock:
            record = await self._load(key)
            if time.time() < record["repaired"] + REPAIR_SECONDS:
                return
            await self._state.set(self._slot(key), record | {"repaired": time.time()})
        peers = [peer for peer in await self._directory.devices([user]) if peer.curve25519 == key]
        await self.send(peers, "m.dummy", {}, afresh=True)

    async def send(
        self, peers: Collection[Peer], kind: str, content: Json, *, afresh: bool = False
    ) -> list[Peer]:
        """Gives the peers that could be reached."""
        new = [p for p in peers if afresh or not (await self._load(p.curve25519))["sessions"]]
        one_time_keys = await self._directory.claim(new)
        sealed = []
        for peer in peers:
            async with self._lock:
                if message := await self._encrypt(peer, one_time_keys.get(peer), kind, content):
                    sealed.append((peer, message))
        for start in range(0, len(sealed), PEERS_PER_REQUEST):
            messages: Json = {}
            for peer, message in sealed[start : start + PEERS_PER_REQUEST]:
                messages.setdefault(peer.user, {})[peer.id] = message
            path = ("sendToDevice", "m.room.encrypted", uuid4().hex)
            await self._api.put(*path, json={"messages": messages})
        return [peer for peer, _ in sealed]

    async def _encrypt(
        self, peer: Peer, one_time_key: str | None, kind: str, content: Json
    ) -> Json | None:
        record = await self._load(peer.curve25519)
        others = record["sessions"]
        payload = {
            "type": kind,
            "content": content,
            "sender": self.user,
            "sender_device": self.id,
            "sender_device_keys": self.description,
            "keys": {"ed25519": self.ed25519},
            "recipient": peer.user,
            "recipient_keys": {"ed25519": peer.ed25519},
        }
        try:
            if one_time_key:
                keys = map(Curve25519PublicKey.from_base64, (peer.curve25519, one_time_key))
                session = self._account.create_outbound_session(*keys)
            else:
                session, others = Session.from_pickle(others[0], PICKLE_KEY), others[1:]
            number, body = session.encrypt(canonical(payload)).to_parts()
        except MALFORMED:
            return None
        await self._save(peer.curve25519, record, session, others)
        ciphertext = {peer.curve25519: {"type": number, "body": encode(body)}}
        return {"algorithm": OLM, "sender_key": self.curve25519, "ciphertext": ciphertext}

    def _signed(self, value: Json) -> Json:
        return signed(value, self.user, self.id, lambda data: self._account.sign(data).to_base64())

    def _slot(self, key: str) -> str:
        return f"olm:{digest(self.curve25519, key)}"

    async def _load(self, key: str) -> Json:
        record: Json | None = await self._state.get(self._slot(key))
        return record or {"sessions": [], "seen": [], "repaired": 0}

    async def _save(self, key: str, record: Json, latest: Session, others: list[str]) -> None:
        sessions = [latest.pickle(PICKLE_KEY), *others][:SESSIONS_PER_PEER]
        await self._state.set(self._slot(key), record | {"sessions": sessions})

    async def _save_account(self) -> None:
        await self._state.set(f"account:{self.id}", self._account.pickle(PICKLE_KEY))
