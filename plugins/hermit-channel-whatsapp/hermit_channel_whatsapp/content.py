"""What a message shows, as Markdown."""

from collections.abc import Iterator
from typing import Any

import orjson

from hermit.sdk import read_json, reading

Json = dict[str, Any]

MEDIA = {"image", "audio", "video", "document"}

_ADDRESS_PARTS = ("street", "zip", "city", "state", "country")
_WITHHELD = {"poll": "a poll", "poll_creation": "a poll", "edit": "an edit"}


def objects(parent: Any, key: str) -> list[Json]:
    """The objects listed under a key. Whatever has another shape is passed over."""
    items = parent.get(key) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def text_of(message: Json) -> str | None:
    """None if it cannot be put into words."""
    text = _body(message["type"], message.get(message["type"]))
    if text is None or not ("context" in message or "referral" in message):
        return text
    return reading.joined([*_origins(message), text])


def withheld(message: Json) -> str:
    """Of some kinds, Meta passes on only the name."""
    kind = (message.get("unsupported") or {}).get("type")
    return _WITHHELD.get(str(kind), "this kind of message")


def _body(kind: str, content: Any) -> str | None:
    match kind:
        case "text":
            return _string(content["body"])
        case "button":
            return _string(content["text"])
        case "interactive":
            return _answer(content["type"], content.get(content["type"]))
        case "location":
            point = f"{content['latitude']}, {content['longitude']}"
            place = map(content.get, ("name", "address", "url"))
            return reading.note("Location", *place, point)
        case "contacts":
            return reading.joined(map(_contact, content))
        case "order":
            return _order(content)
        case "sticker":
            return reading.note("Sticker")
    return _string(content.get("caption") or "") if kind in MEDIA else None


def _string(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError("The message's text is not a string.")
    return text


def _origins(message: Json) -> Iterator[str]:
    context = message.get("context") or {}
    if context.get("frequently_forwarded"):
        yield reading.note("Forwarded many times")
    elif context.get("forwarded"):
        yield reading.note("Forwarded")
    if product := context.get("referred_product"):
        catalog = f"catalog {product.get('catalog_id')}"
        yield reading.note("About a product", product.get("product_retailer_id"), catalog)
    if source := message.get("referral"):
        link = reading.link(source.get("headline"), source.get("source_url"))
        kind = "From a post" if source.get("source_type") == "post" else "From an ad"
        yield reading.note(kind, link, source.get("body"))


def _answer(kind: str, answer: Any) -> str | None:
    match kind:
        case "button_reply" | "list_reply":
            return reading.joined([answer["title"], answer.get("description")], "; ")
        case "nfm_reply":
            fields = dict(read_json(answer["response_json"]))
            fields.pop("flow_token", None)  # The business's own secret, which nobody sees.
            return reading.note("Form", fields and orjson.dumps(fields).decode())
        case "call_permission_reply":
            return reading.note("Answer to a request to call", answer["response"])
    return None


def _contact(card: Json) -> str:
    work = card.get("org") or {}
    addresses = objects(card, "addresses")
    return reading.note(
        "Contact",
        (card.get("name") or {}).get("formatted_name"),
        *map(work.get, ("title", "department", "company")),
        *(each.get(key) for key in ("phone", "email", "url") for each in objects(card, f"{key}s")),
        *(reading.joined(map(each.get, _ADDRESS_PARTS), " ") for each in addresses),
        card.get("birthday") and f"born {card['birthday']}",
    )


def _order(order: Json) -> str:
    rows = [
        [
            str(item["product_retailer_id"]),
            str(item["quantity"]),
            reading.joined([str(item.get("item_price", "")), item.get("currency")], " "),
        ]
        for item in objects(order, "product_items")
    ]
    head = reading.note("Order", f"catalog {order.get('catalog_id')}")
    table = reading.table([["Product", "Quantity", "Price each"], *rows])
    return reading.joined([head, table, order.get("text")], "\n\n")
