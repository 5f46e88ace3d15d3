"""Finds the pictures that agents give as base64: in Markdown, in an address, or in JSON."""

import mimetypes
import re
from base64 import b64decode
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from agents.wording import say
from hermit.sdk import File

FROM_TOOLS = 10
"""Only the last are sent, since an agent that works a browser takes a picture at every step."""
_HEAD = r"data:(image/[a-z0-9.+-]{1,40})(?:;[\w-]{1,20}=[\w.-]{1,80})?;base64,"
_ADDRESS = re.compile(_HEAD)
_MARKDOWN = re.compile(rf"!?\[[^\[\]\n]{{0,1000}}\]\(<?{_HEAD}")
_REST = re.compile(
    r"""(?P<data>[\w+/=-]*+(?:\r?\n[\w+/=]++)*+)(?P<end>>?(?: "[^"\n]*")?\))?""", re.ASCII
)
_UNCLOSED = re.compile(r'\r?\n?|>?(?: (?:"[^"\n]*"?)?)?')
_CODE_SIGN = re.compile(r"\n|`+")
_INNERMOST_OBJECT = re.compile(r"\{[^{}]*+\}")
_DATA_KEYS = ("data", "base64", "value")
_TYPE_KEYS = ("mimeType", "mime_type", "media_type")
_LONGEST_PLACEHOLDER = 100


class Taken(NamedTuple):
    text: str
    pictures: list[File]
    unfinished: str
    """A picture at the end that is still being written."""


def from_markdown(text: str) -> Taken:
    """Takes the `data:` images out. One inside code is an example, and stays."""
    if "data:image/" not in text:
        return Taken(text, [], "")
    kept, pictures = [], []
    position, code = 0, ""
    while opening := _MARKDOWN.search(text, position):
        kept.append(text[position : opening.start()])
        code = _open_code(kept[-1], code)
        rest = _REST.match(text, opening.end())
        assert rest
        position = rest.end()
        if code:
            kept.append(text[opening.start() : position])
        elif rest["end"] and (picture := _decoded(opening[1], rest["data"])):
            pictures.append(picture)
        elif not rest["end"] and _UNCLOSED.fullmatch(text, position):
            return Taken("".join(kept), pictures, text[opening.start() :])
        elif len(rest["data"]) > _LONGEST_PLACEHOLDER:
            kept.append(say("picture_broken"))
        else:
            kept.append(text[opening.start() : position])
    return Taken("".join(kept) + text[position:], pictures, "")


def _open_code(text: str, opened: str) -> str:
    """The backticks that are open after `text`. Only a fence outlasts its line."""
    for sign in _CODE_SIGN.finditer(text):
        if sign[0] == "\n":
            opened = opened if len(opened) > 2 else ""
        elif opened:
            opened = "" if sign[0] == opened else opened
        elif sign[0] != "`" or not text.startswith(" ", sign.end()):
            opened = sign[0]
    return opened


def from_address(address: str) -> File | None:
    head = _ADDRESS.match(address)
    return _decoded(head[1], address[head.end() :]) if head else None


def from_json(text: str) -> Iterator[File]:
    """Frameworks name a picture's two fields differently, and some run JSON and text together."""
    for found in _INNERMOST_OBJECT.finditer(text) if "image/" in text else ():
        try:
            fields = orjson.loads(found[0])
        except ValueError:
            continue
        data = next(filter(None, map(fields.get, _DATA_KEYS)), None)
        kind = next(filter(None, map(fields.get, _TYPE_KEYS)), None)
        address = f"data:{kind};base64,{data}" if kind and data else str(fields.get("url"))
        if picture := from_address(address):
            yield picture


def named(media_type: str, data: bytes) -> File:
    return File(f"picture{mimetypes.guess_extension(media_type) or ''}", media_type, data)


def _decoded(media_type: str, encoded: str) -> File | None:
    """In either alphabet, with or without line breaks and padding."""
    bare = "".join(encoded.split()).rstrip("=")
    try:
        data = b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except ValueError:
        return None
    return named(media_type, data) if data else None
