"""The platform's events and stored messages, as Hermit's messages."""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from channel_plugins.feishu.api import Json
from channel_plugins.feishu.config import EVENT
from hermit.sdk import Attachment, Group, Message, Remark, Sender, read_json, unix_time

_MENTION = re.compile(r"(@_user_\d+|@_all)( ?)")
_UNSUPPORTED = {
    "sticker": "a sticker",
    "folder": "a folder",
    "merge_forward": "forwarded messages",
    "share_chat": "a shared group",
    "share_user": "a shared contact",
    "interactive": "a card",
}


@dataclass
class _Content:
    message_id: str
    text: str = ""
    files: list[Attachment] = field(default_factory=list)

    def attach(self, key: str, name: str, media_type: str = "", kind: str = "file") -> None:
        ref = {"message": self.message_id, "key": key, "kind": kind}
        media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
        self.files.append(Attachment(ref=ref, name=name, media_type=media_type))


def translate(payload: Json, bot_id: str) -> Message | None:
    """Without names or the quoted message, which events do not carry."""
    if (payload.get("header") or {}).get("event_type") != EVENT:
        return None
    sender, event = payload["event"]["sender"], payload["event"]["message"]
    sender_id, kind = sender["sender_id"]["open_id"], event["message_type"]
    if sender_id == bot_id or kind == "system":
        return None
    mentions = event.get("mentions") or ()
    own = [mention["key"] for mention in mentions if mention["id"].get("open_id") == bot_id]
    content = _read_content(event["message_id"], kind, event["content"])
    chat, thread = event["chat_id"], event.get("thread_id")
    if not all(isinstance(id, str) and id for id in (sender_id, chat, event["message_id"])):
        raise ValueError("It names no sender, chat or message.")
    in_group = event["chat_type"] != "p2p"
    address = {"chat": chat}
    if in_group or thread:
        address["reply_to"] = event["message_id"]
    if thread:
        address |= {"thread": thread, "root": event.get("root_id") or event["message_id"]}
    readable = content.text or content.files or kind in ("text", "post")
    return Message(
        id=event["message_id"],
        session=f"{chat}:{thread}" if thread else chat,
        text=_with_names(content.text, mentions, own),
        address=address,
        sender=Sender(sender_id, is_bot=sender.get("sender_type", "user") != "user"),
        group=Group(chat) if in_group else None,
        mentioned=bool(own),
        thread=bool(thread),
        attachments=tuple(content.files),
        unsupported="" if readable else _UNSUPPORTED.get(kind, "this kind of message"),
        sent_at=unix_time(event.get("create_time"), 1000),
    )


def quoted_id(payload: Json) -> str | None:
    """In a thread every message names the root as its parent, which is no quotation."""
    event = payload["event"]["message"]
    return None if event.get("thread_id") else event.get("parent_id")


def read_remark(item: Json, app_id: str, bot_id: str) -> Remark | None:
    """From a message as the API lists it."""
    if item.get("deleted") or item["msg_type"] == "system":
        return None
    who = item["sender"]
    sender_id = bot_id if who["id"] == app_id else who["id"]
    sender = Sender(sender_id, who.get("sender_name") or "", who["sender_type"] != "user")
    content = _read_content(item["message_id"], item["msg_type"], item["body"]["content"])
    files = " ".join(f"[{file.name}]" for file in content.files)
    return Remark(sender, _with_names(content.text, item.get("mentions") or (), []) or files)


def _with_names(text: str, mentions: Any, dropped: list[str]) -> str:
    names = {"@_all": "all", **{mention["key"]: mention.get("name") for mention in mentions}}

    def named(match: re.Match[str]) -> str:
        if match[1] in dropped:
            return ""
        return f"@{names[match[1]]}{match[2]}" if names.get(match[1]) else match[0]

    return _MENTION.sub(named, text).strip()


def _read_content(message_id: str, kind: str, raw: str) -> _Content:
    content = _Content(message_id)
    if kind == "merge_forward":  # Its content is a sentence, not JSON.
        return content
    body = read_json(raw)
    if kind == "text":
        content.text = body["text"]
    elif kind == "post":
        post = body if "content" in body else next(iter(body.values()))
        lines = ["".join(_read_node(node, content) for node in line) for line in post["content"]]
        content.text = "\n".join([post.get("title") or "", *lines]).strip()
    elif kind == "image":
        _read_node({**body, "tag": "img"}, content)
    elif kind == "audio":
        content.attach(body["file_key"], "voice.ogg", "audio/ogg")
    elif kind in ("file", "media"):
        _read_node({**body, "tag": kind}, content)
    elif kind == "location":
        place = f"{body.get('name', '')} ({body['latitude']}, {body['longitude']})"
        content.text = f"[Location] {place.strip()}"
    elif kind == "interactive":
        content.text = "\n".join(_card_texts(body))
    return content


def _read_node(node: Json, content: _Content) -> str:
    tag, text = node["tag"], str(node.get("text") or "")
    if tag == "a":
        return node["href"] if text in ("", node["href"]) else f"[{text}]({node['href']})"
    if tag == "at":
        key = node.get("user_id", "")
        return key if _MENTION.fullmatch(key) else f"@{node.get('user_name', '')}"
    if tag == "code_block":
        return f"```{node.get('language', '').lower()}\n{text.rstrip()}\n```"
    if tag == "emotion":
        return f":{node['emoji_type']}:"
    if tag == "img":
        content.attach(node["image_key"], "image.jpg", kind="image")
    elif tag in ("file", "media"):
        unnamed = "video.mp4" if tag == "media" else "file"
        content.attach(node["file_key"], node.get("file_name") or unnamed)
    return text


def _card_texts(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for child in node:
            yield from _card_texts(child)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key in ("title", "content", "text") and isinstance(value, str) and value:
                yield value
            elif key != "config":
                yield from _card_texts(value)
