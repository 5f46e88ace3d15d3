"""People, played by matrix-nio, which shares only vodozemac's ratchets with the channel."""

import io
from uuid import uuid4

import nio
from nio.crypto.attachments import decrypt_attachment
from nio.store import SqliteMemoryStore, SqliteStore

from hermit.sdk.testing import until

PASSWORD = "correct horse battery"


def ok(response):
    assert not isinstance(response, nio.ErrorResponse), response
    return response


class Person:
    def __init__(self, url, folder=""):
        """With a `folder`, their keys are kept there."""
        store = SqliteStore if folder else SqliteMemoryStore
        config = nio.AsyncClientConfig(store=store, encryption_enabled=True)
        self.client = nio.AsyncClient(url, store_path=str(folder), config=config)
        self.events = []

    async def sign_up(self, name):
        ok(await self.client.register(f"{name.lower()}-{uuid4().hex[:8]}", PASSWORD))
        ok(await self.client.set_displayname(name))
        await self.sync()

    async def sign_in(self, user):
        self.client.user = user
        ok(await self.client.login(PASSWORD))
        await self.sync()

    @property
    def id(self):
        return self.client.user_id

    async def sync(self):
        client = self.client
        batch = ok(await client.sync(0, sync_filter={"room": {"timeline": {"limit": 500}}}))
        for room, update in batch.rooms.join.items():
            self.events += [(room, event) for event in update.timeline.events]
        if client.should_upload_keys:
            ok(await client.keys_upload())
        if client.should_query_keys:
            ok(await client.keys_query())

    async def open_room(self, *guests, encrypted=False, **options):
        state = [nio.EnableEncryptionBuilder().as_dict()] if encrypted else []
        created = await self.client.room_create(invite=guests, initial_state=state, **options)
        await self.sync()
        return ok(created).room_id

    async def join(self, room):
        ok(await self.client.join(room))
        await self.sync()

    async def sees_join(self, room, user):
        async def joined():
            await self.sync()
            member = self.client.rooms[room].users.get(user)
            return member and not member.invited

        await until(joined)

    async def say(self, room, body, **more):
        content = {"msgtype": "m.text", "body": body, **more}
        sent = await self.client.room_send(
            room, "m.room.message", content, ignore_unverified_devices=True
        )
        return ok(sent).event_id

    async def send_file(self, room, name, data, caption, kind="text/plain"):
        encrypted = self.client.rooms[room].encrypted
        stored, sealed = await self.client.upload(
            io.BytesIO(data), kind, encrypt=encrypted, filesize=len(data)
        )
        url = {"url": ok(stored).content_uri}
        place = {"file": sealed | url} if encrypted else url
        info = {"mimetype": kind, "size": len(data)}
        await self.say(room, caption, msgtype="m.file", filename=name, info=info, **place)

    async def fetch(self, content):
        sealed = content.get("file")
        data = ok(await self.client.download((sealed or content)["url"])).body
        if not sealed:
            return data
        return decrypt_attachment(
            data, sealed["key"]["k"], sealed["hashes"]["sha256"], sealed["iv"]
        )

    def sent_by(self, user, room):
        """Every message event, edits included. All must be readable, and encrypted if due."""
        found = []
        for where, event in self.events:
            if (where, event.sender) == (room, user) and "state_key" not in event.source:
                assert event.source["type"] == "m.room.message", event
                assert event.decrypted == self.client.rooms[room].encrypted
                found.append(event.source)
        return found

    def shown(self, user, room):
        """The contents of that user's messages, by event id, as a client shows them."""
        messages = {}
        for event in self.sent_by(user, room):
            content = event["content"]
            if "m.new_content" in content:
                original = content["m.relates_to"]["event_id"]
                messages[original] = messages[original] | content["m.new_content"]
            else:
                messages[event["event_id"]] = content
        return messages

    async def reads(self, user, room, last):
        """The bodies of that user's messages, once one of them ends with `last`."""

        async def arrived():
            await self.sync()
            bodies = [content["body"] for content in self.shown(user, room).values()]
            return bodies if any(body.endswith(last) for body in bodies) else None

        try:
            return await until(arrived, 40)
        except AssertionError as error:
            raise AssertionError(f"No {last!r} in {self.shown(user, room)}") from error


def mention(bot, text, label="Bot"):
    """As Element writes one."""
    return {
        "body": f"{label}: {text}",
        "format": "org.matrix.custom.html",
        "formatted_body": f'<a href="https://matrix.to/#/{bot}">{label}</a>: {text}',
        "m.mentions": {"user_ids": [bot]},
    }


def in_thread(root):
    fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": root}}
    return {"m.relates_to": {"rel_type": "m.thread", "event_id": root, **fallback}}


def replying(event):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": event}}}
