"""Writes a stretch of a document in a platform's markup."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import cast
from urllib.parse import quote

from hermit.sdk.markup.base import Item, Markup, Style
from hermit.sdk.markup.tree import Node

_PLAIN = Markup()
_UNSAFE_IN_URL = re.compile(r"[\x00-\x20<>\"|`\\]")
_Open = frozenset[str]
"""The kinds of node that are open around the one being written."""


def around(body: str, wrap: Callable[[str], str]) -> str:
    """Wrap all but the space at the ends, which would keep delimiters from working."""
    core = body.strip()
    if not core:
        return body
    return body[: len(body) - len(body.lstrip())] + wrap(core) + body[len(body.rstrip()) :]


def grid(table: Node, start: int, end: int, write: Callable[[Node], str]) -> list[list[str]]:
    """A table's rows within a stretch. Cells outside it are empty. No rows if all are."""
    rows = [
        [write(cell) if cell.start < end and start < cell.end else "" for cell in row.children]
        for row in table.within(start, end)
    ]
    return rows if any(map(any, rows)) else []


class Writer:
    def __init__(self, markup: Markup, start: int, end: int, *, keeps_depth: bool = False) -> None:
        self.markup = markup
        self.start = start
        self.end = end
        self.keeps_depth = keeps_depth
        """Whether a list stays indented when the item that holds it is in the part before."""

    def blocks(self, parent: Node, depth: int = 0, quoted: bool = False) -> str:
        markup = self.markup
        written = self.pieces(parent, depth, quoted)
        tight = parent.kind == "item"
        apart = sum(is_paragraph for is_paragraph, _ in written) > 1 if tight else len(written) > 1
        blocks = [markup.paragraph(body) if apart and prose else body for prose, body in written]
        # A fence or a quote works only at the start of a line, so not after a list marker.
        if tight and written and not written[0][0]:
            blocks.insert(0, "")
        return markup.join(blocks, tight=tight)

    def pieces(self, parent: Node, depth: int, quoted: bool) -> list[tuple[bool, str]]:
        """Each block that shows anything, and whether it is a paragraph."""
        pieces = []
        for node in parent.within(self.start, self.end):
            if node.kind == "list":
                pieces += self.items(node, depth, quoted)
            elif node.kind == "quote" and quoted and not self.markup.nested_quotes:
                pieces += self.pieces(node, 0, quoted)
            elif body := self.block(node, quoted):
                pieces.append((node.kind in ("paragraph", "literal"), body))
        return pieces

    def items(self, node: Node, depth: int, quoted: bool) -> list[tuple[bool, str]]:
        pieces = []
        items = []
        for item in node.within(self.start, self.end):
            if item.start < self.start:  # Its marker is in the part before.
                pieces += self.pieces(item, depth + self.keeps_depth, quoted)
            else:
                items.append(Item(item.number, self.blocks(item, depth + 1, quoted)))
        return [*pieces, (False, self.markup.items(items, depth))] if items else pieces

    def block(self, node: Node, quoted: bool) -> str:
        markup = self.markup
        match node.kind:
            case "paragraph":
                return self.line(node)
            case "heading":
                level = node.number or 1
                if markup.has_heading(level):
                    body = self.line(node)
                else:
                    body = self.inline(node, frozenset({"bold"})).strip()
                    body = markup.lines(self.styled("bold", body))
                return body and markup.heading(level, body)
            case "quote":
                body = self.blocks(node, 0, True)
                return body and markup.quote(body)
            case "code_block":
                code = node.clip(self.start, self.end).strip("\n")
                return markup.code_block(code, node.language) if code.strip() else ""
            case "table":
                cells = self if markup.native_tables else Writer(_PLAIN, self.start, self.end)
                rows = grid(node, self.start, self.end, cells.line)
                return markup.table(rows, self.start <= node.start) if rows else ""
            case "rule":
                return markup.rule() if self.start <= node.start else ""
            case _:
                text = node.clip(self.start, self.end).strip()
                return markup.lines(markup.escape(text, code=False))

    def line(self, node: Node) -> str:
        return self.markup.lines(self.inline(node, frozenset()).strip())

    def inline(self, parent: Node, inside: _Open) -> str:
        pieces = []
        # Neighbouring text is escaped as one, so that a hook sees whole words.
        for is_text, nodes in groupby(parent.within(self.start, self.end), _is_text):
            if is_text:
                text = "".join(
                    node.text if node.kind == "escape" else node.clip(self.start, self.end)
                    for node in nodes
                )
                pieces.append(self.markup.escape(text, code=False))
            else:
                pieces += [self.span(node, inside) for node in nodes]
        return "".join(pieces)

    def span(self, node: Node, inside: _Open) -> str:
        if node.kind == "url":
            return self.markup.escape(node.clip(self.start, self.end), code=True)
        if node.kind == "code":
            code = node.clip(self.start, self.end)
            return self.markup.code(code) if code.strip() else code
        body = self.inline(node, inside | {node.kind})
        if node.kind == "link":
            whole = self.start <= node.start and node.end <= self.end
            bare = whole and _is_own_label(node)
            label = self.markup.escape(node.text, code=True) if bare else body.replace("\n", " ")
            return around(label, lambda label: self.link(label, node.text, "link" in inside))
        return body if node.kind in inside else self.styled(cast(Style, node.kind), body)

    def styled(self, style: Style, body: str) -> str:
        return "\n".join(
            around(line, lambda core: self.markup.style(style, core)) for line in body.split("\n")
        )

    def link(self, label: str, url: str, nested: bool) -> str:
        scheme, colon, _ = url.partition(":")
        if nested or not colon or scheme.lower() not in self.markup.link_schemes:
            return self.markup.spelled_link(label, url)
        return self.markup.link(label, _UNSAFE_IN_URL.sub(lambda match: quote(match[0]), url))


def _is_text(node: Node) -> bool:
    return node.kind in ("text", "escape")


def _is_own_label(link: Node) -> bool:
    label = [(child.kind, child.text) for child in link.children]
    return label in ([], [("text", link.text)])
