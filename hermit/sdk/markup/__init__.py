"""Markdown, parsed once, rendered in a platform's markup and split to fit its limit."""

from hermit.sdk.markup.backslashes import as_text
from hermit.sdk.markup.base import Item, Length, Markup, Part, Rows, Style, TextFormat
from hermit.sdk.markup.delimited import DelimitedMarkup
from hermit.sdk.markup.html import HtmlMarkup
from hermit.sdk.markup.parts import render, render_first
from hermit.sdk.markup.source import SourceMarkup

__all__ = [
    "DelimitedMarkup",
    "HtmlMarkup",
    "Item",
    "Length",
    "Markup",
    "Part",
    "Rows",
    "SourceMarkup",
    "Style",
    "TextFormat",
    "as_text",
    "render",
    "render_first",
]
