"""Live signals. They only save waiting: whatever they say is in the database too.

| Topic | Payload |
|---|---|
| `config` | An agent or channel row changed |
| `channel` | `id`, `agent`, `status`, `error` |
| `turn` | `id`, `agent`, `channel`, `conversation`, `status`, `done`, and `seconds` once done |
| `sender`, `conversation` | `id`, `agent`, and its new `status` or `paused` |
| `person_wanted` | An `agent` may have a question for the operators, or a conversation that waits |
| `feedback` | A turn `id` of an `agent`, in a `conversation`, was rated |
| `scheduled` | An `agent`'s scheduled messages have changed |
| `self_test` | One of an `agent`'s has moved on |
| `command_ended` | A turn that needed no agent has ended on a `channel`. Local only |
| `usage`, `webhooks` | More tokens are counted; a webhook has begun or ceased to fail |
| `records` | Search and the charts have caught up with more turns |
| `erased` | Messages or files are gone, of one `agent` or of any |
| `accounts` | An operator's role or password changed, or an API key was revoked |
| `audit` | The audit log has a new event |
| `alerts` | An alert was raised or sent |
| `troubles` | The `texts` of what is wrong with a `process`, again and again while anything is |
| `cluster`, `wake` | Members or leases changed; a `channel`'s owner has work |
| `vitals` | What is wrong with Hermit itself has changed. Local only |
| `runnable`, `agent_deleted` | Waiting turns may run now; an agent `id` is gone. Local only |
| `outage` | An `agent` is `down`, or is back and catching up |
| `stop` | `turns` whose agent, and `replies` whose sending, is to be cancelled |
| `draft_wanted`, `draft:<turn>` | A page asks for a turn's `text` so far; its holder answers |
| `signed_out` | `id`, `revision`, `error`: sends on a channel are refused, or work again |
| `pace:<channel>` | `pacer`: a process has calls waiting, so the others share the rate with it |
| `plugin:<channel>:<topic>` | A plugin's own `payload` |
| `session:<channel>:<session>` | The events of turns whose answer is collected, not sent |
"""

import logging
from collections.abc import Callable
from typing import Any

log = logging.getLogger("hermit.gateway")

Payload = dict[str, Any]
Listener = Callable[[Payload], object]


def session_topic(channel_id: str, session: str) -> str:
    return f"session:{channel_id}:{session}"


class Bus:
    """Use it on the gateway's event loop. Listeners must not block."""

    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = {}
        self._own: dict[str, list[Listener]] = {}
        self.relay: Callable[[str, Payload], None] | None = None
        """Carries a signal to the other processes, which `deliver` it."""

    def subscribe(self, topic: str, listener: Listener) -> Callable[[], None]:
        """Returns the function that unsubscribes."""
        self._listeners.setdefault(topic, []).append(listener)

        def unsubscribe() -> None:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

        return unsubscribe

    def subscribe_to_own(self, topic: str, listener: Listener) -> None:
        """Only what this process publishes, so that each signal is heard once in a cluster."""
        self._own.setdefault(topic, []).append(listener)

    def publish(self, topic: str, **payload: Any) -> None:
        for listener in self._own.get(topic, ()):
            listener(payload)
        self.deliver(topic, payload)
        if self.relay:
            self.relay(topic, payload)

    def turn_changed(
        self,
        id: int,
        agent: str,
        channel: str,
        conversation: int,
        status: str,
        done: bool,
        seconds: float | None = None,
    ) -> None:
        self.publish(
            "turn",
            id=id,
            agent=agent,
            channel=channel,
            conversation=conversation,
            status=str(status),
            done=done,
            seconds=seconds,
        )

    def deliver(self, topic: str, payload: Payload) -> None:
        for listener in tuple(self._listeners.get(topic, ())):
            try:
                listener(payload)
            except Exception:
                log.exception("A listener on %s failed", topic)
