"""An update as a `Message`: who wrote, where, and whether to the bot."""

from collections.abc import Mapping
from dataclasses import dataclass

from hermit.sdk import Destination, Group, Message, Remark, Sender, unix_time

from .api import Json
from .content import attachments_of, described, full_name, unsupported_in

GENERAL_TOPIC = 1


@dataclass(frozen=True, slots=True)
class Bot:
    id: str
    mention: str
    """Its "@username", in lower case."""


def destination(chat_id: int, first_id: int, topic: int, reply_to: int = 0) -> Destination:
    address = {"chat": chat_id, "reply_to": reply_to} if reply_to else {"chat": chat_id}
    # Telegram refuses the id of a forum's General topic.
    if not topic or (topic == GENERAL_TOPIC and chat_id < 0):
        return Destination(str(first_id), address)
    return Destination(f"{first_id}:{topic}", address | {"topic": topic})


def translate(update: Json, bot: Bot, first_ids: Mapping[int, int]) -> Message | None:
    """None for edits, service events, commands for other bots, and a channel's own replies."""
    message = update.get("message")
    if message is None:
        return None
    chat, origin = message["chat"], message.get("forward_origin")
    # A channel's direct messages are one supergroup, with a private topic for each reader.
    reader = message.get("direct_messages_topic")
    chat_id, in_group = int(chat["id"]), chat["type"] != "private" and not reader
    text, mentioned = _text(message, bot, may_address=in_group and not origin)
    files, unsupported = attachments_of(message), unsupported_in(message)
    if not (text or files or unsupported or mentioned):
        return None
    if origin:
        text = f"[Forwarded from {_origin_name(origin)}]\n{text}".strip()

    sender, first_id = _sender(message), first_ids.get(chat_id, chat_id)
    # Outside topics, `message_thread_id` only marks a chain of replies.
    topic = message["message_thread_id"] if message.get("is_topic_message") else 0
    to = destination(chat_id, first_id, topic, message["message_id"] if in_group else 0)
    if reader:
        if sender.id != str(reader["user"]["id"]):
            return None
        topic = reader["topic_id"]
        to = Destination(f"{chat_id}:{topic}", {"chat": chat_id, "reader": topic})

    quoted, earlier = None, message.get("reply_to_message")
    # Every message in a topic "replies" to the event that opened the topic.
    if earlier and earlier["message_id"] != topic and "forum_topic_created" not in earlier:
        quoted = Remark(_sender(earlier), _excerpt(message, earlier))
        mentioned = mentioned or quoted.sender.id == bot.id
        if quoted.sender.id == sender.id and not files:
            files = attachments_of(earlier)
    elif "quote" in message:
        quoted = Remark(Sender(sender.id, "Someone in another chat"), message["quote"]["text"])

    return Message(
        # An update's id alone can come again, since ids restart after an idle week.
        id=f"{update['update_id']}:{chat_id}:{message['message_id']}",
        session=to.session,
        address=to.address,
        text=text,
        sender=sender,
        group=Group(str(first_id), chat.get("title", "")) if in_group else None,
        mentioned=in_group and mentioned,
        thread=in_group and "topic" in to.address,
        quoted=quoted,
        attachments=files,
        album=message.get("media_group_id", ""),
        unsupported=unsupported,
        sent_at=unix_time(message.get("date")),
    )


def _sender(message: Json) -> Sender:
    # For anonymous admins and channels, `from` is a placeholder bot that they all share.
    if chat := message.get("sender_chat"):
        return Sender(str(chat["id"]), message.get("author_signature") or full_name(chat))
    user = message["from"]
    return Sender(str(user["id"]), full_name(user), bool(user.get("is_bot")))


def _origin_name(origin: Json) -> str:
    source = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return full_name(source) if source else origin.get("sender_user_name", "someone")


def _excerpt(message: Json, earlier: Json) -> str:
    if quote := message.get("quote"):
        return str(quote["text"])
    names = [f"[{file.name}]" for file in attachments_of(earlier)]
    return earlier.get("text") or earlier.get("caption") or described(earlier) or " ".join(names)


def _text(message: Json, bot: Bot, may_address: bool) -> tuple[str, bool]:
    """The text, with hidden links spelled out, and whether it addresses the bot."""
    text = message.get("text") or message.get("caption") or described(message)
    entities = message.get("entities") or message.get("caption_entities")
    if not entities:
        return text, False
    units = text.encode("utf-16-le")  # what offsets count
    pieces, done, mentioned = [], 0, False
    for entity in entities:
        kind, start = entity["type"], 2 * entity["offset"]
        end = start + 2 * entity["length"]
        if kind not in ("mention", "text_mention", "bot_command", "text_link") or start < done:
            continue
        word = units[start:end].decode("utf-16-le")
        if kind == "text_link":
            word = f"{word} ({entity['url']})"
        elif kind == "bot_command":
            command, at, name = word.partition("@")
            if at + name.lower() == bot.mention:
                word, mentioned = command, may_address
            elif name and start == 0 and may_address:
                return "", False
        elif may_address and (
            word.lower() == bot.mention or str(entity.get("user", {}).get("id")) == bot.id
        ):
            # Dropped in front, so that "@bot /stop" is a command.
            word, mentioned = word if start else "", True
        pieces += [units[done:start].decode("utf-16-le"), word]
        done = end
    text = "".join(pieces) + units[done:].decode("utf-16-le")
    return (text.lstrip(" ,:\n") if pieces[:2] == ["", ""] else text), mentioned
