"""What a person sees of a message, by each platform's rules. None of this uses Hermit's parser."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

import cmarkgfm
import discord_markdown
from cmarkgfm.cmark import Options

from tests.fakes.signal import parse_styled
from tests.fakes.telegram import rendered

_BLOCKS = {"p", "br", "li", "pre", "blockquote", "th", "td", "hr", "ul", "ol"}
_KNOWN = _BLOCKS | {"b", "strong", "i", "em", "s", "del", "a", "code", "input", "table", "thead"}
_KNOWN |= {"tbody", "tr", "h1", "h2", "h3", "h4", "h5", "h6"}


@dataclass
class Seen:
    text: str = ""
    """A link's address follows it in brackets."""
    bold: str = ""


class _Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.seen, self.open, self.numbers = Seen(), [], []

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag in _BLOCKS or tag[0] == "h":
            self.seen.text += "\n"
        if tag in ("ul", "ol"):
            self.numbers.append(int(attributes.get("start", 1)) if tag == "ol" else None)
        elif tag == "li" and self.numbers[-1] is not None:
            self.seen.text += f"{self.numbers[-1]}. "
            self.numbers[-1] += 1
        elif tag == "input":
            self.seen.text += "☑" if "checked" in attributes else "☐"
        if tag in _KNOWN - {"br", "hr", "input"}:
            self.open.append((tag, attributes, len(self.seen.text)))

    def handle_endtag(self, tag):
        if tag not in _KNOWN - {"br", "hr", "input"}:
            return
        opened, attributes, start = self.open.pop()
        assert opened == tag
        body = self.seen.text[start:]
        if tag in ("b", "strong", "th") or tag[0] == "h" or attributes.get("class") == "heading":
            self.seen.bold += body
        if tag == "a" and attributes["href"].startswith("https://link."):
            self.seen.text += f" ({attributes['href']})"
        if tag in ("ul", "ol"):
            self.numbers.pop()
        if tag in _BLOCKS or tag[0] == "h":
            self.seen.text += "\n"

    def handle_data(self, data):
        self.seen.text += data


def html(text):
    page = _Page()
    page.feed(text)
    page.close()
    return page.seen


def telegram(text):
    rendered({"text": text, "parse_mode": "HTML"})
    return html(text)


def gfm(text):
    """By cmark-gfm, GitHub's own parser."""
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    extensions = ["table", "strikethrough", "autolink", "tasklist"]
    return html(cmarkgfm.markdown_to_html_with_extensions(text, options, extensions))


def commonmark(text):
    """The same, without knowing bare addresses or tasks."""
    extensions = ["table", "strikethrough"]
    return html(
        cmarkgfm.markdown_to_html_with_extensions(text, Options.CMARK_OPT_UNSAFE, extensions)
    )


def discord(text):
    """By discord-markdown-py."""
    seen = Seen()

    def shown(nodes):
        return "".join(each(node["type"], node.get("value")) for node in nodes)

    def each(kind, value):
        match kind:
            case "text" | "code":
                return value
            case "bold" | "heading":
                body = shown(value) if kind == "bold" else shown(value["content"]) + "\n"
                seen.bold += body
                return body
            case "italic" | "strikethrough":
                return shown(value)
            case "paragraph" | "quote" | "empty":
                return shown(value or ()) + "\n"
            case "code_block":
                return f"\n{value['content']}\n"
            case "link":
                return f"{shown(value['text'])} ({value['url']})" if value["text"] else value["url"]
            case "emoji":
                return value["value"]
            case "list":
                first = value.get("value")
                return "".join(
                    ("" if first is None else f"{first + at}. ") + shown(item["content"])
                    for at, item in enumerate(value["items"])
                )
        return f"<{kind}>"

    seen.text = shown(discord_markdown.parse(text))
    return seen


def signal(text):
    shown, ranges = parse_styled(text)
    units, bold = shown.encode("utf-16-le"), ""
    for start, length, style in (each.split(":") for each in ranges):
        if style == "BOLD":
            bold += units[2 * int(start) : 2 * (int(start) + int(length))].decode("utf-16-le")
    return Seen(shown, bold)


_WHATSAPP = re.compile(
    r"```(?P<block>(?s:.+?))```|(?P<address>https?://[^\s`]*[^\s`*_~])"
    r"|(?<![^\W_])(?P<mark>[*_~`])(?P<body>\S|\S.*?\S)(?P=mark)(?![^\W_])"
)


def whatsapp(text):
    """A mark needs a word's edge outside it and no space inside. Code holds no styles."""
    seen = Seen()

    def shown(match):
        if not match["mark"] or match["mark"] == "`":
            return match["block"] or match["address"] or match["body"]
        body = _WHATSAPP.sub(shown, match["body"])
        seen.bold += body if match["mark"] == "*" else ""
        return body

    seen.text = _WHATSAPP.sub(shown, text)
    return seen


def plain(text):
    return Seen(text, bold=text)
