"""Compares what the chats show with what they should."""

import re
from collections import Counter
from dataclasses import dataclass, field

MARK = re.compile(r"(c\d+m\d+)p\d")
"""A piece of an answer: its conversation, its message and its place."""
_UNKNOWN = re.compile("outcome (is )?unknown", re.IGNORECASE)
_STARTED_AGAIN = re.compile('"(interrupted|waiting|retrying)"')


@dataclass
class Findings:
    """Each lists messages."""

    lost: list = field(default_factory=list)
    in_wrong_chat: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    duplicated_despite_key: list = field(default_factory=list)
    duplicated_unmarked: list = field(default_factory=list)
    duplicated_and_marked: list = field(default_factory=list)
    never_asked: list = field(default_factory=list)
    asked_twice: list = field(default_factory=list)
    """Other than in the same request, repeated by a turn whose trace says why."""
    asked_out_of_order: list = field(default_factory=list)

    @property
    def passed(self):
        return not any(found for name, found in vars(self).items() if "and_marked" not in name)

    def examine(self, expected, shown, idempotent, turns):
        """One chat: the marks it should show, its texts, and all turns' status and trace."""
        marks = [match[0] for text in shown for match in MARK.finditer(text)]
        counts = Counter(marks)
        unanswered = {m for m in _messages(expected) if turns.get(m, ("",))[0] != "answered"}
        self.lost += sorted({*_messages(m for m in expected if m not in counts), *unanswered})
        self.in_wrong_chat += _messages(m for m in counts if m not in expected)
        firsts = [mark for mark in counts if mark in expected]
        in_order = [mark for mark in expected if mark in counts]
        self.out_of_order += _messages(a for a, b in zip(firsts, in_order, strict=True) if a != b)
        for message in _messages(mark for mark in in_order if counts[mark] > 1):
            if idempotent:
                self.duplicated_despite_key.append(message)
            elif _UNKNOWN.search(turns.get(message, ("", ""))[1]):
                self.duplicated_and_marked.append(message)
            else:
                self.duplicated_unmarked.append(message)

    def examine_requests(self, expected, requests, turns):
        """One chat: the marks it should show, and the messages in each request to the agent."""
        written, repeats = _messages(expected), Counter(requests)
        counts = Counter(message for request in repeats for message in request)
        self.never_asked += [message for message in written if message not in counts]
        self.asked_twice += [message for message, count in counts.items() if count > 1]
        for request, count in repeats.items():
            if count > 1 and not _STARTED_AGAIN.search(turns[request[0]][1]):
                self.asked_twice += request
        in_order = [message for message in written if message in counts]
        self.asked_out_of_order += [a for a, b in zip(counts, in_order, strict=True) if a != b]


def _messages(marks):
    return list(dict.fromkeys(MARK.fullmatch(mark)[1] for mark in marks))
