"""What each type of message shows, as Markdown and files."""

import mimetypes
from typing import Any

from channel_plugins.feishu import card_text
from channel_plugins.feishu.api import Json
from hermit.sdk import Attachment, read_json, reading, unix_time

FORWARD = "merge_forward"
SHARED = {"share_chat": ("Shared group", "chat_id"), "share_user": ("Contact", "user_id")}
"""What it is called, and the key of the id that is all it holds."""

_MARKS = {"lineThrough": "~~", "italic": "*", "bold": "**"}
_EVENTS = {
    "calendar": "Invitation to an event",
    "general_calendar": "Event",
    "share_calendar_event": "Event",
    "video_chat": "Video call",
}


class Content:
    def __init__(self, message_id: str, kind: str, raw: str) -> None:
        self._message_id = message_id
        self.files: list[Attachment] = []
        # A forward holds a sentence, not JSON. Its messages have to be fetched.
        self.text = "" if kind == FORWARD else self._read(kind, read_json(raw))

    def _read(self, kind: str, body: Any) -> str:
        match kind:
            case "text":
                return str.strip(body["text"])
            case "post":
                return self._post(body if "content" in body else next(iter(body.values())))
            case "image":
                return self._node({**body, "tag": "img"})
            case "file" | "media":
                return self._node({**body, "tag": kind})
            case "audio":
                self._attach(body["file_key"], "voice.ogg", "audio/ogg")
                return ""
            case "interactive":
                return card_text.read(body) or reading.note("Card")
            case "todo":
                task = self._post(body["summary"], title=False)
                return reading.note("Task", task, _when("due", body.get("due_time")))
        return _note(kind, body)

    def _post(self, post: Json, title: bool = True) -> str:
        head = post.get("title") or ""
        lines = ["".join(map(self._node, line)) for line in post.get("content") or ()]
        return "\n".join([reading.heading(head) if title else head, *lines]).strip()

    def _node(self, node: Json) -> str:
        text = str(node.get("text") or "")
        match node["tag"]:
            case "a":
                text = reading.link(text, node["href"])
            case "at":
                key = str(node.get("user_id"))
                return key if key.startswith("@_") else f"@{node.get('user_name', '')}"
            case "code_block":
                return reading.code_block(text.rstrip(), node.get("language", "").lower())
            case "emotion":
                return f":{node['emoji_type']}:"
            case "hr":
                return "---"
            case "img":
                self._attach(node["image_key"], "image.jpg", kind="image")
            case "file" | "media" as tag:
                unnamed = "video.mp4" if tag == "media" else "file"
                self._attach(node["file_key"], node.get("file_name") or unnamed)
        for style, mark in _MARKS.items():
            if style in (node.get("style") or ()):
                text = reading.styled(text, mark)
        return text

    def _attach(self, key: str, name: str, media_type: str = "", kind: str = "file") -> None:
        ref = {"message": self._message_id, "key": key, "kind": kind}
        media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
        self.files.append(Attachment(ref=ref, name=name, media_type=media_type))


def _note(kind: str, body: Json) -> str:
    """Empty for a type that is not known."""
    match kind:
        case "location":
            point = f"{body['latitude']}, {body['longitude']}"
            return reading.note("Location", body.get("name"), point)
        case "sticker":
            return reading.note("Sticker")
        case "folder":
            return reading.note("Folder, which cannot be opened", body.get("file_name"))
        case "hongbao":
            return reading.note("Red packet", body.get("text"))
        case "vote":
            options = ((str(option), None) for option in body.get("options") or ())
            return reading.poll(body.get("topic") or "", options)
    if kind in _EVENTS:
        times = _when("from", body.get("start_time")), _when("to", body.get("end_time"))
        return reading.note(_EVENTS[kind], body.get("summary") or body.get("topic"), *times)
    return reading.note(SHARED[kind][0]) if kind in SHARED else ""


def _when(word: str, milliseconds: Any) -> str:
    seconds = unix_time(milliseconds, 1000)
    return f"{word} {reading.moment(seconds)}" if seconds else ""
