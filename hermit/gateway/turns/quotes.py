"""Keeps erased words and alerts from coming back in a quote or a thread's past.

Hermit keeps no copy of what it erased. So once a rule covers a speaker, their words pass only if
a stored message holds them.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from django.db import transaction

from agents.models import ChannelState
from agents.store import withheld
from hermit.gateway.claim import Claim
from hermit.sdk import Remark
from hermit.vault import digest

ANSWERS = "answers"
"""The rule that covers all that the bot has said on a channel."""
LEFT_OUT = "No stored message has its words, so it may quote an erased message or an alert."
NEARLY_ALL = 0.9

_WORD = re.compile(r"[^\W_]+")
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] ", re.MULTILINE)
# The second line and those after it are indented.
_IN_CONTEXT = re.compile(
    r"^\[(In reply to|Earlier in this thread): (.*(?:\n  .*)*)\n?", re.MULTILINE
)


def of_person(user_id: str) -> str:
    return digest(f"person {user_id}")


def of_chat(session: str) -> str:
    """For a direct chat, since not every platform says there who wrote what is quoted."""
    return digest(f"chat {session}")


def add_rules(channel_id: str, *rules: str) -> None:
    with transaction.atomic():
        row, _ = ChannelState.objects.select_for_update().get_or_create(
            channel_id=channel_id,
            account=withheld.RULES,
            key=withheld.RULES,
            defaults={"value": []},
        )
        if not set(rules) <= set(row.value):
            row.value = sorted({*row.value, *rules})
            row.save()


class Words:
    """A text without its markup, which a platform changes before it quotes."""

    def __init__(self, text: str) -> None:
        self._text = text.casefold()

    @cached_property
    def _all(self) -> list[str]:
        return _WORD.findall(self._text)

    @cached_property
    def _distinct(self) -> set[str]:
        return set(self._all)

    @cached_property
    def _joined(self) -> str:
        return "".join(self._all)

    @cached_property
    def _quoted(self) -> set[str]:
        """Without the numbers of lists, which rendering counts anew."""
        return set(_WORD.findall(_LIST_NUMBER.sub("", self._text)))

    def are_from(self, source: "Words", share: float = 1) -> bool:
        # Markup inside a word splits it, and an excerpt can begin or end inside one.
        missing = [
            word
            for word in self._quoted - source._distinct
            if (len(word) < 4 and word.isascii()) or word not in source._joined
        ]
        return len(self._quoted) - len(missing) >= share * len(self._quoted)

    def repeat(self, sources: Iterable["Words"]) -> bool:
        return bool(self._quoted) and any(self.are_from(each, NEARLY_ALL) for each in sources)


def remove(context: str, unwanted: Callable[[bool, str, str], bool]) -> str:
    """A stored context without some remarks. `unwanted(is replied to, name, text)` picks them."""

    def kept(match: re.Match[str]) -> str:
        name, _, text = match[2].partition(": ")
        return "" if unwanted(match[1] == "In reply to", name, text) else match[0]

    return _IN_CONTEXT.sub(kept, context)


async def _under_rules(claim: Claim, remarks: Sequence[Remark]) -> tuple[list[Remark], bool]:
    """Those that a rule covers, and whether one covers the whole chat."""
    turn = claim.turn
    rules = set(await claim.read(withheld.rules, turn.channel_id))
    whole_chat = not turn.is_group and bool(
        rules & {of_chat(turn.session), of_person(turn.sender_id)}
    )
    bots = ANSWERS in rules or of_person(turn.sender_id) in rules
    return [
        remark
        for remark in remarks
        if whole_chat or (bots and _is_bots(claim, remark)) or of_person(remark.sender.id) in rules
    ], whole_chat


def _is_bots(claim: Claim, remark: Remark) -> bool:
    return remark.sender.is_bot or remark.sender.id == claim.turn.account


async def uncovered(claim: Claim, remarks: Sequence[Remark]) -> list[Remark]:
    covered, _ = await _under_rules(claim, remarks)
    return [remark for remark in remarks if remark not in covered]


async def passing(claim: Claim, remarks: Sequence[Remark]) -> list[Remark]:
    turn = claim.turn
    covered, whole_chat = await _under_rules(claim, remarks)
    if not covered:
        return list(remarks)
    rows = await claim.read(
        withheld.still_stored, turn.agent_id, turn.channel_id, turn.conversation_id
    )

    def unknown() -> list[Remark]:
        stored = [(sender_id, Words(text), Words(reply)) for sender_id, text, reply in rows]

        def is_stored(remark: Remark) -> bool:
            words, ours = Words(remark.text), whole_chat or _is_bots(claim, remark)
            return any(
                (sender_id == remark.sender.id and words.are_from(text))
                or (ours and words.are_from(reply))
                for sender_id, text, reply in stored
            )

        return [remark for remark in covered if not is_stored(remark)]

    if dropped := await asyncio.to_thread(unknown):
        claim.note("quote_withheld", LEFT_OUT)
    return [remark for remark in remarks if remark not in dropped]
