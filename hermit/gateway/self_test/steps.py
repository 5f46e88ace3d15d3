"""Moves a self-test on, inside a transaction. Any process may, and doing it twice is harmless."""

import time
from typing import NamedTuple

from agents.envelope import Envelope
from agents.models import Agent, SelfTest
from agents.progress import Progress, as_json
from agents.questions import showing
from agents.questions.checking import LONGEST_SECONDS, checked
from agents.self_tests import TURN_PREFIX, Step, Verdict
from agents.states import FAILED, SENDING
from agents.store import arrivals, self_tests, stops
from agents.store.arrivals import Arrival, ConversationFacts, Decision
from agents.store.self_tests import Run, Stored
from agents.store.transactions import Transaction
from agents.wording import Wording
from hermit.gateway.self_test import results, samples
from hermit.sdk import Option, Question

CODE_SECONDS = 600.0
SEND_SECONDS = 120.0
PERSON_SECONDS = 300.0
WHOLE_SECONDS = 3600.0
"""More than all of the waits together."""
GRACE_SECONDS = 5.0
"""For a turn that is too late to end by itself, which gives the better reason."""
REASON = "Part of a self-test. The agent has no part in it."
LAST = "over"
"""Ends the message id of the turn that says so."""

Status = SelfTest.Status


class Moved(NamedTuple):
    conversation_id: int | None
    queued: int | None
    withdrawn: list[int]


class Steps:
    def __init__(self, tx: Transaction, agent: Agent, run: Run) -> None:
        self._tx, self._agent, self._run = tx, agent, run
        self._first = self._turn(run.state.steps[0].sent_id)
        """The message with the code, which says where to write."""
        self._queued: int | None = None
        self._withdrawn: list[int] = []

    def advance(self) -> Moved:
        run = self._run
        if run.status == Status.WAITING and time.time() > run.deadline:
            cause = (
                f"No message with the code reached Hermit within {_words(CODE_SECONDS)}. If it "
                "was sent, the channel does not receive."
            )
            self._end(Status.TIMED_OUT, cause)
        elif run.status == Status.RUNNING:
            self._go_on()
        return self._saved()

    def cancel(self) -> Moved:
        if self._run.ended_at is None:
            self._end(Status.CANCELLED, "An operator cancelled it.")
        return self._saved()

    def judge(self, name: str, verdict: Verdict) -> Moved | None:
        """None unless the step takes this verdict now. Nobody can vouch for what never came."""
        step = self._run.state.step(name)
        if step and step.state == "unconfirmed":
            step.looks_right = None if verdict == "skip" else verdict == "yes"
        elif step and step.state == "waiting" and verdict == "no":
            step.state = "failed"
            step.cause = f"{step.about.missing}, and the operator says that it does not work."
        elif step and step.state == "waiting" and verdict == "skip":
            step.state, step.cause = "skipped", "The operator skipped it."
        else:
            return None
        return self.advance()

    def _go_on(self) -> None:
        run, state = self._run, self._run.state
        sql = "SELECT account_id, enabled FROM agents_channel WHERE id = ?"
        account, is_on = self._tx.one(sql, run.channel_id)
        if self._first is None:
            self._end(Status.CANCELLED, "Its messages were erased.")
        elif account != run.account or not is_on:
            state.can_send = False
            self._end(Status.CANCELLED, "The channel was switched off, or given another bot.")
        elif time.time() > run.created_at + WHOLE_SECONDS:
            state.can_send = False
            self._end(Status.TIMED_OUT, "Hermit was down, or restored, while it ran.")
        elif state.stopped:
            self._end(Status.CANCELLED, "It was stopped from the chat.")
        else:
            self._find_bounces()
            if step := state.current:
                self._look_at(step)
            if state.current is None:
                self._begin(next((it for it in state.steps if it.state == "pending"), None))

    def _find_bounces(self) -> None:
        """Some platforms take a message, and only later report that it was not delivered."""
        for step in self._run.state.steps:
            turn = self._turn(step.sent_id) if step.state in ("unconfirmed", "waiting") else None
            if turn and turn.status == FAILED:
                results.of_sending(self._tx, self._run, step, turn)

    def _look_at(self, step: Step) -> None:
        tx, run = self._tx, self._run
        if step.state == "running":
            if (turn := self._turn(step.sent_id)) is None:
                step.state, step.cause = "failed", "Its message was erased."
            elif self._is_over(turn):
                results.of_sending(tx, run, step, turn)
                run.deadline = time.time() + PERSON_SECONDS
        if step.state != "waiting":
            return
        if step.name == "button" and step.received_id:
            step.state = "passed"
        elif received := self._turn(step.received_id):
            if self._is_over(received):
                results.of_download(tx, run, step, received)
        elif time.time() > run.deadline:
            step.state = "failed"
            step.cause = f"{step.about.missing} within {_words(PERSON_SECONDS)}."

    def _is_over(self, turn: Stored) -> bool:
        if turn.pending and time.time() > self._run.deadline:
            self._withdraw(turn, "The self-test's step ran out of time.")
            return True
        return not turn.pending

    def _begin(self, step: Step | None) -> None:
        if step is None:
            self._end(Status.FINISHED, "")
            return
        wording, progress = self._wording(), Progress()
        text, asked = samples.text(step.name, wording, self._run.state.limit), None
        if step.name == "button":
            # It is closed with the test, since an expiry would be passed to the agent.
            options = [Option("pressed", wording.say("self_test_button"))]
            question = Question(step.name, "choice", text, options, expires_seconds=LONGEST_SECONDS)
            text, progress.question = showing.with_question(
                "", asked := checked(question, []), wording
            )
        step.state = "running"
        step.sent_id, turn_id = self._queue(step.name, text, progress)
        self._run.deadline = time.time() + SEND_SECONDS + GRACE_SECONDS
        if asked:
            self_tests.insert_question(self._tx, turn_id, asked)

    def _end(self, status: str, cause: str) -> None:
        run, asked_by = self._run, 0
        run.status, run.cause, run.ended_at = status, cause, time.time()
        for step in run.state.steps:
            for turn in filter(None, map(self._turn, (step.sent_id, step.received_id))):
                if turn.pending:
                    self._withdraw(turn, "The self-test has ended.")
                if step.name == "button":
                    self_tests.close_question(self._tx, asked_by := turn.id, "The self-test ended.")
            if step.state in ("pending", "running", "waiting"):
                step.state = "not_run"
            step.sent_id = step.received_id = ""
        if self._first and run.state.can_send:
            self._queue(LAST, self._wording().say("self_test_over"), Progress(), asked_by)

    def _queue(self, name: str, text: str, progress: Progress, answers: int = 0) -> tuple[str, int]:
        tx, run, first = self._tx, self._run, self._first
        assert first and run.conversation_id
        theirs = Envelope.unseal(first.envelope)
        envelope = Envelope(
            theirs.address, theirs.group, about_sender=theirs.about_sender, answers=answers
        )
        arrival = Arrival(
            agent_id=self._agent.id,
            channel_id=run.channel_id,
            account=run.account,
            session="",
            message_id=f"{TURN_PREFIX}{run.id}:{name}",
            envelope=envelope.seal(),
            at=time.time(),
            sender_id=first.sender_id,
            sender_name=first.sender_name,
        )
        chat = ConversationFacts(run.conversation_id, False, 0, False, "")
        decision = Decision(SENDING, REASON, text, "command")
        self._queued = arrivals.insert_turn(tx, arrival, chat, decision)
        tx.execute(
            "UPDATE agents_turn SET delivery = ?, expires_at = ? WHERE id = ?",
            *(as_json(progress), arrival.at + SEND_SECONDS, self._queued),
        )
        return arrival.message_id, self._queued

    def _withdraw(self, turn: Stored, reason: str) -> None:
        assert self._run.conversation_id
        chat, sends = self._run.conversation_id, stops.Sends.ALL
        self._withdrawn += stops.stop(self._tx, chat, reason, only=turn.id, sends=sends).replies

    def _wording(self) -> Wording:
        assert self._first
        language = Envelope.unseal(self._first.envelope).about_sender.get("language", "")
        return self._agent.wording(language)

    def _turn(self, message_id: str) -> Stored | None:
        return self_tests.turn(self._tx, self._run, message_id) if message_id else None

    def _saved(self) -> Moved:
        self_tests.save(self._tx, self._run)
        return Moved(self._run.conversation_id, self._queued, self._withdrawn)


def _words(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds >= 120 else f"{seconds:g} s"
