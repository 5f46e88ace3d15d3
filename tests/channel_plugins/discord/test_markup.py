import pytest

from channel_plugins.discord.markup import TEXT
from hermit.sdk.markup import render


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# One\n\n#### Four", "# One\n\n**Four**"),
        ("__bold__ and _slanted_", "**bold** and *slanted*"),
        ("2*3*4, snake_case, __init__.py", r"2\*3\*4, snake_case, \_\_init\_\_.py"),
        ("a || b || c | d", r"a \|\| b \|\| c | d"),
        ("See https://x.test/_a_/b*c now", "See https://x.test/_a_/b*c now"),
        ("[docs](https://x.test/a_b)", "[docs](https://x.test/a_b)"),
        ("```py\na_ = b * 2\n```", "```py\na_ = b * 2\n```"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "```\na | b\n--+--\n1 | 2\n```"),
    ],
)
def test_markdown_becomes_discords(markdown, expected):
    assert [part.text for part in render(markdown, TEXT)] == [expected]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [("1. a\n5. b", "1\\. a\n5\\. b"), ("a\n-# b", "a\n\\-# b"), ("aa:ab:cd", "aa\\:ab:cd")],
)
def test_what_only_discord_would_take_for_markup_is_escaped(markdown, expected):
    assert [part.text for part in render(markdown, TEXT)] == [expected]
