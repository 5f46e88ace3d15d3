"""A card's words, from either version of its JSON or from the summary that events carry."""

from typing import Any

from channel_plugins.feishu.api import Json
from hermit.sdk import reading

MAX_COLUMNS = 50
MAX_CELLS = 10_000
"""Of a table. An empty row costs three bytes to send, and a cell for each column to read."""

_PARTS = (
    *("header", "title", "subtitle", "text_tag_list", "label", "text", "content", "body"),
    *("fields", "elements", "columns", "actions", "extra"),
)
"""The keys under which a component keeps what it shows, from the top down."""
_TRANSLATED = ("i18n_header", "i18n", "i18n_content", "i18n_elements")
_INPUTS = {"input", "date_picker", "picker_time", "picker_datetime", "overflow"}


def read(node: Any, depth: int = 0) -> str:
    if depth > reading.MAX_DEPTH:
        return reading.TOO_DEEP
    if isinstance(node, list):
        # In a summary, a list within a list is one line.
        return reading.joined(
            "".join(read(piece, depth + 1) for piece in child)
            if isinstance(child, list)
            else read(child, depth)
            for child in node
        )
    if isinstance(node, dict):
        return _component(node, depth + 1)
    return str(node) if isinstance(node, str | int | float) else ""


def _component(node: Json, depth: int) -> str:
    tag = str(node.get("tag"))
    if tag == "table":
        return _table(node, depth)
    text = reading.joined(read(node[key], depth) for key in _PARTS if key in node)
    for key in _TRANSLATED:
        if isinstance(languages := node.get(key), dict) and (key.endswith("elements") or not text):
            text = reading.joined([text, read(next(iter(languages.values()), ""), depth)])
    match tag:
        case "a":
            return reading.link(text, node.get("href"))
        case "at":
            return f"@{node.get('user_name') or node.get('user_id') or 'someone'}"
        case "button":
            return reading.note("Button", reading.link(text, _address(node)))
        case "checker":
            return reading.item(text, checked=bool(node.get("checked")))
        case "hr":
            return "---"
        case "img" | "img_combination":
            return reading.note("Image", text, read(node.get("alt"), depth))
        case "chart":
            return reading.note("Chart", read(node.get("chart_spec"), depth))
        case "person" | "person_list":
            return reading.note("People")
    if tag in _INPUTS or "select" in tag:
        options = read(node.get("options"), depth).replace("\n", " / ")
        return reading.note("Field", text, read(node.get("placeholder"), depth), options)
    return text


def _address(button: Json) -> str | None:
    match button:
        case {"url": str(url)} | {"multi_url": {"url": str(url)}}:
            return url
        case {"behaviors": [{"default_url": str(url)}, *_]}:
            return url
    return None


def _table(table: Json, depth: int) -> str:
    columns = (table.get("columns") or [])[:MAX_COLUMNS]
    head = [str(column.get("display_name") or column["name"]) for column in columns]
    given, most = table.get("rows") or [], MAX_CELLS // max(len(columns), 1)
    rows = ([read(row.get(column["name"]), depth) for column in columns] for row in given[:most])
    rest = len(given) > most and f"[{len(given) - most} more rows are left out]"
    return reading.joined([reading.table([head, *rows]), rest])
