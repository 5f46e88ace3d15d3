"""Writes a stretch of a document as Markdown that stands by itself.

Whole top-level blocks are copied from the source. One that is cut is written anew.
"""

import re

from hermit.sdk.markup.tree import Node
from hermit.sdk.markup.writer import around, grid

_BLOCK_MARKER = re.compile(r"^(?=#{1,6} |>|[-+*] |~~~|```+[^`\n]*$)", re.MULTILINE)


class Excerpt:
    cell_break = "<br>"

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end

    def blocks(self, parent: Node) -> str:
        pieces: list[str] = []
        for node in parent.within(self.start, self.end):
            if body := self.block(node):
                hugs = parent.kind == "item" and node.kind == "list" and _may_interrupt(body)
                pieces += ["\n" if hugs else "\n\n", body]
        return "".join(pieces[1:])

    def is_copied(self, node: Node) -> bool:
        return bool(node.source) and self.start <= node.start and node.end <= self.end

    def block(self, node: Node) -> str:
        if self.is_copied(node):
            return node.source
        match node.kind:
            case "paragraph":
                return self.paragraph(node)
            case "heading":
                body = self.line(node).replace("\n", " ")
                return body and f"{'#' * (node.number or 1)} {body}"
            case "quote":
                body = self.blocks(node)
                return body and "> " + body.replace("\n", "\n> ")
            case "list":
                items = node.within(self.start, self.end)
                return "".join(map(self.item, items, self.delimiters(items))).strip("\n")
            case "code_block":
                return self.code_block(node)
            case "table":
                return self.table(node)
            case "rule":
                return "___" if self.start <= node.start else ""
            case _:
                return node.clip(self.start, self.end).strip()

    def paragraph(self, node: Node) -> str:
        return _BLOCK_MARKER.sub(r"\\", self.line(node))

    def delimiters(self, items: list[Node]) -> list[str]:
        return [item.opening for item in items]

    def item(self, node: Node, delimiter: str) -> str:
        body = self.blocks(node)
        if node.start < self.start:  # Its marker is in the part before.
            return f"{body}\n\n"
        marker = f"{'' if node.number is None else node.number}{delimiter} "
        return (marker + body.replace("\n", "\n" + " " * len(marker))).rstrip() + "\n"

    def code_block(self, node: Node) -> str:
        code = node.clip(self.start, self.end).strip("\n")
        if not code.strip():
            return ""
        sign = node.opening[:1] or "`"
        longest = max(map(len, re.findall(f"(?m)^[ \t]*({sign}+)", code)), default=0)
        fence = sign * max(3, longest + 1)
        return f"{fence}{node.language}\n{code}\n{fence}"

    def table(self, node: Node) -> str:
        rows = grid(node, self.start, self.end, self.cell)
        if not rows:
            return ""
        if node.start < self.start:  # A table needs a header, and no text may be repeated.
            rows.insert(0, [""] * len(rows[0]))
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def cell(self, node: Node) -> str:
        return self.line(node).replace("|", r"\|").replace("\n", self.cell_break)

    def line(self, node: Node) -> str:
        return self.inline(node).strip()

    def inline(self, parent: Node) -> str:
        return "".join(map(self.span, parent.within(self.start, self.end)))

    def span(self, node: Node) -> str:
        if node.kind in ("text", "url"):
            text = node.clip(self.start, self.end)
            return node.opening + text + node.closing if text == node.text else text
        if node.kind == "escape":
            return node.opening
        if node.kind == "code":
            code = node.clip(self.start, self.end)
            space = " " if "`" in code else ""
            return f"{node.opening}{space}{code}{space}{node.opening}" if code.strip() else code
        if not node.children:
            return node.opening + node.closing
        return around(self.inline(node), lambda body: f"{node.opening}{body}{node.closing}")


def _may_interrupt(written_list: str) -> bool:
    """Whether a list is still one when it follows a paragraph with no blank line."""
    return written_list.startswith(("- ", "* ", "+ ", "1. ", "1) "))
