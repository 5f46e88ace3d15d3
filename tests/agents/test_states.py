"""The table of a turn's states, and the two writers that follow it."""

import itertools
import random
import re
from pathlib import Path

import pytest
from django.db import connections

from agents import states
from agents.models import Agent, Channel, Conversation, Turn
from agents.progress import step
from agents.states import ENDED, ENTRIES, HELD, WAITING, Move, State, Status, steps
from agents.store import moves
from agents.store.commits import Store

ROOT = Path(__file__).parents[2]


def choices():
    for move, to in itertools.product(Move, (None, *Status)):
        try:
            steps(move, to)
        except ValueError:
            continue
        yield move, to


CHOICES = list(choices())


def reached_from(start, without=()):
    found, fresh = set(), set(start)
    while fresh:
        found |= fresh
        ways = [steps(*choice) for choice in CHOICES if choice[0] not in without]
        fresh = {way[state] for way in ways for state in fresh if state in way} - found
    return found


STATES = reached_from(ENTRIES)


def test_every_row_of_the_table_can_be_reached():
    assert {state for choice in CHOICES for state in steps(*choice)} <= STATES
    assert {state.status for state in STATES} == set(Status)


def test_every_turn_can_end_with_no_help_from_an_operator():
    for state in STATES:
        ahead = reached_from([state], without=(Move.CANCEL, Move.JOIN, Move.STOP, Move.RETRY))
        assert any(each.phase == ENDED for each in ahead), state


def test_what_the_statuses_promise():
    for status, phase in STATES:
        assert (status in states.UNDER_WAY) <= (phase != ENDED)
        assert (status in (Status.ANSWERED, Status.EXPIRED)) <= (phase == ENDED)
        assert (status == Status.RUNNING) <= (phase == HELD)
        assert (status == Status.QUEUED) <= (phase == WAITING)


def test_only_a_retry_asks_the_agent_again_once_it_is_decided():
    decided = [state for state in STATES if state.status not in states.FOR_THE_AGENT]
    ahead = reached_from(decided, without=[Move.RETRY])
    assert not {state.status for state in ahead} & set(states.FOR_THE_AGENT)


def test_the_docs_draw_every_move():
    page = (ROOT / "docs/architecture.md").read_text()
    assert all(f"`{move.name}`" in page for move in Move)


def test_no_other_statement_writes_a_state():
    sources = [*(ROOT / "agents").rglob("*.py"), *(ROOT / "hermit").rglob("*.py")]
    changes = {
        (path.name, change)
        for path in sources
        for change in re.findall(r"UPDATE agents_turn SET(.*?)WHERE", path.read_text(), re.DOTALL)
    }
    assert len(changes) > 1
    writers = {name for name, text in changes if re.search(r"(status|pending|holder)( =|})", text)}
    assert writers == {"moves.py"}
    with pytest.raises(TypeError):
        Turn.objects.update(status=Status.ANSWERED)


@pytest.fixture
async def store(transactional_db):
    running = Store()
    yield running
    await running.close()
    connections.close_all()


def stored_state(turn):
    turn.refresh_from_db()
    assert (turn.finished_at is None) == turn.pending
    phase = ENDED if not turn.pending else HELD if turn.holder else WAITING
    assert phase == HELD or turn.holder is None
    return State(Status(turn.status), phase)


@pytest.mark.parametrize("seed", range(3))
async def test_a_random_walk_in_sql_and_the_orm_follows_the_table(seed, store):
    agent, dice, taken = Agent.objects.create(id="bot"), random.Random(seed), set()
    owners = {"agent": agent, "channel": Channel.objects.create(agent=agent)}

    def in_sql(tx, move, to, turn_id):
        return len(moves.apply(tx, move, "reason = ''", "id = ?", turn_id, to=to, holder="node:1"))

    for number, state in enumerate(sorted(ENTRIES, key=str) * 2):
        turn = Turn.objects.create(
            **owners,
            conversation=Conversation.objects.create(**owners, session=number),
            message_id=number,
            status=state.status,
            pending=state.phase != ENDED,
            finished_at=1 if state.phase == ENDED else None,
        )
        for _ in range(40):
            allowed = [choice for choice in CHOICES if state in steps(*choice)]
            move, to = dice.choice(allowed if dice.random() < 0.7 else CHOICES)
            if move is Move.CLAIM or dice.random() < 0.5:
                moved = await store.submit("", in_sql, move, to, turn.id)
            else:
                moved = Turn.objects.filter(id=turn.id).move(move, to, trace=step("moved"))
            assert moved == (state in steps(move, to)), (state, move, to)
            state = steps(move, to).get(state, state)
            assert stored_state(turn) == state, (move, to)
            taken.add((move, moved))
    assert len(taken) > len(Move) * 1.5
