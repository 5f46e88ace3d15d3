"""What a message holds besides text: files, things that words can describe, and the rest."""

from collections.abc import Iterable

from hermit.sdk import Attachment, reading

from .api import Json

_FILES = {
    "photo": ("photo.jpg", "image/jpeg"),
    "animation": ("animation.mp4", "video/mp4"),  # before "document", which repeats it
    "document": ("file", "application/octet-stream"),
    "voice": ("voice.ogg", "audio/ogg"),
    "voice_note": ("voice.ogg", "audio/ogg"),  # in a rich message
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "live_photo": ("video.mp4", "video/mp4"),
}
_UNSUPPORTED = {"paid_media": "paid media", "story": "a story"}


def full_name(who: Json) -> str:
    """Of a user, a contact or a chat."""
    return who.get("title") or f"{who.get('first_name', '')} {who.get('last_name', '')}".strip()


def attachments_of(message: Json) -> tuple[Attachment, ...]:
    for kind, (name, media_type) in _FILES.items():
        if file := message.get(kind):
            if kind == "photo":
                file = max(file, key=lambda size: size["width"])
            attachment = Attachment(
                ref={"file_id": file["file_id"]},
                name=file.get("file_name") or name,
                media_type=file.get("mime_type") or media_type,
                size=file.get("file_size"),
            )
            return (attachment,)
    return ()


def unsupported_in(message: Json) -> str:
    return next((words for kind, words in _UNSUPPORTED.items() if kind in message), "")


def buttons(labels: Iterable[str]) -> str:
    return reading.note("Buttons", *labels)


def described(message: Json) -> str:
    match message:
        case {"sticker": sticker}:
            return reading.note("Sticker", sticker.get("emoji"))
        case {"venue": {"title": title, "address": address, "location": point}}:
            return f"[Place: {title}, {address}, at {point['latitude']}, {point['longitude']}]"
        case {"location": point}:
            kind = "Live location" if "live_period" in point else "Location"
            return f"[{kind}: {point['latitude']}, {point['longitude']}]"
        case {"contact": contact}:
            return reading.note("Contact", full_name(contact), contact["phone_number"])
        case {"poll": poll}:
            options = [(option["text"], option.get("voter_count")) for option in poll["options"]]
            asked = reading.poll(poll["question"], options)
            return reading.joined([asked, poll.get("description"), poll.get("explanation")])
        case {"checklist": checklist}:
            tasks = map(_task, checklist["tasks"])
            return reading.joined([reading.note("Checklist", checklist["title"]), *tasks])
        case {"dice": dice}:
            return f"[Rolled {dice['emoji']}: {dice['value']}]"
        case {"game": game}:
            return reading.note("Game", game["title"], game["description"], game.get("text"))
        case {"invoice": bill}:
            price = f"{bill['total_amount']} in the smallest unit of {bill['currency']}"
            return reading.note("Invoice", bill["title"], bill["description"], price)
        case {"giveaway": draw} | {"giveaway_winners": draw}:
            winners = reading.joined(map(full_name, draw.get("winners", ())), " / ")
            count = f"winners: {winners or draw['winner_count']}"
            return reading.note("Giveaway", draw.get("prize_description"), count)
    return ""


def chosen_part(reply: Json, earlier: Json) -> str:
    """The one task of a checklist, or option of a poll, that a reply is to."""
    if task_id := reply.get("reply_to_checklist_task_id"):
        tasks = earlier.get("checklist", {}).get("tasks", ())
        return reading.joined(_task(task) for task in tasks if task["id"] == task_id)
    if option_id := reply.get("reply_to_poll_option_id"):
        options = earlier.get("poll", {}).get("options", ())
        return reading.joined(it["text"] for it in options if it["persistent_id"] == option_id)
    return ""


def _task(task: Json) -> str:
    return reading.item(task["text"], checked=bool(task.get("completion_date")))
