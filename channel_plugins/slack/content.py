"""What a message shows, as Markdown: its text, Block Kit blocks and attachments."""

from collections.abc import Callable
from typing import Any

from channel_plugins.slack.api import Json
from channel_plugins.slack.markup import readable
from hermit.sdk import reading

NameOf = Callable[[str], str]

MAX_INDENT = 8

_MARKS = {"strike": "~~", "italic": "*", "bold": "**"}
_PARTS = (
    *("label", "name", "title", "rich_text_title", "subtitle", "hero_image", "status", "text"),
    *("body", "description", "fields", "details", "output", "sources", "elements", "element"),
    *("child_blocks", "tasks", "rows", "items", "block", "accessory", "actions", "hint"),
)
"""Where the kinds of block that only arrange things keep them, in the order shown."""


def is_typed(message: Json) -> bool:
    """Whether its `text` says it all. An app's `text` is only what a notification shows."""
    for block in message.get("blocks") or ():
        if block["type"] != "rich_text" or message.get("bot_id") or not message.get("text"):
            return False
    return True


def is_shared(attachment: Json) -> bool:
    """A message that was forwarded or linked to. Its words are its author's."""
    return any(map(attachment.get, ("author_id", "is_share", "is_msg_unfurl")))


class Reader:
    def __init__(self, name_of: NameOf) -> None:
        self._name_of = name_of

    def blocks(self, blocks: Any) -> str:
        return reading.joined((self._part(block, 0) for block in blocks or ()), "\n\n")

    def attachments(self, message: Json) -> str:
        own = [item for item in message.get("attachments") or () if not is_shared(item)]
        return reading.joined(map(self._attachment, own), "\n\n")

    def shared(self, item: Json) -> str:
        originals = [entry["message"] for entry in item.get("message_blocks") or ()]
        blocks = [block for original in originals for block in original.get("blocks") or ()]
        text = self.blocks(blocks) or self._mrkdwn(item.get("text"))
        more = [self.blocks(item.get("blocks")), self.attachments(item), file_names(item)]
        return reading.joined([text, *more], "\n\n") or self._mrkdwn(item.get("fallback"))

    def _attachment(self, item: Json) -> str:
        fields = [
            reading.joined(map(self._mrkdwn, (field.get("title"), field.get("value"))), ": ")
            for field in item.get("fields") or ()
        ]
        lines = [
            self._mrkdwn(item.get("pretext")),
            item.get("author_name"),
            reading.link(self._mrkdwn(item.get("title")), item.get("title_link")),
            self._mrkdwn(item.get("text")),
            *fields,
            self.blocks(item.get("blocks")),
            item.get("image_url") and reading.note("Image", item["image_url"]),
            self._part(item.get("actions"), 0),
            self._mrkdwn(item.get("footer")),
        ]
        text = reading.joined(lines) or self._mrkdwn(item.get("fallback"))
        if "from_url" in item or "app_unfurl_url" in item:
            return reading.joined([reading.note("Link preview"), reading.quote(text)])
        return text

    def _part(self, part: Any, depth: int) -> str:
        if not part or isinstance(part, str):
            return part or ""
        if depth > reading.MAX_DEPTH:
            return reading.TOO_DEEP

        def read(inner: Any) -> str:
            return self._part(inner, depth + 1)

        if isinstance(part, list):
            return reading.joined(map(read, part))
        match kind := part.get("type", ""):
            case "mrkdwn" | "plain_text":
                return self._mrkdwn(part["text"])
            case "rich_text_section":
                return self._line(part).rstrip("\n")
            case "rich_text_quote":
                return reading.quote(self._line(part)) + "\n"
            case "rich_text_preformatted":
                return reading.code_block(self._line(part), part.get("language"))
            case "rich_text_list":
                return _list(part, [read(item) for item in part["elements"]])
            case "table" | "data_table":
                table = reading.table([read(cell) for cell in row] for row in part["rows"])
                return reading.joined([part.get("caption"), table], "\n\n")
            case "raw_text" | "raw_number":
                return str(part.get("text") or part.get("value", ""))
            case "data_visualization":
                return f"{reading.note('Chart', part['title'])}\n\n{_chart(part['chart'])}"
            case "header":
                return reading.heading(read(part["text"]))
            case "divider":
                return "---"
            case "image":
                about = (read(part.get("title")), part.get("alt_text"), part.get("image_url"))
                return reading.note("Image", *about)
            case "video":
                title = reading.link(read(part["title"]), part.get("title_url"))
                return reading.note("Video", title, read(part.get("description")))
            case "url":
                return reading.link(part["text"], part["url"])
            case "button" | "workflow_button" | "icon_button":
                return reading.note("Button", reading.link(read(part["text"]), part.get("url")))
            case _ if "options" in part or "option_groups" in part or "placeholder" in part:
                groups = [part, *(part.get("option_groups") or ())]
                options = [read(it["text"]) for group in groups for it in group.get("options", ())]
                return reading.note("Input", read(part.get("placeholder")), " / ".join(options))
            case "rich_text":
                return read(part["elements"]).rstrip("\n")
        text = reading.joined(read(part[key]) for key in _PARTS if key in part)
        return text or (kind and reading.note("Not readable", kind))

    def _line(self, section: Json) -> str:
        return "".join(_styled(self._element(it), it.get("style")) for it in section["elements"])

    def _element(self, element: Json) -> str:
        match element:
            case {"type": "text", "text": str(text)}:
                return text
            case {"user_id": id}:
                return f"@{self._name_of(id) or id}"
            case {"type": "channel", "channel_id": id}:
                return f"#{self._name_of(id) or id}"
            case {"usergroup_id": name} | {"range": name} | {"type": "team", "team_id": name}:
                return f"@{name}"
            case {"type": "emoji", "name": name}:
                return f":{name}:"
            case {"type": "date", "timestamp": seconds}:
                return element.get("fallback") or reading.moment(seconds)
        label = element.get("text") or element.get("label") or element.get("value")
        return reading.link(label, element.get("url")) or reading.note(element["type"])

    def _mrkdwn(self, text: object) -> str:
        return "" if text is None else readable(str(text), self._name_of)


def file_names(message: Json) -> str:
    files = message.get("files") or ()
    return reading.joined(reading.note("File", it.get("name") or it.get("title")) for it in files)


def _styled(text: str, style: Json | None) -> str:
    if not style:
        return text
    if style.get("code"):
        text = reading.code(text)
    for name, mark in _MARKS.items():
        if style.get(name):
            text = reading.styled(text, mark)
    return text


def _list(part: Json, texts: list[str]) -> str:
    """Slack sends each level of a nested list as a list of its own."""
    indent = "    " * min(part.get("indent", 0), MAX_INDENT)
    ordered = part.get("style") == "ordered"
    return reading.joined(
        indent + reading.item(text, f"{number}." if ordered else "-")
        for number, text in enumerate(texts, part.get("offset", 0) + 1)
    )


def _chart(chart: Json) -> str:
    series = chart.get("series") or [{"name": "", "data": chart.get("segments", ())}]
    rows = [["Label", "Value"]]
    for one in series:
        if one["name"]:
            rows.append([reading.styled(one["name"], "**")])
        rows += [[point["label"], str(point["value"])] for point in one["data"]]
    return reading.table(rows)
