import pytest

from hermit.sdk.markup import DelimitedMarkup, Part, TextFormat, render

LINES = TextFormat(limit=30, unit="bytes", one_line=True)


@pytest.mark.parametrize(
    ("markdown", "lines"),
    [
        ("One\nTwo\n\n\nThree", ["One", "Two", "Three"]),
        ("Hi\rQUIT\r\nBye", ["Hi", "QUIT", "Bye"]),
        ("# Steps\n1. Wash\n   - well\n2. Dry", ["Steps", "1. Wash", "  • well", "2. Dry"]),
        ("```py\nif a:\n\tb()\n\nc()\n```", ["if a:", "    b()", "c()"]),
        ("> Said\n> twice", ["> Said", "> twice"]),
        ("|a|b|\n|-|-|\n|1|2|", ["a | b", "1 | 2"]),
        ("Hi\n" + "word " * 8 + "\nBye", ["Hi", "word " * 5 + "word", "word word", "Bye"]),
    ],
)
def test_each_line_is_a_message(markdown, lines):
    assert render(markdown, LINES) == [Part(line, line) for line in lines]


def test_a_markups_own_control_characters_stay_out_of_the_plain_text():
    class Codes(DelimitedMarkup):
        bold = "\x02"

    parts = render("**One\ntwo** \x02", TextFormat(markup=Codes(), one_line=True))
    assert parts == [Part("\x02One\x02", "One"), Part("\x02two\x02 ␂", "two ␂")]


def test_control_characters_show_as_symbols_in_any_format():
    shown = "␛[2J␁ACTION\nnext"
    assert render("\x1b[2J\x01ACTION\rnext", TextFormat()) == [Part(shown, shown)]
