import pytest
from hermit_channel_whatsapp.markup import TEXT
from hypothesis import given, settings
from hypothesis import strategies as st

from hermit.sdk.markup import render
from tests.sdk.markup.test_properties import answers, letters


@pytest.mark.parametrize(
    ("markdown", "sent"),
    [
        ("**注意：**请保存", "*注意*：请保存"),
        ("这是**重点**内容", "这是 *重点* 内容"),
        ("**H**yper", "Hyper"),
        (r"Edit __init__.py or \*this\*", "Edit `__init__.py` or `*this*`"),
        (
            "2*3*4 or 2 * 3, snake_case_name, ~5 to ~10",
            "2*3*4 or 2 * 3, snake_case_name, ~5 to ~10",
        ),
        ("**All *.py files**", "*All* `*.py` *files*"),
        ("https://a.example/_b_", "https://a.example/_b_"),
    ],
)
def test_marks_are_put_only_where_they_work(markdown, sent):
    assert [part.text for part in render(markdown, TEXT)] == [sent]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(answers | st.text("*_~`a字： \n\\"))
def test_no_stand_in_is_sent(markdown):
    sent = "".join(part.text for part in render(markdown, TEXT))
    assert letters(sent) == letters(markdown) and not set(sent) & set("\x01\x02\x03\x04\x05\x06")
