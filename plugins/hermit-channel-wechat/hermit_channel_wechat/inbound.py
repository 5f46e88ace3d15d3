"""iLink's messages as Hermit's."""

import mimetypes
from base64 import b64encode
from enum import IntEnum

from hermit.sdk import Attachment, Group, Message, Remark, Sender, unix_time
from hermit_channel_wechat.api import Json

FROM_BOT = 2


class Item(IntEnum):
    TEXT = 1
    IMAGE = 2
    VOICE = 3
    FILE = 4
    VIDEO = 5


def translate(event: Json) -> Message | None:
    if event.get("message_type") == FROM_BOT:
        return None
    sender, items = Sender(event["from_user_id"]), event.get("item_list") or []
    reference: Json = next((item["ref_msg"] for item in items if item.get("ref_msg")), {})
    quoted_item = reference.get("message_item") or {}
    quoted = _text(quoted_item) or reference.get("title") or ""
    quoted_files = tuple(filter(None, [_attachment(quoted_item)]))
    quoted_id = reference.get("svr_id") or quoted_item.get("msg_id")
    group = Group(event["group_id"]) if event.get("group_id") else None
    return Message(
        id=reference_to(sender.id, event.get("message_id") or items[0]["msg_id"]),
        session=group.id if group else sender.id,
        text="\n".join(filter(None, map(_text, items))),
        address={"to": sender.id, "context_token": event.get("context_token")},
        sender=sender,
        group=group,
        quoted=Remark(sender, quoted, quoted_files) if quoted or quoted_files else None,
        quoted_id=reference_to(sender.id, quoted_id) if quoted_id else "",
        attachments=tuple(filter(None, map(_attachment, items))),
        unsupported=next(filter(None, map(_unsupported, items)), ""),
        sent_at=unix_time(event.get("create_time_ms"), 1000),
    )


def reference_to(person: str, message_id: int | str) -> str:
    """The same for a message that was received, one that was sent, and a quote of either."""
    return f"{person}:{message_id}"


def _text(item: Json) -> str:
    if item.get("type") == Item.VOICE and (said := item["voice_item"].get("text")):
        return f"[Voice note] {said}"
    return (item.get("text_item") or {}).get("text") or ""


def _unsupported(item: Json) -> str:
    if item.get("type") == Item.TEXT or _text(item) or _attachment(item):
        return ""
    is_voice = item.get("type") == Item.VOICE
    return "a voice note that WeChat did not transcribe" if is_voice else "this kind of message"


def _attachment(item: Json) -> Attachment | None:
    if details := item.get("image_item"):
        name, media_type = "image.jpg", "image/jpeg"
    elif details := item.get("video_item"):
        name, media_type = "video.mp4", "video/mp4"
    elif details := item.get("file_item"):
        name = details.get("file_name") or "file"
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    else:
        return None
    if not (media := details.get("media")):
        return None
    if key := details.get("aeskey"):
        media = {**media, "aes_key": b64encode(key.encode()).decode()}
    size = int(details.get("len") or 0) or None
    return Attachment(ref=media, name=name, media_type=media_type, size=size)
