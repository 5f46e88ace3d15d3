"""What a message shows besides its text, as Markdown: embeds, components, polls and stickers."""

from channel_plugins.discord.api import Json
from hermit.sdk import reading

_ROW, _BUTTON, _TEXT, _THUMBNAIL, _GALLERY, _FILE, _SEPARATOR = 1, 2, 10, 11, 12, 13, 14
_MENUS = (3, 5, 6, 7, 8)
_PREVIEWS = ("article", "link", "image", "video", "gifv")
_MEDIA = {"image": "Image", "video": "Video", "audio": "Audio"}
_EMBEDS_HIDDEN = 1 << 2


def shown_in(message: Json) -> list[str]:
    parts: list[str] = []
    if (embeds := message.get("embeds")) and not message.get("flags", 0) & _EMBEDS_HIDDEN:
        parts += map(_embed, embeds)
    if components := message.get("components"):
        parts.append(_components(components, 0))
    if poll := message.get("poll"):
        parts.append(_poll(poll))
    for sticker in message.get("sticker_items") or ():
        parts.append(reading.note("Sticker", sticker.get("name")))
    if "activity" in message:
        parts.append(reading.note("Invitation", (message.get("application") or {}).get("name")))
    if "shared_client_theme" in message:
        parts.append(reading.note("Theme"))
    return parts


def _embed(embed: Json) -> str:
    media = [
        reading.note(kind, embed[key].get("description"), embed[key].get("url"))
        for key, kind in _MEDIA.items()
        if embed.get(key)
    ]
    lines = [
        (embed.get("author") or {}).get("name"),
        reading.link(reading.styled(embed.get("title") or "", "**"), embed.get("url")),
        embed.get("description"),
        *(f"{field['name']}: {field['value']}" for field in embed.get("fields") or ()),
        *media,
        _components(embed.get("components") or [], 0),
        (embed.get("footer") or {}).get("text"),
        embed.get("timestamp"),
    ]
    kind = "Link preview" if embed.get("type") in _PREVIEWS else "Embed"
    return reading.joined([reading.note(kind), reading.quote(reading.joined(lines))])


def _components(components: list[Json], depth: int, between: str = "\n") -> str:
    if depth > reading.MAX_DEPTH:
        return reading.TOO_DEEP
    return reading.joined((_component(part, depth + 1) for part in components), between)


def _component(part: Json, depth: int) -> str:
    kind = part.get("type")
    if kind == _TEXT:
        return str(part["content"])
    if kind == _BUTTON:
        return reading.note("Button", reading.link(_label(part, "label"), part.get("url")))
    if kind in _MENUS:
        options = (_label(option, "label") for option in part.get("options") or ())
        return reading.note("Menu", part.get("placeholder"), " / ".join(options))
    if kind in (_THUMBNAIL, _GALLERY):
        return reading.joined(
            reading.note("Image", item.get("description"), item["media"]["url"])
            for item in part.get("items", [part])
        )
    if kind == _FILE:
        return reading.note("File", part.get("name") or part["file"]["url"])
    if kind == _SEPARATOR:
        return ""
    inside = [*part.get("components", ()), *filter(None, [part.get("accessory")])]
    text = _components(inside, depth, " " if kind == _ROW else "\n")
    return text or reading.note("Not readable", f"component {kind}")


def _poll(poll: Json) -> str:
    counts = (poll.get("results") or {}).get("answer_counts") or ()
    votes = {count["id"]: count["count"] for count in counts}
    options = [
        (_label(answer["poll_media"], "text"), votes.get(answer.get("answer_id")))
        for answer in poll["answers"]
    ]
    return reading.poll(_label(poll["question"], "text"), options)


def _label(part: Json, key: str) -> str:
    return reading.joined([(part.get("emoji") or {}).get("name"), part.get(key)], " ")
