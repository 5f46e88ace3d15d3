"""Putting a split paste together."""

import random

import pytest

from agents.bursts import Member, text_of
from agents.envelope import Envelope

LIMIT = 4096


def joined(parts, gap=0):
    envelope = Envelope(split_at=LIMIT)
    return text_of([Member(n, text, "", 1 + n * gap, envelope) for n, text in enumerate(parts)])


def cut_at(separator, text):
    """As late as it can, and the separator is dropped."""
    while len(text) > LIMIT:
        end = text.rindex(separator, 0, LIMIT + 1)
        yield text[:end]
        text = text[end + 1 :]
    yield text


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("separator", ["\n", " ", ""])
def test_a_paste_is_as_it_was(seed, separator):
    dice = random.Random(seed)
    words = ["".join(dice.choices("abcé字", k=dice.randint(1, 12))) for _ in range(3000)]
    paste = (separator or " ").join(words)
    if separator:
        parts = list(cut_at(separator, paste))
        # Nothing tells a part that is full by chance from one that was cut inside a word.
        paste = "".join(it + separator * (len(it) < LIMIT) for it in parts[:-1]) + parts[-1]
    else:
        parts = [paste[start : start + LIMIT] for start in range(0, len(paste), LIMIT)]
    assert len(parts) > 4 and joined(parts) == paste


def test_a_limit_may_count_utf16_units():
    assert joined(["😀" * (LIMIT // 2), "😀"]) == "😀" * (LIMIT // 2 + 1)


def test_a_part_that_lost_its_mention_is_still_cut_inside_a_word():
    assert joined(["x" * (LIMIT - 10), "yz more"]).endswith("xyz more")


@pytest.mark.parametrize(("length", "gap"), [(LIMIT, 60), (LIMIT // 2, 0), (LIMIT * 2, 0)])
def test_other_messages_begin_a_line(length, gap):
    assert joined(["x" * length, "y"], gap) == "x" * length + "\ny"
