"""Whatever its shape, a text costs work and messages in proportion to its length."""

import re

import pytest

from hermit.sdk.markup import HtmlMarkup, SourceMarkup, TextFormat, effort, render, render_first
from tests.sdk.markup.dialects import FewTags, NoPings
from tests.sdk.markup.shapes import ADDRESS, SHAPES, WIDE

PAGE = TextFormat(1 << 30, markup=HtmlMarkup())
FORMATS = [
    PAGE,
    TextFormat(500, markup=FewTags()),
    TextFormat(500, markup=NoPings()),
    TextFormat(500, one_line=True),
]


def counted(function, text, format):
    """Its steps, and its result."""
    steps = []
    with effort.pausing(lambda: steps.append(None)):
        result = function(text, format)
    return len(steps), result


@pytest.mark.parametrize("name", SHAPES)
def test_work_and_output_are_in_proportion(name):
    text = SHAPES[name](2400)
    for format in FORMATS:
        steps, parts = counted(render, text, format)
        assert steps < 60 * len(text)
        assert sum(len(part.text) for part in parts) < 22 * len(text)
        assert format.one_line or len(parts) < 12 * len(text) / format.limit + 1


@pytest.mark.parametrize("name", ["one cell a row", "definitions", "many styles"])
def test_a_preview_costs_no_more_as_the_answer_grows(name):
    short, long = (counted(render_first, SHAPES[name](n), FORMATS[1]) for n in (2000, 200_000))
    assert short == long


def test_a_table_ends_before_its_empty_cells_outnumber_its_text():
    parts = render(WIDE + "|b|\n" * 2400, TextFormat(4096, markup=FewTags()))
    assert parts[0].text.startswith("<pre>a | a") and len(parts) <= 4
    assert sum(part.text.count("b") for part in parts) == 2400


def test_a_table_with_short_rows_among_full_ones_stays_whole():
    rows = "| Part one |\n| 1 | 2 | 3 | 4 | 5 | 6 |\n| x |\n" * 100
    [part] = render("|a|b|c|d|e|f|\n|-|-|-|-|-|-|\n" + rows, PAGE)
    assert part.text.count("<tr>") == 301


def test_a_table_that_would_be_mostly_padding_is_not_aligned():
    [part] = render(f"|{'a' * 40}|b|\n|-|-|\n" + "||c|\n" * 50, TextFormat())
    assert part.text.endswith("\n  | c")


def test_references_become_text_before_they_multiply_an_address():
    [part] = render(f"[r]: {ADDRESS}{'x' * 1000}\n\n" + "[r] " * 100, PAGE)
    assert 5 < part.text.count("<a ") < 10 and part.text.endswith("[r] [r]</p>")


@pytest.mark.parametrize("markup", [FewTags(), SourceMarkup()])
def test_markup_that_leaves_no_room_for_text_is_sent_as_written(markup):
    text = "123456789. " * 11 + "a\n" * 2000
    parts = render(text, TextFormat(300, markup=markup))
    assert len(parts) < 20
    assert re.sub(r"\s", "", "".join(part.text for part in parts)) == re.sub(r"\s", "", text)


def test_text_too_costly_to_parse_is_still_escaped(monkeypatch):
    monkeypatch.setattr(effort, "MAX_STEPS", 3)
    text = "**<b>** `@all` *and* more"
    assert render(text, PAGE)[0].text == "**&lt;b&gt;** `@all` *and* more"
    assert render(text, TextFormat(markup=NoPings()))[0].text == text.replace("@", "(at)")
