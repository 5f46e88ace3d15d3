"""Formatted text as Markdown. Entities are first nested as a rich message's text is."""

from dataclasses import dataclass
from typing import Any

from hermit.sdk import Attachment, reading

from .api import Json
from .content import attachments_of, buttons, described

MAX_COLUMNS = 20
"""Telegram's own limit. A merged cell is spread over no more."""

_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||", "marked": "=="}


@dataclass(frozen=True, slots=True)
class Bot:
    id: str
    mention: str
    """Its "@username", in lower case."""


class Reader:
    """Reads one message, and keeps what it finds besides words."""

    def __init__(self, bot: Bot, may_address: bool = False) -> None:
        self.mentioned = False
        self.for_another_bot = False
        self.files: list[Attachment] = []
        self._bot = bot
        self._may_address = may_address
        self._at_start = True
        self._after_address = False

    def read(self, message: Json) -> str:
        text: str = message.get("text") or message.get("caption") or ""
        if entities := message.get("entities") or message.get("caption_entities"):
            text = self._text(_nested(text, entities), 0).strip("\n")
        elif "rich_message" in message:
            text = self._blocks(message["rich_message"]["blocks"], 0)
        if "text" not in message:
            text = reading.joined([described(message), text])
        if "reply_markup" in message:
            rows = message["reply_markup"].get("inline_keyboard", ())
            labels = [reading.link(key["text"], key.get("url")) for row in rows for key in row]
            text = reading.joined([text, buttons(labels)])
        return text

    def _blocks(self, blocks: list[Json], depth: int) -> str:
        if depth > reading.MAX_DEPTH:
            return reading.TOO_DEEP
        return reading.joined((self._block(block, depth + 1) for block in blocks), "\n\n")

    def _block(self, block: Json, depth: int) -> str:
        text = self._text(block.get("text") or block.get("summary"), depth)
        if "blocks" in block:
            text = reading.joined([text, self._blocks(block["blocks"], depth)], "\n\n")
        match kind := block.get("type"):
            case "heading":
                text = reading.heading(text, block["size"])
            case "pre":
                text = reading.code_block(text, block.get("language"))
            case "blockquote" | "expandable_blockquote" | "pullquote":
                text = reading.quote(reading.joined([text, self._credit(block, depth)]))
            case "list":
                text = reading.joined(self._item(item, depth) for item in block["items"])
            case "table":
                text = reading.table(self._rows(block["cells"], depth))
            case "mathematical_expression":
                text = f"$${block['expression']}$$"
            case "buttons":
                text = buttons(self._button(button, depth) for button in block["buttons"])
            case "divider":
                text = "---"
            case "paragraph" | "anchor":
                pass
            case _ if attached := attachments_of(block):
                self.files += attached
                text = reading.note("File", attached[0].name)
            case _:
                text = text or described(block) or reading.note("Not readable", kind)
        if caption := block.get("caption"):
            text = reading.joined([text, self._caption(caption, depth)], "\n\n")
        return text

    def _caption(self, caption: Any, depth: int) -> str:
        """A table's is bare text, and the others' have a credit."""
        if isinstance(caption, dict) and "type" not in caption:
            return reading.joined(
                [self._text(caption["text"], depth), self._credit(caption, depth)]
            )
        return self._text(caption, depth)

    def _credit(self, part: Json, depth: int) -> str:
        credit = self._text(part.get("credit"), depth)
        return credit and f"— {credit}"

    def _item(self, item: Json, depth: int) -> str:
        marker = f"{item['value']}." if "value" in item else "-"
        if item.get("type", "1") != "1":  # Counted in letters or Roman numerals.
            marker = f"- {item['label']}"
        checked = bool(item.get("is_checked")) if item.get("has_checkbox") else None
        return reading.item(self._blocks(item["blocks"], depth), marker, checked)

    def _rows(self, cells: list[list[Json]], depth: int) -> list[list[str]]:
        """Merged cells leave empty ones, so that the others stay in their columns."""
        rows: list[list[str]] = []
        covered_until: dict[int, int] = {}
        for number, given in enumerate(cells):
            row: list[str] = []
            for cell in given:
                while covered_until.get(len(row), 0) > number:
                    row.append("")
                for column in range(len(row), min(len(row) + cell.get("colspan", 1), MAX_COLUMNS)):
                    covered_until[column] = number + cell.get("rowspan", 1)
                row.append(self._text(cell.get("text"), depth))
            rows.append(row)
        return rows

    def _button(self, button: Json, depth: int) -> str:
        return reading.link(self._text(button["text"], depth + 1), button.get("url"))

    def _text(self, node: Any, depth: int) -> str:
        if not node:
            return ""
        if isinstance(node, str):
            words = node.lstrip(" ,:\n") if self._at_start and self._after_address else node
            self._at_start = self._at_start and not words
            return words
        if depth > reading.MAX_DEPTH:
            return reading.TOO_DEEP
        if isinstance(node, list):
            return "".join([self._text(part, depth + 1) for part in node])
        leads = self._at_start
        text = self._text(node.get("text") or node.get("alternative_text"), depth + 1)
        match kind := node.get("type"):
            case "mention" | "text_mention":
                return self._mention(node, text, leads)
            case "bot_command":
                return self._command(text, leads)
            case "text_link":
                return f"{text} ({node['url']})"
            case "url":
                return reading.link(text, node.get("url"))
            case "email_address" | "phone_number" if node.get(kind, text) != text:
                return f"{text} ({node[kind]})"
            case "code":
                return reading.code(text)
            case "pre":
                return f"\n{reading.code_block(text, node.get('language'))}\n"
            case "blockquote" | "expandable_blockquote":
                return f"{reading.quote(text)}\n"
            case "mathematical_expression":
                return f"${node['expression']}$"
            case "subscript":
                return f"<sub>{text}</sub>"
            case "superscript":
                return f"<sup>{text}</sup>"
            case "button":
                return buttons([self._button(node["button"], depth)])
        return reading.styled(text, _MARKS[kind]) if kind in _MARKS else text

    def _mention(self, node: Json, text: str, leads: bool) -> str:
        name = f"@{node['username'].lstrip('@')}" if "username" in node else text
        is_bot = name.lower() == self._bot.mention or (
            str(node.get("user", {}).get("id")) == self._bot.id
        )
        if not (is_bot and self._may_address):
            return text
        self.mentioned = True
        if not leads:
            return text
        # Dropped in front, so that "@bot /stop" is a command.
        self._at_start = self._after_address = True
        return ""

    def _command(self, text: str, leads: bool) -> str:
        command, at, name = text.partition("@")
        if at + name.lower() == self._bot.mention:
            self.mentioned = self._may_address
            return command
        if name and leads and self._may_address and not self._after_address:
            self.for_another_bot = True
        return text


def _nested(text: str, entities: list[Json]) -> list[Any]:
    """Each entity as a node that holds its own text."""
    units = text.encode("utf-16-le")  # what offsets count
    whole: list[Any] = []
    opened, done = [(whole, len(units))], 0

    def take(until: int) -> None:
        nonlocal done
        opened[-1][0].append(units[done:until].decode("utf-16-le", "replace"))
        done = until

    def close(until: int) -> None:
        while opened and opened[-1][1] <= until:
            take(opened[-1][1])
            opened.pop()

    for entity in sorted(entities, key=lambda it: (it["offset"], -it["length"])):
        start = max(2 * entity["offset"], 0)
        end = start + 2 * max(entity["length"], 0)
        # A pasted "yes" or "/stop" counts, whatever style came with it.
        only_styles = end - start == len(units) and entity["type"] in ("bold", "italic", "code")
        close(start)
        if opened and not only_styles and 2 * len(opened) < reading.MAX_DEPTH:
            take(start)
            inside: list[Any] = []
            opened[-1][0].append({**entity, "text": inside})
            opened.append((inside, min(end, opened[-1][1])))
    close(len(units))
    return whole
