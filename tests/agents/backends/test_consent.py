import pytest

from agents.backends.consent import verdict

YES = [
    "Yes!",
    " y ",
    "OK.",
    "yes, please",
    "Go ahead, thanks",
    "*yes*",
    "👍🏽",
    "Sí",
    "好的。",
    "ＯＫ",
]
NO = ["no", "No thanks", "N", "Nope!", "Don’t do it.", "please don't", "no, cancel", "不要", "👎"]
NEITHER = [
    *("", "thanks", "please", "ok?", "yeah no", "no, do it", "not ok", "yesterday", "yes 2"),
    *("yes, but only the first", "> yes", '"yes"', "'yes'", "~~yes~~", "Bob: yes", "yes\nwait"),
]


@pytest.mark.parametrize(("texts", "meaning"), [(YES, True), (NO, False), (NEITHER, None)])
def test_what_people_type(texts, meaning):
    assert {text: verdict(text) for text in texts} == dict.fromkeys(texts, meaning)
